"""The documents most and never used, and the questions that found nothing."""

import base64
import struct
from types import SimpleNamespace

import pytest

from harness import wait_for
from harness.kb import Kb, count_words, route, write_files
from harness.postgres import sql

TEXTS = {"leave": "Thirty days of paid leave.", "vpn": "Install the VPN client.", "soup": "Soup on Mondays."}
STRANGE = "Which zqxvolcano erupted?"


@pytest.fixture
def docs(remote):
    for name, text in TEXTS.items():
        remote.put("acme/docs", name, text).raise_for_status()
    return remote


def ask(kb, question, path="/v1/query", collections=("acme/docs",), **more):
    body = {"collections": collections, "question": question, "k": 1, **more}
    return kb.http("POST", path, {"query": body} if path == "/v1/explain" else body).raise_for_status()


def ask_as_filter(kb, text, **more):
    vector = count_words(SimpleNamespace(json={"model": "words", "input": [text]})).body["data"][0][
        "embedding"
    ]
    question = {"text": text, "vectors": {"words": base64.b64encode(struct.pack("<256f", *vector)).decode()}}
    body = {"selection": {"collections": ["acme/docs"]}, "question": question, "k": 1, **more}
    return kb.http("POST", "/v1/search", body).raise_for_status()


def uses(kb):
    return [(it["name"], it["uses"]) for it in kb("collection", "usage", "acme/docs")]


def unused(kb):
    return [it["name"] for it in kb("collection", "unused", "acme/docs")]


def unanswered(kb, collection="acme/docs"):
    return [(it["question"], it["times"]) for it in kb.http("GET", route(collection, "/unanswered")).json()]


def is_stored(kb, text="zqxvolcano"):
    if kb.database:
        return text in sql(kb.database, "SELECT question FROM llmgw_unanswered")
    return any(text.encode() in it.read_bytes() for it in kb.data.glob("llmgw.*"))


def test_a_document_counts_when_it_is_given_and_not_when_a_search_is_only_tried(docs):
    assert (uses(docs), unused(docs)) == ([], ["leave", "soup", "vpn"])
    ask(docs, "paid leave")
    ask(docs, "paid leave", "/v1/context")
    ask_as_filter(docs, "paid leave")
    ask_as_filter(docs, "VPN client")
    ask_as_filter(docs, "soup", shadow=True)
    ask(docs, "soup", "/v1/explain")
    assert (uses(docs), unused(docs)) == ([("leave", 3), ("vpn", 1)], ["soup"])
    heading, row = docs.run("collection", "usage", "acme/docs", "--limit", 1).stdout.splitlines()
    assert (heading.split(), row.split()[:2], row[-1]) == (["NAME", "USES", "LAST_USED"], ["leave", "3"], "Z")
    assert "at most 1000" in docs.refusal("collection", "usage", "acme/docs", "--limit", 1001)


def test_a_count_outlives_a_restart_and_a_replacement_and_goes_with_its_document(docs):
    sections = [{"headings": [f"Part {n}"], "text": f"Paid leave, rule {n}."} for n in range(4)]
    ask(docs, "paid leave")
    docs.restart()
    docs.http("PUT", route("acme/docs", "/document?name=leave"), {"sections": sections}).raise_for_status()
    assert len(ask(docs, "paid leave", k=4).json()["hits"]) == 4
    assert uses(docs) == [("leave", 2)]
    for removal in (["leave"], ["--prefix", "lea"]):
        ask(docs, "paid leave")
        docs("document", "remove", "acme/docs", *removal)
        docs.put("acme/docs", "leave", TEXTS["leave"]).raise_for_status()
        assert uses(docs) == []


def test_replicas_add_their_counts_and_questions_up(postgres, server, tmp_path):
    database, flags = postgres.new_schema(), ("--embeddings-url", server.url)
    with (
        Kb(tmp_path / "a", *flags, database=database) as a,
        Kb(tmp_path / "b", *flags, database=database) as b,
    ):
        a("model", "add", "words")
        a("scope", "add", "acme")
        a.collection("--keep-unanswered", "1h", path="acme/docs", model="words", leave=TEXTS["leave"])
        for kb in (a, b, b):
            ask(kb, STRANGE)
        wait_for(lambda: (uses(a), unanswered(a)) == ([("leave", 3)], [(STRANGE, 3)]), "a flush", pause=0.5)


