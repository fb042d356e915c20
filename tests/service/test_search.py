"""Ranking with the real model, and the reranker's faults with a scripted one."""

import json
import threading

import pytest

from harness import Reply
from harness.kb import count_words, write_files

HANDBOOK = {
    "leave-germany": "Employees in Germany get thirty days of paid annual leave.",
    "leave-france": "Employees in France get twenty-five days of paid annual leave.",
    "office": "Our office in Germany: Hamburg, Germany.",
    "laptops": "A broken laptop is replaced by the IT desk within two working days.",
    "error-a": "ERR-4012 means that the upload was too large.",
    "error-b": "ERR-4013 means that the session has expired.",
    "zh-a": "员工每年可以享受十五天带薪年假。",
    "zh-b": "差旅费用必须在三十天内报销。",
    "ja": "パスワードは九十日ごとに変更してください。",
    "ko": "주차장은 지하 이층에 있습니다.",
    "th-a": "พนักงานมีวันลาพักร้อนสิบวันต่อปี",
    "th-b": "โรงอาหารเปิดเวลาเจ็ดโมงเช้า",
    "tr": "YILLIK İZİN TALEPLERİ YÖNETİCİYE İLETİLİR.",
    "fr": "Le télétravail est permis le vendredi.",
}


@pytest.fixture(scope="module")
def handbook(kb):
    return kb.collection(**HANDBOOK)


@pytest.mark.parametrize(
    ("question", "document"),
    [
        ("my computer stopped functioning", "laptops"),
        ("What is err4012?", "error-a"),
        ("ERR-4013", "error-b"),
        ("年假有几天", "zh-a"),
        ("怎么报销", "zh-b"),
        ("パスワードの変更", "ja"),
        ("주차장이 어디에", "ko"),
        ("วันลาพักร้อน", "th-a"),
        ("โรงอาหาร", "th-b"),
        ("yıllık izin", "tr"),
        ("TELETRAVAIL", "fr"),
        ('laptop AND (NOT "broken*) -- \\ title:x', "laptops"),
    ],
)
def test_the_right_passage_comes_first(kb, handbook, question, document):
    assert kb.found(handbook, question)[0] == document


def test_a_follow_up_finds_the_subject_and_a_new_subject_is_not_hurt(kb, handbook):
    earlier = ["--earlier", "How many days of annual leave do employees in France get?"]
    assert kb.found(handbook, "and in Germany?")[0] == "office"
    assert kb.found(handbook, "and in Germany?", *earlier)[0] == "leave-germany"
    assert kb.found(handbook, "Who replaces a broken laptop?", *earlier)[0] == "laptops"


def test_with_a_threshold_an_unrelated_question_finds_nothing(kb):
    docs = kb.collection("--threshold", "0.3", **HANDBOOK)
    assert kb.found(docs, "What is the best recipe for banana bread?") == []
    assert kb.found(docs, "How much vacation do staff in Germany have?")[0] == "leave-germany"
    assert kb.found(docs, "4012")[0] == "error-a"


def test_copies_take_one_place(remote, folder):
    copy = "Travel expenses are repaid within thirty days."
    write_files(folder, {f"copy{n}.txt": copy.replace(" ", " " * (1 + n % 3)) for n in range(250)})
    remote("ingest", "acme/docs", write_files(folder, {"other.txt": "Book travel early, and by train."}))
    second = remote.collection(path="acme/second", model="words", again=copy.upper())
    found = remote("search", f"acme/docs,{second}", "travel expenses repaid")
    assert [hit["text"].split()[0].lower() for hit in found] == ["travel", "book"]


def test_a_model_with_high_cosines_does_not_push_other_collections_down(remote):
    remote("model", "add", "wide")
    remote.put("acme/docs", "answer", "Parking permits are issued at reception.")
    noise = {f"n{n}": f"Canteen menu {n} lists soup." for n in range(12)}
    wide = remote.collection(path="acme/wide", model="wide", gym="Gym lockers are free.", **noise)
    for mode in ("vector", "hybrid"):
        assert remote.found(f"acme/docs,{wide}", "parking permits", "--mode", mode)[0] == "answer"
        assert remote.found(f"acme/docs,{wide}", "gym lockers", "--mode", mode)[0] == "gym"


