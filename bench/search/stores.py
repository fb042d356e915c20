"""Fills each store once, starts a service on it, and takes the figures that need no rounds."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench import process
from bench.search import corpus, exact, filters, lance, rows, service
from bench.search.database import KeptPostgres
from cache import say
from harness.kb import Kb

ASKED, CHECKED = 2000, 200
# For the peer when it runs alone.
USUAL_RECALL = 0.98
NAMES = {"embedded": "llmgw, embedded", "postgres": "llmgw on Postgres", "baseline": "Baseline, embedded"}

# Takes a number of clients and of seconds, and gives each query's seconds.
Load = Callable[[int, int], list[float]]


@dataclass
class Contender:
    name: str
    size: int
    # Both by the kind of filter, or "" for none. A recall is by mode.
    loads: dict[str, Load]
    recalls: dict[str, dict[str, float]]
    kb: Kb | None = None
    starts: dict[str, float] = field(default_factory=dict)


class Stores(ExitStack):
    def __init__(self, folder: Path, baseline: Path | None, rebuilds: bool) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._baseline, self._rebuilds = folder, baseline, rebuilds
        self._questions = questions = corpus.questions(ASKED)
        self._checked = corpus.Batch(0, questions.words[:CHECKED], questions.vectors[:CHECKED])
        self._requests = {kind: service.requests(questions, kind) for kind in ("", *filters.KINDS)}
        self._flags = ["--embeddings-url", self.enter_context(service.embeddings(questions)).url]
        self._started = time.monotonic()
        # Of llmgw's vector search, by size. The peer is tuned to it.
        self._recalls: dict[int, float] = {}

    @cached_property
    def _postgres(self) -> KeptPostgres:
        return self.enter_context(KeptPostgres(self._folder / "postgres"))

    def _note(self, what: str) -> None:
        say(f"{time.monotonic() - self._started:5.0f} s  {what}")

    def _mark(self, store: str, size: int) -> Path:
        """The file that exists once the store is full."""
        return self._folder / f"{store}_{size}.filled"

    def _kb(self, store: str, size: int) -> Kb:
        name, is_new = f"{store}_{size}", not self._mark(store, size).exists()
        if is_new:
            shutil.rmtree(self._folder / name, ignore_errors=True)
        database = self._postgres.database(name, is_new) if store == "postgres" else None
        program = self._baseline if store == "baseline" else None
        return Kb(self._folder / name, *self._flags, database=database, program=program)

    def fill(self, stores: Sequence[str], size: int) -> None:
        empty = [it for it in stores if it in NAMES and not self._mark(it, size).exists()]
        with ThreadPoolExecutor() as pool, ExitStack() as running:
            right = pool.submit(exact.answers, size, self._checked)
            if services := [running.enter_context(self._kb(it, size)) for it in empty]:
                rows.fill(services, service.MODEL, {service.COLLECTION: size})
            right.result()
        for store in empty:
            self._mark(store, size).touch()
        if "lancedb" in stores and not self._mark("lancedb", size).exists():
            lance.fill(self._folder / f"lancedb_{size}", size)
            self._mark("lancedb", size).touch()
        # Or the writing of all that would be timed with the first start.
        os.sync()
        self._note(f"The stores of {size:,} passages are full")

    def _starts(self, kb: Kb) -> dict[str, float]:
        search, starts = self._requests[""][0], dict[str, float]()
        if self._rebuilds:
            shutil.rmtree(kb.indexes, ignore_errors=True)
        started, first_answer = time.monotonic(), service.start(kb, search)
        process.settle(kb)
        if self._rebuilds:
            starts |= {"empty": first_answer, "settled": time.monotonic() - started}
        for cache in ("cold", "warm"):
            service.kill(kb, and_uncache=cache == "cold")
            starts[cache] = service.start(kb, search)
        process.settle(kb)
        return starts

    def contender(self, store: str, size: int) -> Contender:
        if store == "lancedb":
            return self._lancedb(size)
        kb = self._kb(store, size)
        self.push(kb)
        starts = self._starts(kb)
        self._note(f"{NAMES[store]} starts, s: " + ", ".join(f"{it} {starts[it]:.1f}" for it in starts))

        def load(kind: str) -> Load:
            return lambda *how: service.load(kb, self._requests[kind], *how)

        recalls = {
            kind: {
                mode: exact.recall(service.found(kb, self._checked.texts(), mode, kind), right)
                for mode, right in answers.items()
            }
            for kind, answers in exact.answers(size, self._checked).items()
            # An older release's filters would take most of the run.
            if not kind or store != "baseline"
        }
        self._note(f"{NAMES[store]} has had its recall checked")
        self._recalls[size] = recalls[""]["vector"]
        return Contender(NAMES[store], size, {kind: load(kind) for kind in recalls}, recalls, kb, starts)

    def _lancedb(self, size: int) -> Contender:
        peer = lance.Peer(self._folder / f"lancedb_{size}", self._questions)
        right = exact.answers(size, self._checked)[""]
        peer.tune(right["vector"], self._recalls.get(size, USUAL_RECALL))
        name = "LanceDB, `nprobes` {}, `refine_factor` {}".format(*peer.tuning)
        self._note(f"{name} is tuned")
        # Its fusion is another, so the exact hybrid answers are not its own.
        recalls = {mode: peer.recall(mode, right[mode]) for mode in ("vector", "text")}
        return Contender(name, size, {"": peer.load}, {"": recalls})
