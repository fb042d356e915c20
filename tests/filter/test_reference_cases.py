"""The reference cases: names, sources, salts and rewritten bodies."""

import json
from pathlib import Path
from typing import Any

import pytest

from harness.gateway import CONTEXT, Gateway
from harness.scripted import Json, passage

CASES = json.loads((Path(__file__).parents[1] / "cases" / "reference.json").read_text())


def exact(text: str | bytes) -> Any:
    """Keeps each number as it was written."""
    return json.loads(text, parse_float=lambda raw: ("float", raw))


@pytest.mark.parametrize("case", CASES["names"], ids=lambda case: case["header"])
def test_names(gateway: Gateway, case: Json) -> None:
    assert gateway.ask(x_llmgw_knowledge=case["header"].strip().encode()).status_code == 200
    if case["names"] == ["none"]:
        assert gateway.kb.started == []
    else:
        assert gateway.searched["selection"].get("collections", []) == case["names"]


@pytest.mark.parametrize("case", CASES["sources"], ids=lambda case: case["source"])
def test_sources(gateway: Gateway, case: Json) -> None:
    gateway.kb.passages = [passage(case["document"], case["ord"]), passage("z", 9)]
    assert gateway.ask().headers["x-llmgw-sources"] == case["source"] + ",z#9"


@pytest.mark.parametrize("case", CASES["salts"], ids=lambda case: ",".join(case["ids"]))
def test_salts(gateway: Gateway, case: Json) -> None:
    for ids in (case["ids"], case["ids"] * 2):
        gateway.kb.collections = ids
        gateway.ask()
        assert gateway.forwarded["cache_salt"] == case["cache_salt"]


@pytest.mark.parametrize("case", CASES["bodies"], ids=lambda case: case["name"])
def test_bodies(gateway: Gateway, case: Json) -> None:
    response = gateway.ask(case["body"].encode())
    if not case["question"]:
        assert response.headers["x-llmgw-retrieval"] == "no-question"
        assert gateway.model.requests[0].body == case["body"].encode()
        return
    assert gateway.embeddings.requests[0].json["input"] == [case["question"]]
    assert gateway.searched["question"]["text"] == case["question"]
    forwarded = exact(gateway.model.requests[0].body)
    del forwarded["cache_salt"]
    assert forwarded == exact(case["rewritten"].replace("<<CONTEXT>>", json.dumps(CONTEXT)[1:-1]))
