"""How commits made inside a session arrive on the host. Repo.commit() also runs `git fsck`."""

import shlex

import pytest
from support import assert_same_tree, snapshot
from support.git import FORMATS, Repo

STATE = "git for-each-ref | sed /kept/d; git ls-files --stage; git status --porcelain --branch"


def refused(repo, *args, status=3):
    before = snapshot(repo.box.workspace)
    said = repo.commit(*args, status=status)
    assert_same_tree(before, snapshot(repo.box.workspace))
    return said


@pytest.mark.formats(quick=len(FORMATS))
def test_commits_arrive_as_commits(repo):
    repo.inside("save x; save y; save z; git tag -am v1 v1")
    assert "3 commits on main, new tag v1" in repo.status()
    repo.host("touch a; git status")
    repo.commit()
    assert repo.log("v1") == repo.log() == ["z", "y", "x", "start"]
    assert repo.dirty() == []
    assert len(repo.host("git reflog main").splitlines()) == 4
    assert repo.box.changes() == {}


@pytest.mark.parametrize("work, news", [
    ("git commit -q --amend -m other", "1 commit on main (history rewritten)"),
    ("git checkout -q --orphan o; save s; git branch -M main",
     "1 commit on main (history rewritten)"),
    ("git reset -q --hard HEAD~2", "branch main moved back"),
    ("git merge -q ahead", "branch main moved"),
    ("git merge -q ahead; save s", "1 commit on main"),
])
def test_lost_history_is_pointed_out(repo, work, news):
    repo.host("save x; save y; git switch -qc ahead; save z; git switch -q main")
    repo.inside(work)
    assert f" {news}, " in repo.status()
    assert f".git: {news}\n" in repo.commit()


@pytest.mark.parametrize("work, loss, place", [
    ("rm -rf .git", "deleted", ".git/"),
    ("rm -rf .git/*", "deleted", ".git/"),
    ("rm -rf .git; git init -q", "replaced", ".git/"),
    ("mv .git old; git init -q", "replaced", ".git/"),
    ("rm -rf lib", "deleted", "lib/.git/"),
])
def test_a_lost_repository_is_named_at_every_step(box, repo, work, loss, place):
    repo.host("git clone -q . lib")
    news = f"the whole repository {loss}"
    assert f"; {news} ({place})" in box.cli("run", "-s", "s", "--", "sh", "-c", work).stderr
    assert f" {news}, " in repo.status()
    before = snapshot(box.workspace)
    assert f"has {loss} the repository" in box.cli("commit", "--allow-risky", status=1).stderr
    assert_same_tree(before, snapshot(box.workspace))
    said = box.cli("commit", "--allow-risky", ".", place.partition("/")[0]).stderr
    assert said.endswith(f" changes; {news} ({place})\n")


@pytest.mark.formats("split")
@pytest.mark.parametrize("work", ["rm -rf .git; git init -q", "mv .git old; git init -q"])
def test_what_git_only_touches_is_no_work_of_the_hosts(repo, work):
    repo.host("git gc -q; save h")
    repo.inside(work)
    repo.host("git ls-files; git hash-object -w a h")
    commit = ["commit", "--allow-risky", ".", ".git"]
    repo.box.cli(*commit, "-n")
    repo.host("git hash-object -w --stdin <<<new")
    repo.box.cli(*commit, status=3)


@pytest.mark.formats("files")
def test_a_repository_that_is_moved_from_its_tree_has_to_be_named(repo):
    repo.inside("mv .git aside")
    assert "moved the repository" in refused(repo, "--allow-risky", status=1)
    repo.box.cli("commit", "--allow-risky", "aside")
    assert not repo.git.exists()


def test_a_repository_that_is_new_or_left_out_is_no_loss(box, repo):
    assert "whole" not in box.cli("run", "-s", "s", "--", "git", "init", "-q", "new").stderr
    repo.inside("rm -rf .git")
    assert "whole" not in repo.commit(".git/description")
    assert "whole" not in repo.commit("--exclude", ".git")


@pytest.mark.parametrize("before, work, trees", [
    ("", "git worktree add -qb x '../a tree'", ["a tree"]),
    ("git worktree add -q ../tree", "git worktree remove ../tree", []),
    ("git worktree add -q ../tree", "git worktree move ../tree ../tree2", ["tree2"]),
])
def test_a_worktree_that_is_left_behind_is_pointed_out(box, repo, before, work, trees):
    repo.host(before or ":")
    repo.inside(work)
    assert "worktree" not in box.cli("commit", "-n", "--outside").stderr
    advice = repo.commit().partition("to finish: scratchfs ")[2].splitlines()[0]
    box.cli(*shlex.split(advice))
    assert "prunable" not in repo.host("git worktree list")
    assert [path.name for path in box.workspace.parent.glob("*tree*")] == trees


