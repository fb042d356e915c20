"""Each embedding model is asked at its own server, with that server's key and no other."""

from harness import Upstream, scripted
from harness.gateway import Gateway, Servers
from harness.scripted import Json, error


def model(name: str, built_in: bool) -> Json:
    return {"name": name, "max_tokens": 256, "built_in": built_in}


def calls(server: Upstream) -> set[tuple[str | None, ...]]:
    embeds = [it for it in server.requests if "input" in it.json]
    return {
        (it.json["model"], it.path, it.headers["authorization"], it.headers["x-llmgw-cut"]) for it in embeds
    }


def test_models_on_four_servers_make_one_search(servers: Servers) -> None:
    models = {"e5": {"cluster": "far", "path": "/embed", "key_env": "FAR"}, "bge": {"cluster": "open"}}
    plugin = {"embeddings": {"cluster": "embeddings", "key_env": "USUAL", "models": models}}
    env = {"FAR": "sk-far", "USUAL": "sk-usual"}
    with (
        Upstream(scripted.embed) as far,
        Upstream(scripted.embed) as keyless,
        servers.gateway(plugin, {"far": far.port, "open": keyless.port}, env=env) as gateway,
    ):
        gateway.kb.models = four = [model("mini", True), *(model(it, False) for it in ("e5", "bge", "gte"))]
        assert gateway.ask().headers["x-llmgw-retrieval"] == "found"
        assert set(gateway.searched["question"]["vectors"]) == {"mini", "e5", "bge", "gte"}
        assert calls(gateway.kb) == {("mini", "/v1/embeddings", f"Bearer {gateway.key}", "ends")}
        assert calls(far) == {("e5", "/embed", "Bearer sk-far", None)}
        assert calls(keyless) == {("bge", "/v1/embeddings", None, None)}
        assert calls(gateway.embeddings) == {("gte", "/v1/embeddings", "Bearer sk-usual", None)}

        gateway.reset().kb.models = [model("mini", True)]
        gateway.ask()
        assert (len(calls(gateway.kb)), calls(gateway.embeddings)) == (1, set())

        # This comes last, since the other servers' calls may arrive after the refusal.
        gateway.reset().kb.models = four
        far.respond = lambda _: error(401, "x", "Bad key sk-far.")
        assert gateway.ask().json()["error"]["message"] == "Bad key [key]."


def test_without_models_a_built_in_one_goes_to_the_service_beside_another_or_after_a_404(
    gateway: Gateway,
) -> None:
    def asked() -> list[list[str | None]]:
        assert gateway.ask().headers["x-llmgw-retrieval"] == "found"
        return [[call[0] for call in calls(server)] for server in (gateway.kb, gateway.embeddings)]

    gateway.kb.models = [model("mini", True)]
    assert asked() == [[], ["mini"]]
    gateway.embeddings.respond = lambda _: error(404, "model_not_found")
    assert asked() == [["mini"], ["mini"]]
    gateway.reset().kb.models = [model("mini", True), model("e5", False)]
    assert asked() == [["mini"], ["e5"]]


def test_a_callers_key_goes_to_no_models_server_even_in_the_usual_cluster(servers: Servers) -> None:
    models = {"e5": {"cluster": "embeddings", "authority": "provider.example"}}
    with servers.gateway({"embeddings": {"cluster": "embeddings", "models": models}}) as gateway:
        gateway.kb.models = [model("e5", False), model("gte", False)]
        assert gateway.ask().headers["x-llmgw-retrieval"] == "found"
        keys = {name: key for name, _, key, _ in calls(gateway.embeddings)}
        assert keys == {"e5": None, "gte": f"Bearer {gateway.key}"}
