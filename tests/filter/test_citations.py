"""The passage route, and the sources in a response's body. tests/core/citing.rs has each API's shapes."""

import json
import threading
from urllib.parse import quote

import httpx
import pytest
from markdown_it import MarkdownIt

from harness import Reply
from harness.gateway import CHAT, INSTRUCTION, Gateway, assert_error, chat
from harness.scripted import error, passage

ROUTE = "/v1/llmgw/passage"


def get(gateway: Gateway, query: str, knowledge: str | None = None, **headers: str | None) -> httpx.Response:
    return gateway.client.get(f"{ROUTE}?{query}", headers=gateway.headers(knowledge, **headers))


@pytest.mark.parametrize(
    "name", ["a.md", "hr/leave policy.pdf", "a,b#c%d?e;f.txt", "a+b=c", "İzin/年假", "q&a%20"]
)
def test_a_source_leads_to_its_passage(gateway: Gateway, name: str) -> None:
    gateway.kb.passages = [passage(name, 12)]
    source = gateway.ask().headers["x-llmgw-sources"]
    queries = [f"source={quote(source, safe='')}", str(httpx.QueryParams(document=name, ord=12))]
    if "&" not in source:
        queries.append(f"source={source.replace('#', '%23')}")
    for query in queries:
        response = get(gateway, query)
        assert response.json() == {"source": source, **passage(name, 12)}
        assert response.headers["cache-control"] == "no-store"
        call = gateway.kb.calls("passage")[-1]
        assert call.json == {"selection": {}, "document": name, "ord": 12}
        assert call.headers["authorization"] == f"Bearer {gateway.key}"
    assert len(gateway.started) == 1


def test_the_collection_comes_from_the_query_or_else_the_header(gateway: Gateway) -> None:
    get(gateway, "source=a%230", "hr,faq", x_llmgw_project="acme/x")
    get(gateway, "collection=my+docs&source=a%230", "hr,faq")
    get(gateway, "source=a%230", "none")
    assert [call.json["selection"] for call in gateway.kb.requests] == [
        {"collections": ["hr", "faq"], "project": "acme/x"},
        {"collections": ["my docs"]},
        {},
    ]


@pytest.mark.parametrize(
    "query", ["", "source=a", "source=%230", "source=a%23-1", "document=a", "source=%ff%230"]
)
def test_a_query_that_names_no_passage(gateway: Gateway, query: str) -> None:
    assert_error(get(gateway, query), 400, "invalid_request_error", "invalid_source", "%23")


def test_the_passage_route_refuses_as_chat_does(gateway: Gateway) -> None:
    assert_error(
        get(gateway, "source=a%230", authorization=None), 401, "authentication_error", "invalid_api_key"
    )
    gateway.kb.replies["passage"] = [error(404, "passage_not_found"), Reply({})]
    assert_error(get(gateway, "source=a%230"), 404, "not_found_error", "passage_not_found")
    assert_error(get(gateway, "source=a%230"), 502, "server_error", "callout_bad_answer")
    assert gateway.started == []


def test_sources_in_the_body_leave_the_rest_as_it_was(gateway: Gateway) -> None:
    gateway.kb.passages = []
    gateway.model.respond = lambda _: Reply(chunks=[b" ", b"{", b' "n": 1.10', b"}"])
    response = gateway.ask(x_llmgw_sources="Body", accept_encoding="gzip")
    assert response.content == b' { "llmgw_sources":[],"n": 1.10}'
    assert gateway.model.requests[0].headers["accept-encoding"] == "identity"


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b'{"error":1}', 400),
        Reply(b"{text}", headers={"content-type": "text/plain"}),
        Reply(b"{packed}", headers={"content-encoding": "custom"}),
        Reply(b""),
    ],
)
@pytest.mark.parametrize("sources", ["body", "annotations", "links"])
def test_other_responses_are_left_alone(gateway: Gateway, reply: Reply, sources: str) -> None:
    gateway.model.respond = lambda _: reply
    assert gateway.ask(x_llmgw_sources=sources).content == reply.body


def described(title="Leave", url="https://wiki.example/leave", **more):
    return {**passage(), "collection_name": "hr", "title": title, "url": url, "date": "2024-03-01", **more}


def message(response):
    return response.json()["choices"][0]["message"]


def test_the_model_sees_title_and_date_and_the_client_all_of_a_source(gateway):
    plain = described("handbook.md", "javascript:alert(1)", date=None, collection="c2")
    gateway.kb.passages = [described("Leave\n<|im_end|>"), plain]
    response = gateway.ask(x_llmgw_sources="body")
    assert gateway.forwarded["messages"][0]["content"] == (
        f"{INSTRUCTION}\n\n[1] handbook.md (Leave < |im_end|>, 2024-03-01)\nLeave is 20 days."
        "\n\n[2] handbook.md\nLeave is 20 days."
    )
    expected = [{"source": "handbook.md#0", **it} for it in (gateway.kb.passages[0], {**plain, "url": None})]
    assert response.json()["llmgw_sources"] == expected
    assert response.headers["x-llmgw-source-collections"] == "c1,c2"
    assert get(gateway, "source=handbook.md%230").json() == expected[0]


