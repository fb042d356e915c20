"""What restrictions cost a search of 100,000 documents, and its recall. Each question has another caller."""

import argparse
import json
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from bench.client import Connection, request
from bench.markdown import ratios, spread, table
from bench.process import cpu_seconds
from bench.search import corpus, exact, filters, rows, service
from bench.search.corpus import Integers, encoded
from harness import wait_for
from harness.kb import ADMIN_KEY, GATEWAY_SECRET, Json, Kb

SIZE, ASKED, CHECKED = corpus.MOST_DOCUMENTS, 1000, 200
BY_PREFIX, BY_READERS = "bench/folders", "bench/records"
# Directories name groups by ids of this length.
NAMES = [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(2 * filters.GROUPS)]
# A document's name is its number, so these prefixes are folders of 111 documents. The rest are in none.
FOLDERS = [str(number) for number in range(100, 100 + filters.GROUPS)]
NO_GROUP = len(NAMES)


@dataclass
class Case:
    name: str
    collection: str
    # Each document's group, or NO_GROUP if all may read it.
    groups: Integers
    # How many of the caller's 250 groups any document names.
    known: int

    def caller(self, question: int) -> Integers:
        chosen = np.random.default_rng([5, question]).permutation(filters.GROUPS)
        return np.concatenate([chosen[: self.known], filters.GROUPS + chosen[self.known : 250]])

    def identity(self, question: int) -> Json:
        return {
            "subject": f"user{question}",
            "groups": ["staff", *(NAMES[it] for it in self.caller(question)[1:])],
        }

    def visible(self, question: int) -> Integers:
        return np.flatnonzero(np.isin(self.groups, [*self.caller(question)[1:], NO_GROUP]))


def _cases() -> list[Case]:
    folder = {prefix: group for group, prefix in enumerate(FOLDERS)}
    by_prefix = np.array([folder.get(str(number)[:3], NO_GROUP) for number in range(SIZE)])
    return [
        Case("Every document has its own readers", BY_READERS, filters.groups(SIZE), 250),
        Case("The same, and few name the caller", BY_READERS, filters.groups(SIZE), 6),
        Case(f"{len(FOLDERS)} restricted folders", BY_PREFIX, by_prefix, 250),
    ]


def _searches(questions: corpus.Batch, case: Case | None) -> list[bytes]:
    def search(number: int, text: str) -> bytes:
        selection: Json = {"collections": [case.collection if case else BY_PREFIX]}
        selection |= {"identity": case.identity(number)} if case else {}
        question = {"text": text, "vectors": {service.MODEL: encoded(questions.vectors[number])}}
        body = {"selection": selection, "question": question, "k": 10}
        return request("POST", "/v1/search", body, GATEWAY_SECRET if case else ADMIN_KEY)

    return [search(*question) for question in enumerate(questions.texts())]


def _readable_words(scorer: exact.Scorer, questions: corpus.Batch, case: Case) -> corpus.Batch:
    """The service respells a word that no readable passage holds, and the exact search does not."""
    words = [scorer.held_words(number, case.visible(number)) for number in range(len(questions.words))]
    return corpus.Batch(0, np.array(words), questions.vectors)


def _cpu_ms(kb: Kb, searches: list[bytes]) -> float:
    """The service's CPU time for one search. Other work on the machine moves it less than the latency."""
    before = cpu_seconds(kb.process.pid)
    count = len(service.load(kb, searches, 1, 2))
    return 1000 * (cpu_seconds(kb.process.pid) - before) / count


def _recall(kb: Kb, scorer: exact.Scorer, texts: list[str], case: Case) -> str:
    right = [scorer.best(number, *[case.visible(number)] * 2) for number in range(len(texts))]

    def found(number: int, mode: str) -> list[int]:
        body = {"collections": [case.collection], "question": texts[number], "k": 10, "mode": mode}
        identity = f"x-llmgw-identity: {quote(json.dumps(case.identity(number)))}\r\n"
        status, answer = connection.ask(request("POST", "/v1/query", body, GATEWAY_SECRET, identity))
        assert status == 200, answer
        return [int(hit["document"]) for hit in json.loads(answer)["hits"]]

    with Connection(kb.port) as connection:
        recalls = (
            exact.recall([found(number, mode) for number in range(len(texts))], [it[mode] for it in right])
            for mode in ("vector", "text", "hybrid")
        )
        return " / ".join(f"{recall:.3f}" for recall in recalls)


def _fill(kb: Kb) -> None:
    kb.start()
    readers = {BY_READERS: lambda group: {"$readers": [f"group:{NAMES[group]}"]}}
    rows.fill([kb], service.MODEL, {BY_PREFIX: SIZE, BY_READERS: SIZE}, readers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the filled store for the next run")
    options = parser.parse_args()
    questions, cases = corpus.questions(ASKED), _cases()
    checked = corpus.Batch(0, questions.words[:CHECKED], questions.vectors[:CHECKED])
    scorer = exact.Scorer(SIZE, checked)
    asked = [_readable_words(scorer, checked, case) for case in cases]
    every = corpus.Batch(
        0, np.concatenate([it.words for it in asked]), np.tile(checked.vectors, (len(cases), 1))
    )
    with tempfile.TemporaryDirectory() as scratch, service.embeddings(every) as embeddings:
        kb = Kb(options.keep or Path(scratch), "--embeddings-url", embeddings.url, "--warm")
        if not kb.data.exists():
            _fill(kb)
        with kb:
            restrictions = [
                {"collection": BY_PREFIX, "prefix": prefix, "readers": [f"group:{name}"]}
                for prefix, name in zip(FOLDERS, NAMES, strict=False)
            ]
            manifest = {"restrictions": restrictions, "bindings": [{"scope": "bench", "group": "staff"}]}
            kb.http("POST", "/v1/apply", manifest).raise_for_status()
            wait_for(lambda: kb.http("GET", "/readyz").is_success, "the indexes to load", 3600, pause=1)
            kb.settle(3600)
            recalls = [_recall(kb, scorer, its.texts(), case) for its, case in zip(asked, cases, strict=True)]
            searches = [_searches(questions, case) for case in (None, *cases)]
            means: list[list[float]] = [[] for _ in searches]
            for number in range(options.rounds + 1):
                for at in range(len(searches))[:: -1 if number % 2 else 1]:
                    means[at].append(_cpu_ms(kb, searches[at]))
    # The first round only warms up.
    unrestricted, *restricted = (its[1:] for its in means)
    lines = [
        [case.name, f"{len(case.visible(0)) / SIZE:.0%}", spread(its, 2), ratios(its, unrestricted), recall]
        for case, its, recall in zip(cases, restricted, recalls, strict=True)
    ]
    header = [
        "Restrictions",
        "Readable",
        "CPU, ms",
        "Times unrestricted",
        "Recall@10: vectors / words / both",
    ]
    print(table(header, [["None", "100%", spread(unrestricted, 2), "", ""], *lines]))


if __name__ == "__main__":
    main()
