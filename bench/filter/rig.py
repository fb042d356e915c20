"""Runs the stubs and the proxies, sends load, and checks that the load did the work that it stands for."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import tool
from bench.filter import proxies, workload
from bench.filter.workload import CHAT, EMBED, SEARCH, STORE_SEARCH
from cache import ROOT, Failure
from local_stack import Stack, free_port, open_url

MODULE = ROOT / "dist/llmgw-rag.wasm"
BUILT = ROOT / "dist/bench"
LOAD = BUILT / "load"
RETRIEVAL = (EMBED, SEARCH)


@dataclass(frozen=True)
class Way:
    """One way to the model. `calls` are the stubs that each request must reach before it."""

    name: str
    listener: str
    calls: Sequence[str] = ()
    knowledge: str | None = "handbook"
    is_narrow: bool = False
    has_escapes: bool = False
    key: str = workload.KEY
    chunked: bool = False


BARE = Way("No filter", "bare")
EMPTY = Way("Empty filter", "empty", knowledge=None)
NO_DEFAULT = Way("llmgw, no default", "idle", knowledge=None)
NONE = Way("llmgw, `none`", "idle", knowledge="none")
FLOOR = Way("Floor", "floor", RETRIEVAL)
SYSTEM = Way("llmgw", "system", RETRIEVAL)
QUESTION = Way("llmgw, `question`", "question", RETRIEVAL)
NARROW = Way("llmgw, narrow window", "system", RETRIEVAL, is_narrow=True)
ESCAPES = Way("llmgw, many escapes", "system", RETRIEVAL, has_escapes=True)
NARROW_ESCAPES = Way(
    "llmgw, many escapes, narrow window", "system", RETRIEVAL, is_narrow=True, has_escapes=True
)
BASELINE = Way("Baseline", "baseline", RETRIEVAL)
BASELINE_NO_DEFAULT = Way("Baseline, no default", "baseline-idle", knowledge=None)
CHUNKED = Way("llmgw, chunked", "chunked", RETRIEVAL, chunked=True)
LITELLM = Way("LiteLLM", "litellm", (STORE_SEARCH,), knowledge=None, key=proxies.LITELLM_KEY)


@cache
def conversation(size: int, way: Way) -> bytes:
    return workload.conversation(size, f"narrow-{size}" if way.is_narrow else proxies.WIDE, way.has_escapes)


@dataclass
class Sample:
    cpu_us: float
    latencies_us: list[float]


class Rig:
    """The proxies get the last core, and the stubs and the load all others."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._ports: dict[str, int] = {}
        self._cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, self._cores[:-1] or self._cores)
        self._stubs_port = self._start_stubs("stubs", workload.routes())
        self._stubs = f"http://127.0.0.1:{self._stubs_port}"

    def start_envoy(self, baseline: Path | None = None) -> None:
        """One process with a listener for each way, so that all share its heap and its luck."""
        filters = {
            "bare": (None, ""),
            "empty": (BUILT / "empty.wasm", ""),
            "floor": (BUILT / "floor.wasm", workload.floor_constants()),
            "idle": (MODULE, proxies.plugin(retrieval="no-defaults")),
            "system": (MODULE, proxies.plugin()),
            "question": (MODULE, proxies.plugin("question")),
            "chunked": (MODULE, proxies.plugin()),
        }
        if baseline:
            filters |= {
                "baseline": (baseline, filters["system"][1]),
                "baseline-idle": (baseline, filters["idle"][1]),
            }
        clusters = dict.fromkeys(("model", "embeddings", "kb"), self._stubs_port)
        clusters["no-defaults"] = self._start_stubs("no-defaults", [("/v1/resolve", "", {"models": []})])
        self._ports |= {name: free_port() for name in ("admin", *filters)}
        listeners = [proxies.listener(name, self._ports[name], *wasm) for name, wasm in filters.items()]
        file = self._write("envoy.json", proxies.envoy(self._ports["admin"], listeners, clusters))
        options = ("--concurrency", "1", "--disable-hot-restart", "--log-level", "warn")
        with self._on_proxy_core():
            self._stack.start("envoy", os.environ.get("LLMGW_ENVOY") or tool.envoy(), "-c", file, *options)
        self._stack.wait_for("envoy", f"http://127.0.0.1:{self._ports['admin']}/ready")

    def envoy_version(self) -> str:
        with open_url(f"http://127.0.0.1:{self._ports['admin']}/server_info") as response:
            return str(json.load(response)["version"].split("/")[1])

    def start_litellm(self) -> None:
        port = self._ports["litellm"] = free_port()
        program, file = tool.litellm(), self._write("litellm.yaml", proxies.litellm(self._stubs))
        options = ("--host", "127.0.0.1", "--port", str(port), "--telemetry", "False")
        env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
        with self._on_proxy_core():
            self._stack.start("litellm", program, "--config", file, *options, env={**env, "no_proxy": "*"})
        self._stack.wait_for("litellm", f"http://127.0.0.1:{port}/health/liveliness")

    def pid(self, way: Way) -> int:
        return self._stack.pid("litellm" if way == LITELLM else "envoy")

    def send(self, way: Way, size: int, connections: int, each: int) -> Sample:
        file = self._stack.folder / f"{way.name} {size}.http"
        if not file.exists():
            file.write_bytes(workload.request(conversation(size, way), way.knowledge, way.key, way.chunked))
        before = self._ask_stubs("/counts")
        arguments = (self._ports[way.listener], file, connections, each, self.pid(way))
        load = subprocess.run(
            [LOAD, "drive", *map(str, arguments)], capture_output=True, text=True, check=False
        )
        if load.returncode:
            raise Failure(f"{way.name}, {size} bytes: {load.stderr}")
        self._check_counts(way, connections * (each + 1), before)
        result = json.loads(load.stdout)
        return Sample(
            result["cpu_ns"] / 1000 / (connections * each), [ns / 1000 for ns in result["latencies_ns"]]
        )

    def check_last_body(self, way: Way, size: int) -> None:
        """The model got the whole conversation, and all five passages or none."""
        sent = [message["content"] for message in json.loads(conversation(size, way))["messages"]]
        given = [message["content"] for message in self._ask_stubs("/last")["messages"]]
        whole = "".join(given)
        passages = sum(passage in whole for passage in workload.PASSAGES)
        is_kept = "".join(sent[:-1]) in whole and given[-1].startswith(sent[-1])
        if not is_kept or passages != (len(workload.PASSAGES) if way.calls else 0):
            raise Failure(f"{way.name}, {size} bytes: {passages} passages, conversation kept: {is_kept}")

    def _check_counts(self, way: Way, sent: int, before: dict[str, list[int]]) -> None:
        after = self._ask_stubs("/counts")
        expected = {path: [sent * (path in way.calls)] * 2 for path in (EMBED, SEARCH, STORE_SEARCH)}
        expected[CHAT] = [sent, sent if way.calls else 0]
        seen = {
            path: [new - old for new, old in zip(after[path], before[path], strict=True)] for path in expected
        }
        if seen != expected:
            raise Failure(f"{way.name}: the stubs saw {seen} requests and marks, not {expected}")

    def _ask_stubs(self, path: str) -> Any:
        with open_url(self._stubs + path) as response:
            return json.load(response)

    def _start_stubs(self, name: str, routes: list[tuple[str, str, workload.Json]]) -> int:
        port = free_port()
        arguments: list[str | Path] = []
        for number, (path, mark, answer) in enumerate(routes):
            arguments += [path, mark, self._write(f"{name}-{number}.json", answer)]
        self._stack.start(name, LOAD, "serve", str(port), *arguments)
        self._stack.wait_for(name, f"http://127.0.0.1:{port}/counts")
        return port

    def _write(self, name: str, value: workload.Json) -> Path:
        file = self._stack.folder / name
        file.write_text(workload.compact(value))
        return file

    @contextmanager
    def _on_proxy_core(self) -> Iterator[None]:
        ours = os.sched_getaffinity(0)
        os.sched_setaffinity(0, self._cores[-1:])
        try:
            yield
        finally:
            os.sched_setaffinity(0, ours)
