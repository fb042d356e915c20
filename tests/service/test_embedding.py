"""Embedding through a server that misbehaves, with the built-in model, and moving between models."""

import base64
import json
import signal
import struct
import time

import pytest
from openai import OpenAI
from tokenizers import Tokenizer

from harness import Reply, wait_for
from harness.kb import MODEL_FOLDER, count_words, inputs, write_files

NOTES = {f"{n}.txt": f"Note number {n}." for n in range(100)}


def refuse(status, message, **headers):
    return Reply({"error": {"message": message}}, status, headers)


def test_each_prefix_goes_before_its_own_kind_of_text(remote, server):
    remote("model", "add", "e5", "--query-prefix", "query: ", "--document-prefix", "passage: ")
    server.reset()
    docs = remote.collection(model="e5", a="Thirty days.")
    assert remote("search", docs, "  How long? ")[0]["text"] == "Thirty days."
    assert inputs(server) == ["passage: Thirty days.", "query: How long?"]
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer sk-ours"}


def test_batches_are_shared_between_documents_and_sent_side_by_side(remote, server, folder):
    def once_four_are_open(request):
        wait_for(lambda: len(server.requests) >= 4, "four calls at once", 20)
        time.sleep(0.2)
        return count_words(request)

    server.respond = once_four_are_open
    remote("ingest", "acme/docs", write_files(folder, NOTES))
    sizes = [len(request.json["input"]) for request in server.requests]
    assert sum(sizes) == 100
    assert 1 < max(sizes) <= 32


def test_a_rate_limit_and_a_passing_fault_are_waited_out(remote, server):
    replies = [refuse(429, "Slow down.", **{"retry-after": "0"})] * 6 + [
        refuse(503, "Loading."),
        Reply(raw=b""),
    ]
    server.respond = lambda request: replies.pop(0) if replies else count_words(request)
    remote.put("acme/docs", "a", "Text.").raise_for_status()
    assert len(server.requests) == 9


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_batch_that_is_too_large_shrinks_and_stays_small(remote, server, status):
    server.respond = lambda it: refuse(status, "Batch.") if len(it.json["input"]) > 5 else count_words(it)
    remote.put("acme/docs", "a", " ".join(f"Sentence {n} is here." for n in range(2000))).raise_for_status()
    server.requests.clear()
    remote.put("acme/docs", "b", " ".join(f"Line {n} is there." for n in range(2000))).raise_for_status()
    assert 1 < max(len(request.json["input"]) for request in server.requests) <= 5


def test_texts_are_cut_smaller_for_a_server_that_counts_more_tokens(remote, server):
    server.respond = lambda it: (
        refuse(400, "Long.") if max(map(len, it.json["input"])) > 300 else count_words(it)
    )
    text = " ".join(f"Sentence {n} is here." for n in range(100))
    remote.put("acme/docs", "a", text).raise_for_status()
    assert " ".join(it["text"] for it in remote("document", "show", "acme/docs", "a")) == text
    assert remote.found("acme/docs", text, "-k", 1) == ["a"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (refuse(401, "Bad key."), "answered 401: Bad key."),
        (Reply(b"<html>"), "nonsense"),
        (Reply({"data": []}), "not one vector for each"),
        (Reply({"data": [{"embedding": [1, 2]}]}), "256 dimensions, but this vector has 2"),
        (
            Reply({"data": [{"embedding": base64.b64encode(struct.pack("<f", float("nan"))).decode()}]}),
            "finite",
        ),
    ],
)
def test_a_failed_replacement_names_its_cause_and_leaves_the_old_document(remote, server, reply, cause):
    remote.put("acme/docs", "a", "Old.")
    server.respond = lambda _: reply
    assert cause in remote.put("acme/docs", "a", "New.").json()["error"]["message"]
    assert remote("document", "show", "acme/docs", "a")[0]["text"] == "Old."


@pytest.mark.parametrize("headers", [{}, {"retry-after": "2"}])
def test_seconds_of_503_are_waited_out(remote, server, folder, headers):
    times = []

    def loading(request):
        times.append(time.monotonic())
        return refuse(503, "Loading.", **headers) if times[-1] < times[0] + 5 else count_words(request)

    server.respond = loading
    assert remote("ingest", "acme/docs", write_files(folder, NOTES))["added"] == 100
    # Each of four calls at once is made again after two seconds, or after pauses that double from 0.2.
    assert sum(it < times[0] + 5 for it in times) <= 4 * (3 if headers else 5)


