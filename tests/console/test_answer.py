"""The answer through a real Envoy, and the code that repeats its request."""

import os
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from driving import DONE, answering, chats, events
from harness import Reply, scripted, wait_for
from harness.kb import ADMIN_KEY


@pytest.fixture
def go_on():
    """Holds an answer half way."""
    event = threading.Event()
    yield event
    event.set()


def halting(go_on):
    yield from events("You get 27 days [", "1]. Not [9]")
    go_on.wait()
    yield from events(", but see [2,", " 3].")
    yield DONE


def test_the_answer_streams_and_a_citation_opens_its_passage(console, key, model, go_on):
    model.respond = answering(halting(go_on))
    console.open(key)
    found = console.ask()
    answer = console.page.locator(".answer")
    expect(answer).to_have_text("You get 27 days 1. Not [9]")
    console.button("Source 1").click()
    expect(console.dialog.get_by_role("heading")).to_have_text("[1] holidays.md")
    expect(console.dialog).to_contain_text("Every Acme employee gets 27 days")
    console.page.keyboard.press("Escape")
    expect(console.button("Source 1")).to_be_focused()

    go_on.set()
    expect(console.answered().locator(".notice")).to_have_count(0)
    expect(answer.get_by_role("button")).to_have_text(["1", "2", "3"])
    assert "Every Acme employee gets 27 days" in chats(model)[0].body.decode()
    console.button("Source 3").click()
    console.link("Open the document").click()
    expect(console.page.locator(".hit:focus")).to_contain_text(f"#{found['sources'][2]['ord']}")
    expect(console.dialog).to_have_count(0)


def test_an_answer_can_be_stopped_and_asked_for_again(console, key, model, go_on):
    model.respond = answering(halting(go_on))
    console.open(key)
    console.ask()
    expect(console.button("Source 1")).to_be_visible()
    console.button("Stop").click()
    expect(console.answered()).to_contain_text("Stopped.")
    expect(console.page.get_by_role("alert")).to_have_count(0)
    model.reset()
    console.button("Ask again").click()
    expect(console.page.locator(".answer")).to_have_text("Twenty days 1.")


def test_a_citation_opens_what_the_model_got_when_the_documents_have_changed(console, kb, model):
    collection = kb.collection(leave="Paid holiday lasts 27 days.")
    console.open(kb.key(collection.split("/")[0]))
    console.ask()
    console.answered()
    kb.put(collection, "leave", "Paid holiday lasts 30 days.").raise_for_status()
    console.button("Ask again").click()
    expect(console.panel("Answer")).to_contain_text("gave other sources than those listed")
    console.button("Source 1").click()
    expect(console.dialog).to_contain_text("30 days")


def test_a_failed_answer_says_why_and_leaves_the_passages(console, key, model):
    console.open(key)
    refusal = Reply({"error": {"message": "the model is loading"}}, 503)
    for script, says in [
        (lambda it: refusal if it.method == "POST" else scripted.model(it), "the model is loading"),
        (answering(events("Twenty")), "broke off"),
        (lambda _: Reply({"data": []}), "Name a chat model under Options"),
    ]:
        model.respond = script
        console.ask()
        expect(console.answered().get_by_role("alert")).to_contain_text(says)
        expect(console.panel("5 passages")).to_be_visible()

    console.page.route("**/v1/models", lambda route: route.abort())
    console.button("Ask again").click()
    expect(console.page.get_by_role("alert")).to_contain_text(f"CORS policy does not allow {console.kb.url}")


def test_the_admin_key_stays_away_from_the_gateway_and_no_key_is_left(console, kb, model):
    before, sent = kb("key", "list"), []
    console.page.on("request", lambda it: it.url.startswith(f"{kb.url}/") or sent.append(it.headers))
    console.open(at="try?place=globex")
    console.ask()
    expect(console.panel("Answer")).to_contain_text("The admin key never goes to the gateway")
    assert sent == []
    console.button("Answer with temporary keys").click()
    expect(console.answered()).to_contain_text("Twenty days")
    assert "99 days" in chats(model)[0].body.decode()
    assert {headers["authorization"][:13] for headers in sent} == {"Bearer llmgw_"}
    assert ADMIN_KEY not in str(sent)
    assert kb("key", "list") == before


def test_a_personal_key_is_answered_in_its_project(console, kb, model):
    console.open(kb.key("--user", "ada"))
    expect(console.field("Ask as").locator("option")).to_have_text(["acme/support/helpdesk"])
    found = console.ask()
    expect(console.answered().locator(".source")).to_have_count(len(found["sources"]))
    expect(console.panel("Code")).to_contain_text("X-Llmgw-Project: acme/support/helpdesk")
    console.link("holidays.md").first.click()
    expect(console.page.locator(".hit:focus")).to_contain_text("27 days")


def test_the_code_that_is_copied_sends_the_same_request(console, kb, model):
    organisation = kb.organisation()
    collection = kb.collection(path=f"{organisation}/Congés d'été", other="Nothing here.")
    kb.put(collection, "leave", "Leave is 31 days.", city="Zürich's").raise_for_status()
    key = kb.key(organisation)
    console.open(key)
    console.button("Options").click()
    console.field("Most sources").fill("3")
    console.field("Metadata filter").fill('{"city": "Zürich\'s"}')
    console.ask('What\'s "leave" in $HOME, `here` or \\ 年假 🎉?')
    console.answered()

    for language, program in {"curl": "sh", "OpenAI SDK": sys.executable}.items():
        console.page.get_by_role("radio", name=language).check()
        console.panel("The same request").get_by_role("button").click()
        code = console.panel("Code").text_content()
        wait_for(lambda code=code: console.clipboard() == code, "the code to be copied")
        assert key not in code
        env = {**os.environ, "LLMGW_KEY": key, "no_proxy": "127.0.0.1"}
        assert "Twenty" in subprocess.check_output([program, "-c", code], env=env, text=True)

    by_console, by_curl, by_sdk = (request.json for request in chats(model))
    assert by_console == by_curl == by_sdk
    assert "Leave is 31 days." in str(by_console)
    assert "Nothing here." not in str(by_console)
