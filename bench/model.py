"""What a benchmark is made of."""

import os
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# The scale of --quick. Anything smaller shows only that the workloads run, so it waits for nothing.
QUICK_SCALE = 0.1

Unit = Literal["seconds", "bytes", "share"]


class BenchError(Exception):
    """A command failed or gave a wrong result, so there is no figure to report."""


@dataclass(frozen=True)
class Sample:
    value: float
    result: str | None  # what the work produced; None for a reading taken beside checked work
    unit: Unit = "seconds"
    cpu_seconds: float | None = None  # of the command and the filesystem's server together
    peak_bytes: int | None = None  # of the server so far, or of the command if there is none
    requests: dict[str, int] | None = None  # by kind
    operations: int = 1  # the files or calls among which the requests are shared


# Does a workload once, and gives a sample for each of its rows.
Trial = Callable[[], dict[str, Sample]]

# By contender. The first is the baseline: the others must produce its results.
Trials = dict[str, Trial]


@dataclass(frozen=True)
class Bench:
    scratchfs: Path
    cache: Path  # keeps inputs between runs
    source: Path  # an archive of Linux
    scratch: Path  # one workload's own directory, beside the inputs; it holds the store
    xfs: Path | None  # a directory on XFS with reflinks
    contenders: tuple[str, ...]  # where filesystems are compared
    scale: float = 1
    settings: Mapping[str, str] = field(default_factory=dict)  # added to the environment

    @property
    def store(self) -> Path:
        return self.scratch / "state/scratchfs"

    @property
    def env(self) -> dict[str, str]:
        """Holds none of the user's settings, so every program has its defaults."""
        return {"HOME": str(self.scratch), "LC_ALL": "C",
                "PATH": f"{os.defpath}:/usr/local/bin:/usr/sbin:/sbin", **self.settings,
                "XDG_STATE_HOME": str(self.store.parent),
                "XDG_CONFIG_HOME": str(self.scratch / "config")}

    @property
    def is_trivial(self) -> bool:
        return self.scale < QUICK_SCALE

    def scaled(self, full_size: int, least: int = 1) -> int:
        return max(round(full_size * self.scale), least)

    def directory(self, name: str) -> Path:
        path = self.scratch / name
        path.mkdir(exist_ok=True)
        return path

    def call(self, *argv: str | Path, cwd: Path | None = None) -> str:
        try:
            process = subprocess.run(argv, cwd=cwd or self.directory("project"), env=self.env,
                                     check=False, stdin=subprocess.DEVNULL, capture_output=True,
                                     text=True, errors="replace")
        except FileNotFoundError as error:
            raise BenchError(f"{error.filename} is missing") from error
        if process.returncode != 0:
            raise BenchError(f"{' '.join(map(str, argv))[:300]} failed:\n{process.stderr}")
        return process.stdout

    def purge(self, session: str) -> None:
        self.call(self.scratchfs, "discard", "-q", "--purge", "-s", session)

    def settle(self) -> None:
        """Keeps the writing back of earlier work out of the next figure."""
        if not self.is_trivial:
            os.sync()


@dataclass(frozen=True)
class Workload:
    trials: Callable[[Bench], Trials]
    rounds: int = 3  # at least
    fewer_rounds: Mapping[str, int] = field(default_factory=dict)  # for slow contenders
    rehearse: bool = True  # the baseline first runs once untimed, to fill the host's caches
    fresh_bytes: int = 256 * MIB  # the memory that a trial takes from the system, at full size


def require(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise BenchError(f"{what} gave {found!r:.300}, not {expected!r:.300}")


def remove(*paths: Path) -> None:
    """Mends modes if it must: overlayfs leaves a directory that its owner cannot enter."""
    command: list[str | Path] = ["rm", "-rf", "--one-file-system", "--", *paths]
    if subprocess.run(command, check=False, stderr=subprocess.DEVNULL).returncode != 0:
        subprocess.run(["chmod", "-Rf", "u+rwX", "--", *paths], check=False)
        subprocess.run(command, check=True)


def in_namespaces(flags: list[str], setup: str, argv: list[str]) -> list[str]:
    """A command that runs `setup` as a new user namespace's root, then `argv` under our own ids.

    Under other ids, git would find every owner in its index changed.
    """
    return ["unshare", "--map-root-user", *flags, "sh", "-ec", f'{setup}; exec "$@"', "sh",
            "unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}", *argv]
