"""Writes the manual's reference tables and the plugin's schema from what the programs in dist/ declare.

A page marks the place of a table with `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import argparse
import difflib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cache import ROOT, Failure, say
from command_help import Entry, commands

Json = dict[str, Any]

BLOCK = re.compile(r"^(<!-- generated: ([\w-]+) -->\n).*?^(?=<!-- end -->$)", re.MULTILINE | re.DOTALL)
# The size of each unit that an amount may be given in, largest first.
UNITS = {
    "bytes": [(1 << 30, " GiB"), (1 << 20, " MiB"), (1 << 10, " KiB"), (1, " bytes")],
    "milliseconds": [(3_600_000, " h"), (60_000, " min"), (1000, " s"), (1, " ms")],
    "count": [(1, "")],
}
LONGEST_SHOWN_DEFAULT = 40


def run(program: str, *arguments: str) -> str:
    # clap would print the values of our variables into the help.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("LLMGW_", "CLICOLOR"))}
    try:
        return subprocess.check_output([ROOT / "dist" / program, *arguments], encoding="utf-8", env=env)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(f"{error}\nRun `make kb` first.") from error


def kb(*arguments: str) -> str:
    return run("llmgw-kb", *arguments)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns that are empty in every row are left out."""
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    kept = [column for column in range(len(headings)) if any(row[column] for row in cells)]
    head, *body = (
        "|" + "".join(f" {row[column]} |" if row[column] else " |" for column in kept)
        for row in [headings, *cells]
    )
    return "\n".join([head, "|---" * len(kept) + "|", *body])


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def plain(text: str) -> str:
    """Escapes what Markdown would take for markup in a text that was written for a terminal."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or f"\\{found[0]}", text)


def amount(limit: Json) -> str:
    number = limit["amount"]
    units = UNITS[limit["unit"]]
    size, name = next((unit for unit in units if number and number % unit[0] == 0), units[-1])
    return f"{number // size:,}{name}"


def limits(*programs: Json) -> str:
    sections: dict[str, list[Json]] = {}
    for program in programs:
        for title, declared in program["limits"].items():
            sections.setdefault(title, []).extend(declared)
    return "\n\n".join(
        f"## {title}\n\n"
        + table(["Limit", "Of what, and beyond it"], ([amount(it), it["what"]] for it in rows))
        for title, rows in sections.items()
    )


def command_reference() -> str:
    root, *below = commands(kb)

    def parameters(entries: list[Entry]) -> list[str]:
        rows = [[code(it.name), plain(it.default), code(it.variable), plain(it.about)] for it in entries]
        return [table(["Argument", "Default", "Variable", "Meaning"], rows)] if rows else []

    overview = ([f"[`{it.name}`](#{it.name})", plain(it.about)] for it in root.subcommands)
    parts = [
        *map(plain, root.paragraphs),
        table(["Command", "Is for"], overview),
        *parameters(root.parameters),
    ]
    global_flags = {entry.name for entry in root.parameters}
    for command in below:
        parts += [
            f"{'#' * (len(command.path) + 1)} {' '.join(command.path)}",
            *map(plain, command.paragraphs),
        ]
        if not command.subcommands:
            parts.append(f"```\n{command.usage}\n```")
            parts += parameters([entry for entry in command.parameters if entry.name not in global_flags])
    return "\n\n".join(parts)


def routes() -> str:
    groups: dict[str, list[list[str]]] = {}
    for path, operations in json.loads(kb("openapi"))["paths"].items():
        for method, operation in operations.items():
            query = [code(it["name"]) for it in operation.get("parameters", []) if it["in"] == "query"]
            # An empty requirement is how OpenAPI says that none applies.
            needs_no_key = "Needs no key" if {} in operation.get("security", []) else ""
            texts = (operation["summary"], operation.get("description", ""), needs_no_key)
            about = ". ".join(text.rstrip(".") for text in texts if text)
            row = [code(f"{method.upper()} {path}"), ", ".join(query), plain(about)]
            groups.setdefault(operation["tags"][0], []).append(row)
    return "\n\n".join(
        f"## {tag.capitalize()}\n\n{table(['Route', 'Query', 'Does'], rows)}"
        for tag, rows in sorted(groups.items())
    )


def keys(schema: Json, prefix: str = "") -> Iterator[list[str]]:
    for alternative in schema.get("anyOf", []):
        yield from keys(alternative, prefix)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from keys(schema["additionalProperties"], f"{prefix}NAME.")
    if "items" in schema:
        yield from keys(schema["items"], f"{prefix[:-1]}[].")
    required = schema.get("required", [])
    for key, inner in sorted(
        schema.get("properties", {}).items(), key=lambda it: (it[0] not in required, it[0])
    ):
        about = inner["description"]
        if "maximum" in inner:
            about += f". From {inner['minimum']:,} to {inner['maximum']:,}"
        if "enum" in inner:
            about += f". One of {', '.join(map(code, inner['enum']))}"
        yield [code(prefix + key), "required" if key in required else default(inner), about]
        yield from keys(inner, f"{prefix}{key}.")


def default(schema: Json) -> str:
    value = schema.get("default", [])
    text = value if isinstance(value, str) else "" if value == [] else json.dumps(value)
    return "built in" if len(text) > LONGEST_SHOWN_DEFAULT else code(text)


def metrics(program: Json) -> str:
    rows = ([code(it["name"]), it["type"], it["help"]] for it in program["metrics"])
    return table(["Metric", "Type", "Counts or measures"], rows)


def names(headings: Sequence[str], declared: list[list[str]], form: str = "{}") -> str:
    return table(headings, ([code(form.format(name)), meaning] for name, meaning in declared))


def blocks(plugin: Json, service: Json) -> dict[str, str]:
    errors = ([code(it["code"]), it["status"], it["type"], it["when"]] for it in plugin["errors"])
    return {
        "limits": limits(plugin, service),
        "commands": command_reference(),
        "routes": routes(),
        "plugin-keys": table(["Key", "Default", "Meaning"], keys(plugin["schema"])),
        "request-headers": names(["Header", "Meaning"], plugin["request_headers"]),
        "response-headers": names(["Header", "Value"], plugin["response_headers"]),
        "errors": table(["`code`", "Status", "`type`", "When"], errors),
        "filter-metrics": metrics(plugin),
        "log-fields": names(["Format", "Value"], plugin["log_fields"], "%FILTER_STATE(wasm.{}:PLAIN)%"),
        "service-metrics": metrics(service),
    }


def fresh_files() -> dict[Path, str]:
    plugin = json.loads(run("filter-reference"))
    unplaced = blocks(plugin, json.loads(kb("reference")))

    def fill(block: re.Match[str]) -> str:
        if block[2] not in unplaced:
            raise Failure(f"The block `{block[2]}` is unknown, or is marked twice in docs/.")
        return f"{block[1]}\n{unplaced.pop(block[2])}\n\n"

    files = {page: BLOCK.sub(fill, page.read_text("utf-8")) for page in sorted(ROOT.glob("docs/*.md"))}
    if unplaced:
        raise Failure(f"No page in docs/ marks a place for: {', '.join(unplaced)}.")
    files[ROOT / "schemas/plugin.schema.json"] = json.dumps(plugin["schema"], indent=2, sort_keys=True) + "\n"
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail with a diff if stale")
    check = parser.parse_args().check
    is_stale = False
    for path, new in fresh_files().items():
        old, name = path.read_text("utf-8"), str(path.relative_to(ROOT))
        if old == new:
            continue
        if check:
            is_stale = True
            sys.stdout.writelines(
                difflib.unified_diff(old.splitlines(True), new.splitlines(True), name, name)
            )
        else:
            path.write_text(new, "utf-8")
            say(f"Wrote {name}")
    if is_stale:
        raise Failure("The reference is stale. Run `python3 scripts/reference.py`.")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
