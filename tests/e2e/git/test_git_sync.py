"""`scratchfs sync` brings the host's work into a session."""

import pytest
from support import assert_same_tree, snapshot

LINES = "seq 30 >a; seq 30 >b; git commit -qam lines"
VIEW = "git fsck --no-dangling >&2; git branch --show-current; git log --format='%H %s'; " \
       "git status --porcelain; grep -sd skip ^ * || true"


def sync(repo, *args, **options):
    before = snapshot(repo.box.workspace / "a"), repo.host("git for-each-ref; git ls-files -s")
    result = repo.box.cli("sync", "-s", "s", *args, **options)
    assert_same_tree(before[0], snapshot(repo.box.workspace / "a"))
    assert repo.host("git for-each-ref; git ls-files -s") == before[1]
    return result.stderr


def undo(repo):
    repo.box.cli("undo", repo.box.json("history")["history"][0]["id"])


# Git merges no file of LFS, and its fsck trips over a sparse index that has a staged file.
@pytest.mark.formats(but=["lfs", "sparse"], quick=2)
def test_commits_move_files_merge_and_it_can_be_undone(live):
    live.host(LINES)
    live.inside("""save s; sed -i 2s/.*/S/ b; git commit -qam two --author 'Other <o@o.test>'
        git tag mine; echo T >t; git add t; echo U >>b""")
    live.host("sed -i 9s/.*/H/ b; git commit -qam host; git branch new; echo dirty >>a")
    before = live.inside(VIEW)

    assert "moved 2 commits and merged 1 file" in sync(live)
    after = live.inside(VIEW)
    assert live.inside("git log -3 --format='%s %an'").splitlines() == [
        "two Other", "s Test", "host Test"]
    assert live.inside("git status --porcelain; grep [A-Z] b") == " M a\n M b\nA  t\nS\nH\nU\n"
    undo(live)
    assert live.inside(VIEW) == before
    assert "arrives as scratchfs/s/main" in live.status()

    sync(live)
    live.commit()
    assert live.host(VIEW) == after and live.log("mine") == ["two", "s", "lines", "start"]


def test_it_goes_on_holding_only_with_commits(repo):
    repo.inside("echo S >a", "--frozen")
    repo.inside("save t", session="t")
    repo.host("save b one")
    sync(repo)
    repo.box.cli("sync", "-s", "t")
    repo.host("save b two")
    assert (repo.inside("cat b"), repo.inside("cat b", session="t")) == ("two\n", "one\n")


@pytest.mark.parametrize("work", ["echo S >b", "save s; save b S; save t"])
def test_a_conflict_stops_it_or_is_left_to_resolve(repo, work):
    repo.inside(work)
    repo.host("save b H")
    before = repo.inside(VIEW)
    assert "conflict: b\n" in sync(repo, status=3)
    assert repo.box.json("sync", status=3)["conflicts"] == [{"path": f"{repo.box.workspace}/b"}]
    assert repo.inside(VIEW) == before

    assert "markers in b" in sync(repo, "--on-conflict", "markers")
    assert repo.inside("cat b") == "<<<<<<< session\nS\n=======\nH\n>>>>>>> host\n"
    repo.inside("echo both >b; git add .; git commit -qm resolved")
    repo.commit()
    assert repo.log()[0] == "resolved" and repo.dirty() == []
    assert ("t" in repo.log("--all")) == ("save" in work)


@pytest.mark.formats("files")
@pytest.mark.parametrize("work, host, left", [
    ("rm b", "save b H", "b~host:H"), (r"printf 'S\0' >b", "save b H", "b:S b~host:H"),
    (r"printf 'S\0' >n", "save n H", "n:S n~host:H"),
    ("echo S >b", "git rm -q b; save h", "b:S"), ("sed -i s/.*/S/ c", "git rm -q c; save h", "c:S"),
    ("sed -i 1s/.*/S/ a", "echo 'a -merge' >.gitattributes; echo H >>a", "a:S a~host:H")])
