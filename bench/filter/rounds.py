"""What is compared with what, in short shuffled rounds, so that a machine's moods touch all alike."""

import random
from collections import defaultdict
from dataclasses import dataclass, field

from bench.filter.memory import module_bytes
from bench.filter.rig import (
    BARE,
    CHUNKED,
    EMPTY,
    ESCAPES,
    FLOOR,
    LITELLM,
    NARROW,
    NARROW_ESCAPES,
    NO_DEFAULT,
    NONE,
    QUESTION,
    SYSTEM,
    Rig,
    Way,
)
from bench.filter.workload import KB, MB
from cache import say

CONNECTIONS = 8
RETRIEVING = (BARE, FLOOR, SYSTEM, QUESTION)
PASSING = (EMPTY, NO_DEFAULT, NONE)
FITTING = (NARROW, ESCAPES, NARROW_ESCAPES)


@dataclass(frozen=True)
class Size:
    label: str
    bytes: int
    ways: tuple[Way, ...]
    # Requests in a round: on each connection for CPU time, and on a single one for latency.
    busy: int
    alone: int


SIZES = (
    Size("2 KB", 2 * KB, (*RETRIEVING, *PASSING, LITELLM), 60, 200),
    Size("64 KB", 64 * KB, (*RETRIEVING, *PASSING, *FITTING, LITELLM), 40, 150),
    Size("1 MB", MB, (*RETRIEVING, *PASSING, *FITTING), 10, 60),
    Size("10 MB", 10 * MB, RETRIEVING, 1, 15),
)
LITELLM_REQUESTS = (2, 10)


@dataclass
class Series:
    """One entry for each round."""

    cpu_us: list[float] = field(default_factory=list)
    latencies_us: list[list[float]] = field(default_factory=list)


Results = dict[tuple[Size, Way], Series]


def measure(rig: Rig, sizes: list[Size], rounds: int) -> Results:
    for size in sizes:
        for way in size.ways:
            rig.send(way, size.bytes, CONNECTIONS, 1)
            rig.check_last_body(way, size.bytes)
    results: Results = defaultdict(Series)
    rng = random.Random(0)
    for number in range(rounds):
        say(f"Round {number + 1} of {rounds}")
        for size in sizes:
            for way in rng.sample(size.ways, len(size.ways)):
                busy, alone = LITELLM_REQUESTS if way == LITELLM else (size.busy, size.alone)
                series = results[size, way]
                series.cpu_us.append(rig.send(way, size.bytes, CONNECTIONS, busy).cpu_us)
                series.latencies_us.append(rig.send(way, size.bytes, 1, alone).latencies_us)
    return dict(results)


def copies_in_memory(rig: Rig, size: Size) -> dict[Way, float]:
    """How far a module grows for large bodies, in bodies. To be run before it has seen any."""
    copies = {}
    for way, connections in ((SYSTEM, CONNECTIONS), (QUESTION, CONNECTIONS), (CHUNKED, 1)):
        rig.send(way, 2 * KB, connections, 1)
        before = module_bytes(rig.pid(way))
        rig.send(way, size.bytes, connections, 2)
        copies[way] = (module_bytes(rig.pid(way)) - before) / size.bytes
    return copies
