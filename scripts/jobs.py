"""Runs commands side by side, and prints each one's output whole."""

import os
import shlex
import subprocess
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))


@dataclass
class Job:
    name: str
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path = CHECKOUT


@dataclass
class Result:
    job: Job
    passed: bool
    output: str
    seconds: float
    cpu_seconds: float


def run(job: Job) -> Result:
    start = time.monotonic()
    with subprocess.Popen(job.argv, cwd=job.cwd, env=os.environ | job.env,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace") as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return Result(job, status == 0, output, time.monotonic() - start,
                  usage.ru_utime + usage.ru_stime)


def run_all(jobs: Iterable[Job], at_once: int = CORES) -> Iterator[Result]:
    """Starts the jobs in order, and gives results as they come."""
    pool = ThreadPoolExecutor(at_once)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_or_exit(job: Job) -> None:
    result = run(job)
    if not result.passed:
        raise SystemExit(f"{result.output}failed: {shlex.join(job.argv)}")


def configure(build: str, options: list[str]) -> None:
    """Makes a build directory of its own for a check. Warnings are errors in all of them."""
    again = ["--reconfigure"] if (CHECKOUT / build / "build.ninja").exists() else []
    run_or_exit(Job(build, ["meson", "setup", *again, build, "-Dwerror=true", *options]))
