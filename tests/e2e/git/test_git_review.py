"""Commits are reviewed too, and the host loses nothing that git holds."""

import shutil

import pytest
from support.git import FORMATS

KEPT = "git for-each-ref --format='%(subject)' refs/scratchfs"


def test_status_lists_commits_and_what_only_they_touch(repo):
    repo.inside(r"save s; save gone; git rm -q gone; git commit -qm $'tidy \e[2J'")
    status = repo.status()
    assert "only in commits: gone\n" in status and "\x1b" not in status
    news = repo.box.json("status")["git"]["repositories"][0]
    assert [commit["subject"] for commit in news["commits"]] == ["tidy \x1b[2J", "gone", "s"]
    assert news["only_in_commits"] == [{"path": f"{repo.box.workspace}/gone"}]
    assert "+gone\n" in repo.box.cli("diff", "--commits").stdout
    assert "gone" not in repo.box.cli("diff").stdout
    repo.commit()
    assert repo.log()[-3:] == ["gone", "s", "start"]


@pytest.mark.parametrize("work, discard, words", [
    ("git add -f .env; save s; git rm -q --cached .env; save t", [], []),
    ("save s; save b bad", ["b"], []),
    ("save s; git rm -q b; save t", ["b"], []),
    ("save s; save b bad", [], ["--exclude", "b"]),
    ("git switch -qc topic; save s; save b bad", ["b"], []),
])
def test_unreviewed_commits_stay_off_the_users_branch(repo, work, discard, words):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside(work)
    if discard:
        repo.box.cli("discard", "-s", "s", *discard)
    assert "ignored, discarded or left out" in repo.commit(*words)
    assert repo.log() == [".gitignore", "start"] and "s" in repo.log("--all")
    assert "?? s" in repo.dirty() and repo.host("git diff HEAD") == ""


@pytest.mark.formats("files", "reftable")
@pytest.mark.parametrize("flags, work, side", [
    ([], "git switch -q dev; save b bad", "dev"),
    (["--at", "dev"], "save b bad", "dev"),
    ([], "git switch -qc new; save b bad", "new"),
    ([], "git switch -qc new; git add -f .env; save s; git switch -q main; echo >b", "new"),
    ([], "git switch -q dev; save s; echo bad >b", None),
])
def test_they_stay_off_a_branch_that_the_user_is_not_on(repo, flags, work, side):
    repo.host("save .gitignore .env; echo key >.env; git branch dev")
    repo.inside(work, *flags)
    repo.host("save h")
    repo.box.cli("discard", "-s", "s", "b")
    repo.commit()
    assert set(repo.host("git branch --format='%(refname:short)'").split()) == {
        "main", "dev", f"scratchfs/s/{side}" if side else "dev"}
    assert repo.log("dev")[0] == (".gitignore" if side else "s")


@pytest.mark.formats("files")
def test_a_discarded_hunk_stays_off_the_users_branch(repo):
    repo.host("seq 30 >a; git commit -qam lines")
    repo.inside("sed -i '2s/.*/GOOD/; 28s/.*/BAD/' a; git commit -qam work")
    repo.box.cli("discard", "-s", "s", "--select", "-",
                 input=f'{{"changes": [{{"path": "{repo.box.workspace}/a", "hunks": [1]}}]}}')
    repo.commit()
    assert repo.log() == ["lines", "start"]
    assert len(repo.host("grep [A-Z] a").split()) == 1


def test_a_branch_that_was_delivered_is_no_way_round(repo):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside("git add -f .env; save s; git rm -q --cached .env; save t")
    repo.commit("--branch", "try", "--ignored")
    repo.commit()
    assert repo.log() == [".gitignore", "start"]


def test_what_the_user_had_edited_or_renamed_is_no_obstacle(repo):
    repo.host("mkdir -p d/e; save d/e/f; echo mine >a")
    repo.inside("git mv d/e d/moved; git commit -qam all; echo more >>a; git add -N .")
    repo.commit()
    assert repo.log()[0] == "all" and repo.dirty() == [" M a"]


