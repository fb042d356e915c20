"""Collections, their documents and passages, uploads and deletion."""

from playwright.sync_api import expect

from driving import address
from harness import wait_for
from harness.kb import MODEL, route, write_files


def test_a_reader_sees_its_collections_and_how_a_document_was_cut(console, kb, key):
    console.open(key, "collections")
    expect(console.page.locator("tbody a")).to_have_text(["handbook", "tickets"])
    expect(console.main.get_by_role("button")).to_have_count(0)
    console.link("handbook").click()
    expect(console.panel("Documents").get_by_role("link")).to_have_text(kb.names("acme/handbook"))
    expect(console.main).to_contain_text("This key only reads here")
    expect(console.main.get_by_role("button")).to_have_count(0)

    console.link("holidays.md").click()
    stored = kb.http("GET", route("acme/handbook", "/document?name=holidays.md")).json()
    passages = console.panel("3 passages")
    expect(passages.locator(".headings")).to_have_text([" > ".join(it["headings"]) for it in stored])
    expect(passages.locator(".text")).to_have_text([it["text"].partition("\n")[2] for it in stored])

    console.page.goto(f"{kb.url}/console/#/{address(kb, 'acme/support/tickets')}&document=manual.pdf")
    expect(console.panel("1 passage")).to_contain_text("page 7")
    expect(console.panel("Metadata")).to_contain_text("year2024")
    console.page.goto(f"{kb.url}/console/#/{address(kb, 'globex/plans')}")
    expect(console.heading("No such collection")).to_be_visible()


def test_dropped_files_and_folders_are_stored_and_each_refusal_has_its_cause(console, kb, tmp_path):
    collection = kb.collection()
    good = {"drive/hr/leave.md": "# Leave\n\nThirty days.", "drive/.git/notes.txt": "No.", "one.txt": "One."}
    bad = {"empty.txt": "", "broken.pdf": b"%PDF-1.7 x", "logo.psd": b"\x89PNG", "huge.txt": ""}
    folder = write_files(tmp_path, good | bad)
    with (folder / "huge.txt").open("wb") as huge:
        huge.truncate((64 << 20) + 1)
    console.open(kb.key(collection.split("/")[0], "--write"), address(kb, collection))
    expect(console.heading("No documents yet")).to_be_visible()
    console.drop(*folder.iterdir())

    uploads = console.panel("Uploads")
    expect(uploads.get_by_role("status")).to_have_text("2 stored, 4 refused")
    causes = ["Empty", "Corrupt", "Unsupported file type", "Too large: the limit is 64 MiB"]
    for name, cause in zip(bad, causes, strict=True):
        expect(uploads.locator("li", has_text=name).locator(".state")).to_contain_text(cause)
    expect(console.panel("Documents").get_by_role("link")).to_have_text(["hr/leave.md", "one.txt"])
    assert kb.names(collection) == ["hr/leave.md", "one.txt"]
    console.button("Clear").click()
    expect(uploads).to_be_hidden()


def test_an_upload_shows_its_progress_and_one_that_broke_off_can_be_tried_again(console, kb):
    collection, held = kb.collection(), []
    console.open(at=address(kb, collection))
    console.page.route("**/file?*", lambda route: held.append(route), times=1)
    with console.page.expect_file_chooser() as chooser:
        console.button("Choose files").click()
    chooser.value.set_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"Some text."})
    expect(console.page.get_by_role("progressbar", name="a.txt")).to_be_visible()
    expect(console.panel("Uploads").get_by_role("status")).to_have_text("1 to go, 0 stored")
    # Playwright delivers events only during its own calls.
    wait_for(lambda: console.page.title() and held, "the upload to start")
    held[0].abort()
    expect(console.panel("Uploads")).to_contain_text("The upload broke off")
    console.button("Try again").click()
    expect(console.panel("Uploads").get_by_role("status")).to_have_text("1 stored")
    expect(console.link("a.txt")).to_be_visible()


def test_a_collection_is_made_changed_and_deleted(console, kb):
    organisation = kb.organisation()
    collection = f"{organisation}/legal/contracts"
    console.open(at="collections")
    console.button("New collection").click()
    console.field("Name").fill("contracts")
    console.field("Belongs to").fill(f"{organisation}/legal")
    expect(console.field("Embedding model")).to_have_value(MODEL)
    console.button("Make collection").click()
    expect(console.heading("contracts")).to_be_visible()

    for name in ("a", "b"):
        kb.put(collection, name, f"Contract {name}.").raise_for_status()
    console.button("Settings").click()
    console.field("Threshold").fill("0.35")
    console.field("Context size").fill("8000")
    console.button("Save").click()
    expect(console.main).to_contain_text("Threshold 0.35")
    expect(console.main).to_contain_text("Context of 8,000 characters")
    console.button("Settings").click()
    expect(console.field("Context size")).to_have_value("8000")
    console.field("Context size").fill("")
    console.button("Save").click()
    expect(console.main).not_to_contain_text("Context of")

    console.button("Delete a").click()
    console.button("Delete document").click()
    expect(console.panel("Documents").get_by_role("link")).to_have_text(["b"])
    assert kb.names(collection) == ["b"]

    console.button("Delete").click()
    console.field("Type its name to confirm").fill("contract")
    console.button("Delete collection").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("not the collection's name")
    assert kb.names(collection) == ["b"]
    console.field("Type its name to confirm").fill("contracts")
    console.button("Delete collection").click()
    expect(console.heading("Collections")).to_be_visible()
    assert kb.http("GET", route(collection)).status_code == 404


def test_a_long_list_of_documents_is_paged_and_narrowed(console, kb):
    collection = kb.collection(**{f"note-{n:03}": "Hi." for n in range(103)})
    console.open(at=address(kb, collection))
    names = console.page.locator("tbody a")
    expect(names).to_have_count(100)
    console.button("Show more").click()
    expect(names).to_have_text(kb.names(collection))
    console.field("Name starts with").fill("note-10")
    expect(names).to_have_text(["note-100", "note-101", "note-102"])
    console.field("Name starts with").fill("x")
    expect(console.heading("No document has such a name")).to_be_visible()
