"""Stand-ins for the retrieval service, an embeddings server and a model server, which by default all work."""

import base64
import struct
from typing import Any

from harness.answers import answer
from harness.upstream import Reply, Request, Upstream

Json = dict[str, Any]

VECTOR = [0.5, -1.25, 3.0]
VECTOR_BASE64 = base64.b64encode(struct.pack("<3f", *VECTOR)).decode()
ANSWER = ["Twenty", " days [1]."]


def passage(document: str = "handbook.md", ord: int = 0, text: str = "Leave is 20 days.") -> Json:
    return {"collection": "c1", "document": document, "ord": ord, "text": text, "headings": ["HR"], "page": 2}


UNRELATED = Reply({"collections": [], "passages": [], "unrelated": True})


def error(status: int, code: str, message: str = "No.", **headers: str) -> Reply:
    return Reply({"error": {"message": message, "type": "x", "param": None, "code": code}}, status, headers)


class Retrieval(Upstream):
    """`replies` overrides the answer at `resolve`, `search` or `passage`. A list is used up, one by one."""

    def __init__(self) -> None:
        super().__init__(self.answer)

    def reset(self) -> None:
        super().reset()
        self.models: list[Json] = [{"name": "mini", "query_prefix": "", "max_tokens": 256}]
        self.has_default = True
        self.collections = ["c1"]
        self.passages = [passage()]
        self.context: int | None = None
        self.replies: dict[str, Reply | list[Reply]] = {}

    def calls(self, name: str) -> list[Request]:
        return [request for request in self.requests if request.path == f"/v1/{name}"]

    def answer(self, request: Request) -> Reply:
        name = request.path.removeprefix("/v1/")
        if scripted := self.replies.get(name):
            return scripted.pop(0) if isinstance(scripted, list) else scripted
        if name == "resolve":
            resolves = self.has_default or request.json.get("collections")
            models, collections = (self.models, self.collections) if resolves else ([], [])
            return Reply({"caller": "key:k1", "models": models, "collections": collections})
        if name.startswith("/mcp"):
            return Reply({"jsonrpc": "2.0", "id": 1, "result": {}})
        if name == "search":
            sized = {"context": self.context} if self.context else {}
            return Reply({"collections": self.collections, "passages": self.passages, **sized})
        return Reply(self.passages[0]) if name == "passage" else embed(request)


def embed(request: Request) -> Reply:
    return Reply(
        {"data": [{"index": n, "embedding": VECTOR_BASE64} for n in range(len(request.json["input"]))]}
    )


def model(request: Request) -> Reply:
    if request.method != "POST":
        return Reply({"object": "list", "data": [{"id": "m", "object": "model"}]})
    return answer(request, ANSWER)
