"""Exit statuses, signals and stdio without a terminal: a command behaves as it does outside."""

import os
import signal
import socket
import subprocess

import pytest

from support import is_stopped, wait_for

RUN = "scratchfs run -q -s s --"


def start(box, script, **options):
    """Returns once the script has printed its first line."""
    process = box.spawn("run", "-q", "-s", "s", "--", "bash", "-c", script, **options)
    assert process.stdout.readline()
    return process


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("exit 255", 255), ("kill -TERM $$", 143), ("kill -KILL $$", 137),
    ("kill -INT $$", 130), ("kill -KILL 0", 137)])
def test_exit_status(box, script, status):
    box.run(script, status=status)


@pytest.mark.parametrize("name, status, message", [
    ("no-such-program", 127, "command not found"), ("./absent", 127, "No such file"),
    ("./plain", 126, "Permission denied"), ("./closed", 126, "Permission denied"),
    ("./orphan", 127, "interpreter"), ("make && ./test", 127, "sh -c")])
def test_command_that_cannot_be_executed(box, name, status, message):
    box.write({"plain": "true\n", "orphan": "#!/no/such/shell\n", "closed/": ""})
    box.host("chmod +x orphan && chmod 0 closed")
    path = f"{box.workspace}/closed:{box.env['PATH']}"
    assert message in box.cli("run", "--", name, status=status, env={"PATH": path}).stderr


def test_arguments_of_any_bytes_and_size_arrive(box):
    words = ["", "a b", os.fsdecode(b"\xff\n"), *["x" * 100_000] * 10]
    assert box.cli("run", "-q", "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"


def test_umask_limits_and_ignored_signals_are_the_callers(box):
    probe = "bash -c 'umask; ulimit -Sn; ulimit -Hn; grep -E \"Sig(Ign|Blk)\" /proc/self/status'"
    setup = "umask 027; ulimit -Sn 123; trap '' HUP;"
    assert box.host(f"{setup} {RUN} {probe}") == box.host(f"{setup} {probe}")


def test_bulk_data_passes_through_pipes_and_files(box):
    data = os.urandom(5 << 20)
    assert box.run("cat", input=data, text=False).stdout == data
    (box.outside / "in").write_bytes(data)
    box.host(f"{RUN} cat <in >out", cwd=box.outside)
    assert (box.outside / "out").read_bytes() == data


def test_stdout_and_stderr_keep_their_order_in_one_file(box):
    script = "for i in {1..500}; do echo $i; echo e$i >&2; done"
    box.host(f"echo before >log; {RUN} bash -c '{script}' >>log 2>&1", cwd=box.outside)
    expected = "".join(f"{i}\ne{i}\n" for i in range(1, 501))
    assert (box.outside / "log").read_text() == "before\n" + expected


def test_stdout_and_stderr_stay_apart(box):
    box.host(f"{RUN} sh -c 'echo 1; echo 2 >&2' >out 2>err", cwd=box.outside)
    assert [(box.outside / name).read_text() for name in ("out", "err")] == ["1\n", "2\n"]


@pytest.mark.parametrize("feed", ["cat lines | {{ {} }}", "{{ {} }} <lines"])
def test_stdin_that_is_not_read_is_left(box, feed):
    box.write({"lines": "one\ntwo\nthree\n"})
    script = f"{RUN} true; {RUN} sh -c 'read line; echo got $line'; cat;"
    assert box.host(feed.format(script)) == "got one\ntwo\nthree\n"


def test_files_on_stdio_cannot_be_reached(box):
    script = "sh -c 'chmod 666 /dev/stdin /dev/stderr; echo added >>/dev/stdin'"

    def attempt(prefix):
        box.host(f"echo kept >in; : >out; chmod 600 in out; {prefix} {script} <in 2>out",
                 cwd=box.outside)
        return box.host("stat -c %a in out; cat in", cwd=box.outside)

    assert attempt("") == "666\n666\nkept\nadded\n"
    assert attempt(RUN) == "600\n600\nkept\n"


def test_nothing_can_be_written_into_the_callers_stdin(box):
    script = "true | {{ {} sh -c 'echo added >/dev/stdin'; cat; }}"
    assert box.host(script.format("")) == "added\n"
    assert box.host(script.format(RUN)) == ""


def test_only_stdio_is_inherited(box):
    assert box.host(f"{RUN} sh -c 'ls /proc/$$/fd' 7</etc/passwd 9>/dev/null") == "0\n1\n2\n"


def test_unix_stream_is_passed_and_other_sockets_are_relayed(box):
    for kind, seen in ((socket.SOCK_STREAM, b"socket"), (socket.SOCK_DGRAM, b"fifo")):
        ours, theirs = socket.socketpair(type=kind)
        with ours, theirs:
            box.run("stat -Lc %F /dev/stdout", stdout=theirs)
            assert ours.recv(100).strip() == seen


def test_reader_that_leaves_ends_the_command(box):
    assert box.host(f"{RUN} yes | head -1; echo ${{PIPESTATUS[0]}}") == "y\n141\n"


def test_output_that_cannot_be_written_is_an_error(box):
    with open("/dev/full", "wb") as full:
        assert "No space left" in box.run("echo lost", stdout=full, status=125).stderr


def test_input_that_cannot_be_read_is_an_error(box):
    with open("/proc/self/mem", "rb") as unreadable:  # nothing is mapped at its start
        assert "Input/output error" in box.run("cat", stdin=unreadable, status=125).stderr
    assert box.host(f"{RUN} echo ran <.; {RUN} echo ran 0>f") == "ran\nran\n"


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "USR2"])
def test_signal_is_passed_on(box, name):
    process = start(box, f"trap 'exit 9' {name}; echo ready; while :; do read -t 0.02; done")
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.wait(30) == 9


def test_run_stops_and_continues_with_its_command(box):
    process = start(box, "echo ready; kill -STOP $$; echo resumed")
    wait_for(lambda: is_stopped(process.pid))
    process.send_signal(signal.SIGCONT)
    assert process.communicate(timeout=30)[0] == "resumed\n"


def test_command_that_is_continued_from_inside_wakes_run(box):
    box.cli("start", "-s", "s")
    process = start(box, "echo ready; echo $$ >pid; kill -STOP $$; exit 5")
    wait_for(lambda: is_stopped(process.pid))
    box.run("kill -CONT $(cat pid)")
    assert process.wait(30) == 5


def test_background_process_keeps_its_output_after_run_returns(box):
    box.cli("start", "-s", "s")
    with open(box.outside / "log", "wb") as log:
        box.run("mkfifo go; (read <go; echo late) &", stdout=log, stderr=subprocess.STDOUT)
    box.run("echo >go")
    wait_for(lambda: (box.outside / "log").read_text() == "late\n")
