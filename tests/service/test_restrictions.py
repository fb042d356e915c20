"""Setting restrictions and readers. crates/kb/tests/api/hidden checks what they hide on every route."""

import json
import unicodedata
from urllib.parse import quote

import pytest

from harness.kb import GATEWAY_SECRET, inputs, route, write_files

DOCS = "acme/docs"


@pytest.fixture
def drive(remote, folder):
    remote("scope", "add", "acme/hr/payroll")
    files = {"canteen.md": "Soup rules.", "hr/leave.md": "Leave rules.", "hr/pay/bands.md": "Pay rules."}
    remote("ingest", DOCS, write_files(folder, files))
    return remote


def seen(kb, key):
    return sorted(kb.found(DOCS, "rules", "-k", 50, key=key))


def seen_by(kb, path="/v1/query", **identity):
    headers = {"authorization": f"Bearer {GATEWAY_SECRET}", "x-llmgw-identity": quote(json.dumps(identity))}
    question = {"collections": identity.pop("collections", []), "question": "rules", "k": 50}
    response = kb._http.post(kb.url + path, json=question, headers=headers)
    assert response.is_success, response.text
    return sorted(hit["document"] for hit in response.json()["hits"])


def test_restrictions_nest_narrow_hold_at_once_and_embed_nothing(drive, server):
    staff, hr, payroll = (drive.key(scope) for scope in ("acme", "acme/hr", "acme/hr/payroll"))
    drive("scope", "add", "globex")
    server.reset()
    drive("restrict", DOCS, "hr/", "scope:acme/hr")
    drive("restrict", DOCS, "hr/pay/", "scope:acme/hr/payroll", "scope:acme")
    assert inputs(server) == []
    assert seen(drive, staff) == ["canteen.md"]
    assert len(seen(drive, hr)) == 3
    drive("restrict", DOCS, "hr/pay/", "scope:ACME/hr/payroll")
    assert (len(seen(drive, hr)), len(seen(drive, payroll))) == (2, 3)
    assert [(it["prefix"], it["readers"]) for it in drive("restrict", DOCS)] == [
        ("hr/", ["scope:acme/hr"]),
        ("hr/pay/", ["scope:acme/hr/payroll"]),
    ]
    drive.restart()
    drive("restrict", DOCS, "hr/", "--lift")
    assert seen(drive, staff) == ["canteen.md", "hr/leave.md"]


def test_what_would_leave_documents_open_is_refused_or_warned_of(drive):
    drive("scope", "add", "globex")
    for arguments, cause in [
        (["hr/*", "group:hr"], "is a pattern"),
        (["./hr/", "group:hr"], "starts with ./"),
        (["hr/", "hr"], "is not group:NAME, user:NAME or scope:PATH"),
        (["hr/", "group:"], "is empty"),
        (["hr/", "scope:acme/none"], "acme has no scope"),
        (["hr/", "scope:globex"], "acme has no scope"),
        (["hr/"], "name at least one reader"),
        (["hr/", "--lift"], "has no restriction"),
    ]:
        assert cause in drive.refusal("restrict", DOCS, *arguments)
    assert "admin key" in drive.refusal("restrict", DOCS, "hr/", "user:me", key=drive.key("acme", "--write"))
    assert drive("restrict") == []
    assert "no document of acme/docs starts with" in drive.run("restrict", DOCS, "HR/", "group:hr").stderr
    assert drive.run("restrict", DOCS, "hr/", "group:hr").stderr == ""


def test_an_accent_in_a_folders_name_is_covered_in_either_form(drive):
    composed, decomposed = (unicodedata.normalize(form, "büro/") for form in ("NFC", "NFD"))
    for folder in (composed, decomposed):
        drive.put(DOCS, f"{folder}plan", f"Office rules {len(folder)}.").raise_for_status()
    drive("restrict", DOCS, decomposed, "group:office")
    assert not any("plan" in name for name in seen(drive, drive.key("acme")))


def test_a_renamed_scope_keeps_its_documents_and_a_new_one_gains_none(drive):
    drive("restrict", DOCS, "hr/", "scope:acme/hr")
    body = {"sections": [{"text": "Own rules."}], "readers": ["scope:acme/hr"]}
    drive.http("PUT", route(DOCS, "/document"), body, params={"name": "own"}).raise_for_status()
    old = drive.key("acme/hr")
    drive("scope", "rename", "acme/hr", "people")
    drive("scope", "add", "acme/hr")
    assert len(seen(drive, old)) == 4 and seen(drive, drive.key("acme/hr")) == ["canteen.md"]
    assert drive("restrict")[0]["readers"] == ["scope:acme/people"]


