"""What a process uses, as Linux reports it."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median


def own_mib(pid: int) -> float:
    """Without mapped files: the system drops those pages when it likes, which would hide a leak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return (
        sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem", "VmSwap")))
        / 1024
    )


def growth(samples: Sequence[float]) -> float:
    """From the second quarter to the last. The first is for caches and pools to fill."""
    quarter = len(samples) // 4
    return median(samples[-quarter:]) - median(samples[quarter : 2 * quarter])
