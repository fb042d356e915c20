"""The gateway embeds as much of a long question as the service's own search does."""

import base64

import httpx
import numpy
import pytest

from harness import Envoy, Reply, Upstream
from harness.gateway import CHAT, PLUGIN, chat
from harness.kb import MODEL, Kb, count_words, inputs

QUESTIONS = [
    "年假有多少天" * 40,
    "开始" + "年假有多少天" * 200 + "结束",
    "Start " + "leave days " * 400 + "end",
]


def post(envoy, key, question):
    headers = {"x-llmgw-key": key, "x-llmgw-knowledge": "docs"}
    httpx.post(
        envoy.url + CHAT, json=chat(question), headers=headers, trust_env=False, timeout=120
    ).raise_for_status()


def test_with_the_built_in_embedder(service, clusters, model):
    collection = service.collection(leave="年假 Leave is 20 days.")
    key, similarities = service.key(collection.split("/")[0]), []

    def relay(request):
        """Asks the service how near the filter's vector is to the passage, on the way."""
        reply = service.http("POST", request.path, request.json, key)
        if request.path == "/v1/search":
            similarities.append(cosine(request.json["question"]["vectors"][MODEL]))
        return Reply(reply.content, reply.status_code)

    def cosine(vector):
        passage = service.http("POST", "/v1/embeddings", {"model": MODEL, "input": "年假 Leave is 20 days."})
        return numpy.frombuffer(base64.b64decode(vector), "<f4") @ passage.json()["data"][0]["embedding"]

    with Upstream(relay) as kb, Envoy(PLUGIN, {**clusters, "kb": kb.port}) as envoy:
        for question in QUESTIONS:
            post(envoy, key, question)
            [hit] = service("search", collection, question)
            assert similarities[-1] == pytest.approx(hit["vector_score"], abs=0.003)


def test_with_an_embeddings_server(tmp_path, model):
    with Upstream(count_words) as server, Kb(tmp_path, "--embeddings-url", f"{server.url}/v1") as kb:
        kb("model", "add", "words", "--max-tokens", "256", "--query-prefix", "query: ")
        collection = kb.collection(model="words", leave="Leave is 20 days.")
        key = kb.key(collection.split("/")[0])
        with Envoy(PLUGIN, {"kb": kb.port, "embeddings": server.port, "model": model.port}) as envoy:
            for question in QUESTIONS:
                kb("search", collection, question)
                post(envoy, key, question)
                by_service, by_filter = inputs(server)[-2:]
                assert by_filter == by_service and len(by_filter) > 200
