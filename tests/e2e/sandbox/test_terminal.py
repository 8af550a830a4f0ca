"""Commands on a real terminal, most of them under an interactive shell."""

import os
import signal
import termios

import pytest

from support import SCRATCHFS, wait_for
from support.terminal import Shell, Terminal

RUN = "scratchfs run -q --no-prompt -s s --"
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"

# Unlike `wait`, this cannot miss a trapped signal that comes just before it.
IDLE = "while :; do sleep 0.02; done"

# Its output differs from the echo of its command line.
READY = "echo re\"\"ady"


def run(box, *argv, **options):
    return Terminal(box, [SCRATCHFS, "run", "-q", "--no-prompt", "-s", "s", "--", *argv], **options)


def test_command_has_a_terminal_of_its_own_like_the_users(box):
    script = "stty size; stty -g; test -t 0 -a -t 1 -a -t 2 && echo x >/dev/tty"
    native = Terminal(box, ["sh", "-c", script], rows=31, columns=97)
    inside = run(box, "sh", "-c", f"tty; {script}", rows=31, columns=97)
    assert native.wait() == inside.wait() == 0
    assert inside.unread == "/dev/pts/0\r\n" + native.unread


def test_modes_are_restored_whatever_the_command_leaves(box):
    terminal = Terminal(box, ["sh", "-c", f"stty -g; {RUN} sh -c 'stty raw; kill -9 $$'; stty -g"])
    assert terminal.wait() == 0
    before, after = terminal.unread.split()
    assert before == after


def test_all_output_arrives(box):
    terminal = run(box, "seq", "30000")
    assert terminal.wait() == 0
    assert terminal.unread == "".join(f"{n}\r\n" for n in range(1, 30001))


def test_lines_and_end_of_input_typed_ahead_arrive(box):
    terminal = Terminal(box, ["sh", "-c", f"read go; exec {RUN} wc -l"])
    terminal.type(f"go\na\nb\n{CTRL_D}")
    assert terminal.wait() == 0
    assert terminal.unread.endswith("2\r\n")


def test_ctrl_c(box):
    terminal = run(box, "sh", "-c", "echo ready; exec sleep 100")
    terminal.expect("ready")
    terminal.type(CTRL_C)
    assert terminal.wait() == 130


@pytest.mark.parametrize("line", ["for i in 1 2; do {}; done", "bash loop", "bash loop </dev/null"])
def test_ctrl_c_ends_the_loop_around_run(box, line):
    command = f"{RUN} sh -c '{READY}; exec sleep 100'"
    box.write({"loop": f"for i in 1 2; do {command}; done"})
    shell = Shell(box)
    shell.type(line.format(command) + "\n")
    shell.expect("ready")
    shell.type(CTRL_C)
    assert shell.prompt() == 130


@pytest.mark.parametrize("line", ["{}", "bash job", "{} | cat"])
def test_ctrl_z_and_fg(box, line):
    command = f"{RUN} sh -c '{READY}; read line; echo got $line'"
    box.write({"job": f"{command}; true"})
    shell = Shell(box)
    shell.type(line.format(command) + "\n")
    shell.expect("ready")
    shell.wait_until_raw()
    shell.type(CTRL_Z)
    assert shell.prompt() == 128 + signal.SIGTSTP
    shell.type("fg\n")
    shell.wait_until_raw()
    shell.type("more\n")
    shell.expect("got more")
    assert shell.prompt() == 0


def test_background_job_runs_until_it_reads(box):
    shell = Shell(box)
    shell.type(f"set -b; {RUN} sh -c '{READY}; read line; echo got $line' &\n")
    shell.expect("ready\r\n")
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.wait_until_raw()
    shell.type("more\r")
    shell.expect("more\r\ngot more")
    assert shell.prompt() == 0


def test_ctrl_z_and_bg_leave_the_terminal_to_the_shell(box):
    shell = Shell(box)
    shell.type(f"{RUN} bash -c 'trap \"exit 4\" CONT; {READY}; {IDLE}'\n")
    shell.expect("ready")
    shell.type(CTRL_Z)
    shell.prompt()
    shell.type("bg; wait %1\n")
    assert shell.prompt() == 4


def test_terminal_is_raw_again_after_run_itself_was_stopped(box):
    shell = Shell(box)
    shell.type(f"{RUN} sh -c '{READY}; exec sleep 100'\n")
    shell.expect("ready")
    shell.wait_until_raw()
    os.kill(shell.foreground_group(), signal.SIGSTOP)
    assert shell.prompt() == 128 + signal.SIGSTOP
    shell.type("fg\n")
    shell.wait_until_raw()
    shell.type(CTRL_C)
    assert shell.prompt() == 130


