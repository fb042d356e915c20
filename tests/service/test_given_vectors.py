"""Documents that bring their vectors."""

import base64
import json
import struct
from types import SimpleNamespace

import pytest

from harness import Reply
from harness.envoy import ROOT
from harness.kb import MODEL, Kb, count_words, inputs, route, write_files


def vector(text):
    """As the model `words` makes it."""
    return count_words(SimpleNamespace(json={"model": "words", "input": [text]})).body["data"][0]["embedding"]


def encoded(values):
    return base64.b64encode(struct.pack(f"<{len(values)}f", *values)).decode()


def put(kb, name, *sections, collection="acme/docs"):
    return kb.http("PUT", route(collection, "/document"), {"sections": sections}, params={"name": name})


def given(text, **more):
    return {"text": text, "vector": vector(text), **more}


def records(count, field="embedding", change=lambda it: it):
    texts = (f"Note number {n} of the old index." for n in range(count))
    lines = ({"id": n, "text": text, field: change(vector(text))} for n, text in enumerate(texts))
    return "".join(json.dumps(line) + "\n" for line in lines)


def texts(kb, name):
    return [passage["text"] for passage in kb("document", "show", "acme/docs", name)]


def nearest(kb, question):
    [hit] = kb("search", "acme/docs", question, "--mode", "vector", "-k", 1)
    return hit["document"], hit["ord"], round(hit["vector_score"], 1)


def test_an_index_moves_over_with_only_a_sample_embedded_and_a_second_run_uploads_nothing(
    remote, server, folder
):
    write_files(folder, {"old.jsonl": records(250)})
    summary = remote("ingest", "acme/docs", folder)
    assert (summary["added"], summary["passages"], summary["embedded"]) == (250, 250, 0)
    assert len(inputs(server)) == 5
    assert nearest(remote, "Note number 77 of the old index.") == ("old.jsonl/77", 0, 1.0)
    assert {json.dumps(it["metadata"]) for it in remote("document", "list", "acme/docs")} == {"{}"}

    uploads = 'llmgw_kb_requests_total{route="/v1/collections/{collection}/document"'
    assert remote.metric(uploads) == 250
    for field, form in [("embedding", list), ("Vector", encoded), ("embedding", json.dumps)]:
        write_files(folder, {"old.jsonl": records(20, field, form)})
        assert remote("ingest", "acme/docs", folder)["unchanged"] == 20
    assert remote.metric(uploads) == 250
    write_files(folder, {"old.jsonl": records(1, change=lambda it: [*it[:-1], 0.5])})
    assert remote("ingest", "acme/docs", folder)["updated"] == 1


def test_passages_stay_as_cut_through_a_backup_and_are_cut_again_for_another_model(
    remote, server, tmp_path, new_database
):
    long = "Thirty days a year. " * 1500 + "The end."
    # Searched by its vector, this passage is about apples as well.
    second = {"text": "Ask the desk.", "vector": encoded(vector("Ask the desk apples")), "headings": ["Help"]}
    answer = put(remote, "a", given(long), {**second, "page": 4}, given("Help\nCall us.", headings=["Help"]))
    assert answer.json() == {"passages": 3, "embedded": 0, "warning": None}
    assert texts(remote, "a") == [long, "Help\nAsk the desk.", "Help\nCall us."]
    assert nearest(remote, "Ask the desk apples") == ("a", 1, 1.0)
    source = remote("search", "acme/docs", "Thirty days", "--sources", "-k", 1)
    assert "Thirty days a year." in json.dumps(source)

    remote("export", tmp_path / "backup")
    server.reset()
    with Kb(tmp_path / "new", "--embeddings-url", f"{server.url}/v1", database=new_database()) as restored:
        restored("import", tmp_path / "backup")
        assert inputs(server) == []
        assert texts(restored, "a") == texts(remote, "a")
        assert nearest(restored, "Ask the desk apples") == ("a", 1, 1.0)

    remote("model", "add", "wide")
    assert remote("collection", "set", "acme/docs", "--model", "wide", "--wait")["passages"] > 20
    assert nearest(remote, "Help\nAsk the desk.")[::2] == ("a", 1.0)
    assert "256 dimensions, but wide has 513" in put(remote, "b", given("Text.")).text


def test_a_document_that_comes_during_a_move_is_embedded_for_the_new_model(remote, server):
    remote.put("acme/docs", "stuck", "Not yet.").raise_for_status()
    remote("model", "add", "wide")
    server.respond = lambda it: Reply({}, 401) if "Not yet." in it.json["input"] else count_words(it)
    remote.refusal("collection", "set", "acme/docs", "--model", "wide", "--wait")
    assert put(remote, "a", given("Thirty days.")).json()["embedded"] == 0
    remote("document", "remove", "acme/docs", "stuck")
    remote.restart()
    assert remote("collection", "set", "acme/docs", "--wait")["moving"] is None
    assert nearest(remote, "Thirty days.") == ("a", 0, 1.0)


