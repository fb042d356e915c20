"""Runs a real Envoy with the filter, on ports that the system chooses."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import yaml

ROOT = Path(__file__).resolve().parents[2]
WASM = ROOT / "dist" / "llmgw-rag.wasm"
TYPE = "type.googleapis.com/envoy.extensions."
LOG_FIELDS = ("result", "caller", "collections", "sources", "error")

Json = dict[str, Any]
T = TypeVar("T")


class EnvoyFailed(Exception):
    """Envoy ended by itself. The message is its log."""


def wait_for(probe: Callable[[], T | None], what: str, seconds: float = 120, pause: float = 0.02) -> T:
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value


class Envoy:
    """A context manager. `clusters` maps names to local ports; what `routes` leave is routed to `model`.

    `before` and `after` are HTTP filters around ours, `tls` is a DownstreamTlsContext without its `@type`,
    and `buffer_limit` is what Envoy buffers on HTTP/1.1 and HTTP/2 (there, at least 65,535).
    """

    def __init__(
        self,
        plugin: Json | str,
        clusters: Mapping[str, int | list[int]],
        *,
        env: Mapping[str, str] | None = None,
        before: Sequence[Json] = (),
        after: Sequence[Json] = (),
        routes: Sequence[Json] = (),
        tls: Json | None = None,
        buffer_limit: int | None = None,
        workers: int = 1,
        wasm: Path = WASM,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="llmgw-envoy-")
        self._path = Path(self._folder.name)
        self._workers = workers
        self._scheme = "https" if tls else "http"
        filters = [*before, wasm_filter(plugin, env or {}, wasm), *after]
        self._config = {
            "admin": {"address": _address(0)},
            "stats_flush_on_admin": True,
            "static_resources": {
                "listeners": [_listener(filters, routes, tls, buffer_limit, self._path / "access.log")],
                "clusters": [_cluster(name, port) for name, port in clusters.items()],
            },
        }

    def __enter__(self) -> Self:
        (self._path / "envoy.json").write_text(json.dumps(self._config))
        command = [os.environ["LLMGW_ENVOY"], "-c", "envoy.json", "--admin-address-path", "admin"]
        command += ["--concurrency", str(self._workers), "--disable-hot-restart", "-l", "warn"]
        command += ["--file-flush-interval-msec", "50"]
        with (self._path / "envoy.log").open("wb") as log:
            self._process = subprocess.Popen(command, cwd=self._path, stdout=log, stderr=log)
        self._admin = httpx.Client(trust_env=False, timeout=120, verify=False)
        try:
            self.admin_url = wait_for(self._ready, "Envoy to start")
            listener = self.admin("/listeners?format=json").json()["listener_statuses"][0]
        except BaseException:
            self._stop()
            raise
        self.port: int = listener["local_address"]["socket_address"]["port_value"]
        self.url = f"{self._scheme}://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.assert_healthy()
        finally:
            self._stop()

    def assert_healthy(self) -> None:
        log = self.log()
        if self._process.poll() is not None or "panicked" in log or "Function: proxy_" in log:
            raise EnvoyFailed(log)

    def admin(self, path: str) -> httpx.Response:
        return self._admin.get(self.admin_url + path)

    def log(self) -> str:
        return (self._path / "envoy.log").read_text(errors="replace")

    def access_log(self, request_id: str) -> Json:
        """The filter's fields for the request that was sent with this `x-request-id`."""

        def find() -> Json | None:
            lines = (self._path / "access.log").read_text().split("\n")[:-1]
            return next((entry for entry in map(json.loads, lines) if entry["id"] == request_id), None)

        return wait_for(find, "the access log")

    def _ready(self) -> str | None:
        self.assert_healthy()
        file = self._path / "admin"
        if not file.exists() or not (address := file.read_text()):
            return None
        try:
            return f"http://{address}" if self._admin.get(f"http://{address}/ready").is_success else None
        except httpx.TransportError:
            return None

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._admin.close()
        self._folder.cleanup()


