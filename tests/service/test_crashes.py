"""kill -9 during an ingest. KILLS says how often."""

import itertools
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from harness import wait_for
from harness.kb import route
from harness.postgres import sql

KILLS = int(os.environ.get("KILLS", 5))
WRITERS, DOCUMENTS_EACH = 4, 3
# Each is 0 when the counts that Postgres keeps agree with its rows.
DISAGREEMENTS = """SELECT
    (SELECT sum(passages) FROM llmgw_generations) - (SELECT count(*) FROM llmgw_passages),
    (SELECT sum(documents) FROM llmgw_generations) - (SELECT count(*) FROM llmgw_documents)"""


def texts(name, version):
    """Every seventh version is a deletion."""
    return [f"{name} {version + 1000} part{n} " + "filler " * 40 for n in range(version % 7 * 9)]


def write_until_cut_off(kb, names, versions, acknowledged, tried):
    for name in itertools.cycle(names):
        tried[name] = next(versions)
        body = {"sections": [{"text": text} for text in texts(name, tried[name])]}
        method = "PUT" if body["sections"] else "DELETE"
        try:
            if kb.http(method, route("acme/docs", f"/document?name={name}"), body).status_code >= 500:
                return
        except httpx.TransportError:
            return
        acknowledged[name] = tried[name]


def check(kb, acknowledged, tried):
    """What is stored is the version acknowledged, or the one in flight, and searches find exactly that."""
    for name in acknowledged:
        answer = kb.http("GET", route("acme/docs", f"/document?name={name}"))
        stored = [] if answer.status_code == 404 else [it["text"] + " " for it in answer.json()]
        if stored != texts(name, acknowledged[name]):
            assert stored == texts(name, tried[name])
            acknowledged[name] = tried[name]
        by_words = {"mode": "text"}
        by_vector = {"mode": "vector", "filter": f'{{"$document": "{name}"}}'}
        for how in (by_words, by_vector):
            found = kb.http("POST", "/v1/query", {"collections": ["docs"], "question": name, "k": 100, **how})
            assert sorted(hit["text"] + " " for hit in found.json()["hits"]) == sorted(stored)
    sizes = [len(texts(name, version)) for name, version in acknowledged.items()]
    described = kb("collection", "show", "docs")
    assert (described["documents"], described["passages"]) == (sum(map(bool, sizes)), sum(sizes))
    if kb.database:
        assert sql(kb.database, DISAGREEMENTS) == "0|0"


def test_every_acknowledged_document_is_whole_after_a_kill(remote, server, request):
    generator, versions = random.Random(9), itertools.count(1)
    shares = [[f"x{a}{b}z" for b in "pqr"[:DOCUMENTS_EACH]] for a in "klmn"[:WRITERS]]
    acknowledged = {name: 0 for share in shares for name in share}
    for kill in range(KILLS):
        before, tried = dict(acknowledged), dict(acknowledged)
        with ThreadPoolExecutor(WRITERS) as pool:
            writers = [
                pool.submit(write_until_cut_off, remote, it, versions, acknowledged, tried) for it in shares
            ]
            wait_for(lambda before=before: acknowledged != before, "a write")
            time.sleep(generator.uniform(0, 0.25))
            # Now and then the database dies too: losing one process makes Postgres recover from its log.
            if crashes := remote.database and kill % 5 == 4:
                writer = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
                os.kill(int(sql(remote.database, writer)), signal.SIGKILL)
            remote.stop(signal.SIGKILL)
        for writer in writers:
            writer.result()
        if crashes:
            request.getfixturevalue("postgres").wait_until_ready()
        server.reset()
        remote.start()
        check(remote, acknowledged, tried)
    print(f"{KILLS} kills during {next(versions) - 1} writes")
