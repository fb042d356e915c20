"""Freezes a real llmgw-kb under load, and prints what that costs requests under a default."""

import argparse
import asyncio
import json
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import tool
from bench.filter import proxies, workload
from bench.filter.rig import LOAD, MODULE
from bench.filter.tables import percentile
from bench.filter.workload import CHAT, EMBED, KB, QUESTION, Json
from bench.markdown import table
from cache import Failure
from harness import Upstream
from harness.kb import Kb, count_words
from local_stack import Stack, free_port, open_url

BARE = "No filter"
CALLERS, WORKERS = 20, 2
BEFORE_SECONDS, AFTER_SECONDS = 5, 15
# The timeouts are the defaults.
PLUGIN: Json = {
    "retrieval": {"cluster": "kb"},
    "embeddings": {"cluster": "stubs"},
    "salt": {"secret_env": "SALT"},
}
# The benchmark's listeners have one secret, which stands for the model server's key too.
LOCKED: Json = {**PLUGIN, "admit": "known", "upstream": {"key_env": "SALT"}}

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass
class Answer:
    sent_at: float
    ms: float
    retrieval: str | None


class Client:
    """Opens a connection whenever all are busy, so that a request that waits holds up no other."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._idle: list[Streams] = []
        self.answers: list[Answer] = []

    async def ask(self, request: bytes) -> None:
        sent_at = time.monotonic()
        streams = self._idle.pop(0) if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = streams
        writer.write(request)
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        headers = dict(re.findall(r"(?m)^([\w-]+): (.*)\r$", head))
        body = await reader.readexactly(int(headers["content-length"]))
        if not head.startswith("HTTP/1.1 200"):
            raise Failure(f"A request failed: {head}{body.decode()}")
        ms = 1000 * (time.monotonic() - sent_at)
        self.answers.append(Answer(sent_at, ms, headers.get("x-llmgw-retrieval")))
        self._idle.append(streams)

    def between(self, start: float, end: float) -> list[Answer]:
        return [answer for answer in self.answers if start <= answer.sent_at < end]


async def load(clients: list[Client], requests: list[bytes], rate: int, seconds: float) -> None:
    """By the clock and not by the answers, or the requests that wait would be too few."""
    rng, started, number = random.Random(0), time.monotonic(), 0
    async with asyncio.TaskGroup() as tasks:
        for _ in range(int(rate * seconds)):
            for client in rng.sample(clients, len(clients)):
                number += 1
                await asyncio.sleep(started + number / (rate * len(clients)) - time.monotonic())
                tasks.create_task(client.ask(rng.choice(requests)))


async def outage(
    kb: Kb, clients: list[Client], requests: list[bytes], rate: int, seconds: int
) -> list[float]:
    """When the service was frozen, and when it was thawed."""
    for client in clients:
        for request in requests:
            await client.ask(request)
        if client is not clients[0] and {answer.retrieval for answer in client.answers} != {"found"}:
            raise Failure("Retrieval did not work before the outage.")
    sending = asyncio.create_task(load(clients, requests, rate, BEFORE_SECONDS + seconds + AFTER_SECONDS))
    times = []
    for pause, how in ((BEFORE_SECONDS, signal.SIGSTOP), (seconds, signal.SIGCONT)):
        await asyncio.sleep(pause)
        kb.process.send_signal(how)
        times.append(time.monotonic())
    await sending
    return times


def row(client: Client, bare: Client, frozen_at: float, thawed_at: float) -> list[str]:
    ours, theirs = ([it.ms for it in each.between(frozen_at, thawed_at)] for each in (client, bare))
    # Those that the thaw overtook are not among them.
    ended = [it for it in client.between(frozen_at + 0.1, thawed_at) if it.sent_at + it.ms / 1000 < thawed_at]
    if {answer.retrieval for answer in ended} != {"skipped"}:
        raise Failure("A request did not skip its default while the service was frozen.")
    later = client.between(thawed_at, float("inf"))
    if later[-1].retrieval != "found":
        raise Failure(f"Retrieval was not back {AFTER_SECONDS} s after the thaw.")
    last_skip_at = max((it.sent_at for it in later if it.retrieval != "found"), default=thawed_at)
    return [
        f"{len(ours):,}",
        f"{statistics.median(ours) - statistics.median(theirs):,.2f}",
        f"{percentile(ours, 90) - percentile(theirs, 90):,.2f}",
        f"{sum(ms > 1000 for ms in ours) / len(ours):.1%}",
        f"{last_skip_at - thawed_at:.1f}",
    ]


def fill(kb: Kb) -> list[bytes]:
    """A request of each caller, all of whom have a default."""
    kb("model", "add", "words", "--max-tokens", 512)
    collection = kb.collection(model="words", **{f"leave-{n}": it for n, it in enumerate(workload.PASSAGES)})
    organisation = collection.partition("/")[0]
    kb("default", "set", organisation, collection)
    body = workload.conversation(2 * KB, "m")
    return [workload.request(body, None, kb.key(organisation)) for _ in range(CALLERS)]


def start_stubs(stack: Stack, embedder: Upstream) -> int:
    """The chat model, and the question's vector."""
    with open_url(embedder.url + EMBED, body={"model": "words", "input": [QUESTION]}) as response:
        answers = {CHAT: workload.routes()[0][2], EMBED: json.load(response)}
    port, arguments = free_port(), []
    for number, (path, answer) in enumerate(answers.items()):
        (stack.folder / f"{number}.json").write_text(workload.compact(answer))
        arguments += [path, "", f"{number}.json"]
    stack.start("stubs", LOAD, "serve", str(port), *arguments)
    stack.wait_for("stubs", f"http://127.0.0.1:{port}/counts")
    return port


