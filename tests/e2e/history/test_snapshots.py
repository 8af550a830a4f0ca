"""Snapshots, restoring them, and the diff between two."""

import random
import shutil

import pytest

from support import assert_same_tree
from support.random_work import random_work
from support.sessions import daemon_pid, hold, release, settle

VIEW = r"""
find . -type d -printf '%p %y %m\n' -o -printf '%p %y %m %n %s %l\n' | sort
find . -type f -print0 | sort -z | xargs -0r cksum
"""


def snapshots(box, session="s"):
    return box.json("snapshots", "-s", session)["snapshots"]


def names(box):
    return [snapshot["name"] for snapshot in snapshots(box)]


def take(box, *name):
    return box.cli("snapshot", "-s", "s", *name).stdout.strip()


@pytest.mark.parametrize("started", [True, pytest.param(False, marks=pytest.mark.long)])
def test_each_command_can_be_seen_and_taken_back(box, started):
    box.write({"f": "0\n"})
    if started:
        box.cli("start", "-s", "s")
    box.run("echo 1 >>f")
    box.run("cat f")
    box.run("echo 2 >>f; echo new >g # --token=ghp_0123456789abcdefghijklmnopqrstuvwxyz")
    first, second = snapshots(box)
    assert (first["kind"], first["command"]) == ("run", "bash -ec 'echo 1 >>f'")
    assert "echo 2" in second["command"] and "0123456789" not in second["command"]
    assert first["command"] in box.cli("snapshots", "-s", "s").stdout

    patch = box.cli("diff", "-s", "s", "--from", first["name"], "--to", second["name"]).stdout
    assert patch.endswith("@@ -1 +1,2 @@\n 0\n+1\n")
    assert box.cli("diff", "-s", "s", "--to", second["name"]).stdout == patch
    assert box.cli("diff", "-s", "s", "--from", second["name"], "--name-status").stdout == (
        "M\tf\nA\tg\n")

    left = box.json("restore", "-s", "s", second["name"])["snapshot"]
    assert box.inside("cat *") == "0\n1\n"
    box.cli("restore", "-s", "s", first["name"])
    assert box.changes() == {}
    box.cli("restore", "-s", "s", left)
    assert box.inside("cat *") == "0\n1\n2\nnew\n"
    assert box.json("list")["sessions"][0]["started"] == started
    assert box.host("cat *") == "0\n"
    box.cli("fsck", "-s", "s")


@pytest.mark.parametrize("started", [False, True])
def test_a_command_that_changes_nothing_leaves_the_layer_alone(box, started):
    def state():
        rows = (box.store / "sessions/s/layer/rows/data.mdb").stat()
        return rows.st_mtime_ns, rows.st_size, names(box), box.json("status")["revision"]

    box.run("echo 1 >f")
    box.run("echo 2 >f")
    if started:
        box.cli("start", "-s", "s")
    else:
        settle(box)
    before = state()
    for _ in range(3):
        box.cli("run", "-q", "-s", "s", "true")
    box.cli("stop", "-s", "s")
    settle(box)
    assert state() == before
    box.run("echo 3 >f")
    assert state() != before


def test_a_new_session_that_changes_nothing_syncs_nothing(box):
    def syncs(*command):
        trace = box.outside / "trace"
        box.exec(["strace", "-f", "-o", trace, "-e", "trace=fsync,fdatasync,syncfs,msync",
                  "scratchfs", "run", "-q", *command], env={"ASAN_OPTIONS": "detect_leaks=0"})
        return trace.read_text().count("sync(")

    assert syncs("true") == 0
    assert syncs("touch", "f") > 0


