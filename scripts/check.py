#!/usr/bin/python3
"""Builds the test variants, and runs the unit and end-to-end tests against them."""

import argparse
import json
import os
import re
import sys
from collections import Counter
from typing import NamedTuple

from jobs import CHECKOUT, CORES, Job, Result, configure, run_all, run_or_exit

# The tests start thousands of processes. Linked statically and at a fixed address, each is spared
# 130,000 relocations; and UBSan obeys log_path beside ASan.
VARIANTS: dict[str, list[str]] = {
    "plain": ["-Dc_args=-g1"],
    "asan": ["-Db_sanitize=address,undefined", "-Doptimization=1", "-Db_lundef=false",
             "-Db_staticpic=false", "-Dc_args=-fno-sanitize-recover=all -fno-pie -g1",
             "-Dc_link_args=-static-libasan -static-libubsan -no-pie"],
    "tsan": ["-Db_sanitize=thread", "-Doptimization=0", "-Dc_args=-g1", "-Dtests=false",
             "-Dman=disabled"],
}

# These two checks cost a quarter of an end-to-end pass under ASan, nearly all as processes start:
# one registers each global, and one measures libgit2's certificate bundle again at every search in
# it. The unit tests and --all keep both.
QUICK_ASAN = "report_globals=0:intercept_strstr=0"

# A pass spends part of its time waiting, so one more than there are cores keeps them busy.
AT_ONCE = CORES + 1

# A whole pass is cut up, so that none is left to run alone at the end.
SHARDS = min(AT_ONCE, 8)


class Pass(NamedTuple):
    variant: str
    who: str
    marks: str = ""
    shard: str = "1/1"


TSAN_PASS = Pass("tsan", "user", "tsan")

# Every end-to-end test once, and a third of them again as root. The longest passes come first.
QUICK_PASSES = [
    Pass("asan", "user", "not plain_only", "1/3"),
    Pass("plain", "user", "not plain_only", "2/3"),
    Pass("plain", "user", "not plain_only", "3/3"),
    Pass("plain", "root", "not root_only and not plain_only", "1/3"),
    Pass("plain", "user", "plain_only"),
    Pass("asan", "root", "root_only"),
    TSAN_PASS,
    Pass("plain", "root", "plain_only"),
]

ALL_PASSES = [
    *(Pass(variant, who, shard=f"{shard}/{SHARDS}")
      for variant in ("asan", "plain") for who in ("user", "root")
      for shard in range(1, SHARDS + 1)),
    TSAN_PASS,
]


def build(variant: str) -> None:
    print(f"building build-{variant}", flush=True)
    configure(f"build-{variant}", ["-Dfaults=true", *VARIANTS[variant]])
    run_or_exit(Job(variant, ["ninja", "-C", f"build-{variant}"]))


def e2e_job(part: Pass, quick: bool, long: bool) -> Job:
    which = part.marks if part.shard == "1/1" else part.shard
    return Job(f"end-to-end, {part.variant}, as {part.who}, {which}",
               ["./dev", "e2e", part.who, "tests/e2e", "--durations=5", "-m", part.marks,
                f"--shard={part.shard}", *["--long"] * long],
               env={"E2E_BUILD": f"build-{part.variant}", "ASAN_OPTIONS": QUICK_ASAN * quick})


def unit_job(variant: str) -> Job:
    return Job(f"unit, {variant}", ["meson", "test", "-C", f"build-{variant}", "--no-rebuild",
                                    "--num-processes=1", "--timeout-multiplier=2",
                                    "--print-errorlogs"],
               env={"E2E_BUILD": f"build-{variant}"})


def count_tests(result: Result) -> Counter[str]:
    if result.job.argv[0] == "meson":
        log = CHECKOUT / result.job.env["E2E_BUILD"] / "meson-logs/testlog.json"
        text = "".join(json.loads(line)["stdout"] for line in log.read_text().splitlines())
        passed = text.count("[       OK ]")
        return Counter(passed=passed, failed=text.count("[ RUN      ]") - passed)
    counts: Counter[str] = Counter()
    last_line = result.output.rstrip().rpartition("\n")[2]
    for number, outcome in re.findall(r"(\d+) (passed|failed|error)", last_line):
        counts["passed" if outcome == "passed" else "failed"] += int(number)
    return counts


def report(results: list[Result]) -> bool:
    total: Counter[str] = Counter()
    for result in sorted(results, key=lambda result: result.job.name):
        counts = count_tests(result)
        if not result.passed or not counts["passed"]:
            counts["failed"] = max(counts["failed"], 1)
        total += counts
        print(f"{result.job.name:40} {counts['passed']:5} passed, {counts['failed']} failed"
              f" in {result.seconds:.0f} s ({result.cpu_seconds:.0f} s of CPU)")
    if os.geteuid() != 0:
        print("The tests that need root ran in none of these.")
    print(f"{total['passed']} passed, {total['failed']} failed")
    return not total["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    parser.add_argument("--all", action="store_true",
                        help="run each test on both main builds, as a user and as root")
    parser.add_argument("--long", action="store_true", help="--all, and the slow tests too")
    parser.add_argument("--only", choices=VARIANTS, help="--all, on one build")
    args = parser.parse_args()
    quick = not (args.all or args.long or args.only)

    variants = [args.only] if args.only else ["asan", "plain", "tsan"]
    for variant in variants:
        build(variant)
    jobs = [unit_job(variant) for variant in (["asan"] if quick else variants) if variant != "tsan"]
    jobs += [e2e_job(part, quick, args.long) for part in (QUICK_PASSES if quick else ALL_PASSES)
             if part.variant in variants and (part.who == "user" or os.geteuid() == 0)]

    results = []
    for result in run_all(jobs, AT_ONCE):
        print(f"== {result.job.name}\n{result.output}", flush=True)
        results.append(result)
    return 0 if report(results) else 1


if __name__ == "__main__":
    sys.exit(main())
