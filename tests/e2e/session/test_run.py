"""`run`: creating, resuming and joining sessions, and its options for scripts."""

import json
import os
import re
import signal

import pytest

from support import SCRATCHFS, is_running, snapshot, wait_for
from support.sessions import daemon_pid, hold, names, release, settle, stored
from support.terminal import Terminal


def test_a_session_keeps_its_writes_and_resumes_by_name_or_id(box):
    box.write({"a": "host\n"})
    before = snapshot(box.workspace)
    done = box.cli("run", "-s", "s", "--", "sh", "-c", "echo session > a; echo out")
    assert (done.stdout, done.stderr) == ("out\n", "s: 1 modified\n")
    assert snapshot(box.workspace) == before

    identifier = box.json("list")["sessions"][0]["id"]
    assert box.inside("cat a") == "session\n"
    assert box.inside("cat a; echo $SCRATCHFS_SESSION", session=identifier) == "session\ns\n"
    assert box.inside("cat a", session="other") == "host\n"


@pytest.mark.parametrize("argv, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -TERM $$"], 143),
    (["/no/such/program"], 127), (["/etc/passwd"], 126)])
def test_the_status_is_the_commands(box, argv, status):
    box.cli("run", *argv, status=status)
    assert names(box) == []


def test_the_default_command_is_the_shell_and_dash_C_moves_it(box):
    box.write({"sub/x": ""})
    assert box.cli("run", "-q", input="echo $0").stdout == "/bin/bash\n"
    assert box.cli("run", "-q", "-C", "sub", "pwd").stdout == f"{box.workspace}/sub\n"


def test_the_workspace_is_the_git_top_level(box):
    box.git_init({"sub/x": ""})
    box.write({"sub/.git/not-a-repository": ""})
    assert box.inside("pwd", cwd=box.workspace / "sub") == f"{box.workspace}/sub\n"
    assert box.json("list")["sessions"][0]["workspace"] == str(box.workspace)


@pytest.mark.parametrize("script", ["true", "touch a", "echo x > new; rm new", "git status"])
def test_an_unnamed_session_with_no_changes_is_dropped(box, script):
    box.git_init({"a": "a\n"})
    os.utime(box.workspace / "a", (1, 1))
    assert box.cli("run", "sh", "-c", script).stderr.endswith(": no changes\n")
    assert names(box) == []
    settle(box)
    assert stored(box) == []


def test_an_unnamed_session_with_changes_stays_and_is_continued(box):
    box.run("echo old > f", session="older")
    done = box.cli("run", "sh", "-c", "echo new > f")
    assert "work is pending in older" in done.stderr
    name = re.search(r"^([a-z]+-[a-z]+): 1 added$", done.stderr, re.M)[1]
    assert names(box) == [name, "older"]
    assert box.inside("cat f", "-c", session=None) == "new\n"
    box.run("true", session="older")
    assert box.inside("cat f", "-c", session=None) == "old\n"


def test_an_unnamed_session_stays_for_whoever_joined_it(box):
    first = hold(box)
    [name] = names(box)
    second = hold(box, "-s", name, then="echo late > f")
    release(first)
    release(second)
    assert box.changes(session=name) == {"f": "added"}


def test_an_unnamed_session_that_was_committed_stays_for_undo(box):
    command = hold(box, first="echo x > f")
    box.cli("commit", "--latest")
    release(command)
    box.cli("undo")
    assert not (box.workspace / "f").exists()


def test_joining_shares_files_and_processes(box):
    first = hold(box, "-s", "s", first="echo one > f", then="cat g")
    assert box.inside("cat f; echo two > g; pgrep -cf 'rea[d] line'") == "one\n1\n"
    assert release(first) == "two\n"
    assert box.json("list")["sessions"][0]["state"] == "stopped"


def test_each_command_sees_the_hosts_latest(box):
    box.cli("start", "-s", "s")
    for number in range(5):
        box.write({"f": str(number)})
        assert box.inside("cat f") == str(number)


def test_new_and_existing(box):
    assert "no session 's'" in box.run("true", "--existing", status=125).stderr
    box.run("true", "--new")
    assert "exists already" in box.run("true", "--new", status=125).stderr
    box.run("true", "--existing")


@pytest.mark.parametrize("flags", [
    ["--new", "--existing", "-s", "s"], ["--rm", "-c"], ["-c", "-s", "s"], ["--existing"], ["-c"],
    ["-s", ""], ["-s", "../x"], ["-s", "-x"], ["-s", "a" * 65], ["-s", "x.lock"], ["-s", "a\nb"],
    ["-s", "0123456789abcdef"], ["-C", "missing"], ["-C", "/etc/passwd"], ["--mode", "nope"],
    ["--timeout", "soon"], ["--result", "missing/result"], ["--nope"], ["--mode=off", "--detach"]])
