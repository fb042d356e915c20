"""How many tokens a real vLLM prefills over long chats, under each placement.

Each chat is replayed question by question through the shipped envoy.yaml and a real llmgw-kb. Fails unless,
with `question`, every whole block before the previous question was cached.
"""

import argparse
import json
import os
import re
import secrets
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bench.markdown import table
from bench.mtrag import lines, question_places
from cache import Failure, say
from envoy_config import Json, api_base
from local_stack import Stack, open_url
from run_demo import choose_model

T = TypeVar("T")
PLACEMENTS = ("system", "question")
COLLECTION = "acme/chats"
LONG_CHAT_QUESTIONS = 8
PATIENCE_SECONDS = 600


@dataclass
class Turn:
    prompt: int
    cached: int
    sources: str


class Vllm:
    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = api_base(url).geturl(), key
        self.model = choose_model(self.url, key, os.environ.get("CHAT_MODEL", ""))
        found = re.search(r'vllm:cache_config_info\{(?:.*,)?block_size="(\d+)"', self._ask("/metrics"))
        if not found:
            raise Failure(f"VLLM_URL: {url} does not state its block size at /metrics.")
        self.block = int(found[1])

    def whole_blocks(self, messages: list[Json]) -> int:
        """The tokens of `messages` that fill whole blocks."""
        if not messages:
            return 0
        body = {"model": self.model, "messages": messages, "add_generation_prompt": False}
        return int(json.loads(self._ask("/tokenize", body))["count"]) // self.block * self.block

    def _ask(self, path: str, body: Json | None = None) -> str:
        with open_url(
            self.url.removesuffix("/v1") + path, {"Authorization": f"Bearer {self.key}"}, body
        ) as answer:
            return str(answer.read().decode())


