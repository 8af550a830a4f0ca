"""What the kernel knows of other processes: their descendants, processor time and memory."""

import contextlib
import re
import time
from collections import defaultdict
from pathlib import Path

from model import KIB


def family(pid: int) -> dict[int, str]:
    """The names of a process and its descendants, by id."""
    names: dict[int, str] = {}
    children: dict[int, list[int]] = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name, _, rest = (path / "stat").read_text(errors="replace").rpartition(")")
            names[int(path.name)] = name.partition("(")[2]
            children[int(rest.split()[1])].append(int(path.name))
    members = [pid]
    for member in members:
        members += children[member]
    return {member: names[member] for member in members}


def cpu_seconds(pid: int) -> float:
    """Counts the threads that have ended too. The clock is that of clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)


def _status_bytes(pid: int, fields: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(rf"^(?:{fields}):\s*(\d+)", status, re.M))) * KIB


def own_bytes(pid: int) -> int:
    """Resident memory, less the mapped files that the kernel can take back."""
    return _status_bytes(pid, "RssAnon|RssShmem")


def peak_bytes(pid: int) -> int:
    """The most that has been resident, mapped files included."""
    return _status_bytes(pid, "VmHWM")
