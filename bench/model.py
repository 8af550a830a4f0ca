"""What a benchmark is made of."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from inputs import Inputs


class BenchError(Exception):
    """A command failed or gave a wrong result, so there is no figure to report."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    result: str  # what the work produced; every contender must agree
    peak_kib: int | None = None


# Does a workload once, and gives a sample for each of its rows.
Trial = Callable[[], dict[str, Sample]]

# By contender. The others are compared with the first.
Trials = dict[str, Trial]


@dataclass(frozen=True)
class Bench:
    scratchfs: Path
    inputs: Inputs
    scratch: Path  # on the same filesystem as the inputs; it is $HOME and holds the store
    quick: bool

    @property
    def env(self) -> dict[str, str]:
        """Holds none of the user's settings, so every program has its defaults."""
        return {"HOME": str(self.scratch), "PATH": f"{os.defpath}:/usr/sbin:/sbin", "LC_ALL": "C"}

    def call(self, *argv: str | Path, cwd: Path | None = None) -> str:
        process = subprocess.run(argv, cwd=cwd or self.inputs.linux, env=self.env, check=False,
                                 stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if process.returncode != 0:
            raise BenchError(f"{' '.join(map(str, argv))} failed:\n{process.stderr}")
        return process.stdout

    def purge(self, session: str) -> None:
        self.call(self.scratchfs, "discard", "-q", "--purge", "-s", session)

    def remove(self, *paths: Path) -> None:
        """Mends modes first: overlayfs leaves a directory that its owner cannot enter."""
        for path in filter(Path.exists, paths):
            self.call("chmod", "-R", "u+rwX", path)
            self.call("rm", "-rf", path)


def in_namespaces(flags: list[str], setup: str, argv: list[str]) -> list[str]:
    """A command that runs `setup` as a new user namespace's root, then `argv` under our own ids.

    Under other ids, git would find every owner in its index changed.
    """
    return ["unshare", "--map-root-user", *flags, "sh", "-ec", f'{setup}; exec "$@"', "sh",
            "unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}", *argv]
