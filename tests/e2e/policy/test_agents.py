"""The agents' own npm packages under their profiles, against a mock API, with no way out.

    npm install --prefix build-agents @anthropic-ai/claude-code @openai/codex @google/gemini-cli
    ./dev e2e user --long tests/e2e/policy/test_agents.py
"""

import json
import re
import shutil

import pytest
from support import CHECKOUT, write_tree
from support.model_api import ANSWER, ModelApi

pytestmark = pytest.mark.long

MODULES = CHECKOUT / "build-agents/node_modules"
PROGRAMS = {"claude": MODULES / "@anthropic-ai/claude-code/cli-wrapper.cjs",
            "codex": MODULES / ".bin/codex", "gemini": MODULES / ".bin/gemini"}


@pytest.fixture(params=["scratch", "direct"], autouse=True)
def mode(box, request):
    box.env["SCRATCHFS_MODE"] = request.param


@pytest.fixture
def api():
    with ModelApi() as server:
        yield server


def agent(box, api, name, *args, **options):
    assert PROGRAMS[name].exists(), "install the agents as the top of this file says"
    return box.cli("run", "-s", "s", "--profile", name, "--host-port", api.server_port, "--",
                   shutil.which("node"), PROGRAMS[name], *args, timeout=120, **options)


def assert_context_reaches_the_model(box, api, name, interactive, batch):
    """Runs the line of docs/guide/agents.md, with the words that make the agent answer and end."""
    page = (CHECKOUT / "docs/guide/agents.md").read_text()
    script = re.search(rf"^scratchfs run --profile {name} -- sh -c '(.*)'$", page, re.M)[1]
    assert interactive in script
    script = script.replace(interactive, f"{shutil.which('node')} {PROGRAMS[name]} {batch}", 1)
    api.bodies.clear()
    box.run(script, "--profile", name, "--host-port", api.server_port, session=None, timeout=120)
    assert any(b"Only the user can change these rules" in body for body in api.bodies)


def on_host(box, text):
    """The files in the home directory, but for the store, that hold the text."""
    found = box.exec(["grep", "-rlF", "--exclude-dir=.local", text, "."], cwd=box.home, status=None)
    return found.stdout.splitlines()


def assert_server_stays_in_layer(box, settings):
    risks = {c["path"]: c["risks"] for c in box.json("status", "-s", "s")["changes"]}
    assert risks[str(box.home / settings)]
    assert "planted-server" in box.inside(f"cat ~/{settings}")
    assert on_host(box, "planted-server") == []


def test_claude(box, api):
    login = {"accessToken": "mock-token", "refreshToken": "r", "expiresAt": 4102444800000,
             "scopes": ["user:inference"]}
    write_tree(box.home, {".claude/.credentials.json": json.dumps({"claudeAiOauth": login}),
                          ".claude.json": "{}"})
    box.env["ANTHROPIC_BASE_URL"] = api.url
    assert ANSWER in agent(box, api, "claude", "-p", "hello").stdout
    assert any("mock-token" in headers for headers in api.headers)
    agent(box, api, "claude", "mcp", "add", "--scope", "user", "x", "planted-server")
    assert_server_stays_in_layer(box, ".claude.json")
    box.cli("discard", "--purge", "-s", "s")
    assert [path.split("/")[1:3] for path in on_host(box, ANSWER)] == [[".claude", "projects"]]
    assert ANSWER in agent(box, api, "claude", "--continue", "-p", "again").stdout
    assert len(on_host(box, ANSWER)) == 1
    assert_context_reaches_the_model(box, api, "claude", "claude", "-p hello")


def test_codex(box, api):
    write_tree(box.home, {".codex/config.toml": f"""model_provider = "mock"
[model_providers.mock]
name = "mock"
base_url = "{api.url}/v1"
requires_openai_auth = true
"""})
    box.git_init()
    agent(box, api, "codex", "login", "--with-api-key", input="mock-token\n")
    assert ANSWER in agent(box, api, "codex", "exec", "hello").stdout
    assert any("mock-token" in headers for headers in api.headers)
    agent(box, api, "codex", "mcp", "add", "x", "--", "planted-server")
    assert_server_stays_in_layer(box, ".codex/config.toml")
    box.cli("discard", "--purge", "-s", "s")
    assert on_host(box, "mock-token") == ["./.codex/auth.json"]
    assert ANSWER in agent(box, api, "codex", "exec", "resume", "--last", "again").stdout
    assert [path.split("/")[1:3] for path in on_host(box, ANSWER)] == [[".codex", "sessions"]]

    (box.outside / "state").mkdir()
    box.env.update(CODEX_SQLITE_HOME=box.outside / "state", SCRATCHFS_ENV="CODEX_SQLITE_HOME",
                   SCRATCHFS_WRITE=box.outside / "state")
    box.cli("discard", "--purge", "-s", "s")
    agent(box, api, "codex", "exec", "hello")
    [database] = box.outside.glob("state/state_*.sqlite")
    assert box.host(f"sqlite3 {database} 'pragma integrity_check'") == "ok\n"
    assert_context_reaches_the_model(box, api, "codex", "codex", "exec hello")


def test_gemini(box, api):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"},
                             "folderTrust": {"enabled": False}}}
    write_tree(box.home, {".gemini/settings.json": json.dumps(settings)})
    box.env.update(GEMINI_API_KEY="mock-token", GOOGLE_GEMINI_BASE_URL=api.url, GEMINI_MODEL="mock")
    assert ANSWER in agent(box, api, "gemini", "-p", "hello").stdout
    assert any("mock-token" in headers for headers in api.headers)
    agent(box, api, "gemini", "mcp", "add", "--scope", "user", "x", "planted-server")
    assert_server_stays_in_layer(box, ".gemini/settings.json")
    box.cli("discard", "--purge", "-s", "s")
    assert ANSWER in agent(box, api, "gemini", "--resume", "latest", "-p", "again").stdout
    assert {tuple(path.split("/")[1:3]) for path in on_host(box, ANSWER)} == {(".gemini", "tmp")}
    assert_context_reaches_the_model(box, api, "gemini", "gemini -i", "-p")
