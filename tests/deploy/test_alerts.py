"""The alert rules, evaluated by Prometheus's own promtool. `test_dashboard` checks their metrics' names."""

import json
import re
import subprocess

import pytest

import tool
from shipped import ALERTS, ALERTS_FILE

MINUTES = 90
OUTCOME = "llmgw_retrievals_{}_total"
REQUESTS = 'llmgw_kb_requests_total{{route="{}", status="{}"}}'
SOURCE = 'llmgw_kb_source_last_{}_timestamp_seconds{{collection="col_1", source="wiki"}}'
BUCKET = 'llmgw_retrieval_duration_ms_bucket{{le="{}"}}'


def rising(step, start=0, end=MINUTES):
    """A counter that gains `step` a minute between those minutes."""
    return [step * (min(max(minute, start), end) - start) for minute in range(MINUTES + 1)]


def level(value, end=MINUTES):
    return [value if minute <= end else 0 for minute in range(MINUTES + 1)]


COUNTERS = {name for rule in ALERTS for name in re.findall(r"llmgw_\w+_total(?=\[)", rule["expr"])}
HEALTHY = {
    **dict.fromkeys(COUNTERS, level(0)),
    OUTCOME.format("found"): rising(100),
    OUTCOME.format("shadow_found"): rising(100),
    REQUESTS.format("/v1/search", 200): rising(100),
    REQUESTS.format("/healthz", 200): rising(10_000),
    BUCKET.format(1000): rising(100),
    BUCKET.format(2500): rising(100),
    BUCKET.format("+Inf"): rising(100),
    SOURCE.format("run"): rising(60),
    SOURCE.format("success"): rising(60),
    "llmgw_kb_indexes_loaded": level(3),
    "llmgw_kb_indexes_loading": level(0),
}
FAULTS = {
    "LlmgwDefaultsFailing": {OUTCOME.format("skipped"): rising(6)},
    "LlmgwShadowFailing": {OUTCOME.format("shadow_skipped"): rising(6)},
    "LlmgwRequestsRefused": {OUTCOME.format("refused"): rising(70)},
    "LlmgwRetrievalSlow": {BUCKET.format(1000): rising(94)},
    "LlmgwServiceMissing": {"llmgw_kb_indexes_loaded": [3, 3, "stale"]},
    "LlmgwServiceErrors": {REQUESTS.format("/v1/search", 503): rising(6)},
    "LlmgwAuditEventsLost": {"llmgw_kb_audit_events_lost_total": rising(1, 80, 81)},
    "LlmgwRerankerFailing": {"llmgw_kb_rerank_failures_total": rising(1)},
    "LlmgwIndexesKeepLoading": {"llmgw_kb_indexes_loading": level(1)},
    "LlmgwSourceFailing": {SOURCE.format("success"): rising(60, end=20)},
    "LlmgwTaskCrashed": {"llmgw_kb_task_restarts_total": rising(1, 80, 81)},
}
HARMLESS = {
    "nothing": {},
    "no traffic": {name: level(0) for name in HEALTHY},
    "a few failures": {
        OUTCOME.format("skipped"): rising(4),
        OUTCOME.format("shadow_skipped"): rising(4),
        OUTCOME.format("refused"): rising(60),
        REQUESTS.format("/v1/search", 503): rising(4),
        BUCKET.format(1000): rising(96),
    },
    "made-up keys": {
        OUTCOME.format("unknown_caller"): rising(1000),
        REQUESTS.format("/v1/resolve", 401): rising(1000),
    },
    "a replica that warms": {
        REQUESTS.format("/readyz", 503): rising(50),
        "llmgw_kb_indexes_loading": level(5, end=50),
    },
    "a source that is away for a while": {SOURCE.format("success"): [0] * 45 + rising(60)[45:]},
    "one failed rerank": {"llmgw_kb_rerank_failures_total": rising(1, 40, 41)},
}


def check(folder, series, expected, minutes):
    """At each of those minutes, exactly the expected alerts fire."""

    def labelled(name):
        metric, _, labels = name.rstrip("}").partition("{")
        return f'{metric}{{job="llm", instance="a", {labels}}}'

    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected]
    test = {
        "interval": "1m",
        "input_series": [
            {"series": labelled(name), "values": " ".join(map(str, values))}
            for name, values in (HEALTHY | series).items()
        ],
        "promql_expr_test": [
            {"expr": firing, "eval_time": f"{it}m", "exp_samples": samples} for it in minutes
        ],
    }
    (folder / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS_FILE)], "tests": [test]}))
    result = subprocess.run([tool.promtool(), "test", "rules", folder / "test.json"], capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


@pytest.mark.parametrize("alert", [rule["alert"] for rule in ALERTS])
def test_each_fault_raises_its_alert_and_no_other(tmp_path, alert):
    check(tmp_path, FAULTS[alert], [alert], [MINUTES])


@pytest.mark.parametrize("case", HARMLESS)
def test_what_needs_nobody_raises_no_alert(tmp_path, case):
    check(tmp_path, HARMLESS[case], [], range(0, MINUTES + 1, 2))


def test_an_outage_of_every_default_is_told_within_six_minutes_and_ends(tmp_path):
    found = [before + after for before, after in zip(rising(100, end=30), rising(100, 60), strict=True)]
    outage = {OUTCOME.format("skipped"): rising(100, 30, 60), OUTCOME.format("found"): found}
    check(tmp_path, outage, ["LlmgwDefaultsFailing"], [36, 60])
    check(tmp_path, outage, [], [30, 66])
