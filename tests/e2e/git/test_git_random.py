"""Seeded runs of git commands on both sides, and git at work while the session is committed."""

import random

import pytest
from support.git import Repo

BRANCHES = ["x", "x/y", "x/y/z", "w"]
EITHER = ["save {file}", "save {file}", "echo {file} >{file}; git add {file}",
          "touch -d @$RANDOM a; git status", "git branch -f {branch}", "git branch -D {branch}",
          "git tag -am {file} {file}", "git gc -q --prune=now", "git pack-refs --all",
          "git repack -qad", "git commit -qm staged", "git update-index --split-index"]
VIEW = "git for-each-ref; git ls-files --stage; git symbolic-ref HEAD"


def tips(run):
    return set(run("git for-each-ref --format='%(objectname)' refs/heads/main refs/tags").split())


def play(repo, seed, rounds):
    dice = random.Random(seed)
    if seed % 2:
        repo.box.cli("start", "-s", "s")
    repo.inside("true")

    for number in range(rounds):
        for turn in range(4):
            script = "; ".join(
                dice.choice(EITHER).format(file=f"f{number}-{turn}-{step}",
                                           branch=dice.choice(BRANCHES)) for step in range(3))
            side = dice.choice([repo.host, repo.inside, repo.inside])
            print(side.__name__, script)
            side(f"set +e; {script}; true")

        wanted = tips(repo.host) | tips(repo.inside)
        if not repo.box.changes():
            continue
        print("commit")
        before = repo.host(VIEW), repo.inside(VIEW)
        repo.commit()
        if dice.random() < 0.3:
            print("undo and commit")
            repo.box.cli("undo")
            repo.fsck()
            assert repo.host(VIEW) == before[0]
            assert repo.inside(f"git fsck >&2; {VIEW}") == before[1]
            repo.commit()

        assert wanted <= set(repo.host("git rev-list --all --objects --no-object-names").split())
        assert repo.host("git diff --cached --name-only --diff-filter=D") == ""
        assert repo.box.changes() == {}
        assert repo.inside(VIEW) == repo.host(VIEW)


def test_no_commit_is_lost_or_reverted(box):
    play(Repo(box), seed=1, rounds=2)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2, 32))
def test_no_commit_is_lost_or_reverted_at_length(box, seed):
    play(Repo(box), seed, rounds=5)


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
