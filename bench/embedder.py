"""The CPU time of the built-in embedder, beside ONNX Runtime's on the same texts. See docs/performance.md."""

import argparse
import base64
import itertools
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy
from huggingface_hub import hf_hub_download

from bench import mtrag
from bench.markdown import ratios, spread, table
from bench.onnx import WINDOW, Peer, Vectors, token_ids
from bench.process import cpu_seconds
from harness.kb import MODEL, MODEL_FOLDER, Kb

FLOAT32, INT8 = "ONNX Runtime, float32", "ONNX Runtime, 8 bits"
# Enough that some are embedded while others are cut or stored, as when `llmgw-kb ingest` sends a folder.
DOCUMENTS_AT_ONCE = 16

Result = TypeVar("Result")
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


def in_threads(threads: int, work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def scaling(folder: Path, texts: list[str], rounds: int, size: int) -> str:
    """Passages a second by the clock. Two peers that share nothing show what the machine's cores allow."""
    cores, peer, shuffling = sorted(os.sched_getaffinity(0)), Peer(), random.Random(2)
    numbers, services = itertools.count(), dict[int, Kb]()

    def ingest(documents: int, count: int, some: list[str]) -> Callable[[], int]:
        # A new collection, so that no stored vector is used again. It is the same tenant's, or a core
        # would be kept free for the one before.
        collection = services[count].collection(path=f"acme/docs-{next(numbers)}")

        def put(number: int) -> int:
            response = services[count].put(collection, f"{number}.txt", "\n\n".join(some[number::documents]))
            return int(response.raise_for_status().json()["embedded"])

        return lambda: sum(in_threads(documents, put, range(documents)))

    def peers(count: int, some: list[str]) -> Callable[[], int]:
        return lambda: len(in_threads(count, peer.embed, [[text] for text in some]))

    jobs: dict[str, Callable[[int, list[str]], Callable[[], int]]] = {
        f"llmgw, ingesting {DOCUMENTS_AT_ONCE} documents at once": partial(ingest, DOCUMENTS_AT_ONCE),
        "llmgw, ingesting one document": partial(ingest, 1),
        FLOAT32: peers,
    }
    rates = {(name, count): list[float]() for name in jobs for count in (1, 2)}
    with ExitStack() as running:
        for count in (1, 2):
            os.sched_setaffinity(0, cores[:count])
            services[count] = running.enter_context(Kb(folder / f"cores-{count}"))
            services[count]("model", "add", MODEL)
            services[count]("scope", "add", "acme")
        os.sched_setaffinity(0, cores)
        for _ in range(rounds):
            some = shuffling.sample(texts, size)
            for name, count in shuffling.sample([*rates], len(rates)):
                job, started = jobs[name](count, some), time.monotonic()
                rates[name, count].append(job() / (time.monotonic() - started))
    rows = [
        [name, spread(rates[name, 1], 0), spread(rates[name, 2], 0), ratios(rates[name, 2], rates[name, 1])]
        for name in jobs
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
            print(f"\n{scaling(Path(folder), passages, arguments.rounds, 128)}")


if __name__ == "__main__":
    main()
