"""llmgw as the model server's only lock, with the real service saying who is known."""

import signal
import time

import httpx

from harness import Envoy, wait_for
from harness.gateway import CHAT, PLUGIN, chat
from harness.identity import ISSUER, bearer, jwt_authn
from harness.kb import GATEWAY_SECRET, Kb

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
