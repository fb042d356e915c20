"""Real clients, through the shipped envoy.yaml and the real service. `make test-clients` runs these."""

from pathlib import Path

import httpx
import pytest

from cache import ROOT
from harness import Reply, Upstream
from harness.answers import answer
from local_stack import Stack
from rig import TOKENS, URL_BASE, Rig


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    assert routes == [], "Run these with `make test-clients`, which leaves them no way out."


def respond(request):
    if request.method != "POST":
        return Reply({"data": [{"id": "m", "max_model_len": 131_072}]})
    return answer(request, TOKENS)


@pytest.fixture(scope="session")
def rigs(tmp_path_factory):
    """One for each placement."""
    with (
        Stack(tmp_path_factory.mktemp("system")) as system,
        Stack(tmp_path_factory.mktemp("question")) as question,
        Upstream(respond) as model,
        httpx.Client(trust_env=False, timeout=120) as client,
    ):

        def relay(request):
            passed = ("authorization", "accept", "content-type", "mcp-")
            headers = {name: value for name, value in request.headers.items() if name.startswith(passed)}
            url = system.kb_url + request.path
            reply = client.request(request.method, url, content=request.body, headers=headers)
            return Reply(reply.content, reply.status_code)

        kb_port = system.start_kb()
        system.kb("ingest", "acme/handbook", ROOT / "demo/handbook", "--url-base", URL_BASE)
        key, rigs = system.kb("key", "create", "acme/support"), {}
        with Upstream(relay) as kb:
            for placement, stack in (("system", system), ("question", question)):
                config = stack.envoy_config(model.url, kb_port)
                config.point("kb", "127.0.0.1", kb.port)
                with config.plugin() as plugin:
                    plugin.update(placement=placement, timeout_ms=60_000)
                stack.start_envoy(config)
                rigs[placement] = Rig(stack.url, key, kb, model)
            yield rigs


@pytest.fixture
def placement():
    """For a test to parametrise."""
    return "system"


@pytest.fixture
def rig(rigs, placement):
    rigs[placement].kb.reset()
    rigs[placement].model.reset()
    return rigs[placement]