def test_only_writers_see_usage_and_questions(docs):
    docs("scope", "add", "acme/team")
    keys = [docs.key("acme", "--write"), docs.key("acme"), docs.key("acme/team", "--write")]
    keys.append(docs.key(docs.organisation(), "--write"))
    for path in ("/usage", "/unused", "/unanswered"):
        assert [docs.http("GET", route("acme/docs", path), key=it).status_code for it in keys] == [
            200,
            403,
            403,
            404,
        ]


def test_a_question_is_unanswered_if_what_a_real_model_finds_is_unrelated(kb):
    leave = "Employees get thirty days of paid holiday each year, and ask their manager two weeks ahead."
    keeping, other = kb.collection("--keep-unanswered", "30d", leave=leave), kb.collection(leave=leave)
    strange = "Which volcano erupted in Iceland?"
    for question in ("How many days of holiday do I get?", "Thanks!", strange, strange.replace(" ", " \n\0")):
        assert ask(kb, question, collections=[keeping, other]).json()["hits"]
    ask(kb, "What is the boiling point of mercury?", "/v1/explain", [keeping])
    [kept] = kb("collection", "unanswered", keeping)
    assert kept == {"question": strange, "times": 2, "last_asked": kept["last_asked"]}
    assert "--keep-unanswered 30d" in kb.refusal("collection", "unanswered", other)
    kb("collection", "set", other, "--keep-unanswered", "30d")
    assert unanswered(kb, other) == []


def test_questions_are_kept_only_once_it_is_turned_on_and_are_in_no_log_or_backup(docs, tmp_path):
    ask(docs, STRANGE)
    docs.restart("--log-level", "debug")
    assert not is_stored(docs)
    docs("collection", "set", "acme/docs", "--keep-unanswered", "12h")
    ask_as_filter(docs, STRANGE, shadow=True)
    ask_as_filter(docs, STRANGE)
    ask(docs, "paid leave", filter='{"year": 1}')
    ask(docs, "é" * 3000)
    docs("export", tmp_path / "backup")
    docs.stop()
    assert "zqxvolcano" not in docs.log() + (tmp_path / "backup").read_text()
    docs.start()
    assert sorted(unanswered(docs)) == [(STRANGE, 1), ("paid leave", 1), ("é" * 500, 1)]


@pytest.mark.parametrize("end", ["time", "turned off", "collection removed"])
def test_a_kept_question_is_deleted_and_erased(docs, end):
    docs("collection", "set", "acme/docs", "--keep-unanswered", "30d")
    ask(docs, STRANGE)
    assert unanswered(docs) == [(STRANGE, 1)] and is_stored(docs)
    if end == "collection removed":
        docs("collection", "remove", "acme/docs", "--delete-documents")
    else:
        docs("collection", "set", "acme/docs", "--keep-unanswered", "3s" if end == "time" else "none")
    if end == "turned off":
        docs("collection", "set", "acme/docs", "--keep-unanswered", "30d")
        assert unanswered(docs) == []
    wait_for(lambda: not is_stored(docs), "the question to be erased", pause=0.5)


def test_the_time_is_checked_and_can_be_set_in_the_configuration_file(remote, tmp_path):
    for time in ("30", "0s", "366d", "-1d", "1.5h", "d", "", "30é", "99999999999999999999d"):
        assert "from 1s to 365d" in remote.refusal(
            "collection", "set", "acme/docs", f"--keep-unanswered={time}"
        )
    collections = "[{path: acme/docs, model: words, keep_unanswered: 7d}]"
    config = f"{{models: [{{name: words}}], scopes: [acme], collections: {collections}}}"
    remote("apply", write_files(tmp_path, {"kb.yaml": config}) / "kb.yaml")
    assert remote("collection", "set", "acme/docs", "--threshold", "0.2")["keep_unanswered"] == "7d"
