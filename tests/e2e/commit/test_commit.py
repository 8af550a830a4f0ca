"""What a commit leaves on the host, and what undo takes back."""

import os
import random
import re
import shutil
import signal
import time

import pytest

from support import SCRATCHFS, assert_same_tree, is_stopped, snapshot, wait_for
from support.terminal import Terminal

# name: (what the host has, what the session does)
WORK = {
    "every_type": (
        "mkdir gone d; echo 1 >gone/x; echo 2 >d/x; echo 3 >f; echo 4 >g; ln -s f l; mkfifo p",
        "rm -r gone d f g l; echo z >d; ln -s d f; mkdir -p g/empty; mkfifo l; chmod 600 p;"
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"sock\")'"),
    "swaps": (
        "mkdir a b; echo 1 >a/x; echo 2 >b/x; echo 3 >f; echo 4 >g",
        "mv a t; mv b a; mv t b; mv f t; mv g f; mv t g; echo more >>a/x"),
    "nested_renames": (
        "mkdir -p a/b/c keep; echo 1 >a/b/c/f; echo 2 >a/g; echo 3 >a/b/h; echo 4 >keep/k",
        "mv a/b top; mv a top/c/a; mkdir -p a/new; mv top/h a/new; rm top/c/f; mv keep a/new"),
    "remade": (
        "mkdir -p t/u; echo same >t/same; echo old >t/u/f; echo x >t/u/gone",
        "rm -r t; mkdir -p t/u; echo same >t/same; echo new >t/u/f; echo y >t/u/added"),
    "read_only_directories": (
        "mkdir m gone moved to; echo 1 | tee m/f gone/f moved/f; chmod 555 m gone moved",
        "echo 2 >m/f; chmod u+w gone moved; rm -r gone; mv moved to; chmod u-w to/moved;"
        "mkdir -p new/in; echo 3 >new/in/f; chmod 444 new/in/f; chmod 555 new/in new"),
    "hard_links": (
        "echo 1 >a; ln a b; echo 2 >c; echo 3 >d",
        "cat b; echo more >>a; ln c c2; echo 4 >n; mkdir e; ln n e/n2; ln d d2; mv d d3"),
    "removed_links": (
        "echo 1 >a; ln a b; ln a c; echo 2 >d; mkdir e; ln d e/d",
        "rm b c; rm d; echo 3 >d"),
    "backup": ("echo 1 >a", "mv a b; cp b a; ln b c"),
    "odd_names": (
        "echo 1 >$'a\\nb'", "mv $'a\\nb' $'\\377'; echo 2 >./-rf; mkdir $(printf %0255d 1)"),
}


def inodes(top):
    return {path: path.lstat()[1:2] + (path.lstat().st_mtime_ns,)
            for path in top.rglob("*") if path.is_file()}


def native_result(box, before, work):
    twin = box.outside / "twin"
    twin.mkdir()
    box.host(f"{before}; {work}", cwd=twin)
    return snapshot(twin)


@pytest.mark.parametrize("name", WORK)
def test_commit_equals_native_work_and_undo_takes_it_back(box, name):
    before, work = WORK[name]
    box.host(before)
    original, files = snapshot(box.workspace), inodes(box.workspace)
    box.run(work)
    changes = box.changes()

    box.cli("commit")
    assert_same_tree(box.workspace, native_result(box, before, work))
    assert box.changes() == {}

    box.cli("undo")
    assert_same_tree(box.workspace, original)
    assert inodes(box.workspace) == files
    assert box.changes() == changes

    box.cli("commit")
    assert_same_tree(box.workspace, box.outside / "twin")


