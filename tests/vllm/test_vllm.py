"""The official SDKs, through the shipped envoy.yaml, against the real vLLM at VLLM_URL.

vLLM must run with --enable-prefix-caching --enable-prompt-tokens-details.
"""

import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.error import HTTPError

import anthropic
import openai
import pytest

from cache import ROOT
from envoy_config import api_base
from harness import wait_for
from local_stack import Stack, open_url
from run_demo import choose_model

QUESTION = "How many days of paid holiday does an Acme employee get?"
ANSWER_TOKENS = 24
URL_BASE = "https://wiki.example"
EMBEDDER = "Xenova/all-MiniLM-L6-v2"


@dataclass
class Answer:
    text: str
    sources: str
    prompt_tokens: int
    cached_tokens: int


@dataclass
class Caller:
    url: str
    model: str
    key: str
    collection: str
    sources: str = "header"

    def client(self, sdk, path=""):
        headers = {"X-Llmgw-Knowledge": self.collection, "X-Llmgw-Sources": self.sources}
        return sdk(base_url=self.url + path, api_key=self.key, default_headers=headers, max_retries=0)


def chat_completions(caller, system, stream, **extra):
    raw = caller.client(openai.OpenAI, "/v1").chat.completions.with_raw_response.create(
        model=caller.model,
        messages=[{"role": "system", "content": system}, {"role": "user", "content": QUESTION}],
        max_completion_tokens=ANSWER_TOKENS,
        stream=stream,
        extra_body={"temperature": 0, **extra},
        **({"stream_options": {"include_usage": True}} if stream else {}),
    )
    if stream:
        chunks = list(raw.parse())
        text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
        usage = chunks[-1].usage
    else:
        text, usage = raw.parse().choices[0].message.content, raw.parse().usage
    cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
    return Answer(text, raw.headers.get("x-llmgw-sources"), usage.prompt_tokens, cached)


def responses(caller, system, stream, **extra):
    raw = caller.client(openai.OpenAI, "/v1").responses.with_raw_response.create(
        model=caller.model,
        instructions=system,
        input=QUESTION,
        max_output_tokens=ANSWER_TOKENS,
        stream=stream,
        extra_body={"temperature": 0, **extra},
    )
    if stream:
        events = list(raw.parse())
        text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
        usage = events[-1].response.usage
    else:
        text, usage = raw.parse().output_text, raw.parse().usage
    return Answer(
        text, raw.headers.get("x-llmgw-sources"), usage.input_tokens, usage.input_tokens_details.cached_tokens
    )


def messages(caller, system, stream, **extra):
    api = caller.client(anthropic.Anthropic).messages
    request = {
        "model": caller.model,
        "system": system,
        "messages": [{"role": "user", "content": QUESTION}],
        "max_tokens": ANSWER_TOKENS,
        "extra_body": {"temperature": 0, **extra},
    }
    if stream:
        with api.stream(**request) as events:
            message, headers = events.get_final_message(), events.response.headers
    else:
        raw = api.with_raw_response.create(**request)
        message, headers = raw.parse(), raw.headers
    usage = message.usage
    cached = usage.cache_read_input_tokens or 0
    prompt = usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0)
    return Answer(message.content[0].text, headers.get("x-llmgw-sources"), prompt, cached)


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    """`original` and `copy` have the same documents and settings, so only the salt tells them apart."""
    url, server_key = api_base(os.environ["VLLM_URL"]).geturl(), os.environ.get("CHAT_KEY", "")
    model = choose_model(url, server_key, os.environ.get("CHAT_MODEL", ""))
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.start_kb()
        others = ("acme/original", "acme/copy", "acme/drive")
        for collection in others:
            stack.kb("collection", "create", collection, "--model", EMBEDDER)
        for collection in ("acme/handbook", *others):
            stack.kb("ingest", collection, ROOT / "demo/handbook", "--url-base", URL_BASE)
        stack.kb("scope", "add", "acme/hr")
        stack.kb("restrict", "acme/drive", "on-call", "scope:acme/hr")
        stack.start_envoy(stack.envoy_config(url), chat_key=server_key)
        yield lambda collection, scope="acme/support": Caller(
            stack.url, model, stack.kb("key", "create", scope), collection
        )


@pytest.fixture
def system():
    """No earlier run has cached this prompt."""
    return f"Conversation {uuid.uuid4().int % 10**9}."


APIS = pytest.mark.parametrize("api", [chat_completions, responses, messages])


@APIS
@pytest.mark.parametrize("stream", [False, True])
def test_the_model_is_given_the_passages(caller, api, stream):
    plain = api(caller("none"), "Be brief.", stream)
    answer = api(caller("handbook"), "Be brief.", stream)
    print(f"\n{api.__name__}: {answer.text!r}")
    assert plain.sources is None
    assert answer.sources.startswith("holidays.md#")
    assert answer.prompt_tokens > plain.prompt_tokens + 100
    assert "27" in answer.text and "27" not in plain.text


@APIS
def test_only_readers_of_the_same_collections_share_the_prefix_cache(caller, api, system):
    first = api(caller("original"), system, False)
    same = api(caller("original"), system, False)
    other = api(caller("copy"), system, False)
    narrowed = api(caller("original"), system, False, cache_salt="my-own")
    print(f"\n{api.__name__}: of {first.prompt_tokens} prompt tokens, {first.cached_tokens} cached at first,")
    print(f"  {same.cached_tokens} for another key, {other.cached_tokens} for another collection,")
    print(f"  {narrowed.cached_tokens} with a client's own salt")
    assert (other.sources, other.prompt_tokens) == (first.sources, first.prompt_tokens)
    assert same.cached_tokens >= first.prompt_tokens / 2, "Was vLLM given --enable-prompt-tokens-details?"
    assert other.cached_tokens == narrowed.cached_tokens == 0


