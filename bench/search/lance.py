"""The peer: LanceDB's hybrid search, in the benchmark's own process, so with no HTTP and no key to check."""

import asyncio
import random
import time
from pathlib import Path
from typing import Any, NamedTuple

import lancedb
import pyarrow
from lancedb.index import FTS, IvfRq

from bench.search import corpus, exact
from bench.search.corpus import Batch

TABLE, K = "passages", 10
PASSAGES_A_PARTITION = 1024
CACHE_BYTES = 8 << 30
PROBES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
REFINEMENTS = (1, 2, 3, 5, 10)


class Tuning(NamedTuple):
    nprobes: int
    refine_factor: int


def _rows(batch: Batch) -> Any:
    vectors = pyarrow.FixedSizeListArray.from_arrays(batch.vectors.ravel(), corpus.DIMENSIONS)
    ids = range(batch.first, batch.first + len(batch.vectors))
    return pyarrow.record_batch({"id": ids, "text": batch.texts(), "vector": vectors})


async def _fill(folder: Path, size: int) -> None:
    schema = _rows(next(corpus.passages(size))).schema
    rows = pyarrow.RecordBatchReader.from_batches(schema, map(_rows, corpus.passages(size)))
    table = await (await lancedb.connect_async(folder)).create_table(TABLE, rows, mode="overwrite")
    await table.create_index("text", config=FTS())
    await table.create_index("vector", config=IvfRq(num_partitions=size // PASSAGES_A_PARTITION))


def fill(folder: Path, size: int) -> None:
    asyncio.run(_fill(folder, size))


class Peer:
    def __init__(self, folder: Path, questions: Batch) -> None:
        self._questions = list(zip(questions.texts(), questions.vectors, strict=True))
        self._table = asyncio.run(self._open(folder))
        self.tuning = Tuning(PROBES[-1], REFINEMENTS[-1])

    @staticmethod
    async def _open(folder: Path) -> Any:
        session = lancedb.Session(index_cache_size_bytes=CACHE_BYTES)
        table = await (await lancedb.connect_async(folder, session=session)).open_table(TABLE)
        for index in await table.list_indices():
            await table.prewarm_index(index.name)
        return table

    async def _search(self, mode: str, number: int) -> list[int]:
        (text, vector), query = self._questions[number], self._table.query()
        if mode != "text":
            query = (
                query.nearest_to(vector).nprobes(self.tuning.nprobes).refine_factor(self.tuning.refine_factor)
            )
        if mode != "vector":
            query = query.nearest_to_text(text)
        found = await query.select(["id", "text"]).limit(K).to_arrow()
        return list(found["id"].to_pylist())

    def recall(self, mode: str, right: list[list[int]]) -> float:
        async def found() -> list[list[int]]:
            return await asyncio.gather(*(self._search(mode, number) for number in range(len(right))))

        return exact.recall(asyncio.run(found()), right)

    def tune(self, right: list[list[int]], wanted: float) -> None:
        """Takes the quickest of the settings whose vector search has that recall, or else the widest."""
        seconds = {}
        for refinement in REFINEMENTS:
            self.tuning = Tuning(PROBES[-1], refinement)
            if self.recall("vector", right) < wanted:
                continue
            for probes in PROBES:
                self.tuning, started = Tuning(probes, refinement), time.process_time()
                if self.recall("vector", right) >= wanted:
                    seconds[self.tuning] = time.process_time() - started
                    break
        self.tuning = min(seconds, key=seconds.__getitem__, default=self.tuning)

    def load(self, clients: int, seconds: int) -> list[float]:
        """The seconds that each search took."""
        end, taken = time.monotonic() + seconds, list[float]()

        async def client() -> None:
            while (started := time.monotonic()) < end or not taken:
                assert len(await self._search("hybrid", random.randrange(len(self._questions)))) == K
                taken.append(time.monotonic() - started)

        async def together() -> None:
            await asyncio.gather(*(client() for _ in range(clients)))

        asyncio.run(together())
        return taken
