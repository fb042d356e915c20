"""The service's spans, as an OTLP receiver gets them."""

import secrets
import socket
import struct
import subprocess
import threading
from collections import defaultdict
from types import SimpleNamespace

import httpx
import pytest

from harness import Envoy, Reply, Upstream, scripted, wait_for
from harness.gateway import CHAT, PLUGIN, chat
from harness.kb import ADMIN_KEY, MODEL, Kb, count_words

QUESTION = "How much leave do zookeepers get?"
PASSAGE = "Zookeepers get thirty days of leave."
CLIENT_SPAN = "00f067aa0ba902b7"
SERVER, FAILED = 2, 2


def fields(message):
    """A protobuf message's values by field number."""
    found, at = defaultdict(list), 0

    def take(count):
        nonlocal at
        at += count
        return message[at - count : at]

    def varint():
        [byte] = take(1)
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while at < len(message):
        number, kind = divmod(varint(), 8)
        found[number].append(varint() if kind == 0 else take({1: 8, 5: 4}.get(kind) or varint()))
    return found


def attributes(pairs):
    """Strings and integers."""
    values = {pair[1][0].decode(): fields(pair[2][0]) for pair in map(fields, pairs)}
    return {name: value[1][0].decode() if 1 in value else value[3][0] for name, value in values.items()}


class Collector(Upstream):
    def __init__(self):
        super().__init__(lambda _: Reply(headers={"content-type": "application/x-protobuf"}))

    def env(self, **more):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_SCHEDULE_DELAY": "20", **more}

    def spans(self):
        """The field numbers are those of opentelemetry/proto/trace/v1/trace.proto."""
        for request in list(self.requests):
            assert request.headers["content-type"] == "application/x-protobuf"
            for batch in map(fields, fields(request.body)[1]):
                for span in (fields(span) for scope in batch[2] for span in fields(scope)[2]):
                    status = fields(b"".join(span[15]))
                    assert not span[11] and not status[2], "neither events nor the texts of errors"
                    yield SimpleNamespace(
                        resource=attributes(fields(batch[1][0])[1]),
                        trace=span[1][0].hex(),
                        id=span[2][0].hex(),
                        parent=b"".join(span[4]).hex(),
                        name=span[5][0].decode(),
                        kind=span[6][0],
                        times=struct.unpack("<2Q", span[7][0] + span[8][0]),
                        attributes=attributes(span[9]),
                        failed=status[3] == [FAILED],
                    )

    def trace(self, trace, last):
        """By their paths, once the request's span `last` has come."""
        wait_for(lambda: any((it.trace, it.name) == (trace, last) for it in self.spans()), last)
        spans = {it.id: it for it in self.spans() if it.trace == trace}

        def path(span):
            if span.parent == CLIENT_SPAN:
                assert span.kind == SERVER
                return span.name
            parent = spans[span.parent]
            assert parent.times[0] <= span.times[0] <= span.times[1] <= parent.times[1]
            return f"{path(parent)} > {span.name}"

        return {path(span): span for span in spans.values()}

    def assert_holds_none_of(self, *words):
        sent = b"".join(request.body for request in self.requests).lower()
        assert sent and [word for word in words if word.lower().encode() in sent] == []


def models(request):
    if request.path == "/v1/rerank":
        places = range(len(request.json["documents"]))
        return Reply({"results": [{"index": n, "relevance_score": n} for n in places]})
    return count_words(request)


def new_trace(flags="01"):
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{CLIENT_SPAN}-{flags}"}


def query(kb, headers, collection="acme/remote", key=ADMIN_KEY):
    headers = {"authorization": f"Bearer {key}", **headers}
    body = {"collections": [collection], "question": QUESTION}
    return httpx.post(f"{kb.url}/v1/query", json=body, headers=headers, trust_env=False, timeout=60)


def flags_for(server):
    return "--embeddings-server", f"gpu={server.url}/v1", "--rerank-url", f"{server.url}/v1"


def fill(kb):
    kb("scope", "add", "acme")
    kb("model", "add", "words", "--server", "gpu")
    kb.collection("--reranker", "judge", path="acme/remote", model="words", payroll=PASSAGE)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    with Collector() as collector, Upstream(models) as server:
        env = collector.env(OTEL_EXPORTER_OTLP_HEADERS="x-team=llm", OTEL_RESOURCE_ATTRIBUTES="region=eu")
        with Kb(tmp_path_factory.mktemp("traces"), *flags_for(server), env=env) as kb:
            fill(kb)
            yield collector, server, kb


