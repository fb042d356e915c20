"""Runs `cargo test` with these options, but the test programs side by side. Cargo runs one at a time, and
most of ours cannot keep the cores busy alone."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def programs(options: list[str]) -> list[tuple[list[str], Path]]:
    """Builds them. Each comes with the folder that Cargo would run it in."""
    command = ["cargo", "test", *options, "--no-run", "--message-format", "json-render-diagnostics"]
    built = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode:
        sys.exit(built.returncode)
    artefacts = map(json.loads, built.stdout.splitlines())
    tests = [it for it in artefacts if it.get("executable") and it["profile"]["test"]]
    return [([it["executable"], "--quiet"], Path(it["manifest_path"]).parent) for it in tests]


def passes(command: list[str], folder: Path) -> bool:
    ran = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    print(f"=== {Path(command[0]).name}\n{ran.stdout.strip()}\n", end="", flush=True)
    return ran.returncode == 0


def main(options: list[str]) -> int:
    runs = [*programs(options), (["cargo", "test", *options, "--doc", "--quiet"], Path.cwd())]
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        failed = sum(not passed for passed in pool.map(lambda run: passes(*run), runs))
    print(f"{failed} of {len(runs)} test programs failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
