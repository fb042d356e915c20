"""A real Envoy and service with many tenants, around the program that sends and checks the requests."""

import json
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.envoy import Envoy, Json
from harness.kb import PROGRAM, Kb

ORGANISATIONS = 100
TEAMS = ("sales", "support")
TOPICS = ("leave", "expenses", "laptops", "travel")
PLUGIN = {
    "retrieval": {"cluster": "kb"},
    "embeddings": {"cluster": "embeddings"},
    "models": {"m": {"context_length": 1_000_000}},
    "timeout_ms": 2000,
    "default_timeout_ms": 2000,
}


class Load:
    """The program in `src/`, which speaks in lines of JSON."""

    def __init__(self) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([os.environ["LLMGW_SOAK_LOAD"]], stdin=pipe, stdout=pipe, text=True)

    def read(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())

    def ask(self, message: object) -> Any:
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return self.read()


@dataclass
class Stack:
    envoy: Envoy
    kb: Kb
    load: Load
    callers: list[Json]
    pids: dict[str, int]
    counts: Counter[str] = field(default_factory=Counter)
    sent: int = 0

    def send(self, count: int, *, hang_seconds: int = 30, sabotage: bool = False) -> Json:
        """Adds to `counts`, and gives the violations by name."""
        start, self.sent = self.sent, self.sent + count
        numbers = {"start": start, "end": self.sent, "hang_seconds": hang_seconds, "sabotage": sabotage}
        tally = self.load.ask({"envoy": self.envoy.port, "callers": self.callers, **numbers})
        self.counts.update(tally["counts"])
        return dict(tally["violations"])

    def open_requests(self) -> int:
        stats = self.envoy.admin(r"/stats?filter=^(http\.ingress|cluster)\..*stream_rq_(pending_)?active$")
        gauges = [int(line.split()[-1]) for line in stats.text.splitlines()]
        assert gauges
        return sum(gauges)


@contextmanager
def running(folder: Path) -> Iterator[Stack]:
    load = Load()
    try:
        ports = load.read()
        kb = Kb(
            folder,
            "--embeddings-url",
            f"http://127.0.0.1:{ports['embeddings']}/v1",
            "--audit-log",
            "/dev/null",
        )
        # A copy, so that a build meanwhile changes nothing.
        kb.serve[0] = shutil.copy(PROGRAM, folder)
        with kb, Envoy(PLUGIN, {**ports, "kb": load.ask(kb.port)}, workers=2) as envoy:
            pids = {"envoy": envoy._process.pid, "service": kb.process.pid, "load": load.process.pid}
            yield Stack(envoy, kb, load, add_tenants(kb), pids)
    finally:
        load.process.kill()
        load.process.communicate()


def add_tenants(kb: Kb) -> list[Json]:
    """All have the same names and texts, so that nothing but authorisation keeps them apart."""

    def post(kind: str, **body: object) -> Any:
        response = kb.http("POST", f"/v1/{kind}", body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def collection(path: str, model: str) -> str:
        made = str(post("collections", path=path, model=model)["id"])
        for topic in TOPICS:
            text = f"These are the rules for {topic} in every case. owner={made};"
            kb.put(made, f"{topic}.md", text).raise_for_status()
        return made

    for model in ("first", "second"):
        post("models", name=model)
    callers = []
    for number in range(ORGANISATIONS):
        post("scopes", path=f"org{number}")
        handbook, has_default = collection(f"org{number}/handbook", "first"), number % 10 > 0
        for team in (f"org{number}/{name}" for name in TEAMS):
            post("scopes", path=team)
            notes = collection(f"{team}/notes", "second" if number % 2 else "first")
            if has_default:
                post("defaults", target=team, collections=[handbook, notes])
            key = post("keys", scope=team)["key"]
            collections = {"handbook": handbook, "notes": notes, "has_default": has_default}
            callers.append({"key": key, "team": f"team:{team}", **collections})
    return callers
