"""Real tokenizers judge what the filter thinks will fit a chat model, and an embedding model."""

import base64
import functools
import json
import random
import string
from collections.abc import Callable
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from harness.gateway import Gateway, Servers, chat
from harness.scripted import Json, embed, error, passage

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "FacebookAI/xlm-roberta-base"]
MODELS += ["Xenova/all-MiniLM-L6-v2"]
_random = random.Random(1)
TEXTS: dict[str, str] = {
    **json.loads((Path(__file__).parents[1] / "cases" / "texts.json").read_text()),
    "digits": " ".join(str(_random.randrange(10**9)) for _ in range(40)),
    "base64": base64.b64encode(_random.randbytes(300)).decode(),
    "hex": _random.randbytes(200).hex(),
    "letters": "".join(_random.choices(string.ascii_lowercase + "  ", k=400)),
}
Counters = dict[str, Callable[[str], int]]


@pytest.fixture(scope="module")
def counters() -> Counters:
    def counter(model: str) -> Callable[[str], int]:
        spec = json.loads(Path(hf_hub_download(model, "tokenizer.json")).read_text())
        tokenizer = Tokenizer.from_str(json.dumps({**spec, "padding": None, "truncation": None})).compile()
        return lambda text: len(tokenizer.encode(text).ids)

    return {model: counter(model) for model in MODELS}


def prompt_tokens(body: Json, count: Callable[[str], int]) -> int:
    """With five tokens to frame each message, and tools printed as Llama's template does."""
    tools = sum(count(json.dumps(tool, indent=4)) for tool in body.get("tools", []))
    return tools + sum(count(message["content"]) + 5 for message in body["messages"]) + 5


