"""Removing documents by prefix or metadata, and what is then left of them in any file."""

import json
import os
import shutil
import signal
import sqlite3
import tarfile
from contextlib import ExitStack, closing

import pytest

from harness import Reply, wait_for
from harness.envoy import ROOT
from harness.kb import Kb, route, write_files
from harness.synthetic import Clusters

# Only a segment of several MiB becomes a file, and long vectors get there soonest.
PARTS, CLUSTERS = 1300, Clusters(dimensions=4096, count=20)
NAME, TEXT, OWNER, NUMBER = "zqxname", "zqxtext", "zqxowner", 99999


def remove(kb, *flags, **more):
    return kb("document", "remove", "acme/docs", *flags, **more)


@pytest.fixture
def drive(remote):
    owners = {"hr/a": "ada", "hr/b": "bob", "hr/é/c": "ada", "hr2/d": "ada", "h": "bob", "it/%_": "eve"}
    for name, owner in owners.items():
        remote.put("acme/docs", name, f"Text of {name}.", owner=owner, about={"year": len(name)})
    return remote


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--prefix", "hr/"], ["hr/a", "hr/b", "hr/é/c"]),
        (["--prefix", "it/%"], ["it/%_"]),
        (["--prefix", "%"], []),
        (["--filter", '{"owner": "ada"}'], ["hr/a", "hr/é/c", "hr2/d"]),
        (["--filter", '{"about.year": {"$lt": 5}, "owner": {"$ne": "ada"}}'], ["h", "hr/b"]),
        (["--prefix", "hr/", "--filter", '{"owner": "ada"}'], ["hr/a", "hr/é/c"]),
    ],
)
def test_documents_go_by_prefix_or_metadata_as_a_dry_run_says(drive, flags, names):
    before, other = drive.names("acme/docs"), drive.collection(model="words", **{"hr/a": "Text."})
    answer = {"documents": len(names), "names": names}
    assert remove(drive, *flags, "--dry-run") == {**answer, "dry_run": True}
    assert sorted(drive.found("acme/docs", "text", "-k", 100)) == before
    assert remove(drive, *flags, key=drive.key("acme", "--write")) == {**answer, "dry_run": False}
    left = [name for name in before if name not in names]
    assert drive.names("acme/docs") == sorted(drive.found("acme/docs", "text", "-k", 100)) == left
    assert drive("collection", "show", "acme/docs")["documents"] == len(left)
    assert drive.names(other) == ["hr/a"]


def test_nothing_goes_by_accident_or_without_the_right(drive):
    empty = ["{}", '{"$and": []}', '{"$not": {"$or": []}}', '{"$document": {"$prefix": ""}}']
    empty += ['{"owner": {"$nin": []}}', '{"$or": [{"owner": "ada"}, {}]}', '{"owner": {"$gte": ""}}']
    refused = [({}, "a prefix or a filter"), ({"prefix": ""}, "empty"), ({"prefix": "h\0"}, "NUL")]
    refused += [({"prefix": "", "filter": '{"owner": "ada"}'}, "empty"), ({"name": "h"}, "name")]
    refused += [({"filter": ""}, "not understood"), *(({"filter": it}, "empty") for it in empty)]
    for params, cause in refused:
        answer = drive.http("DELETE", route("acme/docs", "/documents"), params=params)
        assert (answer.status_code, cause in answer.text) == (400, True), params
    for flags in ([], ["--dry-run"], ["h", "--prefix", "hr/"], ["h", "--dry-run"], ["--prefix", ""]):
        drive.refusal("document", "remove", "acme/docs", *flags)
    for key, status in [(drive.key("acme"), 403), (drive.key(drive.organisation(), "--write"), 404)]:
        answer = drive.http("DELETE", route("acme/docs", "/documents?prefix=h&dry_run=true"), key=key)
        assert answer.status_code == status
    assert len(drive.names("acme/docs")) == 6


def test_more_documents_than_a_page_go_and_are_counted(remote, folder):
    records = "\n".join(
        json.dumps({"id": n, "text": f"Record {n}", "kept": n % 10 == 0}) for n in range(1250)
    )
    remote("ingest", "acme/docs", write_files(folder, {"all.jsonl": records}))
    assert len(remote.found("acme/docs", "record")) == 5
    lines = remote.run("document", "remove", "acme/docs", "--filter", '{"kept": false}').stdout.splitlines()
    assert (len(lines), lines[-2:]) == (1002, ["and 125 more", "removed 1125 documents"])
    assert [it["metadata"]["kept"] for it in remote("document", "list", "acme/docs")] == [True] * 125
    hits = remote("search", "acme/docs", "record", "-k", 100, "--mode", "text")
    assert [it["metadata"]["kept"] for it in hits] == [True] * 100


def holding(folder, *marks):
    """The names of the files below it that hold any of these."""

    def holds(file):
        try:
            content = file.read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            return False
        return any((it if isinstance(it, bytes) else it.encode()) in content for it in marks)

    return [file.name for file in folder.rglob("*") if holds(file)]


def traces(kb):
    """An index has names and metadata as text, and words only as hashes in the same file."""
    return holding(kb.data.parent, NAME, TEXT, OWNER, *getattr(kb, "vectors", []))


def segments(kb):
    return {it for it in kb.indexes.rglob("*") if len(it.name) == 16}


