"""What holds for a repository, a bucket and a site alike."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from harness import Reply
from origins import BASIC, PASSWORD, Bucket, Repository

FILES = {
    "a.md": "Leave.",
    "b.md": "Pay.",
    "it/café +%41#.txt": "Menu.",
    "it/vpn.md": "Tunnel.",
    "z.md": "Last.",
}


@pytest.fixture(params=["repository", "bucket", "site"])
def origin(request, docs):
    origin = request.getfixturevalue(request.param)
    origin.publish(FILES)
    assert docs.sync(origin.address) == {"added": 5}
    origin.forget_downloads()
    return origin


def without(files, *names):
    return {name: text for name, text in files.items() if name not in names}


def test_the_collection_follows_and_only_what_changed_is_downloaded(docs, origin):
    assert docs.texts() == FILES
    assert (docs.sync(origin.address), origin.downloads()) == ({"unchanged": 5}, [])

    changed = {"a.md": "More leave.", "new.md": "New.", "hr/pay.md": "Pay."}
    origin.publish(without(FILES, "b.md", "z.md") | changed)
    assert docs.sync(origin.address) == {"added": 2, "updated": 1, "unchanged": 2, "removed": 2}
    assert (docs.texts(), origin.downloads()) == (origin.files, sorted(changed))

    # New metadata is a change, as a new reader is.
    assert docs.sync(origin.address, "--meta", "year=2027") == {"updated": 5}


def test_each_document_has_its_address_and_date(docs, origin):
    now = datetime.now(UTC)
    recently = {str(it.date()) for it in (now, now - timedelta(hours=1))}
    for name, passage in docs.passages().items():
        assert passage["url"] == origin.url_of(name)
        assert passage["date"] in (recently if isinstance(origin, Bucket) else {"2024-03-01"})
    docs.sync(origin.address, "--url-base", "https://wiki.example")
    assert docs.passages()["it/vpn.md"]["url"] == "https://wiki.example/it/vpn.md"


@pytest.mark.parametrize("fault", ["down", "failing", "refusing", "half listed", "downloads fail"])
def test_a_failure_removes_nothing_and_is_recorded(docs, origin, fault):
    before = docs.source()
    origin.publish(without(FILES, "b.md") | {"renamed.md": "Pay."})
    origin.fault = {
        "down": lambda _: Reply(raw=b""),
        "failing": lambda _: Reply(status=503, headers={"retry-after": "0"}),
        "refusing": lambda _: Reply(status=403),
        "downloads fail": lambda it: origin.is_download(it) and Reply(status=502),
    }.get(fault)
    if fault == "half listed":
        origin.list_half()
    assert "removed" not in docs.sync(origin.address, "--force", fails=True)
    assert docs.texts().items() >= FILES.items()
    after = docs.source()
    assert after["last_run"]["error"][:100] in docs.said
    assert (after["succeeded"], after["locations"]) == (before["succeeded"], before["locations"])

    origin.fault = lambda _: None
    docs.sync(origin.address)
    assert (docs.texts(), docs.source()["last_run"]["error"]) == (origin.files, None)


def test_one_file_can_be_ingested_again_alone(docs, origin):
    before = docs.source()
    origin.publish(without(FILES, "z.md") | {"a.md": "Not yet.", "it/vpn.md": "New tunnel."})
    assert docs.sync(f"{origin.address.rstrip('/')}/it/vpn.md") == {"updated": 1}
    assert (docs.texts(), origin.downloads()) == (FILES | {"it/vpn.md": "New tunnel."}, ["it/vpn.md"])
    assert docs.source() == before


def test_losing_most_files_stops_the_run_before_any_download(docs, origin):
    origin.publish({f"other{n}.md": f"Other {n}." for n in range(9)})
    assert (docs.sync(origin.address, fails=True), origin.downloads()) == ({}, [])
    assert "5 of the 5 documents" in docs.said
    assert docs.sync(origin.address, "--force") == {"added": 9, "removed": 5}


def test_excluded_files_are_not_downloaded_and_emptied_ones_stop_answering(docs, origin):
    origin.publish(FILES | {"a.md": "", "it/new.md": "New."})
    flags = ("--exclude", "it/*.md")
    assert docs.sync(origin.address, *flags, fails=True) == {"unchanged": 3, "removed": 2, "failed": 1}
    assert (docs.texts(), origin.downloads()) == (without(FILES, "a.md", "it/vpn.md"), ["a.md"])


def test_records_are_downloaded_only_when_some_stored_one_differs(docs, origin):
    def publish(**texts):
        lines = (json.dumps({"id": name, "text": text}) for name, text in texts.items())
        origin.publish(FILES | {"faq.jsonl": "\n".join(lines)})

    publish(a="One.", b="Two.", c="Three.", d="Four.")
    assert docs.sync(origin.address) == {"added": 4, "unchanged": 5}
    origin.forget_downloads()
    assert (docs.sync(origin.address), origin.downloads()) == ({"unchanged": 9}, [])
    # As a run that was cut short leaves it.
    docs.kb("document", "remove", docs.path, "s/faq.jsonl/b")
    assert docs.sync(origin.address) == {"added": 1, "unchanged": 8}
    # The last record is written too, as it carries the file's version.
    publish(a="One.", c="Changed.", d="Four.")
    assert docs.sync(origin.address) == {"updated": 2, "unchanged": 6, "removed": 1}
    origin.forget_downloads()
    assert (docs.sync(origin.address), origin.downloads()) == ({"unchanged": 8}, [])


def test_no_credential_is_stored_or_logged(docs, origin, tmp_path):
    docs.sync(origin.address, "--meta", "again=1")
    origin.fault = lambda request: Reply(f"{request.path} {request.headers} {PASSWORD}".encode(), 400)
    docs.sync(origin.address, fails=True)
    docs.kb("export", tmp_path / "backup")
    kept = [tmp_path / "backup", *(it for it in (tmp_path / "cache").rglob("*") if it.is_file())]
    assert len(kept) > 1 or not isinstance(origin, Repository)
    everything = docs.said + docs.kb.log() + "".join(it.read_text(errors="replace") for it in kept)
    assert docs.source()["locations"][0] in everything
    assert [it for it in ("w0rd", "reader:", BASIC[6:], "X-Amz-") if it in everything] == []
