"""envoy/envoy.yaml does what its comments say, in a real Envoy."""

import hashlib
import hmac
import json
import os
import re
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from harness import Reply, Upstream, wait_for, wire
from local_stack import Stack
from shipped import QUESTION, ROOT, WINDOW, ask, asking, chat_body, chats, send

MIB = 1 << 20
ORIGIN = "http://localhost:3000"


@pytest.fixture(scope="module")
def gateway(stack, model_server):
    stack.start_envoy(stack.envoy_config(model_server.url))
    return stack.url


def with_image(size):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}
    return chat_body([{"type": "text", "text": QUESTION}, image])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/chat/completions", chat_body()),
        ("/v1/responses", {"model": "scripted", "input": QUESTION}),
        ("/v1/messages?beta=true", chat_body(max_tokens=50)),
        ("/v1/messages/count_tokens", chat_body()),
    ],
)
def test_each_chat_api_reaches_the_model_with_passages(gateway, model, key, path, body):
    response = send("POST", gateway + path, headers=asking(key), json=body)
    assert response.status_code == 200
    assert response.headers["x-llmgw-sources"].startswith("holidays.md#")
    [request] = chats(model)
    assert request.path == path
    assert b"27 days" in request.body
    assert key not in str(request.headers)


def test_the_list_of_models_is_served(gateway, model, key):
    assert send("GET", f"{gateway}/v1/models", headers=asking(key)).json()["data"][0]["id"] == "scripted"


def test_a_source_can_be_followed_from_a_browser(gateway, model, key):
    document, position = ask(gateway, asking(key)).headers["x-llmgw-sources"].split(",")[0].split("#")
    query = {"document": document, "ord": position}
    response = send(
        "GET", f"{gateway}/v1/llmgw/passage", params=query, headers=asking(key) | {"Origin": ORIGIN}
    )
    assert "27 days" in response.json()["text"]
    assert response.headers["access-control-allow-origin"] == ORIGIN


@pytest.mark.parametrize(
    "path",
    [
        "/invocations",
        "/v1/completions",
        "/v1/chat/completions/batch",
        "/v1/chat/completions/",
        "/v1/chat/%63ompletions",
        "/v1/models/%2e%2e/completions",
        "/v2/v1/chat/completions",
        "/v1/embeddings",
        "/v1/search",
        "/mcp",
        "/v1/llmgw/mcp/search",
        "/v2/v1/llmgw/mcp",
        "/metrics",
    ],
)
def test_any_other_path_is_refused(gateway, model, path):
    response = send("POST", gateway + path, json=chat_body())
    assert response.status_code == 404
    assert response.headers["content-type"] == "application/json"
    assert response.json()["error"]["type"] == "not_found_error"
    assert chats(model) == []


def test_mcp_reaches_the_service_with_the_callers_key(tmp_path, model):
    with Upstream() as service, Stack(tmp_path) as stack:
        stack.start_envoy(stack.envoy_config(model.url, service.port))
        send("POST", f"{stack.url}/v1/llmgw/mcp", headers={"X-Llmgw-Key": "llmgw_k"}, json={"id": 1})
    [request] = service.requests
    assert (request.path, request.json) == ("/mcp", {"id": 1})
    assert request.headers["authorization"] == "Bearer llmgw_k"
    assert chats(model) == []


def test_a_browser_may_send_our_headers_and_read_the_sources(gateway, model, key):
    preflight = {"Origin": ORIGIN, "Access-Control-Request-Method": "POST"}
    allowed = send("OPTIONS", f"{gateway}/v1/chat/completions", headers=preflight).headers
    assert allowed["access-control-allow-origin"] == ORIGIN
    assert set(allowed["access-control-allow-headers"].split(", ")) == {"authorization", "*"}

    for credentials, status in ((key, 200), ("llmgw_unknown", 401)):
        response = ask(gateway, asking(credentials) | {"Origin": ORIGIN})
        assert response.status_code == status
        assert response.headers.get_list("access-control-allow-origin") == [ORIGIN]
        exposed = response.headers["access-control-expose-headers"].split(", ")
        assert {"x-llmgw-sources", "x-llmgw-retrieval"} <= set(exposed)


