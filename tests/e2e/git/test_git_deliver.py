"""A session's work as a branch, and as a bundle."""

import pytest
from support import assert_same_tree, snapshot

CHECKOUT = ("git symbolic-ref HEAD; git rev-parse @; md5sum a b $(git rev-parse --git-path index); "
            "ls")
WORK = """save s; echo T >b; mv d/e d/moved; ln -s a l; echo x >x; chmod +x x; rm a; mkdir a
    echo >a/f; echo '*.tmp' >>.gitignore; echo | tee j.tmp .env"""
FILES = [".gitignore", "a/f", "b", "d/moved/f", "l", "s", "x"]
PROJECT = "mkdir -p d/e; save d/e/f; save .gitignore .env"
ADD = "git -c protocol.file.allow=always submodule add -q"
LIBRARY = ("git init -q --object-format=$(git rev-parse --show-object-format) ../{0}; "
           "(cd ../{0}; save f; save g); ")
SUBMODULE = LIBRARY.format("lib") + f"{ADD} ../lib; git commit -qm module"
BUNDLE = ["export", "-s", "s", "-o", "../b.bundle"]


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
def test_a_branch_carries_no_ignored_file_unasked(repo):
    repo.host("echo 1 >tracked.env; git add tracked.env; save .gitignore '*.env'; echo key >my.env")
    repo.inside("echo 2 >tracked.env; git commit -qam fine")
    repo.commit("--branch", "fine")
    repo.inside("git add -f my.env; save s; git rm -q --cached my.env; save t")
    assert "the host ignores" in repo.commit("--branch", "try", status=1)
    assert "key" not in repo.host("git cat-file --batch --batch-all-objects | strings")
    repo.commit("--branch", "files", "-m", "all", "--exclude", ".git")
    assert "my.env" not in repo.host("git log --all --name-only")
    repo.commit("--branch", "try", "--ignored")
    assert repo.log("try")[:2] == ["t", "s"]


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
    repo.commit("--branch", "try", "-m", "nothing new")
    assert repo.log("try") == ["two", "one", "start"] and files(repo, "try") == ["a", "b"]
    repo.inside("save s")
    repo.commit("--branch", "try", "-m", "three")
    assert {"one", "s"} < set(repo.log("try"))
    repo.host("git switch -q try; save h; git switch -q main")
    repo.commit("--branch", "try", status=3)


@pytest.mark.formats("files", "sparse")
@pytest.mark.parametrize("ending", ["", "git commit -qm s"])
def test_a_branch_tracks_what_the_session_does(repo, ending):
    repo.host("git sparse-checkout add log || :; save key; save .gitignore key; echo | tee new own")
    repo.inside(f"""echo -e 'b\\nlog' >>.gitignore; mkdir log; echo | tee log/f log/g; echo S >key
        git rm -qf --cached b key; git add -f new log/f; {ending}""")
    repo.commit("--branch", "try")
    assert files(repo, "try") == [".gitignore", "a", "log/f", "new"]


@pytest.mark.formats("files", "reftable-sha256", "lfs", "partial")
@pytest.mark.parametrize("flags, ending", [([], ":"), (["--frozen"], "git add -u")])
@pytest.mark.parametrize("attributes", ["", "* text eol=crlf"])
def test_the_users_uncommitted_edits_are_not_delivered(repo, attributes, flags, ending):
    repo.host(f"""echo '{attributes}' >.gitattributes; seq 30 | tee a b c >d; git add .
        git commit -qm lines; rm a b c d; git checkout -q .; sed -i 20s/^/MINE/ a b c""")
    repo.inside(f"sed -i 2s/^/S/ a d; sed -i 20s/^/S/ b; chmod +x c; {ending}", *flags)
    said = repo.commit("--branch", "try")
    assert repo.host("for f in a b c d; do git cat-file --filters try:$f; done | grep [A-Z]"
                     ).split() == ["S2", "SMINE20", "S2"]
    assert said.count("comes with") == 1 and "b comes with" in said
    repo.commit()
    assert repo.host("grep [A-Z] a").split() == ["S2", "MINE20"]


