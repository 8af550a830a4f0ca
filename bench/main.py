"""Measures scratchfs beside its alternatives, taking turns in one run, and checks each result."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import inputs
import report
from model import Bench, BenchError, Sample, Trials
from workloads import WORKLOADS, require_clean_tree

ROUNDS = 5


def measure(trials: Trials, rounds: int) -> dict[str, dict[str, list[Sample]]]:
    """Gives the samples by row and contender. Each round starts with another contender."""
    names = list(trials)
    rows: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: {name: [] for name in names})

    # This fills caches, and says what the results should be.
    expected = trials[names[0]]()
    for turn in range(rounds):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            os.sync()
            for row, sample in trials[name]().items():
                if not sample.result or sample.result != expected[row].result:
                    raise BenchError(f"{row}: {name} gave {sample.result[:300]!r},"
                                     f" not {expected[row].result[:300]!r}")
                rows[row][name].append(sample)
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--quick", action="store_true", help="one round, and a smaller search")
    parser.add_argument("--rounds", type=int, help=f"of each workload (default {ROUNDS})")
    parser.add_argument("--source", type=Path, default=inputs.SOURCE,
                        help="the archive from which the Linux tree is made, the first time")
    parser.add_argument("--cache", type=Path, required=True, help="where that tree is kept")
    parser.add_argument("--scratchfs", type=Path, required=True, help="the command to measure")
    args = parser.parse_args()

    for name in args.workloads:
        if name not in WORKLOADS:
            parser.error(f"no workload is called '{name}': there are {', '.join(WORKLOADS)}")
    if args.rounds is None:
        args.rounds = 1 if args.quick else ROUNDS
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def run(bench: Bench, names: list[str], rounds: int) -> list[report.Figure]:
    figures = []
    require_clean_tree(bench)
    print(f"{report.machine()}; {rounds} of each")
    for name in names:
        for row, samples in measure(WORKLOADS[name](bench), rounds).items():
            summary = report.summarise(row, samples)
            print(f"\n{report.table(summary)}", flush=True)
            figures += summary
    return figures


def main() -> None:
    args = parse_arguments()
    cache = args.cache.resolve()
    prepared = inputs.prepare(cache, args.source.resolve())
    bench = Bench(args.scratchfs.resolve(), prepared,
                  Path(tempfile.mkdtemp(prefix="scratch.", dir=cache)), args.quick)
    try:
        figures = run(bench, args.workloads or list(WORKLOADS), args.rounds)
    except BenchError as error:
        sys.exit(f"bench: {error}")
    finally:
        bench.remove(bench.scratch)
    report.write_json(cache / "results.json", figures)
    print(f"\nAs JSON: {cache / 'results.json'}")


if __name__ == "__main__":
    main()
