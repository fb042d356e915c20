"""What the owner of a collection learns of its sources and its use, and deleting many documents at once."""

from playwright.sync_api import expect

from driving import address
from harness.kb import route, write_files

UNANSWERED = "Questions that found nothing"


def writer(kb, collection):
    return kb.key(collection.split("/")[0], "--write")


def test_each_sources_last_run_and_failures_are_shown(console, kb, tmp_path):
    collection = kb.collection(lunch="The canteen serves soup.")
    console.open(writer(kb, collection), f"{address(kb, collection)}&view=sources")
    expect(console.heading("No sources")).to_be_visible()
    write_files(tmp_path, {"hr/leave.md": "Thirty days.", "broken.pdf": "%PDF-1.7 x"})
    kb.run("ingest", collection, tmp_path, "--source", "drive")
    kb.run("ingest", collection, tmp_path / "unmounted", "--source", "archive")
    console.link("Documents").click()
    expect(console.panel("Documents")).to_be_visible()
    console.link("Sources").click()
    for text in ("1 document failed", "1 added", "drive/broken.pdf", "corrupt", str(tmp_path)):
        expect(console.panel("drive")).to_contain_text(text)
    for text in ("Stopped", "No such file", "None has finished yet"):
        expect(console.panel("archive")).to_contain_text(text)
    console.panel("drive").get_by_role("link", name="See its documents").click()
    expect(console.panel("Documents").get_by_role("link")).to_have_text(["drive/hr/leave.md"])

    kb("restrict", collection, "drive/hr/", "group:hr")
    console.link("Sources").click()
    expect(console.panel("drive")).to_contain_text("for keys that read every document")


def test_the_documents_most_and_never_used_are_listed(console, kb):
    idle = {f"idle-{n:02}": "Nothing of note." for n in range(12)}
    collection = kb.collection(lunch="The canteen serves soup.", parking="Park behind the depot.", **idle)
    console.open(writer(kb, collection), address(kb, collection))
    console.link("Usage").click()
    expect(console.panel("Most used")).to_contain_text("No search has given a document yet")
    expect(console.link("Restrictions")).to_have_count(0)
    for question in ("Where do I park?", "Is there soup?", "May I park at the depot?"):
        kb.found(collection, question, "-k", 1)
    console.link("Documents").click()
    expect(console.panel("Documents")).to_be_visible()
    console.link("Usage").click()
    expect(console.panel("Most used").get_by_role("link")).to_have_text(["parking", "lunch"])
    expect(console.panel("Most used").locator("td.number")).to_have_text(["2", "1"])
    never = console.panel("Never used").get_by_role("link")
    expect(never).to_have_count(10)
    console.button("Show more").click()
    expect(never).to_have_text(list(idle))


def test_questions_that_found_nothing_are_kept_only_while_that_is_on(console, kb):
    collection = kb.collection("--threshold", "0.5", lunch="The canteen serves soup.")
    panel = console.panel(UNANSWERED)

    def kept():
        return [it["question"] for it in kb.http("GET", route(collection, "/unanswered")).json()]

    assert kb.found(collection, "Who repairs the lift?") == []
    console.open(writer(kb, collection), f"{address(kb, collection)}&view=usage")
    expect(panel).to_contain_text("no question is kept")
    console.button("Turn on").click()
    console.field("Keep each for").select_option("7 days")
    console.button("Keep questions").click()
    expect(panel).to_contain_text("Each is kept for 7 days")
    expect(panel).to_contain_text("None in that time")

    for question in ["Where do I park?", "Does the canteen serve soup?", "Where do I park?"]:
        kb.found(collection, question)
    kb("collection", "set", collection, "--keep-unanswered", "36h")
    console.link("Documents").click()
    expect(console.main).to_contain_text("Keeps unanswered questions for 36 hours")
    console.link("Usage").click()
    expect(panel.locator("td:not(.when)")).to_have_text(["Where do I park?", "2"])
    console.button("Change the time").click()
    expect(console.field("Keep each for")).to_have_value("36h")
    console.field("Keep each for").select_option("90 days")
    console.button("Save").click()
    expect(panel).to_contain_text("Each is kept for 90 days")
    assert kept() == ["Where do I park?"]

    console.button("Turn off").click()
    console.button("Stop and delete them").click()
    expect(panel).to_contain_text("no question is kept")
    kb("collection", "set", collection, "--keep-unanswered", "90d")
    assert kept() == []


def preview(console, prefix="", metadata=""):
    console.field("Names that start with").fill(prefix)
    console.field("Metadata filter").fill(metadata)
    console.button("Show what would go").click()
    return console.dialog.get_by_role("listitem")


def test_many_documents_are_deleted_only_after_their_names_are_shown(console, kb):
    collection = kb.collection()
    years = {"hr/a": 2019, "hr/b": 2024, "hr2/c": 2019, "it/d": 2024}
    for name, year in years.items():
        kb.put(collection, name, "Some text.", year=year).raise_for_status()
    console.open(at=address(kb, collection))
    console.button("Delete many").click()
    for prefix, metadata, cause in [
        ("", "", "Give the start of the names"),
        ("HR/", "", "No document matches"),
        ("", "{}", "is empty"),
        ("", "year=2019", "not understood"),
    ]:
        preview(console, prefix, metadata)
        expect(console.dialog.get_by_role("alert")).to_contain_text(cause)
    expect(preview(console, "hr/", '{"year": 2019}')).to_have_text(["hr/a"])
    console.button("Cancel").click()
    assert kb.names(collection) == list(years)

    console.button("Delete many").click()
    names = preview(console, metadata='{"year": 2019}')
    expect(names).to_have_text(["hr/a", "hr2/c"])
    kb.put(collection, "late", "Some text.", year=2019).raise_for_status()
    console.button("Delete 2 documents").click()
    expect(names).to_have_text(["hr/a", "hr2/c", "late"])
    expect(console.dialog).to_contain_text("Nothing was deleted")
    assert kb.names(collection) == [*years, "late"]
    console.button("Delete 3 documents").click()
    expect(console.panel("Documents").get_by_role("status")).to_have_text("Deleted 3 documents.")
    expect(console.panel("Documents").get_by_role("link")).to_have_text(["hr/b", "it/d"])
    assert kb.names(collection) == ["hr/b", "it/d"]


def test_a_writer_deletes_documents_that_it_may_not_read_only_if_it_says_so(console, kb):
    collection = kb.collection(**dict.fromkeys(["hr/open", "hr/pay/closed", "it/open"], "Some text."))
    kb("restrict", collection, "hr/pay/", "group:payroll")
    console.open(writer(kb, collection), address(kb, collection))
    console.button("Delete many").click()
    expect(preview(console, "hr/")).to_have_text(["hr/open"])
    console.button("Cancel").click()
    console.button("Delete many").click()
    console.field("Also any that this key may not read").check()
    expect(preview(console, "hr/")).to_have_text(["hr/open", "hr/pay/closed"])
    console.button("Delete 2 documents").click()
    expect(console.panel("Documents").get_by_role("link")).to_have_text(["it/open"])
    assert kb.names(collection) == ["it/open"]
