"""A dropped session's daemon serves the next new one, in which nothing of the last may show."""

import json
import os
import shutil
import signal

import pytest

from support import is_running, is_stopped, wait_for
from support.sessions import hold, release, settle

HOST = {"kept": "kept\n", "edited": "edited\n", "removed": "removed\n", "moved": "moved\n",
        "dir/sub/file": "file\n", "gone/file": "file\n", "other/file": "file\n"}

SURVEY = r"""
stat -c %n removed moved gone dir/sub/file new made 2>&1 || :
find . ../outside/ -name .git -prune -o -printf '%p %y %m %s %n %i %T@ %C@ %l\n' | sort
find . -type f -not -path './.git/*' | sort | xargs cat
python3 -c 'import os; print([os.listxattr(p) for p in ("kept", "dir", ".")])'
cat /etc/resolv.conf; ls -A ~ /etc /tmp/.spare-* 2>&1 || :
"""

CHANGES = {
    "files": "echo 1 >new; echo 2 >>edited; rm removed; mv moved dir/; ln kept link; ln -s x sym",
    "directories": "rm -r gone; mv dir other/; mkdir -p dir/sub made/deep; echo 1 >dir/sub/file",
    "attributes": "chmod 700 dir kept .; touch -d 2001-01-01 edited other; "
                  "python3 -c 'import os; [os.setxattr(p, \"user.a\", b\"1\") for p in (\"kept\", "
                  "\"dir\")]'",
    "links": "echo 1 >>../outside/twin; mv other elsewhere; cat elsewhere/file",
    "outside": "echo 1 >/tmp/.spare-file; echo 1 >~/new; mkdir ~/.ssh; chmod 666 /etc/resolv.conf; "
               "echo 1 >>/etc/resolv.conf",
    "index": "touch kept; git status",
}

MAP_AND_WRITE = """import mmap
with open("large", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
    memory[:6] = b"poison"
"""

SERVE = """import socket
listener = socket.socket()
listener.bind(("127.0.0.1", 8000))
listener.listen()
client = socket.create_connection(("127.0.0.1", 8000))
listener.accept()[0].close()
client.recv(1)
"""


def leave_spare(box, script="true", *flags):
    """Runs the script in a session that is then deleted, and gives the daemon that it had."""
    held = hold(box, "--rm", "-s", "old", *flags, first=f"{{ {script}; }} >/dev/null")
    daemon = daemon_of(box, "old")
    release(held)
    return daemon


def daemon_of(box, name):
    return next(session["pid"] for session in box.json("list")["sessions"]
                if session["name"] == name)


def run_next(box, script, *flags, **options):
    """Gives the daemon of a new session, `s`, and what the script prints there."""
    box.cli("start", "-s", "s", *flags, **options)
    return daemon_of(box, "s"), box.inside(script, **options)


def recycle(box, first, then, *flags):
    """What `then` prints in a session that has the daemon of one that ran `first`."""
    daemon = leave_spare(box, first, *flags)
    same, output = run_next(box, then, *flags)
    assert same == daemon
    return output


@pytest.mark.parametrize("kind", CHANGES)
def test_no_change_shows_in_the_next_session(box, kind):
    box.env["SCRATCHFS_WARM"] = "0"  # a listing would correct a name that is cached as absent
    box.git_init(HOST)
    (box.home / "outside").mkdir()
    os.link(box.workspace / "other/file", box.home / "outside/twin")
    box.cli("start", "-s", "cold")
    expected = box.inside(SURVEY, session="cold")
    box.cli("stop", "-s", "cold")

    changed = recycle(box, f"{SURVEY}\n{CHANGES[kind]}\n({SURVEY}) || :", SURVEY)
    assert changed == expected
    assert box.changes() == {}

    box.run("echo mine >new; echo mine >>edited; mv dir renamed")
    box.cli("stop", "-s", "s")
    box.cli("fsck", "-s", "s")
    assert box.inside("cat new edited renamed/sub/file") == "mine\nedited\nmine\nfile\n"
    box.cli("commit", "-s", "s")
    assert box.host("cat new renamed/sub/file") == "mine\nfile\n"


def test_a_write_that_failed_leaves_nothing_in_the_cache(box):
    (box.outside / "large").write_bytes(b"intact" + bytes(4 << 20))
    script = f"cd {box.outside}; python3 -c '{MAP_AND_WRITE}'; head -c6 large | grep poison"
    assert recycle(box, script, f"head -c6 {box.outside}/large", "--disk", "1M") == "intact"


def test_the_hosts_files_stay_cached_and_followed(box):
    for name in ("same", "edited", *map(str, range(200))):
        (box.outside / name).write_text("old\n")
    daemon = leave_spare(box, f"cat {box.outside}/*; ! test -e {box.outside}/new")
    for name in ("edited", "new"):
        (box.outside / name).write_text("new\n")
    assert run_next(box, f"cat {box.outside}/{{edited,new,same}}") == (daemon, "new\nnew\nold\n")
    box.run(f"cat {box.outside}/*")

    rows = [line.split() for line in box.cli("stats", "-s", "s").stdout.splitlines()]
    assert int(next(row[1] for row in rows if row[:1] == ["read"])) < 100


