"""What the host does after a commit has checked it, and before the commit is done."""

import signal
from contextlib import contextmanager

import pytest

from support import is_stopped, wait_for

FILES = {".gitignore": "node_modules/\n", "data": "1\n", "d/x": "1\n", "node_modules/a/x": "1\n",
         "node_modules/b/x": "1\n", "node_modules/b/y": "1\n"}


@contextmanager
def stopped_at(box, point, command, *args, status):
    process = box.spawn(command, "-s", "s", *args, env={"SCRATCHFS_FAULT": f"1:-1:{point}"})
    wait_for(lambda: is_stopped(process.pid), f"the {command} to stop")
    box.host("sleep .02")  # files' times are of the clock's last tick
    yield
    process.send_signal(signal.SIGCONT)
    assert process.wait() == status, process.stderr.read()


@pytest.mark.parametrize("command, work, text", [
    ("commit", "echo 2 >data", "1"), ("commit", "rm data", "1"), ("undo", "echo 2 >data", "2")])
def test_a_file_that_is_opened_at_the_last_moment_loses_no_write(box, command, work, text):
    box.write(FILES)
    box.run(f"{work}; echo 2 >d/x")
    if command == "undo":
        box.cli("commit")
    with stopped_at(box, "commit.publish", command, status=3):
        data = open(box.workspace / "data", "a")
    with data:
        data.write("later\n")
    assert box.host("cat data d/x").split() == [text, "later", text]


@pytest.mark.parametrize("work, host_work", [
    ("echo 2 >node_modules/a/x", "echo 3 >node_modules/b/x"),
    ("echo 2 >node_modules/a/x", "rm node_modules/b/x"), ("mv d e; touch f", "echo 3 >d/x")])
def test_work_in_a_tree_while_it_is_staged_stops_the_commit(box, work, host_work):
    box.git_init(FILES)
    box.run(work)
    with stopped_at(box, "commit.stage", "commit", status=3):
        box.host(host_work)
    assert box.host("cat node_modules/a/x; ls").split() == ["1", "d", "data", "node_modules"]
    box.cli("commit", status=3)


@pytest.mark.parametrize("host_work, reasons", [
    ("true", []), ("echo 3 >node_modules/b/x", ["ignored_tree"]),
    ("rm node_modules/b/x", ["ignored_tree"]), ("echo 3 >d/x", ["moved_tree"])])
def test_work_during_another_commit_is_still_the_hosts(box, host_work, reasons):
    box.git_init(FILES)
    box.run("echo 2 | tee data node_modules/a/x; mv d e")
    with stopped_at(box, "commit.stage", "commit", "data", status=0):
        box.host(host_work)
    report = box.json("commit", status=3 if reasons else 0)
    assert [item["reason"] for item in report["conflicts"]] == reasons
