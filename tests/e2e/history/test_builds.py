"""`make` never calls a product up to date that was built from another version of a source."""

import re

import pytest

MAKE = "sleep .02; make -s; cat out"


@pytest.fixture(params=["ignored", "no repository"])
def project(box, request):
    box.write({"Makefile": "out: x y\n\tcat x y >out\n", "x": "X\n", "y": "Y\n"})
    if request.param == "ignored":
        box.git_init({".gitignore": "out\n"})
    return box


def test_a_fresh_product_is_not_built_again(project):
    project.run(f"echo X2 >x; {MAKE}")
    project.cli("commit")
    project.host("make -q")


def test_after_a_host_edit(project):
    project.run(f"echo X2 >x; {MAKE}")
    project.host("sleep .02; echo Y2 >y")
    project.cli("commit")
    assert project.host(MAKE) == "X2\nY2\n"


@pytest.mark.parametrize("edit", ["echo BAD >x", "sed -i s/X/BAD/ x"])
def test_after_a_discard(project, edit):
    project.run(f"{edit}; {MAKE}")
    project.cli("discard", "x")
    project.cli("fork", "twin")
    assert project.inside(MAKE, session="twin") == "X\nY\n"
    project.cli("commit", "-s", "s")
    assert project.host(MAKE) == "X\nY\n"


def test_after_an_undiscard_or_a_revert(project):
    project.run("echo X2 >x")
    project.cli("discard", "x")
    project.run(MAKE)
    project.cli("undiscard")
    assert project.inside(MAKE) == "X2\nY\n"
    project.cli("revert", "1")
    assert project.inside(MAKE) == "X\nY\n"


def test_after_an_exclusion(project):
    project.run(f"echo BAD >x; echo Y2 >y; {MAKE}")
    project.cli("commit", "--exclude", "x")
    assert project.inside(MAKE) == "BAD\nY2\n"
    assert project.host(MAKE) == "X\nY2\n"


def test_after_an_undo(project):
    project.run("echo BAD >x")
    project.cli("commit")
    project.host(MAKE)
    project.cli("undo")
    assert project.inside(MAKE) == "BAD\nY\n"
    assert project.host(MAKE) == "X\nY\n"


def test_after_a_restore(project):
    project.run("echo X1 >x")
    project.cli("snapshot", "first")
    project.run(f"echo X2 >x; {MAKE}")
    project.cli("commit")
    project.cli("restore", "first")
    assert project.inside(MAKE) == "X1\nY\n"


def test_after_a_restore_to_an_edit_that_was_not_built(project):
    project.run(f"echo X1 >x; {MAKE}; sleep .02; echo X2 >x")
    project.cli("snapshot", "first")
    project.run(f"echo X3 >x; {MAKE}")
    project.cli("commit")
    project.cli("restore", "first")
    assert project.inside(MAKE) == "X2\nY\n"


@pytest.mark.parametrize("running", [False, True])
def test_after_a_build_on_the_host(project, running):
    if running:
        project.cli("start", "-s", "s")
    project.run("echo X2 >x; make -n; stat x")
    assert project.host(MAKE) == "X\nY\n"
    assert project.inside(MAKE) == "X2\nY\n"
    project.run("make -q")


def test_after_a_reverted_build(project):
    project.host(MAKE)
    project.run(f"echo X1 >x; {MAKE}")
    project.run("sleep .02; echo X2 >x")
    project.run(MAKE)
    project.cli("revert", "3")
    assert project.inside(MAKE) == "X2\nY\n"


@pytest.fixture
def tree(box):
    box.write({"Makefile": "out: $(sort $(wildcard s/*))\n\tcat $^ >out\n",
               "s/x": "X\n", "u/x": "U\n"})
    return box


REARRANGEMENTS = ["mv s t; mkdir s; echo BAD >s/x", "mv s t; mv u s", "mv s/x t; echo BAD >s/x",
                  "mv s/x t; mv u/x s/x", "echo BAD >s/new", "ln -sf ../u/x s/x"]