@pytest.fixture
def traced(parts):
    parts[1].reset()
    return parts


def test_a_chat_requests_spans_arrive_under_the_clients_trace_id(traced):
    collector, _, kb = traced
    kb("model", "add", MODEL)
    kb.collection("--reranker", "judge", path="acme/handbook", payroll=PASSAGE)
    key, (trace, headers) = kb.key("acme"), new_trace()
    with (
        Upstream(scripted.model) as model,
        Envoy(PLUGIN, {"kb": kb.port, "embeddings": kb.port, "model": model.port}) as envoy,
    ):
        headers |= {"authorization": f"Bearer {key}", "x-llmgw-knowledge": "handbook"}
        answer = httpx.post(
            envoy.url + CHAT, json=chat(QUESTION), headers=headers, trust_env=False, timeout=120
        )
    assert answer.headers["x-llmgw-retrieval"] == "found"
    spans = collector.trace(trace, "POST /v1/search")
    assert sorted(spans) == [
        "POST /v1/embeddings",
        "POST /v1/embeddings > embed",
        "POST /v1/resolve",
        "POST /v1/resolve > authorise",
        "POST /v1/search",
        "POST /v1/search > authorise",
        "POST /v1/search > search",
        "POST /v1/search > search > rerank",
    ]
    assert not any(span.failed for span in spans.values())
    search = spans["POST /v1/search"]
    assert search.attributes == {
        "http.request.method": "POST",
        "http.route": "/v1/search",
        "http.response.status_code": 200,
    }
    assert spans["POST /v1/embeddings > embed"].attributes == {"gen_ai.request.model": MODEL}
    assert (search.resource["service.name"], search.resource["region"]) == ("llmgw-kb", "eu")
    assert {(it.path, it.headers["x-team"]) for it in collector.requests} == {("/v1/traces", "llm")}
    collector.assert_holds_none_of("zookeepers", "payroll", "handbook", "acme", key, ADMIN_KEY)


def test_the_embeddings_and_rerank_servers_are_called_within_their_spans(traced):
    collector, server, kb = traced
    trace, headers = new_trace()
    query(kb, {**headers, "tracestate": "vendor=1"}).raise_for_status()
    spans = collector.trace(trace, "POST /v1/query")
    assert [(it.path, it.headers["traceparent"], it.headers["tracestate"]) for it in server.requests] == [
        ("/v1/embeddings", f"00-{trace}-{spans['POST /v1/query > embed'].id}-01", "vendor=1"),
        ("/v1/rerank", f"00-{trace}-{spans['POST /v1/query > search > rerank'].id}-01", "vendor=1"),
    ]


