"""stress.py SEED WORKERS COUNT: processes that race over the same names in the current directory.

A whole file is a run of one byte, whose value gives its length. Files only ever appear whole, by
rename or link, so one that reads otherwise was torn. Each worker also appends to a shared log,
and keeps a file of its own that it compares with a copy in memory.
"""

import errno
import multiprocessing
import os
import random
import sys

from observe import put

RACES = {errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY, errno.EINVAL}
DIRECTORIES = ["d0", "d1", "d2", "d3"]


def whole(value):
    return bytes([value]) * (value * value * 4 + 1)


def check(path):
    with open(path, "rb") as file:
        data = file.read()
    assert data and data == whole(data[0]), f"{path} is torn"


def race(chance, temporary):
    def directory():
        return "/".join(chance.choices(DIRECTORIES, k=chance.choice([1, 1, 2])))

    def file():
        return f"{directory()}/f{chance.randrange(6)}"

    def save():
        put(temporary, whole(chance.randrange(256)), os.O_EXCL)
        try:
            os.rename(temporary, file())
        finally:
            if os.path.exists(temporary):
                os.unlink(temporary)

    chance.choice([
        save, save, save,
        lambda: check(file()), lambda: check(file()),
        lambda: os.rename(file(), file()), lambda: os.link(file(), file()),
        lambda: os.unlink(file()), lambda: os.chmod(file(), chance.choice([0o600, 0o644])),
        lambda: os.mkdir(directory()), lambda: os.rmdir(directory()),
        lambda: os.rename(directory(), directory()),
        lambda: [entry.stat() for entry in os.scandir(directory())],
    ])()


def use_own_file(chance, fd, copy):
    offset, data = chance.randrange(len(copy) + 1), chance.randbytes(chance.randrange(40_000))
    if chance.random() < 0.15:
        os.ftruncate(fd, offset)
        del copy[offset:]
    os.pwrite(fd, data, offset)
    copy[offset:offset + len(data)] = data
    if chance.random() < 0.2:
        os.fsync(fd)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(fd, len(copy) + 1, 0) == copy


def work(seed, number, count):
    chance, copy = random.Random(f"{seed}.{number}"), bytearray()
    own = os.open(f"own{number}", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    for step in range(count):
        try:
            race(chance, f"temporary{number}")
        except OSError as error:
            if error.errno not in RACES:
                raise
        if step % 4 == 0:
            use_own_file(chance, own, copy)
        put("log", f"{number} {step}\n".encode(), os.O_APPEND)


def main():
    seed, workers, count = map(int, sys.argv[1:])
    put("log", b"")
    processes = [multiprocessing.Process(target=work, args=(seed, number, count))
                 for number in range(workers)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * workers

    with open("log") as log:
        assert sorted(log) == sorted(f"{n} {s}\n" for n in range(workers) for s in range(count))
    for directory, _, names in os.walk("."):
        for name in names:
            if name.startswith("f"):
                check(f"{directory}/{name}")


if __name__ == "__main__":
    main()
