"""Seeded passages and questions. Words follow Zipf's law, and words and vectors share their topics."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

DIMENSIONS = 384
PASSAGES_A_DOCUMENT = 20
BATCH = 10_000
# Up to this size, a store keeps each passage as a document with metadata of its own, to filter by.
MOST_DOCUMENTS = 100_000
FIELDS, TOPICS, WORDS_A_TOPIC = 30, 1000, 200
VOCABULARY = 500_000
SHORTEST, LONGEST = 60, 140
TOPICAL_SHARE = 0.2
# Stop words to Postgres and common words to llmgw. They lead the ranks, and are 35% of all text.
_COMMON = (
    "the of and to a in is that for it was on with as be at by this are from have or an but we they had you "
    "were which their there been has will if what when so can them about how"
)
COMMON = _COMMON.split()
NO_WORD = VOCABULARY


def _spell(rank: int) -> str:
    """No stemmer changes it, and no two begin with the same five letters. Rarer words are longer."""
    letters = "bcfhjkmpqvwxz" + "dgt"
    start = "".join(letters[rank >> shift & 15] for shift in range(0, 20, 4))
    return start + "k" * (1 + (rank > 1000) + (rank > 10_000))


WORDS = np.array([*COMMON, *map(_spell, range(len(COMMON), VOCABULARY))], dtype=object)


def _cumulative(count: int, exponent: float) -> NDArray[np.float64]:
    weights = (np.arange(count) + 2.7) ** -exponent
    return np.asarray(np.cumsum(weights) / weights.sum())


_GENERAL, _TOPICAL = _cumulative(VOCABULARY, 1.15), _cumulative(WORDS_A_TOPIC, 1.0)
_fixed = np.random.default_rng(0)
_TOPIC_WORDS = np.exp(_fixed.uniform(np.log(300), np.log(50_000), (TOPICS, WORDS_A_TOPIC))).astype(np.int64)
_CENTRES = 0.5 * _fixed.standard_normal((FIELDS, DIMENSIONS), np.float32)[np.arange(TOPICS) % FIELDS]
_CENTRES += 0.8 * _fixed.standard_normal((TOPICS, DIMENSIONS), np.float32)


def _vectors(random: np.random.Generator, topics: Integers, together: int) -> Floats:
    """Each is its topic's direction, its document's and its own."""
    documents = random.standard_normal((len(topics) // together, DIMENSIONS), np.float32)
    own = random.standard_normal((len(topics), DIMENSIONS), np.float32)
    vectors = _CENTRES[topics] + 0.5 * documents.repeat(together, axis=0) + 0.7 * own
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _topical(random: np.random.Generator, topics: Integers, count: int) -> Integers:
    return _TOPIC_WORDS[topics[:, None], np.searchsorted(_TOPICAL, random.random((len(topics), count)))]


def document_size(passages: int) -> int:
    return 1 if passages <= MOST_DOCUMENTS else PASSAGES_A_DOCUMENT


def encoded(vector: Floats) -> str:
    return base64.b64encode(vector.tobytes()).decode()


@dataclass
class Batch:
    first: int
    words: Integers
    vectors: Floats

    def texts(self) -> list[str]:
        return [" ".join(WORDS[row[row != NO_WORD]]) for row in self.words]


def passages(count: int) -> Iterator[Batch]:
    for first in range(0, count, BATCH):
        random = np.random.default_rng([1, first])
        topics = random.integers(TOPICS, size=BATCH // PASSAGES_A_DOCUMENT).repeat(PASSAGES_A_DOCUMENT)
        general = np.searchsorted(_GENERAL, random.random((BATCH, LONGEST)))
        is_topical = random.random(general.shape) < TOPICAL_SHARE
        words = np.where(is_topical, _topical(random, topics, LONGEST), general)
        words[np.arange(LONGEST) >= random.integers(SHORTEST, LONGEST + 1, (BATCH, 1))] = NO_WORD
        yield Batch(first, words, _vectors(random, topics, PASSAGES_A_DOCUMENT))


def questions(count: int) -> Batch:
    """Four common words, three of a topic and two others. No question is near any one document."""
    random = np.random.default_rng(2)
    topics = random.integers(TOPICS, size=count)
    split = _GENERAL[len(COMMON) - 1]
    common = np.searchsorted(_GENERAL, random.uniform(0, split, (count, 4)))
    others = np.searchsorted(_GENERAL, random.uniform(split, 1, (count, 2)))
    return Batch(0, np.hstack([common, _topical(random, topics, 3), others]), _vectors(random, topics, 1))
