"""What the built-in embedder records of a model, and what it refuses."""

import hashlib
import json
import shutil

import numpy
import pytest

from harness import Reply, Upstream, wait_for
from harness.kb import MODEL, MODEL_FOLDER, Kb, write_files

TEXTS = [
    "Hi",
    "Leave is granted yearly.",
    "员工每年享有年假。ERR-4012 at 09:41",
    *(" ".join(f"Clause {n} covers travel." for n in range(count)) for count in (3, 13, 50, 200)),
]
POOLING = "1_Pooling/config.json"


def variant(folder, **files):
    """The real model's weights, with other files beside them."""
    folder.mkdir(exist_ok=True)
    write_files(folder, {name: json.dumps(content) for name, content in files.items()})
    for name in ("onnx", "tokenizer.json", "config.json"):
        if not (folder / name).exists():
            (folder / name).symlink_to(MODEL_FOLDER / name)
    return str(folder)


def config(**changes):
    return {"config.json": json.loads((MODEL_FOLDER / "config.json").read_text()) | changes}


def vectors(kb, model, texts=TEXTS):
    answer = kb.http("POST", "/v1/embeddings", {"model": model, "input": texts}).raise_for_status()
    return numpy.array([item["embedding"] for item in answer.json()["data"]])


def record(kb, name):
    return next(model for model in kb("model", "list") if model["name"] == name)


def test_texts_that_several_cores_embed_get_their_own_vectors(kb):
    # Long and short ones alternate, so they end out of order, and they outlast a core's turn.
    texts = [f"{number}. {TEXTS[number % len(TEXTS)]}" for number in range(60)]
    alone = numpy.concatenate([vectors(kb, MODEL, [text]) for text in texts])
    assert numpy.array_equal(vectors(kb, MODEL, texts), alone)


def test_a_new_model_runs_in_8_bits_and_gives_nearly_the_graphs_vectors(kb, tmp_path):
    files = b"".join((MODEL_FOLDER / name).read_bytes() for name in ("onnx/model.onnx", "tokenizer.json"))
    weights = record(kb, MODEL)["weights"]
    assert (weights["default_precision"], weights["pooling"]) == ("int8", "mean")
    assert weights["sha256"] == hashlib.sha256(files).hexdigest()
    kb("model", "add", variant(tmp_path), "--precision", "float32")
    cosines = (vectors(kb, MODEL) * vectors(kb, str(tmp_path))).sum(1)
    assert cosines.min() > 0.997 and cosines.max() < 0.99999
    assert (vectors(kb, MODEL, TEXTS[3:4]) == vectors(kb, MODEL)[3]).all()


@pytest.mark.parametrize(
    ("change", "why"), [({"model_type": "other"}, "model_type"), ({"num_attention_heads": 3}, "cosine")]
)
def test_a_model_that_8_bits_would_run_wrongly_stays_in_float32(kb, tmp_path, change, why):
    name = variant(tmp_path, **config(**change))
    assert why in kb.refusal("model", "add", name, "--precision", "int8")
    assert kb("model", "add", name)["weights"]["default_precision"] == "float32"
    assert why in kb.refusal("model", "set", name, "--precision", "int8")


def test_each_spelling_of_a_pooling_is_followed(kb, tmp_path):
    found = {}
    for number, (pooling, settings) in enumerate(
        [
            ("first", {"pooling_mode": "cls"}),
            ("first", {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}),
            ("last", {"pooling_mode_lasttoken": True}),
        ]
    ):
        name = variant(tmp_path / str(number), **{POOLING: settings})
        assert kb("model", "add", name)["weights"]["pooling"] == pooling
        [found[number]] = vectors(kb, name, TEXTS[1:2])
    [mean] = vectors(kb, MODEL, TEXTS[1:2])
    assert (found[0] == found[1]).all()
    assert max(found[0] @ mean, found[2] @ mean, found[0] @ found[2]) < 0.9


@pytest.mark.parametrize(
    ("files", "named"),
    [
        (
            {"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]},
            "a Dense module",
        ),
        ({"modules.json": [{"type": "sentence_transformers.models.Pooling", "path": "p"}]}, "p/config.json"),
        ({POOLING: {"pooling_mode": "weightedmean"}}, "weightedmean"),
        ({POOLING: {"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": True}}, "max_tokens"),
        ({POOLING: {"pooling_mode": "mean", "include_prompt": False}}, "include_prompt"),
        ({"config.json": {"architectures": ["Qwen3ForCausalLM"]}}, "decoder"),
    ],
)
def test_a_model_that_would_be_run_wrongly_is_refused_by_name(kb, tmp_path, files, named):
    assert named in kb.refusal("model", "add", variant(tmp_path, **files))
    assert str(tmp_path) not in [model["name"] for model in kb("model", "list")]


def edited_graph(folder, old, new):
    """Names of one length, so that the file stays sound."""
    assert len(old) == len(new)
    return variant(
        write_files(
            folder, {"onnx/model.onnx": (MODEL_FOLDER / "onnx/model.onnx").read_bytes().replace(old, new)}
        )
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"token_type_ids", b"past_key_cache"),
        (b"last_hidden_state", b"classifier_logits"),
        (b"Softmax", b"Unknown"),
    ],
)
def test_a_graph_with_another_input_output_or_operator_is_refused_by_name(kb, tmp_path, old, new):
    assert new.decode() in kb.refusal("model", "add", edited_graph(tmp_path, old, new))


