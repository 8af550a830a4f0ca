"""A session's life: start, stop, list, wait, the choice of a session, the store, and races."""

import base64
import contextlib
import errno
import fcntl
import json
import os
import shutil
import select
import signal
import subprocess
from pathlib import Path

import pytest

from support import SCRATCHFS, is_stopped, wait_for
from support.sessions import daemon_pid, hold, names, release, settle, stored
from support.terminal import Shell, Terminal

BACKGROUND = "setsid sleep 1000 &>/dev/null & until pgrep -x sleep; do :; done"


def state(box):
    return box.json("list", "-s", "s")["sessions"][0]["state"]


def test_background_processes_last_only_in_a_started_session(box):
    box.run(BACKGROUND)
    box.run("! pgrep -x sleep")
    assert box.cli("start", "-s", "s").stdout == "s\n"
    box.run(BACKGROUND)
    box.run("pgrep -x sleep; echo x > f")

    assert box.json("stop")["was_running"]
    assert not box.json("stop")["was_running"]
    settle(box)
    assert box.changes() == {"f": "added"}


def test_start_is_idempotent_and_keeps_an_unnamed_session(box):
    first = box.json("start")
    again = box.json("start", "-s", first["session"])
    assert (first["created"], again["created"], again["id"]) == (True, False, first["id"])
    box.run("true", "-c", session=None)
    box.cli("stop")
    assert names(box) == [first["session"]]


@pytest.mark.parametrize("flags", [["--mode", "off"], ["--env", "A=b"], ["true"]])
def test_start_refuses_what_needs_a_command(box, flags):
    box.cli("start", *flags, status=125)
    assert stored(box) == []


@pytest.mark.parametrize("how", ["stop", "signal"])
@pytest.mark.tsan
def test_stopping_ends_commands_and_keeps_their_changes(box, how):
    command = hold(box, "-s", "s", first="echo x > f")
    if how == "stop":
        box.cli("stop")
    else:
        os.kill(daemon_pid(box), signal.SIGTERM)
    assert command.wait(30) == 128 + signal.SIGTERM
    assert box.changes() == {"f": "added"}


def test_stop_does_not_wait_for_a_suspended_run(box):
    hold(box, "-s", "s").send_signal(signal.SIGSTOP)
    box.cli("stop")
    assert state(box) == "stopped"


