"""Packs dist/ and what is needed to deploy it into an archive with a checksum: release.py FOLDER."""

import hashlib
import platform
import sys
import tarfile
from pathlib import Path

from cache import ROOT, output

# At the places they have in a checkout, so that envoy.yaml and the docs hold for both.
CONTENTS = (
    *("dist/llmgw-kb", "dist/llmgw-rag.wasm", "envoy", "demo", "deploy", "schemas", "docs", "LICENSE"),
    *sorted(page.name for page in ROOT.glob("*.md")),
    # The manual links to it.
    "src/body/wrappers/known.json",
)


def release(folder: Path) -> Path:
    version = output(ROOT / "dist/llmgw-kb", "--version").rpartition(" ")[2]
    if not version:
        sys.exit("dist/llmgw-kb does not run: make build")
    name = f"llmgw-{version}-{platform.system().lower()}-{platform.machine()}"
    archive = folder / f"{name}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        for path in CONTENTS:
            tar.add(ROOT / path, f"{name}/{path}", filter=without_owner)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_text(f"{digest}  {archive.name}\n")
    return archive


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


if __name__ == "__main__":
    print(release(Path(sys.argv[1])))
