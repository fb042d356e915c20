"""The MCP route: the service learns who is calling, and no other upstream does."""

import json
from collections.abc import Iterator
from urllib.parse import unquote

import pytest

from harness import Request, wait_for
from harness.envoy import TYPE, mcp_route
from harness.gateway import Gateway, Servers
from harness.identity import ISSUER, bearer, jwt_authn
from harness.scripted import Json

MCP = "/v1/llmgw/mcp"
SECRET = "gateway-secret"
CALL = b'{"jsonrpc": "2.0",  "id": 1, "method": "tools/list"}'
FORGED = "%7B%22subject%22%3A%22root%22%7D"


def mover(name: str) -> Json:
    """Sends a request that has `x-move: NAME` to the model server, as a body-based router might."""
    source = f"""function envoy_on_request(handle)
        if handle:headers():get("x-move") == "{name}" then handle:headers():add("x-moved", "1") end
    end"""
    config = {"@type": TYPE + "filters.http.lua.v3.Lua", "default_source_code": {"inline_string": source}}
    return {"name": name, "typed_config": config}


@pytest.fixture(scope="module")
def shared_routed(servers: Servers) -> Iterator[Gateway]:
    plugin = {
        "retrieval": {"cluster": "kb", "route_cluster": "route/kb", "secret_env": "GATEWAY"},
        "identity": {"jwt": {"payload_key": "user"}},
        "upstream": {"key_env": "MODEL_KEY"},
    }
    elsewhere = {"prefix": "/", "headers": [{"name": "x-moved", "present_match": True}]}
    by_our_header = mcp_route(path=f"/by-header{MCP}")
    by_our_header["match"]["headers"] = [{"name": "x-llmgw-sources", "present_match": True}]
    routes = [
        {"match": elsewhere, "route": {"cluster": "model"}},
        by_our_header,
        mcp_route(),
        mcp_route("route/kb", f"/mesh{MCP}"),
        mcp_route("kb2", f"/lookalike{MCP}"),
        mcp_route("kb", "/other"),
    ]
    clusters = {"route/kb": servers.kb.port, "kb2": servers.model.port}
    env = {"GATEWAY": SECRET, "MODEL_KEY": "sk-model"}
    filters = {"before": [jwt_authn(), mover("before")], "after": [mover("after")]}
    with servers.gateway(plugin, clusters, env=env, routes=routes, **filters) as gateway:
        yield gateway


@pytest.fixture
def routed(shared_routed: Gateway) -> Gateway:
    return shared_routed.reset()


def credentials(request: Request) -> list[tuple[str, str]]:
    named = ("x-llmgw-", "authorization", "x-api-key", "api-key")
    return sorted((name, value) for name, value in request.headers.items() if name.startswith(named))


@pytest.mark.parametrize("path", [MCP, f"{MCP}?a=b", f"/mesh{MCP}"])
@pytest.mark.parametrize("header", ["authorization", "x_llmgw_key", "x_api_key"])
def test_the_service_gets_the_key_from_wherever_it_was_sent(routed: Gateway, path: str, header: str) -> None:
    sent = {"authorization": "Bearer theirs", "api_key": "sk-other", "x_llmgw_identity": FORGED}
    sent[header] = f"Bearer {routed.key}" if header == "authorization" else routed.key
    response = routed.ask(
        CALL, "handbook", path, x_llmgw_project="acme%2Fhr", mcp_method="tools/list", **sent
    )
    assert response.json()["result"] == {}
    assert "x-llmgw-retrieval" not in response.headers
    [request] = routed.kb.requests
    assert (request.path.partition("?")[0], request.body) == ("/mcp", CALL)
    assert credentials(request) == [
        ("authorization", f"Bearer {routed.key}"),
        ("x-llmgw-knowledge", "handbook"),
        ("x-llmgw-project", "acme%2Fhr"),
    ]
    assert (request.headers["mcp-method"], request.headers["content-length"]) == (
        "tools/list",
        str(len(CALL)),
    )
    assert routed.started == []


@pytest.mark.parametrize("method", ["POST", "GET", "DELETE"])
def test_a_verified_identity_replaces_the_one_that_the_client_claims(routed: Gateway, method: str) -> None:
    token = bearer(sub="ayşe 100%", groups=["hr", "a,b"])
    claimed = [("x-llmgw-identity", FORGED)] * 2
    routed.client.request(method, MCP, headers=[("authorization", token), *claimed])
    [request] = routed.kb.requests
    [(_, authorization), (name, identity)] = credentials(request)
    assert (authorization, name) == (f"Bearer {SECRET}", "x-llmgw-identity")
    assert json.loads(unquote(identity)) == {
        "issuer": ISSUER,
        "subject": "ayşe 100%",
        "groups": ["hr", "a,b"],
    }


@pytest.mark.parametrize("authorization", [None, f"Bearer {SECRET}", "Bearer llmgw_" + "x" * 300])
def test_an_unknown_caller_reaches_the_service_as_nobody(routed: Gateway, authorization: str | None) -> None:
    routed.ask(CALL, None, MCP, authorization=authorization, x_llmgw_identity=FORGED)
    [request] = routed.kb.requests
    assert credentials(request) == []


@pytest.mark.parametrize("path", [f"/unrouted{MCP}", f"/lookalike{MCP}", "/v1/llmgw/%6Dcp"])
def test_another_cluster_gets_neither_key_nor_secret(routed: Gateway, path: str) -> None:
    for authorization in (f"Bearer {routed.key}", bearer(sub="ann")):
        routed.ask(
            CALL, None, path, authorization=authorization, x_llmgw_identity=FORGED, x_llmgw_project="p"
        )
    assert [credentials(it) for it in routed.model.requests] == [[("authorization", "Bearer sk-model")]] * 2
    assert {request.path for request in routed.kb.started} == {"/v1/resolve"}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (MCP, {"x_move": "before"}),
        (MCP, {"x_move": "after"}),
        (f"/by-header{MCP}", {"x_llmgw_sources": "body"}),
    ],
    ids=["by an earlier filter", "by a later filter", "by our own change"],
)
def test_a_rerouted_request_takes_no_key_and_no_secret_along(routed: Gateway, path: str, cause: Json) -> None:
    user = {"authorization": bearer(sub="ann")}
    for caller in ({}, user, {**user, "x_llmgw_key": routed.key}):
        routed.ask(CALL, None, path, **caller, **cause)
    assert len(routed.model.requests) == 3
    for request in routed.model.requests:
        assert routed.key not in str(request.headers) and SECRET not in str(request.headers)


def test_another_path_to_the_service_is_not_vouched_for(routed: Gateway) -> None:
    routed.ask(CALL, None, f"/other?{MCP}", authorization=bearer(sub="ann"))
    [request] = [it for it in routed.kb.requests if it.path != "/v1/resolve"]
    assert SECRET not in str(request.headers)
    assert request.headers["x-llmgw-identity"] is None


def test_the_body_is_not_held(routed: Gateway) -> None:
    large = b" " * (2 << 20)

    def upload() -> Iterator[bytes]:
        yield CALL
        wait_for(lambda: routed.kb.started, "the request's start to reach the service")
        yield large

    assert routed.ask(upload(), None, MCP).status_code == 200
    assert routed.kb.requests[0].body == CALL + large
