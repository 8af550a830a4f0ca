#!/usr/bin/python3
"""Lints the named files and directories, or the whole checkout."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from jobs import CHECKOUT, Job, configure, run_all

BUILD = "build-lint"
PAGE = "tools/review/page/"

# The analyser takes memory that a list still holds for a leak, and loses track of which results
# leave an out-parameter unset. LeakSanitizer and -Wmaybe-uninitialized find the real cases.
ANALYZER = ["-fanalyzer", "-Wno-analyzer-malloc-leak", "-Wno-analyzer-use-of-uninitialized-value",
            "-fdiagnostics-plain-output", "-O0", "-g0", "-S", "-o", os.devnull]


def project_files(paths: list[str]) -> list[str]:
    listing = subprocess.run(
        ["git", "-C", CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard",
         "--", *(os.path.abspath(path) for path in paths)],
        check=True, stdout=subprocess.PIPE, text=True)
    return [name for name in listing.stdout.split("\0") if (CHECKOUT / name).is_file()]


def is_shell(name: str) -> bool:
    with open(CHECKOUT / name, "rb") as file:
        return name.endswith(".sh") or bool(re.match(rb"#!.*\b(ba)?sh\b", file.read(40)))


def compiler_flags() -> dict[str, list[str]]:
    """What the build passes for each source file, without its inputs and outputs."""
    configure(BUILD, ["-Dfaults=true"])
    flags = {}
    for entry in json.loads((CHECKOUT / BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        first = next(i for i, word in enumerate(words) if word.startswith("-"))  # past ccache
        flags[os.path.normpath(Path(BUILD, entry["file"]))] = words[first:words.index("-MD")]
    return flags


def compiler_jobs(sources: list[str]) -> Iterator[Job]:
    flags = compiler_flags() if sources else {}
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in sources:
        # Tests compile some programs themselves.
        alike[tuple(flags.get(name, ["-I..", "-std=gnu17", "-D_GNU_SOURCE"]))].append(f"../{name}")

    # clang-tidy is slow to start, so each one takes all the files that share their flags.
    for words, paths in alike.items():
        yield Job("clang-tidy", ["clang-tidy", "--quiet", *paths, "--", *words],
                  cwd=CHECKOUT / BUILD)
    for words, paths in alike.items():
        for path in paths:
            if not path.startswith("../tests/"):
                yield Job("gcc -fanalyzer", ["gcc", *words, *ANALYZER, path], cwd=CHECKOUT / BUILD)


def lint_jobs(files: list[str]) -> Iterator[Job]:
    c = [name for name in files if name.endswith((".c", ".h"))]
    product = [name for name in c if not name.startswith("tests/")]
    python = [name for name in files if name.endswith(".py")]
    for name, argv, subjects in [
        ("mypy", ["mypy"], [name for name in python if not name.startswith("tests/")]),
        ("flake8", ["flake8", "--jobs=1"], python),
        ("shellcheck", ["shellcheck"], list(filter(is_shell, files))),
        ("clang-format", ["clang-format", "--dry-run", "--Werror"], c),
        ("layers", ["scripts/layers.py"], product),
        ("names", ["scripts/names.py"], product),
        ("causes", ["scripts/causes.py"], product),
    ]:
        if subjects:
            yield Job(name, argv + subjects)
    if any(name.startswith(PAGE) for name in files):
        yield Job("tsc", ["tsc", "--project", PAGE])
    yield from compiler_jobs([name for name in c if name.endswith(".c")])


def main() -> int:
    files = project_files(sys.argv[1:])
    if not files:
        sys.exit("lint: no such files in the project")
    failures: Counter[str] = Counter()
    for result in run_all(lint_jobs(files)):
        failures[result.job.name] += not result.passed
        if not result.passed:
            print(re.sub(r"(?m)^\d+ warnings? generated.\n", "", result.output), end="", flush=True)
    verdicts = [f"{name} {'FAILED' if count else 'ok'}" for name, count in sorted(failures.items())]
    print(f"lint of {len(files)} files: {', '.join(verdicts) or 'none has a linter'}")
    return 1 if failures.total() else 0


if __name__ == "__main__":
    sys.exit(main())
