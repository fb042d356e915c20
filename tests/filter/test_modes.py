"""Shadow mode, the percentage, and settings for a route or a model."""

import json
import re
import threading
from collections.abc import Iterator
from typing import Any

import pytest

from harness import Reply, Request
from harness.envoy import ROOT
from harness.gateway import CHAT, CONTEXT, Gateway, Servers, assert_error, chat, padded
from harness.identity import bearer, jwt_authn
from harness.scripted import UNRELATED, Json, embed, error

ROUTES = ["shadow", "off", "p0", "p20", "p60", "team/a", "hasty"]
OVERRIDES: list[Json] = [
    {"routes": ["shadow"], "mode": "shadow"},
    {"routes": ["off"], "mode": "off"},
    *({"routes": [f"p{percent}"], "percent": percent} for percent in (0, 20, 60)),
    {"routes": ["team/*"], "instruction": "Team.", "nothing_found": "None.", "follow_ups": True},
    {"routes": ["hasty"], "timeout_ms": 50, "default_timeout_ms": 50},
    {"models": ["gemma*", "phi"], "placement": "question", "sources": "body"},
    {"routes": ["team/a"], "models": ["phi"], "instruction": "Phi."},
    {"routes": ["team/a"], "models": ["quick"], "timeout_ms": 1},
    {"routes": ["team/a"], "models": ["coder"], "mode": "off"},
    {"routes": ["team/a"], "models": ["new"], "mode": "shadow"},
    {"routes": ["off"], "models": ["pilot"], "mode": "on"},
]
SENT = b'{ "cache_salt":"mine", "model":"m", "messages":[{"role":"user","content":"Leave?"}] }'


@pytest.fixture(scope="module")
def shared_routed(servers: Servers) -> Iterator[Gateway]:
    plugin = {
        "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
        "identity": {"jwt": {"payload_key": "user"}},
        "models": {"tiny": {"context_length": 10}},
        "max_body_bytes": 65536,
        "overrides": OVERRIDES,
    }
    routes = [{"name": it, "match": {"prefix": f"/{it}/"}, "route": {"cluster": "model"}} for it in ROUTES]
    with servers.gateway(plugin, env={"GATEWAY": "secret"}, before=[jwt_authn()], routes=routes) as gateway:
        yield gateway


@pytest.fixture
def routed(shared_routed: Gateway) -> Gateway:
    return shared_routed.reset()


def result(gateway: Gateway, route: str, body: Any = None, knowledge: str | None = None, **more: Any) -> Any:
    response = gateway.ask(body, knowledge, f"/{route}{CHAT}", **more)
    assert response.status_code == 200
    assert "llmgw" not in str(gateway.model.requests[-1].headers)
    return response.headers.get("x-llmgw-retrieval")


def count(gateway: Gateway, outcome: str) -> int:
    return int(gateway.envoy.admin(f"/stats?filter=llmgw_retrievals_{outcome}_total").text.split()[-1])


def test_in_shadow_the_search_is_logged_and_the_model_gets_the_request_as_sent(routed: Gateway) -> None:
    before = [count(routed, it) for it in ("shadow_found", "found")]
    response = routed.ask(SENT, None, f"/shadow{CHAT}", x_request_id="shadow", x_llmgw_sources="body")
    assert [it for it in response.headers.items() if "llmgw" in it[0]] == [("x-llmgw-retrieval", "shadow")]
    assert "handbook.md" not in response.text
    [request] = routed.model.requests
    assert (request.body, request.headers["content-length"]) == (SENT, str(len(SENT)))
    assert "llmgw" not in str(request.headers) and request.headers["accept-encoding"] != "identity"
    assert routed.searched["shadow"] is True
    entry = routed.envoy.access_log("shadow")
    assert (entry["result"], entry["sources"], entry["collections"]) == (
        "shadow-found",
        "handbook.md#0",
        "c1",
    )
    assert [count(routed, it) for it in ("shadow_found", "found")] == [before[0] + 1, before[1]]


@pytest.mark.parametrize(
    ("outcome", "reply", "body", "headers"),
    [
        ("nothing", Reply({"collections": ["c1"], "passages": []}), SENT, {}),
        ("unrelated", UNRELATED, SENT, {}),
        ("no_room", None, json.dumps(chat(model="tiny")).encode(), {}),
        ("skipped", error(400, "invalid_filter"), SENT, {"x_llmgw_knowledge_filter": "{"}),
        ("skipped", None, SENT, {"x_llmgw_knowledge_filter": "x" * 5000}),
        ("skipped", error(500, "oops"), SENT, {}),
        ("skipped", None, b"{", {}),
        pytest.param("skipped", None, padded(70_000), {}, id="too large"),
    ],
)
def test_shadow_refuses_nothing(
    routed: Gateway, outcome: str, reply: Any, body: bytes, headers: Json
) -> None:
    routed.kb.replies["search"] = reply
    before = count(routed, f"shadow_{outcome}"), count(routed, outcome)
    assert result(routed, "shadow", body, **headers) == "shadow"
    assert routed.model.requests[0].body == body
    assert (count(routed, f"shadow_{outcome}") - 1, count(routed, outcome)) == before


