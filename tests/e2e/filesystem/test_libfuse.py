"""What depends on libfuse's version. `./dev test-libfuse` runs these against a recent one."""

import os
import re

import pytest

from support import SCRATCHFS

TMPFILE = """python3 - <<'END'
import errno, os

def create(flags=0):
    fd = os.open(".", os.O_TMPFILE | os.O_RDWR | flags, 0o666)
    os.write(fd, b"text" * 100_000)
    return fd

def link(fd, name):
    try:
        os.link(f"/proc/self/fd/{fd}", name, src_dir_fd=fd, follow_symlinks=True)
    except OSError as error:
        return errno.errorcode[error.errno]

os.umask(0o027)
try:
    kept, dropped, unlinkable = create(), create(), create(os.O_EXCL)
except OSError as error:
    print(errno.errorcode[error.errno])
    raise SystemExit
os.fsync(kept)
print(os.listdir(), os.fstat(kept).st_nlink, oct(os.fstat(kept).st_mode), os.pread(dropped, 4, 4))
print(link(kept, "old"), link(kept, "new"), link(unlinkable, "never"), os.fstat(kept).st_nlink)
os.write(kept, b"end")
END"""


def has_tmpfile(box):
    """libfuse 3.17 changed the library's name."""
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return kernel >= (6, 1) and "libfuse3.so.3]" not in box.host(f"readelf -d {SCRATCHFS}")


@pytest.mark.parametrize("flags", [[], ["--protect", "other"]], ids=["opens unseen", "opens seen"])
def test_a_nameless_file_is_as_on_the_host_or_refused_cleanly(box, flags):
    box.write({"old": ""})
    output = box.inside(TMPFILE, *flags)
    if has_tmpfile(box):
        assert output == "['old'] 0 0o100640 b'text'\nEEXIST None ENOENT 1\n"
        assert box.changes() == {"new": "added"}
        box.cli("commit")
        assert (box.workspace / "new").read_text() == "text" * 100_000 + "end"
        assert (box.workspace / "new").stat().st_mode == 0o100640
    else:
        assert output == "ENOTSUP\n"
    assert box.changes() == {}
    box.cli("fsck")


def test_no_nameless_file_is_made_where_it_could_never_be_linked(box):
    """Programs fall back to a named file if the open fails, but not if the link does."""
    for name in ("routed", "protected", "layer"):
        (box.outside / name).mkdir()
    output = box.inside(
        f"for dir in {box.outside}/{{routed,protected,layer}}; do cd $dir; {TMPFILE}\ndone",
        "--write", box.outside / "routed", "--hide", box.outside / "routed/secret",
        "--protect", box.outside / "protected").splitlines()
    assert output[:2] == ["ENOTSUP"] * 2
    assert output[2].startswith("[] 0" if has_tmpfile(box) else "ENOTSUP")


def test_asking_for_a_birth_time_gets_an_answer(box):
    """It makes the kernel send STATX, as Node.js does with every stat()."""
    assert box.inside("echo text >file; stat -c '%w %s' file") == "- 5\n"
    box.cli("mount", box.outside)
    try:
        assert box.host(f"stat -c '%w %s' {box.outside}/file") == "- 5\n"
    finally:
        box.cli("unmount", box.outside)


def test_writes_ask_for_no_attributes(box):
    """That takes a flag in the answer to INIT, which not every libfuse can set."""
    box.cli("start", "-s", "s")
    box.run("dd if=/dev/zero of=file bs=1 count=500 status=none")
    requests = box.json("stats")["requests"]
    assert requests["write"]["count"] >= 500
    assert requests.get("getxattr", {"count": 0})["count"] < 250
