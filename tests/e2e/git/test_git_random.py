"""Seeded runs of git commands on both sides, and commits that are killed or run meanwhile."""

import itertools
import random

import pytest
from support.git import FORMATS, Repo

BRANCHES = ["x", "x/y", "x/y/z", "w"]
EITHER = ["save {file}", "save {file}", "echo {file} >{file}; git add {file}",
          "sed -i '{line}s/.*/{file}/' shared", "sed -i '{line}s/.*/{file}/' shared",
          "touch -d @$RANDOM a; git status", "git branch -f {branch}", "git branch -D {branch}",
          "git tag -am {file} {file}", "git gc -q", "git pack-refs --all", "git repack -qad",
          "git commit -qam all", "git update-index --split-index"]
INSIDE = ["git add -A; git commit -qm sweep", "git stash -uq && git stash pop -q"]
VIEW = "git for-each-ref; git ls-files --stage; git symbolic-ref HEAD"
SUBJECTS = "git log --format='%s' main --tags"


def work(repo, dice, name, lines):
    """Each edit of `shared` has a line of its own, so that the two sides can always be merged."""
    side = dice.choice([repo.host, repo.inside, repo.inside])
    commands = EITHER + (INSIDE if side == repo.inside else [])
    if repo.form == "many-files":  # git itself wrecks a split index that has no checksum
        commands = [command.replace("--split-index", "--refresh") for command in commands]
    script = "; ".join(dice.choice(commands).format(
        file=f"{side.__name__}{name}-{step}", branch=dice.choice(BRANCHES), line=next(lines))
        for step in range(3))
    print(side.__name__, script)
    side(f"set +e; {script}; true")


def play(repo, seed, rounds):
    dice, lines = random.Random(seed), itertools.count(2, 4)
    repo.host("seq 300 >shared; git add shared; git commit -qm shared")
    if seed % 2:
        repo.box.cli("start", "-s", "s")
    repo.inside("true", *(["--frozen"] if seed % 3 == 0 else []))
    look = "grep -h ^host shared || true; ls | grep ^host || true"

    for number in range(rounds):
        for turn in range(4):
            work(repo, dice, f"{number}-{turn}", lines)
        subjects = set(repo.host(SUBJECTS).split() + repo.inside(SUBJECTS).split())
        files = set(repo.host(look).split())
        committed = set(repo.host("git grep -h ^host HEAD || true").split())
        if dice.random() < 0.4:
            print("sync")
            if repo.box.cli("sync", "-s", "s", status=None).returncode == 0:
                assert files <= set(repo.inside(f"git fsck >&2; {look}").split())
                subjects -= {"all", "sweep"}  # one that the host has made too is dropped

        print("commit")
        has_changes = bool(repo.box.changes())
        before = repo.host(VIEW), repo.inside(VIEW)
        repo.commit()
        if has_changes and dice.random() < 0.3:
            print("undo and commit")
            repo.box.cli("undo")
            repo.fsck()
            assert (repo.host(VIEW), repo.inside(f"git fsck >&2; {VIEW}")) == before
            repo.commit()

        assert subjects <= set(repo.host("git log --all --format=%s").split())
        assert files <= set(repo.host(look).split())
        assert committed <= set(repo.host("git grep -h ^host HEAD || true").split())
        assert repo.host("git diff --cached --name-only --diff-filter=D") == ""
        assert repo.box.changes() == {}
        assert repo.inside(VIEW) == repo.host(VIEW)


def test_no_commit_is_lost_or_reverted(box):
    play(Repo(box), seed=1, rounds=2)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 38))
def test_no_commit_is_lost_or_reverted_at_length(box, seed):
    forms = [form for form in FORMATS if form != "sparse"]  # which cannot be split
    play(Repo(box, forms[seed % len(forms)]), seed, rounds=4)


@pytest.mark.formats("files", "reftable-sha256", "split", "lfs", quick=0)
@pytest.mark.parametrize("words", [[], ["--branch", "try"]])
def test_a_killed_commit_is_all_or_nothing(repo, words):
    state = f"{VIEW}; git stash list; git status --porcelain; cat a"
    repo.host("git branch old; git pack-refs --all")
    repo.inside("save a S; git branch -qD old; git tag v; echo >b; git stash -q; "
                "echo >n; git add n")
    before = repo.host(state)
    repo.commit(*words)
    after = repo.host(state)
    repo.box.cli("undo")

    for point in itertools.count(1):
        fault = {"SCRATCHFS_FAULT": f"{point}:0:commit.publish"}
        status = repo.box.cli("commit", *words, env=fault, status=None).returncode
        repo.status()
        repo.fsck()
        if status == 0:
            break
        assert status == -9 and repo.host(state) == before
    assert point > 3 and repo.host(state) == after != before


def test_a_session_goes_on_committing_while_it_is_committed(box):
    repo = Repo(box)
    session = box.spawn("run", "-s", "s", "--", "bash", "-ec", """
        for i in $(seq 30); do echo $i >f; git add f; git commit -qm $i; echo; done""")
    session.stdout.readline()
    while session.poll() is None:
        repo.commit("--latest")
    assert session.returncode == 0, session.stderr.read()
    repo.commit()
    assert repo.log("--all") == repo.log() == [*map(str, range(30, 0, -1)), "start"]
    assert repo.dirty() == []


def test_git_status_inside_never_pins_while_the_host_commits(box):
    repo = Repo(box)
    done = box.outside / "done"
    session = box.spawn("run", "-s", "s", "--", "bash", "-c", f"""
        echo; until test -e {done}; do touch -d @$RANDOM a; git status &>/dev/null; done""")
    session.stdout.readline()
    repo.host(f"for i in $(seq 30); do save f$i; done; touch {done}")
    session.wait()
    assert box.changes() == {}
    assert repo.inside(VIEW) == repo.host(VIEW)
