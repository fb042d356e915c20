"""What the console's tests share: a user's steps, and the scripted model server."""

import json

from playwright.sync_api import expect

from harness import Reply, scripted
from harness.kb import ADMIN_KEY

QUESTION = "How many days of paid holiday do I get?"


def events(*texts):
    for text in texts:
        yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}}]})}\n\n".encode()


DONE = b"data: [DONE]\n\n"


def answering(chunks):
    """A script for the model server, which streams `chunks` for a chat."""
    stream = Reply(headers={"content-type": "text/event-stream"}, chunks=chunks)
    return lambda request: stream if request.path.endswith("/completions") else models(request)


def models(request):
    """Chats, and reranks so that the shortest passage wins."""
    if request.path != "/v1/rerank":
        return scripted.model(request)
    texts = request.json["documents"]
    return Reply({"results": [{"index": n, "relevance_score": -len(it)} for n, it in enumerate(texts)]})


def chats(model):
    return [request for request in model.requests if request.path.endswith("/completions")]


def address(kb, collection):
    return f"collections?id={kb('collection', 'show', collection)['id']}"


class Console:
    def __init__(self, page, kb):
        self.page, self.kb = page, kb
        self.dialog = page.get_by_role("dialog")
        self.main = page.get_by_role("main")

    def open(self, key=ADMIN_KEY, at=""):
        self.page.goto(f"{self.kb.url}/console/#/{at}")
        self.sign_in(key)
        expect(self.page.locator("main:not(.sign-in, [aria-busy], :empty)")).to_be_visible()

    def sign_in(self, key):
        self.field("Key").fill(key)
        self.field("Key").press("Enter")

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def heading(self, name):
        return self.page.get_by_role("heading", name=name, exact=True)

    def panel(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def ask(self, question=QUESTION):
        self.field("Question").fill(question)
        with self.page.expect_response("**/v1/explain") as response:
            self.field("Question").press("Enter")
        expect(self.page.locator(".output[aria-busy]")).to_have_count(0)
        return response.value.json()

    def answered(self):
        expect(self.button("Ask again")).to_be_visible()
        return self.panel("Answer")

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def drop(self, *paths):
        """Drags real files and folders, as from a file manager."""
        box = self.page.locator(".drop").bounding_box()
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        session = self.page.context.new_cdp_session(self.page)
        for step in ("dragEnter", "dragOver", "drop"):
            event = {"type": step, "x": box["x"] + 30, "y": box["y"] + 10, "data": data}
            session.send("Input.dispatchDragEvent", event)

    def tab_to(self, target):
        """Fails unless Tab alone reaches it."""
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("it => it === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")
