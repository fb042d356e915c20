"""Who the MCP server takes a caller for, behind a real filter that verifies JWTs."""

import json
from urllib.parse import quote

import httpx
import pytest

from envoy_config import EnvoyConfig
from harness.identity import ISSUER, bearer, jwt_authn
from harness.kb import GATEWAY_SECRET
from local_stack import Stack


@pytest.fixture(scope="module")
def call(service, model_server, tmp_path_factory):
    """Through the shipped envoy.yaml, with a JWT filter and the gateway secret added."""
    with Stack(tmp_path_factory.mktemp("mcp")) as stack, pytest.MonkeyPatch.context() as patch:
        config = stack.envoy_config(model_server.url, service.port)
        add_identities(config)
        patch.setenv("GATEWAY", GATEWAY_SECRET)
        stack.start_envoy(config)

        def call(authorization, tool, arguments, headers=None):
            params = {"name": tool, "arguments": arguments}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            headers = {**({"authorization": authorization} if authorization else {}), **(headers or {})}
            url = f"{stack.url}/v1/llmgw/mcp"
            return httpx.post(url, json=body, headers=headers, trust_env=False, timeout=60)

        yield call


def add_identities(config: EnvoyConfig):
    [listener] = config.bootstrap["static_resources"]["listeners"]
    filters = listener["filter_chains"][0]["filters"][0]["typed_config"]["http_filters"]
    at = [it["name"] for it in filters].index("llmgw")
    filters[at]["typed_config"]["config"]["vm_config"]["environment_variables"]["host_env_keys"] += [
        "GATEWAY"
    ]
    filters.insert(at, jwt_authn())
    with config.plugin() as plugin:
        plugin["retrieval"]["secret_env"] = "GATEWAY"
        plugin["identity"] = {"jwt": {"payload_key": "user"}}


@pytest.fixture(scope="module")
def tenants(service):
    """Two organisations, each bound to the group of its name."""
    names = [service.organisation(), service.organisation()]
    for name in names:
        service.collection(path=f"{name}/handbook", **{name: f"Leave at {name} is 20 days."})
        service("binding", "add", name, "--group", name, "--issuer", ISSUER)
    return names


def search(call, authorization, headers=None):
    return call(authorization, "search", {"query": "leave"}, headers)


def results(response):
    return response.json()["result"]["structuredContent"]["results"]


def test_a_jwt_reads_its_own_tenant_and_no_other(call, tenants):
    ours, theirs = (bearer(sub="zoë", groups=[name]) for name in tenants)
    [found] = results(search(call, ours))
    assert [found["title"], *(it["title"] for it in results(search(call, theirs)))] == tenants
    fetched = call(ours, "fetch", {"id": found["id"]}).json()["result"]
    assert fetched["structuredContent"]["text"] == f"Leave at {tenants[0]} is 20 days."
    foreign, missing = (call(theirs, "fetch", {"id": it}).json() for it in (found["id"], "col_none/a#0"))
    assert foreign == missing
    assert foreign["result"]["isError"]
    assert search(call, bearer(sub="stranger")).status_code == 403
    assert search(call, bearer(sub="zoë", groups=tenants, exp=1)).status_code == 401


def test_a_forged_identity_header_changes_nothing(service, call, tenants):
    forged = {"x-llmgw-identity": quote(json.dumps({"issuer": ISSUER, "groups": [tenants[1]]}))}
    for authorization in (f"Bearer {service.key(tenants[0])}", bearer(sub="a", groups=[tenants[0]])):
        assert [it["title"] for it in results(search(call, authorization, forged))] == [tenants[0]]
    for authorization in (None, f"Bearer {GATEWAY_SECRET}"):
        assert search(call, authorization, forged).status_code == 401


def test_a_revoked_key_is_challenged_at_once(service, call, tenants):
    key = service.key(tenants[0])
    assert len(results(search(call, f"Bearer {key}"))) == 1
    service("key", "revoke", key)
    refused = search(call, f"Bearer {key}")
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, 'Bearer realm="llmgw"')


def test_the_headers_that_narrow_a_search_pass_the_gateway(service, call):
    organisation = service.organisation()
    service.collection(path=f"{organisation}/other", other="Leave is short.")
    handbook = service.collection(path=f"{organisation}/handbook", plain="Leave is long.")
    service.put(handbook, "german", "Leave is 30 days.", land="de").raise_for_status()
    key, named = f"Bearer {service.key(organisation)}", {"x-llmgw-knowledge": "handbook"}
    assert {it["title"] for it in results(search(call, key, named))} <= {"plain", "german"}
    filtered = search(call, key, {"x-llmgw-knowledge-filter": '{"land": "de"}'})
    assert [it["title"] for it in results(filtered)] == ["german"]