def test_what_can_get_no_markers_is_left_side_by_side(repo, work, host, left):
    repo.host(f"save c; {LINES}")
    repo.inside(work, "--frozen")
    repo.host(host)
    look = "grep -ao [A-Z] * || true"
    before = repo.inside(f"{VIEW}; {look}")
    sync(repo, status=3)
    assert "not merged" in sync(repo, "--on-conflict", "markers")
    undo(repo)
    assert repo.inside(f"{VIEW}; {look}") == before
    repo.box.cli("commit", status=3)

    sync(repo, "--on-conflict", "markers")
    assert repo.inside(look).split() == left.split()
    repo.commit()
    assert repo.host(look).split() == left.split()


@pytest.mark.formats("files")
@pytest.mark.parametrize("saved", ["", "git add -A; git commit -qm work"])
@pytest.mark.parametrize("work, host, stops, left", [
    ("rm -r d", "save d/e/n H", False, "d/e/n:H"),
    ("rm -r d", "save d/e/f H", True, "d/e/f~host:H"),
    ("mv d m", "save d/n H; save d/g G", False, "m/e/f:F m/g:G m/n:H"),
    ("mv d m; echo S >m/g", "save d/g H", True, "m/e/f:F m/g:S m/g:H")])
def test_a_directory_that_the_session_took_away_gets_the_hosts_work(live, saved, work, host, stops,
                                                                    left):
    live.host("mkdir -p d/e; save d/e/f F; save d/g")
    look = "LC_ALL=C grep -o [A-Z] $(find * -type f | sort) || true"
    before = live.inside(f"{work}; {saved or ':'}; {VIEW}; {look}")
    live.host(host)
    if stops:
        sync(live, status=3)
    sync(live, "--on-conflict", "markers")
    assert live.inside(look).split() == left.split()
    live.box.cli("fsck")
    undo(live)
    assert live.inside(f"{VIEW}; {look}") == before
    live.box.cli("commit", status=3)

    sync(live, "--on-conflict", "markers")
    live.inside("git add -A; git commit -qm resolved --allow-empty")
    live.commit()
    assert live.host(look).split() == left.split() and live.dirty() == []


@pytest.mark.formats("files")
def test_the_hosts_version_is_never_put_over_a_file(repo):
    long = "n" * 254
    repo.host(f"save {long}1; save {long}2")
    repo.inside("rm b n*; echo mine >b~host", "--frozen")
    repo.host(f"save b H; save b~host_0 yours; save {long}1 I; save {long}2 I")
    sync(repo, "--on-conflict", "markers")
    repo.commit()
    assert repo.host("cat b~host b~host_0 b~host_1 n*~host n*~host_0").split() == [
        "mine", "yours", "H", "I", "I"]


@pytest.mark.formats("files")
@pytest.mark.parametrize("edit", ["", "echo S >>c"])
def test_a_file_that_the_session_moved_takes_the_hosts_edit_along(live, edit):
    live.host(LINES)
    before = live.inside(f"git mv a c; git commit -qm moved; {edit or ':'}; {VIEW}")
    live.host("sed -i 9s/.*/H/ a; git commit -qam host")
    sync(live)
    after = live.inside(VIEW)
    assert "c:H" in after and ("c:S" in after) == (" M c" in after) == bool(edit)
    undo(live)
    assert live.inside(VIEW) == before
    sync(live)
    live.commit()
    assert live.host(VIEW) == after


@pytest.mark.formats("files")
def test_a_rehearsal_lists_what_it_would_touch_and_changes_nothing(repo):
    repo.host(f"save c; save same; {LINES}")
    repo.inside("save s; echo S >>a")
    repo.host("sed -i 9s/.*/H/ a b; git rm -q c; save n; git commit -qam host; touch same")
    before = repo.inside(VIEW)
    said = repo.box.cli("sync", "-n")
    assert said.stdout.split() == "update b update c update n merge a".split()
    assert "would move 1 commit and merge 1 file" in said.stderr
    assert not repo.box.json("sync", "-n")["synced"]
    assert repo.inside(VIEW) == before and repo.box.json("history")["history"] == []


