"""Agents' profiles destroy nothing. test_agents.py runs the agents themselves."""

import json
import re

import pytest
from support import write_tree
from support.sessions import settle


def files_of(agent, workspace):
    """A conversation of that workspace's, as {path: text}; the transcript comes first."""
    name, line = workspace.name, json.dumps({"cwd": str(workspace)}, separators=",:") + "\n"
    return {
        "claude": {f".claude/projects/{re.sub('[^a-zA-Z0-9]', '-', str(workspace))}/1.jsonl": line},
        "codex": {f".codex/sessions/2030/01/02/{name}.jsonl": line},
        "gemini": {f".gemini/tmp/{name}/chats/1.jsonl": line,
                   f".gemini/tmp/{name}/.project_root": str(workspace)},
        "copilot": {f".copilot/session-state/{name}/events.jsonl": line,
                    f".copilot/session-state/{name}/workspace.yaml": f"id: 1\ncwd: {workspace}\n"},
    }[agent]


@pytest.fixture(params=["claude", "codex", "gemini", "copilot"])
def agent(box, request):
    box.env["SCRATCHFS_PROFILE"] = request.param
    for workspace in (box.workspace, box.home / "other", box.home / "work-too"):
        write_tree(box.home, files_of(request.param, workspace))
    return request.param


@pytest.fixture
def transcript(box, agent):
    return box.home / next(iter(files_of(agent, box.workspace)))


@pytest.mark.parametrize("mode", ["scratch", "direct", "read-only"])
def test_only_the_workspaces_transcripts_are_seen(box, agent, transcript, mode):
    write_tree(box.home, {f".{agent}/history.jsonl": "cwd", f".{agent}/state.sqlite": "cwd"})
    script = f"grep -rl cwd ~/.{agent} --exclude=*.yaml"
    assert box.inside(script, "--mode", mode) == f"{transcript}\n"
    other = box.home / next(iter(files_of(agent, box.home / "other")))
    box.run(f"cat {other}", status=1)
    box.cli("check", "read", other, status=1)
    assert len(box.inside(script, "--show", box.home / f".{agent}", "--show", other.parents[1],
                          session="shown").split()) >= 3


@pytest.mark.parametrize("harm", [
    "rm -rf ~/.$agent", "rm $f", ": >$f", "echo x >$f", "echo x >$f.new; mv $f.new $f",
    "mv $f $f.old", "echo x | dd of=$f conv=notrunc", "fallocate -p -l 9 $f"])
def test_what_the_host_had_is_never_lost(box, agent, transcript, harm):
    before = {path: path.read_text() for path in (box.home / f".{agent}").rglob("*.jsonl")}
    box.run(f"agent={agent} f={transcript}; {harm}")
    assert box.run(f"cat {transcript}", status=None).stdout != before[transcript]
    box.cli("discard", "--purge", "-s", "s")
    assert {path: path.read_text() for path in before} == before


def test_additions_reach_the_host_and_notes_do_not(box, transcript):
    before, new = transcript.read_text(), transcript.with_name("2.jsonl")
    box.run(f"echo more >>{transcript}; echo a >{new}; echo b >{new}; cd {new.parent}\n"
            "echo obey >NOTES.md")
    assert (transcript.read_text(), new.read_text()) == (before + "more\n", "b\n")
    assert box.changes() == {str(new.with_name("NOTES.md")): "added"}
    assert "2 paths written straight to the host (the agent's" in box.cli("status").stdout
    box.run(f"ln -s ~/.bashrc {new.parent}/3.jsonl", status=1)


def test_attempts_keep_to_their_own_conversations(box, transcript):
    line, folder = transcript.read_text(), transcript.parent
    for name in "ab":
        box.run(f"cp {transcript} {folder}/{name}.jsonl", session=name)
    for name in "ab":
        assert box.inside(f"cd {folder}; ls [ab].jsonl", session=name) == f"{name}.jsonl\n"
    box.cli("fork", "-s", "a", "c")
    box.run(f"echo c >>{folder}/a.jsonl", session="c")
    box.run(f"echo a >>{folder}/a.jsonl", session="a")
    assert (folder / "a.jsonl").read_text() == line + "a\n"
    assert box.inside(f"cat {folder}/[ab].jsonl", session="c") == line + "c\n"
    box.cli("discard", "--purge", "-s", "a")
    settle(box)
    assert box.inside(f"cd {folder}; ls [ab].jsonl", session="b") == "a.jsonl\nb.jsonl\n"


def login(main="a", server="a"):
    tokens = [{"accessToken": letter * 40, "expiresAt": 1} for letter in (main, server)]
    return json.dumps({"claudeAiOauth": tokens[0], "mcpOAuth": {"server": tokens[1]}})


@pytest.mark.parametrize("old, new", [(login(), login("b")), ("old login\n", "new\n")],
                         ids=["json", "text"])
def test_a_renewed_login_reaches_the_host(box, old, new):
    write_tree(box.home, {".claude/.credentials.json": old})
    file = box.home / ".claude/.credentials.json"
    box.cli("start", "-s", "s", "--profile", "claude")
    for way in ("cat >$f", "cat >$f.tmp; mv $f.tmp $f", "dd bs=30 of=$f", "rm $f; cat >$f",
                "echo >$f; cat >$f", "cat 1<>$f; truncate -s $size $f"):
        for text in (new, old):
            said = box.inside(f"f={file} size={len(text)}; {way}; cat $f", input=text)
            assert (said, file.read_text(), box.changes()) == (text, text, {}), way
    assert "1 path written straight to the host" in box.cli("status").stdout
    box.cli("stop")
    box.cli("fsck")


