"""What a quiet tenant and a loud one ask of one service."""

import random
import secrets
from dataclasses import dataclass
from functools import partial

from bench.client import request
from bench.search import corpus, rows, service
from bench.tenants.flood import Work
from harness import wait_for
from harness.kb import MODEL, Json, Kb, route

QUIET, LOUD = "quiet/docs", "loud/docs"
PASSAGES = {QUIET: 10_000, LOUD: 30_000}
TOPICS = ("leave", "travel", "laptops", "expenses", "parking", "training", "security", "pensions")
# Stands in every section of a document, and is replaced for each upload, so that all of it is embedded again.
MARK = b"########"


@dataclass
class Workload:
    questions: list[bytes]
    flood: list[Work]
    one_line: bytes
    large: bytes


def fresh(upload: bytes) -> bytes:
    return upload.replace(MARK, secrets.token_hex(len(MARK) // 2).encode())


def _prose(sentences: int) -> str:
    return " ".join(f"Our rules on {random.choice(TOPICS)} changed in week {n}." for n in range(sentences))


def _upload(collection: str, key: str, name: str, passages: int, sentences: int = 10) -> bytes:
    sections = [
        {"headings": [f"Part {n}"], "text": f"{MARK.decode()} {_prose(sentences)}"} for n in range(passages)
    ]
    return request("PUT", route(collection, f"/document?name={name}"), {"sections": sections}, key)


def prepare(kb: Kb, is_built_in: bool) -> Workload:
    def is_answered(search: Json) -> bool:
        return kb.http("POST", "/v1/query", search).is_success

    model = MODEL if is_built_in else service.MODEL
    rows.fill([kb], model, PASSAGES)
    kb.start()
    for collection in PASSAGES:
        # Or the first round would time the loading of an index.
        search = {"collections": [collection], "question": "leave"}
        wait_for(partial(is_answered, search), "an index to load")
    quiet, loud = (kb.key(collection.split("/")[0], "--write") for collection in PASSAGES)

    if is_built_in:
        texts = [f"What changed in our rules on {it} in week {n}?" for it in TOPICS for n in range(50)]
        questions = [
            request("POST", "/v1/query", {"collections": [QUIET], "question": it}, quiet) for it in texts
        ]
        # As the filter sends a long question and its conversation.
        chats = [
            {"model": model, "input": [_prose(100), _prose(180)], "encoding_format": "base64"}
            for _ in range(50)
        ]
        asked = [request("POST", "/v1/embeddings", chat, loud) for chat in chats]
    else:
        questions = service.requests(corpus.questions(2000), collection=QUIET, key=quiet)
        asked = service.requests(corpus.questions(2000), collection=LOUD, key=loud)

    uploads = [_upload(LOUD, loud, f"upload-{n}", 100 if is_built_in else 1000) for n in range(16)]
    flood = [
        Work(
            "long chats" if is_built_in else "searches",
            24 if is_built_in else 256,
            lambda _: random.choice(asked),
        ),
        Work("uploads", len(uploads), lambda number: fresh(uploads[number])),
    ]
    large = _upload(LOUD, loud, "large", 200 if is_built_in else 20_000)
    return Workload(questions, flood, _upload(QUIET, quiet, "note", 1, sentences=1), large)
