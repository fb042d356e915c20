"""A message is embedded once for its caller, and never found by another."""

import base64

import httpx
import numpy
import pytest

from harness import Envoy, Reply, Upstream
from harness.gateway import CHAT, PLUGIN, chat
from harness.identity import ISSUER, bearer, jwt_authn
from harness.kb import GATEWAY_SECRET, MODEL

QUESTIONS = [
    "How much leave?",
    "And in Germany?\nOr in\nFrance?",
    "Größe 年假 " * 900 + "end",
    "Why?",
    "Who decides?",
]
TOOL_STEP = [
    {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "1", "content": "Done."},
]


def turns(questions):
    pairs = [[{"role": "assistant", "content": "So."}, {"role": "user", "content": it}] for it in questions]
    return [message for pair in pairs for message in pair][1:]


@pytest.fixture
def cost(service):
    def cost(send, *arguments, **more):
        before = service.metric("llmgw_kb_embedded_messages_total")
        assert send(*arguments, **more).headers["x-llmgw-sources"] == "leave#0"
        return service.metric("llmgw_kb_embedded_messages_total") - before

    return cost


def tenant(service):
    return service.collection(leave="Leave is 20 days.").split("/")[0]


def test_a_turn_costs_one_embedding_and_a_retry_or_a_tool_step_none(service, ask, cost):
    key = service.key(tenant(service))
    for count in range(1, len(QUESTIONS) + 1):
        messages = turns(QUESTIONS[:count])
        bodies = [chat(messages=it) for it in (messages, messages, messages + TOOL_STEP)]
        assert [cost(ask, key, "docs", body) for body in bodies] == [1, 0, 0]


def test_another_key_pays_in_full_for_the_same_chat(service, ask, cost):
    ours, theirs, body = tenant(service), tenant(service), chat(messages=turns(QUESTIONS))
    assert [cost(ask, service.key(scope), "docs", body) for scope in (ours, ours, theirs)] == [3, 3, 3]


def test_identities_with_one_name_and_one_credential_share_nothing(service, clusters, model, cost):
    """Both are called `subject:sam`, and both embed with the gateway secret."""
    groups = [tenant(service), tenant(service)]
    for group in groups:
        service("binding", "add", group, "--group", group, "--issuer", ISSUER)
    plugin = {
        **PLUGIN,
        "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
        "embeddings": {"cluster": "kb"},
        "identity": {"jwt": {"payload_key": "user"}},
    }
    with Envoy(plugin, clusters, env={"GATEWAY": GATEWAY_SECRET}, before=[jwt_authn()]) as envoy:

        def send(group):
            headers = {"x-llmgw-knowledge": "docs", "authorization": bearer(sub="sam", groups=[group])}
            return httpx.post(envoy.url + CHAT, json=chat(), headers=headers, trust_env=False, timeout=120)

        assert [cost(send, group) for group in groups * 2] == [1, 1, 0, 0]


def test_a_conversation_gets_one_vector_whatever_is_remembered(service, clusters, model):
    key, searches = service.key(tenant(service)), []

    def relay(request):
        reply = service.http("POST", request.path, request.json, key)
        searches.extend([request.json] if request.path == "/v1/search" else [])
        return Reply(reply.content, reply.status_code)

    with Upstream(relay) as kb, Envoy({**PLUGIN, "follow_ups": True}, {**clusters, "kb": kb.port}) as envoy:
        for _ in range(2):
            httpx.post(
                envoy.url + CHAT,
                json=chat(messages=turns(QUESTIONS[:2])),
                headers={"x-llmgw-key": key, "x-llmgw-knowledge": "docs"},
                trust_env=False,
                timeout=120,
            ).raise_for_status()
    assert searches[0] == searches[1]
    first, last = (
        service.http("POST", "/v1/embeddings", {"model": MODEL, "input": it}).json() for it in QUESTIONS[:2]
    )
    mean = sum(
        numpy.array(it["data"][0]["embedding"]) * it["usage"]["total_tokens"] ** 0.5 for it in (first, last)
    )
    for name, expected in [
        ("question", last["data"][0]["embedding"]),
        ("conversation", mean / numpy.linalg.norm(mean)),
    ]:
        vector = numpy.frombuffer(base64.b64decode(searches[0][name]["vectors"][MODEL]), "<f4")
        assert vector == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("lengths", ["1", "2", "99", "3,3", "x", "-1"])
def test_lengths_that_do_not_fit_the_conversation_are_refused(service, lengths):
    headers = {"authorization": f"Bearer {GATEWAY_SECRET}", "x-llmgw-cut": "ends", "x-llmgw-earlier": lengths}
    body = {"model": MODEL, "input": ["b", "年\nb"]}
    answer = httpx.post(
        f"{service.url}/v1/embeddings", json=body, headers=headers, trust_env=False, timeout=60
    )
    assert answer.status_code == 400 and "x-llmgw-earlier" in answer.text
