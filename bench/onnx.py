"""The embedder's peer: ONNX Runtime, with the same model."""

import json
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy
import onnxruntime
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Tokenizer

from harness.kb import MODEL_FOLDER

WINDOW = 256
FLOAT32_FILE = MODEL_FOLDER / "onnx/model.onnx"

Vectors = NDArray[numpy.float32]


@cache
def _tokenizer() -> CompiledTokenizer:
    settings = json.loads((MODEL_FOLDER / "tokenizer.json").read_text())
    return Tokenizer.from_str(json.dumps({**settings, "padding": None, "truncation": None})).compile()


def token_ids(text: str) -> list[int]:
    return list(_tokenizer().encode(text).ids)


class Peer:
    """On one thread and a text at a time, which needs no padding."""

    def __init__(self, weights: Path | str = FLOAT32_FILE) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )

    def embed(self, texts: Sequence[str]) -> tuple[Vectors, float]:
        """The vectors, and the CPU seconds of the model's runs alone."""
        vectors, seconds = [], 0.0
        for text in texts:
            ids = numpy.array([token_ids(text)[:WINDOW]], numpy.int64)
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            started = time.thread_time()
            tokens = self._session.run(None, inputs)[0][0]
            seconds += time.thread_time() - started
            vectors.append(tokens.mean(0) / numpy.linalg.norm(tokens.mean(0)))
        return numpy.array(vectors), seconds
