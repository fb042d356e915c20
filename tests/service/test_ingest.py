"""`llmgw-kb ingest` on a folder as it is."""

import json
import os
import signal
import subprocess
import threading

import pytest

from harness import wait_for
from harness.kb import PROGRAM, Kb, count_words, inputs, route, write_files

LEAVE = "# Leave\n\n## Germany\n\nThirty days.\n\n## France\n\nTwenty-five days.\n"


def counts(summary):
    return {
        name: summary[name]
        for name in ("added", "updated", "unchanged", "removed", "failed")
        if summary[name]
    }


def test_documents_are_named_by_their_path_and_passages_carry_their_headings(remote, folder):
    write_files(folder, {"hr/leave policy.MD": LEAVE, "a+b&c=%20#?.txt": "Odd.", "cafe\u0301.txt": "Menu."})
    write_files(folder, {".git/config.txt": "No.", "hr/.draft.md": "No.", "~$report.docx": "No."})
    assert counts(remote("ingest", "acme/docs", folder)) == {"added": 3}
    assert remote.names("acme/docs") == ["a+b&c=%20#?.txt", "café.txt", "hr/leave policy.MD"]
    passages = remote("document", "show", "acme/docs", "hr/leave policy.MD")
    assert [(it["ord"], it["headings"], it["text"]) for it in passages] == [
        (0, ["Leave", "Germany"], "Leave > Germany\nThirty days."),
        (1, ["Leave", "France"], "Leave > France\nTwenty-five days."),
    ]
    remote("ingest", "acme/docs", folder / "hr/leave policy.MD")
    assert "leave policy.MD" in remote.names("acme/docs")


def test_each_bad_file_is_named_with_its_cause_and_the_rest_goes_on(remote, folder, tmp_path):
    write_files(
        folder, {"good.txt": "Fine.", "empty.txt": "", "broken.pdf": b"%PDF-1.7 x", "logo.psd": b"\x89PNG"}
    )
    with (folder / "huge.txt").open("wb") as huge:
        huge.truncate(2**30)
    os.mkfifo(folder / "pipe.txt")
    (folder / "loop").symlink_to(folder)
    (folder / "dangling.txt").symlink_to("gone.txt")
    (folder / "outside.txt").symlink_to(write_files(tmp_path, {"private.txt": "Private."}) / "private.txt")
    (folder / "inside.txt").symlink_to("good.txt")

    done = remote.run("ingest", "acme/docs", folder)
    assert done.returncode == 1
    said = dict(line.split(": ", 1) for line in done.stderr.splitlines())
    causes = {
        "empty.txt": "empty",
        "broken.pdf": "corrupt",
        "logo.psd": "psd",
        "huge.txt": "64 MiB",
        "pipe.txt": "not a regular file",
        "loop": "links to a folder above it",
        "dangling.txt": "No such file",
        "outside.txt": "outside the folder",
    }
    assert {name: cause for name, cause in causes.items() if cause in said.get(name, "")} == causes, said
    assert remote.names("acme/docs") == ["good.txt", "inside.txt"]


def test_other_file_types_can_be_passed_over(remote, folder):
    write_files(folder, {"good.txt": "Fine.", "logo.psd": b"\x89PNG"})
    summary = remote("ingest", "acme/docs", folder, "--skip-unsupported")
    assert (summary["added"], summary["skipped"]) == (1, 1)


def test_text_is_taken_under_any_name_but_secrets_and_generated_files_are_named_and_skipped(remote, folder):
    taken = {"LICENSE": "Free.", "pay.py": "def pay():\n    return 5\n", "settings.yaml": "port: 80"}
    skipped = {"Cargo.lock": "x", "app.min.js": "x", "prod.env": "KEY=1", "node_modules/a/index.js": "x"}
    done = remote.run("ingest", "acme/docs", write_files(folder, taken | skipped))
    assert (done.returncode, remote.names("acme/docs")) == (0, list(taken))
    named = {line.split(": skipped: ")[0] for line in done.stderr.splitlines()}
    assert named == {name.split("/")[0] for name in skipped}
    assert remote("document", "show", "acme/docs", "pay.py")[0]["headings"] == ["def pay()"]

    write_files(folder, {"settings.yaml": "kind: Secret"})
    assert counts(remote("ingest", "acme/docs", folder, "--prune"))["removed"] == 1


