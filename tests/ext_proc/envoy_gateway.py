"""What Envoy Gateway and Envoy AI Gateway would make of the shipped manifests.

No test runs their controllers. This follows their source: `internal/xds/translator/httpfilters.go` of
the first, and `internal/extensionserver/post_translate_modify.go` of the second.
"""

import yaml

from chains import BUFFER, OURS, route
from harness.envoy import ROOT

PREFIX = "envoy.filters.http."
DEFAULT_ORDER = ("jwt_authn", "buffer", "lua", "ext_proc", "wasm", "rbac", "local_ratelimit", "ratelimit")
AI = "ext_proc/aigateway"
AI_GOES_BEFORE = ("ext_proc", "wasm", "lua", "rbac", "local_ratelimit", "ratelimit")

PLAIN = ("envoy-gateway/policy.yaml", "envoy-gateway/gateway.yaml")
WITH_AI = ("envoy-gateway/policy.yaml", "ai-gateway/order.yaml", "ai-gateway/gateway.yaml")


def load(files):
    return [it for file in files for it in yaml.safe_load_all((ROOT / "envoy" / file).read_text())]


def of_kind(objects, kind):
    return [it for it in objects if it["kind"] == kind]


def order(objects, others=(), has_ai_routes=False):
    """The listener's filters by their short names, with `others` that a team has added."""
    [gateway] = of_kind(objects, "Gateway")
    name = gateway["spec"]["infrastructure"]["parametersRef"]["name"]
    [proxy] = [it for it in of_kind(objects, "EnvoyProxy") if it["metadata"]["name"] == name]
    buffers = any("requestBuffer" in it["spec"] for it in of_kind(objects, "BackendTrafficPolicy"))
    chain = [it for it in DEFAULT_ORDER if it in ("wasm", *others) or (it == "buffer" and buffers)]
    for move in proxy["spec"]["filterOrder"]:
        moved, mark = (it.removeprefix(PREFIX) for it in (move["name"], move.get("after") or move["before"]))
        if moved in chain and mark in chain:
            chain.remove(moved)
            chain.insert(chain.index(mark) + ("after" in move), moved)
    if has_ai_routes:
        first = next(at for at, it in enumerate(chain) if it in AI_GOES_BEFORE)
        chain.insert(max(first, chain.index("buffer") + 1 if buffers else 0), AI)
    return chain


def filters_on(objects, route_name):
    """The filters that the policies turn on for a route."""

    def applies(kind):
        targets = [target for it in of_kind(objects, kind) for target in it["spec"]["targetRefs"]]
        return any(it["kind"] == "Gateway" or it["name"] == route_name for it in targets)

    named = {OURS: "EnvoyExtensionPolicy", BUFFER["name"]: "BackendTrafficPolicy"}
    return [name for name, kind in named.items() if applies(kind)]


def routes(objects):
    """Envoy's routes for the HTTPRoutes, the more specific first."""
    found = []
    for it in of_kind(objects, "HTTPRoute"):
        for rule in it["spec"]["rules"]:
            cluster = None
            for backend in rule.get("backendRefs", ()):
                cluster = "kb" if backend["name"] == "llmgw-kb" else "model"
            for match in rule["matches"]:
                path = {"path" if match["path"]["type"] == "Exact" else "prefix": match["path"]["value"]}
                headers = {header["name"]: header["value"] for header in match.get("headers", ())}
                found.append(route(cluster, filters_on(objects, it["metadata"]["name"]), path, **headers))
                for change in rule.get("filters", ()):
                    _apply(change, found[-1])
    return sorted(found, key=lambda it: ("prefix" in it["match"], -len(it["match"]["headers"])))


def _apply(change, to):
    if change["type"] == "URLRewrite":
        to["route"]["prefix_rewrite"] = change["urlRewrite"]["path"]["replaceFullPath"]
    if change["type"] == "RequestHeaderModifier":
        headers = [{"key": it["name"], "value": it["value"]} for it in change["requestHeaderModifier"]["set"]]
        overwrite = {"append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}
        to["request_headers_to_add"] = [{"header": it, **overwrite} for it in headers]
