"""The gateway secret and the salt's are changed in a running Envoy, under load."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from harness import Envoy, Reply, Request, wait_for
from harness.envoy import TYPE, wasm_filter
from harness.gateway import CHAT, PLUGIN, Servers, chat
from harness.identity import bearer, jwt_authn
from harness.scripted import Json, error

CONFIG = {
    **PLUGIN,
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "identity": {"jwt": {"payload_key": "user"}},
    "salt": {"secret_env": "SALT"},
    "upstream": {"key_env": "MODEL_KEY"},
    "admit": "known",
}
CLIENTS = 6


class Updated(Envoy):
    """Takes the filter's configuration from a file that it watches, as it would from a control plane."""

    def __init__(self, clusters: dict[str, int], file: Path) -> None:
        super().__init__(CONFIG, clusters, before=[jwt_authn()], workers=2)
        self._file = file
        self._config["node"] = {"id": "gateway", "cluster": "gateways"}
        config: Json = self._config
        [chain] = config["static_resources"]["listeners"][0]["filter_chains"]
        source = {"path_config_source": {"path": str(file)}, "resource_api_version": "V3"}
        discovery = {"config_source": source, "type_urls": [TYPE + "filters.http.wasm.v3.Wasm"]}
        chain["filters"][0]["typed_config"]["http_filters"][1] = {
            "name": "llmgw",
            "config_discovery": discovery,
        }
        self.use("1")

    def use(self, version: str) -> None:
        env = {"GATEWAY": f"gateway-{version}", "SALT": f"salt-{version}", "MODEL_KEY": "sk-model"}
        resource = wasm_filter(CONFIG, env)
        # Envoy 1.36 would keep the old VM, and its environment, if nothing else about it changed.
        text = {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": version}
        resource["typed_config"]["config"]["vm_config"]["configuration"] = text
        resource["@type"] = "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig"
        new = self._file.with_suffix(".new")
        new.write_text(json.dumps({"version_info": version, "resources": [resource]}))
        new.replace(self._file)


@pytest.mark.parametrize("key", [{}, {"x-llmgw-key": "llmgw_ui"}], ids=["identities", "users of a key"])
def test_a_rotation_fails_no_request(servers: Servers, tmp_path: Path, key: dict[str, str]) -> None:
    accepted, done, ends = {"gateway-1"}, threading.Event(), []

    def secret(call: Request) -> str:
        return str(call.headers["x-llmgw-gateway"] or call.headers["authorization"].removeprefix("Bearer "))

    def serve(call: Request) -> Reply:
        return servers.kb.answer(call) if secret(call) in accepted else error(401, "untrusted_gateway")

    def client(n: int) -> None:
        headers = {**key, "authorization": bearer(sub=f"user{n}"), "x-llmgw-knowledge": "hr" * (n % 2)}
        with httpx.Client(base_url=envoy.url, headers=headers, trust_env=False, timeout=120) as http:
            while not done.is_set():
                response = http.post(CHAT, json=chat())
                ends.append((response.status_code, response.headers.get("x-llmgw-retrieval")))

    def more(count: int) -> None:
        start = len(ends)
        wait_for(lambda: len(ends) >= start + count, "more answers")

    def is_only_in_use(name: str) -> bool:
        return {secret(call) for call in servers.kb.requests[-10 * CLIENTS :]} == {name}

    servers.reset()
    servers.kb.respond = serve
    clusters = {name: getattr(servers, name).port for name in ("kb", "embeddings", "model")}
    with Updated(clusters, tmp_path / "filter.json") as envoy, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, n) for n in range(CLIENTS)]
        try:
            more(60)
            for old, new in ("12", "23"):
                accepted.add(f"gateway-{new}")
                envoy.use(new)
                wait_for(lambda new=new: is_only_in_use(f"gateway-{new}"), "the new secret")  # type: ignore[misc]
                accepted.remove(f"gateway-{old}")
                more(60)
        finally:
            done.set()
        for it in clients:
            it.result()
    print(len(ends), "requests")
    assert set(ends) == {(200, "found")}
    assert len({request.json["cache_salt"] for request in servers.model.requests}) == 3
    assert {request.headers["authorization"] for request in servers.model.requests} == {"Bearer sk-model"}
