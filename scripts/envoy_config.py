"""Adapts envoy/envoy.yaml to the addresses of one run, and leaves the rest as shipped."""

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import yaml

from cache import DIST, ROOT, Failure

Json = dict[str, Any]
CHAT_KEY_ENV = "LLMGW_CHAT_KEY"
TLS_CONTEXT = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext"
CA_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


def api_base(url: str) -> SplitResult:
    """The address of an OpenAI-compatible API, given with or without its `/v1`."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.username or parts.query:
        raise Failure("A model server's URL looks like http://HOST:PORT/v1, with no password or query.")
    return parts._replace(path=parts.path.rstrip("/") or "/v1")


class EnvoyConfig:
    def __init__(self, *, port: int, admin_port: int, kb_port: int, chat_url: str) -> None:
        self.bootstrap: Json = yaml.safe_load((ROOT / "envoy/envoy.yaml").read_text())
        listener = self.bootstrap["static_resources"]["listeners"][0]
        self._manager = listener["filter_chains"][0]["filters"][0]["typed_config"]
        self._wasm = _named(self._manager["http_filters"], "llmgw")["typed_config"]["config"]

        self._wasm["vm_config"]["code"]["local"]["filename"] = str(DIST / "llmgw-rag.wasm")
        listener["address"]["socket_address"]["port_value"] = port
        self.bootstrap["admin"]["address"]["socket_address"]["port_value"] = admin_port
        self.point("kb", "127.0.0.1", kb_port)
        self.point("embeddings", "127.0.0.1", kb_port)
        self._use_model_server(api_base(chat_url))

    def point(self, cluster: str, host: str, port: int) -> None:
        endpoint = self._cluster(cluster)["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]
        endpoint["address"]["socket_address"] = {"address": host, "port_value": port}

    @contextmanager
    def plugin(self) -> Iterator[Json]:
        """The plugin configuration, to be changed in place."""
        plugin = json.loads(self._wasm["configuration"]["value"])
        yield plugin
        self._wasm["configuration"]["value"] = json.dumps(plugin)

    def send_model_server_key(self) -> None:
        self._wasm["vm_config"]["environment_variables"]["host_env_keys"].append(CHAT_KEY_ENV)
        with self.plugin() as plugin:
            plugin["upstream"] = {"key_env": CHAT_KEY_ENV}

    def _cluster(self, name: str) -> Json:
        return _named(self.bootstrap["static_resources"]["clusters"], name)

    def _use_model_server(self, url: SplitResult) -> None:
        host = url.hostname or ""
        self.point("chat", host, url.port or (443 if url.scheme == "https" else 80))
        route = _named(self._manager["route_config"]["virtual_hosts"][0]["routes"], "api")["route"]
        del route["auto_host_rewrite"]
        route["host_rewrite_literal"] = url.netloc
        if url.path != "/v1":
            route["regex_rewrite"] = {"pattern": {"regex": "^/v1"}, "substitution": url.path}
        if url.scheme == "https":
            self._cluster("chat")["transport_socket"] = {"name": "tls", "typed_config": _verified_tls(host)}
        with self.plugin() as plugin:
            plugin["discover_models"].update(authority=url.netloc, path=f"{url.path}/models")


def _named(items: list[Json], name: str) -> Json:
    return next(item for item in items if item["name"] == name)


def _verified_tls(host: str) -> Json:
    bundles = (ssl.get_default_verify_paths().cafile, *CA_BUNDLES)
    bundle = next((file for file in bundles if file and Path(file).exists()), None)
    if not bundle:
        raise Failure("No CA certificates were found for https. Name a bundle in SSL_CERT_FILE.")
    names = [{"san_type": kind, "matcher": {"exact": host}} for kind in ("DNS", "IP_ADDRESS")]
    validation = {"trusted_ca": {"filename": bundle}, "match_typed_subject_alt_names": names}
    return {"@type": TLS_CONTEXT, "sni": host, "common_tls_context": {"validation_context": validation}}
