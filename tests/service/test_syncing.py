"""`ingest --source`, `--exclude` and `--every`, on folders. `tests/sources` has the other kinds of source."""

import json
import shutil
import signal
import subprocess
import time

import pytest

from harness import Reply, wait_for
from harness.kb import PROGRAM, route, write_files

DOCS = "acme/docs"
DRIVE = {"README.md": "Drive.", "hr/leave.md": "Leave.", "it/vpn.md": "Tunnel.", "it/wifi.md": "Radio."}
NAMES = [f"drive/{name}" for name in DRIVE]


def sync(kb, path, *flags, source="drive", **more):
    return kb.run("ingest", DOCS, path, "--source", source, "--prune", *flags, **more)


def text(kb, name):
    return kb("document", "show", DOCS, name)[0]["text"]


@pytest.fixture
def drive(remote, folder):
    assert sync(remote, write_files(folder, DRIVE)).returncode == 0
    return folder


def test_sources_and_uploads_leave_each_other_alone(remote, drive, tmp_path):
    for name in ("README.md", "drive/by-hand.md", "drive/taken.md"):
        remote.put(DOCS, name, "By hand.", **{"$source": {"source": "drive"}}).raise_for_status()
    wiki = sync(remote, write_files(tmp_path / "wiki", {"README.md": "Wiki."}), source="wiki")
    assert (wiki.returncode, wiki.stderr) == (0, "")
    (write_files(drive, {"taken.md": "From the drive."}) / "hr/leave.md").unlink()
    done = sync(remote, drive, "--force")
    assert "drive/taken.md: a document of this name was added outside any source" in done.stderr
    listed = remote.http("GET", route(DOCS, "/documents")).json()
    assert {it["name"]: (it.get("source"), text(remote, it["name"])) for it in listed} == {
        "README.md": (None, "By hand."),
        "drive/README.md": ("drive", "Drive."),
        "drive/by-hand.md": (None, "By hand."),
        "drive/it/vpn.md": ("drive", "Tunnel."),
        "drive/it/wifi.md": ("drive", "Radio."),
        "drive/taken.md": (None, "By hand."),
        "wiki/README.md": ("wiki", "Wiki."),
    }
    shown = [listed, remote("search", DOCS, "tunnel"), remote.http("GET", route(DOCS, "/unused")).json()]
    assert "$source" not in json.dumps(shown)


def test_a_file_or_folder_of_a_source_can_be_ingested_again_alone(remote, drive, tmp_path, monkeypatch):
    write_files(drive, {"it/vpn.md": "New tunnel.", "README.md": "Not yet.", ".git/a.md": "Hidden."})
    monkeypatch.chdir(drive / "it")
    assert sync(remote, "vpn.md").stdout.startswith("0 added, 1 updated, 0 unchanged, 0 removed")
    assert (remote.names(DOCS), text(remote, "drive/it/vpn.md")) == (NAMES, "New tunnel.")
    (drive / "it/wifi.md").unlink()
    assert sync(remote, ".").stdout.startswith("0 added, 0 updated, 1 unchanged, 1 removed")

    outside = write_files(tmp_path, {"vpn.md": "Outside."}) / "vpn.md"
    (drive / "link.md").symlink_to(outside)
    for path, cause in {
        outside: "is not in drive",
        "../link.md": "outside",
        "../.git/a.md": "hidden",
    }.items():
        assert cause in sync(remote, path).stderr
    assert (remote.names(DOCS), text(remote, "drive/README.md")) == (NAMES[:3], "Drive.")


def test_a_run_that_would_remove_most_of_a_source_changes_nothing_unless_forced(remote, drive, tmp_path):
    before = remote("source", "list", DOCS)[0]["locations"]
    wrong = write_files(tmp_path / "wrong", {f"{n}.md": "Wrong." for n in range(9)} | {"README.md": "Wrong."})
    for _ in range(2):
        assert "remove 3 of the 4 documents of drive" in sync(remote, wrong).stderr
    plan = sync(remote, wrong, "--dry-run")
    assert (plan.stdout.count("would remove"), "--force" in plan.stderr) == (3, True)
    write_files(drive, dict.fromkeys(DRIVE, ""))
    assert "remove 4 of the 4" in sync(remote, drive).stderr
    shutil.rmtree(drive)
    assert "No such file" in sync(remote, drive, "--force").stderr
    [source] = remote("source", "list", DOCS)
    assert "No such file" in source["last_run"]["error"]
    assert (source["locations"], remote.names(DOCS), text(remote, NAMES[0])) == (before, NAMES, "Drive.")
    drive.mkdir()
    assert (sync(remote, drive, "--force").returncode, remote.names(DOCS)) == (0, [])


def test_a_renamed_file_keeps_its_old_document_while_the_new_one_cannot_be_embedded(remote, server, drive):
    (write_files(drive, {"it/tunnel.md": "New tunnel."}) / "it/vpn.md").unlink()
    server.respond = lambda _: Reply(status=401)
    assert ("nothing was removed" in sync(remote, drive).stderr, remote.names(DOCS)) == (True, NAMES)


def test_without_a_source_prune_takes_everything_else_and_copies_are_warned_of(remote, drive):
    done = remote.run("ingest", DOCS, drive, "--prune")
    assert (done.returncode, remote.names(DOCS)) == (0, list(DRIVE))
    assert done.stderr.startswith("warning: without --source, --prune removes every document")
    assert "beside it/vpn.md" in remote.run("ingest", DOCS, drive / "it/vpn.md").stderr


