"""Starts and asks a real llmgw-kb, through the route that the filter uses."""

import json
import os
import random
import signal
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench.client import Connection, request
from bench.search import corpus, filters
from bench.search.corpus import Batch, Floats, encoded
from harness import Reply, Upstream
from harness.kb import ADMIN_KEY, Json, Kb

COLLECTION, MODEL = "bench/passages", "topics"


def embeddings(questions: Batch) -> Upstream:
    """Knows the questions. The sentences that calibrate a model get unrelated vectors."""
    known = dict(zip(questions.texts(), questions.vectors, strict=True))

    def vector(text: str) -> Json:
        other = np.random.default_rng(zlib.crc32(text.encode())).standard_normal(
            corpus.DIMENSIONS, np.float32
        )
        return {"embedding": encoded(known.get(text, other))}

    return Upstream(lambda request: Reply({"data": [vector(text) for text in request.json["input"]]}))


def _filter(kind: str, question: int) -> Json:
    return {"filter": filters.for_question(kind, question).text} if kind else {}


def found(kb: Kb, questions: list[str], mode: str, filter_kind: str = "") -> list[list[int]]:
    def ask(number: int, question: str) -> list[int]:
        body = {"collections": [COLLECTION], "question": question, "k": 10, "mode": mode}
        status, answer = connection.ask(request("POST", "/v1/query", body | _filter(filter_kind, number)))
        assert status == 200, answer
        return [int(hit["document"]) + hit["ord"] for hit in json.loads(answer)["hits"]]

    with Connection(kb.port) as connection:
        return [ask(*question) for question in enumerate(questions)]


def requests(
    questions: Batch, filter_kind: str = "", collection: str = COLLECTION, key: str = ADMIN_KEY
) -> list[bytes]:
    def search(number: int, text: str, vector: Floats) -> bytes:
        question = {"text": text, "vectors": {MODEL: encoded(vector)}}
        body = {"selection": {"collections": [collection]}, "question": question, "k": 10}
        return request("POST", "/v1/search", body | _filter(filter_kind, number), key)

    return [search(number, text, questions.vectors[number]) for number, text in enumerate(questions.texts())]


def load(kb: Kb, all_requests: list[bytes], clients: int, seconds: float) -> list[float]:
    """The seconds that each search took."""
    end = time.monotonic() + seconds

    def client(_: int) -> list[float]:
        taken: list[float] = []
        with Connection(kb.port) as connection:
            while (started := time.monotonic()) < end or not taken:
                status, answer = connection.ask(random.choice(all_requests))
                taken.append(time.monotonic() - started)
                assert status == 200 and b'"ord"' in answer, answer
        return taken

    with ThreadPoolExecutor(clients) as pool:
        return [it for taken in pool.map(client, range(clients)) for it in taken]


def start(kb: Kb, search: bytes) -> float:
    """The seconds from the start of a stopped service to its first answer."""
    started = time.monotonic()
    kb.start()
    while True:
        with Connection(kb.port) as connection:
            status, answer = connection.ask(search)
        if b'"index_loading"' not in answer:
            assert status == 200 and b'"ord"' in answer, answer
            return time.monotonic() - started


def kill(kb: Kb, and_uncache: bool) -> None:
    """`and_uncache` takes its data and indexes out of the page cache, but not those of Postgres."""
    kb.stop(signal.SIGKILL)
    for path in filter(Path.is_file, {*kb.data.rglob("*"), *kb.indexes.rglob("*")} if and_uncache else []):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
