"""What makes a step, and what `steps` and `blame` say of it."""

import json
import os
import signal

import pytest

from support.agent import agent_argv, commands, run_agent, steps
from support.box import CHECKOUT
from support.wait import wait_for


def test_each_call_that_changed_something_is_a_step(box):
    box.git_init({"f": "1\n", "old": ""})
    calls = ["sed -i s/1/2/ f; echo >new; rm old", "mkdir d; echo >d/x; echo >~/note"]
    run_agent(box, calls[0], "cat f; git status", "touch lock; rm lock",
              "mkdir -p ~/.cache/x; echo >~/.cache/x/y", calls[1])
    assert [(step["number"], step["command"], step["changes"], step["added"], step["modified"],
             step["deleted"]) for step in steps(box)] == [(1, calls[0], 3, 1, 1, 1),
                                                          (2, calls[1], 3, 3, 0, 0)]
    assert "+1 ~1 -1" in box.cli("steps").stdout


def test_numbers_go_on_across_commands_and_daemons(box):
    box.run("echo >a; mkdir d")
    box.cli("stop")
    box.run("cat a")
    box.run("echo >b")
    assert [(step["number"], step["command"]) for step in steps(box)] == [
        (1, "echo >a; mkdir d"), (2, "echo >b")]


@pytest.mark.parametrize("start", [
    lambda box: run_agent(box, "make -s -j4"),
    lambda box: box.cli("run", "-s", "s", "--", "make", "-s", "-j4"),
    lambda box: box.run("make -s -j4; true")], ids=["call", "command", "shell"])
def test_a_parallel_build_is_one_step(box, start):
    targets = " ".join(f"t{number}" for number in range(20))
    box.write({"Makefile": f"all: {targets}\nt%:\n\techo 1 >$@; sleep .01; echo 2 >>$@\n"})
    start(box)
    assert [step["added"] for step in steps(box)] == [20]


def test_a_known_agent_s_edits_are_steps_wherever_it_is_started(box):
    box.write({"f": "0"})
    edits = [f"!time.sleep(.1); Path('f').write_text('{text}')" for text in "12"]
    argv = agent_argv(box, [*edits, "echo >g", edits[0]], name="claude")
    box.cli("run", "-s", "s", "--", "sh", "-c", '"$@"; true', "sh", *argv)
    assert [step["changes"] for step in steps(box)] == [1, 1, 1, 1]
    assert commands(box) == ["(edit) f", "(edit) f", "echo >g", "(edit) f"]
    assert commands(box, "g", command="blame") == ["echo >g"]


def test_a_call_is_shown_without_the_agent_s_wrapping_and_quoting(box):
    run_agent(box, """true && eval 'echo '"'"'a b'"'"' >f' && pwd -P""")
    assert commands(box) == ["echo 'a b' >f"]


def test_a_command_that_only_writes_to_a_dot_directory_is_a_step(box):
    run_agent(box, "!pass")
    assert [step["added"] for step in steps(box)] == [3]


@pytest.mark.parametrize("write", ["echo line >>server.log", "echo state >server.log",
                                   "echo upload >server.$((n += 1))"])
def test_a_server_does_not_drown_the_list(box, write):
    """Each call waits for the server to write, so that the two take turns."""
    server = f"while read -r _; do {write}; echo; done"
    start = (f"!server = subprocess.Popen(['bash', '-c', {server!r}], stdin=-1, stdout=-1);"
             "turn = lambda: (server.stdin.write(b'\\n'), server.stdin.flush(),"
             " server.stdout.readline())")
    calls = [f"echo >f{number}" for number in range(8)]
    run_agent(box, start, *(word for call in calls for word in (call, "!turn()")))
    listed = steps(box)
    assert [(step["command"], step["changes"]) for step in listed if step["command"] != server] == [
        (call, 1) for call in calls]
    assert len(listed) <= len(calls) + 3


def test_commands_are_masked_and_stay_text(box):
    run_agent(box, "API_TOKEN=hunter2hunter2 touch f; : '\x1b[2J\nx'")
    shown = box.cli("steps").stdout
    assert "touch f" in shown and "hunter2" not in shown + json.dumps(steps(box))
    assert "\x1b" not in shown and len(shown.splitlines()) == 2


def test_a_variable_that_is_newer_than_the_daemon_is_masked(box):
    box.cli("start", "-s", "s", "--env", "MY_TOKEN")
    box.run("touch f; : hunter2hunter2", env={"MY_TOKEN": "hunter2hunter2"})
    for command in ("steps", "log", "list", "snapshots"):
        shown = box.cli(command, "--json").stdout
        assert "touch f" in shown and "hunter2" not in shown


