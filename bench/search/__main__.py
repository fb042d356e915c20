"""Compares the stores in interleaved rounds, and prints the tables of docs/performance.md. Linux only."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.markdown import table
from bench.search.corpus import BATCH
from bench.search.stores import ASKED, Contender, Stores

STORES = {"embedded": Stores.embedded, "plain": Stores.plain, "postgres": Stores.postgres}
CLIENTS = 4
WARM_UP_SECONDS = 60


def _spread(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f}–{max(values):,.{digits}f})"


def _warm_up(contender: Contender) -> None:
    """Until nearly every question has been asked, so that the rounds do not measure the disk."""
    asked, end = 0, time.monotonic() + WARM_UP_SECONDS
    while asked < 4 * ASKED and time.monotonic() < end:
        asked += len(contender.load(CLIENTS, 2))


def _measure(contenders: list[Contender], rounds: int, seconds: int) -> None:
    for it in contenders:
        it.figures.update(rates=[], medians=[], alone=[])
        _warm_up(it)
    for number in range(rounds):
        for it in contenders[:: -1 if number % 2 else 1]:
            it.load(CLIENTS, seconds)
            # From the queries' own times, so that the start of a client does not count.
            it.figures["rates"].append(CLIENTS / statistics.mean(it.load(CLIENTS, seconds)))
            alone = [1000 * taken for taken in it.load(1, seconds)]
            it.figures["medians"].append(statistics.median(alone))
            it.figures["alone"] += alone


def _ratio(above: Contender, below: Contender, figure: str) -> str:
    return _spread([a / b for a, b in zip(above.figures[figure], below.figures[figure], strict=True)], 1)


def _report(contenders: list[Contender]) -> None:
    def speed(it: Contender) -> list[str]:
        first = next(other for other in contenders if other.size == it.size)
        return [
            f"{it.size:,}",
            it.name,
            _spread(it.figures["rates"], 0),
            "" if it is first else _ratio(first, it, "rates"),
            _spread(it.figures["medians"], 2),
            f"{np.percentile(it.figures['alone'], 99):.1f}",
            " / ".join(
                f"{it.figures[mode]:.3f}" for mode in ("vector", "text", "hybrid") if mode in it.figures
            ),
        ]

    def costs(it: Contender) -> list[str]:
        smallest, figures = next(other for other in contenders if other.name == it.name), it.figures
        return [
            f"{it.size:,}",
            it.name,
            "" if it is smallest else _ratio(it, smallest, "medians"),
            f"{it.size / figures['ingest']:,.0f}",
            " / ".join(
                f"{figures[when] / it.size:,.0f}" for when in ("filled", "restarted") if when in figures
            ),
            " / ".join(f"{figures[cache]:.1f}" for cache in ("warm", "cold") if cache in figures),
        ]

    speeds = [
        "Queries a second",
        "The first, times this",
        "p50, ms",
        "p99, ms",
        "Recall@10: vectors / words / both",
    ]
    print(table(["Passages", "Store", *speeds], [speed(it) for it in contenders]), end="\n\n")
    others = [
        "p50, times the smallest's",
        "Passages taken in a second",
        "Bytes a passage: filled / restarted",
    ]
    ours = [costs(it) for it in contenders if "ingest" in it.figures]
    print(table(["Passages", "Store", *others, "Restart, s: warm / cold"], ours))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--stores", choices=STORES, nargs="+", default=list(STORES))
    parser.add_argument("--rounds", type=int, default=5, help="0 only fills the stores")
    parser.add_argument("--seconds", type=int, default=2, help="of each measurement")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the filled stores for the next run")
    options = parser.parse_args()
    if any(size % BATCH or size < 3 * BATCH for size in options.sizes):
        parser.error(f"each size is a multiple of {BATCH}, from {3 * BATCH}")
    with tempfile.TemporaryDirectory() as scratch, Stores(options.keep or Path(scratch)) as stores:
        # Postgres may run as another user.
        Path(scratch).chmod(0o755)
        contenders = [
            it for size in options.sizes for name in options.stores for it in STORES[name](stores, size)
        ]
        if options.rounds:
            _measure(contenders, options.rounds, options.seconds)
            _report(contenders)


main()
