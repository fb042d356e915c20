"""Each failure is the client's answer when it named collections, and is skipped under a default."""

import gzip
from typing import Any

import pytest

from harness import Reply
from harness.gateway import CHAT, Gateway, Servers, assert_error, padded
from harness.scripted import error

INVALID, SERVER = "invalid_request_error", "server_error"
SENT = b'{ "model":"m",  "messages":[{"role":"user","content":"q"}], "cache_salt":"mine" }\n'


def assert_skipped(gateway: Gateway, body: bytes = SENT, **headers: Any) -> None:
    response = gateway.ask(body, knowledge=None, **headers)
    assert (response.status_code, response.headers["x-llmgw-retrieval"]) == (200, "skipped")
    assert "x-llmgw-sources" not in response.headers
    assert [request.body for request in gateway.model.requests] == [body]


@pytest.mark.parametrize("path", ["/v1/completions", "/v1/chat/completions/batch", "/x?a=/chat/completions"])
def test_another_path_is_refused_only_with_the_header(gateway: Gateway, path: str) -> None:
    assert_error(gateway.ask(path=path), 400, INVALID, "unsupported_path", "/chat/completions")
    assert gateway.started == []
    for knowledge in (None, "none"):
        assert gateway.ask(path=path, knowledge=knowledge).status_code == 200
    assert gateway.kb.started == []


@pytest.mark.parametrize("k", ["0", "21", "-1", "2.5", "five", "1,2", "99999999999999999999", b"\xff"])
def test_a_bad_k(gateway: Gateway, k: str | bytes) -> None:
    assert_error(gateway.ask(x_llmgw_knowledge_k=k), 400, INVALID, "invalid_header", "X-Llmgw-Knowledge-K")
    assert gateway.started == []
    assert_skipped(gateway, x_llmgw_knowledge_k=k)


@pytest.mark.parametrize(
    ("headers", "says"),
    [
        ({"x_llmgw_knowledge": ",".join(map(str, range(33)))}, "more than 32"),
        ({"x_llmgw_knowledge": "a" * 1025}, "over 1024"),
        ({"x_llmgw_knowledge": b"caf\xe9"}, "UTF-8"),
        ({"x_llmgw_project": b"caf\xe9"}, "X-Llmgw-Project"),
        ({"x_llmgw_sources": "trailer"}, "X-Llmgw-Sources"),
    ],
)
def test_other_bad_headers(gateway: Gateway, headers: dict[str, Any], says: str) -> None:
    assert_error(gateway.ask(**headers), 400, INVALID, "invalid_header", says)
    gateway.assert_works()


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (b"", "no body"),
        (b"hello", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (SENT[:-3], "not a JSON object"),
        (SENT + b"{}", "not a JSON object"),
        pytest.param(b'{"a":' + b"[" * 500_000, "not a JSON object", id="deep"),
        (b"{}", "`messages`"),
        (b'{"messages":"q"}', "`messages`"),
        (b'{"messages":[{"role":"user","content":"q"}],"messages":null}', "`messages`"),
    ],
)
def test_a_body_without_a_conversation(gateway: Gateway, body: bytes, says: str) -> None:
    assert_error(gateway.ask(body), 400, INVALID, "invalid_body", says)
    assert gateway.model.requests == gateway.embeddings.requests == []
    assert_skipped(gateway, body)


def test_a_body_over_the_limit(gateway: Gateway) -> None:
    body = padded((1 << 20) + 1)
    assert_error(gateway.ask(body), 413, INVALID, "body_too_large", "1048576")
    assert gateway.started == []
    assert_skipped(gateway, body)


def test_an_encoded_body(gateway: Gateway) -> None:
    body = gzip.compress(SENT)
    assert_error(gateway.ask(body, content_encoding="gzip"), 415, INVALID, "encoded_body")
    assert_skipped(gateway, body, content_encoding="gzip")
    assert gateway.ask(content_encoding="identity").headers["x-llmgw-retrieval"] == "found"


@pytest.mark.parametrize("authorization", [None, "Bearer sk-theirs", "Basic llmgw_x", b"Bearer llmgw_\xff"])
def test_no_key(gateway: Gateway, authorization: str | bytes | None) -> None:
    assert_error(gateway.ask(authorization=authorization), 401, "authentication_error", "invalid_api_key")
    assert gateway.started == []
    response = gateway.ask(knowledge=None, authorization=authorization)
    assert response.status_code == 200
    assert "x-llmgw-retrieval" not in response.headers
    assert gateway.kb.started == []