def test_bad_input_starts_nothing_and_leaves_nothing(box, flags):
    done = box.cli("run", *flags, "--", "echo", "started", status=125)
    assert done.stdout == ""
    assert re.fullmatch(r"scratchfs: .+\n(hint: .+\n)?", done.stderr)
    assert stored(box) == []


def test_rm_deletes_only_a_new_session(box):
    assert box.inside("echo x > f; cat f", "--rm") == "x\n"
    assert stored(box) == []
    box.run("echo x > f")
    assert "existing session" in box.run("true", "--rm", status=125).stderr
    assert box.changes() == {"f": "added"}


@pytest.mark.parametrize("victim", ["run", "daemon"])
def test_rm_deletes_even_after_a_kill(box, victim):
    command = hold(box, "-s", "s", "--rm", first="echo x > f")
    os.kill(command.pid if victim == "run" else daemon_pid(box), signal.SIGKILL)
    settle(box)
    assert stored(box) == []


def test_a_killed_run_that_wrote_nothing_leaves_no_unnamed_session(box):
    hold(box).kill()
    settle(box)
    assert stored(box) == []


def test_a_killed_run_leaves_its_changes_and_no_process(box):
    command = hold(box, "-s", "s", first="echo x > f; setsid sleep 1000 &>/dev/null & :")
    command.kill()
    settle(box)
    assert box.changes() == {"f": "added"}


def test_changes_are_durable_when_run_returns(box):
    box.cli("start", "-s", "s")
    pid = daemon_pid(box)
    box.run("echo x > f")
    os.kill(pid, signal.SIGKILL)
    assert box.inside("cat f") == "x\n"


def test_the_command_dies_with_the_daemon(box):
    command = hold(box, "-s", "s")
    os.kill(daemon_pid(box), signal.SIGKILL)
    assert command.wait(30) == 125
    assert "daemon of session 's' ended" in command.stderr.read()
    settle(box)
    box.run("true")


def test_timeout_ends_the_whole_tree_and_no_other_command(box):
    other = hold(box, "-s", "s", then="pgrep -c sleep || true")
    result = box.outside / "result"
    done = box.cli("run", "-s", "s", "--timeout", "200ms", "--result", result, "--",
                   "sh", "-c", "setsid sleep 1000 & sleep 1000", status=124)
    assert "--timeout was hit" in done.stderr
    assert json.loads(result.read_text())["limit"] == "timeout"
    assert release(other) == "0\n"
    box.run("true", "--timeout", "1h")


def test_disk_limits_the_layer(box):
    fill = ["sh", "-c", "dd if=/dev/urandom of=big bs=1M count=6"]
    done = box.cli("run", "--rm", "--disk", "4M", *fill, status=1)
    assert "No space left" in done.stderr and "--disk was hit" in done.stderr
    assert "hit" not in box.cli("run", "--rm", "--disk", "40M", *fill).stderr

    said = box.cli("run", "-s", "s", "--disk", "4M", *fill, status=1).stderr
    assert "scratchfs policy -s s --disk SIZE" in said
    settle(box)
    box.cli("policy", "-s", "s", "--disk", "40M")
    box.cli("run", "-s", "s", *fill)


def test_result_tells_the_commands_status_from_scratchfss(box):
    path = box.outside / "result"
    box.run("exit 125", "--result", path, status=125)
    assert json.loads(path.read_text()) == {
        "version": 1, "session": "s", "id": box.json("list")["sessions"][0]["id"],
        "started": True, "exit": 125, "signal": None, "limit": None, "limits": [], "refusals": []}

    box.run("true", "--new", "--result", path, status=125)
    result = json.loads(path.read_text())
    assert (result["started"], result["exit"], result["error"]["code"]) == (False, 125, "exists")


def test_refusals_are_summed_up_for_each_command(box):
    box.write({"secret": "x"})
    path = box.outside / "result"
    done = box.cli("run", "-s", "s", "--hide", "secret", "--result", path, "cat", "secret",
                   status=1)
    assert "--show" in done.stderr
    assert [each["target"] for each in json.loads(path.read_text())["refusals"]] == [
        f"{box.workspace}/secret"]
    assert box.cli("run", "-s", "s", "true").stderr == "s: no changes\n"


def test_json_stays_out_of_the_commands_stdout(box):
    done = box.cli("run", "--json", "sh", "-c", "echo out; echo x > f; exit 3", status=3)
    assert done.stdout == "out\n"
    assert json.loads(done.stderr)["exit"] == 3
    assert box.json("run", "-c", "--rm", status=125)["error"]["code"] == "usage"


@pytest.mark.parametrize("mode, inside, on_host", [
    ("scratch", 0, False), ("direct", 0, True), ("read-only", 1, False), ("off", 0, True)])