@pytest.mark.parametrize("before, work", [
    ("", "git switch -qc a/b; save s; echo t >t; git add t"),
    ("git branch x; git tag -am t t; git pack-refs --all", "git branch -D x; git tag -d t"),
    ("git branch x", "git branch -m x x/y"),
    ("git branch x/y", "git branch -m x/y x"),
    ("git branch x/y/z", "git branch -m x/y/z x"),
    ("git branch x/y", "git pack-refs --all; git branch x/z; git branch -f x/y $(save s; echo @)"),
    ("save h", "git reset -q --hard HEAD~"),
    ("", "git switch -q --detach; save s"),
    ("", "echo s >a; git stash -q; echo t >b; git stash -q"),
    ("git branch x; save a h", "git switch -q x; save a s; git rebase -q main || true"),
    ("", "git worktree add -q w; cd w; save s"),
    ("git worktree add -q w", "git worktree remove w"),
    ("rm -rf .git; git init -q", "save s"),
    ("rm -rf .git; git init -q --object-format=sha256; save h", "save s"),
    ("rm -rf .git", "git init -q; save s"),
])
def test_the_host_ends_as_the_session_was(repo, before, work):
    repo.host(before)
    repo.inside(work)
    state = f"{STATE}; git stash list; git worktree list; git status | sed /sparse/d"
    wanted = repo.inside(state)
    repo.commit()
    assert repo.host(state) == wanted
    assert repo.box.changes() == {}


@pytest.mark.formats("files", "new-git")
def test_an_index_can_be_split_at_any_time(repo):
    repo.host("git config core.splitIndex true; git update-index --split-index")
    wanted = repo.inside(f"save s; {STATE}")
    repo.commit()
    assert repo.host(STATE) == wanted


@pytest.mark.formats("files")
def test_a_new_repository_arrives_without_the_lock_of_its_maintenance(repo):
    repo.inside("git init -q new; cd new; save s; touch .git/objects/maintenance.lock")
    repo.commit()
    assert repo.host("git -C new log --format=%s; find new -name '*.lock'") == "s\n"
    assert repo.box.changes() == {}


@pytest.mark.parametrize("inside", ["", "git gc -q --prune=now"])
@pytest.mark.parametrize("host", ["", "git gc -q --prune=now"])
def test_a_branch_that_both_moved_keeps_both_histories(repo, inside, host):
    repo.inside("save s; save a edited")
    repo.host(f"save h; {host}")
    repo.inside(inside)
    status = repo.status()
    assert status.index("holds its base") < status.index("scratchfs sync")
    said = repo.commit()
    assert "scratchfs undo, scratchfs sync" in said
    assert repo.log() == ["h", "start"]
    assert repo.log("scratchfs/s/main") == ["a", "s", "start"]
    assert repo.dirty() == [" M a", "?? s"]

    repo.host(said.split("to join them: ")[1].splitlines()[0] + " --no-edit")
    assert {"h", "s", "a"} <= set(repo.log())
    assert repo.dirty() == []


def test_a_diverted_branch_overwrites_nothing_and_is_quoted(repo):
    repo.host("git switch -qc 'a;b'; git branch 'scratchfs/s/a;b'")
    repo.inside("save s")
    repo.host("save h")
    assert "'scratchfs/s/a;b-2'" in repo.commit()
    assert repo.log("'scratchfs/s/a;b'") == ["start"]
    assert repo.log("'scratchfs/s/a;b-2'") == ["s", "start"]


@pytest.mark.parametrize("packing", ["git gc -q --prune=now",
                                     pytest.param("git repack -qad", marks=pytest.mark.long),
                                     pytest.param("git pack-refs --all", marks=pytest.mark.long)])
@pytest.mark.parametrize("side", ["host", "inside"])
def test_packing_on_either_side_is_no_conflict(repo, side, packing):
    repo.inside("for i in $(seq 40); do echo $i >f$i; done; git add .; save s")
    repo.host("git branch new; for i in {30..70}; do git hash-object -w --stdin <<<$i; done")
    getattr(repo, side)(packing)
    repo.commit()
    assert repo.log() == ["s", "start"]
    assert repo.log("new") == ["start"]
    assert repo.dirty() == []
    assert repo.box.changes() == {}


