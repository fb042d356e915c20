"""The manual's generated tables, and the plugin's schema, are what the programs declare today."""

import shutil
import subprocess
import sys

from harness.envoy import ROOT


def reference(root, *options):
    command = [sys.executable, root / "scripts/reference.py", *options]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def test_the_reference_is_fresh():
    result = reference(ROOT, "--check")
    assert result.returncode == 0, result.stdout


def test_a_stale_page_is_shown_and_then_mended(tmp_path):
    for folder in ("docs", "schemas", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "dist").symlink_to(ROOT / "dist")
    page = tmp_path / "docs/requests.md"
    fresh = page.read_text()
    page.write_text(fresh.replace("| `encoded_body` |", "| `zipped_body` |"))

    result = reference(tmp_path, "--check")
    assert result.returncode == 1 and "\n-| `zipped_body` |" in result.stdout
    assert page.read_text() != fresh
    assert reference(tmp_path).returncode == 0
    assert page.read_text() == fresh
