"""Times the contenders in interleaved rounds, and makes the tables of docs/performance.md."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

from bench import process
from bench.markdown import ratios, spread, table
from bench.search.stores import ASKED, Contender

CLIENTS = 4
WARM_UP_SECONDS = 20
RECALL = "Recall@10: vectors / words / both"


def _warm_up(contender: Contender) -> None:
    """Until nearly every question has been asked, so that the rounds do not measure the disk."""
    asked, end = 0, time.monotonic() + WARM_UP_SECONDS
    while asked < 3 * ASKED and time.monotonic() < end:
        asked += len(contender.loads[""](CLIENTS, 2))


def _turns(count: int, rounds: int) -> Iterator[int]:
    for number in range(rounds):
        yield from range(count)[:: -1 if number % 2 else 1]


def _recall(contender: Contender, kind: str) -> str:
    return " / ".join(f"{recall:.3f}" for recall in contender.recalls[kind].values())


def speed(contenders: list[Contender], rounds: int, seconds: int) -> str:
    rates: list[list[float]] = [[] for _ in contenders]
    alone: list[list[list[float]]] = [[] for _ in contenders]
    for it in contenders:
        _warm_up(it)
    for turn in _turns(len(contenders), rounds):
        load = contenders[turn].loads[""]
        load(CLIENTS, 1)
        # From the queries' own times, so that the start of a client does not count.
        rates[turn].append(CLIENTS / statistics.mean(load(CLIENTS, seconds)))
        alone[turn].append([1000 * taken for taken in load(1, seconds)])
    medians = [[statistics.median(times) for times in its] for its in alone]
    rows = [
        [
            f"{it.size:,}",
            it.name,
            spread(rates[at], 0),
            ratios(rates[at], rates[0]) if at else "",
            spread(medians[at], 2),
            ratios(medians[at], medians[0]) if at else "",
            f"{np.percentile(np.concatenate(alone[at]), 99):.1f}",
            _recall(it, ""),
        ]
        for at, it in enumerate(contenders)
    ]
    speeds = ["Queries a second", "Times the first's", "p50, ms", "Times the first's", "p99, ms"]
    return table(["Passages", "Store", *speeds, RECALL], rows)


def filtering(contenders: list[Contender], rounds: int) -> str:
    """The cost is the mean time of a search, with one client."""
    rows = []
    for it in contenders:
        kinds = list(it.loads)
        means: dict[str, list[float]] = {kind: [] for kind in kinds}
        for turn in _turns(len(kinds), rounds):
            means[kinds[turn]].append(1000 * statistics.mean(it.loads[kinds[turn]](1, 1)))
        rows += [
            [
                f"{it.size:,}",
                it.name,
                kind,
                spread(means[kind], 2),
                ratios(means[kind], means[""]),
                _recall(it, kind),
            ]
            for kind in kinds[1:]
        ]
    return table(
        ["Documents", "Store", "Filter, and what passes", "Mean, ms", "Times unfiltered", RECALL], rows
    )


def costs(contenders: list[Contender]) -> str:
    def seconds(it: Contender, *starts: str) -> str:
        return " / ".join(f"{it.starts[start]:.1f}" for start in starts if start in it.starts)

    rows = [
        [
            f"{it.size:,}",
            it.name,
            " / ".join(f"{mib:,.0f}" for mib in process.resident_mib(it.kb)),
            seconds(it, "warm", "cold"),
            seconds(it, "empty", "settled"),
        ]
        for it in contenders
        if it.kb
    ]
    starts = [
        "First answer, index kept, s: warm / cold cache",
        "Index folder empty, s: first answer / merged",
    ]
    return table(["Passages", "Store", "Memory, MiB: own / mapped", *starts], rows)
