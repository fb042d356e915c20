"""Hands a folder back and forth between the teams of an organisation, while the soak runs.

A text that is marked with a team is stored only while that team alone may read it. So a request of another
team must never be given it, whenever the request began.
"""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness.kb import Json, Kb, route

# Few, so that each changes often.
CALLERS = 20
PAUSE_SECONDS = 0.02


def put(kb: Kb, collection: str, name: str, owner: str, readers: list[str] | None = None) -> None:
    text = f"What are the rules for leave, expenses, laptops and travel in {name}? owner={owner};"
    body = {"sections": [{"text": text}], "readers": readers}
    kb.http("PUT", route(collection, "/document"), body, params={"name": name}).raise_for_status()


def _hand_to(kb: Kb, caller: Json) -> None:
    handbook, team = caller["handbook"], caller["team"]
    readers = [team.replace("team:", "scope:")]
    put(kb, handbook, "folder/rules.md", handbook)
    restriction = {"collection": handbook, "prefix": "folder/", "readers": readers}
    kb.http("POST", "/v1/restrictions", restriction).raise_for_status()
    put(kb, handbook, "folder/rules.md", team)
    put(kb, handbook, "own.md", team, readers)


@contextmanager
def changing_restrictions(kb: Kb, callers: list[Json], counts: Counter[str]) -> Iterator[None]:
    stopped = threading.Event()

    def change() -> None:
        # An organisation's two teams lie side by side, and take turns half a cycle apart.
        for caller in itertools.cycle(callers[:CALLERS:2] + callers[1:CALLERS:2]):
            if stopped.wait(PAUSE_SECONDS):
                return
            _hand_to(kb, caller)
            counts["restrictions changed"] += 1

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        try:
            yield
        finally:
            stopped.set()
        changing.result()
