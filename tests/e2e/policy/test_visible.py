"""check, context, the audit log and run's summary of refusals."""

import json
import os
import random
import shlex

import pytest
from support import write_tree

# Tries each path for real, and prints what happened beside what `check` says in there.
PROBE = """
for path in "$@"; do
    { : < "$path"; } 2>/dev/null && read=0 || read=1
    { echo written >> "$path"; } 2>/dev/null && write=0 || write=1
    echo "$read $write $(scratchfs check --json write "$path")"
done
"""


def log(box, *flags):
    return [json.loads(line) for line in box.cli("log", "--json", *flags).stdout.splitlines()]


def random_flags(rng, box, dirs, files):
    def pattern():
        start = rng.choice(dirs)
        return rng.choice([start, start, rng.choice(files), start / "*.k", start / "*/x.k",
                           start / "**/b", box.home])

    flags = ["--mode", rng.choice(["scratch", "scratch", "direct", "direct", "read-only"])]
    for _ in range(rng.randrange(2, 8)):
        flags += [rng.choice(["--write", "--write", "--protect", "--hide", "--show", "--layer"]),
                  pattern()]
    return flags


def check_agrees(box, seed):
    rng = random.Random(seed)
    roots = [box.workspace, box.outside, box.home / "other"]
    dirs = [root / sub for root in roots for sub in ("", "a", "b", "a/a", "a/b")]
    files = [directory / name for directory in dirs for name in ("f", "x.k")]
    for path in files:
        write_tree(path.parent, {path.name: ""})
    links = [box.workspace / f"link{i}" for i in range(3)]
    for link in links:
        link.symlink_to(os.path.relpath(rng.choice(dirs), box.workspace))

    while (start := box.run("true", *(flags := random_flags(rng, box, dirs, files)),
                            status=None)).returncode:
        assert "hidden by" in start.stderr or "--mode direct" in start.stderr, start.stderr
    sample = rng.sample(files, 10) + [link / "f" for link in links]
    paths = list({path.resolve(): path for path in sample}.values())
    lines = box.cli("run", "-q", "-s", "s", "--", "bash", "-c", PROBE, "-", *paths).stdout
    assert len(lines.splitlines()) == len(paths)
    for number, (path, line) in enumerate(zip(paths, lines.splitlines())):
        read, write, said = line.split(" ", 2)
        said, where = json.loads(said), f"seed {seed}: {path} under {flags}"
        assert (read == "0") == (said["route"] != "hidden"), where
        assert (write == "0") == said["allowed"], where
        assert (path.read_text() != "") == (said["route"] == "host"), where
        if number % 4 == 0:
            assert box.json("check", "write", path, status=int(write)) == said, where
            box.cli("check", "read", path, status=int(read))


@pytest.mark.parametrize("seed", range(6))
def test_check_agrees_with_what_happens(box, seed):
    check_agrees(box, seed)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6, 300))
def test_check_agrees_with_what_happens_at_length(box, seed):
    check_agrees(box, seed)


def test_check_connect_names_its_rule(box):
    box.run("true", "--allow", "*.example.org", "--host-port", "5432")
    assert box.json("check", "connect", "a.example.org")["rule"] == "*.example.org"
    box.cli("check", "connect", "a.example.org:22", status=1)
    box.cli("check", "connect", "localhost:5432")
    box.cli("check", "connect", "localhost:5433", status=1)
    box.cli("check", "delete", "f", status=2)


def test_inside_and_outside_say_the_same_after_a_live_change(box):
    box.cli("start", "-s", "s", "--hide", "~", "--allow", "example.org")
    box.cli("grant", box.outside)
    for command in ("context", "grants", "policy"):
        assert json.loads(box.inside(f"scratchfs {command} --json")) == box.json(command)
    text = box.cli("context").stdout
    assert str(box.outside) in text and "example.org" in text and len(text.splitlines()) < 12
    assert box.changes() == {}


def test_the_log_has_each_kind_of_event_and_no_secret(box):
    write_tree(box.home, {".ssh/id": ""})
    box.cli("run", "-q", "-s", "s", "--env", "MY_TOKEN", "--", "bash", "-c",
            "echo 1 > f; echo 2 >> f; cat ~/.ssh/id ~/.ssh/id;"
            ": tok-value --password hunter2; exit 3",
            env={"MY_TOKEN": "tok-value"}, status=3)
    box.cli("grant", box.outside)
    box.cli("revoke", box.outside)
    box.cli("commit")
    events = log(box, "-s", "s")
    assert [e["event"] for e in events] == ["start", "command", "write", "refusal", "exit", "stop",
                                            "grant", "revoke", "commit"]
    assert (events[2]["target"], events[4]["detail"]) == (f"{box.workspace}/f", "3")
    assert log(box, "-s", "s", "--denied") == [events[3]]
    assert events[3]["rule"] == f"hide {box.home}/.ssh (default)"
    box.exec(["grep", "-rlE", "tok-value|hunter2", box.store], status=1)


