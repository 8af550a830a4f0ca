"""Entering a session with ssh and sftp, by the entry that ssh-config prints."""

import os
import re
import signal
from pathlib import Path

import pytest
from support import wait_for
from support.terminal import Terminal

HOST = "scratchfs-s"
SERVER = """exec python3 -Sc 'import socket
server = socket.create_server(("127.0.0.1", 8000)); print("up", flush=True)
server.accept()[0].send(b"from inside")'"""


def enter(box, *flags):
    """The start of an ssh command line for a new session."""
    box.inside("true", *flags)
    (box.outside / "config").write_text(box.cli("ssh-config", "-s", "s").stdout)
    return ["ssh", "-F", box.outside / "config"]


@pytest.mark.parametrize("flags", [[], ["--root"]], ids=str)
def test_a_terminal_writes_to_the_layer(box, flags):
    terminal = Terminal(box, [*enter(box, *flags), "-t", HOST,
                              f"tty; stty size; read line; echo $line >{box.workspace}/f; exit 7"])
    terminal.expect(r"/dev/pts/\d+\s+24 80")
    terminal.type("typed\n")
    assert terminal.wait() == 7
    assert box.changes() == {"f": "added"} and box.inside("cat f") == "typed\n"


def test_a_refusal_is_told_as_it_happens(box):
    terminal = Terminal(box, [*enter(box), HOST, "getent ahosts refused.test; read line"])
    terminal.expect(r"refused: connect refused.test[^\n]*\r\n")
    terminal.type("\n")
    assert terminal.wait() == 0 and "refused" not in terminal.unread


def test_a_refusal_waits_for_the_end_of_a_login_that_has_the_terminal(box):
    terminal = Terminal(box, ["sh", "-c", '"$@"; read line', "sh", *enter(box), "-t", HOST,
                              "getent ahosts refused.test; sleep 2.2; echo done"])
    assert "refused" not in terminal.expect(r"(?s).*done")[0]
    terminal.expect("refused: connect refused.test")


def test_sftp_reads_and_saves(box):
    box.write({"f": "old\n"})
    (box.outside / "new").write_text("new\n")
    box.exec(["sftp", *enter(box)[1:], "-b", "-", HOST],
             input=f"cd {box.workspace}\nlcd {box.outside}\nget f got\nput new f\n")
    assert (box.outside / "got").read_text() == (box.workspace / "f").read_text() == "old\n"
    assert box.inside("cat f") == "new\n"


def test_a_port_is_forwarded_and_none_is_opened(box):
    def listening():
        return [line for line in Path("/proc/net/tcp").read_text().splitlines() if " 0A " in line]

    ssh, before = enter(box), listening()
    server = box.popen([*ssh, HOST, SERVER])
    assert server.stdout.readline() == "up\n"
    assert listening() == before
    assert box.exec([*ssh, "-W", "localhost:8000", HOST]).stdout == "from inside"


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM], ids=str)
def test_a_started_session_keeps_what_a_login_left_running(box, ending):
    def commands():
        return [command["command"] for command in box.json("ps", "-s", "s")["commands"]]

    ssh = enter(box)
    box.cli("start", "-s", "s")
    script = "sleep 999 >/dev/null 2>&1 & echo $!; grep SigIgn /proc/self/status; read line"
    login = box.popen([*ssh, HOST, script], start_new_session=True)
    server = int(login.stdout.readline())
    assert int(login.stdout.readline().split()[1], 16) & 0xffff == 0
    assert commands() == ["ssh"]
    if ending:
        os.killpg(login.pid, ending)
    login.communicate()
    wait_for(lambda: commands() == [])
    assert box.inside(f"cat /proc/{server}/comm") == "sleep\n"


def test_a_login_has_the_sessions_variables_and_no_agent(box):
    box.env.update(ODD='a "b" \\ #c', OTHER="dropped", SSH_AUTH_SOCK=box.outside / "agent")
    box.popen(["ssh-agent", "-Da", box.outside / "agent"]).stdout.readline()
    got = box.exec([*enter(box, "--env", "ODD"), "-A", HOST,
                    'echo "$SCRATCHFS_SESSION|$ODD|$OTHER|$SSH_AUTH_SOCK|$SSHD_KEY"']).stdout
    assert got == 's|a "b" \\ #c|||\n'


def test_a_login_can_write_to_its_temporary_directories(box):
    odd = '/dev/shm/a "b" \\ &c'
    ssh = [*enter(box), HOST, 'mktemp; mktemp -p "$XDG_RUNTIME_DIR"']
    made = box.exec(ssh, env={"TMPDIR": "/proc/none", "XDG_RUNTIME_DIR": odd}).stdout
    assert [os.path.dirname(path) for path in made.splitlines()] == ["/tmp", odd]


def test_the_store_is_found_under_any_name(box):
    box.env["XDG_STATE_HOME"] = box.outside / "it's 100% \"odd\""
    ssh = enter(box)
    assert box.exec([*ssh, HOST, "echo in"], env={"XDG_STATE_HOME": None}).stdout == "in\n"


def test_only_the_clients_key_gets_in_and_no_session_sees_it(box):
    ssh = enter(box)
    config = box.outside / "config"
    key = re.search(r'IdentityFile "(.*)"', config.read_text())[1]
    box.exec([*ssh, HOST, f"test ! -e {key}"])
    config.write_text(config.read_text().replace(key, key.replace("/client", "/host")))
    assert "Permission denied" in box.exec([*ssh, HOST, "true"], status=255).stderr
