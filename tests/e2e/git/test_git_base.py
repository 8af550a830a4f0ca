"""A session follows the host while that is harmless, and holds its base after."""

import pytest
from support import wait_for

LINES = "seq 30 >a; seq 30 >b; git commit -qam lines; "
TREE = "git status --porcelain -uall; find . -name .git -prune -o -printf '%p %y %l\\n' | sort; " \
       "find . -name .git -prune -o -type f -print | sort | xargs md5sum"


def base(repo):
    return repo.box.json("status", "-s", "s")["git"]["base"]


@pytest.mark.formats(quick=2)
def test_the_hosts_commits_are_no_edits_inside(live):
    live.host("mkdir -p d/e; save d/e/f; save c; save x; ln -s a l; git add l; git commit -qm l")
    live.inside("save s")
    before = live.inside(TREE)
    live.host("""save a new; git rm -qr d/e c l; mkdir -p c d/n; echo >c/f; echo >d/n/f; ln -s b l
        chmod +x x; git add --sparse -A; git commit -qm host; echo dirty >b; echo >untracked""")
    assert live.inside(TREE) == before
    assert live.box.cli("cat", "-s", "s", "d/e/f").stdout == "d/e/f\n"
    assert base(live)["state"] == "holds" and base(live)["host_commits"] == 2

    live.inside("git stash -uq; git clean -qfd; git commit -qa --allow-empty -m all")
    host = live.host(TREE)
    live.commit("--exclude", "s")
    assert live.host(TREE) == host
    assert live.host("git diff --name-only scratchfs/s/main~ scratchfs/s/main") == ""


@pytest.mark.formats(quick=2)
def test_a_host_commit_is_merged_into_a_written_file(live):
    live.host(LINES)
    live.inside("sed -i 2s/.*/S/ a; echo S >>b; mkdir -p d/n; echo >d/n/s")
    live.host("sed -i 9s/.*/H/ a b; mkdir -p d/n; echo >d/n/h; git add .; git commit -qm host")
    assert live.inside("grep -h [A-Z] a b; ls d/n; git log -1 --format=%s").split() == [
        "S", "H", "H", "S", "h", "s", "host"]
    assert base(live)["state"] == "follows"
    live.inside("git add .; git commit -qm session")
    live.commit()
    assert live.log()[:2] == ["session", "host"] and live.dirty() == []
    assert live.host("grep -h [A-Z] a b; git checkout -q @~; grep -h [A-Z] a b").split() == list(
        "SHHSHH")


@pytest.mark.formats("files")
def test_git_sees_an_edit_made_in_the_second_of_the_hosts(repo):
    repo.box.cli("start", "-s", "s")
    repo.host("touch a; git status")
    repo.inside("echo S >a")
    repo.host("sleep 1.05; git status")
    assert repo.inside("git status --porcelain") == " M a\n"


@pytest.mark.parametrize("work, host", [
    ("echo S >a", "save a H"), ("rm a", "save a H"), ("echo S >a", "git rm -q a; save h"),
    pytest.param("mv a c; echo S >c", "save a H", marks=pytest.mark.long),
    pytest.param("echo S >n", "save n H", marks=pytest.mark.long),
    ("echo S >a", "git commit -q --amend -m other; save b H"),
    ("echo S >a", "git switch -q --orphan other; save b H")])
def test_it_holds_when_it_cannot_follow(repo, work, host):
    repo.host("echo mine >notes")
    view = f"git branch --show-current; git log --format=%H; git fsck; ({TREE}) | grep -v far"
    before = repo.inside(f"{work}; {view}")
    repo.host(host)
    assert repo.inside(view) == before
    assert base(repo)["state"] == "holds"
    repo.box.cli("commit", status=3)

    repo.box.cli("discard", "-s", "s", ".")
    assert repo.inside(view) == repo.host(view)
    repo.box.cli("undiscard")
    assert repo.inside(view) == before


def test_a_running_command_is_not_moved_to_another_branch(repo):
    repo.host("git switch -qc feature; save f")
    session = repo.box.spawn("run", "-s", "s", "--", "bash", "-ec", """
        echo S >a; cat f; read; until test -e f; do sleep .05; done; git branch --show-current""")
    assert session.stdout.readline() == "f\n"
    repo.host("git switch -q main")
    assert session.communicate("\n", timeout=30)[0] == "feature\n"


