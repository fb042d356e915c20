"""What `make demo`, `make up` and `make down` run. Settings come from the environment."""

import fcntl
import json
import os
import shlex
import signal
import sys
import tempfile
import textwrap
import time
import urllib.error
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NoReturn

import tool
from cache import ROOT, Failure, say
from envoy_config import api_base
from local_stack import DEMO_KB, KB, LLAMA_MODEL, STOP_SIGNALS, Stack, open_url

COLLECTION = "acme/handbook"
KNOWLEDGE = {"X-Llmgw-Knowledge": "handbook"}
HANDBOOK_QUESTION = "How many days of paid holiday do I get at Acme?"
UP_FOLDER = Path(os.environ.get("LLMGW_UP_DIR") or ROOT / ".up").resolve()
PREFERRED_PORT = 10000


@dataclass(frozen=True)
class Settings:
    documents: Path
    question: str
    chat_url: str
    chat_key: str
    model: str


def read_settings() -> Settings:
    docs, url, key, model = (
        os.environ.get(name, "") for name in ("DOCS", "CHAT_URL", "CHAT_KEY", "CHAT_MODEL")
    )
    documents = Path(docs or ROOT / "demo/handbook").expanduser().resolve()
    if not documents.exists():
        raise Failure(f"DOCS: {documents} does not exist.")
    if model and not url:
        raise Failure("CHAT_MODEL names a model of the server at CHAT_URL, which is not set.")
    if url:
        url = api_base(url).geturl()
        model = choose_model(url, key, model)
    question = os.environ.get("QUESTION") or (
        "What are these documents about?" if docs else HANDBOOK_QUESTION
    )
    return Settings(documents, question, url, key, model or LLAMA_MODEL)


def choose_model(url: str, key: str, wanted: str) -> str:
    try:
        with open_url(f"{url}/models", {"Authorization": f"Bearer {key}"} if key else {}) as response:
            served = [str(model["id"]) for model in json.load(response)["data"]]
    except (OSError, ValueError, LookupError, TypeError) as error:
        hint = " Is CHAT_KEY its key?" if getattr(error, "code", 0) in (401, 403) else ""
        raise Failure(f"CHAT_URL: {url}/models gave no list of models ({error}).{hint}") from None
    if not served or (wanted and wanted not in served):
        raise Failure(f"CHAT_MODEL: {url} serves {', '.join(served[:20]) or 'no model'}.")
    return wanted or served[0]


def fetch() -> None:
    """The programs that `start` would otherwise wait for. This runs while the project compiles."""
    if not os.environ.get("LLMGW_ENVOY"):
        tool.envoy()
    if not os.environ.get("CHAT_URL"):
        tool.llama_server()
        tool.chat_model()


def start(stack: Stack, settings: Settings, port: int = 0) -> str:
    """Starts everything, ingests the documents, and gives a key that reads them."""
    say("Starting llmgw-kb. The first start fetches its embedding model (90 MB) from huggingface.co")
    stack.start_kb([*DEMO_KB, "--gateway-url", stack.hold_gateway_port(port)])
    say(f"Ingesting {settings.documents}")
    try:
        stack.kb("ingest", COLLECTION, settings.documents, "--prune", show=True)
    except Failure:
        say("Going on without the files named above")
    if not json.loads(stack.kb("search", COLLECTION, "--json", "--", settings.question)):
        raise Failure(f"DOCS: {settings.documents} holds no readable document.")
    if not settings.chat_url:
        say(f"Starting {settings.model} on llama.cpp")
    chat_url = settings.chat_url or stack.start_llama()
    say("Starting Envoy")
    stack.start_envoy(stack.envoy_config(chat_url), chat_key=settings.chat_key)
    key_file = stack.folder / "key"
    if not key_file.exists():
        key_file.write_text(stack.kb("key", "create", "acme/support"))
    return key_file.read_text()


def chat_request(settings: Settings) -> dict[str, object]:
    messages = [{"role": "user", "content": settings.question}]
    return {"model": settings.model, "messages": messages, "temperature": 0, "max_tokens": 200}


