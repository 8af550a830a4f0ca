"""Waiting for a condition, in place of sleeping."""

import os
import select
import time
from pathlib import Path


def wait_for(condition, what="the condition", timeout=60):
    """Calls `condition` until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
    return value


def is_running(pid):
    """Whether any thread of the process is left. The first may end long before the others."""
    try:
        pidfd = os.pidfd_open(pid)
    except ProcessLookupError:
        return False
    try:
        return not select.select([pidfd], [], [], 0)[0]
    finally:
        os.close(pidfd)


def is_stopped(pid):
    """Whether a signal has stopped every thread of the process."""
    try:
        return all((task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
                   for task in Path(f"/proc/{pid}/task").iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return False
