"""What the callouts carry, what is remembered of them, and callouts that misbehave."""

import socket
import threading
import time
from collections.abc import Iterator

import pytest

from harness import Reply, Request
from harness.gateway import CHAT, Gateway, Servers, assert_error, chat
from harness.scripted import VECTOR, VECTOR_BASE64, error, passage
from harness.wire import head, http1

# Ample for three callouts on a busy machine. Those that must miss it are held, so a delay changes nothing.
DEADLINE_SECONDS = 6
TWO_MODELS = [
    {"name": "mini", "query_prefix": "", "max_tokens": 256},
    {"name": "e5", "query_prefix": "query: ", "max_tokens": 512},
]


def test_the_three_calls_are_made_as_the_caller_with_its_trace(gateway: Gateway) -> None:
    trace = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "a=b", "x-b3-traceid": "c"}
    trace["x-request-id"] = "r1"
    gateway.ask(
        chat("  Leave?\n"), x_llmgw_knowledge_k="7", x_llmgw_project="acme/%C4%B0K", cookie="c", **trace
    )
    (resolve, search), [embed] = gateway.kb.requests, gateway.embeddings.requests
    selection = {"collections": ["handbook"], "project": "acme/İK"}
    assert resolve.json == selection
    assert (embed.path, embed.headers["x-llmgw-caller"]) == ("/v1/embeddings", "key:k1")
    assert embed.json == {"model": "mini", "input": ["Leave?"], "encoding_format": "base64"}
    question = {"text": "Leave?", "vectors": {"mini": VECTOR_BASE64}}
    assert search.json == {"selection": selection, "question": question, "k": 7}
    for call in (resolve, embed, search):
        assert call.headers["authorization"] == f"Bearer {gateway.key}"
        assert {name: call.headers[name] for name in trace} == trace
        assert "cookie" not in call.headers


def test_only_searches_carry_the_affinity_header_also_from_a_cached_lookup(gateway: Gateway) -> None:
    gateway.kb.collections = ["c2", "c1\r\nx: y", "c3"]
    gateway.ask()
    gateway.ask()
    calls = [*gateway.kb.requests, *gateway.embeddings.requests]
    carried = [(it.path, it.headers["x-llmgw-affinity"]) for it in calls if "x-llmgw-affinity" in it.headers]
    assert carried == [("/v1/search", "c1%0D%0Ax:%20y")] * 2


def test_the_operators_key_goes_to_the_embeddings_service_instead(tuned: Gateway) -> None:
    tuned.ask()
    [embed] = tuned.embeddings.requests
    assert (embed.path, embed.headers["authorization"]) == ("/openai/embed", "Bearer sk-operator")
    assert "x-llmgw-caller" not in embed.headers
    assert {call.headers["host"] for call in tuned.kb.requests} == {"kb.example"}


def test_each_model_is_embedded_concurrently_and_floats_are_accepted(gateway: Gateway) -> None:
    both = threading.Barrier(2, timeout=20)

    def embed(request: Request) -> Reply:
        both.wait()
        return Reply({"data": [{"embedding": VECTOR if request.json["model"] == "e5" else "AAAAAA=="}]})

    gateway.kb.models, gateway.embeddings.respond = TWO_MODELS, embed
    gateway.ask(chat("q"))
    assert {r.json["model"]: r.json["input"] for r in gateway.embeddings.requests} == {
        "mini": ["q"],
        "e5": ["query: q"],
    }
    assert gateway.searched["question"] == {"text": "q", "vectors": {"mini": "AAAAAA==", "e5": VECTOR_BASE64}}


def test_no_more_than_k_passages_are_given(gateway: Gateway) -> None:
    gateway.kb.passages = [passage("d", n) for n in range(9)]
    assert gateway.ask(x_llmgw_knowledge_k="2").headers["x-llmgw-sources"] == "d#0,d#1"
    gateway.ask(x_llmgw_knowledge_k="")
    assert gateway.searched["k"] == 5


