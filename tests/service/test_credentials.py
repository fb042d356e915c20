"""Keys that expire, named admin keys, and where the service's own secrets come from."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import httpx
import pytest

from harness import Reply, wait_for, wire
from harness.kb import ADMIN_KEY, GATEWAY_SECRET, PROGRAM, Kb, count_words, route, write_files
from harness.postgres import Postgres

DAY = 86_400
NEW_KEY = "the-new-admin-key-of-the-tests"


def status(kb, key):
    return kb.http("GET", "/v1/me", key=key).status_code


def expire(kb, key):
    kb("key", "set", key, "--expires", "1ms")


def revoke(kb, key):
    kb("key", "revoke", key)


ENDINGS = pytest.mark.parametrize(("end", "says"), [(expire, "has expired"), (revoke, "revoked")])


@contextmanager
def waiting(kb, key, method, path, body):
    """A request that has been let in, and has yet to send its body. Gives the function that ends it."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"authorization": f"Bearer {key}", "content-length": len(content), "expect": "100-continue"}
    with wire.connect(kb.port) as connection:
        connection.sendall(wire.head(path, headers).replace(b"POST", method.encode(), 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 100")

        def finish():
            # For its first quarter of a second, a request uses the catalog that let it in.
            time.sleep(0.3)
            connection.sendall(content)
            code, _, answer = wire.read_answer(connection)
            return code, answer.decode()

        yield finish


def test_a_lifetime_is_shown_kept_and_changed(remote):
    for lifetime, seconds in [("30d", 30 * DAY), ("12h", DAY / 2), ("1h 30m", 5400), ("2w", 14 * DAY)]:
        before = time.time()
        made = remote("key", "create", "acme", "--expires", lifetime)
        assert before <= made["expires"] - seconds <= time.time() + 1
    remote.restart()
    key = made.pop("key")
    assert remote.http("GET", "/v1/me", key=key).json()["key"] == made
    shown = datetime.fromtimestamp(made["expires"], UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    assert shown in remote.run("key", "list").stdout
    assert remote("key", "set", key, "--label", "bot")["expires"] == made["expires"]
    assert "expires" not in remote("key", "set", key, "--expires", "never")


def test_a_bad_lifetime_or_holder_makes_no_key(remote):
    for lifetime in ("", "30", "0s", "-3d", "3d ago", "soon", "9999y", "2030-01-01"):
        assert "such as 30d" in remote.refusal("key", "create", "acme", f"--expires={lifetime}")
    for body in ({"admin": ""}, {"admin": "a\nb"}, {"admin": "a:b"}, {"admin": "ops", "scope": "acme"}):
        assert remote.http("POST", "/v1/keys", body).status_code == 400
    assert remote("key", "list") == []


def test_an_expired_key_is_refused_on_every_route(remote):
    key = remote.key("acme", "--write", "--expires", "3s")
    end = remote("key", "list")[0]["expires"]
    with waiting(remote, key, "POST", "/v1/resolve", {}) as finish:
        time.sleep(max(0, end - time.time()))
        code, answer = finish()
    assert (code, "has expired" in answer) == (401, True)

    paths = remote.http("GET", "/openapi.json").json()["paths"]
    calls = [(method, path) for path, methods in paths.items() for method in methods if "/v1/" in path]
    assert len(calls) > 30
    for method, path in [*calls, ("post", "/mcp")]:
        refused = remote.http(method.upper(), path, {}, key)
        assert (refused.status_code, "has expired" in refused.text) == (401, True), (method, path)
        assert refused.json()["error"]["code"] == "invalid_api_key"
    assert "(expired)" in remote.run("key", "list").stdout
    assert remote.http("GET", route("acme/docs", "/readers")).json()["keys"] == []
    [listed] = remote("key", "list")
    assert remote.http("GET", "/v1/reach", params={"key_id": listed["id"]}).status_code == 400
    remote("key", "set", key, "--expires", "1d")
    assert status(remote, key) == 200


@ENDINGS
def test_a_request_that_waited_does_not_outlast_its_key(remote, end, says):
    remote.put("acme/docs", "a", "Text.")
    key = remote.key("--admin", "ops")
    requests = [
        ("POST", "/v1/keys", {"admin": "another"}),
        ("POST", "/v1/scopes", {"path": "globex"}),
        ("POST", "/v1/apply", {"scopes": ["acme", "globex"]}),
        ("POST", "/v1/import", {"catalog": {"format": 1, "records": []}}),
        ("POST", "/v1/collections", {"path": "acme/new", "model": "words"}),
        ("POST", "/v1/query", {"collections": ["docs"], "question": "text"}),
        ("POST", "/v1/embeddings", {"model": "words", "input": ["text"]}),
        ("PUT", route("acme/docs", "/file?name=b.txt"), b"More text."),
    ]
    with ExitStack() as held:
        finishers = [held.enter_context(waiting(remote, key, *request)) for request in requests]
        end(remote, key)
        for request, finish in zip(requests, finishers, strict=True):
            code, answer = finish()
            assert (code, says in answer) == (401, True), (request, answer)
    assert (len(remote("scope", "list")), remote.names("acme/docs")) == (1, ["a"])


@ENDINGS
def test_a_search_that_waited_for_its_embedding_does_not_outlast_its_key(remote, server, end, says):
    remote.put("acme/docs", "a", "Text.")
    key = remote.key("acme")

    def end_it_meanwhile(request):
        end(remote, key)
        time.sleep(0.3)
        return count_words(request)

    server.respond = end_it_meanwhile
    assert says in remote.refusal("search", "docs", "text", key=key)


def test_an_export_stops_when_its_key_is_revoked(remote):
    # More than the sockets' buffers hold, so that the service has to wait for the reader.
    for name in range(100):
        sections = [{"text": f"Part {n}."} for n in range(200)]
        remote.http("PUT", route("acme/docs", f"/document?name={name}"), {"sections": sections})
    key = remote.key("--admin", "ops")
    headers = {"authorization": f"Bearer {key}"}
    with httpx.stream(
        "GET", f"{remote.url}/v1/export", headers=headers, trust_env=False, timeout=120
    ) as export:
        revoke(remote, key)
        time.sleep(0.3)
        *_, last = export.iter_lines()
    assert "revoked" in json.loads(last)["failed"]["cause"]


@ENDINGS
def test_a_named_admin_key_administers_until_it_ends(remote, end, says):
    made = remote("key", "create", "--admin", "ops", "--expires", "12h")
    key = made.pop("key")
    assert (made["admin"], remote("key", "list", key=key)) == ("ops", [made])
    remote("scope", "add", "globex", key=key)
    remote.put("acme/docs", "a", "Text.", key).raise_for_status()
    assert remote.found("docs", "text", key=key) == ["a"]
    mine, theirs = (remote.http("GET", "/v1/me", key=it).json() for it in (key, ADMIN_KEY))
    assert mine == {**theirs, "admin_key": made}
    assert "always writes" in remote.refusal("key", "set", key, "--write", "false")
    assert "no default" in remote.refusal("default", "set", f"key:{key}", "docs")
    assert "admin key" in remote.refusal("key", "create", "--admin", "me", key=remote.key("acme", "--write"))
    assert key not in remote.http("GET", "/v1/export").text + remote.log()
    end(remote, key)
    assert says in remote.refusal("scope", "list", key=key)


def test_a_named_admin_key_has_the_administrators_room(remote):
    remote.restart("--memory", "16MiB")
    large = json.dumps({"collections": ["docs"], "question": "text"}).encode() + b" " * (900 << 10)
    tenant, admin = remote.key("acme"), remote.key("--admin", "ops")
    with waiting(remote, tenant, "POST", "/v1/query", large):
        answers = [remote.http("POST", "/v1/query", key=key, content=large) for key in (tenant, admin)]
    assert [it.status_code for it in answers] == [503, 200]


def test_a_named_admin_key_is_shown_the_detail_of_a_failure(remote, server):
    remote.put("acme/docs", "a", "Text.")
    keys = [remote.key("acme"), remote.key("--admin", "ops")]
    server.respond = lambda _: Reply({"error": "the cause"}, status=400)
    told = [remote.refusal("search", "docs", "text", key=key) for key in keys]
    assert ["the cause" in it for it in told] == [False, True]


def test_a_named_admin_key_is_shown_why_the_store_is_away(tmp_path, server):
    with (
        Postgres() as postgres,
        Kb(tmp_path, "--embeddings-url", server.url, database=postgres.url("postgres")) as kb,
    ):
        keys = [kb.key("--user", "u1"), kb.key("--admin", "ops")]
        assert status(kb, keys[1]) == 200
        postgres.stop()
        tenant, admin = (kb.http("GET", "/v1/me", key=key).json()["error"]["message"] for key in keys)
        assert tenant == "the store is unavailable"
        assert admin.startswith(f"{tenant}: ")


def test_a_backup_carries_expiry_and_admin_keys_in_a_format_that_older_releases_refuse(
    remote, server, tmp_path
):
    admin, expired = remote.key("--admin", "ops", "--expires", "30d"), remote.key("acme", "--expires", "1ms")
    backup = tmp_path / "backup.jsonl"
    remote("export", backup, key=admin)
    assert json.loads(backup.read_text().splitlines()[0])["catalog"]["format"] == 2
    with Kb(tmp_path / "target", "--embeddings-url", server.url) as target:
        importer = target.key("--admin", "restorer")
        for _ in range(2):
            target("import", backup, key=importer)
        kept = [it for it in target("key", "list", key=admin) if it.get("admin") != "restorer"]
        assert kept == remote("key", "list")
        assert "has expired" in target.refusal("collection", "list", key=expired)


def test_the_previous_secrets_are_accepted_in_their_own_roles(tmp_path):
    env = {
        "LLMGW_KB_ADMIN_KEY_PREVIOUS": "an-old-admin-key\n",
        "LLMGW_KB_GATEWAY_SECRET_PREVIOUS": "an-old-secret",
    }
    with Kb(tmp_path, env=env) as kb:
        kb("scope", "add", "acme", key="an-old-admin-key")
        kb("binding", "add", "acme", "--subject", "u1")
        tokens = (ADMIN_KEY, "an-old-admin-key", GATEWAY_SECRET, "an-old-secret")
        asserted = [kb.http("POST", "/v1/resolve", {"identity": {"subject": "u1"}}, it) for it in tokens]
        assert [it.status_code for it in asserted] == [401, 401, 200, 200]
        assert [kb.http("GET", "/v1/keys", key=it).status_code for it in tokens] == [200, 200, 403, 403]


def test_a_file_of_secrets_that_goes_bad_keeps_its_last_good_value(tmp_path):
    file = write_files(tmp_path, {"admin": f"\ufeff# since last spring\r\n\r\n {ADMIN_KEY} \r\n"}) / "admin"
    with Kb(tmp_path, env={"LLMGW_KB_ADMIN_KEY": "", "LLMGW_KB_ADMIN_KEY_FILE": str(file)}) as kb:
        assert (status(kb, ADMIN_KEY), status(kb, "# since last spring")) == (200, 401)
        for spoil, cause in [
            (lambda: file.write_text("\n"), "it is empty"),
            (file.unlink, "No such file"),
            (lambda: file.write_text(f"{NEW_KEY}\n{GATEWAY_SECRET}\n"), "must not be the admin key"),
        ]:
            spoil()
            wait_for(lambda cause=cause: cause in kb.log(), cause)
            assert (status(kb, ADMIN_KEY), status(kb, NEW_KEY)) == (200, 401)
        with waiting(kb, ADMIN_KEY, "POST", "/v1/keys", {"admin": "late"}) as finish:
            file.write_text(NEW_KEY)
            wait_for(lambda: status(kb, NEW_KEY) == 200, "the new key")
            assert finish()[0] == 401
        assert kb.log().count("last good value") == 3
        assert not any(secret in kb.log() for secret in (ADMIN_KEY, NEW_KEY, GATEWAY_SECRET))


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"ADMIN_KEY_PREVIOUS": "a"}, "set LLMGW_KB_ADMIN_KEY"),
        ({"ADMIN_KEY_FILE": "missing"}, "LLMGW_KB_ADMIN_KEY_FILE: missing: No such file"),
        ({"ADMIN_KEY_FILE": "."}, "not a regular file"),
        ({"ADMIN_KEY": "a", "GATEWAY_SECRET_FILE": "empty"}, "SECRET_FILE: empty: it is empty"),
        ({"ADMIN_KEY": "a", "GATEWAY_SECRET": "a"}, "must not be the admin key"),
        (
            {"ADMIN_KEY": "a", "ADMIN_KEY_PREVIOUS": "b", "GATEWAY_SECRET_PREVIOUS": "b"},
            "must not be the admin",
        ),
    ],
)
def test_a_bad_secret_stops_the_start(tmp_path, env, cause):
    (tmp_path / "empty").touch()
    env = {f"LLMGW_KB_{name}": value for name, value in env.items()}
    command = [PROGRAM, "serve", "--data", "data", "--listen", "127.0.0.1:0"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
