"""Killed daemons, full disks, and stores that are damaged or from the future."""

import fcntl
import itertools
import os
import random
import signal
import struct
import subprocess
import time

import pytest
from support import is_running, snapshot, wait_for
from support.sessions import settle
from support.twin import assert_store_is_clean, workload

NO_SPACE = "No space left on device"
LONG = [pytest.mark.long, pytest.mark.timeout(1800)]


def layer_of(box):
    (rows,) = box.store.glob("sessions/*/layer/rows")
    return rows.parent


def start(box):
    """Starts the daemon, and gives its process id."""
    box.cli("start", "-s", "s")
    (session,) = box.json("list")["sessions"]
    return session["pid"]


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_running(pid))


def start_writer(box, first, **options):
    script = workload("durable", "write", first)
    return box.spawn("run", "-q", "-s", "s", "--", "sh", "-c", script, **options)


def assert_durable(box, end):
    assert_store_is_clean(box)
    box.run(workload("durable", "check", end))
    assert box.changes().keys() >= {f"file{number}" for number in range(end)}


@pytest.mark.parametrize("kills", [5, pytest.param(150, marks=LONG)])
def test_a_kill_at_any_moment_keeps_what_was_fsynced(box, kills):
    box.write({"host/file": ""})
    chance, end = random.Random(1), 0
    for _ in range(kills):
        daemon, writer = start(box), start_writer(box, end)
        assert writer.stdout.readline(), writer.stderr.read()
        time.sleep(chance.random() * 0.05)  # chooses the moment, and waits for nothing
        kill(daemon)
        end += 1 + len(writer.stdout.readlines())
        assert writer.wait() != 0
        assert_durable(box, end)


@pytest.mark.parametrize("points", [range(1, 24, 4), pytest.param(range(1, 200), marks=LONG)])
def test_a_kill_at_each_step_of_saving(make_box, points):
    for point in points:
        box = make_box()
        box.write({"host/file": ""})
        writer = start_writer(box, 0, env={"SCRATCHFS_FAULT": f"{point}:0:store."})
        end = len(writer.stdout.readlines())
        assert writer.wait() != 0
        assert_durable(box, end)


def cut_power(mount):
    """Stops the test's own loop filesystem dead, dropping all that it has not written."""
    shutdown, without_flushing = 0x8004587D, 2
    fd = os.open(mount, os.O_RDONLY)
    try:
        assert os.path.ismount(mount) and os.fstat(fd).st_dev != mount.parent.stat().st_dev
        fcntl.ioctl(fd, shutdown, struct.pack("I", without_flushing))
    finally:
        os.close(fd)


@pytest.mark.root_only
@pytest.mark.parametrize("filesystem, cuts", [
    ("ext4", 2), ("xfs", 1), pytest.param("ext4", 40, marks=LONG),
    pytest.param("xfs", 40, marks=LONG)])
def test_a_power_cut_keeps_what_was_fsynced(box, filesystem, cuts):
    mount = box.home / ".local"
    box.mount_image(mount, filesystem, megabytes=1024)
    (image,) = box.top.glob("image*")
    box.env["SCRATCHFS_LINGER"] = "0"
    box.write({"host/file": ""})
    box.become_user()
    subprocess.run(["sync", "-f", mount], check=True)
    chance, end = random.Random(1), 0
    for _ in range(cuts):
        writer = start_writer(box, end)
        assert writer.stdout.readline(), writer.stderr.read()
        time.sleep(chance.random() * 0.1)  # chooses the moment, and waits for nothing
        cut_power(mount)
        end += 1 + len(writer.stdout.readlines())
        writer.wait()
        wait_for(lambda: subprocess.run(["umount", "--no-mtab", mount]).returncode == 0,
                 "the daemon to give up its files")
        box.mount(mount, "-o", "loop", image)
        assert_durable(box, end)


def test_what_was_never_fsynced_is_saved_by_itself(box):
    daemon = start(box)
    writer = box.spawn("run", "-s", "s", "--", "sh", "-c", "echo unsynced >file; read -r _")

    def is_saved():
        """A copy of the store has no daemon, and holds what a kill would leave."""
        if b"file\0" not in (layer_of(box) / "rows/data.mdb").read_bytes():
            return False
        box.exec(["sh", "-c", 'rm -rf scratchfs; cp -a "$0" .', box.store], cwd=box.outside,
                 status=None)
        return box.cli("cat", "-s", "s", "file", env={"XDG_STATE_HOME": box.outside},
                       status=None).stdout == "unsynced\n"

    wait_for(lambda: list(box.store.glob("sessions/s/layer/rows/data.mdb")) and is_saved())
    kill(daemon)
    writer.wait()
    assert box.inside("cat file") == "unsynced\n"


