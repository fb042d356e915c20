"""The three APIs through their official SDKs, and what is particular to Responses and Messages."""

from typing import Any

import anthropic
import openai
import pytest

from harness.gateway import CONTEXT, Gateway, assert_error
from harness.scripted import ANSWER, Json, error, passage

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
USER: Any = {"role": "user", "content": "q"}
JOINED = f"\n\n{CONTEXT}"


def call(gateway: Gateway, api: str, stream: bool, headers: dict[str, str]) -> tuple[str, Any, Any]:
    """The answer's text, the response's headers, and the response or its first event."""
    options: Any = {"api_key": gateway.key, "default_headers": headers, "max_retries": 0}
    if api == "messages":
        with anthropic.Anthropic(base_url=gateway.envoy.url, **options) as claude:
            if not stream:
                raw = claude.messages.with_raw_response.create(model="m", max_tokens=9, messages=[USER])
                return raw.parse().content[0].text, raw.headers, raw.parse()
            with claude.messages.stream(model="m", max_tokens=9, messages=[USER]) as events:
                first = next(iter(events))
                return events.get_final_text(), events.response.headers, first
    with openai.OpenAI(base_url=f"{gateway.envoy.url}/v1", **options) as client:
        assert [model.id for model in client.models.list()] == ["m"]
        if api == "responses":
            raw = client.responses.with_raw_response.create(model="m", input="q", stream=stream)
        else:
            raw = client.chat.completions.with_raw_response.create(model="m", messages=[USER], stream=stream)
        if not stream:
            whole = raw.parse()
            return (
                whole.output_text if api == "responses" else whole.choices[0].message.content,
                raw.headers,
                whole,
            )
        chunks = list(raw.parse())
        if api == "responses":
            return "".join(getattr(chunk, "delta", "") for chunk in chunks), raw.headers, chunks[0]
        return "".join(chunk.choices[0].delta.content for chunk in chunks), raw.headers, chunks[0]


@pytest.mark.parametrize("sources", ["header", "body"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_official_sdks(gateway: Gateway, api: str, stream: bool, sources: str) -> None:
    text, headers, first = call(
        gateway, api, stream, {"X-Llmgw-Knowledge": "handbook", "X-Llmgw-Sources": sources}
    )
    assert (text, headers["x-llmgw-sources"]) == ("".join(ANSWER), "handbook.md#0")
    expected = [{"source": "handbook.md#0", **passage()}] if sources == "body" else None
    assert getattr(first, "llmgw_sources", None) == expected
    body = gateway.forwarded
    assert (body.get("instructions") or body.get("system") or body["messages"][0]["content"]) == CONTEXT
    assert body["cache_salt"] == "aa7a84ff04fb1d168dc69c1b541ba746"


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_sdks_raise_their_own_errors(gateway: Gateway, api: str) -> None:
    gateway.kb.replies["resolve"] = error(404, "collection_not_found", "No hr.")
    with pytest.raises(anthropic.NotFoundError if api == "messages" else openai.NotFoundError, match="No hr"):
        call(gateway, api, True, {"X-Llmgw-Knowledge": "hr"})


def system(content: Any) -> Json:
    return {"role": "developer", "content": content}


def text(kind: str, text: str) -> Json:
    return {"type": kind, "text": text}


@pytest.mark.parametrize(
    ("path", "body", "changed"),
    [
        (RESPONSES, {"input": "q"}, {"instructions": CONTEXT}),
        (RESPONSES, {"input": "q", "instructions": None}, {"instructions": JOINED}),
        (RESPONSES, {"input": [system("a"), USER], "instructions": "b\n"}, {"instructions": "b" + JOINED}),
        (
            RESPONSES,
            {"input": [system("a"), USER], "instructions": None},
            {"input": [system("a" + JOINED), USER]},
        ),
        (RESPONSES, {"input": [system([]), USER]}, {"input": [system([text("input_text", JOINED)]), USER]}),
        (
            RESPONSES,
            {"input": [system([text("input_text", "a"), text("input_text", "b")]), USER]},
            {"input": [system([text("input_text", "a" + JOINED), text("input_text", "b")]), USER]},
        ),
        (
            RESPONSES,
            {
                "input": [
                    {"type": "message", "role": "user", "content": [text("input_text", "q")]},
                    {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
                    {"type": "function_call_output", "call_id": "1", "output": "42"},
                ]
            },
            {"instructions": CONTEXT},
        ),
        (MESSAGES, {"messages": [USER]}, {"system": CONTEXT}),
        (MESSAGES, {"messages": [USER], "system": "a\n"}, {"system": "a" + JOINED}),
        (
            MESSAGES,
            {"messages": [USER], "system": [text("text", "a")]},
            {"system": [text("text", "a"), text("text", JOINED)]},
        ),
        (
            MESSAGES,
            {
                "messages": [
                    USER,
                    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "input": {}}]},
                    {"role": "user", "content": [{"type": "tool_result", "content": [text("text", "42")]}]},
                ]
            },
            {"system": CONTEXT},
        ),
    ],
)
def test_where_the_context_goes(gateway: Gateway, path: str, body: Json, changed: Json) -> None:
    gateway.ask(body, path=path)
    assert gateway.searched["question"]["text"] == "q"
    assert {**gateway.forwarded, "cache_salt": ""} == {**body, **changed, "cache_salt": ""}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (RESPONSES, {"input": "q", "max_output_tokens": 1000}),
        (MESSAGES, {"messages": [USER], "max_tokens": 1000}),
    ],
)
def test_each_apis_answer_limit_counts(gateway: Gateway, path: str, body: Json) -> None:
    [key] = [key for key in body if key.startswith("max_")]
    for model, is_lowered in (("m1024", True), ("m4096", False)):
        assert gateway.ask({**body, "model": model}, path=path).headers["x-llmgw-retrieval"] == "found"
        assert (gateway.forwarded[key] < 1000) == is_lowered


def test_responses_errors(gateway: Gateway) -> None:
    for body, says in [
        ({"messages": [USER]}, "`input`"),
        ({"input": "q", "instructions": 1}, "`instructions`"),
    ]:
        assert_error(gateway.ask(body, path=RESPONSES), 400, "invalid_request_error", "invalid_body", says)


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, "invalid_request_error"),
        (401, "authentication_error"),
        (403, "permission_error"),
        (404, "not_found_error"),
        (413, "request_too_large"),
        (429, "rate_limit_error"),
        (500, "api_error"),
    ],
)
def test_messages_errors_have_anthropics_shape(gateway: Gateway, status: int, kind: str) -> None:
    gateway.embeddings.respond = lambda _: error(status, "x", "Why")
    response = gateway.ask(path=MESSAGES)
    assert response.status_code == status
    assert response.json() == {"type": "error", "error": {"type": kind, "message": "Why"}}
