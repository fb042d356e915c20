"""The release archive works away from the checkout."""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from local_stack import Stack
from shipped import QUESTION, ROOT


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("release")
    archive = Path(
        subprocess.check_output([sys.executable, ROOT / "scripts/release.py", tmp_path], text=True).strip()
    )
    checksum = [hashlib.sha256(archive.read_bytes()).hexdigest(), archive.name]
    assert Path(f"{archive}.sha256").read_text().split() == checksum
    subprocess.run(["tar", "-xzf", archive], cwd=tmp_path, check=True)
    return tmp_path / archive.name.removesuffix(".tar.gz")


def test_every_link_in_the_archive_leads_into_it(home):
    links = [
        page.parent / file
        for page in (*home.glob("*.md"), *home.glob("docs/*.md"))
        for file in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert len(links) > 100
    assert [link for link in links if not (link.exists() and link.resolve().is_relative_to(home))] == []


def test_the_archive_serves_and_its_envoy_configuration_loads(home, tmp_path):
    with Stack(tmp_path / "run", kb_program=home / "dist/llmgw-kb") as stack:
        stack.start_kb(["--data", "kb", "--config", home / "demo/kb.yaml"])
        stack.kb("ingest", "acme/handbook", home / "demo/handbook")
        best, *_ = json.loads(stack.kb("search", "acme/handbook", QUESTION, "--json"))
    assert best["document"] == "holidays.md"

    validate = [os.environ["LLMGW_ENVOY"], "--mode", "validate", "-c", "envoy/envoy.yaml"]
    subprocess.run(validate, cwd=home, env={"LLMGW_SALT_SECRET": "a secret"}, check=True)
