"""The MCP server on the service itself. tests/clients has the official client."""

import json
import re
from urllib.parse import quote

import httpx
import jsonschema
import pytest

from harness.kb import GATEWAY_SECRET, route

PART_BYTES = 40 << 10


class Agent:
    def __init__(self, kb, key, **headers):
        self.url = f"{kb.url}/mcp"
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.headers |= {"authorization": f"Bearer {key}"} if key else {}

    def post(self, method="tools/list", **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return httpx.post(self.url, json=body, headers=self.headers, trust_env=False, timeout=60)

    def tools(self):
        return {tool["name"]: tool for tool in self.post().json()["result"]["tools"]}

    def call(self, name, **arguments):
        return self.post("tools/call", name=name, arguments=arguments).json()["result"]

    def output(self, name, **arguments):
        result = self.call(name, **arguments)
        assert not result["isError"], result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def refusal(self, name, **arguments):
        result = self.call(name, **arguments)
        assert result["isError"], result
        return result["content"][0]["text"]

    def search(self, query="leave"):
        return self.output("search", query=query)["results"]

    def titles(self):
        return sorted(result["title"] for result in self.search())


def put(kb, name, sections, **metadata):
    body = {"sections": sections, "metadata": metadata}
    kb.http("PUT", route("acme/docs", "/document"), body, params={"name": name}).raise_for_status()


@pytest.fixture
def key(remote):
    remote.put("acme/docs", "handbook", "Leave is 27 days.", land="de").raise_for_status()
    remote.collection(path="acme/Café", model="words", wiki="Leave needs a form.")
    remote("scope", "add", "globex")
    remote.collection(path="globex/plans", model="words", secret="Leave is 99 days.")
    return remote.key("acme")


def test_a_result_is_fetched_as_a_whole_document_with_its_headings(remote):
    sections = [
        {"headings": ["Leave"], "page": 1, "text": "For all staff."},
        {"headings": ["Leave", "Germany"], "page": 1, "text": "Thirty days"},
        {"headings": ["Leave", "Germany"], "page": 2, "text": "a year."},
        {"headings": ["Leave"], "page": 2, "text": "Ask first."},
    ]
    about = {"title": "Time off", "url": "https://wiki.example/leave", "date": "2026-03-01"}
    put(remote, "hr/é #1.pdf", sections, **about, salary="private")
    agent = Agent(remote, remote.key("acme"))
    found = agent.output("search", query="thirty days")
    best = found["results"][0]
    assert best.items() >= {**about, "page": 1}.items()
    assert "Thirty days" in best["text"]
    fetched = agent.output("fetch", id=best["id"])
    assert fetched["text"].split("\n\n") == [
        *("[Page 1]", "# Leave", "For all staff.", "## Germany", "Thirty days"),
        *("[Page 2]", "a year.", "# Leave", "Ask first."),
    ]
    assert [fetched[name] for name in ("id", "title", "url")] == [best["id"], "Time off", about["url"]]
    assert "private" not in str(fetched)
    for tool, output in (agent.tools()["search"], found), (agent.tools()["fetch"], fetched):
        jsonschema.validate(output, tool["outputSchema"])
        assert tool["annotations"]["readOnlyHint"]


@pytest.mark.parametrize("headings", [[], ["Log"]])
def test_a_long_document_comes_in_parts_from_the_one_that_holds_the_result(remote, headings):
    paragraphs = [f"Entry {n} was über {'calm and ' * 20}quiet." for n in range(700)]
    paragraphs[400] = "A zebra escaped."
    put(remote, "log", [{"headings": headings, "text": "\n\n".join(paragraphs)}])
    agent = Agent(remote, remote.key("acme"))
    held = agent.output("fetch", id=agent.search("zebra escaped")[0]["id"])
    assert "A zebra escaped." in held["text"]
    assert 1 < held["metadata"]["part"] < held["metadata"]["parts"]

    first, texts = held["metadata"]["first"], []
    onward = first
    while onward:
        part = agent.output("fetch", id=onward)
        notice, text = part["text"].split("\n\n", 1)
        onward = part["metadata"]["next"]
        assert re.findall(r'"(.*?)"', notice) == [it for it in (onward, first) if it]
        assert len(text.encode()) <= PART_BYTES
        texts.append(text)
    assert "\n\n".join(texts).split("\n\n") == [f"# {it}" for it in headings] + paragraphs
    for number in (0, len(texts) + 1):
        assert f"from 1 to {len(texts)}" in agent.refusal("fetch", id=f"{first[:-1]}{number}")


def test_search_looks_in_the_header_else_the_default_else_everything(remote, key):
    def looks_in(**headers):
        agent = Agent(remote, key, **headers)
        return agent.tools()["search"]["description"].rpartition(": ")[2], agent.titles()

    everything = ("acme/Café, acme/docs.", ["handbook", "wiki"])
    assert looks_in() == everything
    remote("default", "set", "acme", "none")
    assert looks_in() == everything
    remote("default", "set", "acme", "docs", "--when", "related")
    assert looks_in() == looks_in(x_llmgw_knowledge=",") == ("acme/docs.", ["handbook"])
    assert Agent(remote, key).search("write me a poem") != []
    assert looks_in(x_llmgw_knowledge="Caf%C3%A9") == ("acme/Café.", ["wiki"])
    assert looks_in(x_llmgw_knowledge="Caf%C3%A9 , docs") == everything
    assert looks_in(x_llmgw_knowledge="*", x_llmgw_knowledge_filter='{"land": "de"}')[1] == ["handbook"]

    bad_filter = Agent(remote, key, x_llmgw_knowledge_filter='{"a": {"$near": 1}}')
    assert "$near" in bad_filter.refusal("search", query="leave")
    foreign = Agent(remote, key, x_llmgw_knowledge="globex/plans")
    assert foreign.post().json()["error"]["message"] == 'no collection "globex/plans"'
    assert foreign.refusal("search", query="leave") == 'no collection "globex/plans"'


def test_an_unreadable_id_is_answered_as_a_missing_one(remote, key):
    ours, theirs = Agent(remote, key), Agent(remote, remote.key("globex"))
    [secret], own = theirs.search(), ours.search()[0]["id"]
    collection = own.partition("/")[0]
    assert secret["url"] == f"/v1/llmgw/passage?collection={secret['id'].split('/')[0]}&document=secret&ord=0"
    assert theirs.output("fetch", id=secret["id"])["text"] == "Leave is 99 days."
    ids = [secret["id"], secret["id"].replace("#0", "#part-9"), "col_none/secret#0", f"{collection}/gone#0"]
    ids += [f"{own}9", "", "/", "#", f"{collection}/\0#0", f"{collection}/{'x' * 5000}#0"]
    ids += [own.replace("#0", f"#{2**32 - 1}")]
    assert len({ours.refusal("fetch", id=it) for it in ids}) == 1


def test_a_personal_key_reads_from_its_project(remote, key):
    remote("scope", "add", "acme/team/desk")
    remote("member", "add", "acme/team/desk", "ada")
    personal = remote.key("--user", "ada")
    assert Agent(remote, personal, x_llmgw_project="acme%2Fteam/desk").titles() == ["handbook", "wiki"]
    assert "needs X-Llmgw-Project" in Agent(remote, personal).refusal("search", query="leave")
    assert Agent(remote, personal, x_llmgw_project="globex").post().status_code == 403


def test_an_identity_is_believed_only_beside_the_gateway_secret(remote, key):
    remote("binding", "add", "globex", "--group", "staff")
    identity = quote(json.dumps({"subject": "zoë", "groups": ["staff"]}))
    agent = Agent(remote, GATEWAY_SECRET, x_llmgw_identity=identity)
    assert agent.output("fetch", id=agent.search()[0]["id"])["text"] == "Leave is 99 days."
    for token, claimed, status, code in [
        (key, identity, 401, "untrusted_gateway"),
        ("a-guess", identity, 401, "untrusted_gateway"),
        (None, identity, 401, "invalid_api_key"),
        (GATEWAY_SECRET, quote('{"subject": "stranger"}'), 403, "not_a_member"),
        (GATEWAY_SECRET, "staff", 400, None),
    ]:
        refused = Agent(remote, token, x_llmgw_identity=claimed).post()
        assert (refused.status_code, refused.json()["error"]["code"]) == (status, code)
    listed = httpx.get(f"{remote.url}/v1/collections", headers=agent.headers, trust_env=False).json()
    assert {it["path"].split("/")[0] for it in listed} == {"globex"}
    assert remote.http("GET", "/v1/collections", key=GATEWAY_SECRET).status_code == 401


def test_a_request_without_a_good_key_is_challenged(remote, key):
    assert Agent(remote, key).post().status_code == 200
    remote("key", "revoke", key)
    for token in (None, key, GATEWAY_SECRET):
        refused = Agent(remote, token).post()
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, 'Bearer realm="llmgw"')


