"""Callers whom Envoy has authenticated: by JWT, by ext_authz and by client certificate."""

from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from harness import Reply, Request, Upstream
from harness.envoy import ext_authz
from harness.gateway import CHAT, Gateway, Servers, assert_error, chat
from harness.identity import ISSUER, Authority, bearer, jwt_authn
from harness.scripted import Json, error

SECRET = "gateway-secret"
RETRIEVAL = {"cluster": "kb", "secret_env": "GATEWAY"}
ENV = {"GATEWAY": SECRET, "MODEL_KEY": "sk-model"}


def authorise(request: Request) -> Reply:
    known = request.headers["authorization"] == "Session 1"
    return Reply(headers={"x-auth-user": "bob", "x-auth-groups": "ops, hr,"} if known else {})


@pytest.fixture(scope="module")
def shared_mesh(servers: Servers) -> Iterator[Gateway]:
    identity = {
        "jwt": {"payload_key": "user"},
        "ext_authz": {"subject_key": "x-auth-user", "groups_key": "x-auth-groups"},
        "mtls": True,
    }
    plugin = {"retrieval": RETRIEVAL, "identity": identity, "upstream": {"key_env": "MODEL_KEY"}}
    with (
        Upstream(authorise) as authz,
        servers.gateway(plugin, {"authz": authz.port}, env=ENV, before=[jwt_authn(), ext_authz()]) as gateway,
    ):
        yield gateway


@pytest.fixture
def mesh(shared_mesh: Gateway) -> Gateway:
    return shared_mesh.reset()


@pytest.mark.parametrize(
    ("claims", "identity"),
    [
        ({"sub": "ayşe", "groups": ["hr", "a,b"]}, {"subject": "ayşe", "groups": ["hr", "a,b"]}),
        ({"sub": "ann", "groups": "a,b"}, {"subject": "ann", "groups": ["a,b"]}),
        ({"sub": "ann", "groups": []}, {"subject": "ann"}),
        ({"sub": "ann", "groups": {"admins": "no"}}, {"subject": "ann"}),
        ({"sub": "ann", "groups": 7}, {"subject": "ann"}),
        ({"groups": ["hr", 7, True, ["x"]]}, {"groups": ["hr"]}),
    ],
)
def test_a_jwt_is_asserted_with_the_gateway_secret(mesh: Gateway, claims: Json, identity: Json) -> None:
    assert mesh.ask(authorization=bearer(**claims)).headers["x-llmgw-retrieval"] == "found"
    assert mesh.searched["selection"]["identity"] == {"issuer": ISSUER, **identity}
    assert {call.headers["authorization"] for call in mesh.kb.requests} == {f"Bearer {SECRET}"}
    [embed], [forwarded] = mesh.embeddings.requests, mesh.model.requests
    assert (embed.headers["authorization"], embed.headers["x-llmgw-caller"]) == (None, "key:k1")
    assert forwarded.headers["authorization"] == "Bearer sk-model"


def test_an_ext_authz_result(mesh: Gateway) -> None:
    mesh.ask(authorization="Session 1", knowledge=None)
    assert mesh.searched["selection"] == {"identity": {"subject": "bob", "groups": ["ops", "hr"]}}


def test_nothing_that_a_client_sends_asserts_an_identity(mesh: Gateway) -> None:
    claimed = {"x-auth-user": "bob", "x-llmgw-identity": "bob", "x-forwarded-client-cert": "URI=spiffe://a/b"}
    forged = bearer(ec.generate_private_key(ec.SECP256R1()), sub="ann")
    for authorization in (None, forged, bearer(sub="ann", exp=1), f"Bearer {SECRET}"):
        response = mesh.ask(chat(identity={"subject": "bob"}), authorization=authorization, **claimed)
        assert_error(response, 401, "authentication_error", "invalid_api_key")
    assert mesh.kb.started == []


def test_our_key_is_the_caller_beside_a_jwt(mesh: Gateway) -> None:
    mesh.ask(authorization=bearer(sub="ann"), x_llmgw_key=mesh.key)
    assert "identity" not in mesh.searched["selection"]
    assert {call.headers["authorization"] for call in mesh.kb.requests} == {f"Bearer {mesh.key}"}


def test_what_is_remembered_belongs_to_the_whole_identity(mesh: Gateway) -> None:
    callers = [
        {"sub": "eve"},
        {"sub": "eve", "groups": ["a"]},
        {"sub": "eve", "groups": ["b"]},
        {"sub": "eve2"},
    ]
    for claims in callers * 2:
        mesh.ask(authorization=bearer(**claims), knowledge=None)
    assert len(mesh.kb.calls("resolve")) == len(callers)


def test_the_passage_route_knows_identities(mesh: Gateway) -> None:
    mesh.client.get("/v1/llmgw/passage?source=a%230", headers={"authorization": bearer(sub="ann")})
    [call] = mesh.kb.requests
    assert call.json["selection"] == {"identity": {"issuer": ISSUER, "subject": "ann"}}
    assert call.headers["authorization"] == f"Bearer {SECRET}"


def test_the_gateway_secret_is_not_quoted_to_the_client_and_claims_may_be_nested(servers: Servers) -> None:
    claims = {
        "payload_key": "user",
        "subject_claim": "https://a.example/id",
        "groups_claim": ["realm", "roles"],
    }
    plugin = {"retrieval": RETRIEVAL, "embeddings": {"cluster": "kb"}, "identity": {"jwt": claims}}
    with servers.gateway(plugin, env=ENV, before=[jwt_authn()]) as gateway:
        token = bearer(sub="x", realm={"roles": ["hr"]}, **{"https://a.example/id": "ann"})
        gateway.ask(authorization=token)
        assert gateway.searched["selection"]["identity"] == {
            "issuer": ISSUER,
            "subject": "ann",
            "groups": ["hr"],
        }
        assert gateway.kb.calls("embeddings")[0].headers["authorization"] == f"Bearer {SECRET}"
        gateway.kb.replies["embeddings"] = error(401, "x", f"Not {SECRET}")
        assert SECRET not in gateway.ask(authorization=token).text


def test_client_certificates(servers: Servers, tmp_path: Path) -> None:
    ca, rogue = Authority(tmp_path, "ca"), Authority(tmp_path, "rogue")
    plugin = {"retrieval": RETRIEVAL, "identity": {"mtls": True, "jwt": {"payload_key": "user"}}}
    with servers.gateway(plugin, env=ENV, before=[jwt_authn()], tls=ca.listener()) as gateway:

        def ask(uri: str | None, issuer: Authority, authorization: str | None = None) -> httpx.Response:
            tls = issuer.client(uri, trusting=ca)
            with httpx.Client(base_url=gateway.envoy.url, verify=tls, trust_env=False, timeout=60) as client:
                return client.post(CHAT, json=chat(), headers=gateway.headers(authorization=authorization))

        for peer in ("spiffe://acme/support", "spiffe://other/sales"):
            ask(peer, ca)
            assert gateway.kb.calls("resolve")[-1].json["identity"] == {"peer": peer}
        ask(peer, ca, bearer(sub="ann"))
        assert gateway.searched["selection"]["identity"] == {"issuer": ISSUER, "subject": "ann", "peer": peer}

        gateway.reset()
        assert ask(None, ca).status_code == gateway.ask(authorization=None).status_code == 401
        with pytest.raises(httpx.TransportError):
            ask(peer, rogue)
        assert gateway.kb.started == []
