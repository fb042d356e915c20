"""What a release has stored opens whole, with nothing embedded again. released.py writes the fixtures."""

import gzip
import json
import subprocess
import tarfile
from operator import itemgetter

import pytest

from harness.envoy import ROOT
from harness.kb import Kb, inputs
from harness.postgres import programs
from released import SEARCHES, contents

pytestmark = pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/cases/released").iterdir()), ids=lambda it: it.name
)


def assert_holds(now, then):
    """Later releases may add fields, and the two stores round scores differently."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=0.05) if isinstance(then, float) else then)


def unranked(held):
    """Ranking changes between releases. The cosine does not, so it shows that the vectors are whole."""

    def stored(hit):
        return {name: it for name, it in hit.items() if name not in ("score", "text_score", "relevance")}

    by_name = itemgetter("document", "ord")
    return {**held, "hits": [sorted(map(stored, hits), key=by_name) for hits in held["hits"]]}


def assert_whole(kb, server, fixture):
    expected = json.loads(fixture.read_text())
    assert len(expected["contents"]["documents"]) == 3 and all(expected["contents"]["hits"])
    assert_holds(unranked(contents(kb, expected["key"])), unranked(expected["contents"]))
    assert inputs(server) == [f"query: {question}" for question, *_ in SEARCHES]
    kb.put("acme/docs", "new", "A bicycle.").raise_for_status()
    assert kb.found("docs", "bicycle", key=expected["key"])[0] == "new"


def test_a_data_folder(release, server, tmp_path):
    with tarfile.open(release / "data.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Kb(tmp_path, "--embeddings-url", server.url) as kb:
        assert_whole(kb, server, release / "embedded.json")


def test_a_postgres_database(release, server, postgres, tmp_path):
    database, dump = postgres.new_database(), gzip.decompress((release / "postgres.sql.gz").read_bytes())
    subprocess.run([programs() / "psql", database, "-Xq", "-v", "ON_ERROR_STOP=1"], input=dump, check=True)
    with Kb(tmp_path, "--embeddings-url", server.url, database=database) as kb:
        assert_whole(kb, server, release / "postgres.json")


def test_a_backup(release, server, new_database, tmp_path):
    backup = tmp_path / "backup.jsonl"
    backup.write_bytes(gzip.decompress((release / "backup.jsonl.gz").read_bytes()))
    with Kb(tmp_path, "--embeddings-url", server.url, database=new_database()) as kb:
        kb("import", backup)
        assert_whole(kb, server, release / "embedded.json")