def test_any_host_is_served_but_no_foreign_origin(remote, key):
    def status(**headers):
        return Agent(remote, key, host="llm.example", **headers).post().status_code

    assert [status(), status(origin="https://llm.example")] == [200, 200]
    assert {status(origin=it) for it in ("https://other.example", "https://llm.example:8", "null")} == {403}


def test_bad_requests_say_why(remote, key):
    agent = Agent(remote, key)
    assert "missing field `query`" in agent.refusal("search", question="leave")
    assert "empty" in agent.refusal("search", query=" ")
    assert "id: invalid type" in agent.refusal("fetch", id=7)
    assert agent.post("tools/call", name="delete").json()["error"]["code"] == -32602
    with httpx.Client(headers={**agent.headers, "content-type": "application/json"}, trust_env=False) as http:
        for too_long in (b" " * 200_000, iter([b" " * 100_000] * 2)):
            assert http.post(agent.url, content=too_long).status_code == 413
        assert http.post(agent.url, content=b"{").is_client_error
        assert [http.request(it, agent.url).status_code for it in ("GET", "DELETE")] == [405, 405]


def test_no_query_or_key_is_logged(remote, key):
    remote.restart("--log-level", "trace")
    agent, query = Agent(remote, key), "zebra-crossing"
    agent.search(query)
    agent.refusal("search", query=[query])
    agent.refusal("fetch", id=query)
    agent.post("tools/call", name="search", arguments=query)
    agent.post("tools/call", name="unknown", arguments={"query": query})
    assert "/mcp" in remote.log()
    assert "peer_info" not in remote.log()
    assert [it for it in (query, key) if it in remote.log()] == []