def ask(stack: Stack, settings: Settings, headers: dict[str, str]) -> None:
    try:
        with open_url(f"{stack.url}/v1/chat/completions", headers, chat_request(settings), 600) as response:
            answer = json.load(response)["choices"][0]["message"]["content"] or ""
    except urllib.error.HTTPError as error:
        raise Failure(f"The gateway answered {error.code}: {error.read().decode(errors='replace')}") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        stack.check()
        raise Failure(f"The gateway gave no chat completion: {error!r}") from None
    print(textwrap.fill(answer.strip(), 100, initial_indent="  ", subsequent_indent="  "), flush=True)
    if (sources := response.headers["x-llmgw-sources"]) is not None:
        print(f"  x-llmgw-sources: {sources}", flush=True)


def demo() -> None:
    settings = read_settings()
    with tempfile.TemporaryDirectory(prefix="llmgw-demo-") as folder, Stack(Path(folder)) as stack:
        caller = {"Authorization": f"Bearer {start(stack, settings)}"}
        print(f"\nQuestion: {settings.question}\n\nWithout the header:", flush=True)
        ask(stack, settings, caller)
        print("\nWith X-Llmgw-Knowledge: handbook", flush=True)
        ask(stack, settings, caller | KNOWLEDGE)


def up() -> None:
    """Leaves a supervisor behind, which holds a lock for as long as any server may be running."""
    settings = read_settings()
    stack = Stack(UP_FOLDER)
    with open(UP_FOLDER / "pid", "a+") as pid_file:
        if not try_lock(pid_file):
            raise Failure("The stack is already up. `make down` stops it.")
        ready, tell_ready = os.pipe()
        if (supervisor := os.fork()) == 0:
            os.setsid()
            pid_file.truncate(0)
            print(os.getpid(), file=pid_file, flush=True)
            supervise(stack, settings, tell_ready)
        os.close(tell_ready)
    started = b""
    try:
        started = os.read(ready, 1)
    except KeyboardInterrupt:
        os.kill(supervisor, signal.SIGTERM)
        raise
    finally:
        if not started:
            os.waitpid(supervisor, 0)
    sys.exit(0 if started else 1)


def supervise(stack: Stack, settings: Settings, tell_ready: int) -> NoReturn:
    with stack:
        print_usage(stack, settings, start(stack, settings, PREFERRED_PORT))
        # Whoever reads the output of `make up` would otherwise wait for this process too.
        with open(UP_FOLDER / "supervisor.log", "w") as log:
            for stream in (0, 1, 2):
                os.dup2(log.fileno(), stream)
        os.write(tell_ready, b"1")
        while True:
            stack.check()
            time.sleep(1)


def print_usage(stack: Stack, settings: Settings, key: str) -> None:
    curl = f"curl -i {stack.url}/v1/chat/completions"
    for name, value in {
        "Authorization": f"Bearer {key}",
        "Content-Type": "application/json",
        **KNOWLEDGE,
    }.items():
        curl += f" \\\n    -H '{name}: {value}'"
    curl += f" \\\n    -d {shlex.quote(json.dumps(chat_request(settings), ensure_ascii=False))}"
    admin_file = shlex.quote(str(UP_FOLDER / "admin-key"))
    admin = f"LLMGW_KB_URL={stack.kb_url} LLMGW_KB_KEY=$(cat {admin_file})"
    print(f"\nGateway: {stack.url}/v1\nKey:     {key}")
    print(f"Console: {stack.kb_url}/console/ takes that key, or the admin key in {admin_file}")
    print(f"\nAsk:\n  {curl}\n")
    print(f"Administer:\n  export {admin}\n  {shlex.quote(str(KB))} --help\n")
    print(f"Logs and data are in {UP_FOLDER}. `make down` stops it all.", flush=True)


def down() -> None:
    if (UP_FOLDER / "pid").exists():
        with open(UP_FOLDER / "pid") as pid_file:
            # The lock shows that the number still names our supervisor.
            if not try_lock(pid_file):
                os.kill(int(pid_file.read()), signal.SIGTERM)
                fcntl.flock(pid_file, fcntl.LOCK_EX)
                say("Stopped.")
                return
    say("Nothing is running.")


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


if __name__ == "__main__":
    commands = {"check": read_settings, "fetch": fetch, "demo": demo, "up": up, "down": down}
    if len(sys.argv) != 2 or sys.argv[1] not in commands:
        sys.exit(f"Usage: run_demo.py {' | '.join(commands)}")
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        commands[sys.argv[1]]()
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
