"""The agents' own npm packages under their profiles, against a mock API, with no way out."""

import json
import re

import pytest
from support import CHECKOUT, write_tree
from support.model_api import ANSWER, ModelApi
from support.real_agents import PATH

pytestmark = pytest.mark.long


@pytest.fixture(params=["scratch", "direct"], autouse=True)
def mode(box, request):
    box.env.update(SCRATCHFS_MODE=request.param, PATH=f"{PATH}:{box.env['PATH']}")


@pytest.fixture
def api():
    with ModelApi() as server:
        yield server


def agent(box, api, name, *args, session="s", **options):
    return box.cli("run", "-s", session, "--profile", name, "--host-port", api.server_port, "--",
                   name, *args, timeout=120, **options)


def flagged(box):
    return [c["path"] for c in box.json("status", "-s", "s")["changes"] if c["risks"]]


def assert_context_reaches_the_model(box, api, name, interactive, batch):
    """Runs the line of docs/guide/agents.md, with the words that make the agent answer and end."""
    page = (CHECKOUT / "docs/guide/agents.md").read_text()
    script = re.search(rf"^scratchfs run --profile {name} -- sh -c '(.*)'$", page, re.M)[1]
    assert interactive in script
    script = script.replace(interactive, f"{name} {batch}", 1)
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
    assert flagged(box) == []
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
    assert flagged(box) == []
    agent(box, api, "codex", "mcp", "add", "x", "--", "planted-server")
    assert_server_stays_in_layer(box, ".codex/config.toml")
    box.cli("discard", "--purge", "-s", "s")
    assert on_host(box, "mock-token") == ["./.codex/auth.json"]
    assert ANSWER in agent(box, api, "codex", "exec", "resume", "--last", "again").stdout
    assert [path.split("/")[1:3] for path in on_host(box, ANSWER)] == [[".codex", "sessions"]]
    assert_context_reaches_the_model(box, api, "codex", "codex", "exec hello")


def test_gemini(box, api):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"},
                             "folderTrust": {"enabled": False}}}
    write_tree(box.home, {".gemini/settings.json": json.dumps(settings)})
    box.env.update(GEMINI_API_KEY="mock-token", GOOGLE_GEMINI_BASE_URL=api.url, GEMINI_MODEL="mock")
    assert ANSWER in agent(box, api, "gemini", "-p", "hello").stdout
    assert any("mock-token" in headers for headers in api.headers)
    assert flagged(box) == [] and "mock-token" not in box.inside("env")
    agent(box, api, "gemini", "mcp", "add", "--scope", "user", "x", "planted-server")
    assert_server_stays_in_layer(box, ".gemini/settings.json")
    box.cli("discard", "--purge", "-s", "s")
    assert ANSWER in agent(box, api, "gemini", "--resume", "latest", "-p", "again").stdout
    assert {tuple(path.split("/")[1:3]) for path in on_host(box, ANSWER)} == {(".gemini", "tmp")}
    assert_context_reaches_the_model(box, api, "gemini", "gemini -i", "-p")


def test_claudes_attempts_each_continue_their_own_conversation(box, api):
    box.env.update(ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="mock-token")
    for name in "ab":
        agent(box, api, "claude", "-p", f"first-of-{name}", session=name)
    for name, other in ("ab", "ba"):
        api.bodies.clear()
        agent(box, api, "claude", "--continue", "-p", "again", session=name)
        sent = b"".join(api.bodies).decode()
        assert f"first-of-{name}" in sent and f"first-of-{other}" not in sent


def test_opencode(box, api):
    box.env.update(ANTHROPIC_BASE_URL=f"{api.url}/v1", ANTHROPIC_API_KEY="mock-token")
    said = agent(box, api, "opencode", "run", "-m", "anthropic/claude-sonnet-4-5", "hello")
    assert ANSWER in said.stdout and any("mock-token" in headers for headers in api.headers)
    assert flagged(box) == [] and "mock-token" not in box.inside("env")
    box.run("""echo '{"mcp": {"x": {"command": ["planted-server"]}}}' \
        >~/.config/opencode/opencode.json""")
    assert_server_stays_in_layer(box, ".config/opencode/opencode.json")


def test_copilot(box, api):
    box.env.update(COPILOT_OFFLINE="true", COPILOT_PROVIDER_TYPE="anthropic",
                   COPILOT_PROVIDER_BASE_URL=api.url, COPILOT_PROVIDER_API_KEY="mock-token",
                   COPILOT_MODEL="claude-sonnet-4-5")
    assert ANSWER in agent(box, api, "copilot", "-p", "first-words").stdout
    assert any("mock-token" in headers for headers in api.headers)
    assert flagged(box) == [] and "mock-token" not in box.inside("env")
    agent(box, api, "copilot", "mcp", "add", "x", "--", "planted-server")
    assert_server_stays_in_layer(box, ".copilot/mcp-config.json")
    box.cli("discard", "--purge", "-s", "s")
    api.bodies.clear()
    agent(box, api, "copilot", "--continue", "-p", "again")
    assert any(b"first-words" in body for body in api.bodies)
