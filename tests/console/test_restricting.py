"""Restrictions, who can read a document and why, and what is shown to those who cannot."""

from dataclasses import dataclass

import pytest
from playwright.sync_api import expect

from driving import address
from harness.kb import ADMIN_KEY, Kb, route

WHY = "Who can read this document, and why?"
TEXTS = {
    "canteen.md": "The canteen serves soup.",
    "hr/leave.md": "Leave is agreed with your manager.",
    "hr/pay/bands.md": "The salary of a zookeeper is in band four.",
}


@dataclass
class Drive:
    kb: Kb
    organisation: str
    path: str
    address: str

    def put(self, name, text, readers):
        body = {"sections": [{"text": text}], "readers": readers}
        self.kb.http("PUT", route(self.path, "/document"), body, params={"name": name}).raise_for_status()

    def restrictions(self):
        listed = self.kb.http("GET", "/v1/restrictions", params={"collection": self.path}).json()
        return {it["prefix"]: it["readers"] for it in listed}

    def seen_by(self, key):
        return [it["name"] for it in self.kb.http("GET", route(self.path, "/documents"), key=key).json()]


@pytest.fixture
def drive(kb):
    organisation = kb.organisation("hr/payroll")
    path = kb.collection(path=f"{organisation}/drive", **TEXTS)
    return Drive(kb, organisation, path, address(kb, path))


def test_a_restriction_is_added_changed_and_lifted(console, kb, drive):
    staff, hr = kb.key(drive.organisation), kb.key(f"{drive.organisation}/hr")
    console.open(at=drive.address)
    console.link("Restrictions").click()
    expect(console.heading("No restrictions")).to_be_visible()
    console.button("Restrict documents").click()
    covers = console.dialog.get_by_role("status")
    expect(covers).to_contain_text("every document")
    console.field("Names that start with").fill("HR/")
    expect(covers).to_contain_text("No document has such a name")
    console.field("Names that start with").fill("hr/")
    expect(covers).to_have_text("It covers hr/leave.md, hr/pay/bands.md.")
    console.button("Restrict").click()
    expect(console.dialog.get_by_role("alert")).to_have_text("Name at least one reader.")
    console.field("Reader").fill("People, Pay & Culture")
    console.button("Add a reader").click()
    expect(console.field("Kind of reader").last).to_be_focused()
    console.field("Kind of reader").last.select_option("Scope")
    console.field("Reader").last.fill("globex")
    console.button("Restrict").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text('has no scope "globex"')
    assert drive.restrictions() == {}
    console.field("Reader").last.fill(f"{drive.organisation}/hr")
    console.button("Restrict").click()
    listed = console.panel("Restrictions")
    expect(listed).to_contain_text(
        f"in the group People, Pay & Culture, or within the scope {drive.organisation}/hr"
    )
    assert (drive.seen_by(staff), drive.seen_by(hr)) == (["canteen.md"], list(TEXTS))

    console.link("hr/").click()
    expect(console.panel("Documents").get_by_role("link")).to_have_text(["hr/leave.md", "hr/pay/bands.md"])
    console.field("Name starts with").fill("")
    expect(console.link("canteen.md")).to_be_visible()
    marked = console.page.locator("tbody tr", has_text="Restricted").get_by_role("link")
    expect(marked).to_have_text(["hr/leave.md", "hr/pay/bands.md"])
    console.link("Who can read it").click()
    console.link("1 restriction").click()

    console.button("Change hr/").click()
    console.button("Remove this reader").last.click()
    console.button("Save").click()
    expect(listed).not_to_contain_text("within the scope")
    assert drive.restrictions() == {"hr/": ["group:People, Pay & Culture"]}
    assert drive.seen_by(hr) == ["canteen.md"]

    console.button("Lift hr/").click()
    console.button("Lift restriction").click()
    expect(console.heading("No restrictions")).to_be_visible()
    assert drive.seen_by(staff) == list(TEXTS)


