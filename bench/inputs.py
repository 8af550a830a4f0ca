"""The Linux tree and the archive that workloads use, made once and kept in a cache directory."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path("/usr/src/linux-source-6.1.tar.xz")
ARCHIVED = ["Documentation", "include", "arch/arm", "scripts", "tools"]


@dataclass(frozen=True)
class Inputs:
    linux: Path  # a clean git repository of about 78,000 files
    archive: Path  # an uncompressed tar of about 28,000 entries


def make(inputs: Inputs, source: Path) -> None:
    def run(*argv: str | Path) -> None:
        subprocess.run(argv, cwd=inputs.linux, check=True)

    shutil.rmtree(inputs.linux, ignore_errors=True)
    inputs.linux.mkdir(parents=True)
    run("tar", "-xf", source, "--strip-components=1")
    # Debian's packaging ignores the whole tree, which would spare git its search for new files.
    run("sed", "-i", r"\|^/\*$|d", ".gitignore")
    run("git", "init", "-q", "-b", "main")
    for key, value in [("user.name", "Benchmark"), ("user.email", "bench@example.org"),
                       ("core.compression", "1"), ("core.bigFileThreshold", "1"), ("gc.auto", "0")]:
        run("git", "config", key, value)
    # With the threshold at one byte, git writes one pack in place of a file for each object.
    run("git", "add", "--all")
    run("git", "config", "--unset", "core.bigFileThreshold")
    run("git", "commit", "-q", "-m", "Linux 6.1")

    partial = inputs.archive.with_suffix(".partial")
    run("tar", "-cf", partial, *ARCHIVED)
    partial.rename(inputs.archive)


def prepare(cache: Path, source: Path = SOURCE) -> Inputs:
    """The archive is made last, so an interrupted preparation starts again."""
    inputs = Inputs(cache / "linux", cache / "archive.tar")
    if not inputs.archive.exists():
        if not source.exists():
            sys.exit(f"bench: {source} is missing: install Debian's linux-source-6.1,"
                     " or name any Linux source archive with --source")
        print(f"Preparing {inputs.linux}, once", file=sys.stderr)
        make(inputs, source)
    return inputs
