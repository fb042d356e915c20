"""`eval --gateway`: real chat requests through Envoy."""

import json

import pytest

from harness import Reply, Upstream, scripted
from harness.kb import write_files

LEAVE = {"document": "leave", "text": "Paid holiday lasts 27 days."}
CHAT = [
    {"role": "user", "content": "Tell me about paid holiday."},
    {"role": "assistant", "content": "Everybody has some."},
    {"role": "user", "content": "How many days is it?"},
]
QUESTIONS = [
    {"_id": "fact", "text": "How long is paid holiday?", "evidence": [LEAVE, {**LEAVE, "text": "Not there"}]},
    {"_id": "chat", "kind": "follow-up", "messages": CHAT, "evidence": [LEAVE]},
]


@pytest.fixture
def command(service, tmp_path):
    collection = service.collection(leave=LEAVE["text"], lunch="The canteen serves soup.")
    write_files(tmp_path, {"questions.jsonl": "\n".join(map(json.dumps, QUESTIONS))})
    return "eval", collection, tmp_path, "--jobs", 1


def test_the_gateway_gives_the_figures_of_the_service_and_no_key_is_left(service, gateway, model, command):
    keys = service("key", "list")
    rows = service(*command, "--gateway", gateway.base_url)
    assert rows == service(*command)
    assert [(row["kind"], row["evidence"]) for row in rows] == [("all", 0.75), ("follow-up", 1)]
    fact, chat = (request.json for request in model.requests if request.method == "POST")
    assert (fact["model"], fact["max_tokens"], chat["messages"][1:]) == ("m", 1, CHAT)
    assert service("key", "list") == keys


def test_a_key_is_measured_with_its_default(service, gateway, model, command):
    organisation = command[1].split("/")[0]
    service("default", "set", organisation, "docs")
    flags = ("--gateway", gateway.base_url, "--default", "--chat-model", "other")
    assert service(*command, *flags, key=service.key(organisation))[0]["evidence"] == 0.75
    assert [request.json["model"] for request in model.requests] == ["other", "other"]


def test_a_failure_stops_the_run_and_is_no_miss(service, gateway, model, command):
    keys = service("key", "list")
    model.respond = lambda it: (
        scripted.error(400, "x", "too long") if it.method == "POST" else scripted.model(it)
    )
    refusal = service.refusal(*command, "--gateway", gateway.base_url)
    assert "question fact" in refusal
    assert "400: too long" in refusal
    assert service("key", "list") == keys


def test_no_key_goes_to_a_server_without_the_filter(service, model, model_server, command):
    assert "the filter does not handle" in service.refusal(*command, "--gateway", model_server.url)
    assert ["x-llmgw-key" in request.headers for request in model.requests] == [False]


def test_a_skipped_search_is_tried_again_and_an_unrelated_message_is_counted(service, command):
    def completion(result, **more):
        return Reply({"choices": [], **more}, headers={"x-llmgw-retrieval": result})

    found = completion("found", llmgw_sources=[scripted.passage("leave", text=LEAVE["text"])])
    replies = [scripted.error(400, "invalid_header"), completion("skipped"), completion("unrelated"), found]
    with Upstream(lambda _: replies.pop(0)) as stand_in:
        overall = service(*command, "--gateway", stand_in.url, "--chat-model", "m")[0]
    assert (overall["evidence"], overall["untouched"], replies) == (0.5, 0.5, [])
