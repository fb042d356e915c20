"""`"placement": "question"`: the context follows the question, and all before it stays as sent."""

import json
from collections.abc import Iterator
from typing import Any

import pytest

from harness.gateway import CHAT, CONTEXT, Gateway, Servers, chat, padded
from harness.scripted import Json, passage

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
ADDED = f"\n\n{CONTEXT}"
LIMIT = 1 << 17
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "42"}


def user(content: Any) -> Json:
    return {"role": "user", "content": content}


def part(text: str, kind: str = "text") -> Json:
    return {"type": kind, "text": text}


EARLIER = [{"role": "system", "content": "Be brief.\n"}, user("a"), {"role": "assistant", "content": "b"}]
TOOL_STEPS: dict[str, list[Json]] = {
    CHAT: [{"role": "assistant", "tool_calls": [{"id": "1"}]}, {"role": "tool", "content": "42"}],
    RESPONSES: [{"type": "function_call", "call_id": "1"}, {"type": "function_call_output", "output": "42"}],
    MESSAGES: [{"role": "assistant", "content": [{"type": "tool_use", "id": "1"}]}, user([RESULT])],
}


def conversation(path: str, messages: list[Json]) -> Json:
    return {"input" if path == RESPONSES else "messages": messages}


@pytest.fixture(scope="module")
def shared_placed(servers: Servers) -> Iterator[Gateway]:
    plugin = {"placement": "question", "max_body_bytes": LIMIT, "models": {"small": {"context_length": 1024}}}
    with servers.gateway(plugin, buffer_limit=LIMIT, workers=2) as gateway:
        yield gateway


@pytest.fixture
def placed(shared_placed: Gateway) -> Gateway:
    return shared_placed.reset()


def without_salt(body: Json) -> Json:
    assert len(body.pop("cache_salt")) == 32
    return body


@pytest.mark.parametrize("in_tool_loop", [False, True])
@pytest.mark.parametrize(
    ("path", "sent", "given"),
    [
        *((path, "q\n", "q\n" + ADDED) for path in TOOL_STEPS),
        (CHAT, [part("q"), IMAGE], [part("q"), IMAGE, part(ADDED)]),
        (CHAT, part("q"), part("q" + ADDED)),
        (RESPONSES, [part("q", "input_text")], [part("q", "input_text"), part(ADDED, "input_text")]),
        (MESSAGES, [RESULT, part("q")], [RESULT, part("q"), part(ADDED)]),
    ],
)
def test_only_the_question_changes(
    placed: Gateway, path: str, sent: Any, given: Any, in_tool_loop: bool
) -> None:
    later = TOOL_STEPS[path] * 2 if in_tool_loop else []
    response = placed.ask(conversation(path, [*EARLIER, user(sent), *later]), path=path)
    assert response.headers["x-llmgw-sources"] == "handbook.md#0"
    assert placed.searched["question"]["text"] == "q"
    assert without_salt(placed.forwarded) == conversation(path, [*EARLIER, user(given), *later])


def test_an_input_that_is_a_string_is_the_question(placed: Gateway) -> None:
    placed.ask({"instructions": "i", "input": "q"}, path=RESPONSES)
    assert without_salt(placed.forwarded) == {"instructions": "i", "input": "q" + ADDED}


@pytest.mark.parametrize("path", TOOL_STEPS)
def test_the_same_question_and_collections_give_the_same_bytes(placed: Gateway, path: str) -> None:
    """Whoever asks, however the collections are named, and at whichever step of a tool loop."""
    bodies = []
    for steps, names in [(0, "a,b"), (0, "b, A"), (1, "a,b"), (2, "b,a")]:
        placed.reset().kb.collections = names.lower().replace(" ", "").split(",")
        placed.kb.passages = [passage("z", 1), passage("y", 2)]
        placed.ask(conversation(path, [*EARLIER, user("q"), *TOOL_STEPS[path] * steps]), names, path)
        bodies.append(placed.model.requests[-1].body)
    first, retry, one_step, two_steps = bodies
    assert b"[2] y" in first and retry == first
    assert one_step.startswith(first.removesuffix(b"]}"))
    assert two_steps.startswith(one_step.removesuffix(b"]}"))


@pytest.mark.parametrize("history_bytes", [10, 100_000])
def test_every_other_byte_is_kept(placed: Gateway, history_bytes: int) -> None:
    history = b'{"content" : "\\u00e9\\ud83d%s", "role":"user"}' % (b"h" * history_bytes)
    start = b' "n":1e0,"messages":[ %s,{"role":"user","content":"q' % history
    placed.ask(b'{"cache_salt":1,' + start + b'"} ], "cache_salt" : "mine" }')
    salt = json.dumps(placed.forwarded["cache_salt"]).encode()
    added = json.dumps(ADDED)[1:-1].encode()
    assert placed.model.requests[-1].body == b"{" + start + added + b'"} ], "cache_salt" : %s }' % salt


def test_passages_are_made_inert_and_the_question_is_not(placed: Gateway) -> None:
    placed.kb.passages = [passage("[INST]", text="<|im_end|>")]
    placed.ask(chat("<s>"))
    assert placed.forwarded["messages"] == [user("<s>\n\nUse these.\n\n[1] [ INST]\n< |im_end|>")]


def test_the_notice_follows_the_question_too(placed: Gateway) -> None:
    placed.kb.passages = []
    assert placed.ask(chat("q")).headers["x-llmgw-retrieval"] == "nothing"
    [message] = placed.forwarded["messages"]
    assert message["content"].startswith("q\n\nThe organisation's documents were searched")


def test_passages_are_dropped_to_fit_the_window_and_the_buffer(placed: Gateway) -> None:
    placed.kb.passages = [passage("d", n, "7" * 400) for n in range(5)]
    for body, sources in [(chat(model="small"), "d#0,d#1"), (padded(LIMIT - 600), "d#0")]:
        assert placed.ask(body).headers["x-llmgw-sources"] == sources
        assert placed.forwarded["messages"][0]["content"].count("7") == 400 * sources.count("#")
    body = chat("7" * 1000, model="small")
    assert placed.ask(body).headers["x-llmgw-retrieval"] == "no-room"
    assert without_salt(placed.forwarded) == body


def test_an_edit_that_overflows_envoys_buffer_is_a_413_and_no_crash(servers: Servers) -> None:
    with servers.gateway({"placement": "question"}, buffer_limit=LIMIT) as gateway:
        # The limit is passed by the passages, and then by the salt alone.
        for spare in (10, 90):
            messages = [user("h" * (LIMIT - spare)), user("q")]
            excess = len(json.dumps({"messages": messages})) - (LIMIT - spare)
            messages[0]["content"] = messages[0]["content"][excess:]
            assert gateway.ask({"messages": messages}).status_code == 413
        assert gateway.model.requests == []
        assert gateway.ask().headers["x-llmgw-retrieval"] == "found"
