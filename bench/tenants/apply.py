"""Times `apply` of a file in which each tenant has a scope, a collection and a default."""

import statistics
import time

from bench.search.service import MODEL
from harness.kb import Kb

COLUMNS = [
    "Tenants",
    "First, s",
    "A tenant, times the smallest's",
    "Nothing to change, s",
    "A tenant, times the smallest's",
]


def seconds(kb: Kb, count: int) -> tuple[float, float]:
    """On an empty service, and then with nothing to change."""
    kb("model", "add", MODEL)
    tenants = [f"t{n}" for n in range(count)]
    manifest = {
        "scopes": tenants,
        "collections": [{"path": f"{tenant}/docs", "model": MODEL} for tenant in tenants],
        "defaults": [{"scope": tenant, "collections": ["docs"]} for tenant in tenants],
    }

    def apply(changes: int) -> float:
        started = time.monotonic()
        answer = kb.http("POST", "/v1/apply", manifest)
        taken = time.monotonic() - started
        assert answer.is_success and len(answer.json()) == changes, answer.text[:500]
        return taken

    return apply(3 * count), statistics.median(apply(0) for _ in range(3))


def rows(times: dict[int, tuple[float, float]]) -> list[list[str]]:
    smallest = min(times)

    def cells(count: int, which: int) -> list[str]:
        taken = times[count][which]
        return [f"{taken:.2f}", f"{taken / count / (times[smallest][which] / smallest):.2f}"]

    return [[f"{count:,}", *cells(count, 0), *cells(count, 1)] for count in times]
