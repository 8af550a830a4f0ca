"""Layers in memory, gc, the event stream, and many sessions at once."""

import json
import os
import shutil
import signal
import time

import pytest

from support import is_running, wait_for
from support.sessions import daemon_pid, hold, names, release, settle, stored

DAY = 24 * 60 * 60


@pytest.fixture
def memory(box):
    """Makes the session "s" in memory, and gives its layer's directory."""
    box.run("echo 1 >f", "--storage", "memory", "--disk", "4M")
    layer = (box.store / "sessions/s/layer").resolve()
    yield layer
    settle(box)  # a daemon that is ending still writes
    for path in layer.parent.glob(layer.name.rpartition("-")[0] + "-*"):
        shutil.rmtree(path)


def freed(box, *flags):
    return {(item["session"], item["kind"]): item["count"]
            for item in box.json("gc", *flags)["freed"]}


def test_a_layer_in_memory(box, memory):
    assert box.host(f"stat -fc %T {memory}; stat -c %a {memory}") == "tmpfs\n700\n"
    assert box.inside(f"cat f; test ! -e {memory}") == "1\n"
    assert "No space" in box.run("head -c 5M /dev/zero >big", status=1).stderr
    [listed] = box.json("list")["sessions"]
    assert (listed["storage"], listed["size"] > 3 << 20) == ("memory", True)

    box.cli("fork", "-s", "s", "child")
    assert (box.store / "sessions/child/layer").resolve().parent == memory.parent
    box.cli("discard", "-s", "s")
    assert freed(box) == {}
    box.cli("undiscard", "-s", "s")
    box.cli("commit", "-s", "s", "f")
    box.cli("discard", "--purge", "-s", "s")
    assert not memory.exists()
    assert box.inside("rm big; cat f", session="child") == "1\n"


@pytest.mark.root_only
def test_a_second_mount_of_shared_memory_shows_no_layer(box, memory):
    box.run("echo secret >f", "--storage", "memory")
    alias = box.outside / "shm"
    box.mount(alias, "--bind", "/dev/shm")
    (alias / box.top.name).touch()
    try:
        seen = box.inside(f"ls {alias}", session="other").split()
        layers = [path.name for path in alias.glob("scratchfs-*-*-*")]
    finally:
        (alias / box.top.name).unlink()
    assert box.top.name in seen and layers and not set(layers) & set(seen)


def test_the_storage_is_fixed_at_creation(box, memory):
    box.run("true", "--storage", "memory")
    assert "in memory" in box.run("true", "--storage", "disk", status=125).stderr
    box.run("true", "--storage", "disk", session="t")
    assert "on disk" in box.run("true", "--storage", "memory", session="t", status=125).stderr
    box.run("true", "--storage", "tape", session="u", status=125)

    box.run("touch f", "--storage", "memory", "--rm", session="gone")
    assert list(memory.parent.glob(memory.name.rpartition("-")[0] + "-*")) == [memory]


