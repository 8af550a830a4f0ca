"""Whole stores that the release made, in the hands of this build.

Such a store names its host files' inodes and times, so it cannot be a fixture. The release is built
from the checkout's history instead, unless RELEASED_BUILD names a directory that has it.
"""

import itertools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import CHECKOUT, SCRATCHFS, snapshot, wait_for
from support.sessions import settle
from support.twin import assert_store_is_clean

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

RELEASE = "d4e61a5"
LIST_FILES = "find . -name .git -prune -o -type f -print | sort | xargs cksum"
HUNK_HEADING = re.compile(r"(?<= @@) .*")
RENAMES = "rename,renameat,renameat2"


@pytest.fixture(scope="module")
def release():
    if "RELEASED_BUILD" in os.environ:
        return Path(os.environ["RELEASED_BUILD"], "scratchfs")
    top = Path(tempfile.mkdtemp(prefix="release", dir=os.environ["E2E_DIR"]))
    subprocess.run(["bash", "-ec", f"""set -o pipefail
        git -c safe.directory="$0" -C "$0" archive {RELEASE} | tar x
        meson setup -Dtests=false -Dman=disabled -Doptimization=0 build
        ninja -C build""", CHECKOUT], cwd=top, check=True)
    return top / "build/scratchfs"


class OldStore:
    """Sessions `s`, its fork `fork`, `pinned` and the discarded `gone`, as the release left them.

    `s` has a commit to undo, a snapshot and a discard of a path. `pinned` has made a git commit.
    """

    def __init__(self, box, release):
        self.box, self.release = box, release
        box.git_init({"text": "".join(f"{n}\n" for n in range(30)), "d/f": "f\n", "old": "old\n"})
        (box.home / "private").write_text("key\n")
        self.original = self.host_files()

        self.run("s", "sed -i 1s/.*/ONE/ text; rm old; mv d e", "--hide", box.home / "private")
        self.cli("commit", "-s", "s")
        self.committed = self.host_files()
        self.run("s", "seq 50000 >large; truncate -s 3M sparse; echo end >>sparse; ln large link")
        self.cli("snapshot", "-s", "s", "named")
        self.named = self.run("s", LIST_FILES)
        self.run("s", "echo more >>large; sed -i 20s/.*/TWO/ text; echo junk >junk; echo >~/note")
        self.with_junk = self.run("s", LIST_FILES)
        self.cli("discard", "-s", "s", "junk")
        self.cli("fork", "-s", "s", "fork")
        self.run("fork", "echo forked >>large")
        self.run("gone", "echo back >back")
        self.run("pinned", "echo work >work; git add work; git commit -qm inside")
        self.files = {name: self.run(name, LIST_FILES) for name in ("s", "fork", "gone", "pinned")}
        self.cli("discard", "-s", "gone")
        self.await_the_end()

    def await_the_end(self):
        wait_for(lambda: not self.box.pids(), "every process to end")

    def cli(self, *args):
        return self.box.exec([self.release, *args]).stdout

    def run(self, session, script, *flags):
        return self.cli("run", "-q", "-s", session, *flags, "--", "bash", "-ec", script)

    def host_files(self):
        return self.box.host(LIST_FILES)

    def assert_is_whole(self):
        box = self.box
        box.cli("undiscard", "-s", "gone")
        for name, files in self.files.items():
            assert box.inside(LIST_FILES, "--existing", session=name) == files, name
            assert_store_is_clean(box, name)
        box.run("cat ~/private", status=1)
        assert box.inside("git log -1 --format=%s", session="pinned") == "inside\n"

        box.cli("undiscard", "-s", "s")
        assert box.inside(LIST_FILES) == self.with_junk
        box.cli("fork", "-s", "s", "--from", "named", "earlier")
        assert box.inside(LIST_FILES, session="earlier") == self.named
        assert self.host_files() == self.committed
        box.cli("undo", "-s", "s")
        assert self.host_files() == self.original
        assert box.inside(LIST_FILES) == self.with_junk
        box.cli("commit", "-s", "s")
        assert self.host_files() == self.with_junk
        assert_store_is_clean(box)


@pytest.fixture
def old(box, release):
    return OldStore(box, release)


def killing(calls, nth):
    return ["strace", "-fqqo", "/dev/null", "-e", f"trace={calls}", "-e",
            f"inject={calls}:signal=KILL:when={nth}"]


