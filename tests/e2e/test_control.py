"""The control protocol, spoken by hand to a daemon that the test started."""

import os
import re
import socket
import struct
import threading
from pathlib import Path

import pytest

from support import wait_for
from support.sessions import daemon_pid, hold, release

FIXTURES = Path(__file__).parent / "fixtures"


def encode(version=1, **fields):
    body = b"".join(b"%s %d\n%s\0\n" % (key.encode(), len(value), value.encode())
                    for key, value in fields.items())
    return struct.pack("<4sII", b"SFSC", version, len(body)) + body


def exchange(connection, message):
    connection.sendall(message)
    reply = connection.makefile("rb")
    magic, version, size = struct.unpack("<4sII", reply.read(12))
    assert (magic, version) == (b"SFSC", 1)
    body = reply.read(size).decode()
    return dict(re.findall(r"([a-z-]+) \d+\n([^\0]*)\0\n", body))


def address(box):
    return str(box.store / "sessions/s/control")


def connect(box):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(address(box))
    return connection


def test_a_client_of_the_first_version_is_understood(box):
    box.cli("start", "-s", "s")
    with connect(box) as connection:
        reply = exchange(connection, (FIXTURES / "control-1-state").read_bytes())
    assert (reply["started"], reply["commands"], reply["pid"]) == ("1", "0", str(daemon_pid(box)))


def test_bad_messages_are_refused_and_the_daemon_goes_on(box):
    box.cli("start", "-s", "s")
    for message, words in [
            (b"GET / HTTP/1", "not a control message"),
            (encode(version=2), "different control protocols"),
            (struct.pack("<4sII", b"SFSC", 1, 0xffffffff), "at most"),
            (struct.pack("<4sII", b"SFSC", 1, 12) + b"request 99\nx", "malformed"),
            (encode(), "names no request"),
            (encode(request="levitate"), "does not know"),
            *[(encode(request=name), "malformed")
              for name in ("spawn", "finish", "amend", "snapshot", "resume")]]:
        with connect(box) as connection:
            assert words in exchange(connection, message)["message"]
    with connect(box) as stalled:
        stalled.sendall(b"SF")
        box.run("true")


def test_a_daemon_of_another_version_is_named(box):
    box.run("true")
    wait_for(lambda: not box.pids())

    def answer():
        with listener.accept()[0] as connection:
            connection.sendall(encode(version=2))
            while connection.recv(4096):
                pass

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address(box))
        listener.listen()
        threading.Thread(target=answer, daemon=True).start()
        error = box.json("run", "-s", "s", "true", status=125)["error"]
    assert error["code"] == "unsupported_version" and "that started it" in error["hint"]


def test_a_freeze_keeps_the_daemon_but_not_the_commands(box):
    command = hold(box, "-s", "s", first="setsid sleep 1000 &>/dev/null & :")
    with connect(box) as connection:
        assert exchange(connection, encode(request="freeze"))["busy"] == "1"
        release(command)
        pid = daemon_pid(box)
        box.run("! pgrep -x sleep")
        assert pid and daemon_pid(box) == pid
    wait_for(lambda: not box.pids(), "the daemon to end")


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
    box.write({"ask.py": ASK, "message": (FIXTURES / "control-1-state").read_bytes()})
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
