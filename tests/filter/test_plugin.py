"""Loading, metrics, logs and learned context lengths."""

import json
import re

import jsonschema
import pytest

from harness import Envoy, EnvoyFailed, Reply, Upstream, wait_for
from harness.envoy import LOG_FIELDS, ROOT
from harness.gateway import PLUGIN, Gateway, Servers, chat
from harness.scripted import UNRELATED, Json, error, passage

CONFIGS = json.loads((ROOT / "tests" / "cases" / "configs.json").read_text())


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"timeout": 1}, "`timeout` is an unknown key"),
        ({"salt": {"secret_env": "UNSET"}}, "`salt.secret_env` names UNSET"),
    ],
)
def test_envoy_refuses_a_bad_configuration_and_says_why(change: Json, says: str) -> None:
    with pytest.raises(EnvoyFailed, match=says), Envoy({**PLUGIN, **change}, {"model": 1}):
        pass


def test_the_schema_judges_configurations_as_the_filter_does() -> None:
    schema = json.loads((ROOT / "schemas" / "plugin.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    assert [config for config in CONFIGS["good"] if not validator.is_valid(config)] == []
    assert [config for config, _ in CONFIGS["bad"] if validator.is_valid(config)] == []


def metrics(gateway: Gateway) -> dict[str, float]:
    text = gateway.envoy.admin("/stats/prometheus?filter=llmgw_").text
    return {name: float(value) for name, value in re.findall(r"^(llmgw_\w+)\{\} (\S+)$", text, re.MULTILINE)}


def test_each_result_is_counted_and_logged(servers: Servers) -> None:
    with servers.gateway({"models": {"tiny": {"context_length": 10}}}) as gateway:
        gateway.kb.replies["resolve"] = [Reply({"caller": 'jwt:a "b"\n', "models": gateway.kb.models})]
        gateway.kb.collections, gateway.kb.passages = ["c1", "c2"], [passage("a b"), passage("c", 4)]
        gateway.ask(x_request_id="found")
        gateway.ask(chat(model="tiny"), x_request_id="no-room")
        gateway.ask(chat(""), x_request_id="no-question")
        gateway.ask(knowledge="none", x_request_id="none")
        gateway.client.get("/v1/llmgw/passage?source=a%230", headers=gateway.headers())
        gateway.kb.passages = []
        gateway.ask(x_request_id="nothing")
        gateway.kb.replies["search"] = [UNRELATED]
        gateway.ask(knowledge=None, x_request_id="unrelated")
        gateway.embeddings.respond = lambda request: error(500, "x", f"{request.body!r} {request.headers}")
        gateway.ask(chat("a private question"), x_request_id="refused")
        gateway.ask(knowledge=None, x_request_id="skipped")

        searched = {"caller": "jwt:a%20%22b%22%0A", "collections": "c1,c2"}
        expected = {
            "found": {**searched, "result": "found", "sources": "a%20b#0,c#4"},
            "no-room": {**searched, "result": "no-room"},
            "no-question": {"caller": searched["caller"], "result": "no-question"},
            "nothing": {**searched, "result": "nothing"},
            "refused": {"caller": searched["caller"], "result": "refused", "error": "embeddings_refused"},
            "skipped": {"caller": "key:k1", "result": "skipped", "error": "embeddings_refused"},
            "unrelated": {"caller": "key:k1", "result": "unrelated"},
            "none": {},
        }
        for id, fields in expected.items():
            entry = gateway.envoy.access_log(id)
            assert {name: entry[name] for name in LOG_FIELDS if entry[name] not in (None, "", "-")} == fields

        log = gateway.envoy.log()
        assert log.count("embeddings_refused (500)") == 2
        assert "private" not in log and gateway.key not in log

        counts = {"retrieval": 6, "resolve": 2, "embed": 6, "search": 4, "passage": 1}
        wanted = {f"llmgw_{name}_duration_ms_count": count for name, count in counts.items()}
        wanted |= {f"llmgw_retrievals_{id.replace('-', '_')}_total": 1 for id in expected if id != "none"}
        unused = ["unknown_caller", "left_out"]
        unused += [f"shadow_{it}" for it in ("found", "nothing", "unrelated", "no_room", "skipped")]
        wanted |= {f"llmgw_retrievals_{it}_total": 0 for it in unused}
        wait_for(lambda: wanted.items() <= metrics(gateway).items(), "Envoy to publish the histograms")
        served = {re.sub("_(sum|count)$", "", name) for name in metrics(gateway)}
        assert served == {name.removesuffix("_count") for name in wanted}


def test_context_lengths_are_learned_once_the_model_server_is_up(servers: Servers) -> None:
    models = [
        {"id": "adapter", "parent": "vllm", "max_model_len": None},
        {"id": "vllm", "max_model_len": 512},
        {"id": "llama", "meta": {"n_ctx": 512}},
        {"id": "typed", "max_model_len": 512},
        {"id": "silent"},
    ]
    plugin = {
        "discover_models": {"cluster": "lister"},
        "models": {"typed": {"context_length": 9000}},
        "upstream": {"key_env": "KEY"},
    }
    with (
        Upstream(lambda _: Reply(b"loading", 503)) as lister,
        servers.gateway(plugin, {"lister": lister.port}, env={"KEY": "sk-model"}) as gateway,
    ):

        def fits(model: str) -> bool:
            return gateway.ask(chat("7" * 500, model=model)).headers["x-llmgw-retrieval"] == "found"

        wait_for(lambda: "no list of models" in gateway.envoy.log(), "the warning")
        assert fits("vllm")
        lister.respond = lambda _: Reply({"data": models})
        wait_for(lambda: not fits("vllm"), "the window to be learned")
        assert [model["id"] for model in models if fits(model["id"])] == ["typed", "silent"]
        request = lister.requests[-1]
        assert (request.method, request.path) == ("GET", "/v1/models")
        assert request.headers["authorization"] == "Bearer sk-model"