@pytest.mark.formats(quick=2)
def test_frozen_holds_dirty_and_untracked_files_and_not_ignored_ones(repo):
    repo.host("""echo 'deps/\n*.log' >.gitignore; mkdir -p d/gone deps empty new; save d/gone/f
        rm -r d/gone; echo staged >a; git add a; echo dirty >a; echo 1 >new/u; echo 1 >deps/x""")
    view = f"git diff; git diff --cached; {TREE} | grep -v deps/x"
    before = repo.host(view)
    repo.inside("true", "--frozen")
    repo.host("git stash -uq; save b H; echo 2 >deps/x")
    assert repo.inside(view).replace("./empty d \n", "") == before.replace("./empty d \n", "")
    repo.host("mkdir -p later; echo 3 | tee later/y.log later/z")
    assert repo.inside("cat deps/x later/*", "--frozen").split() == ["2", "3"]
    assert repo.box.changes() == {}

    repo.box.cli("fork", "-s", "s", "twin")
    assert repo.inside("cat a b new/u", session="twin").split() == ["dirty", "b", "1"]


def test_holding_writes_nothing_into_the_repository(repo):
    """Git sets the time of an object, or a shared index, that it uses."""
    listing = ("find .git -type f -printf '%p %s ' ! -path '*/objects/*' ! -name 'sharedindex.*' "
               "-printf %T@ , -type f -printf '\\n' | sort")
    repo.host("echo dirty >a; touch b; echo >u")
    before = repo.host(listing)
    repo.inside("save s", "--frozen")
    repo.status()
    repo.inside("cat a b", "--at", "HEAD", session="t")
    assert repo.host(listing) == before


@pytest.mark.formats("files")
def test_what_a_filter_or_a_conversion_hides_is_held_too(repo):
    repo.host(r"""git config filter.strip.clean 'grep -v output'
        echo -e 'nb filter=strip\n*.txt eol=crlf' >.gitattributes; echo -e 'code\noutput' >nb
        printf 'x\r\n' >dos.txt; printf 'x\n' >unix.txt; git add . 2>&1; git commit -qm more""")
    repo.inside("true", "--frozen")
    repo.host("git rm -qf nb dos.txt unix.txt; git commit -qm gone")
    assert repo.inside("cat nb dos.txt unix.txt") == "code\noutput\nx\r\nx\n"


@pytest.mark.formats(quick=2)
@pytest.mark.parametrize("revision, branch", [("old", "old\n"), ("old~0", "")])
def test_at_starts_from_a_clean_checkout_with_the_ignored_files(repo, revision, branch):
    repo.host("""mkdir -p d; save d/old; git branch old; git rm -q d/old; save a new; save n
        save .gitignore .env; echo key >.env; echo dirty >b; echo >untracked""")
    assert repo.inside("git branch --show-current; cat a b d/old .env; ls | grep -v far",
                       "--at", revision) == f"{branch}a\nb\nd/old\nkey\na\nb\nd\n"
    assert repo.inside("git fsck >&2; git status --porcelain", "--at", revision) == "?? .env\n"
    assert repo.box.changes() == {}
    assert "another base" in repo.box.run("true", "--at", "main", status=125).stderr

    repo.inside("save s")
    repo.commit()
    assert repo.log("old" if branch else "scratchfs/s/detached") == ["s", "d/old", "start"]
    assert repo.dirty() == [" M b", "?? s", "?? untracked"]


@pytest.mark.formats("files")
def test_a_base_that_cannot_be_had_starts_nothing(repo):
    assert "names no commit" in repo.box.run("true", "--at", "absent", status=125).stderr
    assert "not the top of a git" in repo.box.run("true", "--frozen", cwd=repo.box.outside,
                                                  status=125).stderr
    assert repo.box.json("list", "--all")["sessions"] == []


def test_a_part_that_is_committed_stays_and_the_hold_ends_with_the_work(live):
    live.host(LINES + "save c")
    live.inside("sed -i 2s/.*/S/ a; rm c; echo S >n; echo S >last", "--frozen")
    live.host("sed -i 9s/.*/H/ a b; git commit -qam host")
    before = live.inside(TREE)
    live.commit("--exclude", "last")
    assert live.host("grep -h [A-Z] a n").split() == ["S", "H", "S"]
    assert live.inside(TREE) == before

    live.commit()
    assert live.inside(TREE) == live.host(TREE) and base(live) is None
    live.box.cli("undo")
    assert live.inside(TREE) == before


