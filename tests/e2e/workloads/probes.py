"""probes.py [populate] [probe]: exact filesystem behaviour, a directory for each probe.

A probe starts in a directory that populate() filled, and yields what it sees.
"""

import ctypes
import fcntl
import json
import mmap
import os
import select
import socket
import stat
import struct
import sys
import traceback

from observe import attempt, brief, facts, get, put, xattrs

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD, NOREPLACE, EXCHANGE = -100, 1, 2
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 1, 2, 16
MIB = 1 << 20
OLD_NS = 1_234_567_890_123_456_789
ODD_NAMES = [b"\xff" * 255, bytes(range(48, 256)), b"new\nline", b"-n", b".wh.file", b" ", b"..."]
PROBES = []


def probe(function):
    PROBES.append(function)
    return function


def libc(name, *args):
    result = getattr(LIBC, name)(*args)
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def rename2(old, new, flags):
    return attempt(libc, "renameat2", AT_FDCWD, old.encode(), AT_FDCWD, new.encode(), flags)


def fallocate(fd, mode, offset, length):
    return attempt(libc, "fallocate64", fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length))


def look(*paths):
    return [attempt(lambda p: facts(os.lstat(p)), path) for path in paths]


def listing(path="."):
    return sorted(os.listdir(path))


def in_child(call, *args):
    """attempt() in another process."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.write(writer, json.dumps(attempt(call, *args)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(pid, 0)
    with open(reader) as pipe:
        return json.load(pipe)


def acl(*entries):
    """Each is (tag, permissions), or for a named user or group (tag, permissions, id)."""
    return struct.pack("<I", 2) + b"".join(
        struct.pack("<HHI", *(*entry, 0xFFFFFFFF)[:3]) for entry in entries)


def descend(make):
    """A descriptor of a directory that is deeper than PATH_MAX."""
    fd = os.open(".", os.O_RDONLY)
    for _ in range(20):
        if make:
            os.mkdir("d" * 250, dir_fd=fd)
        fd = os.open("d" * 250, os.O_RDONLY, dir_fd=fd)
    return fd


def populate(name):
    os.makedirs("dir/sub")
    os.mkdir("empty")
    for path in ("file", "other", "dir/sub/leaf", "linked"):
        put(path, f"{path} content\n".encode())
    os.link("linked", "dir/alias")
    os.symlink("file", "symlink")
    os.setxattr("other", "user.old", b"value")
    os.utime("other", ns=(OLD_NS, OLD_NS))
    if name in PREPARATIONS:
        PREPARATIONS[name]()


def with_large_file():
    put("large", bytes(range(256)) * 1024)
    with open("sparse", "wb") as file:
        file.seek(MIB)
        file.write(b"x" * 4096)
        file.truncate(3 * MIB)


def with_many_files():
    for number in range(400):
        put(f"empty/{number:040}", b"")


def with_setuid_files():
    for name in ("written", "truncated", "group", "locking"):
        put(name, b"x")
        os.chmod(name, {"group": 0o2755, "locking": 0o2644}.get(name, 0o6755))


PREPARATIONS = {
    "shared_mappings": with_large_file,
    "holes": with_large_file,
    "allocation": with_large_file,
    "copying_ranges": with_large_file,
    "truncation": with_large_file,
    "listing_while_changing": with_many_files,
    "setuid_is_cleared": with_setuid_files,
    "odd_names": lambda: [put(name, name) for name in ODD_NAMES],
    "deep_trees": lambda: put("bottom", b"deep", dir_fd=descend(make=True)),
    "fifos_and_sockets": lambda: os.mkfifo("old-fifo"),
}


# Names

@probe
def renaming_directories():
    held = os.open("dir/sub", os.O_RDONLY)
    os.rename("dir", "moved")
    yield get("moved/sub/leaf"), get("leaf", dir_fd=held), look("dir", ".", "moved")
    os.rename("moved/sub", "empty")
    os.mkdir("dir")
    yield listing("dir"), listing("empty"), look("moved", ".")
    for old, new in [("moved", "empty"), ("file", "dir"), ("dir", "file"), ("moved", "moved/x"),
                     ("missing", "x"), ("file", "missing/x"), ("linked", "moved/alias")]:
        yield attempt(os.rename, old, new)
    os.rename("moved", "dir")
    os.rename("empty", "dir/sub")
    yield listing(), get("dir/sub/leaf")


@probe
def rename_flags():
    yield rename2("file", "other", NOREPLACE), rename2("dir", "empty", NOREPLACE)
    yield rename2("file", "new", NOREPLACE), rename2("new", "missing", EXCHANGE)
    yield rename2("new", "other", EXCHANGE), get("new"), get("other")
    yield rename2("dir/sub", "new", EXCHANGE), get("new/leaf"), get("dir/sub"), look(".", "dir")
    yield rename2("dir", "empty", EXCHANGE), listing("dir"), listing("empty")
    yield rename2("dir", "empty", EXCHANGE | NOREPLACE), rename2("empty", "empty/sub", EXCHANGE)


@probe
def removing():
    yield attempt(os.rmdir, "dir"), attempt(os.rmdir, "file"), attempt(os.unlink, "empty")
    held = os.open("empty", os.O_RDONLY)
    os.rmdir("empty")
    yield os.fstat(held).st_nlink, os.listdir(held), attempt(put, "x", b"", dir_fd=held)
    os.unlink("dir/sub/leaf")
    os.rmdir("dir/sub")
    os.mkdir("dir/sub")
    yield listing("dir/sub"), look("dir", "dir/sub/leaf")


@probe
def hard_links():
    put("linked", b"more", os.O_APPEND)
    yield get("dir/alias"), look("linked", "dir/alias")
    os.link("file", "empty/second")
    os.link("symlink", "symlink2", follow_symlinks=False)
    os.chmod("empty/second", 0o600)
    yield look("file", "symlink"), attempt(os.link, "dir", "x"), attempt(os.link, "file", "other")
    os.unlink("linked")
    os.rename("other", "file")
    yield look("dir/alias", "empty/second"), get("empty/second")


@probe
def inode_numbers():
    paths = ["file", "other", "dir", "dir/sub", "dir/sub/leaf", "symlink", "linked"]
    before = [os.lstat(path).st_ino for path in paths]
    put("file", b"changed")
    put("dir/new", b"")
    os.chmod("other", 0o600)
    os.rename("dir", "moved")
    after = [os.lstat(path.replace("dir", "moved")).st_ino for path in paths]
    yield before == after, len({*after, os.stat("moved/new").st_ino})
    yield all(entry.inode() == os.lstat(entry).st_ino for entry in os.scandir())
    yield len({os.lstat(name).st_dev for name in listing()})


@probe
def odd_names():
    yield [get(name) for name in ODD_NAMES], get("file")
    os.rename(ODD_NAMES[0], b"\xfe" * 255)
    os.unlink(ODD_NAMES[1])
    os.mkdir(ODD_NAMES[1])
    os.symlink(b"\xff" * 4095, "long-target")
    yield listing(), attempt(put, "n" * 256, b""), attempt(os.stat, "n" * 256)


@probe
def deep_trees():
    fd = descend(make=False)
    put("bottom", b" and changed", os.O_APPEND, dir_fd=fd)
    put("new", b"new", dir_fd=fd)
    yield get("bottom", dir_fd=fd), sorted(os.listdir(fd))


def dirents(fd, size):
    """(name, type, inode, offset of the next), from one call."""
    buffer = ctypes.create_string_buffer(size)
    length = libc("getdents64", fd, buffer, size)
    data, found = buffer.raw[:length], []
    while data:
        inode, offset, length, kind = struct.unpack_from("=QqHB", data)
        found.append((os.fsdecode(data[19:length].split(b"\0")[0]), kind, inode, offset))
        data = data[length:]
    return found


@probe
def dots():
    os.rename("dir/sub", "empty/sub")
    found = {entry[0]: entry for entry in dirents(os.open("empty/sub", os.O_RDONLY), 4096)}
    yield sorted(entry[:2] for entry in found.values())
    yield found["."][2] == os.stat("empty/sub").st_ino, found[".."][2] == os.stat("empty").st_ino
    yield sorted(entry[:2] for entry in dirents(os.open(".", os.O_RDONLY), 4096))


@probe
def listing_while_changing():
    before, seen = listing("empty"), []
    fd = os.open("empty", os.O_RDONLY)
    first = dirents(fd, 1024)
    os.lseek(fd, first[4][3], os.SEEK_SET)
    yield dirents(fd, 1024)[0] == first[5]

    os.lseek(fd, 0, os.SEEK_SET)
    while batch := [entry[0] for entry in dirents(fd, 1024)]:
        seen += batch
        for name in batch:
            if name.isdigit() and int(name) % 2:
                os.rename(f"empty/{name}", f"empty/was-{name}")
            elif name.isdigit():
                os.unlink(f"empty/{name}")
    yield sorted(filter(str.isdigit, seen)) == before, len(listing("empty"))


# Content

@probe
def unlinked_files():
    fd, replaced = os.open("file", os.O_RDWR), os.open("other", os.O_RDONLY)
    os.unlink("file")
    put("file", b"successor")
    os.rename("linked", "other")
    os.pwrite(fd, b"!", 20)
    os.fchmod(fd, 0o640)
    os.fsync(fd)
    yield facts(os.fstat(fd)), brief(os.read(fd, 99)), get(f"/proc/self/fd/{fd}"), get("file")
    yield facts(os.fstat(replaced)), brief(os.read(replaced, 99)), listing()


@probe
def readers_follow_writes():
    fd = os.open("file", os.O_RDONLY)
    view = mmap.mmap(fd, 0, prot=mmap.PROT_READ)
    yield brief(os.read(fd, 4)), brief(view[:])
    put("file", b"FILE", 0)
    put("file", b"tail", os.O_APPEND)
    yield brief(os.read(fd, 99)), brief(view[:]), os.fstat(fd).st_size


@probe
def shared_mappings():
    for name in ("file", "large"):
        fd = os.open(name, os.O_RDWR)
        with mmap.mmap(fd, 0) as view:
            in_child(lambda: view.write(b"child"))
            view[-3:] = b"end"
            yield brief(view[:5]), get(name)
            os.pwrite(fd, b"P", 1)
            view.flush()
            view[2:3] = b"L"
        os.close(fd)
        yield get(name)


@probe
def locks():
    def lock_range(start):
        fcntl.lockf(os.open("dir/alias", os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB, 4, start)

    def lock_whole(path):
        fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)

    ranged, whole = os.open("linked", os.O_RDWR), os.open("file", os.O_RDWR)
    fcntl.lockf(ranged, fcntl.LOCK_EX, 4)
    fcntl.flock(whole, fcntl.LOCK_EX)
    os.write(ranged, b"x")
    os.write(whole, b"x")
    yield in_child(lock_range, 0), in_child(lock_range, 4), in_child(lock_whole, "file")
    os.close(ranged)
    os.close(whole)
    yield in_child(lock_range, 0), in_child(lock_whole, "file"), in_child(lock_whole, "dir")


@probe
def appending():
    first, second = (os.open(name, os.O_WRONLY | os.O_APPEND) for name in ("linked", "dir/alias"))
    for fd in (first, second, first):
        os.pwrite(fd, b"%d" % (fd == first), 0)
    yield get("linked")
    os.truncate("linked", 2)
    os.write(second, b"z")
    yield get("linked"), os.lseek(second, 0, os.SEEK_CUR)


@probe
def truncation():
    for name, sizes in [("file", [4, 30, 0]), ("large", [200_000, 300_000, 10, 5000])]:
        for size in sizes:
            os.truncate(name, size)
            yield get(name)
    os.close(os.open("other", os.O_WRONLY | os.O_TRUNC))
    yield get("other"), attempt(os.truncate, "dir", 0), attempt(put, "file", b"", os.O_EXCL)


def extents(fd):
    found, at = [], 0
    while (at := attempt(os.lseek, fd, at, os.SEEK_DATA)) != "ENXIO":
        found.append((at, at := os.lseek(fd, at, os.SEEK_HOLE)))
    return found


@probe
def holes():
    fd = os.open("sparse", os.O_RDWR)
    yield extents(fd)
    os.pwrite(fd, b"y" * 4096, 2 * MIB)
    yield extents(fd), os.fstat(fd).st_blocks < 64
    yield fallocate(fd, PUNCH_HOLE | KEEP_SIZE, MIB, 4096), extents(fd), get("sparse")
    yield attempt(os.lseek, fd, 3 * MIB, os.SEEK_HOLE), extents(os.open("file", os.O_RDONLY))


@probe
def allocation():
    for name in ("file", "large"):
        fd = os.open(name, os.O_RDWR)
        for mode, offset, length in [(KEEP_SIZE, 0, MIB), (0, 0, 300_000), (ZERO_RANGE, 2, 4),
                                     (PUNCH_HOLE | KEEP_SIZE, 8, 9000), (PUNCH_HOLE, 0, 1),
                                     (ZERO_RANGE, MIB, 1), (0, 0, 0)]:
            yield fallocate(fd, mode, offset, length), get(name), os.fstat(fd).st_size
        yield os.fstat(fd).st_blocks * 512 > MIB // 2


@probe
def copying_ranges():
    source, target = os.open("large", os.O_RDONLY), os.open("file", os.O_RDWR)
    yield os.copy_file_range(source, target, 200_000, 1000, 5), get("file")
    yield os.copy_file_range(source, target, MIB, 262_000, 0), get("file")
    yield os.sendfile(os.open("copy", os.O_WRONLY | os.O_CREAT), source, 0, MIB), get("copy")


@probe
def past_four_gib():
    fd = os.open("file", os.O_RDWR)
    os.pwrite(fd, b"far", 5 << 30)
    os.fsync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    yield os.fstat(fd).st_size, brief(os.pread(fd, 9, (5 << 30) - 2)), extents(fd)
    os.ftruncate(fd, 5)


@probe
def running_programs():
    put("file", b"#!/bin/sh\nexit 7\n")
    yield os.system("./file 2>/dev/null") >> 8
    os.chmod("file", 0o755)
    yield os.system("./file") >> 8


# Attributes

@probe
def modes_and_umask():
    for mask in (0o077, 0o002, 0):
        os.umask(mask)
        put(f"f{mask}", b"")
        os.mkdir(f"d{mask}")
        os.mkfifo(f"p{mask}")
        yield look(f"f{mask}", f"d{mask}", f"p{mask}")
    os.umask(0o022)
    yield put("born-read-only", b"x", mode=0o444)
    os.chmod("file", 0o200)
    os.chmod("dir", 0o555)
    yield attempt(get, "file"), attempt(put, "dir/x", b""), attempt(os.unlink, "dir/alias")
    yield [os.access("file", bit) for bit in (os.R_OK, os.W_OK, os.X_OK)]
    os.chmod("file", 0o444)
    yield attempt(put, "file", b"x")


@probe
def setgid_and_sticky_directories():
    group = 12 if os.geteuid() == 0 else os.getegid()
    os.chown("dir", -1, group)
    os.chmod("dir", 0o2775)
    os.mkdir("dir/child")
    put("dir/made", b"")
    yield look("dir/child", "dir/made"), [os.stat(f"dir/{n}").st_gid for n in ("child", "made")]
    os.chmod("empty", 0o1777)
    put("empty/mine", b"")
    yield look("empty"), in_child(as_another_user, os.unlink, "empty/mine")


def as_another_user(call, *args):
    """Only root has another to be."""
    if os.geteuid() == 0:
        os.setuid(12)
    return call(*args)


@probe
def setuid_is_cleared():
    names = ("written", "truncated", "group", "locking")
    for name in names:
        os.chmod(name, stat.S_IMODE(os.stat(name).st_mode) | 0o022)
    for name in ("written", "group"):
        yield in_child(as_another_user, put, name, b"y", os.O_APPEND)
    yield in_child(as_another_user, os.truncate, "truncated", 0)
    yield put("locking", b"y", os.O_APPEND), look(*names)
    os.chmod("file", 0o6755)
    os.chown("file", os.geteuid(), -1)
    yield look("file")


@probe
def setting_times():
    yield os.stat("other").st_mtime_ns
    for path in ("file", "dir", "symlink"):
        for moment in (OLD_NS + 1, -OLD_NS):
            os.utime(path, ns=(moment + 1, moment), follow_symlinks=False)
            yield os.lstat(path).st_atime_ns, os.lstat(path).st_mtime_ns
    os.rename("other", "dir/other")
    os.chmod("dir/other", 0o600)
    yield os.stat("dir/other").st_mtime_ns


@probe
def times_move_on():
    changes = [("file", lambda: put("file", b"x", 0)), ("other", lambda: os.truncate("other", 1)),
               ("dir", lambda: os.unlink("dir/alias")), ("dir", lambda: os.mkdir("dir/x")),
               ("empty", lambda: os.rename("linked", "empty/x")),
               ("dir/sub", lambda: put("dir/sub/leaf", b"x")),
               ("file", lambda: os.chmod("file", 0o600)), ("file", lambda: os.link("file", "y"))]
    for path, change in changes:
        os.utime(path, ns=(OLD_NS, OLD_NS))
        before = os.stat(path)
        change()
        after = os.stat(path)
        yield after.st_mtime_ns != OLD_NS, after.st_ctime_ns >= before.st_ctime_ns


@probe
def user_xattrs():
    os.setxattr("other", "user.long", bytes(range(256)) * 8)
    os.setxattr("dir", "user.empty", b"")
    put("other", b"rewritten")
    put("dir/new", b"")
    yield xattrs("other"), xattrs("dir"), attempt(os.getxattr, "file", "user.old")
    yield attempt(os.setxattr, "other", "user.old", b"", os.XATTR_CREATE)
    yield attempt(os.setxattr, "file", "user.old", b"", os.XATTR_REPLACE)
    yield attempt(os.setxattr, "symlink", "user.a", b"", follow_symlinks=False)
    yield attempt(os.setxattr, "file", "unknown.a", b"")
    yield attempt(libc, "getxattr", b"other", b"user.old", ctypes.create_string_buffer(2), 2)
    os.removexattr("other", "user.old")
    yield attempt(os.removexattr, "other", "user.old"), xattrs("other")


@probe
def posix_acls():
    owner, user, group, mask, other = 1, 2, 4, 16, 32
    named = acl((owner, 7), (user, 7, os.geteuid()), (group, 5), (mask, 7), (other, 0))
    os.setxattr("file", "system.posix_acl_access", named)
    yield look("file"), xattrs("file")
    os.chmod("file", 0o640)
    yield look("file"), xattrs("file")
    os.setxattr("linked", "system.posix_acl_access", acl((owner, 6), (group, 0), (other, 4)))
    yield look("linked"), xattrs("linked")
    os.setxattr("dir", "system.posix_acl_default", named)
    put("dir/made", b"")
    os.mkdir("dir/child")
    yield look("dir/made", "dir/child"), xattrs("dir/made"), xattrs("dir/child")
    yield attempt(os.setxattr, "file", "system.posix_acl_default", named)


@probe
def filesystem_statistics():
    found = os.statvfs(".")
    yield found.f_namemax, found.f_bsize, 0 < found.f_bavail <= found.f_bfree <= found.f_blocks
    yield found.f_flag & os.ST_RDONLY, os.stat("file").st_blocks


# Other kinds of file

@probe
def fifos_and_sockets():
    os.mkfifo("fifo")
    for name in ("fifo", "old-fifo"):
        reader = os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        yield in_child(put, name, b"through"), brief(os.read(reader, 99))
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind("socket")
        server.listen()
        os.rename("socket", "dir/socket")
        client.connect("dir/socket")
        client.send(b"hello")
        yield brief(server.accept()[0].recv(9)), look("dir/socket", "fifo")
        os.unlink("dir/socket")


@probe
def inotify():
    modify, attrib, close_write, moves, create, delete = 2, 4, 8, 0xC0, 0x100, 0x200
    fd = libc("inotify_init1", os.O_NONBLOCK)
    libc("inotify_add_watch", fd, b".", modify | attrib | close_write | moves | create | delete)
    put("file", b"x", os.O_APPEND)
    os.mkdir("new")
    os.chmod("other", 0o600)
    os.rename("dir", "moved")
    os.unlink("symlink")
    select.select([fd], [], [], 10)
    data = os.read(fd, 65536)
    while data:
        _, kind, _, length = struct.unpack_from("iIII", data)
        yield kind, data[16:16 + length].rstrip(b"\0").decode()
        data = data[16 + length:]


def run(function):
    seen = []
    try:
        seen.extend(function())
    except Exception:
        seen.append("FAILED " + traceback.format_exc())
    return seen


def main():
    top, results = os.getcwd(), {}
    for function in PROBES:
        name = function.__name__
        os.makedirs(f"{top}/{name}", exist_ok=True)
        os.chdir(f"{top}/{name}")
        if "populate" in sys.argv:
            populate(name)
        if "probe" in sys.argv:
            results[name] = run(function)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