@pytest.mark.parametrize("flags", [(), ("--source", "drive")])
def test_a_file_that_becomes_empty_stops_answering(remote, folder, flags):
    emptied = {"a.txt": "", "b.md": " \n", "c.html": "<html><body></body></html>", "d.jsonl": "\n"}
    emptied |= {"e.py": "", "NOTES": "\n"}
    files = dict.fromkeys(emptied, '{"text": "Obsolete."}') | {f"{n}.txt": "Kept." for n in range(6)}
    remote("ingest", DOCS, write_files(folder, files), *flags)
    assert len(remote.names(DOCS)) == 12
    done = remote.run("ingest", DOCS, write_files(folder, emptied), *flags)
    assert "6 removed" in done.stdout
    assert (len(remote.names(DOCS)), remote.found(DOCS, "obsolete", "--mode", "text")) == (6, [])


def test_what_is_excluded_is_not_looked_at_and_is_pruned(remote, drive):
    write_files(drive, {"it/build/broken.pdf": "x", "notes.bak": "x"})
    (drive / "dangling.bak").symlink_to("gone")
    done = sync(remote, drive, "--exclude", "build/", "--exclude", "*.bak", "--exclude", "/hr")
    assert (done.returncode, done.stderr) == (0, "")
    assert remote.names(DOCS) == [name for name in NAMES if "hr/" not in name]


def test_the_last_run_outlasts_a_restart_and_is_in_the_metrics_until_it_is_forgotten(remote, folder):
    name, began = 'a "b" \\', int(time.time())
    write_files(folder, {"a.md": "A."} | {f"{n:02}.pdf": "%PDF-1.7 x" for n in range(25)})
    assert sync(remote, folder, source=name).returncode == 1
    remote.restart()
    labels = f'{{collection="{remote("collection", "show", DOCS)["id"]}",source={json.dumps(name)}}}'
    [source] = remote("source", "list", DOCS)
    run = source["last_run"]
    assert (run["added"], run["failed"], len(run["failures"]), run["error"]) == (1, 25, 20, None)
    assert run["failures"][0]["cause"].startswith("corrupt")
    assert began <= source["finished"] == source["succeeded"]
    for metric, value in {
        "failed_documents": 25,
        "last_run_timestamp_seconds": source["finished"],
        "last_success_timestamp_seconds": source["finished"],
    }.items():
        assert remote.metric(f"llmgw_kb_source_{metric}{labels}") == value
    assert str(folder.resolve()) in remote.run("source", "list", DOCS).stdout

    assert "no source" in remote.refusal("source", "forget", DOCS, "typo")
    remote("source", "forget", DOCS, name)
    assert (remote.metric("llmgw_kb_source_"), remote.names(DOCS)) == (0, [f"{name}/a.md"])
    sync(remote, folder)
    remote("collection", "remove", DOCS, "--delete-documents")
    assert remote.metric("llmgw_kb_source_") == 0


def test_a_restricted_writer_keeps_a_source_in_step_and_is_told_nothing_of_its_runs(remote, drive):
    writer = remote.key("acme", "--write")
    assert "--write" in remote.refusal("source", "list", DOCS, key=remote.key("acme"))
    remote("restrict", DOCS, "drive/hr/", "group:hr")
    (write_files(drive, {"hr/merger.pdf": "x", "hr/pay.md": "Pay."}) / "hr/leave.md").unlink()
    assert sync(remote, drive, key=writer).stdout.startswith("1 added, 0 updated, 3 unchanged, 1 removed")
    assert sync(remote, drive / "hr/pay.md", key=writer).stdout.startswith("0 added, 0 updated, 1 unchanged")
    assert "merger" in json.dumps(remote("source", "list", DOCS))
    assert remote("source", "list", DOCS, key=writer)[0]["last_run"] is None


def test_a_restriction_that_lacks_the_sources_name_is_warned_of(remote, folder):
    remote("restrict", DOCS, "hr/", "group:hr")
    said = sync(remote, write_files(folder, DRIVE)).stderr.splitlines()
    assert len(said) == 1 and said[0].startswith(
        "drive/hr/leave.md: warning: hr/leave.md would be restricted"
    )


def test_every_goes_on_through_failures_until_it_is_stopped(remote, drive, tmp_path):
    command = [PROGRAM, "ingest", DOCS, drive, "--source", "drive", "--prune", "--every", "1s"]
    log = tmp_path / "log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=remote.client_env(), stdout=out, stderr=out) as run,
    ):
        try:
            remote.stop()
            wait_for(lambda: "cannot reach" in log.read_text(), "a failed run")
            (write_files(drive, {"new.md": "New."}) / "README.md").unlink()
            remote.start()
            wait_for(lambda: remote.names(DOCS) == [*NAMES[1:], "drive/new.md"], "the next run")
        finally:
            run.send_signal(signal.SIGTERM)
    assert run.returncode == 0


def test_bad_arguments_are_refused_at_once(remote, folder):
    for arguments, cause in [
        ((folder, "--source", "a/b"), "holds '/'"),
        ((folder, "--force"), "--source"),
        ((folder, "--every", "15"), "15m"),
        ((folder, "--every", "1h", "--source", "a", "--force"), "cannot be used with"),
        ((folder, "--exclude", "[a"), "--exclude"),
        (("ftp://me:hunter2@127.0.0.1/a", "--every", "1h"), "ftp:// is not known"),
        (("https://me:hunter2@127.0.0.1/a.git",), "git+https://"),
    ]:
        said = remote.refusal("ingest", DOCS, *arguments)
        assert cause in said and "hunter2" not in said
