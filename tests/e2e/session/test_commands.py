"""Listing a session's commands, ending them, and following their output."""

import os
import signal
from pathlib import Path

import pytest

from support import is_running, wait_for
from support.sessions import daemon_pid, hold, release

# The command dies of SIGTERM at once. Its child needs a moment, as a database does.
TIDY = "(trap 'sleep 0.3; echo tidy >f; exit' TERM; echo ready; sleep 100 & wait) & wait"
DEAF = "trap '' TERM; echo ready; sleep 100"


def detach(box, script, *flags):
    """Returns the command's number once it has printed something."""
    result = box.json("run", "-s", "s", "--detach", *flags, "--", "bash", "-c", script)
    wait_for(lambda: Path(result["output"]).read_bytes())
    return result["number"]


def running(box):
    return {command["number"]: command["command"] for command in box.json("ps")["commands"]}


def test_ps_lists_commands_and_kill_ends_one(box):
    first, second = (detach(box, f"echo {n}; sleep 100") for n in (1, 2))
    held = hold(box, "-s", "s", first="password=hunter2hunter2")
    listed = running(box)
    assert list(listed) == [first, second, held.pid] and "echo 2" in listed[second]
    assert "hunter2" not in listed[held.pid] and "echo ready" in box.cli("ps").stdout

    assert box.json("kill", first)["was_running"]
    assert list(running(box)) == [second, held.pid]
    box.cli("wait", first, status=128 + signal.SIGTERM)
    assert not box.json("kill", first)["was_running"]
    box.cli("kill", held.pid)
    assert held.wait(30) == 128 + signal.SIGTERM

    assert "scratchfs ps" in box.json("kill", 99, status=1)["error"]["hint"]
    box.cli("kill", "0", status=2)
    box.cli("kill", second)
    assert running(box) == {} and not box.json("kill", second)["was_running"]


@pytest.mark.parametrize("ending", [["kill", 1], ["stop"], ["wait"]], ids=lambda words: words[0])
def test_every_process_gets_time_to_tidy_up(box, ending):
    timed = ending == ["wait"]
    detach(box, TIDY, *(["--timeout", "1s"] if timed else []))
    box.cli(*ending, status=124 if timed else 0)
    assert box.cli("cat", "f").stdout == "tidy\n"


@pytest.mark.parametrize("ending", [["kill", "--force", 1], ["stop", "--force"],
                                    pytest.param(["kill", 1], marks=pytest.mark.long),
                                    pytest.param(["stop"], marks=pytest.mark.long)])
def test_a_command_that_ignores_sigterm_is_killed(box, ending):
    detach(box, "echo kept >f; " + DEAF)
    box.cli(*ending)
    box.cli("wait", status=128 + signal.SIGKILL)
    assert box.cli("cat", "f").stdout == "kept\n"


def test_kill_ends_what_a_detached_command_left_in_a_started_session(box):
    box.cli("start", "-s", "s")
    number = detach(box, "sleep 100 >/dev/null 2>&1 & echo ready")
    box.cli("wait")
    box.run("pgrep -x sleep")
    box.cli("kill", number)
    box.run("pgrep -x sleep", status=1)


def test_run_names_the_processes_that_end_with_it(box):
    script = "sleep 100 & until pgrep -x sleep; do :; done"
    assert "left running: sleep" in box.cli("run", "--", "bash", "-c", script).stderr
    assert "left running" not in box.cli("run", "--", "true").stderr


def test_wait_follows_the_output_and_can_give_up(box):
    detach(box, r"printf 'one\n\303'; until [ -e go ]; do sleep 0.02; done; printf '\251'; exit 3")
    follower = box.spawn("wait", "--follow")
    assert follower.stdout.readline() == "one\n"

    result = box.json("wait", "--timeout", "50ms", status=124)
    assert (result["running"], result["exit"]) == (True, None)
    assert box.cli("wait", "--output", "--timeout", "50ms", status=124).stdout == "one\n"
    box.cli("wait", "--timeout", "soon", status=2)
    box.cli("wait", "--follow", "--json", status=2)

    box.run("touch go")
    assert (follower.stdout.read(), follower.wait(30)) == ("\u00e9", 3)
    assert not box.json("wait", "--timeout", "10s", status=3)["running"]


