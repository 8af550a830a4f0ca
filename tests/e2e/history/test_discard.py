"""Dropping changes, and getting them back."""

import pytest
from support import assert_same_tree, snapshot


def test_paths_are_discarded_and_come_back_latest_first(box):
    box.write({"a": "old", "gone": "old", "d/x": "x"})
    untouched = snapshot(box.workspace, exact=True)
    box.run("echo new >a; rm gone; mv d e; mkdir n; echo 1 >n/f; echo 1 >kept")
    changes = box.changes()

    assert box.json("discard", "a", "gone")["count"] == 2
    box.cli("discard", "e", "n")
    assert box.changes() == {"kept": "added"}
    assert box.inside("cat a gone d/x; ls") == "oldoldxa\nd\ngone\nkept\n"

    box.cli("undiscard")
    assert sorted(box.changes()) == ["e", "kept", "n", "n/f"]
    box.cli("undiscard")
    assert box.changes() == changes
    assert box.inside("cat a n/f") == "new\n1\n"
    box.cli("undiscard", status=1)
    assert_same_tree(box.workspace, untouched, exact=True)


def test_undiscard_keeps_a_later_change(box):
    box.write({"a": "old"})
    box.run("echo first >a")
    box.cli("discard", "a")
    box.run("echo second >a")
    box.cli("undiscard")
    assert box.inside("cat a") == "second\n"


def test_a_session_is_discarded_and_comes_back(box):
    box.run("echo 1 >f")
    assert box.json("discard")["whole_session"]
    assert box.json("list")["sessions"] == []
    box.cli("undiscard")
    assert box.changes() == {"f": "added"}


def test_purge_leaves_no_way_back(box):
    box.run("echo 1 | tee f g")
    box.cli("discard", "--purge", "f")
    box.cli("undiscard", status=1)
    assert box.changes() == {"g": "added"}

    box.cli("discard")
    box.cli("discard", "--purge", "-s", "s")
    box.cli("undiscard", status=1)


def test_the_way_past_a_name_that_is_taken_again_can_be_followed(box):
    box.run("touch first")
    box.cli("discard")
    box.run("touch second")
    message, hint = box.cli("undiscard", status=1).stderr.splitlines()
    assert "'scratchfs undiscard -s ID'" in hint
    box.cli("discard")
    box.cli("undiscard", "-s", message.split()[-1])
    assert box.changes() == {"first": "added"}


def test_a_path_with_no_change_is_refused(box):
    box.run("echo 1 >f")
    box.cli("discard", "f", "typo", status=1)
    assert box.changes() == {"f": "added"}


def test_undiscard_is_not_misled_by_a_files_other_name(box):
    box.host("echo old >a; ln a b")
    box.run("rm a b; echo new >b")
    changes = box.changes()
    box.cli("discard", "b")
    assert box.inside("cat b") == "old\n"
    box.cli("undiscard")
    assert (box.changes(), box.inside("cat b")) == (changes, "new\n")


def test_undiscard_removes_again_a_directory_that_came_back_in_part(box):
    box.write({"d/sub/x": "old", "d/sub/y": "old"})
    box.run("rm -r d; mkdir d")
    box.cli("discard", "d/sub/x")
    assert box.inside("find d") == "d\nd/sub\nd/sub/x\n"
    box.cli("undiscard")
    assert box.inside("find d") == "d\n"


def test_paths_in_a_directory_that_was_made_again(box):
    box.write({"d/e/a": "old", "d/e/b": "old", "d/e/gone": "old", "d/sub/x": "old", "d/y": "old"})
    box.run("rm -r d; mkdir -p d/e; echo new | tee d/e/a d/e/b")
    changes = box.changes()

    box.cli("discard", "d/e/a", "d/e/gone", "d/sub")
    assert box.changes() == {"d/e/b": "modified", "d/y": "deleted"}
    assert box.inside("cat d/e/a d/e/gone d/sub/x") == "old" * 3
    box.cli("undiscard")
    assert box.changes() == changes


@pytest.mark.parametrize("moved", ["build/f", "build/sub/f", "build/sub"])
def test_a_discarded_rename_goes_back_into_a_directory_that_was_made_again(box, moved):
    box.write({"build/f": "f", "build/sub/f": "sub", "build/gone": "gone"})
    box.run(f"mv {moved} saved; rm -r build; mkdir -p build/{'sub' * ('sub/' in moved)}")
    changes = box.changes()
    box.cli("discard", "saved")
    box.cli("fsck")
    assert box.inside(f"grep -r . {moved}; ls") == box.host(f"grep -r . {moved}; ls")
    assert box.changes()["build/gone"] == "deleted"
    box.cli("undiscard")
    assert box.changes() == changes
    box.cli("fsck")


def test_the_other_name_of_a_link_follows_a_discard_and_its_undo(box):
    box.host("mkdir a; echo 1 >c; ln c a/b")
    box.cli("start", "-s", "s")
    assert box.inside("stat -c %h c; rm a/b; stat -c %h c") == "2\n1\n"
    box.cli("discard", ".")
    assert box.inside("stat -c %h c a/b") == "2\n2\n"
    box.cli("undiscard")
    assert box.inside("stat -c %h c") == "1\n"


@pytest.mark.parametrize("gone, left", ["ab", "ba"])
def test_a_discarded_edit_of_a_link_keeps_no_directory_that_the_host_removes(box, gone, left):
    box.host("mkdir a b; echo 1 >a/f; ln a/f b/f")
    box.run("cat a/f b/f; echo 2 >>a/f; touch other")
    box.cli("discard", "a", "b")
    box.cli("stop")
    box.host(f"rm -r {gone}")
    assert box.inside(f"test -e {gone} || ls; cat {left}/f") == f"{left}\nother\n1\n"


def test_a_revert_takes_back_an_edit_through_a_link_that_was_then_removed(box):
    box.host("mkdir a; echo 1 >c; ln c a/b")
    box.cli("run", "-s", "s", "--", "python3", "-c",
            "import os; os.system('echo 2 >>c; rm c'); os.system('touch later; cat a/b')")
    box.cli("revert", "-s", "s", "1")
    assert box.inside("cat c a/b") == "1\n1\n"
    assert box.changes() == {"later": "added"}
