"""The service over TLS, to its command line and to a real Envoy."""

import re
import ssl
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import yaml

from harness import Envoy, Upstream, wait_for, wire
from harness.envoy import ROOT
from harness.gateway import CHAT, PLUGIN, chat
from harness.identity import Authority
from harness.kb import ADMIN_KEY, PROGRAM, Kb, count_words, write_files

NAME = "llmgw-kb.llmgw.svc"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "ca")


def openssl(folder, *arguments):
    subprocess.run(["openssl", *arguments], cwd=folder, check=True, capture_output=True)


def self_signed(folder, names="IP:127.0.0.1", *more):
    """As most people make one, and so marked as an authority, unless `more` says otherwise."""
    folder.mkdir(exist_ok=True)
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=kb -keyout tls.key -out tls.crt"
    openssl(folder, *request.split(), "-addext", f"subjectAltName={names}", *more)
    return folder / "tls.crt", folder / "tls.key"


@contextmanager
def serving(folder, certificate, key, *flags):
    with Kb(folder / "kb", "--tls-cert", certificate, "--tls-key", key, *flags) as kb:
        yield kb


def command(kb, trusting, url=None):
    env = {"LLMGW_KB_URL": url or kb.url, "LLMGW_KB_KEY": ADMIN_KEY}
    env |= {"SSL_CERT_FILE": str(trusting)} if trusting else {}
    done = subprocess.run([PROGRAM, "scope", "list"], env=env, capture_output=True, text=True)
    return done.stderr if done.returncode else "ok"


def presented(kb):
    return ssl.get_server_certificate(("127.0.0.1", kb.port), timeout=60)


def test_the_command_line_trusts_only_what_it_is_told_to(tmp_path, authority):
    own = authority.server()
    with serving(tmp_path, own, own) as kb:
        assert command(kb, authority.file) == "ok"
        assert "SSL_CERT_FILE" in command(kb, Authority(tmp_path, "other").file)
        assert "SSL_CERT_FILE" in command(kb, None)
        assert "No such file" in command(kb, tmp_path / "missing")
        assert "not valid for name" in command(kb, authority.file, kb.url.replace("127.0.0.1", "localhost"))
        assert "write https://" in command(kb, None, kb.url.replace("https", "http"))
        assert "ERROR" not in kb.log()
        assert kb.stop() == 0
    with Kb(tmp_path / "plain") as plain:
        assert "write http://" in command(plain, authority.file, plain.url.replace("http", "https"))


def test_a_self_signed_certificate_is_trusted_for_its_own_names_alone(tmp_path):
    certificate, key = self_signed(tmp_path / "own")
    with Kb(tmp_path, env={"LLMGW_KB_TLS_CERT": str(certificate), "LLMGW_KB_TLS_KEY": str(key)}) as kb:
        assert command(kb, certificate) == "ok"
        assert "not valid for name" in command(kb, certificate, kb.url.replace("127.0.0.1", "localhost"))
        assert "SSL_CERT_FILE" in command(kb, self_signed(tmp_path / "other")[0])


def test_an_expired_self_signed_certificate_is_not_trusted(tmp_path):
    certificate, key = self_signed(tmp_path)
    # Signed again with its extensions, and with an end in the past.
    openssl(tmp_path, "x509", "-in", certificate, "-signkey", key, "-days", "0", "-out", "expired.crt")
    with serving(tmp_path, tmp_path / "expired.crt", key) as kb:
        wait_for(lambda: "expired" in command(kb, tmp_path / "expired.crt"), "a refusal", 30)


def test_silent_clients_hold_up_nobody_and_are_dropped(tmp_path, authority):
    own = authority.server()
    with serving(tmp_path, own, own) as kb, ExitStack() as held:
        silent = [held.enter_context(wire.connect(kb.port)) for _ in range(200)]
        for connection in silent[::2]:
            connection.sendall(b"\x16\x03\x01")
        # Were handshakes made in turn, each of those would take its 10 seconds first.
        assert "BEGIN CERTIFICATE" in presented(kb)
        assert [it.recv(1) for it in silent] == [b""] * len(silent)


