"""Clients and model servers that do unusual things on the wire. After each, a request must still work."""

import json
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Reply, Request, wait_for
from harness.gateway import CHAT, CONTEXT, Gateway, Servers, chat, padded
from harness.scripted import passage
from harness.wire import chunked, connect, head, http1, http2, read_answer

LIMIT = 65536
BODY = json.dumps(chat()).encode()
EITHER_WAY = pytest.mark.parametrize("knowledge", ["handbook", None])


def send(
    gateway: Gateway, body: bytes, framing: str, knowledge: str | None
) -> tuple[int, dict[str, str], bytes]:
    headers, port = gateway.headers(knowledge), gateway.envoy.port
    if framing == "length":
        return http1(port, [head(CHAT, {**headers, "content-length": len(body)}), body])
    if framing == "chunked":
        return http1(port, [head(CHAT, {**headers, "transfer-encoding": "chunked"}), chunked([body])])
    return http2(port, CHAT, headers, body, trailers=framing == "h2 trailers")


@EITHER_WAY
@pytest.mark.parametrize("framing", ["length", "chunked", "h2", "h2 trailers"])
def test_every_framing_retrieves(gateway: Gateway, framing: str, knowledge: str | None) -> None:
    for body in (BODY, padded(700_000), BODY):
        assert send(gateway, body, framing, knowledge)[1]["x-llmgw-retrieval"] == "found"
        assert gateway.forwarded["messages"][0]["content"] == CONTEXT
        assert gateway.forwarded.get("pad") == json.loads(body).get("pad")


@EITHER_WAY
@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_bodies_up_to_the_limit_lose_passages_and_not_the_request(
    tuned: Gateway, framing: str, knowledge: str | None
) -> None:
    tuned.kb.passages = [passage("d", n, "x" * 1000) for n in range(5)]
    for spare, sources in [(9000, 5), (2500, 2), (500, 0), (10, 0), (0, 0)]:
        status, headers, _ = send(tuned, padded(LIMIT - spare), framing, knowledge)
        assert (status, headers["x-llmgw-sources"].count("#")) == (200, sources)
        assert headers["x-llmgw-retrieval"] == ("found" if sources else "no-room")
        assert len(tuned.model.requests[-1].body) <= LIMIT
        assert ("cache_salt" in tuned.forwarded) == (spare > 10)
    tuned.assert_works()


@pytest.mark.parametrize("framing", ["length", "chunked", "h2", "h2 trailers"])
@pytest.mark.parametrize("size", [LIMIT + 1, 30 * LIMIT])
def test_bodies_over_the_limit_are_refused_or_under_a_default_let_go(
    tuned: Gateway, framing: str, size: int
) -> None:
    body = padded(size)
    for _ in ("resolved now", "resolved before"):
        status, _, answer = send(tuned, body, framing, "handbook")
        assert status == 413
        if not framing.startswith("h2"):
            assert json.loads(answer)["error"]["code"] == "body_too_large"
    assert tuned.model.requests == []
    for _ in ("resolved now", "resolved before"):
        status, headers, _ = send(tuned, body, framing, None)
        assert (status, headers["x-llmgw-retrieval"]) == (200, "skipped")
        assert tuned.model.requests[-1].body == body
    tuned.assert_works()


@pytest.fixture(scope="module")
def mistaken(servers: Servers) -> Iterator[Gateway]:
    """The filter believes that Envoy will buffer 1 MiB."""
    with servers.gateway(buffer_limit=LIMIT) as gateway:
        yield gateway


@EITHER_WAY
@pytest.mark.parametrize("framing", ["length", "chunked", "h2", "h2 trailers"])
def test_an_edit_that_passes_envoys_limit_costs_a_413(
    mistaken: Gateway, framing: str, knowledge: str | None
) -> None:
    mistaken.reset().kb.passages = [passage(text="x" * 5000)]
    assert send(mistaken, padded(64_000), framing, knowledge)[0] == 413
    assert mistaken.model.requests == []
    mistaken.assert_works()


@pytest.mark.parametrize("framing", ["length", "chunked", "h2"])
def test_a_body_that_passes_envoys_limit_while_headers_wait_costs_a_413(
    mistaken: Gateway, framing: str
) -> None:
    def slowly(request: Request) -> Reply:
        time.sleep(0.2)
        return mistaken.kb.answer(request)

    mistaken.reset().kb.respond = slowly
    assert send(mistaken, padded(10 * LIMIT), framing, "handbook")[0] == 413
    mistaken.assert_works()


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_a_body_sent_a_byte_at_a_time(gateway: Gateway, framing: str) -> None:
    def pieces() -> Iterator[bytes]:
        framed = {"content-length": len(BODY)} if framing == "length" else {"transfer-encoding": "chunked"}
        yield head(CHAT, {**gateway.headers(), **framed})
        for byte in BODY if framing == "length" else chunked(bytes([byte]) for byte in BODY):
            time.sleep(0.001)
            yield bytes([byte])

    assert http1(gateway.envoy.port, pieces())[0] == 200
    assert gateway.forwarded["messages"] == [{"role": "system", "content": CONTEXT}, *chat()["messages"]]
    gateway.assert_works()


