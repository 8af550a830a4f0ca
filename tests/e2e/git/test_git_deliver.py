"""A session's work as a branch, and as a bundle."""

import pytest
from support import assert_same_tree, snapshot

CHECKOUT = ("git symbolic-ref HEAD; git rev-parse @; md5sum a b $(git rev-parse --git-path index); "
            "ls")
WORK = """save s; echo T >b; mv d/e d/moved; ln -s a l; echo x >x; chmod +x x; rm a; mkdir a
    echo >a/f; echo '*.tmp' >>.gitignore; echo | tee j.tmp .env"""
FILES = [".gitignore", "a/f", "b", "d/moved/f", "l", "s", "x"]
PROJECT = "mkdir -p d/e; save d/e/f; save .gitignore .env"


def files(repo, revision):
    return [name for name in repo.host(f"git ls-tree -r --name-only {revision}").split()
            if name != "far/f"]


@pytest.mark.formats(quick=2)
@pytest.mark.parametrize("linked", [False, True])
def test_a_branch_has_it_all_and_the_checkout_is_left_alone(repo, linked):
    tree = repo.box.home / "linked" if linked else repo.box.workspace
    repo.host(f"{PROJECT}; git worktree add -q ../linked")
    repo.inside(WORK, cwd=tree)
    repo.host("save h; echo mine >b", cwd=tree)
    before = repo.host(CHECKOUT, cwd=tree)

    assert "delivered 2 commits" in repo.commit("--branch", "try", "-m", "rest", cwd=tree)
    assert repo.host(CHECKOUT, cwd=tree) == before
    assert repo.log("try")[:3] == ["rest", "s", ".gitignore"] and files(repo, "try") == FILES
    assert repo.host("git worktree add -q ../try try; cd ../try; test -x x -a -L l; cat s b") == \
        "s\nT\n"


def test_a_branch_can_be_rehearsed_and_undone(repo):
    repo.inside("save s; echo T >b")
    before = snapshot(repo.git / "refs")
    assert "would deliver" in repo.commit("--branch", "try", "-n")
    assert repo.box.json("commit", "--branch", "try")["commit"] == \
        repo.host("git rev-parse try").strip()
    assert "branch try" in repo.box.cli("history").stdout
    assert "branch try" in repo.box.cli("undo").stderr
    assert_same_tree(before, snapshot(repo.git / "refs"))
    assert "try" not in repo.host("git fsck; git branch")
    repo.commit()
    assert repo.log() == ["s", "start"]


@pytest.mark.formats("files")
def test_a_branch_ends_without_what_was_left_out(repo):
    repo.inside("save s; save a bad; echo T >b; echo >n")
    repo.box.cli("discard", "-s", "s", "a")
    repo.commit("--branch", "one", "--exclude", "n")
    assert repo.host("git diff --name-only main one").split() == ["b", "s"]
    repo.commit("--branch", "two", "-m", "part", "s")
    assert repo.log("two") == ["part", "start"] and files(repo, "two") == ["a", "b", "s"]


@pytest.mark.formats("files")
def test_a_branch_starts_from_the_base_wherever_the_host_has_gone(repo):
    repo.host("save x")
    repo.inside("echo S >a")
    repo.host("git switch -qc other @~; save h")
    repo.commit("--branch", "try", "-m", "work")
    assert repo.log("try") == ["work", "x", "start"]


@pytest.mark.formats("files")
def test_a_branch_of_the_hosts_only_moves_forward(repo):
    repo.host("git branch old; git branch in/way; git switch -qc own; save h; git switch -q main")
    repo.inside("true")
    assert "no commit" in repo.commit("--branch", "try", status=1)
    repo.inside("save s")
    for name, status in [("main", 3), ("own", 3), ("in", 3), ("a..b", 2), ("HEAD", 2)]:
        repo.commit("--branch", name, status=status)
    repo.commit("--branch", "old")
    assert repo.log("old") == ["s", "start"] and repo.log() == ["start"]


