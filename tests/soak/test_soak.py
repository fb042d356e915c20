"""Many requests of many tenants, with aborts and failing callouts. Run by `make soak`."""

import os
import time

import pytest

from bench.process import cpu_seconds
from harness import wait_for
from harness.kb import route
from restricting import changing_restrictions, put
from stack import running
from usage import growth, own_mib

REQUESTS = int(os.environ["SOAK_REQUESTS"])
ROUNDS = 40
MAX_GROWTH_MIB = 8
FAULTS = ("Slow", "Stalled", "CutOff", "Refused", "HungUp", "Nonsense", "NotHttp")
CALLOUTS = ("resolve", "embeddings", "search")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with running(tmp_path_factory.mktemp("soak")) as stack:
        yield stack


def test_a_leak_of_20_bytes_a_request_would_show_in_a_million():
    assert growth([100 + 20 * sent / 2**20 for sent in range(0, 10**6, 10**6 // ROUNDS)]) > MAX_GROWTH_MIB


def test_a_crossing_and_a_hang_are_noticed(stack):
    for caller in stack.callers[:40:2]:
        put(stack.kb, caller["handbook"], "unrestricted.md", caller["team"])
    violations = stack.send(1000, hang_seconds=5, sabotage=True)
    for caller in stack.callers[:40:2]:
        document = route(caller["handbook"], "/document")
        stack.kb.http("DELETE", document, params={"name": "unrestricted.md"}).raise_for_status()
    print("\nsabotaged:", {name: violation["count"] for name, violation in violations.items()})
    assert {
        "a passage crossed tenants",
        "a passage crossed a restriction",
        "a request hung",
    } <= violations.keys()


@pytest.mark.timeout(600 + REQUESTS // 100)
def test_tenants_stay_apart_nothing_hangs_and_memory_is_flat(stack):
    counts, started = stack.counts, time.monotonic()
    counts.clear()
    cpu_before = {name: cpu_seconds(pid) for name, pid in stack.pids.items()}
    memory = {"envoy": [], "service": []}
    print("\n requests  seconds  Envoy MiB  service MiB")
    for done in range(ROUNDS):
        sent = REQUESTS * (done + 1) // ROUNDS
        with changing_restrictions(stack.kb, stack.callers, counts):
            assert stack.send(sent - REQUESTS * done // ROUNDS) == {}
        stack.envoy.assert_healthy()
        for name, samples in memory.items():
            samples.append(own_mib(stack.pids[name]))
        seconds = time.monotonic() - started
        print(
            f"{sent:9} {seconds:8.0f} {memory['envoy'][-1]:10.1f} {memory['service'][-1]:12.1f}", flush=True
        )

    for name, count in sorted(counts.items()):
        print(f"{count:9} {name}")
    for name, pid in stack.pids.items():
        print(f"{name}: {cpu_seconds(pid) - cpu_before[name]:.0f} s of CPU")
    for name, samples in memory.items():
        print(f"{name}: memory grew by {growth(samples):.1f} MiB")

    wait_for(lambda: stack.open_requests() == 0, "Envoy to have no request open", 30)
    assert sum(count for name, count in counts.items() if name.startswith("ended")) == REQUESTS
    assert all(growth(samples) <= MAX_GROWTH_MIB for samples in memory.values())
    # A gateway that retrieved nothing, or met no fault, would pass all of the above.
    assert counts["ended: found"] > 0.7 * REQUESTS
    assert counts["restricted passages checked"] > 0.02 * REQUESTS and counts["restrictions changed"] > ROUNDS
    assert counts["ended: 5xx without a fault"] <= 0.001 * REQUESTS
    assert counts["ended: skipped without a fault"] <= 0.02 * REQUESTS
    assert all(counts[f"fault {fault} at /v1/{callout}"] for fault in FAULTS for callout in CALLOUTS)
