"""The chart and the mesh configurations as files, in agreement. `tests/kubernetes` validates them."""

import json
import re
import tomllib

import pytest
import yaml

from shipped import EVERY_POSTGRES_OPTION, ON_POSTGRES, ROOT, chart, from_secrets, helm_template, mesh


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("image.repository=", "image.repository"),
        ("replicaCount=2", "replicaCount"),
        ("replicas=0", "replicas"),
        ("memory=lots", "memory"),
        ("log.format=xml", "format"),
        ("replicas=2", "cannot share the embedded store"),
        ("secretFiles={HF_TOKEN}", "secretFiles"),
        ("networkPolicy.enabled=true,networkPolicy.from=null", "networkPolicy.from"),
        ("networkPolicy.enabled=true,serviceMonitor.enabled=true", "networkPolicy.metricsFrom"),
        ("networkPolicy.from[0].matchLabels.app=gateway", "matchLabels"),
        ("postgres.readUrlKey=read", "need postgres.existingSecret"),
        ("postgres.existingSecret=postgres://db/llmgw", "existingSecret"),
    ],
)
def test_the_chart_refuses_bad_values_by_name(setting, named):
    result = helm_template("--set", f"image.repository=kb,{setting}")
    assert result.returncode != 0
    assert named in result.stderr


def test_the_embedded_store_never_has_two_pods():
    objects = chart()
    deployment = objects["Deployment"]["spec"]
    assert (deployment["replicas"], deployment["strategy"]) == (1, {"type": "Recreate"})
    assert "PersistentVolumeClaim" in objects and "PodDisruptionBudget" not in objects


def test_on_postgres_two_pods_without_a_claim_are_replaced_one_at_a_time():
    objects = chart(*ON_POSTGRES)
    deployment, budget = objects["Deployment"]["spec"], objects["PodDisruptionBudget"]["spec"]
    assert deployment["replicas"] == 2
    assert deployment["strategy"]["rollingUpdate"] == {"maxUnavailable": 0, "maxSurge": 1}
    assert (budget["maxUnavailable"], budget["selector"]) == (1, deployment["selector"])
    assert "persistentvolumeclaim" not in json.dumps(objects).lower()


def test_a_migration_can_have_the_old_pods_stopped_and_the_time_that_it_needs():
    objects = chart(*ON_POSTGRES, "--set", "postgres.strategy=Recreate,startupSeconds=7200")
    deployment = objects["Deployment"]["spec"]
    probe = deployment["template"]["spec"]["containers"][0]["startupProbe"]
    assert deployment["strategy"] == {"type": "Recreate"}
    assert probe["periodSeconds"] * probe["failureThreshold"] == 7200 < deployment["progressDeadlineSeconds"]


def test_on_postgres_a_pod_warms_its_indexes_in_a_folder_of_its_own():
    def pod(*options):
        return chart(*options)["Deployment"]["spec"]["template"]["spec"]

    on_postgres = pod(*ON_POSTGRES)
    [container] = on_postgres["containers"]
    assert {"--warm", "--index-dir=/data/indexes"} <= set(container["args"])
    assert {"name": "data", "mountPath": "/data"} in container["volumeMounts"]
    assert {"name": "data", "emptyDir": {}} in on_postgres["volumes"]
    # Only readiness may wait for the indexes, or a pod with large ones would be restarted for ever.
    probes = [container[f"{name}Probe"]["httpGet"]["path"] for name in ("startup", "liveness", "readiness")]
    assert probes == ["/healthz", "/healthz", "/readyz"]
    # A lone pod has no other to answer while it warms.
    for cold in (pod(), pod(*ON_POSTGRES, "--set", "postgres.warm=false")):
        assert "--warm" not in cold["containers"][0]["args"]


def test_the_databases_urls_and_authority_come_from_secrets():
    pod = chart(*EVERY_POSTGRES_OPTION)["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert from_secrets(container) == {
        "LLMGW_KB_DATABASE": {"name": "llmgw-postgres", "key": "url"},
        "LLMGW_KB_READ_DATABASE": {"name": "llmgw-postgres", "key": "read"},
    }
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    only_the_certificate = [{"key": "ca.crt", "path": "ca.crt"}]
    assert mounted["/etc/postgres"]["secret"] == {"secretName": "authority", "items": only_the_certificate}


