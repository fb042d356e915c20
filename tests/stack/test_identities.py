"""Real JWTs and client certificates, bound to places in a real service."""

import httpx
import pytest

from harness import Envoy
from harness.gateway import CHAT, PLUGIN, assert_error, chat
from harness.identity import ISSUER, Authority, bearer, jwt_authn
from harness.kb import GATEWAY_SECRET

MESH = {
    **PLUGIN,
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "embeddings": {"cluster": "kb"},
    "identity": {"jwt": {"payload_key": "user"}, "mtls": True},
}


@pytest.fixture(scope="module")
def tenants(service):
    for org in ("acme", "globex"):
        service("scope", "add", org)
        service.collection(path=f"{org}/handbook", **{org: f"Leave at {org} is 20 days."})
        service("binding", "add", org, "--group", f"{org}-staff", "--issuer", ISSUER)
        service("binding", "add", org, "--peer", f"spiffe://{org}/bot")
    service("binding", "add", "acme", "--subject", "partner", "--issuer", "https://another.example")
    service("default", "set", "acme", "handbook")


def post(envoy, knowledge, authorization=None, tls=False):
    headers = {"x-llmgw-knowledge": knowledge, **({"authorization": authorization} if authorization else {})}
    return httpx.post(envoy.url + CHAT, json=chat(), headers=headers, verify=tls, trust_env=False, timeout=60)


def test_a_jwt_reads_what_its_groups_are_bound_to(service, tenants, clusters, model):
    acme, globex = bearer(sub="a", groups=["acme-staff"]), bearer(sub="g", groups=["globex-staff"])
    with Envoy(MESH, clusters, env={"GATEWAY": GATEWAY_SECRET}, before=[jwt_authn()]) as envoy:
        assert post(envoy, "handbook", acme).headers["x-llmgw-sources"] == "acme#0"
        assert post(envoy, "handbook", globex).headers["x-llmgw-sources"] == "globex#0"
        assert post(envoy, "", acme).headers["x-llmgw-sources"] == "acme#0"
        assert "x-llmgw-sources" not in post(envoy, "", globex).headers

        model.reset()
        assert_error(post(envoy, "acme/handbook", globex), 404, "not_found_error", "collection_not_found")
        for stranger in (bearer(sub="s"), bearer(sub="partner"), bearer(sub="spiffe://acme/bot")):
            assert_error(post(envoy, "handbook", stranger), 403, "permission_error", "not_a_member")
        assert post(envoy, "handbook", bearer(sub="a", groups=["acme-staff"], exp=1)).status_code == 401
        service("binding", "remove", "globex", "--group", "globex-staff", "--issuer", ISSUER)
        assert_error(post(envoy, "handbook", globex), 403, "permission_error", "not_a_member")
        assert model.requests == []


def test_a_filter_without_the_gateway_secret_is_not_believed(tenants, clusters, model):
    with Envoy(MESH, clusters, env={"GATEWAY": "a-guess"}, before=[jwt_authn()]) as envoy:
        refused = post(envoy, "handbook", bearer(sub="a", groups=["acme-staff"]))
    assert_error(refused, 502, "server_error", "untrusted_gateway")
    assert model.started == []


def test_a_client_certificate_reads_what_its_peer_is_bound_to(tenants, clusters, tmp_path):
    authority = Authority(tmp_path, "ca")
    with Envoy(MESH, clusters, env={"GATEWAY": GATEWAY_SECRET}, tls=authority.listener()) as envoy:
        acme, globex, stranger = (
            authority.client(f"spiffe://{org}/bot") for org in ("acme", "globex", "other")
        )
        assert post(envoy, "handbook", tls=acme).headers["x-llmgw-sources"] == "acme#0"
        assert post(envoy, "handbook", tls=globex).headers["x-llmgw-sources"] == "globex#0"
        assert_error(post(envoy, "acme/handbook", tls=globex), 404, "not_found_error", "collection_not_found")
        assert_error(post(envoy, "handbook", tls=stranger), 403, "permission_error", "not_a_member")


def test_an_identity_retrieves_when_the_embeddings_cluster_is_another_name_for_the_service(
    tenants, clusters, model
):
    """As in the shipped envoy.yaml. The gateway secret may not go to that cluster."""
    plugin = {**MESH, "embeddings": {"cluster": "embeddings"}}
    with Envoy(plugin, clusters, env={"GATEWAY": GATEWAY_SECRET}, before=[jwt_authn()]) as envoy:
        for knowledge in ("handbook", "", "*"):
            response = post(envoy, knowledge, bearer(sub="a", groups=["acme-staff"]))
            assert response.headers["x-llmgw-sources"] == "acme#0"
