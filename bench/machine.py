"""The machine under the benchmark: describing it, warming its memory, and giving up root."""

import ctypes
import mmap
import os
import platform
import pwd
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from model import GIB, KIB, MIB

BUSY_SHARE = 0.25
BLOCK_BYTES = 2 * MIB
FEED_SECONDS, LEAD_BYTES = 0.02, 256 * MIB  # the lead outlasts a wait at 10 GB/s
XFS_BYTES = 4 * GIB  # sparse; room for the large file and a copy
CLONE_NEWNS = 0x20000


def describe(cache: Path, peer: str) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kind = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", cache], text=True).split()[-1]
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()},"
            f" Linux {platform.release().partition('-')[0]}, {kind}{_version_of(peer)}")


def _version_of(peer: str) -> str:
    with suppress(OSError):
        text = subprocess.run([peer, "--version"], capture_output=True, text=True, check=False)
        if version := re.search(r"fuse-overlayfs: version (\S+)", text.stdout):
            return f", with fuse-overlayfs {version[1]}"
    return ""


def busy_share(seconds: float = 0.5) -> float:
    """How much of the processors' time goes to others while we do nothing."""
    def ticks() -> tuple[int, int]:
        fields = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
        return sum(fields), fields[3] + fields[4]

    total, idle = ticks()
    time.sleep(seconds)
    total_after, idle_after = ticks()
    return 1 - (idle_after - idle) / max(total_after - total, 1)


def await_quiet(seconds: float) -> bool:
    """False if other programs were still busy when the time was up."""
    deadline = time.monotonic() + seconds
    while busy_share() > BUSY_SHARE:
        if time.monotonic() > deadline:
            return False
    return True


def _memory_bytes(*fields: str) -> int:
    sizes = dict(re.findall(r"(\S+):\s*(\d+)", Path("/proc/meminfo").read_text()))
    return sum(int(sizes[field]) for field in fields) * KIB


def memory_in_use() -> dict[str, int]:
    """Of the whole machine. The kernel can take its cache back."""
    return {"its own": _memory_bytes("AnonPages", "SUnreclaim", "KernelStack", "PageTables"),
            "kernel cache": _memory_bytes("Cached", "SReclaimable")}


def _free_bytes() -> int:
    return os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE


def _feed(reserve: mmap.mmap, done: threading.Event) -> None:
    """Frees the reserve as fast as others take memory, keeping a little ahead of them."""
    level, freed = _free_bytes() + LEAD_BYTES, 0
    while freed < len(reserve):
        size = min((level - _free_bytes()) // BLOCK_BYTES * BLOCK_BYTES, len(reserve) - freed)
        if size > 0:
            reserve.madvise(mmap.MADV_DONTNEED, freed, size)
            freed += size
        if done.wait(FEED_SECONDS):
            return


@contextmanager
def warm_memory(size: int) -> Iterator[None]:
    """Sees to it that the next `size` bytes that the kernel gives out have just been in use.

    A virtual machine can be many times slower on the first touch of a page, and can hand free
    pages back to its host within two seconds. Touching and freeing memory beforehand would then
    help only the fastest contender. So it is touched, held, and freed just ahead of the need.
    """
    size = max(min(size, _memory_bytes("MemAvailable") // 3) // BLOCK_BYTES, 1) * BLOCK_BYTES
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as reserve:
        with suppress(OSError):  # whole blocks are quicker to free, and serve any size of folio
            reserve.madvise(mmap.MADV_HUGEPAGE)
        reserve[::mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)
        done = threading.Event()
        feeder = threading.Thread(target=_feed, args=(reserve, done))
        feeder.start()
        try:
            yield
        finally:
            done.set()
            feeder.join()


def mount_xfs(cache: Path, user: pwd.struct_passwd) -> Path | None:
    """For root. The mount, its loop device and its image go when the last of our processes does."""
    target = cache / "xfs"
    target.mkdir(exist_ok=True)
    try:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
            raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        with tempfile.NamedTemporaryFile(dir=cache) as image:
            image.truncate(XFS_BYTES)
            subprocess.run(["/sbin/mkfs.xfs", "-q", "-m", "reflink=1", image.name], check=True)
            subprocess.run(["mount", "--no-mtab", "-o", "loop", image.name, target], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"bench: going without XFS: {error}", file=sys.stderr)
        return None
    os.chown(target, user.pw_uid, user.pw_gid)
    return target


def become(user: pwd.struct_passwd) -> None:
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
