"""A session goes on working after a commit or a discard, and then that is taken back.

LATER_SEED picks other seeds for the long tests.
"""

import os
import random
import re
import signal

import pytest
from support import SCRATCHFS, is_stopped, wait_for
from support.git import Repo
from support.random_work import random_work
from test_amendments import VIEW, random_script

LONG_SEEDS = 100
LEAVE_A_FILE = 'touch "$(find . -type d | sort | tail -1)/later"'


def seeds(quick):
    first = int(os.environ.get("LATER_SEED", 0))
    return pytest.mark.parametrize("seed", [*quick, *(
        pytest.param(seed, marks=pytest.mark.long)
        for seed in range(first, first + LONG_SEEDS) if seed not in quick)])


def begin(box, seed):
    """With an odd seed the daemon stays up, and so do the ids of the nodes that it knows."""
    rng = random.Random(seed)
    random_work(rng, box.workspace, 30)
    if seed % 2:
        box.cli("start", "-s", "s")
    return rng


def work(box, rng, steps):
    """Gives the session's view afterwards."""
    if rng.random() < 0.25:
        script = random_script(rng, 4 * steps)
    else:
        model = box.outside / f"model{len(list(box.outside.iterdir()))}"
        model.mkdir()
        box.host(f"{SCRATCHFS} run -q -s s -- tar c . | tar x -C {model}")
        script = "\n".join(random_work(rng, model, steps))
    print(f"work: {script}")
    return box.inside(script + VIEW)


def some_paths(box, rng):
    if not box.changes():
        box.run("touch something")
    path = rng.choice(sorted(box.changes())) if rng.random() < 0.4 else "."
    print(f"paths: {path}")
    return "--", path


def assert_commits_as(box, view):
    """What an undo or a commit moved under a directory that was renamed since is a conflict."""
    assert box.inside(VIEW) == view
    box.cli("stop", "-s", "s")
    box.cli("fsck", "-s", "s")
    assert box.inside(VIEW) == view
    conflicts = box.json("commit", "-s", "s", "-n", status=None)["conflicts"]
    assert {conflict["reason"] for conflict in conflicts} <= {"moved_tree"}
    box.cli("commit", "-s", "s", "--on-conflict", "session")
    assert box.host(VIEW) == view


@pytest.mark.parametrize("started", [False, True])
def test_undo_keeps_what_was_made_since(box, started):
    box.write({"gone": "old", "old/f": "old"})
    if started:
        box.cli("start", "-s", "s")
    box.run("mkdir new; echo 1 >new/a; rm gone; mv old moved")
    box.cli("commit")
    seen = box.inside("echo 2 >new/b; mv new/a a; echo again >gone; echo 3 >moved/g" + VIEW)
    box.cli("undo")
    assert box.host("find -type f | sort") == "./gone\n./old/f\n"
    assert_commits_as(box, seen)


def test_undo_keeps_commits_that_git_made_since(box):
    repo = Repo(box)
    repo.inside("for n in $(seq 40); do echo $n >f$n; done; git add .; git commit -qm first")
    box.cli("commit")
    repo.inside("for n in $(seq 40); do echo x >>f$n; done; git commit -qam second")
    box.cli("undo")
    assert "first" not in box.host("git log --format=%s")

    check = "git fsck --strict --no-dangling; git status --short; git log -2 --format=%s"
    assert box.inside(check) == "second\nfirst\n"
    box.cli("commit")
    assert box.host(check) == "second\nfirst\n"


def test_undo_leaves_a_restored_session_as_it_is(box):
    box.write({"d/f": "old"})
    box.run("mv d e")
    box.cli("snapshot", "early")
    committed = box.inside("mv e g; echo new >g/f" + VIEW)
    box.cli("commit")
    box.cli("restore", "early")

    snapshot = box.json("undo")["snapshot"]
    assert box.inside("ls; cat e/f") == "e\nold"
    box.cli("restore", snapshot)
    assert_commits_as(box, committed)


def test_undo_returns_the_changes_after_a_restore_to_since_the_commit(box):
    committed = box.inside("echo new >f" + VIEW)
    box.cli("commit")
    box.cli("snapshot", "late")
    box.run("touch mistake")
    box.cli("restore", "late")
    assert "snapshot" not in box.json("undo")
    assert_commits_as(box, committed)