def test_modes(box, mode, inside, on_host):
    done = box.run("echo x > f", "--mode", mode, status=inside)
    assert (box.workspace / "f").exists() == on_host
    assert ("no isolation" in done.stderr) == (mode == "off")
    assert names(box) == ([] if mode == "off" else ["s"])


def test_direct_mode_is_not_summed_up_as_no_changes(box):
    said = box.cli("run", "--mode", "direct", "touch", "f").stderr
    assert "straight to the host" in said and "no changes" not in said
    said = box.cli("run", "--mode", "direct", "sh", "-c", 'rm "$(mktemp)"; touch other').stderr
    assert "straight to the host" in said and "no changes" not in said


def test_resuming_tightens_for_good_but_never_weakens(box):
    box.write({"f": "x"})
    box.run("cat f")
    assert "scratchfs policy" in box.run("true", "-w", box.outside, status=125).stderr
    box.run("true", "--mode", "off", status=125)
    box.run("! cat f", "--hide", "f")
    box.run("! cat f")


def test_the_resolver_follows_the_network_mode(box):
    assert "nameserver 127.0.0.53\n" in box.inside("echo x > f; cat /etc/resolv.conf")
    box.cli("policy", "--net", "host")
    assert box.inside("cat /etc/resolv.conf || true") == box.host("cat /etc/resolv.conf || true")
    assert box.changes() == {"f": "added"}


def test_a_running_session_is_not_joined_with_a_tighter_policy(box):
    box.cli("start", "-s", "s")
    assert "cannot tighten" in box.run("true", "--hide", "f", status=125).stderr
    box.cli("stop")
    box.run("true", "--hide", "f")


def test_the_daemon_keeps_none_of_the_callers_descriptors(box):
    read_end, write_end = os.pipe()
    box.cli("start", "-s", "s", pass_fds=[write_end])
    os.close(write_end)
    os.set_blocking(read_end, False)
    assert os.read(read_end, 1) == b""
    os.close(read_end)

    pid = daemon_pid(box)
    assert os.getsid(pid) == pid
    box.cli("stop")
    wait_for(lambda: not is_running(pid))


def test_closed_standard_descriptors_harm_nothing(box):
    box.host("scratchfs run -s s -- sh -c 'echo x > f' <&- >&- 2>&-")
    assert box.changes() == {"f": "added"}


def test_an_ignored_sigchld_harms_nothing(box):
    assert box.host("trap '' CHLD; scratchfs run -s s touch f 2>&1") == "s: 1 added\n"


def offered(box, script="echo new > f", *flags):
    return Terminal(box, [SCRATCHFS, "run", *flags, "sh", "-c", script], env={"PAGER": "cat"})


def test_ask_says_where_to_answer(box):
    terminal = offered(box, "true", "--ask", "-s", "s")
    assert terminal.wait() == 0 and "scratchfs requests -s s" in terminal.unread


def test_the_offer_shows_the_diff_and_commits(box):
    terminal = offered(box, "echo new > f; exit 3")
    terminal.expect(r"1 added[\s\S]*\[c\]ommit.*\[k\] ")
    terminal.type("?\n")
    terminal.expect(r"\[k\] ")
    terminal.type("d\n")
    terminal.expect(r"\+.*new[\s\S]*\[k\] ")
    terminal.type("c\n")
    assert terminal.wait() == 3
    assert (box.workspace / "f").read_text() == "new\n"


def test_the_offer_tells_of_a_lost_repository_again_after_the_diff(box):
    box.git_init()
    terminal = offered(box, "rm -rf .git")
    for key in "dck":
        terminal.expect(r"would leave the whole repository deleted.\s+\[d\]iff.*\[k\] ")
        terminal.type(f"{key}\n")
    assert terminal.wait() == 0
    assert (box.workspace / ".git").exists()


@pytest.mark.parametrize("keys, kept", [
    ("\n", 1), ("\x04", 1), ("x\n", 0), (" Discard\n", 0), ("clear\ncd ..\nxeyes\nkeep\n", 1)])
def test_the_offer_keeps_unless_told_otherwise(box, keys, kept):
    terminal = offered(box)
    terminal.expect(r"\[k\] ")
    terminal.type(keys)
    assert terminal.wait() == 0
    assert len(names(box)) == kept
    assert not (box.workspace / "f").exists()


def test_the_offer_commits_nothing_that_came_after_the_summary(box):
    terminal = offered(box, "echo new > f", "-s", "s")
    terminal.expect(r"\[k\] ")
    box.run("echo unseen > g")
    terminal.type("c\n")
    terminal.expect(r"\[k\] ")
    terminal.type("k\n")
    assert terminal.wait() == 0
    assert os.listdir(box.workspace) == []


@pytest.mark.parametrize("script, flags", [("true", []), ("echo x > f", ["--no-prompt"])])
def test_no_offer(box, script, flags):
    terminal = offered(box, script, *flags)
    assert terminal.wait() == 0
    assert "[k]" not in terminal.unread
