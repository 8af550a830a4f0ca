"""What git sees inside a session while the user goes on working on the host."""

import pytest
from support import wait_for

REFRESH = "touch -d @$RANDOM a; git status >/dev/null"
LOG = "git log --format=%s"


def test_a_refreshed_index_is_no_change_and_gives_way_to_the_hosts(live):
    live.inside(REFRESH)
    assert live.inside("sha1sum .git/index") != live.host("sha1sum .git/index")
    assert live.box.changes() == {}

    live.host("save h")
    assert live.inside(f"git status --porcelain; {LOG}").split() == ["h", "start"]
    live.inside("save s")
    live.commit()
    assert live.log() == ["s", "h", "start"]
    assert live.host("git ls-tree --name-only HEAD a b h s").split() == ["a", "b", "h", "s"]


@pytest.mark.formats(but=["sparse", "many-files"])  # git cannot split their indexes
@pytest.mark.parametrize("form", ["core.splitIndex true", "index.version 4"])
def test_git_status_on_both_sides_is_no_conflict(repo, form):
    repo.host(f"git config {form}; rm .git/index; git reset -q")
    repo.inside(f"{REFRESH}; echo s >b")
    repo.host(REFRESH)
    assert repo.box.changes() == {"b": "modified"}
    repo.commit()
    assert repo.dirty() == [" M b"]


def test_staging_pins_head_index_and_refs_together(live):
    live.inside("echo s >s; git add s")
    live.host("save h; git branch new; git gc -q --prune=now")
    assert live.inside(f"{LOG}; git branch --format='%(refname:short)'").split() == [
        "start", "main"]

    live.inside("git commit -qm s; git fsck")
    assert live.inside("git show --format= --name-status").split() == ["A", "s"]


def test_pinned_refs_survive_the_hosts_packing_and_deleting(repo):
    repo.host("git branch packed; git pack-refs --all; git branch deep/loose")
    repo.inside("git tag t")
    repo.host("git branch -D packed deep/loose; save h; git pack-refs --all")
    refs = repo.inside("git for-each-ref --format='%(refname:short) %(subject)' refs/{heads,tags}")
    assert refs.splitlines() == ["deep/loose start", "main start", "packed start", "t start"]


def test_reading_pins_nothing(repo):
    repo.inside("git log; git diff; git status; git branch main 2>/dev/null || true")
    repo.host("save h")
    assert repo.inside(LOG).split() == ["h", "start"]
    assert repo.box.changes() == {}


def test_the_hosts_locks_do_not_stop_a_pinned_session(live):
    lock = "reftable/tables.list.lock" if "reftable" in live.form else "refs/heads/main.lock"
    live.host(f"touch .git/{lock}")
    live.inside("echo s >s; git add s")
    live.host("touch .git/index.lock")
    live.inside("git commit -qm s")
    live.host(f"rm .git/index.lock .git/{lock}")
    live.commit()
    assert live.log() == ["s", "start"]


@pytest.mark.parametrize("ending", [["commit"], ["discard", "."]])
def test_the_session_follows_the_host_again(live, ending):
    live.inside("save s")
    live.box.cli(ending[0], "-s", "s", *ending[1:])
    assert live.box.changes() == {}
    live.host("save h; git branch new")
    view = f"{LOG}; git status --porcelain; git branch; git fsck 2>&1"
    assert live.inside(view) == live.host(view)


def test_committing_only_files_keeps_the_pins(live):
    live.inside("echo s >s; git add s")
    live.commit("s")
    live.host("save h")
    assert live.inside(LOG).split() == ["start"]


@pytest.mark.parametrize("staging, host, outcome, status", [
    ("", "save h", "moved", "?? s"), ("git add s", "save h", "moved", "A  s"),
    ("git add s", REFRESH, "moved", "A  s"),
    ("git add s", "echo h >s; git add s; rm s", "refused", "AM s")])
def test_an_index_made_before_a_host_commit_never_reverts_it(repo, staging, host, outcome, status):
    """Git holds index.lock while it works, and the host's git cannot see that."""
    go = repo.box.outside / "go"
    session = repo.box.spawn("run", "-s", "s", "--", "bash", "-ec", f"""
        echo s >s; cp .git/index /tmp/index; (export GIT_INDEX_FILE=/tmp/index; {staging})
        cp /tmp/index .git/index.lock; echo locked
        until test -e {go}; do sleep 0.01; done
        mv .git/index.lock .git/index && echo moved || {{ rm .git/index.lock; echo refused; }}""")
    assert session.stdout.readline() == "locked\n"
    repo.host(f"{host}; touch {go}")
    wait_for(lambda: session.poll() is not None)
    assert session.stdout.read() == f"{outcome}\n"
    assert repo.inside("git status --porcelain") == f"{status}\n"


def test_commits_in_a_submodule_arrive_as_commits(repo):
    repo.host(f"""git init -q --object-format=$(git rev-parse --show-object-format) \\
            {repo.box.outside}/sub; (cd {repo.box.outside}/sub; save one)
        {"git sparse-checkout add sub" * (repo.form == "sparse")}
        git -c protocol.file.allow=always submodule -q add {repo.box.outside}/sub
        git commit -qm sub""")
    repo.inside("cd sub; save s")
    repo.host("save h; cd sub; save h")
    assert repo.inside(f"{LOG} -1; cd sub; {LOG}").split() == ["sub", "s", "one"]
    repo.commit()
    assert repo.host(f"cd sub; git fsck; {LOG} scratchfs/s/main").split() == ["s", "one"]
