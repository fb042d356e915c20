"""Runs llmgw-kb as the chart's pod would, with its mounts moved into a stack's folder."""

import os
import ssl

import httpx

from harness import wait_for
from local_stack import KB, START_SECONDS, free_port

SECRETS = {
    "LLMGW_SALT_SECRET": "a salt secret for tests",
    "LLMGW_KB_GATEWAY_SECRET": "a gateway secret for tests",
}


def pod_of(objects):
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    return pod, container


def mount(stack, objects, secrets):
    """As the kubelet does at the start, and again when a Secret changes."""
    pod, container = pod_of(objects)
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mounted in container["volumeMounts"]:
        assert "subPath" not in mounted, "the kubelet would never update it"
        volume, folder = volumes[mounted["name"]], stack.folder / mounted["mountPath"].lstrip("/")
        files = objects["ConfigMap"]["data"] if "configMap" in volume else {}
        if source := volume.get("secret"):
            files = {item["path"]: secrets[source["secretName"]][item["key"]] for item in source["items"]}
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / ".new").write_text(text)
            os.replace(folder / ".new", folder / name)


def start_pod(stack, objects, secrets=None):
    """`secrets` holds Secrets by name. Gives the port, once each probe succeeds."""
    own = {
        "LLMGW_KB_ADMIN_KEY": stack.secret("admin-key"),
        "LLMGW_KB_GATEWAY_SECRET": SECRETS["LLMGW_KB_GATEWAY_SECRET"],
    }
    secrets = {"llmgw-kb": own, **(secrets or {})}
    mount(stack, objects, secrets)
    _, container = pod_of(objects)

    env = {}
    for source in container["envFrom"]:
        env |= secrets[source["secretRef"]["name"]]
    for variable in container["env"]:
        if "valueFrom" in variable:
            source = variable["valueFrom"]["secretKeyRef"]
            env[variable["name"]] = secrets[source["name"]][source["key"]]
        # The machine's own copy of the model spares a download.
        elif variable["name"] != "HF_HOME":
            env[variable["name"]] = variable["value"].removeprefix("/")

    port, [declared] = free_port(), container["ports"]
    arguments = [argument.replace("=/", "=") for argument in container["args"]]
    arguments.remove(f"--listen=0.0.0.0:{declared['containerPort']}")
    stack.start("llmgw-kb", KB, *arguments, f"--listen=127.0.0.1:{port}", env=env)

    def succeeds(url):
        stack.check()
        try:
            # The kubelet verifies no certificate.
            return httpx.get(url, trust_env=False, verify=ssl._create_unverified_context()).is_success
        except httpx.TransportError:
            return False

    for name in ("startupProbe", "livenessProbe", "readinessProbe"):
        probe = container[name]["httpGet"]
        assert probe["port"] == declared["name"]
        stack.kb_url = f"{probe['scheme'].lower()}://127.0.0.1:{port}"
        wait_for(lambda probe=probe: succeeds(stack.kb_url + probe["path"]), name, START_SECONDS, 0.1)
    return port