@APIS
def test_readers_of_different_documents_share_no_cached_token(caller, api, system):
    # It fills several of the cache's blocks before the passages, which may differ.
    system += " Answer with care, and in a friendly way." * 40
    first, same, other = (
        api(caller("drive", scope), system, False) for scope in ("acme/hr", "acme/hr", "acme/support")
    )
    print(
        f"\n{api.__name__}: of {first.prompt_tokens} prompt tokens, {same.cached_tokens} cached for a reader"
    )
    print(f"  of the same documents, and {other.cached_tokens} for one from whom a document is hidden")
    assert same.cached_tokens >= first.prompt_tokens / 2
    assert first.cached_tokens == other.cached_tokens == 0 and "on-call" not in other.sources


@pytest.fixture(scope="module")
def window(caller):
    asker = caller("handbook")
    with open_url(f"{asker.url}/v1/models", {"X-Llmgw-Key": asker.key}) as response:
        tokens = next(it["max_model_len"] for it in json.load(response)["data"] if it["id"] == asker.model)

    def is_learned():
        # Until then, a strict server refuses this.
        with suppress(HTTPError):
            return with_limit(asker, "chat", tokens)[0]["x-llmgw-max-tokens"]

    wait_for(is_learned, "the filter to learn the context length")
    return tokens


def with_limit(caller, api, limit, filler=""):
    """The response's headers, and the tokens of its prompt. The answer stops at its first sentence's end."""
    messages, common = [{"role": "user", "content": QUESTION}], {"model": caller.model, "temperature": 0}
    system = f"Be brief. {filler}"
    path, body = {
        "chat": (
            "chat/completions",
            {"messages": [{"role": "system", "content": system}, *messages], "max_tokens": limit},
        ),
        "responses": ("responses", {"instructions": system, "input": QUESTION, "max_output_tokens": limit}),
        "messages": ("messages", {"system": system, "messages": messages, "max_tokens": limit}),
    }[api]
    body |= {"stop_sequences" if path == "messages" else "stop": [".", "\n"]}
    headers = {"X-Llmgw-Key": caller.key, "X-Llmgw-Knowledge": caller.collection}
    with open_url(f"{caller.url}/v1/{path}", headers, {**common, **body}, seconds=600) as response:
        usage = json.load(response)["usage"]
    counts = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return response.headers, sum(usage.get(name) or 0 for name in counts)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    "filler", ["", "Answer with care, and in a friendly way. " * 100], ids=["short", "long"]
)
def test_a_large_answer_limit_gets_passages_and_fits_a_server_that_would_refuse(caller, window, api, filler):
    asker = caller("handbook")
    _, plain = with_limit(caller("none"), api, ANSWER_TOKENS, filler)
    # The most that a strict server takes without passages, and two limits that it refuses even so.
    for limit in (window - plain, window - 192, window):
        headers, prompt = with_limit(asker, api, limit, filler)
        lowered = int(headers["x-llmgw-max-tokens"])
        print(f"\n{api}: limit {limit} became {lowered}, with a prompt of {plain} grown to {prompt}", end="")
        assert headers["x-llmgw-retrieval"] == "found" and prompt > plain + 100
        assert window / 4 <= lowered <= window - prompt


def test_a_count_of_tokens_is_that_of_the_real_request(caller):
    asker = caller("handbook")
    request = {
        "model": asker.model,
        "system": "Be brief.",
        "messages": [{"role": "user", "content": QUESTION}],
    }
    counted = asker.client(anthropic.Anthropic).messages.count_tokens(**request).input_tokens
    assert counted == messages(asker, "Be brief.", False).prompt_tokens > 100


@APIS
@pytest.mark.parametrize("stream", [False, True])
def test_links_end_the_answer(caller, api, stream):
    plain, linked = (
        api(replace(caller("handbook"), sources=it), "Be brief.", stream) for it in ("header", "links")
    )
    assert linked.text.startswith(
        f"{plain.text}\n\nSources:\n\n1. [holidays.md]({URL_BASE}/holidays.md), Paid holiday\n2. "
    )


def test_streamed_annotations_are_read_by_the_sdks_and_can_be_sent_back(caller):
    asker, question = (
        replace(caller("handbook"), sources="annotations"),
        {"role": "user", "content": QUESTION},
    )
    client, claude = asker.client(openai.OpenAI, "/v1"), asker.client(anthropic.Anthropic)
    address = f"{URL_BASE}/holidays.md"

    with client.chat.completions.stream(model=asker.model, messages=[question], max_tokens=9) as events:
        message = events.until_done().current_completion_snapshot.choices[0].message
    assert message.annotations[0].url_citation.url == address
    client.chat.completions.create(model=asker.model, messages=[question, message, question], max_tokens=1)

    with client.responses.stream(model=asker.model, input=[question], max_output_tokens=9) as events:
        output = list(events)[-1].response.output
    assert output[0].content[0].annotations[0].url == address
    client.responses.create(model=asker.model, input=[question, *output, question], max_output_tokens=1)

    with claude.messages.stream(model=asker.model, messages=[question], max_tokens=9) as events:
        content = events.get_final_message().content
    assert content[0].citations[0].source == address
    answer = {"role": "assistant", "content": content}
    claude.messages.create(model=asker.model, messages=[question, answer, question], max_tokens=1)
