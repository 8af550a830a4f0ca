"""Workloads for snapshots, forks, and many sessions at once."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from filesystems import BASH, shell
from model import Bench, BenchError, Sample, Trials

FILES = 256
IDLE_SECONDS = 3


def workspace(bench: Bench) -> Path:
    path = bench.scratch / "project"
    path.mkdir(exist_ok=True)
    return path


def scratchfs(bench: Bench, *args: str) -> str:
    return bench.call(bench.scratchfs, *args, cwd=workspace(bench))


def run(bench: Bench, session: str, script: str) -> str:
    return scratchfs(bench, "run", "-q", "-s", session, "--", "bash", "-ec", script)


def timed(bench: Bench, *args: str) -> float:
    start = time.perf_counter()
    scratchfs(bench, *args)
    return time.perf_counter() - start


def bodies(bench: Bench, session: str) -> set[int]:
    layer = bench.scratch / ".local/state/scratchfs/sessions" / session / "layer"
    return {path.stat().st_ino for path in layer.glob("*-*")}


def history(bench: Bench) -> Trials:
    """Each session is filled once, and stays until the benchmark ends."""
    def trial(session: str) -> dict[str, Sample]:
        run(bench, session, "date +%N >stamp")
        os.sync()
        before = bodies(bench, session)
        snapshot = timed(bench, "snapshot", "-s", session)
        fork = timed(bench, "fork", "-s", session, "fork")
        if not before or not bodies(bench, "fork") <= bodies(bench, session) == before:
            raise BenchError("a snapshot or a fork copied bodies")
        files = run(bench, "fork", "ls | wc -l")
        bench.purge("fork")
        return {f"snapshot, {FILES} files": Sample(snapshot, files),
                f"fork, {FILES} files": Sample(fork, files)}

    trials: Trials = {}
    for mebibytes in (1, 64 if bench.quick else 1024):
        session = f"holds-{mebibytes}"
        run(bench, session, f"head -c {mebibytes}M /dev/urandom"
                            f" | split -a 3 -b {(mebibytes << 20) // FILES}")
        trials[f"{mebibytes} MiB"] = partial(trial, session)
    return trials


def snapshots(bench: Bench) -> Trials:
    """Both sessions hold the same files. In one, each snapshot follows a change to one of them."""
    count, files = (20, 200) if bench.quick else (1000, 10000)
    project = workspace(bench)
    for session in ("fresh", "aged"):
        run(bench, session, f"mkdir old; cd old; seq {files} | split -a 4 -d -l 1")
    scratchfs(bench, "start", "-s", "aged")
    for number in range(count):
        run(bench, "aged", f"echo {number} >old/x{number % 100:04}")
    scratchfs(bench, "stop", "-s", "aged")
    if len(json.loads(scratchfs(bench, "snapshots", "-s", "aged", "--json"))["snapshots"]) < count:
        raise BenchError("a run took no snapshot")

    def trial(session: str) -> dict[str, Sample]:
        argv = ["env", "SCRATCHFS_WARM=0", str(bench.scratchfs), "run", "-q", "-s", session, "-C",
                str(project), "--", *BASH]
        with shell(bench, argv) as inside:
            lookups = inside.run(f"seq -f old/x%04g 0 {files - 1} | xargs stat -c %F | uniq -c")
            writes = inside.run(f"mkdir new; seq {files} | split -a 4 -l 1 - new/; sync new")
            written = inside.run("cat new/* | cksum; rm -r new")[1]
        return {f"look up {files:,} files": Sample(*lookups),
                f"write {files:,} files": Sample(writes[0], written)}

    return {"fresh": partial(trial, "fresh"), f"{count:,} snapshots": partial(trial, "aged")}


def processor_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def own_kib(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"^Rss(?:Anon|Shmem):\s*(\d+)", status, re.M)))


def crowd(bench: Bench) -> Trials:
    """The idle row has the processor time of the busiest daemon, and the memory of the largest."""
    names = [f"crowd-{number}" for number in range(4 if bench.quick else 100)]

    def start(name: str) -> None:
        bench.call("env", "SCRATCHFS_WARM=0", bench.scratchfs, "start", "-s", name)
        bench.call(bench.scratchfs, "run", "-q", "-s", name, "sh", "-c", f"echo {name} >>README")

    def idle() -> Sample:
        sessions = json.loads(bench.call(bench.scratchfs, "list", "--json"))["sessions"]
        pids = [session["pid"] for session in sessions if session["name"] in names]
        time.sleep(0 if bench.quick else 11)  # until each daemon has closed its idle descriptors
        before = list(map(processor_seconds, pids))
        time.sleep(IDLE_SECONDS)
        spent = max(processor_seconds(pid) - start for pid, start in zip(pids, before))
        return Sample(max(spent, 0), str(len(pids)), max(map(own_kib, pids)))

    def check(name: str) -> None:
        seen = bench.call(bench.scratchfs, "run", "-q", "-s", name, "cat", "README")
        if seen != f"{(bench.inputs.linux / 'README').read_text()}{name}\n":
            raise BenchError(f"{name} does not have its own README")

    def trial() -> dict[str, Sample]:
        with ThreadPoolExecutor(len(names)) as pool:
            begun = time.perf_counter()
            list(pool.map(start, names))
            started = Sample(time.perf_counter() - begun, "started")
            resting = idle()
            list(pool.map(check, names))
            list(pool.map(bench.purge, names))
        return {f"start and write, {len(names)} sessions": started,
                f"a daemon idle for {IDLE_SECONDS} s": resting}

    return {"scratchfs": trial}
