"""Hosts with other filesystems mounted in the workspace, and with few descriptors to spare."""

import pytest
from support.twin import Twin, assert_store_is_clean, workload

BEFORE = "cd mount; mkdir dir; seq 50000 >dir/large; echo 1 >small; ln small link; touch gone"
WORK = """cd mount; echo 2 >>link; echo end >>dir/large; mv dir moved; rm gone; mkdir new
          cat small; tail -n 2 moved/large"""
WORDS = ["1", "2", "50000", "end"]


def mount_bind(box, target):
    source = box.top / f"source-{target.parent.name}"
    source.mkdir()
    box.mount(target, "--bind", source)


def mount_fuse(box, target):
    source = box.top / f"source-{target.parent.name}"
    source.mkdir()
    box.mount(target, "-t", "fuse.bindfs", "-o", "attr_timeout=0", source)


def mount_nested(box, target):
    box.mount_tmpfs(target)
    box.mount_tmpfs(target / "inner")
    (target / "inner/file").write_text("inner")


MOUNTS = {
    "tmpfs": lambda box, target: box.mount_tmpfs(target),
    "xfs": lambda box, target: box.mount_image(target, "xfs"),
    "bind": mount_bind,
    "fuse": mount_fuse,
    "nested": mount_nested,
}


@pytest.mark.root_only
@pytest.mark.parametrize("kind", MOUNTS)
def test_a_mount_in_the_workspace(box, kind):
    MOUNTS[kind](box, box.workspace / "mount")
    (box.outside / "mount").mkdir()
    if kind == "nested":
        (box.outside / "mount/inner").mkdir()
        (box.outside / "mount/inner/file").write_text("inner")
    box.become_user()
    assert Twin(box).check(BEFORE, WORK) == WORDS


@pytest.mark.root_only
def test_inode_numbers_stay_apart_across_filesystems(box):
    for name in ("one", "two"):
        box.mount_tmpfs(box.workspace / name)
    box.write({"one/file": "1", "two/file": "2"})
    box.become_user()
    assert len(set(box.host("stat -c %i */file").split())) == 1

    inodes = box.inside("echo x >>two/file; stat -c %i one two */file").split()
    assert len(set(inodes)) == 4
    assert box.inside("stat -c %i two/file one/file").split() == inodes[:1:-1]
    assert box.inside("cat */file") == "12x\n"


@pytest.mark.root_only
def test_a_file_moves_between_filesystems(box):
    box.mount_tmpfs(box.workspace / "mount")
    box.become_user()
    assert Twin(box).check("mkdir -p mount/in out; echo 1 >mount/in/f; echo 2 >out/g",
                           "mv mount/in .; mv out mount", "cat in/f mount/out/g") == ["1", "2"]


@pytest.mark.root_only
def test_a_read_only_mount_is_writable_inside_and_stops_the_commit(box):
    box.mount_tmpfs(box.workspace / "mount")
    box.become_user()
    box.host(BEFORE)
    box.mount(box.workspace / "mount", "-o", "remount,ro")
    assert box.inside(f"touch beside; {WORK}").split() == WORDS

    refused = box.cli("commit", "-s", "s", status=None)
    assert refused.returncode in (1, 3) and "mount" in refused.stderr + refused.stdout
    assert not (box.workspace / "beside").exists()

    box.mount(box.workspace / "mount", "-o", "remount,rw")
    box.cli("commit", "-s", "s")
    assert box.host("cat mount/small") == "1\n2\n"


@pytest.mark.root_only
@pytest.mark.parametrize("kind", ["tmpfs", "xfs"])
def test_the_store_on_another_filesystem(box, kind):
    MOUNTS[kind](box, box.home / ".local")
    box.become_user()
    twin = Twin(box)
    twin.on_host(workload("model", "host", 200))
    twin.assert_same_output(workload("model", kind, 400))
    twin.assert_commit_gives_the_twin()


def test_a_daemon_with_1024_descriptors(box):
    """Each of 1,100 directories has a file open in it, all at once."""
    box.write({f"{number}/file": "x" for number in range(1100)})
    box.wrapper = ["prlimit", "--nofile=1024:1024"]
    box.write({"hold.py": """if True:
        import os, sys
        files = [open(f"{n}/file", "r+b", 0) for n in range(int(sys.argv[1]), 1100, 2)]
        for file in files:
            assert file.read() == b"x"
            file.write(b"y")
        open("meet", "rw"[int(sys.argv[1])]).close()
        """})
    box.run("mkfifo meet; python3 -S hold.py 0 & other=$!; python3 -S hold.py 1; wait $other")
    assert box.inside("cat */file | wc -c") == "2200\n"
    assert_store_is_clean(box)