def test_a_held_file_that_the_host_has_changed_is_a_file_like_any_other(repo):
    repo.host(LINES + "save c; save e")
    repo.inside("true", "--frozen")
    repo.host("sed -i 9s/.*/H/ a; echo H | tee b c e; git commit -qam host")
    repo.inside("echo S >>a; mv b moved; rm c; chmod +x e; test $(cat e moved | wc -l) = 31")
    assert "-c\n" in repo.box.cli("diff", "c").stdout
    repo.box.cli("commit", status=3)
    repo.commit("a", "e")
    assert repo.host("grep [A-Z] a; test -x e; cat e").split() == ["H", "S", "H"]


def test_a_linked_worktree_holds_too(repo):
    tree = repo.box.home / "linked"
    repo.host(f"git worktree add -q {tree}; cd {tree}; save l")
    repo.inside("echo S >a", cwd=tree)
    repo.host("git switch -qc other main; save b H", cwd=tree)
    assert repo.inside("git branch --show-current; git status --porcelain; cat b l",
                       cwd=tree) == "linked\n M a\nb\nl\n"


@pytest.mark.formats("files")
def test_a_reader_inside_never_sees_the_hosts_new_files(repo):
    session = repo.box.spawn("run", "-s", "s", "--frozen", "--", "bash", "-ec", """
        echo; (until test -e $0; do cat a; done; cat a) | uniq""", repo.box.outside / "done")
    session.stdout.readline()
    repo.host(f"for i in $(seq 20); do echo $i >n; mv n a; done; touch {repo.box.outside}/done")
    wait_for(lambda: session.poll() is not None)
    assert session.stdout.read() == "a\n"


@pytest.mark.formats("files")
@pytest.mark.parametrize("host, seen", [("save a H", "S\nb\n"), ("save b H", "S\nH\n")])
def test_a_stopped_session_is_read_as_it_would_run(repo, host, seen):
    repo.inside("echo S >a")
    repo.box.cli("stop", "-s", "s")
    repo.host(f"echo H >b; git add b; {host}")
    assert "".join(repo.box.cli("cat", "-s", "s", name).stdout for name in "ab") == seen
    assert repo.inside("cat a b") == seen


@pytest.mark.formats("files")
def test_two_sessions_are_compared_as_each_sees_its_files(repo):
    repo.host("mkdir -p d/e; save d/e/f; save c; save same; echo dirty >u")
    repo.inside("echo S >c", "--frozen")
    repo.host("save a H; save b H; save c H; git rm -qr d; rm u; mkdir n; save n/f; touch same")
    repo.inside("echo T >a", session="t")
    for name in "st":
        packed = repo.box.run("tar c --exclude .git .", session=name, text=False).stdout
        repo.host(f"mkdir ../{name}; tar xC ../{name}", input=packed)

    for old, new in "st", "ts":
        patch = repo.box.cli("diff", "-s", new, "--against", old).stdout
        assert "same" not in patch
        repo.host(f"cd ..; rm -rf try; cp -a {old} try; cd try; git apply; diff -r . ../{new}",
                  input=patch)


@pytest.mark.formats("files")
def test_a_session_that_follows_has_every_object_of_the_hosts(live):
    many = "for i in $(seq 60); do echo {0}$i >{0}$i; done"
    live.inside(f"{many.format('s')}; git hash-object -w s*; git repack -qad")
    live.host(f"git switch -qc side; {many.format('h')}; git add .; save h; git switch -q main")
    live.inside("git fsck --no-dangling; git archive side >/dev/null")


@pytest.mark.formats(but=["lfs"], quick=2)
@pytest.mark.parametrize("host, status", [
    ("sed -i 9s/.*/H/ b; git commit -qam host; save h", "D  a\n M b\nA  slow\n"),
    ("echo H >h; git add h", "D  a\n M b\nA  h\nA  slow\n")])
def test_the_first_git_add_goes_through_while_the_host_commits(repo, host, status):
    """The filter waits for the test, while git holds its lock."""
    repo.host(f"{LINES} echo 'slow filter=slow' >>.git/info/attributes")
    session = repo.box.spawn("run", "-s", "s", "--", "bash", "-ec", """
        sed -i 2s/.*/S/ b; rm a; echo >slow; exec 3<&0 4>&1
        git -c filter.slow.clean='echo >&4; read line <&3; cat' add a slow""")
    session.stdout.readline()
    repo.host(host)
    session.communicate("\n", timeout=30)
    assert session.returncode == 0
    assert repo.inside("git status --porcelain") == status
    assert repo.inside("git diff -U0 b | grep '^[-+][0-9A-Z]'") == "-2\n+S\n"
    repo.inside("git commit -qam session")
    repo.commit()
    assert repo.log()[0] == "session" and repo.dirty() == [] and repo.host("cat h")


