"""Halfway through an upgrade: the last release's filter with this service, and this filter with its service.

LLMGW_RELEASED names the folder that holds the release's llmgw-kb and llmgw-rag.wasm.
"""

import os
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from harness import Envoy, Upstream, scripted
from harness.envoy import WASM
from harness.gateway import CHAT, PLUGIN, assert_error, chat
from harness.kb import MODEL, PROGRAM, Kb, count_words

LEAVE = "Everyone gets 20 days of leave."


@pytest.fixture(scope="module", params=["released filter", "released service"])
def builds(request):
    """The filter and the service."""
    assert os.environ.get("LLMGW_RELEASED"), "Set LLMGW_RELEASED, or run make test-released"
    folder = Path(os.environ["LLMGW_RELEASED"]).resolve()
    for ours in (WASM, PROGRAM):
        assert ours.read_bytes() != (folder / ours.name).read_bytes(), f"{ours} is the release's own"
    return (
        (folder / WASM.name, PROGRAM) if request.param == "released filter" else (WASM, folder / PROGRAM.name)
    )


@pytest.fixture(scope="module")
def model_server():
    with Upstream(scripted.model) as server:
        yield server


class Stack:
    def __init__(self, kb, embedding_model, client):
        self.kb, self._embedding_model, self.client = kb, embedding_model, client

    def tenant(self):
        """A new organisation with the collection `handbook`, and its key."""
        org = self.kb.organisation()
        handbook = self.kb.collection(path=f"{org}/handbook", model=self._embedding_model)
        self.kb.put(
            handbook, "leave", LEAVE, title="Leave", url="https://wiki.example/leave"
        ).raise_for_status()
        self.kb.put(handbook, "canteen", "The canteen serves soup.", floor=2).raise_for_status()
        return org, self.kb.key(org)

    def ask(self, key, **headers):
        named = {f"x-llmgw-{name.replace('_', '-')}": value for name, value in headers.items()}
        return self.client.post(CHAT, json=chat(), headers={"authorization": f"Bearer {key}", **named})


@pytest.fixture(scope="module", params=["built-in", "remote"])
def stack(request, builds, model_server, tmp_path_factory):
    wasm, program = builds
    with ExitStack() as running:
        remote = running.enter_context(Upstream(count_words)) if request.param == "remote" else None
        flags, embedding_model = (
            (["--embeddings-url", f"{remote.url}/v1"], "words") if remote else ([], MODEL)
        )
        kb = running.enter_context(Kb(tmp_path_factory.mktemp("kb"), *flags, program=program))
        kb("model", "add", embedding_model)
        clusters = {"kb": kb.port, "embeddings": (remote or kb).port, "model": model_server.port}
        envoy = running.enter_context(Envoy(PLUGIN, clusters, wasm=wasm))
        client = running.enter_context(httpx.Client(base_url=envoy.url, trust_env=False, timeout=120))
        yield Stack(kb, embedding_model, client)


def test_a_chat_is_grounded(stack, model):
    _, key = stack.tenant()
    response = stack.ask(key, knowledge="handbook", knowledge_k="1")
    assert (response.status_code, response.headers.get("x-llmgw-sources")) == (200, "leave#0"), response.text
    forwarded = model.requests[-1].json
    assert forwarded["messages"][0]["content"].endswith(LEAVE)
    assert forwarded["cache_salt"]
    filtered = stack.ask(key, knowledge="handbook", knowledge_filter='{"floor": 2}')
    assert filtered.headers["x-llmgw-sources"] == "canteen#0"
    assert_error(stack.ask(key, knowledge="missing"), 404, "not_found_error", "collection_not_found")


def test_a_source_opens_for_its_tenant_alone(stack, model):
    _, key = stack.tenant()
    source = stack.ask(key, knowledge="handbook", knowledge_k="1").headers["x-llmgw-sources"]

    def follow(key):
        headers = {"authorization": f"Bearer {key}"}
        return stack.client.get("/v1/llmgw/passage", params={"source": source}, headers=headers)

    assert follow(key).json()["text"] == LEAVE
    assert_error(follow(stack.kb.key(stack.kb.organisation())), 404, "not_found_error", "passage_not_found")


def test_a_default_applies_without_a_header(stack, model):
    org, key = stack.tenant()
    stack.kb("default", "set", org, "handbook")
    assert stack.ask(key).headers["x-llmgw-retrieval"] == "found"
    assert LEAVE in model.requests[-1].json["messages"][0]["content"]


def test_a_revoked_key_reads_nothing_from_the_next_request(stack, model):
    org, key = stack.tenant()
    stack.kb("default", "set", org, "handbook")
    for headers in ({}, {"knowledge": "handbook"}):
        assert stack.ask(key, **headers).headers["x-llmgw-retrieval"] == "found"
    stack.kb("key", "revoke", key)
    model.reset()
    assert_error(stack.ask(key, knowledge="handbook"), 401, "authentication_error", "invalid_api_key")
    assert stack.ask(key).headers["x-llmgw-retrieval"] == "skipped"
    assert [it.json for it in model.requests] == [chat()]


def test_the_released_filter_salts_readers_of_different_documents_apart(stack, builds, model):
    if builds[1] != PROGRAM:
        assert "unrecognized subcommand" in stack.kb.refusal("restrict")
        return
    org, outsider = stack.tenant()
    stack.kb("scope", "add", f"{org}/hr")
    stack.kb("restrict", f"{org}/handbook", "leave", f"scope:{org}/hr")
    salts, sources = [], []
    for key in (stack.kb.key(f"{org}/hr"), stack.kb.key(f"{org}/hr"), outsider):
        sources.append(stack.ask(key, knowledge="handbook").headers["x-llmgw-sources"])
        salts.append(model.requests[-1].json["cache_salt"])
    assert ["leave" in it for it in sources] == [True, True, False]
    assert salts[0] == salts[1] != salts[2]
