"""`scratchfs mcp`. The tests marked long need the official client, and an agent:

    npm install --prefix build-mcp @modelcontextprotocol/client
    npm install --prefix build-agents @anthropic-ai/claude-code
"""

import itertools
import json
import re
import shutil
import socket
from pathlib import Path

import pytest

from support import CHECKOUT, wait_for
from support.box import SCRATCHFS
from support.real_agents import PATH
from support.scripted_model import ScriptedModel
from support.sessions import hold, names, release

TOOLS = ["run", "read_file", "write_file", "status", "diff", "steps", "snapshot", "restore", "fork"]


class Client:
    def __init__(self, box, *flags):
        self.process = box.spawn("mcp", *flags)
        self.ids = itertools.count(1)

    def write(self, line):
        print(line, file=self.process.stdin, flush=True)

    def send(self, method, **params):
        number = next(self.ids)
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}))
        return number

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        number = self.send(method, **params)
        answer = self.receive()
        assert answer["id"] == number
        return answer

    def __call__(self, tool, fails=False, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)["result"]
        assert result["isError"] == fails, result
        return result["content"][0]["text"]

    def close(self):
        assert self.process.communicate(timeout=60) == ("", "")
        assert self.process.returncode == 0


def test_an_agent_tries_things_and_the_host_is_untouched(box):
    box.write({"f": "host\n"})
    tool = Client(box, "-s", "s")
    assert tool("read_file", path="f") == "host\n"
    text = "a\0b\r\n$(caf\u00e9) '"
    tool("write_file", path="new dir/-g", content=text)
    assert tool("read_file", path=f"{box.workspace}/new dir/-g") == text
    tool("snapshot", name="one")
    said = tool("run", command="echo two >>f; echo out; echo err >&2; cat; exit 3", fails=True)
    assert said.split() == ["out", "err", "[exit", "status", "3]"]

    assert "+two" in tool("diff", step=2) and "+two" not in tool("diff", path="new dir")
    assert "new dir" in tool("status") and re.search(r"^2: .*echo two", tool("steps"), re.M)
    tool("fork", name="other")
    tool("restore", snapshot="one")
    assert (tool("read_file", path="f"), tool("read_file", path="f", session="other")) == (
        "host\n", "host\ntwo\n")
    tool("restore", snapshot="step-1")
    tool("read_file", path="new dir/-g", fails=True)
    tool.close()
    assert box.host("ls; cat f") == "f\nhost\n"
    assert box.changes(session="other")["f"] == "modified"


def test_the_policy_and_the_sessions_are_those_of_the_command_line(box):
    box.write({"secret": "SECRET\n", "fixed": "fixed\n"})
    box.run("echo PRIVATE >f", session="users")
    box.run("cat secret")
    tool = Client(box, "-s", "s", "--hide", "secret", "--protect", "fixed")
    assert "hidden" in tool("read_file", path="secret", fails=True)
    assert "SECRET" not in tool("run", command="cat secret", fails=True)
    assert "refused" in tool("write_file", path="fixed", content="", fails=True)
    assert tool("read_file", path="fixed") == "fixed\n"

    assert "from inside" in tool("run", command="scratchfs commit", fails=True)
    tool("fork", name="users", fails=True)
    assert "not a fork" in tool("read_file", path="f", session="users", fails=True)
    tool("fork", name="own")
    tool("read_file", path="secret", session="own", fails=True)
    tool.close()

    box.cli("mcp", "--mode", "off", status=2)
    box.cli("mcp", "-s", "s", "--net", "public", status=1)
    box.cli("mcp", "-s", "no/name", status=2)


def test_what_a_model_has_seen_is_not_reviewed(box):
    running = hold(box, "-s", "s", first="echo 1 >f")
    tool = Client(box, "-s", "s")
    assert "+1" in tool("diff") and "f" in tool("status")
    assert box.json("commit", status=1)["error"]["code"] == "unreviewed"
    box.cli("status")
    box.cli("commit")
    release(running)


def test_output_and_time_are_bounded(box):
    tool = Client(box)
    said = tool("run", command="seq 1000000 | tee f")
    assert len(said) < 33000 and said.startswith("1\n2\n") and "\n999999\n1000000\n" in said
    assert "left out" in said and len(tool("diff")) < 33000

    first, offset = re.fullmatch(r"(.*)\n\[.* offset (\d+)\]\n", tool("read_file", path="f"),
                                 re.S).groups()
    whole = "".join(f"{n}\n" for n in range(1, 20000))
    assert whole.startswith(first + tool("read_file", path="f", offset=int(offset))[:30000])

    assert "'timeout' was hit" in tool("run", command="sleep 100", timeout_seconds=1, fails=True)
    assert tool("run", command=r"printf 'a\377\0b'").startswith("a\ufffd\ufffdb")