@pytest.mark.parametrize("work, host, branch, log", [
    ("save s", "git switch -qc release @~; save r", "release", "s r start"),
    ("save s", "git reset -q --hard @~", "main", "s start"),
    ("git switch -qc topic; save s", "git switch -qc old @~", "topic", "s start"),
    ("save s", "git commit -q --amend -m other", "main", "s other start"),
    ("git switch -qc topic; save s", "save h", "topic", "s h x start"),
    ("save s; save t; git commit -q --allow-empty -m e", "save s", "main", "e t s x start"),
    ("git switch -qc side; save t; git switch -q main; git merge -q --no-ff -m m side", "save h",
     "main", "m t h x start"),
    ("save s; git reset -q --soft @~", "git switch -q --detach; save h", "", "h x start"),
])
def test_the_work_ends_on_top_of_the_hosts(repo, work, host, branch, log):
    repo.host("save x")
    repo.inside(work)
    repo.host(f"export GIT_AUTHOR_NAME=Host; {host}")
    sync(repo)
    assert repo.inside("git branch --show-current").strip() == branch
    assert repo.inside("git log --topo-order --format=%s").split() == log.split()
    state = repo.inside(VIEW)
    assert "arrive" not in repo.commit()
    assert repo.host(VIEW) == state


@pytest.mark.formats("files", "reftable")
def test_an_unfinished_operation_stops_it(repo):
    repo.host("git switch -qc side; save a side; git switch -q main")
    repo.inside("save a S; ! git cherry-pick side")
    repo.host("save h")
    assert "middle of a cherry-pick" in sync(repo, status=3)
    repo.inside("git cherry-pick --abort")
    sync(repo)


@pytest.mark.formats(but=["lfs"])
def test_a_running_command_keeps_its_directory_and_its_open_file(repo):
    tree = repo.box.home / "linked"
    repo.host(f"{LINES}; git worktree add -q {tree}")
    session = repo.box.spawn("run", "-s", "s", "--", "bash", "-ec", """
        exec 3>>b; echo S >&3; git commit -qam one; echo; read
        echo T >&3; git commit -qam two; grep [A-Z] b; git log --format=%s""", cwd=tree)
    session.stdout.readline()
    repo.host("sed -i 2s/.*/H/ b; git commit -qam host", cwd=tree)
    repo.box.cli("sync", cwd=tree)
    assert session.communicate("\n", timeout=30)[0].split() == [
        "H", "S", "T", "two", "one", "host", "lines", "start"]


@pytest.mark.formats("files")
@pytest.mark.parametrize("work", ["echo S >>b", "sed -i 2s/.*/S/ b"])
@pytest.mark.parametrize("host", ["true", "git commit -qam host"])
def test_a_commit_after_an_undone_sync_reverts_nothing(repo, work, host):
    repo.host(LINES)
    repo.inside(work, "--frozen")
    repo.host(f"sed -i 9s/.*/H/ b; {host}")
    sync(repo)
    undo(repo)
    assert repo.inside("grep [A-Z] b") == "S\n"
    repo.commit()
    assert sorted(repo.host("grep [A-Z] b").split()) == ["H", "S"]


@pytest.mark.formats("files", "reftable-sha256")
@pytest.mark.parametrize("packing", ["", "git gc -q --prune=now"])
def test_every_object_of_the_hosts_is_there_afterwards(repo, packing):
    many = "for i in $(seq 100); do echo {0}$i >{0}$i; done; git add .; save {0}"
    repo.inside(many.format("s"))
    repo.host(many.format("h"))
    repo.inside(f"{packing or ':'}; {many.format('t')}")
    sync(repo)
    assert repo.inside("git fsck >&2; git status --porcelain; git log --format=%s").split() == [
        "t", "s", "h", "start"]
    repo.commit()
    assert repo.log() == ["t", "s", "h", "start"]
