"""`llmgw-kb doctor` on a real Envoy and service, with each fault set up for it to find."""

import hashlib
import json
import signal
import socket
import subprocess
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from harness import Envoy, Reply, Upstream, scripted, wait_for
from harness.envoy import ROOT, TYPE
from harness.gateway import PLUGIN
from harness.identity import bearer, jwt_authn
from harness.kb import ADMIN_KEY, GATEWAY_SECRET, PROGRAM, Kb
from harness.postgres import Postgres
from local_stack import Stack

SOUND = {
    **PLUGIN,
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "salt": {"secret_env": "SALT"},
    "identity": {"jwt": {"payload_key": "user"}},
}
TOKEN = bearer(sub="ada").removeprefix("Bearer ")
CRASH = Reply(raw=b"")
LOCKED = {"admit": "known", "upstream": {"key_env": "MODEL_KEY"}}


def embedder(weights="right", dimensions=384):
    """Also reranks. Other `weights` are another model."""

    def vector(text):
        seed = hashlib.sha256(f"{weights} {text}".encode()).digest()
        return np.random.default_rng(list(seed)).standard_normal(dimensions).tolist()

    def respond(request):
        if request.path == "/v1/rerank":
            places = range(len(request.json["documents"]))
            return Reply({"results": [{"index": n, "relevance_score": n} for n in places]})
        return Reply({"data": [{"embedding": vector(text)} for text in request.json["input"]]})

    return respond