@pytest.mark.formats("files", "reftable")
def test_a_delivery_is_whole_or_says_why_not(repo):
    repo.inside("git switch -qc side; save a 1; git switch -q main; save a 2; ! git merge side")
    assert "middle of a merge" in repo.commit("--branch", "try", status=3)
    repo.inside("git merge --abort; echo >b; git stash -q; echo >n")
    for said in repo.commit("--branch", "try"), repo.box.cli(*BUNDLE).stderr:
        assert "commits on side" in said and "stash" in said and "on main" not in said
    repo.inside("git merge -qs ours side; git stash drop -q")
    assert "left out" not in repo.commit("--branch", "try")

    nobody = {"GIT_COMMITTER_NAME": ""}
    assert "user.email" in repo.commit("--branch", "other", status=1, env=nobody)


def gitlink(repo, place="lib", branch="try"):
    """The subjects of the history that a branch names for a submodule."""
    return repo.host(f"git -C {place} fsck >&2; "
                     f"git -C {place} log --format=%s $(git rev-parse {branch}:{place})").split()


@pytest.mark.formats(quick=2, but=["sparse"])
@pytest.mark.parametrize("work, subjects", [
    ("echo S >lib/f", ["rest"]),
    ("cd lib; save f S", ["f"]),
    ("(cd lib; save n); git commit -qam bump; echo S >lib/f", ["rest", "n"]),
    ("(cd lib; git switch -qc x; save f S); git commit -qam bump; git -C lib switch -q -", ["f"]),
])
def test_a_submodules_work_arrives_on_a_branch_of_its_own(repo, work, subjects):
    repo.host(SUBMODULE)
    repo.inside(work)
    view = "git status -sb; cd lib; git status -sb; git rev-parse @; cat f"
    before = repo.host(view)
    assert "submodule lib" in repo.commit("--branch", "try", "-m", "rest")
    assert gitlink(repo) == [*subjects, "g", "f"] and repo.host(view) == before
    assert repo.host("git -C lib show try:f") == "S\n"
    assert repo.host("git rev-parse try:lib") == repo.host("git -C lib rev-parse try")
    repo.box.cli("undo")
    assert "try" not in repo.host("git branch; git -C lib branch; git -C lib fsck")


@pytest.mark.formats("files")
def test_submodules_are_delivered_at_any_depth_and_again(repo):
    repo.host(LIBRARY.format("deep") + f"{SUBMODULE}; cd lib; {ADD} ../deep; git commit -qm deep")
    repo.inside("echo S >lib/deep/f")
    repo.commit("--branch", "try", "-m", "one")
    repo.inside("echo T >lib/deep/g")
    repo.commit("--branch", "try", "-m", "two")
    repo.inside("echo U >a")
    repo.commit("--branch", "try", "-m", "three")
    assert repo.log("try")[:3] == ["three", "two", "one"]
    assert gitlink(repo)[:3] == ["two", "one", "deep"]
    assert repo.host("cd lib; at=$(git rev-parse try:deep); git -C deep show $at:f $at:g") == \
        "S\nT\n"

    repo.host("git -C lib branch taken $(git -C lib commit-tree -m other @^{tree})")
    assert "submodule lib: taken has" in repo.commit("--branch", "taken", status=3)
    assert "taken" not in repo.host("git branch; git -C lib/deep branch")


@pytest.mark.formats("files")
def test_a_submodule_is_selected_as_files_are(repo):
    repo.host(SUBMODULE)
    repo.inside("(cd lib; save n); git commit -qam bump; echo S | tee a lib/f lib/g")
    repo.commit("--branch", "none", "--exclude", "lib")
    assert repo.host("git diff --name-only main none") == "a\n"
    repo.commit("--branch", "try", "-m", "part", "lib/f")
    assert gitlink(repo) == ["part", "g", "f"]
    assert repo.host("git diff --name-only main try; git -C lib diff --name-only @ try") == \
        "lib\nf\n"


@pytest.mark.formats("files")
def test_no_branch_names_a_submodules_commit_that_was_discarded(repo):
    repo.host(SUBMODULE)
    repo.inside("(cd lib; save f S); git add lib; save s")
    repo.box.cli("discard", "-s", "s", "lib", ".git/modules")
    assert "left out: the submodule lib" in repo.commit("--branch", "try")
    assert repo.host("git diff --name-only main try") == "s\n"
    repo.commit()
    assert repo.log() == ["module", "start"]


