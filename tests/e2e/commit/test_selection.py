"""What a commit takes: only what was asked for, what that needs, and what was seen."""

import random

import pytest

from support import assert_same_tree, snapshot
from support.random_work import random_projects


def commit(box, *args, **options):
    return box.cli("commit", "-s", "s", *args, **options)


def revision(box):
    return box.json("status", "-s", "s")["revision"]


def test_a_path_brings_its_parents_and_both_ends_of_its_rename(box):
    box.write({"old": "1\n", "dir/a": "1\n", "dir/b": "1\n"})
    box.run("""mkdir -p p/q; mv old p/q/new; echo > p/other
               mv dir moved; echo 2 | tee moved/a moved/b""")
    commit(box, "old", "moved/a")
    assert box.host("find . -type f | sort").split() == ["./moved/a", "./moved/b", "./p/q/new"]
    assert box.changes() == {"p/other": "added", "moved/b": "modified"}
    assert "no change matches 'typo'" in commit(box, "moved/b", "typo", status=1).stderr


@pytest.mark.parametrize("on_host, flags", [("true", []),
                                            ("touch build/mine", ["--on-conflict", "session"])])
def test_a_directory_that_was_made_again_keeps_what_is_still_to_move_out(box, on_host, flags):
    box.write({"build/f": "f", "build/sub/f": "sub"})
    box.run("mv build/f build/sub .; rm -r build; mkdir build; echo >build/new")
    box.host(on_host)
    commit(box, "build/new", *flags)
    assert box.host("ls build").split() == ["f", "new", "sub"]
    assert box.changes() == {"f": "renamed", "sub": "renamed"}
    commit(box)
    assert box.host("ls build; cat f sub/f") == "new\nfsub"


def test_a_backup_of_a_file_rewritten_alike_is_a_file_of_its_own(box):
    box.write({"a": "1\n"})
    box.run("mv a a.bak; cp a.bak a")
    assert box.changes() == {"a.bak": "added"}
    commit(box)
    assert box.host("echo 2 > a; cat a.bak") == "1\n"


def test_an_exclude_that_matches_nothing_is_pointed_out(box):
    box.run("mkdir src; touch src/a src/b")
    said = box.cli("commit", "-n", "--exclude", "a", "--exclude", "src/b").stderr
    assert "'a' matches no change" in said and "src/b" not in said


def test_an_excluded_file_keeps_its_directory(box):
    box.write({"dir/a.c": "", "dir/sub/keep.log": "", "dir/other/b.c": ""})
    box.run("rm -r dir")
    commit(box, "--exclude", "*.log")
    assert box.host("find dir | sort").split() == ["dir", "dir/sub", "dir/sub/keep.log"]


def test_a_rename_does_not_carry_a_commit_out_of_the_workspace(box):
    box.write({"payload": "1\n"})
    box.run("mv payload ../planted")
    assert f"'{box.home}/planted', outside the workspace" in commit(box, status=1).stderr
    assert not (box.home / "planted").exists()
    commit(box, "--outside")
    assert (box.home / "planted").read_text() == "1\n"


@pytest.mark.parametrize("later, path", [
    ("touch -r seen /tmp/time; echo 3 > seen; touch -r /tmp/time seen", "seen"),
    ("echo > unseen", "unseen"),
    ("rm new", "new"),
    ("chmod +x seen", "seen"),
    ("mv moved elsewhere", "moved"),
])
def test_expect_refuses_what_differs_from_the_revision_shown(box, later, path):
    box.write({"seen": "1\n", "old": "1\n"})
    box.run("echo 2 > seen; echo > new; mv old moved")
    shown = revision(box)
    box.run(later)
    result = commit(box, "--expect", shown, status=None)
    assert result.returncode != 0 and f"{box.workspace}/{path}' has changed" in result.stderr
    assert box.host("ls; cat seen") == "old\nseen\n1\n"
    commit(box, "--expect", revision(box))
    assert box.changes(".") == {}


def test_expect_does_not_mind_other_paths(box):
    box.write({".gitignore": "out/\n"})
    box.run("mkdir src out; echo 1 | tee src/a src/b out/o")
    shown = revision(box)
    box.run("echo 2 | tee src/b src/c out/o out/p ../far")
    commit(box, "--expect", shown, "--skip-ignored", "--exclude", "src/[bc]")
    assert box.host("find src -type f") == "src/a\n"