@pytest.mark.parametrize("framing", ["chunked", "h2", "h2 trailers"])
def test_an_empty_body(gateway: Gateway, framing: str) -> None:
    assert send(gateway, b"", framing, "handbook")[0] == 400
    assert send(gateway, b"", framing, None)[0] == 200
    gateway.assert_works()


def test_header_bytes_that_are_not_utf8(gateway: Gateway) -> None:
    names = ["user-agent", "traceparent", "x-api-key", "x-llmgw-key", "x-llmgw-other", "x-request-id"]
    gateway.model.respond = lambda _: Reply({}, headers={"content-type": "\xff", "x-llmgw-sources": "\xfe"})
    response = gateway.ask(path="/%ff" + CHAT, x_llmgw_sources="body", **dict.fromkeys(names, b"\xff\xfe"))
    assert response.headers["x-llmgw-retrieval"] == "found"
    assert "traceparent" not in gateway.embeddings.requests[0].headers
    gateway.assert_works()


def hold(gateway: Gateway, call: str) -> tuple[threading.Event, threading.Event]:
    """Makes a callout set the first event and wait for the second."""
    reached, released = threading.Event(), threading.Event()

    def respond(request: Request) -> Reply:
        if request.path.endswith(call):
            reached.set()
            released.wait(60)
        return gateway.kb.answer(request)

    gateway.kb.respond = gateway.embeddings.respond = respond
    return reached, released


@EITHER_WAY
@pytest.mark.parametrize("call", ["resolve", "embeddings", "search"])
def test_a_client_that_leaves_during_a_callout(gateway: Gateway, call: str, knowledge: str | None) -> None:
    reached, released = hold(gateway, call)
    with connect(gateway.envoy.port) as client:
        headers = {
            **gateway.headers(knowledge),
            "content-length": len(BODY),
            "x-request-id": gateway.key[-9:],
        }
        client.sendall(head(CHAT, headers) + BODY)
        assert reached.wait(30)
        client.shutdown(socket.SHUT_RDWR)
    gateway.envoy.access_log(headers["x-request-id"])
    released.set()
    gateway.assert_works()
    assert len(gateway.model.requests) == 1


@EITHER_WAY
@pytest.mark.parametrize("status", [200, 401])
def test_a_model_server_that_answers_before_the_body(
    gateway: Gateway, status: int, knowledge: str | None
) -> None:
    _, released = hold(gateway, "search")
    gateway.model.early = Reply(b"early", status)
    answered, headers, body = send(gateway, BODY, "length", knowledge)
    released.set()
    assert (answered, body) == (status, b"early")
    assert "x-llmgw-sources" not in headers
    gateway.assert_works()


@pytest.mark.parametrize("knowledge", ["none", "NoNe", None])
def test_without_retrieval_the_body_is_not_buffered(gateway: Gateway, knowledge: str | None) -> None:
    gateway.kb.has_default = False
    body = padded(3 << 20)
    with connect(gateway.envoy.port) as client:
        client.sendall(head(CHAT, {**gateway.headers(knowledge), "content-length": len(body)}) + body[:10])
        wait_for(lambda: gateway.started, "the request to reach the model server")
        client.sendall(body[10:])
        status, headers, _ = read_answer(client)
    assert status == 200
    assert not {"x-llmgw-sources", "x-llmgw-retrieval"} & set(headers)
    [request] = gateway.model.requests
    assert (request.body, request.headers["content-length"]) == (body, str(len(body)))


def test_concurrent_requests_on_several_workers_each_get_their_own_passages(servers: Servers) -> None:
    def echo(request: Request) -> Reply:
        if request.path != "/v1/search":
            return servers.kb.answer(request)
        return Reply({"collections": ["c1"], "passages": [passage(request.json["question"]["text"])]})

    with servers.gateway(workers=3) as gateway, ThreadPoolExecutor(12) as pool:
        gateway.kb.respond = echo
        answers = pool.map(lambda n: gateway.ask(chat(f"q{n}"), connection="close"), range(120))
        assert [answer.headers["x-llmgw-sources"] for answer in answers] == [f"q{n}#0" for n in range(120)]
        assert len(gateway.model.requests) == 120
        for request in gateway.model.requests:
            system, user = request.json["messages"]
            assert f"[1] {user['content']}\n" in system["content"]
