#!/usr/bin/python3
"""Runs the end-to-end tests on Debian's Linux 6.1, with cgroup v2, under qemu."""

import argparse
import io
import os
import re
import shlex
import signal
import sys
from pathlib import Path
from typing import TextIO

import check
import guest
from jobs import CHECKOUT, CORES

EMULATED_TIME_SCALE = 10
TESTS_FAILED, NO_TESTS = 1, 5  # statuses of pytest
OUTCOME = re.compile(r"(PASSED|FAILED) +[\d.]+ s (.*)")


def outcomes(log: str) -> dict[str, bool]:
    """Whether each test passed, the last time that it ran."""
    matches = map(OUTCOME.fullmatch, log.splitlines())
    return {match[2]: match[1] == "PASSED" for match in matches if match}


def shell_job(who: str, script: str) -> list[str]:
    script = f"PATH=$E2E_BUILD:$PATH; cd; {script}"
    return [shlex.join(["scripts/launch.py", "--isolate", who, "bash", "-c", script]),
            'echo "ENDED $?"']


def pytest_job(who: str, args: argparse.Namespace, leave_out: list[str]) -> list[str]:
    pytest = ["./dev", "e2e", who, "-p", "in_guest", "--leave-out=/run/leave-out",
              f"--time-scale={args.time_scale}", "-o", "python_files=test_*.py guest_*.py"]
    if not any("tests/e2e" in word and not word.startswith("-") for word in args.pytest):
        pytest += ["tests/e2e", "--ignore-glob=*/page/test_*page*.py"]

    # Shards would garble each other's reports, so one is shown only if pytest itself fails.
    return ["export PYTHONPATH=$PWD/tests/kernel",
            shlex.join(["printf", r"%s\n", *leave_out]) + " >/run/leave-out",
            f"for shard in {{1..{args.jobs}}}; do {{",
            f"report=$({shlex.join(pytest + args.pytest)} --shard=$shard/{args.jobs})",
            "status=$?",
            f'((status <= {TESTS_FAILED} || status == {NO_TESTS})) || echo "$report"',
            'echo "ENDED $status"',
            "} & done; wait"]


def run_job(machine: guest.Machine, job: list[str], log: TextIO) -> list[int]:
    """Shows and logs what the job prints. Returns the statuses that it told of."""
    start = ["export HOME=/root PATH=/usr/bin:/usr/sbin:/bin:/sbin LANG=C.UTF-8",
             f"export E2E_BUILD={shlex.quote(str(machine.build))}",
             f"cd {shlex.quote(str(CHECKOUT))} || exit"]
    statuses = []
    with guest.boot(machine, "\n".join(start + job)) as lines:
        for line in lines:
            if match := re.fullmatch(r"(.*)ENDED (\d+)\n", line):
                statuses.append(int(match[2]))
                line = match[1]
            log.write(line)
            print(line, end="", flush=True)
    if not statuses:
        print(f"test-kernel: the guest stopped early; its console is in {machine.console}")
    return statuses


def run_pass(machine: guest.Machine, who: str, args: argparse.Namespace) -> bool:
    if args.shell:
        return run_job(machine, shell_job(who, args.shell), io.StringIO()) == [0]

    path = machine.build / f"kernel-{machine.kernel.release}-{who}.log"
    with open(path, "a" if args.resume else "w", buffering=1) as log:
        passed = [name for name, good in outcomes(path.read_text()).items() if good]
        try:
            statuses = run_job(machine, pytest_job(who, args, passed), log)
        finally:
            results = outcomes(path.read_text())
            failed = [name for name, good in results.items() if not good]
            for name in failed:
                print(f"failed: {name}")
            print(f"Linux {machine.kernel.release}, as {who}: "
                  f"{len(results) - len(failed)} passed, {len(failed)} failed")
    if len(statuses) < args.jobs or not set(statuses) <= {0, TESTS_FAILED, NO_TESTS}:
        print("test-kernel: not every test ran")
        return False
    return bool(results) and not failed and TESTS_FAILED not in statuses


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev test-kernel", description=__doc__)
    parser.add_argument("--resume", action="store_true",
                        help="leave out the tests that have passed since the last run without it")
    parser.add_argument("--jobs", type=int, default=min(CORES, 4), metavar="N",
                        help="the guest's processors, and how many tests run at once")
    parser.add_argument("--time-scale", type=float, metavar="FACTOR",
                        default=1 if guest.kvm_works() else EMULATED_TIME_SCALE,
                        help="multiplies the tests' time limits (default: %(default)s)")
    parser.add_argument("--package", type=Path, metavar="DEB", help="boot this kernel instead")
    parser.add_argument("--shell", metavar="SCRIPT", help="run this in place of the tests")
    parser.add_argument("who", nargs="?", choices=["user", "root"], help="default: each in turn")
    parser.add_argument("pytest", nargs=argparse.REMAINDER, help="arguments for pytest")
    args = parser.parse_args()
    if args.jobs < 1 or args.time_scale <= 0:
        parser.error("--jobs and --time-scale must be positive")
    return args


def main() -> int:
    args = parse_arguments()
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if "E2E_BUILD" not in os.environ:
        check.build("plain")
    build = (CHECKOUT / os.environ.get("E2E_BUILD", "build-plain")).resolve()
    if not (build / "scratchfs").exists():
        sys.exit(f"test-kernel: nothing is built in {build}")

    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "scratchfs-kernel")
    cache.mkdir(parents=True, exist_ok=True)
    kernel = guest.unpack(args.package or guest.download(cache), cache.resolve())
    print(f"booting Linux {kernel.release}", "with KVM" if guest.kvm_works() else "in emulation",
          flush=True)

    machine = guest.Machine(kernel, build, args.jobs)
    try:
        passes = [run_pass(machine, who, args) for who in ("user", "root")
                  if args.who in (who, None)]
    except KeyboardInterrupt:
        sys.exit("test-kernel: interrupted; --resume goes on from here")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