def test_a_lost_or_damaged_record_refuses(box):
    box.run("echo > a; echo > b")
    shown = revision(box)
    box.run("rm b")
    [record] = box.store.glob(f"**/shown/{shown}")
    whole = record.read_bytes()
    for damaged in (whole[:whole.index(b"/a\0") + 4], b""):
        record.write_bytes(damaged)
        assert "no record" in commit(box, "--expect", shown, status=None).stderr
    assert "no record" in commit(box, "--expect", "9999", status=None).stderr
    assert not (box.workspace / "a").exists()
    record.write_bytes(whole)
    commit(box, "--expect", shown, "a")


@pytest.mark.parametrize("viewer", ["status", "diff"])
def test_a_running_session_commits_only_what_was_last_shown(box, viewer):
    command = box.spawn("run", "-q", "-s", "s", "--", "bash", "-c",
                        'while read -r line; do eval "$line"; echo done; done')

    def work(line):
        print(line, file=command.stdin, flush=True)
        assert command.stdout.readline() == "done\n"

    work("echo 1 | tee a b c > /dev/null")
    box.cli(viewer, "-s", "s")
    work("echo 2 > c")
    assert "/c' has changed" in commit(box, status=None).stderr
    assert box.host("ls") == ""
    commit(box, "a")
    commit(box, "--exclude", "c")
    commit(box, "--latest")
    assert box.host("cat a b c") == "1\n1\n2\n"

    # Looking at one path makes no other seen, and none unseen.
    work("mkdir new; touch new/d new/e")
    box.cli(viewer, "-s", "s", "new/d")
    assert "/new/e' has changed" in commit(box, status=None).stderr
    box.cli(viewer, "-s", "s", "new/e")
    commit(box)
    assert box.host("ls new") == "d\ne\n"


def test_a_git_directory_elsewhere_counts_as_the_workspaces(box):
    box.write({"a": "1\n"})
    box.host(f"git init -q --separate-git-dir {box.outside}/repo; git add a; git commit -qm one")
    box.run("echo 2 > a; git commit -qam two")
    assert box.cli("diff", "-s", "s", "--outside", "--name-status").stdout == "M\ta\n"
    assert "1 commit on main" in box.cli("status", "-s", "s", ".").stdout
    commit(box, "--exclude", ".git")
    assert box.host("cat a; git log --format=%s") == "2\none\n"
    commit(box, ".")
    assert box.host("git log --format=%s") == "two\none\n"


def check_piece_by_piece(box, seed, action):
    """Whatever path is chosen, what it needs comes with it, until nothing is left."""
    generator = random.Random(seed)
    script = random_projects(box, seed, 4)
    expected = snapshot(box.workspace)
    if action == "commit":
        box.exec(["cp", "-a", box.workspace, box.outside / "native"])
        box.host(script, cwd=box.outside / "native")
        expected = snapshot(box.outside / "native")
    box.run(script)

    for _ in range(40):
        if not (changes := box.changes(".")):
            break
        projects = {path.split("/")[0]: path
                    for path in generator.sample(sorted(changes), len(changes))}
        print(changes, "->", action, *projects.values())
        box.cli(action, "-s", "s", *projects.values())
    assert changes == {}, script
    assert_same_tree(box.workspace, expected)
    listing = "find . -type f -exec cksum {} + -o -printf '%p %y %l\\n' | sort"
    assert box.inside(listing) == box.host(listing)


@pytest.mark.parametrize("action", ["commit", "discard"])
@pytest.mark.parametrize("seed", range(2))
def test_random_work_goes_piece_by_piece(box, seed, action):
    check_piece_by_piece(box, seed, action)


@pytest.mark.long
@pytest.mark.parametrize("action", ["commit", "discard"])
@pytest.mark.parametrize("seed", range(2, 50))
def test_much_random_work_goes_piece_by_piece(box, seed, action):
    check_piece_by_piece(box, seed, action)


def test_temp_directories_are_those_that_the_session_was_made_with(box):
    temp = box.home / "temp"
    temp.mkdir()
    box.run("echo x >~/temp/junk", session="with", env={"TMPDIR": temp})
    box.run("echo x >~/temp/work", session="without")
    box.cli("commit", "-s", "with", "--outside")
    box.cli("commit", "-s", "without", "--outside", env={"TMPDIR": temp})
    assert [file.name for file in temp.iterdir()] == ["work"]
