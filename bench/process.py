"""What Linux tells of a running server."""

import ctypes
import time
from pathlib import Path

from harness.kb import Kb

PATIENCE = 4 * 3600


def resident_mib(kb: Kb) -> tuple[float, float]:
    """Its own memory, and the pages of files that it has mapped, which the kernel can take back."""
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{kb.process.pid}/status").read_text().splitlines()
    )
    own, files, shared = (int(status[name].split()[0]) / 1024 for name in ("RssAnon", "RssFile", "RssShmem"))
    return own, files + shared


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def settle(kb: Kb) -> None:
    """Waits for the work that goes on after the last write. In older releases, only CPU time shows it."""
    if "llmgw_kb_indexes_unsettled" in kb.http("GET", "/metrics").text:
        kb.settle(PATIENCE)
        return
    before = -1.0
    while (seconds := cpu_seconds(kb.process.pid)) - before > 0.03:
        before = seconds
        time.sleep(3)
