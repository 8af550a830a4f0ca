"""Measures scratchfs beside its alternatives, taking turns in one run, and checks each result."""

import argparse
import datetime
import fcntl
import hashlib
import os
import pwd
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import inputs
import machine
import own
import report
import results
import targets
import workloads
from filesystems import CONTENDERS, peer_program
from model import QUICK_SCALE, Bench, BenchError, Workload, remove
from workloads import WORKLOADS

USAGE = """./dev bench [OPTIONS] [WORKLOAD...]
       ./dev bench [OPTIONS] DIR -- COMMAND...
       ./dev bench --publish [JSON...]"""

PATIENCE_SECONDS = 120
SCRATCH_PREFIX = "bench-scratch."


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev bench", usage=USAGE, description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    add("--quick", action="store_true", help=f"--rounds 1 --scale {QUICK_SCALE}")
    add("--rounds", type=int, metavar="N", help="exactly so many; slow contenders get fewer")
    add("--patience", type=float, default=PATIENCE_SECONDS, metavar="SECONDS",
        help="how long a workload may wait for a quiet machine, and go on adding rounds while its"
             " figures are unsteady (default: %(default)s)")
    add("--scale", type=float, metavar="SHARE", help="of every size, up to 1")
    add("--contenders", default=",".join(CONTENDERS), metavar="LIST",
        help="some of %(default)s; native always runs, as the others are checked against it")
    add("--output", type=Path, metavar="JSON", help="where results gather (default: in the cache)")
    add("--copy", type=Path, action="append", default=[], metavar="DIR",
        help="another directory that COMMAND writes to")
    add("--source", type=Path, default=inputs.SOURCE, metavar="ARCHIVE",
        help="from which the Linux tree is made, the first time")
    add("--cache", type=Path, required=True, metavar="DIR", help="where inputs are kept")
    add("--scratchfs", type=Path, required=True, metavar="FILE", help="the command to measure")
    add("--user", help="whom root becomes, once it has mounted XFS")
    return parser


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = make_parser()
    split = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args(words[:split])
    args.command = words[split + 1:]
    args.contenders = args.contenders.split(",")

    if "--" in words:
        if len(args.names) != 1 or not args.command:
            parser.error("give one directory before --, and a command after it")
        for path in map(Path, (*args.names, *args.copy)):
            if not path.is_dir():
                parser.error(f"{path} is not a directory")
    elif args.copy:
        parser.error("--copy goes with DIR -- COMMAND")
    elif unknown := set(args.names) - set(WORKLOADS):
        parser.error(f"no workload is called '{min(unknown)}': there are {', '.join(WORKLOADS)}")
    if unknown := set(args.contenders) - set(CONTENDERS):
        parser.error(f"no contender is called '{min(unknown)}': there are {', '.join(CONTENDERS)}")

    if args.scale is None:
        args.scale = QUICK_SCALE if args.quick and not args.command else 1
    if args.rounds is None and args.quick:
        args.rounds = 1
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0, and at most 1")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not args.scratchfs.is_file():
        parser.error(f"{args.scratchfs} is missing: './dev build' makes it")
    return args


def choose(args: argparse.Namespace) -> dict[str, Workload]:
    if not args.command:
        return {name: WORKLOADS[name] for name in args.names or WORKLOADS}
    directory, *others = (Path(name).resolve() for name in (*args.names, *args.copy))
    return {"own": Workload(partial(own.trials, directory, others, args.command), fresh_bytes=0)}


def measure(bench: Bench, workload: Workload, args: argparse.Namespace) -> results.Run:
    patience = 0 if args.rounds else args.patience
    busy = not bench.is_trivial and not machine.await_quiet(patience)
    build, start = hashlib.sha256(bench.scratchfs.read_bytes()).hexdigest()[:12], time.monotonic()
    rows = workloads.run(bench, workload, args.rounds or workload.rounds, patience)
    figures = [figure for row, samples in rows.items()
               for figure in results.summarise(row, samples)]
    return results.Run(build, datetime.date.today().isoformat(), time.monotonic() - start, busy,
                       figures)


def run_all(bench: Bench, args: argparse.Namespace, output: Path) -> bool:
    """Saves after each workload. One that fails loses its earlier figures, and the rest go on."""
    gathered = results.Results(machine.describe(bench.cache, peer_program(bench.cache)),
                               1 if args.command else bench.scale)
    fresh = results.Results(gathered.machine, gathered.scale)
    if output.exists():
        gathered.merge(output)
    chosen = choose(args)
    print(gathered.machine)
    for name, workload in chosen.items():
        gathered.runs.pop(name, None)
        try:
            run = measure(bench, workload, args)
            gathered.runs[name] = fresh.runs[name] = run
            print(f"\n{name}, in {run.seconds:.0f} s")
            print(report.as_text(report.figures(run.figures)), flush=True)
        except (BenchError, OSError) as error:
            print(f"\nbench: {name}: {error}", file=sys.stderr)
        verdicts = [] if args.command else targets.judge(gathered)
        results.save(output, gathered, [verdict.as_json() for verdict in verdicts])

    rows = fresh.rows()
    if judged := [verdict for verdict in targets.judge(fresh)
                  if not args.command and (verdict.target.work in rows or not args.names)]:
        print(f"\n{report.as_text(report.verdicts(judged))}\n\n{report.tally(judged)}")
    if "append" in chosen and not bench.xfs:
        print("The rows on XFS need root, to set up a loop device.")
    print(*report.caveats(fresh), f"As JSON: {output}", sep="\n")
    return len(fresh.runs) == len(chosen)


def wait_for_turn(cache: Path) -> None:
    """Two runs would spoil each other's figures and trees. The lock lasts until we exit."""
    descriptor = os.open(cache, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print(f"Waiting for another benchmark that is using {cache}", file=sys.stderr)
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def main(args: argparse.Namespace) -> bool:
    cache, xfs = args.cache.resolve(), None
    for path in map(Path, (*args.names, *args.copy) if args.command else ()):
        if cache.is_relative_to(path.resolve()):
            raise BenchError(f"{path} holds {cache}, where its copy would go: name a directory"
                             " beneath it, or another place with --cache")
    if set(str(cache)) & set(",:\\\""):
        raise BenchError(f"overlayfs cannot take the path {cache}: name another with --cache")
    cache.mkdir(parents=True, exist_ok=True)
    wait_for_turn(cache)
    remove(*cache.glob(f"{SCRATCH_PREFIX}*"))  # of a run that was killed
    if args.user:
        user = pwd.getpwnam(args.user)
        os.chown(cache, user.pw_uid, user.pw_gid)
        xfs = machine.mount_xfs(cache, user) if "append" in choose(args) else None
        machine.become(user)

    name = "own" if args.command else "results" if args.scale == 1 else f"results-{args.scale:g}"
    output = (args.output or cache / f"{name}.json").resolve()
    if not os.access(output.parent, os.W_OK):
        raise BenchError(f"user {os.getuid()} cannot write to {output.parent}: change --output")
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=cache))
    chosen = tuple(name for name in CONTENDERS if name in ("native", *args.contenders))
    try:
        return run_all(Bench(args.scratchfs.resolve(), cache, args.source.resolve(), scratch, xfs,
                             chosen, args.scale), args, output)
    finally:
        remove(scratch)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(0 if main(parse_arguments(sys.argv[1:])) else 1)
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
