"""Other filters beside ours. Those that pause or buffer share Envoy's one body buffer with it."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness import Reply, Request, Upstream, scripted, wait_for
from harness.envoy import TYPE, ext_authz, wasm_filter
from harness.gateway import CONTEXT, INSTRUCTION, PLUGIN, Servers, assert_error, chat

BUFFER = {
    "name": "envoy.filters.http.buffer",
    "typed_config": {"@type": TYPE + "filters.http.buffer.v3.Buffer", "max_request_bytes": 1 << 20},
}


def test_a_pausing_filter_behind_a_buffer_filter_waits_for_retrieval(servers: Servers) -> None:
    with (
        Upstream() as guard,
        servers.gateway(clusters={"authz": guard.port}, after=[BUFFER, ext_authz()]) as gateway,
    ):

        def slowly(request: Request) -> Reply:
            time.sleep(0.2)
            return Reply({}, 500) if b"fail" in request.body else scripted.embed(request)

        gateway.embeddings.respond = slowly
        assert gateway.ask(chat("fail")).status_code == 500
        assert guard.started == gateway.started == []
        for body in (chat(), iter([b'{"messages":[{"role":"user",', b'"content":"q"}]}'])):
            assert gateway.ask(body).headers["x-llmgw-retrieval"] == "found"
            assert gateway.forwarded["messages"][0]["content"] == CONTEXT


# With retries, the router keeps its copy of the body in the buffer that the body has left.
RETRIED = {"match": {"prefix": "/"}, "route": {"cluster": "model", "retry_policy": {"retry_on": "5xx"}}}
with_and_without_retries = pytest.mark.parametrize("routes", [[], [RETRIED]], ids=["once", "retried"])


@with_and_without_retries
@pytest.mark.parametrize("first", ["the model", "the search"])
@pytest.mark.parametrize("knowledge", ["handbook", None], ids=["named", "default"])
def test_a_body_that_a_pausing_filter_sends_on_is_an_error_or_skipped(
    servers: Servers, first: str, routes: list, knowledge: str | None
) -> None:
    with (
        Upstream() as guard,
        servers.gateway(clusters={"authz": guard.port}, after=[ext_authz()], routes=routes) as gateway,
    ):
        embedded = []

        def allow(_: Request) -> Reply:
            wait_for(lambda: gateway.embeddings.requests, "the filter to hold the body")
            return Reply()

        def embed(request: Request) -> Reply:
            wait_for(lambda: gateway.model.requests, "the body to escape")
            if first == "the model":
                wait_for(warned, "the filter to notice")
            embedded.append(request)
            return scripted.embed(request)

        def generate(request: Request) -> Reply:
            if first == "the search":
                wait_for(warned, "the filter to notice")
            return scripted.model(request)

        def warned() -> bool:
            return "body_not_held" in gateway.envoy.log()

        guard.respond, gateway.embeddings.respond, gateway.model.respond = allow, embed, generate
        response = gateway.ask(knowledge=knowledge)
        if knowledge:
            assert_error(response, 500, "server_error", "body_not_held", "buffer filter")
        else:
            assert (response.status_code, response.headers["x-llmgw-retrieval"]) == (200, "skipped")
            assert len(gateway.forwarded["messages"]) == 1
        wait_for(lambda: embedded, "the embeddings server to stop reading the log")


@with_and_without_retries
@pytest.mark.parametrize("knowledge", ["handbook", None], ids=["named", "default"])
def test_a_body_that_leaves_between_the_search_and_the_edit_is_not_found(
    servers: Servers, routes: list, knowledge: str | None
) -> None:
    searched, allowed = threading.Event(), threading.Event()

    def search(request: Request) -> Reply:
        if request.path == "/v1/search":
            searched.wait(60)
        return servers.kb.answer(request)

    def allow(_: Request) -> Reply:
        allowed.wait(60)
        return Reply()

    with (
        Upstream(allow) as guard,
        servers.gateway(clusters={"authz": guard.port}, after=[ext_authz()], routes=routes) as gateway,
        ThreadPoolExecutor(1) as pool,
    ):
        gateway.kb.respond = search
        asked = pool.submit(gateway.ask, knowledge=knowledge, x_request_id="raced")
        wait_for(lambda: gateway.kb.calls("search") and guard.requests, "both calls")
        # Envoy then reads both answers in one turn of its loop, ahead of the edit.
        gateway.envoy._process.send_signal(signal.SIGSTOP)
        for event in (searched, allowed):
            time.sleep(0.2)
            event.set()
        time.sleep(0.2)
        gateway.envoy._process.send_signal(signal.SIGCONT)
        response = asked.result()
        if response.headers.get("x-llmgw-retrieval") == "found":
            # On a busy machine the guard's answer may come too late to take the body.
            assert gateway.forwarded["messages"][0]["content"] == CONTEXT
            return
        if not knowledge:
            assert (response.status_code, response.headers["x-llmgw-retrieval"]) == (200, "skipped")
            assert "x-llmgw-sources" not in response.headers
            return
        assert_error(response, 500, "server_error", "body_not_held")
        assert "x-llmgw-retrieval" not in response.headers
        assert gateway.envoy.access_log("raced")["result"] == "refused"


@pytest.mark.parametrize("max_body_bytes", [65536, 1 << 20], ids=["limit known", "limit set too high"])
def test_sources_that_would_overflow_a_buffered_response(servers: Servers, max_body_bytes: int) -> None:
    source = {"inline_string": "function envoy_on_response(handle) handle:body() end"}
    config = {"@type": TYPE + "filters.http.lua.v3.Lua", "default_source_code": source}
    lua, large = {"name": "lua", "typed_config": config}, {"text": "x" * 65500}
    with servers.gateway({"max_body_bytes": max_body_bytes}, after=[lua], buffer_limit=65536) as gateway:
        assert gateway.ask(x_llmgw_sources="body").json()["llmgw_sources"][0]["source"] == "handbook.md#0"
        gateway.model.respond = lambda _: Reply(large)
        if max_body_bytes == 65536:
            assert gateway.ask(x_llmgw_sources="body").json() == large
        else:
            with pytest.raises(httpx.TransportError):
                gateway.ask(x_llmgw_sources="body")
        gateway.assert_works()


def test_two_configurations_in_one_vm_keep_apart(servers: Servers) -> None:
    first = wasm_filter({**PLUGIN, "instruction": "First."}, {})
    with servers.gateway(before=[first]) as gateway:
        gateway.ask()
        assert gateway.forwarded["messages"][0]["content"] == CONTEXT.replace(INSTRUCTION, "First.")
