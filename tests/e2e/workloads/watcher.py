"""Watches the given paths with inotify, and prints each event as "PATH/NAME KIND"."""

import ctypes
import os
import struct
import sys

KINDS = {0x2: "modify", 0x4: "attrib", 0x8: "close_write", 0x40: "moved_from", 0x80: "moved_to",
         0x100: "create", 0x200: "delete", 0x400: "delete_self", 0x800: "move_self"}
IS_DIRECTORY = 0x40000000
HEADER = struct.Struct("iIII")

libc = ctypes.CDLL(None)
fd = libc.inotify_init()
paths = {libc.inotify_add_watch(fd, os.fsencode(path), sum(KINDS)): path for path in sys.argv[1:]}
assert -1 not in paths
print("ready", flush=True)
cookies = set()
while data := os.read(fd, 1 << 16):
    at = 0
    while at < len(data):
        watch, mask, cookie, size = HEADER.unpack_from(data, at)
        at += HEADER.size + size
        name = os.fsdecode(data[at - size:at].rstrip(b"\0"))
        if kind := KINDS.get(mask & ~IS_DIRECTORY):
            print(os.path.normpath(f"{paths[watch]}/{name}"), kind + " dir" * (mask >= IS_DIRECTORY)
                  + " paired" * (cookie in cookies), flush=True)
        cookies |= {cookie} - {0}
