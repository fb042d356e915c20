"""A question's passages, their scores, what was left out, and the time of each step."""

import re

from playwright.sync_api import expect

from driving import QUESTION, chats
from harness import Reply
from harness.kb import route

HITS = "ol.hits > li"


def scores(hit):
    return dict(zip(hit.locator("dt").all_inner_texts(), hit.locator("dd").all_inner_texts(), strict=True))


def test_passages_come_in_order_with_scores_marks_and_timings(console, kb, key):
    console.open(key)
    expect(console.heading("See why an answer was given")).to_be_visible()
    console.ask()
    expected = kb("search", "acme/handbook", QUESTION)
    hits = console.page.locator(HITS)
    expect(hits.get_by_role("link")).to_have_text([hit["document"] for hit in expected])
    names = {"Relevance": "relevance", "Text": "text_score", "Vector": "vector_score", "Fused": "score"}
    for shown, hit in zip(hits.all(), expected, strict=True):
        assert scores(shown) == {label: f"{hit[name]:.2f}" for label, name in names.items()}
    expect(hits.first.locator(".headings")).to_have_text("Holidays and leave > Paid holiday")
    expect(hits.first.locator(".text")).to_have_text(re.compile("^Every Acme employee gets 27 days"))
    expect(hits.first.locator(".text mark")).to_have_text(["gets", "days", "paid", "holiday", "days"])
    expect(console.panel("5 passages")).to_contain_text("the default, inherited from acme")

    steps = console.panel("Search time")
    expect(steps.locator("dt")).to_have_text(
        ["Authorise", "Embed the question", "Find candidates", "Fuse the scores", "Read the passages"]
    )
    expect(steps.locator("dd")).to_have_text([re.compile(r"\d\sm?s$")] * 5)

    console.page.get_by_text("Next in line").click()
    expect(console.page.locator("details[open] .hit")).to_have_count(5)

    hits.first.get_by_role("link").click()
    expect(console.page.locator(".hit:focus")).to_contain_text("27 days")
    console.page.go_back()
    expect(console.field("Question")).to_have_value(QUESTION)
    expect(hits).to_have_count(5)


def test_the_context_is_shown_as_the_model_gets_it(console, kb, model):
    collection = kb.collection(notes="Holiday plans go in the <b>calendar</b> 🎉.")
    section = {"headings": ["Leave"], "page": 3, "text": "Paid holiday lasts 27 days."}
    leave = {"sections": [section], "metadata": {"title": "Annual leave", "date": "2026-03-01"}}
    kb.http("PUT", route(collection, "/document?name=leave.pdf"), leave).raise_for_status()
    console.open(kb.key(collection.split("/")[0]))
    sources = console.ask()["sources"]
    console.answered()
    context, prompt = console.panel("Context"), chats(model)[0].json["messages"][0]["content"]
    expect(context).to_contain_text(f"{sum(len(it['text']) for it in sources)} characters.")
    expect(context.get_by_role("listitem")).to_have_count(len(sources))
    expect(context.get_by_role("listitem").first).to_contain_text("Annual leave, 2026-03-01")
    for item in context.get_by_role("listitem").all():
        number, heading, text = (item.locator(it).text_content() for it in (".rank", "a", ".text"))
        assert f"[{number}] {heading}\n{text}" in prompt


def test_the_context_size_the_pages_and_an_unrelated_message_are_shown(console, key):
    def explain_with(change):
        def edited(route):
            found = route.fetch().json()
            route.fulfill(json={**found, **change(found)})

        console.page.route("**/v1/explain", edited)
        console.ask()

    console.open(key)
    spanning = {"text": "x" * 1200, "page": 4, "last_page": 6}
    explain_with(lambda found: {"context": 8000, "sources": [{**found["sources"][0], **spanning}]})
    expect(console.panel("Context")).to_contain_text("1 source, 1,200 of 8,000 characters")
    expect(console.panel("Context")).to_contain_text("pages 4 to 6")

    explain_with(lambda _: {"unrelated": True, "sources": [], "hits": []})
    expect(console.page.locator(".found").get_by_role("heading")).to_have_text(
        ["This message would go on untouched"]
    )


