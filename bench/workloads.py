"""The workloads by name, and the running of one."""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import bases
import commands
import growth
import history
import keys
import large
import machine
import results
import short
import steps
import syncs
import trees
from model import GIB, MIB, Bench, BenchError, Sample, Workload, remove, require

# A round of fuse-overlayfs can take as long as all the rounds of the others.
ONCE, TWICE = {"fuse-overlayfs": 1}, {"fuse-overlayfs": 2}
PEERS_ONCE = ONCE | {"overlayfs": 1}  # where every contender is slow

WORKLOADS = {
    "build": Workload(trees.build, fewer_rounds=PEERS_ONCE, rehearse=False),
    "npm": Workload(trees.npm, fewer_rounds=PEERS_ONCE, rehearse=False, fresh_bytes=GIB),
    "short": Workload(short.each_a_run, fresh_bytes=512 * MIB),
    "replay": Workload(short.replay, rehearse=False),
    "syncs": Workload(syncs.syncs, fewer_rounds=PEERS_ONCE, rehearse=False),
    "git-status": Workload(trees.git_status, rounds=5, fewer_rounds=TWICE),
    "git-status-later": Workload(trees.git_status_later, fewer_rounds=PEERS_ONCE, rehearse=False),
    "grep": Workload(trees.grep, fewer_rounds=ONCE, fresh_bytes=2 * GIB),
    "unpack": Workload(trees.unpack, fewer_rounds=ONCE, fresh_bytes=768 * MIB),
    "two-unpacks": Workload(trees.two_unpacks, fewer_rounds=PEERS_ONCE, fresh_bytes=1536 * MIB),
    "under-load": Workload(trees.under_load, fewer_rounds=ONCE, fresh_bytes=768 * MIB),
    "delete": Workload(trees.delete, fewer_rounds=ONCE, rehearse=False),
    "writes": Workload(large.writes, fewer_rounds=TWICE, fresh_bytes=3 * GIB),
    "reads": Workload(large.reads, fewer_rounds=TWICE, rehearse=False, fresh_bytes=2 * GIB),
    "fio": Workload(large.fio, fewer_rounds=TWICE, fresh_bytes=GIB),
    "append": Workload(large.append, fewer_rounds=TWICE, rehearse=False, fresh_bytes=2 * GIB),
    "start-up": Workload(commands.start_up, rounds=5),
    "start-up-by-size": Workload(commands.start_up_by_size, rounds=5),
    "memory": Workload(growth.memory, rounds=1, rehearse=False),
    "new-files": Workload(growth.new_files, rounds=1, rehearse=False),
    "million": Workload(growth.million, rounds=1, rehearse=False, fresh_bytes=4 * GIB),
    "further-sessions": Workload(growth.further_sessions, rounds=1, rehearse=False),
    "idle": Workload(growth.idle, rounds=1, rehearse=False),
    "tenfold": Workload(growth.tenfold, fewer_rounds={"ten times": 1}, rehearse=False,
                        fresh_bytes=4 * GIB),
    "status": Workload(commands.status),
    "frozen": Workload(bases.frozen, fresh_bytes=2 * GIB),
    "commit": Workload(commands.commit, rehearse=False, fresh_bytes=GIB),
    "history": Workload(history.history),
    "snapshots": Workload(history.snapshots, rounds=9),  # three cannot tell 10% from noise
    "steps": Workload(steps.timeline, rounds=1, rehearse=False),
    "crowd": Workload(history.crowd, rounds=1, rehearse=False),
    "network": Workload(commands.network),
    "secret": Workload(keys.secret),
}

# By row, then by contender.
Samples = dict[str, dict[str, list[Sample]]]


@contextmanager
def _own_scratch(bench: Bench) -> Iterator[Bench]:
    """However the workload ends, it leaves no session running and no file."""
    bench = replace(bench, scratch=Path(tempfile.mkdtemp(dir=bench.scratch)))
    try:
        yield bench
    finally:
        if bench.store.exists():
            listing = bench.call(bench.scratchfs, "list", "--all", "--json")
            for session in json.loads(listing)["sessions"]:
                with suppress(BenchError):  # one that changed nothing may have just dropped itself
                    bench.purge(session["name"])
        remove(bench.scratch)


def _is_steady(workload: Workload, rows: Samples) -> bool:
    return all(results.is_steady([sample.value for sample in samples])
               for row in rows.values() if len(row) > 1 for name, samples in row.items()
               if name not in workload.fewer_rounds and samples[0].result is not None)


def _turns(workload: Workload, names: list[str], rounds: int,
           wants_more: Callable[[], bool]) -> Iterator[str]:
    """Each round starts with another contender, and the first with the baseline."""
    for turn in count():
        if turn >= rounds and not wants_more():
            return
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            if turn < workload.fewer_rounds.get(name, turn + 1):
                yield name


def run(bench: Bench, workload: Workload, rounds: int, patience: float) -> Samples:
    """Adds rounds while the figures are unsteady, until `patience` seconds have passed in all."""
    def wants_more() -> bool:
        return time.monotonic() < deadline and not _is_steady(workload, rows)

    deadline = time.monotonic() + patience
    rows: Samples = defaultdict(lambda: defaultdict(list))
    expected: dict[str, str | None] = {}
    with _own_scratch(bench) as bench:
        trials = workload.trials(bench)
        if workload.rehearse and not bench.is_trivial:
            next(iter(trials.values()))()
        for name in _turns(workload, list(trials), rounds, wants_more):
            bench.settle()
            try:
                with machine.warm_memory(bench.scaled(workload.fresh_bytes)):
                    samples = trials[name]()
            except BenchError as error:
                raise BenchError(f"{name}: {error}") from error
            for row, sample in samples.items():
                if sample.result == "":
                    raise BenchError(f"{row}: {name} gave no result")
                require(sample.result, expected.setdefault(row, sample.result), f"{row}: {name}")
                rows[row][name].append(sample)
    return rows
