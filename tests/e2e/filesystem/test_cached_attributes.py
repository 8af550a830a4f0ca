"""The kernel keeps attributes without expiry, so an answer that a change overtook must not stay."""

import pytest

# Each round, idle readers ask for the attributes while the change is made. After that the cached
# attributes must be the ones that asking again gives.
RACE = r"""
import ctypes, os, random, struct, sys, time

READERS, ROUNDS, FORCE_SYNC, BASIC_STATS = 4, 600, 0x2000, 0x7ff
libc = ctypes.CDLL(None)
os.makedirs("d/x")
os.mkdir("other")
with open("f", "wb") as file:
    file.write(bytes(4096))
directory, file = os.open("d", os.O_RDONLY), os.open("f", os.O_RDWR)
subject = {"directory": directory, "file": file}[sys.argv[1]]

def attributes(flags):
    answer = ctypes.create_string_buffer(256)
    assert libc.statx(subject, b"", 0x1000 | flags, BASIC_STATS, answer) == 0
    return struct.unpack_from("16xI76x32s", answer)  # the link count; ctime and mtime

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
(begin, tell), (hear, done) = os.pipe(), os.pipe()
for _ in range(READERS):
    if os.fork() == 0:
        os.close(tell)
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        while os.read(begin, 1):
            attributes(FORCE_SYNC)
            os.write(done, b".")
        os._exit(0)

rng, stale, enough = random.Random(0), 0, time.monotonic() + 2
for turn in range(ROUNDS):
    os.write(tell, b"." * READERS)
    libc.usleep(rng.randrange(150))
    exec(sys.argv[2 + turn % 2])
    for _ in range(READERS):
        os.read(hear, 1)
    stale += attributes(0) != attributes(FORCE_SYNC)
    if time.monotonic() > enough:  # a busy machine starves the readers
        break
print(stale)
"""


@pytest.mark.parametrize("subject, there, back", [
    ("directory", "os.rmdir('d/x')", "os.mkdir('d/x')"),
    ("directory", "os.link('f', 'd/g')", "os.unlink('d/g')"),
    ("directory", "os.rename('d/x', 'other/x')", "os.rename('other/x', 'd/x')"),
    ("file", "os.rename('f', 'g')", "os.rename('g', 'f')"),
    ("file", "os.setxattr(file, 'user.a', b'')", "os.removexattr(file, 'user.a')"),
    ("file", *["libc.fallocate(file, 3, ctypes.c_long(0), ctypes.c_long(1))"] * 2),
], ids=["mkdir", "link", "move", "rename", "xattr", "punch"])
def test_a_change_is_seen_although_others_were_asking(box, subject, there, back):
    assert box.cli("run", "-q", "--", "python3", "-c", RACE, subject, there, back).stdout == "0\n"