def test_only_a_number_that_is_typed_in_overrules_the_context_size(console, key, model):
    console.open(key)
    with console.page.expect_request("**/v1/explain") as request:
        console.ask()
    assert "k" not in request.value.post_data_json["query"]
    expect(console.panel("Code")).not_to_contain_text("Knowledge-K")
    console.answered()

    console.button("Options").click()
    console.field("Most sources").fill("5")
    console.field("Last answer").fill("It is in the handbook.")
    with console.page.expect_request("**/v1/explain") as request:
        console.ask()
    assert request.value.post_data_json["query"]["answer"] == "It is in the handbook."
    expect(console.panel("Code")).to_contain_text("X-Llmgw-Knowledge-K: 5")
    console.answered()
    assert chats(model)[-1].json["messages"][-2] == {"role": "assistant", "content": "It is in the handbook."}


def test_the_page_and_what_the_threshold_cut_are_shown(console, key):
    console.open(key)
    console.page.get_by_role("checkbox", name="tickets").check()
    console.ask("How do I clear a paper jam?")
    expect(console.page.locator(HITS)).to_contain_text(["#0 · page 7"])
    expect(console.page.locator(f"{HITS} .headings")).to_have_text("Printers > Jams")
    cut = console.page.locator("details", has_text="Cut by the threshold")
    expect(cut).to_contain_text("1 of 2 candidates are under 0.3")
    cut.locator("summary").click()
    expect(cut.get_by_text("The canteen serves soup.")).to_be_visible()

    console.ask("Who painted Guernica?")
    expect(console.heading("No passage is relevant enough")).to_be_visible()
    expect(console.page.locator("details[open] .hit")).to_have_count(2)


def test_the_administrator_asks_as_any_place_or_key(console, key):
    console.open()
    chips, who = console.page.locator(".chip"), console.field("Ask as")
    who.select_option(label="globex")
    expect(chips).to_have_text(["Default (none)", "plans"])
    console.ask()
    expect(console.page.locator(HITS)).to_contain_text(["99 days"])
    expect(console.page.locator(HITS)).to_have_count(1)

    console.page.get_by_role("checkbox", name="Default").check()
    console.ask()
    expect(console.heading("Nothing was searched")).to_be_visible()

    who.select_option(label="Helpdesk bot at acme/support")
    expect(chips).to_have_text(["Default (handbook)", "tickets", "handbook"])
    console.ask()
    expect(console.panel("5 passages")).to_contain_text("Asked as Helpdesk bot at acme/support")
    expect(console.main).not_to_contain_text("99 days")


def test_the_options_reach_the_search_and_a_bad_filter_says_why(console, key):
    console.open(key)
    console.button("Options").click()
    console.field("Most sources").fill("2")
    console.field("Earlier messages").fill("The VPN shows ERR-4012")
    console.ask("What should I do?")
    expect(console.page.locator(HITS)).to_have_count(2)
    expect(console.page.locator(HITS).first).to_contain_text("Renew it")

    console.field("Metadata filter").fill('{"year": 1066}')
    console.ask()
    expect(console.heading("No document passes the filter")).to_be_visible()
    console.field("Metadata filter").fill('{"year": {"$near": 1}}')
    console.ask()
    expect(console.page.get_by_role("alert")).to_contain_text("$near")


def test_a_rerankers_scores_are_shown_and_so_is_its_failure(console, kb, model):
    collection = kb.collection("--reranker", "cross", long="Paid holiday lasts 27 days.", short="Soup.")
    console.open(at=f"try?place={collection.split('/')[0]}")
    console.ask()
    hits = console.page.locator(HITS)
    expect(hits.get_by_role("link")).to_have_text(["short", "long"])
    assert [scores(hit)["Rerank"] for hit in hits.all()] == ["-5.00", "-27.00"]
    expect(console.panel("Search time").locator("dt").last).to_have_text("Rerank")

    model.respond = lambda _: Reply({}, 500)
    console.ask()
    expect(hits.get_by_role("link")).to_have_text(["long", "short"])
    expect(console.main).to_contain_text("the fused order stands")


def test_passages_name_their_collection_and_a_copy_is_set_apart(console, kb):
    organisation = kb.organisation()
    for name in ("new", "old"):
        kb.collection(path=f"{organisation}/{name}", leave="Paid holiday lasts 27 days.")
    console.open(kb.key(organisation))
    console.ask()
    expect(console.page.locator(HITS)).to_have_count(1)
    expect(console.page.locator("details", has_text="Copies").locator(".hit")).to_have_count(1)
    named = console.page.locator(".hit .badge").all_text_contents()
    assert sorted(named) == [f"{organisation}/new", f"{organisation}/old"]
