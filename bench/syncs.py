"""Workloads that wait for the disk again and again, on each filesystem."""

import shlex
import shutil
from pathlib import Path

import inputs
from filesystems import Shell
from inputs import OUTPUT
from model import Bench, BenchError, Sample, Trials
from trees import on_each_filesystem


def _make_package(bench: Bench, files: int) -> Path:
    top = bench.directory("package")
    inputs.fill(top / "usr/share/bench", files, lambda number: inputs.code(str(number)))
    (top / "DEBIAN").mkdir()
    (top / "DEBIAN/control").write_text("Package: bench\nVersion: 1\nArchitecture: all\n"
                                        "Maintainer: Benchmark\nDescription: Files\n")
    bench.call("dpkg-deb", "-Znone", "--build", top)
    return top.with_suffix(".deb")


def _find_initdb() -> str:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"),
                                          default=None)
    if not found:
        raise BenchError("initdb is missing: install PostgreSQL")
    return str(found)


def syncs(bench: Bench) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        shell.run(f"mkdir -p {OUTPUT}/root/var/lib/dpkg; cd {OUTPUT};"
                  " sqlite3 db 'create table t(x)'")
        return {
            "300 SQLite transactions": shell.measure(
                f"seq -f 'insert into t values(%g);' {transactions} | sqlite3 db",
                "sqlite3 db 'select sum(x) from t'", transactions),
            "dpkg -i, 500 files": shell.measure(
                f"dpkg --root=root --force-not-root --log=/dev/null -i {package} >/dev/null",
                "find root/usr -type f | sort | xargs cksum | cksum", files),
            "initdb": shell.measure(f"{initdb} -A trust -U bench data >/dev/null",
                                    "find data -type f | wc -l"),
        }

    transactions, files = bench.scaled(300), bench.scaled(500)
    package, initdb = shlex.quote(str(_make_package(bench, files))), shlex.quote(_find_initdb())
    return on_each_filesystem(bench, bench.directory("project"), work)
