"""Oversized input under a real memory cap is refused or taken, and the service goes on. Needs Docker."""

import base64
import json
import re
import resource
import select
import subprocess
import threading
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

import oversized
from capped import CappedKb, Peak, empty_image
from harness import Reply, Upstream, wait_for, wire
from harness.kb import ADMIN_KEY, Kb, route, write_files
from harness.synthetic import Clusters, recall

pytestmark = pytest.mark.timeout(3600)

DOCS = "acme/docs"
TAKEN, TOO_LARGE, UNREADABLE, OVERLOADED = 200, 413, 422, 503


class Embedder(Upstream):
    """Quick, unless it is `held`."""

    def __init__(self):
        super().__init__(self._embed)
        vectors = Clusters(dimensions=384, count=200).vectors(range(5000))
        self._vectors = [{"embedding": base64.b64encode(it.tobytes()).decode()} for it in vectors]
        self._is_free = threading.Event()
        self._is_free.set()

    def _embed(self, request):
        self._is_free.wait()
        self.reset()
        return Reply(
            {"data": [self._vectors[zlib.crc32(it.encode()) % 5000] for it in request.json["input"]]}
        )

    @contextmanager
    def held(self):
        self.reset()
        self._is_free.clear()
        try:
            yield
        finally:
            self._is_free.set()


@pytest.fixture(scope="module")
def image():
    with empty_image() as name:
        yield name


@pytest.fixture(params=["embedded", "postgres"])
def database(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


@pytest.fixture
def embedder():
    with Embedder() as server:
        yield server


@pytest.fixture
def kb(image, tmp_path, embedder, database):
    with CappedKb(image, tmp_path, "--embeddings-url", embedder.url, database=database) as kb:
        kb("model", "add", "any")
        kb("scope", "add", "acme")
        kb.collection(path=DOCS, model="any")
        yield kb


@contextmanager
def surviving(kb, what):
    """Prints the peak memory and the time, and checks that the service still works."""
    try:
        with Peak(kb.held) as peak:
            yield
    finally:
        print(f"\n{what}, {'Postgres' if kb.database else 'embedded'}: the service had {peak}")
        kb.assert_nothing_was_killed()
    kb.put(DOCS, "afterwards", "A zebra came by.").raise_for_status()
    assert kb.found(DOCS, "zebra", "--mode", "text") == ["afterwards"]
    kb.assert_nothing_was_killed()


def upload(kb, name, content):
    """A name that ends in .json is sent as sections. Gives the status, and the message of a refusal."""
    url = kb.url + route(DOCS, "/document" if name.endswith(".json") else "/file")
    headers = {"authorization": f"Bearer {ADMIN_KEY}"}
    with httpx.Client(trust_env=False, timeout=None, verify=False) as client:
        answer = client.put(url, params={"name": name}, content=content, headers=headers)
    if answer.status_code == TAKEN:
        return TAKEN, ""
    error = answer.json()["error"]
    assert error["message"] and (answer.status_code == OVERLOADED) == (error["code"] == "overloaded"), error
    return answer.status_code, error["message"].replace(name, "NAME")


def assert_only_the_taken_are_stored(kb, outcomes):
    print(dict(Counter(outcomes.values())))
    taken = {name for name, (status, _) in outcomes.items() if status == TAKEN}
    assert set(kb.names(DOCS)) == {*taken, "afterwards"}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("heading.md", oversized.long_heading_as_markdown),
        ("heading.json", oversized.long_heading_as_json),
        ("sections.md", oversized.tiny_sections_as_markdown),
        ("sections.json", oversized.tiny_sections_as_json),
    ],
)
def test_one_oversized_document(kb, name, make):
    content = make()
    with surviving(kb, f"{name} of {len(content) / 1e6:.1f} MB"):
        outcome = upload(kb, name, content)
    assert_only_the_taken_are_stored(kb, {name: outcome})
    assert outcome[0] in (TAKEN, TOO_LARGE, UNREADABLE)


def test_spreadsheets_that_wait_for_a_slow_embedder(kb, embedder):
    """The clients of all but the first few give up, as storing them all would take minutes."""
    content, waiting, taken = oversized.spreadsheet(), {}, set()
    headers = {"authorization": f"Bearer {ADMIN_KEY}", "content-length": len(content)}
    with surviving(kb, f"64 spreadsheets of {len(content) / 2**20:.1f} MiB"), ExitStack() as connections:
        with embedder.held():
            for name in (f"{n}.xlsx" for n in range(64)):
                connection = connections.enter_context(wire.connect(kb.port))
                head = wire.head(route(DOCS, f"/file?name={name}"), headers).replace(b"POST", b"PUT", 1)
                connection.sendall(head + content)
                waiting[connection] = name
            wait_for(lambda: embedder.requests, "the first call to the embedder")
            time.sleep(20)  # For the others to be read, if the service lets them in.
        while len(taken) < 6:
            for connection in select.select(list(waiting), [], [])[0]:
                answer = connection.recv(1 << 16)
                assert answer.startswith(b"HTTP/1.1 200"), answer
                taken.add(waiting.pop(connection))
    assert taken <= set(kb.names(DOCS))