def test_follow_ups_are_a_second_input_of_the_same_call(tuned: Gateway, gateway: Gateway) -> None:
    turns = [{"role": role, "content": text} for text in "abcd" for role in ("user", "assistant")][:-1]
    data = [{"index": 1, "embedding": "AAAAAA=="}, {"index": 0, "embedding": VECTOR}]
    tuned.embeddings.respond = lambda _: Reply({"data": data})
    tuned.ask({"messages": turns})
    assert [request.json["input"] for request in tuned.embeddings.requests] == [["d", "b\nc\nd"]]
    assert tuned.searched["question"] == {"text": "d", "vectors": {"mini": VECTOR_BASE64}}
    assert tuned.searched["conversation"] == {"text": "b\nc\nd", "vectors": {"mini": "AAAAAA=="}}
    assert tuned.searched["answer"] == "c"
    for asked, messages in ((tuned, turns[:1]), (gateway, turns)):
        asked.reset().ask({"messages": messages})
        assert not {"conversation", "answer"} & set(asked.searched)


def test_a_resolution_is_remembered_for_its_caller_and_selection_alone(gateway: Gateway) -> None:
    others = [
        {"knowledge": None},
        {"knowledge": "faq"},
        {"x_llmgw_project": "p"},
        {"x_llmgw_key": gateway.key + "2"},
    ]
    for resolves, change in enumerate([{}, *others], 1):
        for _ in range(2):
            gateway.ask(**change)
        assert (len(gateway.kb.calls("resolve")), len(gateway.kb.calls("search"))) == (resolves, 2 * resolves)


def test_a_failed_name_is_forgotten_and_a_failed_default_is_remembered(gateway: Gateway) -> None:
    gateway.kb.replies["resolve"] = [error(404, "collection_not_found"), error(500, "oops")]
    assert gateway.ask().status_code == 404
    assert [gateway.ask(knowledge=None).headers["x-llmgw-retrieval"] for _ in range(2)] == ["skipped"] * 2
    assert gateway.ask().status_code == 200
    assert len(gateway.kb.calls("resolve")) == 3


def test_one_overloaded_answer_costs_one_request_its_default(gateway: Gateway) -> None:
    gateway.kb.replies["resolve"] = [error(503, "overloaded")]
    assert [gateway.ask(knowledge=None).headers["x-llmgw-retrieval"] for _ in range(2)] == [
        "skipped",
        "found",
    ]


def test_a_key_revoked_since_it_was_resolved_is_an_authentication_error(gateway: Gateway) -> None:
    gateway.ask()
    gateway.kb.replies["resolve"] = revoked = error(401, "invalid_api_key")
    gateway.embeddings.respond = lambda _: revoked
    assert_error(gateway.ask(), 401, "authentication_error", "invalid_api_key")


def test_a_default_that_became_unreadable_searches_nothing(gateway: Gateway) -> None:
    gateway.kb.collections, gateway.kb.passages = [], []
    response = gateway.ask(knowledge=None)
    assert not {"x-llmgw-sources", "x-llmgw-retrieval"} & set(response.headers)
    assert gateway.forwarded == chat()


def test_stale_models_are_resolved_again_once(gateway: Gateway) -> None:
    gateway.ask()
    gateway.kb.models, gateway.kb.replies["search"] = TWO_MODELS[1:], [error(409, "stale_models")]
    assert gateway.ask().headers["x-llmgw-retrieval"] == "found"
    assert list(gateway.searched["question"]["vectors"]) == ["e5"]

    gateway.reset().kb.replies["search"] = error(409, "stale_models")
    assert_error(gateway.ask(), 503, "server_error", "stale_models")
    assert len(gateway.kb.calls("search")) == 2


def script(gateway: Gateway, call: str, reply: Reply) -> None:
    if call == "embed":
        gateway.embeddings.respond = lambda _: reply
    else:
        gateway.kb.replies[call] = reply


