"""Forks share what is stored, and nothing else."""

import pytest

from support.sessions import hold, names, release, settle, stored

SCRIBBLE = "printf {} | dd of=big conv=notrunc status=none; echo {} >>small"
LOOK = "head -c 1 big; cat small"


def scribble(box, session, letter):
    box.run(SCRIBBLE.format(letter, letter), session=session)


def bodies(box, session):
    return {path.stat().st_ino for path in (box.store / "sessions" / session / "layer").glob("*-*")}


@pytest.fixture
def parent(box):
    box.run("head -c 300K /dev/zero >big;" + SCRIBBLE.format("0", "0"), "--hide", "secret")


def test_a_fork_has_the_files_and_the_policy_and_outlives_its_parent(box, parent):
    box.write({"secret": "x"})
    assert box.json("fork", "-s", "s", "child")["parent"] == "s"
    assert bodies(box, "child") == bodies(box, "s") != set()
    assert box.changes(session="child") == box.changes()

    scribble(box, "s", "p")
    scribble(box, "child", "c")
    assert box.inside(LOOK) == "p0\np\n"
    box.cli("discard", "--purge", "-s", "s")
    assert box.inside(LOOK + "; ls", session="child") == "c0\nc\nbig\nsmall\n"
    box.cli("fsck", "-s", "child")


@pytest.mark.parametrize("writer, other", [
    ("s", "child"), pytest.param("child", "s", marks=pytest.mark.long)])
def test_a_shared_file_is_not_written_in_place_once_no_snapshot_holds_it(box, parent, writer,
                                                                         other):
    box.cli("fork", "-s", "s", "child")
    running = hold(box, "-s", writer, first="touch other", then=SCRIBBLE.format("w", "w"))
    box.cli("gc", "--older-than", "0")
    assert box.json("snapshots", "-s", writer)["snapshots"] == []
    release(running)
    assert box.inside(LOOK, session=writer) == "w0\nw\n"
    assert box.inside(LOOK, session=other) == "00\n"


@pytest.mark.tsan
def test_a_running_session_is_forked_with_its_open_files(box):
    running = hold(box, "-s", "s", first="exec 3<>big; head -c 300K /dev/zero >&3",
                   then=SCRIBBLE.format("p", "p") + "; echo more >&3")
    box.cli("fork", "-s", "s", "child")
    box.run("echo c >small", session="child")
    release(running)
    assert box.inside("wc -c <big; tr -d '\\0' <big") == "307205\npmore\n"
    assert box.inside("wc -c <big; tr -d '\\0' <big; cat small", session="child") == "307200\nc\n"


def test_a_fork_from_a_snapshot(box, parent):
    box.cli("snapshot", "-s", "s", "early")
    scribble(box, "s", "p")
    box.cli("fork", "-s", "s", "--from", "early", "child")
    assert box.inside(LOOK, session="child") == "00\n"
    box.cli("fork", "-s", "s", "--from", "run-1", "empty")
    assert box.inside("ls; echo 1 >f; cat f", session="empty") == "1\n"
    for session in ("child", "empty"):
        box.cli("fsck", "-s", session)


def test_committing_one_fork_makes_the_others_merge_or_conflict(box):
    box.write({"f": "".join(f"{n}\n" for n in range(1, 10))})
    box.run("sed -i s/5/five/ f")
    for name, edit in (("a", "s/1/one/"), ("b", "s/9/nine/"), ("c", "s/1/uno/")):
        box.cli("fork", "-s", "s", name)
        box.run(f"sed -i {edit} f", session=name)
    box.cli("commit", "-s", "a")
    box.cli("commit", "-s", "b")
    box.cli("commit", "-s", "c", status=3)
    assert box.host("xargs <f") == "one 2 3 4 five 6 7 8 nine\n"


def test_a_failed_fork_leaves_nothing(box, parent):
    assert box.json("fork", "-s", "s", "s", status=1)["error"]["code"] == "exists"
    box.cli("fork", "-s", "s", "../x", status=2)
    box.cli("fork", "-s", "s", "child", status=1, env={"SCRATCHFS_FAULT": "2:28:store.link"})
    settle(box)
    assert stored(box) == ["sessions/s"]

    box.cli("fork", "-s", "s", "child", status=-9, env={"SCRATCHFS_FAULT": "2:0:store.link"})
    assert names(box) == ["s"]
    assert box.json("gc")["freed"] == [{"kind": "unfinished_sessions", "session": None, "count": 1}]
    assert stored(box) == ["sessions/s"]

    # As when a running parent compacts a pack away.
    box.cli("fork", "-s", "s", "child", env={"SCRATCHFS_FAULT": "2:2:store.link"})
    assert box.inside(LOOK, session="child") == "00\n"


@pytest.mark.long
def test_forks_of_a_busy_session_are_whole(box):
    churn = ("while test ! -e done; do for n in $(seq 60); do "
             "head -c $((n % 9 ? 100 : 300))K /dev/urandom >t; mv t $n.$(cksum <t | tr ' ' _);"
             "rm -f $(ls -t $n.* | tail -n +2); done; sync .; done")
    running = hold(box, "-s", "s", then=churn)
    running.stdin.write("\n")
    running.stdin.flush()
    for number in range(25):
        box.cli("fork", "-s", "s", f"f{number}")
        box.cli("fsck", "-s", f"f{number}")
    box.run("touch done")
    release(running)
    for number in range(25):
        box.run("for f in $(ls | grep _); do test ${f#*.} = $(cksum <$f | tr ' ' _); done",
                session=f"f{number}")