def test_a_write_key_keeps_hidden_documents_in_step_and_cannot_read_them(drive, folder):
    writer = drive.key("acme", "--write")
    drive("restrict", DOCS, "hr/", "group:hr")
    assert drive.run("ingest", DOCS, folder, "--prune", key=writer).stdout.count("3 unchanged") == 1
    (folder / "hr/leave.md").unlink()
    (folder / "hr/pay/bands.md").write_text("New pay rules.")
    drive("ingest", DOCS, folder, "--prune", "--meta", "year=2027", key=writer)
    assert drive.names(DOCS) == ["canteen.md", "hr/pay/bands.md"]
    assert drive("document", "show", DOCS, "hr/pay/bands.md")[0]["text"] == "New pay rules."
    assert "no document" in drive.refusal("document", "show", DOCS, "hr/pay/bands.md", key=writer)
    listed = drive.http("GET", route(DOCS, "/documents"), key=writer, params={"hidden": "true"}).json()
    assert [it["metadata"] for it in listed] == [{"year": 2027}, {}]


def test_a_write_key_removes_a_hidden_folder_but_cannot_sift_it_by_metadata(drive):
    writer = drive.key("acme", "--write")
    drive("restrict", DOCS, "hr/", "group:hr")
    sifting = ("document", "remove", DOCS, "--filter", '{"$document": {"$prefix": "hr/"}}', "--dry-run")
    assert (drive(*sifting, key=writer)["documents"], drive(*sifting)["documents"]) == (0, 2)
    both = {"filter": '{"year": 2027}', "hidden": "true"}
    assert drive.http("DELETE", route(DOCS, "/documents"), key=writer, params=both).status_code == 400
    assert drive("document", "remove", DOCS, "--prefix", "hr/", key=writer)["documents"] == 2
    assert drive.names(DOCS) == ["canteen.md"]


def test_the_file_of_serve_manages_its_own_restrictions_and_opens_no_collection_that_it_drops(
    drive, tmp_path
):
    staff, file = drive.key("acme"), tmp_path / "kb.yaml"

    def start(**sections):
        file.write_text(json.dumps(sections))
        drive.restart("--config", file)
        return seen(drive, staff)

    collections = [{"path": DOCS, "model": "words"}]
    restrictions = [{"collection": DOCS, "prefix": "hr/", "readers": ["group:hr"]}]
    drive("restrict", DOCS, "hr/pay/", "group:payroll")
    assert start(collections=collections, restrictions=restrictions) == ["canteen.md"]
    assert 'adds the restriction "hr/" in acme/docs' in drive.log()
    assert start() == ["canteen.md"] and "its collection left the file too" in drive.log()
    assert start(collections=collections) == ["canteen.md", "hr/leave.md"]


def test_records_bring_their_readers_and_a_change_of_readers_embeds_nothing(remote, folder, server):
    remote("scope", "add", "acme/hr")
    staff, hr = remote.key("acme"), remote.key("acme/hr")

    def ingest(*records):
        lines = (json.dumps({"id": at, "text": f"Rules {at}.", **it}) for at, it in enumerate(records))
        return remote.run("ingest", DOCS, write_files(folder, {"a.jsonl": "\n".join(lines)}))

    only_hr = ["scope:acme/hr"]
    records = [{"readers": 1200}, {"Readers": only_hr}, {"metadata": {"readers": only_hr}}, {"readers": []}]
    assert ingest(*records).returncode == 0 and "4 unchanged" in ingest(*records).stdout
    assert (seen(remote, staff), len(seen(remote, hr))) == (["a.jsonl/0"], 3)
    assert [it["metadata"] for it in remote("document", "list", DOCS)] == [{"readers": 1200}, {}, {}, {}]
    server.reset()
    assert ingest({"readers": only_hr}, {"readers": None}).returncode == 0 and inputs(server) == []
    assert seen(remote, staff) == ["a.jsonl/1"]

    for readers in ("group:hr", ["hr"], {"groups": ["hr"]}, [1]):
        refused = ingest({"readers": only_hr}, {}, {}, {}, {"readers": readers})
        assert refused.returncode and "reader" in refused.stdout + refused.stderr
    assert "a.jsonl/4" not in remote.names(DOCS)
    whole = (folder / "a.jsonl").read_bytes()
    as_one = remote.http("PUT", route(DOCS, "/file"), params={"name": "b.jsonl"}, content=whole)
    assert as_one.status_code == 422 and "its records have readers" in as_one.text


def test_a_file_brings_a_thousand_readers_which_survive_a_backup(remote, tmp_path, new_database, server):
    readers = [f"group:{number:036}" for number in range(1000)]
    text = {"sections": [{"text": "Long rules."}], "readers": readers}
    remote.http("PUT", route(DOCS, "/document"), text, params={"name": "a"}).raise_for_status()
    query = {"name": "b.md", "readers": json.dumps(readers[:1])}
    remote.http("PUT", route(DOCS, "/file"), params=query, content=b"File rules.").raise_for_status()
    too_many = remote.http(
        "PUT", route(DOCS, "/document"), text | {"readers": readers * 2}, params={"name": "c"}
    )
    assert too_many.status_code == 400 and "64 KiB" in too_many.text
    remote("binding", "add", "acme", "--group", "staff")
    remote("default", "set", "acme", DOCS)
    remote("export", tmp_path / "backup")
    with type(remote)(
        tmp_path / "other", "--embeddings-url", f"{server.url}/v1", database=new_database()
    ) as other:
        other("import", tmp_path / "backup")
        groups = [["staff"], ["staff", f"{999:036}"], ["staff", f"{0:036}"]]
        assert [seen_by(other, groups=it) for it in groups] == [[], ["a"], ["a", "b.md"]]


