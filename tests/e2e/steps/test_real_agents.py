"""Real agents, driven through five calls by the mock API."""

import json
import re
import shlex

import pytest

from support import CHECKOUT, write_tree
from support.agent import steps
from support.real_agents import PATH
from support.scripted_model import ScriptedModel

pytestmark = pytest.mark.long

FIRST, LOOK, THIRD = "echo one >one; sed -i s/a/A/ f", "cat f; git status", "mkdir d; echo 3 >d/x"


def script(shell, write):
    """Four of the five change something. The edits follow each other with no shell between."""
    return [shell(FIRST), write("two", "2\n"), write("gone", "3\n"), shell(LOOK), shell(THIRD)]


def claude(box, sandboxed):
    settings = {"sandbox": {"enabled": sandboxed, "enableWeakerNestedSandbox": True,
                            "failIfUnavailable": sandboxed}}
    calls = script(lambda line: ("Bash", {"command": line}),
                   lambda name, text: ("Write", {"file_path": str(box.workspace / name),
                                                 "content": text}))
    return calls, lambda url: [
        f"ANTHROPIC_BASE_URL={url}", "ANTHROPIC_API_KEY=k", "claude", "-p", "work", "--settings",
        json.dumps(settings), "--allowedTools", "Bash,Write"]


def codex(box, sandboxed):
    def shell(line):
        return "exec_command", {"cmd": line}

    def write(name, text):
        return shell(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {name}\n+{text}"
                     "*** End Patch\nEND\n")

    return script(shell, write), lambda url: [
        "MOCK_KEY=k", "codex", "exec", "-c", "model_provider=mock", "-c", "model=mock", "-c",
        f'model_providers.mock={{name="mock", base_url="{url}/v1", env_key="MOCK_KEY"}}',
        "--sandbox", "workspace-write" if sandboxed else "danger-full-access", "work"]


def gemini(box, sandboxed):
    write_tree(box.home, {".gemini/settings.json": json.dumps({"security": {
        "auth": {"selectedType": "gemini-api-key"}, "toolSandboxing": sandboxed}})})
    box.env["SCRATCHFS_SHOW"] = box.home / ".gemini/settings.json"
    calls = script(lambda line: ("run_shell_command", {"command": line}),
                   lambda name, text: ("write_file", {"file_path": name, "content": text}))
    return calls, lambda url: [
        "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_API_KEY=k", f"GOOGLE_GEMINI_BASE_URL={url}",
        "GEMINI_MODEL=mock", "gemini", "--yolo", "-p", "work"]


def opencode(box, _):
    calls = script(lambda line: ("bash", {"command": line, "description": "a call"}),
                   lambda name, text: ("write", {"filePath": str(box.workspace / name),
                                                 "content": text}))
    return calls, lambda url: [
        f"ANTHROPIC_BASE_URL={url}/v1", "ANTHROPIC_API_KEY=k", "opencode", "run", "-m",
        "anthropic/claude-sonnet-4-5", "work"]


# opencode has no sandbox of its own.
@pytest.mark.parametrize("agent, sandboxed", [
    *((agent, sandboxed) for agent in (claude, codex, gemini) for sandboxed in (False, True)),
    (opencode, False)])
def test_one_step_for_each_call_that_changed_something(box, agent, sandboxed):
    box.git_init({"f": "a\n"})
    calls, command = agent(box, sandboxed)
    with ScriptedModel(calls) as api:
        ran = box.cli("run", "-s", "s", "--host-port", api.server_port,
                      "--", "env", *command(api.url), timeout=180,
                      env={"PATH": f"{PATH}:{box.env['PATH']}"})
    listed = steps(box)
    assert [step["changes"] for step in listed] == [2, 1, 1, 2], (ran, api.bodies[-1][-2500:])
    assert (listed[0]["command"], listed[3]["command"]) == (FIRST, THIRD)
    box.cli("revert", "3")
    # Gemini's sandbox leaves two empty files of that kind behind.
    assert box.inside("git status -s ':!.*ignore'; cat f").splitlines() == [
        " M f", "?? d/", "?? one", "?? two", "A"]


@pytest.mark.user_only  # Claude Code asks root for permission regardless
@pytest.mark.parametrize("agent", [claude, codex, gemini, opencode])
def test_the_guide_s_flags_let_an_agent_work_unattended(box, agent):
    guide = (CHECKOUT / "docs/guide/agents.md").read_text()
    line = re.search(rf"--profile {agent.__name__} -- (.*)", guide)[1]
    box.git_init({"f": "a\n"})
    calls, command = agent(box, False)
    with ScriptedModel(calls) as api:
        usual = command(api.url)
        variables = [word for word in usual[:usual.index(agent.__name__)] if "TRUST" not in word]
        model = [word for pair in zip(usual, usual[1:]) if pair[0] in ("-c", "-m") for word in pair]
        box.cli("run", "-s", "s", "--host-port", api.server_port, "--", "env", *variables,
                *shlex.split(line), *model, timeout=180, env={"PATH": f"{PATH}:{box.env['PATH']}"})
    assert box.inside("cat one two d/x") == "one\n2\n3\n"
