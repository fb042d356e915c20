"""The one folder that holds all downloads, and the ways of filling it."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / os.environ.get("LLMGW_DIST", "dist")
REQUIREMENTS = ROOT / "scripts" / "requirements"
CACHE = Path(
    os.environ.get("LLMGW_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "llmgw"
).resolve()


class Failure(Exception):
    """Something the user can mend. The message says how."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def succeeds(*command: str | Path, env: dict[str, str] | None = None) -> bool:
    """Runs an installer. Its output goes to stderr, since callers read our stdout."""
    return subprocess.run(command, stdout=sys.stderr, env=env, check=False).returncode == 0


def output(*command: str | Path) -> str:
    """What a command prints, or nothing if it fails or does not exist."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError:
        return ""
    return result.stdout.strip() if result.returncode == 0 else ""


def is_cached(name: str, recipe: str) -> bool:
    stamp = CACHE / name / ".complete"
    return stamp.exists() and stamp.read_text() == _digest(recipe)


def cached(name: str, recipe: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, filled anew if `recipe` has changed or the last attempt was cut short."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_cached(name, recipe):
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / ".complete").write_text(_digest(recipe))
    return folder


def _digest(recipe: str) -> str:
    return hashlib.sha256(recipe.encode()).hexdigest()


def venv(name: str, purpose: str, oldest_python: int = 10, base: str = "") -> Path:
    """The Python of an environment that holds `requirements/NAME.txt`, checked by hash."""
    requirements = REQUIREMENTS / f"{name}.txt"

    def fill(folder: Path) -> None:
        python = base or _python_since(oldest_python)
        say(f"Fetching {purpose} from PyPI into {folder}")
        if not succeeds(python, "-m", "venv", folder):
            raise Failure("Python cannot make a venv. On Debian and Ubuntu: apt install python3-venv")
        pip = (folder / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
        if not succeeds(*pip, "--no-cache-dir", "--no-compile", "--require-hashes", "-r", requirements):
            raise Failure(f"pip could not install {requirements}; its reason is above.")

    return cached(f"pypi-{name}", requirements.read_text(), fill) / "bin/python"


def _python_since(minor: int) -> str | Path:
    if sys.version_info >= (3, minor):
        return sys.executable
    for candidate in range(14, minor - 1, -1):
        if output(f"python3.{candidate}", "--version"):
            return f"python3.{candidate}"
    # macOS still ships 3.9, which runs these scripts but not even the conda client from PyPI.
    if minor == 10 and not _conda_client():
        raise Failure("Python 3.10 or later is needed: brew install python, or see python.org/downloads")
    return conda("python", "python 3.14.*") / "python"


def _conda_client() -> str | None:
    return shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")


def conda(name: str, *specs: str) -> Path:
    """The `bin` folder of an environment that holds these conda-forge packages."""

    def fill(folder: Path) -> None:
        say(f"Fetching {', '.join(specs)} from conda-forge into {folder}")
        packages = CACHE / "conda-packages"
        if client := _conda_client():
            create = (client, "create", "--quiet", "--yes", "--prefix", folder, "--override-channels")
            env = {**os.environ, "CONDA_PKGS_DIRS": str(packages)}
            done = succeeds(*create, "--channel", "conda-forge", *specs, env=env)
        else:
            python = venv("conda", "a conda client")
            done = succeeds(python, ROOT / "scripts/conda_install.py", folder, packages, *specs)
        if not done:
            raise Failure(f"Could not install {', '.join(specs)} from conda-forge.")

    return cached(f"conda-{name}", " ".join(specs), fill) / "bin"
