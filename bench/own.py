"""The user's own command in the user's own directory, which no contender can write to.

scratchfs runs it in the directory itself, with none of the user's grants. The others get a fresh
copy mounted at the same path, with the rest of the machine read-only and, as in a session, no
network. So neither an absolute path nor a symlink leads the command to anything that it can change.
"""

import os
import shlex
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

import filesystems
import machine
from model import GIB, Bench, Sample, Trials, remove

FRESH_BYTES = GIB  # warmed after the copying, which would use it up


def _confinement(bench: Bench, standing_in: dict[Path, Path], directory: Path) -> list[str]:
    argv = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session",
            "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--chdir", str(directory)]
    for path, copy in sorted({Path("/tmp"): bench.directory("tmp"), **standing_in}.items()):
        argv += ["--bind", str(copy), str(path)]
    return argv


def trials(directory: Path, others: list[Path], command: list[str], bench: Bench) -> Trials:
    """`others` are more directories that the command writes to. Only its status is checked."""
    bench = replace(bench, settings={name: value for name, value in os.environ.items()
                                     if not name.startswith(("SCRATCHFS_", "TMPDIR", "BASH_ENV"))})
    copies = {path: bench.scratch / f"copy{number}"
              for number, path in enumerate((directory, *others))}

    def on_copies(name: str) -> AbstractContextManager[filesystems.Shell]:
        remove(bench.scratch / "tmp", *copies.values())
        for path, copy in copies.items():
            bench.call("cp", "-aT", "--reflink=auto", path, copy)
        confined = _confinement(bench, copies, directory)
        # To git, every file of a copy looks changed, and it would read them all on the clock.
        bench.call(*confined, "sh", "-c", "! test -d .git || git update-index -q --refresh || true")
        bench.settle()
        if name == "native":
            return filesystems.native(bench, copies[directory], confined)
        merged = copies | {directory: bench.directory("merged")}
        return filesystems.overlay(name, bench, copies[directory],
                                   _confinement(bench, merged, directory))

    def trial(name: str) -> dict[str, Sample]:
        with (filesystems.scratchfs(bench, directory) if name == "scratchfs"
              else on_copies(name)) as shell, machine.warm_memory(bench.scaled(FRESH_BYTES)):
            sample = shell.measure(f"(exec -- {shlex.join(command)})")
        return {shlex.join(command): replace(sample, result="succeeded")}

    return {name: partial(trial, name) for name in bench.contenders
            if name in filesystems.FILESYSTEMS}