def test_addresses_crowd_no_words_out_of_a_context_and_are_given_while_there_is_room(remote, folder):
    address = "https://hr.example.com/" + "forms/" * 30
    steps = (
        f"{n}. Step {n} says to fill in [form {n}]({address}{n}) and then to wait a week."
        for n in range(1, 61)
    )
    remote(
        "ingest",
        "acme/docs",
        write_files(folder, {"a.md": "# Zebra\n\nTo rent a zebra:\n\n" + "\n".join(steps)}),
    )

    def given(chars):
        remote("collection", "set", "acme/docs", "--context", chars)
        return "".join(it["text"] for it in remote("search", "acme/docs", "rent", "--sources"))

    tight, roomy = given(15_000), given(30_000)
    assert len(tight) <= 15_000 and tight.count("wait a week") == roomy.count("wait a week") == 60
    assert f"<{address}1>" in tight and tight.count(address) < roomy.count(address) == 60


def test_a_links_address_is_shown_but_neither_embedded_nor_searched(remote, server, folder):
    def ingest(address):
        server.reset()
        remote("ingest", "acme/docs", write_files(folder, {"a.md": f"Use [this form]({address})."}))
        assert remote("document", "show", "acme/docs", "a.md")[0]["text"] == f"Use this form <{address}>."
        return inputs(server)

    assert ingest("https://hr.example/leave") == ["Use this form."]
    assert ingest("https://hr.example/vacation") == []
    assert remote.found("acme/docs", "vacation", "--mode", "text") == []


def test_two_files_of_one_name_do_not_replace_each_other(remote, folder):
    write_files(folder, {"a/x.txt": "First.", "b/x.txt": "Second."})
    assert "x.txt: another document" in remote.refusal("ingest", "acme/docs", folder / "a", folder / "b")
    assert remote("document", "show", "acme/docs", "x.txt")[0]["text"] == "First."


def test_ingesting_again_embeds_only_what_changed(remote, server, folder):
    write_files(folder, {"leave.md": LEAVE, "other.txt": "Other."})
    remote("ingest", "acme/docs", folder)
    server.reset()
    assert counts(remote("ingest", "acme/docs", folder)) == {"unchanged": 2}
    write_files(folder, {"leave.md": LEAVE.replace("Thirty", "Forty")})
    (folder / "other.txt").rename(folder / "renamed.txt")
    assert counts(remote("ingest", "acme/docs", folder, "--prune")) == {
        "added": 1,
        "updated": 1,
        "removed": 1,
    }
    assert inputs(server) == ["Leave > Germany\nForty days."]
    assert remote.found("acme/docs", "thirty", "--mode", "text") == []


def test_a_dry_run_shows_the_plan_and_changes_nothing(remote, server, folder):
    remote("ingest", "acme/docs", write_files(folder, {"a.txt": "A.", "b.txt": "B.", "c.txt": "C."}))
    before = remote("document", "list", "acme/docs")
    server.reset()
    (write_files(folder, {"a.txt": "New.", "d.txt": "D."}) / "b.txt").unlink()
    plan = remote.run("ingest", "acme/docs", folder, "--prune", "--dry-run").stdout.splitlines()
    assert sorted(plan[:-1]) == ["would add d.txt", "would remove b.txt", "would update a.txt"]
    assert (remote("document", "list", "acme/docs"), server.requests) == (before, [])


def test_prune_keeps_what_it_could_not_read_this_time(remote, folder):
    write_files(
        folder, {"a.txt": "A.", "gone.txt": "G.", "r.jsonl": '{"id": 1, "text": "R."}', "sub/s.txt": "S."}
    )
    remote("ingest", "acme/docs", folder)
    write_files(folder, {"a.txt": b"\x00\x01\x02" * 99, "r.jsonl": '{"id": 1, "te'})
    (folder / "gone.txt").unlink()
    (folder / "sub").rename(folder.parent / "unmounted")
    (folder / "sub").symlink_to("nowhere")
    assert "r.jsonl: line 1" in remote.refusal("ingest", "acme/docs", folder, "--prune")
    assert remote.names("acme/docs") == ["a.txt", "r.jsonl/1", "sub/s.txt"]


