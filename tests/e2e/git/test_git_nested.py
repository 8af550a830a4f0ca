"""A submodule, or another repository in the workspace, has a base too."""

import pytest

LIBRARY = "git init -q {0}; cd {0}; seq 30 >f; seq 30 >g; git add .; git commit -qm lib; cd -; "
SUBMODULE = (LIBRARY.format("../lib") + "git -c protocol.file.allow=always submodule add -q ../lib;"
             "git commit -qm module")
BUMP = "(cd lib; sed -i 9s/.*/H/ f g; save n; git commit -qam host); git commit -qam bump"
VIEW = "git status --porcelain; cd lib; git log --format=%s; git status --porcelain; ls; cat f g"

pytestmark = pytest.mark.formats("files", "new-git", "split", "many-files", "lfs")


@pytest.mark.parametrize("work", ["save s", "cd lib; git commit -q --allow-empty -m s"])
def test_a_submodule_holds_together_with_the_tree_around_it(live, work):
    live.host(SUBMODULE)
    before = live.inside(f"({work}); {VIEW}")
    live.host(BUMP)
    assert live.inside(VIEW) == before

    live.inside("(cd lib; git stash -uq); git commit -qa --allow-empty -m all")
    host = live.host(VIEW.partition(";")[2])
    live.commit()
    assert live.host(VIEW.partition(";")[2]) == host and live.log()[0] == "bump"
    assert live.inside(VIEW) == live.host(VIEW)


@pytest.mark.parametrize("making", [SUBMODULE, LIBRARY.format("lib"),
                                    LIBRARY.format("lib") + "save .gitignore lib"],
                         ids=["submodule", "untracked", "ignored"])
def test_a_commit_in_it_reverts_nothing(repo, making):
    repo.host(making)
    repo.inside("sed -i 2s/.*/S/ lib/f")
    repo.host("cd lib; sed -i 9s/.*/H/ f; git commit -qam host")
    repo.inside("cd lib; git commit -qam session")
    repo.host("cd lib; echo H >g")
    assert repo.inside("grep -h [A-Z] lib/[fg]") == "S\nH\n"
    if "gitignore" in making:  # an ignored tree that both changed is a conflict
        return
    repo.commit()
    assert repo.host("cd lib; git fsck; git show :/session -- f | grep '^[-+][A-Z]'; cat g") == \
        "+S\nH\n"


def test_a_repository_that_is_ignored_follows_under_a_hold(repo):
    repo.host(LIBRARY.format("lib") + "save .gitignore lib")
    repo.inside("echo >lib/built; save s")
    repo.host("cd lib; save g H")
    assert repo.inside("cat lib/g") == "H\n"


def test_the_host_does_not_move_a_submodule_under_the_sessions_work(repo):
    repo.host(SUBMODULE)
    before = repo.inside(f"sed -i 2s/.*/S/ lib/f; {VIEW}")
    repo.host(BUMP)
    assert repo.inside(VIEW) == before
    repo.commit()
    assert repo.host("grep [A-Z] lib/f") == "S\nH\n"


def test_a_submodule_that_lacks_the_base_stops_the_commit(repo):
    repo.host(f"{SUBMODULE}; cd lib; save x")
    repo.inside("echo S >lib/g")
    repo.host("git -C lib switch -qc other @~")
    assert "work in lib starts from" in repo.commit(status=3)
    repo.host("git -C lib switch -q main")
    repo.commit()


def test_frozen_and_at_hold_a_submodule_that_the_host_then_removes(repo):
    repo.host(f"{SUBMODULE}; git tag old")
    old = repo.host(VIEW)
    repo.host(f"{BUMP}; echo dirty >lib/f; echo >lib/u")
    dirty = repo.host(VIEW)
    repo.inside("true", "--frozen")
    assert repo.inside(VIEW, "--at", "old", session="t") == old
    repo.host("git rm -qf lib; git commit -qm gone")
    assert (repo.inside(VIEW), repo.inside(VIEW, session="t")) == (dirty, old)
    assert repo.box.changes() == {}


def test_a_sync_moves_every_repository_or_none(live):
    live.host(SUBMODULE)
    before = live.inside(f"echo S >b; (cd lib; sed -i 2s/.*/S/ f; git commit -qam s); {VIEW}")
    live.host(f"{BUMP}; save b H")
    live.box.cli("sync", status=3)
    assert live.inside(f"git checkout -q b; {VIEW}") == before.replace(" M b\n", "")

    before = live.inside(VIEW)
    entry = live.box.json("sync")["entry"]
    assert live.inside("cat b; cd lib; git log --format=%s; git status -s; grep -h [A-Z] f g"
                       ).split() == ["H", "s", "host", "n", "lib", "S", "H", "H"]
    live.box.cli("undo", entry)
    assert live.inside(VIEW) == before
    live.box.cli("sync")
    live.commit()
    assert live.host("git -C lib log -1 --format=%s; git -C lib status -s") == "s\n"
