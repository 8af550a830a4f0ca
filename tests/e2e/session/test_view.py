"""cat, mount, unmount and path."""

import os
import signal
from pathlib import Path

import pytest

from support import SCRATCHFS, wait_for
from support.sessions import daemon_pid, hold, release
from support.terminal import Terminal

either_state = pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])


@pytest.fixture
def view(box):
    """A directory to mount on, which is unmounted at the end."""
    yield box.top / "a view"
    box.cli("unmount", box.top / "a view", status=None)
    wait_for(lambda: not servers(box), "the mount's server to end")


def servers(box):
    def is_server(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text() == "scratchfs-view\n"
        except OSError:
            return False
    return list(filter(is_server, box.pids()))


def mount_options(directory):
    point = str(directory).replace(" ", r"\040")
    lines = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    return next((set(line[5].split(",")) for line in lines if line[4] == point), None)


def cat(box, *args, **options):
    return box.cli("cat", "-s", "s", *args, **options)


@either_state
def test_cat_shows_the_sessions_files_and_never_the_hosts_instead(box, running):
    box.write({"kept": "kept\n", "edited": "host\n", "gone": "host\n", "secret": "token\n"})
    (box.outside / "file").write_text("host\n")
    box.run(f"""echo session | tee edited {box.outside}/file; rm gone; mkfifo fifo
                ln -s {box.outside} out; ln -s gone dangling; ln -s secret leak; ln -s loop loop""",
            "--hide", "secret")
    if running:
        box.cli("start", "-s", "s")

    assert [cat(box, path).stdout for path in ("kept", "edited", "out/file")] == [
        "kept\n", "session\n", "session\n"]
    assert cat(box, "--offset", "3", "edited").stdout == "sion\n"
    cat(box, "--offset", "-1", "edited", status=2)
    for path, words in {"gone": "No such file", "dangling": "No such file", "loop": "Too many",
                        "fifo": "not a regular", "kept/x": "Not a directory",
                        "/proc/self/environ": "own /proc"}.items():
        done = cat(box, path, status=1)
        assert done.stdout == "" and words in done.stderr, path

    assert "refusal" not in box.cli("log", "-s", "s").stdout
    assert box.json("cat", "-s", "s", "leak", status=1)["error"]["code"] == "denied"
    assert [line for line in box.cli("log", "-s", "s").stdout.splitlines()
            if "refusal" in line and f"{box.workspace}/secret" in line]


def test_cat_is_exact_in_a_pipe_and_escaped_on_a_terminal(box):
    data = b"x" + "é".encode() * 600_000 + bytes(range(256))
    (box.workspace / "big").write_bytes(data)
    box.run(r"echo >>big; printf 'a\033]0;title\007b\n' >odd")

    # A reader that stalls does not keep the session from running.
    reader = box.spawn("cat", "-s", "s", "big", text=False)
    first = reader.stdout.read(1)
    box.run("true")
    assert first + reader.stdout.read() == data + b"\n" and reader.wait() == 0

    terminal = Terminal(box, [SCRATCHFS, "cat", "-s", "s", "odd"])
    assert terminal.wait() == 0
    assert "title" in terminal.unread and "\x1b" not in terminal.unread


def test_cat_does_not_join_two_files(box):
    box.run("head -c 3M /dev/zero >big")
    reader = box.spawn("cat", "-s", "s", "big")
    reader.stdout.read(1)
    box.run("yes | head -c 3M >new; mv new big")
    assert set(reader.stdout.read()) == {"\0"} and reader.wait() == 1
    assert "was replaced" in reader.stderr.read()


def test_looking_moves_no_base(box):
    """The session writes back what it read before the host's edit, which must not be lost."""
    box.write({"f": "one\n"})
    process = hold(box, "-s", "s", first="old=$(cat f)", then="echo $old two >f")
    box.write({"f": "the host's edit\n"})
    wait_for(lambda: cat(box, "f").stdout == "the host's edit\n")
    release(process)
    box.cli("commit", "-s", "s", status=3)


def test_a_mount_follows_the_session_and_holds_nothing(box, view):
    box.write({"host": "host\n", "gone": "", **{f"many/{n}": "" for n in range(600)}})
    box.run("echo one >log; rm gone")
    assert box.json("mount", "-s", "s", view)["root"] == str(box.workspace)
    assert sorted(os.listdir(view)) == ["host", "log", "many"]
    assert sorted(map(int, os.listdir(view / "many"))) == list(range(600))

    with open(view / "log") as log:
        assert log.read() == "one\n"
        process = hold(box, "-s", "s", first="echo two >>log", then="echo three >>log")
        assert log.read() == "two\n"
        release(process)
        box.cli("stop", "-s", "s")
        wait_for(lambda: box.pids() == servers(box), "the daemon to end")
        assert log.read() == "three\n"

    box.cli("start", "-s", "s")
    pid = daemon_pid(box)
    assert (view / "host").read_text() == "host\n"
    os.kill(pid, signal.SIGKILL)
    assert (view / "log").read_text() == "one\ntwo\nthree\n"

    # The commit replaces the file, so a read that spans it may get ESTALE.
    busy = box.popen(["sh", "-c", 'echo; while :; do cat "$0"; done >/dev/null 2>&1', view / "log"])
    busy.stdout.readline()
    box.cli("commit", "-s", "s")
    busy.kill()
    assert (view / "log").read_text() == box.host("cat log") == "one\ntwo\nthree\n"


def test_a_mount_gives_the_host_nothing_to_run_or_follow(box, view):
    box.git_init({"d/f": "inside\n", "secret": "token\n"})
    (box.outside / "f").write_text("host\n")
    box.run(f"""printf '#!/bin/sh\\n' >run; chmod 4755 run; mkfifo fifo; echo >HEAD
                git init -q --bare bare; mkdir d/.GIT; ln -s $PWD/d/f d/absolute; ln -s . here
                ln -s {box.outside}/f out; ln -s .. up; ln -s here/.. climb; ln -s .git/config git
                ln -s loop loop""", "--hide", "secret")
    box.cli("mount", "-s", "s", view)

    assert mount_options(view) >= {"ro", "noexec", "nosuid", "nodev"}
    assert sorted(os.listdir(view)) == ["HEAD", "bare", "d", "here", "run"]
    assert sorted(os.listdir(view / "d")) == ["absolute", "f"]
    for name in ("out", "up", "climb", "git", "loop", "fifo", ".git", "d/.GIT", "secret"):
        assert not os.path.lexists(view / name), name
    assert os.readlink(view / "d/absolute") == "f"
    assert (view / "here/d/absolute").read_text() == "inside\n"
    assert (view / "run").stat().st_mode & 0o7777 == 0o755
    assert "Permission denied" in box.exec(["env", view / "run"], status=126).stderr
    assert "Read-only" in box.exec(["touch", view / "new"], status=1).stderr

    assert box.inside("git -C bare rev-parse --git-dir") == ".\n"
    assert "not a git repository" in box.exec(["git", "-C", view / "bare", "rev-parse"],
                                              status=128).stderr


@either_state
def test_the_whole_root_does_not_contain_itself(box, view, running):
    box.run(f"echo session >{box.outside}/f; ln -s {box.outside}/f link; ln -s /proc/self proc")
    box.cli("mount", "-s", "s", "--outside", view)
    if running:
        box.cli("start", "-s", "s")

    def under(path):
        return view / path.relative_to("/")

    assert under(box.workspace / "link").read_text() == "session\n"
    assert os.listdir(under(box.workspace)) == ["link"]
    assert box.cli("path", "-s", "s", "link").stdout == f"{under(box.outside / 'f')}\n"
    assert not under(box.store).exists() and not (view / "proc").exists()
    assert box.exec(["ls", "-A", under(view)], timeout=20).stdout == ""
    assert box.inside(f"ls -A '{view}'") == ""


def test_no_other_session_sees_a_mount(box):
    """A grant is a bind, unless something beneath it is hidden: then the daemon routes it."""
    box.run("echo private >f")
    (box.outside / "plain").write_text("plain\n")
    mounted = box.outside / "a view"
    look = f"cat {box.outside}/plain; ls -A '{mounted}'; cat '{mounted}/f' || :"
    box.cli("start", "-s", "earlier", "--write", box.outside)
    box.cli("mount", "-s", "s", mounted)
    try:
        assert box.host(look) == "plain\nf\nprivate\n"
        for name, flags in {"earlier": [], "ungranted": [], "bound": ["--write", box.outside],
                            "routed": ["--write", box.outside, "--hide", box.outside / "x"],
                            "itself": ["--write", mounted]}.items():
            assert box.inside(look, *flags, session=name) == "plain\n", name
        peel = f"umount -l '{mounted}'; mount --bind {box.outside} /mnt; cat '{mounted}/f' /mnt/*/f"
        assert box.inside(f'unshare -Urm sh -c "{peel}; echo tried"', session="bound") == "tried\n"
        assert (mounted / "f").read_text() == "private\n"
    finally:
        box.cli("unmount", mounted)


def test_path_and_the_refusals_of_mount(box, view):
    box.run("echo >f", "--write", box.outside)
    assert "scratchfs mount DIR" in box.cli("path", "-s", "s", "f", status=1).stderr
    assert "not empty" in box.cli("mount", "-s", "s", box.home, status=1).stderr
    assert "can write to" in box.cli("mount", "-s", "s", box.outside / "v", status=1).stderr
    assert "no session of yours" in box.cli("unmount", "/proc", status=1).stderr

    box.cli("mount", "-s", "s", view)
    assert box.json("mount", "-s", "s", view, status=1)["error"]["code"] == "exists"
    assert box.json("path", "-s", "s", "new/file")["path"] == str(view / "new/file")
    assert "--outside" in box.cli("path", "-s", "s", "/etc", status=1).stderr
    box.cli("path", "-s", "s", ".git/config", status=1)
    box.run("true", session="other")
    box.cli("path", "-s", "other", "f", status=1)
    box.cli("unmount", "-s", "s", view)
    assert mount_options(view) is None


@pytest.mark.user_only
def test_a_mount_that_fails_says_what_it_needs(box):
    box.run("echo >f")
    (box.outside / "v").mkdir(mode=0o500)
    assert "fusermount3" in box.json("mount", "-s", "s", box.outside / "v",
                                     status=1)["error"]["hint"]


def test_a_stale_mount_gives_way_and_never_shows_a_successor(box, view):
    box.run("echo first >f")
    box.cli("mount", "-s", "s", view)
    os.kill(*servers(box), signal.SIGKILL)
    wait_for(lambda: not servers(box))
    box.cli("mount", "-s", "s", view)
    assert (view / "f").read_text() == "first\n"

    box.cli("discard", "-s", "s")
    box.run("echo second >f")
    assert not (view / "f").exists()
    box.cli("mount", "-s", "s", view)
    assert (view / "f").read_text() == "second\n"


def test_gc_clears_only_stale_mounts(box, view):
    def kinds(*flags):
        return [freed["kind"] for freed in box.json("gc", *flags)["freed"]]

    box.run("echo >f")
    box.cli("mount", "-s", "s", view)
    box.cli("gc")
    assert (view / "f").exists()

    box.cli("discard", "-s", "s")
    assert "mount" in kinds("-n") and mount_options(view)
    assert "mount" in kinds() and mount_options(view) is None


def test_a_mount_follows_a_restore_of_a_layer_in_memory(box, view):
    box.run("echo one >f", "--storage", "memory")
    box.cli("snapshot", "-s", "s", "first")
    box.cli("start", "-s", "s")
    box.cli("mount", "-s", "s", view)
    box.run("echo two >f")
    assert (view / "f").read_text() == "two\n"
    box.cli("restore", "-s", "s", "first")
    assert (view / "f").read_text() == "one\n"
    box.cli("discard", "--purge", "-s", "s")


def test_cat_does_not_wait_for_a_diff(box):
    box.run("seq 200000 >f; echo 1 >g")
    box.cli("stop", "-s", "s")
    diff = box.spawn("diff")
    assert diff.stdout.readline()
    assert box.cli("cat", "g").stdout == "1\n"
    assert diff.poll() is None