def test_holes_and_xattrs_are_kept(box):
    box.host("echo 1 >f; setfattr -n user.host -v h f; setfattr -n user.gone -v g f; mkdir d")
    box.run("echo 2 >f; setfattr -x user.gone f; setfattr -n user.d -v d d;"
            "truncate -s 16M big; echo end >>big; mkdir n; setfattr -n user.n -v n big n;"
            "chmod 444 big")
    box.cli("commit")

    def xattrs(name):
        return {key: os.getxattr(box.workspace / name, key)
                for key in os.listxattr(box.workspace / name)}

    assert [xattrs(name) for name in ("f", "d", "big", "n")] == [
        {"user.host": b"h"}, {"user.d": b"d"}, {"user.n": b"n"}, {"user.n": b"n"}]
    big = (box.workspace / "big").stat()
    assert big.st_size == (16 << 20) + 4 and big.st_blocks < 1000
    box.cli("undo")
    assert (xattrs("f"), xattrs("d")) == ({"user.host": b"h", "user.gone": b"g"}, {})


@pytest.mark.parametrize("mark, look", [
    ("chattr +d f", "lsattr f"),
    pytest.param("setfattr -n security.label -v secret f", "getfattr -dm- f",
                 marks=pytest.mark.root_only)])
def test_a_replaced_file_keeps_what_the_session_could_not_see(box, mark, look):
    unmarked = box.host(f"echo 1 >f; {look}")
    marked = box.host(f"{mark}; {look}")
    box.run("sed -i s/1/2/ f")
    box.cli("commit")
    assert box.host(look) == marked != unmarked


def test_acls_arrive_as_native_work_leaves_them_and_go_back(box):
    before = ("mkdir shared plain; touch edited masked stripped granted saved;"
              "setfacl -m u:$UID:rw edited masked stripped saved; setfacl -dm u:$UID:rwx shared")
    work = ("echo 1 >>edited; chmod 600 masked; setfacl -b stripped; setfacl -m u:$UID:r granted;"
            "touch new; mv new saved; mkdir shared/d; touch shared/f shared/d/f bare;"
            "mv bare shared; setfacl -dm u:$UID:r plain; touch plain/f; setfacl -k shared")
    listing = "find . -mindepth 1 | sort | xargs getfacl"
    box.host(f"{before}; {work}", cwd=box.outside)
    original = box.host(f"{before}; {listing}")

    box.run(work)
    box.cli("commit")
    assert box.host(listing) == box.host(listing, cwd=box.outside)
    assert box.changes() == {}
    box.cli("undo")
    assert box.host(listing) == original


def test_a_tree_deeper_than_path_max(box):
    descend = "for i in $(seq 25); do n=$(printf %0200d $i); mkdir -p $n; cd $n; done;"
    box.host(descend + "echo old >f; echo x >gone")
    box.run(descend + "echo new >f; rm gone;" + descend + "echo deep >g")
    box.cli("commit")
    assert box.host(descend + "cat f; ls gone || :;" + descend + "cat g") == "new\ndeep\n"
    box.cli("undo")
    assert box.host(descend + "cat *") == "old\nx\n"


def test_make_rebuilds_what_the_host_built_meanwhile_and_nothing_else(box):
    box.write({"Makefile": "%.o: %.c\n\tcp $< $@\n", "a.c": "old", "b.c": "old"})
    box.run("echo new >a.c; echo new >b.c; make b.o")
    box.host("make a.o")
    box.cli("commit")
    box.host("make -q b.o && ! make -q a.o")


def test_make_notices_a_file_that_was_moved_over_a_source(box):
    box.write({"Makefile": "%.o: %.c\n\tcp $< $@\n", "a.c": "old", "variant": "new"})
    box.run("mv variant a.c")
    box.host("make a.o")
    box.cli("commit")
    assert box.host("make -s a.o; cat a.o") == "new"


def test_a_new_file_that_was_dated_back_keeps_its_time(box):
    box.write({"edited": "old"})
    box.run("echo new | tee edited added; touch -d @1000 edited added")
    box.cli("commit")
    assert (box.workspace / "added").stat().st_mtime == 1000
    assert (box.workspace / "edited").stat().st_mtime > 1000