def test_all_of_it_opens(old):
    old.assert_is_whole()


def test_it_reads_as_it_did(old):
    box = old.box
    commands = [[*command, "-s", name] for name in ("s", "fork")
                for command in (["diff"], ["diff", "--name-status", "--outside"], ["cat", "large"])]
    expected = [old.cli(*command) for command in commands]
    for command, output in zip(commands, expected):
        assert HUNK_HEADING.sub("", box.cli(*command).stdout) == HUNK_HEADING.sub("", output)
    assert "named" in box.cli("snapshots", "-s", "s").stdout
    assert "ONE" in box.cli("log", "-s", "s").stdout
    assert sorted(entry["action"] for entry in box.json("history")["history"]) == [
        "commit", "discard", "discard"]
    box.cli("gc")
    old.assert_is_whole()


def test_a_restore_and_an_undo_can_come_first(old):
    old.box.cli("restore", "-s", "s", "named")
    old.box.cli("undo")
    assert old.host_files() == old.original
    assert old.box.inside(LIST_FILES) == old.named


@pytest.mark.parametrize("host_commits", [False, True])
def test_a_pinned_repository_is_committed(old, host_commits):
    box = old.box
    if host_commits:
        box.host("git commit -qam outside")
        assert box.inside("git log -2 --format=%s", session="pinned").split() == ["inside", "start"]
        box.cli("sync", "-s", "pinned")
    box.cli("commit", "-s", "pinned")
    assert box.host("git fsck --no-dangling; git log --format=%s; git show HEAD:work").split() == [
        "inside", *["outside"][:host_commits], "start", "work"]


def test_a_commit_to_an_index_with_skipped_entries_is_undone(old):
    box = old.box
    box.host("git update-index --skip-worktree text")
    old.run("skipping", "git commit -q --allow-empty -m inside")
    old.cli("commit", "-s", "skipping")
    old.await_the_end()
    box.host("cp .git/index ../index; git update-index --no-skip-worktree text")
    box.cli("undo", "-s", "skipping", status=3)
    box.host("cp ../index .git/index")
    box.cli("undo", "-s", "skipping")
    assert box.host("git fsck --no-dangling; git log --format=%s") == "start\n"


def test_the_policy_gets_its_checksum(old):
    box = old.box
    box.run(":")
    settle(box)
    policy = box.store / "sessions/s/policy"
    policy.write_bytes(policy.read_bytes().replace(b"private", b"qrivate"))
    assert "fsck" in box.run("cat ~/private", status=125).stderr
    box.cli("fsck", "-s", "s", "--repair")
    box.run("cat ~/private", status=1)


@pytest.mark.parametrize("way", ["in the layer", "in the history"])
def test_an_interrupted_migration_loses_nothing(make_box, release, way):
    for nth in itertools.count(1):
        old = OldStore(make_box(), release)
        env = {"SCRATCHFS_LINGER": "0", "ASAN_OPTIONS": "detect_leaks=0"}
        if way == "in the layer":
            result = old.box.run(":", env=env | {"SCRATCHFS_FAULT": f"{nth}:0:store."}, status=None)
        else:
            result = old.box.exec([*killing(RENAMES, nth), SCRATCHFS, "history"], env=env,
                                  status=None)
        old.await_the_end()
        old.assert_is_whole()
        settle(old.box)
        if result.returncode == 0:
            break
    assert nth > 2


@pytest.mark.parametrize("command", ["commit", "undo"])
def test_what_the_release_left_half_done_is_ended(make_box, release, command):
    for nth in itertools.count(1):
        old = OldStore(make_box(), release)
        box = old.box
        result = box.exec([*killing(RENAMES, nth), release, command, "-s", "s"], status=None)
        old.await_the_end()
        assert box.inside(LIST_FILES) == old.files["s"]
        done = old.files["s"] if command == "commit" else old.original
        assert old.host_files() in (old.committed, done)
        assert not [path for path in snapshot(box.workspace) if "scratchfs" in path]
        assert_store_is_clean(box)
        if old.host_files() != old.original:
            box.cli("undo", "-s", "s")
            assert old.host_files() in (old.committed, old.original)
        assert box.inside(LIST_FILES) == old.files["s"]
        settle(box)
        if result.returncode == 0:
            break
    assert nth > 2
