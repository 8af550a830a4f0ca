"""--memory, --pids and --cpus. Root's pass needs a cgroup of its own that it can write."""

import glob
import json
import os
import re
from pathlib import Path

import pytest

from support import wait_for

FORK = """python3 -Sc 'import os, signal
count = 1
try:
    while count < 12:
        if os.fork() == 0: os.close(1); os.close(2); signal.pause()
        count += 1
except BlockingIOError: pass
print(count)'"""


def limited(box, script, *flags, **options):
    """Returns the result of the run, and the limit that it says was hit."""
    report = box.outside / "result.json"
    result = box.cli("run", "--result", report, *flags, "--", "bash", "-c", script, **options)
    return result, json.loads(report.read_text())["limit"]


@pytest.mark.root_only
def test_memory(box):
    allocate = "exec python3 -Sc 'b\"x\" * (60 << 20)'"
    assert limited(box, allocate, "--memory", "200M")[1] is None
    result, hit = limited(box, allocate, "--memory", "30M", status=137)
    assert hit == "memory" and "memory" in result.stderr


@pytest.mark.root_only
def test_pids(box):
    result, hit = limited(box, f"exec {FORK}", "--pids", "20")
    assert (result.stdout, hit) == ("12\n", None)
    result, hit = limited(box, f"exec {FORK}", "--pids", "5")
    assert (result.stdout, hit) == ("5\n", "pids")


@pytest.mark.root_only
def test_cpus(box):
    spin = """
    group=$(grep -m1 -o '/.*scratchfs-[-0-9]*' /proc/self/cgroup)
    cd /sys/fs/cgroup/cpu$group || cd /sys/fs/cgroup$group || exit
    until grep -q 'nr_throttled [1-9]' cpu.stat; do :; done
    cat cpu.max || cat cpu.cfs_quota_us cpu.cfs_period_us"""
    assert limited(box, "true", "--cpus", "64")[1] is None
    result, hit = limited(box, spin, "--cpus", "0.1")
    assert (result.stdout.split(), hit) == (["10000", "100000"], "cpus")


@pytest.mark.root_only
def test_groups_are_removed(box):
    box.cli("start", "-s", "s", "--pids", "20")
    own = next(line.split(":")[2] for line in box.inside("cat /proc/self/cgroup").splitlines()
               if "/scratchfs-" in line)
    leaf, = glob.glob(f"/sys/fs/cgroup{own}") or glob.glob(f"/sys/fs/cgroup/pids{own}")
    box.cli("stop", "-s", "s")
    wait_for(lambda: not Path(leaf).parent.exists())


@pytest.mark.root_only
@pytest.mark.parametrize("limit", ["--memory=1G", "--pids=50", "--cpus=1"])
def test_limit_that_cannot_be_enforced_stops_the_run(box, limit):
    box.become_user()
    result = box.cli("run", limit, "--", "echo", "ran", status=125)
    assert result.stdout == "" and "cgroup" in result.stderr
    assert box.inside("echo ran") == "ran\n"


@pytest.fixture
def delegated(box):
    """A child of this process's v2 group that belongs to the box's user, as a desktop's does."""
    box.become_user()
    top = box.host("findmnt -nft cgroup2 -o TARGET").strip()
    own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
    group = Path(top + own, f"e2e-{box.top.name}")
    group.mkdir()
    for path in (group, group / "cgroup.procs"):
        os.chown(path, box.top.stat().st_uid, -1)
    yield group
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    for directory, _, _ in os.walk(group, topdown=False):
        os.rmdir(directory)


@pytest.mark.root_only
def test_session_gets_a_group_apart_from_the_users_processes(box, delegated):
    """Its group is all that a command would see by mounting cgroupfs in a nested sandbox."""
    script = "read go; exec scratchfs run -q --rm -- sh -c 'unshare -rC true && cat /proc/1/cgroup'"
    process = box.popen(["sh", "-c", script])
    (delegated / "cgroup.procs").write_text(str(process.pid))
    groups = process.communicate("\n", timeout=30)[0]
    assert re.search(rf"0::.*/{delegated.name}/scratchfs-.*/session\n", groups)
    wait_for(lambda: box.dismiss_spares() or not list(delegated.glob("scratchfs-*")))