@pytest.mark.formats("files")
@pytest.mark.parametrize("work, links, note", [
    ("git rm -q lib", [], None),
    ("rm -r lib", [], None),
    ("git submodule -q deinit lib; echo S >a", ["lib"], None),
    ("git mv lib moved", ["moved"], "submodule moved"),
    (f"{ADD} ../lib new", ["lib", "new"], "submodule new"),
    ("git init -q new; echo | tee a new/f", ["lib"], "changes in new"),
])
def test_a_repository_that_comes_or_goes_is_not_passed_over(repo, work, links, note):
    repo.host(SUBMODULE)
    repo.inside(work)
    for said in repo.commit("--branch", "try"), repo.box.cli(*BUNDLE).stderr:
        assert note in said if note else "left out" not in said
    assert files(repo, "try") == [".gitmodules", "a", "b", *links]


@pytest.mark.formats("files", "reftable-sha256", quick=2)
@pytest.mark.parametrize("host, work", [
    ("rm -rf .git/modules", "(cd lib; save n); git commit -qam bump; git submodule -q deinit lib"),
    ("rm -rf .git/modules", "cd lib; save n"),
    ("true", "(cd lib; save n); git commit -qam bump"),
])
def test_commits_in_a_submodule_that_only_the_session_has_are_not_left_behind(repo, host, work):
    repo.host(f"{SUBMODULE}; git submodule -q deinit lib; {host}; cd ../lib; save upstream")
    repo.inside("git -c protocol.file.allow=always submodule -q update --init --remote; "
                "git commit -qam upstream")
    repo.commit("--branch", "try")

    repo.inside(work)
    for said in repo.commit("--branch", "try", status=3), repo.box.cli(*BUNDLE, status=3).stderr:
        assert "lib has commits that only the session has" in said
    repo.commit(".git/modules", *([] if "deinit" in work else ["lib"]))
    repo.commit("--branch", "try")
    repo.box.cli("discard", "-s", "s", "--purge")
    repo.host("git --git-dir .git/modules/lib cat-file -e $(git rev-parse try:lib)")
    assert "n" in repo.host("git --git-dir .git/modules/lib log --all --format=%s").split()


@pytest.mark.formats("files")
@pytest.mark.parametrize("work", ["echo S >lib/f", "(cd lib; save n); git commit -qam bump"])
def test_a_bundle_names_no_commit_of_a_submodule_that_cannot_be_fetched(repo, work):
    repo.host(f"{SUBMODULE}; cd ../lib; save upstream")
    repo.inside(f"echo S >a; {work}")
    assert "work in the submodule lib" in repo.box.cli(*BUNDLE, status=1).stderr
    assert not (repo.box.home / "b.bundle").exists()
    said = repo.box.cli(*BUNDLE, "--exclude", "lib").stderr
    assert ("earlier commits" in said) == ("bump" in work)
    repo.host("git config fetch.recurseSubmodules no")
    assert repo.host("git fetch -q ../b.bundle; git diff --name-only @ FETCH_HEAD") == "a\n"

    repo.inside("cd lib; git fetch -q; git reset -q --hard origin/main")
    repo.box.cli(*BUNDLE)
    assert repo.host("git fetch -q ../b.bundle; git rev-parse FETCH_HEAD:lib") == \
        repo.host("git -C ../lib rev-parse @")


@pytest.mark.formats("lfs")
@pytest.mark.parametrize("work", ["save s S", "echo S >s", "save a A; echo S >s",
                                  "echo S >s; git add s"])
def test_large_files_come_with_a_branch_and_stop_a_bundle(repo, work):
    repo.inside(f"echo >plain; {work}")
    stored = "find .git/lfs/objects -type f"
    before = repo.host(stored)
    assert "Git LFS that only" in repo.box.cli(*BUNDLE, status=1).stderr
    assert "LFS" not in repo.box.cli(*BUNDLE, "plain").stderr
    repo.commit("--branch", "try", "-n")
    assert repo.host(stored) == before

    repo.commit("--branch", "try")
    assert repo.host("git cat-file --filters try:s; git lfs fsck try >&2") == "S\n"
    assert "git lfs push" in repo.box.cli(*BUNDLE).stderr
