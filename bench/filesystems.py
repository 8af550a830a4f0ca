"""A shell in a tree on each filesystem that is compared, freshly mounted each time."""

import json
import re
import secrets
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import processes
from model import Bench, BenchError, Sample, in_namespaces, remove

BASH = ["bash", "-o", "pipefail"]
SESSION = "bench"


class Shell:
    """Times commands from within, so that starting the sandbox is no part of any figure."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._mark = secrets.token_hex()
        self.pid = process.pid
        self.server: int | None = None  # the process that serves the filesystem
        self.stats: Callable[[], dict[str, dict[str, int]]] = dict  # its requests, by kind
        self.lock_seconds: Callable[[], float] | None = None  # how long they have waited for locks
        self.run("trap 'kill $(jobs -p) 2>/dev/null' EXIT")

    def _read_to_mark(self) -> str:
        lines: list[str] = []
        for line in self._output:
            if line.endswith(f"{self._mark}\n"):
                return "".join(lines) + line[:-len(self._mark) - 1]
            lines.append(line)
        raise BenchError(f"the shell ended early:\n{''.join(lines[-20:])}")

    def _time(self, command: str) -> tuple[float, float, str]:
        """Gives the seconds that passed, the processor's seconds, and the output."""
        mark = f"echo {self._mark}"
        with suppress(BrokenPipeError):
            self._input.write(f"times; {mark}; start=$EPOCHREALTIME; {{ {command}; }} </dev/null;"
                              f' end="$? $start $EPOCHREALTIME"; {mark}; echo $end; times;'
                              f" {mark}\n")
            self._input.flush()
        before, output, after = (self._read_to_mark() for _ in range(3))
        status, start, end = after.replace(",", ".").split()[:3]
        if status != "0":
            tail = "\n".join(output.splitlines()[-20:])
            raise BenchError(f"'{command}' failed with status {status}:\n{tail}")
        return float(end) - float(start), _sum_of_times(after) - _sum_of_times(before), output

    def _server_costs(self) -> tuple[float, Counter[str]]:
        return (processes.cpu_seconds(self.server) if self.server else 0,
                Counter({kind: values["count"] for kind, values in self.stats().items()}))

    def run(self, command: str) -> str:
        return self._time(command)[2]

    def measure(self, command: str, check: str = "true", operations: int = 1) -> Sample:
        """`check` is not timed. Its output joins the command's as the result."""
        cpu_before, requests_before = self._server_costs()
        seconds, cpu, output = self._time(command)
        cpu_after, requests = self._server_costs()
        peak = processes.peak_bytes(self.server) if self.server else None
        return Sample(seconds, output + self.run(check), cpu_seconds=cpu + cpu_after - cpu_before,
                      peak_bytes=peak, operations=operations,
                      requests=dict(requests - requests_before) if requests else None)


def _sum_of_times(text: str) -> float:
    return sum(int(minutes) * 60 + float(seconds.replace(",", "."))
               for minutes, seconds in re.findall(r"(\d+)m([\d.,]+)s", text))


@contextmanager
def _shell(bench: Bench, tree: Path, argv: Sequence[str]) -> Iterator[Shell]:
    with subprocess.Popen(argv, cwd=tree, env=bench.env, text=True, errors="surrogateescape",
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as process:
        yield Shell(process)


def native(bench: Bench, tree: Path, wrapper: Sequence[str] = ()) -> AbstractContextManager[Shell]:
    return _shell(bench, tree, [*wrapper, *BASH])


@contextmanager
def session(bench: Bench, tree: Path, name: str, flags: Sequence[str] = ()) -> Iterator[Shell]:
    """A shell in a session that outlives it."""
    def stats() -> dict[str, dict[str, int]]:
        return dict(json.loads(bench.call(*ask))["requests"])

    def lock_seconds() -> float:
        return int(json.loads(bench.call(*ask))["lock_waits"]["total_ns"]) / 1e9

    ask = [str(bench.scratchfs), "stats", "--json", "-s", name]
    with _shell(bench, tree, [str(bench.scratchfs), "run", "-q", "-s", name,
                              *(flags or ["--mode", "scratch"]), "--", *BASH]) as shell:
        shell.server = json.loads(bench.call(*ask))["pid"]
        shell.stats, shell.lock_seconds = stats, lock_seconds
        yield shell


@contextmanager
def scratchfs(bench: Bench, tree: Path, flags: Sequence[str] = ()) -> Iterator[Shell]:
    with session(bench, tree, SESSION, flags) as shell:
        yield shell
    bench.purge(SESSION)


def peer_program(cache: Path) -> str:
    """The one that `./dev bench` fetches, or else the machine's."""
    fetched = cache / "peer/bin/fuse-overlayfs"
    return str(fetched) if fetched.exists() else fetched.name


@contextmanager
def overlay(kind: str, bench: Bench, tree: Path, wrapper: Sequence[str] = ()) -> Iterator[Shell]:
    """The tree alone is overlaid, at `merged` in the scratch directory."""
    upper, work, merged = map(bench.directory, ("upper", "work", "merged"))
    mount = ("mount -t overlay overlay -o userxattr" if kind == "overlayfs"
             else shlex.quote(peer_program(bench.cache)))
    options = shlex.quote(f"lowerdir={tree},upperdir={upper},workdir={work}")
    where = shlex.quote(str(merged))
    hint = f"cannot mount {kind}: --contenders can leave it out"
    setup = f'{mount} -o {options} {where} || {{ echo "{hint}"; exit; }}; cd {where}'

    # A FUSE server ends with the PID namespace.
    argv = in_namespaces(["--mount", "--pid", "--fork", "--mount-proc"], setup, [*wrapper, *BASH])
    with _shell(bench, tree, argv) as shell:
        shell.server = next((pid for pid, name in processes.family(shell.pid).items()
                             if name == kind), None)
        yield shell
    remove(upper, work, merged)


Contender = Callable[[Bench, Path], AbstractContextManager[Shell]]

FILESYSTEMS: dict[str, Contender] = {
    "native": native,
    "scratchfs": scratchfs,
    "overlayfs": partial(overlay, "overlayfs"),
    "fuse-overlayfs": partial(overlay, "fuse-overlayfs"),
}

# scratchfs with other settings, for the workloads that ask for them.
VARIANTS: dict[str, Contender] = {
    "--protect": partial(scratchfs, flags=["--protect", "*.lock"]),
    "direct": lambda bench, tree: scratchfs(bench, tree, ["--mode", "direct",
                                                          "--layer", str(tree.parent / "cache")]),
    "no steps": lambda bench, tree: scratchfs(replace(bench, settings={"SCRATCHFS_STEPS": "0"}),
                                              tree),
}
CONTENDERS = FILESYSTEMS | VARIANTS
WRITE_TO_THE_HOST = ("native", "direct")