@pytest.mark.root_only
def test_owners_are_kept_or_the_commit_refuses(box):
    box.host("echo 1 | tee mine theirs; mkdir shared locked; echo 1 >locked/f")
    box.become_user()
    os.chown(box.workspace / "theirs", 4242, 4242)
    os.chown(box.workspace / "locked", 0, 0)
    box.run("echo 2 | tee mine theirs locked/f")
    untouched = snapshot(box.workspace, exact=True)

    assert "owner" in box.cli("commit", "mine", "theirs", status=3).stderr
    assert "Permission denied" in box.cli("commit", "mine", "locked", status=1).stderr
    assert_same_tree(box.workspace, untouched, exact=True)
    box.cli("commit", "mine", "theirs", "--on-conflict", "session")
    assert box.host("cat mine theirs") == "2\n2\n"


@pytest.mark.root_only
def test_root_keeps_the_owner_and_inherits_the_group(box):
    box.host("echo 1 >f; chown 42:43 f; mkdir g; chgrp 44 g; chmod g+s g")
    box.run("echo 2 >f; mkdir g/d; touch g/d/n")
    box.cli("commit")
    assert box.host("stat -c %u:%g f g/d g/d/n; stat -c %a g/d").split() == [
        "42:43", "0:44", "0:44", "2755"]


def test_a_directory_that_the_user_locked_since_stops_the_commit(box):
    box.write({"d/f": "1", "g": "1"})
    box.run("echo 2 | tee d/f g")
    box.host("chmod 555 d")
    if os.geteuid() != 0:
        assert "cannot write" in box.cli("commit", status=1).stderr
        assert box.host("cat d/f g; chmod 755 d") == "11"
    box.cli("commit")


@pytest.mark.root_only
def test_across_filesystems_nothing_stays_in_the_project(box):
    before, work = ("; ".join(part) for part in zip(WORK["hard_links"], WORK["remade"]))
    box.mount_tmpfs(box.workspace / "far")
    box.become_user()
    box.host(f"echo 1 >near; cd far; {before}")
    original = snapshot(box.workspace)
    box.run(f"mv near far; cd far; {work}")
    changes = box.changes()

    box.cli("commit")
    assert not list(box.top.rglob(".scratchfs-stage-*"))
    assert box.host("cat far/near far/b far/t/u/f; ls") == "1\n1\nmore\nnew\nfar\n"
    box.cli("undo")
    assert_same_tree(box.workspace, original)
    assert box.changes() == changes
    box.cli("commit")


@pytest.mark.root_only
def test_a_full_disk_stops_the_commit_with_nothing_lost(box):
    box.mount_tmpfs(box.workspace / "far", size="2m")
    box.host("echo 1 >near; head -c 1500k /dev/zero >far/filler")
    box.run("echo 2 >near; yes | head -c 1M >far/big")
    original = snapshot(box.workspace)

    assert "No space left" in box.cli("commit", status=1).stderr
    assert_same_tree(box.workspace, original)
    box.host("rm far/filler")
    box.cli("commit")
    assert (box.workspace / "far/big").stat().st_size == 1 << 20


@pytest.mark.parametrize("point, outcome, text", [
    ("2:0:commit.stage", "rolled back", "old"),
    ("3:0:commit.publish", "rolled back", "old"),
    ("1:0:commit.settle", "finished", "new\n"),
])
def test_any_later_command_ends_an_interrupted_commit(box, point, outcome, text):
    box.write({"a": "old", "b": "old", "0": "bye"})
    box.run("true", session="other")
    box.run("echo new | tee a b; mv 0 1")
    box.cli("commit", "-s", "s", env={"SCRATCHFS_FAULT": point}, status=-9)

    assert f"{outcome} an interrupted commit" in box.cli("status", "-s", "other").stderr
    assert box.host("cat a b") == text * 2
    box.cli("commit", "-s", "s")
    assert box.host("cat a b 1") == "new\nnew\nbye"


