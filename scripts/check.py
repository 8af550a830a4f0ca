#!/usr/bin/python3
"""Builds the test variants, and runs the unit and end-to-end tests against them."""

import argparse
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator

from jobs import CHECKOUT, CORES, Job, Result, configure, run_all, run_or_exit

# The tests start thousands of processes. Linked statically and at a fixed address, each is spared
# 130,000 relocations; and UBSan obeys log_path beside ASan.
VARIANTS: dict[str, list[str]] = {
    "plain": [],
    "asan": ["-Db_sanitize=address,undefined", "-Doptimization=1", "-Db_lundef=false",
             "-Db_staticpic=false", "-Dc_args=-fno-sanitize-recover=all -fno-pie -g1",
             "-Dc_link_args=-static-libasan -static-libubsan -no-pie"],
    "tsan": ["-Db_sanitize=thread", "-Doptimization=1", "-Dc_args=-g1", "-Dtests=false",
             "-Dman=disabled"],
}

# A pass spends part of its time waiting, so one more than there are cores keeps them busy.
AT_ONCE = CORES + 1

# A whole pass is cut up, so that none is left to run alone at the end.
SHARDS = min(AT_ONCE, 8)


def build(variant: str) -> None:
    print(f"building build-{variant}", flush=True)
    configure(f"build-{variant}", ["-Dfaults=true", *VARIANTS[variant]])
    run_or_exit(Job(variant, ["ninja", "-C", f"build-{variant}"]))


def e2e_passes(variant: str, long: bool) -> dict[str, str]:
    """The marks to run, for each of user and root. Every test meets both, and both main builds."""
    if variant == "tsan":
        return {"user": "tsan"}
    if os.geteuid() != 0:
        return {"user": ""}
    if variant == "asan":
        return {"user": "", "root": "root_only"}
    return {"user": "" if long else "user_only", "root": ""}


def e2e_jobs(variant: str, long: bool) -> Iterator[Job]:
    for who, marks in e2e_passes(variant, long).items():
        shards = 1 if marks else SHARDS
        for shard in range(1, shards + 1):
            yield Job(f"end-to-end, {variant}, as {who}" + f", {shard}/{shards}" * (shards > 1),
                      ["./dev", "e2e", who, "tests/e2e", "--durations=5", "-m", marks,
                       f"--shard={shard}/{shards}", *["--long"] * long],
                      env={"E2E_BUILD": f"build-{variant}"})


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
        print(f"{result.job.name:32} {counts['passed']:5} passed, {counts['failed']} failed"
              f" in {result.seconds:.0f} s ({result.cpu_seconds:.0f} s of CPU)")
    if os.geteuid() != 0:
        print("The tests that need root ran in none of these.")
    print(f"{total['passed']} passed, {total['failed']} failed")
    return not total["failed"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test", description=__doc__)
    parser.add_argument("--long", action="store_true", help="add the tests that CI leaves out")
    parser.add_argument("--only", choices=VARIANTS, help="test one variant")
    args = parser.parse_args()

    variants = [args.only] if args.only else ["asan", "plain", "tsan"]
    for variant in variants:
        build(variant)
    jobs: list[Job] = []
    for variant in variants:
        if variant != "tsan":
            jobs.append(unit_job(variant))
        jobs += e2e_jobs(variant, args.long)

    results = []
    for result in run_all(jobs, AT_ONCE):
        print(f"== {result.job.name}\n{result.output}", flush=True)
        results.append(result)
    return 0 if report(results) else 1


if __name__ == "__main__":
    sys.exit(main())
