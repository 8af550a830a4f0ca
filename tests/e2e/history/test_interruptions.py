"""Wherever a verb that changes only the layer is cut short, the history leads back."""

import pytest

VIEW = "grep -r . | sort"
VERBS = {"discard": ["discard", "-s", "s", "f", "d"], "revert": ["revert", "-s", "s", "2"],
         "restore": ["restore", "-s", "s", "old"]}
KILL, EIO, ENOSPC = 0, 5, 28

# The command writes the entry, and its daemon the layer.
FAULTS = [(KILL, "history."),
          *(pytest.param(*fault, marks=pytest.mark.long) for fault in [
              (ENOSPC, "history."), (KILL, "store."), (EIO, "store."), (ENOSPC, "store.")])]


def entries(box):
    return [entry["id"] for entry in box.json("history")["history"]]


def interrupt(box, args, fault):
    """Gives the status and what the session shows then, from a sound store."""
    box.cli("stop", "-s", "s", status=None)
    status = box.cli(*args, status=None, env={"SCRATCHFS_FAULT": fault}).returncode
    box.cli("stop", "-s", "s", status=None)
    view = box.inside(VIEW)
    box.cli("fsck", "-s", "s")
    return status, view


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