@pytest.mark.parametrize("work", REARRANGEMENTS)
def test_after_a_discarded_rearrangement(tree, work):
    built = tree.inside(f"{work}; {MAKE}")
    tree.cli("discard", *set(re.findall(r"[ >]([stu])\b", work)))
    tree.cli("fork", "twin")
    assert tree.inside(MAKE) == "X\n"
    tree.cli("undiscard", "-s", "s")
    assert tree.inside(MAKE) == built
    tree.cli("commit", "-s", "twin")
    assert tree.host(MAKE) == "X\n"


@pytest.mark.parametrize("work", REARRANGEMENTS)
def test_after_an_excluded_rearrangement(tree, work):
    built = tree.inside(f"{work}; {MAKE}")
    tree.cli("commit", "out")
    assert tree.inside(MAKE) == built
    assert tree.host(MAKE) == "X\n"


@pytest.mark.parametrize("work", [*REARRANGEMENTS, "mv u/x s/new"])
def test_after_an_undone_rearrangement(tree, work):
    tree.run(work)
    tree.cli("commit")
    built = tree.host(MAKE)
    tree.cli("undo")
    assert tree.host(MAKE) == "X\n"
    assert tree.inside(MAKE) == built
    tree.cli("commit", "--exclude", "out")


def test_an_undo_outdates_only_what_was_linked_since(box):
    box.write({"Makefile": "BIN = app\n$(BIN): $(wildcard *.c)\n\tcc $^ -o $@\n"
                           "settings: example\n\tcp $< $@\n",
               "main.c": "int main(void) {}", "example": ""})
    box.run("echo 'int added;' >added.c")
    box.cli("commit")
    assert "added" in box.host("sleep .02; make -s app settings; echo mine >settings; nm app")
    box.cli("undo")
    assert "added" not in box.host("make -s app settings; nm app")
    assert box.host("cat settings") == "mine\n"


def test_a_new_source_after_a_build_on_the_host(tree):
    tree.run("echo NEW >s/y")
    assert tree.host(MAKE) == "X\n"
    assert tree.inside(MAKE) == "X\nNEW\n"
    tree.run("make -q; cp -p u/x kept; make -q; test ! kept -nt u/x")


@pytest.fixture
def generated(box):
    """`gen` is made from x and y, and is tracked."""
    box.write({"Makefile": "out: gen\n\tcat gen >out\ngen: x y\n\tcat x y >gen\n",
               "x": "X\n", "y": "Y\n"})
    box.host(MAKE)
    box.git_init({".gitignore": "out\n"})
    box.run(f"sleep .02; echo X2 >x; {MAKE}")
    return box


def test_a_generated_file_after_a_host_edit(generated):
    generated.host("sleep .02; echo Y2 >y")
    generated.cli("fork", "twin")
    assert generated.inside(MAKE, session="twin") == "X2\nY2\n"
    generated.cli("commit", "-s", "s")
    assert generated.host(MAKE) == "X2\nY2\n"


@pytest.mark.parametrize("left, built", [("x", "X\nY\n"), ("gen", "X2\nY\n")])
def test_a_generated_file_after_an_exclusion(generated, left, built):
    generated.cli("commit", "--exclude", left)
    assert generated.host(MAKE) == built


@pytest.mark.parametrize("dropped, built", [("x", "X\nY\n"), ("gen", "X2\nY\n")])
def test_a_generated_file_after_a_discard(generated, dropped, built):
    generated.cli("discard", dropped)
    generated.cli("fork", "twin")
    assert generated.inside(MAKE, session="twin") == built
    generated.cli("commit", "-s", "s")
    assert generated.host(MAKE) == built


def test_a_generated_file_after_an_undo(generated):
    generated.cli("commit")
    generated.host("sleep .02; echo Y2 >y")
    generated.cli("undo")
    assert generated.host(MAKE) == "X\nY2\n"
    assert generated.inside(MAKE) == "X2\nY2\n"


def test_after_a_host_edit_that_a_held_base_does_not_show(box):
    box.git_init({"Makefile": "out: x y\n\tcat x y >out\n", "x": "X\n", "y": "Y\n",
                  ".gitignore": "out\n"})
    box.run("true", "--frozen")
    assert box.host(f"echo Y2 >y; {MAKE}") == "X\nY2\n"
    assert box.inside(MAKE) == "X\nY\n"
    box.cli("commit", "--on-conflict", "session")
    assert box.host(MAKE) == "X\nY2\n"
