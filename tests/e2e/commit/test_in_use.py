"""Files that host processes are using, and databases whose files go together."""

import glob

import pytest

from support import assert_same_tree, snapshot

HOLD = "import fcntl, mmap, os; {}; print(flush=True); input()"
USES = {
    "written": "f = open('data', 'a')",
    "mapped": "f = open('data', 'r+'); m = mmap.mmap(f.fileno(), 0); f.close()",
    "flocked": "f = open('data'); fcntl.flock(f, fcntl.LOCK_SH)",
    "range_locked": "f = open('data'); fcntl.lockf(f, fcntl.LOCK_SH)",
}
ROWS = "sqlite3 dev.db 'pragma integrity_check; select group_concat(x) from t'"


def use(box, code, *wrapper):
    process = box.popen([*wrapper, "python3", "-Sc", HOLD.format(code)])
    assert process.stdout.readline()
    return process


def connect(box, sql="insert into t values(1)"):
    return use(box, "import sqlite3; c = sqlite3.connect('dev.db'); c.executescript('pragma "
               f"journal_mode=wal; create table if not exists t(x); {sql}')")


def conflicts(box, *args):
    return [(item["path"].removeprefix(f"{box.workspace}/"), item["reason"],
             item.get("process", {}).get("pid"))
            for item in box.json("commit", *args, status=3)["conflicts"]]


@pytest.mark.parametrize("how, work", [
    *((how, "echo 2 >data") for how in USES),
    ("written", "rm data"), ("written", "mv f data"), ("written", "rm data; mkdir data"),
])
def test_a_file_in_use_is_left_alone_until_its_process_ends(box, how, work):
    box.write({"data": "1\n", "f": "f\n"})
    box.run(work)
    process = use(box, USES[how])
    untouched = snapshot(box.workspace, exact=True)
    assert conflicts(box) == conflicts(box, "--on-conflict", "session") == [
        ("data", "in_use", process.pid)]
    assert f"by python3 (pid {process.pid})" in box.cli("commit", status=3).stderr
    assert "in use" in box.cli("status").stdout
    assert_same_tree(box.workspace, untouched, exact=True)
    process.communicate("\n")
    box.cli("commit")
    assert box.changes() == {}


def test_a_reader_or_a_change_of_mode_is_no_conflict(box):
    box.write({"data": "1\n", "log": "1\n"})
    box.run("echo 2 >data; chmod 600 log")
    use(box, "f = open('data'); g = open('log', 'a')")
    box.cli("commit")


def test_a_writer_that_cannot_be_seen_counts_too(box):
    box.write({"data": "1\n"})
    box.run("echo 2 >data")
    use(box, "import socket; a, b = socket.socketpair(); f = os.open('data', os.O_WRONLY);"
        "socket.send_fds(a, [b'x'], [f]); os.close(f)")
    assert conflicts(box) == [("data", "in_use", None)]


def test_choosing_the_session_does_not_remove_what_the_host_is_writing(box):
    box.write({"d/f": "1\n"})
    box.run("rm -r d")
    process = use(box, "f = open('d/log', 'a')")
    assert conflicts(box, "--on-conflict", "session") == [("d", "in_use", process.pid)]


def test_an_ignored_tree_with_a_file_in_use_gives_way_whole(box):
    box.git_init({".gitignore": "db/\n", "db/log": "1\n", "db/table": "1\n"})
    box.run("echo 2 | tee db/log db/table db/new f")
    process = use(box, "f = open('db/log', 'a')")
    assert conflicts(box, "--ignored") == [("db", "in_use", process.pid)]
    box.cli("commit", "--ignored", "--on-conflict", "host")
    assert box.host("cat db/* f") == "1\n1\n2\n"


def test_a_live_database_loses_no_rows(box):
    process = connect(box)
    box.run("sqlite3 dev.db 'insert into t values(2)'")
    assert {reason for _, reason, _ in conflicts(box)} == {"in_use"}
    box.cli("commit", "--on-conflict", "host")
    process.communicate("\n")
    assert box.host(ROWS) == "ok\n1\n"
    assert box.changes() == {}


def test_a_database_and_its_log_go_together(box):
    box.write({"notes": "1\n"})
    box.host("sqlite3 dev.db 'pragma journal_mode=wal; create table t(x)'")
    box.run("""sqlite3 dev.db 'insert into t values(1)'; echo 2 | tee notes notes-journal
            sqlite3 dev.db 'insert into t values(2)' '.shell kill -9 $PPID' || :""")
    box.cli("commit", "--exclude", "dev.db-wal", "--exclude", "notes-journal")
    assert set(box.changes()) == {"dev.db", "dev.db-wal", "dev.db-shm", "notes-journal"}
    box.cli("commit", "dev.db")
    assert box.host(ROWS) == "ok\n1,2\n"


def test_a_log_that_the_host_left_since_is_not_joined_to_the_sessions_database(box):
    box.host("sqlite3 dev.db 'pragma journal_mode=wal; create table t(x)'")
    box.run("sqlite3 dev.db 'insert into t values(2)'")
    process = connect(box)
    process.kill()
    process.wait()
    assert conflicts(box, "--on-conflict", "session") == [("dev.db", "both_edited", None)]
    assert box.host(ROWS) == "ok\n1\n"


@pytest.mark.user_only
def test_a_running_postgresql_server_keeps_all_of_its_directory(box):
    box.env["PATH"] += ":" + max(glob.glob("/usr/lib/postgresql/*/bin"))
    start = "pg_ctl -sw -D pg -l ~/log -o \"-k $HOME -h '' -F\" start"
    box.host(f"initdb -N pg; {start}; psql -h ~ postgres -c 'create table t as select 1'")
    server = int(box.host("head -1 pg/postmaster.pid"))
    box.run("echo '# x' >>pg/postgresql.conf; mkdir pg/base/9; touch pg/base/9/1; echo 1 >f")
    assert conflicts(box) == [("pg", "in_use", server)]
    box.cli("commit", "f")

    box.host("pg_ctl -s -D pg -m immediate stop; echo 1 >pg/postmaster.pid")
    box.cli("commit")
    box.host(f"rm pg/postmaster.pid; rm -r pg/base/9; {start}")
    assert box.host("psql -h ~ postgres -Atc 'table t'; pg_ctl -s -D pg stop") == "1\n"