@pytest.mark.formats("files", "reftable-sha256", "new-git", "split", "many-files", quick=2)
def test_a_bundle_takes_the_work_to_another_clone(repo):
    repo.host(f"{PROJECT}; git clone -q --no-local . ../clone; git worktree add -q ../linked")
    repo.inside(WORK, cwd=repo.box.home / "linked")
    repo.box.cli("export", "-s", "s", "-m", "rest", "-o", "../b.bundle")
    assert repo.host("cd ../clone; git pull -q ../b.bundle s; git fsck >&2; git ls-files"
                     ).split() == FILES
    assert repo.log("--all") == [".gitignore", "d/e/f", "start"]


@pytest.mark.formats("files")
def test_a_bundle_carries_no_ignored_file_unasked(repo):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside("git add -f .env; save s; git rm -q --cached .env; save t")
    export = ["export", "-s", "s", "--format", "bundle", "-o", "../b"]
    assert "the host ignores" in repo.box.cli(*export, status=1).stderr
    assert not (repo.box.home / "b").exists()
    repo.box.cli(*export, "--ignored")


@pytest.mark.formats("files")
@pytest.mark.parametrize("work", ["git add -f .env; save s", "git add -f .env", "git stash -qa"])
def test_no_export_carries_an_ignored_file_in_gits_objects(repo, work):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside(work)
    export = ["export", "-s", "s", "-o", "../x"]
    assert "the host ignores" in repo.box.cli(*export, status=1).stderr
    repo.box.cli(*export, "--exclude", ".git")
    repo.box.cli(*export, "--ignored")


# Git's fsck trips over a sparse index that has a staged file.
@pytest.mark.formats(but=["sparse"])
@pytest.mark.parametrize("packing", ["git write-tree; git reset -q", "git reset -q; git gc -q",
                                     "git reset -q; git repack -qadk"])
def test_an_export_has_only_the_objects_that_the_work_refers_to(repo, packing):
    repo.host("""save .gitignore .env; echo '.env filter=lfs' >>.git/info/attributes
        cp -a . ../clone; echo SECRET | tee .env b; git stash -q; git stash drop -q""")
    repo.inside(f"git add -f .env; {packing}; save s; git commit -q --amend -m t; echo S >a; "
                "git add a")
    repo.box.cli("export", "-s", "s", "-o", "../x")
    clone = repo.box.home / "clone"
    repo.box.cli("import", "-s", "t", "../x", cwd=clone)
    everything = repo.inside("git fsck >&2; git cat-file --batch --batch-all-objects; "
                             "git show @{1}:s :a; grep -rs SECRET .git || :",
                             session="t", cwd=clone)
    assert "SECRET" not in everything
    repo.box.cli("commit", "-s", "t", cwd=clone)
    state = repo.host("git fsck >&2; git log -1 --format=%s; git status -s", cwd=clone)
    assert state == "t\nM  a\n"

    repo.inside("git add -f .env; git commit -qm oops; git reset -q HEAD~")
    assert "the host ignores" in repo.box.cli("export", "-s", "s", "-o", "../y", status=1).stderr


@pytest.mark.formats("files", "reftable")
def test_a_delivered_branch_can_be_updated_and_holds_back_what_a_commit_does(repo):
    repo.inside("echo S >a; mkdir .claude; echo {} >.claude/settings.json")
    assert ".claude" in repo.commit("--branch", "try", "-m", "one")
    repo.inside("echo T >b")
    repo.commit("--branch", "try", "-m", "two")
    assert repo.log("try") == ["two", "one", "start"] and files(repo, "try") == ["a", "b"]
    repo.inside("save s")
    repo.commit("--branch", "try", "-m", "three")
    assert {"one", "s"} < set(repo.log("try"))
    repo.host("git switch -q try; save h; git switch -q main")
    repo.commit("--branch", "try", status=3)
