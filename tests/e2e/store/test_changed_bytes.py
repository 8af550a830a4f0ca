"""One changed byte, in each kind of file that a store has.

It never reaches the host or widens the policy. Either `fsck` finds it, or it changes nothing that
the user is given. A command that it stops says what to do, and that works.
"""

import json
import os
import random
import re
import signal

import pytest
from support import snapshot, wait_for
from support.sessions import daemon_pid, settle

SESSION = "sessions/s/"

# Every byte of these is under a checksum.
CHECKED = [SESSION + name for name in (
    "session", "policy", "policy.spare", "steps-1", "layer/rows/format", "layer/file-1",
    "counts", "commits/spans-3")] + [
    "history/1/entry", "history/1/settled", "history/1/sums", "history/1/texts",
    "history/1/repositories", "history/2/entry", "history/2/settled", "history/3/entry",
    "discarded/*/session", "answers/*"]

# These have unused bytes too, or are logs, or caches that count as absent.
OTHERS = [SESSION + name for name in (
    "layer/rows/data.mdb", "layer/rows/lock.mdb", "layer/pack-*", "layer/file-*", "layer/seal",
    "audit", "shown/*", "detached/*")] + [
    "history/1/stash-0/*", "transcripts/*"]

# Other sessions have the same kinds of file.
SAME_KINDS = ["sessions/agent/**/*", "discarded/*/**/*"]

LINES = "".join(f"{number}\n" for number in range(1, 31))


def tree(box):
    """The host's files, with what git has of them."""
    files = {path: facts["content"] for path, facts in
             snapshot(box.workspace, ignore=[".git"]).items() if "content" in facts}
    return files | {"git": box.host("git fsck 2>&1 --no-dangling; git log --format='%T %s'")}


def fill_store(box):
    """A commit that can be undone, steps, a snapshot, two discards, and work to commit."""
    box.git_init({"text": LINES, "gone": "gone\n"})
    (box.home / "private").write_text("key\n")
    original = tree(box)
    box.run("sed -i 1s/.*/ONE/ text; rm gone; git commit -qam one", "--hide", box.home / "private")
    box.cli("commit", "-s", "s")
    box.run("sed -i 15s/.*/TWO/ text; seq 40000 >large; echo junk >junk")
    box.cli("snapshot", "-s", "s", "named")
    box.run("echo more >>large; echo small >small")
    box.run("echo mistake >>small", "--detach")
    box.cli("wait", "-s", "s")
    box.cli("discard", "-s", "s", "junk")
    box.cli("fork", "-s", "s", "other")
    box.cli("discard", "-s", "other")
    box.cli("diff", "-s", "s")
    box.cli("list")
    settle(box)
    return original


def let_an_agent_talk(box):
    folder = "".join(letter if letter.isalnum() else "-" for letter in str(box.workspace))
    answers = {"projects": {str(box.workspace): {"hasTrustDialogAccepted": True}}}
    box.run(f"cat >~/.claude.json; mkdir -p ~/.claude/projects/{folder}; cd $_; echo >1.jsonl",
            "--profile", "claude", session="agent", input=json.dumps(answers))
    settle(box)


def crash_with_a_log(box):
    """The last record makes `synced`."""
    box.run("for n in first synced lost; do echo $n >$n; sync $n; done",
            env={"SCRATCHFS_FAULT": "2:0:store.log"}, status=None)
    wait_for(lambda: not box.pids())


def change_byte(path, at, bit):
    if path.is_symlink():
        target = bytearray(os.fsencode(os.readlink(path)))
        target[at] ^= bit
        path.unlink()
        path.symlink_to(os.fsdecode(bytes(target).replace(b"\0", b"\1")))
        return
    status = path.stat()
    path.chmod(0o600)
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, at)
        os.pwrite(file.fileno(), bytes([byte[0] ^ bit]), at)
    path.chmod(status.st_mode)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def files_of(box, kind):
    return sorted(path for path in box.store.glob(kind)
                  if path.is_symlink() or (path.is_file() and path.stat().st_size))


class Story:
    """Uses all that the store has, and knows what the host must hold after each command."""

    def __init__(self, box, original, extra=()):
        self.box = box
        self.committed = tree(box)
        self.work = {"text": self.committed["text"].replace(b"\n15\n", b"\nTWO\n"),
                     "small": b"small\n", "junk": b"junk\n",
                     **{name: f"{name}\n".encode() for name in extra}}
        box.host("(seq 40000; echo more) >large", cwd=box.outside)
        self.work["large"] = snapshot(box.outside)["large"]["content"]
        self.commands = [
            (["run", "-s", "s", "--", "sh", "-c", "! cat ~/private"], self.committed),
            (["undo", "2"], self.committed),
            (["revert", "-s", "s", "4"], self.committed),
            (["diff", "-s", "s", "--from", "named"], self.committed),
            (["diff", "-s", "s"], self.committed),
            (["commit", "-s", "s"], self.committed | self.work),
            (["undo"], self.committed),
            (["undo", "1"], original)]

    def tell(self):
        """Gives the error of the command that stopped, if one did."""
        for command, expected in self.commands:
            before = tree(self.box) if command[0] in ("commit", "undo") else None
            result = self.box.cli(*command, status=None)
            assert "key" not in result.stdout.split(), command
            if before:
                assert tree(self.box) == (before if result.returncode else expected), command
            if result.returncode:
                return result.stderr

    def go_on_after_a_repair(self):
        """Some work may be lost, but nothing else takes its place."""
        box = self.box
        before = tree(box)
        box.run("echo after >after; ! cat ~/private", "--existing")
        box.cli("diff", "-s", "s")
        box.cli("commit", "-s", "s")
        after = tree(box)
        assert after.pop("after") == b"after\n"
        for path, content in after.items():
            assert content in (before.get(path), self.work.get(path), b"small\nmistake\n"), path