@pytest.mark.parametrize("call", ["resolve", "search"])
@pytest.mark.parametrize(
    ("status", "kind", "code"),
    [
        (400, INVALID, "ambiguous_collection"),
        (401, "authentication_error", "invalid_api_key"),
        (403, "permission_error", "not_a_member"),
        (404, "not_found_error", "collection_not_found"),
    ],
)
def test_the_services_refusals(gateway: Gateway, call: str, status: int, kind: str, code: str) -> None:
    message = 'No "handbook"\n: set X-Llmgw-Project'
    gateway.kb.replies[call] = error(status, code, message)
    assert_error(gateway.ask(), status, kind, code, message)
    assert (gateway.started if call == "resolve" else gateway.model.requests) == []
    assert_skipped(gateway)


@pytest.mark.parametrize(
    ("reply", "status", "code"),
    [
        (error(401, "untrusted_gateway"), 502, "untrusted_gateway"),
        (error(404, "no_such_route"), 502, "callout_bad_answer"),
        (error(500, "oops"), 502, "callout_bad_answer"),
        (Reply(b"RBAC: access denied", 403), 502, "callout_bad_answer"),
        (error(503, "busy", **{"retry-after": "3"}), 503, "callout_unavailable"),
    ],
)
def test_the_operators_trouble_is_not_blamed_on_the_client(
    gateway: Gateway, reply: Reply, status: int, code: str
) -> None:
    gateway.kb.replies["search"] = reply
    response = gateway.ask()
    assert_error(response, status, SERVER, code, "retrieval service")
    assert response.headers.get("retry-after") == reply.headers.get("retry-after")


@pytest.mark.parametrize(
    ("status", "body", "says"),
    [
        (400, {"error": {"message": "Too long"}}, "Too long"),
        (401, {"error": "Who?"}, "Who?"),
        (404, {"object": "error", "message": "No model"}, "No model"),
        (429, b"local_rate_limited", "local_rate_limited"),
        (429, b"", "429"),
        (500, b"<html>oops</html>", "500"),
        (503, {"detail": "Loading"}, "Loading"),
    ],
)
def test_the_embeddings_services_refusals(gateway: Gateway, status: int, body: Any, says: str) -> None:
    gateway.embeddings.respond = lambda _: Reply(body, status, {"retry-after": "7"})
    for _ in ("resolved now", "resolved before"):
        response = gateway.ask()
        assert_error(response, status, INVALID if status < 500 else SERVER, "embeddings_refused", says)
        assert response.headers["retry-after"] == "7"
    assert len(gateway.embeddings.requests) == 2
    assert_skipped(gateway)


def test_the_operators_key_is_not_quoted_to_the_client(tuned: Gateway) -> None:
    tuned.embeddings.respond = lambda _: error(401, "x", "Bad key sk-operator.")
    assert tuned.ask().json()["error"]["message"] == "Bad key [key]."


def test_a_filter_without_retrieval(servers: Servers) -> None:
    with servers.gateway({"retrieval": None, "embeddings": None}) as gateway:
        assert_error(gateway.ask(), 501, INVALID, "retrieval_not_configured")
        assert gateway.ask(SENT, knowledge=None).status_code == 200
        assert [request.body for request in gateway.model.requests] == [SENT]
        assert "authorization" not in gateway.model.requests[0].headers


@pytest.mark.parametrize("knowledge", ["handbook", None])
def test_a_metadata_filter_is_passed_on_or_refused_but_never_ignored(
    gateway: Gateway, knowledge: str | None
) -> None:
    text = '{"dept": {"$in": ["İK", "a%20b"]}}'
    gateway.ask(knowledge=knowledge, x_llmgw_knowledge_filter=text.encode())
    assert gateway.searched["filter"] == text

    gateway.reset().kb.replies["search"] = error(400, "invalid_filter", "Unknown operator")
    name, plain = "x-llmgw-knowledge-filter", list(gateway.headers(knowledge).items())
    for lines, says in [
        (["{}"], "Unknown operator"),
        ([b"\xff"], "UTF-8"),
        (["x" * 4097], "4096"),
        (["{}", "{}"], "more than once"),
    ]:
        response = gateway.client.post(CHAT, content=SENT, headers=plain + [(name, line) for line in lines])
        assert_error(response, 400, INVALID, "invalid_filter", says)
    assert gateway.model.requests == []
    gateway.reset().kb.replies["resolve"] = error(500, "oops")
    assert gateway.ask(knowledge=knowledge, x_llmgw_knowledge_filter=b"\xff").status_code == 400
