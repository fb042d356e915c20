"""Restarts, shutdown, metrics, and the published descriptions."""

import json
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Event

import pytest

from harness import wait_for
from harness.envoy import ROOT
from harness.kb import Kb, count_words, inputs, route
from harness.postgres import sql


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_everything_survives_a_restart(remote, how):
    key, revoked = remote.key("acme"), remote.key("acme")
    for version in range(4):
        for name in "abc":
            remote.put("acme/docs", name, f"Text {name} in version {version}.", land=name)
    remote("document", "remove", "acme/docs", "b")
    remote("default", "set", "acme", "docs")
    remote("key", "revoke", revoked)
    question = {"question": "text c", "filter": '{"land": {"$ne": "x"}}'}
    before = remote.http("POST", "/v1/query", question, key).json()
    assert [hit["text"] for hit in before["hits"]] == ["Text c in version 3.", "Text a in version 3."]
    remote.stop(how)
    remote.start()
    assert remote.http("POST", "/v1/query", question, key).json() == before
    assert remote.http("POST", "/v1/query", question, revoked).status_code == 401


def second_service(kb):
    command = [*kb.serve, "--listen", "127.0.0.1:0"]
    done = subprocess.run(command, env=kb.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    return done.stderr


def test_a_second_process_on_the_same_data_is_refused(tmp_path):
    with Kb(tmp_path) as kb:
        assert "another llmgw-kb is already serving" in second_service(kb)


def test_data_of_a_newer_release_is_refused(remote):
    remote.stop()
    if remote.database:
        sql(remote.database, "INSERT INTO llmgw_migrations VALUES (99)")
    else:
        with closing(sqlite3.connect(remote.data / "llmgw.sqlite")) as database:
            database.execute("PRAGMA user_version = 99")
    assert "schema version 99 is newer" in second_service(remote)


def test_shutdown_fails_readiness_first_and_finishes_open_requests(remote, server):
    remote.restart("--drain-seconds", "5")
    assert remote.http("GET", "/readyz", key="").status_code == 200
    release = Event()
    server.respond = lambda request: release.wait(60) and count_words(request)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(remote.put, "acme/docs", "a", "Text.")
        wait_for(lambda: server.requests, "the write to begin")
        remote.process.terminate()
        wait_for(lambda: remote.http("GET", "/readyz", key="").status_code == 503, "readiness to fail")
        assert remote.http("GET", "/healthz", key="").status_code == 200
        wait_for(lambda: "cannot reach" in remote.run("scope", "list").stderr, "the listener to close")
        release.set()
        assert writing.result().status_code == 200
    assert remote.process.wait() == 0
    remote.start()
    assert remote.names("acme/docs") == ["a"]


def test_searches_past_the_limit_are_shed_but_not_for_a_stalled_ingest_or_another_tenants_flood(
    remote, server
):
    remote.restart("--max-searches", "2")
    remote.put("acme/docs", "a", "Text.")
    flooder, neighbour = (
        remote.key("acme"),
        remote.key(remote.collection(model="words", b="Text.").split("/")[0]),
    )
    release = Event()
    server.respond = lambda it: (it.json["input"] == ["quick"] or release.wait(60)) and count_words(it)

    def ask(question, key=flooder):
        return remote.http("POST", "/v1/query", {"collections": ["docs"], "question": question}, key)

    with ThreadPoolExecutor(50) as pool, ExitStack() as on_failure:
        on_failure.callback(release.set)
        writes = [pool.submit(remote.put, "acme/docs", f"{n}", f"Stalled {n}.") for n in range(40)]
        wait_for(lambda: any("Stalled" in text for text in inputs(server)), "the ingest to stall")
        assert ask("quick").json()["hits"][0]["document"] == "a"
        slow = [pool.submit(ask, "slow") for _ in range(2)]
        wait_for(lambda: sum(it.json["input"] == ["slow"] for it in server.requests) == 2, "two searches")
        shed = ask("quick")
        assert (shed.status_code, shed.headers["retry-after"]) == (503, "1")
        assert shed.json()["error"]["code"] == "overloaded"
        assert ask("quick", neighbour).json()["hits"][0]["document"] == "b"
        assert [remote.http("GET", path).status_code for path in ("/readyz", route("acme/docs"))] == [
            200,
            200,
        ]
        release.set()
        assert {it.result().status_code for it in writes + slow} == {200}
    assert ask("quick").status_code == 200


@pytest.mark.parametrize(("level", "is_shown"), [("info", True), ("warn", False)])
def test_the_log_can_be_json_and_keeps_to_its_level(tmp_path, level, is_shown):
    flags = ("--log-format", "json", "--log-level", level)
    with Kb(tmp_path, *flags, env={"LLMGW_KB_GATEWAY_SECRET": "short"}) as kb:
        kb.stop()
    levels = {it["message"]: it["level"] for it in map(json.loads, kb.log().splitlines())}
    assert levels["a secret of fewer than 16 characters can be guessed"] == "WARN"
    assert ("shutting down" in levels, f"listening on {kb.url}" in levels) == (is_shown, True)


def test_metrics_count_requests_and_steps_without_naming_tenants(remote):
    remote.put("acme/docs", "a", "Text.")
    remote.found("acme/docs", "text")
    remote.refusal("search", "acme/missing", "text")
    for name in [
        'requests_total{route="/v1/query",status="200"}',
        'requests_total{route="/v1/query",status="404"}',
        'request_duration_seconds_count{route="/v1/collections/{collection}/document"}',
        'step_duration_seconds_count{step="search"}',
        "embedded_passages_total",
    ]:
        assert remote.metric(f"llmgw_kb_{name}") == 1, name
    assert "acme" not in remote.http("GET", "/metrics").text


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/v1/query", b"{", 400, "EOF"),
        ("POST", "/v1/query", b'{"question": "q", "filters": "{}"}', 400, "unknown field `filters`"),
        ("POST", "/v1/query", b'{"question": " "}', 400, "empty"),
        ("POST", "/v1/resolve", json.dumps({"collections": ["docs"] * 33}).encode(), 400, "at most 32"),
        ("PUT", "/v1/collections/docs/file", b"x", 400, "missing field `name`"),
        ("PUT", "/v1/collections/docs/document?name=a", b'{"sections": [{"text": " "}]}', 422, "no text"),
        (
            "PUT",
            "/v1/collections/docs/document?name=a",
            rb'{"sections": [], "metadata": {"a": "\u0000"}}',
            400,
            "NUL",
        ),
        ("GET", "/v1/collections/docs/document?name=%00", b"", 400, "NUL"),
        ("GET", "/v1/query", b"", 405, "another method"),
        ("GET", "/v2", b"", 404, "no such route"),
    ],
)
def test_a_bad_request_gets_a_json_error_that_names_its_cause(remote, method, path, body, status, cause):
    answer = remote.http(method, path, content=body)
    assert (answer.status_code, cause in answer.json()["error"]["message"]) == (status, True), answer.text


@pytest.mark.parametrize(
    ("vectors", "status"), [({}, 409), ({"words": "!"}, 400), ({"words": "AACAPw=="}, 502)]
)
def test_a_search_with_unusable_vectors_is_refused(remote, vectors, status):
    search = {"selection": {"collections": ["docs"]}, "question": {"text": "q", "vectors": vectors}, "k": 5}
    assert remote.http("POST", "/v1/search", search).status_code == status


@pytest.mark.parametrize(("command", "file"), [("openapi", "openapi.json"), ("schema", "kb.schema.json")])
def test_the_published_descriptions_are_the_generated_ones(remote, command, file):
    published = json.loads((ROOT / "schemas" / file).read_text())
    assert published == remote(command), f"run: dist/llmgw-kb {command} > schemas/{file}"


def test_every_reference_in_the_openapi_document_resolves(remote):
    document = remote.http("GET", "/openapi.json", key="")
    references = {part.split('"')[0] for part in document.text.split("#/components/schemas/")[1:]}
    assert {"SearchRequest", "Resolution"} <= references <= set(document.json()["components"]["schemas"])
