"""From a file to the citation that a person sees, and which collections a search reads."""

import pytest

from harness.gateway import chat
from harness.kb import write_files

FILES = {
    "hr/leave policy.md": "---\ntitle: Annual leave\nlastmod: 2024-03-01T09:00:00Z\n---\nLeave is 20 days.",
    "own.md": "---\nurl: https://wiki.example/own\n---\nLeave carries over.",
    "bad.md": "---\nurl: 'javascript:alert(1)'\ndate: soon\n---\nLeave is paid.",
    "faq.jsonl": '{"id": 7, "title": "Sick leave", "updated_at": 1709251200000, "text": "Tell your lead."}',
}


def sources(response):
    return {it["document"]: (it["title"], it["url"], it["date"]) for it in response.json()["llmgw_sources"]}


def test_a_source_has_the_title_address_and_date_of_its_file(service, ask, gateway, model, tmp_path):
    collection = service.collection()
    key, folder = service.key(collection.split("/")[0]), write_files(tmp_path, FILES)
    service("ingest", collection, folder)
    assert sources(ask(key, "docs", sources="body"))["bad.md"] == ("bad.md", None, None)

    assert "http://" in service.refusal("ingest", collection, folder, "--url-base", "drive.example")
    assert service("ingest", collection, folder, "--url-base", "https://drive.example/x")["embedded"] == 0
    response = ask(key, "docs", sources="body")
    assert sources(response) == {
        "hr/leave policy.md": ("Annual leave", "https://drive.example/x/hr/leave%20policy.md", "2024-03-01"),
        "own.md": ("own.md", "https://wiki.example/own", None),
        "bad.md": ("bad.md", "https://drive.example/x/bad.md", None),
        "faq.jsonl/7": ("Sick leave", "https://drive.example/x/faq.jsonl", "2024-03-01"),
    }
    assert (
        "] hr/leave policy.md (Annual leave, 2024-03-01)\n"
        in model.requests[-1].json["messages"][0]["content"]
    )
    for source in response.json()["llmgw_sources"]:
        found = gateway.get(
            "/v1/llmgw/passage", params={"source": source["source"]}, headers={"x-llmgw-key": key}
        )
        assert found.json() == source and source["collection_name"] == "docs"


@pytest.fixture(scope="module")
def org(service):
    org = service.organisation("hr", "it", "it/desk")
    for path in ("hr/people", "it/systems", "it/desk/notes"):
        service.collection(path=f"{org}/{path}", **{"README.md": f"Leave in {path}."})
    return org


def test_a_star_searches_all_that_the_caller_may_read_and_no_more(service, ask, model, org):
    def searched(key, **headers):
        found = ask(key, "*", sources="body", **headers).json().get("llmgw_sources", [])
        return sorted(source["collection_name"] for source in found)

    assert searched(service.key(f"{org}/hr")) == ["people"]
    assert searched(service.key(f"{org}/it/desk")) == ["notes", "systems"]
    starred = model.requests[-1].json["cache_salt"]
    ask(service.key(f"{org}/it/desk"), "systems,notes")
    assert model.requests[-1].json["cache_salt"] == starred

    service("member", "add", f"{org}/it/desk", "ada")
    personal = service.key("--user", "ada")
    assert searched(personal, project=f"{org}/it/desk") == ["notes", "systems"]
    assert "X-Llmgw-Project" in ask(personal, "*").json()["error"]["message"]


def test_a_star_has_no_limit_and_is_no_error_with_nothing_to_read(service, ask, model):
    org = service.organisation()
    key = service.key(org)
    assert ask(key, "*").status_code == 200
    assert model.requests[-1].json == chat()
    for n in range(40):
        service.collection(path=f"{org}/c{n}", **({"last": "Leave is 20 days."} if n == 39 else {}))
    assert ask(key, "*").headers["x-llmgw-sources"] == "last#0"


def test_a_source_never_opens_another_collections_file_of_the_same_name(service, ask, gateway, org):
    key = service.key(f"{org}/it/desk")
    response = ask(key, "*", sources="body")
    assert response.headers["x-llmgw-sources"] == "README.md#0,README.md#0"

    def follow(**params):
        params["source"] = "README.md#0"
        return gateway.get("/v1/llmgw/passage", params=params, headers={"x-llmgw-key": key}).json()

    collections = response.headers["x-llmgw-source-collections"].split(",")
    assert [follow(collection=it) for it in collections] == response.json()["llmgw_sources"]
    assert follow()["error"]["code"] == "ambiguous_collection"