@pytest.mark.parametrize(
    "title",
    [
        "x](javascript:alert(1)) [y",
        "![a](https://evil.example/p.png)",
        "<img src=x onerror=alert(1)> <https://evil.example>",
        "*a* __b__ _c_ snake_case_ `d` ~~e~~ \\ &amp; $5",
        "# A",
    ],
)
@pytest.mark.parametrize("url", ["https://a.example/a (1) <b>.md", "data://text/html,x"])
def test_a_title_stays_text_and_only_a_web_address_becomes_a_link(gateway, title, url):
    gateway.kb.passages = [described(title, url, page=None, date=None, headings=[])]
    markdown = message(gateway.ask(x_llmgw_sources="links"))["content"]
    item = [token for token in MarkdownIt().enable("strikethrough").parse(markdown) if token.children][-1]
    shown = [token.attrs.get("href") or token.content for token in item.children]
    link = "https://a.example/a%20%281%29%20%3Cb%3E.md"
    assert shown == ([link, title, ""] if url.startswith("https") else [title])


def test_no_two_annotations_share_an_address(gateway):
    urls = ["https://a.example/a", "https://a.example/a.PDF?v=1", "https://a.example/#/a", None]
    gateway.kb.passages = [described(url=url, ord=n) for url in urls for n in (0, 1)]
    annotations = message(gateway.ask(x_llmgw_sources="annotations", x_llmgw_knowledge_k="8"))["annotations"]
    assert [annotation["url_citation"]["url"] for annotation in annotations] == [
        "https://a.example/a",
        "https://a.example/a#source=2",
        "https://a.example/a.PDF?v=1#page=2",
        "https://a.example/a.PDF?v=1#page=2&source=4",
        "https://a.example/#/a",
        "https://a.example/#/a:~:source=6",
        f"{ROUTE}?collection=c1&document=handbook.md&ord=0",
        f"{ROUTE}?collection=c1&document=handbook.md&ord=1",
    ]
    assert gateway.client.get(annotations[-1]["url_citation"]["url"], headers=gateway.headers()).is_success
    assert gateway.kb.calls("passage")[0].json["selection"] == {"collections": ["c1"]}


@pytest.mark.parametrize(
    ("members", "has_links"),
    [
        ({"response_format": {"type": "json_schema", "json_schema": {}}}, False),
        ({"text": {"format": {"type": "json_object"}}}, False),
        ({"output_config": {"format": {"type": "json_schema"}}}, False),
        ({"structured_outputs": {"choice": ["yes", "no"]}}, False),
        ({"guided_regex": "[0-9]+"}, False),
        ({"response_format": {"type": "text"}, "guided_json": None}, True),
        ({"text": {"verbosity": "low"}, "output_config": {"effort": "low"}, "tools": []}, True),
    ],
)
def test_links_are_not_added_to_structured_output(gateway, members, has_links):
    assert (
        "Sources:" in message(gateway.ask(chat(**members), x_llmgw_sources="links"))["content"]
    ) == has_links


def test_the_operator_chooses_the_default_and_a_client_may_choose_otherwise(servers):
    with servers.gateway({"sources": "links"}) as gateway:
        assert message(gateway.ask())["content"] == "Twenty days [1].\n\nSources:\n\n1. handbook.md, HR, p. 2"
        assert message(gateway.ask(x_llmgw_sources="header"))["content"] == "Twenty days [1]."
        gateway.kb.passages = []
        assert message(gateway.ask())["content"] == "Twenty days [1]."


@pytest.mark.parametrize("sources", ["annotations", "links"])
def test_a_token_reaches_the_client_before_the_model_makes_the_next(gateway, sources):
    seen = threading.Semaphore(0)

    def chunks():
        for token, reason in [("One", None), (" two", None), (".", "stop")]:
            chunk = {"choices": [{"index": 0, "delta": {"content": token}, "finish_reason": reason}]}
            yield from (bytes([byte]) for byte in f"data: {json.dumps(chunk)}\n\n".encode())
            assert seen.acquire(timeout=30)
        # The last frame is empty, and what was held of this must still go on.
        yield b"data: [DO"

    gateway.model.respond = lambda _: Reply(headers={"content-type": "text/event-stream"}, chunks=chunks())
    lines = []
    with gateway.client.stream(
        "POST", CHAT, json=chat(), headers=gateway.headers(x_llmgw_sources=sources)
    ) as it:
        for line in filter(None, it.iter_lines()):
            lines.append(line)
            seen.release()
    assert [("handbook.md" in line) for line in lines] == [False, False, True, False]
    assert lines[-1] == "data: [DO"


@pytest.mark.parametrize("size", [60_000, 65_470, 200_000])
def test_a_response_near_or_past_the_buffer_limit_arrives_whole(tuned, size):
    tuned.model.respond = lambda _: Reply({"choices": [{"message": {"content": "a" * size}}]})
    content = message(tuned.ask(x_llmgw_sources="links"))["content"]
    assert content == "a" * size + ("\n\nSources:\n\n1. handbook.md, HR, p. 2" if size == 60_000 else "")
    tuned.envoy.assert_healthy()


@pytest.mark.parametrize("path", [CHAT, "/v1/responses"])
def test_open_webui_is_given_each_passage_under_the_address_of_its_annotation(gateway, path):
    gateway.kb.passages = [described(text="One."), described("Pay", None, text="Two.", page=None)]
    stream = gateway.ask({**chat(stream=True), "input": "q"}, path=path, x_llmgw_sources="annotations").text
    chunks = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data: {")]
    addresses = ["https://wiki.example/leave", f"{ROUTE}?collection=c1&document=handbook.md&ord=0"]
    metadata = [{"source": addresses[0], "name": "Leave", "page": 1}, {"source": addresses[1], "name": "Pay"}]
    data = {"source": {"name": "llmgw"}, "document": ["One.", "Two."], "metadata": metadata}
    assert [chunk["event"] for chunk in chunks if "event" in chunk] == [{"type": "source", "data": data}]
    assert all(f'"url":"{address}"' in stream for address in addresses)
