"""Shows what one tenant's work costs another, and how `apply` grows with their number. Linux only."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.markdown import table
from bench.tenants import apply, embedder, neighbours, workload
from cache import say
from harness.kb import Kb
from harness.postgres import Postgres

STORES, EMBEDDERS, PARTS = ["embedded", "postgres"], ["remote", "built-in"], ["searches", "uploads", "apply"]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--stores", choices=STORES, nargs="+", default=STORES)
    parser.add_argument(
        "--embedders",
        choices=EMBEDDERS,
        nargs="+",
        default=EMBEDDERS,
        help="with remote, questions bring vectors",
    )
    parser.add_argument("--tenants", type=int, nargs="+", default=[2500, 5000, 10_000, 20_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="of searching, alone and beside the flood")
    parser.add_argument("--nice", type=int, default=10, help="lowers the priority of the flood's client")
    parser.add_argument("--program", type=Path, help="another llmgw-kb to measure")
    return parser.parse_args()


@contextmanager
def _service(store: str, embeddings_url: str | None, program: Path | None) -> Iterator[Kb]:
    with ExitStack() as running:
        folder, database = Path(running.enter_context(tempfile.TemporaryDirectory())), None
        if store == "postgres":
            database = running.enter_context(
                Postgres(shared_buffers="1GB", max_wal_size="4GB")
            ).new_database()
        flags = ["--embeddings-url", embeddings_url] if embeddings_url else []
        yield running.enter_context(Kb(folder, *flags, database=database, program=program))


def _neighbours(options: argparse.Namespace, url: str) -> None:
    searches: list[list[object]] = []
    uploads: list[list[object]] = []
    for store in options.stores:
        for name in options.embedders:
            with _service(store, url if name == "remote" else None, options.program) as kb:
                work = workload.prepare(kb, is_built_in=name == "built-in")
                if "searches" in options.parts:
                    cells = neighbours.searches(kb, work, options.rounds, options.seconds, options.nice)
                    searches.append([store, name, *cells])
                    say(f"Searches: {searches[-1]}")
                if "uploads" in options.parts:
                    uploads.append([store, name, *neighbours.uploads(kb, work, options.rounds)])
                    say(f"One-line documents: {uploads[-1]}")
    for columns, rows in ((neighbours.SEARCHES, searches), (neighbours.UPLOADS, uploads)):
        if rows:
            print(table(["Store", "Embedder", *columns], rows), end="\n\n", flush=True)


def _apply(options: argparse.Namespace, url: str) -> None:
    rows = []
    for store in options.stores:
        times = {}
        for count in options.tenants:
            with _service(store, url, options.program) as kb:
                times[count] = apply.seconds(kb, count)
        rows += [[store, *row] for row in apply.rows(times)]
    print(table(["Store", *apply.COLUMNS], rows))


def main() -> None:
    options = _options()
    with embedder.running() as url:
        if {"searches", "uploads"} & set(options.parts):
            _neighbours(options, url)
        if "apply" in options.parts:
            _apply(options, url)


main()
