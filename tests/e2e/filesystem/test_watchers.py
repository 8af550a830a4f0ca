"""A host change raises the same inotify events inside as it does on the host."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from support import CHECKOUT, is_stopped, wait_for
from support.sessions import daemon_pid

WATCHER = CHECKOUT / "tests/e2e/workloads/watcher.py"
TREE = "mkdir -p d/sub e ../far/away; echo 1 >f; echo 2 >g; echo 3 >d/f; echo 4 >d/sub/f"

EDITS = {
    "append": "echo more >>f",
    "create": "echo new >new; mkdir e/new; ln -s f link",
    "remove": "rm f d/f; rmdir e",
    "rename": "mv f moved; mv d/f e/f",
    "rename over": "mv f g",
    "rename directory": "mv d e/d",
    "remove tree": "rm -r d",
    "attributes": "chmod 600 f; chmod 700 d",
    "remove and make again": "rm f; echo again >f",
    "change type": "rm f; mkdir f; rmdir e; echo file >e",
    "come and go": "touch ../far/away/x; mv ../far/away/x d; mv g ../far/away",
}


class Watcher:
    def __init__(self, box, *paths, inside=True, flags=()):
        self.box = box
        argv = ["python3", WATCHER, ".", *paths]
        self.process = (box.spawn("run", "-q", "-s", "s", *flags, "--", *argv) if inside
                        else box.popen(argv))
        assert self.process.stdout.readline() == "ready\n"

    def until(self, last):
        events = []
        while (line := self.process.stdout.readline()) != f"{last}\n":
            assert line, self.process.stderr.read()
            events.append(line.rstrip("\n"))
        return events

    def hears(self, script):
        self.box.host(f"{script}; mkdir end")
        return self.until("end create dir")


@contextlib.contextmanager
def daemon_suspended(box):
    daemon = daemon_pid(box)
    os.kill(daemon, signal.SIGSTOP)
    wait_for(lambda: is_stopped(daemon))
    yield
    os.kill(daemon, signal.SIGCONT)


def helpers(box):
    return box.inside("cat /proc/[0-9]*/comm 2>&1 || :").split().count("scratchfs-event")


@pytest.mark.parametrize("pace", [contextlib.nullcontext, daemon_suspended], ids=["live", "late"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_events_are_those_of_the_host(box, edit, pace):
    box.host(TREE)
    paths = ["d", "d/sub", "e", "f", "g", "d/sub/f"]
    native, inside = Watcher(box, *paths, inside=False), Watcher(box, *paths)
    with pace(box):
        box.host(edit)
    heard = inside.hears(":")
    assert heard and sorted(heard) == sorted(native.until("end create dir"))
    assert box.changes() == {}
    view = "find . -printf '%p %y %m\n' | sort; find . -type f | sort | xargs cat"
    assert box.inside(view) == box.host(view)


@pytest.mark.parametrize("flags", [(), ("--protect", "f"), ("--mode", "read-only")])
def test_an_atomic_save_can_be_read_when_it_is_heard(box, flags):
    box.write({"f": "0"})
    script = """const fs = require("fs");
        fs.watch(".", (_, name) => name == "f" && console.log(fs.readFileSync("f", "utf8")));
        console.log(fs.readFileSync("f", "utf8"))"""
    node = box.spawn("run", "-q", "-s", "s", *flags, "--", "node", "-e", script)
    assert node.stdout.readline() == "0\n"
    for text in "123":
        box.host(f"printf {text} >tmp; mv tmp f")
        assert node.stdout.readline() == f"{text}\n"
    assert box.changes() == {}


def test_nothing_is_heard_of_hidden_names_or_the_sessions_own(box):
    box.write({"mine": "", "theirs": "", "secret": ""})
    box.run("echo mine >mine", "--hide", "secret")
    heard = Watcher(box).hears("echo 1 | tee secret mine >>theirs; rm secret mine")
    assert heard == ["theirs modify", "theirs close_write"]
    assert box.inside("cat mine") == "mine\n"


def test_a_directory_that_is_found_gone_early_still_tells_what_the_policy_shows(box):
    box.host(f"{TREE}; touch d/secret d/sub/secret")
    watcher = Watcher(box, "d", "d/sub", flags=("--hide", "secret"))
    with daemon_suspended(box):
        box.host("chmod 700 d; rm -r d")  # the first event has the daemon look at d
    deleted = {event.split()[0] for event in watcher.hears(":") if " delete" in event}
    assert deleted == {"d", "d/f", "d/sub", "d/sub/f"}


@pytest.mark.long
@pytest.mark.parametrize("pause", range(0, 4000, 100))
def test_a_directory_may_go_while_an_event_in_it_is_being_raised(box, pause):
    box.host(TREE)
    watcher = Watcher(box, "d", "d/sub", "d/sub/f")
    for remove, path in ((os.unlink, "d/sub/f"), (os.rmdir, "d/sub"), (os.unlink, "d/f"),
                         (os.rmdir, "d")):
        remove(box.workspace / path)
        time.sleep(pause / 1e6)
    assert {"d/sub/f delete", "d/sub delete dir", "d/f delete"} <= set(watcher.hears(":"))


def test_nothing_is_heard_from_where_the_host_has_moved_a_directory(box):
    box.host(f"{TREE}; mkdir hidden")
    watcher = Watcher(box, "d", "d/sub", flags=("--hide", "hidden"))
    with daemon_suspended(box):
        box.host("chmod 700 d; rm d/f; mv d hidden; touch hidden/d/new hidden/d/sub/new")
    heard = watcher.hears(":")
    assert "d/f delete" in heard and not [event for event in heard if "new" in event]


def test_what_the_user_takes_out_of_a_session_or_puts_back_is_heard(box):
    box.host(TREE)
    box.run("echo more >>f; sed -i s/2/two/ g; rm d/f; mkdir new; echo >new/f; chmod 700 e")
    watcher = Watcher(box, "d", "new", "g")
    box.cli("discard", "-s", "s", "f", "g", "d", "new", "e")
    heard = set(watcher.hears(":"))
    assert heard >= {"f modify", "g modify", "g delete_self", "d/f create", "new/f delete",
                     "new delete dir", "e attrib dir"}
    assert not [event for event in heard if event.startswith(("d/sub", "f delete"))]
    assert box.changes() == {}

    box.cli("undiscard", "-s", "s")
    assert set(watcher.hears("rmdir end")) >= {"f modify", "d/f delete", "new create dir"}
    assert box.inside("cat f g; ls d new") == "1\nmore\ntwo\nd:\nsub\n\nnew:\nf\n"


def test_the_hosts_lines_are_heard_when_a_commit_merges_them(box):
    box.write({"d/f": "1\n2\n3\n4\n5\n"})
    box.run("sed -i s/1/one/ d/f")
    watcher = Watcher(box, "d")
    assert watcher.hears("echo 6 >>d/f") == []
    box.cli("commit", "-s", "s", "--latest")
    assert "d/f modify" in watcher.hears("rmdir end")


def test_a_granted_directory_is_left_alone(box):
    box.host("mkdir out; echo 1 >out/f")
    watcher = Watcher(box, "out", flags=("--write", "out"))
    heard = watcher.hears("rm out/f; echo 2 >out/f; touch -d @5 out/f out")
    assert heard.count("out/f delete") == 1
    assert box.host("cat out/f; stat -c %Y out/f out") == "2\n5\n5\n"


def test_a_write_that_passes_through_is_heard_once(box):
    box.git_init({"f": ""})
    watcher = Watcher(box, flags=("--mode", "direct", "--protect", "f"))
    box.run("mkdir new; mv new moved; rmdir moved")
    assert watcher.hears(":") == ["new create dir", "new moved_from dir",
                                  "moved moved_to dir paired", "moved delete dir"]


def test_the_helper_runs_only_for_watchers(box):
    box.write({"f": ""})
    box.cli("start", "-s", "s")
    box.run("cat f")
    box.host("echo early >f")
    assert helpers(box) == 0
    assert Watcher(box).hears(":") == []
    assert helpers(box) == 1


def test_a_helper_that_was_killed_comes_back(box):
    watcher = Watcher(box)
    watcher.hears(":")
    box.run("kill -9 $(grep -lx scratchfs-event /proc/[0-9]*/comm | cut -d/ -f3)")
    assert watcher.hears("rmdir end") == ["end delete dir"]


def test_changes_are_heard_after_the_hosts_queue_overflows(box):
    box.host(TREE)
    watcher = Watcher(box)
    box.run("ls -l . d")
    with daemon_suspended(box):
        for i in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
            os.utime(box.workspace / ("d/f", "d/sub")[i % 2])
        box.host("echo more >>f; rm g; touch new")
    wait_for(lambda: box.inside("ls") == "d\ne\nf\nnew\n")
    assert {"f modify", "g delete", "new create"} <= set(watcher.hears(":"))


@pytest.mark.long
def test_every_file_of_a_large_checkout_is_heard_of(box):
    names = [f"d{i % 100}/f{i}" for i in range(10_000)]
    box.git_init(dict.fromkeys(names, "main\n"))
    box.host("git checkout -qb other; git ls-files | xargs sed -i s/main/other/;"
             "git commit -qam other; git checkout -q main")
    watcher = Watcher(box, *(f"d{i}" for i in range(100)))
    box.run("cat d*/*")
    box.popen(["sh", "-c", "git checkout -q other; mkdir end"])
    assert {event.split()[0] for event in watcher.until("end create dir")} >= set(names)
    assert box.inside("cat d*/* | uniq") == "other\n"
    assert box.changes() == {}