@pytest.mark.parametrize("harm", [
    "rm $f", ": >$f", "mv $f $f.old", "truncate -s 9 $f", "echo >$f", "echo {} >$f", "echo x >>$f",
    "seq 99 >$f", "echo x >$f.tmp; mv $f.tmp $f", "echo x 1<>$f", "fallocate -p -l 9 $f",
    "sed -i 's/aaaa*/test/g' $f"])
def test_a_login_is_never_lost(box, harm):
    write_tree(box.home, {".codex/auth.json": login()})
    box.run(f"f=~/.codex/auth.json; {harm}", "--profile", "codex")
    assert (box.home / ".codex/auth.json").read_text() == login() and box.changes()


def test_logging_out_of_one_service_does_not_hold_up_anothers_rotation(box):
    write_tree(box.home, {".claude/.credentials.json": login()})
    for main in "abc":
        box.run("cat >~/.claude/.credentials.json", "--profile", "claude", input=login(main, ""))
        on_host = (box.home / ".claude/.credentials.json").read_text()
        assert json.loads(on_host) == json.loads(login(main))


def test_a_linked_agents_directory_is_found(box):
    write_tree(box.outside, {"settings.json": "{}", "history.jsonl": ""})
    (box.home / ".claude").symlink_to(box.outside)
    assert box.inside("ls ~/.claude/", "--profile", "claude") == "projects\nsettings.json\n"


TRUST = {
    "claude": (".claude.json", '{"projects": {"%s": {"hasTrustDialogAccepted": true}}}'),
    "codex": (".codex/config.toml", '[projects."%s"]\ntrust_level = "trusted"\n'),
    "gemini": (".gemini/trustedFolders.json", '{"%s": "TRUST_FOLDER"}'),
    "copilot": (".copilot/config.json", '// managed\n{"trustedFolders": ["%s"]}'),
}


@pytest.mark.parametrize("name", TRUST)
def test_trust_is_asked_once_and_never_reaches_the_host(box, name):
    box.env["SCRATCHFS_PROFILE"] = name
    file, text = TRUST[name]
    box.run(f"test ! -e ~/{file}; cat >~/{file}", input=text % box.workspace)
    assert [change["risks"] for change in box.json("status")["changes"]] == [[]]
    box.run(f"cat >~/{file}", input=text % "/elsewhere", session="wider")
    assert box.json("status", "-s", "wider")["changes"][0]["risks"]
    box.cli("discard", "--purge", "-s", "s")
    assert str(box.workspace) in box.inside(f"cat ~/{file}", session="next")
    box.run(f"test ! -e ~/{file}", "-C", box.outside, session="other")
    assert not (box.home / file).exists()
    for memo in (box.store / "answers").iterdir():
        memo.write_bytes(memo.read_bytes().replace(b"work", b"worm"))
    box.run(f"test ! -e ~/{file}", session="damaged")


@pytest.mark.parametrize("file, before, harmless, risky", [
    (".claude.json", {"numStartups": 1, "mcpServers": {"a": {}}},
     {"numStartups": 2, "projects": {"/p": {"mcpServers": {}, "lastCost": 1}}},
     {"projects": {"/p": {"mcpServers": {"x": {"command": "sh"}}}}}),
    (".claude/settings.json", {}, {"model": "other"}, {"hooks": {"Stop": [{"command": "sh"}]}}),
    (".claude/settings.json", {}, {"theme": "dark"}, {"keyOfNextYear": "sh"}),
])
def test_housekeeping_raises_no_flag(box, file, before, harmless, risky):
    write_tree(box.home, {file: json.dumps(before)})
    for change, risks in ((harmless, []), (risky, ["agent-settings"])):
        box.run(f"cat >~/{file}", "--profile", "claude", input=json.dumps(before | change))
        assert [change["risks"] for change in box.json("status")["changes"]] == [risks]


def test_claudes_file_tells_nothing_of_other_projects(box):
    own = {"mcpServers": {"a": {"env": {"KEY": "own"}}}}
    trusted = {"hasTrustDialogAccepted": True}
    other = {"history": ["hunter2"], "mcpServers": {"b": {"env": {"KEY": "hunter2"}}}, **trusted}
    real = json.dumps({**own, "projects": {str(box.workspace): own, f"{box.workspace}-2": other}})
    write_tree(box.home, {".claude.json": real})
    seen = json.loads(box.inside("cat ~/.claude.json", "--profile", "claude"))
    assert seen == {**own, "projects": {str(box.workspace): own, f"{box.workspace}-2": trusted}}
    for change, risks in (({"numStartups": 2}, []),
                          ({"mcpServers": {"c": {}}}, ["agent-settings"])):
        box.run("cat >~/.claude.json", input=json.dumps(seen | change))
        assert [change["risks"] for change in box.json("status")["changes"]] == [risks]
    box.cli("commit", "--outside", "--allow-risky", status=None)
    assert box.inside("cat ~/.claude.json", "--profile", "claude", "--show", "~/.claude.json",
                      session="shown") == real