def test_records_and_files_carry_metadata(remote, folder):
    records = [{"id": n, "title": "T", "text": f"Ticket {n}.", "metadata": {"n": n / 7}} for n in range(1100)]
    write_files(folder, {"t.jsonl": "\n".join(map(json.dumps, records)), "a.md": "---\nland: de\n---\nText."})
    flags = ["--meta", "year=2024", "--meta", "team=hr", "--prune"]
    assert counts(remote("ingest", "acme/docs", folder, *flags)) == {"added": 1101}
    assert counts(remote("ingest", "acme/docs", folder, *flags)) == {"unchanged": 1101}
    metadata = {it["name"]: it["metadata"] for it in remote("document", "list", "acme/docs")}
    assert len(metadata) == 1101
    assert metadata["a.md"] == {"land": "de", "year": 2024, "team": "hr"}
    assert metadata["t.jsonl/1099"] == {"n": 157.0, "year": 2024, "team": "hr"}
    assert counts(remote("ingest", "acme/docs", folder / "a.md", "--meta", "year=2025")) == {"updated": 1}


def test_an_interrupted_run_resumes(remote, server, folder):
    write_files(folder, {f"{n}.txt": f"Note {n}." for n in range(6)})
    release = threading.Event()
    server.respond = lambda request: (
        ("Note 3." not in request.json["input"] or release.wait(60)) and count_words(request)
    )
    command = [PROGRAM, "ingest", "acme/docs", folder, "--jobs", "1"]
    with subprocess.Popen(command, env=remote.client_env(), stdout=subprocess.PIPE, text=True) as run:
        wait_for(lambda: "Note 3." in inputs(server), "the fourth file")
        run.send_signal(signal.SIGINT)
        assert run.communicate()[0].startswith("3 added")
    assert run.returncode == 1
    release.set()
    server.reset()
    remote("ingest", "acme/docs", folder)
    assert len(remote.names("acme/docs")) == 6
    assert {"Note 4.", "Note 5."} <= set(inputs(server)) <= {"Note 3.", "Note 4.", "Note 5."}


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ([signal.SIGSTOP], "reading it took more than 8 s"),
        # A reader that dies is tried once more, with more memory.
        ([signal.SIGKILL] * 2, "its reader crashed"),
    ],
    ids=["stalls", "dies"],
)
def test_a_reader_that_stalls_or_dies_costs_one_file(tmp_path, server, folder, signals, cause):
    write_files(folder, {"bad.html": "<p>word <b>bold</b></p>" * 1_000_000, "good.txt": "Fine."})
    with Kb(tmp_path, "--embeddings-url", server.url, "--read-timeout-ms", "8000") as kb:
        kb("model", "add", "words")
        docs, hit = kb.collection(model="words"), set()

        def new_readers():
            children = subprocess.run(
                ["pgrep", "-P", str(kb.process.pid), "-f", "read-file"], capture_output=True
            )
            return set(map(int, children.stdout.split())) - hit

        command = [PROGRAM, "ingest", docs, folder, "--jobs", "1"]
        with subprocess.Popen(command, env=kb.client_env(), stderr=subprocess.PIPE, text=True) as run:
            for how in signals:
                [reader] = wait_for(new_readers, "a reader")
                os.kill(reader, how)
                hit.add(reader)
            said = dict(line.split(": ", 1) for line in run.communicate()[1].splitlines())
        assert cause in said["bad.html"]
        assert kb.found(docs, "fine") == kb.names(docs) == ["good.txt"]


def test_a_search_sees_a_document_wholly_old_or_wholly_new(remote):
    def replace(version):
        sections = [{"text": f"Part {n} of version{version}"} for n in range(8)]
        remote.http("PUT", route("acme/docs", "/document?name=a"), {"sections": sections}).raise_for_status()

    replace(0)
    writer = threading.Thread(target=lambda: [replace(version % 3) for version in range(150)])
    writer.start()
    seen = set()
    while writer.is_alive():
        answer = remote.http("POST", "/v1/query", {"collections": ["acme/docs"], "question": "part", "k": 20})
        versions = [hit["text"].split()[-1] for hit in answer.json()["hits"]]
        assert versions == versions[:1] * 8
        seen.add(versions[0])
    assert len(seen) > 1


def test_a_refusal_reaches_a_client_that_is_still_sending(remote, folder):
    write_files(folder, {"big.txt": "word " * 6_000_000})
    assert "--write" in remote.refusal("ingest", "acme/docs", folder, key=remote.key("acme"))
    too_large = remote.http("PUT", route("acme/docs", "/file?name=a.txt"), content=b"x" * (65 << 20))
    assert (too_large.status_code, "64 MiB" in too_large.text) == (413, True)
