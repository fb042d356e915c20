"""What the service does around an outside program. A script stands in for one that misbehaves."""

import os
import sys
from pathlib import Path

import pytest

from harness import Upstream
from harness.envoy import wait_for
from harness.kb import Kb, count_words, write_files


@pytest.fixture
def server():
    with Upstream(count_words) as server:
        yield server


def test_without_its_converter_a_file_is_refused_with_advice_or_passed_over(server, tmp_path):
    folder = write_files(tmp_path / "drive", {"a.png": b"\x89PNG", "b.doc": b"x"})
    with Kb(tmp_path, "--embeddings-url", server.url, env={"PATH": ""}) as kb:
        kb("model", "add", "words")
        docs = kb.collection(model="words")
        said = kb.refusal("ingest", docs, folder)
        assert "install Tesseract" in said
        assert "install LibreOffice" in said
        assert kb("ingest", docs, folder, "--skip-unsupported")["skipped"] == 2


if sys.platform == "linux":

    def test_a_converter_has_the_readers_limits_and_leaves_nothing_behind(server, tmp_path):
        programs, scratch, notes = tmp_path / "bin", tmp_path / "scratch", tmp_path / "notes"
        script = (
            f'#!/bin/sh\necho "$$ $(ulimit -d) $(ulimit -t) $LLMGW_KB_ADMIN_KEY" > {notes}\nexec sleep 600\n'
        )
        (write_files(programs, {"soffice": script}) / "soffice").chmod(0o755)
        scratch.mkdir()
        env = {"PATH": f"{programs}:{os.defpath}", "TMPDIR": str(scratch)}
        with Kb(tmp_path, "--embeddings-url", server.url, "--read-timeout-ms", "5000", env=env) as kb:
            kb("model", "add", "words")
            folder = write_files(tmp_path / "drive", {"a.rtf": r"{\rtf1 Text}"})
            assert "took more than 5 s" in kb.refusal("ingest", kb.collection(model="words"), folder)
            process, memory, seconds = notes.read_text().split()
            assert (memory.isdigit(), seconds) == (True, "6")
            # One that has ended but was not waited for has no command line.
            command = Path("/proc", process, "cmdline")
            wait_for(lambda: not command.exists() or not command.read_bytes(), "the converter to end", 30)
            assert not list(scratch.glob("llmgw-*"))
