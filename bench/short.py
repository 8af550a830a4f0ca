"""Short commands, each in a `run` of its own, as a harness that wraps an agent's commands does."""

import time
import zlib
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import inputs
from commands import time_call
from inputs import OUTPUT
from model import Bench, Sample, Trials, remove

SESSION = "short"
MODULES = "argparse, asyncio, dataclasses, json, logging, pathlib, subprocess, unittest"

STARTERS = {
    "Python imports": f"python3 -c 'import {MODULES}; print(json.dumps(1))'",
    "npm --version": "npm --version",
    "compile one file": f"cc -O2 -o {OUTPUT} hello.c && ./{OUTPUT} && rm {OUTPUT}",
}
SEARCH = "rg -lF copy_from_user . | sort"

# What an agent does between two edits, and the edits.
REPLAY = [
    f"mkdir -p {OUTPUT} && ls",
    "git status --short --untracked-files=no",
    "git log --format=%s -3",
    "rg -nF malloc mm | sort | head -40",
    "sed -n 1,80p mm/mmap.c",
    f"cp hello.c {OUTPUT}/main.c",
    f"sed -i s/hello/edited/ {OUTPUT}/main.c && cat {OUTPUT}/main.c",
    f"cc -o {OUTPUT}/main {OUTPUT}/main.c && {OUTPUT}/main",
    "find mm -name '*.c' | sort | xargs wc -l",
    f"python3 -c 'import json; json.dump([1], open(\"{OUTPUT}/data.json\", \"w\"))'",
    SEARCH,
    "git diff --stat",
    f"echo done >>{OUTPUT}/notes && cat {OUTPUT}/notes",
]


def in_session(bench: Bench, name: str = SESSION) -> list[str | Path]:
    return [bench.scratchfs, "run", "-q", "-s", name, "--"]


def _repeated(bench: Bench, tree: Path, wrapper: Sequence[str | Path], script: str) -> Sample:
    """The median, so not the first, which finds nothing cached."""
    return Sample(*time_call(bench, *wrapper, "sh", "-c", script, cwd=tree,
                             repeats=1 if bench.is_trivial else 7))


def each_a_run(bench: Bench) -> Trials:
    def trial(named: list[str | Path], new: list[str | Path]) -> dict[str, Sample]:
        samples = {f"{name}, its own run": _repeated(bench, tree, named, script)
                   for name, script in (STARTERS | {"rg": SEARCH}).items()}
        if named:
            bench.purge(SESSION)
        return samples | {f"{name}, a new session": _repeated(bench, tree, new, script)
                          for name, script in STARTERS.items()}

    tree = inputs.project(bench)
    return {"native": partial(trial, [], []),
            "scratchfs": partial(trial, in_session(bench), [bench.scratchfs, "run", "-q", "--"])}


def replay(bench: Bench) -> Trials:
    def trial(wrapper: list[str | Path]) -> dict[str, Sample]:
        remove(tree / OUTPUT)
        start = time.perf_counter()
        outputs = [bench.call(*wrapper, "sh", "-c", script, cwd=tree)
                   for script in islice(cycle(REPLAY), bench.scaled(200, least=len(REPLAY)))]
        seconds = time.perf_counter() - start
        if wrapper:
            bench.purge(SESSION)
        remove(tree / OUTPUT)
        return {"200 short commands, a run each":
                Sample(seconds, str([zlib.crc32(output.encode()) for output in outputs]))}

    tree = inputs.project(bench)
    return {"native": partial(trial, []), "scratchfs": partial(trial, in_session(bench))}