def assert_filling_harms_nothing(box, *flags):
    box.write({"host": "host\n"})
    box.run("echo early >early; seq 100000 >large", *flags)
    for fill in ["cat /dev/zero >fill/one",
                 "head -c 100M /dev/zero | split -b 100k -a 4 - fill/"]:
        result = box.run(f"mkdir fill; if {fill}; then exit 9; fi; sync fill; ls fill | wc -l")
        assert NO_SPACE in result.stderr
        assert box.inside("ls fill | wc -l") == result.stdout
        assert_store_is_clean(box)
        box.run("rm -r fill; head -c 2M /dev/zero >room; rm room")
    assert box.inside("cat early host; wc -l <large").split() == ["early", "host", "100000"]
    assert box.changes() == {"early": "added", "large": "added"}


def test_the_quota_gives_enospc(box):
    assert_filling_harms_nothing(box, "--disk", "4M")
    size, blocks = map(int, box.inside("stat -fc '%S %b' .").split())
    assert size * blocks == 4 << 20


def test_empty_files_count_against_the_quota(box):
    result = box.run("for n in {1..9000}; do : >$n; done", "--disk", "256K", status=1)
    assert NO_SPACE in result.stderr
    assert_store_is_clean(box)


@pytest.mark.root_only
@pytest.mark.parametrize("filesystem", ["tmpfs", "ext4"])
def test_a_full_disk_gives_enospc(box, filesystem):
    if filesystem == "tmpfs":
        box.mount_tmpfs(box.home / ".local", "24m")
    else:
        box.mount_image(box.home / ".local", "ext4", megabytes=32)
    box.become_user()
    assert_filling_harms_nothing(box)


@pytest.mark.root_only
def test_accepted_writes_are_saved_though_another_program_fills_the_disk(box):
    box.mount_tmpfs(box.home / ".local", "24m")
    box.become_user()
    writer = box.spawn("run", "-q", "-s", "s", "--", "sh", "-c",
                       "seq 20000 >accepted; echo written; read -r _; sync accepted")
    assert writer.stdout.readline() == "written\n"
    box.host("! cat /dev/zero >~/.local/hog")
    assert (writer.communicate("\n")[1], writer.returncode) == ("", 0)
    assert box.inside("wc -l <accepted") == "20000\n"


def flip(path, marker):
    """Changes a bit in each place where the marker stands."""
    data = path.read_bytes()
    assert marker in data
    path.write_bytes(data.replace(marker, bytes([marker[0] ^ 1]) + marker[1:]))


def assert_refused(box, words, commands):
    host = snapshot(box.workspace, exact=True)
    for command in commands:
        result = box.cli(command, "-s", "s", *["true"][:command == "run"],
                         status=125 if command == "run" else 1)
        assert words in result.stderr, command
    assert snapshot(box.workspace, exact=True) == host


@pytest.fixture
def layer(box):
    box.write({"edited": "host\n"})
    box.run("echo PRECIOUS >edited; echo fine >intact; echo orphan >nameless; seq 50000 >large")
    assert "clean" in box.cli("fsck", "-s", "s").stdout
    box.cli("stop", "-s", "s")
    return layer_of(box)


def test_damaged_content_is_named_and_the_rest_is_saved(box, layer):
    flip(layer / "pack-1", b"PRECIOUS")
    assert_refused(box, "damaged", ["diff", "commit"])
    assert "PRECIOUS"[1:] not in box.run("cat edited", status=1).stdout

    report = box.json("fsck", "-s", "s", status=1)
    assert [problem["path"] for problem in report["problems"]] == [f"{box.workspace}/edited"]
    report = box.json("fsck", "-s", "s", "--repair")
    assert report["repaired"] and b"RECIOUS" in open(f"{report['backup']}/pack-1", "rb").read()
    assert_store_is_clean(box)
    assert box.changes() == {"intact": "added", "nameless": "added", "large": "added"}
    assert box.inside("cat edited intact") == "host\nfine\n"


def test_a_damaged_row_is_refused_and_its_file_recovered(box, layer):
    flip(layer / "rows/data.mdb", b"nameless")
    assert_refused(box, "fsck", ["status", "diff", "commit", "run"])
    assert "--repair" in box.cli("fsck", "-s", "s", status=1).stdout
    box.cli("fsck", "-s", "s", "--repair")
    assert box.inside("cat /scratchfs-recovered/* edited") == "orphan\nPRECIOUS\n"
    box.cli("commit", "-s", "s")
    assert sorted(os.listdir(box.workspace)) == ["edited", "intact", "large"]


@pytest.mark.parametrize("damage", [
    "truncate -s 9000 rows/data.mdb", "shred -n1 rows/data.mdb", "rm -r rows", "rm file-*",
    "truncate -s 20 pack-1"])
def test_no_damage_crashes_a_command_or_costs_the_session(box, layer, damage):
    box.host(damage, cwd=layer)
    assert_refused(box, "damaged", ["diff", "commit"])
    box.cli("fsck", "-s", "s", status=1)
    box.cli("fsck", "-s", "s", "--repair")
    box.run("echo works >after", "--existing")
    assert box.changes()["after"] == "added"
    assert_store_is_clean(box)