@pytest.mark.parametrize("redirection", ["", "</dev/null"])
def test_resize(box, redirection):
    script = f"trap \"stty size </dev/tty; exit\" WINCH; echo ready; {IDLE}"
    terminal = Terminal(box, ["sh", "-c", f"{RUN} bash -c '{script}' {redirection}"])
    terminal.expect("ready")
    terminal.resize(50, 132)
    terminal.expect("50 132")


def test_shell_inside_has_job_control(box):
    terminal = run(box, "env", "PS1=in:$?> ", "bash", "--norc", "-i")
    terminal.expect("in:0> ")
    terminal.type(f"sh -c '{READY}; exec cat'\n")
    terminal.expect("ready")
    terminal.type(CTRL_Z)
    terminal.expect(r"Stopped[\s\S]*in:148> ")
    terminal.type("fg\necho-me\n")
    terminal.expect("exec cat")
    terminal.type(CTRL_D)
    terminal.expect(r"in:\d+> ")
    terminal.type("kill -9 %1; exit 3\n")
    assert terminal.wait() == 3


def test_full_screen_editor(box):
    box.write({"file": "first\n"})
    shell = Shell(box)
    shell.type(f"TERM=xterm {RUN} vim -u NONE -i NONE -n file\n")
    shell.expect("first")
    shell.type("osecond\x1b")
    shell.expect("second")
    shell.type(":suspend\r")
    assert shell.prompt() == 128 + signal.SIGTSTP
    shell.type("fg\n")
    shell.expect("second")
    shell.type(":wq\r")
    assert shell.prompt() == 0
    assert box.inside("cat file") == "first\nsecond\n"


def test_pipe_gets_plain_bytes_while_stderr_is_the_terminal(box):
    terminal = Terminal(box, ["sh", "-c", f"{RUN} sh -c 'test -t 2 && echo e >&2; echo o' | od -c"])
    assert terminal.wait() == 0
    assert "e\r\n" in terminal.unread and r"0000000   o  \n" in terminal.unread


def test_keys_are_left_to_others_until_the_command_reads(box):
    reader = "(read ready; echo $ready; read line </dev/tty; echo reader got $line)"
    terminal = Terminal(box, ["sh", "-c", f"{RUN} sh -c 'echo ready; exec yes' | {reader}"])
    terminal.expect("ready")
    assert terminal.modes()[3] & termios.ICANON
    terminal.type("q\n")
    terminal.expect("reader got q")


def test_command_in_a_pipeline_that_polls_gets_its_input(box):
    poller = "import select; print(1, flush=True); select.select([0], [], []); print(input() * 2)"
    terminal = Terminal(box, ["sh", "-c", f"{RUN} python3 -Sc '{poller}' | cat"])
    terminal.expect("1")
    terminal.type("ab\n")
    terminal.expect("abab")


def test_command_substitution_can_read_the_terminal(box):
    shell = Shell(box)
    shell.type(f"echo got $({RUN} head -1)\n")
    shell.wait_until_raw()
    shell.type("more\n")
    shell.expect("got more")


def test_command_that_ignores_job_control_gets_single_keys(box):
    script = "(trap \"\" TTOU; stty -icanon); echo ready >&2; until read -t 0; do :; done"
    terminal = Terminal(box, ["sh", "-c", f"{RUN} bash -c '{script}' | cat"])
    terminal.expect("ready")
    terminal.wait_until_raw()
    terminal.type("a")
    assert terminal.wait() == 0


def test_password_prompt_with_all_stdio_redirected(box):
    script = "exec <>/dev/tty; stty -echo; echo Password: >/dev/tty; read word; echo $word"
    terminal = Terminal(box, ["sh", "-c", f"{RUN} sh -c '{script}' </dev/null >out 2>&1"])
    terminal.expect("Password:")
    terminal.type("secret\n")
    assert terminal.wait() == 0
    assert "secret" not in terminal.unread
    assert (box.workspace / "out").read_text() == "secret\n"


def test_closing_the_terminal_ends_everything(box):
    box.env["SCRATCHFS_LINGER"] = "0"
    terminal = run(box, "sh", "-c", "setsid sleep 100 & echo ready; exec sleep 100")
    terminal.expect("ready")
    terminal.hang_up()
    assert terminal.process.wait(30) == 128 + signal.SIGHUP
    wait_for(lambda: not box.pids())