def start_envoy(stack: Stack, clusters: dict[str, int], baseline: Path | None) -> dict[str, Client]:
    ways = {BARE: (None, PLUGIN), "llmgw": (MODULE, PLUGIN), 'llmgw, `"admit": "known"`': (MODULE, LOCKED)}
    ways |= {"Baseline": (baseline.resolve(), PLUGIN)} if baseline else {}
    ports: dict[str, int] = defaultdict(free_port)
    listeners = [
        proxies.listener(f"way-{number}", ports[name], module, json.dumps(plugin))
        for number, (name, (module, plugin)) in enumerate(ways.items())
    ]
    (stack.folder / "envoy.json").write_text(json.dumps(proxies.envoy(ports["admin"], listeners, clusters)))
    options = ("--concurrency", str(WORKERS), "--disable-hot-restart", "--log-level", "warn")
    stack.start("envoy", os.environ.get("LLMGW_ENVOY") or tool.envoy(), "-c", "envoy.json", *options)
    stack.wait_for("envoy", f"http://127.0.0.1:{ports['admin']}/ready")
    return {name: Client(ports[name]) for name in ways}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.outage", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="how long the service stays frozen")
    parser.add_argument("--rate", type=int, default=50, help="requests a second, for each variant")
    parser.add_argument("--baseline", type=Path, help="another build of the module, to run beside this one")
    options = parser.parse_args()
    if options.seconds < 5 or options.rate < 1:
        parser.error("it takes 5 seconds or more, and a request a second or more")
    with (
        tempfile.TemporaryDirectory(prefix="llmgw-bench-") as folder,
        Stack(Path(folder)) as stack,
        Upstream(count_words) as embedder,
        Kb(Path(folder, "kb"), "--embeddings-url", embedder.url) as kb,
    ):
        requests, stubs = fill(kb), start_stubs(stack, embedder)
        clients = start_envoy(stack, {"model": stubs, "stubs": stubs, "kb": kb.port}, options.baseline)
        times = asyncio.run(outage(kb, list(clients.values()), requests, options.rate, options.seconds))
    bare = clients.pop(BARE)
    median = statistics.median(answer.ms for answer in bare.between(*times))
    print(f"Frozen for {options.seconds} s. With no filter, the median request took {median:.2f} ms.\n")
    header = [
        "Variant",
        "Requests",
        "Added ms, p50",
        "p90",
        "Waited over 1 s",
        "Seconds from the thaw to the last skip",
    ]
    print(table(header, ([name, *row(client, bare, *times)] for name, client in clients.items())))


try:
    main()
except Failure as failure:
    sys.exit(str(failure))
