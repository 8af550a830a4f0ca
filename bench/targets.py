"""What scratchfs should achieve, and whether it did."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

import steps
from growth import REVIEW
from model import MIB, Unit
from results import Figure, Results
from short import STARTERS

STARVED_SECONDS = 0.1  # a wait that a person would notice
NO_GROWTH = 1.2  # leaves room for noise
PEER, PEER_IS_SLOW, SHARE_OF_PEER = "fuse-overlayfs", 2, 0.5

BUILD, NPM = "make -j2 mm/", "npm ci, 22,000 files"
APPEND = "append a byte to a 1 GiB host file"


@dataclass(frozen=True)
class Target:
    work: str
    limit: float  # a multiple of `against`, or without that an amount in `unit`
    against: str | None = "native"
    contender: str = "scratchfs"
    against_work: str | None = None  # if it is not the same
    unit: Unit = "share"
    against_name: str | None = None  # for the reader, with `against_work`
    share_of_peer: float | None = SHARE_OF_PEER  # wherever the peer is slow


TARGETS = [
    Target(BUILD, 1.07),
    Target(NPM, 1.2, share_of_peer=None),
    *(Target(work, 1.1, "scratchfs", variant)
      for work in (BUILD, NPM) for variant in ("--protect", "direct")),
    *(Target(work, 1.03, "no steps", share_of_peer=None) for work in (BUILD, NPM)),
    *(Target(f"{name}, its own run", 1.3, share_of_peer=None) for name in (*STARTERS, "rg")),
    *(Target(f"{name}, a new session", 1.6, share_of_peer=None) for name in STARTERS),
    Target("200 short commands, a run each", 1.25, share_of_peer=None),
    Target("300 SQLite transactions", 1.5),
    Target("dpkg -i, 500 files", 1.5),
    Target("initdb", 1.5),
    Target("git status, again", 1.15),
    Target("git status, first, 5 s after start", 1.5),
    Target("git status, first, at once", 6),
    Target("grep -r, first", 4.5),
    Target("grep -r, third", 1.15),
    Target("unpack 28,000 entries", 2.8),
    Target("two unpacks at once", 4.5),
    Target("delete what was unpacked", 1.5),
    Target("delete a host tree of 33,000 entries", 0.6, "overlayfs"),
    # Here the kernel's own work sets the floor.
    Target("write 1 GiB", 1, PEER),
    Target("read 1 GiB, first", 1, PEER),
    Target("read 1 GiB, cached", 1.8),
    Target("write 128 MiB, 4 KiB at a time", 1, PEER),
    Target(APPEND, 1.2, "overlayfs", share_of_peer=1),
    Target("the same append on XFS", 0.05, "scratchfs", against_work=APPEND,
           against_name="without reflinks", share_of_peer=1),
    Target("unshared data in the store after it", MIB, None, unit="bytes"),
    Target("run -- true, new session", 3, "bwrap"),
    Target("run -- true, joining", 1, "bwrap"),
    Target("unpack beside two busy processes", 3.5),
    Target("worst lookup during a busy unpack", STARVED_SECONDS, None, unit="seconds"),
    Target("longest request in the daemon meanwhile", STARVED_SECONDS, None, unit="seconds"),
    Target("start in a workspace of 0 or 78,000 files", NO_GROWTH, "small", "large"),
    Target("resume a layer of 1 or 28,000 entries", NO_GROWTH, "small", "large"),
    Target("peak memory, of the allowance", 1, None),
    *(Target(f"peak memory of {name} with 100,000 new files, of the allowance", 1, None)
      for name in (*REVIEW, "the daemon")),
    *(Target(f"{name}, for each new file", 1.5, "100,000", "a million") for name in REVIEW),
    Target("memory kept once the kernel forgets", 0.25, None),
    Target("processor time in 3 idle seconds", 0.001, None, unit="seconds"),
    Target("time for each host file", 1.5, "usual size", "ten times"),
    Target("memory for each host file", 1.5, "usual size", "ten times"),
    Target("time for each new file", 1.5, "usual size", "ten times"),
    Target("memory for each new file", 1.5, "usual size", "ten times"),
    Target("peak memory with both, of the allowance", 1, None, "usual size"),
    Target("peak memory with both, of the allowance", 1, None, "ten times"),
    Target("status after one edit", 1, "git status"),
    Target("start on a base of its own", 0.2, "git worktree add"),
    Target("commit the unpacked archive", 2, "cp -a, sync"),
    Target("snapshot, 256 files", 2, "1 MiB", "1 GiB"),
    Target("fork, 256 files", 2, "1 MiB", "1 GiB"),
    Target("look up 10,000 files", 1.1, "fresh", "1,000 snapshots"),
    Target("write 10,000 files", 1.1, "fresh", "1,000 snapshots"),
    Target(steps.LAST, NO_GROWTH, "scratchfs", against_work=steps.FIRST,
           against_name="the first 1,000"),
    Target("processor time of the busiest in 3 idle seconds", 0.001, None, unit="seconds"),
    Target("download 2 GiB", 2, "loopback"),
    Target("a request with a secret", 0.005, None, unit="seconds"),
    Target("download 1 GiB with a secret", 2, "loopback"),
]


@dataclass(frozen=True)
class Verdict:
    target: Target
    measured: float | None

    @property
    def outcome(self) -> Literal["met", "missed", "not measured"]:
        if self.measured is None:
            return "not measured"
        return "met" if self.measured <= self.target.limit else "missed"

    def as_json(self) -> dict[str, object]:
        return {**asdict(self.target), "measured": self.measured, "outcome": self.outcome}


def _judge(target: Target, rows: dict[str, dict[str, Figure]]) -> Verdict:
    figure = rows.get(target.work, {}).get(target.contender)
    if not figure or not target.against:
        return Verdict(target, figure.median if figure else None)
    other = rows.get(target.against_work or target.work, {}).get(target.against)
    return Verdict(target, figure.median / other.median if other and other.median > 0 else None)


def judge(results: Results) -> Iterator[Verdict]:
    """Wherever the peer takes over twice native's time, being twice as fast is a target too."""
    rows = results.rows()
    for target in TARGETS:
        yield _judge(target, rows)
        row = rows.get(target.work, {})
        if (target.share_of_peer and target.against not in (None, PEER) and "native" in row
                and target.contender == "scratchfs"
                and (PEER not in row or row[PEER].median > PEER_IS_SLOW * row["native"].median)):
            yield _judge(Target(target.work, target.share_of_peer, PEER), rows)