def test_a_filter_finds_a_rare_document_behind_many_better_ones(remote, folder):
    records = [{"id": n, "text": f"Leave rule {n}.", "land": "fr"} for n in range(400)]
    records.append({"id": "rare", "text": "Something else entirely.", "land": "de"})
    remote("ingest", "acme/docs", write_files(folder, {"r.jsonl": "\n".join(map(json.dumps, records))}))
    assert remote.found("acme/docs", "leave rule", "--filter", '{"land": "de"}') == ["r.jsonl/rare"]
    assert remote.found("acme/docs", "leave rule", "--filter", '{"land": "it"}') == []
    assert "not understood" in remote.refusal("search", "acme/docs", "leave", "--filter", "land=de")


FILTERS = {
    "{}": True,
    '{"land": "de", "year": 2024.0}': True,
    '{"land": "de", "year": "2024"}': False,
    '{"land": "fr", "land": "de"}': False,
    '{"year": {"$gt": 2030, "$gt": 2000}}': False,
    '{"year": {"$gte": 2024, "$lt": 2025}}': True,
    '{"year": {"$lte": 2023}}': False,
    '{"year": {"$gt": -1e30}}': True,
    '{"year": {"$ne": "x"}}': True,
    '{"land": {"$gt": "DZ", "$lt": "dé"}}': True,
    '{"id": 9007199254740992}': False,
    '{"tags": "pay"}': True,
    '{"tags": {"$in": [7, "hr"]}}': True,
    '{"tags": {"$nin": ["hr"]}}': False,
    '{"land": {"$in": []}}': False,
    '{"open": true}': True,
    '{"draft": {"$ne": true}}': True,
    '{"draft": {"$exists": true}}': False,
    '{"none": {"$exists": true}, "by": {"$exists": true}}': True,
    '{"by.team": "a"}': True,
    '{"by.floor": 1}': False,
    '{"$or": [{"land": "fr"}, {"$not": {"year": 1}}]}': True,
    '{"$or": []}': False,
    '{"$document": {"$prefix": "hr/"}}': True,
    '{"$document": "leave.md"}': False,
    json.dumps({'o"dd\\\n': "') || (1 == 1"}): True,
    json.dumps({"land": '" || "" == "'}): False,
}


def test_filters_select_by_metadata_and_name(remote):
    metadata = {
        "land": "de",
        "year": 2024,
        "tags": ["hr", ["pay"]],
        "id": 2**53 + 1,
        "open": True,
        "draft": None,
    }
    metadata |= {"none": [], "by": {"team": "a", "floor": 1}, "by.floor": 2, 'o"dd\\\n': "') || (1 == 1"}
    remote.put("acme/docs", "hr/leave.md", "Text.", **metadata).raise_for_status()
    assert {it: bool(remote.found("acme/docs", "text", "--filter", it)) for it in FILTERS} == FILTERS


@pytest.fixture
def reranked(remote):
    for name, text in {"a": "Leave leave leave.", "b": "Leave is long.", "c": "Nothing of it."}.items():
        remote.put("acme/docs", name, text)
    remote("collection", "set", "acme/docs", "--reranker", "cross")
    return remote


def test_a_reranker_reorders_more_passages_than_are_asked_for(reranked, server):
    scores = {"results": [{"index": n, "relevance_score": n - 5.5} for n in (2, 1, 0)]}
    server.respond = lambda request: Reply(scores) if request.path == "/v1/rerank" else count_words(request)
    hits = reranked("search", "acme/docs", "leave", "-k", 2)
    assert [(hit["document"], hit["rerank_score"]) for hit in hits] == [("c", -3.5), ("b", -4.5)]
    texts = ["Leave leave leave.", "Leave is long.", "Nothing of it."]
    assert server.requests[-1].json == {"model": "cross", "query": "leave", "documents": texts, "top_n": 3}


