"""The workloads. Each gives a trial for every contender, the baseline first."""

import json
import shlex
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import history
import peer
from filesystems import FILESYSTEMS, OUTPUT
from model import Bench, BenchError, Sample, Trials, in_namespaces


@dataclass(frozen=True)
class Step:
    command: str
    row: str | None = None  # without one, it is not timed
    check: str = "true"  # not timed; its output joins the command's as the result


def on_each_filesystem(bench: Bench, steps: list[Step]) -> Trials:
    def trial(name: str) -> dict[str, Sample]:
        samples = {}
        with FILESYSTEMS[name](bench) as shell:
            for step in steps:
                seconds, output = shell.run(step.command)
                if step.row:
                    samples[step.row] = Sample(seconds, output + shell.run(step.check)[1])
        return samples

    return {name: partial(trial, name) for name in FILESYSTEMS}


def git_status(bench: Bench) -> Trials:
    status = "git status --porcelain"
    return on_each_filesystem(bench, [
        Step(f"touch {OUTPUT}"),
        Step(status, "git status, first"),
        Step(status),
        Step(status, "git status, again"),
    ])


def unpack(bench: Bench) -> Trials:
    archive = shlex.quote(str(bench.inputs.archive))
    return on_each_filesystem(bench, [
        Step(f"mkdir {OUTPUT}"),
        Step(f"tar -xf {archive} -C {OUTPUT}", "unpack the archive",
             check=f"tar -df {archive} -C {OUTPUT} && find {OUTPUT} | wc -l"),
        Step(f"rm -r {OUTPUT}", "delete what was unpacked", check="ls mm"),
    ])


def under_load(bench: Bench) -> Trials:
    archive = shlex.quote(str(bench.inputs.archive))
    return on_each_filesystem(bench, [
        Step(f"mkdir {OUTPUT}; for n in 1 2; do timeout 120 yes >/dev/null & done"),
        Step(f"tar -xf {archive} -C {OUTPUT}", "unpack beside two busy processes",
             check=f"kill $(jobs -p); find {OUTPUT} | wc -l"),
    ])


def writes(bench: Bench) -> Trials:
    copy = "dd status=none"
    return on_each_filesystem(bench, [
        Step(f"mkdir {OUTPUT}"),
        Step(f"{copy} if=/dev/zero of={OUTPUT}/small bs=4k count=32k", "128 MiB in 4 KiB writes",
             check=f"cksum {OUTPUT}/small"),
        Step(f"{copy} if=/dev/zero of={OUTPUT}/large bs=1M count=1k", "write 1 GiB",
             check=f"cksum {OUTPUT}/large"),
        Step(f"{copy} if={OUTPUT}/large of=/dev/null bs=1M", "read it, cached",
             check=f"wc -c {OUTPUT}/large"),
    ])


def build(bench: Bench) -> Trials:
    make = f"make -s O={OUTPUT}"
    return on_each_filesystem(bench, [
        Step(f"{make} tinyconfig >/dev/null"),
        Step(f"{make} -j2 mm/", "make -j2 mm/", check=f"cd {OUTPUT}; ls mm/*.o; cd ../.."),
    ])


def grep(bench: Bench) -> Trials:
    search = f"grep -rlF --exclude-dir=.git copy_from_user {'fs' if bench.quick else '.'} | sort"
    where = " (fs/ only)" if bench.quick else ""
    return on_each_filesystem(bench, [
        Step(search, f"grep -r, first{where}"),
        Step(search),
        Step(search, f"grep -r, third{where}"),
    ])