def test_names(box):
    box.run("echo 1 >f")
    assert take(box, "one") == take(box, "one") == "one"
    unnamed = take(box)
    box.run("echo 2 >f")
    assert box.json("snapshot", "-s", "s", "one", status=1)["error"]["code"] == "exists"
    for bad in ("run-7", "restore-7", "snapshot-7", ".commit-last", "a/b", "x" * 65):
        box.cli("snapshot", "-s", "s", bad, status=2)
    box.cli("snapshot", "-s", "s", "--delete", status=2)

    box.cli("commit", "-s", "s")
    for command in (["restore"], ["snapshot", "--delete"], ["diff", "--from"], ["diff", "--to"],
                    ["fork", "new", "--from"]):
        for name in ("none", ".commit-last"):
            assert box.json(*command, name, status=1)["error"]["code"] == "not_found"
    box.cli("snapshot", "-s", "s", "--delete", "one")
    assert [s["name"] for s in snapshots(box) if s["kind"] != "run"] == [unnamed]


@pytest.mark.tsan
def test_a_snapshot_of_a_running_command_and_a_refused_restore(box):
    running = hold(box, "-s", "s", first="exec 3>big; head -c 300K /dev/zero >&3",
                   then="echo more >&3")
    take(box, "half")
    assert box.json("restore", "-s", "s", "half", status=1)["error"]["code"] == "busy"
    release(running)
    assert box.inside("wc -c <big") == "307205\n"
    box.cli("restore", "-s", "s", "half")
    assert box.inside("wc -c <big") == "307200\n"


def test_restore_spares_background_processes_and_a_session_to_be_removed(box):
    box.cli("start", "-s", "s", "--rm")
    take(box, "empty")
    daemon = daemon_pid(box)
    box.run("sleep 600 >/dev/null 2>&1 & echo $! >pid")
    box.cli("restore", "-s", "s", "empty", status=1)
    box.cli("restore", "-s", "s", "mistyped", status=1)
    assert daemon_pid(box) == daemon

    box.run("kill $(cat pid); while test -e /proc/$(cat pid); do sleep 0.01; done")
    box.cli("restore", "-s", "s", "empty")
    assert box.inside("ls") == ""
    box.cli("stop", "-s", "s")
    assert box.json("list")["sessions"] == []


def test_a_diff_of_snapshots_is_no_review(box):
    hold(box, "-s", "s", first="echo 1 >f")
    take(box, "one")
    box.cli("diff", "-s", "s", "--from", "run-1")
    box.cli("diff", "-s", "s", "--to", "one")
    assert box.json("commit", "-s", "s", status=1)["error"]["code"] == "unreviewed"
    box.cli("diff", "-s", "s")
    box.cli("commit", "-s", "s")


def test_a_diff_of_snapshots_shows_nothing_that_is_hidden_or_ignored(box):
    box.git_init({".gitignore": "*.o\n", "d/key": "secret\n", "d/plain": "text\n"})
    box.run("true", "--hide", "**/key")
    take(box, "start")
    box.run("mv d e; touch x.o; git add -A")
    patch = box.cli("diff", "-s", "s", "--from", "start").stdout
    assert "rename from d/plain\nrename to e/plain\n" in patch
    assert not any(word in patch for word in ("key", "secret", "x.o", ".git/"))


@pytest.mark.parametrize("work", ["shred -n1 big", pytest.param(
    "rm big; head -c 5M /dev/zero >other", marks=pytest.mark.long)])
def test_snapshots_of_runs_give_way_in_a_full_layer(box, work):
    box.run("head -c 5M /dev/zero >big", "--disk", "8M")
    box.run(work)
    box.cli("fsck", "-s", "s")

    box.run("head -c 5M /dev/zero >big", "--disk", "8M", session="t")
    box.cli("snapshot", "-s", "t", "kept")
    assert "No space" in box.run(work, session="t", status=1).stderr


def test_a_command_that_fills_the_layer_can_be_taken_back(box):
    box.run("echo 1 >f", "--disk", "8M")
    box.run("echo 2 >f; cat /dev/zero >flood", status=1)
    box.cli("restore", "-s", "s", names(box)[-1])
    assert box.inside("cat *") == "1\n"