@pytest.mark.parametrize("command", ["commit", "undo"])
def test_fsck_gives_up_a_commit_whose_journal_is_damaged(box, command):
    box.write({"a": "old a", "b": "old b", "c": "old c"})
    box.run("echo new | tee a b c")
    if command == "undo":
        box.cli("commit")
    box.cli(command, env={"SCRATCHFS_FAULT": "3:0:commit.publish"}, status=-9)
    [journal] = (path for path in box.store.glob("commits/*/*")
                 if path.name in ("sealed", "detached"))
    journal.write_bytes(journal.read_bytes()[:-1])
    half = box.host("cat a b c")
    assert "old" in half and "new" in half

    refusal = box.cli("status", status=1).stderr
    assert "session 's'" in refusal and "fsck --repair" in refusal
    box.cli("stop")
    assert "--repair" in box.cli("fsck", status=1).stderr
    kept = box.json("fsck", "--repair")["kept"]
    assert box.host("cat a b c") == half
    assert sorted(box.host(f"grep -rho 'old .' . {kept}").splitlines()) == [
        "old a", "old b", "old c"]
    assert "kept" not in box.json("fsck", "--repair")

    box.run("echo later >d")
    box.cli("commit", "d")
    box.cli("gc", "--older-than", "0")
    assert box.host(f"cat d; test -d {kept}") == "later\n"


def test_commits_take_turns(box):
    box.write({"f": "".join(f"{line}\n" for line in range(40))})
    for line in (1, 11, 21, 31):
        box.run(f"sed -i {line}s/$/x/ f", session=f"s{line}")
    commits = [box.spawn("commit", "-s", f"s{line}") for line in (1, 11, 21, 31)]
    assert [commit.wait(60) for commit in commits] == [0] * 4
    assert box.host("grep x f").split() == ["0x", "10x", "20x", "30x"]


@pytest.mark.parametrize("edit", [
    "echo mine >>f", "touch -r f ../t; echo NEW >f; touch -r ../t f", "chmod 600 f", "rm f",
    "echo mine >new/extra", "echo mine >gone",
])
def test_undo_refuses_paths_edited_since(box, edit):
    box.write({"f": "old", "gone": "bye"})
    box.run("echo new >f; rm gone; mkdir new")
    box.cli("commit")
    box.host(edit)
    edited = snapshot(box.workspace, exact=True)

    assert len(box.json("undo", status=3)["conflicts"]) == 1
    assert_same_tree(box.workspace, edited, exact=True)


def test_undo_goes_on_once_edited_files_are_out_of_the_way(box):
    box.write({"f": "old", "out/kept.o": "old", "mode": "old", "d/x": "old"})
    before = snapshot(box.workspace)
    box.run("rm -r d; mkdir -p cache/sub; chmod +x mode;"
            "echo new | tee f d out/kept.o out/new.o cache/sub/c; chmod 555 cache/sub")
    changes = box.changes()
    box.cli("commit")
    box.host("echo mine >>f")
    assert "--allow-missing" in box.cli("undo", status=3).stderr
    box.cli("undo", "--allow-missing", status=3)

    box.host("mv f ../mine; chmod u+w cache/sub; rm -r cache d out/*")
    box.cli("undo", status=3)
    box.cli("undo", "--allow-missing")
    assert_same_tree(box.workspace, before)
    assert box.changes() == changes
    box.cli("commit")
    assert box.host("cat ../mine f d out/* cache/sub/c") == "new\nmine\n" + "new\n" * 5


@pytest.mark.parametrize("away, back", [
    ("mv renamed ..", "mv ../renamed ."),
    ("rm -r d", "mkdir d"),
    ("mv .git/COMMIT_EDITMSG ..", "mv ../COMMIT_EDITMSG .git"),
])
def test_undo_cannot_do_without_some_paths(box, away, back):
    box.git_init({"f": "old", "d/x": "old"})
    box.run("mv f renamed; echo new >d/x; git commit -qam new")
    box.cli("commit")
    box.host(away)
    assert len(box.json("undo", "--allow-missing", status=3)["conflicts"]) == 1

    box.host(back)
    box.cli("undo", "--allow-missing")
    assert box.host("git status --short; cat f d/x") == "oldold"


def test_an_edit_under_a_directory_that_was_moved_goes_back_with_it(box):
    box.write({"d/sub/f": "old", "d/sub/g": "old"})
    box.run("mv d e; echo new >e/sub/g")
    box.cli("commit")
    box.host("echo mine >>e/sub/f")
    box.cli("undo")
    assert box.host("ls; cat d/sub/*") == "d\noldmine\nold"


