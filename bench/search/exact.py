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


def _answers(size: int, questions: Batch) -> dict[str, Answers]:
    asked = np.unique(questions.words)
    column = np.full(corpus.NO_WORD + 1, len(asked))
    column[asked] = np.arange(len(asked))
    counts = np.zeros((len(asked) + 1, size), np.uint8)
    lengths = np.zeros(size, np.float32)
    cosines = np.zeros((len(questions.words), size), np.float32)
    for batch in corpus.passages(size):
        rows = np.arange(batch.first, batch.first + corpus.BATCH)
        for words in batch.words.T:
            counts[column[words], rows] += 1
        lengths[rows] = (batch.words != corpus.NO_WORD).sum(axis=1)
        cosines[:, rows] = questions.vectors @ batch.vectors.T

    damping = K1 * (1 - B + B * lengths / lengths.mean())
    groups, kinds = filters.groups(size), filters.KINDS if size <= corpus.MOST_DOCUMENTS else ()
    found: dict[str, Answers] = {kind: {} for kind in ("", *kinds)}
    each = corpus.document_size(size)
    whole_weight = DOCUMENT_WEIGHT * (1 - 1 / each) ** 4
    for number, (words, cosine) in enumerate(zip(questions.words, cosines, strict=True)):
        bm25, whole = np.zeros((2, size), np.float32)
        for word in set(words):
            count = counts[column[word]].astype(np.float32)
            rarity = np.log((size + 1) / (np.count_nonzero(count) + 0.5))
            bm25 += (0.1 if word < len(corpus.COMMON) else 1) * rarity * count * (K1 + 1) / (count + damping)
            if word >= len(corpus.COMMON):
                holding = np.count_nonzero(count.reshape(-1, each), axis=1).repeat(each)
                whole += rarity * holding * (K1 + 1) / (holding + K1)
        for kind, by_mode in found.items():
            passing = (
                np.flatnonzero(filters.for_question(kind, number).passes[groups]) if kind else np.arange(size)
            )
            for mode, best in _rankings(bm25[passing], cosine[passing], whole[passing], whole_weight).items():
                by_mode.setdefault(mode, []).append(passing[best].tolist())
    return found


def recall(found: list[list[int]], right: list[list[int]]) -> float:
    return float(np.mean([len(set(a) & set(b)) / len(b) for a, b in zip(found, right, strict=True)]))