@pytest.mark.parametrize("later, fits", [("touch g", True), ("touch d/g", False)])
def test_undo_keeps_a_dropped_change_that_no_longer_fits_in_a_snapshot(box, later, fits):
    box.write({"d/f": "old"})
    box.run("rm -r d; touch new")
    box.write({"d/f": "the host's"})
    box.cli("commit", "--on-conflict", "host")
    box.run(later)

    snapshot = box.json("undo").get("snapshot")
    assert box.inside("find -type f | sort").split() == (
        ["./g", "./new"] if fits else ["./d/f", "./d/g", "./new"])
    assert (snapshot is None) == fits
    if snapshot:
        box.cli("restore", snapshot)
        assert box.inside("ls") == "new\n"


@pytest.mark.parametrize("change, in_the_way, beside", [
    ("rm -r d", "echo later >d/new", "echo later >new"),
    ("echo x >d/new", "rm -r d", "mv d e"),
    ("mv d e", "mv d g", "mkdir g"),
    ("mv d/f g", "echo later >g", "echo later >d/g"),
    ("mkdir e; touch e/f", "mkdir e", "mkdir g"),
])
def test_undiscard_stops_at_later_work_in_its_way(box, change, in_the_way, beside):
    box.write({"d/f": "old"})
    discarded = box.inside(change + VIEW)
    box.cli("discard", ".")
    box.cli("snapshot", "clean")
    later = box.inside(in_the_way + VIEW)

    refusal = box.cli("undiscard", status=3).stderr
    assert box.inside(VIEW) == later
    box.cli("restore", re.search(r"'(kept-\d+)'", refusal)[1])
    assert box.inside(VIEW) == discarded

    box.cli("restore", "clean")
    box.run(beside)
    box.cli("undiscard")
    both = box.inside(VIEW)
    assert both == box.host(f"{change}; {beside}{VIEW}")


@pytest.mark.parametrize("change, rename, further, status, returns", [
    ("mkdir d/new", "mv d e", "touch e/later", 3, []),
    ("echo discarded >d/f", "mv d/f g", "echo later >>g", 3, []),
    ("mkdir d/new", "mv other e", "touch later", 0, ["d/new"]),
    ("rm -r d", "mv d e", "touch e/later", 0, []),
    ("rm d/f", "mv d/f g", "echo later >>g", 0, []),
])
def test_undiscard_after_a_rename_was_committed(box, change, rename, further, status, returns):
    box.write({"d/f": "old", "other": "old"})
    box.cli("start", "-s", "s")
    box.run(change)
    box.cli("discard", ".")
    box.run(rename)
    box.cli("commit")
    contents = "find . | sort; grep -r . . | sort"
    later = box.inside(f"{further}; {contents}")

    box.cli("undiscard", status=status)
    box.cli("fsck")
    for directory in returns:
        box.run(f"rmdir {directory}")
    assert box.inside(contents) == later


@seeds(quick=[14, 56])
def test_random_work_before_an_undo(box, seed):
    rng = begin(box, seed)
    before = box.host(VIEW)
    work(box, rng, rng.choice((3, 8)))
    box.cli("commit", "-s", "s", *some_paths(box, rng))
    seen = work(box, rng, rng.choice((2, 6)))
    box.cli("undo", "-s", "s")
    assert box.host(VIEW) == before
    assert_commits_as(box, seen)


@seeds(quick=[21, 61, 125, 258])
def test_random_work_before_undoing_a_commit_that_had_conflicts(box, seed):
    rng = begin(box, seed)
    work(box, rng, rng.choice((3, 8)))
    box.run("touch something")
    print("host:", *random_work(rng, box.workspace, rng.choice((2, 6))), sep="\n")
    before = box.host(VIEW)
    if box.cli("commit", "-s", "s", "--on-conflict", rng.choice(("host", "session")),
               status=None).returncode != 0:
        box.cli("commit", "-s", "s", "--on-conflict", "host")
    print("committed")
    work(box, rng, rng.choice((1, 4)))
    box.run(LEAVE_A_FILE)

    box.cli("undo", "-s", "s")
    assert box.host(VIEW) == before
    box.cli("fsck", "-s", "s")
    assert "/later f" in box.inside(VIEW)


