"""Wherever a verb is cut short, the history leads back."""

import pytest

VIEW = "grep -r . | sort"
VERBS = {"discard": ["discard", "-s", "s", "f", "d"], "revert": ["revert", "-s", "s", "2"],
         "restore": ["restore", "-s", "s", "old"]}
GIT_VIEW = "git log --format=%s; git status --porcelain; grep . *"
KILL, EIO, ENOSPC = 0, 5, 28

# The command writes the entry, and its daemon the layer.
FAULTS = [(KILL, "history."),
          *(pytest.param(*fault, marks=pytest.mark.long) for fault in [
              (ENOSPC, "history."), (KILL, "store."), (EIO, "store."), (ENOSPC, "store.")])]


def entries(box):
    return [entry["id"] for entry in box.json("history")["history"]]


def interrupt(box, args, fault, view=VIEW):
    """Gives the status and what the session shows then, from a sound store."""
    box.cli("stop", "-s", "s", status=None)
    status = box.cli(*args, status=None, env={"SCRATCHFS_FAULT": fault}).returncode
    box.cli("stop", "-s", "s", status=None)
    shown = box.inside(view)
    box.cli("fsck", "-s", "s")
    return status, shown


@pytest.fixture
def views(box):
    box.write({"f": "host\n", "d/x": "x\n"})
    box.run("echo 1 >kept")
    box.cli("snapshot", "-s", "s", "old")
    old = box.inside(VIEW)
    box.run("echo 2 >f; rm d/x; echo 2 >d/y")
    return old, box.inside(VIEW)


@pytest.mark.parametrize("code, points", FAULTS)
@pytest.mark.parametrize("verb", VERBS)
def test_what_was_done_has_an_entry(box, views, verb, code, points):
    old, new = views
    for nth in range(1, 100):
        status, view = interrupt(box, VERBS[verb], f"{nth}:{code}:{points}")
        assert view in ([old] if status == 0 else [old, new])
        assert view == new or entries(box)
        for entry in entries(box):
            box.cli("undo", entry)
        assert box.inside(VIEW) == new
        if status == 0 and nth > 1:
            return
    pytest.fail("it never succeeded")


@pytest.mark.parametrize("code, points", FAULTS)
@pytest.mark.parametrize("verb", VERBS)
def test_an_entry_stays_until_it_is_undone(box, views, verb, code, points):
    old, new = views
    for nth in range(1, 100):
        box.cli(*VERBS[verb])
        [entry] = entries(box)
        status, view = interrupt(box, ["undo", entry], f"{nth}:{code}:{points}")
        assert view in ([new] if status == 0 else [old, new])
        if entries(box):
            box.cli("undo", entry)
        assert box.inside(VIEW) == new
        if status == 0 and nth > 1:
            return
    pytest.fail("it never succeeded")


@pytest.fixture
def before_sync(box):
    box.git_init({"f": "".join(f"{n}\n" for n in range(20)), "g": "g\n"})
    box.run("echo 1 >new; git add new; git commit -qm inside; sed -i 1s/.*/S/ f")
    box.host("sed -i 15s/.*/H/ f; echo host >g; git commit -qam host")
    return box.inside(GIT_VIEW)


def kept_snapshots(box):
    return [one["name"] for one in box.json("snapshots", "-s", "s")["snapshots"]
            if one["name"].startswith("kept-")]


@pytest.mark.parametrize("code, points", FAULTS)
def test_a_sync_leaves_a_way_back(box, before_sync, code, points):
    box.cli("sync", "-s", "s")
    synced = box.inside(GIT_VIEW)
    assert synced != before_sync and not kept_snapshots(box)
    box.cli("undo", *entries(box))
    for nth in range(1, 100):
        status, view = interrupt(box, ["sync", "-s", "s"], f"{nth}:{code}:{points}", GIT_VIEW)
        assert view in ([synced] if status == 0 else [before_sync, synced])
        kept = kept_snapshots(box)
        if view == synced and not entries(box):
            box.cli("restore", "-s", "s", *kept)
            box.cli("gc", "--older-than", "0")
        for entry in entries(box):
            box.cli("undo", entry)
        assert box.inside(GIT_VIEW) == before_sync
        for name in kept:
            box.cli("snapshot", "-s", "s", "--delete", name)
        if status == 0 and not kept and nth > 1:
            return
    pytest.fail("it never succeeded")


@pytest.mark.parametrize("code, points", FAULTS)
def test_a_sync_stays_until_it_is_undone(box, before_sync, code, points):
    for nth in range(1, 100):
        box.cli("sync", "-s", "s")
        synced = box.inside(GIT_VIEW)
        [entry] = entries(box)
        status, view = interrupt(box, ["undo", entry], f"{nth}:{code}:{points}", GIT_VIEW)
        assert view in ([before_sync] if status == 0 else [before_sync, synced])
        if entries(box):
            box.cli("undo", entry)
        assert box.inside(GIT_VIEW) == before_sync
        if status == 0 and nth > 1:
            return
    pytest.fail("it never succeeded")


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("points", ["history.", "store.", "commit."])
@pytest.mark.parametrize("code", [KILL, EIO, ENOSPC])
@pytest.mark.parametrize("verb", ["commit", "undo"])
def test_a_commit_and_its_undo_are_whole_on_both_sides(box, verb, code, points):
    look = "git log --format=%s; grep -r --exclude-dir=.git . | sort"
    box.git_init({"f": "host\n", "d/x": "x\n", "gone": "gone\n"})
    old = box.host(look)
    box.run("echo 1 >new; git add new; git commit -qm inside; echo 2 >f; mv d e; rm gone")
    new = box.inside(look)
    for nth in range(1, 200):
        if verb == "undo":
            box.cli("commit", "-s", "s")
        status, view = interrupt(box, [verb, "-s", "s"], f"{nth}:{code}:{points}", look)
        host = box.host(look)
        assert view == new
        assert host in ([new if verb == "commit" else old] if status == 0 else [old, new])
        assert len(entries(box)) == (host == new) and bool(box.changes()) == (host == old)
        if host == new:
            box.cli("undo")
        assert box.host(look) == old
        if status == 0 and nth > 12:
            return
    pytest.fail("it never succeeded")