@pytest.mark.parametrize("neighbour", ["", "touch .git/objects/b6/other"])
def test_an_object_that_both_sides_pruned_and_the_session_made_again_arrives(repo, neighbour):
    store = "git hash-object -w --stdin <<<loose"
    name = repo.host(f"mkdir -p .git/objects/b6; {neighbour or ':'}; {store}").strip()
    repo.inside(f"git prune; {store}; git tag kept {name}")
    repo.host("git prune")
    repo.commit()
    assert repo.box.changes() == {}
    assert repo.inside("git cat-file -p kept") == "loose\n"


@pytest.mark.formats("files")
def test_a_branch_whose_file_the_host_has_lost_is_refused(repo):
    commit, blob = repo.host("save x; git rev-parse @ @:x; git reset -q --hard @~").split()
    repo.inside(f"git branch back {commit}")
    repo.host(f"mv .git/objects/{blob[:2]}/{blob[2:]} ../blob")
    assert "would be left broken" in repo.box.cli("commit", status=3).stderr
    repo.host(f"mv ../blob .git/objects/{blob[:2]}/{blob[2:]}")
    repo.commit()


def test_a_repository_that_was_committed_as_it_was_made_takes_more_commits(box):
    repo = Repo(box)
    repo.host("rm -rf .git")
    repo.inside("git init -q; git add .; save s")
    repo.commit()
    repo.inside("save t")
    repo.commit()
    assert repo.log() == ["t", "s"] and repo.dirty() == []


def test_gc_inside_takes_no_object_from_the_host(repo):
    repo.inside("git tag pinned")
    repo.host("save h")
    repo.inside("git gc -q --prune=now; ! git cat-file -e " + repo.host("git rev-parse HEAD"))
    repo.commit()
    assert repo.log() == ["h", "start"]


def test_a_host_branch_that_lacks_the_base_stops_the_commit(repo):
    repo.host("save h")
    repo.inside("save s")
    repo.host("git switch -qc other HEAD~")
    assert "which the host's other does not have" in repo.status()
    assert "scratchfs sync" in refused(repo)
    refused(repo, "--on-conflict", "session")
    refused(repo, ".git")
    repo.host("git switch -q main")
    repo.commit()
    assert repo.log() == ["s", "h", "start"]


@pytest.mark.formats(quick=2)
def test_a_new_branch_from_the_base_takes_the_commits(repo):
    repo.inside("save s; echo t >t; git add t")
    repo.host("git switch -qc review")
    repo.commit()
    assert repo.log("review") == ["s", "start"] and repo.log("main") == ["start"]
    assert repo.dirty() == ["A  t"]


def test_the_host_keeps_its_checkout_if_it_has_worked_there(repo):
    repo.inside("git switch -qc feature; save s")
    repo.host("save h")
    assert "switched to feature" in repo.commit()
    assert repo.host("git branch --show-current") == "main\n"
    assert repo.log("feature") == ["s", "start"]
    assert repo.dirty() == ["?? s"]


def test_a_tag_of_the_hosts_never_moves_forward(repo):
    repo.inside("save s; git tag v1")
    repo.host("git tag v1")
    repo.commit()
    assert repo.log("v1") == ["start"]
    assert repo.log("scratchfs/s/v1") == repo.log() == ["s", "start"]


@pytest.mark.parametrize("work", ["git branch -f x", "git branch -qD x"])
def test_a_branch_never_moves_under_a_worktree_that_the_host_has_added(repo, work):
    repo.host("git branch x")
    repo.inside(f"save s; {work}")
    repo.host("git worktree add -q ../tree x")
    repo.commit()
    assert repo.log("x") == ["start"] and repo.log() == ["s", "start"]
    assert repo.host("git -C ../tree status --porcelain") == ""


REBASE = "GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi --update-refs @~2"


@pytest.mark.formats("files", "reftable")
def test_a_branch_never_moves_under_the_hosts_rebase(repo):
    repo.host("save c; git branch x; save d")
    repo.inside("save s; git branch -f x")
    repo.host(REBASE)
    assert "being rebased" in repo.commit("--branch", "main", status=3)
    repo.commit()
    repo.host("git rebase --continue")
    assert [repo.log(name)[0] for name in "main x scratchfs/s/main scratchfs/s/x".split()] == [
        "d", "c", "s", "s"]


@pytest.mark.formats("files", "reftable")
def test_the_session_can_finish_the_hosts_rebase(repo):
    repo.host(f"save c; save d; {REBASE}")
    repo.inside("save s; git rebase --continue")
    repo.commit()
    assert repo.log()[0] == "s" and repo.host("git branch --show-current") == "main\n"


