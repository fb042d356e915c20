"""`make demo`, `up` and `down` with a scripted model server. tests/demo has the real model."""

import contextlib
import os
import re
import signal
import ssl
import subprocess
import sys
import threading

import pytest

from harness import Reply, Upstream, wait_for
from shipped import ROOT, chats, scripted_model


class Demo:
    """Runs the script as make does, each time in a session of its own, to see what it leaves behind."""

    def __init__(self, folder, model):
        self.env = os.environ | {"LLMGW_UP_DIR": str(folder), "CHAT_URL": model.url}
        self.supervisor_file = folder / "pid"
        self.sessions = set()

    def start(self, command, **settings):
        process = subprocess.Popen(
            [sys.executable, ROOT / "scripts/run_demo.py", command],
            env=self.env | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.sessions.add(process.pid)
        return process

    def run(self, command, status=0, **settings):
        process = self.start(command, **settings)
        output, _ = process.communicate()
        assert process.returncode == status, output
        return output

    def running(self):
        if self.supervisor_file.exists():
            self.sessions.add(int(self.supervisor_file.read_text()))
        count = 0
        for line in subprocess.check_output(
            ["ps", "-A", "-o", "pid=", "-o", "stat="], text=True
        ).splitlines():
            pid, state = line.split()
            with contextlib.suppress(ProcessLookupError):
                count += os.getsid(int(pid)) in self.sessions and not state.startswith("Z")
        return count

    def wait_until_nothing_runs(self):
        wait_for(lambda: self.running() == 0, "every process to end", seconds=30)


@pytest.fixture
def demo(tmp_path, model):
    demo = Demo(tmp_path / "up", model)
    yield demo
    try:
        demo.wait_until_nothing_runs()
    finally:
        demo.run("down")


def test_the_demo_asks_about_ones_own_documents_on_ones_own_server(demo, model, tmp_path):
    docs = tmp_path / "my documents"
    docs.mkdir()
    (docs / "parking.txt").write_text("The car park closes at 21:30.")
    (docs / "broken.pdf").write_text("Not a PDF.")
    settings = {"CHAT_URL": f"{model.url}/openai/v1/", "CHAT_KEY": "the-servers-key"}
    output = demo.run("demo", DOCS=str(docs), QUESTION="When does the car park close?", **settings)

    assert "broken.pdf" in output
    assert output.count("A scripted answer.") == 2
    assert output.rstrip().endswith("x-llmgw-sources: parking.txt#0")
    plain, retrieved = chats(model)
    assert b"21:30" not in plain.body and b"21:30" in retrieved.body
    assert retrieved.path == "/openai/v1/chat/completions"
    assert retrieved.headers["authorization"] == "Bearer the-servers-key"


@pytest.mark.usefixtures("stack")  # Fetches the embedding model while the usual certificates are trusted.
def test_a_model_server_may_be_behind_tls(demo, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost"
    subprocess.run([*openssl.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Upstream(scripted_model)
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    with server:
        url = f"https://localhost:{server.port}"
        assert "certificate" in demo.run("check", status=1, CHAT_URL=url)
        assert "holidays.md#" in demo.run("demo", CHAT_URL=url, SSL_CERT_FILE=str(certificate))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"DOCS": "no-such-folder"}, "no-such-folder does not exist"),
        ({"CHAT_URL": "localhost:8000"}, "looks like http://HOST:PORT/v1"),
        ({"CHAT_URL": "http://localhost:port"}, "looks like http://HOST:PORT/v1"),
        ({"CHAT_MODEL": "another"}, "serves scripted"),
    ],
)
def test_a_bad_setting_is_named(demo, settings, message):
    assert message in demo.run("check", status=1, **settings)


def test_a_model_server_that_wants_a_key_is_named(demo, model):
    model.respond = lambda request: Reply({}, status=401)
    assert "CHAT_KEY" in demo.run("check", status=1)


@pytest.mark.parametrize("command", ["demo", "up"])
def test_an_empty_folder_fails_and_leaves_nothing_running(demo, tmp_path, command):
    (tmp_path / "empty").mkdir()
    assert "holds no readable document" in demo.run(command, status=1, DOCS=str(tmp_path / "empty"))


def test_a_failing_model_is_reported(demo, model):
    model.respond = lambda request: Reply(b"out of memory", 500) if request.body else scripted_model(request)
    assert "500: out of memory" in demo.run("demo", status=1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_demo_leaves_nothing_running(demo, model, stop):
    finished = threading.Event()
    model.respond = lambda request: (request.body and finished.wait(120), scripted_model(request))[1]
    process = demo.start("demo")
    wait_for(lambda: chats(model), "the question")
    assert demo.running() == 3
    process.send_signal(stop)
    process.communicate()
    finished.set()
    assert process.returncode == 130


def test_an_interrupted_up_leaves_nothing_running(demo):
    process = demo.start("up")
    assert any(line.startswith("Ingesting") for line in process.stdout)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate()
    assert process.returncode == 130


def test_up_prints_a_curl_line_that_works_until_down(demo):
    def curl_line(output):
        return re.search(r"curl .*?\n\n", output, re.DOTALL)[0]

    first = demo.run("up")
    answer = subprocess.check_output(
        curl_line(first), shell=True, text=True, env=os.environ | {"no_proxy": "*"}
    )
    assert "x-llmgw-sources: holidays.md#" in answer
    assert "already up" in demo.run("up", status=1)
    assert demo.running() == 3
    assert "Stopped" in demo.run("down")
    demo.wait_until_nothing_runs()
    assert "Nothing is running" in demo.run("down")

    key = re.search(r"Key: +(\S+)", first)[1]
    assert key in curl_line(demo.run("up"))
    demo.run("down")
