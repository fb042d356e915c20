"""llmgw as the model server's only lock, with the real service saying who is known."""

import signal
import time

import httpx

from harness import Envoy, Upstream, wait_for
from harness.envoy import mcp_route
from harness.gateway import CHAT, PLUGIN, chat
from harness.identity import ISSUER, bearer, jwt_authn
from harness.kb import GATEWAY_SECRET, Kb, count_words

LOCKED = {
    **PLUGIN,
    "retrieval": {"cluster": "kb", "secret_env": "GATEWAY"},
    "identity": {"jwt": {"payload_key": "user"}},
    "upstream": {"key_env": "MODEL_KEY"},
    "admit": "known",
}
ENV = {"GATEWAY": GATEWAY_SECRET, "MODEL_KEY": "sk-model"}


def test_known_callers_get_in_through_an_outage_and_no_others_ever(tmp_path, model):
    with Kb(tmp_path) as kb:
        org = kb.organisation()
        kb("binding", "add", org, "--group", "staff", "--issuer", ISSUER)
        key, personal, revoked, unused = (
            f"Bearer {kb.key(*holder)}" for holder in ([org], ["--user", "ann"], [org], [org])
        )
        known = [key, personal, bearer(sub="bob", groups=["staff"])]
        strangers = ["Bearer llmgw_x", bearer(sub="eve", groups=["guests"])]
        clusters = {"kb": kb.port, "embeddings": kb.port, "model": model.port}
        with Envoy(LOCKED, clusters, env=ENV, before=[jwt_authn()], workers=2) as envoy:

            def statuses(*tokens):
                found = set()
                for token in tokens:
                    for more in ({"x-llmgw-project": "wrong"}, {}, {"x-llmgw-knowledge": "none"}):
                        sent = {"headers": {"authorization": token, **more}, "json": chat(), "timeout": 120}
                        found.add(httpx.post(envoy.url + CHAT, trust_env=False, **sent).status_code)
                return found

            assert statuses(*strangers) == {401}
            assert model.started == []
            assert statuses(revoked) == {200}
            kb("key", "revoke", revoked.removeprefix("Bearer "))
            time.sleep(15)
            assert statuses(*known) == {200}
            seen_at = time.monotonic()
            wait_for(lambda: statuses(revoked) == {401}, "the revocation", pause=1)

            kb.stop(signal.SIGKILL)
            # Past the time in which the service would not be asked anyway.
            time.sleep(max(0, seen_at + 31 - time.monotonic()))
            assert statuses(*known) == {200}
            assert statuses(revoked) == {401}
            assert statuses(unused, *strangers) == {503}
        assert {request.headers["authorization"] for request in model.requests} == {"Bearer sk-model"}
        kb.start()


def test_a_key_that_expires_in_an_outage_is_let_in_no_longer(tmp_path, model):
    with Kb(tmp_path) as kb:
        org, clusters = kb.organisation(), {"kb": kb.port, "embeddings": kb.port, "model": model.port}
        with Envoy(LOCKED, clusters, env=ENV) as envoy:

            def status(key):
                sent = {"headers": {"x-llmgw-key": key}, "trust_env": False, "timeout": 120}
                return httpx.get(f"{envoy.url}/v1/models", **sent).status_code

            lasting, brief = kb.key(org), kb.key(org, "--expires", "10s")
            made_at = time.monotonic()
            assert (status(lasting), status(brief)) == (200, 200)
            kb.stop(signal.SIGKILL)
            time.sleep(max(0, made_at + 11 - time.monotonic()))
            assert (status(lasting), status(brief)) == (200, 401)
        kb.start()


def test_mcp_searches_as_the_user_beside_a_key(tmp_path, model):
    with Upstream(count_words) as embedder, Kb(tmp_path, "--embeddings-url", embedder.url) as kb:
        kb("model", "add", "words")
        drive = kb.collection(
            model="words", **{"hr/pay.md": "The bonus is 900.", "all.md": "The bonus is due."}
        )
        kb("restrict", drive, "hr/", "group:hr")
        key = kb.key(drive.partition("/")[0])
        params = {"name": "search", "arguments": {"query": "the bonus", "collections": [drive]}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        clusters = {"kb": kb.port, "embeddings": kb.port, "model": model.port}
        with Envoy(LOCKED, clusters, env=ENV, before=[jwt_authn()], routes=[mcp_route()]) as envoy:
            for groups in (None, ["it"], ["hr"]):
                user = {"authorization": bearer(sub="ann", groups=groups)} if groups else {}
                sent = {"headers": {"x-llmgw-key": key, **user}, "json": call, "timeout": 120}
                found = httpx.post(f"{envoy.url}/v1/llmgw/mcp", trust_env=False, **sent).text
                assert ("is due" in found, "is 900" in found) == (True, groups == ["hr"]), found