def ext_authz() -> Json:
    """Asks the cluster `authz`, and keeps the `x-auth-*` headers of its answer as metadata."""
    service = {
        "server_uri": {"uri": "http://authz", "cluster": "authz", "timeout": "60s"},
        "authorization_response": {"dynamic_metadata_from_headers": {"patterns": [{"prefix": "x-auth-"}]}},
    }
    config = {"@type": TYPE + "filters.http.ext_authz.v3.ExtAuthz", "http_service": service}
    return {"name": "envoy.filters.http.ext_authz", "typed_config": config}


def mcp_route(cluster: str = "kb", path: str = "/v1/llmgw/mcp", rewritten: str = "/mcp") -> Json:
    values = {"authorization": "authorization", "x-llmgw-gateway": "gateway"}
    headers = [
        {"header": {"key": key, "value": f"%FILTER_STATE(wasm.llmgw.mcp.{name}:PLAIN)%"}}
        for key, name in values.items()
    ]
    route = {"cluster": cluster, "prefix_rewrite": rewritten}
    return {"match": {"path": path}, "route": route, "request_headers_to_add": headers}


def _address(port: int) -> Json:
    return {"socket_address": {"address": "127.0.0.1", "port_value": port}}


def _cluster(name: str, ports: int | list[int]) -> Json:
    ports = [ports] if isinstance(ports, int) else ports
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": _address(port)}} for port in ports]}]
    cluster: Json = {"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}}
    if len(ports) > 1:
        # As the shipped deployment treats replicas.
        cluster |= yaml.safe_load((ROOT / "deploy/compose/replicas.yaml").read_text())
        cluster["circuit_breakers"] = {"thresholds": [{"max_retries": 1024}]}
    return cluster


def wasm_filter(plugin: Json | str, env: Mapping[str, str], wasm: Path = WASM) -> Json:
    vm: Json = {"runtime": "envoy.wasm.runtime.v8", "code": {"local": {"filename": str(wasm)}}}
    if env:
        vm["environment_variables"] = {"key_values": dict(env)}
    text = plugin if isinstance(plugin, str) else json.dumps(plugin)
    configuration = {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": text}
    config = {"name": "llmgw", "vm_config": vm, "configuration": configuration}
    return {"name": "llmgw", "typed_config": {"@type": TYPE + "filters.http.wasm.v3.Wasm", "config": config}}


def _listener(
    filters: list[Json], routes: Sequence[Json], tls: Json | None, buffer_limit: int | None, access_log: Path
) -> Json:
    router = {"name": "router", "typed_config": {"@type": TYPE + "filters.http.router.v3.Router"}}
    route = {"match": {"prefix": "/"}, "route": {"cluster": "model", "timeout": "120s"}}
    fields = {name: f"%FILTER_STATE(wasm.llmgw.{name}:PLAIN)%" for name in LOG_FIELDS}
    logger = {
        "@type": TYPE + "access_loggers.file.v3.FileAccessLog",
        "path": str(access_log),
        "log_format": {"json_format": {"id": "%REQ(x-request-id)%", **fields}},
    }
    manager: Json = {
        "@type": TYPE + "filters.network.http_connection_manager.v3.HttpConnectionManager",
        "stat_prefix": "ingress",
        "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [*routes, route]}]},
        "http_filters": [*filters, router],
        "access_log": [{"name": "file", "typed_config": logger}],
    }
    chain: Json = {"filters": [{"name": "http", "typed_config": manager}]}
    listener: Json = {"name": "ingress", "address": _address(0), "filter_chains": [chain]}
    if tls:
        context = {"@type": TYPE + "transport_sockets.tls.v3.DownstreamTlsContext", **tls}
        chain["transport_socket"] = {"name": "tls", "typed_config": context}
    if buffer_limit:
        listener["per_connection_buffer_limit_bytes"] = buffer_limit
        manager["http2_protocol_options"] = {"initial_stream_window_size": max(buffer_limit, 65535)}
    return listener
