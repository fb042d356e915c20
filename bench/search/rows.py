"""Writes the corpus straight into the stores' tables, which is many times quicker than the API.

It has to know the tables: if they change, an insert fails. The released schema, which `--baseline` runs on,
also keeps each text's terms.
"""

import hashlib
import json
import sqlite3
import struct
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from bench.search import corpus, filters
from bench.search.corpus import Batch, Floats
from harness.kb import Json, Kb
from harness.postgres import programs, sql

PREFIX = 5
COUNTED_TERM = np.dtype([("hash", "<u8"), ("count", "u1")])


class Passage(NamedTuple):
    id: int
    document: int
    ord: int
    text_hash: bytes
    text: str
    terms: bytes
    vector: Floats


# Takes a collection's id, and some of its passages.
Writer = Callable[[str, list[Passage]], None]


@cache
def _vocabulary() -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
    """All terms in order, and where each word's stem and prefix are among them. Past the end is none."""
    terms = [(it, f"{it[:PREFIX]}*" if len(it) >= PREFIX else "") for it in corpus.WORDS] + [("", "")]
    last = np.iinfo(np.uint64).max
    hashes = np.array(
        [xxh3_64_intdigest(it.encode()) if it else last for two in terms for it in two], np.uint64
    )
    ordered, places = np.unique(hashes, return_inverse=True)
    return ordered[:-1], places.astype(np.int32).reshape(-1, 2)


