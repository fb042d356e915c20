"""The admin key and the gateway secret are rotated under load, with real JWTs through real Envoys."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest

from harness import Envoy, Upstream, wait_for
from harness.gateway import CHAT, PLUGIN, assert_error, chat
from harness.identity import bearer, jwt_authn
from harness.kb import Kb, count_words, write_files

MESH = {
    **PLUGIN,
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "identity": {"jwt": {"payload_key": "user"}},
}
OLD, NEW = (
    {"ADMIN_KEY": f"the-{age}-admin-key", "GATEWAY_SECRET": f"the-{age}-gateway-secret"}
    for age in ("old", "new")
)
ASKING = {"authorization": bearer(sub="a", groups=["staff"]), "x-llmgw-knowledge": "docs"}


@pytest.fixture
def embeddings():
    with Upstream(count_words) as server:
        yield server


@contextmanager
def gateways(replicas, embeddings, model):
    """Fills the service, and gives an Envoy with the old secret and one with the new."""
    kb, key = replicas[0], OLD["ADMIN_KEY"]
    manifest = {
        "models": [{"name": "words"}],
        "scopes": ["acme"],
        "collections": [{"path": "acme/docs", "model": "words"}],
        "bindings": [{"group": "staff", "scope": "acme"}],
    }
    kb.http("POST", "/v1/apply", manifest, key).raise_for_status()
    kb.put("acme/docs", "leave", "Everyone gets 20 days of leave.", key).raise_for_status()
    clusters = {"kb": [it.port for it in replicas], "embeddings": embeddings.port, "model": model.port}
    with ExitStack() as running:
        yield [
            running.enter_context(
                Envoy(MESH, clusters, env={"GATEWAY": it["GATEWAY_SECRET"]}, before=[jwt_authn()])
            )
            for it in (OLD, NEW)
        ]


@contextmanager
def load(envoy, replicas):
    """Chats and administers without a pause, and fails if a request does. The test changes what it gives."""
    clients = SimpleNamespace(envoy=envoy, key=OLD["ADMIN_KEY"], replicas=replicas)
    outcomes, done = ([], [], [], []), threading.Event()

    def ask(http, _):
        answer = http.post(clients.envoy.url + CHAT, json=chat(), headers=ASKING)
        return "chat", answer.status_code, answer.headers.get("x-llmgw-sources") or answer.text

    def administer(http, turn):
        ready, headers = clients.replicas, {"authorization": f"Bearer {clients.key}"}
        answer = http.post(
            f"{ready[turn % len(ready)].url}/v1/scopes", json={"path": "acme"}, headers=headers
        )
        return "admin", answer.status_code, answer.json().get("path")

    def client(send, own):
        with httpx.Client(trust_env=False, timeout=120) as http:
            for turn in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                own.append(send(http, turn))

    def go_on():
        """Afterwards no request that began before the call is still open."""
        counts = [len(it) for it in outcomes]
        wait_for(
            lambda: all(len(it) > n + 20 for it, n in zip(outcomes, counts, strict=True)), "more answers"
        )

    clients.go_on = go_on
    with ThreadPoolExecutor(len(outcomes)) as pool:
        running = pool.map(client, [ask, ask, ask, administer], outcomes)
        try:
            go_on()
            yield clients
            go_on()
        finally:
            done.set()
            list(running)
    counted = Counter(itertools.chain(*outcomes))
    print(counted)
    assert set(counted) == {("chat", 200, "leave#0"), ("admin", 200, "acme")}


def accepts(kb, secrets):
    admin = kb.http("GET", "/v1/keys", key=secrets["ADMIN_KEY"])
    gateway = kb.http("POST", "/v1/resolve", {"identity": {"groups": ["staff"]}}, secrets["GATEWAY_SECRET"])
    return [admin.is_success, gateway.is_success]


def assert_refused(envoy):
    answer = httpx.post(envoy.url + CHAT, json=chat(), headers=ASKING, trust_env=False, timeout=120)
    assert_error(answer, 502, "server_error", "untrusted_gateway")


def test_one_instance_rotates_both_secrets_by_file_and_fails_no_request(tmp_path, embeddings, model):
    versions = itertools.count()

    def mount(*secrets):
        """As the kubelet does: a new folder, and one link swapped."""
        files = {name: "".join(f"{it[name]}\n" for it in secrets) for name in OLD}
        (tmp_path / "next").symlink_to(write_files(tmp_path / f"..{next(versions)}", files))
        (tmp_path / "next").replace(tmp_path / "..data")

    mount(OLD)
    env = {}
    for name in OLD:
        (tmp_path / name).symlink_to(f"..data/{name}")
        env |= {f"LLMGW_KB_{name}": "", f"LLMGW_KB_{name}_FILE": str(tmp_path / name)}
    with (
        Kb(tmp_path, "--embeddings-url", f"{embeddings.url}/v1", env=env) as kb,
        gateways([kb], embeddings, model) as (old, new),
    ):
        assert accepts(kb, NEW) == [False, False]
        with load(old, [kb]) as clients:
            mount(NEW, OLD)
            wait_for(lambda: all(accepts(kb, NEW)), "the new secrets")
            clients.go_on()
            clients.envoy, clients.key = new, NEW["ADMIN_KEY"]
            clients.go_on()
            mount(NEW)
            wait_for(lambda: not any(accepts(kb, OLD)), "the old secrets to go")
        assert_refused(old)


def test_two_replicas_rotate_both_secrets_by_rolling_restarts_and_fail_no_request(
    tmp_path, postgres, embeddings, model
):
    def variables(secrets, suffix=""):
        return {f"LLMGW_KB_{name}{suffix}": value for name, value in secrets.items()}

    def is_whole(envoy):
        lines = envoy.admin("/clusters").text.splitlines()
        return all(it.endswith("::healthy") for it in lines if "::health_flags::" in it)

    def roll(env):
        for replica in replicas:
            wait_for(lambda: is_whole(old) and is_whole(new), "Envoy to use both replicas", pause=0.2)
            clients.replicas = [it for it in replicas if it is not replica]
            replica.env |= env
            replica.restart()
            clients.replicas = replicas

    flags, database = (
        ("--embeddings-url", f"{embeddings.url}/v1", "--drain-seconds", "4"),
        postgres.new_schema(),
    )
    with ExitStack() as running:
        replicas = [
            running.enter_context(Kb(tmp_path / it, *flags, env=variables(OLD), database=database))
            for it in "ab"
        ]
        old, new = running.enter_context(gateways(replicas, embeddings, model))
        with load(old, replicas) as clients:
            roll(variables(NEW) | variables(OLD, "_PREVIOUS"))
            wait_for(lambda: is_whole(new), "Envoy to use both replicas", pause=0.2)
            clients.envoy, clients.key = new, NEW["ADMIN_KEY"]
            clients.go_on()
            roll(variables(dict.fromkeys(OLD, ""), "_PREVIOUS"))
        assert [accepts(it, OLD) for it in replicas] == [[False, False]] * 2
        wait_for(lambda: is_whole(old), "Envoy to use both replicas", pause=0.2)
        assert_refused(old)
