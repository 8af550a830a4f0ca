"""What the workloads share. Run by itself, it prints a description of the current directory.

Every workload runs both in a session and in a plain directory, and must print the same in each.
"""

import errno
import hashlib
import json
import os
import stat


def attempt(call, *args, **options):
    """The call's result, or the name of its errno."""
    try:
        return call(*args, **options)
    except OSError as error:
        return errno.errorcode[error.errno]


def put(path, data, flags=os.O_TRUNC, mode=0o666, **options):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | flags, mode, **options)
    try:
        return os.write(fd, data)
    finally:
        os.close(fd)


def brief(data):
    return data.decode("latin-1") if len(data) <= 40 else hashlib.md5(data).hexdigest()


def get(path, **options):
    with open(os.open(path, os.O_RDONLY, **options), "rb") as file:
        return brief(file.read())


def xattrs(path):
    return {name: brief(os.getxattr(path, name)) for name in sorted(os.listxattr(path))}


def facts(status):
    """What does not depend on the filesystem or the moment."""
    size = None if stat.S_ISDIR(status.st_mode) else status.st_size
    return [stat.filemode(status.st_mode), status.st_nlink, size]


def _describe(fd, prefix, tree, inodes):
    for name in sorted(os.listdir(fd)):
        path, status = prefix + name, os.lstat(name, dir_fd=fd)
        inode = status.st_dev, status.st_ino
        entry = tree[path] = [*facts(status), inodes.setdefault(inode, path)]
        if stat.S_ISLNK(status.st_mode):
            entry.append(os.readlink(name, dir_fd=fd))
            continue
        entry.append(attempt(xattrs, f"/proc/self/fd/{fd}/{name}"))
        if stat.S_ISREG(status.st_mode):
            entry.append(attempt(get, name, dir_fd=fd))
        elif stat.S_ISDIR(status.st_mode):
            below = os.open(name, os.O_RDONLY, dir_fd=fd)
            _describe(below, path + "/", tree, inodes)
            os.close(below)


def describe():
    """{path: facts}, at any depth. Among the facts is the first path with the same inode."""
    tree = {}
    fd = os.open(".", os.O_RDONLY)
    _describe(fd, "", tree, {})
    os.close(fd)
    return tree


if __name__ == "__main__":
    print(json.dumps(describe()))
