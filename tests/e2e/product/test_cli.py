"""The command line as a whole: help, mistakes, and the reference in the manual."""

import re
import shutil

import pytest

from support import BUILD, CHECKOUT, SCRATCHFS
from support.reference import read_help
from support.terminal import Terminal


def test_the_reference_agrees_with_the_command_table(box):
    text = (CHECKOUT / "docs/reference/commands.md").read_text()
    assert box.host(f"scratchfs command-table | {CHECKOUT}/packaging/man/reference.py") == text, \
        "run ./dev reference"
    for name, command in read_help(box).items():
        assert command.usage.replace(" [OPTIONS]", "") in text
        assert max(map(len, command.text.splitlines())) <= 100, name


def test_each_command_has_examples_and_they_use_only_flags_that_exist(box):
    commands = read_help(box)
    for name, command in commands.items():
        calls = re.findall(r"scratchfs ([a-z][a-z-]*)(.*?)(?= -- |[|;&)]|$)",
                           "\n".join(command.examples), re.M)
        assert name in dict(calls)
        for called, rest in calls:
            known = {word for flag in commands[called].flags
                     for word in re.split(",? ", flag.spelling)}
            assert set(re.findall(r" (--?[a-zA-Z][\w-]*)", rest)) <= known, (called, rest)


def test_a_repeated_value_and_one_with_a_dash_are_no_mistake(box):
    assert "no session 'a'" in box.cli("-s", "a", "diff", "-s", "a", "--from", "-stat",
                                       status=1).stderr


def test_help_and_version(box):
    assert re.fullmatch(r"scratchfs \d+\.\d+\.\d+\n", box.cli("--version").stdout)
    assert box.cli("help", "run").stdout == box.cli("run", "-h").stdout
    assert box.cli(status=2).stdout == box.cli("help").stdout


@pytest.mark.parametrize("args, status, words", [
    (["stauts"], 2, "did you mean 'status'?"),
    (["frobnicate"], 2, "lists them"),
    (["ls"], 2, "did you mean 'list'?"),
    (["--verison"], 2, "did you mean '--version'?"),
    (["make"], 2, "scratchfs run -- make"),
    (["--", "make"], 2, "scratchfs run -- PROGRAM"),
    (["--profile", "claude", "run"], 2, "name comes before '--profile'"),
    (["diff", "path", "-stat"], 2, "did you mean '--stat'?"),
    (["-s", "a", "commit", "-s", "b"], 2, "one value, but got 'a' and 'b'"),
    (["run", "--detatch"], 125, "did you mean '--detach'?"),
    (["list", "--al"], 2, "did you mean '--all'?"),
    (["list", "-Z"], 2, "no option '-Z'"),
    (["list", "--all=yes"], 2, "takes no value"),
    (["stop", "-s"], 2, "needs a value"),
    (["stop", "name"], 2, "-s NAME"),
    (["stop", "-s", "\x1b[2J\n"], 2, r"\x1b[2J\n")])
def test_a_mistake_gets_one_line(box, args, status, words):
    done = box.cli(*args, status=status)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and words in done.stderr


def test_errors_are_json_wherever_the_flag_stands(box):
    for args in (["list", "--nope", "--json"], ["--json", "list", "extra"], ["nope", "--json"]):
        error = box.json(args[0], *args[1:], status=2)["error"]
        assert error["code"] == "usage" and set(error) == {"code", "message", "hint"}
    assert "\ufffd" in box.json("stop", "-s", b"\xff", status=2)["error"]["message"]


def test_common_flags_may_come_first_and_a_commands_own_are_its_own(box):
    done = box.cli("-q", "-s", "run", "-C", box.outside, "run", "echo", "--json", "-s", "-h")
    assert (done.stdout, done.stderr) == ("--json -s -h\n", "")
    assert box.json("list", "--all")["sessions"][0]["workspace"] == str(box.outside)


def test_colour_and_the_pager_are_for_terminals(box):
    def on_terminal(**env):
        terminal = Terminal(box, [SCRATCHFS, "diff"], env={"PAGER": "sed s/^/paged:/", **env})
        assert terminal.wait() == 0
        return "paged:" in terminal.unread, "\x1b[" in terminal.unread, "new" in terminal.unread

    box.run("echo new > f")
    assert on_terminal() == (True, True, True)
    assert on_terminal(NO_COLOR="1", PAGER="") == (False, False, True)
    assert box.cli("diff", env={"PAGER": "false"}).stdout.endswith("\n+new\n")


def test_output_that_cannot_be_written_is_a_failure(box):
    with open("/dev/full", "w") as full:
        assert "No space left" in box.cli("list", "--json", stdout=full, status=1).stderr


def test_the_helper_is_found_in_an_installed_tree_and_missed_without_one(box):
    command, helper = box.outside / "bin/scratchfs", box.outside / "libexec/scratchfs"
    command.parent.mkdir()
    shutil.copy(BUILD / "scratchfs", command)
    assert "scratchfs-helper is neither" in box.exec([command, "list"], status=1).stderr
    helper.mkdir(parents=True)
    shutil.copy(BUILD / "scratchfs-helper", helper)
    box.exec([command, "list"])


def test_starting_a_command_loads_no_libgit2(box):
    assert "libgit2" not in box.host(f"readelf -d {BUILD}/scratchfs")
    assert "libgit2" in box.host(f"readelf -d {BUILD}/scratchfs-helper")
