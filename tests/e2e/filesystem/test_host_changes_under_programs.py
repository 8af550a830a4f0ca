"""Files in use outlive their names on the host, and writes that raise no event still show."""

import contextlib
import mmap
import os
from pathlib import Path

import pytest
from support import wait_for
from support.insider import Insider
from support.sessions import daemon_pid

MAPPER = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
fd = os.open("d/mapped", os.O_RDONLY)
start = libc.mmap(None, 4 << 20, 1, 1, fd, 0)
os.close(fd)
print("mapped", flush=True)
sys.stdin.readline()
print(ctypes.string_at(start + (4 << 20) - 4, 4).decode())
"""


def open_in_daemon(box, under):
    paths = set()
    for link in Path(f"/proc/{daemon_pid(box)}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            paths.add(os.readlink(link))
    return {path.removeprefix(f"{under}/") for path in paths if path.startswith(f"{under}/")}


@pytest.mark.parametrize("edit", ["echo new >t; mv t d/mapped; echo new >t; mv t d/open",
                                  "rm -r d", "mv d e"])
def test_a_file_in_use_stays_readable(box, edit):
    box.write({"d/mapped": "m" * (4 << 20), "d/open": "old\n", "mapper.py": MAPPER,
               **{f"many/{i}": "x" for i in range(300)}})
    inside = Insider(box)
    assert inside("exec 3<d/open; coproc M { python3 mapper.py; }; exec 4<&${M[0]};"
                  "head -1 <&4") == "mapped\n"
    wait_for(lambda: {"d/mapped", "d/open"} <= open_in_daemon(box, box.workspace))
    inside("cat many/* >/dev/null")  # more than the cache of descriptors holds
    box.host(edit)
    wait_for(lambda: inside("stat -c %s d/open") != "4\n" or inside("cat d/open") == "new\n")
    assert inside("echo >&${M[1]}; head -1 <&4; cat <&3") == "mmmm\nold\n"


def test_a_file_that_the_host_keeps_replacing_is_readable_once_it_is_open(box):
    box.env["SCRATCHFS_WARM"] = "0"  # a listing would spare the kernel its lookup
    inside = Insider(box)
    for name in "abcdef":
        box.write({name: "old\n"})
        inside(f"exec 3<{name}")
        box.host(f"echo new >t; mv t {name}")
        assert inside("cat <&3") == "old\n"


@pytest.mark.long
def test_a_file_is_let_go_after_its_last_use(box):
    box.write({"f": "old\n"})
    inside = Insider(box)
    inside("exec 3<f")
    wait_for(lambda: "f" in open_in_daemon(box, box.workspace))
    inside("exec 3<&-")
    wait_for(lambda: not open_in_daemon(box, box.workspace))


def test_each_write_through_a_mapping_shows_by_the_next_command(box):
    box.write({"f": "0"})
    box.cli("start", "-s", "s")
    assert box.inside("cat f") == "0"
    with open(box.workspace / "f", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        for text in "123":  # only the first moves the file's time
            mapping[:] = text.encode()
            assert box.inside("cat f") == text
        mapping[:] = b"4"
    assert box.inside("cat f") == "4"
    assert box.changes() == {}


@pytest.mark.parametrize("first_use", ["cat f", "ls -l"])
def test_a_write_through_a_distant_link_shows_by_the_next_command(box, first_use):
    box.write({"f": "one\n"})
    box.host("mkdir -p ../far/away")
    box.cli("start", "-s", "s")
    box.run(first_use)
    box.host("ln f ../far/away/g; echo two >>../far/away/g; rm ../far/away/g")
    assert box.inside("stat -c %s f; cat f") == "8\none\ntwo\n"


def test_silent_writes_show_in_a_large_tree(box):
    box.write({**{f"d{i % 20}/{i}": "" for i in range(1600)}, "young": "", "old": "", "d0/two": ""})
    box.host("mkdir -p ../far/away; ln d0/two ../far/away; touch -d @5 old d*/*")
    inside = Insider(box)
    inside("ls -lR")
    box.host("ln young old ../far/away; echo 1 | tee -a ../far/away/*")
    assert box.inside("stat -c %s young d0/two") == "2\n2\n"
    wait_for(lambda: inside("stat -c %s old") == "2\n")


@pytest.mark.parametrize("script, conflicts", [
    ("echo three >>f", False),
    ("echo three >>f; cat f; sed -i s/one/ONE/ f", False),
    ("echo three >>f; echo stale >f", True),
    ("echo three >>f; rm f", True),
    ("echo stale >f", True),
])
def test_only_an_append_may_follow_an_unread_host_edit(box, script, conflicts):
    box.write({"f": "one\n"})
    box.run("cat f")
    box.host("echo two >>f")
    for command in script.split("; "):
        box.run(command)
    box.cli("commit", "-s", "s", status=3 if conflicts else 0)
    assert box.host("cat f").lower() == ("one\ntwo\n" if conflicts else "one\ntwo\nthree\n")


@pytest.mark.root_only
def test_the_host_can_unmount_what_the_last_command_read(box):
    box.mount_tmpfs(box.outside)
    (box.outside / "f").write_text("read\n")
    inside = Insider(box)
    assert inside(f"exec 3<{box.outside}/f; cat <&3") == "read\n"
    assert open_in_daemon(box, box.outside) == {"f"}
    inside.shell.communicate()
    wait_for(lambda: box.exec(["umount", box.outside], status=None).returncode == 0, timeout=4)
    assert box.inside(f"ls {box.outside}") == ""


def test_a_lingering_session_catches_up_with_all_that_the_host_did(box):
    box.write({"f": "one\n", "busy/a": "", "busy/b": "", "gone": ""})
    assert box.inside("ls -l busy >/dev/null; cat f gone") == "one\n"
    for i in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
        os.utime(box.workspace / "busy" / "ab"[i % 2])
    box.host("echo two >f; rm gone; touch new")
    assert box.inside("cat f; ls") == "two\nbusy\nf\nnew\n"
