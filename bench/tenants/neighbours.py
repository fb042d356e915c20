"""Times a quiet tenant alone and beside a loud one, in turns."""

import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench import process
from bench.client import Connection
from bench.markdown import ratios, spread
from bench.tenants import flood
from bench.tenants.workload import Workload, fresh
from harness.kb import Kb

PAUSE = 0.01
RAMP_SECONDS = 1
SEARCHES = [
    "Alone, ms: p50 / p99",
    "Beside the flood, ms: p50 / p99",
    "p99, times alone",
    "The same by round",
    "Refused",
    "The flood's answers a second, by status",
    "Cores that its client took",
]
UPLOADS = [
    "Alone, ms: p50 / slowest",
    "Behind a large one, ms: p50 / slowest",
    "p50, times alone",
    "Slowest, times alone",
    "The large one, s",
]


def _paced(kb: Kb, request: Callable[[], bytes], is_over: Callable[[], bool]) -> tuple[list[float], int]:
    """One request at a time, with pauses. Gives each one's milliseconds to a 200, and the 503s on the way."""
    taken: list[float] = []
    refused = 0
    with Connection(kb.port) as connection:
        while not taken or not is_over():
            time.sleep(PAUSE)
            asked, started = request(), time.monotonic()
            while (answer := connection.ask(asked))[0] == 503:
                refused += 1
                time.sleep(PAUSE)
            assert answer[0] == 200 and b'"passages":[]' not in answer[1], answer
            taken.append(1000 * (time.monotonic() - started))
    return taken, refused


def _after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def searches(kb: Kb, workload: Workload, rounds: int, seconds: float, niceness: int) -> list[object]:
    def ask(seconds: float) -> tuple[list[float], int]:
        return _paced(kb, lambda: random.choice(workload.questions), _after(seconds))

    alone, beside, refused, tally = [], [], 0, flood.Tally()
    for _ in range(rounds):
        process.settle(kb)
        ask(RAMP_SECONDS)
        alone.append(ask(seconds)[0])
        with flood.running(kb.port, workload.flood, niceness, tally):
            time.sleep(RAMP_SECONDS)
            taken, refusals = ask(seconds)
        beside.append(taken)
        refused += refusals
    assert tally.answers[workload.flood[0].name, 200], f"the flood was never served: {tally.answers}"
    assert all(status in (0, 200, 503) for _, status in tally.answers), tally.answers

    before, during = (np.percentile(np.concatenate(it), [50, 99]) for it in (alone, beside))
    answers = sorted(tally.answers.items())
    return [
        *(f"{p50:.1f} / {p99:.1f}" for p50, p99 in (before, during)),
        f"{during[1] / before[1]:.2f}",
        ratios(*([float(np.percentile(it, 99)) for it in times] for times in (beside, alone))),
        f"{refused} of {refused + sum(map(len, beside))}",
        ", ".join(
            f"{name} {status or 'cut off'}: {count / tally.seconds:,.1f}" for (name, status), count in answers
        ),
        f"{tally.cpu_seconds / tally.seconds:.2f}",
    ]


def uploads(kb: Kb, workload: Workload, rounds: int) -> list[object]:
    def put_large(upload: bytes) -> float:
        started = time.monotonic()
        with Connection(kb.port) as connection:
            status, answer = connection.ask(upload)
        assert status == 200, answer
        return time.monotonic() - started

    alone, behind, large = [], [], []
    for _ in range(rounds):
        process.settle(kb)
        alone.append(_paced(kb, lambda: fresh(workload.one_line), _after(2))[0])
        with ThreadPoolExecutor(1) as pool:
            putting = pool.submit(put_large, fresh(workload.large))
            behind.append(_paced(kb, lambda: fresh(workload.one_line), putting.done)[0])
        large.append(putting.result())
    return [
        *(f"{np.median(it):.1f} / {it.max():.1f}" for it in map(np.concatenate, (alone, behind))),
        ratios(*([statistics.median(it) for it in times] for times in (behind, alone))),
        ratios(*([max(it) for it in times] for times in (behind, alone))),
        spread(large, 1),
    ]
