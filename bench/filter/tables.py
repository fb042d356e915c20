"""The results as Markdown. A ratio is taken within each round, and then summed up over the rounds."""

from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import median, quantiles

from bench.filter.rig import (
    BARE,
    BASELINE,
    BASELINE_NO_DEFAULT,
    EMPTY,
    ESCAPES,
    FLOOR,
    LITELLM,
    NARROW,
    NARROW_ESCAPES,
    NO_DEFAULT,
    NONE,
    SYSTEM,
    Way,
)
from bench.filter.rounds import Results, Series, Size
from bench.markdown import table


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, and the quartiles."""
    low, middle, high = (f"{value:,.{digits}f}" for value in quantiles(values, n=4, method="inclusive"))
    return f"{middle} ({low} to {high})"


def ratios(over: Series, under: Series) -> list[float]:
    return [a / b for a, b in zip(over.cpu_us, under.cpu_us, strict=True)]


def percentile(values: Iterable[float], percent: int) -> float:
    return quantiles(values, n=100, method="inclusive")[percent - 1]


def added_ms(series: Series, bare: Series, percent: int) -> list[float]:
    """Over thirds of the rounds: a single one has too few requests for a p99."""
    parts = min(3, len(series.latencies_us))

    def of(series: Series, part: int) -> float:
        return percentile(chain(*series.latencies_us[part::parts]), percent) / 1000

    return sorted(of(series, part) - of(bare, part) for part in range(parts))


def render(results: Results) -> str:
    sizes = list(dict.fromkeys(size for size, _ in results))
    ways = list(dict.fromkeys(way for size in sizes for way in size.ways))

    def cpu(size: Size, way: Way) -> str:
        return f"{median(results[size, way].cpu_us):,.0f}"

    def ratio(size: Size, way: Way) -> str:
        return spread(ratios(results[size, way], results[size, yardstick(way)]), 0 if way == LITELLM else 2)

    def yardstick(way: Way) -> Way:
        others = {LITELLM: SYSTEM, NARROW: SYSTEM, NARROW_ESCAPES: ESCAPES, NONE: EMPTY, NO_DEFAULT: EMPTY}
        return others.get(way, FLOOR)

    def latency(size: Size, way: Way, percent: int) -> str:
        added = added_ms(results[size, way], results[size, BARE], percent)
        digits = 2 if abs(median(added)) < 10 else 0
        return f"{median(added):.{digits}f} ({added[0]:.{digits}f} to {added[-1]:.{digits}f})"

    cpus, compared, latencies = [], [], []
    for way in ways:
        cells = [size if way in size.ways else None for size in sizes]
        cpus.append([way.name, *(cpu(size, way) if size else "" for size in cells)])
        if way not in (BARE, EMPTY, FLOOR, ESCAPES, BASELINE, BASELINE_NO_DEFAULT):
            compared.append(
                [f"{way.name} ÷ {yardstick(way).name}", *(ratio(s, way) if s else "" for s in cells)]
            )
        if way in (FLOOR, SYSTEM, LITELLM):
            for percent in (50, 99):
                latencies.append(
                    [f"{way.name}, p{percent}", *(latency(s, way, percent) if s else "" for s in cells)]
                )
    for way, baseline in ((SYSTEM, BASELINE), (NO_DEFAULT, BASELINE_NO_DEFAULT)):
        if baseline in ways:
            changes = [
                spread(ratios(results[size, way], results[size, baseline]), 3)
                for size in sizes
                if baseline in size.ways
            ]
            compared.append([f"{way.name} ÷ {baseline.name}", *changes, *[""] * (len(sizes) - len(changes))])
    labels = [size.label for size in sizes]
    titled = (("CPU µs a request", cpus), ("Ratio of CPU", compared), ("Added ms", latencies))
    return "\n\n".join(table([title, *labels], rows) for title, rows in titled)
