"""Runs Envoy, llmgw-kb and a chat model as child processes on loopback, and ends them."""

import json
import os
import secrets
import signal
import socket
import subprocess
import time
import urllib.request
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tool
from cache import DIST, ROOT, Failure
from envoy_config import CHAT_KEY_ENV, EnvoyConfig

KB = DIST / "llmgw-kb"
DEMO_KB = ("--data", "kb", "--config", str(ROOT / "demo/kb.yaml"))
LLAMA_MODEL = tool.CHAT_MODEL.partition("/")[2]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
START_SECONDS = 600  # llmgw-kb may be downloading its embedding model.
STOP_SECONDS = 10


# The system may offer a port twice while nothing listens on it yet.
_latest_ports: deque[int] = deque(maxlen=100)


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        port = int(probe.getsockname()[1])
    if port != preferred and port in _latest_ports:
        return free_port()
    _latest_ports.append(port)
    return port


def open_url(url: str, headers: Mapping[str, str] = {}, body: object = None, seconds: float = 10) -> Any:
    """Ignores `http_proxy`, as Envoy does."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=seconds)


class Stack:
    """A context manager. `folder` holds the data, the secrets and each server's log."""

    def __init__(self, folder: Path, kb_program: Path = KB) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self.folder = folder
        self._kb_program = kb_program
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._held: socket.socket | None = None

    def __enter__(self) -> "Stack":
        return self

    def __exit__(self, *_: object) -> None:
        # A second Ctrl-C must not cut this short.
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in STOP_SIGNALS}
        self._release_gateway_port()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def secret(self, name: str) -> str:
        file = self.folder / name
        if not file.exists():
            file.write_text(secrets.token_hex(32))
        return file.read_text()

    def start_kb(self, options: Sequence[str | Path] = DEMO_KB, env: Mapping[str, str] = {}) -> int:
        self._kb_port = free_port()
        self.kb_url = f"http://127.0.0.1:{self._kb_port}"
        command = (self._kb_program, "serve", "--listen", f"127.0.0.1:{self._kb_port}", *options)
        self.start("llmgw-kb", *command, env={"LLMGW_KB_ADMIN_KEY": self.secret("admin-key"), **env})
        self.wait_for("llmgw-kb", f"{self.kb_url}/readyz")
        return self._kb_port

    def kb(self, *arguments: str | Path, show: bool = False) -> str:
        """Runs an `llmgw-kb` command as the administrator, and gives what it printed unless shown."""
        env = {**os.environ, "LLMGW_KB_URL": self.kb_url, "LLMGW_KB_KEY": self.secret("admin-key")}
        command = (self._kb_program, *arguments)
        result = subprocess.run(command, env=env, text=True, capture_output=not show, check=False)
        if result.returncode:
            raise Failure(f"llmgw-kb {arguments[0]} failed. {result.stderr or ''}".strip())
        return (result.stdout or "").strip()

    def start_llama(self) -> str:
        command = (tool.llama_server(), "--model", tool.chat_model(), "--alias", LLAMA_MODEL)
        port = free_port()
        options = ("--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1")
        # So small a model is seldom right when it samples, and not every client sets a temperature.
        self.start("llama.cpp", *command, *options, "--temp", "0")
        self.wait_for("llama.cpp", f"http://127.0.0.1:{port}/health")
        return f"http://127.0.0.1:{port}/v1"

    def hold_gateway_port(self, preferred: int = 0) -> str:
        """Keeps a port for Envoy, and gives its URL: llmgw-kb starts first, and must be told it."""
        self._held = socket.create_server(("127.0.0.1", free_port(preferred)))
        return f"http://127.0.0.1:{self._held.getsockname()[1]}"

    def envoy_config(self, chat_url: str, kb_port: int = 0) -> EnvoyConfig:
        """For this stack's own service, unless `kb_port` names another."""
        admin_port = free_port()
        port = self._held.getsockname()[1] if self._held else free_port()
        self._release_gateway_port()
        self.url, self.admin_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{admin_port}"
        return EnvoyConfig(
            port=port, admin_port=admin_port, kb_port=kb_port or self._kb_port, chat_url=chat_url
        )

    def _release_gateway_port(self) -> None:
        if self._held:
            self._held.close()
            self._held = None

    def start_envoy(self, config: EnvoyConfig, *options: str, chat_key: str = "") -> None:
        if chat_key:
            config.send_model_server_key()
        (self.folder / "envoy.json").write_text(json.dumps(config.bootstrap))
        envoy = os.environ.get("LLMGW_ENVOY") or tool.envoy()
        options += ("--concurrency", "1", "--disable-hot-restart", "--log-level", "warn")
        options += ("--file-flush-interval-msec", "200")
        env = {"LLMGW_SALT_SECRET": self.secret("salt-secret"), CHAT_KEY_ENV: chat_key}
        self.start("envoy", envoy, "-c", "envoy.json", *options, env=env)
        self.wait_for("envoy", f"{self.admin_url}/ready")

    def check(self) -> None:
        """Fails if a server has ended."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise Failure(f"{name} ended with status {process.returncode}:\n{self._last_words(name)}")

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def pid(self, name: str) -> int:
        return self._processes[name].pid

    def stop(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def start(self, name: str, *command: str | Path, env: Mapping[str, str] = {}) -> None:
        with (self.folder / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_for(self, name: str, url: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            try:
                open_url(url).close()
                return
            except OSError:
                time.sleep(0.1)
        raise Failure(f"{name} was not ready after {START_SECONDS} s:\n{self._last_words(name)}")

    def _last_words(self, name: str) -> str:
        return "\n".join(line[:500] for line in self.log(name).splitlines()[-15:])
