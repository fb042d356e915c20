"""Claude Code and Codex, the makers' own programs, set up as docs/clients.md says."""

import json
import os
import subprocess
from pathlib import Path

import claude_agent_sdk
import codex_cli_bin
import pytest

from rig import FOLLOW_UP, PASSAGE, QUESTION, WITH_LINKS

CLAUDE = Path(claude_agent_sdk.__file__).parent / "_bundled/claude"
CODEX = Path(codex_cli_bin.__file__).parent / "bin/codex"
RULES = "Indent with tabs, and run the linter before every commit."
NOTE = "The build needs a newer compiler."

pytestmark = pytest.mark.parametrize("placement", ["system", "question"])


@pytest.fixture
def run(tmp_path):
    """In a project with instructions for agents, with a home and an environment of its own."""
    home, project = tmp_path / "home", tmp_path / "project"
    (home / ".codex").mkdir(parents=True)
    project.mkdir()
    for name, text in {"CLAUDE.md": RULES, "AGENTS.md": RULES, "note.txt": NOTE}.items():
        (project / name).write_text(text)

    def run(*command, **env):
        env = {"HOME": str(home), "PATH": os.defpath, "DO_NOT_TRACK": "1", **env}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 300}
        done = subprocess.run(command, cwd=project, env=env, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def assert_a_tool_loop_and_a_second_turn_were_grounded(rig):
    assert rig.searched == [QUESTION, QUESTION, FOLLOW_UP]
    first, step, _ = (prompt.body for prompt in rig.prompts)
    assert RULES.encode() in first and NOTE.encode() in step
    assert PASSAGE in first and b"[1] holidays.md" in step and b"[1] expenses.md" in rig.prompts[2].body
    conversation = [it.json for it in rig.kb.requests if it.path == "/v1/search"][-1]["conversation"]
    assert conversation["text"] == f"{QUESTION}\n{FOLLOW_UP}"


@pytest.mark.parametrize("sources", ["links", "annotations"])
def test_claude_code(rig, run, tmp_path, sources):
    env = {
        "ANTHROPIC_BASE_URL": rig.url,
        "ANTHROPIC_API_KEY": rig.key,
        "ANTHROPIC_MODEL": "m",
        "ANTHROPIC_CUSTOM_HEADERS": "\n".join(f"{name}: {it}" for name, it in rig.headers(sources).items()),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
    }
    rig.call_first("Read", file_path=str(tmp_path / "project/note.txt"))
    assert (WITH_LINKS in run(CLAUDE, "-p", QUESTION, **env)) == (sources == "links")
    run(CLAUDE, "-p", "--continue", FOLLOW_UP, **env)
    assert_a_tool_loop_and_a_second_turn_were_grounded(rig)


@pytest.mark.parametrize("sources", ["links", "annotations"])
def test_codex(rig, run, tmp_path, sources):
    headers = ", ".join(f"{json.dumps(name)} = {json.dumps(it)}" for name, it in rig.headers(sources).items())
    (tmp_path / "home/.codex/config.toml").write_text(f"""
        model = "m"
        model_provider = "llmgw"
        check_for_update_on_startup = false
        analytics.enabled = false
        [model_providers.llmgw]
        name = "llmgw"
        base_url = "{rig.url}/v1"
        env_key = "LLMGW_KEY"
        http_headers = {{ {headers} }}
    """)
    rig.call_first("exec_command", cmd="cat note.txt")
    command = (CODEX, "exec", "--skip-git-repo-check")
    assert (WITH_LINKS in run(*command, QUESTION, LLMGW_KEY=rig.key)) == (sources == "links")
    run(*command, "resume", "--last", FOLLOW_UP, LLMGW_KEY=rig.key)
    assert_a_tool_loop_and_a_second_turn_were_grounded(rig)
