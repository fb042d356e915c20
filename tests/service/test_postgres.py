"""What only Postgres has: replicas, TLS, and an approximate index."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import Reply, wait_for
from harness.identity import Authority
from harness.kb import PROGRAM, Kb, inputs, route, write_files
from harness.postgres import Postgres, sql
from harness.synthetic import Clusters, recall
from local_stack import free_port

CONFIG = "{models: [{name: words}], scopes: [acme], collections: [{path: acme/docs, model: words}]}"


@pytest.fixture
def start(tmp_path, server):
    """Starts replicas that share a configuration file."""
    config = write_files(tmp_path, {"kb.yaml": CONFIG}) / "kb.yaml"
    with ExitStack() as running:

        def start(name, database, *flags):
            kb = Kb(
                tmp_path / name, "--embeddings-url", server.url, "--config", config, *flags, database=database
            )
            return running.enter_context(kb)

        yield start


def test_replicas_start_together_and_a_write_through_one_holds_on_all(start, postgres):
    database = postgres.new_database()
    with ThreadPoolExecutor() as pool:
        first, second, third = replicas = list(pool.map(start, "abc", [database] * 3))
        assert first("collection", "list") == third("collection", "list") != []
        keys = list(pool.map(lambda kb: kb.key("acme"), replicas * 4))
        list(
            pool.map(
                lambda n: replicas[n % 3].put("docs", "a", f"Version {n}.").raise_for_status(), range(30)
            )
        )
    assert len(second("key", "list")) == 12
    assert third("collection", "show", "docs")["passages"] == 1
    for key in keys[:3]:
        assert [kb.found("docs", "version", key=key) for kb in replicas] == [["a"]] * 3
        first("key", "revoke", key)
        assert [kb.http("POST", "/v1/resolve", {}, key).status_code for kb in replicas] == [401] * 3
    second("document", "remove", "docs", "a")
    assert third.found("docs", "version") == []


def test_one_replica_does_a_move_for_all_and_another_takes_over_from_it(start, postgres, server):
    database = postgres.new_database()
    first, second, third = (start(name, database) for name in "abc")
    first.put("docs", "a", "Text.")
    first("model", "add", "wide")
    first.stop()
    server.reset()
    second("collection", "set", "docs", "--model", "wide", "--wait")
    assert inputs(server) == ["Text."]
    assert third.found("docs", "text") == ["a"]


def test_searches_lag_with_a_read_replica_but_revocations_do_not(start):
    with Postgres() as primary, Postgres(standby_of=primary) as standby:
        kb = start("a", primary.url("postgres"), "--read-database", standby.url("postgres"))
        key = kb.key("acme")
        kb.put("docs", "old", "Text one.")
        position = sql(primary.url("postgres"), "SELECT pg_current_wal_flush_lsn()")
        caught_up = f"SELECT pg_last_wal_replay_lsn() >= '{position}'"
        wait_for(lambda: sql(standby.url("postgres"), caught_up) == "t", "the standby")
        sql(standby.url("postgres"), "SELECT pg_wal_replay_pause()")
        wait_for(
            lambda: sql(standby.url("postgres"), "SELECT pg_get_wal_replay_pause_state()") == "paused",
            "a pause",
        )

        kb.put("docs", "new", "Text two.")
        assert kb.found("docs", "text", key=key) == ["old"]
        assert kb.found(kb.collection(path="acme/fresh", model="words", b="Text."), "text") == ["b"]
        kb("key", "revoke", key)
        assert "revoked" in kb.refusal("search", "docs", "text", key=key)
        standby.stop()
        assert sorted(kb.found("docs", "text")) == ["new", "old"]


def refusal(database):
    command = [PROGRAM, "serve", "--listen", "127.0.0.1:0"]
    env = {"LLMGW_KB_ADMIN_KEY": "k", "LLMGW_KB_DATABASE": database}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "hunter2" not in done.stderr
    return done.stderr


def test_the_urls_that_psql_takes(start):
    sockets = Postgres(unix_socket_directories="..")
    with sockets:
        port = sockets.port
        for name, url in {
            "socket": f"postgres://postgres:p@/postgres?host={sockets.folder}&port={port}",
            "hosts": f"postgresql://postgres@127.0.0.1:{free_port()},127.0.0.1:{port}/postgres?sslmode=disable",
            "at": f"postgres://postgres:p@ss@127.0.0.1:{port}/postgres",
        }.items():
            assert len(start(name, url)("collection", "list")) == 1


def test_one_change_can_make_and_remove_more_collections_than_postgres_has_locks(start):
    with Postgres(max_locks_per_transaction=10, max_connections=30) as small:
        kb = start("a", small.new_database())
        for count in (4000, 0):
            collections = [{"path": f"acme/c{n}", "model": "words"} for n in range(count)]
            kb.http("POST", "/v1/apply", {"collections": collections}).raise_for_status()
            assert sql(kb.database, "SELECT count(*) FROM llmgw_shelves") == str(count)


def test_tls_is_used_and_verified_as_sslmode_says(start, postgres, tmp_path):
    ca, other = Authority(tmp_path, "ca"), Authority(tmp_path, "other")
    secure = Postgres(ssl="on", ssl_cert_file="../server.pem", ssl_key_file="../server.pem")
    (secure.folder / "server.pem").write_bytes(ca.server().read_bytes())
    (secure.folder / "server.pem").chmod(0o600)
    secure.own(secure.folder / "server.pem")
    with secure:
        url = secure.url("postgres").replace("@", ":hunter2@")
        encrypted = """SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                       WHERE application_name = '{}'"""
        for name, (options, expected) in enumerate(
            [("", "t"), ("&sslmode=disable", "f"), (f"&sslmode=verify-full&sslrootcert={ca.file}", "t")]
        ):
            start(f"{name}", f"{url}?application_name=kb{name}{options}")
            assert sql(url, encrypted.format(f"kb{name}")) == expected
        assert "UnknownIssuer" in refusal(f"{url}?sslmode=verify-full&sslrootcert={other.file}")
        assert "not valid for name" in refusal(
            f"{url.replace('127.0.0.1', 'localhost')}?sslrootcert={ca.file}"
        )
        assert "sslmode=strict" in refusal(f"{url}?sslmode=strict")
    assert "does not support TLS" in refusal(postgres.new_database() + "?sslmode=require")
    assert "does not exist" in refusal(postgres.url("missing"))


WORDS = [f"word{chr(97 + n % 26)}{n}" for n in range(300)] + ["年假", "izin", "ERR-4012"]
# The tables of postings before segments. Their rows are not needed, as the passages keep their terms.
BACK_TO_SCHEMA_1 = """DROP TABLE llmgw_segments, llmgw_postings;
    CREATE TABLE llmgw_postings (term bigint); CREATE TABLE llmgw_terms (term bigint);
    DELETE FROM llmgw_migrations WHERE version > 1"""


def text(generator, length):
    return " ".join(generator.choices(WORDS, [1 / (1 + n % 100) for n in range(len(WORDS))], k=length))


def write_and_delete(stores, generator, count):
    for _ in range(count):
        name = f"{generator.randrange(45)}"
        sections = [
            {"text": text(generator, generator.randint(5, 40))} for _ in range(generator.randrange(4))
        ]
        body = {"sections": sections, "metadata": {"odd": int(name) % 2}}
        for kb in stores:
            answer = kb.http(
                "PUT" if sections else "DELETE", route("acme/docs", f"/document?name={name}"), body
            )
            assert answer.status_code in (200, 201, 204) or (answer.status_code == 404 and not sections)


def assert_same_scores(stores, generator):
    for how in ([], ["--filter", '{"odd": 1}']) * 3:
        question = ["search", "docs", text(generator, 4), "--earlier", text(generator, 3), "-k", 100, *how]
        here, there = ({(it["document"], it["ord"]): it for it in kb(*question)} for kb in stores)
        assert here.keys() == there.keys() != set()
        for place, hit in here.items():
            assert there[place]["text_score"] == pytest.approx(hit["text_score"], rel=1e-5)
            assert there[place]["score"] == pytest.approx(hit["score"], abs=0.1)


def test_both_stores_give_the_same_scores_as_segments_merge_and_wear(start, postgres):
    generator, database = random.Random(5), postgres.new_database()
    stores = start("embedded", None), start("postgres", database)
    dead = []
    for _ in range(5):
        write_and_delete(stores, generator, 60)
        assert_same_scores(stores, generator)
        dead.append(int(sql(database, "SELECT sum(dead_postings) FROM llmgw_segments")))
    assert any(dead)
    assert int(sql(database, "SELECT count(*) FROM llmgw_segments")) < 15


def test_a_database_of_the_first_schema_is_searched_whole_after_its_migration(start, postgres):
    generator, database = random.Random(6), postgres.new_database()
    stores = start("embedded", None), start("postgres", database)
    write_and_delete(stores, generator, 80)
    stores[1].stop()
    sql(database, BACK_TO_SCHEMA_1)
    stores[1].start()
    assert_same_scores(stores, generator)
    write_and_delete(stores, generator, 30)
    assert_same_scores(stores, generator)


def test_recall_holds_in_an_index_at_4096_dimensions_and_under_a_filter(start, postgres, server, tmp_path):
    database, clusters = postgres.new_database(), Clusters(dimensions=4096, count=20)
    server.respond = lambda it: Reply(clusters.embed(it.json["input"]))
    kb = start("a", database)
    clusters.fill(kb, "acme/docs", range(2000), tmp_path)
    wait_for(lambda: sql(database, "SELECT indexed FROM llmgw_shelves") == "t", "the index", 300)
    assert recall(kb, "acme/docs", clusters, range(2000), questions=20) >= 0.97
    assert recall(kb, "acme/docs", clusters, range(2000), questions=20, tenth=3) >= 0.97

    # Postgres's counters reach its statistics when a connection ends.
    kb.stop()
    scans = (
        "SELECT coalesce(sum(idx_scan), -1) FROM pg_stat_user_indexes WHERE indexrelname LIKE 'llmgw_hnsw_%'"
    )
    wait_for(lambda: sql(database, scans) == "20", "the unfiltered searches to have used the index")
    kb.start()
    kb("collection", "remove", "docs", "--delete-documents")
    wait_for(lambda: sql(database, scans) == "-1", "the index to be dropped")