def test_a_new_restriction_replaces_none_and_one_that_covers_nothing_is_marked(console, kb, drive):
    for prefix in ("", "hr/", "legal/"):
        kb("restrict", drive.path, prefix, "group:hr")
    console.open(at=f"{drive.address}&view=restrictions")
    idle = console.page.locator("tbody tr", has_text="Covers no document")
    expect(idle.get_by_role("link")).to_have_text(["legal/"])
    console.button("Restrict documents").click()
    console.field("Names that start with").fill("hr/")
    console.field("Reader").fill("everyone")
    console.button("Restrict").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("have a restriction already")
    console.button("Cancel").click()
    console.button("Lift Every document").click()
    console.button("Lift restriction").click()
    expect(console.panel("Restrictions").get_by_role("link")).to_have_text(["hr/", "legal/"])
    assert drive.restrictions() == {"hr/": ["group:hr"], "legal/": ["group:hr"]}


def test_a_document_says_who_can_read_it_and_why(console, kb, drive):
    top, hr, payroll = (f"{drive.organisation}{below}" for below in ("", "/hr", "/hr/payroll"))
    name = "hr/pay/ann.md"
    drive.put(name, "Ann's contract.", ["user:ann", "user:bea"])
    kb("restrict", drive.path, "hr/", "group:hr", f"scope:{hr}")
    kb("restrict", drive.path, "legal/", "group:legal")
    keys = {"Staff bot": kb.key(top, "--label", "Staff bot"), "HR bot": kb.key(hr, "--label", "HR bot")}
    for user in ("ann", "carl"):
        kb("member", "add", payroll, user)
    for kind, who in [("--group", "hr"), ("--subject", "bea"), ("--subject", "dan")]:
        kb("binding", "add", top, kind, who)
    console.open(at=f"{drive.address}&document={name}")
    why = console.panel(WHY)
    expect(why).to_contain_text("unless they meet all 3 of these rules")
    expect(why.get_by_role("listitem")).to_contain_text(
        [
            f"1Is within the scope {top}.That makes them one of the collection's readers",
            f"2Is in the group hr, or within the scope {hr}.The restriction on names that start with hr/.",
            "3Is the user ann, or the user bea.The document's own readers",
        ]
    )
    expected = {
        "ann": ["Yes", f"Is within the scope {hr}, and the user ann."],
        "bea": ["Depends", "Only someone who also meets rule 2."],
        "hr": ["Depends", "Only someone who also meets rule 3."],
        "carl": ["No", "Does not meet rule 3."],
        "dan": ["No", "Does not meet rule 3."],
        "HR bot": ["No", "Does not meet rule 3."],
        "Staff bot": ["No", "Does not meet rules 2 and 3."],
    }

    def verdict(who):
        first = console.page.locator("td:first-child").get_by_text(who, exact=True)
        return why.locator("tr", has=first).locator("td:not(:first-child)")

    for who, cells in expected.items():
        expect(verdict(who)).to_have_text(cells)
    assert [name in drive.seen_by(key) for key in keys.values()] == [False, False]

    for user in ("eve", "fred"):
        kb("member", "add", payroll, user)
    console.page.goto(f"{kb.url}/console/#/{drive.address}&document=hr/leave.md")
    expect(why).to_contain_text("unless they meet both of these rules")
    why.get_by_text("Keys, members and identities").click()
    console.field("Find").fill("BOT")
    expect(why.locator("td:first-child bdi")).to_have_text(["HR bot", "Staff bot"])
    expect(verdict("HR bot")).to_have_text(["Yes", f"Is within the scope {hr}."])
    assert ["hr/leave.md" in drive.seen_by(key) for key in keys.values()] == [False, True]

    console.page.goto(f"{kb.url}/console/#/{drive.address}&document=canteen.md")
    expect(why).to_contain_text("Nothing restricts it")
    console.button("Restrict it").click()
    console.field("Reader").fill("cooks")
    console.button("Restrict").click()
    expect(why).to_contain_text("Is in the group cooks.The restriction on names that start with canteen.md.")


