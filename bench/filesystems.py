"""A shell in the Linux tree on each filesystem that is compared, freshly mounted each time."""

import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from model import Bench, BenchError, in_namespaces

# The only name that a workload may create in the tree. Git does not ignore it.
OUTPUT = "mm/bench-output"


class Shell:
    """Times commands from within, so that starting the sandbox is no part of any figure."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout

    def run(self, command: str) -> tuple[float, str]:
        """Gives the seconds that the command took, and its output."""
        self._input.write(f"start=$EPOCHREALTIME; {{ {command}; }} </dev/null;"
                          ' echo "@@ $? $start $EPOCHREALTIME"\n')
        self._input.flush()
        lines: list[str] = []
        for line in self._output:
            if line.startswith("@@ 0 "):
                start, end = map(float, line.split()[2:])
                return end - start, "".join(lines)
            if line.startswith("@@ "):
                break
            lines.append(line)
        raise BenchError(f"'{command}' failed:\n{''.join(lines[-20:])}")


BASH = ["bash", "-o", "pipefail"]


@contextmanager
def shell(bench: Bench, argv: list[str]) -> Iterator[Shell]:
    with subprocess.Popen(argv, cwd=bench.inputs.linux, env=bench.env, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Shell(process)


@contextmanager
def native(bench: Bench) -> Iterator[Shell]:
    try:
        with shell(bench, BASH) as opened:
            yield opened
    finally:
        bench.remove(bench.inputs.linux / OUTPUT)


@contextmanager
def scratchfs(bench: Bench) -> Iterator[Shell]:
    with shell(bench, [str(bench.scratchfs), "run", "-q", "-s", "bench", "--", *BASH]) as opened:
        yield opened
    bench.purge("bench")


@contextmanager
def overlay(mount: str, bench: Bench) -> Iterator[Shell]:
    upper, work, merged = (bench.scratch / name for name in ("upper", "work", "merged"))
    for directory in (upper, work, merged):
        directory.mkdir()
    options = shlex.quote(f"lowerdir={bench.inputs.linux},upperdir={upper},workdir={work}")
    where = shlex.quote(str(merged))
    setup = f'said=$({mount} -o {options} {where} 2>&1) || {{ echo "$said"; exit; }}; cd {where}'

    # A FUSE server ends with the PID namespace.
    with shell(bench, in_namespaces(["--mount", "--pid", "--fork", "--mount-proc"], setup,
                                    BASH)) as opened:
        yield opened
    bench.remove(upper, work, merged)


FILESYSTEMS: dict[str, Callable[[Bench], AbstractContextManager[Shell]]] = {
    "native": native,
    "scratchfs": scratchfs,
    "overlayfs": partial(overlay, "mount -t overlay overlay -o userxattr"),
    "fuse-overlayfs": partial(overlay, "fuse-overlayfs"),
}