class Engine:
    """A model server with a prefix cache of whole blocks, in which a word is a token."""

    def __init__(self, block=128, salts=True, reports=True, caches=True, counts=True, key=None):
        self.block, self.salts, self.reports, self.caches = block, salts, reports, caches
        self.counts, self.key = counts, key
        self.cache, self.tokens = set(), 0

    def __call__(self, request):
        if self.key and request.headers["authorization"] != f"Bearer {self.key}":
            return scripted.error(401, "invalid_api_key", "Incorrect API key provided.")
        if request.method == "GET":
            return scripted.model(request)
        messages = request.json.get("messages", [None])
        if not all(isinstance(message, dict) for message in messages):
            return scripted.error(400, "invalid", "Those are no messages.")
        words = " ".join(message["content"] for message in messages).split()
        salt = request.json.get("cache_salt") if self.salts else None
        prefixes = {(salt, *words[:end]) for end in range(self.block, len(words), self.block)}
        details = {"cached_tokens": len(prefixes & self.cache) * self.block} if self.reports else None
        self.cache |= prefixes if self.caches else set()
        self.tokens += len(words) + request.json["max_tokens"]
        usage = {"prompt_tokens": len(words) if self.counts else 0, "prompt_tokens_details": details}
        if not request.json.get("stream"):
            return Reply({**scripted.model(request).body, "usage": usage})
        *events, done = scripted.model(request).chunks
        if request.json.get("stream_options") == {"include_usage": True}:
            events.append(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n".encode())
        return Reply(headers={"content-type": "text/event-stream"}, chunks=[*events, done])


def lua(name, body):
    code = {"inline_string": f"function envoy_on_request(request)\n{body}\nend"}
    return {
        "name": name,
        "typed_config": {"@type": TYPE + "filters.http.lua.v3.Lua", "default_source_code": code},
    }


def replaying(when, then=""):
    """Filters around ours, of which the last sends the body as the first saw it, `when` that is so."""
    keep = """local body = request:body()
        local metadata = request:streamInfo():dynamicMetadata()
        if body then metadata:set("seen", "body", body:getBytes(0, body:length())) end"""
    replay = f"""local seen = request:streamInfo():dynamicMetadata():get("seen")
        local body = seen and seen.body
        if body and {when} then {then} request:body():setBytes(body) end"""
    buffer = {"@type": TYPE + "filters.http.buffer.v3.Buffer", "max_request_bytes": 1 << 20}
    return {
        "before": [lua("keep", keep)],
        "after": [{"name": "hold", "typed_config": buffer}, lua("replay", replay)],
    }


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """The service and the filter each have an embeddings server, so that either can go wrong alone."""
    with (
        Upstream(embedder()) as for_service,
        Upstream(embedder()) as for_filter,
        Upstream() as model,
        Kb(tmp_path_factory.mktemp("doctor"), "--embeddings-url", f"{for_service.url}/v1") as kb,
        socket.socket() as closed,
    ):
        closed.bind(("127.0.0.1", 0))
        kb("model", "add", "mini")
        kb("scope", "add", "acme/support")
        kb("binding", "add", "acme", "--subject", "ada")
        texts = {f"hr/règle {n}, 100%.md": f"Rule {n} is in force." for n in range(12)}
        kb.collection(path="acme/rules", model="mini", **texts)
        kb.collection("--reranker", "judge", path="acme/support/faq", model="mini", faq="Ask the desk.")
        yield SimpleNamespace(
            kb=kb, for_service=for_service, for_filter=for_filter, model=model, closed=closed.getsockname()[1]
        )


@pytest.fixture(autouse=True)
def working(parts):
    for server in (parts.for_service, parts.for_filter, parts.model):
        server.reset()
    parts.model.respond = Engine()


def envoy(parts, plugin=None, clusters=None, secret=GATEWAY_SECRET, before=(), **more):
    config = {key: value for key, value in {**SOUND, **(plugin or {})}.items() if value is not None}
    ports = {"kb": parts.kb.port, "embeddings": parts.for_filter.port, "model": parts.model.port}
    env = {"GATEWAY": secret, "SALT": "pepper", "MODEL_KEY": "sk-model"}
    return Envoy(config, ports | (clusters or {}), env=env, before=[jwt_authn(), *before], **more)


@pytest.fixture(scope="module")
def sound(parts):
    with envoy(parts) as proxy:
        yield proxy.url


@pytest.fixture
def doctor(parts):
    """Gives the findings by check. Every run must leave no key, show none, and give the model server none."""

    def run(gateway, *flags, lock=False, **env):
        """Most gateways here are open, so the lock is checked only on request."""
        flags += () if lock else ("--skip", "lock")
        before = parts.kb("key", "list")
        command = [PROGRAM, "doctor", "--json", *flags, *(["--gateway", gateway] if gateway else [])]
        done = subprocess.run(command, env=parts.kb.client_env() | env, capture_output=True, text=True)
        report = json.loads(done.stdout)
        failed = [it for it in report["checks"] if it["status"] == "failed"]
        assert (done.returncode, report["ok"]) == (int(bool(failed)), not failed)
        assert all(it["fix"] for it in failed)
        assert parts.kb("key", "list") == before
        sent = "".join(str(request.headers) for request in parts.model.started)
        for secret in ("llmgw_", ADMIN_KEY):
            assert secret not in done.stdout + done.stderr + sent
        assert TOKEN not in done.stdout + done.stderr
        return {it["check"]: it for it in report["checks"]}

    return run


def assert_only(findings, **expected):
    """These checks alone are not ok, each with its status and with these words in what it says."""
    odd = {name: it for name, it in findings.items() if it["status"] != "ok"}
    assert odd.keys() == expected.keys(), odd
    for name, (status, *words) in expected.items():
        said = f"{odd[name]['found']} {odd[name]['fix']}"
        assert odd[name]["status"] == status and all(word in said for word in words), odd[name]


def test_a_sound_deployment_passes_every_check_of_the_manual_cheaply(parts, doctor):
    parts.model.respond = Engine(key="sk-model")
    with envoy(parts, LOCKED) as proxy:
        findings = doctor(proxy.url, lock=True, LLMGW_GATEWAY_TOKEN=TOKEN)
    assert_only(findings)
    table = (ROOT / "docs/doctor.md").read_text().split("## The checks")[1].split("\n## ")[0]
    assert list(findings) == [row.split("`")[1] for row in table.splitlines() if row.startswith("| `")]
    assert "384 dimensions" in findings["model"]["found"]
    assert "ranks as the service does" in findings["retrieval"]["found"]
    assert 1200 < parts.model.respond.tokens < 1400


def test_the_shipped_gateway_passes_with_the_built_in_model(parts, tmp_path):
    with Stack(tmp_path) as stack:
        stack.start_kb()
        stack.kb("ingest", "acme/handbook", ROOT / "demo/handbook")
        stack.start_envoy(stack.envoy_config(parts.model.url))
        lines = stack.kb("doctor", "--gateway", f"{stack.url}/v1/", "--skip", "lock").splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 12, lines
    assert "ranks as the service does" in lines[5] and "16777216" in lines[10]


def test_an_ordinary_key_checks_what_it_reads(parts, sound, doctor):
    findings = doctor(sound, "--skip", "salt,buffer", LLMGW_KB_KEY=parts.kb.key("acme"))
    assert_only(findings)
    assert list(findings) == [
        "service",
        "store",
        "model",
        "filter",
        "chat",
        "retrieval",
        "answer",
        "prompt",
        "stream",
        "default",
    ]


def test_the_prompts_tokens_show_that_the_model_got_the_passage(parts, sound, doctor):
    findings = doctor(sound, "--skip", "salt,buffer")
    streamed = next(it.json for it in parts.model.requests if b"include_usage" in it.body)
    tokens = sum(len(message["content"].split()) for message in streamed["messages"])
    for check in ("prompt", "stream"):
        assert findings[check]["found"].endswith(f"{tokens} prompt tokens, against 5 without it")
    parts.model.respond = Engine(counts=False)
    uncounted = ("unknown", "no usage.prompt_tokens")
    assert_only(doctor(sound, "--skip", "salt,buffer"), prompt=uncounted, stream=uncounted)


@pytest.mark.parametrize(
    ("filters", "lost"),
    [
        (replaying("true"), ["prompt", "stream"]),
        (replaying("""body:find('"stream"')"""), ["stream"]),
        (
            replaying(
                """body:find('"stream"') and not body:find("include_usage")""",
                """body = '{"stream_options":{"include_usage":true},' .. body:sub(2)""",
            ),
            ["stream"],
        ),
    ],
    ids=["always", "for streams", "to count the tokens of streams"],
)
def test_a_gateway_that_says_found_and_replays_the_original_body(parts, doctor, filters, lost):
    with envoy(parts, **filters) as proxy:
        findings = doctor(proxy.url, "--skip", "buffer")
    assert_only(findings, **dict.fromkeys(lost, ("failed", "says `found`", "envoy.filters.http.buffer")))


def test_a_model_server_that_is_open_or_that_a_made_up_key_unlocks(parts, sound, doctor):
    flags = ("--skip", "salt,buffer")
    assert_only(doctor(sound, *flags, lock=True), lock=("warning", "answers anybody", "`admit`"))
    parts.model.respond = Engine(key="sk-model")
    assert_only(doctor(sound, *flags, lock=True, LLMGW_GATEWAY_TOKEN="sk-model"), identity=("unknown",))
    with envoy(parts, {"upstream": LOCKED["upstream"]}) as proxy:
        assert_only(doctor(proxy.url, *flags, lock=True))
    trusting = """local headers = request:headers()
        if (headers:get("x-llmgw-key") or headers:get("authorization") or ""):find("llmgw_") then
          headers:replace("authorization", "Bearer sk-model")
        end"""
    with envoy(parts, before=[lua("trusting", trusting)]) as proxy:
        assert_only(doctor(proxy.url, *flags, lock=True), lock=("failed", "made-up key unlocks", "`admit`"))


def test_a_filter_that_admits_only_known_callers_gets_true_advice(parts, doctor):
    flags, stranger = ("--skip", "salt,buffer"), bearer(sub="nobody").removeprefix("Bearer ")
    with envoy(parts, LOCKED) as proxy:
        findings = doctor(proxy.url, *flags, lock=True)
        assert_only(findings)
        assert "only known callers" in findings["filter"]["found"]
        assert_only(
            doctor(proxy.url, *flags, LLMGW_GATEWAY_TOKEN=stranger), identity=("warning", "binding add")
        )
    with envoy(parts, LOCKED, secret="not-the-one") as proxy:
        findings = doctor(proxy.url, *flags, LLMGW_GATEWAY_TOKEN=TOKEN)
        assert_only(findings, retrieval=("failed", "LLMGW_KB_GATEWAY_SECRET"))
    with envoy(parts, LOCKED, {"kb": parts.closed}) as proxy:
        assert_only(doctor(proxy.url), chat=("failed", "Point `retrieval.cluster`"))


def test_another_service_behind_a_filter_that_admits_only_known_callers(parts, doctor, tmp_path):
    with Kb(tmp_path) as other, envoy(parts, LOCKED, {"kb": other.port}) as proxy:
        assert_only(doctor(proxy.url), chat=("failed", "Point `retrieval.cluster`"))


def test_the_refusal_of_a_model_server_is_not_taken_for_the_filters(parts, doctor):
    parts.model.respond = Engine(key="sk-model")
    assert_only(doctor(parts.model.url), filter=("failed", "llmgw-rag.wasm"))
    assert len(parts.model.requests) == 1


@pytest.mark.parametrize(
    ("plugin", "status", "says"),
    [
        ({}, "ok", "is searched"),
        ({"mode": "shadow"}, "warning", "shadow"),
        ({"percent": 0}, "ok", "`percent`"),
    ],
)
def test_a_default_is_told_apart_from_its_shadow(parts, doctor, plugin, status, says):
    parts.kb("default", "set", "acme", "acme/rules")
    try:
        with envoy(parts, plugin) as proxy:
            findings = doctor(proxy.url, "--skip", "salt,buffer", "--collection", "acme/rules")
    finally:
        parts.kb("default", "remove", "acme")
    default = findings.pop("default")
    assert default["status"] == status and says in default["found"], default
    assert_only(findings)


def test_a_service_that_is_away_or_refuses_the_key(parts, sound, doctor):
    away = doctor(sound, LLMGW_KB_URL=f"http://127.0.0.1:{parts.closed}")
    assert_only(away, service=("failed", "refused", "LLMGW_KB_URL"))
    assert_only(doctor(sound, LLMGW_KB_KEY="a-wrong-secret"), store=("failed", "unknown", "LLMGW_KB_KEY"))
    assert_only(doctor(sound, "--collection", "acme/nope"), store=("failed", "acme/nope", "--collection"))


def test_a_database_that_is_away(postgres_of_its_own, doctor):
    postgres, kb = postgres_of_its_own
    assert_only(doctor(None, LLMGW_KB_URL=kb.url), store=("warning", "no collection"), filter=("unknown",))
    postgres.stop()
    assert_only(doctor(None, LLMGW_KB_URL=kb.url), service=("failed", "database"), filter=("unknown",))


@pytest.fixture
def postgres_of_its_own(tmp_path):
    with Postgres() as postgres, Kb(tmp_path, database=postgres.url("postgres")) as kb:
        yield postgres, kb


def test_an_empty_collection_and_a_stuck_move(parts, doctor):
    kb, respond = parts.kb, parts.for_service.respond
    kb("model", "add", "next")
    kb.collection(path="acme/empty", model="mini")
    kb.collection(path="acme/moving", model="mini", note="A note.")
    try:
        findings = doctor(None)
        assert_only(
            findings, store=("warning", "acme/empty"), model=("unknown", "no collection"), filter=("unknown",)
        )
        parts.for_service.respond = lambda it: Reply({}, 404) if it.json["model"] == "next" else respond(it)
        kb.refusal("collection", "set", "acme/moving", "--model", "next", "--wait")
        findings = doctor(None, "--collection", "acme/moving")
        assert_only(findings, store=("failed", "move to next is stuck"), filter=("unknown",))
    finally:
        for path in ("acme/empty", "acme/moving"):
            kb("collection", "remove", path, "--delete-documents")
        kb("model", "remove", "next")


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (lambda _: CRASH, ["cannot be reached", "--embeddings-url"]),
        (embedder(dimensions=768), ["384 dimensions", "768", "collection set --model"]),
        (embedder("other"), ["as another model", "collection set --model"]),
    ],
    ids=["dead", "other dimensions", "other weights"],
)
def test_the_embedder_of_the_service(parts, doctor, respond, words):
    parts.for_service.respond = respond
    assert_only(doctor(None, "--collection", "acme/rules"), model=("failed", *words), filter=("unknown",))


