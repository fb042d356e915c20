"""`llmgw-kb doctor`, through the shipped envoy.yaml, on the real vLLM at VLLM_URL."""

import json
import os

import pytest

from cache import ROOT
from envoy_config import api_base
from local_stack import Stack
from run_demo import choose_model


def findings(folder, *flags, **settings):
    """By check, with these settings of the plugin."""
    url, server_key = api_base(os.environ["VLLM_URL"]).geturl(), os.environ.get("CHAT_KEY", "")
    model = choose_model(url, server_key, os.environ.get("CHAT_MODEL", ""))
    with Stack(folder) as stack:
        stack.start_kb()
        stack.kb("ingest", "acme/handbook", ROOT / "demo/handbook")
        config = stack.envoy_config(url)
        with config.plugin() as plugin:
            plugin.update(settings)
        stack.start_envoy(config, chat_key=server_key)
        flags += ("--gateway", stack.url, "--chat-model", model, "--timeout-seconds", "300", "--json")
        return {check["check"]: check for check in json.loads(stack.kb("doctor", *flags))["checks"]}


@pytest.mark.parametrize(
    ("settings", "status", "says"),
    [
        ({}, "ok", "honoured"),
        ({"salt": True}, "warning", "can compute it"),
        ({"salt": False}, "warning", "sends no salt"),
    ],
    ids=["as shipped", "without a secret", "off"],
)
def test_the_doctor_tells_how_the_cache_is_salted(tmp_path, settings, status, says):
    checks = findings(tmp_path, "--skip", "lock", **settings)
    salt = checks.pop("salt")
    print(f"\n{salt['found']}")
    assert [check for check in checks.values() if check["status"] != "ok"] == []
    assert salt["status"] == status and says in salt["found"], salt


def test_the_doctor_proves_that_the_model_got_the_passage_behind_a_lock(tmp_path):
    checks = findings(tmp_path, "--skip", "salt,buffer", admit="known")
    print(f"\n{checks['prompt']['found']}")
    assert [check for check in checks.values() if check["status"] != "ok"] == []
    assert "made-up key is refused" in checks["lock"]["found"]
    assert "got the passage" in checks["prompt"]["found"]
    assert checks["stream"]["found"] == checks["prompt"]["found"]


def test_the_doctor_reports_a_model_that_answers_anybody(tmp_path):
    lock = findings(tmp_path, "--skip", "salt,buffer", admit="anyone")["lock"]
    status, says = ("ok", "is refused") if os.environ.get("CHAT_KEY") else ("warning", "answers anybody")
    assert lock["status"] == status and says in lock["found"], lock