@pytest.mark.formats("files")
@pytest.mark.parametrize("removal, discard, arrives", [
    ("git rm -q --cached b", [], True), ("git rm -q b", ["b"], False)])
def test_a_file_can_be_untracked_by_a_new_rule(repo, removal, discard, arrives):
    repo.inside(f"{removal}; save .gitignore b")
    if discard:
        repo.box.cli("discard", "-s", "s", *discard)
    repo.commit()
    assert repo.log() == [".gitignore", "start"][not arrives:]
    assert repo.host("cat b") == "b\n"


@pytest.mark.formats("files", "reftable")
def test_commits_that_only_a_tag_leads_to_are_listed(repo):
    repo.inside("git switch -q --detach; save hidden; git tag -am v v; git switch -q main")
    assert "only in commits: hidden\n" in repo.status()
    assert "+hidden\n" in repo.box.cli("diff", "--commits").stdout
    news = repo.box.json("status")["git"]["repositories"][0]
    assert [commit["subject"] for commit in news["commits"]] == ["hidden"]


@pytest.mark.formats("files")
@pytest.mark.parametrize("where", ["", "git switch -q --detach;"])
def test_a_tag_on_an_ignored_file_arrives_under_another_name(repo, where):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside(f"""save s; git tag clean; {where} git add -f .env; git commit -qm key
        git tag -am v v; git switch -q main""")
    assert "ignored" in repo.commit()
    clean, diverted = repo.host("git tag").split()
    assert clean == "clean" and diverted.startswith("scratchfs/") and diverted.endswith("/v")


@pytest.mark.formats("files")
@pytest.mark.parametrize("work, words, arrives", [
    ("", [], True), ("git add -f .env", [], False), ("", ["--exclude", "lib"], False),
    ("", ["--exclude", ".git/modules"], False)])
def test_a_gitlink_is_no_more_reviewed_than_its_commit(repo, work, words, arrives):
    repo.host("""git init -q ../lib; (cd ../lib; save .gitignore .env)
        git -c protocol.file.allow=always submodule add -q ../lib; git commit -qm module
        echo key >lib/.env""")
    repo.inside(f"(cd lib; {work or ':'}; save s); git commit -qam bump")
    said = repo.commit(*words)
    assert repo.log() == ["bump", "module", "start"][not arrives:]
    assert not work or "in lib: the session's commits hold" in said


def test_an_ignored_file_is_not_staged_on_the_host(repo):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside("echo >s; echo >n; git add -f .env s; git add -N n")
    repo.commit()
    assert repo.dirty() == [" A n", "A  s"]


@pytest.mark.formats(quick=2)
def test_what_would_be_unreachable_keeps_a_ref(repo):
    repo.host("""git switch -qc topic; save t; git switch -q main; git branch merged; save x
        for name in one two; do echo $name >a; git stash -qm $name; done; git tag -am note v""")
    repo.inside("""git branch -qD topic merged; git tag -d v; git stash drop -q stash@{1}
        git commit -q --amend -m y""")
    repo.commit()
    assert sorted(repo.host(KEPT).splitlines()) == ["On main: one", "note", "t"]
    assert repo.host("git stash list --format=%gs") == "On main: two\n"


@pytest.mark.formats("alternates")
def test_the_host_keeps_its_alternates(repo):
    repo.inside("git repack -qad; rm .git/objects/info/alternates; save s")
    repo.commit()
    assert repo.log() == ["s", "start"] and (repo.git / "objects/info/alternates").exists()


@pytest.mark.formats("lfs")
def test_the_host_keeps_its_large_files(repo):
    objects = "find .git/lfs/objects -type f"
    repo.host("save a newer")
    before = set(repo.host(objects).split())
    repo.inside("rm -r .git/lfs/objects; save s")
    repo.commit()
    assert before < set(repo.host(objects).split())
    assert repo.host("rm s; git checkout -q s; git checkout -q @~2 a; cat a s") == "a\ns\n"