def test_a_running_session_is_checked_but_not_repaired(box, layer):
    start(box)
    assert_store_is_clean(box)
    flip(layer / "pack-1", b"PRECIOUS")
    assert "scratchfs stop" in box.cli("fsck", "-s", "s", "--repair", status=1).stderr


def test_a_newer_format_is_refused_and_left_alone(box, layer):
    (layer / "rows/format").write_text("scratchfs layer 3\n")
    stored = snapshot(layer)
    assert_refused(box, "newer format 3", ["status", "diff", "commit", "run", "fsck"])
    box.cli("fsck", "-s", "s", "--repair", status=1)
    assert snapshot(layer) == stored

    (layer / "rows/format").write_text("scratchfs layer 2\n")
    assert box.inside("cat edited") == "PRECIOUS\n"


def test_a_damaged_policy_is_restored(box):
    (box.home / "private").mkdir()
    (box.home / "private/key").write_text("key\n")
    box.run("echo work >f", "--hide", box.home / "private")
    settle(box)
    flip(box.store / "sessions/s/policy", b"private")
    assert_refused(box, "fsck --repair", ["status", "commit", "run"])
    assert "policy" in box.cli("fsck", "-s", "s", status=1).stdout

    box.cli("fsck", "-s", "s", "--repair")
    assert box.run("cat f ~/private/key", status=1).stdout == "work\n"
    assert_store_is_clean(box)


def crash_with_a_log(box):
    """Leaves `f` at 3, and three records that say so. The kill comes before any checkpoint."""
    script = "for n in 0 1 2 3 4; do echo NUMBER$n >f; sync f; done"

    def crash():
        """On a slow machine the periodic checkpoint can come in between."""
        box.cli("discard", "--purge", "-s", "s", status=None)
        box.run(script, env={"SCRATCHFS_FAULT": "4:0:store.log", "SCRATCHFS_LINGER": "0"},
                status=None)
        wait_for(lambda: not box.pids())  # any command would replay the log
        return (layer_of(box) / "pack-1").read_bytes().count(b"NUMBER") == 1

    wait_for(crash, "a crash with no checkpoint before it")
    return layer_of(box) / "intents-1"


def test_a_repair_first_replays_the_log(box):
    assert b"NUMBER3" in crash_with_a_log(box).read_bytes()
    assert box.json("fsck", "-s", "s", "--repair")["clean"]
    assert box.inside("cat f") == "NUMBER3\n"


def test_a_damaged_log_is_not_taken_for_a_short_one(box):
    flip(crash_with_a_log(box), b"NUMBER2")
    assert_refused(box, "fsck", ["status", "commit", "run"])
    assert "crash" in box.cli("fsck", "-s", "s", status=1).stdout
    box.cli("fsck", "-s", "s", "--repair")
    assert box.inside("cat f") == "NUMBER0\n"


@pytest.mark.parametrize("places", [1, pytest.param(25, marks=LONG)])
def test_no_changed_byte_of_a_layer_reaches_the_host(box, places):
    box.run("seq 60000 >large; echo small >small; ln -s small link")
    box.run("echo more >>large")
    settle(box)
    expected = box.cli("diff", "-s", "s").stdout
    settle(box)
    chance, found = random.Random(1), set()
    for path in sorted(path for path in layer_of(box).rglob("*") if path.is_file()):
        good = path.read_bytes()
        for at in chance.sample(range(len(good)), min(places, len(good))):
            path.write_bytes(good[:at] + bytes([good[at] ^ 4]) + good[at + 1:])
            diff = box.cli("diff", "-s", "s", status=None)
            if diff.returncode == 0:
                assert diff.stdout == expected, (path, at)
            else:
                found.add(path.name)
                assert_refused(box, "", ["commit", "fsck"])
            settle(box)
            path.write_bytes(good)
    assert "file-1" in found


def test_an_fsync_costs_one_sync(box):
    trace = box.outside / "trace"
    box.run("echo >first")
    settle(box)
    box.wrapper = ["strace", "-fqq", "--seccomp-bpf", "-e", "trace=fsync,fdatasync", "-y", "-o",
                   trace]
    box.run("for n in {1..100}; do echo $n >new; mv new f; sync f; done",
            env={"ASAN_OPTIONS": "detect_leaks=0"})
    box.wrapper = []
    assert 100 <= trace.read_text().count(f"<{box.store}") < 130


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_kill_during_a_huge_amendment_leaves_all_or_nothing(box):
    box.env["SCRATCHFS_LINGER"] = "0"
    box.run("mkdir d; cd d; seq 20000 | xargs touch; echo kept >../kept")
    for nth in itertools.count(1):
        box.cli("discard", "-s", "s", "d", status=None,
                env={"SCRATCHFS_FAULT": f"{nth}:0:store.commit"})
        assert_store_is_clean(box)
        count = len(box.changes())
        assert count in (1, 20002)
        if count == 1:
            break
    assert nth > 5, "it was not written in parts"
    box.cli("undiscard", "-s", "s")
    assert len(box.changes()) == 20002
    assert_store_is_clean(box)
