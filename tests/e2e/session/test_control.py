"""The control protocol, spoken by hand to a daemon that the test started."""

import io
import os
import signal
import socket
import struct

import pytest

from support.sessions import daemon_pid, hold, release, settle

VERSION = 2


def encode(version=VERSION, **fields):
    body = b"".join(b"%s %d\n%s\0\n" % (key.encode(), len(value), value.encode())
                    for key, value in fields.items())
    return struct.pack("<4sII", b"SFSC", version, len(body)) + body


def exchange(connection, message):
    connection.sendall(message)
    reply = connection.makefile("rb")
    magic, version, size = struct.unpack("<4sII", reply.read(12))
    assert (magic, version) == (b"SFSC", VERSION)
    body, fields = io.BytesIO(reply.read(size)), {}
    while heading := body.readline():
        key, length = heading.split()
        fields[key.decode()] = os.fsdecode(body.read(int(length)))
        assert body.read(2) == b"\0\n"
    return fields


def address(box):
    return str(box.store / "sessions/s/control")


def connect(box):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(address(box))
    return connection


def test_bad_messages_are_refused_and_the_daemon_goes_on(box):
    box.cli("start", "-s", "s")
    for message, words in [
            (b"GET / HTTP/1", "not a control message"),
            (encode(version=1), "different control protocols"),
            (struct.pack("<4sII", b"SFSC", VERSION, 0xffffffff), "at most"),
            (struct.pack("<4sII", b"SFSC", VERSION, 12) + b"request 99\nx", "malformed"),
            (encode(), "names no request"),
            (encode(request="levitate"), "does not know"),
            *[(encode(request=name), "malformed")
              for name in ("spawn", "finish", "amend", "snapshot", "resume")],
            (encode(request="view"), "names no path")]:
        with connect(box) as connection:
            assert words in exchange(connection, message)["message"]
    with connect(box) as stalled:
        stalled.sendall(b"SF")
        box.run("true")


OTHER_DAEMON = """import signal, socket, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
answer = bytes.fromhex(sys.argv[2])
if not answer:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(flush=True)
connections = []
while True:
    connections.append(listener.accept()[0])
    try:
        connections[-1].sendall(answer)
    except BrokenPipeError:
        pass
"""


def other_daemon(box, answer):
    """Listens in place of the daemon of "s". With no answer it hangs, deaf to SIGTERM too."""
    box.run("echo kept >f")
    settle(box)
    daemon = box.popen(["python3", "-c", OTHER_DAEMON, address(box), answer.hex()])
    daemon.stdout.readline()
    return daemon


def test_a_daemon_of_another_version_is_named_and_can_be_stopped(box):
    daemon = other_daemon(box, encode(version=1))
    for command, status in {"run true": 125, "status": 1, "cat f": 1, "snapshot": 1}.items():
        error = box.json(*command.split(), status=status, env={"SCRATCHFS_SESSION": "s"})["error"]
        assert error["code"] == "unsupported_version" and "scratchfs stop" in error["hint"]
    [listed] = box.json("list")["sessions"]
    assert listed["state"] == "unreachable" and "(2 and 1)" in listed["problem"]

    assert box.json("stop", "-s", "s")["was_running"]
    assert daemon.wait(30) == -signal.SIGTERM
    assert box.inside("cat f") == "kept\n"


def test_stop_wakes_a_suspended_daemon_and_loses_nothing(box):
    command = hold(box, "-s", "s", first="echo unsynced >f")
    os.kill(daemon_pid(box), signal.SIGSTOP)
    box.cli("stop", "-s", "s")
    assert command.wait(30) == 128 + signal.SIGTERM
    assert box.inside("cat f") == "unsynced\n"


@pytest.mark.long
def test_only_force_kills_a_daemon_that_hangs(box):
    daemon = other_daemon(box, b"")
    error = box.json("stop", "-s", "s", status=1)["error"]
    assert error["code"] == "timed_out" and "--force" in error["hint"]
    assert daemon.poll() is None
    box.cli("stop", "-s", "s", "--force")
    assert daemon.wait(30) == -signal.SIGKILL
    assert box.inside("cat f") == "kept\n"


def test_a_freeze_keeps_the_daemon_but_not_the_commands(box):
    command = hold(box, "-s", "s", first="setsid sleep 1000 &>/dev/null & :")
    with connect(box) as connection:
        assert exchange(connection, encode(request="freeze"))["busy"] == "1"
        release(command)
        pid = exchange(connection, encode(request="state"))["pid"]
        assert box.json("list")["sessions"][0]["state"] == "stopped"
        box.run("! pgrep -x sleep")
        assert exchange(connection, encode(request="state"))["pid"] == pid
    settle(box)


def test_a_command_that_ran_after_the_look_saves_an_unnamed_session(box):
    command = hold(box)
    [session] = box.json("list")["sessions"]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(box.store / "sessions" / session["name"] / "control"))
        exchange(connection, encode(request="state"))
        release(command)
        exchange(connection, encode(request="freeze"))
        box.run("echo x > f", session=session["name"])
        assert exchange(connection, encode(request="drop")) == {}
        exchange(connection, encode(request="leave"))
    assert box.changes(session=session["name"]) == {"f": "added"}


ASK = """import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
try:
    connection.sendall(open(sys.argv[2], "rb").read())
except BrokenPipeError:
    pass
print(connection.recv(12) and connection.recv(4096))
"""


def test_the_daemon_refuses_its_own_session_even_if_the_socket_is_let_in(box):
    box.cli("start", "-s", "s", "-w", box.outside)
    os.link(address(box), box.outside / "control")
    box.write({"ask.py": ASK, "message": encode(request="state")})
    ask = f"python3 ask.py {box.outside}/control message"
    assert "started" in box.host(ask)
    assert "from inside" in box.inside(ask)


@pytest.mark.root_only
def test_the_daemon_refuses_another_user(box):
    box.become_user()
    box.cli("start", "-s", "s")
    with connect(box) as connection:
        assert b"different users" in connection.makefile("rb").read()
    box.run("true")
