"""Sources that have grown: how many are given, how they shrink, and when there are to be none."""

import json
from collections.abc import Iterator

import pytest

from harness.gateway import CHAT, INSTRUCTION, Gateway, Servers, assert_error, chat
from harness.scripted import UNRELATED, Json, passage

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
PDF = "https://a.example/a.pdf"


def grown(ord: int, text: str, hit: str) -> Json:
    about = {"title": "T", "url": PDF, "headings": []}
    return {**passage("d", ord, text), **about, "last_page": 4, "hit": {"text": hit, "page": 3}}


def body_for(path: str, messages: list[Json], **members: object) -> Json:
    return {"model": "m", "input" if path == RESPONSES else "messages": messages, **members}


def test_a_context_size_decides_the_number_unless_the_client_has(gateway: Gateway) -> None:
    gateway.kb.passages = [passage("d", n) for n in range(25)]
    for context, k, given in [(None, None, 5), (8000, None, 20), (None, "5", 5), (8000, "3", 3)]:
        gateway.kb.context = context
        assert gateway.ask(x_llmgw_knowledge_k=k).headers["x-llmgw-sources"].count("#") == given
        assert gateway.searched.get("k_is_default") == (None if k else True)


@pytest.mark.parametrize("character", ["a", "я", "年", "🙂", '"', "\x01"])
@pytest.mark.parametrize("stream", [False, True])
def test_the_largest_context_reaches_model_and_client(gateway: Gateway, character: str, stream: bool) -> None:
    # The scripted service escapes all but ASCII, which is the longest way to write it.
    text = character * 5000
    gateway.kb.context, gateway.kb.passages = 100_000, [grown(n, text, text[1:]) for n in range(20)]
    quoted = json.dumps(text, ensure_ascii=False)
    for path, sources in [(CHAT, "body"), (MESSAGES, "annotations")]:
        response = gateway.ask(chat(stream=stream), path=path, x_llmgw_sources=sources)
        assert gateway.model.requests[-1].body.decode().count(quoted[1:-1]) == 20
        assert response.text.count(quoted) == 20
        assert '"hit"' not in response.text


def test_sources_shrink_from_the_last_and_are_cited_as_given(gateway: Gateway) -> None:
    texts = ["1" * 500, "2" * 500, "3" * 50, "4" * 500]
    gateway.kb.passages = [grown(n, text, text[:20]) for n, text in enumerate(texts)]
    given = [texts[0], texts[1][:20], texts[2], texts[3][:20]]

    def ask(sources: str, path: str = CHAT) -> Json:
        response: Json = gateway.ask(chat(model="m1024"), path=path, x_llmgw_sources=sources).json()
        return response

    sources = ask("body")["llmgw_sources"]
    context = "".join(f"\n\n[{n}] d (T)\n{text}" for n, text in enumerate(given, 1))
    assert gateway.forwarded["messages"][0]["content"] == INSTRUCTION + context
    assert [it["text"] for it in sources] == given
    assert [(it["page"], it.get("last_page", "absent")) for it in sources] == [(2, 4), (3, "absent")] * 2
    assert not any("hit" in it for it in sources)

    links = ask("links")["choices"][0]["message"]["content"]
    assert f"1. [T]({PDF}#page=2), pp. 2\u20134\n2. [T]({PDF}#page=3), p. 3\n" in links
    citations = ask("annotations", MESSAGES)["content"][-1]["citations"]
    assert [it["cited_text"] for it in citations] == given
    assert citations[1]["source"] == f"{PDF}#page=3"


def test_sources_shrink_to_fit_the_buffer(tuned: Gateway) -> None:
    tuned.kb.passages = [grown(n, "7" * 30_000, "7" * 100) for n in range(5)]
    sources = tuned.ask(x_llmgw_sources="body").json()["llmgw_sources"]
    assert [len(it["text"]) for it in sources] == [30_000, 30_000, 100, 100, 100]


@pytest.mark.parametrize("sources", ["body", "links"])
def test_an_unrelated_message_goes_on_byte_for_byte(gateway: Gateway, sources: str) -> None:
    gateway.kb.replies["search"] = UNRELATED
    sent = b'{ "cache_salt": "mine", "messages": [{"role": "user", "content": "h\\u0069"}], "n": 1.0 }'
    untouched = gateway.ask(sent, "none").content
    for content in (sent, iter([sent[:30], sent[30:]])):
        response = gateway.ask(content, None, x_llmgw_sources=sources)
        assert gateway.model.requests[-1].body == sent
        ours = {name: value for name, value in response.headers.items() if name.startswith("x-llmgw-")}
        assert (ours, response.content) == ({"x-llmgw-retrieval": "unrelated"}, untouched)
    assert (len(gateway.kb.calls("resolve")), len(gateway.kb.calls("search"))) == (1, 2)


def test_named_collections_are_never_passed_over_as_unrelated(gateway: Gateway) -> None:
    gateway.kb.replies["search"] = UNRELATED
    assert_error(gateway.ask(), 502, "server_error", "callout_bad_answer")


@pytest.fixture(scope="module")
def following(servers: Servers) -> Iterator[Gateway]:
    with servers.gateway({"follow_ups": True}) as gateway:
        yield gateway


@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
def test_a_follow_up_brings_the_ends_of_the_last_answer(following: Gateway, path: str) -> None:
    text = {"type": "output_text" if path == RESPONSES else "text", "text": f"Start {'年' * 100_000} end"}
    messages: list[Json] = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, text]},
        {"role": "user", "content": "b"},
        {"role": "assistant", "content": "Let me look."},
    ]
    following.reset().ask(body_for(path, messages), path=path)
    answer = following.searched["answer"]
    assert (answer[:7], answer[-5:]) == ("Start 年", "年 end")
    assert 2040 < len(answer.encode()) <= 2048
    assert [call.json["input"] for call in following.embeddings.requests] == [["b", "a\nb"]]

    following.ask(body_for(path, messages), path=path, x_llmgw_knowledge_query="outright")
    assert "answer" not in following.searched
