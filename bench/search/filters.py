"""The documents' metadata, and filters on it. They vary by question, so that no cache answers them all."""

import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.search.corpus import Integers
from harness.kb import Json

GROUPS = 500
KINDS = ("Equal, 1%", "Equal, 50%", "A range, 50%", "`$in` of 250, 50%")


def groups(documents: int) -> Integers:
    """Each document's group. It says nothing of the document's topic."""
    return np.random.default_rng(3).integers(GROUPS, size=documents)


def metadata(group: int) -> Json:
    return {"group": f"g{group}", "team": f"t{group % 100}", "side": f"s{group % 2}", "number": group}


@dataclass
class Filter:
    text: str
    # For each group, whether its documents pass.
    passes: NDArray[np.bool_]


def for_question(kind: str, question: int) -> Filter:
    every, first = np.arange(GROUPS), question % (GROUPS // 2)
    chosen = np.random.default_rng([4, question]).permutation(GROUPS)[:250]
    condition, passes = [
        ({"team": f"t{question % 100}"}, every % 100 == question % 100),
        ({"side": f"s{question % 2}"}, every % 2 == question % 2),
        ({"number": {"$gte": first, "$lt": first + 250}}, (first <= every) & (every < first + 250)),
        ({"group": {"$in": [f"g{group}" for group in chosen]}}, np.isin(every, chosen)),
    ][KINDS.index(kind)]
    return Filter(json.dumps(condition), passes)
