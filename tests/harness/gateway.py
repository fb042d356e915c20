"""An Envoy between scripted servers, with the requests that the filter's tests make of it."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from harness import scripted
from harness.envoy import Envoy
from harness.scripted import Json, Retrieval
from harness.upstream import Request, Upstream

CHAT = "/v1/chat/completions"
INSTRUCTION = "Use these."
CONTEXT = f"{INSTRUCTION}\n\n[1] handbook.md\nLeave is 20 days."
# Long timeouts, so that a busy machine fails no test that is not about time.
PLUGIN: Json = {
    "retrieval": {"cluster": "kb"},
    "embeddings": {"cluster": "embeddings"},
    "instruction": INSTRUCTION,
    "timeout_ms": 60_000,
    "default_timeout_ms": 60_000,
}


def chat(question: Any = "How much leave?", **members: Any) -> Json:
    return {"model": "m", "messages": [{"role": "user", "content": question}], **members}


def padded(size: int) -> bytes:
    """A chat request of exactly `size` bytes."""
    return json.dumps(chat(pad="x" * (size - len(json.dumps(chat(pad="")))))).encode()


@dataclass
class Servers:
    kb: Retrieval
    embeddings: Upstream
    model: Upstream

    @classmethod
    @contextmanager
    def running(cls) -> Iterator["Servers"]:
        with (
            Retrieval() as kb,
            Upstream(scripted.embed) as embeddings,
            Upstream(scripted.model) as model,
        ):
            yield cls(kb, embeddings, model)

    def reset(self) -> None:
        for server in (self.kb, self.embeddings, self.model):
            server.reset()

    @contextmanager
    def gateway(
        self, plugin: Json | None = None, clusters: Mapping[str, int] | None = None, **envoy: Any
    ) -> Iterator["Gateway"]:
        """`plugin` is laid over `PLUGIN`, where None removes a key."""
        config = {key: value for key, value in {**PLUGIN, **(plugin or {})}.items() if value is not None}
        ports = {"kb": self.kb.port, "embeddings": self.embeddings.port, "model": self.model.port}
        with (
            Envoy(config, {**ports, **(clusters or {})}, **envoy) as proxy,
            httpx.Client(base_url=proxy.url, trust_env=False, timeout=120, verify=False) as client,
        ):
            yield Gateway(self, proxy, client)


class Gateway:
    def __init__(self, servers: Servers, envoy: Envoy, client: httpx.Client) -> None:
        self.kb, self.embeddings, self.model = servers.kb, servers.embeddings, servers.model
        self.envoy, self.client, self._servers = envoy, client, servers
        self.reset()

    def reset(self) -> "Gateway":
        """Working servers, and a caller of whom the filter remembers nothing."""
        self._servers.reset()
        self.key = f"llmgw_{secrets.token_hex(16)}"
        self._round = secrets.token_hex(4)
        return self

    def headers(self, knowledge: str | None = "handbook", **more: str | bytes | None) -> dict[str, Any]:
        """Underscores in `more` stand for hyphens, and None removes a header."""
        given = {"authorization": f"Bearer {self.key}", "x_llmgw_knowledge": knowledge, **more}
        given["x_test_round"] = self._round
        return {name.replace("_", "-"): value for name, value in given.items() if value is not None}

    def ask(
        self, body: Any = None, knowledge: str | None = "handbook", path: str = CHAT, **headers: Any
    ) -> httpx.Response:
        body = chat() if body is None else body
        content = json.dumps(body).encode() if isinstance(body, dict | list) else body
        return self.client.post(path, content=content, headers=self.headers(knowledge, **headers))

    @property
    def started(self) -> list[Request]:
        """The requests whose headers reached the model server since `reset`.

        On a busy machine, one that Envoy gave up before that may be noted only now, and is left out.
        """
        return [it for it in self.model.started if it.headers["x-test-round"] in (None, self._round)]

    @property
    def forwarded(self) -> Any:
        """The last body that the model server got."""
        return self.model.requests[-1].json

    @property
    def searched(self) -> Any:
        return self.kb.calls("search")[-1].json

    def assert_works(self) -> None:
        response = self.reset().ask()
        assert (response.status_code, response.headers["x-llmgw-retrieval"]) == (200, "found")
        assert self.forwarded["messages"][0]["content"] == CONTEXT
        self.envoy.assert_healthy()


def assert_error(response: httpx.Response, status: int, kind: str, code: str, says: str = "") -> None:
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert "x-llmgw-sources" not in response.headers
    error = response.json()["error"]
    assert {**error, "message": ""} == {"message": "", "type": kind, "param": None, "code": code}
    assert error["message"]
    assert says in error["message"]
