"""The reference has each command, flag, variable, header, code, route and metric of the code, and no other.

Elsewhere: the plugin's keys in tests/core/configuration.rs, the filter's metrics in
tests/filter/test_plugin.py, the OpenAPI document in test_operations.py, and figures in test_limits.py.
"""

import json
import re
import subprocess
from collections import Counter
from functools import cache

import pytest

from harness import Upstream
from harness.kb import PROGRAM, Kb, count_words
from harness.manual import rows, section, spans, tree

FLAG = r"(?<![\w-])(?:--[a-z][a-z-]*|-k\b)"
# Where a command's flags are, if not in administration.md.
FLAG_PAGES = {
    "serve": ["service", "postgres"],
    "ingest": ["ingest"],
    "search": ["search"],
    "eval": ["search"],
    "doctor": ["doctor"],
}
MODEL_SERVER_ROUTES = {
    "/v1",
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/messages",
    "/v1/messages/count_tokens",
    "/v1/rerank",
}


@cache
def commands(*path):
    """For every command, its flags with their defaults."""
    text = subprocess.check_output([PROGRAM, *path, "-h"], text=True)
    listed = re.search(r"^Commands:\n((?:  .*\n)+)", text, re.M)
    if listed:
        names = [name for name in re.findall(r"^  (\S+)", listed[1], re.M) if name != "help"]
        return {below: flags for name in names for below, flags in commands(*path, name).items()}
    entries = re.split(r"\n(?= {2,6}-)", text.partition("\nOptions:")[2])[1:]
    defaults = [re.search(r"\[default: (\d[^]]*)]", entry) for entry in entries]
    flags = {re.search(FLAG, entry)[0]: it and it[1] for entry, it in zip(entries, defaults, strict=True)}
    return {path: {flag: it for flag, it in flags.items() if flag not in ("--help", "--json")}}


def differences(what, code, manual):
    """`manual` may hold repeats, which are faults too."""
    yield from (f"{what} {it} is not in the manual" for it in set(code) - set(manual))
    yield from (f"{what} {it} is not in the code" for it in set(manual) - set(code))
    yield from (f"{what} {it} is described twice" for it, times in Counter(manual).items() if times > 1)


def literals(tree, pattern):
    return re.findall(f'"({pattern})"', "".join(tree.below("src/", "crates/").values()))


def command_table(tree):
    listed = []
    for names, about in rows(section(tree.page("administration"), "Commands")):
        actions = spans(about.split(". ")[0]) if about.startswith("`") else []
        listed += [(name, *action) for name in spans(names) for action in [[it] for it in actions] or [[]]]
    return differences("the command", commands(), listed)


def flags_and_defaults(tree):
    for (command, *_), flags in commands().items():
        pages = [tree.page(name) for name in [*FLAG_PAGES.get(command, []), "administration"]]
        for flag, default in flags.items():
            lines = [line for page in pages for line in page.splitlines() if flag in re.findall(FLAG, line)]
            # A row that sends the reader to another page describes nothing.
            own = [it for it in lines if re.match(rf"\| `{flag}[` ]", it) and " see [" not in it]
            if not lines:
                yield f"{command} {flag} is not in the manual"
            elif len(own) > 1:
                yield f"{command} {flag} is described twice"
            elif default and not any(re.search(rf"[ `]{default}(?!\d|,\d)", it) for it in own or lines):
                yield f"{command} {flag} is {default} by default"


def flags_in_use(tree):
    """Whatever the manual shows as a command line of ours, or lists as a flag."""
    tops = {path[0] for path in commands()}
    for path, page in tree.pages.items():
        blocks = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("\\\n", "")
        lines = re.findall(r"(?:^|dist/|=\S+ )llmgw-kb ([^#&|\n]*)", blocks, re.M)
        lines += [it.removeprefix("llmgw-kb ") for it in spans(page) if it.startswith("llmgw-kb ")]
        lines += [it for it in spans(page) if " " in it and it.split()[0] in tops]
        for line in lines:
            words = [word for word in line.split()[:2] if word[0] != "-"]
            meant = [it for name, it in commands().items() if all(map(str.__eq__, name, words))]
            if not meant:
                yield f"{path}: `{line}` is no command"
            for flag in set(re.findall(FLAG, line)).difference(["--json", "--help"], *meant):
                yield f"{path}: `{line}` takes no {flag}"
    for name in {"administration", *(page for pages in FLAG_PAGES.values() for page in pages)}:
        named = {it.split()[0] for it in spans(tree.page(name)) if re.match(FLAG, it)}
        for flag in named.difference(
            ["--json", "--help", "--enable-prompt-tokens-details"], *commands().values()
        ):
            yield f"{name}.md: {flag} is not in the code"


