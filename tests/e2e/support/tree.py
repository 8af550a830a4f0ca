"""Making trees of files, and comparing them."""

import hashlib
import os
import stat
from pathlib import Path


def write_tree(top, files):
    """Makes {relative path: text or bytes}, with parents. A path ending in / is a directory."""
    for name, content in files.items():
        path = Path(top, name)
        if str(name).endswith("/"):
            path.mkdir(parents=True, exist_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.fsencode(content))


def _content(dir_fd, name):
    try:
        with open(os.open(name, os.O_RDONLY, dir_fd=dir_fd), "rb") as file:
            start = file.read(200)
            rest = file.read()
    except PermissionError:
        return "unreadable"
    return hashlib.sha256(start + rest).hexdigest() if rest else start


def _describe(dir_fd, name, exact):
    status = os.lstat(name, dir_fd=dir_fd)
    entry = {"mode": stat.filemode(status.st_mode)}
    if stat.S_ISREG(status.st_mode):
        entry.update(size=status.st_size, links=status.st_nlink, content=_content(dir_fd, name))
    elif stat.S_ISLNK(status.st_mode):
        entry.update(target=os.readlink(name, dir_fd=dir_fd))
    if exact:
        entry.update(inode=status.st_ino, owner=(status.st_uid, status.st_gid),
                     mtime=status.st_mtime_ns, ctime=status.st_ctime_ns)
    return entry


def snapshot(top, exact=False, ignore=()):
    """Describes all beneath `top` as {relative path: facts}, leaving out the names in `ignore`.

    The facts are type, mode, content, link count and symlink target. `exact` adds inode, owner
    and times, and `top` itself: that shows a tree was not touched at all.
    """
    entries = {".": _describe(None, top, exact)} if exact else {}
    for directory, subdirectories, files, dir_fd in os.fwalk(top):
        subdirectories[:] = [name for name in subdirectories if name not in ignore]
        for name in subdirectories + [name for name in files if name not in ignore]:
            path = os.path.relpath(os.path.join(directory, name), top)
            entries[path] = _describe(dir_fd, name, exact)
    return entries


def assert_same_tree(actual, expected, **options):
    """Each is a snapshot, or a directory of which one is taken with `options`."""
    actual, expected = (tree if isinstance(tree, dict) else snapshot(tree, **options)
                        for tree in (actual, expected))
    differences = [f"{path!r}: {actual.get(path)}, expected {expected.get(path)}"
                   for path in sorted(actual.keys() | expected.keys())
                   if actual.get(path) != expected.get(path)]
    if differences:
        raise AssertionError(f"{len(differences)} paths differ:\n" + "\n".join(differences[:20]))