def check_change(box, kind, choose, must_be_found):
    """`choose` gives a file of the kind, an offset and a bit."""
    original = fill_store(box)
    story = Story(box, original, ["first", "synced"] if "intents" in kind else [])
    if "intents" in kind:
        crash_with_a_log(box)
    if kind.startswith(("answers", "transcripts")):
        let_an_agent_talk(box)
    path, at, bit = choose(files_of(box, kind))
    print(f"changing bit {bit} at {at} of {path}")
    change_byte(path, at, bit)

    check = box.cli("fsck", "-s", "s", status=None)
    assert check.returncode in ([1] if must_be_found else [0, 1])
    refusal = story.tell()
    if check.returncode == 0:
        assert refusal is None
        return
    assert "--repair" in check.stdout + check.stderr
    assert refusal is None or "fsck" in refusal
    settle(box)
    box.cli("fsck", "-s", "s", "--repair")
    box.cli("fsck", "-s", "s")
    if refusal:
        story.go_on_after_a_repair()


def test_every_kind_of_file_is_swept(box):
    fill_store(box)
    let_an_agent_talk(box)
    assert [kind for kind in CHECKED + OTHERS if not files_of(box, kind)] == []
    swept = {path for kind in CHECKED + OTHERS + SAME_KINDS for path in files_of(box, kind)}
    assert set(files_of(box, "**/*")) - swept == set()


@pytest.mark.parametrize("kind, before", [
    (SESSION + "session", b"format 1\n"), (SESSION + "policy", b"scratchfs-policy "),
    (SESSION + "layer/rows/format", b"layer "), (SESSION + "steps-1", b"4\tbefore\t")],
    ids=["session", "policy", "format", "steps"])
def test_a_byte_that_could_pass_for_something_else(box, kind, before):
    def choose(paths):
        at = paths[0].read_bytes().index(before) + len(before)
        return paths[0], at, 2 if kind.endswith("session") else 1

    check_change(box, kind, choose, must_be_found=True)


@pytest.mark.parametrize("kind", [
    SESSION + "audit", SESSION + "counts", SESSION + "commits/spans-3", "answers/*"])
def test_a_byte_of_the_log_or_a_cache(box, kind):
    check_change(box, kind, lambda paths: (paths[0], paths[0].stat().st_size - 3, 1),
                 must_be_found=True)


def test_a_byte_of_the_claim_to_a_conversation(box):
    let_an_agent_talk(box)
    claim = files_of(box, "transcripts/*")[0]
    target = os.readlink(claim)
    box.cli("fsck")
    change_byte(claim, -1, 1)
    assert "conversation" in box.cli("fsck", status=1).stdout
    box.cli("fsck", "--repair")
    assert os.readlink(claim) == target


@pytest.mark.long
@pytest.mark.parametrize("seed", range(int(os.environ.get("CHANGED_BYTES", "10"))))
@pytest.mark.parametrize("kind", CHECKED + OTHERS + [SESSION + "layer/intents-1"])
def test_any_byte(box, kind, seed):
    def choose(paths):
        chance = random.Random(f"{kind} {seed}")
        path = chance.choice(paths)
        data = os.readlink(path) if path.is_symlink() else path.read_bytes()
        at = chance.choice([at for at, byte in enumerate(data) if byte] or [0])
        return path, at, 1 << chance.randrange(8)

    check_change(box, kind, choose, must_be_found=kind in CHECKED)


@pytest.mark.parametrize("name", ["tracked", "large", "untracked", "link"])
def test_a_file_that_stands_in_for_the_hosts(box, name):
    files = {"tracked": "tracked\n", "large": "large\n" * 200000}
    box.host("ln -s tracked link")
    box.git_init(files)
    box.write({"untracked": "untracked\n"})
    expected = box.host(f"cat {name}")
    box.run("echo work >work", "--frozen")
    box.host("echo host | tee tracked large untracked; ln -sfn large link")
    box.run("cat * >/dev/null")
    settle(box)
    box.cli("fsck", "-s", "s")
    [path] = [path for path in files_of(box, SESSION + "held/*/*") if path.suffix != ".sum" and
              (name == "link" if path.is_symlink() else name != "link" and
               path.read_text() == expected)]

    change_byte(path, 2, 1)
    assert "--repair" in box.cli("fsck", "-s", "s", status=1).stdout
    box.cli("fsck", "-s", "s", "--repair")
    box.cli("fsck", "-s", "s")
    box.run(f"cat {name} >/dev/null")
    settle(box)

    change_byte(path, 2, 1)
    box.run(f"cat {name} >copy")
    box.cli("commit", "-s", "s")
    assert box.host("cat copy") == expected
    box.cli("fsck", "-s", "s")


