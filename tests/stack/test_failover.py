"""Two replicas on Postgres behind Envoy, under load, while things are killed."""

import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest

from harness import Envoy, wait_for
from harness.gateway import CHAT, PLUGIN, chat
from harness.kb import MODEL, Kb
from harness.postgres import Postgres

CLIENTS = 8
FOUND = (200, "found")


@pytest.fixture
def deployment(tmp_path, model):
    with ExitStack() as running:
        postgres = running.enter_context(Postgres())
        replicas = [
            running.enter_context(Kb(tmp_path / it, database=postgres.url("postgres"))) for it in "ab"
        ]
        kb, ports = replicas[0], [replica.port for replica in replicas]
        kb("model", "add", MODEL)
        org = kb.collection(leave="Everyone gets 20 days of leave.").split("/")[0]
        kb("default", "set", org, "docs")
        envoy = running.enter_context(Envoy(PLUGIN, {"kb": ports, "embeddings": ports, "model": model.port}))
        yield SimpleNamespace(postgres=postgres, replicas=replicas, url=envoy.url, key=kb.key(org))
        print(envoy.admin("/stats?usedonly&filter=outlier|retry|health_check|_fail|_5|reset|destroy").text)


@contextmanager
def load(deployment):
    """Half of the clients name a collection, and half rely on the default. Gives the outcomes so far."""
    outcomes, done = [], threading.Event()

    def client(knowledge):
        headers = {"authorization": f"Bearer {deployment.key}", "x-llmgw-knowledge": knowledge}
        with httpx.Client(base_url=deployment.url, headers=headers, trust_env=False, timeout=120) as http:
            while not done.is_set():
                answer = http.post(CHAT, json=chat())
                detail = (
                    answer.headers.get("x-llmgw-retrieval")
                    if answer.is_success
                    else answer.json()["error"]["type"]
                )
                outcomes.append((knowledge or "default", answer.status_code, detail))

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, ["docs", ""][n % 2]) for n in range(CLIENTS)]
        try:
            yield outcomes
        finally:
            done.set()
        for it in clients:
            it.result()
    print(Counter(outcomes))


def more(outcomes, count):
    start = len(outcomes)
    wait_for(lambda: len(outcomes) >= start + count, "more answers", 120)
    return outcomes[start:]


def test_killing_one_of_two_replicas_fails_no_request(deployment):
    with load(deployment) as outcomes:
        more(outcomes, 100)
        assert all(it.metric('llmgw_kb_requests_total{route="/v1/search"') for it in deployment.replicas)
        deployment.replicas[0].stop(signal.SIGKILL)
        more(outcomes, 300)
    assert set(outcomes) == {("docs", *FOUND), ("default", *FOUND)}


def test_while_postgres_restarts_defaults_answer_and_named_collections_get_a_503(deployment):
    healthy = {("docs", *FOUND), ("default", *FOUND)}
    degraded = {("docs", 503, "server_error"), ("default", 200, "skipped")}
    with load(deployment) as outcomes:
        assert set(more(outcomes, 50)) == healthy
        deployment.postgres.stop()
        more(outcomes, 50)
        # A wait for the filter's own timeout would be a 504.
        assert set(more(outcomes, 200)) == degraded
        probes = [deployment.replicas[0].http("GET", it).status_code for it in ("/healthz", "/readyz")]
        assert probes == [200, 503]
        deployment.postgres.start()
        wait_for(lambda: set(more(outcomes, 50)) == healthy, "both kinds of request to recover", 120)
    assert set(outcomes) == healthy | degraded
