"""durable.py write|check NUMBER: files that are fsynced one after another, amid other work.

`write` prints each number from NUMBER on, once that file, its record in the log and its slot in
the table are durable.
`check` asserts that those below NUMBER are all there.
"""

import itertools
import os
import random
import shutil
import sys

from observe import put

RECORD_BYTES = 20_000
SLOTS, SLOT_BYTES = 64, 5000


def content(number):
    return random.Random(number).randbytes([10, 3000, 100_000, 200_000][number % 4])


def sync(path):
    fd = os.open(path, os.O_RDONLY)
    os.fsync(fd)
    os.close(fd)


def churn(number):
    """Work that is never synced, and leaves garbage to be compacted."""
    shutil.rmtree("churn", ignore_errors=True)
    os.makedirs("churn/a")
    for index in range(8):
        put(f"churn/a/{index}", bytes(120_000))
    os.link("churn/a/0", "churn/link")
    os.rename("churn/a", "churn/b")
    put("rewritten", content(number + 1))
    os.rename(*(("host", "away") if os.path.exists("host") else ("away", "host")))


def slot(number):
    return number.to_bytes(4, "big") * (SLOT_BYTES // 4)


def write(first):
    table = os.open("table", os.O_WRONLY | os.O_CREAT)
    os.ftruncate(table, 2 * SLOTS * SLOT_BYTES)
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    for number in itertools.count(first):
        churn(number)
        put("new", content(number))
        sync("new")
        os.rename("new", f"file{number}")
        os.pwrite(log, bytes([number % 256]) * RECORD_BYTES, number * RECORD_BYTES)
        os.fsync(log)
        os.pwrite(table, slot(number), number % SLOTS * SLOT_BYTES)
        os.fsync(table)
        sync(".")
        os.pwrite(table, slot(number), (SLOTS + number % SLOTS) * SLOT_BYTES)  # not synced
        print(number, flush=True)


def check(end):
    for number in range(end):
        with open(f"file{number}", "rb") as file, open("log", "rb") as log:
            assert file.read() == content(number), number
            log.seek(number * RECORD_BYTES)
            assert log.read(RECORD_BYTES) == bytes([number % 256]) * RECORD_BYTES, number
    if end > 0:
        with open("table", "rb") as file:
            table = file.read()
    for number in range(max(end - SLOTS + 2, 0), end):
        assert table[number % SLOTS * SLOT_BYTES:][:SLOT_BYTES] == slot(number), number
    assert os.path.exists("host/file") != os.path.exists("away/file")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](int(sys.argv[2]))