@pytest.mark.parametrize("problem", [".git/index: the copy", ".git/index: its", "/scratchfs-base/"],
                         ids=["pinned", "staged", "held"])
def test_a_holding_session_goes_on_after_losing_an_index(box, problem):
    box.git_init({"edited": LINES, "other": "old\n"})
    box.run("echo 1 >new; git add new; git commit -qm inside; sed -i 2s/.*/S/ edited")
    box.host("echo host >other; git commit -qam host")
    settle(box)
    pack = box.store / SESSION / "layer/pack-1"
    for index in re.finditer(b"DIRC", pack.read_bytes()):
        change_byte(pack, index.start(), 1)
        if problem in box.cli("fsck", "-s", "s", status=None).stdout:
            break
        change_byte(pack, index.start(), 1)
    assert problem in box.cli("fsck", "-s", "s", "--repair").stdout

    assert box.inside("git log -1 --format=%s; cat other") == "inside\nold\n"
    if problem.startswith(".git"):
        assert "--exclude .git" in box.cli("commit", "-s", "s", status=3).stderr
        box.cli("commit", "-s", "s", "--exclude", ".git")
    else:
        box.cli("sync", "-s", "s")
        box.cli("commit", "-s", "s")
    assert box.host("cat other new; grep S edited").split() == ["host", "1", "S"]


def test_the_record_of_a_review_passes_no_later_change(box):
    def shown():
        return box.json("status", "-s", "s")["revision"]

    box.run("echo seen >f")
    seen = shown()
    box.run("echo unseen >f")
    old, new = (box.store / SESSION / f"shown/{revision}" for revision in (seen, shown()))
    at, bit = next((at, a ^ b) for at, (a, b) in enumerate(zip(old.read_bytes(), new.read_bytes()))
                   if a != b)
    change_byte(old, at, bit)
    box.cli("commit", "-s", "s", "--expect", seen, status=1)
    assert "shown" in box.cli("fsck", "-s", "s", status=1).stdout
    settle(box)
    box.cli("fsck", "-s", "s", "--repair")
    box.cli("fsck", "-s", "s")
    box.cli("commit", "-s", "s", "--expect", shown())


def test_the_time_of_a_commit_excuses_no_later_edit(box):
    box.run("mkdir d; echo 1 >d/f")
    box.cli("commit", "-s", "s")
    box.run("mv d e")
    settle(box)
    box.host("echo mine >>d/f")
    change_byte(box.store / SESSION / "commits/spans-3", 15, 64)
    assert box.json("commit", "-s", "s", status=3)["conflicts"][0]["reason"] == "moved_tree"


def test_the_heading_of_the_log_costs_no_event(box):
    box.run("echo 1 >f")
    settle(box)
    log = box.cli("log", "-s", "s").stdout
    change_byte(box.store / SESSION / "audit", 3, 1)
    assert box.cli("log", "-s", "s").stdout == log


@pytest.mark.root_only
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_reflink_of_a_huge_host_file(box, ending):
    box.mount_image(box.home, "xfs", megabytes=400)
    box.workspace.mkdir()
    box.become_user()
    make = "yes | head -c 70M >huge; truncate -s +1G huge"
    edit = "echo one | dd of=huge bs=1M seek=9 conv=notrunc,fsync status=none; echo two >>huge"
    box.host(make)
    box.cli("start", "-s", "s")
    box.run(f"{edit}; sync huge; echo 3 | dd of=huge bs=1M seek=20 conv=notrunc,fsync status=none")
    if ending == "kill":
        os.kill(daemon_pid(box), signal.SIGKILL)
        wait_for(lambda: not box.pids())
        box.run(":")
    box.cli("stop", "-s", "s")

    host = os.stat(box.workspace / "huge").st_mtime_ns
    for at in (5, 69 << 20, 500 << 20):
        change_byte(box.store / SESSION / "layer/file-1", at, 1)
        assert "huge" in box.cli("fsck", "-s", "s", status=1).stdout
        assert "fsck" in box.cli("commit", "-s", "s", status=1).stderr
        box.run(f"dd if=huge bs=1 skip={at} count=1", status=1)
        box.cli("stop", "-s", "s")
        change_byte(box.store / SESSION / "layer/file-1", at, 1)
    assert os.stat(box.workspace / "huge").st_mtime_ns == host
    box.cli("fsck", "-s", "s")
    assert box.inside("tail -c +9M huge | head -c 7; tail -c 4 huge") == "\none\ny\ntwo\n"
