"""An Envoy with other filters around ours, and what a request through it must come to."""

import json
import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from harness import Envoy, Reply, scripted, wire
from harness.envoy import TYPE, WASM
from harness.gateway import CHAT, CONTEXT, PLUGIN, Gateway, chat
from processor import HEADER_SECONDS

MODULE = Path(os.environ.get("LLMGW_WASM", WASM))
OURS = "llmgw"
BUFFER = {
    "name": "envoy.filters.http.buffer",
    "typed_config": {"@type": TYPE + "filters.http.buffer.v3.Buffer", "max_request_bytes": 1 << 20},
}
UPLOADS = ("whole", "large", "chunked", "http2")


def route(cluster, filters, match=None, retries=1, **headers):
    """A route that turns these filters on. Without a cluster, it answers 404."""
    exact = [{"name": name, "string_match": {"exact": value}} for name, value in headers.items()]
    on = {"@type": "type.googleapis.com/envoy.config.route.v3.FilterConfig", "config": {}}
    action = {"cluster": cluster, "timeout": "20s"}
    if retries:
        action["retry_policy"] = {"retry_on": "5xx", "num_retries": retries}
    return {
        "match": {**(match or {"prefix": "/"}), "headers": exact},
        "typed_per_filter_config": dict.fromkeys(filters, on),
        **({"route": action} if cluster else {"direct_response": {"status": 404}}),
    }


class Chain(Envoy):
    """Only `routes` exist. Filters are off until a route turns them on, but for those in `always`.

    `upstream` is a filter on the cluster `model`.
    """

    def __init__(self, clusters, filters, routes, always=(), upstream=None):
        at = filters.index(OURS)
        super().__init__(PLUGIN, clusters, before=filters[:at], after=filters[at + 1 :], wasm=MODULE)
        resources = self._config["static_resources"]
        manager = resources["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
        manager["route_config"]["virtual_hosts"][0]["routes"] = routes
        *others, router = manager["http_filters"]
        manager["http_filters"] = [*(it | {"disabled": it["name"] not in always} for it in others), router]

        options = {"processor": {"explicit_http_config": {"http2_protocol_options": {}}}}
        if upstream:
            codec = {"@type": TYPE + "filters.http.upstream_codec.v3.UpstreamCodec"}
            options["model"] = {
                "explicit_http_config": {"http_protocol_options": {}},
                "http_filters": [upstream, {"name": "codec", "typed_config": codec}],
            }
        kind = "upstreams.http.v3.HttpProtocolOptions"
        for cluster in resources["clusters"]:
            if own := options.get(cluster["name"]):
                typed = {f"envoy.extensions.{kind}": {"@type": TYPE + kind, **own}}
                cluster["typed_extension_protocol_options"] = typed


@contextmanager
def running(servers, processor, *chain, **more):
    clusters = {name: getattr(servers, name).port for name in ("kb", "embeddings", "model")}
    with (
        Chain(clusters | {"processor": processor.port}, *chain, **more) as envoy,
        httpx.Client(base_url=envoy.url, trust_env=False, timeout=60) as client,
    ):
        yield Gateway(servers, envoy, client)


@dataclass
class Result:
    status: int
    headers: dict
    answer: bytes
    sent: dict
    attempts: int
    # Each request that reached the model server whole.
    received: list

    def assert_delivered(self):
        """Each attempt had the passages once, the salt and the rest of the body, and there was no other."""
        assert (self.status, self.headers.get("x-llmgw-retrieval")) == (200, "found"), self.answer
        assert b"Twenty" in self.answer
        assert len(self.received) == self.attempts
        edited = self.sent | {"messages": [{"role": "system", "content": CONTEXT}, *self.sent["messages"]]}
        for request in self.received:
            body = request.json
            assert body.pop("cache_salt", None) and body == edited
            assert "llmgw" not in str(request.headers)

    def assert_told(self):
        assert "x-llmgw-sources" not in self.headers
        if self.status == 200:
            assert self.headers["x-llmgw-retrieval"] == "skipped"
            assert len(self.received) == self.attempts
            # Behind a streaming processor, Envoy 1.36 ends a body that got away before sending any of it.
            assert all(it.body in (json.dumps(self.sent).encode(), b"") for it in self.received)
        else:
            assert self.status == 500
            assert json.loads(self.answer)["error"]["code"] in ("body_not_held", "filter_order")

    def assert_delivered_or_told(self):
        if self.headers.get("x-llmgw-retrieval") == "found":
            self.assert_delivered()
        else:
            self.assert_told()


def exchange(gateway, upload="whole", attempts=1, stream=False, path=CHAT, thinking=0.0, **headers):
    """One request. The model server fails all attempts but the last, each after `thinking` seconds."""
    gateway.reset()
    sent = chat(stream=stream, pad="x" * (300_000 if upload == "large" else 10), id=gateway.key[-8:])

    def received():
        return [it for it in gateway.started if it in gateway.model.requests]

    def embed(request):
        time.sleep(2 * HEADER_SECONDS)
        return scripted.embed(request)

    def generate(request):
        time.sleep(thinking)
        return Reply({}, 503) if len(received()) < attempts else scripted.model(request)

    gateway.embeddings.respond, gateway.model.respond = embed, generate

    body, headers, port = json.dumps(sent).encode(), gateway.headers(**headers), gateway.envoy.port
    if upload == "http2":
        answer = wire.http2(port, path, headers, body)
    elif upload == "chunked":
        answer = wire.http1(port, _slowly(wire.head(path, headers | {"transfer-encoding": "chunked"}), body))
    else:
        answer = wire.http1(port, [wire.head(path, headers | {"content-length": len(body)}) + body])
    gateway.envoy.assert_healthy()
    return Result(*answer, sent, attempts, received())


def _slowly(head, body):
    """The pieces come before and after a processor answers the headers."""
    yield head
    for piece in (body[:20], body[20:40], body[40:], b""):
        yield b"%x\r\n%s\r\n" % (len(piece), piece)
        time.sleep(0.6 * HEADER_SECONDS)
