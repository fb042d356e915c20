"""What the tests of real clients share."""

from dataclasses import dataclass

from harness import Upstream
from harness.answers import Call, answer

QUESTION = "How many days of paid holiday does an Acme employee get?"
FOLLOW_UP = "Who approves expenses?"
PASSAGE = b"27 days"
TOKENS = ["You get 27", " days [1]."]
ANSWER = "".join(TOKENS)
URL_BASE = "https://wiki.example/handbook"
ADDRESS = f"{URL_BASE}/holidays.md"
WITH_LINKS = f"{ANSWER}\n\nSources:\n\n1. [holidays.md]({ADDRESS})"


@dataclass
class Rig:
    """The shipped Envoy and the real service, with a scripted model. `kb` relays to the service."""

    url: str
    key: str
    kb: Upstream
    model: Upstream

    def headers(self, sources="header"):
        # One source answers the question, and citations are tested with several.
        several = {} if sources == "header" else {"X-Llmgw-Knowledge-K": "5"}
        return several | {"X-Llmgw-Knowledge": "*", "X-Llmgw-Sources": sources}

    def call_first(self, name, **arguments):
        """The model's first answer calls this tool."""
        self.script((TOKENS, Call(name, arguments)))

    def script(self, *answers):
        """The tokens and the call of each of the model's next answers."""
        usual, waiting = self.model.respond, list(answers)
        self.model.respond = lambda request: (
            answer(request, *waiting.pop(0)) if waiting and request.method == "POST" else usual(request)
        )

    @property
    def searched(self):
        return [it.json["question"]["text"] for it in self.kb.requests if it.path == "/v1/search"]

    @property
    def prompts(self):
        return [request for request in self.model.requests if request.method == "POST"]

    def assert_grounded(self, requests=1):
        assert self.searched == [QUESTION] * requests
        assert [PASSAGE in prompt.body for prompt in self.prompts] == [True] * requests
