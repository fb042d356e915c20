import os

import pytest

from harness import Upstream
from harness.kb import Kb, count_words
from origins import PASSWORD, S3_KEY, Bucket, Repository, Site, seaweed
from syncing import Docs


@pytest.fixture(scope="session")
def kb(tmp_path_factory):
    with (
        Upstream(count_words) as server,
        Kb(tmp_path_factory.mktemp("kb"), "--embeddings-url", f"{server.url}/v1") as kb,
    ):
        kb("model", "add", "words")
        yield kb


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """None of the user's own credentials, settings or proxies takes part."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GIT_", "XDG_CONFIG")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, folder in {"HOME": "home", "XDG_CACHE_HOME": "cache", "TMPDIR": "tmp"}.items():
        (tmp_path / folder).mkdir()
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    yield tmp_path / "home"
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.fixture
def docs(kb):
    return Docs(kb)


@pytest.fixture
def repository(tmp_path):
    with Repository(tmp_path / "server", tmp_path / "cache") as repository:
        yield repository


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("s3")) as addresses:
        yield addresses


@pytest.fixture
def bucket(s3_server, monkeypatch):
    with Bucket(*s3_server) as bucket:
        monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", S3_KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
        yield bucket


@pytest.fixture
def site():
    with Site() as site:
        yield site
