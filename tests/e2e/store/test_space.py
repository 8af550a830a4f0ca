"""What a layer takes on the disk, and what still works when the disk is full."""

import os

import pytest
from support.sessions import settle
from support.twin import assert_store_is_clean

MIB = 1 << 20


def stored_bytes(box):
    """Counts a file that forks share once."""
    settle(box)
    return int(box.exec(["du", "-sB1", box.store]).stdout.split()[0])


def free_bytes(path):
    os.sync()
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize


def test_appending_looking_and_forking_copy_no_file(box):
    box.run("head -c 20M /dev/urandom >log")
    for number in range(5):
        box.run(f"echo {number} >>log")
        box.cli("status", "-s", "s")
    box.cli("fork", "-s", "s", "other")
    box.run("printf X | dd of=log bs=1 seek=5M conv=notrunc status=none", session="other")
    assert 20 * MIB < stored_bytes(box) < 21 * MIB

    expected = box.inside("sha256sum <log")
    assert box.inside("sha256sum <log", session="other") != expected
    box.cli("commit", "-s", "s")
    assert box.host("sha256sum <log") == expected
    assert box.host("tail -c 10 log").split() == list("01234")


@pytest.mark.root_only
def test_appending_to_a_huge_host_file_takes_no_room_where_there_are_reflinks(box):
    box.mount_image(box.home, "xfs", megabytes=600)
    box.workspace.mkdir()
    box.become_user()
    box.host("yes | head -c 200000005 >huge")
    before = free_bytes(box.home)
    box.run("echo one >>huge")
    box.run("echo two >>huge")
    assert_store_is_clean(box)
    box.cli("commit", "-s", "s")
    settle(box)
    assert before - free_bytes(box.home) < 20 * MIB
    box.host("(yes | head -c 200000005; echo one; echo two) | cmp - huge")


@pytest.mark.root_only
def test_a_session_leaves_the_host_some_room(box):
    box.mount_tmpfs(box.home / ".local", "100m")
    box.become_user()
    box.cli("start", "-s", "s")
    assert "No space" in box.run("cat /dev/zero >fill", status=1).stderr
    assert 4.5 * MIB < free_bytes(box.home / ".local") < 8 * MIB


@pytest.mark.root_only
@pytest.mark.parametrize("filesystem", ["tmpfs", "ext4"])
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_session_is_read_and_freed_on_a_full_disk(box, filesystem, ending):
    if filesystem == "tmpfs":
        box.mount_tmpfs(box.home / ".local", "24m")
    else:
        box.mount_image(box.home / ".local", "ext4", megabytes=32)
    box.become_user()
    box.cli("start", "-s", "s")
    box.run("seq 100000 >large; sync large; echo last >>large; echo small >small; sync small")
    if ending == "kill":
        box.exec(["kill", "-KILL", box.json("stats", "-s", "s")["pid"]])
    else:
        box.cli("stop", "-s", "s")
    settle(box)

    fill = "! cat /dev/zero >>~/.local/hog 2>/dev/null"
    for command in (["list"], ["status", "-s", "s"], ["diff", "-s", "s"], ["fsck", "-s", "s"],
                    ["stop", "-s", "s"], ["gc"]):
        box.host(fill)
        box.cli(*command)
    box.host(fill)
    assert box.cli("cat", "-s", "s", "large").stdout.endswith("100000\nlast\n")
    box.cli("discard", "--purge", "-s", "s")
    assert not list(box.store.glob("sessions/*"))
