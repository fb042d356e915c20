"""What holds throughout: text stays text, and all works by keyboard, when narrow, dark or still empty."""

import re

import pytest
from playwright.sync_api import expect

from driving import DONE, QUESTION, address, answering, events
from harness import Upstream
from harness.kb import ADMIN_KEY, Kb, count_words, route

MARKUP = "<img src=x onerror=alert(1)><i>&amp;"
LONG = "W" * 60

# The least contrast of any text on show with what is behind it, as WCAG defines it.
CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (part) => (part <= 10 ? part / 3294 : (part / 269 + 0.0521) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (it) => {
    const colour = parts(getComputedStyle(it).backgroundColor);
    return colour[3] === 0 ? behind(it.parentElement) : colour;
  };
  const hasText = (it) => [...it.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const shown = [...document.querySelectorAll("body *")].filter((it) => hasText(it) && it.checkVisibility());
  const ratios = shown.map((it) => light(parts(getComputedStyle(it).color)) / light(behind(it)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""
OVERFLOW = """() => Math.max(
  ...[document.documentElement, ...document.querySelectorAll("dialog, .card")]
    .map((it) => it.scrollWidth - it.clientWidth))"""


@pytest.fixture(scope="module")
def odd(kb):
    """A place where every name and text is markup, and too long for a line."""
    name = MARKUP + LONG
    place = f"{kb.organisation(f'team/{name}')}/team/{name}"
    collection = kb.collection("--keep-unanswered", "1d", path=f"{place}/{name}")
    section = {"headings": [name], "text": f"Paid holiday </p><script>alert(1)</script> {name}"}
    body = {"sections": [section], "metadata": {name: name}, "readers": [f"scope:{place}", f"user:{name}"]}
    kb.http("PUT", route(collection, "/document"), body, params={"name": name}).raise_for_status()
    kb("default", "set", place, collection)
    kb("member", "add", place, name)
    kb("binding", "add", place, "--group", name)
    kb("restrict", collection, name, f"group:{name}", f"scope:{place}")
    run = {"failed": 2, "failures": [{"document": name, "cause": name}], "error": name}
    report = {"name": name, "locations": [name], "run": run}
    kb.http("POST", route(collection, "/sources"), report).raise_for_status()
    kb.key(place, "--label", name, "--expires", "1d")
    kb.key("--admin", name, "--expires", "1y")
    assert kb.found(collection, f"Who repairs the lift? {name}", "--filter", '{"none": 1}') == []
    return place


def tour(console, model, place):
    """Stops at every view and each kind of dialog."""
    page, name = console.page, MARKUP + LONG
    model.respond = answering([*events(f"{name} [1]"), DONE])
    console.open()
    console.field("Ask as").select_option(label=place)
    console.button("Options").click()
    console.ask(f"holiday {name}")
    console.button("Answer with temporary keys").click()
    expect(console.answered().locator(".answer")).to_have_text(f"{name} 1")
    yield "try"
    console.button("Source 1").click()
    expect(console.dialog).to_contain_text("</p><script>alert(1)</script>")
    yield "source"
    console.link("Open the document").click()
    expect(console.panel("Metadata")).to_be_visible()
    expect(console.panel("Who can read this document, and why?")).to_contain_text(f"the user {name}")
    yield "document"
    console.button(f"Change {name}").click()
    expect(console.dialog).to_contain_text(f"It covers {name}")
    yield "restricting"
    console.button("Cancel").click()
    console.link(name).click()
    file = {"name": f"{name}.{MARKUP}", "mimeType": "text/plain", "buffer": b"\x89PNG"}
    page.locator("input[multiple]").set_input_files(file)
    expect(console.panel("Uploads")).to_contain_text("1 refused")
    yield "collection"
    console.button("Delete").click()
    yield "deleting"
    console.button("Cancel").click()
    console.button("Delete many").click()
    console.field("Names that start with").fill("<")
    console.button("Show what would go").click()
    expect(console.button("Delete 1 document")).to_be_visible()
    yield "deleting-many"
    console.button("Cancel").click()
    console.link("Sources").click()
    expect(console.panel(name)).to_contain_text("Why it failed")
    yield "sources"
    console.link("Usage").click()
    expect(console.panel("Questions that found nothing")).to_contain_text(name)
    expect(console.panel("Most used")).to_contain_text(name)
    yield "usage"
    console.link("Restrictions").click()
    expect(console.panel("Restrictions")).to_contain_text(f"in the group {name}")
    yield "restrictions"
    console.button(f"Lift {name}").click()
    yield "lifting"
    console.button("Cancel").click()
    console.link("Collections").first.click()
    expect(console.button("New collection")).to_be_visible()
    yield "collections"
    console.link(name).click()
    console.link("Who can read it").click()
    expect(console.panel("Scopes")).to_be_visible()
    yield "readers"
    console.link(place).click()
    expect(console.panel("Default")).to_be_visible()
    yield "tree"
    console.button("Change").click()
    yield "default"
    console.button("Cancel").click()
    console.link("Keys").click()
    expect(console.panel("Default")).to_have_count(0)
    yield "keys"


@pytest.mark.parametrize(("scheme", "width"), [("light", 320), ("dark", 1000)])
def test_every_view_keeps_text_as_text_fits_the_screen_and_can_be_read(console, model, odd, scheme, width):
    page = console.page
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 700})
    for view in tour(console, model, odd):
        expect(console.dialog if console.dialog.count() else console.main).to_contain_text(MARKUP)
        assert page.locator("body :is(img:not(.logo *), script, i:not(.meter *))").count() == 0, view
        assert page.evaluate(OVERFLOW) <= 0, view
        assert page.evaluate(CONTRAST) >= 4.5, view


def test_the_theme_follows_the_system_until_it_is_switched(console):
    page, light, dark = console.page, re.compile(r"\(2\d\d, "), re.compile(r"\(\d\d, ")
    body = page.locator("body")
    console.open()
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    console.button("Switch between light and dark").click()
    expect(body).to_have_css("background-color", light)
    page.reload()
    expect(console.field("Key")).to_be_visible()
    expect(body).to_have_css("background-color", light)


def test_the_keyboard_alone_asks_opens_a_source_and_makes_a_key(console, kb, model):
    keyboard = console.page.keyboard

    def use(target):
        console.tab_to(target)
        expect(target).to_have_css("outline-style", "solid")
        keyboard.press("Enter")

    console.page.goto(f"{kb.url}/console/")
    expect(console.field("Key")).to_be_focused()
    keyboard.insert_text(ADMIN_KEY)
    keyboard.press("Enter")
    expect(console.field("Question")).to_be_focused()
    keyboard.insert_text(QUESTION)
    console.tab_to(console.page.get_by_role("checkbox", name="handbook", exact=True))
    keyboard.press("Space")
    keyboard.press("Enter")
    use(console.button("Answer with temporary keys"))
    expect(console.button("Ask again")).to_be_focused()
    expect(console.panel("Code")).to_contain_text("X-Llmgw-Knowledge: acme/handbook")
    use(console.button("Source 1"))
    expect(console.dialog).to_contain_text("27 days")
    keyboard.press("Escape")

    use(console.link("Access"))
    use(console.button("New key"))
    expect(console.field("Label")).to_be_focused()
    keyboard.insert_text("By keyboard")
    keyboard.press("Enter")
    expect(console.button("Copy")).to_be_focused()
    keyboard.press("Escape")
    use(console.button("Revoke By keyboard"))
    expect(console.button("Cancel")).to_be_focused()
    use(console.button("Revoke key"))
    expect(console.main).not_to_contain_text("By keyboard")


def test_the_keyboard_alone_restricts_and_deletes_documents(console, kb):
    keyboard, collection = console.page.keyboard, kb.collection(**{"hr/a": "One.", "it/b": "Two."})

    def use(target, text=""):
        console.tab_to(target)
        keyboard.insert_text(text)
        keyboard.press("Enter")

    console.open(at=address(kb, collection))
    use(console.button("Delete many"))
    use(console.field("Names that start with"), "it/")
    # So a second Enter deletes nothing.
    expect(console.dialog.get_by_role("list")).to_be_focused()
    use(console.button("Delete 1 document"))
    expect(console.main).to_contain_text("Deleted 1 document")
    use(console.link("Restrictions"))
    use(console.button("Restrict documents"))
    expect(console.field("Names that start with")).to_be_focused()
    keyboard.insert_text("hr/")
    use(console.field("Reader"), "hr")
    use(console.link("hr/"))
    use(console.link("hr/a"))
    expect(console.main).to_contain_text("Is in the group hr.")


def test_empty_states_lead_from_a_new_service_to_a_first_search(console, tmp_path):
    with Upstream(count_words) as server, Kb(tmp_path, "--embeddings-url", f"{server.url}/v1") as kb:
        console.kb = kb
        console.open(at="access")
        expect(console.button("Add an organisation")).to_be_visible()
        console.link("Readers").click()
        expect(console.main).to_contain_text("Make one under Collections")
        console.link("Keys").click()
        expect(console.button("Make the first key")).to_be_visible()
        console.link("Try a question").click()
        console.link("Go to Collections").click()
        console.button("New collection").click()
        for label, text in {"Name": "notes", "Belongs to": "initech", "Embedding model": "words"}.items():
            console.field(label).fill(text)
        console.button("Make collection").click()
        expect(console.main).to_contain_text("Drop files above")
        console.main.get_by_role("link", name="Try a question").click()
        console.ask()
        expect(console.heading("There are no documents to search")).to_be_visible()
        expect(console.panel("Answer")).to_contain_text("start the service with --gateway-url")

    console.link("Access").click()
    expect(console.main).to_contain_text("The service cannot be reached")
