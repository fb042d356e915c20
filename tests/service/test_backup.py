"""Export and import, from each store to each."""

import json
import threading

import pytest

from harness import Reply
from harness.kb import Kb, count_words, route, write_files


@pytest.fixture
def source(remote, folder):
    remote("scope", "add", "acme/support/desk")
    remote("member", "add", "acme/support/desk", "u1")
    remote("binding", "add", "acme", "--group", "staff")
    remote("default", "set", "acme", "docs")
    remote.collection("--threshold", "0.2", path="acme/support/empty", model="words")
    notes = {f"é/{n}.md": f"# Note {n}\n\n{'Text ' * (n + 1)}\n\n## Part\n\nMore of {n}." for n in range(30)}
    remote("ingest", "acme/docs", write_files(folder, notes), "--meta", "land=de")
    return remote


@pytest.fixture(params=["embedded", "postgres"])
def target(request, tmp_path, server, postgres):
    database = postgres.new_schema() if request.param == "postgres" else None
    with Kb(tmp_path / "target", "--embeddings-url", server.url, database=database) as kb:
        yield kb


def test_an_import_embeds_nothing_and_changes_no_id_or_key(source, target, server, folder, tmp_path):
    key, backup = source.key("acme/support"), tmp_path / "backup.jsonl"
    assert source("export", backup) == {"documents": 30}
    assert backup.stat().st_mode & 0o077 == 0
    server.reset()
    for _ in range(2):
        assert target("import", backup) == {"documents": 30}
    assert target("ingest", "acme/docs", folder, "--meta", "land=de")["unchanged"] == 30
    assert server.requests == []
    target("export", tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == backup.read_bytes()
    here, there = (
        kb("search", "docs", "more of 7", "--filter", '{"land": "de"}', key=key)[0] for kb in (source, target)
    )
    assert (there["document"], there["text_score"]) == ("é/7.md", pytest.approx(here["text_score"]))


def test_a_backup_made_during_writes_has_only_whole_documents(remote, tmp_path):
    def write():
        for version in range(120):
            sections = [{"text": f"Part {n} of version{version}"} for n in range(5)]
            remote.http("PUT", route("acme/docs", f"/document?name={version % 4}"), {"sections": sections})

    writer = threading.Thread(target=write)
    writer.start()
    documents = []
    while writer.is_alive():
        lines = map(json.loads, remote.http("GET", "/v1/export").text.splitlines())
        documents += [line["document"] for line in lines if "document" in line]
    assert len(documents) > 4
    for it in documents:
        assert [p["text"] for p in it["passages"]] == [
            s["text"] for s in it["document"]["content"]["sections"]
        ]


def test_a_backup_made_during_a_move_ends_on_the_new_model(source, target, server, tmp_path):
    source("model", "add", "wide")
    server.respond = lambda it: Reply({}, 401) if it.headers["authorization"] else count_words(it)
    source.refusal("collection", "set", "acme/docs", "--model", "wide", "--wait")
    source("export", tmp_path / "backup")
    target("import", tmp_path / "backup")
    moved = target("collection", "set", "acme/docs", "--wait")
    assert (moved["model"], moved["documents"], moved["passages"]) == ("wide", 30, 60)


def test_a_damaged_backup_or_a_store_in_use_is_refused_before_any_change(source, server, tmp_path):
    backup = tmp_path / "backup"
    source("export", backup)
    whole = backup.read_text()
    lines = whole.splitlines(keepends=True)
    with Kb(tmp_path / "target", "--embeddings-url", server.url) as target:
        for text, cause in [
            ("", "not a backup"),
            (whole[:-200], "is cut off"),
            ("".join(lines[:-1]), "not whole"),
            ("".join(lines[:3] + lines[4:]), "not whole"),
            (whole.replace('"format":2', '"format":3'), "has format 3"),
        ]:
            backup.write_text(text)
            assert cause in target.refusal("import", backup)
            assert target("scope", "list") == []
        target("scope", "add", "globex")
        backup.write_text(whole, "utf-8-sig", newline="\r\n")
        assert "not empty" in target.refusal("import", backup)
        target("scope", "remove", "globex")
        assert target("import", backup) == {"documents": 30}
    source.stop()
    assert "cannot reach" in source.refusal("export", backup)
    assert backup.read_text("utf-8-sig") == whole
