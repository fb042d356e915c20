"""Real files, from the command line to the stored passages."""

import csv
import json

import pytest

from harness import Upstream
from harness.kb import Kb, count_words


def test_each_file_gives_its_phrase_or_its_refusal(shared, tmp_path):
    with (shared / "documents/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        phrases = {row["file"]: row["phrase"] for row in csv.DictReader(manifest, delimiter="\t")}
    # Scripted vectors: what is checked here is text, and a real model would take minutes.
    # Without a PATH, no converter is found.
    with (
        Upstream(count_words) as server,
        Kb(tmp_path, "--embeddings-url", server.url, env={"PATH": ""}) as kb,
    ):
        kb("model", "add", "words")
        docs = kb.collection(model="words")
        done = kb.run("ingest", docs, *(shared / "documents" / name for name in phrases), "--json")
        causes = {failure["document"]: failure["cause"] for failure in json.loads(done.stdout)["failures"]}
        assert (done.returncode, set(causes)) == (1, {name for name in phrases if phrases[name] == "REFUSE"})
        assert "install Tesseract" in causes["pdf-scanned-no-text.pdf"]
        assert "password" in causes["pdf-password.pdf"]
        for name in phrases.keys() - causes.keys():
            passages = kb("document", "show", docs, name)
            phrase = "".join(phrases[name].split())
            assert any(phrase in "".join(passage["text"].split()) for passage in passages), name
            assert all(passage["page"] for passage in passages) == name.endswith((".pdf", ".pptx")), name


def faults(row, passages, cause):
    """What is wrong with a file's reading, by its row in a manifest of misread files."""
    if row["must_contain"].startswith("REFUSE "):
        return [] if row["must_contain"].removeprefix("REFUSE ") in (cause or "") else [f"gave {cause}"]
    if cause:
        return [f"was refused: {cause}"]
    texts = [" ".join(passage["text"].split()) for passage in passages]
    whole, wanted = " ".join(texts), row["must_contain"].split("|")
    found = [f"has {form!r}" for form in row["must_not_contain"].split("|") if form and form in whole]
    if not any(form in whole for form in wanted):
        found.append(f"lacks {wanted}")
    if context := row.get("same_passage_must_contain"):
        holding = [text for text in texts if any(form in text for form in wanted)]
        if not holding or not all(context in text for text in holding):
            found.append(f"has {wanted} in a passage without {context!r}")
    return found


@pytest.mark.parametrize("folder", ["misread", "misread/public"])
def test_files_that_are_easy_to_misread_say_what_they_show(shared, tmp_path, folder):
    with (shared / folder / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = {row["file"]: row for row in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)}
    assert rows
    with Upstream(count_words) as server, Kb(tmp_path, "--embeddings-url", server.url) as kb:
        kb("model", "add", "words", "--max-tokens", "256")
        docs = kb.collection(model="words")
        done = kb.run("ingest", docs, *(shared / folder / name for name in rows), "--json")
        causes = {failure["document"]: failure["cause"] for failure in json.loads(done.stdout)["failures"]}
        wrong = {
            name: faults(row, [] if name in causes else kb("document", "show", docs, name), causes.get(name))
            for name, row in rows.items()
        }
    assert {name: found for name, found in wrong.items() if found} == {}
