"""A real kube-apiserver judges the shipped manifests and the chart, with the meshes' own CRDs."""

import json
import os
from pathlib import Path

import pytest

from apiserver import ApiServer, accepted, refusal
from deploy.shipped import CHART, EVERY_POSTGRES_OPTION, EXAMPLE_VALUES, ROOT, SYNCING, mesh
from harness import wait_for

CRDS = Path(os.environ.get("LLMGW_SHARED", ROOT.parent / "shared")) / "crds"
# The files directly in envoy/ are Envoy's own.
MANIFESTS = sorted(ROOT.glob("envoy/*/**/*.yaml"))
# All but the ServiceMonitor, whose CRD is not at hand.
EVERY_OPTION = (
    *("--set", "networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus"),
    *("--set", "networkPolicy.egress[0].ports[0].port=53,tls.existingSecret=kb-tls"),
    *("--set", "serviceAccount.annotations.owner=search,log.audit=false"),
    *("--set", "embeddingsUrl=http://embeddings/v1,rerankUrl=http://reranker/v1,gatewayUrl=http://gateway"),
    *("--set", "memory=2GiB,log.level=debug,log.format=json"),
    *("--set", "podLabels.team=search,podAnnotations.owner=search"),
    *("--set", "extraEnv[0].name=HF_ENDPOINT,extraEnv[0].value=http://mirror,image.pullSecrets[0].name=pull"),
)


def crds(name):
    if not (archive := CRDS / f"{name}.yaml.gz").exists():
        pytest.fail(f"{archive} is missing. Set LLMGW_SHARED: see docs/development.md", pytrace=False)
    return archive


@pytest.fixture(scope="module", params=["envoy-gateway-1.6.0", "envoy-gateway-1.9.0"])
def cluster(request, tmp_path_factory):
    archives = [crds(request.param), crds("istio-1.30.3")]
    with ApiServer(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.boot()
        for archive in archives:
            cluster.install_crds(archive)
        cluster.can_merge_policies = "1.6" not in request.param
        yield cluster


@pytest.mark.parametrize("file", MANIFESTS, ids=lambda file: str(file.relative_to(ROOT / "envoy")))
def test_a_shipped_manifest_is_accepted(cluster, file):
    text = file.read_text()
    assert len(accepted(cluster.dry_run(text)).splitlines()) == text.count("\nkind: ")


@pytest.mark.parametrize(
    ("file", "right", "wrong", "named"),
    [
        ("istio/plugin.yaml", "FAIL_RELOAD", "FAIL_SOFT", "failStrategy"),
        ("istio/options/traffic-extension.yaml", "vmConfig", "vm_config", "vm_config"),
        ("envoy-gateway/policy.yaml", "hostKeys", "hostKey", "hostKey"),
        ("ai-gateway/order.yaml", "after: envoy.filters.http.wasm", "after: llmgw", "filterOrder"),
        # Only a CEL rule finds this one.
        ("envoy-gateway/gateway.yaml", "protocol: HTTPS", "protocol: HTTP", "tls must not be specified"),
    ],
)
def test_a_broken_manifest_is_refused(cluster, file, right, wrong, named):
    text = (ROOT / "envoy" / file).read_text()
    assert named in refusal(cluster.dry_run(text.replace(right, wrong)))


def test_helm_installs_the_chart_and_moves_it_through_its_options(cluster):
    for options in ((), EVERY_OPTION, EVERY_POSTGRES_OPTION, ("--set", "replicas=1")):
        accepted(
            cluster.helm("upgrade", "--install", "llmgw-kb", CHART, "--values", EXAMPLE_VALUES, *options)
        )
        # No controller makes the pod, and only a pod meets the namespace's security standard and account.
        deployment = json.loads(accepted(cluster.kubectl("get", "deployment/llmgw-kb", "--output=json")))
        pod = {"apiVersion": "v1", "kind": "Pod", **deployment["spec"]["template"]}
        pod["metadata"]["name"] = "llmgw-kb"
        accepted(cluster.dry_run(json.dumps(pod)))
    pod["spec"]["securityContext"]["runAsUser"] = 0
    assert "PodSecurity" in refusal(cluster.dry_run(json.dumps(pod)))


def test_the_cronjobs_and_their_pods_are_accepted(cluster):
    accepted(cluster.helm("upgrade", "--install", "llmgw-kb", CHART, "--values", EXAMPLE_VALUES, *SYNCING))
    jobs = json.loads(accepted(cluster.kubectl("get", "cronjobs", "--output=json")))["items"]
    assert len(jobs) == 2
    for job in jobs:
        pod = {"apiVersion": "v1", "kind": "Pod", **job["spec"]["jobTemplate"]["spec"]["template"]}
        pod["metadata"]["name"] = "sync"
        accepted(cluster.dry_run(json.dumps(pod)))


def test_a_value_that_breaks_the_chart_is_refused(cluster):
    options = ("--values", EXAMPLE_VALUES, "--set", "persistence.size=large")
    assert "quantities must match" in refusal(cluster.helm("install", "broken", CHART, *options))


def test_kubernetes_refuses_a_policy_that_would_take_the_filter_off_a_route(cluster):
    ours = mesh("envoy-gateway")["EnvoyExtensionPolicy"]
    [gateway] = ours["spec"]["targetRefs"]
    route, listener = gateway | {"kind": "HTTPRoute"}, gateway | {"sectionName": "https"}
    wasm, guardrail = ours["spec"]["wasm"], [{"backendRefs": [{"name": "guardrail", "port": 9002}]}]

    def attach(name, target, **spec):
        metadata = ours["metadata"] | {"name": name}
        policy = ours | {"metadata": metadata, "spec": {"targetRefs": [target], **spec}}
        return cluster.dry_run(json.dumps(policy))

    accepted(attach("team", route, extProc=guardrail))
    guard = (ROOT / "envoy/envoy-gateway/no-bypass.yaml").read_text()
    accepted(cluster.apply(guard))
    try:
        wait_for(lambda: attach("team", route, extProc=guardrail).returncode, "the guard", pause=0.5)
        for target in (route, listener, gateway):
            assert "would replace the policy llmgw" in refusal(attach("team", target, extProc=guardrail))
        for target in (route, listener):
            assert "a whole Gateway" in refusal(attach("llmgw", target, wasm=wasm))
        assert "keep its wasm filter" in refusal(attach("llmgw", gateway, extProc=guardrail))

        accepted(attach("llmgw", gateway, wasm=wasm, extProc=guardrail))
        if cluster.can_merge_policies:
            accepted(attach("team", route, extProc=guardrail, mergeType="StrategicMerge"))
            assert "would replace" in refusal(attach("team", route, wasm=wasm, mergeType="StrategicMerge"))
    finally:
        accepted(cluster.kubectl("delete", "--filename=-", stdin=guard))