def time_call(bench: Bench, *argv: str | Path, repeats: int = 1) -> tuple[float, str]:
    """Gives the median time, and the last output."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = bench.call(*argv)
        times.append(time.perf_counter() - start)
    return statistics.median(times), output


def start_up(bench: Bench) -> Trials:
    new, joining = "run -- true, new session", "run -- true, joining"

    def sample(*argv: str | Path) -> Sample:
        return Sample(time_call(bench, *argv, "true", repeats=10)[0],
                      bench.call(*argv, "echo", "ran"))

    def bubblewrap() -> dict[str, Sample]:
        argv = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()
        return {new: sample(*argv), joining: sample(*argv)}

    def scratchfs() -> dict[str, Sample]:
        samples = {new: sample(bench.scratchfs, "run", "-q", "--")}
        bench.call(bench.scratchfs, "start", "-s", "bench")
        samples[joining] = sample(bench.scratchfs, "run", "-q", "-s", "bench", "--")
        bench.purge("bench")
        return samples

    return {"bwrap": bubblewrap, "scratchfs": scratchfs}


def status(bench: Bench) -> Trials:
    row, edited = "status after one edit", bench.inputs.linux / "mm/mmap.c"
    edit: list[str | Path] = ["sh", "-c", 'echo >>"$0"', edited]

    def git() -> dict[str, Sample]:
        bench.call(*edit)
        try:
            seconds, output = time_call(bench, "git", "status", "--porcelain", repeats=3)
        finally:
            bench.call("git", "checkout", edited)
        paths = [str(bench.inputs.linux / line[3:]) for line in output.splitlines()]
        return {row: Sample(seconds, str(paths))}

    def scratchfs() -> dict[str, Sample]:
        bench.call(bench.scratchfs, "run", "-s", "bench", "--", *edit)
        seconds, _ = time_call(bench, bench.scratchfs, "status", "-s", "bench", repeats=3)
        report = json.loads(bench.call(bench.scratchfs, "status", "-s", "bench", "--json"))
        bench.purge("bench")
        return {row: Sample(seconds, str([change["path"] for change in report["changes"]]))}

    return {"git status": git, "scratchfs": scratchfs}


def commit(bench: Bench) -> Trials:
    source, target = bench.scratch / "source", bench.scratch / "target"
    extract: list[str | Path] = ["tar", "-xf", bench.inputs.archive]

    def measure(*argv: str | Path) -> dict[str, Sample]:
        peak = bench.scratch / "peak"
        bench.call("sync")
        seconds, _ = time_call(bench, "time", "-f", "%M", "-o", peak, *argv)
        tree = bench.call("sh", "-c", "find . -type f -exec cksum {} + | sort | cksum;"
                          "find . -printf '%p %y %m %l\\n' | sort | cksum", cwd=target)
        return {"commit the unpacked archive": Sample(seconds, tree, int(peak.read_text()))}

    def copy() -> dict[str, Sample]:
        source.mkdir()
        bench.call(*extract, cwd=source)
        samples = measure("sh", "-c", 'cp -a "$0" "$1" && sync -f "$1"', source, target)
        bench.remove(source, target)
        return samples

    def scratchfs() -> dict[str, Sample]:
        target.mkdir()
        bench.call(bench.scratchfs, "run", "-s", "bench", "--", *extract, cwd=target)
        bench.call(bench.scratchfs, "stop", "-s", "bench")
        samples = measure(bench.scratchfs, "commit", "-s", "bench")
        bench.purge("bench")
        bench.remove(target)
        return samples

    return {"cp -a, sync": copy, "scratchfs": scratchfs}


def network(bench: Bench) -> Trials:
    """The server has a network namespace of its own, where its address is on loopback."""
    program = [sys.executable, peer.__file__]
    setup = f"ip link set lo up; ip address add {peer.ADDRESS} dev lo"

    def trial(sandbox: list[str]) -> dict[str, Sample]:
        argv = in_namespaces(["--net"], setup, [*program, "serve", *sandbox, *program, "measure"])
        return {row: Sample(seconds, str(count))
                for row, (seconds, count) in json.loads(bench.call(*argv, cwd=empty)).items()}

    empty = bench.scratch / "empty"
    empty.mkdir(exist_ok=True)
    relayed = [str(bench.scratchfs), "run", "--rm", "--allow", f"{peer.ADDRESS}:{peer.PORT}", "--"]
    return {"loopback": partial(trial, []), "scratchfs": partial(trial, relayed)}


WORKLOADS: dict[str, Callable[[Bench], Trials]] = {
    "git-status": git_status,
    "unpack": unpack,
    "under-load": under_load,
    "writes": writes,
    "build": build,
    "grep": grep,
    "start-up": start_up,
    "status": status,
    "commit": commit,
    "history": history.history,
    "snapshots": history.snapshots,
    "crowd": history.crowd,
    "network": network,
}


def require_clean_tree(bench: Bench) -> None:
    """Also settles git's index, and fills the host's cache."""
    bench.remove(bench.inputs.linux / OUTPUT)
    if bench.call("git", "status", "--porcelain"):
        raise BenchError(f"{bench.inputs.linux} has changes: run 'git reset --hard' there")
