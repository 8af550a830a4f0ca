"""`make` never calls a product up to date that was built from another version of a source."""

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
