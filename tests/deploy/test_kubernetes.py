"""What the chart and the mesh configurations would run, in a real Envoy."""

import json
import os
import subprocess

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from harness import Envoy, Upstream, scripted, wait_for
from local_stack import Stack
from pods import SECRETS, start_pod
from shipped import ON_POSTGRES, QUESTION, ROOT, WINDOW, ask, chart, chats, mesh, send

SIGNING_KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)


def test_envoy_accepts_the_clusters_that_are_patched_into_envoy_gateway():
    patches = mesh("envoy-gateway")["EnvoyPatchPolicy"]["spec"]["jsonPatches"]
    bootstrap = {"static_resources": {"clusters": [patch["operation"]["value"] for patch in patches]}}
    command = [os.environ["LLMGW_ENVOY"], "--mode", "validate", "--config-yaml", json.dumps(bootstrap)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_pods_on_postgres_hold_the_same_documents_and_a_new_one_is_warm_when_ready(postgres, tmp_path):
    objects = chart(*ON_POSTGRES, "--set", "drainSeconds=0,postgres.readUrlKey=read")
    secret = {"llmgw-postgres": dict.fromkeys(("url", "read"), postgres.new_database())}
    with Stack(tmp_path / "first") as first, Stack(tmp_path / "second") as second:
        start_pod(first, objects, secret)
        start_pod(second, objects, secret)
        first.kb("ingest", "acme/handbook", ROOT / "demo/handbook")
        assert "27 days" in second.kb("search", "acme/handbook", QUESTION)
        with Stack(tmp_path / "third") as upgraded:
            start_pod(upgraded, objects, secret)
            assert "llmgw_kb_indexes_loaded 1" in send("GET", f"{upgraded.kb_url}/metrics").text.splitlines()
            assert any((upgraded.folder / "data/indexes").iterdir())


def test_extra_variables_give_a_pod_its_trace_collector_and_embeddings_servers(tmp_path):
    with Upstream() as collector, Upstream(scripted.embed) as gpu, Stack(tmp_path) as stack:
        variables = [
            {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": collector.url},
            {"name": "LLMGW_KB_EMBEDDINGS_SERVERS", "value": f"spare={gpu.url}/spare/v1,gpu={gpu.url}/v1"},
        ]
        secret = {"LLMGW_KB_ADMIN_KEY": stack.secret("admin-key"), "LLMGW_KB_EMBEDDINGS_KEY_GPU": "its-key"}
        values = {"drainSeconds": 0, "extraEnv": variables, "secretFiles": ["LLMGW_KB_ADMIN_KEY"]}
        start_pod(stack, chart("--set-json", json.dumps(values)), {"llmgw-kb": secret})
        stack.kb("model", "add", "remote", "--server", "gpu", "--max-tokens", "256")
        called = {(it.path, it.headers["authorization"]) for it in gpu.requests if it.method == "POST"}
        assert ("/v1/embeddings", "Bearer its-key") in called
        assert wait_for(lambda: collector.requests, "spans", 60)[0].path == "/v1/traces"


@pytest.fixture(scope="module")
def pod(tmp_path_factory):
    objects = chart("--set", "drainSeconds=0,memory=2Gi,log.level=debug,log.format=json")
    with Stack(tmp_path_factory.mktemp("pod")) as stack:
        port = start_pod(stack, objects)
        stack.kb("ingest", "acme/handbook", ROOT / "demo/handbook")
        service = objects["Service"]
        host = "{name}.{namespace}.svc.cluster.local".format(**service["metadata"])
        yield {(host, service["spec"]["ports"][0]["port"]): port}


def as_istio_would_run_it(services):
    objects = mesh("istio")
    plugin = objects["WasmPlugin"]["spec"]
    clusters = {f"outbound|{port}||{host}": local for (host, port), local in services.items()}
    variables = [variable["name"] for variable in plugin["vmConfig"]["env"]]
    [rule] = objects["RequestAuthentication"]["spec"]["jwtRules"]
    return plugin["pluginConfig"], clusters, variables, rule, "payload"


def as_envoy_gateway_would_run_it(services):
    objects = mesh("envoy-gateway")
    [wasm] = objects["EnvoyExtensionPolicy"]["spec"]["wasm"]
    clusters = {}
    for patch in objects["EnvoyPatchPolicy"]["spec"]["jsonPatches"]:
        cluster = patch["operation"]["value"]
        endpoint = cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]
        address = endpoint["address"]["socket_address"]
        clusters[cluster["name"]] = services[address["address"], address["port_value"]]
    container = objects["EnvoyProxy"]["spec"]["provider"]["kubernetes"]["envoyDeployment"]["container"]
    variables = {variable["name"] for variable in container["env"]} & set(wasm["env"]["hostKeys"])
    [provider] = objects["SecurityPolicy"]["spec"]["jwt"]["providers"]
    return wasm["config"], clusters, variables, provider, provider["name"]


def jwt_filter(rule, payload_key):
    jwks = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(SIGNING_KEY.public_key(), as_dict=True)]}
    provider = {"issuer": rule["issuer"], "audiences": rule["audiences"], "payload_in_metadata": payload_key}
    config = {
        "@type": "type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication",
        "providers": {"login": provider | {"local_jwks": {"inline_string": json.dumps(jwks)}}},
        "rules": [{"match": {"prefix": "/"}, "requires": {"provider_name": "login"}}],
    }
    return {"name": "envoy.filters.http.jwt_authn", "typed_config": config}


@pytest.mark.parametrize("translate", [as_istio_would_run_it, as_envoy_gateway_would_run_it])
def test_the_chart_and_one_policy_give_a_jwt_its_passages(pod, model, translate):
    services = pod | {("model-server.llm.svc.cluster.local", 8000): model.port}
    plugin, clusters, variables, rule, payload_key = translate(services)
    env = {name: SECRETS[name] for name in variables}

    def member_of(group):
        claims = {"iss": rule["issuer"], "aud": rule["audiences"], "sub": "user-1", "groups": [group]}
        return {"Authorization": f"Bearer {jwt.encode(claims, SIGNING_KEY, 'RS256')}"}

    with Envoy(
        plugin, clusters | {"model": model.port}, env=env, before=[jwt_filter(rule, payload_key)]
    ) as envoy:

        def result(**fields):
            return ask(envoy.url, member_of("support"), **fields).headers["x-llmgw-retrieval"]

        assert result() == "found"
        assert b"27 days" in chats(model)[-1].body
        long = "How many days of paid holiday? " * (WINDOW // 4)
        assert wait_for(lambda: result(content=long) == "no-room", "the context length", 30)

        assert ask(envoy.url, member_of("sales")).status_code == 200
        assert b"27 days" not in chats(model)[-1].body
        assert ask(envoy.url, member_of("sales") | {"X-Llmgw-Knowledge": "handbook"}).status_code == 403
