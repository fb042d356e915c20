"""What only Postgres has: replicas, poolers, TLS, and a server that can fail by itself."""

import datetime
import gzip
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import wait_for
from harness.envoy import ROOT
from harness.identity import Authority
from harness.kb import ADMIN_KEY, PROGRAM, Kb, inputs, route, write_files
from harness.ports import free_port
from harness.postgres import Postgres, dump, restore, sql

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


def search(kb, question, key=ADMIN_KEY):
    return kb.http("POST", "/v1/query", {"collections": ["docs"], "question": question, "k": 100}, key)


def found(kb, question, key=ADMIN_KEY):
    """The text of each document that a search finds, by its name."""
    hits = search(kb, question, key).raise_for_status().json()["hits"]
    return {hit["document"]: hit["text"] for hit in hits}


@pytest.fixture(params=["direct", "pgbouncer"])
def shared_database(request, postgres):
    database = postgres.new_database()
    if request.param == "direct":
        yield database
    else:
        with postgres.pooled(database.rpartition("/")[2], connections=3) as pooled:
            yield pooled
    assert sql(database, "SELECT extname FROM pg_extension") == "plpgsql"


def test_replicas_start_together_and_take_writes_together(start, shared_database):
    with ThreadPoolExecutor() as pool:
        first, second, third = replicas = list(pool.map(start, "abc", [shared_database] * 3))
        assert first("collection", "list") == third("collection", "list") != []
        keys = list(pool.map(lambda kb: kb.key("acme"), replicas * 4))

        def write_and_read(n):
            replicas[n % 3].put("docs", "a", f"Version {n}.").raise_for_status()
            return list(found(replicas[(n + 1) % 3], "version", keys[n % 12]))

        assert list(pool.map(write_and_read, range(30))) == [["a"]] * 30
    assert len(second("key", "list")) == 12
    assert third("collection", "show", "docs")["passages"] == 1
    assert found(first, "version") == found(second, "version") == found(third, "version")


def test_a_change_through_one_replica_holds_on_another_from_the_next_request(start, shared_database):
    replicas = [start(name, shared_database) for name in "ab"]
    for turn in range(6):
        writer, reader = replicas[turn % 2], replicas[1 - turn % 2]
        key = writer.key("acme")
        for text in (f"Draft {turn}.", f"Final {turn}."):
            writer.put("docs", "a", text).raise_for_status()
            assert found(reader, text, key) == {"a": text}
        writer.http("DELETE", route("docs", "/document?name=a")).raise_for_status()
        assert found(reader, "final", key) == {}
        writer("key", "revoke", key)
        assert search(reader, "final", key).status_code == 401


def test_one_replica_does_a_move_for_all_and_another_takes_over_from_it(start, shared_database, server):
    first, second, third = (start(name, shared_database) for name in "abc")
    first.put("docs", "a", "Text.")
    first("model", "add", "wide")
    first.stop()
    server.reset()
    second("collection", "set", "docs", "--model", "wide", "--wait")
    assert inputs(server) == ["Text."]
    assert third.found("docs", "text") == ["a"]


def test_a_read_replica_that_lags_freezes_or_dies_gives_no_stale_result(start):
    with Postgres() as primary, Postgres(standby_of=primary) as standby:
        main, copy = primary.url("postgres"), standby.url("postgres")
        kb = start("a", main, "--read-database", copy)
        key, held = kb.key("acme"), {"kept": "Text one.", "changed": "Text two.", "deleted": "Text three."}
        for name, text in held.items():
            kb.put("docs", name, text).raise_for_status()
        caught_up = f"SELECT pg_last_wal_replay_lsn() >= '{sql(main, 'SELECT pg_current_wal_flush_lsn()')}'"
        wait_for(lambda: sql(copy, caught_up) == "t", "the standby")
        sql(copy, "SELECT pg_wal_replay_pause()")
        wait_for(lambda: sql(copy, "SELECT pg_get_wal_replay_pause_state()") == "paused", "a pause")
        was_read = "SELECT FROM pg_stat_activity WHERE application_name = 'llmgw-kb' AND query <> ''"
        wait_for(
            lambda: found(kb, "text") == held and sql(copy, f"SELECT EXISTS ({was_read})") == "t", "a read"
        )

        kb("document", "remove", "docs", "deleted")
        del held["deleted"]
        assert found(kb, "text", key) == held
        for name, text in {"changed": "Text four.", "new": "Text five."}.items():
            kb.put("docs", name, text).raise_for_status()
            held[name] = text
            assert found(kb, "text", key) == held
        assert kb.found(kb.collection(path="acme/fresh", model="words", b="Text."), "text") == ["b"]
        kb("collection", "remove", "acme/fresh", "--delete-documents")
        kb("key", "revoke", key)
        assert search(kb, "text", key).status_code == 401

        with standby.frozen():
            assert found(kb, "text") == held
        standby.stop()
        assert found(start("b", main, "--read-database", copy), "text") == held


