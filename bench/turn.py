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
from concurrent.futures import ThreadPoolExecutor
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
EMBEDDED = "llmgw_kb_embedded_messages_total"
COMPLETION = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "An answer."}}]}
MODELS = {"data": [{"id": "chat", "max_model_len": 32_768}]}

# An idle machine is woken for each request, and finds its caches cold. A busy one is not.
CHATS_AT_ONCE = {"one at a time": 1, "8 chats at once": 8}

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


def turns_of(chat: Json) -> list[Turn]:
    return [chat["messages"][: place + 1] for place in mtrag.question_places(chat)]


def questions_of(chats: list[Json]) -> list[str]:
    return [turn[-1]["content"] for chat in chats for turn in turns_of(chat)]


def metric(stack: Stack, name: str) -> float:
    text = httpx.get(f"{stack.kb_url}/metrics", trust_env=False).raise_for_status().text
    return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))


class Gateway:
    """Each has a key of its own, so the service remembers no question of another's."""

    def __init__(self, stack: Stack, model: Upstream, at_once: int) -> None:
        self._stack, self._model, self._at_once = stack, model, at_once
        key = stack.kb("key", "create", "acme")
        headers = {"Authorization": f"Bearer {key}", "X-Llmgw-Knowledge": COLLECTION}
        self._client = httpx.Client(headers=headers, trust_env=False, timeout=60)

    def replay(self, chats: list[Json]) -> Cost:
        self._model.reset()
        pids = [self._stack.pid(name) for name in ("envoy", "llmgw-kb")]
        embedded, started = metric(self._stack, EMBEDDED), [*map(cpu_seconds, pids)]
        with ThreadPoolExecutor(self._at_once) as pool:
            waits = [wait for waits in pool.map(self._chat, chats) for wait in waits]
        envoy, service = (1000 * (cpu_seconds(pid) - at) for pid, at in zip(pids, started, strict=True))
        embedded = metric(self._stack, EMBEDDED) - embedded
        given = [it.json["messages"][0]["content"] for it in self._model.requests if it.method == "POST"]
        if sum("\n[1] " in text for text in given) != len(waits):
            raise Failure("The model did not get passages for every turn")
        return Cost(envoy / len(waits), service / len(waits), embedded / len(waits), waits)

    def _chat(self, chat: Json) -> list[float]:
        waits = []
        for turn in turns_of(chat):
            body, started = json.dumps({"model": "chat", "messages": turn}), time.monotonic()
            response = self._client.post(f"{self._stack.url}/v1/chat/completions", content=body)
            waits.append(1000 * (time.monotonic() - started))
            if response.headers.get("x-llmgw-retrieval") != "found":
                raise Failure(f"Nothing was found: {response.headers} {response.text}")
        return waits


def measure(gateways: dict[str, Gateway], chats: list[Json], rounds: int) -> str:
    """Each round has chats of its own, so that no question is remembered from another."""
    peer, shuffling, alone = Peer(), random.Random(1), list[float]()
    new, again = ({name: list[Cost]() for name in gateways} for _ in range(2))
    shuffling.shuffle(chats)
    for number in range(rounds + 1):
        some = chats[number :: rounds + 1]
        for name in shuffling.sample([*gateways, "peer"], len(gateways) + 1):
            if name == "peer":
                questions = questions_of(some)
                alone.append(1000 * peer.embed(questions)[1] / len(questions))
            else:
                new[name].append(gateways[name].replay(some))
                again[name].append(gateways[name].replay(some))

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
    kinds = {"A new turn": new, "A retry": again}
    rows = [row(f"{kind}, {name}", costs[name][1:]) for kind, costs in kinds.items() for name in gateways]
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
        gateways = {name: Gateway(stack, model, at_once) for name, at_once in CHATS_AT_ONCE.items()}
        wait_for(lambda: not metric(stack, "llmgw_kb_indexes_unsettled"), "the index to be merged", 600)
        sizes = [len(token_ids(question)) for question in questions_of(chats)]
        print(
            f"{len(chats)} chats, {len(sizes)} questions of {statistics.mean(sizes):.0f} tokens on average\n"
        )
        print(measure(gateways, chats, options.rounds))


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
