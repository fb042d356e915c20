"""How large the module is, and how large its memory grows."""

import json
import sys
import tomllib

import pytest

from bench.filter.memory import module_bytes
from harness import wire
from harness.envoy import ROOT, WASM
from harness.gateway import CHAT, Servers, chat, padded

BODY_BYTES = 6 << 20


def test_the_module_is_under_550_kb() -> None:
    assert WASM.stat().st_size < 550_000


def test_the_benchmarks_filters_are_built_as_ours_is() -> None:
    ours, theirs = (tomllib.loads((ROOT / f).read_text()) for f in ("Cargo.toml", "bench/rust/Cargo.toml"))
    assert theirs["profile"]["wasm"] == ours["profile"]["wasm"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("placement", ["system", "question"])
def test_the_module_holds_one_copy_of_a_body(servers: Servers, placement: str) -> None:
    text = "A line of text.\n" * (BODY_BYTES // 17)
    long_history, long_question = chat(), chat(text)
    long_history["messages"].insert(0, {"role": "system", "content": text})
    limit, model = 2 * BODY_BYTES, {"context_length": BODY_BYTES * 9 // 10}
    plugin = {"placement": placement, "max_body_bytes": limit, "models": {"m": model}}
    with servers.gateway(plugin, buffer_limit=limit) as gateway:
        gateway.ask()
        pid = gateway.envoy._process.pid
        before = module_bytes(pid)
        for request in (long_history, long_question):
            body = json.dumps(request).encode()
            chunks = (body[at : at + 50_000] for at in range(0, len(body), 50_000))
            for content in (body, chunks):
                assert gateway.ask(content).headers["x-llmgw-retrieval"] == "found"
                assert 0.9 < (module_bytes(pid) - before) / BODY_BYTES < 1.1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_more_open_uploads_than_the_vm_could_hold_are_all_answered(servers: Servers) -> None:
    body, limit = padded(15 << 20), 16 << 20
    with servers.gateway({"max_body_bytes": limit}, buffer_limit=limit) as gateway:
        head = wire.head(CHAT, gateway.headers(transfer_encoding="chunked"))
        request = head + wire.chunked([body])
        uploads = [wire.connect(gateway.envoy.port) for _ in range(75)]
        for upload in uploads:
            upload.sendall(request[:-99])
        gateway.assert_works()
        for upload in uploads:
            with upload:
                upload.sendall(request[-99:])
                assert wire.read_answer(upload)[1]["x-llmgw-retrieval"] == "found"
            assert gateway.model.requests.pop().body.endswith(body[body.index(b'{"role"') :])
        assert module_bytes(gateway.envoy._process.pid) < 100 << 20