@pytest.mark.formats("files")
@pytest.mark.parametrize("tree", ["work", "linked"])
def test_the_hosts_lock_on_its_index_stops_only_a_git_that_writes_there(repo, tree):
    where = {"cwd": repo.box.home / tree}
    repo.host("git worktree add -q ../linked")
    own = repo.host("git rev-parse --absolute-git-dir", **where).strip()
    repo.host(f"touch {own}/index.lock index.lock", **where)
    assert repo.inside(f"ls . {own} | grep lock; git add index.lock", **where) == "index.lock\n"
    assert "File exists" in repo.box.run("git add .", "--write", own, session="t", status=128,
                                         **where).stderr


@pytest.mark.formats("files", "new-git", quick=2)
@pytest.mark.parametrize("sparseness", [
    "--sparse-index d", pytest.param("--no-sparse-index d", marks=pytest.mark.long),
    pytest.param("--no-cone '/*' '!/far/'", marks=pytest.mark.long)])
@pytest.mark.parametrize("flags", [["--at", "old"], []])
def test_a_held_sparse_checkout_stays_one(repo, sparseness, flags):
    repo.host(f"""mkdir -p d far/e; save d/f; save far/e/f; save far/g; git branch old
        git rm -q far/g; save far/e/f H; save d/f H; git sparse-checkout set {sparseness}""")
    view = "git status --porcelain; ls; cat d/f; git ls-files -t far"
    if flags:
        before = repo.inside(view, *flags)
        assert before.split() == "a b d d/f S far/e/f S far/g".split()
    else:
        before = repo.inside(f"echo S >a; {view}")
        repo.host("git switch -q old")
    assert repo.inside(view) == before

    repo.host("git sparse-checkout disable; save far/e/f later")
    assert repo.inside(view) == before
    assert repo.inside("git commit -qa --allow-empty -m all; git diff @~ -- far") == ""


PRUNE = "git reset -q --hard @~; save a H; " \
        "git reflog expire --expire=now --all; git gc -q --prune=now"


@pytest.mark.formats("files", "reftable-sha256")
@pytest.mark.parametrize("work, flags", [("echo S >a", []), ("echo S >a", ["--frozen"]),
                                         ("save a S", [])])
def test_a_base_that_the_host_has_pruned_stops_commands_and_loses_no_file(repo, work, flags):
    repo.host("save c")
    repo.inside(f"{work}; echo S >s", *flags)
    repo.box.cli("stop", "-s", "s")
    repo.host(PRUNE)
    said = [repo.box.run("git commit -am stale", status=125).stderr, repo.status(),
            repo.commit(status=3), repo.commit("--branch", "b", status=1)]
    if "save" in work:
        said.append(repo.box.cli("sync", status=1).stderr)
        repo.box.cli("discard", ".git")
    assert all("the host has pruned" in text and "discard .git" in text for text in said), said

    repo.box.cli("sync", "--on-conflict", "markers")
    assert repo.inside("git fsck >&2; git status --porcelain; grep -h ^[A-Z] *").split() == [
        "M", "a", "??", "s", "S", "H", "S"]


@pytest.mark.formats("files")
def test_a_pruned_base_gives_a_running_command_no_wrong_file_and_can_be_fetched_again(repo):
    repo.host("save a old; git clone -q . ../copy")
    repo.inside("save s")
    session = repo.box.spawn("run", "-s", "s", "--", "bash", "-ec", "echo; read; cat a")
    session.stdout.readline()
    repo.host(PRUNE)
    out, err = session.communicate("\n", timeout=30)
    assert out == "old\n" or (out == "" and "Input/output error" in err)
    repo.host("git fetch -q ../copy")
    assert repo.inside("cat a; git log --format=%s").split() == ["old", "s", "a", "start"]


@pytest.mark.formats("files", "reftable-sha256", "partial")
@pytest.mark.parametrize("packing", ["", "git repack -qd"])
def test_a_commit_keeps_the_objects_that_the_host_had_and_then_prunes(repo, packing):
    repo.host(f"save s; {packing or ':'}; git reset -q --hard @~")
    repo.inside("echo s >s; git add s; git commit -qm session")
    repo.host("git reflog expire --expire=now --all; git gc -q --prune=now")
    assert repo.inside("git rev-list --objects @ >&2; git show @:s") == "s\n"
    repo.commit()
    assert repo.host("git show @:s") == "s\n" and repo.box.changes() == {}