@pytest.mark.long
@pytest.mark.parametrize("code", [0, 5, 28])
def test_an_interrupted_restore_is_all_or_nothing(box, code):
    box.run("echo 1 >f; head -c 200K /dev/urandom >big")
    take(box, "old")
    old = box.inside(VIEW)
    new = box.inside("rm f; echo 2 >g; echo 2 >>big;" + VIEW)
    take(box, "new")
    for nth in range(1, 100):
        result = box.cli("restore", "-s", "s", "old", status=None,
                         env={"SCRATCHFS_FAULT": f"{nth}:{code}:store."})
        assert box.inside(VIEW) in ([old] if result.returncode == 0 else [old, new])
        box.cli("fsck", "-s", "s")
        if result.returncode == 0 and (code == 28 or nth > 1):
            return
        box.cli("restore", "-s", "s", "new")
    pytest.fail("no restore succeeded")


@pytest.mark.long
def test_only_the_latest_snapshots_of_runs_are_kept(box):
    box.cli("start", "-s", "s")
    take(box, "first")
    for number in range(1102):
        box.cli("run", "-q", "-s", "s", "sh", "-c", f"echo {number} >f")
    kept = names(box)
    assert (kept[0], len(kept)) == ("first", 1002)
    box.cli("restore", "-s", "s", kept[1])
    assert box.inside("cat f") == "100\n"


def copy_files(box, tree):
    """A copy without the empty directories, which no patch knows of."""
    copy = box.outside / f"copy{len(list(box.outside.iterdir()))}"
    shutil.copytree(tree, copy, symlinks=True)
    box.exec(["find", copy, "-mindepth", 1, "-type", "d", "-empty", "-delete"])
    return copy


def travel_at_random(box, seed):
    """Every pair's patch leads from one tree to the other, and every tree comes back."""
    rng = random.Random(seed)
    random_work(rng, box.workspace, 30)
    trees, views = [box.outside / "0"], [box.inside(VIEW)]
    shutil.copytree(box.workspace, trees[0], symlinks=True)
    take(box, "0")
    for step in range(1, 4):
        trees.append(box.outside / str(step))
        shutil.copytree(trees[-2], trees[-1], symlinks=True)
        views.append(box.inside("\n".join(random_work(rng, trees[-1], 6)) + VIEW))
        take(box, str(step))

    for old, new in rng.sample([(a, b) for a in range(4) for b in range(4) if a != b], 5):
        patched, expected = copy_files(box, trees[old]), copy_files(box, trees[new])
        patch = box.cli("diff", "-s", "s", "--binary", "--from", old, "--to", new).stdout
        print(old, new, patch)
        box.exec(["git", "apply", "--allow-empty"], cwd=patched, input=patch)
        assert_same_tree(patched, expected)

    for step in rng.sample(range(4), 4):
        box.cli("restore", "-s", "s", step)
        assert box.inside(VIEW) == views[step]
    box.cli("commit", "-s", "s")
    assert_same_tree(box.workspace, trees[step])

    box.cli("restore", "-s", "s", rng.randrange(4))
    if box.cli("undo", "-s", "s", status=None).returncode == 0:
        assert_same_tree(box.workspace, trees[0])
    else:
        assert views[step] == views[0]
    box.cli("fsck", "-s", "s")
    box.cli("restore", "-s", "s", 2)
    assert box.inside(VIEW) == views[2]


def test_random_travel(box):
    travel_at_random(box, 0)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 60))
def test_random_travel_at_length(box, seed):
    travel_at_random(box, seed)


@pytest.mark.parametrize("mode", ["direct", "scratch"])
def test_what_covers_only_the_layer_says_so_in_direct_mode(box, mode):
    box.run("touch f", "--mode", mode)
    for command in ("snapshot one", "restore one", "status", "diff", "fork twig",
                    "export --format patch", "discard"):
        said = box.cli(*command.split(), "-s", "s").stderr
        assert ("does not cover" in said) == (mode == "direct")