@pytest.mark.parametrize(
    "reply",
    [
        Reply({"message": "cannot score: leave"}, 500),
        Reply(b"nonsense"),
        Reply({"results": [{"index": 7, "relevance_score": 1}] * 3}),
        Reply(raw=b""),
        None,
    ],
)
def test_a_failing_reranker_leaves_the_fused_order(reranked, server, reply):
    done = threading.Event()
    if reply is None:
        reranked.restart("--rerank-timeout-ms", "200")
    server.respond = lambda it: (
        count_words(it) if "input" in it.json else reply or (done.wait(120) and Reply())
    )
    assert reranked.found("acme/docs", "leave", "-k", 2) == ["a", "b"]
    done.set()
    assert reranked.metric("llmgw_kb_rerank_failures_total") == 1
    assert "cannot score" not in reranked.log()


def test_one_pair_past_the_rerankers_window_is_shortened_and_fails_nothing(reranked, server):
    reranked.put("acme/docs", "long", "Leave. " + "More words. " * 25).raise_for_status()

    def rerank(request):
        if max(map(len, request.json["documents"])) > 200:
            return Reply({"message": "This model's maximum context length is 512 tokens."}, 400)
        scores = enumerate(map(len, request.json["documents"]))
        return Reply({"results": [{"index": n, "relevance_score": score} for n, score in scores]})

    server.respond = lambda it: rerank(it) if it.path == "/v1/rerank" else count_words(it)
    assert reranked.found("acme/docs", "leave", "-k", 2) == ["long", "a"]
    assert "Leave leave leave." in server.requests[-1].json["documents"]


def test_a_reranker_that_speaks_as_tei_does_is_asked_its_way_from_then_on(reranked, server):
    def rerank(request):
        if "texts" not in request.json:
            return Reply(
                b"Failed to deserialize the JSON body into the target type: missing field `texts`", 422
            )
        return Reply([{"index": n, "score": n} for n in (2, 1, 0)])

    server.respond = lambda it: rerank(it) if it.path == "/v1/rerank" else count_words(it)
    for _ in range(2):
        assert reranked.found("acme/docs", "leave", "-k", 2) == ["c", "b"]
    assert ["texts" in it.json for it in server.requests if it.path == "/v1/rerank"] == [False, True, True]


def test_a_reranker_without_a_server_is_refused(kb, handbook):
    assert "--rerank-url" in kb.refusal("collection", "set", handbook, "--reranker", "cross")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_eval_scores_a_beir_folder(remote, folder, encoding):
    corpus = [{"_id": "d1", "text": "apples apples"}, {"_id": "d2", "text": "apples pears"}]
    questions = [
        {"_id": "q1", "text": "apples"},
        {"_id": 2, "text": "pears"},
        {"_id": "q3", "text": "unjudged"},
    ]
    files = {
        "corpus.jsonl": "\r\n".join(map(json.dumps, corpus)),
        "queries.jsonl": "\r\n".join(map(json.dumps, questions)),
        "qrels/test.tsv": "query-id\tcorpus-id\tscore\r\nq1\td2\t1\r\nq1\td1\t0\r\n\r\n2\td2\t1\r\n",
    }
    write_files(folder, {name: text.encode(encoding) for name, text in files.items()})
    assert "ingest the corpus first" in remote.refusal("eval", "acme/docs", folder)
    remote("ingest", "acme/docs", folder / "corpus.jsonl")
    # One question has its document second, and one first: (1 / log2(3) + 1) / 2.
    expected = {"ndcg@10": 0.8155, "recall@10": 1, "mrr@10": 0.75, "questions": 2, "nothing": 0}
    assert remote("eval", "acme/docs", folder) == [
        {"mode": it, **expected} for it in ("text", "vector", "hybrid")
    ]

    chats = [
        {"id": n, "messages": [{"role": "user", "content": it}]} for n, it in enumerate(["plums", "pears"])
    ]
    write_files(folder, {"other.jsonl": "\n".join(map(json.dumps, chats))})
    remote("collection", "set", "acme/docs", "--threshold", "0.3")
    [row] = remote("eval", "acme/docs", folder, "--mode", "hybrid", "--unanswerable", folder / "other.jsonl")
    assert (row["nothing"], row["unanswerable_nothing"]) == (0, 0.5)
    assert remote("eval", "acme/docs", folder, "--sample", 1)[0]["questions"] == 1
