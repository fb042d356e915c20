"""Who gets the model server's key, and who gets in with `"admit": "known"`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import pytest

from harness import Reply, Request
from harness.envoy import mcp_route
from harness.gateway import CHAT, Gateway, Servers, assert_error, chat
from harness.identity import bearer, jwt_authn
from harness.scripted import Json, error

SERVER_KEY = "Bearer sk-model"
ENV = {"GATEWAY": "gateway-secret", "MODEL_KEY": "sk-model"}
GUARDED: Json = {
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "identity": {"jwt": {"payload_key": "user"}},
    "upstream": {"key_env": "MODEL_KEY"},
}
REFUSED, UNBOUND, DOWN = error(401, "invalid_api_key"), error(403, "not_a_member"), Reply(b"down", 503)
# Method, path and X-Llmgw-Knowledge.
TO_THE_MODEL = [
    ("POST", CHAT, None),
    ("POST", CHAT, "none"),
    ("POST", "/v1/completions", None),
    ("GET", "/v1/models", None),
    ("DELETE", "/v1/responses/1", None),
    ("OPTIONS", "/v1/models", None),
]
EVERY_ROUTE = [
    *TO_THE_MODEL,
    ("POST", CHAT, "handbook"),
    ("POST", "/v1/completions", "handbook"),
    ("GET", "/v1/llmgw/passage?source=a%230", None),
    ("GET", "/v1/llmgw/passage", None),
    ("POST", "/v1/llmgw/mcp", None),
]


@pytest.fixture(scope="module")
def shared_keyed(servers: Servers) -> Iterator[Gateway]:
    with servers.gateway(GUARDED, env=ENV, before=[jwt_authn()]) as gateway:
        yield gateway


@pytest.fixture
def keyed(shared_keyed: Gateway) -> Gateway:
    return shared_keyed.reset()


@pytest.fixture(scope="module")
def shared_locked(servers: Servers) -> Iterator[Gateway]:
    upstream = {"key_env": "MODEL_KEY", "forward_credentials": False}
    plugin, authn = {**GUARDED, "admit": "known", "upstream": upstream}, jwt_authn()
    authn["typed_config"]["providers"]["idp"]["forward"] = True
    with servers.gateway(plugin, env=ENV, before=[authn], routes=[mcp_route()], workers=4) as gateway:
        yield gateway


@pytest.fixture
def locked(shared_locked: Gateway) -> Gateway:
    return shared_locked.reset()


def send(gateway: Gateway, method: str, path: str, knowledge: str | None, **more: Any) -> httpx.Response:
    body = chat() if method == "POST" else None
    return gateway.client.request(method, path, json=body, headers=gateway.headers(knowledge, **more))


def keys_given(gateway: Gateway) -> list[str | None]:
    return [request.headers["authorization"] for request in gateway.started]


def jwt_of(gateway: Gateway) -> str:
    """Of a person whom the filter has not seen."""
    return bearer(sub=gateway.key.removeprefix("llmgw_"))


@pytest.mark.parametrize("route", TO_THE_MODEL, ids=str)
def test_the_servers_key_goes_only_where_the_service_vouches(keyed: Gateway, route: Any) -> None:
    for reply, is_jwt in ((REFUSED, False), (UNBOUND, True), (DOWN, False), (DOWN, True), (Reply({}), False)):
        keyed.reset().kb.replies["resolve"] = reply
        credentials = {"authorization": jwt_of(keyed)} if is_jwt else {"x_api_key": keyed.key}
        for _ in ("asked", "remembered"):
            assert send(keyed, *route, **credentials).status_code == 200
        assert keys_given(keyed) == [None, None]
        assert not any("x-api-key" in request.headers for request in keyed.started)
        # One that is answered, so that the failures are not taken for an outage.
        send(keyed.reset(), *route)
        assert keys_given(keyed) == [SERVER_KEY]


@pytest.mark.parametrize("first", [*TO_THE_MODEL, ("POST", CHAT, "handbook")], ids=str)
def test_one_look_up_vouches_for_all_routes(keyed: Gateway, first: Any) -> None:
    for route in (first, first, *TO_THE_MODEL[1:]):
        send(keyed, *route)
    assert len(keyed.kb.calls("resolve")) == 1
    assert set(keys_given(keyed)) == {SERVER_KEY}


def test_a_client_with_its_own_key_for_the_server_costs_no_look_up(keyed: Gateway) -> None:
    keyed.ask(knowledge="none", authorization="Bearer theirs", x_llmgw_key=keyed.key)
    assert (keys_given(keyed), keyed.kb.requests) == (["Bearer theirs"], [])


@pytest.mark.parametrize("wrong", [UNBOUND, error(400, "odd"), Reply(b"", 431)], ids=lambda it: it.status)
@pytest.mark.parametrize("is_jwt", [False, True])
def test_a_wrong_project_changes_nobodys_standing(locked: Gateway, wrong: Reply, is_jwt: bool) -> None:
    for is_known in (True, False):

        def respond(request: Request, is_known: bool = is_known) -> Reply:
            if "project" in request.json:
                return wrong
            return locked.kb.answer(request) if is_known else UNBOUND if is_jwt else REFUSED

        locked.reset().kb.respond = respond
        credentials = {"authorization": jwt_of(locked)} if is_jwt else {}
        for _ in range(2):
            response = send(locked, "POST", CHAT, None, x_llmgw_project="wrong", **credentials)
            assert response.status_code == (200 if is_known else 401)
        assert keys_given(locked) == ([SERVER_KEY] * 2 if is_known else [])


def test_a_wrong_collection_is_a_404_and_the_caller_stays_known(locked: Gateway) -> None:
    locked.ask()
    locked.kb.replies["resolve"] = [error(404, "collection_not_found"), REFUSED]
    assert locked.ask(knowledge="wrong").status_code == 404
    assert locked.ask(knowledge="none").status_code == 200


@pytest.mark.parametrize("route", EVERY_ROUTE, ids=str)
def test_all_others_get_a_401_on_every_route(locked: Gateway, route: Any) -> None:
    for token, reply in (
        (None, None),
        ("Bearer sk-model", None),
        (f"Bearer {locked.key}", REFUSED),
        (jwt_of(locked), UNBOUND),
    ):
        locked.kb.replies = {"resolve": reply} if reply else {}
        response = send(locked, *route, authorization=token)
        assert_error(response, 401, "authentication_error", "invalid_api_key")
        assert response.headers["www-authenticate"] == "Bearer"
    assert locked.started == []
    assert {request.path for request in locked.kb.requests} == {"/v1/resolve"}
    assert send(locked.reset(), *route).status_code in (200, 400)


def test_the_401_is_in_the_clients_own_shape(locked: Gateway) -> None:
    for response in (
        locked.client.post("/v1/messages", json=chat()),
        locked.client.get("/v1/models", headers={"anthropic-version": "2023-06-01"}),
    ):
        assert (response.json()["type"], response.json()["error"]["type"]) == (
            "error",
            "authentication_error",
        )


def test_a_preflight_passes_without_the_key_and_without_a_body(locked: Gateway) -> None:
    asks = {"origin": "https://a.example", "access_control_request_method": "POST"}
    assert send(locked, "OPTIONS", CHAT, None, **asks).status_code == 200
    assert (keys_given(locked), locked.kb.requests) == ([None], [])
    anonymous = locked.headers(None, authorization=None, **asks)
    assert locked.client.request("OPTIONS", CHAT, json=chat(), headers=anonymous).status_code == 401


def test_a_caller_never_seen_gets_a_503_while_the_service_is_down(locked: Gateway) -> None:
    locked.kb.replies["resolve"] = DOWN
    for route in TO_THE_MODEL:
        response = send(locked, *route)
        assert_error(response, 503, "server_error", "callout_unavailable", "cannot tell")
        assert response.headers["retry-after"] == "5"
    assert locked.started == []
    locked.kb.replies.clear()
    assert locked.ask(knowledge="none").status_code == 200


def test_every_worker_knows_a_caller_whom_one_has_seen(locked: Gateway) -> None:
    def status(_: int) -> int:
        url = f"{locked.envoy.url}/v1/models"
        return httpx.get(url, headers=locked.headers(), trust_env=False, verify=False, timeout=60).status_code

    locked.ask(knowledge="none")
    locked.kb.replies["resolve"] = DOWN
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(status, range(64))) == {200}
    stats = locked.envoy.admin("/stats?filter=worker_.*downstream_cx_total").text.splitlines()
    assert sum(not line.endswith(": 0") for line in stats) > 1, stats


@pytest.mark.parametrize("call", ["resolve", "search", "passage", "/mcp"])
def test_a_refusal_on_any_call_ends_the_trust_at_once(locked: Gateway, call: str) -> None:
    locked.ask(knowledge="none")
    locked.model.reset()
    locked.kb.replies[call] = REFUSED
    route = {
        "resolve": ("POST", CHAT, "handbook"),
        "search": ("POST", CHAT, None),
        "passage": ("GET", "/v1/llmgw/passage?source=a%230", None),
        "/mcp": ("POST", "/v1/llmgw/mcp", None),
    }[call]
    assert send(locked, *route).status_code == 401
    locked.kb.replies["resolve"] = DOWN
    assert locked.ask(knowledge="none").status_code == 401
    assert locked.model.requests == []


def test_a_request_that_has_the_key_when_its_caller_is_refused_never_ends(keyed: Gateway) -> None:
    keyed.kb.replies["search"] = REFUSED
    assert_error(keyed.ask(knowledge=None), 401, "authentication_error", "invalid_api_key")
    assert keyed.model.requests == []


def test_a_key_is_not_trusted_past_its_expiry(locked: Gateway) -> None:
    locked.kb.replies["resolve"] = [Reply({"models": [], "expires_in_ms": 1000}), DOWN]
    assert locked.ask(knowledge="none").status_code == 200
    time.sleep(1.1)
    assert_error(locked.ask(knowledge="none"), 401, "authentication_error", "invalid_api_key", "expired")


def test_a_body_waits_whole_while_its_caller_is_checked(locked: Gateway) -> None:
    body = b"x" * (3 << 20)
    assert locked.client.put("/v1/files", content=body, headers=locked.headers(None)).status_code == 200
    assert locked.model.requests[0].body == body


def test_the_clients_own_credentials_are_kept_from_the_model_server(locked: Gateway) -> None:
    token = jwt_of(locked)
    jwt = token.removeprefix("Bearer ")
    sent = {"x_api_key": "theirs", "api_key": "theirs", "cookie": "session=theirs", "x_user_token": jwt}
    for knowledge in ("handbook", "none"):
        assert locked.ask(knowledge=knowledge, authorization=token, x_other="eyJ", **sent).status_code == 200
        got = locked.model.requests[-1].headers
        assert (got["authorization"], got["x-api-key"], got["x-other"]) == (SERVER_KEY, "sk-model", "eyJ")
        assert jwt not in str(got) and "theirs" not in str(got)


def test_no_request_id_and_no_flood_of_trace_headers_spoils_a_call(keyed: Gateway) -> None:
    lines = [("tracestate", f"a={n}") for n in range(80)] + [("x-request-id", "é" + "r" * 600)]
    sent = [(name.encode(), value.encode()) for name, value in [*keyed.headers().items(), *lines]]
    keyed.client.get("/v1/models", headers=sent)
    [call] = keyed.kb.requests
    assert call.headers["x-request-id"] == "??" + "r" * 510
    assert len(call.headers.get_all("tracestate", [])) == 12
