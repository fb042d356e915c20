"""Work that competes: uploads with revocations, changes with changes, and commands with each other."""

import itertools
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Event

from harness import wait_for, wire
from harness.kb import Kb, route, write_files


def test_uploads_that_fill_the_service_keep_no_revocation_out(remote):
    remote.restart("--memory", "256MiB")
    writer, elsewhere = remote.key("acme", "--write"), remote.collection(model="words")
    neighbour = remote.key(elsewhere.split("/")[0], "--write")
    remote.put("acme/docs", "secret", "Text.")
    headers = {"authorization": f"Bearer {writer}", "content-length": (64 << 20) - 1}
    head = wire.head(route("acme/docs", "/file?name=a.txt"), headers).replace(b"POST", b"PUT", 1)
    with ExitStack() as uploads:

        def is_full():
            uploads.enter_context(wire.connect(remote.port)).sendall(head)
            return remote.put("docs", "one-more", "Text.", writer).status_code == 503

        wait_for(is_full, "slow uploads to take all the room")
        assert remote.http("DELETE", route("acme/docs", "/document?name=secret")).status_code == 200
        assert remote.put(elsewhere, "note", "Text.", neighbour).status_code == 200
        [key] = [it for it in remote.http("GET", "/v1/keys").json() if it["scope"] == "acme"]
        assert remote.http("DELETE", f"/v1/keys/{key['id']}").status_code == 200
        assert remote.http("POST", "/v1/resolve", {}, writer).status_code == 401


def test_a_large_apply_ends_while_keys_are_being_made(remote):
    tenants, done = [f"t{n}" for n in range(2000)], Event()
    paths = ["acme/docs", *(f"{tenant}/docs" for tenant in tenants)]
    manifest = {
        "scopes": ["acme", *tenants],
        "collections": [{"path": path, "model": "words"} for path in paths],
        "defaults": [{"scope": tenant, "collections": ["docs"]} for tenant in tenants],
    }

    def make_keys():
        made = 0
        while not done.is_set():
            remote.http("POST", "/v1/keys", {"scope": "acme"}).raise_for_status()
            made += 1
        return made

    with ThreadPoolExecutor(4) as pool:
        makers = [pool.submit(make_keys) for _ in range(4)]
        try:
            wait_for(lambda: remote.http("GET", "/v1/keys").json(), "the first key")
            assert len(remote.http("POST", "/v1/apply", manifest).json()) == 3 * len(tenants)
        finally:
            done.set()
    assert len(remote("key", "list")) == sum(maker.result() for maker in makers)


def test_a_move_ends_while_its_collection_is_being_written(remote):
    remote("model", "add", "wide")
    done, names = Event(), [f"{n}" for n in range(40)]

    def write():
        for version in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            remote.put("acme/docs", names[version % len(names)], f"Version {version}.").raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            wait_for(lambda: len(remote.names("acme/docs")) == len(names), "the first round of writes")
            moved = remote("collection", "set", "acme/docs", "--model", "wide", "--wait")
        finally:
            done.set()
    writing.result()
    assert (moved["model"], moved["moving"]) == ("wide", None)
    assert sorted(remote.found("acme/docs", "version", "--mode", "vector", "-k", 100)) == sorted(names)


def test_two_runs_can_prune_at_once(remote, folder):
    remote("ingest", "acme/docs", write_files(folder, {f"{n}.md": f"Text {n}." for n in range(200)}))
    for n in range(1, 200):
        (folder / f"{n}.md").unlink()
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: remote("ingest", "acme/docs", folder, "--prune"), range(2)))
    assert sum(run["removed"] for run in runs) == 199
    assert remote.names("acme/docs") == ["0.md"]


def test_a_command_gives_up_on_a_frozen_service(tmp_path):
    with Kb(tmp_path) as kb:
        kb.process.send_signal(signal.SIGSTOP)
        assert "has stopped answering" in kb.refusal("scope", "list")


def test_after_a_clean_stop_the_database_file_alone_holds_everything(tmp_path, server):
    with Kb(tmp_path, "--embeddings-url", server.url) as kb:
        kb("model", "add", "words")
        kb.collection(model="words", **{f"d{n}": "Text." for n in range(9)})
        assert kb.stop() == 0
    with closing(sqlite3.connect(shutil.copy(kb.data / "llmgw.sqlite", tmp_path))) as copy:
        assert copy.execute("SELECT count(*) FROM documents").fetchone() == (9,)
