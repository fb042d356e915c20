"""The filter chains of the shipped manifests, in a real Envoy with stand-ins for the meshes' processors."""

from contextlib import contextmanager

import pytest

import envoy_gateway
from chains import BUFFER, OURS, UPLOADS, exchange, route, running
from envoy_gateway import AI, PLAIN, PREFIX, WITH_AI, filters_on, load, of_kind, order
from processor import DUPLEX, MODEL_HEADER, ext_proc

BY_MODEL = {MODEL_HEADER: "m"}
PICKER = ext_proc("picker", DUPLEX, "router")
BODY_ROUTER = ext_proc("body-router", DUPLEX, "router")


@contextmanager
def ai_gateway(servers, processor, objects, others=(), pool=False, off=()):
    """The AI gateway's route for a model, behind the 404 route that a request matches at first."""
    made = {
        "wasm": OURS,
        "buffer": BUFFER,
        "ext_proc": ext_proc("guardrail", "STREAMED"),
        AI: ext_proc(PREFIX + AI, "BUFFERED", "keeper"),
    }
    # An endpoint picker goes last.
    filters = [made[name] for name in order(objects, others, has_ai_routes=True)] + [PICKER] * pool
    on = [it for it in filters_on(objects, "generated") if it not in off] + [PREFIX + AI]
    own = [it for it in objects if it["kind"] != "HTTPRoute" or it["metadata"]["name"] == "llmgw-mcp"]
    routes = [*envoy_gateway.routes(own), route("model", on, **BY_MODEL), route(None, on)]
    replayer = ext_proc("replayer", "NONE", "replayer")
    with running(
        servers, processor, filters, routes, always=["picker", "guardrail"], upstream=replayer
    ) as it:
        yield it


@pytest.mark.parametrize(
    "variant",
    [{}, {"others": ["ext_proc"], "pool": True}, {"off": [BUFFER["name"]]}],
    ids=["alone", "with a guardrail and a pool", "where a route's own policy turns the buffer off"],
)
def test_behind_the_ai_gateway_a_retry_or_a_stream_keeps_the_passages(servers, processor, variant):
    with ai_gateway(servers, processor, load(WITH_AI), **variant) as gateway:
        for upload in UPLOADS:
            for how in ({}, {"attempts": 2}, {"stream": True, "knowledge": None}):
                exchange(gateway, upload, **how).assert_delivered()


def test_behind_the_ai_gateway_the_filters_own_routes_and_refusals_work(servers, processor):
    with ai_gateway(servers, processor, load(WITH_AI)) as gateway:
        source = {"source": gateway.ask().headers["x-llmgw-sources"]}
        passage = gateway.client.get("/v1/llmgw/passage", params=source, headers=gateway.headers())
        assert "Leave is 20 days." in passage.text

        assert gateway.ask({"jsonrpc": "2.0"}, path="/v1/llmgw/mcp").is_success
        call = gateway.kb.requests[-1]
        assert (call.path, call.headers["authorization"]) == ("/mcp", f"Bearer {gateway.key}")
        assert "x-llmgw-gateway" not in call.headers

        assert gateway.reset().ask(authorization=None).status_code == 401
        assert gateway.started == []


def test_in_the_ai_gateways_own_order_the_client_is_told(servers, processor):
    assert order(load(PLAIN), has_ai_routes=True) == [AI, "wasm"]
    with ai_gateway(servers, processor, load(PLAIN)) as gateway:
        for knowledge in ("handbook", None):
            for how in ({"attempts": 2}, {"stream": True}):
                exchange(gateway, knowledge=knowledge, **how).assert_told()


def test_the_shipped_orders_among_all_other_filters():
    others = ("jwt_authn", "lua", "ext_proc", "rbac", "local_ratelimit", "ratelimit")
    assert order(load(PLAIN), others) == [*others, "wasm"]
    # Limits on tokens and rules for a model need the header that the AI gateway sets.
    assert order(load(WITH_AI), others, has_ai_routes=True) == [
        "jwt_authn",
        "wasm",
        "buffer",
        AI,
        *others[1:],
    ]


def team_route(name, path, **headers):
    matched = [{"name": name, "value": value} for name, value in headers.items()]
    match = {"path": {"type": "Exact", "value": path}, "headers": matched}
    rule = {"matches": [match], "backendRefs": [{"name": "model-server"}]}
    return {"kind": "HTTPRoute", "metadata": {"name": name}, "spec": {"rules": [rule]}}


@pytest.mark.parametrize("without", [None, "the Gateway as target", "the 404 route"])
def test_on_envoy_gateway_no_route_bypasses_the_filter(servers, processor, without):
    """Each precaution is also left out, to show that it is what keeps the key from the model server."""
    added, routed_by_body = "/added/v1/chat/completions", "/routed/v1/chat/completions"
    objects = [*load(PLAIN), team_route("added", added), team_route("routed", routed_by_body, **BY_MODEL)]
    if without == "the Gateway as target":
        [policy] = of_kind(objects, "EnvoyExtensionPolicy")
        policy["spec"]["targetRefs"] = [{"kind": "HTTPRoute", "name": "llm"}]
    if without == "the 404 route":
        objects = [it for it in objects if it["metadata"]["name"] != "llmgw-not-found"]
    bypassed = {"the Gateway as target": [added, routed_by_body], "the 404 route": [routed_by_body]}

    routes = envoy_gateway.routes(objects)
    with running(servers, processor, [BODY_ROUTER, OURS], routes, always=["body-router"]) as gateway:
        for path in ("/v1/chat/completions", added, routed_by_body):
            result = exchange(gateway, path=path)
            if path in bypassed.get(without, ()):
                assert gateway.key in result.received[0].headers["authorization"]
            else:
                result.assert_delivered()
        assert exchange(gateway, path="/invocations", knowledge=None).status == 404


def test_on_istio_the_filter_sits_between_a_body_router_and_the_endpoint_picker(servers, processor):
    objects = load(["istio/plugin.yaml", "inference-extension/istio.yaml"])
    [plugin], [pods] = of_kind(objects, "WasmPlugin"), of_kind(objects, "Gateway")
    # Selected by its pods' labels and with no phase, a plugin is on every route, right before the picker.
    assert plugin["spec"]["selector"]["matchLabels"] == pods["spec"]["infrastructure"]["labels"]
    assert not {"phase", "match"} & set(plugin["spec"])

    filters, routes = [BODY_ROUTER, OURS, PICKER], [route("model", [], **BY_MODEL)]
    with running(servers, processor, filters, routes, always=["body-router", OURS, "picker"]) as gateway:
        for upload in UPLOADS:
            exchange(gateway, upload, attempts=2, stream=True).assert_delivered()
            assert b"Leave is 20 days." in processor.bodies[-1]