def test_an_idle_daemon_sleeps(box):
    box.cli("start", "-s", "s", env={"SCRATCHFS_WARM": "0"})
    tasks = Path(f"/proc/{daemon_pid(box)}/task")

    def usage():
        return {(task.name, (task / "schedstat").read_text()) for task in tasks.iterdir()}

    def stays_asleep():
        """But for the thread that watches the host, which other programs may be changing."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            before = usage()
            box.exec(["sleep", "0.3"])
            return len(usage() - before) <= 1

    wait_for(stays_asleep, "a spell with no wake-up")


@pytest.mark.tsan
def test_detach_keeps_the_output_and_the_status(box):
    script = "echo out; echo err >&2; until [ -e go ]; do sleep 0.01; done; echo x > f; exit 5"
    started = box.json("run", "--detach", "sh", "-c", script)
    assert (started["started"], started["exit"], started["number"]) == (True, None, 1)
    waiting = box.spawn("wait")
    wait_for(lambda: Path(started["output"]).read_text() == "out\nerr\n")
    assert waiting.poll() is None

    box.write({"go": ""})
    assert waiting.wait(30) == 5
    assert box.changes(session=started["id"]) == {"f": "added"}
    assert box.cli("wait", "--output", status=5).stdout == "out\nerr\n"
    assert box.json("wait", status=5)["exit"] == 5


def test_detached_commands_are_numbered_and_lose_no_output(box):
    assert box.cli("run", "-s", "s", "--detach", "seq", "200000").stdout == "s\n"
    box.cli("run", "-s", "s", "--detach", "--timeout", "1ms", "sleep", "1000")
    box.cli("wait", status=124)
    assert box.cli("wait", "--output", "1").stdout == box.host("seq 200000")
    assert "no detached command 3" in box.cli("wait", "3", status=1).stderr
    box.cli("wait", "s", status=2)
    box.cli("run", "-s", "s", "--detach", "--timeout", "1h", "/no/such/program", status=127)


def test_a_detached_command_outlives_its_terminal_and_cannot_control_another(box):
    script = r"until [ -e go ]; do sleep 0.01; done; printf '\033]0;title\007'"
    terminal = Terminal(box, [SCRATCHFS, "run", "--detach", "sh", "-c", script])
    assert terminal.wait() == 0
    terminal.hang_up()
    box.write({"go": ""})
    assert box.cli("wait", "--output").stdout == "\033]0;title\007"

    terminal = Terminal(box, [SCRATCHFS, "wait", "--output"])
    assert terminal.wait() == 0
    assert "title" in terminal.unread and "\033" not in terminal.unread


def test_a_dropped_connection_ends_the_login_and_spares_a_detached_command(box):
    """As sshd does, this closes the terminal under a shell that is following the command."""
    box.write({"job": "echo before; until [ -e go ]; do sleep 0.01; done; echo after | tee f"})
    shell = Shell(box)
    shell.type("scratchfs run -s s --detach sh job && echo $((6 * 7)) && scratchfs wait\n")
    shell.expect("42")
    shell.hang_up()
    shell.process.wait(30)

    assert box.json("list")["sessions"][0]["commands"] == 1
    box.write({"go": ""})
    assert box.cli("wait", "--output").stdout == "before\nafter\n"
    assert box.changes() == {"f": "added"}


def test_a_pager_holds_no_session(box):
    """The patch is far more than a pipe takes, and the pager reads none of it until told to."""
    box.run("seq 100000 >f")
    pager = "echo started; read line </dev/tty; grep -c '+.*[0-9]'"
    terminal = Terminal(box, [SCRATCHFS, "diff"], env={"PAGER": pager, "NO_COLOR": "1"})
    terminal.expect("started")
    box.run("echo later >f")
    terminal.type("\n")
    terminal.expect("100001")
    assert terminal.wait() == 0


def test_wait_tells_a_stopped_command_from_a_lost_one(box):
    box.run("sleep 1000", "--detach")
    box.cli("stop")
    box.cli("wait", status=128 + signal.SIGTERM)
    box.run("sleep 1000", "--detach")
    os.kill(daemon_pid(box), signal.SIGKILL)
    assert box.json("wait", status=125)["error"]["code"] == "lost"


def test_list(box):
    assert box.json("list")["sessions"] == [] and not box.store.exists()
    odd = box.outside / os.fsdecode(b"caf\xe9\x1b[2J")
    odd.mkdir()
    box.run("echo x > f; echo y > ~/g")
    command = hold(box, "-s", "far", "-C", odd, first="touch a b")

    [near] = box.json("list")["sessions"]
    assert (near["state"], near["changes"], near["workspace_changes"]) == ("stopped", 2, 1)
    assert near["size"] > 0
    far = box.json("list", "--all")["sessions"][0]
    assert (far["state"], far["commands"], far["changes"]) == ("running", 1, 2)
    assert base64.b64decode(far["workspace_base64"]) == bytes(odd)

    table = box.cli("list", "--all").stdout
    assert [line.split()[:2] for line in table.splitlines()] == [
        ["NAME", "STATE"], ["far", "running"], ["s", "stopped"]]
    assert "\x1b" not in table
    release(command)


def test_counts_follow_commands_and_commits(box):
    def count():
        return box.json("list")["sessions"][0]["changes"]

    box.run("echo x > a")
    assert count() == 1
    box.run("echo x > b")
    assert count() == 2
    box.cli("commit", "a")
    assert count() == 1


def test_list_waits_for_a_daemon_that_is_ending_but_not_for_a_command(box):
    box.run("touch f", env={"SCRATCHFS_FAULT": "1:-1:session.end"})
    [daemon] = wait_for(lambda: list(filter(is_stopped, box.pids())), "the daemon to stop")
    listing = box.spawn("list", "--json")
    assert not select.select([listing.stdout], [], [], 0.6)[0]  # longer than it waits for a command
    os.kill(daemon, signal.SIGCONT)
    assert json.load(listing.stdout)["sessions"][0]["changes"] == 1

    box.run("touch g")
    settle(box)
    with open(box.store / "sessions/s/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert box.json("list")["sessions"][0]["changes"] is None


def test_the_choice_of_a_session(box):
    assert box.json("status", status=1)["error"]["code"] == "not_found"
    box.run("echo x > f", session="work")
    box.run("echo x > ~/elsewhere", session="idle")
    assert box.json("stop")["session"] == "work"

    box.run("echo x > g", session="more")
    reading = box.cli("status", "--json")
    assert json.loads(reading.stdout)["session"] == "more" and "latest" in reading.stderr
    error = box.json("commit", status=1)["error"]
    assert error["code"] == "ambiguous" and error["message"].endswith("more, work")
    assert os.listdir(box.workspace) == []

    variable = {"SCRATCHFS_SESSION": "work"}
    assert box.json("status", env=variable)["session"] == "work"
    assert box.json("status", "-s", "idle", env=variable)["session"] == "idle"


def test_a_committed_session_gives_way_to_a_later_one(box):
    for name in "abc":
        box.run(f"echo >{name}; echo >~/{name}", session=name)
    for name in "cb":
        box.cli("commit", "-s", name)
        box.run("true", session=name)
    box.cli("commit")
    assert "taking the latest session, 'a'" in box.cli("commit", "--outside").stderr
    assert box.host("cd; ls [abc]") == "a\n"

    box.run("true", session="fresh")
    assert box.json("stop")["session"] == "fresh"
    box.run("true", session="other")
    assert box.json("discard", status=1)["error"]["message"].endswith(": other, fresh")


def test_an_id_never_reaches_a_successor(box):
    old = box.json("start", "-s", "s", "--detach")["id"]
    box.cli("discard", "-s", "s")
    assert box.json("start", "-s", "s")["id"] != old
    assert box.json("stop", "-s", old)["gone"] and box.json("discard", "-s", old)["gone"]
    box.run("true", session=old, status=125)
    assert state(box) == "running"


def test_a_discarded_session_is_swept_after_a_day(box):
    for name in ("old", "recent"):
        box.run("echo x > f", session=name)
        box.cli("discard", "-s", name)
    old = box.json("list", "--discarded", "-s", "old")["sessions"][0]["id"]
    box.host(f"touch -d '25 hours ago' {box.store}/discarded/{old}/session")
    box.run("true", "--rm")
    settle(box)
    assert names(box, "--discarded") == ["recent"] and len(stored(box)) == 1


def test_the_store_is_private(box):
    box.run("true")
    assert box.store.stat().st_mode & 0o777 == 0o700
    box.store.chmod(0o755)
    box.run("true")
    assert box.store.stat().st_mode & 0o777 == 0o700
    box.store.chmod(0o777)
    assert "other users can write" in box.run("true", status=125).stderr


@pytest.mark.root_only
def test_a_store_of_another_users_is_refused(box):
    box.run("true")
    settle(box)
    box.become_user()
    box.run("true")
    settle(box)
    os.chown(box.store, 0, 0)
    assert "belongs to uid 0" in box.run("true", status=125).stderr


def test_an_unusable_store_is_refused_with_its_fix(box):
    box.write({"file": ""})
    done = box.run("echo started", env={"XDG_STATE_HOME": box.workspace / "file"}, status=125)
    assert done.stdout == "" and "XDG_STATE_HOME" in done.stderr


def test_the_stores_path_may_be_longer_than_a_socket_address(box):
    box.env["XDG_STATE_HOME"] = str(box.outside / ("long" * 50) / ("er " * 50))
    box.cli("start", "-s", "s" * 64)
    box.run("echo x > f", session="s" * 64)
    assert box.json("list")["sessions"][0]["state"] == "running"


@pytest.mark.parametrize("damage, code", [
    (lambda data: data[:len(data) // 2], "damaged"), (lambda data: b"", "damaged"),
    (lambda data: data.replace(b"format 1\n1", b"format 1\n2"), "unsupported_version")])
def test_an_unreadable_session_is_reported_and_left_alone(box, damage, code):
    box.run("echo x > f")
    path = box.store / "sessions/s/session"
    intact = path.read_bytes()
    path.write_bytes(damage(intact))
    assert box.json("run", "-s", "s", "true", status=125)["error"]["code"] == code
    assert box.json("list")["unreadable"] == 1
    path.write_bytes(intact)
    assert box.inside("cat f") == "x\n"


def test_a_session_in_the_first_format_opens(box):
    directory = box.store / "sessions/first"
    box.run("true", session="first")
    settle(box)
    shutil.copyfile(Path(__file__).parents[1] / "fixtures/session-1", directory / "session")
    [session] = box.json("list", "--all")["sessions"]
    assert (session["id"], session["workspace"], session["created"]) == (
        "00c0ffee00c0ffee", "/home/ana/shop", "2026-01-01T00:00:00Z")

    newer = (directory / "session").read_bytes().replace(b"format 1\n1", b"format 1\n2")
    (directory / "session").write_bytes(newer)
    assert box.json("status", "-s", "first", status=1)["error"]["code"] == "unsupported_version"


def test_a_sweep_keeps_off_a_session_that_is_being_deleted(box):
    """A sweeper locks tmp/, and makes the lock file of a session that has lost its own."""
    box.run("echo >f")
    settle(box)
    tmp = os.open(box.store / "tmp", os.O_RDONLY)
    fcntl.flock(tmp, fcntl.LOCK_EX)
    purge = box.spawn("discard", "--purge", "-s", "s")
    wait_for(lambda: purge.poll() is not None or f" {purge.pid} " in "".join(
        line for line in Path("/proc/locks").read_text().splitlines() if "->" in line))
    assert [path.name for path in box.store.glob("tmp/*/lock")] == ["lock"]
    os.close(tmp)
    assert purge.wait() == 0
    assert stored(box) == []


def test_a_log_and_a_detached_command_of_format_1_are_read(box):
    box.run("true")
    settle(box)
    directory = box.store / "sessions/s"
    shutil.copyfile(Path(__file__).parents[1] / "fixtures/audit-1", directory / "audit")
    shutil.copytree(Path(__file__).parents[1] / "fixtures/detached-1", directory / "detached")

    events = [json.loads(line) for line in box.cli("log", "--json").stdout.splitlines()]
    assert [event["event"] for event in events] == ["command", "refusal", "exit"]
    assert events[1] == {
        "version": 1, "time": "2026-01-01T00:00:01Z", "event": "refusal",
        "target": "/home/ana/a\nb", "detail": "read", "rule": "hide /home/ana (default)",
        "remedy": None}
    assert box.cli("wait", "--output", status=2).stdout == "1 test failed\n"

    (directory / "audit").write_text("scratchfs-audit 2\n")
    assert box.json("log", status=1)["error"]["code"] == "unsupported_version"


def test_a_policy_of_format_1_is_enforced(box):
    box.write({"keep": "kept\n", ".env": "secret\n"})
    probe = "cat .env || true; echo >>keep || echo refused"
    assert box.inside(probe) == "secret\n"
    settle(box)

    text = (Path(__file__).parents[1] / "fixtures/policy-1").read_text()
    text = text.replace("/home/ana/shop", str(box.workspace)).replace("/home/ana", str(box.home))
    (box.store / "sessions/s/policy").write_text(text)
    assert box.inside(probe) == "refused\n"
    box.cli("check", "-s", "s", "connect", "example.org:443")


@pytest.mark.parametrize("point", ["draft", "publish", "start"])
def test_a_failed_creation_leaves_nothing(box, point):
    fault = {"SCRATCHFS_FAULT": f"1:{errno.ENOSPC}:session.{point}"}
    done = box.run("echo started", env=fault, status=125)
    assert done.stdout == "" and "No space left" in done.stderr
    assert stored(box) == []


@pytest.mark.parametrize("point", ["draft", "publish", "start"])
def test_a_killed_creation_is_swept_away(box, point):
    assert box.run("true", env={"SCRATCHFS_FAULT": f"1:0:session.{point}"}, status=None).returncode
    assert names(box) == []
    box.run("true", "--new")
    settle(box)
    assert stored(box) == ["sessions/s"]


def test_a_waiting_run_says_so_and_never_enters_a_session_that_was_discarded(box):
    box.run("touch old")
    old = box.json("list")["sessions"][0]["id"]
    settle(box)
    with open(box.store / "sessions/s/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        box.cli("status")
        command = box.spawn("run", "-s", "s", "touch", "f")
        assert "waiting" in command.stderr.readline()
        (box.store / "sessions/s").rename(box.store / "discarded" / old)
    assert command.wait(30) == 0
    assert box.changes() == {"f": "added"}


def test_a_failed_resume_keeps_the_session(box):
    box.run("echo x > f")
    box.run("true", env={"SCRATCHFS_FAULT": f"1:{errno.EIO}:session.start"}, status=125)
    assert box.inside("cat f") == "x\n"


def finish_all(processes):
    return [(process.wait(60), process.stderr.read()) for process in processes]


@pytest.mark.tsan
def test_runs_at_once_end_in_one_session(box):
    runs = [box.spawn("run", "-q", "-s", "s", "touch", f"f{number}") for number in range(8)]
    assert finish_all(runs) == [(0, "")] * 8
    assert box.changes() == {f"f{number}": "added" for number in range(8)}
    settle(box)
    assert stored(box) == ["sessions/s"]


def test_of_several_new_only_one_wins(box):
    runs = [box.spawn("run", "-q", "--new", "-s", "s", "true") for _ in range(6)]
    assert sorted(status for status, _ in finish_all(runs)) == [0] + [125] * 5


def test_failing_creators_never_take_a_session_from_one_that_succeeds(box):
    fault = {"SCRATCHFS_FAULT": f"1:{errno.EIO}:session.start"}
    runs = [box.spawn("run", "-q", "-s", "s", "touch", "f", env=None if number == 3 else fault)
            for number in range(7)]
    assert finish_all(runs)[3] == (0, "")
    assert box.changes() == {"f": "added"}


@pytest.mark.tsan
def test_commands_and_readers_in_quick_succession(box):
    box.run("true")
    readers = box.popen(["bash", "-ec", "until [ -e done ]; do scratchfs status -q -s s; done"],
                        stdout=subprocess.DEVNULL)
    box.host("for n in $(seq 12); do scratchfs run -q -s s -- sh -c \"echo $n >> f\"; done")
    box.write({"done": ""})
    assert finish_all([readers]) == [(0, "")]
    assert box.inside("cat f") == box.host("seq 12")


def test_discard_races_run_without_losing_a_write(box):
    runs = []
    for number in range(5):
        runs.append(box.spawn("run", "-q", "-s", "s", "touch", f"f{number}"))
        box.cli("discard", "-s", "s", status=None)
    statuses = [status for status, _ in finish_all(runs)]
    assert set(statuses) <= {0, 125, 128 + signal.SIGTERM, 128 + signal.SIGKILL}
    settle(box)
    sessions = box.json("list")["sessions"] + box.json("list", "--discarded")["sessions"]
    assert sum(session["changes"] for session in sessions) >= statuses.count(0)
    assert len(stored(box)) == len(sessions)
