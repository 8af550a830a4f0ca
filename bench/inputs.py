"""What the workloads work on. Most of it is made once, and kept in the cache directory."""

import base64
import hashlib
import io
import json
import os
import random
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from model import MIB, Bench, BenchError, remove

SOURCE = Path("/usr/src/linux-source-6.1.tar.xz")
ARCHIVED = ["Documentation", "include", "arch/arm", "scripts", "tools"]
PROJECT = ["fs", "kernel", "lib", "mm", "net"]
OUTPUT = "bench-output"  # the only name that a workload may create in its tree
FILES_PER_DIRECTORY = 20
FILES_PER_PACKAGE = 50

NPM_FLAGS = ["--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--logs-max=0",
             "--loglevel=error"]

STAND_IN_MAKEFILE = """\
tinyconfig: ; mkdir -p $(O)/mm
mm/: $(patsubst %.c,$(O)/%.o,$(wildcard mm/*.c))
$(O)/%.o: %.c ; $(CC) -O2 -c -o $@ $<
"""


@dataclass(frozen=True)
class Linux:
    tree: Path  # a clean git repository of about 78,000 files
    archive: Path  # an uncompressed tar of about 28,000 entries
    files: int
    archived: int


def _place(bench: Bench) -> Path:
    place = bench.cache if bench.scale == 1 else bench.cache / f"scale-{bench.scale:g}"
    place.mkdir(exist_ok=True)
    return place


def _kept(path: Path, make: Callable[[Path], None]) -> Path:
    """It gets its name last, so an interrupted preparation starts again."""
    if not path.exists():
        print(f"Preparing {path}, once", file=sys.stderr)
        unfinished = path.with_name(f"{path.name}.partial")
        remove(unfinished)
        make(unfinished)
        unfinished.rename(path)
    return path


def code(seed: str) -> bytes:
    """Text that compresses about as source does, mostly of a few KiB and now and then far more."""
    chance = random.Random(seed)
    lines = min(int(chance.lognormvariate(4, 1.1)) + 1, 4000)
    return "".join(f"exports.f{line} = (value) => value * {chance.getrandbits(32)};\n"
                   for line in range(lines)).encode()


def fill(top: Path, files: int, content: Callable[[int], bytes] = lambda _: b"") -> None:
    for number in range(files):
        group, place = divmod(number, FILES_PER_DIRECTORY)
        directory = f"{top}/d{group // 100}/d{group % 100}"
        if place == 0:
            os.makedirs(directory)
        with open(f"{directory}/file-{number:06}.c", "wb", buffering=0) as file:
            file.write(content(number))


def _make_stand_in(bench: Bench, tree: Path) -> None:
    """Has the names that the workloads use, in Linux's proportions."""
    def content(number: int) -> bytes:
        return code(str(number)) + (b"" if number % 50 else b"copy_from_user\n")

    for name, files in {"drivers": 31600, "fs": 20000, **dict.fromkeys(ARCHIVED, 5300)}.items():
        fill(tree / name, bench.scaled(files), content)
    (tree / "mm").mkdir()
    for name in ["mmap", *(f"part{number}" for number in range(bench.scaled(200)))]:
        (tree / f"mm/{name}.c").write_text(
            f"#include <stdlib.h>\nvoid *get_{name}(void) {{ return malloc(1); }}\n")
    (tree / "Makefile").write_text(STAND_IN_MAKEFILE)
    (tree / "README").write_text("A stand-in for Linux\n")


def _commit_all(bench: Bench, tree: Path) -> None:
    run = partial(bench.call, cwd=tree)
    run("git", "init", "-q", "-b", "main")
    run("git", "config", "gc.auto", "0")
    # With the threshold at one byte, git writes one pack in place of a file for each object.
    run("git", "-c", "core.compression=1", "-c", "core.bigFileThreshold=1", "add", "--all")
    run("git", "-c", "user.name=Benchmark", "-c", "user.email=bench@example.org",
        "commit", "-q", "-m", "Linux")


