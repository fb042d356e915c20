"""Writes the fixtures of test_released_data.py with a released program: released.py PROGRAM FOLDER.

Run it with `tests` on PYTHONPATH, once for each release that changes a stored format.
"""

import gzip
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import harness.kb
from harness import Upstream
from harness.kb import Kb, count_words, write_files
from harness.postgres import Postgres, programs

FILES = {
    "hr/leave.md": "---\ntitle: Leave\nland: de\n---\n# Leave\n\n## Paid\n\n30 days.\n\n## Sick\n\nTell us.",
    "年假.txt": "员工每年享有二十天年假。",
    "faq.jsonl": '{"id": 7, "title": "Laptops", "text": "Order one in the portal.", "year": 2024}',
    "gone.txt": "Thirty days of paid leave, in a document that is removed.",
}
SEARCHES = [("paid leave",), ("年假",), ("portal", "--filter", '{"year": 2024}')]


def fill(kb, folder):
    """One of every kind of record. Returns the secret of a key."""
    kb("model", "add", "words", "--query-prefix", "query: ")
    kb("scope", "add", "acme/support/desk")
    kb("member", "add", "acme/support/desk", "u1")
    kb("binding", "add", "acme", "--group", "staff", "--issuer", "https://id.example")
    kb.collection(path="acme/docs", model="words")
    kb.collection("--threshold", "0.2", path="acme/support/empty", model="words")
    kb("default", "set", "acme", "docs")
    kb("default", "set", "user:u1", "none")
    kb("ingest", "acme/docs", write_files(folder, FILES))
    kb("document", "remove", "acme/docs", "gone.txt")
    kb.key("--user", "u1")
    return kb.key("acme/support", "--write")


def contents(kb, key):
    """All that can be read of the service."""
    kinds = ("model", "scope", "member", "binding", "collection", "default", "key")
    return {
        **{kind: kb(kind, "list") for kind in kinds},
        "documents": kb("document", "list", "acme/docs"),
        "passages": [kb("document", "show", "acme/docs", name) for name in kb.names("acme/docs")],
        "hits": [kb("search", "docs", *search, key=key) for search in SEARCHES],
    }


def write(work, out):
    with Upstream(count_words) as server, Postgres() as postgres:
        for store, database in (("embedded", None), ("postgres", postgres.new_database())):
            with Kb(work / store, "--embeddings-url", server.url, database=database) as kb:
                key = fill(kb, work / "drive")
                expected = {"key": key, "contents": contents(kb, key)}
                (out / f"{store}.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
                kb("export", work / "backup.jsonl")
                kb.stop()
            if database:
                dump = subprocess.check_output([programs() / "pg_dump", "--no-owner", database])
                (out / "postgres.sql.gz").write_bytes(gzip.compress(dump))
            else:
                (out / "backup.jsonl.gz").write_bytes(gzip.compress((work / "backup.jsonl").read_bytes()))
                with tarfile.open(out / "data.tar.gz", "w:gz") as archive:
                    archive.add(kb.data, "data")


if __name__ == "__main__":
    harness.kb.PROGRAM, fixtures = map(Path, sys.argv[1:])
    fixtures.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), fixtures)
