"""The chart's CronJobs, which keep collections in step with their sources."""

import json
import subprocess

import pytest

from harness.kb import write_files
from local_stack import KB, Stack
from pods import start_pod
from shipped import SYNCING, chart, helm_template


def jobs_of(objects):
    return [
        it["spec"]["jobTemplate"]["spec"]["template"] for it in objects.values() if it["kind"] == "CronJob"
    ]


def test_a_job_syncs_with_its_own_arguments_and_only_a_write_key(tmp_path):
    objects = chart(*SYNCING, "--set", "drainSeconds=0")
    [container] = jobs_of(objects)[0]["spec"]["containers"]
    env = {it["name"]: it["value"] for it in container["env"]}
    assert env["LLMGW_KB_URL"] == "http://llmgw-kb.llm.svc.cluster.local:8080"
    assert container["envFrom"] == [{"secretRef": {"name": "llmgw-sync"}}]
    drive = write_files(tmp_path / "drive", {"a.md": "One.", "b.md": "Two.", "c.log": "Noise."})
    command = [KB, *(drive if it == "/drive" else it for it in container["args"])]
    with Stack(tmp_path / "pod") as stack:
        start_pod(stack, objects)
        env |= {"LLMGW_KB_URL": stack.kb_url, "LLMGW_KB_KEY": stack.kb("key", "create", "acme", "--write")}
        subprocess.run(command, env=env, check=True)
        (drive / "b.md").unlink()
        subprocess.run(command, env=env, check=True)
        [source] = json.loads(stack.kb("source", "list", "acme/handbook", "--json"))
    assert [source["last_run"][it] for it in ("unchanged", "removed", "skipped")] == [1, 1, 0]


def test_jobs_may_call_the_service_and_are_not_taken_for_it():
    assert jobs_of(chart()) == []
    objects = chart(*SYNCING, "--set", "tls.existingSecret=certificate")
    peer = objects["NetworkPolicy"]["spec"]["ingress"][0]["from"][-1]
    assert len(jobs_of(objects)) == 2
    for job in jobs_of(objects):
        labels = job["metadata"]["labels"].items()
        assert peer["podSelector"]["matchLabels"].items() <= labels
        assert not objects["Service"]["spec"]["selector"].items() <= labels
        assert job["spec"]["containers"][0]["env"][0]["value"].startswith("https://")
        assert [it["key"] for it in job["spec"]["volumes"][1]["secret"]["items"]] == ["ca.crt"]


@pytest.mark.parametrize(
    ("sources", "named"),
    [
        ([{"from": "git+https://git.example.com/a"}], "sync.image"),
        ([{"from": "/a"}, {"from": "/b"}], "twice"),
        ([{"from": "/a", "args": ["--every=1h"]}], "args"),
        ([{}], "from"),
    ],
)
def test_a_source_that_could_not_work_is_refused(sources, named):
    sources = json.dumps([{"name": "a", "collection": "acme/docs", **it} for it in sources])
    result = helm_template("--set", "image.repository=kb", "--set-json", f"sync.sources={sources}")
    assert result.returncode != 0 and named in result.stderr
