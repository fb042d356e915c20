"""What real chat templates make of a rewritten request, in both of vLLM's content formats."""

import ast
import os
import re
import zipfile
from functools import cache
from pathlib import Path

import httpx
import jinja2
import pytest
import transformers
from transformers.utils.chat_template_utils import render_jinja_template

from harness import Upstream, scripted
from harness.gateway import Servers
from rig import PASSAGE, QUESTION

FIRST, SECOND = "Be brief.", "Be kind."


@cache
def templates():
    """Those that TRL ships, and Llama 4's from transformers, whose module needs torch to be imported."""
    with zipfile.ZipFile(os.environ["LLMGW_TEMPLATES"]) as wheel:
        names = [name for name in wheel.namelist() if name.endswith(".jinja") and "training" not in name]
        found = {Path(name).stem: wheel.read(name).decode() for name in names}
    module = ast.parse(
        (Path(transformers.__file__).parent / "models/llama4/processing_llama4.py").read_text()
    )
    [llama4] = [
        it for it in module.body if isinstance(it, ast.Assign) and it.targets[0].id == "chat_template"
    ]
    return {**found, "llama4": llama4.value.value}


def parts(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def render(template, messages, content_format):
    """Empty if the template refuses. vLLM gives a template all contents as strings, or all as lists."""

    def converted(content):
        texts = [content] if isinstance(content, str) else [part["text"] for part in content]
        return "\n".join(texts) if content_format == "string" else parts(*texts)

    messages = [{**message, "content": converted(message["content"])} for message in messages]
    try:
        options = {"add_generation_prompt": True, "bos_token": "", "eos_token": ""}
        return render_jinja_template([messages], chat_template=template, **options)[0][0]
    except (jinja2.TemplateError, TypeError):
        return ""


def renderings(messages):
    return {
        (name, content_format): render(template, messages, content_format)
        for name, template in templates().items()
        for content_format in ("string", "openai")
    }


@pytest.mark.parametrize("placement", ["system", "question"])
@pytest.mark.parametrize("api", ["chat/completions", "responses"])
@pytest.mark.parametrize("shape", ["strings", "one part", "two parts"])
def test_a_template_that_shows_a_message_shows_the_passages_in_it(rig, placement, api, shape):
    key, kind = ("input", "input_text") if api == "responses" else ("messages", "text")
    system, user = {
        "strings": (FIRST, QUESTION),
        "one part": (parts(FIRST, kind=kind), parts(QUESTION, kind=kind)),
        "two parts": (parts(FIRST, SECOND, kind=kind), parts("Hello.", QUESTION, kind=kind)),
    }[shape]
    sent = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    headers = {**rig.headers(), "x-llmgw-key": rig.key}
    response = httpx.post(
        f"{rig.url}/v1/{api}", json={key: sent}, headers=headers, trust_env=False, timeout=60
    )
    assert response.headers["x-llmgw-retrieval"] == "found"

    own_text = FIRST if placement == "system" else QUESTION
    shown = {which for which, prompt in renderings(sent).items() if own_text in prompt}
    grounded = {
        which for which, prompt in renderings(rig.prompts[0].json[key]).items() if PASSAGE.decode() in prompt
    }
    assert {("llama4", "openai"), ("gemma3", "openai"), ("qwen3", "string")} <= shown and len(shown) > 150
    assert shown - grounded == set()


def test_some_of_these_templates_would_lose_a_second_system_part():
    sent = [{"role": "system", "content": parts(FIRST, SECOND)}, {"role": "user", "content": QUESTION}]
    losing = {
        name for (name, _), prompt in renderings(sent).items() if FIRST in prompt and SECOND not in prompt
    }
    assert {"llama4", "gemma3"} <= losing


def test_no_marker_that_a_template_puts_between_turns_survives_in_a_passage():
    turns = [{"role": role, "content": "@"} for role in ("system", "user", "assistant", "user")]
    prompts = "".join([*renderings(turns).values(), *renderings(turns[1:]).values()])
    markers = set(re.findall(r"<[^\s<>]+>|〈[^\s〉]+〉|\[[/A-Za-z_]+\]", prompts))
    assert len(markers) > 50
    with (
        scripted.Retrieval() as kb,
        Upstream(scripted.embed) as embeddings,
        Upstream(scripted.model) as model,
        Servers(kb, embeddings, model).gateway() as gateway,
    ):
        kb.passages = [scripted.passage(text=" ".join(markers))]
        gateway.ask()
        given = gateway.forwarded["messages"][0]["content"]
    assert {marker for marker in markers if marker in given} == set()
