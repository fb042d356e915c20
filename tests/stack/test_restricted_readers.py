"""Restricted documents, with real JWTs through a real Envoy."""

import json

import httpx
import pytest

from harness import Envoy, wait_for
from harness.gateway import CHAT, PLUGIN, chat
from harness.identity import bearer, jwt_authn
from harness.kb import GATEWAY_SECRET, route

MESH = {
    **PLUGIN,
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "embeddings": {"cluster": "kb"},
    "identity": {"jwt": {"payload_key": "user"}},
}
SECRET = "Directors get 45 days of leave."


@pytest.fixture(scope="module")
def mesh(clusters):
    with (
        Envoy(MESH, clusters, env={"GATEWAY": GATEWAY_SECRET}, before=[jwt_authn()]) as envoy,
        httpx.Client(base_url=envoy.url, trust_env=False, timeout=120) as client,
    ):
        yield client


class Drive:
    def __init__(self, service, mesh, model):
        self.org, self._mesh, self._model = service.organisation("hr"), mesh, model
        self.path = service.collection(path=f"{self.org}/drive", **{"leave": "Staff get 20 days of leave."})
        service.put(self.path, "hr/directors", SECRET).raise_for_status()
        service("binding", "add", self.org, "--group", f"{self.org}-staff")
        service("restrict", self.path, "hr/", "group:hr")

    def token(self, user, *groups):
        return {"authorization": bearer(sub=user, groups=[f"{self.org}-staff", *groups])}

    def ask(self, headers):
        """The documents that the model was given, and its cache salt."""
        response = self._mesh.post(CHAT, json=chat(), headers={"x-llmgw-knowledge": self.path, **headers})
        assert response.status_code == 200, response.text
        given = self._model.requests[-1].json
        documents = {source.rsplit("#")[0] for source in response.headers["x-llmgw-sources"].split(",")}
        assert (SECRET in json.dumps(given)) == any("directors" in name for name in documents)
        assert "view_" not in str(response.headers)
        return {name.replace("%2F", "/") for name in documents}, given["cache_salt"]


@pytest.fixture
def drive(service, mesh, model):
    return Drive(service, mesh, model)


def test_groups_decide_what_the_model_is_given_and_who_shares_its_cache(drive):
    ann, amy = drive.ask(drive.token("ann", "hr")), drive.ask(drive.token("amy", "hr", "chess"))
    bob, ben = drive.ask(drive.token("bob", "eng")), drive.ask(drive.token("hr"))
    assert (ann[0], bob[0]) == ({"leave", "hr/directors"}, {"leave"})
    assert ann == amy and bob == ben and ann[1] != bob[1]


def test_a_token_with_250_groups_is_read_whole(drive):
    groups = [f"{number:036}" for number in range(248)]
    assert "hr/directors" in drive.ask(drive.token("ann", *groups, "hr"))[0]


def test_a_restriction_holds_from_the_next_request_whatever_the_filter_remembers(drive, service):
    ann = drive.token("ann", "hr")
    before = drive.ask(ann)
    service("restrict", drive.path, "hr/", "user:amy")
    hidden = drive.ask(ann)
    service("restrict", drive.path, "hr/", "--lift")
    assert hidden[0] == {"leave"} and hidden[1] != before[1] and drive.ask(ann) == before


def test_a_documents_own_readers_get_a_salt_of_their_own(drive, service):
    body = {"sections": [{"text": "Bob is owed 3 days of leave."}], "readers": ["user:bob"]}
    service.http("PUT", route(drive.path, "/document"), body, params={"name": "bob"}).raise_for_status()
    bob, ben = drive.ask(drive.token("bob")), drive.ask(drive.token("ben"))
    assert (bob[0], ben[0]) == ({"leave", "bob"}, {"leave"}) and bob[1] != ben[1]


def test_a_hidden_source_opens_like_one_that_never_was(drive, mesh):
    def follow(document, token):
        query = {"collection": drive.path, "document": document, "ord": 0}
        response = mesh.get("/v1/llmgw/passage", params=query, headers=token)
        return response.status_code, response.text.replace(document, "")

    assert SECRET in follow("hr/directors", drive.token("ann", "hr"))[1]
    assert follow("hr/directors", drive.token("bob")) == follow("hr/nothing", drive.token("bob"))


def test_a_chat_ui_with_one_key_searches_as_each_user(drive, service):
    # The key itself reads more than some of the users, and less than others.
    service.collection(path=f"{drive.org}/hr/cases", case="Leave was refused.")
    ui = {"x-llmgw-key": service.key(f"{drive.org}/hr")}
    ann, bob = drive.token("ann", "hr"), drive.token("bob")
    assert drive.ask(ui)[0] == {"leave"}
    assert drive.ask(ui | ann) == drive.ask(ann) and drive.ask(ui | bob) == drive.ask(bob)
    everything = {"x-llmgw-knowledge": "*"}
    assert drive.ask(ui | everything)[0] == {"leave", "case"}
    assert drive.ask(ui | bob | everything)[0] == {"leave"}
    unbound = {"authorization": bearer(sub="guest", groups=["hr"])}
    assert drive.ask(ui | unbound)[0] == {"leave", "hr/directors"}


def test_the_audit_log_names_the_user_the_key_and_the_request(drive, service):
    key = service("key", "create", drive.org)
    drive.ask({"x-llmgw-key": key["key"], "x-request-id": drive.org, **drive.token("ann", "hr")})

    def given():
        lines = [
            json.loads(line)
            for line in service.log().splitlines()
            if line.endswith("}") and key["id"] in line
        ]
        return [line for line in lines if line["event"] == "given"]

    (line,) = wait_for(given, "the audit log")
    assert (line["caller"], line["user"], line["route"]) == (key["id"], "ann", "POST /v1/search")
    assert line["request_id"] == drive._model.requests[-1].headers["x-request-id"]
    assert {it["document"] for it in line["documents"]} == {"leave", "hr/directors"}
