"""The right answers, by scoring every passage as docs/search.md says. It shares no code with the service."""

import json
from pathlib import Path

import numpy as np

from bench.search import corpus, filters
from bench.search.corpus import Batch, Floats, Integers
from cache import cached

K1, B, DEPTH, DOCUMENT_WEIGHT = 1.2, 0.75, 100, 0.35

Answers = dict[str, list[list[int]]]


def _best(scores: Floats, count: int) -> Integers:
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    near = np.flatnonzero(scores >= least)
    return near[np.argsort(-scores[near], kind="stable")[:count]]


def _rankings(bm25: Floats, cosine: Floats, whole: Floats, whole_weight: float) -> dict[str, Integers]:
    by_words, by_vector = _best(bm25, DEPTH), _best(cosine, DEPTH)
    both = np.union1d(by_words[bm25[by_words] > 0], by_vector)
    fused = bm25[both] / max(bm25[both].std(), 0.3) + cosine[both] / max(cosine[both].std(), 0.04)
    fused += whole_weight * whole[both] / max(whole[both].std(), 1)
    return {"vector": by_vector[:10], "text": by_words[:10], "hybrid": both[_best(fused, 10)]}


def answers(size: int, questions: Batch) -> dict[str, Answers]:
    """The ten best passages for each question, by each kind of filter, or "" for none, and each mode."""

    def fill(folder: Path) -> None:
        folder.mkdir()
        (folder / "answers.json").write_text(json.dumps(_answers(size, questions)))

    code = "".join(Path(file).read_text() for file in (corpus.__file__, filters.__file__, __file__))
    folder = cached(f"bench-exact-{size}", code + str(questions.texts()), fill)
    return dict(json.loads((folder / "answers.json").read_text()))


class Scorer:
    """Holds what the questions' words and vectors come to in every passage."""

    def __init__(self, size: int, questions: Batch) -> None:
        asked = np.unique(questions.words)
        self._size, self._questions = size, questions
        self._column = np.full(corpus.NO_WORD + 1, len(asked))
        self._column[asked] = np.arange(len(asked))
        self._counts = np.zeros((len(asked) + 1, size), np.uint8)
        self._lengths = np.zeros(size, np.float32)
        self._cosines = np.zeros((len(questions.words), size), np.float32)
        for batch in corpus.passages(size):
            rows = np.arange(batch.first, batch.first + corpus.BATCH)
            for words in batch.words.T:
                self._counts[self._column[words], rows] += 1
            self._lengths[rows] = (batch.words != corpus.NO_WORD).sum(axis=1)
            self._cosines[:, rows] = questions.vectors @ batch.vectors.T

    def held_words(self, question: int, passages: Integers) -> Integers:
        """The question's words, with NO_WORD for those that none of these passages holds."""
        words = self._questions.words[question]
        is_held = self._counts[self._column[words]][:, passages].any(axis=1)
        return np.where(is_held, words, corpus.NO_WORD)

    def best(self, question: int, passing: Integers, counted: Integers) -> dict[str, list[int]]:
        """By mode, the ten best of `passing`, with the statistics of the passages in `counted`."""
        damping = K1 * (1 - B + B * self._lengths / self._lengths[counted].mean())
        each = corpus.document_size(self._size)
        bm25, whole = np.zeros((2, self._size), np.float32)
        for word in set(self._questions.words[question]):
            count = self._counts[self._column[word]].astype(np.float32)
            rarity = np.log((len(counted) + 1) / (np.count_nonzero(count[counted]) + 0.5))
            bm25 += (0.1 if word < len(corpus.COMMON) else 1) * rarity * count * (K1 + 1) / (count + damping)
            if word >= len(corpus.COMMON):
                holding = np.count_nonzero(count.reshape(-1, each), axis=1).repeat(each)
                whole += rarity * holding * (K1 + 1) / (holding + K1)
        whole_weight = DOCUMENT_WEIGHT * (1 - 1 / each) ** 4
        rankings = _rankings(bm25[passing], self._cosines[question, passing], whole[passing], whole_weight)
        return {mode: passing[best].tolist() for mode, best in rankings.items()}


def _answers(size: int, questions: Batch) -> dict[str, Answers]:
    scorer, every = Scorer(size, questions), np.arange(size)
    groups, kinds = filters.groups(size), filters.KINDS if size <= corpus.MOST_DOCUMENTS else ()
    found: dict[str, Answers] = {kind: {} for kind in ("", *kinds)}
    for number in range(len(questions.words)):
        for kind, by_mode in found.items():
            passing = np.flatnonzero(filters.for_question(kind, number).passes[groups]) if kind else every
            for mode, best in scorer.best(number, passing, every).items():
                by_mode.setdefault(mode, []).append(best)
    return found


def recall(found: list[list[int]], right: list[list[int]]) -> float:
    return float(np.mean([len(set(a) & set(b)) / len(b) for a, b in zip(found, right, strict=True)]))