def test_many_large_uploads_at_once(kb):
    content, names = oversized.prose(60_000_000).encode(), [f"{n}.txt" for n in range(24)]
    with surviving(kb, "24 uploads of 60 MB"), ThreadPoolExecutor(24) as pool:
        outcomes = dict(zip(names, pool.map(lambda name: upload(kb, name, content), names), strict=True))
    assert_only_the_taken_are_stored(kb, outcomes)
    assert {status for status, _ in outcomes.values()} - {OVERLOADED} in ({TAKEN}, {TOO_LARGE})


@pytest.mark.parametrize("database", ["embedded"], indirect=True)
def test_thousands_of_idle_connections(kb):
    count, (soft, hard) = 3000, resource.getrlimit(resource.RLIMIT_NOFILE)
    with surviving(kb, f"{count} idle connections"), ExitStack() as connections:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * count), hard))
        connections.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(count):
            connection = connections.enter_context(wire.connect(kb.port))
            connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: kb\r\n\r\n")
            assert wire.read_answer(connection)[0] == 200


@contextmanager
def ingesting(kb, *arguments):
    """The command runs outside the cap, and must succeed."""
    with subprocess.Popen([kb.program, "ingest", DOCS, *arguments], env=kb.client_env()) as command:
        try:
            yield command
            assert command.wait() == 0
        finally:
            command.kill()


@pytest.mark.parametrize("database", ["embedded"], indirect=True)
def test_the_command_does_not_hold_a_file_of_large_records(kb, tmp_path):
    file, text = tmp_path / "records.jsonl", oversized.prose(4_000_000)
    with file.open("w") as lines:
        lines.writelines(json.dumps({"id": n, "text": text}) + "\n" for n in range(70))

    def most_resident():
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{command.pid}/status").read_text())
        return int(found[1]) << 10 if found else 0

    with surviving(kb, "70 records of 4 MB"), ingesting(kb, file) as command, Peak(most_resident) as peak:
        command.wait()
    print(f"The command had {peak}")
    assert len(kb.names(DOCS)) == 71
    assert 0 < peak.bytes < file.stat().st_size


def test_every_revocation_gets_through_during_an_ingest_of_512_jobs(kb, embedder, tmp_path):
    keys = [kb("key", "create", "acme") for _ in range(20)]
    folder = write_files(tmp_path / "drive", {f"{n}.md": f"Note {n}." for n in range(1500)})
    statuses = []
    with (
        surviving(kb, "ingest --jobs 512"),
        ingesting(kb, folder, "--jobs", "512") as command,
        embedder.held(),
    ):
        wait_for(lambda: embedder.requests, "the first call to the embedder")
        for key in keys:
            time.sleep(0.25)  # So that most of them meet all 512 jobs.
            revoked = kb.http("DELETE", f"/v1/keys/{key['id']}")
            statuses.append((revoked.status_code, kb.http("POST", "/v1/resolve", {}, key["key"]).status_code))
        assert command.poll() is None
    assert statuses == [(200, 401)] * 20
    assert len(kb.names(DOCS)) == 1501


def test_a_collection_larger_than_the_budget_is_searched_rightly(tmp_path, database):
    clusters, numbers, budget = Clusters(dimensions=1024, count=200), range(60_000), 64 << 20
    with (
        Upstream(lambda request: Reply(clusters.embed(request.json["input"]))) as server,
        Kb(
            tmp_path, "--embeddings-url", server.url, "--memory", f"{budget >> 20}MiB", database=database
        ) as kb,
    ):
        kb("model", "add", "clusters")
        kb("scope", "add", "acme")
        clusters.fill(kb, kb.collection(path=DOCS, model="clusters"), numbers, tmp_path)
        kb.settle(1800)
        assert sum(it.stat().st_size for it in kb.indexes.rglob("*") if it.is_file()) > budget
        recalls = [recall(kb, DOCS, clusters, numbers, 100, tenth) for tenth in (None, 3)]
        assert kb.found(DOCS, "54321", "--mode", "text") == ["54320.md"]
    print(f"\nRecall beyond the budget, of all and of a tenth: {recalls}")
    assert min(recalls) >= 0.97