def variables(tree):
    pages = "".join(tree.page(name) for name in ("administration", "service", "postgres", "doctor"))
    cells = [cell for row in rows(pages) for cell in row if re.fullmatch(r"(`[A-Z]+_[A-Z_]+`(, )?)+", cell)]
    read = literals(tree, r"(?:LLMGW|HF)_[A-Z_]+")
    yield from differences("the variable", read, [name for cell in cells for name in spans(cell)])
    for name in set(re.findall(r"LLMGW_KB_[A-Z_]+", "".join(tree.pages.values()))) - set(read):
        yield f"the variable {name} is not in the code"


def headers(tree):
    header = r"(?i:x-llmgw-[a-z-]*[a-z])"
    code = {name.lower() for name in literals(tree, header)}
    tables = "".join(section(tree.page("requests"), f"{it} headers") for it in ("Request", "Response"))
    callout = section(tree.page("filter"), "What the embeddings call carries")
    named = [row[0] for row in rows(tables)] + re.findall(header, callout)
    # X-Llmgw-Sources is both a request's header and a response's.
    yield from differences("the header", code, {name.strip("`").lower() for name in named})
    for name in set(re.findall(header, "".join(tree.pages.values()).lower())) - code:
        yield f"the header {name} is not in the code"


def error_codes(tree):
    shared = dict(re.findall(r'const (\w+): &str = "(\w+)"', tree.files["crates/protocol/src/lib.rs"]))
    arms = re.findall(r'=> \((\d+|status), (?:"(\w+)"|code::(\w+))\)', tree.files["src/failure.rs"])
    code = [f"{own or shared[name]} ({status.replace('status', 'as given')})" for status, own, name in arms]
    table = rows(section(tree.page("requests"), "Errors"))
    return differences("the error", code, [f"{row[0].strip('`')} ({row[1]})" for row in table])


def routes(tree):
    """The OpenAPI document is the reference. What it leaves out must be in a page."""
    described = set(json.loads(tree.files["schemas/openapi.json"])["paths"])
    served = set(re.findall(r'\.route\(\s*"(/[^"{]*)', "".join(tree.below("crates/kb/").values())))
    named = {it.split()[-1].split("?")[0] for page in tree.pages.values() for it in spans(page) if it.strip()}
    for route in served | {it for it in described if not it.startswith("/v1/")}:
        if not {route, f"{route}/"} & named:
            yield f"the route {route} is not in the manual"
    probes = {
        row[0].strip("`") for row in rows(section(tree.page("service"), "Probes, metrics and shutdown"))
    }
    known = described | served | MODEL_SERVER_ROUTES | set(literals(tree, "/v1/llmgw/[a-z]+"))
    for route in (probes | {it for it in named if it.startswith("/v1/")}) - known:
        yield f"the route {route} is not in the code"


def plugin_defaults(tree):
    """tests/core/configuration.rs holds the schema's keys, and its defaults at the top level, to the code."""
    source = "".join(tree.below("src/config/", "src/api/").values())
    for key, default, _ in rows(section(tree.page("filter"), "Keys")):
        schema = json.loads(tree.files["schemas/plugin.schema.json"])
        for part in key.strip("`").split("."):
            schema = schema["additionalProperties"] if part == "NAME" else schema["properties"][part]
        stated = schema.get("default")
        shown = None if stated is None else stated if isinstance(stated, str) else json.dumps(stated)
        if shown != (default.strip("`") if re.fullmatch(r"`[^`]+`|\d+", default) else None):
            yield f"{key} is {shown} by default, says the schema"
        if isinstance(stated, str) and f'"{stated}"' not in source:
            yield f"the default of {key} is not in the code"


