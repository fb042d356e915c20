"""The baseline: pgvector's HNSW and Postgres's full text in one statement, fused by reciprocal rank."""

import struct
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from bench.search import corpus, exact
from bench.search.corpus import Batch
from harness.postgres import programs, sql

# Each half gives this many. llmgw takes 100.
DEPTH = 20
BREADTHS = (20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 640, 1000)
# With every word required, the usual recipe is quickest, but seldom finds anything by words.
WORDS = {
    "every word": "plainto_tsquery('english', q.text)",
    "any word": "replace(plainto_tsquery('english', q.text)::text, '&', '|')::tsquery",
}
NEAREST = f"SELECT id FROM passages ORDER BY embedding <#> q.embedding LIMIT {DEPTH}"
HYBRID = f"""
SELECT id, passages.text FROM questions q,
LATERAL (SELECT id, sum(1.0 / (60 + rank)) AS score FROM (
    SELECT id, row_number() OVER () AS rank FROM ({NEAREST}) nearest
    UNION ALL
    SELECT id, row_number() OVER () FROM (
        SELECT id FROM passages WHERE words @@ (SELECT {{words}})
        ORDER BY ts_rank(words, (SELECT {{words}})) DESC LIMIT {DEPTH}) matching
) halves GROUP BY id ORDER BY score DESC LIMIT 10) best
JOIN passages USING (id) WHERE q.number = {{number}} ORDER BY score DESC
"""


def _copy(url: str, table: str, batches: Iterable[Batch]) -> None:
    command: list[str | Path] = [programs() / "psql", url, "-Xqc", f"COPY {table} FROM STDIN BINARY"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as psql:
        assert psql.stdin
        psql.stdin.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
        for batch in batches:
            for at, (text, vector) in enumerate(zip(batch.texts(), batch.vectors.astype(">f2"), strict=True)):
                psql.stdin.write(struct.pack(">hiii", 3, 4, batch.first + at, len(text)) + text.encode())
                psql.stdin.write(struct.pack(">ihh", 4 + vector.nbytes, len(vector), 0) + vector.tobytes())
        psql.stdin.write(struct.pack(">h", -1))
    assert psql.returncode == 0


def fill(url: str, size: int, questions: Batch) -> None:
    vector = f"embedding halfvec({corpus.DIMENSIONS})"
    sql(
        url,
        f"""CREATE EXTENSION vector;
        CREATE TABLE questions (number int PRIMARY KEY, text text, {vector});
        CREATE TABLE passages (id int PRIMARY KEY, text text, {vector},
            words tsvector GENERATED ALWAYS AS (to_tsvector('english', text)) STORED);
        ALTER TABLE passages ALTER text SET STORAGE PLAIN, ALTER embedding SET STORAGE PLAIN,
            ALTER words SET STORAGE PLAIN""",
    )
    _copy(url, "questions", [questions])
    _copy(url, "passages (id, text, embedding)", corpus.passages(size))
    sql(url, "CREATE INDEX ON passages USING gin (words)")
    # With pgvector's default of 64, no `ef_search` reaches the recall among a million.
    sql(url, "CREATE INDEX ON passages USING hnsw (embedding halfvec_ip_ops) WITH (ef_construction = 200)")
    sql(url, "VACUUM ANALYZE")


def tune(url: str, right: list[list[int]]) -> tuple[int, float]:
    """Sets the lowest `ef_search` with a recall of 0.97, or the highest. Returns it and its recall."""
    for breadth in BREADTHS:
        sql(url, f"ALTER DATABASE {url.rsplit('/', 1)[1]} SET hnsw.ef_search = {breadth}")
        lists = f"SELECT ARRAY({NEAREST}) FROM questions q WHERE number < {len(right)} ORDER BY number"
        found = [[int(it) for it in line.strip("{}").split(",")[:10]] for line in sql(url, lists).split()]
        if (recall := exact.recall(found, right)) >= 0.97:
            break
    assert len(sql(url, HYBRID.format(words=WORDS["every word"], number=0)).splitlines()) == 10
    return breadth, recall


def load(url: str, words: str, questions: int, clients: int, seconds: int) -> list[float]:
    """The seconds that each query took."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "hybrid.sql")
        query = HYBRID.format(words=WORDS[words], number=":number")
        script.write_text(f"\\set number random(0, {questions - 1})\n{query};")
        flags = ["-n", "-Mprepared", f"-c{clients}", f"-T{seconds}", "--log", f"-f{script}"]
        subprocess.run([programs() / "pgbench", *flags, url], cwd=folder, check=True, capture_output=True)
        [log] = Path(folder).glob("pgbench_log.*")
        return [int(line.split()[2]) / 1e6 for line in log.read_text().splitlines()]