def test_texts_that_the_server_fails_on_cost_only_their_own_documents(remote, server, folder):
    def choking(request):
        is_bad = any("Poison" in text for text in request.json["input"])
        return refuse(500, "NaN.") if is_bad else count_words(request)

    server.respond = choking
    bad = {f"5{n}-bad.txt": f"Poison {n}." for n in range(10)}
    done = remote.run("ingest", "acme/docs", write_files(folder, NOTES | bad))
    assert remote.names("acme/docs") == sorted(NOTES)
    assert done.stderr.count("answered 500 to one of its passages") == 10


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_run_stops_when_every_file_fails_for_the_servers_sake(remote, server, folder, status):
    server.respond = lambda _: refuse(status, "Bad key.")
    said = remote.refusal("ingest", "acme/docs", write_files(folder, NOTES))
    assert "stopped at" in said
    assert len(said.splitlines()) == 9
    assert len(server.requests) < 80


def test_a_model_that_the_server_lacks_is_refused_when_it_is_added(remote, server):
    server.respond = lambda _: refuse(404, "The model `typo` does not exist.")
    assert "`typo` does not exist" in remote.refusal("model", "add", "typo")
    assert [model["name"] for model in remote("model", "list")] == ["words"]


def test_a_collection_answers_takes_writes_and_survives_a_kill_while_it_moves(remote, server, folder):
    remote("ingest", "acme/docs", write_files(folder, NOTES))
    remote("model", "add", "wide")

    def stuck(request):
        is_stuck = request.json["model"] == "wide" and "Note number 77." in request.json["input"]
        return refuse(401, "Not now.") if is_stuck else count_words(request)

    server.respond = stuck
    assert "Not now." in remote.refusal("collection", "set", "acme/docs", "--model", "wide", "--wait")
    moving = remote("collection", "show", "acme/docs")["moving"]
    assert moving["from"] == "words"
    assert 0 < moving["documents_done"] < 100
    assert remote.found("acme/docs", "number 77", "-k", 1) == ["77.txt"]
    remote.put("acme/docs", "0.txt", "Changed meanwhile.").raise_for_status()
    remote.put("acme/docs", "00.txt", "Added meanwhile.").raise_for_status()
    remote("document", "remove", "acme/docs", "1.txt")

    remote.stop(signal.SIGKILL)
    server.reset()
    remote.start()
    wait_for(lambda: remote("collection", "show", "acme/docs")["moving"] is None, "the move")
    assert "Note number 10." not in inputs(server)
    remote("model", "remove", "words")
    assert remote("collection", "show", "acme/docs")["passages"] == 100
    assert sorted(remote.found("acme/docs", "meanwhile", "--mode", "vector", "-k", 2)) == ["0.txt", "00.txt"]
    assert "1.txt" not in remote.found("acme/docs", "number 1", "-k", 100)


def test_a_smaller_window_cuts_the_documents_again(remote):
    remote.put("acme/docs", "a", "One two six ten. " * 40)
    remote("model", "set", "words", "--max-tokens", 32)
    assert remote("collection", "set", "acme/docs", "--wait")["passages"] == 7


def test_the_built_in_model_serves_the_openai_sdk_and_gives_the_published_similarities(kb, tmp_path):
    (tmp_path / "model").symlink_to(MODEL_FOLDER)
    model = kb("model", "add", tmp_path / "model", "--precision", "float32")["name"]
    client = OpenAI(base_url=f"{kb.url}/v1", api_key=kb.key(kb.organisation()))
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    a, b, c = (item.embedding for item in client.embeddings.create(model=model, input=texts).data)
    cosines = [sum(x * y for x, y in zip(a, other, strict=True)) for other in (a, b, c)]
    # As in the Sentence Transformers quickstart.
    assert cosines == pytest.approx([1, 0.6660, 0.1046], abs=0.001)
    floats = client.embeddings.create(model=model, input=texts[0], encoding_format="float")
    assert floats.data[0].embedding == pytest.approx(a)
    assert kb.http("POST", "/v1/embeddings", {"model": "not/added", "input": "x"}).status_code == 404


def test_a_model_can_come_from_a_folder(kb, tmp_path):
    assert "holds no onnx/model.onnx" in kb.refusal("model", "add", tmp_path)
    assert "neither a folder" in kb.refusal("model", "add", "mini")
    assert kb("model", "add", MODEL_FOLDER)["calibration"]["dimensions"] == 384


@pytest.mark.parametrize(
    "unit", ["Leave is granted yearly. ", "员工每年享有年假。", "Urlaubsanspruch 4012-77/b; "]
)
def test_passages_fit_the_real_models_window_and_use_it(kb, unit):
    plain = {**json.loads((MODEL_FOLDER / "tokenizer.json").read_text()), "padding": None, "truncation": None}
    tokenizer = Tokenizer.from_str(json.dumps(plain)).compile()
    docs = kb.collection(a=unit * 150)
    sizes = [len(tokenizer.encode(it["text"]).ids) for it in kb("document", "show", docs, "a")]
    assert 128 < max(sizes) <= 256
