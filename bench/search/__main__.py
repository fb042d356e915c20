"""Compares the stores in interleaved rounds, and prints the tables of docs/performance.md. Linux only."""

import argparse
import tempfile
from pathlib import Path

from bench.search import rounds
from bench.search.corpus import BATCH
from bench.search.stores import Contender, Stores

STORES = ["embedded", "postgres", "lancedb"]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--stores", choices=STORES, nargs="*", default=STORES)
    parser.add_argument("--baseline", type=Path, help="an older llmgw-kb, to run on its embedded store")
    parser.add_argument("--rounds", type=int, default=5, help="0 only fills the stores")
    parser.add_argument("--seconds", type=int, default=2, help="of each measurement")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the filled stores for the next run")
    parser.add_argument("--no-rebuild", action="store_true", help="with --keep, use the last run's indexes")
    options = parser.parse_args()
    if any(size % BATCH or size < BATCH for size in options.sizes):
        parser.error(f"each size is a multiple of {BATCH}")
    if options.rounds and not (options.stores or options.baseline):
        parser.error("name a store or a baseline")
    return options


def main() -> None:
    options = _options()
    names = [it for it in STORES if it in options.stores] + ["baseline"] * bool(options.baseline)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Stores((options.keep or Path(scratch)).resolve(), options.baseline, not options.no_rebuild) as stores,
    ):
        # Postgres may run as another user.
        Path(scratch).chmod(0o755)
        # The first of the first size stays in the later rounds, to show how time grows with size.
        smallest: list[Contender] = []
        for size in options.sizes:
            stores.fill(names, size)
            if not options.rounds:
                continue
            contenders = [stores.contender(name, size) for name in names]
            print(
                rounds.speed(contenders + smallest, options.rounds, options.seconds), end="\n\n", flush=True
            )
            print(rounds.costs(contenders), end="\n\n", flush=True)
            if filtered := [it for it in contenders if len(it.loads) > 1]:
                print(rounds.filtering(filtered, options.rounds), end="\n\n", flush=True)
            smallest = smallest or contenders[:1]


main()