def load(kb):
    """Until an index file holds the secret document."""
    assert kb.found("acme/docs", f"{TEXT} {NUMBER}")[0] == f"hr/{NAME}"
    kb.settle()
    assert holding(kb.indexes, NAME) and holding(kb.indexes, OWNER)


def fill(kb):
    kb("model", "add", "long")
    kb("scope", "add", "acme")
    rules = route(kb.collection(path="acme/docs", model="long"), "/document?name=rules")
    kb.put("acme/docs", f"hr/{NAME}", f"{TEXT} {NUMBER}", owner=OWNER).raise_for_status()
    sections = [{"headings": [f"Part {n}"], "text": f"Rule number {n}"} for n in range(PARTS)]
    kb.http("PUT", rules, {"sections": sections}).raise_for_status()
    load(kb)


def assert_answers(kb):
    assert kb("search", "acme/docs", "rule number 7")[0]["text"].endswith("Rule number 7")


@pytest.fixture
def start(tmp_path, server):
    server.respond = lambda request: Reply(CLUSTERS.embed(request.json["input"]))
    with ExitStack() as running:
        # The audit log keeps the names of documents, as it should.
        yield lambda name, database, *flags: running.enter_context(
            Kb(tmp_path / name, "--embeddings-url", server.url, "--audit-log=off", *flags, database=database)
        )


@pytest.fixture
def filled(start, new_database):
    kb = start("kb", new_database())
    fill(kb)
    kb.vectors = []
    if not kb.database:
        with closing(sqlite3.connect(kb.data / "llmgw.sqlite")) as database:
            kb.vectors += database.execute(
                "SELECT substr(vector, 1, 64) FROM passages ORDER BY id"
            ).fetchone()
        assert all(holding(kb.data, it) for it in (TEXT, *kb.vectors))
    return kb


def test_a_removed_document_leaves_every_file_while_the_service_runs(filled):
    filled("collection", "usage", "acme/docs")
    remove(filled, "--prefix", "hr/")
    wait_for(lambda: not traces(filled), "the files to be erased", pause=1)
    assert segments(filled)
    assert_answers(filled)


@pytest.mark.parametrize("how", ["removed", "not loaded", "replaced", "with its collection"])
def test_a_clean_stop_leaves_nothing_of_a_document(filled, how):
    marks = [NAME, TEXT, OWNER, *filled.vectors]
    if how == "not loaded":
        filled.restart()
    if how == "replaced":
        filled.put("acme/docs", f"hr/{NAME}", "Other words.").raise_for_status()
        marks.remove(NAME)
    elif how == "with its collection":
        filled("collection", "remove", "acme/docs", "--delete-documents")
        marks += ["Rule number", '"docs"']
    else:
        remove(filled, f"hr/{NAME}")
    assert filled.stop() == 0
    assert holding(filled.data.parent, *marks) == []
    if how != "with its collection":
        filled.start()
        assert_answers(filled)


def test_what_a_crash_left_is_erased_after_the_next_start_with_no_request(filled):
    remove(filled, "--filter", json.dumps({"owner": OWNER}))
    filled.stop(signal.SIGKILL)
    [segment] = segments(filled)
    # As a merge that was cut off, and a replica that never came back, would leave them.
    shutil.copy(segment, segment.with_name("new-half"))
    shutil.copytree(filled.indexes / "replica-0", filled.indexes / "replica-3")
    assert len(holding(filled.indexes, NAME)) == 4
    filled.start()
    wait_for(lambda: not traces(filled), "the files to be erased", pause=1)
    assert len(segments(filled)) == 1
    assert filled.metric("llmgw_kb_indexes_loaded") == 0
    assert_answers(filled)


def test_files_with_nothing_to_erase_are_left_alone(filled):
    before = {it: it.stat().st_ino for it in segments(filled)}
    filled.put("acme/docs", "new", "Only an addition.").raise_for_status()
    filled.restart()
    filled.stop()
    assert {it: it.stat().st_ino for it in segments(filled)} == before != {}


def test_every_replica_erases_its_index_whether_or_not_it_is_loaded(start, postgres):
    database = postgres.new_schema()
    writer, idle, unloaded = replicas = [start(name, database) for name in "abc"]
    fill(writer)
    load(idle)
    load(unloaded)
    unloaded.restart()
    remove(writer, "--prefix", "hr/")
    wait_for(lambda: not any(map(traces, replicas)), "every replica to erase its files", pause=1)
    for kb in replicas:
        assert segments(kb)
        assert_answers(kb)


def test_what_the_first_release_deleted_is_erased_by_the_upgrade(server, tmp_path):
    with tarfile.open(ROOT / "tests/cases/released/c118689/data.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    file = tmp_path / "data/llmgw.sqlite"
    # That release's own deletion is in the fixture. This one also leaves whole pages free.
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("INSERT INTO documents VALUES (99, '', 'big', '', 0, '{}', ?)", [TEXT * 100_000])
        database.execute("DELETE FROM documents WHERE id = 99")
    os.chmod(file, 0o600)
    marks = [TEXT, "in a document that is removed"]
    assert all(holding(file.parent, it) for it in marks)
    with Kb(tmp_path, "--embeddings-url", server.url) as kb:
        assert holding(kb.data, *marks, "gone.txt") == []
        assert (len(kb.names("acme/docs")), file.stat().st_mode & 0o777) == (3, 0o600)