def test_a_stored_step_gets_no_salt_in_shadow(routed: Gateway) -> None:
    routed.kb.replies["search"] = UNRELATED
    for body in ({"previous_response_id": "r", "input": it} for it in ([], "Thanks")):
        routed.ask(body, None, "/shadow/v1/responses")
        assert routed.forwarded == body


@pytest.mark.parametrize("route", ["shadow", "off", "p0"])
def test_named_collections_work_in_every_mode(routed: Gateway, route: str) -> None:
    assert result(routed, route, knowledge="handbook") == "found"
    assert "shadow" not in routed.searched


def test_a_caller_who_is_left_out_costs_no_call(routed: Gateway) -> None:
    before = count(routed, "left_out")
    assert result(routed, "p0", SENT, x_llmgw_knowledge_filter="x" * 5000) is None
    assert (routed.model.requests[0].body, routed.kb.requests) == (SENT, [])
    assert count(routed, "left_out") == before + 1


def test_the_percentage_is_stable_and_raising_it_only_adds_callers(routed: Gateway) -> None:
    def chosen(route: str) -> set[int]:
        return {n for n in range(100) if result(routed, route, authorization=f"Bearer llmgw_{n}")}

    few, many = chosen("p20"), chosen("p60")
    assert few == chosen("p20") and few < many
    assert 10 <= len(few) <= 30 and 48 <= len(many) <= 72


def test_a_person_is_in_or_out_whatever_their_groups_and_their_ui(routed: Gateway) -> None:
    def chosen(key: str | None, group: str) -> set[int]:
        tokens = {n: bearer(sub=f"user{n}", groups=[group]) for n in range(20)}
        return {n for n, it in tokens.items() if result(routed, "p60", authorization=it, x_llmgw_key=key)}

    people = chosen("llmgw_ui", "hr")
    assert 0 < len(people) < 20
    assert people == chosen("llmgw_other", "it") == chosen(None, "ops")


def test_a_route_has_its_own_texts_and_follow_ups(routed: Gateway) -> None:
    turns = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]
    for route, start in (("team/a", "Team."), ("other", CONTEXT)):
        result(routed, route, {"messages": turns})
        assert routed.forwarded["messages"][0]["content"].startswith(start)
        assert ("conversation" in routed.searched) == (route == "team/a")
    routed.kb.passages = []
    result(routed, "team/a")
    assert routed.forwarded["messages"][0]["content"] == "None."


@pytest.mark.parametrize(("model", "instruction"), [("gemma-3", "Team."), ("phi", "Phi."), ("phi-4", None)])
def test_a_model_has_its_own_placement_and_citations(routed: Gateway, model: str, instruction: Any) -> None:
    response = routed.ask(chat("q", model=model), None, f"/team/a{CHAT}")
    first = routed.forwarded["messages"][0]
    assert first["content"].startswith(f"q\n\n{instruction}" if instruction else "Team.")
    assert ("handbook.md" in response.text) == bool(instruction)
    assert "handbook.md" not in routed.ask(chat(model=model), x_llmgw_sources="header").text


@pytest.mark.parametrize(
    ("route", "model", "expected"),
    [("team/a", "coder", None), ("team/a", "new", "shadow"), ("off", "pilot", "found"), ("off", "m", None)],
)
def test_a_model_has_its_own_mode(routed: Gateway, route: str, model: str, expected: Any) -> None:
    assert result(routed, route, chat(model=model)) == expected
    assert (routed.forwarded == chat(model=model)) == (expected != "found")
    assert len(routed.kb.calls("search")) == (expected is not None)


def test_the_manuals_overrides_do_what_it_says(servers: Servers) -> None:
    [example] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/rollout.md").read_text(), re.S)
    plugin = json.loads(example)
    plugin["overrides"].append({"default_timeout_ms": 60_000})
    route = {"name": "support", "match": {"prefix": "/support/"}, "route": {"cluster": "model"}}
    with servers.gateway(plugin, routes=[route]) as gateway:
        asked = [("other", "m"), ("support", "coder"), ("support", "google/gemma-2-9b")]
        assert [result(gateway, it, chat(model=model)) for it, model in asked] == ["shadow", None, "found"]
        assert [message["role"] for message in gateway.forwarded["messages"]] == ["user"]


@pytest.mark.parametrize(("route", "model"), [("hasty", "m"), ("team/a", "quick")])
def test_a_route_or_a_model_has_its_own_timeout(routed: Gateway, route: str, model: str) -> None:
    released = threading.Event()

    def stall(request: Request) -> Reply:
        # Within the plugin's own timeout.
        released.wait(20)
        return embed(request)

    routed.embeddings.respond = stall
    response = routed.ask(chat(model=model), path=f"/{route}{CHAT}")
    released.set()
    assert_error(response, 504, "server_error", "callout_timeout")


@pytest.mark.parametrize("reply", [error(401, "invalid_api_key"), error(403, "not_a_member")])
def test_an_unknown_caller_is_not_counted_as_skipped(routed: Gateway, reply: Reply) -> None:
    routed.kb.replies["resolve"] = reply
    before = count(routed, "unknown_caller"), count(routed, "skipped")
    assert [result(routed, "any") for _ in range(2)] == ["skipped"] * 2
    assert (count(routed, "unknown_caller") - 2, count(routed, "skipped")) == before
