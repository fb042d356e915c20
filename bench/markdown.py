"""Tables that can be pasted into docs/performance.md."""

import statistics
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def spread(values: Sequence[float], digits: int) -> str:
    """The median and the range."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f}–{max(values):,.{digits}f})"


def ratios(above: Sequence[float], below: Sequence[float]) -> str:
    """Each is taken within one round."""
    return spread([a / b for a, b in zip(above, below, strict=True)], 2)
