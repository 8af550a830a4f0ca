"""Limits for an ordinary user. Only ./dev test-kernel collects these: they need cgroup v2's
controllers, which a machine that runs the other tests may have given to v1."""

import json
import os
from pathlib import Path

import pytest

from support import wait_for
from test_limits import FORK

pytestmark = pytest.mark.root_only

TOP = Path("/sys/fs/cgroup")


@pytest.fixture
def desktop(box):
    """A group that belongs to the user, as systemd's user@.service does. Commands start in its
    child `terminal`. It gives out no controllers until the test says so."""
    box.become_user()
    owner = box.top.stat().st_uid
    group = TOP / f"e2e-{box.top.name}"
    (group / "terminal").mkdir(parents=True)
    for directory in (group, group / "terminal"):
        for name in (".", "cgroup.procs", "cgroup.subtree_control"):
            os.chown(directory / name, owner, -1)

    def run(script, *flags):
        """Returns the status, stdout, the limit that was hit, and stderr."""
        report = box.outside / "result.json"
        process = box.popen(["sh", "-c", 'read go; exec "$@"', "-", "scratchfs", "run", "--rm",
                             "--result", report, *flags, "--", "bash", "-c", script])
        (group / "terminal/cgroup.procs").write_text(str(process.pid))
        out, err = process.communicate("\n", timeout=60)
        limit = None if process.returncode == 125 else json.loads(report.read_text())["limit"]
        return process.returncode, out, limit, err

    yield group / "cgroup.subtree_control", run
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    wait_for(lambda: not list(group.glob("**/scratchfs-*")), "the sessions' groups to go")
    (group / "terminal").rmdir()
    group.rmdir()


def test_memory(desktop):
    controllers, run = desktop
    controllers.write_text("+memory")
    allocate = "exec python3 -Sc 'b\"x\" * (60 << 20)'"
    assert run(allocate, "--memory=200M")[:3] == (0, "", None)
    assert run(allocate, "--memory=30M")[:3] == (137, "", "memory")


def test_cpus_are_refused_until_they_are_delegated(desktop):
    """systemd before 252 delegates only memory and pids."""
    controllers, run = desktop
    show = "cat /sys/fs/cgroup$(dirname $(cut -d: -f3 /proc/self/cgroup))/cpu.max"
    controllers.write_text("+memory +pids")
    status, out, _, err = run(show, "--pids=50", "--cpus=0.5")
    assert (status, out) == (125, "") and "Delegate=cpu" in err
    controllers.write_text("+cpu")
    assert run(show, "--pids=50", "--cpus=0.5")[:2] == (0, "50000 100000\n")


def test_nested_sandbox_cannot_lift_a_limit(desktop):
    controllers, run = desktop
    controllers.write_text("+pids")
    lift = """unshare -rmC sh -c 'mount -t cgroup2 none /tmp && echo mounted
        echo +pids >/tmp/cgroup.subtree_control
        for file in /tmp/pids.max /tmp/*/pids.max; do echo max >$file; done'"""
    assert run(f"{lift}; exec {FORK}", "--pids=20")[:3] == (0, "mounted\n12\n", None)
    assert run(f"{lift}; exec {FORK}", "--pids=5")[:3] == (0, "mounted\n5\n", "pids")