def test_the_search_of_the_mcp_server_is_traced(traced):
    collector, _, kb = traced
    trace, headers = new_trace()
    headers |= {"authorization": f"Bearer {kb.key('acme')}", "x-llmgw-knowledge": "remote"}
    call = {"name": "search", "arguments": {"query": QUESTION}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    assert (
        PASSAGE in httpx.post(f"{kb.url}/mcp", json=body, headers=headers, trust_env=False, timeout=60).text
    )
    assert {"POST /mcp > embed", "POST /mcp > search"} <= collector.trace(trace, "POST /mcp").keys()


@pytest.mark.parametrize(
    ("broken", "collection", "status", "failed"),
    [
        ("/v1/embeddings", "acme/remote", 502, ["POST /v1/query", "POST /v1/query > embed"]),
        ("/v1/rerank", "acme/remote", 200, ["POST /v1/query > search > rerank"]),
        (None, "acme/zookeepers", 404, ["POST /v1/query > authorise"]),
    ],
)
def test_a_failure_marks_its_span_and_its_words_stay_out(traced, broken, collection, status, failed):
    collector, server, kb = traced
    server.respond = lambda it: Reply(it.body, 403) if it.path == broken else models(it)
    trace, headers = new_trace()
    assert query(kb, headers, collection).status_code == status
    spans = collector.trace(trace, "POST /v1/query")
    assert sorted(path for path, span in spans.items() if span.failed) == failed
    collector.assert_holds_none_of("zookeepers")


def test_a_trace_that_is_not_sampled_is_passed_on_and_not_exported(traced):
    collector, server, kb = traced
    (unsampled, headers), (later, more) = new_trace("00"), new_trace()
    query(kb, headers).raise_for_status()
    assert [it.headers["traceparent"].split("-")[1::2] for it in server.requests] == [[unsampled, "00"]] * 2
    for probe in ("/healthz", "/readyz", "/metrics"):
        httpx.get(kb.url + probe, headers=more, trust_env=False).raise_for_status()
    query(kb, more).raise_for_status()
    assert all(path.startswith("POST /v1/query") for path in collector.trace(later, "POST /v1/query"))
    assert unsampled not in {span.trace for span in collector.spans()}


@pytest.mark.parametrize("value", ["", "00-zz-1-01", f"00-{'0' * 32}-{CLIENT_SPAN}-01", "0" * 5000, b"\xff"])
def test_a_traceparent_that_makes_no_sense_starts_a_new_trace(traced, value):
    collector, server, kb = traced
    query(kb, {"traceparent": value}).raise_for_status()
    trace = server.requests[0].headers["traceparent"].split("-")[1]
    root = wait_for(
        lambda: [it for it in collector.spans() if (it.trace, it.parent) == (trace, "")], "a root"
    )
    assert [span.name for span in root] == ["POST /v1/query"]


@pytest.mark.parametrize(
    "off",
    [{"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, {"OTEL_SDK_DISABLED": "true"}, {"OTEL_TRACES_EXPORTER": "none"}],
)
def test_tracing_can_be_off(tmp_path, off):
    with Collector() as collector, Upstream(models) as server:
        with Kb(
            tmp_path, *flags_for(server), env=collector.env(OTEL_EXPORTER_OTLP_PROTOCOL="grpc", **off)
        ) as kb:
            fill(kb)
            query(kb, new_trace()[1]).raise_for_status()
            assert kb.stop() == 0
        assert collector.started == []
        assert not any("traceparent" in request.headers for request in server.requests)


def test_a_stop_sends_the_last_spans_and_a_sampler_can_leave_out_what_no_client_traces(tmp_path):
    with Collector() as collector, Upstream(models) as server:
        env = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/own/path",
            "OTEL_BSP_SCHEDULE_DELAY": "3600000",
            "OTEL_TRACES_SAMPLER": "parentbased_always_off",
            "OTEL_SERVICE_NAME": "rag",
        }
        with Kb(tmp_path, *flags_for(server), env=env) as kb:
            fill(kb)
            trace, headers = new_trace()
            query(kb, headers).raise_for_status()
            assert collector.started == [] and kb.stop() == 0
        assert {(it.trace, it.resource["service.name"]) for it in collector.spans()} == {(trace, "rag")}
        assert [request.path for request in collector.requests] == ["/own/path"]


def test_a_silent_collector_holds_up_neither_requests_nor_a_stop(tmp_path):
    over = threading.Event()
    with Collector() as collector, Upstream(models) as server:
        collector.respond = lambda _: over.wait() and Reply(raw=b"")
        env = collector.env(OTEL_EXPORTER_OTLP_TIMEOUT="3600000", OTEL_BSP_MAX_QUEUE_SIZE="8")
        try:
            with Kb(tmp_path, *flags_for(server), env=env) as kb:
                fill(kb)
                wait_for(lambda: collector.requests, "the export that stalls")
                assert [query(kb, new_trace()[1]).status_code for _ in range(10)] == [200] * 10
                kb.process.terminate()
                assert (kb.process.wait(60), len(collector.requests)) == (0, 1)
        finally:
            over.set()


def test_a_dead_collector_is_logged(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with Kb(tmp_path, env={**env, "OTEL_BSP_SCHEDULE_DELAY": "20"}) as kb:
            assert kb("model", "list") == []
            wait_for(lambda: "spans are lost" in kb.log(), "the warning")
            assert kb("model", "list") == [] and kb.stop() == 0
            assert kb.log().count("spans are lost") == 1


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "OTEL_EXPORTER_OTLP_PROTOCOL is grpc, but"),
        ({"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/json"}, "only as http/protobuf"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "me:hunter2@127.0.0.1"}, "ENDPOINT is not a URL"),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "write otlp or none"),
        ({"OTEL_TRACES_SAMPLER": "ratio"}, "traceidratio"),
        ({"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "5%"}, "from 0 to 1"),
    ],
)
def test_a_setting_that_cannot_be_honoured_stops_the_start(tmp_path, setting, says):
    with Collector() as collector:
        kb = Kb(tmp_path, "--listen", "127.0.0.1:0", env=collector.env(**setting))
        done = subprocess.run(kb.serve, env=kb.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and says in done.stderr and "hunter2" not in done.stderr
