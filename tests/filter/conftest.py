"""One set of scripted servers, and the few Envoys that most tests share."""

from collections.abc import Iterator

import pytest

from harness.gateway import Gateway, Servers


@pytest.fixture(scope="session")
def servers() -> Iterator[Servers]:
    with Servers.running() as servers:
        yield servers


@pytest.fixture(scope="session")
def shared_gateway(servers: Servers) -> Iterator[Gateway]:
    windows = {f"m{tokens}": {"context_length": tokens} for tokens in (1024, 4096)}
    windows["vision"] = {"context_length": 1024, "media_tokens": 600}
    with servers.gateway({"models": windows}) as gateway:
        yield gateway


@pytest.fixture
def gateway(shared_gateway: Gateway) -> Gateway:
    """The smallest configuration, and three models whose windows are known."""
    return shared_gateway.reset()


@pytest.fixture(scope="session")
def shared_tuned(servers: Servers) -> Iterator[Gateway]:
    plugin = {
        "retrieval": {"cluster": "kb", "authority": "kb.example"},
        "embeddings": {"cluster": "embeddings", "path": "/openai/embed", "key_env": "EMBED_KEY"},
        "upstream": {"key_env": "MODEL_KEY"},
        "salt": {"secret_env": "SALT"},
        "follow_ups": True,
        "nothing_found": "Nothing.",
        "paths": {"chat_completions": ["/chat/completions", "/invocations"], "messages": []},
        "max_body_bytes": 65536,
    }
    env = {"EMBED_KEY": "sk-operator", "MODEL_KEY": "sk-model\n", "SALT": "pepper"}
    with servers.gateway(plugin, env=env, buffer_limit=65536) as gateway:
        yield gateway


@pytest.fixture
def tuned(shared_tuned: Gateway) -> Gateway:
    """Most settings changed, and a buffer limit of 64 KiB that the filter knows of."""
    return shared_tuned.reset()