def test_a_new_version_of_a_file_keeps_its_readers_until_they_are_taken_away(drive, folder):
    writer = drive.key("acme", "--write")

    def put(readers):
        query = {"name": "canteen.md", "readers": readers}
        drive.http("PUT", route(DOCS, "/file"), params=query, content=b"Soup rules.").raise_for_status()

    put('["group:cooks"]')
    (folder / "canteen.md").write_text("Stew rules.")
    drive("ingest", DOCS, folder, key=writer)
    assert drive("document", "show", DOCS, "canteen.md")[0]["text"] == "Stew rules."
    assert "canteen.md" not in seen(drive, writer)
    put("null")
    assert "canteen.md" in seen(drive, writer)


def test_the_configuration_file_sets_restrictions_and_one_without_them_lifts_none(drive, tmp_path):
    staff, file = drive.key("acme"), tmp_path / "kb.yaml"

    def apply(**sections):
        file.write_text(json.dumps(sections))
        return [(it["action"], it["name"]) for it in drive("apply", file)]

    restriction = {"collection": DOCS, "prefix": "hr/", "readers": ["group:hr"]}
    assert apply(restrictions=[restriction]) == [("add", '"hr/" in acme/docs')]
    assert apply(restrictions=[restriction]) == apply(members=[]) == []
    assert seen(drive, staff) == ["canteen.md"]
    file.write_text(json.dumps({"restrictions": [restriction, restriction]}))
    assert "restrictions[1]: this prefix is listed twice" in drive.refusal("apply", file)
    assert apply(restrictions=[]) == [("remove", '"hr/" in acme/docs')] and len(seen(drive, staff)) == 3


def test_a_namesake_from_another_issuer_gets_neither_documents_nor_default(drive):
    drive("restrict", DOCS, "hr/", "group:hr", "user:ann")
    for name in (["--group", "hr"], ["--subject", "ann"]):
        drive("binding", "add", "acme", *name, "--issuer", "ours")
    drive("binding", "add", "acme", "--group", "partners", "--issuer", "theirs")
    drive("default", "set", "acme", DOCS)
    assert (
        len(seen_by(drive, issuer="ours", subject="ann"))
        == len(seen_by(drive, issuer="ours", groups=["hr"]))
        == 3
    )
    assert seen_by(drive, issuer="theirs", subject="ann", groups=["partners", "hr"]) == ["canteen.md"]

    drive.collection(path="acme/own", model="words", own="Own rules.")
    drive("default", "set", "user:ann", "acme/own")
    drive("scope", "add", "globex")
    drive(
        "default", "set", "globex", drive.collection(path="globex/docs", model="words", globex="Their rules.")
    )
    drive("binding", "add", "globex", "--subject", "ann", "--issuer", "globex")
    assert seen_by(drive, issuer="ours", subject="ann") == ["own"]
    assert seen_by(drive, issuer="theirs", subject="ann", groups=["partners"]) == ["canteen.md"]
    assert seen_by(drive, issuer="globex", subject="ann") == ["globex"]


def test_a_keys_holder_cannot_name_a_user_without_the_gateway_secret(drive):
    selection, key = {"collections": [DOCS], "user": {"groups": ["hr"]}}, drive.key("acme")
    for secret in ({}, {"x-llmgw-gateway": "a-guess"}, {"x-llmgw-gateway": key}):
        headers = {"authorization": f"Bearer {key}", **secret}
        in_body = drive._http.post(f"{drive.url}/v1/resolve", json=selection, headers=headers)
        in_header = drive._http.get(
            f"{drive.url}/v1/collections", headers=headers | {"x-llmgw-identity": "{}"}
        )
        assert in_body.json()["error"]["code"] == in_header.json()["error"]["code"] == "untrusted_gateway"


def test_readers_says_who_can_read_a_document_and_why(drive):
    staff, payroll = (drive("key", "create", scope)["id"] for scope in ("acme", "acme/hr/payroll"))
    drive("member", "add", "acme/hr/payroll", "ann")
    drive("binding", "add", "acme", "--group", "staff")
    drive("restrict", DOCS, "hr/", "scope:acme/hr", "group:hr")
    drive("restrict", DOCS, "hr/pay/", "user:ann")
    told = drive.run("readers", DOCS, "hr/pay/bands.md").stdout
    assert 'and is group:hr or scope:acme/hr (the restriction on "hr/")' in told
    assert f'key {payroll} of acme/hr/payroll: no, because of the restriction on "hr/pay/"' in told
    assert "member ann in acme/hr/payroll: yes, as scope:acme/hr, as user:ann" in told
    assert "group:staff in acme: only those who also meet" in told
    judged = {it["id"]: it["reads"] for it in drive("readers", DOCS, "hr/leave.md")["keys"]}
    assert judged == {staff: False, payroll: True}
    assert drive("readers", DOCS, "canteen.md")["conditions"] == []