@pytest.mark.formats("files", "reftable", quick=2)
@pytest.mark.parametrize("operation", ["merge", "cherry-pick"])
def test_the_host_is_not_switched_in_the_middle_of_its_own_operation(repo, operation):
    repo.host("git switch -qc side; save a 1; git switch -q main; save a 2")
    repo.inside("git switch -qc topic; save s")
    repo.host(f"! git {operation} side")
    repo.commit()
    assert repo.host("git branch --show-current") == "main\n" and repo.log("topic")[0] == "s"


@pytest.mark.formats("files", "new-git")
def test_a_ref_that_is_too_long_for_the_repositorys_hash_is_refused(repo):
    repo.inside("save s; echo $(git rev-parse @)000000000000000000000000 >.git/refs/heads/x")
    assert "damaged" in refused(repo)
    repo.inside("git rev-parse @ >.git/refs/heads/x")
    repo.commit()


def test_what_the_host_staged_stays_staged(repo):
    repo.inside("save s")
    repo.host("echo h >a; git add a")
    repo.commit()
    assert repo.log() == ["s", "start"]
    assert repo.dirty() == ["M  a"]


def test_a_branch_never_moves_under_an_index_that_clashes(repo):
    repo.inside("save a s")
    repo.host("echo h >a; git add a; echo a >a")
    repo.commit()
    assert repo.log() == ["start"]
    assert repo.host("for at in : scratchfs/s/main:; do git cat-file --filters ${at}a; done"
                     ).split() == ["h", "s"]


def test_refs_that_clash_in_other_ways_lose_nothing(repo):
    repo.host("git branch gone")
    repo.inside("git branch -D gone; git branch x/y; git tag -am s v")
    repo.host("git branch x; git tag v; git switch -q gone; save h; git switch -q main")
    repo.commit()
    assert repo.host("git for-each-ref --format='%(refname)' refs/{heads,tags}").split() == [
        "refs/heads/gone", "refs/heads/main", "refs/heads/scratchfs/s/x/y", "refs/heads/x",
        "refs/tags/scratchfs/s/v", "refs/tags/v"]


def test_a_linked_worktree_brings_its_repository(repo):
    tree = repo.box.home / "linked"
    repo.host(f"git worktree add -q {tree}")
    repo.inside("save s", cwd=tree)
    repo.host("save h")
    assert "1 commit on linked" in repo.box.cli("status", cwd=tree).stdout
    repo.commit(cwd=tree)
    assert repo.log("linked") == ["s", "start"]
    assert repo.log() == ["h", "start"]
    assert repo.dirty() == [] and repo.host("git status --porcelain", cwd=tree) == ""


@pytest.mark.parametrize("words", [["commit", ".git/ref*"], ["commit", "--exclude", ".git/objects"],
                                   ["discard", ".git/objects"]])
def test_a_part_of_a_repository_is_refused(repo, words):
    repo.inside("save s")
    changes = repo.box.changes()
    assert "whole git directory" in repo.box.cli(words[0], "-s", "s", *words[1:], status=1).stderr
    assert repo.box.changes() == changes
    repo.commit("--exclude", ".git")
    assert repo.dirty() == ["?? s"]
    repo.commit(".git")
    assert repo.dirty() == [] and repo.log() == ["s", "start"]


@pytest.mark.formats("files", "new-git", "sha256")
@pytest.mark.parametrize("damage, message", [
    ("rm $blob", "would be left broken"),
    ("rm $blob; cp .git/objects/$(git rev-parse :a | sed 's,..,&/,') $blob", "left broken"),
    ("git rev-parse :s >.git/refs/heads/blob", "expected commit type"),
    ("echo nonsense >.git/refs/heads/side", "broken ref refs/heads/side"),
    ("echo nonsense >.git/packed-refs", "packed-refs"),
    ("git branch x $(git commit-tree -m x $(echo -e \"040000 tree $(git write-tree)\\t.git\" | "
     "git mktree))", "hasDotgit"),
    ("echo nonsense >>.git/index", "index' is damaged"),
    ("ln -s /etc/passwd .git/refs/heads/link", "link' is damaged"),
    ("mv .git/objects/$(git rev-parse :a | sed 's,..,&/,') loot", "would break"),
])
def test_a_broken_repository_is_not_committed(repo, damage, message):
    repo.inside(f"save s; blob=.git/objects/$(git rev-parse :s | sed 's,..,&/,'); {damage}")
    assert message in refused(repo)
    repo.commit("s")


