"""A tenant that keeps many connections busy, and asks again at once whatever the answer.

It shares the cores with the service. So it is one thread in a process of its own, with a lower priority and
requests that are ready as bytes, and it reports the CPU time that it took.
"""

import asyncio
import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from bench.client import status_and_length


@dataclass
class Work:
    name: str
    connections: int
    # Takes the connection's number.
    request: Callable[[int], bytes]


@dataclass
class Tally:
    # By the work's name and the status, which is 0 for a broken connection.
    answers: Counter[tuple[str, int]] = field(default_factory=Counter)
    seconds: float = 0
    cpu_seconds: float = 0


async def _keep_asking(port: int, work: Work, number: int, tally: Tally) -> None:
    while True:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                while True:
                    writer.write(work.request(number))
                    status, length = status_and_length(await reader.readuntil(b"\r\n\r\n"))
                    await reader.readexactly(length)
                    tally.answers[work.name, status] += 1
        tally.answers[work.name, 0] += 1


async def _flood(port: int, works: list[Work], parent: Connection) -> None:
    tally, started = Tally(), time.monotonic()
    clients = [_keep_asking(port, it, number, tally) for it in works for number in range(it.connections)]
    told_to_stop = asyncio.to_thread(parent.recv)
    tasks = map(asyncio.ensure_future, [told_to_stop, *clients])
    done, _ = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        task.result()
    tally.seconds, tally.cpu_seconds = time.monotonic() - started, time.process_time()
    parent.send(tally)


@contextmanager
def running(port: int, works: list[Work], niceness: int, total: Tally) -> Iterator[None]:
    """Adds what it did to `total`."""

    def run() -> None:
        os.nice(niceness)
        asyncio.run(_flood(port, works, theirs))

    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    child.start()
    theirs.close()
    try:
        yield
        ours.send("stop")
        tally: Tally = ours.recv()
    finally:
        child.kill()
        child.join()
    total.answers += tally.answers
    total.seconds += tally.seconds
    total.cpu_seconds += tally.cpu_seconds