def evenly(items: list[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[(2 * n + 1) * len(items) // (2 * count)] for n in range(count)]


def corpus_for(chats: list[Json], data: Path, others: int) -> list[Json]:
    """The documents judged for the chats, and some others: all would take long to embed."""
    ids = {chat["_id"] for chat in chats}
    rows = (line.split("\t") for line in (data / "qrels.tsv").read_text().splitlines())
    wanted = {document for query, document, _ in rows if query in ids}
    corpus = lines(data / "corpus.jsonl")
    wanted |= {document["_id"] for document in evenly(corpus, others)}
    return [document for document in corpus if document["_id"] in wanted]


def replay(chat: Json, gateway: str, key: str, model: str) -> list[Turn]:
    headers = {"Authorization": f"Bearer {key}", "X-Llmgw-Knowledge": COLLECTION.partition("/")[2]}
    # A salt of its own, so that no chat gains from another or from an earlier run.
    request = {"model": model, "max_tokens": 1, "cache_salt": secrets.token_hex(8)}
    turns = []
    for place in question_places(chat):
        body = {**request, "messages": chat["messages"][: place + 1]}
        with open_url(f"{gateway}/v1/chat/completions", headers, body, PATIENCE_SECONDS) as response:
            if (result := response.headers["x-llmgw-retrieval"]) != "found":
                raise Failure(
                    f"{chat['_id']}: the retrieval was {result}. Is vLLM's --max-model-len too small?"
                )
            usage = json.load(response)["usage"]
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0)
        turns.append(Turn(usage["prompt_tokens"], cached, response.headers["x-llmgw-sources"]))
    return turns


def measure(chats: list[Json], corpus: list[Json], vllm: Vllm, folder: Path) -> dict[str, list[list[Turn]]]:
    replays = {}
    with Stack(folder) as stack:
        stack.start_kb()
        (folder / "corpus.jsonl").write_text("".join(json.dumps(document) + "\n" for document in corpus))
        stack.kb("collection", "create", COLLECTION, "--model", "Xenova/all-MiniLM-L6-v2")
        say(f"Ingesting {len(corpus)} documents")
        stack.kb("ingest", COLLECTION, folder / "corpus.jsonl")
        key = stack.kb("key", "create", "acme")
        for placement in PLACEMENTS:
            config = stack.envoy_config(vllm.url)
            with config.plugin() as plugin:
                plugin |= {"placement": placement, "timeout_ms": PATIENCE_SECONDS * 1000}
            stack.start_envoy(config, chat_key=vllm.key)
            say(f"Replaying {len(chats)} chats with the passages in the {placement} message")
            replays[placement] = [replay(chat, stack.url, key, vllm.model) for chat in chats]
            stack.stop("envoy")
    return replays


def check(chats: list[Json], replays: dict[str, list[list[Turn]]], vllm: Vllm) -> int:
    """Tells how many turns had a whole block to find."""
    checked = 0
    for chat, system, question in zip(chats, replays["system"], replays["question"], strict=True):
        if [turn.sources for turn in system] != [turn.sources for turn in question]:
            raise Failure(f"{chat['_id']}: the same questions were given different passages.")
        for previous, turn in zip(question_places(chat), question[1:], strict=False):
            due = vllm.whole_blocks(chat["messages"][:previous])
            checked += due > 0
            if turn.cached < due:
                hint = "Was vLLM given --enable-prefix-caching and --enable-prompt-tokens-details?"
                raise Failure(f"{chat['_id']}: {turn.cached} tokens were cached, not {due}. {hint}")
    return checked


def report(replays: dict[str, list[list[Turn]]]) -> str:
    """Mean tokens a request, by the question's number in its chat."""
    groups: dict[str, list[tuple[Turn, Turn]]] = defaultdict(list)
    for system, question in zip(replays["system"], replays["question"], strict=True):
        for number, pair in enumerate(zip(system, question, strict=True), 1):
            groups[
                str(number) if number < LONG_CHAT_QUESTIONS else f"{LONG_CHAT_QUESTIONS} and later"
            ].append(pair)
    groups["All"] = [pair for pairs in groups.values() for pair in pairs]
    rows = []
    for name, pairs in groups.items():
        prompt = sum(turn.prompt for turn, _ in pairs) / len(pairs)
        old, new = (
            sum(t.prompt - t.cached for t in turns) / len(pairs) for turns in zip(*pairs, strict=True)
        )
        rows.append(
            [name, len(pairs), f"{prompt:,.0f}", f"{old:,.0f}", f"{new:,.0f}", f"{1 - new / old:.0%}"]
        )
    return table(
        ["Question", "Requests", "Prompt", "Prefilled, `system`", "Prefilled, `question`", "Saved"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.prefill", description=__doc__)
    parser.add_argument("url", help="of a vLLM; CHAT_KEY and CHAT_MODEL are read from the environment")
    parser.add_argument("data", type=Path, help="holds conversations.jsonl, corpus.jsonl and qrels.tsv")
    parser.add_argument("--chats", type=int, default=12)
    parser.add_argument("--other-documents", type=int, default=200)
    options = parser.parse_args()
    every = lines(options.data / "conversations.jsonl")
    long = [chat for chat in every if len(question_places(chat)) >= LONG_CHAT_QUESTIONS]
    if not (chats := evenly(long, options.chats)):
        raise Failure(f"No chat of {LONG_CHAT_QUESTIONS} questions or more was chosen.")
    vllm = Vllm(options.url, os.environ.get("CHAT_KEY", ""))
    corpus = corpus_for(chats, options.data, options.other_documents)
    with tempfile.TemporaryDirectory(prefix="llmgw-bench-") as folder:
        replays = measure(chats, corpus, vllm, Path(folder))
    print(f"{vllm.model}, blocks of {vllm.block}, {len(chats)} of {len(long)} chats, {len(corpus)} documents")
    print(f"\n{report(replays)}\n")
    checked = check(chats, replays, vllm)
    print(f"Every whole block before the previous question was cached: {checked} requests had one.")


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(str(failure))