def test_a_dead_reranker(parts, doctor):
    parts.for_service.respond = lambda it: CRASH if it.path == "/v1/rerank" else embedder()(it)
    assert_only(doctor(None), reranker=("failed", "--rerank-url"), filter=("unknown", "--gateway"))


@pytest.mark.parametrize(
    ("respond", "words"),
    [
        (lambda _: CRASH, ["embeddings service is unavailable", "embeddings.cluster"]),
        (lambda _: scripted.error(401, "no"), ["embeddings.key_env"]),
        (lambda _: scripted.error(404, "no"), ["embeddings.cluster", "embeddings.path"]),
        (embedder(dimensions=768), ["wrong dimensions", "embeddings.cluster"]),
        (embedder("other"), ["another model", "embeddings.cluster"]),
    ],
    ids=["dead", "locked", "without the model", "other dimensions", "other weights"],
)
def test_the_embedder_of_the_filter(parts, sound, doctor, respond, words):
    parts.for_filter.respond = respond
    assert_only(doctor(sound), retrieval=("failed", *words))


def test_no_gateway_or_no_filter_in_it(parts, doctor):
    assert_only(doctor(f"http://127.0.0.1:{parts.closed}"), filter=("failed", "refused", "Envoy listens"))
    bare = envoy(parts)
    manager = bare._config["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]
    del manager["typed_config"]["http_filters"][1]
    with bare:
        assert_only(doctor(bare.url), filter=("failed", "llmgw-rag.wasm"))
    assert len(parts.model.requests) == 1


def test_a_filter_without_retrieval(parts, doctor):
    with envoy(parts, {"retrieval": None, "identity": None}) as proxy:
        assert_only(doctor(proxy.url), filter=("failed", "Add `retrieval`"))


@pytest.mark.parametrize("cluster", ["misspelt", "embeddings"])
def test_the_wrong_retrieval_cluster(parts, doctor, cluster):
    parts.for_filter.respond = lambda _: Reply({"detail": "Not Found"}, 404)
    with envoy(parts, {"retrieval": {"cluster": cluster}, "identity": None}) as proxy:
        assert_only(doctor(proxy.url), retrieval=("failed", "retrieval.cluster"))


def test_a_small_buffer_no_salt_and_the_wrong_gateway_secret(parts, doctor):
    with envoy(parts, {"salt": False}, secret="not-the-one", buffer_limit=32768) as proxy:
        assert_only(
            doctor(proxy.url, LLMGW_GATEWAY_TOKEN=TOKEN), retrieval=("failed", "LLMGW_KB_GATEWAY_SECRET")
        )
        assert_only(
            doctor(proxy.url),
            buffer=("failed", "gets a 413", "per_connection_buffer_limit_bytes"),
            salt=("warning", "sends no salt", "secret_env"),
        )


def test_a_low_limit_a_salt_without_a_secret_and_a_window_without_room(parts, doctor):
    plugin = {"salt": True, "max_body_bytes": 32768, "models": {"tiny": {"context_length": 50}}}
    with envoy(parts, plugin, buffer_limit=32768) as proxy:
        assert_only(doctor(proxy.url), buffer=("warning", "only 32768"), salt=("warning", "can compute it"))
        findings = doctor(proxy.url, "--chat-model", "tiny", "--skip", "buffer")
        assert_only(findings, answer=("failed", "context_length"))


def test_a_limit_in_front_that_is_just_above_the_filters_is_no_fault(parts, doctor):
    config = {"@type": TYPE + "filters.http.buffer.v3.Buffer", "max_request_bytes": 170_000}
    with envoy(
        parts, {"max_body_bytes": 150_000}, before=[{"name": "front", "typed_config": config}]
    ) as proxy:
        assert "holds all 150000 bytes" in doctor(proxy.url, "--skip", "salt")["buffer"]["found"]


def test_a_token_that_has_no_place_or_is_no_identity(sound, doctor):
    for token, expected in [
        (bearer(sub="nobody").removeprefix("Bearer "), ("warning", "binding add")),
        ("sk-of-the-model-server", ("unknown", "no identity")),
    ]:
        assert_only(doctor(sound, "--skip", "salt,buffer", LLMGW_GATEWAY_TOKEN=token), identity=expected)


@pytest.mark.parametrize(
    ("engine", "expected"),
    [
        ({"salts": False}, ("failed", "ignores cache_salt")),
        ({"reports": False}, ("unknown", "--enable-prompt-tokens-details")),
        ({"salts": False, "reports": False}, ("unknown", "reports no cached tokens")),
        ({"caches": False}, ("unknown", "did not cache")),
        ({"salts": False, "block": 528}, ("unknown", "--salt-tokens")),
    ],
    ids=str,
)
def test_the_salt_passes_only_where_it_is_seen_to_work(parts, sound, doctor, engine, expected):
    parts.model.respond = Engine(**engine)
    assert_only(doctor(sound, "--skip", "buffer"), salt=expected)


def test_a_longer_prompt_fills_a_long_block(parts, sound, doctor):
    parts.model.respond = Engine(block=528)
    assert_only(doctor(sound, "--skip", "buffer", "--salt-tokens", "600"))


@pytest.mark.parametrize(
    ("refuses", "reply", "expected"),
    [
        (b"", CRASH, {"chat": ("failed", "503", "model server is up")}),
        (
            b"",
            scripted.error(401, "no", f"Bad key {TOKEN}"),
            {"chat": ("failed", "[key]", "upstream.key_env")},
        ),
        (b"cache_salt", scripted.error(400, "no", "Unknown: cache_salt"), {"answer": ("failed", "`salt`")}),
        (
            b"system",
            scripted.error(400, "no", "System role not supported"),
            {"answer": ("failed", "placement")},
        ),
    ],
    ids=["dead", "locked", "no unknown fields", "no system message"],
)
def test_a_model_server_that_refuses(parts, sound, doctor, refuses, reply, expected):
    parts.model.respond = lambda request: reply if refuses in request.body else Engine()(request)
    assert_only(doctor(sound, "--skip", "buffer", LLMGW_GATEWAY_TOKEN=TOKEN), **expected)


def test_a_redirect_is_not_followed(parts, doctor):
    with Upstream(lambda _: Reply(status=307, headers={"location": parts.model.url})) as front:
        findings = doctor(front.url, LLMGW_KB_URL=front.url)
    assert_only(findings, service=("failed", "307"), filter=("failed", "Redirects"))
    assert parts.model.started == []


@pytest.fixture
def stalled(parts):
    over = threading.Event()
    parts.model.respond = lambda _: over.wait() and CRASH
    yield
    over.set()


def test_a_silent_model_server_ends_in_time(sound, doctor, stalled):
    assert_only(doctor(sound, "--timeout-seconds", "2"), chat=("failed", "timed out", "--timeout-seconds"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_revokes_its_key(parts, sound, stalled, how):
    before = parts.kb("key", "list")
    with subprocess.Popen([PROGRAM, "doctor", "--gateway", sound], env=parts.kb.client_env()) as process:
        wait_for(lambda: parts.model.requests, "the request that stalls")
        assert [key["label"] for key in parts.kb("key", "list") if key not in before] == ["llmgw-kb doctor"]
        process.send_signal(how)
    assert (process.returncode, parts.kb("key", "list")) == (1, before)


def test_a_key_that_cannot_be_revoked_is_named(parts, sound):
    parts.model.respond = lambda _: (parts.kb.stop(signal.SIGKILL), CRASH)[1]
    done = parts.kb.run("doctor", "--gateway", sound)
    parts.kb.start()
    advice = done.stdout.split("Run `llmgw-kb ")[1].split("`")[0]
    assert (done.returncode, parts.kb(*advice.split())["label"]) == (1, "llmgw-kb doctor")


@pytest.mark.parametrize(
    ("gateway", "env", "says"),
    [
        ("127.0.0.1:{port}", {}, "--gateway"),
        ("http://me:hunter2@127.0.0.1:{port}", {}, "no password"),
        ("http://127.0.0.1:{port}", {"LLMGW_GATEWAY_TOKEN": ADMIN_KEY}, "must not be LLMGW_KB_KEY"),
    ],
)
def test_bad_settings_are_refused_before_any_call(parts, gateway, env, says):
    command = [PROGRAM, "doctor", "--gateway", gateway.format(port=parts.model.port)]
    done = subprocess.run(command, env=parts.kb.client_env() | env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, parts.model.started) == (1, "", [])
    assert says in done.stderr and "hunter2" not in done.stderr and ADMIN_KEY not in done.stderr


def test_the_address_of_the_service_may_end_in_v1(parts, doctor):
    assert_only(doctor(None, LLMGW_KB_URL=f"{parts.kb.url}/v1/"), filter=("unknown",))
