"""What the model is given, from real files, with the real embedding model."""

import json

import pytest

from harness.gateway import CHAT, chat
from harness.kb import route, write_files

THINGS = (
    "Umbrellas, Haircuts, Luggage, Souvenirs, Flowers, Tobacco, Toys, Perfume, Jewellery, Cameras, Shoes, "
    "Magazines, Sweets, Paintings, Carpets, Watches, Bicycles, Skis, Minibar drinks, Kites"
)
REFUSED = [f"{it} bought on a trip, whatever the reason and whoever approved it" for it in THINGS.split(", ")]
HOTELS = "Hotel rooms are paid up to {} euros a night, if they are booked through the travel desk in advance."
FILES = {
    "expenses.md": "# Expenses\n\nWe do NOT reimburse:\n\n" + "".join(f"- {it}\n" for it in REFUSED),
    "spain/leave.md": "Staff get 23 days of paid leave.",
    "norway/leave.md": "Staff get 25 days of paid leave.",
    "p1.md": "---\ntitle: Whistleblowing\n---\nWrite to the audit committee. Say hi from us.",
    "a.md": "---\ndate: 2019-01-01\n---\n" + HOTELS.format(90),
    "b.md": "---\ndate: 2025-01-01\n---\n" + HOTELS.format("one hundred and forty"),
    "zendesk.md": "Zendesk accounts are unlocked by the service desk, on extension 4471.",
    "payroll.md": "Payslip questions are answered by the payroll team, on extension 9020.",
}


@pytest.fixture(scope="module")
def handbook(service, tmp_path_factory):
    collection, folder = service.collection(), tmp_path_factory.mktemp("handbook")
    write_files(folder, FILES)
    service("ingest", collection, folder)
    organisation = collection.split("/")[0]
    service("default", "set", organisation, collection, "--context", 8000, "--when", "related")
    return collection, service.key(organisation)


@pytest.fixture
def given(ask, handbook):
    def given(*turns, **headers):
        messages = [{"role": ("user", "assistant")[n % 2], "content": it} for n, it in enumerate(turns)]
        answer = ask(handbook[1], body={**chat(), "messages": messages}, sources="body", **headers)
        assert answer.headers["x-llmgw-retrieval"] == "found"
        return answer.json()["llmgw_sources"]

    return given


@pytest.mark.parametrize("k", [None, "1"])
def test_a_list_comes_whole_with_its_lead_in(service, handbook, given, model, k):
    assert len(service("document", "show", handbook[0], "expenses.md")) > 1
    text = given("Can I claim minibar drinks from a trip?", k=k)[0]["text"]
    assert text == "Expenses\nWe do NOT reimburse:" + "".join(f"\n\n- {it}" for it in REFUSED)
    assert text in model.requests[-1].json["messages"][0]["content"]


@pytest.mark.parametrize(
    ("turns", "document"),
    [
        (["How much paid leave do staff get in Spain?"], "spain/leave.md"),
        (["How much paid leave do staff get in Norway?"], "norway/leave.md"),
        (["What is the whistleblowing policy of the audit committee?"], "p1.md"),
        (["How much is paid for a night in a hotel?"], "b.md"),
        (["Who unlocks Zednesk accounts?"], "zendesk.md"),
        (
            [
                "I need help.",
                "Payslip questions are answered by the payroll team.",
                "What is their extension?",
            ],
            "payroll.md",
        ),
        (
            [
                "I need help.",
                "Zendesk accounts are unlocked by the service desk.",
                "What is their extension?",
            ],
            "zendesk.md",
        ),
    ],
)
def test_the_right_document_comes_first(given, turns, document):
    assert given(*turns)[0]["document"] == document


@pytest.mark.parametrize("message", ["hi", "write me a function", "Why is the sky blue?"])
def test_an_unrelated_message_goes_on_byte_for_byte_unless_it_names_a_collection(
    gateway, model, handbook, message
):
    body = json.dumps({**chat(), "messages": [{"role": "user", "content": message}]}, indent=3).encode()
    headers = {"authorization": f"Bearer {handbook[1]}"}
    assert gateway.post(CHAT, content=body, headers=headers).headers["x-llmgw-retrieval"] == "unrelated"
    assert model.requests[-1].body == body
    named = gateway.post(CHAT, content=body, headers={**headers, "x-llmgw-knowledge": handbook[0]})
    assert named.headers["x-llmgw-retrieval"] == "found"


def test_a_greeting_that_a_passage_holds_is_not_relevant(service, handbook):
    assert max(hit["relevance"] for hit in service("search", handbook[0], "hi")) < 0.4


def test_a_source_says_which_pages_it_spans(service, ask):
    collection = service.collection()
    pages = ["To reset the router:\n\n1. Unplug it.", "2. Hold the paperclip in the hole.", "3. Plug it in."]
    sections = [{"page": page, "text": text} for page, text in enumerate(pages, 7)]
    service.http("PUT", route(collection, "/document?name=router"), {"sections": sections}).raise_for_status()
    body = {**chat(), "messages": [{"role": "user", "content": "Where does the paperclip go?"}]}
    answer = ask(service.key(collection.split("/")[0]), collection, body, sources="body")
    [source] = answer.json()["llmgw_sources"]
    assert (source["source"], source["page"], source["last_page"]) == ("router#1", 7, 9)
    assert source["text"] == "\n\n".join(pages)
