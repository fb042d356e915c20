"""Runs the real llmgw-kb, and a scripted embeddings server for the tests that need faults or exact calls."""

import functools
import json
import os
import re
import secrets
import signal
import subprocess
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from harness.envoy import ROOT, wait_for
from harness.ports import free_port
from harness.upstream import Reply, Request, Upstream

PROGRAM = ROOT / "dist" / "llmgw-kb"
MODEL = "Xenova/all-MiniLM-L6-v2"
_CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
MODEL_FOLDER = Path(os.environ.get("HF_HOME") or _CACHES / "huggingface", "llmgw", MODEL)
ADMIN_KEY = "the-admin-key-of-the-tests"
GATEWAY_SECRET = "the-gateway-secret-of-the-tests"

Json = dict[str, Any]


def route(collection: str, below: str = "") -> str:
    return f"/v1/collections/{quote(collection, safe='')}{below}"


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@functools.cache
def _takes_index_dir(program: Path) -> bool:
    """Older releases do not."""
    return "--index-dir" in subprocess.check_output([program, "serve", "--help"], text=True)


class Kb:
    """A context manager. Calling it runs a command that must succeed, and gives its JSON."""

    def __init__(
        self,
        folder: Path,
        *flags: str | Path,
        env: Mapping[str, str] | None = None,
        database: str | None = None,
        program: Path | None = None,
    ) -> None:
        folder.mkdir(exist_ok=True)
        self.database, self.program = database, program or PROGRAM
        self.data, self._log = folder / "data", folder / "kb.log"
        self.indexes = (folder if database else self.data) / "indexes"
        ours: list[str | Path] = ["--database", database] if database else ["--data", self.data]
        if database and "--index-dir" not in flags and _takes_index_dir(self.program):
            ours += ["--index-dir", self.indexes]
        if "--rerank-timeout-ms" not in flags:
            # The default is a second, which a busy machine can take for any call.
            ours += ["--rerank-timeout-ms", "60000"]
        self.serve: list[str | Path] = [self.program, "serve", *ours, *flags]
        self.env = {**os.environ, "LLMGW_KB_ADMIN_KEY": ADMIN_KEY, "LLMGW_KB_GATEWAY_SECRET": GATEWAY_SECRET}
        self.env.update(env or {})
        self.port = free_port()
        self._http = httpx.Client(trust_env=False, timeout=300)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)
        self._http.close()
        assert "panicked" not in self.log()

    def start(self) -> None:
        """After a stop, on the same port and data."""
        with self._log.open("wb") as log:
            command = [*self.serve, "--listen", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)

        def address() -> re.Match[str] | None:
            assert self.process.poll() is None, self.log()
            return re.search(r"listening on (https?://[\d.]+:(\d+))\D", self.log())

        found = wait_for(address, "llmgw-kb to start", 300)
        self.url, self.port = found[1], int(found[2])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait()

    def restart(self, *flags: str) -> None:
        """With more flags, each followed by its value. One that it has already gets the new value."""
        self.stop()
        for flag, value in zip(flags[::2], flags[1::2], strict=True):
            if flag in self.serve:
                self.serve[self.serve.index(flag) + 1] = value
            else:
                self.serve += [flag, value]
        self.start()

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def client_env(self, key: str = ADMIN_KEY) -> dict[str, str]:
        return {**os.environ, "LLMGW_KB_URL": self.url, "LLMGW_KB_KEY": key}

    def run(self, *arguments: object, key: str = ADMIN_KEY) -> subprocess.CompletedProcess[str]:
        command = [str(self.program), *map(str, arguments)]
        return subprocess.run(command, env=self.client_env(key), capture_output=True, text=True)

    def __call__(self, *arguments: object, key: str = ADMIN_KEY) -> Any:
        done = self.run(*arguments, "--json", key=key)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments: object, key: str = ADMIN_KEY) -> str:
        """What a command that must fail says."""
        done = self.run(*arguments, key=key)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def http(
        self, method: str, path: str, body: Any = None, key: str = ADMIN_KEY, **more: Any
    ) -> httpx.Response:
        headers = {"authorization": f"Bearer {key}"} if key else {}
        return self._http.request(method, self.url + path, json=body, headers=headers, **more)

    def organisation(self, *below: str) -> str:
        """A new one, so that tests can share a service."""
        name = f"org-{secrets.token_hex(4)}"
        for path in below or [""]:
            self("scope", "add", f"{name}/{path}")
        return name

    def collection(self, *flags: str, path: str = "", model: str = MODEL, **texts: str) -> str:
        path = path or f"{self.organisation()}/docs"
        self("collection", "create", path, "--model", model, *flags)
        for name, text in texts.items():
            self.put(path, name, text).raise_for_status()
        return path

    def put(
        self, collection: str, name: str, text: str, key: str = ADMIN_KEY, **metadata: Any
    ) -> httpx.Response:
        body = {"sections": [{"text": text}], "metadata": metadata}
        return self.http("PUT", route(collection, "/document"), body, key, params={"name": name})

    def key(self, *arguments: str) -> str:
        return str(self("key", "create", *arguments)["key"])

    def names(self, collection: str) -> list[str]:
        return [document["name"] for document in self("document", "list", collection)]

    def found(self, collections: str, question: str, *flags: object, key: str = ADMIN_KEY) -> list[str]:
        return [hit["document"] for hit in self("search", collections, question, *flags, key=key)]

    def metric(self, name: str) -> float:
        lines = self.http("GET", "/metrics", key="").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def settle(self, seconds: float = 300) -> None:
        """Waits until no index is loading, and no merge is running or due."""

        def is_settled() -> bool:
            lines = set(self.http("GET", "/metrics", key="").text.splitlines())
            return {"llmgw_kb_indexes_loading 0", "llmgw_kb_indexes_unsettled 0"} <= lines

        wait_for(is_settled, "the indexes to settle", seconds, pause=0.2)


def count_words(request: Request) -> Reply:
    """Embeds as a bag of words. The model `wide` has more dimensions and, like E5, only high cosines."""
    is_wide = request.json["model"] == "wide"

    def vector(text: str) -> list[float]:
        counts = [0.0] * (512 if is_wide else 256)
        for word in re.findall(r"\w+", text.lower()):
            counts[zlib.crc32(word.encode()) % len(counts)] += 1
        length = sum(count * count for count in counts) ** 0.5
        return [*counts, 2 * length] if is_wide else counts

    texts = request.json["input"]
    return Reply({"data": [{"index": n, "embedding": vector(text)} for n, text in enumerate(texts)][::-1]})


def inputs(server: Upstream) -> list[str]:
    return [text for request in server.requests for text in request.json.get("input", [])]