def test_undo_passes_over_other_edits_and_a_refreshed_index(box):
    box.git_init({"f": "old", "other": "1"})
    box.run("echo new >f; git commit -qam new")
    box.cli("commit")
    box.host("echo 2 >other; cp f t; mv t f; git status")

    box.cli("undo")
    assert box.host("git fsck --no-dangling; git status --short; git log --format=%s") == (
        " M other\nstart\n")
    assert "no commit to undo" in box.cli("undo", status=1).stderr
    assert "kept for seven days" in box.cli("undo", "-s", "s", status=1).stderr


def test_undo_refuses_once_the_repository_has_moved_on(box):
    box.git_init({"f": "old"})
    box.run("echo new >f; git commit -qam new")
    box.cli("commit")
    box.host("git branch keeps-it")
    box.cli("undo", status=3)
    box.host("git fsck")


def test_parts_are_committed_one_after_another(box):
    box.git_init({".gitignore": "out/\n", "a": "1", "b.log": "1"})
    box.run(f"echo 2 | tee a b.log {box.outside}/o; mkdir -p d/e out; touch d/e/x d/y out/z")
    untouched = snapshot(box.workspace, exact=True)

    assert box.cli("commit", "-n", "d/e/x").stdout.split() == [
        "added", "d/", "added", "d/e/", "added", "d/e/x"]
    assert_same_tree(box.workspace, untouched, exact=True)
    box.cli("commit", "d/e/x")
    box.cli("commit", "--skip-ignored", "--exclude", "*.log")
    assert sorted(box.changes()) == [f"{box.outside}/o", "b.log", "out", "out/z"]

    report = box.json("commit")
    assert report["committed"] and len(report["changes"]) == 3
    assert not (box.outside / "o").exists()
    box.cli("commit", "--outside")
    assert (box.outside / "o").exists()
    assert "nothing to commit" in box.cli("commit").stderr


def test_a_part_of_a_directory_that_was_made_again(box):
    box.write({"d/a": "1", "d/b": "1", "d/gone": "1"})
    box.run("rm -r d; mkdir d; echo 2 | tee d/a d/b")
    box.cli("commit", "d/a")
    assert box.host("cat d/*") == "2\n11"
    assert box.changes() == {"d/b": "modified", "d/gone": "deleted"}
    box.cli("commit")
    assert box.host("cat d/*") == "2\n2\n"


def test_a_running_session_commits_only_what_was_shown_and_goes_on(box):
    command = box.spawn("run", "-q", "-s", "s", "--", "bash", "-c",
                        "exec 3>log; while read l; do echo $l >&3; echo ok; done")

    def say(line):
        print(line, file=command.stdin, flush=True)
        assert command.stdout.readline() == "ok\n"

    say("one")
    assert box.json("commit", status=1)["error"]["code"] == "unreviewed"
    revision = box.json("status")["revision"]
    say("two")
    box.cli("commit", status=1)
    box.cli("commit", "--expect", revision, status=1)
    box.cli("commit", "--latest")
    say("three")
    assert box.host("cat log") == "one\ntwo\n"
    assert box.changes() == {"log": "modified"}
    box.cli("commit")
    assert box.host("cat log") == "one\ntwo\nthree\n"


def test_a_process_left_in_the_background_counts_as_a_running_command(box):
    box.cli("start", "-s", "s")
    box.run("echo 1 >idle")
    box.cli("commit")

    box.run("echo 1 >busy; sleep 1000 <&- >&- 2>&- &")
    assert box.json("commit", status=1)["error"]["code"] == "unreviewed"
    box.cli("status")
    box.cli("commit")


HOOK = "echo true >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; echo 1 >f"


@pytest.mark.parametrize("consent", [["--allow-risky"], [".git/hooks/pre-commit", "f"]])
def test_risky_changes_need_consent(box, consent):
    box.git_init()
    box.run(HOOK)
    assert ".git/hooks/pre-commit" in box.cli("commit", status=1).stderr
    assert box.json("commit", ".git", "f", status=1)["error"]["code"] == "risky"
    assert not (box.workspace / "f").exists()
    box.cli("commit", *consent)
    assert (box.workspace / ".git/hooks/pre-commit").exists()


