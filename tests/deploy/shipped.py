"""What the tests of the shipped files share."""

import subprocess

import httpx
import yaml

import tool
from cache import ROOT
from harness import Reply

CHART = ROOT / "deploy/helm/llmgw-kb"
EXAMPLE_VALUES = ROOT / "deploy/helm/example-values.yaml"
ON_POSTGRES = ("--values", ROOT / "deploy/helm/postgres-values.yaml")
EVERY_POSTGRES_OPTION = (*ON_POSTGRES, "--set", "postgres.readUrlKey=read,postgres.caSecret=authority")
ALERTS_FILE = ROOT / "deploy/prometheus/alerts.yaml"
ALERTS = [rule for group in yaml.safe_load(ALERTS_FILE.read_text())["groups"] for rule in group["rules"]]
QUESTION = "How many days of paid holiday do I get?"
WINDOW = 4096


def scripted_model(request):
    # As vLLM does, it allows every origin.
    headers = {"access-control-allow-origin": "*"}
    if request.path.endswith("/models"):
        return Reply({"data": [{"id": "scripted", "max_model_len": WINDOW}]}, headers=headers)
    return Reply({"choices": [{"message": {"content": "A scripted answer."}}]}, headers=headers)


def chats(model):
    """The requests that a model server got, less the filter's look-ups of its models."""
    return [request for request in model.requests if not request.path.endswith("/models")]


def chat_body(content=QUESTION, **fields):
    return {"model": "scripted", "messages": [{"role": "user", "content": content}], **fields}


def asking(key):
    return {"Authorization": f"Bearer {key}", "X-Llmgw-Knowledge": "handbook"}


def send(method, url, **options):
    return httpx.request(method, url, trust_env=False, timeout=60, **options)


def ask(gateway_url, headers, **fields):
    return send("POST", f"{gateway_url}/v1/chat/completions", headers=headers, json=chat_body(**fields))


SYNCING = ("--values", str(ROOT / "tests/deploy/sync-values.yaml"))


def helm_template(*options, folder=CHART):
    command = [tool.helm(), "template", "llmgw-kb", folder, "--namespace", "llm", *options]
    return subprocess.run(command, capture_output=True, text=True)


def chart(*options):
    """The chart's objects by kind, with the example values."""
    result = helm_template("--values", EXAMPLE_VALUES, *options)
    assert result.returncode == 0, result.stderr
    return by_kind(result.stdout)


def mesh(name):
    return by_kind("\n---\n".join(file.read_text() for file in sorted(ROOT.glob(f"envoy/{name}/*.yaml"))))


def by_kind(text):
    """A second object of one kind is under `KIND/NAME`."""
    kinds = {}
    for item in filter(None, yaml.safe_load_all(text)):
        kind = item["kind"]
        key = f"{kind}/{item['metadata']['name']}" if kind in kinds else kind
        assert key not in kinds
        kinds[key] = item
    return kinds


def from_secrets(container):
    return {it["name"]: it["valueFrom"]["secretKeyRef"] for it in container["env"] if "valueFrom" in it}
