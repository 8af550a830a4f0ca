"""Seeing one step, going back to before it, and taking it out."""

import pytest

from support.agent import commands, run_agent, steps
from support.wait import wait_for

WORDS = "grep -h '[A-Z]' f; cat ~/note 2>/dev/null || :"


@pytest.fixture
def three(box):
    box.write({"f": "".join(f"{number}\n" for number in range(1, 31))})
    run_agent(box, "sed -i 1s/.*/ONE/ f", "sed -i 15s/.*/TWO/ f; echo note >~/note",
              "sed -i 30s/.*/THREE/ f")
    return box


def added_lines(box, number, *flags):
    patch = box.cli("diff", "--step", number, *flags).stdout
    return [line[1:] for line in patch.splitlines() if line[0] == "+" and line[:3] != "+++"]


def test_one_step_as_a_diff(three):
    assert [added_lines(three, number) for number in (1, 2, 3)] == [["ONE"], ["TWO"], ["THREE"]]
    assert sorted(added_lines(three, 2, "--outside")) == ["TWO", "note"]
    assert "no step 4" in three.cli("diff", "--step", "4", status=1).stderr
    three.cli("diff", "--step", "x", status=2)
    three.cli("diff", "--step", "1", "--from", "step-1", status=2)


def test_restore_and_fork_to_before_a_step(three):
    three.cli("fork", "-s", "s", "--from", "step-3", "other")
    assert three.inside(WORDS, session="other").split() == ["ONE", "TWO", "note"]
    three.cli("restore", "-s", "s", "step-2")
    assert three.inside(WORDS).split() == ["ONE"]
    three.cli("restore", "-s", "s", "step-9", status=1)


def test_a_snapshot_of_the_user_s_may_be_called_like_a_step(three):
    three.cli("snapshot", "step-1")
    three.run("rm f")
    three.cli("restore", "step-1")
    assert three.inside(WORDS).split() == ["ONE", "TWO", "THREE", "note"]
    three.cli("snapshot", "--delete", "step-1")
    three.cli("snapshot", "--delete", "step-1", status=1)


def test_revert_keeps_later_steps_and_can_be_undone(three):
    assert three.json("revert", "-n", "2")["dry_run"]
    assert "TWO" in three.inside(WORDS)
    entry = three.json("revert", "2")["entry"]
    assert three.inside(WORDS).split() == ["ONE", "THREE"]
    assert added_lines(three, 3) == ["THREE"] and len(steps(three)) == 3
    three.cli("undo", entry)
    assert three.inside(WORDS).split() == ["ONE", "TWO", "THREE", "note"]


def test_a_conflicting_revert_changes_nothing(three):
    three.run("sed -i s/TWO/LATER/ f")
    assert str(three.workspace / "f") in str(three.json("revert", "2", status=3))
    assert three.inside(WORDS).split() == ["ONE", "LATER", "THREE", "note"]
    three.cli("revert", "4")
    three.cli("revert", "2")
    assert three.inside(WORDS).split() == ["ONE", "THREE"]


def test_revert_of_renames_and_removals(box):
    box.write({"d/a": "a\n", "gone/b": "b\n"})
    run_agent(box, "mv d e; rm -r gone", "echo later >other")
    box.cli("revert", "1")
    assert box.changes(".") == {"other": "added"}


def test_revert_while_running_leaves_a_server_s_log_alone(box):
    box.cli("start", "-s", "s")
    box.run("mkfifo ~/go ~/done")
    server = "echo up >log; while read -r _ <~/go; do echo hit >>log; echo >~/done; done"
    box.cli("run", "-s", "s", "--detach", "--", "bash", "-c", server)
    wait_for(lambda: server in commands(box))
    box.run("echo work >f; echo >~/go; read -r _ <~/done")
    number = steps(box)[-1]["number"]
    assert added_lines(box, number) == ["work"]
    box.cli("revert", number)
    assert box.inside("ls; cat log").split() == ["log", "up", "hit"]


def test_steps_that_no_longer_count_are_marked(three):
    def reverted():
        return [step["number"] for step in steps(three) if step["reverted"]]

    three.cli("snapshot", "all")
    entry = three.json("revert", "2")["entry"]
    assert reverted() == [2]
    assert "(reverted) sed -i 15s" in three.cli("blame", "f").stdout
    three.cli("undo", entry)
    assert reverted() == []

    three.cli("revert", "1")
    three.run("echo >later")
    assert reverted() == [1]
    three.cli("restore", "step-3")
    assert reverted() == [3, 4]
    three.cli("restore", "all")
    assert reverted() == [4]


def test_a_write_through_a_mapping_is_in_a_step(box):
    box.write({"f": "0" * 9000, "g": "0"})
    write = ("python3 -c 'import mmap, os, sys; f = open(sys.argv[1], \"r+b\");"
             " m = mmap.mmap(f.fileno(), 0); m[-1] = 65; os.execlp(\"true\", \"true\")'")
    run_agent(box, "make -v >first", f"{write} f", f"echo >last; {write} g; :")
    assert [step["changes"] for step in steps(box)] == [1, 1, 2]
    assert commands(box, "f", command="blame") == ["(edit) f"]
    box.cli("revert", "2")
    assert box.cli("diff", "--name-status").stdout == "A\tfirst\nM\tg\nA\tlast\n"
