"""Workloads of many small files, on each filesystem."""

import shlex
import sys
import time
from collections.abc import Callable, Container
from functools import partial
from pathlib import Path

import inputs
import probe
from filesystems import CONTENDERS, FILESYSTEMS, WRITE_TO_THE_HOST, Shell
from inputs import OUTPUT
from model import Bench, BenchError, Sample, Trials, remove, require

Work = Callable[[Shell], dict[str, Sample]]


def on_each_filesystem(bench: Bench, tree: Path, work: Work, output: str = OUTPUT,
                       among: Container[str] = FILESYSTEMS) -> Trials:
    def trial(name: str) -> dict[str, Sample]:
        try:
            with CONTENDERS[name](bench, tree) as shell:
                samples = work(shell)
            if name not in WRITE_TO_THE_HOST and (tree / output).exists():
                raise BenchError(f"it wrote {tree / output} on the host")
            return samples
        finally:
            remove(tree / output)

    remove(tree / output)
    return {name: partial(trial, name) for name in bench.contenders if name in among}


def _status(shell: Shell, linux: inputs.Linux) -> Sample:
    sample = shell.measure("git status --porcelain", operations=linux.files)
    require(sample.result, f"?? {OUTPUT}\n", "git status")
    return sample


def git_status(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        shell.run(f": >{OUTPUT}")
        first, _, third = (_status(shell, linux) for _ in range(3))
        return {"git status, first, at once": first, "git status, again": third}

    linux = inputs.linux(bench)
    return on_each_filesystem(bench, linux.tree, work)


def git_status_later(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        shell.run(f": >{OUTPUT}")
        time.sleep(5 * bench.scale)
        return {"git status, first, 5 s after start": _status(shell, linux)}

    linux = inputs.linux(bench)
    return on_each_filesystem(bench, linux.tree, work)


def grep(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        first, _, third = (shell.measure("grep -rlF --exclude-dir=.git copy_from_user . | sort",
                                         operations=linux.files) for _ in range(3))
        return {"grep -r, first": first, "grep -r, third": third}

    linux = inputs.linux(bench)
    return on_each_filesystem(bench, linux.tree, work)


def _unpack(shell: Shell, linux: inputs.Linux, check: str) -> Sample:
    archive = shlex.quote(str(linux.archive))
    shell.run(f"mkdir {OUTPUT}")
    return shell.measure(f"tar -xf {archive} -C {OUTPUT}", operations=linux.archived,
                         check=f"{check} && tar -df {archive} -C {OUTPUT} && find {OUTPUT} | wc -l")


def unpack(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        return {"unpack 28,000 entries": _unpack(shell, linux, "true"),
                "delete what was unpacked": shell.measure(f"rm -r {OUTPUT}", "ls", linux.archived)}

    linux = inputs.linux(bench)
    return on_each_filesystem(bench, linux.tree, work)


def two_unpacks(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        def both(verb: str) -> str:
            return f"seq 2 | xargs -P2 -I@ tar -{verb}f {archive} -C {OUTPUT}/@"

        shell.run(f"mkdir -p {OUTPUT}/{{1,2}}")
        samples = {"two unpacks at once": shell.measure(
            both("x"), f"{both('d')} && find {OUTPUT} | wc -l", 2 * linux.archived)}
        if shell.lock_seconds:
            samples["waiting for locks in two unpacks"] = Sample(shell.lock_seconds(), None)
        return samples

    linux = inputs.linux(bench)
    archive = shlex.quote(str(linux.archive))
    return on_each_filesystem(bench, linux.tree, work)


def under_load(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        shell.run(f"coproc {{ exec {shlex.join([sys.executable, '-IS', probe.__file__])}; }};"
                  " read -ru ${COPROC[0]}; for n in 1 2; do yes >/dev/null & busy+=($!); done")
        samples = {"unpack beside two busy processes": _unpack(
            shell, linux, "echo >&${COPROC[1]} && read -ru ${COPROC[0]} wait &&"
                          " disown ${busy[@]} && kill ${busy[@]}")}
        wait = float(shell.run("echo $wait"))
        samples["worst lookup during a busy unpack"] = Sample(wait, None)
        if stats := shell.stats():
            longest = max(kind["max_ns"] for kind in stats.values())
            samples["longest request in the daemon meanwhile"] = Sample(longest / 1e9, None)
        return samples

    linux = inputs.linux(bench)
    return on_each_filesystem(bench, linux.tree, work)


def delete(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        return {"delete a host tree of 33,000 entries": shell.measure(
            "rm -r drivers", "test ! -e drivers && echo gone", entries)}

    def on_a_copy() -> dict[str, Sample]:
        bench.call("cp", "-a", linux.tree / "drivers", bench.directory("copy"))
        bench.settle()
        with FILESYSTEMS["native"](bench, bench.directory("copy")) as shell:
            return work(shell)

    def sparing_the_host(name: str) -> dict[str, Sample]:
        samples = trials[name]()
        inputs.require_clean(bench, linux.tree)
        return samples

    linux = inputs.linux(bench)
    entries = bench.call("find", linux.tree / "drivers").count("\n")
    trials = on_each_filesystem(bench, linux.tree, work)
    checked: Trials = {name: partial(sparing_the_host, name) for name in trials}
    return checked | {"native": on_a_copy}


def build(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        shell.run(f"make -s O={OUTPUT} tinyconfig")
        # Objects hold the tree's path, which differs by contender. Their symbols do not.
        return {"make -j2 mm/": shell.measure(
            f"make -s O={OUTPUT} -j2 mm/ >/dev/null",
            check=f"nm -j {OUTPUT}/mm/*.o | cksum && ls {OUTPUT}/mm/*.o")}

    return on_each_filesystem(bench, inputs.linux(bench).tree, work, among=CONTENDERS)


def npm(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        sample = shell.measure(f"{install} >/dev/null", operations=files,
                               check=f"{listing} | sort | xargs cksum | cksum")
        require(int(shell.run(f"{listing} | wc -l")), files, "counting what npm installed")
        return {"npm ci, 22,000 files": sample}

    count = bench.scaled(440)
    top, files = inputs.packages(bench, count), count * inputs.FILES_PER_PACKAGE
    install = shlex.join(["npm", "ci", *inputs.NPM_FLAGS, "--cache", str(top / "cache")])
    listing = "find node_modules/* -type f"
    among = CONTENDERS.keys() - {"fuse-overlayfs"}  # under which npm ci hangs
    return on_each_filesystem(bench, top / "project", work, "node_modules", among)
