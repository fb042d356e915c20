"""The Grafana dashboard asks only for what Envoy and llmgw-kb export."""

import json
import re

from shipped import ROOT, ask, asking, send

DASHBOARD = json.loads((ROOT / "deploy/grafana/llmgw.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


def test_every_metric_and_label_of_the_dashboard_is_exported(stack, model, key):
    stack.start_envoy(stack.envoy_config(model.url))
    assert ask(stack.url, asking(key)).headers["x-llmgw-retrieval"] == "found"
    exported = (
        send("GET", f"{stack.admin_url}/stats/prometheus").text + send("GET", f"{stack.kb_url}/metrics").text
    )

    assert QUERIES
    for query in QUERIES:
        [metric] = re.findall(r"llmgw_\w+", query)
        sample = re.search(rf"^{metric}(\{{.*\}})? ", exported, re.MULTILINE)
        assert sample, f"{metric} is not exported"
        for labels in re.findall(r"by \((.*?)\)", query):
            assert set(labels.split(", ")) <= set(re.findall(r'(\w+)="', sample[0])), query
