"""The configurations of the proxies that are compared."""

import json
from collections.abc import Mapping
from pathlib import Path

from bench.filter.workload import KB, MB, Json

TYPE = "type.googleapis.com/envoy.extensions."
BUFFER_BYTES = 16 * MB
# Known windows, as in the shipped envoy.yaml. A body fits a narrow one only by the token estimate.
WIDE = "wide"
WINDOWS = {WIDE: BUFFER_BYTES, f"narrow-{64 * KB}": 48 * KB, f"narrow-{MB}": 768 * KB}
LITELLM_KEY = "sk-bench"


def plugin(placement: str = "system", retrieval: str = "kb") -> str:
    return json.dumps(
        {
            "retrieval": {"cluster": retrieval},
            "embeddings": {"cluster": "embeddings"},
            "placement": placement,
            "salt": {"secret_env": "SALT"},
            "models": {model: {"context_length": tokens} for model, tokens in WINDOWS.items()},
            "max_body_bytes": BUFFER_BYTES,
            "timeout_ms": 60_000,
            "default_timeout_ms": 60_000,
        }
    )


def listener(name: str, port: int, module: Path | None, configuration: str) -> Json:
    """With no access log or other filter: they would add to both sides of a ratio, and so flatter it."""
    filters = [{"name": "router", "typed_config": {"@type": f"{TYPE}filters.http.router.v3.Router"}}]
    if module:
        wasm = {
            "name": name,
            "configuration": {
                "@type": "type.googleapis.com/google.protobuf.StringValue",
                "value": configuration,
            },
            "vm_config": {
                "vm_id": name,
                "runtime": "envoy.wasm.runtime.v8",
                "code": {"local": {"filename": str(module)}},
                "environment_variables": {"key_values": {"SALT": "s" * 64}},
            },
        }
        filters.insert(
            0, {"name": name, "typed_config": {"@type": f"{TYPE}filters.http.wasm.v3.Wasm", "config": wasm}}
        )
    routes = [{"match": {"prefix": "/"}, "route": {"cluster": "model", "timeout": "60s"}}]
    manager = {
        "@type": f"{TYPE}filters.network.http_connection_manager.v3.HttpConnectionManager",
        "stat_prefix": name,
        "http_filters": filters,
        "route_config": {"virtual_hosts": [{"name": name, "domains": ["*"], "routes": routes}]},
    }
    return {
        "name": name,
        "address": _loopback(port),
        "per_connection_buffer_limit_bytes": BUFFER_BYTES,
        "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}],
    }


def envoy(admin_port: int, listeners: list[Json], cluster_ports: Mapping[str, int]) -> Json:
    clusters = []
    for name, port in cluster_ports.items():
        endpoints = [{"lb_endpoints": [{"endpoint": {"address": _loopback(port)}}]}]
        clusters.append({"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}})
    resources = {"listeners": listeners, "clusters": clusters}
    return {"admin": {"address": _loopback(admin_port)}, "static_resources": resources}


def _loopback(port: int) -> Json:
    return {"socket_address": {"address": "127.0.0.1", "port_value": port}}


def litellm(stubs_url: str) -> Json:
    """No database, callbacks or logging. Its vector store embeds for it, so it makes one call fewer."""
    model = {
        "model": "openai/m",
        "api_base": f"{stubs_url}/v1",
        "api_key": "none",
        "vector_store_ids": ["handbook"],
    }
    store = {
        "vector_store_id": "handbook",
        "custom_llm_provider": "pg_vector",
        "api_base": stubs_url,
        "api_key": "none",
    }
    return {
        "model_list": [{"model_name": WIDE, "litellm_params": model}],
        "vector_store_registry": [{"vector_store_name": "handbook", "litellm_params": store}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": LITELLM_KEY},
    }
