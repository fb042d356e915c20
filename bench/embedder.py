"""The CPU time of the built-in embedder, beside ONNX Runtime's on the same texts. See docs/performance.md."""

import argparse
import base64
import ctypes
import json
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from bench.markdown import ratios, spread, table
from harness.kb import MODEL, MODEL_FOLDER, Kb

WINDOW = 256
FLOAT32, INT8 = "ONNX Runtime, float32", "ONNX Runtime, 8 bits"

Vectors = NDArray[numpy.float32]
# It gives the texts' vectors, and the CPU seconds that they took.
Variant = Callable[[Sequence[str]], tuple[Vectors, float]]


def peer(weights: Path | str, tokenizer: CompiledTokenizer) -> Variant:
    """On one thread and a text at a time, which needs no padding. Only the model's run is timed."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])

    def embed(texts: Sequence[str]) -> tuple[Vectors, float]:
        vectors, seconds = [], 0.0
        for text in texts:
            ids = numpy.array([tokenizer.encode(text).ids], numpy.int64)
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            started = time.thread_time()
            tokens = session.run(None, inputs)[0][0]
            seconds += time.thread_time() - started
            vectors.append(tokens.mean(0) / numpy.linalg.norm(tokens.mean(0)))
        return numpy.array(vectors), seconds

    return embed


def service(kb: Kb, model: str) -> Variant:
    """The whole process is timed, with its HTTP and its tokenizer."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(kb.process.pid, ctypes.byref(clock)) == 0

    def embed(texts: Sequence[str]) -> tuple[Vectors, float]:
        body = {"model": model, "input": list(texts), "encoding_format": "base64"}
        started = time.clock_gettime(clock.value)
        answer = kb.http("POST", "/v1/embeddings", body).raise_for_status().json()
        seconds = time.clock_gettime(clock.value) - started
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a folder with corpus.jsonl and queries.jsonl")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    onnxruntime.disable_telemetry_events()
    with tempfile.TemporaryDirectory() as folder, Kb(Path(folder)) as kb:
        kb("model", "add", MODEL, "--precision", "int8")
        kb("model", "add", MODEL_FOLDER, "--precision", "float32")
        settings = json.loads((MODEL_FOLDER / "tokenizer.json").read_text())
        tokenizer = Tokenizer.from_str(
            json.dumps({**settings, "padding": None, "truncation": None})
        ).compile()
        variants = {
            FLOAT32: peer(MODEL_FOLDER / "onnx/model.onnx", tokenizer),
            INT8: peer(hf_hub_download(MODEL, "onnx/model_quantized.onnx"), tokenizer),
            "llmgw, `int8`": service(kb, MODEL),
            "llmgw, `float32`": service(kb, str(MODEL_FOLDER)),
        }
        for kind, file, at_once in [("passage", "corpus.jsonl", 16), ("question", "queries.jsonl", 1)]:
            texts = [json.loads(line)["text"] for line in (arguments.texts / file).open()]
            sizes = {text: len(tokenizer.encode(text).ids) for text in texts}
            texts = [text for text in texts if sizes[text] <= WINDOW]
            print(f"\nA {kind}, of {numpy.mean([sizes[text] for text in texts]):.0f} tokens on average:\n")
            print(compare(variants, texts, arguments.rounds, 16, at_once), flush=True)


if __name__ == "__main__":
    main()