def fill(gateway: Gateway, text: str, repeats: int, **members: object) -> int:
    """Asks a 4,096-token model with more passages than fit, and tells how many it was given."""
    gateway.kb.passages = [
        passage("d", n, " ".join([text] * (1200 // len(text.encode()) + 1))) for n in range(20)
    ]
    body = chat(" ".join([text] * repeats), model="m4096", max_tokens=500, **members)
    return gateway.ask(body, x_llmgw_knowledge_k="20").headers["x-llmgw-sources"].count("#")


@pytest.mark.parametrize("script", TEXTS)
def test_a_request_that_fitted_still_fits(gateway: Gateway, counters: Counters, script: str) -> None:
    text, given = TEXTS[script], []
    for size in (0, 1000, 2000, 3000, 6000, 12_000, 20_000):
        given.append(fill(gateway, text, size // len(text.encode()) + 1))
        if given[-1]:
            for model, count in counters.items():
                assert prompt_tokens(gateway.forwarded, count) + 500 <= 4096, (model, size)
        else:
            assert len(gateway.forwarded["messages"]) == 1
    assert 0 < given[0] < 20
    assert given == sorted(given, reverse=True)
    assert given[-1] == 0


@pytest.mark.parametrize("escaped", [False, True])
def test_a_long_request_of_mixed_texts_still_fits(
    servers: Servers, counters: Counters, escaped: bool
) -> None:
    """Such a body is only sampled. Its answer's limit is lowered to all that is thought to be left."""
    window, mixing = 1 << 20, random.Random(2)
    with servers.gateway({"models": {"long": {"context_length": window}}}) as gateway:
        for size in (20, 40, 80, 160) * 3:
            kinds = [TEXTS["English"], *mixing.sample(list(TEXTS.values()), mixing.randint(1, 3))]
            messages = [{"role": "user", "content": text} for text in mixing.choices(kinds, k=size * 3)]
            body = {"model": "long", "messages": messages, "max_tokens": window}
            response = gateway.ask(json.dumps(body, ensure_ascii=escaped).encode())
            left = int(response.headers["x-llmgw-max-tokens"])
            for model, count in counters.items():
                assert prompt_tokens(gateway.forwarded, functools.cache(count)) + left <= window, (
                    model,
                    size,
                )


def test_english_fills_most_of_the_window(gateway: Gateway, counters: Counters) -> None:
    fill(gateway, TEXTS["English"], 1)
    for model, count in counters.items():
        assert prompt_tokens(gateway.forwarded, count) > 0.65 * (4096 - 500), model


def test_tools_count(gateway: Gateway, counters: Counters) -> None:
    fields = {f"field{n}": {"type": "string", "description": "The name of the file"} for n in range(60)}
    tools = [{"type": "function", "function": {"name": "f", "parameters": {"properties": fields}}}]
    assert fill(gateway, TEXTS["English"], 1) > fill(gateway, TEXTS["English"], 1, tools=tools) > 0
    assert prompt_tokens(gateway.forwarded, counters[MODELS[0]]) + 500 <= 4096


@pytest.mark.parametrize(
    ("limits", "lowered"),
    [
        ({}, []),
        ({"max_tokens": 800}, []),
        ({"max_tokens": 1000}, ["max_tokens"]),
        ({"max_tokens": "1000", "max_completion_tokens": None}, ["max_tokens"]),
        ({"max_tokens": 1000.0, "max_completion_tokens": 1000}, ["max_tokens", "max_completion_tokens"]),
        ({"max_tokens": 1000, "max_completion_tokens": 10}, []),
        ({"max_tokens": 10, "max_completion_tokens": 10**30}, ["max_completion_tokens"]),
        ({"max_tokens": -1}, []),
        ({"max_tokens": 10**6, "model": "unknown"}, []),
    ],
)
def test_an_answer_limit_is_lowered_only_if_the_passages_leave_no_room_for_it(gateway, limits, lowered):
    headers = gateway.ask(chat(**{"model": "m1024", **limits})).headers
    assert headers["x-llmgw-retrieval"] == "found"
    assert ("x-llmgw-max-tokens" in headers) == bool(lowered)
    expected = {**limits, **{key: int(headers["x-llmgw-max-tokens"]) for key in lowered}}
    assert {key: gateway.forwarded[key] for key in limits} == expected
    assert all(800 < expected[key] < 1000 for key in lowered)


@pytest.mark.parametrize("script", TEXTS)
def test_the_largest_limit_that_a_strict_server_took_is_still_taken_with_passages(gateway, counters, script):
    gateway.kb.passages = [passage("d", n, TEXTS[script]) for n in range(20)]
    body = chat(TEXTS[script], model="m4096")
    for model, count in counters.items():
        response = gateway.ask(
            {**body, "max_tokens": 4096 - prompt_tokens(body, count)}, x_llmgw_knowledge_k="20"
        )
        assert response.headers["x-llmgw-retrieval"] == "found"
        assert 1024 <= gateway.forwarded["max_tokens"] <= 4096 - prompt_tokens(gateway.forwarded, count), (
            model
        )


def test_what_must_stay_below_the_limit_does(gateway):
    gateway.kb.passages = [passage("d", n, TEXTS["English"] * 3) for n in range(20)]
    body = chat(model="m4096", max_tokens=4000)
    gateway.ask({**body, "min_tokens": 3000}, x_llmgw_knowledge_k="20")
    assert 3000 <= gateway.forwarded["max_tokens"] < 4000
    for budget in (1024, 3999):
        thinking = {"type": "enabled", "budget_tokens": budget}
        gateway.ask({**body, "thinking": thinking}, path="/v1/messages", x_llmgw_knowledge_k="20")
        assert 1024 <= gateway.forwarded["thinking"]["budget_tokens"] < gateway.forwarded["max_tokens"] < 4000


def test_beside_a_stored_history_the_passages_come_out_of_a_large_limit(gateway, counters):
    body = {"model": "m4096", "input": "q", "previous_response_id": "r", "max_output_tokens": 3000}
    gateway.ask(body, path="/v1/responses")
    added = max(count(gateway.forwarded["instructions"]) for count in counters.values())
    assert 2900 < gateway.forwarded["max_output_tokens"] <= 3000 - added - 5


def test_without_room_the_limit_stays(gateway):
    body = chat(TEXTS["English"] * 20, model="m1024", max_tokens=1000)
    assert gateway.ask(body).headers["x-llmgw-retrieval"] == "no-room"
    assert {**gateway.forwarded, "cache_salt": ""} == {**body, "cache_salt": ""}


def test_media_is_not_text(gateway: Gateway) -> None:
    def result(model: str, *parts: Json) -> str:
        body = chat([*parts, {"type": "text", "text": "q"}], model=model)
        return gateway.ask(body).headers["x-llmgw-retrieval"]

    data = "iVBORw0KGgo7" * 5000
    image = {"image_url": {"url": f"data:image/png;base64,{data}"}, "type": "image_url"}
    media = [
        image,
        {"image_url": f"data:image/png;base64,{data}"},
        {"type": "input_audio", "input_audio": {"data": data}},
        {"type": "file", "file": {"file_data": data}},
        {"type": "tool_result", "content": [{"type": "image", "source": {"type": "base64", "data": data}}]},
        {"type": "document", "source": {"type": "base64", "data": data}},
    ]
    assert result("m1024", *media) == "found"
    assert result("m1024", {"type": "document", "source": {"type": "text", "data": data}}) == "no-room"
    assert (result("vision", image), result("vision", image, image)) == ("found", "no-room")


@pytest.mark.parametrize("script", TEXTS)
def test_a_long_question_is_cut_to_the_embedding_models_window(
    gateway: Gateway, counters: Counters, script: str
) -> None:
    gateway.kb.models = [{"name": f"e{n}", "query_prefix": "query: ", "max_tokens": n} for n in (64, 256)]
    gateway.ask(chat(f" START {' '.join([TEXTS[script]] * 200)} END\n"))
    assert len(gateway.embeddings.requests) == 2
    for request in gateway.embeddings.requests:
        [text], window = request.json["input"], int(request.json["model"][1:])
        assert text.startswith("query: START ") and text.endswith(" END")
        assert len(text.encode()) > window / 2
        for model, count in counters.items():
            assert count(text) <= window, model
    searched = gateway.searched["question"]["text"]
    assert searched.startswith("START ") and searched.endswith(" END")
    assert 8180 < len(searched.encode()) <= 8192


@pytest.mark.parametrize("built_in", [True, False])
def test_a_question_is_cut_as_the_service_would_and_further_only_when_refused(gateway, built_in):
    gateway.kb.models = [{"name": "e", "max_tokens": 256, "built_in": built_in}]
    gateway.embeddings.respond = lambda it: error(400, "long") if len(it.json["input"][0]) > 99 else embed(it)
    assert gateway.ask(chat("年" * 250)).headers["x-llmgw-retrieval"] == "found"
    whole, cut = (request.json["input"][0] for request in gateway.embeddings.requests)
    assert whole == "年" * 250 and len(cut.encode()) <= 256


def test_a_question_that_fits_is_embedded_whole(gateway: Gateway) -> None:
    question = " ".join([TEXTS["English"]] * 2)
    gateway.ask(chat(question))
    assert gateway.embeddings.requests[0].json["input"] == [question]


def test_a_question_in_very_many_parts_keeps_its_ends(gateway: Gateway) -> None:
    parts = [str(n) for n in range(50_000)]
    gateway.ask(chat(parts))
    whole = "\n".join(parts)
    assert gateway.searched["question"]["text"] == f"{whole[:4095]}\n{whole[-4096:]}"
