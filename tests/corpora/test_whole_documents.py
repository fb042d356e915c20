"""The smallest whole-document set, through Envoy. docs/context.md has the command for the others."""

from pathlib import Path

import pytest

import labelled
from harness import Envoy, Upstream, scripted
from harness.gateway import PLUGIN


@pytest.fixture(scope="module")
def measure(kb, shared):
    docs = kb.collection()
    organisation = docs.split("/")[0]
    kb("ingest", docs, shared / "data/manuals/documents")
    kb("default", "set", organisation, docs, "--context", 8000, "--when", "related")
    key = kb.key(organisation)
    with Upstream(scripted.model) as model:
        clusters = {"kb": kb.port, "embeddings": kb.port, "model": model.port}
        with Envoy({**PLUGIN, "follow_ups": True}, clusters) as envoy:
            flags = ("--default", "--gateway", envoy.url, "--chat-model", "m", "--jobs", 1)
            yield lambda *arguments: kb("eval", docs, *arguments, *flags, key=key)[0]


def test_the_model_gets_the_evidence_and_unrelated_messages_go_untouched(measure, shared):
    row = measure(shared / "data/manuals", "--unanswerable", shared / "data/unrelated/questions.jsonl")
    assert row["evidence"] >= 0.98
    assert row["max_chars"] <= 8000
    assert row["untouched"] <= 0.03
    assert row["unanswerable_untouched"] >= 0.9


def test_procedures_summaries_and_follow_ups_get_their_whole_answer(measure, shared, tmp_path):
    questions = Path(__file__).parent / "questions/manuals.jsonl"
    assert measure(labelled.write(questions, shared / "data/manuals/documents", tmp_path))["complete"] >= 0.85
