"""The context size of collections and defaults, and which messages a default is for."""

import pytest
import yaml

from harness.kb import Kb, route

OUT_OF_RANGE = "from 500 to 100000 characters"
PLAIN = {"target": "acme", "collections": ["acme/docs"]}


def test_a_collection_keeps_its_context_size_until_it_is_changed_or_removed(remote):
    path = remote.collection("--context", "500", path="acme/sized", model="words")
    assert remote("collection", "show", path)["context"] == 500
    assert remote("collection", "set", path, "--threshold", 0.2)["context"] == 500
    assert remote("collection", "set", path, "--context", 100_000)["context"] == 100_000
    remote.restart()
    assert " 100000 " in remote.run("collection", "list").stdout
    assert "context" not in remote("collection", "set", path, "--context", "none")


def test_a_default_is_replaced_whole_and_shown_where_it_is_in_force(remote):
    def listed():
        return remote.run("default", "list").stdout.split()

    settings = {"context": 8000, "when": "related"}
    remote("scope", "add", "acme/team")
    assert (
        remote("default", "set", "acme", "docs", "--context", 8000, "--when", "related") == PLAIN | settings
    )
    assert listed() == ["TARGET", "COLLECTIONS", "CONTEXT", "WHEN", "acme", "acme/docs", "8000", "related"]
    in_force = remote.http("GET", "/v1/reach", key=remote.key("acme/team")).json()["default"]
    assert in_force == {"origin": "acme", "collections": ["acme/docs"], **settings}

    assert remote("default", "set", "acme", "docs") == PLAIN
    assert listed()[-2:] == ["-", "always"]


def test_a_default_keeps_its_settings_when_its_scope_is_renamed_or_a_collection_goes(remote):
    other = remote.collection(path="acme/other", model="words")
    remote("default", "set", "acme", "docs", "other", "--context", 8000, "--when", "related")
    remote("collection", "remove", other)
    remote("scope", "rename", "acme", "apex")
    expected = {"target": "apex", "collections": ["apex/docs"], "context": 8000, "when": "related"}
    assert remote("default", "list") == [expected]


def test_a_bad_value_is_refused_and_changes_nothing(remote):
    before = remote("collection", "list")
    for command in (
        ("collection", "create", "acme/new", "--model", "words"),
        ("collection", "set", "acme/docs"),
        ("default", "set", "acme", "docs"),
    ):
        for size in (0, 499, 100_001):
            assert OUT_OF_RANGE in remote.refusal(*command, "--context", size)
        for size in ("8k", "8,000", "-1", "99999999999"):
            assert size in remote.refusal(*command, f"--context={size}")
    assert "always, related" in remote.refusal("default", "set", "acme", "docs", "--when", "never")
    assert remote.http("PATCH", route("acme/docs"), {"context": 1}).status_code == 400
    assert remote.http("POST", "/v1/defaults", {**PLAIN, "when": "never"}).status_code == 400
    assert (remote("collection", "list"), remote("default", "list")) == (before, [])


@pytest.fixture
def declared(tmp_path):
    def write(collection, default):
        content = {
            "collections": [{"path": "acme/docs", "model": "words", **collection}],
            "defaults": [{"scope": "acme", "collections": ["docs"], **default}],
        }
        (tmp_path / "kb.yaml").write_text(yaml.safe_dump(content))
        return tmp_path / "kb.yaml"

    return write


def test_a_file_sets_and_removes_the_settings(remote, declared):
    def state():
        return remote("collection", "show", "acme/docs").get("context"), remote("default", "list")

    settings = {"context": 8000, "when": "related"}
    file = declared({"context": 4000}, settings)
    assert (len(remote("apply", file)), remote("apply", file)) == (2, [])
    for collection, default, says in [
        ({"context": 499}, {}, OUT_OF_RANGE),
        ({}, {"context": 100_001}, OUT_OF_RANGE),
        ({}, {"when": "never"}, "`always` or `related`"),
    ]:
        assert says in remote.refusal("apply", declared(collection, default))
    assert state() == (4000, [PLAIN | settings])
    remote("apply", declared({}, {"when": "always"}))
    assert state() == (None, [PLAIN])


def test_a_backup_carries_the_settings(remote, server, tmp_path):
    remote("collection", "set", "acme/docs", "--context", 4000)
    default = remote("default", "set", "acme", "docs", "--context", 8000, "--when", "related")
    remote("export", tmp_path / "backup.jsonl")
    with Kb(tmp_path / "target", "--embeddings-url", server.url) as target:
        target("import", tmp_path / "backup.jsonl")
        assert target("collection", "show", "acme/docs")["context"] == 4000
        assert target("default", "list") == [default]
