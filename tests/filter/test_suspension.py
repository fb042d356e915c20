"""Defaults stop waiting for a server that has stopped answering, and come back by themselves."""

import secrets
import threading

import pytest

from harness import Reply, Request, wait_for
from harness.gateway import Servers, chat


@pytest.mark.parametrize("frozen", ["kb", "embeddings"])
def test_a_frozen_server_is_no_longer_called_until_it_thaws(servers: Servers, frozen: str) -> None:
    with servers.gateway({"default_timeout_ms": 1000}) as gateway:
        server, thawed = getattr(gateway, frozen), threading.Event()
        answer = server.respond

        def hold(request: Request) -> Reply:
            thawed.wait(120)
            reply: Reply = answer(request)
            return reply

        def error_of_a_new_caller() -> str:
            id = secrets.token_hex(8)
            response = gateway.ask(knowledge=None, x_llmgw_key=f"llmgw_{id}", x_request_id=id)
            assert (response.headers["x-llmgw-retrieval"], gateway.forwarded) == ("skipped", chat())
            return str(gateway.envoy.access_log(id)["error"])

        server.respond = hold
        errors = [error_of_a_new_caller() for _ in range(6)]
        assert errors == ["callout_timeout"] * 4 + ["retrieval_suspended"] * 2
        assert len(server.started) == 4
        assert "retrieval_suspended" not in gateway.envoy.log()

        thawed.set()
        wait_for(lambda: gateway.ask(knowledge=None).headers["x-llmgw-retrieval"] == "found", "retrieval")