def terms(batch: Batch) -> list[bytes]:
    """As the released schema keeps them: the length, then each hash in order with its count."""
    hashes, places = _vocabulary()
    ordered = np.sort(places[batch.words].reshape(len(batch.words), -1))
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    counts, distinct = np.diff(starts, append=ordered.size), ordered.ravel()[starts]
    is_term = distinct < len(hashes)
    counted = np.empty(is_term.sum(), COUNTED_TERM)
    counted["hash"], counted["count"] = hashes[distinct[is_term]], counts[is_term]
    ends = np.cumsum(np.bincount(starts[is_term] // ordered.shape[1]))
    lengths = 2 * (batch.words != corpus.NO_WORD).sum(axis=1)
    return [
        struct.pack("<I", length) + its.tobytes()
        for length, its in zip(lengths, np.split(counted, ends[:-1]), strict=True)
    ]


def _passages(size: int, first_id: int) -> Iterator[list[Passage]]:
    """A document has the id of its first passage."""
    each = corpus.document_size(size)
    for batch in corpus.passages(size):
        columns = enumerate(zip(batch.texts(), terms(batch), batch.vectors, strict=True))
        start = first_id + batch.first
        yield [
            Passage(start + n, start + n - n % each, n % each, _hash(text), text, its_terms, vector)
            for n, (text, its_terms, vector) in columns
        ]


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


Document = tuple[int, str, str, str]
# Gives the metadata of a document in this group.
Describe = Callable[[int], Json]


def _documents(collection: str, size: int, first_id: int, describe: Describe) -> list[Document]:
    """The id, collection, name and metadata of each. Its name is the number of its first passage.

    It is stored without sections, which only a move to another model reads.
    """
    groups = filters.groups(size).tolist()
    return [
        (first_id + first, collection, str(first), json.dumps(describe(groups[first])))
        for first in range(0, size, corpus.document_size(size))
    ]


_COUNT = """UPDATE {0}generations AS g SET
    documents = (SELECT count(*) FROM {0}documents d WHERE d.collection = g.collection),
    passages = (SELECT count(*) FROM {0}passages p WHERE p.generation = g.{1})"""


@contextmanager
def _sqlite(file: Path, documents: list[Document]) -> Iterator[Writer]:
    """Also for the released schema, whose columns are in the same order, with the terms among them."""
    with closing(sqlite3.connect(file)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -300000")
        records = db.execute("SELECT record FROM catalog WHERE kind = 'collection'")
        generations = {it["id"]: it["shelf"]["id"] for it in (json.loads(record) for (record,) in records)}
        db.executemany("INSERT INTO documents VALUES (?, ?, ?, '', 0, ?, '[]')", documents)

        has_terms = db.execute("SELECT 1 FROM pragma_table_info('passages') WHERE name = 'terms'").fetchone()
        analysed = "?5, ?6" if has_terms else "?5"

        def write(collection: str, passages: list[Passage]) -> None:
            db.executemany(
                f"INSERT INTO passages VALUES (?1, ?2, ?8, ?3, NULL, ?4, ?1, '[]', {analysed}, ?7)",
                ((*it[:-1], it.vector.tobytes(), generations[collection]) for it in passages),
            )

        yield write
        if db.execute("PRAGMA user_version").fetchone() != (1,):
            db.execute(_COUNT.format("", "id"))
        db.commit()


def _row(*fields: bytes | None) -> bytes:
    cells = (struct.pack(">i", -1) if it is None else struct.pack(">i", len(it)) + it for it in fields)
    return struct.pack(">h", len(fields)) + b"".join(cells)


@contextmanager
def _copying(url: str, table: str) -> Iterator[Callable[[bytes], object]]:
    """Into a table that the same transaction has emptied, which needs no log and no vacuum."""
    # The role skips the checks of foreign keys.
    settings = "SET LOCAL session_replication_role = replica; SET LOCAL client_min_messages = warning"
    copy = f"COPY {table} FROM STDIN (FORMAT binary, FREEZE)"
    flags = ["-Xq1", "-v", "ON_ERROR_STOP=1", "-c", settings, "-c", f"TRUNCATE {table} CASCADE"]
    command: list[str | Path] = [programs() / "psql", url, *flags, "-c", copy]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as psql:
        assert psql.stdin
        psql.stdin.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
        yield psql.stdin.write
        psql.stdin.write(struct.pack(">h", -1))
    assert psql.returncode == 0


@contextmanager
def _postgres(url: str, documents: list[Document]) -> Iterator[Writer]:
    listed = sql(url, "SELECT json_object_agg(collection, number) FROM llmgw_generations")
    generations = {collection: number.to_bytes(4) for collection, number in json.loads(listed).items()}
    with _copying(url, "llmgw_documents") as send:
        for number, collection, name, metadata in documents:
            texts = (collection.encode(), name.encode(), b"", bytes(8), metadata.encode(), b"[]")
            send(_row(number.to_bytes(8), *texts))

    def row(generation: bytes, it: Passage) -> bytes:
        ids = (it.id.to_bytes(8), it.document.to_bytes(8), it.id.to_bytes(8), None, generation)
        vector = it.vector.astype(">f4").tobytes()
        return _row(*ids, it.ord.to_bytes(4), it.text_hash, b"[]", it.text.encode(), vector)

    def write(collection: str, passages: list[Passage]) -> None:
        send(b"".join(row(generations[collection], it) for it in passages))

    with _copying(url, "llmgw_passages") as send:
        yield write
    sql(url, _COUNT.format("llmgw_", "number"))
    for table in ("llmgw_documents", "llmgw_passages"):
        sql(url, f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    sql(url, "ANALYZE")


def fill(
    services: Sequence[Kb], model: str, sizes: Mapping[str, int], described: Mapping[str, Describe] = {}
) -> None:
    """Makes collections of these paths and sizes in new, running services, and leaves those stopped."""
    first_ids = {path: 1 + sum(list(sizes.values())[:n]) for n, path in enumerate(sizes)}
    with ExitStack() as writing:
        writers = []
        for kb in services:
            kb("model", "add", model)
            ids = {}
            for path in sizes:
                kb("scope", "add", path.split("/")[0])
                ids[path] = kb("collection", "create", path, "--model", model)["id"]
            kb.stop()
            documents = [
                it
                for path in sizes
                for it in _documents(
                    ids[path], sizes[path], first_ids[path], described.get(path, filters.metadata)
                )
            ]
            file = kb.data / "llmgw.sqlite"
            writer = _postgres(kb.database, documents) if kb.database else _sqlite(file, documents)
            writers.append((writing.enter_context(writer), ids))
        for path, size in sizes.items():
            for passages in _passages(size, first_ids[path]):
                for write, ids in writers:
                    write(ids[path], passages)
