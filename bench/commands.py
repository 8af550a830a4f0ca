"""Workloads for scratchfs's own commands, each against its nearest equivalent."""

import json
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import inputs
import peer
from model import KIB, Bench, Sample, Trials, in_namespaces, remove, require


def time_call(bench: Bench, *argv: str | Path, repeats: int = 1,
              cwd: Path | None = None) -> tuple[float, str]:
    """Gives the median time, and the last output."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = bench.call(*argv, cwd=cwd)
        times.append(time.perf_counter() - start)
    return statistics.median(times), output


def _start(bench: Bench, cwd: Path, *argv: str | Path) -> Sample:
    seconds, _ = time_call(bench, *argv, "true", repeats=1 if bench.is_trivial else 10, cwd=cwd)
    return Sample(seconds, bench.call(*argv, "echo", "ran", cwd=cwd))


def start_up(bench: Bench) -> Trials:
    new, joining = "run -- true, new session", "run -- true, joining"
    tree = inputs.linux(bench).tree

    def bubblewrap() -> dict[str, Sample]:
        argv = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc".split()
        return {row: _start(bench, tree, *argv) for row in (new, joining)}

    def scratchfs() -> dict[str, Sample]:
        samples = {new: _start(bench, tree, bench.scratchfs, "run", "-q", "--")}
        bench.call(bench.scratchfs, "start", "-s", "bench", cwd=tree)
        samples[joining] = _start(bench, tree, bench.scratchfs, "run", "-q", "-s", "bench", "--")
        bench.purge("bench")
        return samples

    return {"bwrap": bubblewrap, "scratchfs": scratchfs}


def start_up_by_size(bench: Bench) -> Trials:
    linux, project = inputs.linux(bench), bench.directory("project")
    run: list[str | Path] = [bench.scratchfs, "run", "-q"]
    bench.call(*run, "-s", "small", "--", "touch", "file")
    bench.call(*run, "-s", "large", "--", "tar", "-xf", linux.archive)
    require(bench.call(*run, "-s", "large", "--", "ls", "-d", "tools"), "tools\n", "resuming")

    def trial(workspace: Path, session: str) -> dict[str, Sample]:
        return {"start in a workspace of 0 or 78,000 files": _start(bench, workspace, *run, "--"),
                "resume a layer of 1 or 28,000 entries":
                    _start(bench, project, *run, "-s", session, "--")}

    return {"small": partial(trial, project, "small"), "large": partial(trial, linux.tree, "large")}


def status(bench: Bench) -> Trials:
    tree = inputs.linux(bench).tree
    row, edited = "status after one edit", tree / "mm/mmap.c"
    edit: list[str | Path] = ["sh", "-c", 'echo >>"$0"', edited]

    def git() -> dict[str, Sample]:
        bench.call(*edit)
        try:
            seconds, output = time_call(bench, "git", "status", "--porcelain", repeats=3, cwd=tree)
        finally:
            bench.call("git", "checkout", edited, cwd=tree)
        paths = [str(tree / line[3:]) for line in output.splitlines()]
        return {row: Sample(seconds, str(paths))}

    def scratchfs() -> dict[str, Sample]:
        bench.call(bench.scratchfs, "run", "-s", "bench", "--", *edit, cwd=tree)
        seconds, _ = time_call(bench, bench.scratchfs, "status", "-s", "bench", repeats=3,
                               cwd=tree)
        report = json.loads(bench.call(bench.scratchfs, "status", "-s", "bench", "--json"))
        bench.purge("bench")
        return {row: Sample(seconds, str([change["path"] for change in report["changes"]]))}

    return {"git status": git, "scratchfs": scratchfs}


def commit(bench: Bench) -> Trials:
    source, target = bench.scratch / "source", bench.scratch / "target"
    extract: list[str | Path] = ["tar", "-xf", inputs.linux(bench).archive]

    def measure(*argv: str | Path) -> dict[str, Sample]:
        costs = bench.scratch / "costs"
        bench.settle()
        seconds, _ = time_call(bench, "time", "-f", "%U %S %M", "-o", costs, *argv, cwd=target)
        user, system, peak_kib = costs.read_text().split()
        tree = bench.call("sh", "-c", "find . -type f -exec cksum {} + | sort | cksum;"
                          "find . -printf '%p %y %m %l\\n' | sort | cksum", cwd=target)
        return {"commit the unpacked archive": Sample(
            seconds, tree, cpu_seconds=float(user) + float(system), peak_bytes=int(peak_kib) * KIB)}

    def copy() -> dict[str, Sample]:
        source.mkdir()
        target.mkdir()
        bench.call(*extract, cwd=source)
        samples = measure("sh", "-c", 'cp -aT "$0" "$1" && sync -f "$1"', source, target)
        remove(source, target)
        return samples

    def scratchfs() -> dict[str, Sample]:
        target.mkdir()
        bench.call(bench.scratchfs, "run", "-s", "bench", "--", *extract, cwd=target)
        bench.call(bench.scratchfs, "stop", "-s", "bench")
        samples = measure(bench.scratchfs, "commit", "-s", "bench")
        bench.purge("bench")
        remove(target)
        return samples

    return {"cp -a, sync": copy, "scratchfs": scratchfs}


def network(bench: Bench) -> Trials:
    """The server has a network namespace of its own, where its address is on loopback."""
    program = [sys.executable, peer.__file__]
    setup = f"ip link set lo up; ip address add {peer.ADDRESS} dev lo"

    def trial(sandbox: list[str]) -> dict[str, Sample]:
        argv = in_namespaces(["--net"], setup, [*program, "serve", *sandbox, *program, "measure",
                                                str(bench.scale)])
        return {row: Sample(seconds, str(count))
                for row, (seconds, count) in json.loads(bench.call(*argv)).items()}

    relayed = [str(bench.scratchfs), "run", "--rm", "--allow", f"{peer.ADDRESS}:{peer.PORT}", "--"]
    return {"loopback": partial(trial, []), "scratchfs": partial(trial, relayed)}