def test_blame_follows_directories(box):
    calls = ["mkdir d", "echo >d/f", "echo >d/g", "mv d e", "echo >>e/f", "echo >~/note"]
    run_agent(box, *calls)
    assert commands(box, "d/f", command="blame") == [calls[1], calls[3]]
    assert commands(box, "e/f", command="blame") == [calls[1], *calls[3:5]]
    assert commands(box, "d", command="blame") == calls[:4]
    assert commands(box, box.home / "note", command="blame") == calls[5:]
    assert commands(box, "other", command="blame") == []


def test_writes_through_a_grant_are_no_step(box):
    box.run(f"echo >{box.outside}/f; echo >g", "-w", box.outside / "f")
    assert [step["changes"] for step in steps(box)] == [1]


def start_waiting_call(box):
    box.cli("start", "-s", "s")
    process = box.spawn("run", "-q", "-s", "s", "--", "sh", "-c", "echo >a; read _; echo >b",
                        stdin=-1)
    wait_for(lambda: steps(box))
    return process


def test_follow_prints_a_step_once_it_has_ended(box):
    process = start_waiting_call(box)
    assert [(step["changes"], step["under_way"]) for step in steps(box)] == [(1, True)]
    follower = box.spawn("steps", "-s", "s", "--follow", "--json", stdout=-1)
    process.communicate("\n")
    assert json.loads(follower.stdout.readline())["changes"] == 2
    box.run("echo >c")
    assert json.loads(follower.stdout.readline())["number"] == 2
    box.cli("discard", "-s", "s")
    assert follower.wait(60) == 0


def test_a_crash_leaves_a_timeline_that_goes_on(box):
    start_waiting_call(box)
    box.cli("status", "-s", "s")
    os.kill(box.json("stats", "-s", "s")["pid"], signal.SIGKILL)
    with open(box.store / "sessions/s/steps-1", "a") as timeline:
        timeline.write("2\tcomm")
    wait_for(lambda: box.run("echo >c", status=None).returncode == 0)
    assert [(step["number"], step["under_way"]) for step in steps(box)] == [(1, False), (2, False)]
    assert box.cli("diff", "--step", "1", "--name-status").stdout == "A\ta\n"


def test_steps_that_a_crash_took_from_the_layer_are_forgotten(box):
    box.run("echo >a")
    box.cli("stop", "-s", "s")
    lost = [f"echo {number} >f" for number in range(4)]
    box.cli("run", "-s", "s", "--", *agent_argv(box, [*lost, "sync f"]),
            env={"SCRATCHFS_FAULT": "1:0:store.commit"}, status=None)
    wait_for(lambda: not box.pids())
    run_agent(box, "echo 7 >f", "echo 8 >f", "echo 9 >f")
    shown = [step["command"] for step in steps(box)[1:]
             if box.cli("diff", "--step", step["number"]).stdout]
    assert shown == ["echo 7 >f", "echo 8 >f", "echo 9 >f"]


def test_blame_follows_renames(box):
    box.write({"d/f": "0\n", "d/other": ""})
    calls = ["echo 1 >>d/f", "echo >d/other", "mv d e", "sed -i s/1/2/ e/f", "mkdir d; echo >d/f",
             "mkdir t; mv e/f t/g; mv t u"]
    run_agent(box, *calls)

    def blamed(path):
        return [step["number"] for step in steps(box, path, command="blame")]

    assert blamed("e/f") == blamed("u/g") == [1, 3, 4, 6]
    assert blamed("e/other") == [2, 3]
    assert blamed("e") == [1, 2, 3, 4, 6]


def test_each_profile_of_an_agent_makes_it_known(box):
    for profile in sorted((CHECKOUT / "profiles").glob("*.ini")):
        name = profile.stem
        run_agent(box, "!Path('f').write_text('x')", name=name, session=name)
        is_known = commands(box, session=name) == ["(edit) f"]
        assert is_known == (name not in ("install", "read-only")), name


@pytest.mark.parametrize("ending", ["", "os._exit(0)"], ids=["closed", "with a log"])
def test_reading_a_host_database_is_no_step(box, ending):
    def python(sql, then):
        return (f"python3 -c \"import os, sqlite3; db = sqlite3.connect('db');"
                f" db.executescript('{sql}'); {then}\"")

    box.host(python("pragma journal_mode=wal; create table t(x); insert into t values(1)", ending))
    run_agent(box, "sqlite3 db 'select * from t'", "sqlite3 -readonly db 'select * from t'",
              python("select * from t", "os._exit(0)"))
    assert commands(box) == [] and not box.cli("diff", "-s", "s").stdout

    run_agent(box, python("select * from t; insert into t values(2)", "os._exit(0)"))
    assert ["insert" in command for command in commands(box)] == [True]
