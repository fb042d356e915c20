"""`eval` on sets of whole documents, and `search --sources`."""

import json

import pytest

from harness import Reply, Upstream
from harness.kb import route, write_files

TEN_WORDS = "one two three four five six seven eight nine ten"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def question(*evidence, **more):
    return {"_id": "q", "text": "numbers", "evidence": evidence, **more}


@pytest.fixture
def docs(remote):
    """Its threshold leaves a question only the document that shares a word with it."""
    remote("collection", "set", "acme/docs", "--threshold", 0.1)
    for name, page, text in (
        ("a/list.pdf", 3, f"Numbers: {TEN_WORDS}"),
        ("fruit.md", None, "Apples 年假有二十天"),
    ):
        body = {"sections": [{"page": page, "text": text}]}
        remote.http("PUT", route("acme/docs", "/document"), body, params={"name": name}).raise_for_status()
    return "acme/docs"


def test_a_page_or_nine_words_in_ten_count_as_given(remote, docs, folder):
    def listed(**place):
        return {"document": "a/list.pdf", **place}

    cases = {
        "page": ([listed(page=3)], 1),
        "half": ([listed(page=3), listed(page=4)], 0.5),
        "nine": ([listed(text=TEN_WORDS.upper().replace("ONE", "zero, zero, zero;"))], 1),
        "eight": ([listed(text=TEN_WORDS.replace("one two", "un deux"))], 0),
        "elsewhere": ([{"document": "fruit.md", "text": TEN_WORDS}], 0),
    }
    questions = [question(*evidence, kind=kind) for kind, (evidence, _) in cases.items()]
    questions.append(question({"document": "fruit", "text": "二十天"}, text="apples"))
    write_files(folder, {"questions.jsonl": lines(*questions)})
    overall, *kinds = remote("eval", docs, folder)
    assert {row["kind"]: row["evidence"] for row in kinds} == {kind: it[1] for kind, it in cases.items()}
    long, short = (len(remote("search", docs, it, "--sources")[0]["text"]) for it in ("numbers", "apples"))
    assert overall == {
        **{"mode": "hybrid", "kind": "all", "questions": 6, "evidence": 0.5833, "complete": 0.5},
        **{"mean_chars": round((5 * long + short) / 6), "max_chars": long, "sources": 1, "untouched": 0},
    }
    assert remote.run("eval", docs, folder).stdout.splitlines()[1].split()[:4] == [
        "hybrid",
        "all",
        "6",
        "0.5833",
    ]


@pytest.fixture
def relay(remote):
    """Stands before the service, records what the command asks, and finds greetings unrelated."""

    def respond(request):
        if request.path == "/v1/context" and request.json["question"] == "hi":
            return Reply({"collections": [], "passages": [], "unrelated": True})
        body = request.json if request.method == "POST" else None
        reply = remote.http(request.method, request.path, body, request.headers["authorization"].split()[1])
        return Reply(reply.content, reply.status_code)

    with Upstream(respond) as relay, pytest.MonkeyPatch.context() as patch:
        usual = remote.client_env
        patch.setattr(remote, "client_env", lambda key: {**usual(key), "LLMGW_KB_URL": relay.url})
        yield relay


def asked(relay, path):
    return [request.json for request in relay.requests if request.path == path]


def test_a_default_is_measured_with_the_share_that_goes_untouched(remote, docs, folder, relay):
    page = {"document": "a/list.pdf", "page": 3}
    others = lines(*({"_id": n, "text": it} for n, it in enumerate(["hi", "hi", "hi", "apples"])))
    write_files(
        folder, {"questions.jsonl": lines(question(page), question(page, text="hi")), "other": others}
    )
    command, key = ("eval", docs, folder, "--default", "--unanswerable", folder / "other"), remote.key("acme")
    assert "whose default has acme/docs" in remote.refusal(*command, key=key)
    remote("default", "set", "acme", "docs")
    assert "admin key has no default" in remote.refusal(*command)
    [row] = remote(*command, key=key)
    assert (row["evidence"], row["untouched"], row["unanswerable_untouched"]) == (0.5, 0.5, 0.75)
    assert [(it["collections"], it["k"]) for it in asked(relay, "/v1/context")] == [([], None)] * 6


def test_a_chat_is_asked_with_the_last_answer_in_both_kinds_of_set(remote, docs, folder, relay):
    said = [("system", "s"), ("user", "u1"), ("assistant", "a1"), ("user", "numbers"), ("assistant", "a2")]
    messages = [{"role": role, "content": content} for role, content in said]
    chat = lines({"_id": "q", "messages": messages, "evidence": [{"document": "a/list.pdf", "page": 3}]})
    remote("eval", docs, write_files(folder, {"questions.jsonl": chat}))
    write_files(folder, {"conversations.jsonl": chat, "qrels.tsv": "q\tfruit\t1"})
    remote("eval", docs, folder, "--follow-ups", "--mode", "hybrid")
    remote("search", docs, "numbers", "--earlier", "u1", "--answer", "a1")
    sent = asked(relay, "/v1/context") + asked(relay, "/v1/query")
    assert [(it["earlier"], it["answer"], it["question"]) for it in sent] == [(["u1"], "a1", "numbers")] * 3
    assert "need a set of whole documents" in remote.refusal(
        "eval", docs, folder, "--follow-ups", "--default"
    )


def test_a_bad_line_is_named(remote, docs, folder):
    page = {"document": "a/list.pdf", "page": 3}
    for bad, says in [
        ('{"_id": 1, "text": "cut', "at column"),
        (lines({"_id": 1, "text": "numbers"}), "missing field `evidence`"),
        (lines({"_id": 1, "evidence": [page]}), "it has no question"),
        (lines(question(page, text=" ")), "its question is empty"),
        (lines(question(page, messages=[{"role": "User", "content": "a"}])), 'the role "User"'),
        (lines(question()), "it has no evidence"),
        (lines(question("a/list.pdf")), "an object with `document`"),
        (lines(question({"document": "a"})), "exactly one of `page` and `text`"),
        (lines(question({**page, "text": "one"})), "exactly one of `page` and `text`"),
        (lines(question({**page, "page": 0})), "numbered from 1"),
        (lines(question({**page, "page": "3"})), "evidence[0].page"),
        (lines(question({"document": "a", "text": "…"})), "has no words"),
    ]:
        write_files(folder, {"questions.jsonl": f"{lines(question(page))}\n{bad}"})
        refusal = remote.refusal("eval", docs, folder)
        assert f"{folder / 'questions.jsonl'}: line 3: " in refusal
        assert says in refusal
    write_files(folder, {"questions.jsonl": lines(question({**page, "document": "b.pdf"}))})
    assert 'ingest the corpus first. One is "b.pdf"' in remote.refusal("eval", docs, folder)


def test_search_prints_the_sources_that_the_model_would_get(remote, docs):
    given = remote.http("POST", "/v1/context", {"collections": [docs], "question": "numbers"}).json()
    assert remote("search", docs, "numbers", "--sources") == given["passages"]
    text = given["passages"][0]["text"]
    printed = remote.run("search", docs, "numbers", "--sources").stdout
    assert printed == f"[1] a/list.pdf#0, page 3\n    {text}\n\n{len(text)} characters.\n"
    assert "from 1 to 20" in remote.refusal("search", docs, "numbers", "--sources", "-k", 21)