@seeds(quick=[0, 1])
def test_random_work_before_an_undiscard(box, seed):
    rng = begin(box, seed)
    work(box, rng, 3)
    box.cli("snapshot", "-s", "s", "early")
    work(box, rng, rng.choice((2, 6)))
    paths, discarded = some_paths(box, rng), box.inside(VIEW)
    box.cli("discard", "-s", "s", *paths)

    between = rng.choice(("work", "work", "restore", "commit", "host"))
    print(between)
    if between == "host":
        print("host:", *random_work(rng, box.workspace, 4), sep="\n")
    if between == "restore":
        box.cli("restore", "-s", "s", "early")
    else:
        work(box, rng, rng.choice((1, 3)))
    if between == "commit":
        box.cli("commit", "-s", "s")
    seen = box.inside(LEAVE_A_FILE + VIEW)

    result = box.cli("undiscard", "-s", "s", status=None)
    view = box.inside(VIEW)
    if result.returncode == 0:
        assert "/later f" in view
    else:
        assert (result.returncode, view) == (3, seen)
    if between in ("commit", "host"):  # what comes back has its old base, and may conflict
        box.cli("fsck", "-s", "s")
        return
    if result.returncode != 0:
        box.cli("restore", "-s", "s", re.search(r"kept-\d+", result.stderr)[0])
        view = discarded
    assert_commits_as(box, view)


@seeds(quick=[1])
def test_random_work_during_a_commit(box, seed):
    rng = begin(box, 2 * seed + 1)
    committed = work(box, rng, rng.choice((3, 8)))
    commit = box.spawn("commit", "-s", "s", env={"SCRATCHFS_FAULT": "1:-1:commit.stage"})
    wait_for(lambda: commit.poll() is not None or is_stopped(commit.pid), "the commit to stop")
    seen = work(box, rng, rng.choice((2, 6)))
    commit.send_signal(signal.SIGCONT)
    assert commit.wait() == 0, commit.stderr.read()
    assert box.host(VIEW) == committed
    if rng.random() < 0.5:
        box.cli("undo", "-s", "s", status=None)
    assert_commits_as(box, seen)


SAVE, APPEND, CHMOD = "sed -i s/^15$/LATER/ {}", "echo LATER >>{}", "chmod 600 {}"


@pytest.mark.parametrize("then", ["true", "sed -i s/^25$/THEN/ {}", "mv {} z", "rm {}"])
@pytest.mark.parametrize("work, path, later", [
    ("mv d/f g", "g", SAVE), ("mv d/f g", "g", APPEND), ("mv d/f g", "g", CHMOD),
    ("chmod +x d/f", "d/f", SAVE), ("mv d/f g; chmod +x g", "g", SAVE),
    ("mv d e; sed -i s/^2$/WORK/ e/f", "e/f", SAVE),
    ("mv d/f t; mv o d/f; mv t o", "o", SAVE), ("mv l k", "k", "ln -sf d/f {}")])
def test_an_undo_keeps_what_the_session_has_seen_of_later_edits(box, work, path, later, then):
    look = "find . ! -type d -printf '%p %m %l\\n' | sort; grep -r '[A-Z]' . | sort"
    box.host("mkdir d; (echo F; seq 30) >d/f; (echo O; seq 40) >o; ln -s o l")
    box.run(work)
    box.cli("commit", "-s", "s")
    box.host(later.format(path))
    view = box.inside(f"cat {path} >/dev/null; {then.format(path)}; {look}")
    box.cli("undo")
    assert "LATER" not in later or "LATER" in box.host(look)
    assert box.inside(look) == view
    box.cli("commit", "-s", "s")
    assert box.host(look) == view


@pytest.mark.parametrize("work", ["rm g", "echo session >g"])
def test_undoing_a_rename_excuses_no_edit_that_the_session_has_not_seen(box, work):
    box.host("echo 1 >f")
    box.run("mv f g")
    box.cli("commit", "-s", "s")
    box.run(work)
    box.host("echo mine >g")
    box.cli("undo")
    box.cli("commit", "-s", "s", status=3)
    assert box.host("cat f") == "mine\n"


def test_an_edit_that_came_to_nothing_is_not_missed_by_an_undo(box):
    box.write({"f": "1\n"})
    box.run("echo 2 >f; echo 1 >f; echo new >new")
    box.cli("commit", "-s", "s")
    box.run("echo later >>f")
    assert "snapshot" not in box.json("undo")
    assert box.inside("cat f new") == "1\nlater\nnew\n"