def test_searches_get_a_503_while_postgres_is_frozen(start):
    with Postgres() as own, ThreadPoolExecutor(20) as pool:
        kb = start("a", own.url("postgres"))
        key = kb.key("acme")
        kb.put("docs", "a", "Text.").raise_for_status()
        assert found(kb, "text", key) == {"a": "Text."}
        with own.frozen():
            # The freeze lasts until they are answered, so a search that waited for Postgres would hang here.
            answers = list(pool.map(lambda _: search(kb, "text", key), range(20)))
        assert {(it.status_code, it.json()["error"]["code"]) for it in answers} == {
            (503, "store_unavailable")
        }
        wait_for(lambda: search(kb, "text", key).is_success, "searches to work again")
        assert found(kb, "text", key) == {"a": "Text."}


def test_what_postgres_says_goes_only_to_the_admin_and_the_log(start, postgres):
    kb = start("a", postgres.new_database())
    key = kb.key("acme")
    kb.put("docs", "a", "Text.").raise_for_status()
    sql(kb.database, "ALTER TABLE llmgw_passages RENAME TO elsewhere")
    to_tenant = search(kb, "text", key)
    assert to_tenant.is_server_error and "llmgw_passages" not in to_tenant.text
    wait_for(lambda: "llmgw_passages" in kb.log(), "the log")
    assert "llmgw_passages" in search(kb, "text").text


@pytest.mark.parametrize("writes", [0, 2, 3], ids=["behind", "level", "ahead"])
def test_a_replica_answers_rightly_from_a_database_that_was_restored_under_it(start, postgres, writes):
    """After the restore, the same versions and passage ids come again, with other contents."""
    database = postgres.new_database()
    kb, other = start("a", database), start("b", database)
    kb.put("docs", "old", "Text of old.").raise_for_status()
    earlier, lost_key = dump(database), kb.key("acme")
    for name in ("old", "lost"):
        kb.put("docs", name, f"Zebra {name}.").raise_for_status()
    assert len(found(kb, "zebra", lost_key)) == 2

    restore(database, earlier)
    held = {"old": "Text of old."} | {f"new{n}": f"Giraffe {n}." for n in range(writes)}
    for name, text in list(held.items())[1:]:
        other.put("docs", name, text).raise_for_status()
    key = other.key("acme")
    assert search(kb, "text", lost_key).status_code == 401
    assert found(kb, "text", key) == held
    for question in ("zebra", "giraffe"):
        expected = [name for name, text in held.items() if question in text.lower()]
        assert sorted(kb.found("docs", question, "--mode", "text")) == expected


def test_a_short_statement_timeout_breaks_neither_a_migration_nor_a_write(server, postgres, tmp_path):
    release, database = ROOT / "tests/cases/released/c118689", postgres.new_database()
    restore(database, gzip.decompress((release / "postgres.sql.gz").read_bytes()))
    key = json.loads((release / "postgres.json").read_text())["key"]
    # Triggers make the statements as slow as they would be with much data.
    sql(
        database,
        """CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_sleep(2.5); RETURN NULL; END';
           CREATE TRIGGER slow AFTER INSERT ON llmgw_migrations EXECUTE FUNCTION slow();
           CREATE TRIGGER slow AFTER INSERT ON llmgw_documents EXECUTE FUNCTION slow()""",
    )
    sql(
        database,
        f"ALTER ROLE postgres IN DATABASE {database.rpartition('/')[2]} SET statement_timeout = '2s'",
    )
    with Kb(tmp_path, "--embeddings-url", server.url, database=database) as kb:
        sql(database, "SET statement_timeout = 0; DROP EXTENSION vector")
        body = {"sections": [{"headings": [f"Part {n}"], "text": f"Bicycle {n}."} for n in range(600)]}
        kb.http("PUT", route("acme/docs", "/document?name=large"), body).raise_for_status()
        assert kb("collection", "show", "acme/docs")["passages"] == 604
        assert kb.found("docs", "bicycle", key=key)[0] == "large"
        assert kb.found("docs", "laptops portal", key=key)[0] == "faq.jsonl/7"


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
            swept = f"SELECT count(*) = {count} FROM llmgw_generations"
            wait_for(lambda swept=swept: sql(kb.database, swept) == "t", "the sweep")


def with_tls(key_and_certificate, **settings):
    secure = Postgres(ssl="on", ssl_cert_file="../server.pem", ssl_key_file="../server.pem", **settings)
    (secure.folder / "server.pem").write_bytes(key_and_certificate)
    (secure.folder / "server.pem").chmod(0o600)
    secure.own(secure.folder / "server.pem")
    return secure


