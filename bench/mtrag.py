"""Reads MTRAG-UN from a folder in BEIR's layout, with its chats in conversations.jsonl."""

import argparse
import json
from pathlib import Path
from typing import Any

FILES = ("corpus.jsonl", "queries.jsonl", "conversations.jsonl")


def folder(name: str) -> Path:
    """For argparse."""
    if missing := [file for file in FILES if not Path(name, file).is_file()]:
        raise argparse.ArgumentTypeError(f"{name} has no {missing[0]}: see docs/performance.md")
    return Path(name).resolve()


def lines(file: Path) -> list[Any]:
    with file.open() as text:
        return [json.loads(line) for line in text]


def question_places(chat: dict[str, Any]) -> list[int]:
    return [place for place, message in enumerate(chat["messages"]) if message["role"] == "user"]
