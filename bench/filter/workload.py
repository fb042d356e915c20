"""The requests that are sent, and what the stubs answer. All of it is seeded."""

import base64
import json
import random
import struct
from typing import Any

Json = dict[str, Any]

KB, MB = 1 << 10, 1 << 20
CHAT, EMBED, SEARCH = "/v1/chat/completions", "/v1/embeddings", "/v1/search"
STORE_SEARCH = "/v1/vector_stores/handbook/search"
KEY = "llmgw_" + "k" * 43
QUESTION = "How many days of paid leave do I get in my second year, and can I carry them over?"
QUESTION_MARK, PASSAGE_MARK = "second year", "the fifth passage"
VOCABULARY = (
    "the of and to in is for that with you your are it by not can this from have which a an on at as be "
    "leave days year manager request policy employee travel expenses approval office contract payment "
    "equipment holiday notice written within before after should must team company working weeks receipt "
    "allowance reimbursement department insurance schedule available information 2026 15 café"
)
# What the OpenAI Python SDK sends.
SDK_HEADERS = {
    "host": "gateway",
    "accept": "application/json",
    "accept-encoding": "gzip, deflate",
    "content-type": "application/json",
    "user-agent": "OpenAI/Python 2.8.1",
    "x-stainless-lang": "python",
    "x-stainless-package-version": "2.8.1",
    "x-stainless-os": "Linux",
    "x-stainless-arch": "x64",
    "x-stainless-runtime": "CPython",
    "x-stainless-runtime-version": "3.12.3",
    "x-stainless-async": "false",
    "x-stainless-retry-count": "0",
    "x-stainless-read-timeout": "600",
}


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def prose(rng: random.Random, size: int) -> str:
    """About `size` bytes, with a newline or a quote to escape in every hundred or so."""
    text, words = "", VOCABULARY.split()
    while len(text) < size:
        sentence = " ".join(rng.choices(words, k=rng.randint(6, 20))).capitalize()
        text += rng.choice(["{}. ", "{}. ", "{}, ", "{}. ", "{}:\n- ", "{}.\n\n", '"{}". ']).format(sentence)
    return text[:size].strip()


def tool_output(rng: random.Random, size: int) -> str:
    """About `size` bytes of source code, with something to escape in every six or so."""
    text, words = "", VOCABULARY.split()
    lines = ['\t\t"{}": "{}",\n', '\tif {} == "{}":\n', '\t\topen("C:\\\\{}\\\\{}")\r\n', "\t# {} {}\n"]
    while len(text) < size:
        text += rng.choice(lines).format(*rng.choices(words, k=2))
    return text[:size].strip()


def conversation(size: int, model: str, has_escapes: bool = False) -> bytes:
    """A body of exactly `size` bytes: short questions and longer answers, as in a chat."""
    rng, answer = random.Random(size), tool_output if has_escapes else prose
    turns = [
        [{"role": "user", "content": prose(rng, 100)}, {"role": "assistant", "content": answer(rng, 800)}]
        for _ in range(min(size // KB, 500))
    ]
    history: list[Json] = []
    last = {"role": "user", "content": QUESTION}
    left = size - len(compact({"messages": [last], "model": model, "max_tokens": 256}))
    while (cost := len(compact(turn := rng.choice(turns)).encode()) - 1) <= left:
        history += turn
        left -= cost
    filler = prose(rng, left).encode("ascii", "replace").decode().replace('"', "'").replace("\n", " ")
    history[-1] = {"role": "assistant", "content": history[-1]["content"] + filler.ljust(left)}
    return compact({"messages": [*history, last], "model": model, "max_tokens": 256}).encode()


def request(body: bytes, knowledge: str | None, key: str = KEY, chunked: bool = False) -> bytes:
    headers = {**SDK_HEADERS, "authorization": f"Bearer {key}"}
    if knowledge:
        headers["x-llmgw-knowledge"] = knowledge
    if chunked:
        headers["transfer-encoding"] = "chunked"
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    else:
        headers["content-length"] = str(len(body))
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {CHAT} HTTP/1.1\r\n{head}\r\n".encode() + body


_rng = random.Random(0)
VECTOR = base64.b64encode(struct.pack("<1024f", *(_rng.gauss(0, 0.03) for _ in range(1024)))).decode()
PASSAGES = [prose(_rng, KB) for _ in range(4)] + [f"{prose(_rng, KB - 20)} {PASSAGE_MARK}"]


def routes() -> list[tuple[str, str, Json]]:
    """Each stub's path, what a request that does its work holds, and its answer. The model's is first."""
    message = {"role": "assistant", "content": "You get 25 days [1]."}
    completion = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1700, "completion_tokens": 8, "total_tokens": 1708},
    }
    collection = "col_7d1f0c2b9a6e4f38"
    passages = [
        {
            "collection": collection,
            "collection_name": "handbook",
            "document": f"hr/leave {n}.md",
            "title": f"hr/leave {n}.md",
            "url": None,
            "date": None,
            "ord": n,
            "text": text,
            "headings": ["Leave"],
        }
        for n, text in enumerate(PASSAGES)
    ]
    results = [
        {
            "file_id": str(n),
            "filename": f"hr/leave {n}.md",
            "score": 0.5,
            "content": [{"type": "text", "text": text}],
        }
        for n, text in enumerate(PASSAGES)
    ]
    embedding = {"object": "embedding", "index": 0, "embedding": VECTOR}
    return [
        (CHAT, PASSAGE_MARK, completion),
        (EMBED, QUESTION_MARK, {"object": "list", "model": "e", "data": [embedding]}),
        (SEARCH, VECTOR[-40:], {"collections": [collection], "passages": passages}),
        (STORE_SEARCH, QUESTION_MARK, {"object": "vector_store.search_results.page", "data": results}),
        (
            "/v1/resolve",
            "",
            {"caller": "key:k1", "models": [{"name": "e", "max_tokens": 512, "built_in": True}]},
        ),
    ]


def floor_constants() -> str:
    """The floor's configuration: two callouts and an insertion, as large as the filter's."""
    embed = {"model": "e", "input": [QUESTION], "encoding_format": "base64"}
    question = {"text": QUESTION, "vectors": {"e": VECTOR}}
    search = {"selection": {"collections": ["handbook"]}, "question": question, "k": 5}
    system = compact({"role": "system", "content": "\n\n".join(PASSAGES)})
    return "\n".join([compact(embed), compact(search), '{"messages":[', f'{{"messages":[{system},'])