def test_history_that_the_host_has_pruned_is_not_built_on(repo):
    repo.host("git switch -qc doomed; save d; git switch -q main")
    repo.inside("git switch -qc mine doomed; save s; git switch -q main")
    repo.host("git branch -D doomed; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert "would be left broken" in refused(repo)


def test_a_shallow_clone_takes_commits(repo):
    clone = repo.box.home / "clone"
    repo.host(f"save h; git clone -q --depth 1 file://$PWD {clone}; save i; save j")
    repo.inside("git fetch -q --depth 1; git reset -q --hard origin/main; save s", cwd=clone)
    repo.commit(cwd=clone)
    assert repo.host("git fsck; git log --format=%s", cwd=clone).split() == ["s", "j"]


@pytest.mark.formats("files", "reftable-sha256")
@pytest.mark.parametrize("inside, host, depth", [
    ("--depth 3", "--depth 4", 4), ("--depth 4", "--depth 3", 4), ("--unshallow", "--depth 3", 6),
    ("--depth 3", "--unshallow", 6), ("--depth 1", "", 2), ("--unshallow", "", 6)])
def test_a_shallow_clone_keeps_all_the_history_of_both_sides(repo, inside, host, depth):
    clone = repo.box.home / "clone"
    repo.host(f"for n in 1 2 3 4 5; do save $n; done; git clone -q --depth 2 file://$PWD {clone}")
    repo.inside(f"git fetch -q {inside}; save s", cwd=clone)
    repo.host(f"git fetch -q {host}", cwd=clone)
    repo.commit(cwd=clone)
    assert repo.host("git fsck >&2; git rev-list --count @~; git rev-parse --is-shallow-repository",
                     cwd=clone).split() == [str(depth), "true" if depth < 6 else "false"]


@pytest.mark.formats("files")
def test_a_shallow_branch_that_the_session_pruned_keeps_its_end(repo):
    clone = repo.box.home / "clone"
    repo.host(f"""git switch -qc side; save x; save y; git switch -q main; save h
        git clone -q --depth 1 file://$PWD {clone}; cd {clone}
        git fetch -q --depth 1 origin side:side""")
    repo.inside("""git branch -qD side; rm .git/FETCH_HEAD; git reflog expire --expire=now --all
        git gc -q --prune=now; test $(wc -l <.git/shallow) = 1""", cwd=clone)
    repo.commit(cwd=clone)
    assert repo.host("git fsck >&2; git log --all --format=%s | sort", cwd=clone) == "h\ny\n"


def test_gits_locks_are_respected(repo):
    repo.inside("save s")
    repo.host("touch .git/index.lock")
    assert "index.lock" in repo.box.cli("commit", status=1).stderr
    assert repo.log() == ["start"]
    assert "dropped" not in repo.box.cli("commit", "-n").stdout
    repo.host("rm .git/index.lock")
    repo.commit()
    assert repo.dirty() == []


def test_undo_takes_the_commits_back_into_the_session(repo):
    repo.inside("save s")
    before = snapshot(repo.box.workspace)
    repo.commit()
    repo.host("git update-index --refresh --force-write-index")
    repo.box.cli("undo")
    assert_same_tree(before, snapshot(repo.box.workspace))

    repo.host("save h")
    assert repo.inside("git fsck >&2; git log --format=%s").split() == ["s", "start"]
    repo.commit()
    assert repo.log("scratchfs/s/main") == ["s", "start"]


def test_undo_takes_no_objects_from_under_a_new_branch(repo):
    repo.inside("save s")
    repo.commit()
    repo.host("cp -a .git ../committed; git branch keeper")
    assert "worked in meanwhile" in repo.box.cli("undo", status=3).stderr
    repo.fsck()
    repo.host("rsync -a --delete --checksum ../committed/ .git")
    repo.box.cli("undo")
    assert repo.log() == ["start"]


@pytest.mark.formats(quick=2)
def test_undiscard_brings_the_commits_back(repo):
    repo.inside("save s")
    repo.box.cli("discard", "-s", "s", ".")
    assert repo.inside("git fsck >&2; git log --format=%s").split() == ["start"]
    repo.host("save h; git branch new; git pack-refs --all")
    repo.inside("touch -d 2001-01-01 a; git status")
    repo.box.cli("undiscard")
    assert repo.inside("git branch; git status --porcelain") == "* main\n"
    assert repo.inside("git fsck >&2; git log --format=%s").split() == ["s", "start"]
    repo.commit()
    assert repo.log("scratchfs/s/main") == ["s", "start"]
