"""Scans and the older Office formats, with the real Tesseract and LibreOffice."""

import os
import subprocess
import sys

import pytest

from harness import Upstream
from harness.envoy import ROOT
from harness.kb import Kb, count_words, write_files


def program(name):
    return subprocess.check_output([sys.executable, ROOT / "scripts/tool.py", name], text=True).strip()


@pytest.fixture(scope="module")
def converting(tmp_path_factory):
    folders = [os.path.dirname(program(name)) for name in ("tesseract", "libreoffice")]
    env = {"PATH": os.pathsep.join([*folders, os.defpath])}
    with (
        Upstream(count_words) as server,
        Kb(tmp_path_factory.mktemp("kb"), "--embeddings-url", server.url, env=env) as kb,
    ):
        kb("model", "add", "words")
        yield kb


def text_of(kb, file):
    docs = kb.collection(model="words")
    kb("ingest", docs, file)
    return " ".join(" ".join(it["text"] for it in kb("document", "show", docs, file.name)).split())


def test_a_scanned_pdf_is_read(converting, shared):
    text = text_of(converting, shared / "documents/pdf-scanned-no-text.pdf")
    assert "I fell over a root and made a noise." in text


@pytest.mark.parametrize(
    ("original", "extension", "phrase"),
    [
        ("sup.docx", "doc", "10^6 cycles"),
        ("struck.docx", "rtf", "~~30~~ 60 days"),
        ("struck.docx", "odt", "~~30~~ 60 days"),
        ("struck.docx", "png", "The notice period is"),
        ("struck.xlsx", "xls", "Supplier: Birch Ltd; Status: approved"),
        ("side.xlsx", "ods", "Room: Heron; Seats: 8"),
        ("zorder.pptx", "ppt", "Phase one Design in March"),
        ("sup.pptx", "odp", "$40^2 million"),
    ],
)
def test_a_file_says_the_same_in_another_format(converting, shared, tmp_path, original, extension, phrase):
    profile, source = f"-env:UserInstallation={tmp_path.as_uri()}/profile", shared / "misread" / original
    save = [program("libreoffice"), profile, "--headless", "--convert-to", extension, source]
    subprocess.run(save, cwd=tmp_path, check=True, capture_output=True)
    assert phrase in text_of(converting, tmp_path / f"{source.stem}.{extension}")


def test_a_converter_gets_only_files_of_its_format(converting, tmp_path):
    write_files(tmp_path, {"list.png": "another-picture.png\n", "words.doc": "Just words."})
    said = converting.refusal("ingest", converting.collection(model="words"), tmp_path)
    assert "list.png: corrupt: not a picture" in said
    assert "words.doc: corrupt: not a .doc file" in said
