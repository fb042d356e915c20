"""The Grafana dashboard and the alert rules ask only for what Envoy and llmgw-kb export."""

import json
import re

import pytest

from harness.kb import MODEL
from shipped import ALERTS, ROOT, ask, asking, send

DASHBOARD = json.loads((ROOT / "deploy/grafana/llmgw.json").read_text())
QUERIES = {
    "dashboard": [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]],
    "alerts": [rule["expr"] for rule in ALERTS],
}


@pytest.fixture(scope="module")
def exported(stack, model_server, key):
    stack.start_envoy(stack.envoy_config(model_server.url))
    assert ask(stack.url, asking(key)).headers["x-llmgw-retrieval"] == "found"
    stack.kb("collection", "create", "acme/synced", "--model", MODEL)
    stack.kb("ingest", "acme/synced", min((ROOT / "demo/handbook").rglob("*.md")), "--source", "handbook")
    urls = (f"{stack.admin_url}/stats/prometheus", f"{stack.kb_url}/metrics")
    return "".join(send("GET", url).text for url in urls)


@pytest.mark.parametrize("source", QUERIES)
def test_every_metric_and_label_is_exported(exported, source):
    assert QUERIES[source]
    for query in QUERIES[source]:
        # Prometheus adds `job` itself.
        grouped = {name for names in re.findall(r"by \((.*?)\)", query) for name in names.split(", ")} - {
            "job"
        }
        selectors = re.findall(r"(llmgw_\w+)(\{.*?\})?", query)
        assert selectors, query
        for metric, matchers in selectors:
            samples = re.findall(rf"^{metric}(\{{.*\}})? ", exported, re.MULTILINE)
            assert samples, f"{metric} is not exported"
            matched = dict(re.findall(r'(\w+)=~"(.*?)"', matchers))
            assert grouped | set(matched) <= set(re.findall(r'(\w+)="', samples[0])), query
            if routes := matched.get("route"):
                assert re.search(f'route="({routes})"', "\n".join(samples)), query