def test_a_scope_that_was_removed_is_nobody(console, kb, drive):
    kb("restrict", drive.path, "hr/", f"scope:{drive.organisation}/hr/payroll")
    kb("binding", "add", drive.organisation, "--group", "staff")
    kb("scope", "remove", f"{drive.organisation}/hr/payroll")
    console.open(at=f"{drive.address}&document=hr/leave.md")
    expect(console.panel(WHY)).to_contain_text("Only admin keys can read it")
    expect(console.panel(WHY).locator("tr", has_text="staff")).to_contain_text("NoDoes not meet rule 2.")
    console.button("Change hr/").click()
    console.field("Reader").fill("hr")
    console.button("Save").click()
    expect(console.panel(WHY)).to_contain_text("Is in the group hr.")
    assert drive.restrictions() == {"hr/": ["group:hr"]}


@pytest.mark.parametrize("flags", [(), ("--write",)])
def test_a_key_is_shown_and_sent_no_trace_of_a_hidden_document(console, kb, drive, flags):
    kb("restrict", drive.path, "hr/", "group:insiders")
    drive.put("merger.md", "The salary of the zookeeper doubles in the merger.", ["group:insiders"])
    assert "hr/pay/bands.md" in kb.found(drive.path, "What is the salary?")
    page, responses, shown = console.page, [], []
    page.on("response", lambda it: "/v1/" in it.url and responses.append(it))

    def look(at, ready):
        page.goto(f"{kb.url}/console/#/{at}")
        expect(console.main).to_contain_text(ready)
        shown.append(console.main.inner_text())

    console.open(kb.key(drive.organisation, *flags))
    console.ask("What is the salary?")
    expect(console.panel("1 passage")).to_contain_text("canteen.md")
    console.answered()
    shown.append(console.main.inner_text())
    look("collections", "Embedding model")
    expect(page.locator("tbody .number")).to_have_text(["1", "1"])
    look(f"{drive.address}&view=restrictions", "1 document, cut into 1 passage")
    look(f"{drive.address}&document=canteen.md", "soup")
    look(f"{drive.address}&view=usage", "Never used" if flags else "1 document")
    for name in ("hr/leave.md", "merger.md", "never-was.md"):
        look("access", "Reads")
        look(f"{drive.address}&document={name}", "No such document")
    assert shown[-1] == shown[-3] == shown[-5]

    sent = [it.text() for it in responses if it.url.startswith(kb.url)]
    for texts in (shown, sent):
        everything = "\n".join(texts).lower()
        assert "canteen.md" in everything
        assert [it for it in ("hr/", "merger", "zookeeper", "insiders", "restrict") if it in everything] == []


def test_a_reader_of_a_restricted_document_is_not_told_who_else_reads_it(console, kb, drive):
    kb("restrict", drive.path, "hr/", "group:insiders", f"scope:{drive.organisation}/hr")
    console.open(kb.key(f"{drive.organisation}/hr"), f"{drive.address}&document=hr/leave.md")
    expect(console.main).to_contain_text("others who read the collection may not")
    expect(console.main).not_to_contain_text("insiders")


@pytest.mark.parametrize("is_admin", [True, False])
def test_an_upload_keeps_the_readers_of_the_document_that_it_replaces(console, kb, drive, is_admin):
    readers = {"a.txt": [["group:R&D", f"scope:{drive.organisation}/hr"]], "b.txt": [[]], "new.txt": []}
    for name in ("a.txt", "b.txt"):
        drive.put(name, "The old text.", *readers[name])
    console.open(ADMIN_KEY if is_admin else kb.key(drive.organisation, "--write"), drive.address)
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"The new text."} for name in readers]
    console.page.locator("input[multiple]").set_input_files(files)
    expect(console.panel("Uploads").get_by_role("status")).to_have_text("3 stored")
    for name, own in readers.items():
        passages, found = (
            kb.http("GET", route(drive.path, below), params={"name": name}).json()
            for below in ("/document", "/document/readers")
        )
        assert [it["text"] for it in passages] == ["The new text."]
        assert [it["readers"] for it in found["conditions"]] == own
