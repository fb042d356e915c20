"""The CPU time of the built-in embedder, beside ONNX Runtime's on the same texts. See docs/performance.md."""

import argparse
import base64
import itertools
import os
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy
from huggingface_hub import hf_hub_download

from bench import mtrag
from bench.markdown import ratios, spread, table
from bench.onnx import WINDOW, Peer, Vectors, token_ids
from bench.process import cpu_seconds
from harness.kb import MODEL, MODEL_FOLDER, Kb

FLOAT32, INT8 = "ONNX Runtime, float32", "ONNX Runtime, 8 bits"

# It gives the texts' vectors, and the CPU seconds that they took.
Variant = Callable[[Sequence[str]], tuple[Vectors, float]]


def service(kb: Kb, model: str) -> Variant:
    """The whole process is timed, with its HTTP and its tokenizer."""

    def embed(texts: Sequence[str]) -> tuple[Vectors, float]:
        body = {"model": model, "input": list(texts), "encoding_format": "base64"}
        started = cpu_seconds(kb.process.pid)
        answer = kb.http("POST", "/v1/embeddings", body).raise_for_status().json()
        seconds = cpu_seconds(kb.process.pid) - started
        rows = [numpy.frombuffer(base64.b64decode(item["embedding"]), "<f4") for item in answer["data"]]
        return numpy.array(rows), seconds

    return embed


def compare(variants: dict[str, Variant], texts: list[str], rounds: int, size: int, at_once: int) -> str:
    order, shuffling = list(variants), random.Random(1)
    times: dict[str, list[float]] = {name: [] for name in order}
    cosines: dict[str, list[float]] = {name: [] for name in order}
    for embed in variants.values():
        embed(texts[:at_once])
    for _ in range(rounds):
        some, vectors = shuffling.sample(texts, size), {}
        shuffling.shuffle(order)
        for name in order:
            calls = [variants[name](some[at : at + at_once]) for at in range(0, size, at_once)]
            vectors[name] = numpy.concatenate([found for found, _ in calls])
            times[name].append(1000 * sum(seconds for _, seconds in calls) / size)
        for name in order:
            cosines[name] += (vectors[name] * vectors[FLOAT32]).sum(1).tolist()
    assert all(min(found) > 0.9 for found in cosines.values()), "a variant gives other vectors"
    header = ["", "CPU ms", "Times its float32", "Times its 8 bits", "Cosine to its float32: mean / least"]
    rows = [
        [
            name,
            spread(times[name], 1),
            *(ratios(times[name], times[other]) if other != name else "" for other in (FLOAT32, INT8)),
            f"{numpy.mean(cosines[name]):.4f} / {min(cosines[name]):.4f}",
        ]
        for name in variants
    ]
    return table(header, rows)


def scaling(folder: Path, texts: list[str], rounds: int, size: int) -> str:
    """Passages a second by the clock. Two peers that share nothing show what the machine's cores allow."""
    cores, peer, shuffling = sorted(os.sched_getaffinity(0)), Peer(), random.Random(2)
    numbers = itertools.count()

    def ingest(kb: Kb, some: list[str]) -> Callable[[], int]:
        # A new collection, so that no stored vector is used again. It is the same tenant's, or a core would be
        # kept free for the one before.
        collection = kb.collection(path=f"acme/docs-{next(numbers)}")
        return lambda: int(
            kb.put(collection, "all.txt", "\n\n".join(some)).raise_for_status().json()["embedded"]
        )

    def peers(count: int, some: list[str]) -> Callable[[], int]:
        def run() -> int:
            with ThreadPoolExecutor(count) as pool:
                return len(list(pool.map(peer.embed, [[text] for text in some])))

        return run

    with ExitStack() as running:
        services = []
        for count in (1, 2):
            os.sched_setaffinity(0, cores[:count])
            services.append(running.enter_context(Kb(folder / f"cores-{count}")))
            services[-1]("model", "add", MODEL)
            services[-1]("scope", "add", "acme")
        os.sched_setaffinity(0, cores)
        rates: list[list[float]] = [[], [], [], []]
        for _ in range(rounds):
            some = shuffling.sample(texts, size)
            jobs = [*(ingest(kb, some) for kb in services), peers(1, some), peers(2, some)]
            for at in shuffling.sample(range(4), 4):
                started, passages = time.monotonic(), jobs[at]()
                rates[at].append(passages / (time.monotonic() - started))
    rows = [
        [name, spread(one, 0), spread(two, 0), ratios(two, one)]
        for name, (one, two) in [("llmgw, `int8`, ingesting", rates[:2]), (FLOAT32, rates[2:])]
    ]
    return table(["Passages a second", "One core", "Two cores", "Times one"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=mtrag.folder, help="the folder of MTRAG-UN")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()

    def within_window(file: str) -> list[str]:
        texts = (line["text"] for line in mtrag.lines(arguments.texts / file))
        return [text for text in texts if len(token_ids(text)) <= WINDOW]

    with tempfile.TemporaryDirectory() as folder, Kb(Path(folder, "both")) as kb:
        kb("model", "add", MODEL, "--precision", "int8")
        kb("model", "add", MODEL_FOLDER, "--precision", "float32")
        variants = {
            FLOAT32: Peer().embed,
            INT8: Peer(hf_hub_download(MODEL, "onnx/model_quantized.onnx")).embed,
            "llmgw, `int8`": service(kb, MODEL),
            "llmgw, `float32`": service(kb, str(MODEL_FOLDER)),
        }
        passages, questions = within_window("corpus.jsonl"), within_window("queries.jsonl")
        for kind, texts, at_once in [("passage", passages, 16), ("question", questions, 1)]:
            print(
                f"\nA {kind}, of {numpy.mean([len(token_ids(it)) for it in texts]):.0f} tokens on average:\n"
            )
            print(compare(variants, texts, arguments.rounds, 16, at_once), flush=True)
        if len(os.sched_getaffinity(0)) > 1:
            print(f"\n{scaling(Path(folder), passages, arguments.rounds, 64)}")


if __name__ == "__main__":
    main()
