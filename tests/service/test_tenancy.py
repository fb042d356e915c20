"""No key reads or writes outside its place, on any route."""

import subprocess

import pytest

from harness.kb import ADMIN_KEY, GATEWAY_SECRET, MODEL, Kb, route
from harness.postgres import programs, sql

PLACES = [
    "acme",
    "acme/support",
    "acme/support/desk",
    "acme/support/desk2",
    "acme/sup",
    "acme2",
    "globex/support",
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory, new_database):
    with Kb(tmp_path_factory.mktemp("tree"), database=new_database()) as kb:
        kb("model", "add", MODEL)
        for place in PLACES:
            kb("scope", "add", place)
            kb.collection(path=f"{place}/notes", secret=f"The secret of {place}.")
        yield kb


def reads(kb, key, collection):
    vector = kb.http(
        "POST", "/v1/embeddings", {"model": MODEL, "input": "secret", "encoding_format": "base64"}
    )
    question = {"text": "secret", "vectors": {MODEL: vector.json()["data"][0]["embedding"]}}
    selection = {"collections": [collection]}
    return [
        kb.http("POST", "/v1/resolve", selection, key),
        kb.http("POST", "/v1/search", {"selection": selection, "question": question, "k": 20}, key),
        kb.http("POST", "/v1/passage", {"selection": selection, "document": "secret", "ord": 0}, key),
        kb.http("POST", "/v1/query", {**selection, "question": "secret"}, key),
        kb.http("GET", route(collection), key=key),
        kb.http("GET", route(collection, "/documents"), key=key),
        kb.http("GET", route(collection, "/document?name=secret"), key=key),
    ]


def writes(kb, key, collection):
    return [
        kb.put(collection, "new", "Text.", key),
        kb.http("PUT", route(collection, "/file?name=new.txt"), key=key, content=b"Text."),
        kb.http("DELETE", route(collection, "/document?name=new"), key=key),
        kb.http("DELETE", route(collection, "/document?name=new.txt"), key=key),
        kb.http("PATCH", route(collection), {"threshold": None}, key),
    ]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("flags", [[], ["--write"]])
def test_a_key_reads_its_lineage_and_writes_its_own_place_alone(tree, place, flags):
    key = tree.key(place, *flags)
    lineage = [owner for owner in PLACES if f"{place}/".startswith(f"{owner}/")]
    assert {it["path"] for it in tree("collection", "list", key=key)} == {f"{it}/notes" for it in lineage}
    for collection in tree("collection", "list"):
        owner = collection["path"].removesuffix("/notes")
        may_write = bool(flags) and owner == place
        for name in (collection["id"], collection["path"]):
            assert {it.status_code for it in reads(tree, key, name)} == {200 if owner in lineage else 404}
            expected = 200 if may_write else 403 if owner in lineage else 404
            assert {it.status_code for it in writes(tree, key, name)} == {expected}
            # Its own is refused too, but only because it holds a document.
            assert tree.http("DELETE", route(name), key=key).status_code == (409 if may_write else expected)
        made = tree.http("POST", "/v1/collections", {"path": f"{owner}/more", "model": MODEL}, key)
        assert made.status_code == (200 if may_write else 403)
        if may_write:
            tree("collection", "remove", "more", key=key)


def test_an_unreadable_collection_is_answered_as_one_that_does_not_exist(tree):
    key = tree.key("acme/support", "--write")
    for hidden, absent in [
        ("globex/support/notes", "globex/support/other"),
        (tree("collection", "show", "acme2/notes")["id"], "col_" + "0" * 24),
    ]:
        for calls in (reads, writes):
            answers = [it.text.replace(hidden, absent) for it in calls(tree, key, hidden)]
            assert answers == [it.text for it in calls(tree, key, absent)]


def test_a_passage_is_looked_for_in_readable_collections_alone(tree):
    tree.put("globex/support/notes", "theirs", "Theirs.").raise_for_status()
    ask = {"selection": {}, "document": "theirs", "ord": 0}
    assert tree.http("POST", "/v1/passage", ask, tree.key("globex/support")).json()["text"] == "Theirs."
    assert tree.http("POST", "/v1/passage", ask, tree.key("acme/support")).status_code == 404


def test_every_route_refuses_strangers_and_the_administrator_routes_refuse_keys(tree):
    revoked, writer = tree.key("acme", "--write"), tree.key("acme", "--write")
    tree("key", "revoke", revoked)
    paths = tree.http("GET", "/openapi.json").json()["paths"]
    guarded = [(method, path, it) for path in paths for method, it in paths[path].items() if "/v1/" in path]
    assert len(guarded) > 30
    for method, path, operation in guarded:
        for key in ("", "llmgw_" + "0" * 48, revoked, ADMIN_KEY + "x"):
            assert tree.http(method, path, {}, key).status_code == 401, (method, path)
        if operation["tags"][0] in ("tenancy", "keys", "models", "backup"):
            for key in (writer, GATEWAY_SECRET):
                assert tree.http(method, path, {}, key).status_code == 403, (method, path)


def test_an_identity_is_believed_from_the_gateway_alone(tree):
    tree("binding", "add", "acme2", "--group", "staff")
    selection = {"collections": ["notes"], "identity": {"subject": "u1", "groups": ["staff"]}}
    assert tree.http("POST", "/v1/resolve", selection, GATEWAY_SECRET).json()["caller"] == "subject:u1"
    for key in (tree.key("acme"), ADMIN_KEY, "a-guess"):
        refused = tree.http("POST", "/v1/resolve", selection, key)
        assert (refused.status_code, refused.json()["error"]["code"]) == (401, "untrusted_gateway")
    assert {it.status_code for it in reads(tree, GATEWAY_SECRET, "acme2/notes")} == {401}


def test_another_tenants_documents_do_not_move_a_score(tree):
    before = tree("search", "acme2/notes", "the secret")
    tree.put("acme/sup/notes", "noise", "secret " * 50).raise_for_status()
    assert tree("search", "acme2/notes", "the secret") == before


def test_no_key_or_question_is_stored_or_logged(tree):
    key = tree.key("acme")
    tree.found("notes", "zebrafish", key=key)
    if tree.database:
        kept = subprocess.check_output(
            [programs() / "pg_dump", "-n", sql(tree.database, "SELECT current_schema"), tree.database]
        )
    else:
        kept = b"".join(file.read_bytes() for file in tree.data.rglob("*") if file.is_file())
    kept += tree.log().encode()
    assert b"The secret of acme." in kept
    for secret in (key, ADMIN_KEY, GATEWAY_SECRET, "zebrafish"):
        assert secret.encode() not in kept
        assert secret not in tree.http("GET", "/metrics").text + tree.run("key", "list", "--json").stdout
