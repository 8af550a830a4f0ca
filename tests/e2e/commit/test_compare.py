"""Two attempts side by side, and a rename with an edit as one change."""

import pytest

from support import assert_same_tree, snapshot

TEXT = "".join(f"line {number}\n" for number in range(20))


def test_a_patch_against_another_session_turns_its_files_into_this_ones(box):
    box.write({"both": TEXT, "one": "1\n", "two": "2\n", "same": "s\n", "d/f": TEXT})
    box.run("sed -i 1d both; echo a >one; echo x >same; echo a >new; echo a >only; mv d e",
            session="a")
    box.run("sed -i 2d both; rm two; echo x >same; echo b >new; chmod +x d/f", session="b")
    box.host("cp -a . ../copy")
    assert box.cli("diff", "-s", "b", "--against", "a", "--name-status").stdout.splitlines() == [
        "M\tboth", "R100\te/f\td/f", "M\tnew", "M\tone", "D\tonly", "D\ttwo"]
    for flags in (["-s", "a"], ["-s", "b", "--against", "a"]):
        box.exec(["git", "apply"], input=box.cli("diff", *flags).stdout, cwd=box.home / "copy")
    box.cli("commit", "-s", "b")
    assert_same_tree(box.home / "copy", box.workspace)


def test_forks_differ_only_in_what_each_did_since(box):
    box.run("echo 1 | tee f g", session="a")
    box.cli("fork", "-s", "a", "b")
    assert box.cli("diff", "-s", "b", "--against", "a").stdout == ""
    box.run("echo 2 >f; echo a >n", session="a")
    box.run("echo 3 >f; echo b >m", session="b")
    assert box.cli("diff", "-s", "b", "--against", "a", "--name-status").stdout.split() == [
        "M", "f", "A", "m", "D", "n"]
    assert "itself" in box.cli("diff", "-s", "a", "--against", "a", status=1).stderr
    box.cli("diff", "-s", "a", "--against", "none", status=1)
    box.run("touch f", session="far", cwd=box.outside)
    assert "another workspace" in box.cli("diff", "-s", "a", "--against", "far", status=1).stderr


@pytest.mark.parametrize("work", ["mv d/old new; sed -i 3s/.*/edit/ new; rmdir d",
                                  "sed 3s/.*/edit/ d/old >new; rm -r d"])
def test_a_rename_with_an_edit_is_one_change(box, work):
    box.write({"d/old": TEXT, "other": TEXT.upper()})
    before = snapshot(box.workspace)
    box.run(f"{work}; rm other; seq 20 >unlike")
    changes = {"d": "deleted", "new": "renamed", "other": "deleted", "unlike": "added"}
    assert box.changes() == changes
    assert "R095\td/old\tnew" in box.cli("diff", "--name-status").stdout

    box.cli("commit", "d")
    assert box.host("ls; sed -n 3p new").split() == ["new", "other", "edit"]
    assert set(box.changes()) == {"other", "unlike"}
    box.cli("undo")
    assert_same_tree(box.workspace, before)
    assert box.changes() == changes
    box.cli("discard", "new")
    assert box.inside("ls; cat d/old") == f"d\nunlike\n{TEXT}"


def test_a_copy_and_what_git_ignores_are_no_renames(box):
    box.git_init({".gitignore": ".env\n", ".env": TEXT, "a": TEXT.upper()})
    box.run("sed 1d .env >example; cp a b; rm a .env")
    assert box.changes() == {".env": "deleted", "a": "deleted", "b": "added", "example": "added"}


def test_later_edits_on_the_host_are_no_difference_between_attempts(box):
    box.git_init({"f": "".join(f"{number}\n" for number in range(30))})
    box.run("echo >other", "--frozen", session="a")
    box.run("sed -i 1s/.*/B/ f", "--frozen", session="b")
    box.host("sed -i 30s/.*/HOST/ f")
    for first, second, lines in (("a", "b", "-B\n+0\n"), ("b", "a", "-0\n+B\n")):
        patch = box.cli("diff", "-s", first, "--against", second, "f").stdout
        assert lines in patch and "HOST" not in patch