def test_list_shows_the_last_command_and_its_status(box):
    def last():
        [listed] = box.json("list")["sessions"]
        return listed["last_command"], listed["last_exit"]

    box.cli("start", "-s", "s")
    assert last() == (None, None)
    box.run("token=ghp_" + "a1" * 18 + "; for n in {1..500}; do : >$n; done; exit 3", status=3)
    assert last()[1] == 3 and "exit 3" in last()[0] and "a1a1" not in last()[0]
    held = hold(box, "-s", "s")
    assert last()[1] is None and "echo ready" in last()[0]
    release(held)
    assert last()[1] == 0


def test_list_and_the_summary_follow_each_change(box):
    def lines():
        [listed] = box.json("list", "-s", "s")["sessions"]
        return listed["lines_added"], listed["lines_removed"]

    def summary(script):
        return box.cli("run", "-s", "s", "--", "sh", "-c", script).stderr

    box.git_init({"f": "1\n2\n3\n", ".gitignore": "built\n"})
    box.run("sed -i 1d f; seq 4 >g; seq 50 >built; seq 9 >~/note")
    assert lines() == lines() == (4, 1)
    assert "+4 -1" in box.cli("list").stdout and "sed -i 1d" in box.cli("list").stdout
    assert summary("true") == summary("true") != summary("seq 2 >h")
    assert lines() == (6, 1)
    before = summary("true")
    box.cli("discard", "-s", "s", "g")
    assert summary("true") != before and lines() == (2, 1)

    box.cli("fork", "-s", "s", "child")
    assert {row["name"]: row["parent"] for row in box.json("list")["sessions"]} == {
        "s": None, "child": "s"}


@pytest.mark.root_only
@pytest.mark.parametrize("started", [False, True])
def test_list_and_stop_work_on_a_full_disk(box, started):
    box.mount_tmpfs(box.home / ".local", "24m")
    box.become_user()
    box.run("echo 1 >f")
    box.cli("start" if started else "stop", "-s", "s")
    box.host("cd ~/.local; ! cat /dev/zero >hog")
    assert box.json("list")["sessions"][0]["lines_added"] == 1
    assert box.json("stop", "-s", "s")["was_running"] == started
    box.host("cd ~/.local; ! cat /dev/zero >>hog")
    assert box.json("list")["sessions"][0]["changes"] == 1
    assert box.cli("cat", "f").stdout == "1\n"


def test_every_reader_and_a_time_limit_give_up_on_a_suspended_daemon(box):
    detach(box, "echo 1 >f; echo ready; sleep 100")
    limited = hold(box, "-s", "s", "--timeout", "2s")
    daemon = daemon_pid(box)
    os.kill(daemon, signal.SIGSTOP)
    readers = [box.spawn(*words.split(), "-s", "s")
               for words in ("status", "diff", "cat f", "snapshots", "ps", "wait", "commit")]
    for process in (*readers, limited):
        assert process.wait(60) == (124 if process is limited else 1)
        assert f"process {daemon}, is suspended" in process.stderr.read()

    assert is_running(daemon)
    os.kill(daemon, signal.SIGCONT)
    assert box.cli("cat", "f").stdout == "1\n"


@pytest.mark.root_only
def test_a_stopped_session_is_changed_and_viewed_without_fuse(box):
    box.run("echo 1 >f; echo 2 >g")
    box.cli("stop")
    box.wrapper = ["unshare", "-m", "sh", "-ec", 'mount --bind /dev/null /dev/fuse; exec "$@"', "-"]
    box.run("true", status=125)
    for command in ("snapshot both", "discard g", "restore both", "commit f"):
        box.cli(*command.split())
    assert box.cli("cat", "g").stdout + box.host("cat f") == "2\n1\n"
