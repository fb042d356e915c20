"""Chromium, the real service with its embedding model, and Envoy as shipped. Chat and rerank are scripted."""

import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import tool
from driving import Console, models
from envoy_config import EnvoyConfig
from harness import Upstream
from harness.envoy import ROOT
from harness.kb import MODEL, Kb, route
from local_stack import Stack, free_port

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def model_server():
    with Upstream(models) as server:
        yield server


@pytest.fixture(scope="session")
def kb(tmp_path_factory, model_server):
    """The acme and globex trees are shared, so a test that changes anything makes an organisation."""
    folder, model_url = tmp_path_factory.mktemp("console"), f"{model_server.url}/v1"
    with ExitStack() as servers:
        # The service must be told the gateway's port before Envoy can be told the service's.
        with socket.create_server(("127.0.0.1", 0)) as held:
            port = held.getsockname()[1]
            flags = ("--gateway-url", f"http://127.0.0.1:{port}", "--rerank-url", model_url)
            kb = servers.enter_context(Kb(folder / "kb", *flags))
            admin_port = free_port()
        stack = servers.enter_context(Stack(folder / "envoy"))
        stack.admin_url = f"http://127.0.0.1:{admin_port}"
        stack.start_envoy(EnvoyConfig(port=port, admin_port=admin_port, kb_port=kb.port, chat_url=model_url))
        furnish(kb)
        yield kb
        stack.check()


def furnish(kb):
    kb("model", "add", MODEL)
    for place in ("acme/support/helpdesk", "acme/sales", "globex"):
        kb("scope", "add", place)
    kb("ingest", kb.collection(path="acme/handbook"), ROOT / "demo/handbook")
    kb.collection("--threshold", "0.3", path="acme/support/tickets", lunch="The canteen serves soup.")
    section = {"headings": ["Printers", "Jams"], "page": 7, "text": "Open tray two to clear a paper jam."}
    manual = {"sections": [section], "metadata": {"year": 2024}}
    kb.http("PUT", route("acme/support/tickets", "/document?name=manual.pdf"), manual).raise_for_status()
    kb.collection(path="globex/plans", merger="Globex staff get 99 days of paid holiday.")
    kb("default", "set", "acme", "handbook")
    kb("member", "add", "acme/support/helpdesk", "ada")
    kb("binding", "add", "acme/support", "--group", "support-staff")


@pytest.fixture(scope="session")
def key(kb):
    return kb.key("acme/support", "--label", "Helpdesk bot")


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool.chromium())


@pytest.fixture
def console(browser, kb):
    """Fails the test on any script error, violation of the policy, or request to another host."""
    faults, urls = [], []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda it: it.type == "error" and faults.append(it.text))
        page.on("request", lambda request: urls.append(request.url))
        console = Console(page, kb)
        console.faults = faults
        yield console
    # Chromium also logs each refusal by the API, which tests provoke.
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []
    ours = (kb.url, console.kb.url, kb.http("GET", "/v1/me").json()["gateway_url"])
    assert {urlsplit(url).netloc for url in urls} <= {urlsplit(url).netloc for url in ours}