def test_envoy_retrieves_through_the_documented_cluster_while_the_certificate_is_renewed(
    tmp_path, authority, model
):
    def issue(folder):
        signed = ("-CA", authority.file, "-CAkey", authority.file, "-config", "/dev/null")
        return self_signed(tmp_path / folder, f"DNS:{NAME},IP:127.0.0.1", *signed)

    def gateway(name):
        [documented] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/credentials.md").read_text(), re.DOTALL)
        documented = documented.replace("/etc/llmgw/ca.crt", str(authority.file)).replace(NAME, name)
        envoy = Envoy(PLUGIN, {"kb": kb.port, "embeddings": embeddings.port, "model": model.port})
        envoy._config["static_resources"]["clusters"][0] |= yaml.safe_load(documented)
        return running.enter_context(envoy)

    def ask(envoy):
        headers = {"authorization": f"Bearer {key}", "x-llmgw-knowledge": "docs"}
        return httpx.post(envoy.url + CHAT, json=chat(), headers=headers, trust_env=False, timeout=120)

    def is_presented(certificate):
        assert ask(envoy).headers["x-llmgw-sources"] == "leave.md#0"
        return presented(kb) == certificate

    certificate, private = issue("first")
    with ExitStack() as running:
        embeddings = running.enter_context(Upstream(count_words))
        kb = running.enter_context(
            serving(tmp_path, certificate, private, "--embeddings-url", embeddings.url)
        )
        running.enter_context(pytest.MonkeyPatch.context()).setenv("SSL_CERT_FILE", str(authority.file))
        kb("model", "add", "words")
        kb("scope", "add", "acme")
        kb.collection(path="acme/docs", model="words")
        kb("ingest", "acme/docs", write_files(tmp_path / "drive", {"leave.md": "Leave is 20 days."}))
        key, envoy, first = kb.key("acme"), gateway(NAME), certificate.read_text()
        assert is_presented(first)
        assert ask(gateway("another.llmgw.svc")).status_code == 503

        renewed, its_key = issue("second")
        renewed.replace(certificate)
        wait_for(lambda: "is not the key of" in kb.log(), "half a renewal to be noticed")
        assert is_presented(first)
        its_key.replace(private)
        wait_for(lambda: is_presented(certificate.read_text()), "the renewed certificate")
        assert ask(gateway(NAME)).headers["x-llmgw-sources"] == "leave.md#0"

        kb("key", "set", key, "--expires", "1ms")
        refused = ask(envoy)
        assert (refused.status_code, "has expired" in refused.text) == (401, True)


def test_bad_files_stop_the_start_with_their_cause(tmp_path):
    certificate, _ = self_signed(tmp_path)
    self_signed(tmp_path / "other")
    openssl(tmp_path, "pkey", "-in", "tls.key", "-aes128", "-passout", "pass:word", "-out", "locked.key")
    openssl(tmp_path, "genrsa", "-out", "small.key", "1024")
    write_files(tmp_path, {"cut.crt": certificate.read_text()[:300]})
    for flags, cause in [
        ("--tls-cert tls.crt", "--tls-key"),
        ("--tls-cert missing --tls-key tls.key", "--tls-cert missing: No such file"),
        ("--tls-cert tls.crt --tls-key other", "--tls-key other: it is not a regular file"),
        ("--tls-cert tls.key --tls-key tls.crt", "--tls-cert tls.key: it holds no PEM certificate"),
        ("--tls-cert cut.crt --tls-key tls.key", "--tls-cert cut.crt: its PEM is damaged or cut off"),
        ("--tls-cert tls.crt --tls-key locked.key", "no PEM private key without a passphrase"),
        ("--tls-cert tls.crt --tls-key small.key", "it must be RSA of 2048"),
        ("--tls-cert tls.crt --tls-key other/tls.key", "other/tls.key is not the key of --tls-cert tls.crt"),
    ]:
        serve = [PROGRAM, "serve", "--data", "data", "--listen", "127.0.0.1:0", *flags.split()]
        env = {"LLMGW_KB_ADMIN_KEY": ADMIN_KEY}
        done = subprocess.run(serve, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert done.returncode and cause in done.stderr, done.stderr
    assert not (tmp_path / "data").exists()
