"""`serve --config` manages what its file declares, and nothing else."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import yaml

from harness.kb import Kb, write_files

DOCS, TICKETS = ({"path": path, "model": "words"} for path in ("acme/docs", "acme/support/tickets"))
SMALL = {"models": [{"name": "words"}], "scopes": ["acme"], "collections": [DOCS]}
FULL = {
    "models": [{"name": "words"}, {"name": "wide"}],
    "scopes": ["acme/support/desk"],
    "collections": [DOCS, TICKETS],
    "members": [{"project": "acme/support/desk", "user": "u1"}],
    "bindings": [{"group": "staff", "scope": "acme/support"}],
    "defaults": [{"scope": "acme/support", "collections": ["docs", "tickets"]}],
}
BEYOND_SMALL = [
    "model wide",
    "scope acme/support",
    "scope acme/support/desk",
    "collection acme/support/tickets",
    "member u1 in acme/support/desk",
    "binding group:staff in acme/support",
    "default acme/support",
]
DROPPED = ", which the file no longer declares: "


def said(kb):
    return re.findall(r"--config (.*)", kb.log())


def warned(kb):
    return re.findall(r"WARN\S* +--config (.*)", kb.log())


def paths(kb, kind):
    return [it["path"] for it in kb(kind, "list")]


@pytest.fixture
def start(remote, tmp_path):
    """Starts `remote` again with this file, and gives what it logged of it."""

    def start(content):
        file = write_files(tmp_path, {"kb.yaml": yaml.safe_dump(content)}) / "kb.yaml"
        remote.restart("--config", file)
        return said(remote)

    return start


def test_each_change_is_logged_and_what_the_file_drops_goes(remote, start):
    assert start(FULL) == [f"adds the {it}" for it in BEYOND_SMALL]
    assert start(FULL) == []
    assert start({**FULL, "collections": [{**DOCS, "threshold": 0.5}, TICKETS]}) == [
        "changes the collection acme/docs"
    ]
    assert {*start(SMALL)} == {
        "changes the collection acme/docs",
        *(f"removes the {it}" for it in BEYOND_SMALL),
    }
    assert [remote(kind, "list") for kind in ("member", "binding", "default")] == [[], [], []]


def test_what_others_have_made_is_left_alone(remote, start):
    start(FULL)
    remote("scope", "add", "globex/it/bots")
    key, writer = remote.key("globex"), remote.key("acme", "--write")
    remote("model", "add", "other")
    remote("collection", "create", "acme/notes", "--model", "other", key=writer)
    remote("collection", "create", "acme/empty", "--model", "words", key=writer)
    remote.put("notes", "a", "Text.", writer).raise_for_status()
    remote("member", "add", "globex/it/bots", "u2")
    remote("binding", "add", "globex", "--group", "theirs")
    remote("default", "set", "acme", "notes")
    kinds = ("model", "scope", "collection", "member", "binding", "default", "key")
    before = [remote(kind, "list") for kind in kinds]
    assert start(FULL) == []
    assert [remote(kind, "list") for kind in kinds] == before
    assert remote("collection", "list", key=key) == []


def test_a_rollback_closes_access_and_keeps_documents_and_keys(remote, start):
    start(FULL)
    key = remote("key", "create", "acme/support/desk")
    remote.put("acme/support/tickets", "a", "Text.").raise_for_status()
    remote.collection(path="acme/theirs", model="wide")
    kept = [
        f"keeps the collection acme/support/tickets{DROPPED}it holds documents",
        f"keeps the scope acme/support{DROPPED}it holds the key {key['id']}",
        f"keeps the scope acme/support/desk{DROPPED}it holds the key {key['id']}",
        f"keeps the model wide{DROPPED}the collection acme/theirs uses it",
    ]
    assert start(SMALL) == [*(f"removes the {it}" for it in BEYOND_SMALL[4:]), *kept]
    assert remote.found("tickets", "text", key=key["key"]) == ["a"]
    assert start(SMALL) == warned(remote) == kept

    remote("key", "revoke", key["id"])
    remote("document", "remove", "acme/support/tickets", "a")
    remote("collection", "remove", "acme/theirs")
    assert start(SMALL) == [f"removes the {it}" for it in BEYOND_SMALL[:4]]


def test_nothing_made_by_hand_goes_with_what_the_file_drops(remote, start):
    start(FULL)
    remote("binding", "add", "acme/support/desk", "--subject", "bot")
    remote("default", "set", "user:u1", "tickets")
    start(SMALL)
    assert f"keeps the collection acme/support/tickets{DROPPED}the default of user:u1 names it" in warned(
        remote
    )
    assert remote("binding", "list") == [{"scope": "acme/support/desk", "subject": "bot"}]
    assert remote("default", "list") == [{"target": "user:u1", "collections": ["acme/support/tickets"]}]


def test_a_binding_that_the_file_brings_back_is_named(remote, start):
    start(FULL)
    remote("binding", "remove", "acme/support", "--group", "staff")
    assert start(FULL) == warned(remote)
    assert warned(remote) == [
        "adds the binding group:staff in acme/support again: it was removed, but is in the file"
    ]


def test_an_entry_is_still_the_files_after_its_scope_is_renamed(remote, start):
    start(FULL)
    remote("scope", "rename", "acme", "apex")
    renamed = yaml.safe_load(yaml.safe_dump({**FULL, "bindings": []}).replace("acme", "apex"))
    assert start(renamed) == ["removes the binding group:staff in apex/support"]


def test_a_tenants_collection_does_not_take_a_name_in_the_file_over(remote, start):
    remote.collection(path="acme/theirs", model="words")
    targets = ({"scope": "acme/support"}, {"user": "u1"})
    file = {**FULL, "defaults": [{**it, "collections": ["docs", "theirs"]} for it in targets]}
    start(file)
    writer = remote.key("acme/support", "--write")
    for name in ("docs", "theirs"):
        remote("collection", "create", f"acme/support/{name}", "--model", "words", key=writer)
    assert start(file) == []
    assert [it["collections"] for it in remote("default", "list")] == [["acme/docs", "acme/theirs"]] * 2


def test_a_tenant_may_rename_or_remove_a_collection_that_the_file_only_names(remote, start):
    remote.collection(path="acme/theirs", model="words")
    file = {**SMALL, "defaults": [{"scope": "acme", "collections": ["theirs"]}]}
    start(file)
    remote("collection", "set", "acme/theirs", "--name", "ours")
    assert start(file) == ['takes "theirs" in the default of acme for acme/ours, its new path']
    remote("collection", "remove", "acme/ours")
    start(SMALL)
    assert start(file) == ['leaves "theirs" out of the default of acme: that collection was removed']
    assert remote("default", "list") == []


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"defaults": [{"scope": "acme", "collections": ["doc"]}]}, 'defaults[0]: no collection "doc"'),
        ({"bindings": [{"scope": "acme/suport", "group": "g"}]}, 'bindings[0]: no scope "acme/suport"'),
        ({"collections": [DOCS, DOCS]}, "acme/docs is listed twice"),
    ],
)
def test_a_mistake_in_the_file_stops_the_start_and_changes_nothing(remote, start, mistake, cause):
    with pytest.raises(AssertionError):
        start({**FULL, **mistake})
    assert cause in remote.log()
    assert (start(SMALL), paths(remote, "scope")) == ([], ["acme"])


def test_a_store_that_remembers_no_file_keeps_and_names_what_is_undeclared(remote, start, tmp_path):
    # An earlier release's `--config` was `apply`.
    remote("apply", write_files(tmp_path, {"old.yaml": yaml.safe_dump(FULL)}) / "old.yaml")
    advice = ", which is not in the file: if an earlier file declared it, remove it by hand"
    member, binding, default = (f"keeps the {it}{advice}" for it in BEYOND_SMALL[4:])
    file = {**SMALL, "bindings": []}
    assert start(file) == warned(remote) == [member, binding, default]
    assert start(file) == [binding]
    assert start(FULL) == []
    assert "removes the binding group:staff in acme/support" in start(file)


def test_a_backup_remembers_what_the_file_declared(remote, start, server, tmp_path):
    start(FULL)
    remote("export", tmp_path / "backup.jsonl")
    write_files(tmp_path, {"small.yaml": yaml.safe_dump(SMALL)})
    with Kb(tmp_path / "target", "--embeddings-url", server.url) as target:
        target("import", tmp_path / "backup.jsonl")
        target.restart("--config", tmp_path / "small.yaml")
        assert said(target) == [f"removes the {it}" for it in BEYOND_SMALL]


def test_replicas_that_start_at_once_make_each_change_once(tmp_path, server, postgres):
    database, file = postgres.new_schema(), tmp_path / "kb.yaml"
    flags = ("--embeddings-url", server.url, "--config", file)
    for content, verb, count in [(FULL, "adds", 10), (SMALL, "removes", 7)]:
        file.write_text(yaml.safe_dump(content))
        replicas = [Kb(tmp_path / name, *flags, database=database) for name in "abcd"]
        with ExitStack() as running, ThreadPoolExecutor(len(replicas)) as pool:
            logged = [line for kb in pool.map(running.enter_context, replicas) for line in said(kb)]
        assert [line.split()[0] for line in logged] == [verb] * count
