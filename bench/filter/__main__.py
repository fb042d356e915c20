"""Prints the filter's tables of docs/performance.md, and draws its chart."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.filter import chart, tables
from bench.filter.rig import BASELINE, BASELINE_NO_DEFAULT, LITELLM, MODULE, NO_DEFAULT, Rig
from bench.filter.rounds import SIZES, copies_in_memory, measure
from bench.markdown import table
from cache import Failure
from local_stack import Stack


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.filter", description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument(
        "--sizes", type=int, choices=range(1, len(SIZES) + 1), help="only the smallest so many"
    )
    parser.add_argument("--no-litellm", action="store_true")
    parser.add_argument("--baseline", type=Path, help="another build of the module, to compare this one with")
    parser.add_argument("--chart", type=Path, help="where to write the SVG, given two sizes or more")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("a spread takes two rounds or more")
    if sys.platform != "linux":
        parser.error("the benchmark needs Linux")
    sizes = list(SIZES[: options.sizes])
    if options.no_litellm:
        sizes = [replace(size, ways=tuple(way for way in size.ways if way != LITELLM)) for size in sizes]
    if options.baseline:
        for at, size in enumerate(sizes):
            more = (BASELINE, BASELINE_NO_DEFAULT) if NO_DEFAULT in size.ways else (BASELINE,)
            sizes[at] = replace(size, ways=size.ways + more)

    with tempfile.TemporaryDirectory(prefix="llmgw-bench-") as folder, Stack(Path(folder)) as stack:
        rig = Rig(stack)
        rig.start_envoy(options.baseline and options.baseline.resolve())
        if not options.no_litellm:
            rig.start_litellm()
        copies = copies_in_memory(rig, sizes[-1])
        results = measure(rig, sizes, options.rounds)
        print(f"Envoy {rig.envoy_version()}, {options.rounds} rounds, {MODULE.stat().st_size:,} module bytes")
    growth = [(way.name, f"{bodies:.2f}") for way, bodies in copies.items()]
    print(f"\n{tables.render(results)}\n")
    print(table(["The module's memory", f"Growth, in bodies of {sizes[-1].label}"], growth))
    if options.chart and len(sizes) > 1:
        options.chart.write_text(chart.draw(results))


try:
    main()
except Failure as failure:
    sys.exit(str(failure))
