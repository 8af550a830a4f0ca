"""commit -p."""

import pytest

LINES = [f"line {number}\n" for number in range(1, 31)]


def text(*edited):
    return "".join(f"edit {number}\n" if number in edited else line
                   for number, line in enumerate(LINES, 1))


@pytest.fixture
def edited(box):
    """Three hunks, the first of which can be split."""
    box.write({"f": text()})
    box.run("sed -i '2s/line/edit/; 5s/line/edit/; 15s/line/edit/; 28s/line/edit/' f")
    return box


def pick(box, keys, **options):
    return box.cli("commit", "-p", input="".join(f"{key}\n" for key in keys.split()), **options)


@pytest.mark.parametrize("keys, taken", [
    ("y n y", (2, 5, 28)),
    ("s n y d", (5,)),
    ("n a", (15, 28)),
    ("j y q", (15,)),
    ("J n y y", (2, 5, 28)),
    ("y K n y", (15,)),
    ("g3 y /15 y n", (15, 28)),
    ("x ? k y", (2, 5)),
])
def test_the_host_gets_the_chosen_hunks_and_the_rest_stays(edited, keys, taken):
    pick(edited, keys)
    assert (edited.workspace / "f").read_text() == text(*taken)
    assert edited.inside("cat f") == text(2, 5, 15, 28)
    assert f"+edit {taken[0]}\n" not in edited.cli("diff").stdout
    edited.cli("commit")
    assert (edited.workspace / "f").read_text() == text(2, 5, 15, 28)


def test_a_hunk_can_be_edited(edited):
    said = pick(edited, "e q", env={"EDITOR": "sed -i 's/^-line/-other/'"}).stderr
    assert "does not apply" in said
    assert (edited.workspace / "f").read_text() == text()

    pick(edited, "y e y", env={"EDITOR": "sed -i 's/^+edit 15/+mine\\n+too/'"})
    assert (edited.workspace / "f").read_text() == text(2, 5, 28).replace("line 15", "mine\ntoo")


def test_chosen_hunks_merge_with_the_hosts_edits(edited):
    edited.write({"f": text(10)})
    pick(edited, "y n n")
    assert (edited.workspace / "f").read_text() == text(2, 5, 10)
    edited.cli("commit")
    assert (edited.workspace / "f").read_text() == text(2, 5, 10, 15, 28)


def test_other_changes_are_one_question_each(box):
    box.git_init({".gitignore": "out\n", "gone/one": "1", "gone/two": "2"})
    box.run("""git tag t; mkdir no out yes; touch no/file out/1 out/2 yes/file; rm -r gone""")
    asked = pick(box, "y y n n y y").stdout
    assert asked.count("[y,n,q,a,d,?]") == 6
    assert box.host("git tag; find * -type f | sort; test ! -e no").split() == [
        "t", "gone/two", "out/1", "out/2", "yes/file"]
    assert box.changes() == {"gone": "deleted", "gone/two": "deleted", "no": "added",
                             "no/file": "added"}


def test_the_question_about_a_repository_says_what_it_gained(box):
    box.git_init({"f": "old"})
    box.run("git commit -q --allow-empty -m new")
    assert "git directory .git/: 1 commit on main, " in pick(box, "y").stdout
    assert box.host("git log -1 --format=%s") == "new\n"
