"""The CPU time of a whole chat turn in Envoy and the service, beside ONNX Runtime's for its question alone.

MTRAG-UN's chats are replayed turn by turn through the shipped envoy.yaml. Only the chat model is a stub.
"""

import argparse
import json
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from bench import mtrag
from bench.markdown import ratios, spread, table
from bench.onnx import Peer, token_ids
from bench.process import cpu_seconds
from cache import Failure, say
from envoy_config import Json
from harness import Reply, Upstream, wait_for
from harness.kb import MODEL
from local_stack import Stack

COLLECTION = "acme/chats"
COMPLETION = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "An answer."}}]}
MODELS = {"data": [{"id": "chat", "max_model_len": 32_768}]}

Turn = list[Json]


@dataclass
class Cost:
    """Of a turn, on average over a round."""

    envoy_ms: float
    service_ms: float
    embeddings: float
    waits_ms: list[float]


def distinct_chats(data: Path) -> list[Json]:
    """The set has some chats several times, cut at different turns. The longest of each is kept."""
    chats = sorted(mtrag.lines(data / "conversations.jsonl"), key=lambda chat: len(chat["messages"]))
    return list({chat["messages"][0]["content"]: chat for chat in chats}.values())


def turns_of(chats: list[Json]) -> Iterator[Turn]:
    for chat in chats:
        yield from (chat["messages"][: place + 1] for place in mtrag.question_places(chat))


class Gateway:
    def __init__(self, stack: Stack, model: Upstream) -> None:
        self._stack, self._model = stack, model
        key = stack.kb("key", "create", "acme")
        headers = {"Authorization": f"Bearer {key}", "X-Llmgw-Knowledge": COLLECTION}
        self._client = httpx.Client(headers=headers, trust_env=False, timeout=60)

    def metric(self, name: str) -> float:
        text = self._client.get(f"{self._stack.kb_url}/metrics").raise_for_status().text
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))

    def replay(self, turns: list[Turn]) -> Cost:
        pids = [self._stack.pid(name) for name in ("envoy", "llmgw-kb")]
        embedded, started = self.metric("llmgw_kb_embedded_messages_total"), [*map(cpu_seconds, pids)]
        waits = [self._ask(turn) for turn in turns]
        envoy, service = (1000 * (cpu_seconds(pid) - at) for pid, at in zip(pids, started, strict=True))
        embedded = self.metric("llmgw_kb_embedded_messages_total") - embedded
        return Cost(envoy / len(turns), service / len(turns), embedded / len(turns), waits)

    def _ask(self, turn: Turn) -> float:
        self._model.reset()
        body, started = json.dumps({"model": "chat", "messages": turn}), time.monotonic()
        response = self._client.post(f"{self._stack.url}/v1/chat/completions", content=body)
        waited = 1000 * (time.monotonic() - started)
        given = [it.json["messages"] for it in self._model.requests if it.method == "POST"]
        if response.headers.get("x-llmgw-retrieval") != "found" or "\n[1] " not in given[0][0]["content"]:
            raise Failure(f"The model got no passages: {response.headers} {response.text}")
        return waited


def measure(gateway: Gateway, chats: list[Json], rounds: int) -> str:
    """Each round has chats of its own, so that no question is remembered from another."""
    peer, shuffling = Peer(), random.Random(1)
    new, again, alone = list[Cost](), list[Cost](), list[float]()
    shuffling.shuffle(chats)
    for number in range(rounds + 1):
        turns = list(turns_of(chats[number :: rounds + 1]))
        for part in shuffling.sample(["llmgw", "peer"], 2):
            if part == "peer":
                alone.append(1000 * peer.embed([turn[-1]["content"] for turn in turns])[1] / len(turns))
            else:
                new.append(gateway.replay(turns))
                again.append(gateway.replay(turns))

    def row(name: str, costs: list[Cost]) -> list[str]:
        both = [it.envoy_ms + it.service_ms for it in costs]
        waits = statistics.quantiles((wait for it in costs for wait in it.waits_ms), n=100)
        return [
            name,
            f"{statistics.mean(it.embeddings for it in costs):.2f}",
            f"{statistics.median(it.envoy_ms for it in costs):.2f}",
            f"{statistics.median(it.service_ms for it in costs):.2f}",
            spread(both, 2),
            ratios(both, alone[1:]),
            f"{waits[49]:.1f} / {waits[98]:.1f}",
        ]

    header = [
        "",
        "Embeddings",
        "Envoy, CPU ms",
        "The service",
        "Both",
        "Times the peer",
        "Wait, ms: p50 / p99",
    ]
    # The first round is a warm-up.
    rows = [row("A new turn", new[1:]), row("A retry, or a step of a tool loop", again[1:])]
    return table(header, [*rows, ["The peer: the question alone", "1", "", "", spread(alone[1:], 2), "", ""]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=mtrag.folder, help="the folder of MTRAG-UN")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the ingested corpus for the next run")
    options = parser.parse_args()
    chats = distinct_chats(options.texts)
    if not 0 < options.rounds < len(chats):
        parser.error(f"there are chats for 1 to {len(chats) - 1} rounds")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Stack((options.keep or Path(scratch)).resolve()) as stack,
        Upstream(lambda request: Reply(COMPLETION if request.method == "POST" else MODELS)) as model,
    ):
        stack.start_kb()
        if COLLECTION not in stack.kb("collection", "list"):
            stack.kb("collection", "create", COLLECTION, "--model", MODEL)
        say("Ingesting the corpus")
        started, before = time.monotonic(), cpu_seconds(stack.pid("llmgw-kb"))
        print(stack.kb("ingest", COLLECTION, options.texts / "corpus.jsonl"))
        seconds = cpu_seconds(stack.pid("llmgw-kb")) - before
        print(f"That took {time.monotonic() - started:.0f} s, and {seconds:.0f} s of the service's CPU")
        stack.start_envoy(stack.envoy_config(model.url))
        gateway = Gateway(stack, model)
        wait_for(lambda: not gateway.metric("llmgw_kb_indexes_unsettled"), "the index to be merged", 600)
        sizes = [len(token_ids(turn[-1]["content"])) for turn in turns_of(chats)]
        print(
            f"{len(chats)} chats, {len(sizes)} questions of {statistics.mean(sizes):.0f} tokens on average\n"
        )
        print(measure(gateway, chats, options.rounds))


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