def test_every_manifest_names_this_version():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    images = [
        chart()["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"],
        mesh("istio")["WasmPlugin"]["spec"]["url"],
        mesh("istio/options")["TrafficExtension"]["spec"]["wasm"]["url"],
        mesh("envoy-gateway")["EnvoyExtensionPolicy"]["spec"]["wasm"][0]["code"]["image"]["url"],
    ]
    assert {image.rpartition(":")[2] for image in images} == {version}


def test_the_meshes_buffer_what_the_plugin_is_told_they_do():
    istio, gateway = mesh("istio"), mesh("envoy-gateway")
    [patch] = istio["EnvoyFilter"]["spec"]["configPatches"]
    limit = patch["patch"]["value"]["per_connection_buffer_limit_bytes"]
    assert istio["WasmPlugin"]["spec"]["pluginConfig"]["max_body_bytes"] == limit

    client = gateway["ClientTrafficPolicy"]["spec"]
    told = gateway["EnvoyExtensionPolicy"]["spec"]["wasm"][0]["config"]["max_body_bytes"]
    assert (
        client["connection"]["bufferLimit"] == client["http2"]["initialStreamWindowSize"] == f"{told >> 20}Mi"
    )


def test_the_meshes_route_mcp_to_a_cluster_that_the_plugin_knows_as_the_service():
    service = chart()["Service"]
    name, port = service["metadata"]["name"], service["spec"]["ports"][0]["port"]

    istio = mesh("istio")
    [rule] = [rule for rule in istio["VirtualService"]["spec"]["http"] if "rewrite" in rule]
    assert (rule["match"], rule["rewrite"]) == ([{"uri": {"exact": "/v1/llmgw/mcp"}}], {"uri": "/mcp"})
    host = f"{name}.llm.svc.cluster.local"
    assert rule["route"] == [{"destination": {"host": host, "port": {"number": port}}}]
    assert istio["WasmPlugin"]["spec"]["pluginConfig"]["retrieval"]["cluster"] == f"outbound|{port}||{host}"

    gateway = mesh("envoy-gateway")
    route = gateway["HTTPRoute/llmgw-mcp"]
    [rule] = route["spec"]["rules"]
    assert rule["matches"] == [{"path": {"type": "Exact", "value": "/v1/llmgw/mcp"}}]
    assert rule["filters"][0]["urlRewrite"]["path"]["replaceFullPath"] == "/mcp"
    assert rule["backendRefs"] == [{"name": name, "port": port}]
    retrieval = gateway["EnvoyExtensionPolicy"]["spec"]["wasm"][0]["config"]["retrieval"]
    assert retrieval["route_cluster"] == "httproute/{namespace}/{name}/rule/0".format(**route["metadata"])


def test_every_mcp_route_adds_the_headers_that_the_standalone_one_does():
    config = yaml.safe_load((ROOT / "envoy/envoy.yaml").read_text())
    manager = config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
    [route] = [it for it in manager["route_config"]["virtual_hosts"][0]["routes"] if it["name"] == "mcp"]
    added = {it["header"]["key"]: it["header"]["value"] for it in route["request_headers_to_add"]}

    models, mcp = mesh("istio")["VirtualService"]["spec"]["http"]
    assert mcp["headers"] == {"request": {"set": added}} and "headers" not in models
    for name in ("envoy-gateway", "ai-gateway", "inference-extension"):
        [route] = [it for it in mesh(name).values() if it["metadata"]["name"] == "llmgw-mcp"]
        modifier = route["spec"]["rules"][0]["filters"][1]["requestHeaderModifier"]
        assert {it["name"]: it["value"] for it in modifier["set"]} == added


def test_the_traffic_extension_is_the_wasm_plugin_in_its_new_form():
    old, new = mesh("istio"), mesh("istio/options")
    plugin = old["WasmPlugin"]["spec"]
    assert new["TrafficExtension"]["spec"] == {"selector": plugin.pop("selector"), "wasm": plugin}
    assert new["EnvoyFilter"] == old["EnvoyFilter"]


def test_the_ai_gateways_proxy_differs_only_in_its_order():
    plain, ai = (mesh(name)["EnvoyProxy"]["spec"] for name in ("envoy-gateway", "ai-gateway"))
    assert plain | {"filterOrder": ai["filterOrder"]} == ai


def test_nothing_calls_a_service_named_vllm():
    """Kubernetes would give its pods a VLLM_PORT that vLLM cannot start with."""
    files = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("envoy/**/*.yaml")]
    named = re.compile(r"\bvllm\.\w+\.svc|name: vllm\b|Service `vllm`|service/vllm\b")
    assert [file for file in (*files, *ROOT.glob("deploy/**/*.yaml")) if named.search(file.read_text())] == []
