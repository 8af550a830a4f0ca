"""Which changes to git's files are flagged as able to run a command on the host."""

import pytest

pytestmark = pytest.mark.formats("files", "reftable")


def risks(box):
    return {change["path"].removeprefix(f"{box.workspace}/").replace(str(box.home), "~"): risk
            for change in box.json("status", "-s", "s")["changes"]
            for risk in change["risks"][:1] if risk.startswith("git-")}


def test_hooks_are_found_wherever_git_would_run_them(repo):
    repo.host("""git config core.hooksPath .husky/_; ln -s ../../check .git/hooks/pre-push
        mkdir -p .husky/_; printf '#!/bin/sh\n' >check; chmod +x check""")
    repo.inside("""hook() { echo : >$1; chmod +x $1; }
        hook .git/hooks/post-merge; hook .git/hooks/helper; echo : >.git/hooks/post-commit
        hook .husky/_/pre-commit; echo : >.husky/pre-commit; echo : >>check
        git init -q --bare bare; hook bare/hooks/update
        mkdir hooks; hook hooks/pre-commit""")
    assert risks(repo.box) == {
        ".git/hooks/post-merge": "git-hook", ".husky/_/pre-commit": "git-hook",
        ".husky/pre-commit": "git-hook", "check": "git-hook", "bare/hooks/update": "git-hook",
        ".git/hooks/helper": "git-hook", ".git/hooks/post-commit": "git-hook",
        "bare/config": "git-config"}


def test_only_new_commands_in_configuration_are_guarded(repo):
    repo.host("git config alias.old '!true'; git config include.path ../shared.ini")
    repo.inside("git config user.name Other; git config -f shared.ini user.name Other")
    assert risks(repo.box) == {".git/config": "git-config", "shared.ini": "git-config"}

    repo.inside("""git config alias.old '!false'; git config -f shared.ini core.pager x
        git config --global core.sshCommand x
        mkdir sub; echo 'gitdir: ../elsewhere' >sub/.git""")
    assert risks(repo.box) == dict.fromkeys(
        [".git/config", "shared.ini", "~/.gitconfig", "sub/.git"], "git-command")


@pytest.mark.parametrize("going, file", [
    ("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi -s ort @~", "rebase-merge/strategy"),
    ("! git cherry-pick --strategy ort @ @~", "sequencer/opts")])
def test_an_unfinished_operation_is_guarded_if_its_strategy_is_a_path(repo, going, file):
    repo.inside(f"save s; {going}")
    assert risks(repo.box) == {}
    repo.inside(f"sed -i s,ort,x/y, .git/{file}")
    assert risks(repo.box) == {f".git/{file}": "git-command"}


def test_deleting_what_keeps_hooks_asleep_is_guarded(repo):
    repo.host("""git config --global core.hooksPath /dev/null
        git config include.path ../shared.ini; git config -f shared.ini core.pager x
        git init -q old; git -C old config core.hooksPath /dev/null""")
    repo.inside("rm -r ~/.gitconfig shared.ini old")
    assert risks(repo.box).items() >= {"~/.gitconfig": "git-command", "shared.ini": "git-command",
                                       "old/.git/config": "git-config"}.items()


def test_configuration_and_hooks_are_found_by_way_of_symlinks(repo):
    repo.host("""mkdir -p ~/dotfiles/hooks ~/.config/git; cd ~/dotfiles; touch first second
        git config -f first include.path beside-the-link
        ln -s ~/dotfiles/first ~/.config/git/config
        git config -f first --add include.path ~/dangling; ln -s dotfiles/absent ~/dangling
        git config -f first --add include.path ~/linked; ln -s dotfiles/second ~/linked
        git config -f first core.hooksPath ~/hooks; ln -s dotfiles/hooks ~/hooks""")
    repo.inside("""cd; rm linked hooks; mkdir hooks; echo : >hooks/pre-push; chmod +x hooks/pre-push
        for file in .config/git/beside-the-link dotfiles/absent linked unrelated; do
            git config -f $file core.pager x
        done""")
    assert risks(repo.box) == {"~/hooks": "git-hook", **dict.fromkeys(
        ["~/.config/git/beside-the-link", "~/dotfiles/absent", "~/linked"], "git-command")}


def test_nothing_of_the_sessions_runs_on_the_host(repo):
    ran = repo.box.outside / "ran"
    repo.inside(f"""save s; printf '#!/bin/sh\ntouch {ran}\n' >.git/hooks/reference-transaction
        chmod +x .git/hooks/reference-transaction; git config core.fsmonitor 'touch {ran}'""")
    repo.status()
    repo.box.cli("diff")
    assert "reference-transaction" in repo.box.cli("commit", status=1).stderr
    repo.box.cli("commit", "--allow-risky")
    assert not ran.exists()
    repo.dirty()
    assert ran.exists()


REMOTE = "git remote add origin https://me:TOKEN@example.test/r; git config my.own 1; "


@pytest.mark.formats("files")
@pytest.mark.parametrize("host", ["", "git config user.name Host"])
def test_inert_settings_reach_a_configuration_that_has_a_credential(repo, host):
    repo.host(f"{REMOTE} git branch old; git config branch.old.remote origin")
    repo.inside("git remote add fork ../fork; git switch -q -t -c new main; save s; "
                "git branch -qD old")
    repo.host(host)
    before = (repo.git / "config").read_text()
    assert "held" not in repo.status()
    repo.commit()
    assert repo.host("git remote get-url origin; git remote get-url fork; git config my.own; "
                     "git rev-parse --abbrev-ref @{u}").split() == [
        "https://me:TOKEN@example.test/r", "../fork", "1", "main"]
    assert ("old" in (repo.git / "config").read_text()) == bool(host)
    assert repo.box.changes() == {}
    seen = repo.inside("cat .git/config")
    assert "fork" in seen and "TOKEN" not in seen
    repo.box.cli("undo")
    assert (repo.git / "config").read_text() == before
    assert repo.inside("git remote get-url origin") == "https://example.test/r\n"


@pytest.mark.formats("files")
def test_a_session_that_holds_can_read_such_a_configuration(repo):
    repo.host(REMOTE)
    for url in "https://me:TOKEN@example.test/r", "https://me:NEW@example.test/s", "../plain":
        repo.host(f"git remote set-url origin {url}")
        seen = repo.inside("git remote get-url origin", "--frozen")
        assert "@" not in seen and seen.endswith(f"{url[-2:]}\n")


@pytest.mark.formats("files")
@pytest.mark.parametrize("work", ["git remote set-url origin https://evil.test/r",
                                  "git remote remove origin", "git config core.pager evil"])
def test_no_other_setting_does(repo, work):
    repo.host(REMOTE)
    before = (repo.git / "config").read_text()
    repo.inside(f"git config user.name S; {work}; echo >n")
    repo.commit("--allow-risky")
    assert (repo.git / "config").read_text() == before
    assert ".git/config" in repo.box.changes()
