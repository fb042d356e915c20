"""The postgres profile: two replicas behind Envoy, of which either may go."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for

pytestmark = pytest.mark.timeout(3600)

# The admin port is on the container's loopback, and the image has no curl.
GET_CLUSTERS = r"""exec 3<>/dev/tcp/127.0.0.1/9901
printf 'GET /clusters HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' >&3
cat <&3"""


@pytest.fixture(scope="module")
def compose(project):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(project.env, "COMPOSE_PROFILES", "postgres")
        project.up()
        yield project
        project("down")


def of_each_host(compose, figure):
    """One of Envoy's figures, for each host of the two clusters that reach the service."""
    clusters = compose("exec", "-T", "envoy", "bash", "-c", GET_CLUSTERS)
    return re.findall(rf"^(?:kb|embeddings)::[\d.:]+::{figure}::(\S+)", clusters, re.MULTILINE)


def wait_for_both(compose):
    wait_for(lambda: of_each_host(compose, "health_flags") == ["healthy"] * 4, "two healthy replicas")


def outcome(compose, key):
    response = compose.ask(key, max_tokens=1)
    return response.headers.get("x-llmgw-retrieval") if response.is_success else response.status_code


def test_both_replicas_serve_the_handbook(compose, key):
    wait_for_both(compose)
    assert [outcome(compose, key) for _ in range(8)] == ["found"] * 8
    assert [int(count) > 0 for count in of_each_host(compose, "rq_success")] == [True] * 4


def test_each_replica_keeps_its_indexes_on_the_volume(compose):
    folders = compose("exec", "-T", "kb", "bash", "-c", "echo /data/indexes/*/")
    assert len(folders.split()) == 2


def test_nothing_runs_as_root_and_the_database_is_not_published_or_its_password_shown(compose):
    containers = compose.containers()
    assert sorted(container["Config"]["User"] for container in containers) == ["65532:65532"] * 5 + [
        "999:999"
    ]
    published = [port for container in containers for port in container["HostConfig"]["PortBindings"] or ()]
    assert published == ["10000/tcp"]
    password = compose("exec", "-T", "kb", "cat", "/postgres/password")
    assert len(password) > 16 and password not in compose("logs") + str(containers)


@pytest.mark.parametrize(("ending", "replica"), [("stop", "kb"), ("kill", "kb2")])
def test_no_request_fails_when_a_replica_goes(compose, key, ending, replica):
    wait_for_both(compose)
    outcomes = []
    with ThreadPoolExecutor() as pool:
        ended = pool.submit(compose, ending, replica)
        while not ended.done():
            outcomes.append(outcome(compose, key))
        ended.result()
        outcomes += pool.map(lambda _: outcome(compose, key), range(6))
    assert replica not in compose("ps", "--services").split()
    compose("start", replica)
    assert set(outcomes) == {"found"}


def test_documents_and_keys_outlive_the_databases_container(compose, key):
    compose("rm", "--stop", "--force", "postgres")
    assert outcome(compose, key) == 503
    compose("up", "--detach", "postgres")
    assert wait_for(lambda: outcome(compose, key) == "found", "the replicas to reconnect")


def test_the_profile_flag_alone_is_refused(compose, monkeypatch):
    """`kb` would stay on the embedded store."""
    monkeypatch.setitem(compose.env, "COMPOSE_PROFILES", "")
    with pytest.raises(subprocess.CalledProcessError):
        compose("--profile", "postgres", "up", "--detach")
    assert "Set COMPOSE_PROFILES=postgres" in compose("logs", "postgres")
