"""Other filters beside ours. Those that pause or buffer share Envoy's one body buffer with it."""

import time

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


@pytest.mark.parametrize("first", ["the model", "the search"])
def test_a_body_that_a_pausing_filter_sends_on_is_an_error(servers: Servers, first: str) -> None:
    with Upstream() as guard, servers.gateway(clusters={"authz": guard.port}, after=[ext_authz()]) as gateway:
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
        assert_error(gateway.ask(), 500, "server_error", "body_not_held", "buffer filter")
        wait_for(lambda: embedded, "the embeddings server to stop reading the log")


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