@pytest.mark.formats("lfs")
def test_git_status_works_in_a_read_only_session_with_lfs(repo):
    repo.host("echo c >a; touch b")
    assert repo.inside("git status --porcelain", "--mode", "read-only") == " M a\n"
    repo.host("git worktree add -q ../linked; cd ../linked; echo c >a; touch b")
    assert repo.inside("git status --porcelain", "--mode", "read-only", session="t",
                       cwd=repo.box.home / "linked") == " M a\n"


@pytest.mark.formats("lfs")
def test_what_lfs_stores_to_compare_is_no_change_of_a_read_only_session(repo):
    repo.host("echo c >a")
    assert repo.inside("git diff --name-only", "--mode", "read-only", session=None) == "a\n"
    assert repo.box.json("list")["sessions"] == []

    repo.inside("git diff --name-only", "--mode", "read-only")
    repo.box.cli("policy", "-s", "s", "--mode", "scratch")
    repo.inside("git commit -qam c")
    repo.commit()
    assert repo.host("rm a; git checkout -q a; cat a") == "c\n"


@pytest.mark.formats("lfs")
@pytest.mark.parametrize("mode", ["read-only", "direct"])
def test_lfs_works_in_any_repository_that_the_mode_makes_read_only(repo, mode):
    repo.host("""cp .git/info/attributes .gitattributes; git add -A; git commit -qm attributes
        git init -q ../top; cd ../top
        git -c protocol.file.allow=always submodule -q add ../work d/s
        git commit -qm top; git clone -q ../work ../fresh; rm -r ../fresh/.git/lfs
        echo c | tee d/s/a >../fresh/a""")
    assert repo.inside("git -C ../top status --porcelain; git -C ../fresh diff --name-only;"
                       "! touch ../fresh/.git/other", "--mode", mode) == " M d/s\na\n"
    assert not (repo.box.home / "fresh/.git/lfs").exists()


@pytest.mark.formats("partial")
def test_a_partial_clone_takes_what_the_session_fetched(repo):
    repo.host("cd ../origin; save a one; save a two")
    repo.inside("git pull -q origin main; save s")
    repo.commit()
    assert repo.host("git show @~2:a") == "one\n"
    repo.host("cd ../origin; save b three; cd ../work; git fetch -q")
    assert repo.inside("cat b", "--at", "origin/main", session="t") == "three\n"


@pytest.mark.formats(quick=len(FORMATS))
def test_every_ignore_rule_holds(repo):
    repo.host("""git config --global core.excludesFile '~/ignore'; echo '*.g' >~/ignore
        mkdir -p .git/info; echo '*.i' >.git/info/exclude; save .gitignore '*.p'
        echo >tracked.p; git add -f tracked.p; echo | tee x.g x.i x.p""")
    repo.inside("echo secret | tee x.g x.i x.p; echo seen >tracked.p")
    patch = repo.box.cli("diff").stdout
    assert "+seen" in patch and "secret" not in patch


@pytest.mark.formats("files")
def test_without_git_files_commit_and_a_repository_does_not(repo):
    repo.host("save .gitignore .env; echo key >.env")
    repo.inside("save s; echo other >.env")
    repo.box.cli("stop", "-s", "s")
    (repo.box.outside / "git").mkdir()
    bare = {"env": {"PATH": repo.box.outside}}
    assert "other" not in repo.box.cli("diff", **bare).stdout
    assert "git is not installed" in repo.box.cli("commit", status=3, **bare).stderr
    repo.box.cli("commit", "--exclude", ".git", **bare)
    assert repo.dirty() == ["?? s"]
    repo.box.cli("run", "-s", "t", "--", shutil.which("touch"), "t", **bare)
    repo.box.cli("commit", "-s", "t", **bare)
    assert repo.dirty() == ["?? s", "?? t"]


@pytest.mark.formats("files")
def test_status_offers_no_side_to_choose_where_the_host_lacks_the_base(repo):
    repo.host("git branch old; save x")
    repo.inside("echo session >a; git commit -qam s")
    repo.host("echo host >a")
    assert "--on-conflict" in repo.status()
    repo.host("git switch -qf old")
    assert "scratchfs sync" in repo.status() and "--on-conflict" not in repo.status()
