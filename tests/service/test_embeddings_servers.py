"""Models on different servers, each with its own key."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from harness import Reply, Upstream, wait_for
from harness.kb import MODEL, Kb, count_words, inputs

KEYS = {"LLMGW_KB_EMBEDDINGS_KEY": "sk-default", "LLMGW_KB_EMBEDDINGS_KEY_EU_GPU": "sk-gpu"}
MAX_SEARCHES = 12


@pytest.fixture
def fleet(tmp_path, new_database):
    """Each server has a model and a collection of its name."""
    with Upstream(count_words) as default, Upstream(count_words) as gpu, Upstream(count_words) as keyless:
        flags = ["--embeddings-url", f"{default.url}/v1", "--max-searches", str(MAX_SEARCHES)]
        flags += ["--embeddings-server", f"eu-gpu={gpu.url}/v1,keyless={keyless.url}/v1"]
        with Kb(tmp_path, *flags, env=KEYS, database=new_database()) as kb:
            kb("scope", "add", "acme")
            for name, server in {"default": "", "gpu": "eu-gpu", "keyless": "keyless"}.items():
                kb("model", "add", name, "--server", server)
                kb.collection(path=f"acme/{name}", model=name, **{name: f"Leave on {name} is thirty days."})
            yield SimpleNamespace(kb=kb, default=default, gpu=gpu, keyless=keyless)


def query(kb, collection):
    return kb.http("POST", "/v1/query", {"collections": [collection], "question": "Leave?"})


def test_each_model_and_each_key_goes_to_its_own_server_beside_the_built_in_embedder(fleet, tmp_path):
    kb = fleet.kb
    kb("model", "add", MODEL, "--server", "built-in")
    kb.collection(path="acme/here", here="Leave here is twenty days.")
    assert sorted(kb.found("*", "How much leave?")) == ["default", "gpu", "here", "keyless"]
    for name, key in {"default": "Bearer sk-default", "gpu": "Bearer sk-gpu", "keyless": None}.items():
        calls = getattr(fleet, name).requests
        assert {(it.json["model"], it.headers["authorization"]) for it in calls} == {(name, key)}

    models = kb.http("POST", "/v1/resolve", {"collections": ["*"]}, kb.key("acme")).json()["models"]
    built_in = {model["name"]: model["built_in"] for model in models}
    assert built_in == {MODEL: True, "default": False, "gpu": False, "keyless": False}
    assert kb.http("POST", "/v1/embeddings", {"model": MODEL, "input": "x"}).status_code == 200
    elsewhere = kb.http("POST", "/v1/embeddings", {"model": "gpu", "input": "x"})
    assert elsewhere.status_code == 404 and "--embeddings-server eu-gpu" in elsewhere.text

    kb("export", tmp_path / "backup")
    backup = (tmp_path / "backup").read_text()
    assert '"server":"eu-gpu"' in backup and "sk-gpu" not in backup and fleet.gpu.url not in backup


def test_a_record_can_name_neither_an_address_nor_a_secret(fleet, tmp_path):
    kb = fleet.kb
    with Upstream(count_words) as other:
        for server in (f"{other.url}/v1", "LLMGW_KB_ADMIN_KEY", "EU-GPU"):
            for command in (("add", "new"), ("set", "gpu")):
                assert "it has built-in, eu-gpu, keyless" in kb.refusal("model", *command, "--server", server)
        for more in ({"url": other.url}, {"key_env": "LLMGW_KB_ADMIN_KEY"}):
            assert kb.http("POST", "/v1/models", {"name": "new", **more}).status_code == 400
        listed = "models: [{name: default}, {name: gpu, server: typo}, {name: keyless, server: keyless}]"
        (tmp_path / "kb.yaml").write_text(listed)
        assert 'gpu is on the server "typo"' in kb.refusal("apply", tmp_path / "kb.yaml", "--dry-run")

        fleet.gpu.respond = lambda _: Reply(status=307, headers={"location": f"{other.url}/v1/embeddings"})
        assert "the embeddings server eu-gpu answered 307" in query(kb, "acme/gpu").text
        assert other.started == []
    moved = Reply(status=307, headers={"location": "/moved"})
    fleet.gpu.respond = lambda it: count_words(it) if it.path == "/moved" else moved
    assert query(kb, "acme/gpu").status_code == 200


def test_a_silent_server_holds_up_no_other_servers_searches_writes_or_moves(fleet):
    kb, over = fleet.kb, threading.Event()
    stuck = [kb.collection(path=f"acme/stuck{n}", model="default", a=f"Text {n}.") for n in range(9)]
    fleet.gpu.respond = lambda it: over.wait() and count_words(it)
    fleet.gpu.requests.clear()
    with ThreadPoolExecutor(3 * MAX_SEARCHES) as pool:
        try:
            for path in stuck:
                kb("collection", "set", path, "--model", "gpu")
            writes = [pool.submit(kb.put, "acme/gpu", f"w{n}", f"Write {n}.") for n in range(6)]
            searches = [pool.submit(query, kb, "acme/gpu") for _ in range(2 * MAX_SEARCHES)]

            def have_all_arrived():
                return inputs(fleet.gpu).count("Leave?") + sum(it.done() for it in searches) == len(searches)

            wait_for(have_all_arrived, "the searches")
            assert query(kb, "acme/keyless").status_code == 200
            kb.put("acme/keyless", "new", "Written meanwhile.").raise_for_status()
            kb("collection", "set", "acme/default", "--model", "keyless")
            wait_for(lambda: kb("collection", "show", "acme/default")["moving"] is None, "the other move", 60)
            assert not any(write.done() for write in writes)
        finally:
            over.set()
    assert [write.result().status_code for write in writes] == [200] * 6
    assert any(
        "too many questions wait for the embeddings server eu-gpu" in it.result().text for it in searches
    )


def test_a_model_goes_to_another_server_only_if_that_runs_the_same_weights(fleet):
    kb = fleet.kb

    def altered(change):
        def respond(request):
            data = count_words(request).body["data"]
            return Reply({"data": [{**it, "embedding": change(it["embedding"])} for it in data]})

        return respond

    for change, says in [
        (lambda it: it[::-1], "has a cosine of"),
        (lambda it: it[:99], "99 dimensions, not 256"),
    ]:
        fleet.keyless.respond = altered(change)
        assert says in kb.refusal("model", "set", "gpu", "--server", "keyless")
    fleet.keyless.reset()
    fleet.gpu.reset()
    assert kb("model", "set", "gpu", "--server", "keyless")["server"] == "keyless"
    assert kb("model", "set", "gpu", "--query-prefix", "q: ")["server"] == "keyless"
    assert kb("collection", "show", "acme/gpu")["moving"] is None
    assert kb.found("acme/gpu", "Leave?") == ["gpu"]
    assert (inputs(fleet.keyless)[-1], fleet.gpu.started) == ("q: Leave?", [])
    assert "server" not in kb("model", "set", "gpu", "--server", "")


def test_a_replica_that_lacks_a_server_says_so_and_uses_no_other(fleet):
    kb = fleet.kb
    kb.restart("--embeddings-server", f"keyless={fleet.keyless.url}/v1")
    fleet.default.reset()
    assert 'gpu is on the server "eu-gpu"' in kb.log()
    assert 'gpu is on the server "eu-gpu"' in kb.refusal("search", "acme/gpu", "Leave?")
    assert fleet.default.started == []
    assert kb.found("acme/keyless", "Leave?") == ["keyless"]
    kb("scope", "add", "acme/support")


@pytest.mark.parametrize(
    ("value", "says"),
    [
        ("{url}", "write NAME=URL"),
        ("A_B={url}", "small letters"),
        ("built-in={url}", "built-in embedder"),
        ("a={url},a={url}", "a is given twice"),
        ("a=127.0.0.1", "http://"),
    ],
)
def test_a_wrong_list_of_servers_stops_the_start(tmp_path, server, value, says):
    env = {"LLMGW_KB_EMBEDDINGS_SERVERS": value.format(url=server.url)}
    kb = Kb(tmp_path, "--listen", "127.0.0.1:0", env=env)
    done = subprocess.run(kb.serve, env=kb.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "--embeddings-server" in done.stderr and says in done.stderr
