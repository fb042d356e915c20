"""The chart's NetworkPolicy, ServiceAccount, TLS and secrets."""

import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

import tool
from harness import Envoy, wait_for
from local_stack import Stack
from pods import mount, pod_of, start_pod
from shipped import CHART, ROOT, ask, asking, by_kind, chart, helm_template, mesh, send

HOST = "llmgw-kb.llm.svc.cluster.local"
QUICK = ("--set", "drainSeconds=0")
SCRAPED = ("--set", "serviceMonitor.enabled=true,networkPolicy.metricsFrom[0].ipBlock.cidr=10.0.0.0/8")


def admits(policy, namespace, labels):
    def matches(selector, labels):
        return selector.get("matchLabels", {}).items() <= labels.items()

    [rule] = policy["spec"]["ingress"]
    own = {"matchLabels": {"kubernetes.io/metadata.name": policy["metadata"]["namespace"]}}
    return any(
        matches(peer.get("namespaceSelector", own), {"kubernetes.io/metadata.name": namespace})
        and matches(peer.get("podSelector", {}), labels)
        for peer in rule["from"]
    )


def test_the_network_policy_admits_the_shipped_gateways_and_no_other_pod():
    objects = chart()
    policy = objects["NetworkPolicy"]
    assert policy["spec"]["podSelector"] == objects["Deployment"]["spec"]["selector"]
    assert policy["spec"]["policyTypes"] == ["Ingress"]

    istio = mesh("istio")["WasmPlugin"]["spec"]["selector"]["matchLabels"]
    gateway = mesh("envoy-gateway")["Gateway"]["metadata"]
    proxy = {f"gateway.envoyproxy.io/owning-gateway-{key}": gateway[key] for key in ("name", "namespace")}
    assert admits(policy, "llm", istio) and admits(policy, "envoy-gateway-system", proxy)
    assert not admits(policy, "llm", {"app": "other"}) and not admits(policy, "envoy-gateway-system", {})
    assert not admits(policy, "other", istio | proxy)


def test_the_pod_has_an_account_of_its_own_and_no_token():
    objects = chart()
    (pod, _), account = pod_of(objects), objects["ServiceAccount"]
    assert pod["serviceAccountName"] == account["metadata"]["name"]
    assert pod["automountServiceAccountToken"] is account["automountServiceAccountToken"] is False

    objects = chart("--set", "serviceAccount.existing=default")
    assert pod_of(objects)[0]["serviceAccountName"] == "default" and "ServiceAccount" not in objects


@pytest.mark.parametrize("reused", [False, True], ids=["--values", "--reuse-values"])
def test_an_upgrade_with_released_values_cuts_no_gateway_off(tmp_path, reused):
    released = Path(__file__).with_name("released-values.yaml")
    copy = shutil.copytree(CHART, tmp_path / "chart")
    if reused:
        # Helm then takes the old chart's defaults in place of the new one's.
        shutil.copy(released, copy / "values.yaml")
    result = helm_template("--values", released, "--set", "image.repository=kb,drainSeconds=0", folder=copy)
    assert result.returncode == 0, result.stderr
    objects = by_kind(result.stdout)

    assert "NetworkPolicy" not in objects
    [port] = objects["Service"]["spec"]["ports"]
    assert port == {"name": "http", "port": 8080, "targetPort": "http", "appProtocol": "http"}
    assert pod_of(objects)[1]["startupProbe"]["failureThreshold"] > 0
    with Stack(tmp_path / "pod") as stack:
        # The gateway secret is optional.
        start_pod(stack, objects, {"llmgw-kb": {"LLMGW_KB_ADMIN_KEY": stack.secret("admin-key")}})
        stack.kb("scope", "add", "acme")
        assert stack.kb("key", "create", "acme").startswith("llmgw_")
        wait_for(lambda: '"event":' in (stack.folder / "llmgw-kb.log").read_text(), "the audit log", 30)


