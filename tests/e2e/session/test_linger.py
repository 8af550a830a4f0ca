"""A daemon that lingers after the last command, of which only speed may tell."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support import is_running, wait_for
from support.box import BUILD
from support.mock_hosts import PORT, PROXY_PORT, PUBLIC
from support.network import Network
from support.sessions import hold, release

SERVE = """import socket
listener = socket.socket()
listener.bind(("127.0.0.1", 8000))
listener.listen()
client = socket.create_connection(("127.0.0.1", 8000))
listener.accept()[0].close()
client.recv(1)
"""


def daemon_of(box, script="true", *flags, session="s", **options):
    """Runs the script, and gives the process that then listens for the session."""
    box.run(script, *flags, session=session, **options)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(box.store / "sessions" / session / "control"))
        return int.from_bytes(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4),
                              "little")


def test_a_lingering_session_looks_stopped(box):
    daemon = daemon_of(box, "echo 1 >f; sleep 100 &")
    assert daemon_of(box, "! pgrep -x sleep || exit 1; cat f") == daemon

    [listed] = box.json("list")["sessions"]
    assert (listed["state"], listed["pid"], listed["commands"]) == ("stopped", None, 0)
    assert listed["size"] < 1 << 20
    assert "not running" in box.cli("stats", status=1).stderr
    assert Path(f"/proc/{daemon}/cmdline").read_bytes().rstrip(b"\0") == b"scratchfsd"
    events = [json.loads(line)["event"] for line in box.cli("log", "--json").stdout.splitlines()]
    events.remove("write")
    assert events == ["start", "command", "exit", "stop"] * 2

    for command in ("status", "diff", "cat f", "snapshot", "fsck", "commit"):
        box.cli(*command.split())
    assert daemon_of(box) == daemon
    assert not box.json("stop")["was_running"]
    wait_for(lambda: not box.pids())


def test_the_next_command_and_a_view_see_the_host_as_it_is(box):
    box.write({"f": "one\n"})
    daemon = daemon_of(box, "cat f; test ! -e g")
    box.write({"f": "two\n", "g": ""})
    assert box.cli("cat", "f").stdout == "two\n"
    box.write({"f": "three\n"})
    assert daemon_of(box, "grep three f; test -e g") == daemon


def test_each_command_is_told_of_its_own_refusals(box):
    box.write({"secret": "1\n"})
    box.run("true", "--hide", "secret")
    for _ in range(2):
        result = json.loads(box.cli("run", "--json", "-s", "s", "--", "sh", "-c",
                                    "cat secret 2>/dev/null", status=1).stderr)
        assert [refusal["target"] for refusal in result["refusals"]] == [f"{box.workspace}/secret"]


def test_its_policy_can_be_tightened(box):
    box.write({"a": "", "b": ""})
    box.run("cat a b")
    box.run("cat a", "--hide", "a", status=1)
    box.run("cat b")
    box.cli("policy", "-s", "s", "--disk", "1M")
    assert "No space" in box.run("head -c 2M /dev/zero >big", status=1).stderr


def test_a_hidden_link_that_the_host_has_moved_hides_its_new_target(box):
    box.write({"old/key": "", "new/key": ""})
    (box.workspace / "link").symlink_to("old")
    box.run("test ! -e old/key; cat new/key", "--hide", "link")
    box.host("ln -sfn new link")
    box.run("test ! -e new/key")


def test_it_takes_each_commands_environment(box):
    daemon = daemon_of(box)
    for n in range(3):
        assert daemon_of(box, env={"CALL": n, "TERM": None}) == daemon

    # Only the daemon can mask this in a step: the command is not given the variable.
    word = "sesame-sesame-sesame"
    assert daemon_of(box, f"sh -c 'echo >f; : {word}'", env={"MY_TOKEN": word}) == daemon
    told = box.cli("log").stdout + box.cli("steps").stdout
    assert "echo >f" in told and "sesame" not in told


def test_it_takes_each_commands_proxy(box):
    with contextlib.closing(Network(box.top)) as network:
        network.admit(box)
        daemon = daemon_of(box, "true", "--allow", f"{PUBLIC}:{PORT}")
        proxy = {"https_proxy": f"http://me:p%40ss@127.0.0.1:{PROXY_PORT}"}
        assert daemon_of(box, env=proxy) == daemon
        box.run(f"head -n1 </dev/tcp/{PUBLIC}/{PORT}", env=proxy)
        assert network.events("tunnel") == [f"{PUBLIC}:{PORT}"]
        assert "$https_proxy" in box.run("true", env={"https_proxy": "socks5://x"},
                                         status=125).stderr


def test_a_command_in_another_context_gets_a_new_daemon(box):
    daemon = daemon_of(box)
    assert daemon_of(box, env={"SCRATCHFS_STEPS": 0}) != daemon

    usual = int(box.inside("nice"))
    box.wrapper = ["nice", "-n", "1"]
    assert int(box.inside("nice")) == usual + 1


def test_nothing_is_left_in_the_kernel(box):
    daemon = daemon_of(box, "ipcmk -M 4096 -Q -S 1; ipcs | grep -q 0x")
    assert daemon_of(box, "! ipcs | grep 0x || exit 1") == daemon
    box.run("echo 1 >/dev/shm/left")
    assert daemon_of(box, "test ! -e /dev/shm/left") == daemon
    for _ in range(2):
        box.cli("run", "-s", "s", "--", "python3", "-c", SERVE)


def test_stats_count_no_earlier_commands(box):
    daemon = daemon_of(box, "mkdir made")
    box.cli("start", "-s", "s")
    assert daemon_of(box, "ln -s made link") == daemon
    told = box.cli("stats").stdout
    assert "symlink" in told and "mkdir" not in told


def test_a_published_port_is_free_again(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    box.run("true", "--publish", port)
    wait_for(lambda: not box.pids())


def test_a_grant_that_the_host_has_made_anew_is_the_new_one(box):
    daemon = daemon_of(box, "true", "-w", box.outside)
    assert daemon_of(box, f"touch {box.outside}/first") == daemon
    box.outside.rename(box.top / "before")
    box.outside.mkdir()
    box.run(f"touch {box.outside}/second")
    assert os.listdir(box.outside) == ["second"]


@pytest.mark.root_only
@pytest.mark.parametrize("granted", [False, True])
def test_it_keeps_no_mount_of_the_hosts_busy(box, granted):
    box.mount_tmpfs(box.outside)
    (box.outside / "f").write_text("1\n")
    daemon = daemon_of(box, f"cat {box.outside}/f", *(["-w", box.outside] if granted else []))
    subprocess.run(["umount", "--no-mtab", box.outside], check=True)
    if granted:
        wait_for(lambda: not is_running(daemon))
    box.run(f"test ! -e {box.outside}/f")


def test_it_ends_with_its_time_or_its_store(box):
    box.run("true", env={"SCRATCHFS_LINGER": "0"})
    assert box.daemons() == []
    box.run("true", env={"SCRATCHFS_LINGER": "100ms"})
    wait_for(lambda: not box.pids())
    assert "SCRATCHFS_LINGER" in box.run("true", env={"SCRATCHFS_LINGER": "x"}, status=125).stderr

    daemon = daemon_of(box, "echo 1 >f")
    shutil.rmtree(box.home)
    wait_for(lambda: not is_running(daemon))
    assert not box.home.exists()


def test_only_the_latest_sessions_linger_and_none_that_runs_is_ended(box):
    held = hold(box, "-s", "running")
    for n in range(10):
        box.run("true", session=f"s{n}")
    wait_for(lambda: box.daemons() == ["running", *(f"s{n}" for n in range(2, 10))])
    release(held)
    assert "running" not in box.daemons()


def test_it_takes_no_processor_time(box):
    def switches():
        return box.host(f"grep ctxt /proc/{daemon}/task/*/status || :")

    def sleeps_through_the_hosts_work():
        before = switches()
        box.host("for n in {1..20}; do echo $n >f; sleep 0.02; done")
        return switches() == before

    box.write({"f": ""})
    daemon = daemon_of(box, "cat f; echo 1 >g")
    wait_for(sleeps_through_the_hosts_work)
    assert is_running(daemon)


def test_a_backup_can_be_put_back_over_it(box):
    box.run("echo old >f")
    box.host(f"cp -a {box.store}/sessions/s/layer ~/backup")
    box.run("echo new >f")
    box.host(f"cp -a ~/backup/. {box.store}/sessions/s/layer")
    assert box.inside("cat f") == "old\n"
    box.cli("fsck")


def test_a_tracer_is_not_kept_waiting(box):
    box.exec(["strace", "-f", "-o", "/dev/null", BUILD / "scratchfs", "run", "-s", "s", "true"],
             env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_an_upgrade_takes_over(box):
    installed = box.top / "bin"
    installed.mkdir()
    processes = []
    for _ in range(2):
        shutil.copy(BUILD / "scratchfs", installed / "new")
        (installed / "new").rename(installed / "scratchfs")
        box.exec([installed / "scratchfs", "run", "-q", "-s", "s", "true"])
        processes.append(set(box.pids()))
    wait_for(lambda: not any(map(is_running, processes[0])))

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(box.store / "sessions/s/control"))
        connection.sendall(b"SFSC\x63\0\0\0\0\0\0\0")  # a later protocol
        assert connection.recv(1) == b""
    wait_for(lambda: not box.pids())
