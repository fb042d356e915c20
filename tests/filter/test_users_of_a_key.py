"""A chat UI holds one key, and forwards each user's verified identity beside it."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import httpx
import jwt
import pytest
import yaml

from harness import Reply
from harness.envoy import ROOT, mcp_route
from harness.gateway import CHAT, Gateway, Servers, chat
from harness.identity import ISSUER, Authority, bearer, jwt_authn
from harness.scripted import UNRELATED, Json, error

SECRET = "gateway-secret"
PLUGIN: Json = {
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "identity": {"jwt": {"payload_key": "user"}, "mtls": True},
}
ANN = {"issuer": ISSUER, "subject": "ann", "groups": ["hr"]}
FORGED = {"x_llmgw_gateway": "forged", "x_llmgw_identity": "forged"}
MCP, RESPONSES = "/v1/llmgw/mcp", "/v1/responses"


@pytest.fixture(scope="module")
def shared_ui(servers: Servers) -> Iterator[Gateway]:
    with servers.gateway(PLUGIN, env={"GATEWAY": SECRET}, before=[jwt_authn()], routes=[mcp_route()]) as it:
        yield it


@pytest.fixture
def ui(shared_ui: Gateway) -> Gateway:
    return shared_ui.reset()


def as_user(ui: Gateway, sub: str = "ann", group: str = "hr") -> Json:
    return {"x_llmgw_key": ui.key, "authorization": bearer(sub=sub, groups=[group]), **FORGED}


def test_the_service_alone_is_told_the_user_and_the_secret(ui: Gateway) -> None:
    ui.ask(**as_user(ui), x_request_id="r")
    ui.client.get("/v1/llmgw/passage?source=a%230", headers=ui.headers(**as_user(ui), x_request_id="r"))
    assert [call.path for call in ui.kb.requests] == ["/v1/resolve", "/v1/search", "/v1/passage"]
    for call in ui.kb.requests:
        assert call.json.get("selection", call.json) == {"collections": ["handbook"], "user": ANN}
        assert call.headers["authorization"] == f"Bearer {ui.key}"
        assert (call.headers.get_all("x-llmgw-gateway"), call.headers["x-request-id"]) == ([SECRET], "r")
    for request in (*ui.embeddings.requests, *ui.model.requests):
        assert SECRET not in str(request.headers) and "forged" not in str(request.headers)


def test_the_mcp_server_is_told_them_in_headers(ui: Gateway) -> None:
    ui.ask(b"{}", None, MCP, **as_user(ui))
    got = ui.kb.requests[0].headers
    assert (got["authorization"], got.get_all("x-llmgw-gateway")) == (f"Bearer {ui.key}", [SECRET])
    assert [json.loads(unquote(line)) for line in got.get_all("x-llmgw-identity", [])] == [ANN]


def test_no_client_can_name_a_user(ui: Gateway) -> None:
    expired = {"x_llmgw_key": ui.key, "authorization": bearer(sub="ann", exp=1)}
    for path in (CHAT, MCP):
        ui.ask(chat(user=ANN), path=path, **expired, **FORGED)
    assert len(ui.kb.requests) == 3
    for call in ui.kb.requests:
        assert not {"x-llmgw-gateway", "x-llmgw-identity"} & set(call.headers)
    assert ui.searched["selection"] == {"collections": ["handbook"]}


def test_what_is_remembered_is_one_users(ui: Gateway) -> None:
    ui.kb.has_default = False
    ui.ask(knowledge=None)
    ui.kb.has_default = True
    for user in [("ann", "hr"), ("ann", "it"), ("bob", "hr")] * 2:
        assert ui.ask(knowledge=None, **as_user(ui, *user)).headers["x-llmgw-retrieval"] == "found"
    assert len(ui.kb.calls("resolve")) == 4


def test_the_uis_own_certificate_is_no_user(servers: Servers, tmp_path: Path) -> None:
    ca = Authority(tmp_path, "ca")
    with servers.gateway(PLUGIN, env={"GATEWAY": SECRET}, before=[jwt_authn()], tls=ca.listener()) as ui:
        tls = ca.client("spiffe://acme/ui", trusting=ca)
        with httpx.Client(base_url=ui.envoy.url, verify=tls, trust_env=False, timeout=60) as client:
            client.post(CHAT, json=chat(), headers=ui.headers(None))
            assert ui.searched["selection"] == {}
            client.post(CHAT, json=chat(), headers=ui.headers(None, **as_user(ui)))
            assert ui.searched["selection"] == {"user": ANN}


def test_the_manuals_provider_takes_open_webuis_own_token(servers: Servers) -> None:
    secret, authn = b"s" * 32, jwt_authn()
    [text] = re.findall(r"```yaml\n(issuer: open-webui.*?)```", (ROOT / "docs/clients.md").read_text(), re.S)
    text = text.replace("SECRET_IN_BASE64URL", base64.urlsafe_b64encode(secret).decode().rstrip("="))
    authn["typed_config"]["providers"]["idp"] = yaml.safe_load(text)
    claims, plain = {"iss": "open-webui", "sub": "ann"}, {"x_openwebui_user_id": "bob"}
    with servers.gateway(PLUGIN, env={"GATEWAY": SECRET}, before=[authn]) as ui:
        for key, user in ((secret, {"issuer": "open-webui", "subject": "ann"}), (b"x" * 32, None)):
            ui.ask(x_openwebui_user_jwt=jwt.encode(claims, key, "HS256"), **plain)
            assert ui.searched["selection"].get("user") == user


def test_a_view_is_in_the_salt_and_nowhere_else(ui: Gateway) -> None:
    salts = set()
    for n, view in enumerate(([], ["view_a"], ["view_b"])):
        # An id that sorts after the view, which would then be taken for the affinity.
        ui.reset().kb.collections = ["z1", *view]
        response = ui.ask(x_request_id=f"view{n}")
        salt = ui.forwarded["cache_salt"]
        assert ui.kb.calls("search")[0].headers["x-llmgw-affinity"] == "z1"
        assert ui.envoy.access_log(f"view{n}")["collections"] == "z1"
        assert "view_" not in f"{response.headers.multi_items()} {ui.forwarded}"
        ui.ask({"previous_response_id": "r", "input": []}, path=RESPONSES)
        assert ui.forwarded["cache_salt"] == salt
        salts.add(salt)
    assert len(salts) == 3


def test_an_unrelated_message_in_a_stored_conversation_keeps_its_salt(ui: Gateway) -> None:
    ui.kb.collections = ["c1", "view_a"]
    ui.ask({"input": "How much leave?"}, None, RESPONSES)
    salt = ui.forwarded["cache_salt"]
    ui.kb.replies["search"] = UNRELATED
    stored, fresh = {"input": "Thanks", "previous_response_id": "r"}, {"input": "Thanks"}
    for body, added in ((stored, {"cache_salt": salt}), (fresh, {})):
        assert ui.ask(body, None, RESPONSES).headers["x-llmgw-retrieval"] == "unrelated"
        assert ui.forwarded == {**body, **added}


@pytest.mark.parametrize(
    "lookup", [error(503, "overloaded"), Reply({"models": []})], ids=["fails", "is empty"]
)
def test_without_its_collections_such_a_message_shares_its_salt_with_nobody(
    ui: Gateway, lookup: Reply
) -> None:
    callers, salts = [{}, as_user(ui), as_user(ui, "bob"), {"x_llmgw_key": f"{ui.key}2"}], []
    for caller in callers:
        ui.ask({"input": "How much leave?"}, None, RESPONSES, **caller)
    shared = ui.forwarded["cache_salt"]
    ui.kb.replies = {"search": UNRELATED, "resolve": lookup}
    for caller in callers * 2:
        response = ui.ask({"input": "Thanks", "previous_response_id": "r"}, None, RESPONSES, **caller)
        assert response.headers["x-llmgw-retrieval"] == "unrelated"
        salts.append(ui.forwarded["cache_salt"])
    assert salts[:4] == salts[4:] and len({*salts, shared}) == 5
