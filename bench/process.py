"""What Linux tells of a running llmgw-kb."""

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


def cpu_ticks(kb: Kb) -> int:
    user, system = Path(f"/proc/{kb.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return int(user) + int(system)


def settle(kb: Kb) -> None:
    """Waits for the work that goes on after the last write. In older releases, only CPU time shows it."""
    if "llmgw_kb_indexes_unsettled" in kb.http("GET", "/metrics").text:
        kb.settle(PATIENCE)
        return
    before = None
    while (ticks := cpu_ticks(kb)) - 3 > (before or -4):
        before = ticks
        time.sleep(3)
