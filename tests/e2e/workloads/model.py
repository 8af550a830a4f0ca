"""model.py SEED COUNT: random operations in the current directory, a line of output for each.

The choices depend only on the seed and on what the filesystem answers, so the first line that
differs between two runs is the first wrong answer.
"""

import mmap
import os
import random
import stat
import sys

from observe import attempt, brief, facts, get, put, xattrs
from probes import EXCHANGE, KEEP_SIZE, NOREPLACE, PUNCH_HOLE, ZERO_RANGE, fallocate, rename2

NAMES = ["a", "b", "c", "d", "e", "f"]
DEPTH_MAX = 4
OPEN_MAX = 6

chance = random.Random(sys.argv[1])
held = []


def path():
    """Mostly of something that exists, or of a new name in a directory that does."""
    parts = []
    while True:
        names = attempt(os.listdir, "/".join(parts) or ".")
        known = isinstance(names, list) and names and chance.random() < 0.6
        parts.append(chance.choice(sorted(names) if known else NAMES))
        found = "/".join(parts)
        goes_on = 0.75 if os.path.isdir(found) else 0.02
        if len(parts) == DEPTH_MAX or chance.random() > goes_on:
            return found


def size():
    return chance.randrange(chance.choice([10, 10, 5000, 5000, 5000, 70_000, 300_000]))


def data(length):
    return random.Random(length).randbytes(length + 1)


def is_fifo(name):
    return os.path.exists(name) and stat.S_ISFIFO(os.stat(name).st_mode)


def write(name, length, flags):
    return None if is_fifo(name) else put(name, data(length), flags)


def read(name):
    return None if is_fifo(name) else get(name)


def hold(name):
    if is_fifo(name):
        return
    held.append(os.open(name, os.O_RDWR))
    if len(held) > OPEN_MAX:
        os.close(held.pop(0))


def remove_tree(name):
    if stat.S_ISDIR(os.lstat(name).st_mode):
        for child in sorted(os.listdir(name)):
            remove_tree(f"{name}/{child}")
        os.rmdir(name)
    else:
        os.unlink(name)


def set_time(name, moment):
    os.utime(name, ns=(moment, moment), follow_symlinks=False)
    return os.lstat(name).st_mtime_ns


def change_mode(name, which):
    modes = [0o755, 0o700, 0o775, 0o555] if os.path.isdir(name) else [0o644, 0o755, 0o600, 0o444]
    os.chmod(name, modes[which])


def write_mapped(fd, length):
    if os.fstat(fd).st_size > 0:
        with mmap.mmap(fd, 0) as view:
            view[length % len(view)] = length % 256


def on_held(call):
    return lambda index, *args: call(held[index % len(held)], *args) if held else None


def one_of(*values):
    return lambda: chance.choice(values)


# (weight, name, call, what draws each argument)
OPERATIONS = [
    (14, "write", write, path, size, one_of(0, os.O_TRUNC, os.O_APPEND, os.O_EXCL)),
    (6, "read", read, path),
    (9, "mkdir", os.mkdir, path),
    (5, "unlink", os.unlink, path),
    (3, "rmdir", os.rmdir, path),
    (1, "remove_tree", remove_tree, path),
    (12, "rename", rename2, path, path, one_of(0, 0, NOREPLACE, EXCHANGE)),
    (4, "link", lambda old, new: os.link(old, new, follow_symlinks=False), path, path),
    (2, "symlink", os.symlink, one_of("a", "b/c", "missing"), path),
    (1, "mkfifo", os.mkfifo, path),
    (3, "truncate", os.truncate, path, size),
    (3, "chmod", change_mode, path, one_of(0, 0, 0, 1, 1, 2, 2, 3)),
    (2, "utime", set_time, path, size),
    (6, "stat", lambda name: facts(os.lstat(name)), path),
    (3, "list", lambda name: sorted(os.listdir(name)), path),
    (1, "readlink", os.readlink, path),
    (2, "setxattr", os.setxattr, path, one_of("user.a", "user.b"), one_of(b"", b"1", b"22")),
    (1, "removexattr", os.removexattr, path, one_of("user.a", "user.b")),
    (1, "xattrs", xattrs, path),
    (4, "open", hold, path),
    (4, "pwrite", on_held(lambda fd, n, at: os.pwrite(fd, data(n), at)), size, size, size),
    (3, "pread", on_held(lambda fd, n, at: brief(os.pread(fd, n, at))), size, size, size),
    (2, "fstat", on_held(lambda fd: facts(os.fstat(fd))), size),
    (1, "ftruncate", on_held(os.ftruncate), size, size),
    (1, "mmap", on_held(write_mapped), size, size),
    (1, "fallocate", on_held(fallocate), size,
     one_of(0, KEEP_SIZE, PUNCH_HOLE | KEEP_SIZE, ZERO_RANGE), size, size),
    (0.3, "fsync", on_held(os.fsync), size),
    (1, "uncache", on_held(lambda fd: os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)), size),
]


def main():
    weights = [operation[0] for operation in OPERATIONS]
    for _, name, call, *draws in chance.choices(OPERATIONS, weights, k=int(sys.argv[2])):
        args = [draw() for draw in draws]
        print(name, args, "->", ascii(attempt(call, *args)))


if __name__ == "__main__":
    main()