def test_a_precision_is_refused_for_an_embeddings_server(remote):
    assert "for the built-in embedder" in remote.refusal("model", "set", "words", "--precision", "int8")


def test_a_model_of_the_release_keeps_its_vectors_until_it_is_moved(tmp_path):
    """The release recorded no weights, ran float32, and averaged in spite of this spelling of `cls`."""
    name, backup = variant(tmp_path / "model"), tmp_path / "backup"
    with Kb(tmp_path / "old") as kb:
        kb("model", "add", name, "--precision", "float32")
        exact = vectors(kb, name)
        kb("model", "set", name, "--precision", "default")
        kb("export", backup)
    lines = [json.loads(line) for line in backup.read_text().splitlines()]
    backup.write_text("".join(json.dumps(without_weights(line)) + "\n" for line in lines))
    write_files(tmp_path / "model", {POOLING: '{"pooling_mode": "cls"}'})
    with Kb(tmp_path / "new") as kb:
        kb("import", backup)
        assert "weights" not in record(kb, name)
        docs = kb.collection(model=name, a=TEXTS[1])
        assert (vectors(kb, name) == exact).all()
        assert record(kb, name)["weights"]["default_precision"] == "float32"
        assert "not as its authors meant" in kb.log()

        kb("model", "set", name, "--precision", "int8")
        wait_for(lambda: kb("collection", "show", docs)["moving"] is None, "the move")
        assert kb.metric("llmgw_kb_embedded_passages_total") == 2
        assert 0.997 < (vectors(kb, name) * exact).sum(1).min() < 0.99999
        assert kb.found(docs, "holidays", "--mode", "vector") == ["a"]


def without_weights(value):
    if isinstance(value, str) and '"weights"' in value:
        return json.dumps(without_weights(json.loads(value)))
    if isinstance(value, dict):
        return {key: without_weights(it) for key, it in value.items() if key != "weights"}
    return list(map(without_weights, value)) if isinstance(value, list) else value


def test_a_new_replica_fetches_the_recorded_commit_and_runs_no_other_files(kb, tmp_path):
    first, second, home = "a" * 40, "b" * 40, tmp_path / "home"
    newest, rewritten = first, False

    def hub(request):
        _, revision, file = request.path.split("/resolve")[1].split("/", 2)
        if request.method == "HEAD":
            return Reply(b"", 302, {"x-repo-commit": newest, "location": "/elsewhere"})
        if not (MODEL_FOLDER / file).exists():
            return Reply(b"", 404)
        is_changed = file == "tokenizer.json" and (revision != first or rewritten)
        return Reply((MODEL_FOLDER / file).read_bytes() + b" " * is_changed)

    with Upstream(hub) as server, Kb(tmp_path, env={"HF_HOME": str(home), "HF_ENDPOINT": server.url}) as own:
        assert own("model", "add", "some/model")["weights"]["revision"] == first
        before, newest = vectors(own, "some/model"), second
        # A cache that holds a later commit, and then an empty one.
        with (home / "llmgw/some/model/tokenizer.json").open("a") as file:
            file.write(" ")
        for _ in range(2):
            own.restart()
            assert (vectors(own, "some/model") == before).all()
            shutil.rmtree(home)
        rewritten = True
        own.restart()
        refused = own.http("POST", "/v1/embeddings", {"model": "some/model", "input": "x"})
        assert refused.is_server_error and "other weights or another tokenizer" in refused.text


def test_a_model_that_a_file_declares_is_recorded_when_it_is_first_used(kb, tmp_path):
    name = variant(tmp_path / "model")
    with Kb(tmp_path) as own:
        own("apply", write_files(tmp_path, {"kb.json": json.dumps({"models": [{"name": name}]})}) / "kb.json")
        docs = own.collection(model=name, a=TEXTS[1])
        assert record(own, name)["weights"]["default_precision"] == "int8"
        assert own("collection", "show", docs)["moving"] is None
        assert own("apply", tmp_path / "kb.json") == own("apply", tmp_path / "kb.json", "--dry-run")
        assert "weights" in record(own, name)