@pytest.mark.parametrize("origin", ["https://example.com", "http://localhost.example.com"])
def test_other_origins_are_not_allowed_though_the_model_server_allows_all(gateway, model, key, origin):
    preflight = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    refusal = send("OPTIONS", f"{gateway}/v1/chat/completions", headers=preflight)
    assert "access-control-allow-origin" not in refusal.headers
    assert chats(model) == []
    assert "access-control-allow-origin" not in ask(gateway, asking(key) | {"Origin": origin}).headers


@pytest.mark.parametrize("http2", [False, True])
def test_bodies_pass_up_to_16_mib(gateway, model, key, http2):
    def post(size):
        port, path, body = (
            urlsplit(gateway).port,
            "/v1/chat/completions",
            json.dumps(with_image(size)).encode(),
        )
        headers = asking(key) | {"content-length": str(len(body))}
        # On HTTP/2, httpx does not notice an answer that comes before its upload has ended.
        return (
            wire.http2(port, path, headers, body)
            if http2
            else wire.http1(port, [wire.head(path, headers), body])
        )

    status, headers, _ = post(16 * MIB - 10_000)
    assert (status, headers["x-llmgw-retrieval"]) == (200, "found")
    status, _, refusal = post(16 * MIB)
    assert (status, json.loads(refusal)["error"]["type"]) == (413, "invalid_request_error")
    [request] = chats(model)
    assert request.json["messages"][-1] == with_image(16 * MIB - 10_000)["messages"][0]


def test_an_answer_may_outlast_envoys_default_timeout(gateway, model, key):
    def slowly():
        yield b"first "
        time.sleep(16)
        yield b"last"

    model.respond = lambda request: Reply(chunks=slowly())
    # Nor can a client set a timeout of its own.
    assert ask(gateway, asking(key) | {"x-envoy-upstream-rq-timeout-ms": "100"}).text == "first last"


def test_the_context_length_is_learned_from_the_model_server(gateway, model, key):
    def lowered_limit():
        return ask(gateway, asking(key), max_tokens=WINDOW - 10).headers.get("x-llmgw-max-tokens")

    assert int(wait_for(lowered_limit, "the context length")) == chats(model)[-1].json["max_tokens"]


def test_the_salt_is_keyed_with_the_secret(gateway, stack, model, key):
    ask(gateway, asking(key))
    [passage] = json.loads(stack.kb("search", "acme/handbook", QUESTION, "-k", "1", "--json"))
    keyed = hmac.new(
        stack.secret("salt-secret").encode(), b"llmgw-kb\0" + passage["collection"].encode(), hashlib.sha256
    )
    assert chats(model)[0].json["cache_salt"] == keyed.hexdigest()[:32]


@pytest.mark.parametrize("secret", [None, "", "a secret"])
def test_the_file_loads_as_shipped_but_only_with_a_salt_secret(secret):
    command = [os.environ["LLMGW_ENVOY"], "--mode", "validate", "-c", "envoy/envoy.yaml"]
    env = {} if secret is None else {"LLMGW_SALT_SECRET": secret}
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (result.returncode == 0) == bool(secret), result.stderr
    assert ("LLMGW_SALT_SECRET" in result.stderr) != bool(secret)
    assert not re.search("deprecated", result.stderr, re.IGNORECASE)


def test_the_access_log_tells_who_read_what_and_holds_no_key(gateway, stack, model, key):
    response = send("POST", f"{gateway}/v1/chat/completions?key={key}", headers=asking(key), json=chat_body())
    request_id = chats(model)[0].headers["x-request-id"]

    def logged():
        return [line for line in stack.log("envoy").split("\n")[:-1] if request_id in line]

    entry = json.loads(wait_for(logged, "the access log")[0])
    assert entry["result"] == "found"
    assert entry["sources"] == response.headers["x-llmgw-sources"]
    assert entry["caller"] and entry["collections"]
    assert key not in stack.log("envoy")