def test_a_changed_secret_holds_without_a_restart_and_the_old_one_ends(tmp_path):
    objects = chart(*QUICK, "--set", "log.audit=false")

    def secret(*generations):
        roles = {"LLMGW_KB_ADMIN_KEY": "administrator", "LLMGW_KB_GATEWAY_SECRET": "gateway-secret"}
        return {"llmgw-kb": {key: "\n".join(f"{it}-{roles[key]}" for it in generations) for key in roles}}

    def accepted(generation):
        def call(method, path, role, **more):
            headers = {"Authorization": f"Bearer {generation}-{role}"}
            return send(method, stack.kb_url + path, headers=headers, **more).is_success

        identity = {"issuer": "https://login.example.com", "subject": "ada", "groups": ["support"]}
        return {
            call("GET", "/v1/keys", "administrator"),
            call("POST", "/v1/resolve", "gateway-secret", json={"identity": identity}),
        }

    with Stack(tmp_path) as stack:
        start_pod(stack, objects, secret("first"))
        assert (accepted("first"), accepted("second")) == ({True}, {False})
        mount(stack, objects, secret("first", "second"))
        wait_for(lambda: accepted("second") == {True}, "the new secrets", pause=0.5)
        assert accepted("first") == {True}
        mount(stack, objects, secret("second"))
        wait_for(lambda: accepted("first") == {False}, "the old secrets to end", pause=0.5)
        assert accepted("second") == {True}
    assert '"event":' not in (tmp_path / "llmgw-kb.log").read_text()


def test_with_tls_the_probes_prometheus_and_the_gateway_reach_the_service(tmp_path, model, monkeypatch):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    openssl = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=llmgw-kb"]
    names = f"subjectAltName=DNS:{HOST},IP:127.0.0.1"
    subprocess.run([*openssl, "-addext", names, "-out", certificate, "-keyout", key], check=True)
    pem = certificate.read_text()
    secrets = {"kb-tls": {"tls.crt": pem, "tls.key": key.read_text(), "ca.crt": pem}}
    objects = chart(*QUICK, *SCRAPED, "--set", "tls.existingSecret=kb-tls")

    with Stack(tmp_path / "pod") as stack:
        port = start_pod(stack, objects, secrets)

        [endpoint] = objects["ServiceMonitor"]["spec"]["endpoints"]
        [served] = objects["Service"]["spec"]["ports"]
        assert endpoint["port"] == served["name"] == served["targetPort"] == served["appProtocol"] == "https"
        authority = endpoint["tlsConfig"]["ca"]["secret"]
        trust = ssl.create_default_context(cadata=secrets[authority["name"]][authority["key"]])
        with httpx.Client(verify=trust, trust_env=False) as client:
            url = f"{endpoint['scheme']}://127.0.0.1:{port}{endpoint['path']}"
            scraped = client.get(url, extensions={"sni_hostname": endpoint["tlsConfig"]["serverName"]})
        assert "llmgw_kb_indexes_loaded" in scraped.text

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        stack.kb("ingest", "acme/handbook", ROOT / "demo/handbook")
        [patch] = mesh("envoy-gateway/options")["EnvoyPatchPolicy"]["spec"]["jsonPatches"]
        socket = patch["operation"]["value"]
        validation = socket["typed_config"]["common_tls_context"]["validation_context"]
        validation["trusted_ca"]["inline_string"] = pem
        [wasm] = mesh("envoy-gateway")["EnvoyExtensionPolicy"]["spec"]["wasm"]
        name = wasm["config"]["retrieval"]["cluster"]
        plugin = {"retrieval": {"cluster": name}, "embeddings": {"cluster": name}, "timeout_ms": 60_000}
        envoy = Envoy(plugin, {name: port, "model": model.port})
        clusters = envoy._config["static_resources"]["clusters"]
        [cluster] = [it for it in clusters if it["name"] == patch["name"]]
        cluster[patch["operation"]["path"].removeprefix("/")] = socket
        with envoy:
            response = ask(envoy.url, asking(stack.kb("key", "create", "acme/support")))
        assert response.headers["x-llmgw-retrieval"] == "found"


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ((), "No NetworkPolicy guards it"),
        (("--set", "networkPolicy.enabled=true"), "A gateway that is not among them retrieves nothing"),
        (("--set", "tls.existingSecret=kb-tls"), "It serves TLS alone"),
    ],
)
def test_helm_says_who_can_reach_the_service(options, warning):
    command = [tool.helm(), "install", "llmgw-kb", CHART, "--dry-run=client", "--set", "image.repository=kb"]
    assert warning in subprocess.check_output([*command, *options], text=True).partition("NOTES:")[2]