def test_risky_changes_are_asked_about_on_a_terminal(box):
    box.git_init()
    box.run(HOOK)
    for answer, status in (("\n", 1), ("y\n", 0)):
        terminal = Terminal(box, ["sh", "-c", "read line; exec scratchfs commit"])
        terminal.type("start\ny\n")  # what is typed ahead answers no question
        terminal.expect(r"pre-commit(.|\n)*\[y/N\]")
        terminal.type(answer)
        assert terminal.wait() == status
        assert (box.workspace / "f").exists() == (status == 0)


def test_a_slow_commit_shows_a_bar_and_ctrl_c_rolls_it_back(box):
    box.git_init({"f": "old"})
    box.run("echo new >f; git commit -qam new")
    terminal = Terminal(box, [SCRATCHFS, "commit"], env={"SCRATCHFS_FAULT": "2:-1:commit.publish"})
    wait_for(lambda: is_stopped(terminal.process.pid), "the commit to stop after its first step")
    assert list(box.workspace.rglob("*.lock"))
    stopped = time.monotonic()
    wait_for(lambda: time.monotonic() > stopped + 0.2, "the bar to be due")
    terminal.type("\x03")
    terminal.expect(r"\^C")  # the echo follows the signal
    terminal.process.send_signal(signal.SIGCONT)

    assert terminal.wait() == 1
    assert re.search(r"publishing \[#+-*\] \d+/\d+.*interrupted", terminal.unread)
    assert box.host("cat f; git status --short; find .git -name '*.lock'") == "old"


@pytest.mark.parametrize("flags", [["--on-conflict", "mine"], ["--expect", "-1"],
                                   ["--expect", "1", "--latest"], ["-p", "--json"]])
def test_bad_flags_are_usage_errors(box, flags):
    box.cli("commit", *flags, status=2)


def random_command(rng):
    def path():
        return "/".join(rng.choices("abc", k=rng.choice([1, 1, 2, 2, 3])))

    return rng.choice([
        f"echo {rng.random()} >{path()}", f"echo {rng.random()} >>{path()}", f"mkdir -p {path()}",
        f"mkdir -p {path()}", f"rm -r {path()}", f"mv -T {path()} {path()}",
        f"mv -T {path()} {path()}", f"mv -T {path()} {path()}", f"ln -sT nowhere/x {path()}",
        f"chmod {rng.choice([700, 755])} {path()}", f"touch -c {path()}"])


def check_random_work(box, seed):
    rng, twin = random.Random(seed), box.outside / "twin"
    listing = "find . -printf '%p %y %m\\n' -type f -exec cat {} + | sort"
    before, work = ("\n".join(f"{random_command(rng)} 2>/dev/null || :" for _ in range(count))
                    for count in (30, 25))
    shutil.rmtree(twin, ignore_errors=True)
    twin.mkdir()
    box.host(before)
    box.host(f"{before}\n{work}", cwd=twin)
    box.run(work)
    print(f"seed {seed}:", box.changes())

    changes = box.changes()
    if changes:
        box.cli("discard", rng.choice(sorted(changes)))
        assert len(box.changes()) < len(changes)
        box.cli("undiscard")
        assert box.changes() == changes

    for paths in ([rng.choice(sorted(box.changes()) or ["."])], []):
        original, changes = snapshot(box.workspace), box.changes()
        if not changes:
            break
        box.cli("commit", *paths)
        box.cli("undo")
        assert_same_tree(box.workspace, original)
        assert box.changes() == changes
        box.cli("commit", *paths)
        assert box.inside(listing) == box.host(listing, cwd=twin)
    assert_same_tree(box.workspace, twin)
    assert box.changes() == {}


@pytest.mark.parametrize("seed", range(3))
def test_random_work_commits_in_parts_and_undoes(box, seed):
    check_random_work(box, seed)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3, 100))
def test_much_random_work(box, seed):
    check_random_work(box, seed)
