"""Turns the model-labelled questions in `questions/` into a set that `llmgw-kb eval` reads.

Their evidence is given as line numbers, so that no text of the documents is kept here.
Run it as `labelled.py QUESTIONS DOCUMENTS FOLDER`.
"""

import json
import re
import sys
from pathlib import Path

# What the source of a Markdown page has, and its reader never sees.
MARKUP = re.compile(r"(?<=\])\([^)\s]*\)|</?a\b[^>]*>|\\(?=\W|_)|^```\w+", re.MULTILINE)


def text_of(file, first, last):
    text = "\n".join(file.read_text().split("\n")[first - 1 : last])
    return MARKUP.sub("", text) if file.suffix == ".md" else text


def write(questions, documents, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "questions.jsonl").open("w") as out:
        for question in map(json.loads, questions.read_text().splitlines()):
            for evidence in question["evidence"]:
                evidence["text"] = text_of(documents / evidence["document"], *evidence.pop("lines"))
            print(json.dumps(question), file=out)
    return folder


if __name__ == "__main__":
    write(*map(Path, sys.argv[1:]))
