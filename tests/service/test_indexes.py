"""An index is a cache of the store: loaded when it is asked for, and built again when its files are gone."""

import shutil
import subprocess

import pytest

from harness import Reply, wait_for
from harness.kb import PROGRAM, Kb, route
from harness.synthetic import Clusters

# Only a segment of several MiB becomes a file, and long vectors get there soonest.
PARTS, CLUSTERS = 1500, Clusters(dimensions=4096, count=20)


@pytest.fixture
def filled(tmp_path, server, new_database):
    """With acme/docs, whose index has files, and acme/faq."""
    server.respond = lambda request: Reply(CLUSTERS.embed(request.json["input"]))
    with Kb(tmp_path, "--embeddings-url", server.url, database=new_database()) as kb:
        kb("model", "add", "long")
        kb("scope", "add", "acme")
        kb.collection(path="acme/faq", model="long", desk="Ask the desk.")
        rules = route(kb.collection(path="acme/docs", model="long"), "/document?name=rules")
        sections = [{"headings": [f"Part {n}"], "text": f"Rule number {n}"} for n in range(PARTS)]
        kb.http("PUT", rules, {"sections": sections}).raise_for_status()
        assert best(kb, 7) == "Rule number 7"
        kb.settle()
        yield kb


def best(kb, number):
    return kb("search", "acme/docs", f"rule number {number}", "-k", 1)[0]["text"].splitlines()[-1]


def index_files(kb):
    files = [it for it in kb.indexes.rglob("*") if it.is_file() and it.stat().st_size]
    assert files
    return files


def test_a_collection_is_loaded_when_it_is_first_asked_for(filled):
    filled.restart()
    assert (filled.metric("llmgw_kb_indexes_loaded"), filled.metric("llmgw_kb_index_bytes")) == (0, 0)
    assert filled.http("GET", "/readyz").status_code == 200
    assert best(filled, 1234) == "Rule number 1234"
    assert filled.metric("llmgw_kb_indexes_loaded") == 1
    assert filled.metric("llmgw_kb_index_bytes") > 0
    assert filled.metric("llmgw_kb_searches_running") == 0


def test_a_warm_service_is_ready_only_once_every_collection_is_loaded(filled):
    filled.stop()
    shutil.rmtree(filled.indexes)
    filled.serve.append("--warm")
    filled.start()
    wait_for(lambda: filled.http("GET", "/readyz").is_success, "readiness")
    assert [filled.metric(f"llmgw_kb_indexes_{it}") for it in ("loaded", "loading")] == [2, 0]


@pytest.mark.parametrize("damage", ["deleted", "cut short", "zeroed"])
def test_damaged_index_files_are_built_again_with_nothing_embedded(filled, server, damage):
    filled.stop()
    for file in index_files(filled):
        if file.suffix == ".json" and damage == "zeroed":
            continue  # With the manifest whole, only a checksum can tell.
        content = file.read_bytes()
        file.unlink()
        if damage != "deleted":
            file.write_bytes(content[: len(content) // 2] if damage == "cut short" else bytes(len(content)))
    server.requests.clear()
    filled.start()
    assert best(filled, 1499) == "Rule number 1499"
    assert len(server.requests) == 1


def test_index_files_that_are_behind_the_store_catch_up(filled, tmp_path):
    filled.stop()
    older = shutil.copytree(filled.indexes, tmp_path / "older")
    filled.start()
    filled.put("acme/docs", "rules", "Rule number 1 is the only one.").raise_for_status()
    filled.stop()
    shutil.rmtree(filled.indexes)
    older.rename(filled.indexes)
    filled.start()
    assert [it["text"] for it in filled("search", "acme/docs", "rule")] == ["Rule number 1 is the only one."]


def test_a_removed_collections_index_leaves_the_disk(filled):
    files = index_files(filled)
    for path in ("acme/docs", "acme/faq"):
        filled("collection", "remove", path, "--delete-documents")
    assert wait_for(lambda: not any(it.exists() for it in files), "the files to go")
    assert wait_for(lambda: filled.metric("llmgw_kb_indexes_loaded") == 0, "both indexes to be dropped")


@pytest.mark.parametrize(("flag", "value"), [("--memory", "lots"), ("--index-dir", "file/indexes")])
def test_an_unusable_setting_stops_the_start_by_name(tmp_path, flag, value):
    (tmp_path / "file").touch()
    command = [PROGRAM, "serve", "--data", "data", "--listen", "127.0.0.1:0", flag, value]
    env = {"LLMGW_KB_ADMIN_KEY": "k"}
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert flag in done.stderr or value in done.stderr