def test_a_large_document_keeps_each_vector_with_its_passage(remote):
    answer = put(remote, "a", *(given(f"Part {n}, {n**2} and {n**3}.") for n in range(400)))
    assert len(answer.request.content) > 256 << 10, "it is read in a child process"
    assert (answer.json()["passages"], answer.json()["embedded"]) == (400, 0)
    assert nearest(remote, f"Part 321, {321**2} and {321**3}.") == ("a", 321, 1.0)


def test_a_bad_vector_is_refused_with_its_cause_and_the_old_document_stays(remote):
    good = vector("Text.")
    remote.put("acme/docs", "a", "Old.").raise_for_status()
    for fault, says in [
        ({"vector": [*good[:3], 1]}, "sections[1]: its vector has 4 dimensions, but words has 256"),
        ({"vector": []}, "sections[1]: a vector has 0 dimensions"),
        ({"vector": [0] * 256}, "sections[1]: its vector is zero"),
        ({"vector": encoded([float("nan"), *good[1:]])}, "not a finite number"),
        ({"vector": [1e39, *good[1:]]}, "not a finite number"),
        ({"vector": [None, *good[1:]]}, "sections[1].vector[0]: invalid type: null"),
        ({"vector": [good]}, "sections[1].vector[0]: invalid type: sequence"),
        ({"vector": "no base64"}, "float32 values in base64"),
        ({"vector": None}, "sections[1]: it has no vector, though others do"),
        ({"text": " \u200b "}, "sections[1]: it has a vector, but no text"),
        ({"text": "x" * 40_000}, "at most 32 KiB"),
    ]:
        answer = put(remote, "a", given("First."), given("Text.") | fault)
        assert answer.status_code in (400, 422) and says in answer.json()["error"]["message"], answer.text
    assert texts(remote, "a") == ["Old."]


def test_another_models_file_is_refused_whole_even_right_after_a_good_one(remote, server, folder):
    write_files(folder, {"a.jsonl": records(20), "b.jsonl": records(300, change=lambda it: it[::-1])})
    remote("ingest", "acme/docs", folder / "a.jsonl")
    server.reset()
    said = remote.refusal("ingest", "acme/docs", folder / "b.jsonl")
    assert "another model's" in said and "--ignore-vectors" in said and len(said.splitlines()) == 9
    assert not any(name.startswith("b.") for name in remote.names("acme/docs"))
    assert len(inputs(server)) < 100
    assert remote("ingest", "acme/docs", folder / "b.jsonl", "--ignore-vectors")["added"] == 300
    assert nearest(remote, "Note number 250 of the old index.") == ("b.jsonl/250", 0, 1.0)


def test_vectors_that_cannot_be_compared_are_not_taken(remote, server):
    server.respond = lambda _: Reply(raw=b"")
    assert put(remote, "a", given("Text.")).status_code == 503
    server.reset()
    assert put(remote, "a", given("Text.")).status_code == 200


def test_a_text_that_comes_again_without_its_vector_is_embedded(remote):
    put(remote, "a", {"text": "Ask the desk.", "vector": vector("Ask the desk apples")}).raise_for_status()
    assert remote.put("acme/docs", "a", "Ask the desk.").json()["embedded"] == 1
    assert nearest(remote, "Ask the desk.") == ("a", 0, 1.0)


def test_a_field_of_that_name_which_holds_words_stays_metadata(remote, folder):
    fields = [
        {"vector": "CVSS:3.1/AV:N"},
        {"vector": ["tick", "flea"]},
        {"embedding": "none"},
        {"vector": []},
    ]
    lines = [json.dumps({"text": f"Text {n}.", **it}) for n, it in enumerate(fields)]
    write_files(folder, {"a.jsonl": "\n".join([*lines, '{"text": "Bad.", "embedding": [1, null]}'])})
    assert "a.jsonl/5: embedding: invalid type: null" in remote.refusal("ingest", "acme/docs", folder)
    assert [it["metadata"] for it in remote("document", "list", "acme/docs")] == fields


@pytest.mark.parametrize(
    ("embedded", "is_taken"),
    [
        (lambda text, _: text, True),
        (lambda text, _: f"file_path: /srv/wiki/export/page.md\ntitle: Staff handbook\n\n{text}", True),
        (lambda text, _: text[:500], True),
        (lambda _, other: other, False),
    ],
    ids=["the text", "with metadata", "its start", "the next row's text"],
)
def test_the_real_model_knows_its_own_vectors_however_the_old_index_made_them(kb, embedded, is_taken):
    pages = [path.read_text() for path in sorted((ROOT / "demo/handbook").glob("*.md"))]
    pages.append((ROOT / "LICENSE").read_text()[:8000])
    for text, other in zip(pages, [*pages[1:], pages[0]], strict=True):
        made = kb.http("POST", "/v1/embeddings", {"model": MODEL, "input": embedded(text, other)}).json()
        answer = put(
            kb, "a", {"text": text, "vector": made["data"][0]["embedding"]}, collection=kb.collection()
        )
        assert answer.status_code == (200 if is_taken else 422), answer.text
