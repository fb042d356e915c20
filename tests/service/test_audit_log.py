"""The audit log: who was given, changed or refused what."""

import json
import stat

import httpx
import pytest

from harness import wait_for
from harness.kb import ADMIN_KEY, GATEWAY_SECRET, Kb, route

DOCS, QUESTION, TEXT = "acme/docs", "zanzibar holidays", "Holidays are spent in Quetzaltenango."


class Log:
    def __init__(self, kb, file):
        self.kb, self.file, self._asked = kb, file, 0

    def of(self, method, path, key, body=None, **more):
        """The events of one request, without their time and id."""
        self._asked += 1
        headers = {"authorization": f"Bearer {key}", "x-request-id": f"request-{self._asked}"}
        response = httpx.request(
            method, self.kb.url + path, json=body, headers=headers, trust_env=False, **more
        )
        assert response.headers["x-request-id"] == headers["x-request-id"]
        events = [it for it in self.all() if it.pop("request_id", "") == headers["x-request-id"]]
        assert all(event.pop("time").endswith("Z") for event in events)
        return events

    def all(self):
        """Lines are written in order, so all earlier ones are there once a later one is."""
        last = self.kb.http("GET", "/v1/me", key="").headers["x-request-id"]
        wait_for(lambda: self.file.exists() and last in self.file.read_text(), "the audit log")
        return [json.loads(line) for line in self.file.read_text().splitlines()]


@pytest.fixture
def log(remote, tmp_path):
    remote.restart("--audit-log", tmp_path / "audit.jsonl")
    remote.put(DOCS, "leave", TEXT).raise_for_status()
    return Log(remote, tmp_path / "audit.jsonl")


def tool(name, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


def test_every_route_that_gives_text_names_the_caller_and_the_documents(log, remote):
    key, question = remote("key", "create", "acme"), {"collections": [DOCS], "question": QUESTION}
    for method, path, body in [
        ("POST", "/v1/query", question),
        ("POST", "/v1/context", question),
        ("POST", "/v1/explain", {"query": question}),
        ("POST", "/v1/passage", {"selection": {}, "document": "leave", "ord": 0}),
        ("GET", route(DOCS, "/document?name=leave"), None),
        ("POST", "/mcp", tool("search", query=QUESTION)),
        ("POST", "/mcp", tool("fetch", id="docs/leave")),
    ]:
        (event,) = log.of(method, path, key["key"], body)
        assert event.pop("route").startswith(f"{method} {path[:8]}")
        assert event == {
            "event": "given",
            "caller": key["id"],
            "documents": [{"collection": DOCS, "document": "leave"}],
        }
    (listed,) = log.of("GET", route(DOCS, "/documents"), key["key"])
    assert (listed["event"], listed["first"], listed["count"]) == ("listed", "leave", 1)
    written = log.file.read_text()
    assert not any(it in written for it in ("zanzibar", "Quetzal", key["key"], ADMIN_KEY, GATEWAY_SECRET))
    assert stat.S_IMODE(log.file.stat().st_mode) == 0o600


def test_changes_and_exports_say_who_and_what(log, remote):
    writer = remote("key", "create", "acme", "--write")
    restriction = {"collection": DOCS, "prefix": "hr/", "readers": ["group:hr"]}
    (changed,) = log.of("POST", "/v1/restrictions", ADMIN_KEY, restriction)
    assert (changed["caller"], changed["action"], changed["name"]) == ("admin", "add", '"hr/" in acme/docs')
    assert changed["record"]["readers"] == ["group:hr"]
    name, text = {"params": {"name": 'a"\n{'}}, {"sections": [{"text": TEXT}]}
    for method, event in (("PUT", "stored"), ("DELETE", "removed")):
        (line,) = log.of(method, route(DOCS, "/document"), writer["key"], text, **name)
        assert (line["event"], line["caller"], line["document"]) == (event, writer["id"], 'a"\n{')
    began, ended = log.of("GET", "/v1/export", ADMIN_KEY)
    assert (began["event"], ended["event"], ended["documents"]) == ("export_began", "export_ended", 1)
    assert log.of("POST", "/v1/apply?dry_run=true", ADMIN_KEY, {"restrictions": []}) == []


def test_refusals_say_who_and_why(log, remote):
    key = remote("key", "create", "acme")
    remote("restrict", DOCS, "leave", "group:hr")

    def refusal(*request):
        (event,) = log.of(*request)
        assert event["event"] == "refused"
        return event

    assert refusal("GET", "/v1/keys", key["key"])["reason"] == "forbidden"
    assert refusal("GET", route("globex/docs"), key["key"])["reason"] == "collection_not_found"
    hidden = refusal("POST", "/mcp", key["key"], tool("fetch", id="docs/leave"))
    assert (hidden["reason"], hidden["caller"], hidden["document"]) == ("restricted", key["id"], "leave")
    identity = {"identity": {"subject": "eve", "issuer": "idp"}}
    unbound = refusal("POST", "/v1/resolve", GATEWAY_SECRET, identity)
    assert (unbound["reason"], unbound["caller"], unbound["user"]) == ("not_a_member", "gateway", "eve")
    assert "user" not in refusal("POST", "/v1/resolve", key["key"], identity)

    (revoked,) = log.of("DELETE", f"/v1/keys/{key['id']}", ADMIN_KEY)
    assert refusal("GET", "/v1/me", key["key"])["fingerprint"] == revoked["record"]["fingerprint"]
    assert "hash" not in revoked["record"] and "fingerprint" not in refusal("GET", "/v1/me", ADMIN_KEY + "x")


def test_the_file_can_be_rotated_and_a_clean_stop_loses_nothing(log, remote):
    log.all()
    log.file.rename(log.file.with_suffix(".1"))
    for number in range(20):
        remote.put(DOCS, str(number), TEXT).raise_for_status()
    remote.stop()
    assert log.file.read_text().count('"stored"') == 20


def test_it_is_on_standard_output_unless_turned_off_and_a_bad_file_stops_the_start(remote, tmp_path):
    remote.put(DOCS, "leave", TEXT).raise_for_status()
    wait_for(lambda: '"event":"stored"' in remote.log(), "the audit log")
    remote.restart("--audit-log", "off")
    remote.put(DOCS, "leave", TEXT).raise_for_status()
    remote.stop()
    assert '"event"' not in remote.log()
    with pytest.raises(AssertionError, match="--audit-log"):
        Kb(tmp_path / "other", "--audit-log", tmp_path / "missing/audit.jsonl").start()
