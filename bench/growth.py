"""Workloads for the daemon's memory, for its idleness, and for how costs grow with size."""

import shlex
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import inputs
import machine
import processes
import short
from filesystems import SESSION, Shell, scratchfs
from model import KIB, MIB, Bench, BenchError, Sample, Trials, require

HOST_FILES = 80_000
BASE_BYTES, BYTES_PER_ENTRY = 16 * MIB, 300  # the daemon's allowance
BYTES_PER_CHANGE = 700
CLOSING_SECONDS = 11  # by then, a daemon has closed the descriptors that it no longer uses
IDLE_SECONDS = 3
CHANGES_PER_DIRECTORY = 101
REVIEW = ["status --json", "diff", "commit", "undo"]

# A child's peak starts as its parent's, so the parent is a small process of its own.
PRINT_PEAK = """import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss)
sys.exit(status != 0)"""


def without_warming(bench: Bench) -> Bench:
    """So that the daemon knows only the entries that the workload has shown it."""
    return replace(bench, settings={"SCRATCHFS_WARM": "0"})


def idle_cpu_seconds(bench: Bench, daemons: list[int]) -> float:
    """The most that any of them, with its sandbox, uses once it has come to rest."""
    def spent() -> dict[int, float]:
        seconds = {}
        for pid in chain(*families):
            with suppress(OSError):  # it has ended
                seconds[pid] = processes.cpu_seconds(pid)
        return seconds

    time.sleep(0 if bench.is_trivial else CLOSING_SECONDS)
    families = [processes.family(daemon) for daemon in daemons]
    before = spent()
    time.sleep(0 if bench.is_trivial else IDLE_SECONDS)
    after = spent()
    return max(sum(after[pid] - before[pid] for pid in after.keys() & family)
               for family in families)


def idle(bench: Bench) -> Trials:
    def trial() -> dict[str, Sample]:
        with scratchfs(bench, linux.tree) as shell:
            assert shell.server
            edit = "echo >>README; git status --porcelain"
            require(shell.run(edit), " M README\n", edit)
            seconds = idle_cpu_seconds(bench, [shell.server])
            return {"processor time in 3 idle seconds": Sample(seconds, shell.run(edit))}

    linux = inputs.linux(bench)
    return {"scratchfs": trial}


def _own_bytes(shell: Shell) -> int:
    assert shell.server
    return processes.own_bytes(shell.server)


def _share_of_allowance(shell: Shell, entries: int, changes: int = 0) -> Sample:
    assert shell.server
    allowance = BASE_BYTES + BYTES_PER_ENTRY * entries + BYTES_PER_CHANGE * changes
    peak = processes.peak_bytes(shell.server)
    return Sample(peak / allowance, None, "share", peak_bytes=peak)


def _walk(shell: Shell, files: int) -> tuple[Sample, int]:
    """Looks at every file. Also gives the number of entries, directories included."""
    sample = shell.measure("find . -type f -size 0 | wc -l", operations=files)
    require(sample.result, f"{files}\n", "counting the files")
    return sample, int(shell.run("find . | wc -l"))


def memory(bench: Bench) -> Trials:
    """A rename on the host makes the kernel forget all beneath it, and touches no other cache."""
    def forgets(shell: Shell) -> int:
        return sum(values["count"] for kind, values in shell.stats().items() if "forget" in kind)

    def trial() -> dict[str, Sample]:
        with scratchfs(without_warming(bench), project) as shell:
            at_start = _own_bytes(shell)
            _, entries = _walk(shell, files)
            grown = max(_own_bytes(shell) - at_start, 1)
            samples = {"memory for each known entry": Sample(grown / entries, "walked", "bytes"),
                       "peak memory, of the allowance": _share_of_allowance(shell, entries)}

            before, (top,) = forgets(shell), project.iterdir()
            top.rename(f"{top}x")
            deadline = time.monotonic() + 60
            while forgets(shell) == before:
                if time.monotonic() > deadline:
                    raise BenchError("the kernel forgot nothing after a rename on the host")
                time.sleep(0.05)
            time.sleep(0 if bench.is_trivial else 5)
            kept = max(_own_bytes(shell) - at_start, 0) / grown
            _walk(shell, files)
            return samples | {"memory kept once the kernel forgets": Sample(kept, None, "share")}

    project, files = bench.directory("project"), bench.scaled(HOST_FILES)
    inputs.fill(project / "x", files)
    return {"scratchfs": trial}


