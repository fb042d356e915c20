"""A model's answers in the three APIs, whole and streamed, with the events that vLLM sends."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from harness.upstream import Reply, Request

Json = dict[str, Any]


@dataclass
class Call:
    """A call of one of the client's tools."""

    name: str
    arguments: Json


def answer(request: Request, tokens: Sequence[str], call: Call | None = None) -> Reply:
    """In the API that the path names, and as a stream when asked to."""
    name = request.path.split("?")[0].rsplit("/", 1)[-1]
    if name == "count_tokens":
        return Reply({"input_tokens": len(request.body)})
    whole, events = {"responses": _responses, "messages": _messages}.get(name, _chat)(tokens, call)
    if b'"stream":true' not in request.body.replace(b" ", b""):
        return Reply(whole)
    return Reply(headers={"content-type": "text/event-stream"}, chunks=_stream(events))


def _stream(events: list[Json]) -> Iterator[bytes]:
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n".encode()
    if "type" not in events[0]:
        yield b"data: [DONE]\n\n"


def _chat(tokens: Sequence[str], call: Call | None) -> tuple[Json, list[Json]]:
    def completion(kind: str, **choice: Any) -> Json:
        return {"id": "1", "object": kind, "created": 1, "model": "m", "choices": [{"index": 0, **choice}]}

    message: Json = {"role": "assistant", "content": "".join(tokens)}
    deltas: list[Json] = [{"content": text} for text in tokens]
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [{"index": 0, "id": "call_1", "type": "function", "function": function}]
        deltas.append({"tool_calls": message["tool_calls"]})
    deltas[0]["role"] = "assistant"
    chunks = [completion("chat.completion.chunk", delta=delta) for delta in deltas]
    reason = chunks[-1]["choices"][0]["finish_reason"] = "tool_calls" if call else "stop"
    return completion("chat.completion", message=message, finish_reason=reason), chunks


def _responses(tokens: Sequence[str], call: Call | None) -> tuple[Json, list[Json]]:
    part = {"type": "output_text", "text": "".join(tokens), "annotations": []}
    message = {"type": "message", "id": "i", "role": "assistant", "status": "completed", "content": [part]}
    place = {"item_id": "i", "output_index": 0, "content_index": 0}
    output: list[Json] = [message]
    events: list[tuple[str, Json]] = [
        ("output_item.added", {"output_index": 0, "item": {**message, "content": []}}),
        ("content_part.added", {**place, "part": {**part, "text": ""}}),
        *(("output_text.delta", {**place, "delta": text, "logprobs": []}) for text in tokens),
        ("output_text.done", {**place, "text": part["text"], "logprobs": []}),
        ("content_part.done", {**place, "part": part}),
        ("output_item.done", {"output_index": 0, "item": message}),
    ]
    if call:
        item = {"type": "function_call", "id": "f", "call_id": "call_1", "name": call.name}
        output.append({**item, "arguments": json.dumps(call.arguments), "status": "completed"})
        events += [
            ("output_item.added", {"output_index": 1, "item": {**item, "arguments": ""}}),
            ("output_item.done", {"output_index": 1, "item": output[1]}),
        ]
    empty = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    whole = {**empty, "status": "completed", "output": output}
    events = [("created", {"response": empty}), *events, ("completed", {"response": whole})]
    return whole, [
        {"type": f"response.{kind}", **members, "sequence_number": n}
        for n, (kind, members) in enumerate(events)
    ]


def _messages(tokens: Sequence[str], call: Call | None) -> tuple[Json, list[Json]]:
    def block(index: int, start: Json, deltas: list[Json]) -> list[Json]:
        return [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]

    usage, reason = {"input_tokens": 1, "output_tokens": 1}, "tool_use" if call else "end_turn"
    content: list[Json] = [{"type": "text", "text": "".join(tokens)}]
    events = block(0, {"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in tokens])
    if call:
        content.append({"type": "tool_use", "id": "call_1", "name": call.name, "input": call.arguments})
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        events += block(1, {**content[1], "input": {}}, [arguments])
    empty = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    return {**empty, "content": content, "stop_reason": reason}, [
        {"type": "message_start", "message": empty},
        *events,
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