def test_a_call_can_be_cancelled_and_a_ping_is_answered_meanwhile(box):
    box.cli("start", "-s", "s")
    tool = Client(box, "-s", "s")
    slow = tool.send("tools/call", name="run", arguments={"command": "sleep 100"})
    queued = tool.send("tools/call", name="run", arguments={"command": "touch never"})
    wait_for(lambda: box.json("ps")["commands"])
    assert tool.ask("ping")["result"] == {}
    for number in (queued, slow):
        tool.write(json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled",
                               "params": {"requestId": number}}))
    tool("run", command="test ! -e never")
    wait_for(lambda: not box.json("ps")["commands"])


def test_bad_messages_are_refused_and_the_server_goes_on(box):
    tool = Client(box)
    for line, code in [("{", -32700), ("[]", -32600), ('{"id": 1}', -32600),
                       ("x" * (17 << 20), -32600), ("[" * 100000, -32700)]:
        tool.write(line)
        assert tool.receive()["error"]["code"] == code
    tool.write('\ufeff{"jsonrpc": "2.0", "id": "a", "method": "ping"} \r\n\r')
    assert tool.receive() == {"jsonrpc": "2.0", "id": "a", "result": {}}
    assert tool.ask("resources/list")["error"]["code"] == -32601
    assert tool.ask("tools/call", name="commit")["error"]["code"] == -32602

    assert "needs 'command'" in tool("run", fails=True)
    assert "no argument 'net'" in tool("run", command="true", net="host", fails=True)
    assert "without NUL" in tool("run", command="true\0x", fails=True)
    assert "whole number" in tool("read_file", path="f", offset=-1, fails=True)
    for wanted, given in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")]:
        assert tool.ask("initialize", protocolVersion=wanted)["result"]["protocolVersion"] == given
    assert [listed["name"] for listed in tool.ask("tools/list")["result"]["tools"]] == TOOLS


@pytest.mark.parametrize("command, kept", [("true", 0), ("touch f", 1)])
def test_a_session_of_its_own_stays_only_if_it_was_changed(box, command, kept):
    tool = Client(box)
    tool.ask("tools/list")
    assert names(box) == []
    tool("run", command=command)
    tool.close()
    assert len(names(box)) == kept


@pytest.mark.long
@pytest.mark.parametrize("negotiation", ["legacy", "auto"])
def test_the_official_client(box, negotiation):
    script = (Path(__file__).parent / "mcp_client.cjs").read_text()
    ran = box.exec([shutil.which("node"), "-", SCRATCHFS, negotiation], input=script,
                   env={"NODE_PATH": CHECKOUT / "build-mcp/node_modules"})
    tools, *results = json.loads(ran.stdout)
    assert tools == TOOLS and len(results) == len(TOOLS)
    assert not any(result["isError"] for result in results)
    assert results[2]["content"][0]["text"] == "one\ntwo\n"
    assert box.inside("cat f", session="other") == "one\ntwo\n" and box.host("ls") == ""


@pytest.mark.long
def test_a_real_agent(box):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the agent needs no way out"
    servers = {"mcpServers": {"scratch": {"command": str(SCRATCHFS), "args": ["mcp", "-s", "s"]}}}
    calls = [("mcp__scratch__write_file", {"path": "f", "content": "6\n"}),
             ("mcp__scratch__run", {"command": "echo product-$(($(cat f) * 7)) | tee g"})]
    with ScriptedModel(calls) as api:
        box.exec(["claude", "-p", "work", "--mcp-config", json.dumps(servers),
                  "--allowedTools", "mcp__scratch"], timeout=180,
                 env={"PATH": f"{PATH}:{box.env['PATH']}", "ANTHROPIC_BASE_URL": api.url,
                      "ANTHROPIC_API_KEY": "k", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1})
    assert any(b"product-42" in body for body in api.bodies)
    assert box.changes(".") == {"f": "added", "g": "added"} and box.host("ls") == ""


def test_no_tool_tells_whether_a_hidden_file_exists(box):
    def answers(session):
        tool = Client(box, "-s", session, "--hide", "~/private")
        said = [tool("run", command="cd; cat .tool/login .netrc other/.env private", fails=True),
                tool("read_file", path="~/.netrc", fails=True),
                tool("write_file", path="~/private", content="", fails=True),
                tool("write_file", path="~/.netrc", content="own"),
                tool("status"), tool("diff", outside=True), tool("steps")]
        tool.close()
        return [text.replace(session, "") for text in said]

    box.host("mkdir ~/other")
    absent = answers("before")
    box.host("cd; mkdir .tool; touch .tool/login .netrc other/.env private")
    assert answers("after") == absent and "refused: write" in absent[2]
