"""The session's process tree: what it is made of, who it runs as, and how it ends."""

import contextlib
import os
import signal
import socket
from pathlib import Path

import pytest

from support import IS_ROOT, is_running, wait_for

# Children in other sessions and process groups, one that is stopped, and one that ignores signals.
TREE = """
(setsid sleep 1001 &)
sh -c 'trap "" TERM HUP; sleep 1001 & kill -STOP $$' &
until [ "$(pgrep -cfx 'sleep 1001')" = 2 ]; do :; done
echo ready
sleep 1001; true
"""
CAP_NET_ADMIN, CAP_SYS_PTRACE, CAP_SYS_ADMIN = 12, 19, 21


def start(box, script, *flags):
    process = box.spawn("run", "-q", "-s", "s", *flags, "--", "bash", "-c", script)
    assert process.stdout.readline() == "ready\n"
    return process


def running(box, command_line):
    found = []
    for pid in box.pids():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[:-1] == command_line.split():
                found.append(pid)
    return found


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


@pytest.mark.parametrize("name", ["KILL", "TERM", "HUP"])
def test_killing_run_leaves_none_of_its_processes_in_a_joined_session(box, name):
    box.cli("start", "-s", "s")
    box.run("sleep 1002 >/dev/null 2>&1 &")
    wait_for(lambda: running(box, "sleep 1002"))
    process = start(box, TREE)
    assert len(running(box, "sleep 1001")) >= 2

    process.send_signal(signal.Signals[f"SIG{name}"])
    process.wait(30)
    wait_for(lambda: not running(box, "sleep 1001"))
    assert len(running(box, "sleep 1002")) == 1


def test_killing_the_only_run_ends_the_session(box):
    box.env["SCRATCHFS_LINGER"] = "0"
    start(box, TREE).kill()
    wait_for(lambda: not box.pids())


def test_command_that_kills_its_monitor_takes_its_tree_along(box):
    box.cli("start", "-s", "s")
    box.run("(setsid sleep 1001 &); kill -KILL $PPID; sleep 1001", status=None)
    assert not running(box, "sleep 1001")
    box.run("kill -KILL 1; kill -STOP $PPID; exit 3", status=3)


def test_session_dies_with_its_daemon_even_while_it_waits_for_it(box):
    process = start(box, "echo ready; read; cat unread")
    shell = next(pid for pid in box.pids() if Path(f"/proc/{pid}/comm").read_text() == "bash\n")
    init = parent(parent(shell))
    daemon = parent(init)

    os.kill(daemon, signal.SIGSTOP)
    process.stdin.write("\n")
    process.stdin.flush()
    os.kill(daemon, signal.SIGKILL)
    assert process.wait(30) != 0
    wait_for(lambda: not is_running(init) and not box.pids())


def test_host_processes_and_ipc_are_out_of_sight(box):
    bystander = box.popen(["sleep", "1003"])
    queue = box.host("ipcmk -Q").split()[-1]
    try:
        look = "pgrep -cfx 'sleep 1003' || true; tail -n +2 /proc/sysvipc/msg | wc -l"
        assert "0" not in box.host(look).split()
        assert box.inside(look) == "0\n0\n"
    finally:
        box.host(f"ipcrm -q {queue}")
    assert bystander.poll() is None


def test_init_reveals_nothing_of_the_callers(box):
    script = """
    for pid in 1 $PPID; do
        for file in environ maps; do cat /proc/$pid/$file 2>/dev/null || echo -n denied; done
        for link in exe root fd/3; do readlink /proc/$pid/$link || echo -n denied; done
        cat /proc/$pid/cmdline
    done
    grep -q PASSED /proc/$$/environ"""
    seen = box.inside(script, "--env", "PASSED=value", env={"TOKEN": "secret"})
    assert seen == ("denied" * 5 + "scratchfs-init\0") * 2


@pytest.mark.root_only
def test_init_keeps_no_environment_or_host_descriptor(box):
    start(box, "echo ready; exec sleep 1001")
    init = parent(parent(wait_for(lambda: running(box, "sleep 1001"))[0]))
    assert Path(f"/proc/{init}/environ").read_bytes() == b""
    files = [os.readlink(fd) for fd in Path(f"/proc/{init}/fd").iterdir()]
    paths = sorted(name for name in files if name.startswith("/"))
    assert paths == ["/proc", "/proc/sys/kernel/ns_last_pid"]


@pytest.mark.root_only
def test_init_runs_from_a_read_only_mount(box):
    start(box, "echo ready; exec sleep 1001")
    init = parent(parent(wait_for(lambda: running(box, "sleep 1001"))[0]))
    assert os.statvfs(f"/proc/{init}/exe").f_flag & os.ST_RDONLY
    assert not os.statvfs(f"/proc/{parent(init)}/exe").f_flag & os.ST_RDONLY


@pytest.mark.parametrize("flags", [[], ["--root"]])
def test_identity_and_privilege(box, flags):
    lines = box.inside("cat /proc/self/status", *flags).splitlines()
    status = {line.partition(":")[0]: line.split()[1:] for line in lines}
    is_root = IS_ROOT or flags
    bounding = int(status["CapBnd"][0], 16)

    assert status["Uid"] == [str(0 if is_root else os.getuid())] * 4
    assert status["NoNewPrivs"] == ["1"] and status["Seccomp"] == ["2"]
    assert int(status["CapInh"][0], 16) == int(status["CapAmb"][0], 16) == 0
    assert int(status["CapEff"][0], 16) == (bounding if is_root else 0)
    assert not any(bounding >> bit & 1 for bit in (CAP_NET_ADMIN, CAP_SYS_PTRACE, CAP_SYS_ADMIN))


@pytest.mark.root_only
def test_real_root_has_every_id(box):
    script = "touch f; chown 123:456 f; stat -c %u:%g f; setpriv --reuid 789 id -u"
    assert box.inside(script) == "123:456\n789\n"


def test_fresh_dev(box):
    assert box.inside("ls /dev").split() == (
        "fd full null ptmx pts random scratchfs shm stderr stdin stdout tty urandom zero".split())
    name = f"/dev/shm/{box.top.name}"
    assert box.inside(f"head -c 3 /dev/zero >{name}; wc -c <{name}; echo >/dev/null") == "3\n"
    assert not os.path.exists(name)


def test_only_loopback_unless_the_hosts_network_is_asked_for(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert "refused" in box.run(connect, status=1).stderr
        box.run(connect, "--net", "host", session="open")
    assert box.inside("ls /sys/class/net; cat /sys/class/net/lo/flags") == "lo\n0x9\n"


def test_debugger_works(box):
    assert "exited with 0" in box.run("strace -f -e trace=none sh -c 'true & wait'").stderr


@pytest.mark.user_only
@pytest.mark.parametrize("nest", [
    "unshare -rmpf --mount-proc",
    "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all --as-pid-1"])
def test_sandboxes_nest(box, nest):
    assert box.inside(f"{nest} readlink /proc/self") == "1\n"


@pytest.mark.root_only
def test_sandboxes_nest_under_real_root_without_a_proc_of_their_own(box):
    assert box.inside("bwrap --unshare-user --unshare-pid --dev-bind / / sh -c 'echo $$'") == "2\n"
    box.run("unshare -rmpf --mount-proc true", status=1)


@pytest.mark.parametrize("setting, walks", [("1", True), ("0", False)])
def test_warming_can_be_turned_off(box, setting, walks):
    """Init is process 1, and the walker, if any, comes before the first command's monitor."""
    assert (int(box.inside("echo $PPID", env={"SCRATCHFS_WARM": setting})) > 2) == walks