def is_encrypted(start, url, options):
    name = f"kb{free_port()}"
    with_name = f"pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
    kb = start(name, f"{url}?application_name={name}&{options}")
    answer = sql(url, f"SELECT DISTINCT ssl FROM {with_name}")
    kb.stop()
    return {"t": True, "f": False}[answer]


def test_tls_is_used_and_verified_as_sslmode_says(start, postgres, tmp_path):
    ca, other = Authority(tmp_path, "ca"), Authority(tmp_path, "other")
    with with_tls(ca.server().read_bytes()) as secure:
        url = secure.url("postgres").replace("@", ":hunter2@")
        assert is_encrypted(start, url, "sslmode=prefer")
        assert not is_encrypted(start, url, "sslmode=disable")
        assert is_encrypted(start, url, f"sslmode=verify-full&sslrootcert={ca.file}")
        assert "UnknownIssuer" in refusal(f"{url}?sslmode=verify-full&sslrootcert={other.file}")
        assert "not valid for name" in refusal(
            f"{url.replace('127.0.0.1', 'localhost')}?sslrootcert={ca.file}"
        )
        assert "sslmode=strict" in refusal(f"{url}?sslmode=strict")
    assert "does not support TLS" in refusal(postgres.new_database() + "?sslmode=require")
    assert "does not exist" in refusal(postgres.url("missing"))


def test_verify_ca_checks_the_authority_and_not_the_address(start, tmp_path):
    ca, other = Authority(tmp_path, "ca"), Authority(tmp_path, "other")
    with with_tls(ca._leaf("server", x509.DNSName("db.example")).read_bytes()) as secure:
        url = secure.url("postgres")
        assert is_encrypted(start, url, f"sslmode=verify-ca&sslrootcert={ca.file}")
        assert "UnknownIssuer" in refusal(f"{url}?sslmode=verify-ca&sslrootcert={other.file}")
        assert "not valid for name" in refusal(f"{url}?sslmode=verify-full&sslrootcert={ca.file}")


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
def test_an_x509_v1_certificate_encrypts(start, protocol):
    with with_tls(version_1_certificate(), ssl_max_protocol_version=protocol) as secure:
        for mode in ("prefer", "require"):
            assert is_encrypted(start, secure.url("postgres"), f"sslmode={mode}")


def version_1_certificate():
    """With its key. Only OpenSSL before 3.2 makes one unasked, so this drops the version from a later one."""
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=db.example")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    fields = (
        builder.sign(key, hashes.SHA256()).tbs_certificate_bytes[4:].removeprefix(b"\xa0\x03\x02\x01\x02")
    )

    def der(tag, content):
        return bytes([tag, 0x82]) + len(content).to_bytes(2) + content

    signed, sha256_with_rsa = der(0x30, fields), bytes.fromhex("300d06092a864886f70d01010b0500")
    signature = der(0x03, b"\0" + key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
    certificate = x509.load_der_x509_certificate(der(0x30, signed + sha256_with_rsa + signature))
    assert certificate.version == x509.Version.v1
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + certificate.public_bytes(Encoding.PEM)


WORDS = [f"word{chr(97 + n % 26)}{n}" for n in range(300)] + ["年假", "izin", "ERR-4012"]


def prose(generator, length):
    return " ".join(generator.choices(WORDS, [1 / (1 + n % 100) for n in range(len(WORDS))], k=length))


def write_and_delete(stores, generator, count):
    for _ in range(count):
        name = f"{generator.randrange(45)}"
        sections = [
            {"text": prose(generator, generator.randint(5, 40))} for _ in range(generator.randrange(4))
        ]
        body = {"sections": sections, "metadata": {"odd": int(name) % 2}}
        for kb in stores:
            answer = kb.http(
                "PUT" if sections else "DELETE", route("acme/docs", f"/document?name={name}"), body
            )
            assert answer.status_code in (200, 201, 204) or (answer.status_code == 404 and not sections)


def assert_same_scores(stores, generator):
    for how in ([], ["--filter", '{"odd": 1}']) * 3:
        question = ["search", "docs", prose(generator, 4), "--earlier", prose(generator, 3), "-k", 100, *how]
        here, there = ({(it["document"], it["ord"]): it for it in kb(*question)} for kb in stores)
        assert here.keys() == there.keys() != set()
        for passage, hit in here.items():
            assert there[passage]["text_score"] == pytest.approx(hit["text_score"], rel=1e-5)
            assert there[passage]["score"] == pytest.approx(hit["score"], abs=0.1)


def test_both_stores_give_the_same_scores_through_writes_and_a_restart(start, postgres):
    generator = random.Random(5)
    stores = start("embedded", None), start("postgres", postgres.new_database())
    for _ in range(3):
        write_and_delete(stores, generator, 60)
        assert_same_scores(stores, generator)
    stores[1].stop()
    stores[1].start()
    assert_same_scores(stores, generator)