@pytest.mark.parametrize("emptied", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_lost_layer_is_never_resumed_empty(box, memory, emptied):
    settle(box)
    assert box.json("list")["sessions"][0]["changes"] == 1
    shutil.rmtree(memory)
    if emptied:
        memory.mkdir(0o700)

    [listed] = box.json("list")["sessions"]
    assert (listed["state"], listed["changes"]) == ("lost", None)
    assert box.json("run", "-s", "s", "true", status=125)["error"]["code"] == "lost"
    for command in (["status"], ["commit"], ["snapshot"], ["fork", "child"], ["fsck"]):
        assert box.json(*command, "-s", "s", status=1)["error"]["code"] == "lost"
    assert freed(box, "--older-than", "0") == {}

    box.cli("discard", "-s", "s")
    assert box.inside("ls") == ""


def test_gc_frees_a_layer_in_memory_whose_session_is_gone(box, memory):
    settle(box)
    assert freed(box) == {}
    shutil.rmtree(box.store / "sessions/s")
    assert freed(box, "-n") == {(None, "orphaned_memory"): 1}
    assert memory.exists()
    box.cli("gc")
    assert not memory.exists()


@pytest.mark.parametrize("started", [False, pytest.param(True, marks=pytest.mark.long)])
def test_gc_frees_what_is_old_and_keeps_the_rest(box, started):
    if started:
        box.cli("start", "-s", "s")
    box.run("echo 1 >committed")
    box.cli("commit", "-s", "s")
    box.run("echo 1 >discarded; echo 1 >pending")
    box.cli("discard", "-s", "s", "discarded")
    box.cli("snapshot", "-s", "s", "mine")
    box.cli("restore", "-s", "s", "mine")
    box.run("head -c 1M /dev/zero >big")
    box.run("rm big; echo 2 >pending")
    box.run("touch f", session="other")
    box.cli("discard", "-s", "other")
    assert freed(box) == {}

    due = {("s", "snapshots"): 4, ("s", "undo"): 1, ("s", "discarded_paths"): 1,
           ("other", "discarded_session"): 1}
    assert freed(box, "-n", "--older-than", "0") == due
    assert list((box.store / "sessions/s/layer").glob("file-*"))
    assert freed(box, "--older-than", "0") == due
    assert freed(box, "--older-than", "0") == {}
    assert not list((box.store / "sessions/s/layer").glob("file-*"))

    assert [s["kind"] for s in box.json("snapshots")["snapshots"]] == ["manual", "restore"]
    assert box.inside("cat *") == "1\n2\n"
    assert box.json("list")["sessions"][0]["started"] == started
    box.cli("undo", "-s", "s", status=1)
    box.cli("undiscard", "-s", "s", status=1)
    assert stored(box) == ["sessions/s"]
    box.cli("fsck", "-s", "s")


def test_gc_keeps_a_discarded_session_for_a_day_and_minds_its_arguments(box):
    assert freed(box) == {}
    for name in "ab":
        box.run("touch f", session=name)
        box.cli("discard", "-s", name)
    settle(box)
    for metadata in box.store.glob("discarded/*/session"):
        age = 1.1 * DAY if b"\na\0" in metadata.read_bytes() else 0.9 * DAY
        os.utime(metadata, (time.time() - age,) * 2)
    assert freed(box, "-n", "-s", "b") == {}
    assert box.cli("gc").stdout == "a: freed 1 discarded session\n"
    assert names(box, "--discarded") == ["b"]
    box.cli("gc", "-s", "none", status=1)
    box.cli("gc", "--older-than", "soon", status=2)
    assert "none" not in box.cli("gc", "--older-than", "9" * 30, status=2).stderr
    assert freed(box, "--older-than", "0d") == {("b", "discarded_session"): 1}


def test_gc_frees_what_a_killed_daemon_left(box):
    hold(box, "-s", "s", first="echo 1 >f; sync f; exec 3>big; rm big; head -c 1M /dev/zero >&3")
    assert freed(box) == {}
    daemon, taken = daemon_pid(box), box.json("list")["sessions"][0]["size"]
    os.kill(daemon, signal.SIGKILL)
    wait_for(lambda: not is_running(daemon))
    assert box.json("list")["sessions"][0]["state"] == "stopped"
    box.cli("gc")
    assert box.json("list")["sessions"][0]["size"] < taken - (1 << 19)
    assert box.inside("cat *") == "1\n"


def test_stop_and_discard_can_be_repeated(box):
    session = box.json("start", "-s", "s")["id"]
    for command in ("stop", "stop", "discard", "discard", "stop"):
        box.cli(command, "-s", "s")
        box.cli(command, "-s", "mistyped", status=1)
    box.cli("discard", "-s", "s", "path", status=1)
    for _ in range(2):
        box.cli("discard", "--purge", "-s", session)
    assert stored(box) == []


def test_the_event_stream_tells_a_sessions_whole_life(box):
    box.cli("start", "-s", "s")
    follower = box.spawn("log", "-s", "s", "--follow", "--json")
    assert json.loads(follower.stdout.readline())["event"] == "start"

    box.run("touch f; exit 3", status=3)
    for command in (["snapshot", "one"], ["fork", "child"], ["commit"], ["undo"],
                    ["restore", "one"], ["export", "-o", "../file"], ["discard", "f"],
                    ["undiscard"], ["discard"]):
        box.cli(*command, "-s", "s")
    events = [json.loads(line) for line in follower.stdout]
    assert [event["event"] for event in events] == [
        "command", "write", "exit", "snapshot", "fork", "commit", "undo", "stop", "restore",
        "start", "export", "discard", "undiscard", "stop", "discard"]
    assert (events[2]["detail"], events[4]["target"]) == ("3", "child")
    assert events[2]["target"] == events[0]["target"]
    assert follower.wait(60) == 0


def test_warming_backs_off_as_sessions_multiply(box):
    def is_warmed():
        """The walker is the first process that init starts."""
        return int(box.inside("echo $PPID", "--rm", session=None)) > 2

    for name in "abc":
        box.cli("start", "-s", name)
    assert is_warmed()
    box.cli("start", "-s", "d")
    assert not is_warmed()
    box.cli("stop", "-s", "a")
    assert is_warmed()


@pytest.mark.long
def test_many_sessions_at_once_on_one_workspace(box):
    box.write({"f": "host\n"})
    held = [hold(box, "-s", f"s{n}", first=f"echo {n} >>f", then="cat f") for n in range(100)]
    assert [release(process) for process in held] == [f"host\n{n}\n" for n in range(100)]
    assert box.host("cat f") == "host\n"