@pytest.mark.parametrize("call", ["resolve", "embed", "search"])
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        pytest.param(Reply(b""), 502, id="empty"),
        pytest.param(Reply(b"\xff\xfe<html>"), 502, id="not JSON"),
        pytest.param(Reply({}), 502, id="another shape"),
        pytest.param(
            Reply({"models": [], "data": [], "collections": [], "passages": []}), 502, id="no items"
        ),
        pytest.param(Reply(b'{"x":' + b"[" * 200_000), 502, id="deep"),
        pytest.param(Reply(b" " * (5 << 20)), 502, id="huge"),
        pytest.param(Reply(b"", 302, {"retry-after": "\xff"}), 502, id="redirect"),
        pytest.param(Reply(raw=b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"), 502, id="cut off"),
        pytest.param(Reply(raw=b""), 503, id="closed"),
    ],
)
def test_nonsense(gateway: Gateway, call: str, reply: Reply, status: int) -> None:
    script(gateway, call, reply)
    code = {502: "callout_bad_answer", 503: "callout_unavailable"}[status]
    assert_error(
        gateway.ask(), status, "server_error", code, "embeddings" if call == "embed" else "retrieval"
    )
    assert gateway.model.requests == []
    assert gateway.ask(knowledge=None).status_code == 200
    assert gateway.forwarded == chat()
    gateway.assert_works()


@pytest.mark.parametrize("vector", ["", "AAAA", 'AAAA"A==', "AAAAAA", [], [[1.0]], [1e99], ["1"], None])
def test_a_vector_that_is_none(gateway: Gateway, vector: object) -> None:
    script(gateway, "embed", Reply({"data": [{"index": 0, "embedding": vector}]}))
    assert_error(gateway.ask(), 502, "server_error", "callout_bad_answer")


def test_a_connection_that_the_server_closed_is_retried(gateway: Gateway) -> None:
    gateway.kb.replies["search"] = [Reply(raw=b"")]
    assert gateway.ask().headers["x-llmgw-retrieval"] == "found"


@pytest.mark.parametrize("cluster", ["unknown", "down"])
def test_an_absent_service(servers: Servers, cluster: str) -> None:
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        clusters = {"down": never_listening.getsockname()[1]}
        with servers.gateway({"embeddings": {"cluster": cluster}}, clusters) as gateway:
            assert_error(gateway.ask(), 503, "server_error", "callout_unavailable", "embeddings")
            assert gateway.ask(knowledge=None).headers["x-llmgw-retrieval"] == "skipped"
            assert [request.json for request in gateway.model.requests] == [chat()]


@pytest.fixture(scope="module")
def hasty(servers: Servers) -> Iterator[Gateway]:
    with servers.gateway({"timeout_ms": DEADLINE_SECONDS * 1000, "default_timeout_ms": 200}) as gateway:
        yield gateway


@pytest.mark.parametrize("stalls", ["before its headers", "in its body"])
def test_a_slow_service(hasty: Gateway, stalls: str) -> None:
    released = threading.Event()

    def chunks() -> Iterator[bytes]:
        yield b"{"
        released.wait(60)

    def stall(_: Request) -> Reply:
        if stalls == "before its headers":
            released.wait(60)
        return Reply(chunks=chunks())

    hasty.reset().embeddings.respond = stall
    assert_error(hasty.ask(), 504, "server_error", "callout_timeout")
    assert hasty.ask(knowledge=None).headers["x-llmgw-retrieval"] == "skipped"
    released.set()
    hasty.assert_works()


def test_the_callouts_share_one_deadline(hasty: Gateway) -> None:
    def slowly(request: Request) -> Reply:
        time.sleep(0.4 * DEADLINE_SECONDS)
        return hasty.kb.answer(request)

    hasty.reset().kb.respond = hasty.embeddings.respond = slowly
    assert_error(hasty.ask(), 504, "server_error", "callout_timeout")


def test_a_slow_upload_does_not_use_the_deadline(hasty: Gateway) -> None:
    body = b'{"messages":[{"role":"user","content":"q"}]}'

    def pieces() -> Iterator[bytes]:
        yield head(CHAT, {**hasty.headers(), "content-length": len(body)}) + body[:9]
        time.sleep(1.2 * DEADLINE_SECONDS)
        yield body[9:]

    hasty.reset()
    assert http1(hasty.envoy.port, pieces())[1]["x-llmgw-retrieval"] == "found"
