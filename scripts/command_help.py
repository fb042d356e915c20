"""Reads a program's commands, arguments and flags from the `--help` that clap prints."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# A heading such as "Options:", with the indented and blank lines below it.
SECTION = re.compile(r"^([A-Z][\w ]*):\n((?: +.*\n|\n)+)", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """A subcommand, an argument or a flag."""

    name: str
    about: str
    default: str
    variable: str


@dataclass(frozen=True)
class Command:
    path: tuple[str, ...]
    usage: str
    paragraphs: list[str]
    subcommands: list[Entry]
    parameters: list[Entry]


def commands(run: Callable[..., str], *path: str) -> Iterator[Command]:
    """The command at `path` and all below it. `run` gives what the program prints for some arguments."""
    text = run(*path, "--help")
    usage = re.search(r"^Usage: (.*\n(?: +.*\n)*)", text, re.MULTILINE)
    if not usage:
        raise ValueError(f"the help of `{' '.join(path)}` has no usage line")
    sections = {heading: _entries(body) for heading, body in SECTION.findall(text)}
    subcommands = [entry for entry in sections.pop("Commands", []) if entry.name != "help"]
    prose = SECTION.sub("\n", text.replace(usage[0], ""))
    yield Command(
        path,
        "\n".join(line.strip() for line in usage[1].splitlines()),
        [" ".join(paragraph.split()) for paragraph in prose.split("\n\n") if paragraph.strip()],
        subcommands,
        [entry for entries in sections.values() for entry in entries],
    )
    for subcommand in subcommands:
        yield from commands(run, *path, subcommand.name)


def _entries(section: str) -> list[Entry]:
    # A name is indented by two, or by six where a flag has no short form. Its text is indented by more.
    return [_entry(text) for text in re.split(r"^ {2,6}(?=\S)", section, flags=re.MULTILINE)[1:]]


def _entry(text: str) -> Entry:
    name, about = re.split(r" {2,}|\n", text, maxsplit=1)
    note = r"\[(default|env): ([^]]*)]"
    notes = dict(re.findall(note, about))
    paragraphs = [" ".join(it.split()) for it in re.sub(note, "", about).split("\n\n") if it.strip()]
    # clap drops the full stop of a first paragraph.
    about = ". ".join(paragraph.rstrip(".") for paragraph in paragraphs)
    return Entry(name, about, notes.get("default", ""), notes.get("env", "").partition("=")[0])