@pytest.mark.parametrize("reads, status", [("cat f", 3), (":", 0)])
def test_only_its_own_reads_are_noted(box, reads, status):
    box.write({"f": "one\n"})
    recycle(box, "cat f", reads)
    box.write({"f": "two\n"})
    box.run("echo three >f")
    box.cli("diff", "-s", "s")
    box.cli("commit", "-s", "s", status=status)


def test_its_log_steps_and_snapshots_are_its_own(box):
    box.write({"secret": ""})
    recycle(box, "sh -c 'echo >earlier'; scratchfs snapshot earlier; cat secret earlier || :",
            "cat secret || sh -c 'echo >later'", "--hide", "secret")
    log = box.cli("log", "--json", "-s", "s").stdout
    events = [json.loads(line)["event"] for line in log.splitlines()]
    assert events == ["start", "command", "refusal", "write", "exit"]
    told = log + box.cli("steps", "-s", "s").stdout + box.cli("snapshots", "-s", "s").stdout
    assert "later" in told and "earlier" not in told
    assert "later" in box.inside("scratchfs status")


def test_inode_numbers_do_not_tell_what_was_made(box):
    numbers = []
    for count in (1, 500):
        numbers.append(recycle(box, f"touch $(seq {count})", "echo >new; stat -c %i new"))
        box.cli("discard", "-s", "s")
        settle(box)
    assert abs(int(numbers[1]) - int(numbers[0])) < 250


def test_nothing_is_left_in_the_kernel(box):
    first = (f"python3 -c '{SERVE}'; ipcmk -M 4096 -Q -S 1; echo 1 >/dev/shm/left; "
             "for n in {1..300}; do (:); done; (setsid sleep 100 &)")
    then = ("ls -A /dev/shm; ! ipcs | grep 0x || exit 1; ! pgrep -x sleep || exit 1; "
            "test $$ -lt 100; cat /sys/class/net/lo/statistics/rx_packets; "
            f"grep -c : /proc/net/tcp || :; python3 -c '{SERVE}'")
    assert recycle(box, first, then) == "0\n0\n"


def test_it_has_the_next_commands_environment(box):
    word = "sesame-sesame-sesame"
    daemon = leave_spare(box)
    assert run_next(box, f"sh -c 'echo >f; : {word}'", env={"MY_TOKEN": word})[0] == daemon
    told = box.cli("steps", "-s", "s").stdout
    assert "echo >f" in told and "sesame" not in told


def test_an_unnamed_session_with_no_changes_leaves_one(box):
    for script in ("true", "touch f; rm f", "true"):
        box.run(script, session=None)
        assert len(box.spares()) == 1
    assert box.json("list")["sessions"] == []


@pytest.mark.parametrize("script, flags", [
    ("prlimit --pid 1 --nofile=100:100", []),
    ("git commit -q --allow-empty -m inside", []),
    ("true", ["--write", "../../outside"]),
    ("true", ["--root"]),
])
def test_a_session_that_may_have_left_more_takes_its_daemon_with_it(box, script, flags):
    box.git_init()
    daemon = leave_spare(box, script, *flags)
    wait_for(lambda: not is_running(daemon))
    assert box.spares() == []


def test_another_policy_or_context_gets_another_daemon(box):
    box.write({"f": ""})
    daemon = leave_spare(box, "cat f")
    assert run_next(box, "test ! -e f", "--hide", "f")[0] != daemon
    box.cli("discard", "-s", "s")
    assert run_next(box, "true", env={"SCRATCHFS_STEPS": 0})[0] != daemon
    box.cli("discard", "-s", "s")
    assert run_next(box, "true")[0] == daemon


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_one_that_does_not_answer_is_passed_over(box, number):
    daemon = leave_spare(box)
    os.kill(daemon, number)
    wait_for(lambda: not is_running(daemon) or is_stopped(daemon))
    assert run_next(box, "true")[0] != daemon
    if number == signal.SIGSTOP:
        os.kill(daemon, signal.SIGCONT)
        wait_for(lambda: not box.spares())


def test_few_wait_and_they_end_with_stop_or_their_store(box):
    for n in range(6):
        box.run("true", "--rm", "--hide", f"f{n}", session=None)
    assert len(box.spares()) == 4
    box.cli("stop", status=None)
    wait_for(lambda: not box.pids())

    box.run("true", "--rm", session=None, env={"SCRATCHFS_LINGER": "100ms"})
    wait_for(lambda: not box.pids())

    daemon = leave_spare(box)
    shutil.rmtree(box.home)
    wait_for(lambda: not is_running(daemon))