def _review_new_files(bench: Bench, directories: int) -> tuple[dict[str, Sample], Sample]:
    """Each command's time for a change, with its peak; and the daemon's share of its allowance."""
    def measure(*command: str) -> Sample:
        start = time.perf_counter()
        peak = bench.call(sys.executable, "-ISc", PRINT_PEAK, bench.scratchfs, *command,
                          "-s", SESSION)
        return Sample((time.perf_counter() - start) / changes, None, peak_bytes=int(peak) * KIB)

    project, changes = bench.directory("project"), CHANGES_PER_DIRECTORY * directories
    with scratchfs(bench, project) as shell:
        shell.run(f"for d in $(seq {directories}); do mkdir d$d;"
                  " for f in {1..100}; do echo $d $f >d$d/file-$f.c; done; done; sync .")
        lines = shell.run("find . -type f -exec cat {} + | wc -l")
        require(int(lines), 100 * directories, "counting the files")
        samples = {name: measure(*name.split()) for name in REVIEW[:-1]}
        require(len(list(project.iterdir())), directories, "the commit")
        samples["undo"] = measure("undo")
        require(len(list(project.iterdir())), 0, "the undo")
        return samples, _share_of_allowance(shell, 0, changes)


def new_files(bench: Bench) -> Trials:
    def trial() -> dict[str, Sample]:
        commands, daemon = _review_new_files(bench, directories)
        peaks = {name: replace(sample, value=(sample.peak_bytes or 0) / allowance, unit="share")
                 for name, sample in commands.items()} | {"the daemon": daemon}
        return {f"peak memory of {name} with 100,000 new files, of the allowance": sample
                for name, sample in peaks.items()}

    directories = bench.scaled(1000)
    allowance = BASE_BYTES + BYTES_PER_CHANGE * CHANGES_PER_DIRECTORY * directories
    return {"scratchfs": trial}


def million(bench: Bench) -> Trials:
    def trial(directories: int) -> dict[str, Sample]:
        return {f"{name}, for each new file": sample
                for name, sample in _review_new_files(bench, directories)[0].items()}

    usual = bench.scaled(1000)
    return {"100,000": partial(trial, usual), "a million": partial(trial, 10 * usual)}


def further_sessions(bench: Bench) -> Trials:
    """Each has imported Python's modules and searched the project, and is still running."""
    def use(name: str) -> None:
        bench.call(bench.scratchfs, "start", "-s", name, cwd=tree)
        bench.call(*short.in_session(bench, name), "sh", "-c",
                   f"{short.STARTERS['Python imports']} && {short.SEARCH}", cwd=tree)

    def trial() -> dict[str, Sample]:
        use(first)
        before = machine.memory_in_use()
        for name in further:
            use(name)
        after = machine.memory_in_use()
        for name in (first, *further):
            bench.purge(name)
        return {f"memory for each further session, {kind}":
                Sample((after[kind] - before[kind]) / len(further), None, "bytes")
                for kind in after}

    tree = inputs.project(bench)
    first, *further = (f"further-{number}" for number in range(bench.scaled(9, least=2)))
    return {"scratchfs": trial}


def tenfold(bench: Bench) -> Trials:
    """One session looks at every host file, and then unpacks the archive once or ten times."""
    def per_file(sample: Sample, files: int) -> Sample:
        return replace(sample, value=sample.value / files, result="counted")

    def trial(times: int) -> dict[str, Sample]:
        files, new = usual * times, linux.archived * times
        bench.call("find", trees[times], "-size", "1")
        with scratchfs(without_warming(bench), trees[times]) as shell:
            at_start = _own_bytes(shell)
            walk, entries = _walk(shell, files)
            walked = _own_bytes(shell)
            unpack = shell.measure(
                f"seq {times} | xargs -I@ tar -xf {archive} --one-top-level=new@", operations=new)
            shell.run("find . -size 1 >/dev/null")  # what the kernel forgot meanwhile, it relearns
            unpacked = _own_bytes(shell)
            samples = {
                "time for each host file": per_file(walk, files),
                "memory for each host file": Sample((walked - at_start) / files, None, "bytes"),
                "time for each new file": per_file(unpack, new),
                "memory for each new file": Sample((unpacked - walked) / new, None, "bytes"),
                "peak memory with both, of the allowance":
                    _share_of_allowance(shell, entries, new),
            }
            require(int(shell.run("find new* -type f | wc -l")), regular * times, "unpacking")
            shell.run(f"tar -df {archive} -C new{times}")
            return samples

    linux, usual = inputs.linux(bench), bench.scaled(HOST_FILES)
    archive = shlex.quote(str(linux.archive))
    regular = sum(line[0] in "-h" for line in bench.call("tar", "-tvf", linux.archive).splitlines())
    trees = {times: inputs.empty_files(bench, usual * times) for times in (1, 10)}
    return {"usual size": partial(trial, 1), "ten times": partial(trial, 10)}
