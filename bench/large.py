"""Workloads of one large file, on each filesystem."""

import fcntl
import json
import os
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path

import inputs
from filesystems import Shell
from inputs import OUTPUT
from model import KIB, MIB, Bench, Sample, Trials, require
from trees import on_each_filesystem

FS_IOC_FIEMAP, FIEMAP_EXTENT_SHARED = 0xC020660B, 0x2000
FIEMAP, EXTENT = struct.Struct("QQIIII"), struct.Struct("QQQ16xI12x")
EXTENTS_AT_ONCE = 256
RESERVE = "reserve"  # room that a layer sets aside against a full disk, with nothing in it

FIO_JOBS = {"sequential writes of 1 MiB": ("write", MIB),
            "sequential reads of 1 MiB": ("read", MIB),
            "random writes of 4 KiB": ("randwrite", 4 * KIB),
            "random reads of 4 KiB": ("randread", 4 * KIB)}


def _read(shell: Shell, name: str, mebibytes: int, check: str) -> Sample:
    return shell.measure(f"dd status=none if={name} of=/dev/null bs=1M", check, mebibytes)


def writes(bench: Bench) -> Trials:
    def write(shell: Shell, name: str, size: str, count: int) -> Sample:
        return shell.measure(f"dd status=none if=/dev/zero of={name} bs={size} count={count}",
                             f"cksum {name}", count)

    def work(shell: Shell) -> dict[str, Sample]:
        small, large, mebibytes = f"{OUTPUT}/small", f"{OUTPUT}/large", bench.scaled(1024)
        shell.run(f"mkdir {OUTPUT}")
        return {"write 128 MiB, 4 KiB at a time": write(shell, small, "4k", bench.scaled(32768)),
                "write 1 GiB": write(shell, large, "1M", mebibytes)}

    return on_each_filesystem(bench, bench.directory("project"), work)


def reads(bench: Bench) -> Trials:
    """The host has the file cached throughout. The first read is the mount's first."""
    def work(shell: Shell) -> dict[str, Sample]:
        return {row: _read(shell, file.name, file.stat().st_size // MIB, f"cksum {file.name}")
                for row in ("read 1 GiB, first", "read 1 GiB, cached")}

    file = inputs.large_file(bench)
    return on_each_filesystem(bench, file.parent, work)


def fio(bench: Bench) -> Trials:
    """Its usual jobs on one file that it has written, through the cache, as programs work."""
    def job(shell: Shell, pattern: str, block: int) -> Sample:
        sample = shell.measure(
            f"fio --name=job --filename={OUTPUT} --size={size} --rw={pattern} --bs={block}"
            " --ioengine=psync --invalidate=0 --fallocate=none --output-format=json",
            operations=size // block)
        done = json.loads(sample.result or "")["jobs"][0]["read" if "read" in pattern else "write"]
        require(done["io_bytes"], size, "fio")
        return replace(sample, value=size / done["bw_bytes"], result="done")  # less fio's start

    def work(shell: Shell) -> dict[str, Sample]:
        return {f"fio, {name}": job(shell, *settings) for name, settings in FIO_JOBS.items()}

    size = bench.scaled(256) * MIB
    return on_each_filesystem(bench, bench.directory("project"), work)


def _unshared_bytes(path: Path) -> int:
    """How much of a file's content is in blocks that no other file has."""
    total = offset = 0
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while offset < size:
            answer = bytearray(FIEMAP.pack(offset, size - offset, 0, 0, EXTENTS_AT_ONCE, 0)
                               + bytes(EXTENT.size * EXTENTS_AT_ONCE))
            fcntl.ioctl(file, FS_IOC_FIEMAP, answer)
            count = FIEMAP.unpack_from(answer)[3]
            if count == 0:
                break
            for start, _, length, flags in list(EXTENT.iter_unpack(answer[FIEMAP.size:]))[:count]:
                offset = min(start + length, size)
                total += 0 if flags & FIEMAP_EXTENT_SHARED else offset - start
    return total


def _append(bench: Bench, row: str, copied_row: str | None) -> Trials:
    def work(shell: Shell) -> dict[str, Sample]:
        try:
            samples = {row: shell.measure(f"printf x >>{file.name}", f"cksum {file.name}")}
            if shell.stats():
                require(file.stat().st_size, size, "the size of the host's file")
                if copied_row:
                    copied = sum(_unshared_bytes(path) for path in bench.store.rglob("*")
                                 if path.is_file() and path.name != RESERVE)
                    samples[copied_row] = Sample(copied, None, "bytes")
            return samples
        finally:
            if file.stat().st_size != size:
                os.truncate(file, size)

    file = inputs.large_file(bench)
    size = file.stat().st_size
    return on_each_filesystem(bench, file.parent, work)


def append(bench: Bench) -> Trials:
    """Where there is XFS, each turn does both, so that their times can be compared."""
    plain = _append(bench, "append a byte to a 1 GiB host file", None)
    if not bench.xfs:
        return plain
    cloning = _append(replace(bench, scratch=bench.xfs), "the same append on XFS",
                      "unshared data in the store after it")

    def both(name: str) -> dict[str, Sample]:
        return plain[name]() | cloning[name]()

    return {name: partial(both, name) for name in plain}
