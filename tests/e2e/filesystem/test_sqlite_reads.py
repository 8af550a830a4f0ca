"""Reading the host's SQLite database changes nothing, and anything more is a change."""

import pytest
from support import wait_for
from support.insider import Insider

COUNT = "sqlite3 dev.db 'select count(*) from t'"


class Connection:
    """One that stays open on the host."""

    def __init__(self, box, page_size=4096):
        self.process = box.popen(["sqlite3", "dev.db"])
        self(f"pragma page_size={page_size}; pragma journal_mode=wal; create table t(x)")
        self.add_row()

    def __call__(self, sql):
        self.process.stdin.write(f"{sql}; select 'done';\n")
        self.process.stdin.flush()
        while self.process.stdout.readline() != "done\n":
            assert self.process.poll() is None

    def add_row(self):
        self("insert into t values(randomblob(20000))")

    def close(self):
        self.process.communicate()


READS = {
    "plain": COUNT,
    "read-only": "sqlite3 -readonly dev.db 'select count(*) from t'",
    "exclusive": "sqlite3 dev.db 'pragma locking_mode=exclusive' 'select count(*) from t'"
                 " | tail -1",
    "checkpoint": "sqlite3 dev.db 'pragma wal_checkpoint(truncate)' 'select count(*) from t'"
                  " | tail -1",
}


@pytest.mark.parametrize("page_size", [512, 65536])
def test_a_reader_keeps_seeing_the_hosts_new_rows(box, page_size):
    host = Connection(box, page_size)
    inside = Insider(box)
    for rows, read in enumerate([*READS.values(), COUNT], 1):
        wait_for(lambda: inside(read) == f"{rows}\n", read, timeout=10)
        assert box.changes() == {}, read
        host.add_row()


def test_no_status_is_needed_between_reads(box):
    host = Connection(box)
    inside = Insider(box)
    for rows in range(1, 6):
        wait_for(lambda: inside(COUNT) == f"{rows}\n", timeout=10)
        host.add_row()


def test_a_read_is_no_change_once_the_session_has_stopped(box):
    host = Connection(box)
    assert box.inside(COUNT) == "1\n"
    box.cli("stop", "-s", "s", status=None)
    assert box.changes() == {}
    host.add_row()
    host.close()
    assert box.inside(f"{COUNT}; ls") == "2\ndev.db\n"
    assert box.changes() == {}


def test_files_that_a_reader_left_do_not_hide_the_hosts(box):
    Connection(box).close()
    inside = Insider(box)
    assert inside(READS["read-only"]) == "1\n"
    host = box.popen(["sqlite3", "dev.db"])
    host.stdin.write("insert into t values(2);\n")
    host.stdin.flush()
    wait_for(lambda: inside(COUNT) == "2\n", timeout=10)
    assert box.changes() == {}


@pytest.mark.parametrize("script, check, result", [
    ("sqlite3 dev.db 'insert into t values(2)'", COUNT, "2"),
    ("sqlite3 dev.db 'pragma wal_checkpoint' 'insert into t values(2)'", COUNT, "2"),
    ("sqlite3 dev.db 'pragma journal_mode=delete'", "sqlite3 dev.db 'pragma journal_mode'",
     "delete"),
    ("printf X | dd of=dev.db bs=1 seek=90 conv=notrunc", "head -c 91 dev.db | tail -c 1; echo",
     "X"),
    (": >dev.db", "wc -c <dev.db", "0"),
])
def test_anything_more_stays(box, script, check, result):
    Connection(box)
    box.run(f"{COUNT}; {script}")
    assert box.changes()["dev.db"] == "modified"
    assert box.inside(check) == f"{result}\n"


def test_a_log_that_the_user_removes_stays_removed(box):
    Connection(box)
    box.run(f"{READS['read-only']}; rm dev.db-wal")
    assert box.changes()["dev.db-wal"] == "deleted"


def test_a_connection_that_read_first_can_write_later(box):
    Connection(box)
    inside = Insider(box)
    inside("coproc DB { sqlite3 dev.db; }; ask() { echo \"$1;\" >&${DB[1]}; head -1 <&${DB[0]}; }")
    assert inside("ask 'pragma wal_checkpoint(truncate)'") == "0|0|0\n"
    box.changes()
    assert inside("test -e dev.db; ask 'insert into t values(2); select count(*) from t'") == "2\n"
    inside("echo .quit >&${DB[1]}; wait")
    assert inside("sqlite3 dev.db 'pragma integrity_check; select count(*) from t'") == "ok\n2\n"


def test_names_like_a_databases_are_ordinary_files(box):
    box.write({"notes": "text\n"})
    box.run("touch notes-wal; echo mine >notes-shm")
    assert box.changes() == {"notes-wal": "added", "notes-shm": "added"}
