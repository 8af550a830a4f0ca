"""Workloads for snapshots, forks, and many sessions at once."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import filesystems
import processes
from growth import idle_cpu_seconds, without_warming
from model import MIB, Bench, BenchError, Sample, Trials, require

FILES = 256


def scratchfs(bench: Bench, *args: str) -> str:
    return bench.call(bench.scratchfs, *args)


def run(bench: Bench, session: str, script: str) -> str:
    return scratchfs(bench, "run", "-q", "-s", session, "--", "bash", "-ec", script)


def timed(bench: Bench, *args: str) -> float:
    start = time.perf_counter()
    scratchfs(bench, *args)
    return time.perf_counter() - start


def bodies(bench: Bench, session: str) -> set[int]:
    layer = bench.store / "sessions" / session / "layer"
    return {path.stat().st_ino for path in layer.glob("*-*")}


def history(bench: Bench) -> Trials:
    """Each session is filled once, and stays until the workload ends."""
    def trial(session: str) -> dict[str, Sample]:
        run(bench, session, "date +%N >stamp")
        bench.settle()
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
    for name, mebibytes in {"1 MiB": 1, "1 GiB": bench.scaled(1024, least=2)}.items():
        session = f"holds-{mebibytes}"
        run(bench, session, f"head -c {mebibytes}M /dev/urandom"
                            f" | split -a 3 -b {mebibytes * MIB // FILES}")
        trials[name] = partial(trial, session)
    return trials


def snapshots(bench: Bench) -> Trials:
    """Both sessions hold the same files. In one, each snapshot follows a change to one of them."""
    count, files = bench.scaled(1000), bench.scaled(10000, least=100)
    for session in ("fresh", "aged"):
        run(bench, session, f"mkdir old; cd old; seq {files} | split -a 4 -d -l 1")
    scratchfs(bench, "start", "-s", "aged")
    for number in range(count):
        run(bench, "aged", f"echo {number} >old/x{number % 100:04}")
    scratchfs(bench, "stop", "-s", "aged")
    if len(json.loads(scratchfs(bench, "snapshots", "-s", "aged", "--json"))["snapshots"]) < count:
        raise BenchError("a run took no snapshot")

    def trial(session: str) -> dict[str, Sample]:
        with filesystems.session(without_warming(bench), bench.directory("project"),
                                 session) as shell:
            return {"look up 10,000 files": shell.measure(
                        f"seq -f old/x%04g 0 {files - 1} | xargs stat -c %F | uniq -c",
                        operations=files),
                    "write 10,000 files": shell.measure(
                        f"mkdir new; seq {files} | split -a 4 -l 1 - new/; sync new",
                        "cat new/* | cksum && rm -r new", files)}

    return {"fresh": partial(trial, "fresh"), "1,000 snapshots": partial(trial, "aged")}


def crowd(bench: Bench) -> Trials:
    """The idle row has the processor time of the busiest daemon, and the memory of the largest."""
    names = [f"crowd-{number}" for number in range(bench.scaled(100, least=2))]
    (bench.directory("project") / "README").write_text("shared\n")

    def start(name: str) -> None:
        scratchfs(without_warming(bench), "start", "-s", name)
        run(bench, name, f"echo {name} >>README")

    def idle() -> Sample:
        pids = [session["pid"]
                for session in json.loads(scratchfs(bench, "list", "--json"))["sessions"]]
        return Sample(idle_cpu_seconds(bench, pids), str(len(pids)),
                      peak_bytes=max(map(processes.peak_bytes, pids)))

    def check(name: str) -> None:
        require(run(bench, name, "cat README"), f"shared\n{name}\n", f"the README of {name}")

    def trial() -> dict[str, Sample]:
        with ThreadPoolExecutor(len(names)) as pool:
            begun = time.perf_counter()
            list(pool.map(start, names))
            started = Sample(time.perf_counter() - begun, "started")
            resting = idle()
            list(pool.map(check, names))
            list(pool.map(bench.purge, names))
        return {"start 100 sessions, with a write in each": started,
                "processor time of the busiest in 3 idle seconds": resting}

    return {"scratchfs": trial}