def test_follow_streams_events_as_text_until_the_session_is_gone(box):
    box.cli("start", "-s", "s")
    follower = box.spawn("log", "--follow")
    box.run("touch $'a\\e[2J\\nb'")
    lines = [follower.stdout.readline() for _ in range(4)]
    assert [line.split()[2] for line in lines] == ["start", "command", "write", "exit"]
    assert "\x1b" not in lines[2]
    box.cli("discard", "--purge", "-s", "s")
    assert follower.wait(60) == 0


def test_run_ends_with_the_commands_that_would_allow_its_refusals(box):
    write_tree(box.home, {".aws/key": ""})
    script = "cat ~/.netrc; cat ~/.aws/key; a=$?;"
    script += f"touch '{box.outside}/my $(file)'; exit $((a + $?))"
    run = ("run", "-s", "s", "--mode", "direct", "--", "bash", "-c", script)
    lines = [line for line in box.cli(*run, status=2).stderr.splitlines() if "refused:" in line]
    assert len(lines) == 2
    for line in lines:
        box.cli(*shlex.split(line.partition("to allow it: scratchfs ")[2]))
    assert "refused:" not in box.cli(*run).stderr


@pytest.mark.parametrize("names, granted", [
    (".npm/_logs/{n}-debug.log .npm/_cacache/tmp/{n}", ".npm"),
    (".cache/tool/{n}/entry", ".cache/tool"),
    ("logs/2031-04-05T06_0{n}.log", "logs"),
    ("notes/sedAbCdE{n}", "notes"),
    ("notes/plan-2031.txt", "notes/plan-2031.txt"),
    ("2031-04-05.log", "2031-04-05.log"),
])
def test_the_grant_that_is_advised_serves_the_next_run(box, names, granted):
    def run(n, **options):
        paths = [box.home / name for name in names.format(n=n).split()]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        return box.cli("run", "-s", "s", "--mode", "direct", "--", "touch", *paths, **options)

    said = run(1, status=1).stderr
    assert said.count("to allow it") == 1 and f"grant -s s {box.home / granted}\n" in said
    box.cli("grant", "-s", "s", box.home / granted)
    assert "refused" not in run(2).stderr


@pytest.mark.parametrize("target", ["localhost:5432", "127.0.0.1:5432", "[::1]:5432"])
def test_allowing_loopback_points_to_host_port(box, target):
    run = ("run", "-s", "s", "--allow", target, "--", "true")
    assert "--host-port 5432" in box.cli(*run).stderr
    assert "--host-port" in box.cli("allow", "-s", "s", target).stderr
    assert "--host-port" in box.cli("check", "connect", target, status=1).stdout
    box.cli("policy", "--host-port", "5432")
    assert "--host-port" not in box.cli(*run).stderr
    box.cli("check", "connect", target)


def test_the_advice_to_show_a_secret_says_what_it_is(box):
    write_tree(box.home, {".netrc": "", "plain": ""})
    run = ("run", "--rm", "--hide", box.home / "plain", "--", "cat")
    assert ".netrc, which may hold secrets; " in box.cli(*run, box.home / ".netrc", status=1).stderr
    assert "plain; to allow it: --show" in box.cli(*run, box.home / "plain", status=1).stderr


def test_each_write_that_read_only_mode_refuses_is_named(box):
    said = box.cli("run", "--rm", "--mode", "read-only", "--", "touch", "a", "b", status=1).stderr
    assert said.count("refused: write") == 2


def test_a_refusal_that_was_logged_twice_is_summed_up_once(box):
    write_tree(box.home, {".netrc": ""})
    script = "cat ~/.netrc; echo; read; cat ~/.netrc"
    first = box.spawn("run", "-s", "s", "--", "bash", "-c", script)
    first.stdout.readline()
    box.run("true")
    assert first.communicate("\n", timeout=30)[1].count("refused: read") == 1
    assert len(log(box, "--denied")) == 2


def test_a_history_is_summed_up_only_if_the_command_fails(box):
    write_tree(box.home, {".bash_history": ""})
    run = ("run", "-s", "s", "--", "bash", "-c")
    assert "refused:" not in box.cli(*run, "history -r ~/.bash_history; true").stderr
    assert log(box, "--denied")
    assert "refused: read" in box.cli(*run, "cat ~/.bash_history", status=1).stderr

    shell = box.cli("run", "-s", "s", input="history -r ~/.bash_history; false\n", status=1,
                    env={"SHELL": "/bin/bash"})
    assert "refused:" not in shell.stderr


def test_a_switch_that_would_widen_is_named_as_its_flag(box):
    box.run("true")
    assert "does not have --root (command line)" in box.run("true", "--root", status=125).stderr


def test_commands_that_need_the_store_say_that_they_are_inside(box):
    for words in ("commit", "undo", "undiscard", "list --all", "stop", "gc", "doctor"):
        said = box.run(f"scratchfs {words}", status=1).stderr
        assert "from inside a session" in said and "refused:" not in said, words
    box.run("scratchfs policy && scratchfs run --mode off true")