COMPARISONS = [
    command_table,
    flags_and_defaults,
    flags_in_use,
    variables,
    headers,
    error_codes,
    routes,
    plugin_defaults,
]


@pytest.mark.parametrize("compare", COMPARISONS)
def test_the_manual_agrees_with_the_code(compare):
    assert sorted(compare(tree())) == []


@pytest.mark.parametrize(
    ("compare", "path", "old", "new", "says"),
    [
        (command_table, "docs/administration.md", "`rename`, ", "", "not in the manual"),
        (command_table, "docs/administration.md", "`rename`", "`rename`, `move`", "not in the code"),
        (flags_and_defaults, "docs/ingest.md", "--skip-unsupported", "it", "not in the manual"),
        (flags_and_defaults, "docs/ingest.md", "| `--prune`", "| `--jobs`", "described twice"),
        (flags_and_defaults, "docs/ingest.md", "flight: 64", "flight: 640", "is 64 by default"),
        (flags_in_use, "docs/ingest.md", "handbook --prune", "handbook --wait", "takes no --wait"),
        (flags_in_use, "docs/ingest.md", "llmgw-kb collection set", "llmgw-kb collection move", "no command"),
        (flags_in_use, "docs/ingest.md", "| `--prune`", "| `--purge`", "not in the code"),
        (variables, "crates/kb/src/cli/client.rs", "LLMGW_KB_URL", "LLMGW_KB_AT", "not in the manual"),
        (variables, "docs/envoy.md", "LLMGW_KB_URL", "LLMGW_KB_AT", "not in the code"),
        (variables, "docs/doctor.md", "| `LLMGW_GATEWAY_TOKEN`", "| `LLMGW_KB_KEY`", "described twice"),
        (headers, "src/request/caller.rs", "x-llmgw-key", "x-llmgw-token", "not in the manual"),
        (headers, "docs/istio.md", "X-Llmgw-Key", "X-Llmgw-Token", "not in the code"),
        (error_codes, "src/failure.rs", "(415, ", "(400, ", "not in the manual"),
        (error_codes, "docs/requests.md", "`encoded_body`", "`zipped_body`", "not in the code"),
        (routes, "crates/kb/src/api/mod.rs", '"/openapi.json"', '"/api.json"', "not in the manual"),
        (routes, "docs/service.md", "/v1/resolve", "/v1/lookup", "not in the code"),
        (plugin_defaults, "docs/filter.md", "| 5000 |", "| 500 |", "5000 by default"),
        (plugin_defaults, "src/config/mod.rs", '"groups"', '"roles"', "not in the code"),
    ],
)
def test_a_disagreement_is_noticed(compare, path, old, new, says):
    assert any(says in fault for fault in compare(tree().spoilt(path, old, new)))


def test_the_service_exports_the_metrics_and_labels_of_the_manual(tmp_path):
    with Upstream(count_words) as server, Kb(tmp_path, "--embeddings-url", f"{server.url}/v1") as kb:
        kb("model", "add", "words")
        kb.found(kb.collection(model="words", note="A note."), "note")
        text = kb.http("GET", "/metrics").text
    exported = []
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.M):
        labels = set(re.findall(r'(\w+)="', "".join(re.findall(rf"^{name}_.*", text, re.M)))) - {"le"}
        exported.append((name + "_total" * (kind == "counter"), kind, *sorted(labels)))

    def faults(tree):
        table = rows(section(tree.page("observability"), "The service's metrics"))
        listed = [(name.strip("`"), kind, *sorted(spans(about.split(":")[0]))) for name, kind, about in table]
        return sorted(differences("the metric", exported, listed))

    assert faults(tree()) == []
    for old, new in [("kb_requests_total", "kb_calls_total"), ("`status`", "`code`")]:
        assert len(faults(tree().spoilt("docs/observability.md", old, new))) == 2