def _make_tree(bench: Bench, tree: Path) -> None:
    run = partial(bench.call, cwd=tree)
    tree.mkdir()
    if bench.scale < 1:
        _make_stand_in(bench, tree)
    elif bench.source.exists():
        run("tar", "-xf", bench.source, "--strip-components=1")
        # Debian's packaging ignores the whole tree, which would spare git its search for new files.
        run("sed", "-i", r"\|^/\*$|d", ".gitignore")
    else:
        raise BenchError(f"{bench.source} is missing: install Debian's linux-source-6.1,"
                         " or name any Linux source archive with --source")
    _commit_all(bench, tree)


def require_clean(bench: Bench, tree: Path) -> None:
    """Also settles git's index, and fills the host's cache."""
    if bench.call("git", "status", "--porcelain", cwd=tree):
        raise BenchError(f"{tree} has changes: delete it, and it will be made again")


def linux(bench: Bench) -> Linux:
    """Below full size, the tree is a generated one."""
    def pack(path: Path) -> None:
        bench.call("tar", "-cf", path, *ARCHIVED, cwd=tree)

    tree = _kept(_place(bench) / "linux", lambda path: _make_tree(bench, path))
    archive = _kept(_place(bench) / "archive.tar", pack)
    remove(tree / OUTPUT)
    require_clean(bench, tree)
    return Linux(tree, archive, bench.call("git", "ls-files", cwd=tree).count("\n"),
                 bench.call("tar", "-tf", archive).count("\n"))


def project(bench: Bench) -> Path:
    """A clean git repository of about 5,000 of Linux's files, and hello.c."""
    def make(top: Path) -> None:
        tree = linux(bench).tree
        top.mkdir()
        bench.call("cp", "-a", *filter(Path.exists, map(tree.joinpath, PROJECT)), top)
        (top / "hello.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
        _commit_all(bench, top)

    tree = _kept(_place(bench) / "project", make)
    remove(tree / OUTPUT)
    require_clean(bench, tree)
    return tree


def empty_files(bench: Bench, files: int) -> Path:
    return _kept(_place(bench) / f"files-{files}", lambda path: fill(path, files))


def large_file(bench: Bench) -> Path:
    """1 GiB with no two blocks alike, alone in a directory of the workload's own."""
    path, block = bench.directory("large") / "file", random.Random(0).randbytes(MIB - 8)
    with path.open("wb") as file:
        for number in range(bench.scaled(1024, least=4)):
            file.write(number.to_bytes(8, "little") + block)
    return path


def _pack_package(name: str, path: Path) -> str:
    """Gives the archive's digest, as npm writes it."""
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}).encode()}
    for number in range(FILES_PER_PACKAGE - 1):
        files[f"lib/part{number // 10}/module{number}.js"] = code(f"{name} {number}")
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for member, content in files.items():
            header = tarfile.TarInfo(f"package/{member}")
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return "sha512-" + base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()


def _make_packages(bench: Bench, top: Path, count: int) -> None:
    project = top / "project"
    project.mkdir(parents=True)
    wanted = {f"package-{number}": f"file:package-{number}.tgz" for number in range(count)}
    manifest = {"name": "project", "version": "1.0.0", "dependencies": wanted}
    locked = {f"node_modules/{name}": {"version": "1.0.0", "resolved": place,
                                       "integrity": _pack_package(name, project / f"{name}.tgz")}
              for name, place in wanted.items()}
    (project / "package.json").write_text(json.dumps(manifest))
    (project / "package-lock.json").write_text(
        json.dumps({"name": "project", "lockfileVersion": 3, "packages": {"": manifest, **locked}}))
    bench.call("npm", "cache", "add", *NPM_FLAGS, "--cache", top / "cache", *wanted.values(),
               cwd=project)
    # Without the archives, an install can only come from the cache.
    remove(*project.glob("*.tgz"))


def packages(bench: Bench, count: int) -> Path:
    """Holds `project`, which depends on that many packages, and npm's `cache`, which has them."""
    return _kept(_place(bench) / f"packages-{count}", lambda top: _make_packages(bench, top, count))
