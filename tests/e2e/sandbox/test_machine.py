"""Ordinary machines: their names, devices, services and ports, and what `run` says meanwhile."""

import errno
import json
import os
import re
import socket

import pytest
from support import wait_for, write_tree
from support.terminal import Terminal

SERVE = """import socket, sys
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen(); print(flush=True)
while True: server.accept()[0].send(sys.argv[2].encode())"""
ASK = """import socket, sys
for _ in sys.stdin:
    client = socket.socket(socket.AF_UNIX)
    print(client.connect_ex(sys.argv[1]) or client.recv(9).decode(), flush=True)"""


def serve(box, path, word):
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    server = box.popen(["python3", "-Sc", SERVE, path, word])
    server.stdout.readline()
    return server


def asker(box, path, *flags, **options):
    """A function that says who answers at `path`, to a command that goes on running."""
    run = box.spawn("run", "-qs", "s", *flags, "python3", "-Sc", ASK, path, **options)

    def ask():
        print(file=run.stdin, flush=True)
        return run.stdout.readline().strip()

    return ask


def ask_once(box, path, *flags, **options):
    return box.cli("run", "-qs", "s", *flags, "python3", "-Sc", ASK, path, input="\n", **options)


def test_a_socket_follows_its_server(box):
    path = box.outside / "service/socket"
    server = serve(box, path, "first")
    ask = asker(box, path, "--socket", path)
    assert ask() == "first"
    for word in ("second", "third"):
        server.kill()
        if word == "third":
            box.host(f"rm -r {path.parent}")
        server = serve(box, path, word)
        wait_for(lambda: ask() == word)
    assert box.inside(f"grep -c {path} /proc/self/mountinfo") == "1\n"

    # What takes its place is passed through only if it is a socket.
    box.host(f"rm {path}; mkdir {path}")
    box.run(f"echo leak >{path}/f", status=1)
    assert list(path.iterdir()) == []


def test_a_socket_whose_server_was_down_at_the_start_is_bound_later(box):
    path = box.outside / "socket"
    serve(box, path, "first")
    box.inside("true", "--socket", path)
    box.cli("stop", "-s", "s")
    path.unlink()
    box.cli("start", "-s", "s")
    serve(box, path, "later")
    assert ask_once(box, path).stdout == "later\n"


AGENT = "/run/scratchfs/ssh-agent"


@pytest.mark.parametrize("is_agent", [False, True], ids=["socket", "agent"])
def test_a_socket_follows_a_symlink_that_the_host_points_elsewhere(box, is_agent):
    link = box.home / ".ssh/auth_sock"
    path, *flags = (AGENT, "--ssh-agent") if is_agent else (link, "--socket", link)
    env = {"SSH_AUTH_SOCK": link}
    serve(box, box.outside / "a/socket", "first")
    box.host(f"mkdir ~/.ssh; ln -s {box.outside}/a/socket {link}")
    ask = asker(box, path, *flags, env=env)
    assert ask() == "first"

    box.host(f"ln -sf {box.outside}/b/socket {link}; rm -r {box.outside}/a")
    for word in ("second", "third"):
        serve(box, box.outside / "b/socket", word)
        wait_for(lambda: ask() == word)
    assert ask_once(box, path, *flags, env=env).stdout == "third\n"
    box.cli("stop", "-s", "s")
    assert ask_once(box, path, env=env).stdout == "third\n"
    assert box.changes() == {}


@pytest.mark.parametrize("way", ["grant", "revoked", "damaged_log", "direct", "chain"])
def test_a_symlink_that_the_session_can_set_leads_to_no_other_socket(box, way):
    place = box.workspace if way == "direct" else box.outside / "granted"
    link = place / "link"
    named = box.outside / "stable" if way in ("direct", "chain") else link
    serve(box, box.outside / "given", "given")
    serve(box, box.outside / "other", "other")
    box.host(f"cd {box.outside}; mkdir -p {place}; ln -s $PWD/given {link}; ln -s {link} stable")
    flags = ["--mode", "direct"] if way == "direct" else ["--write", place]
    env = {"SSH_AUTH_SOCK": box.outside / "given"}
    box.run("true", "--socket", named, "--ssh-agent", *flags)
    assert ask_once(box, named).stdout == "given\n"

    box.run(f"ln -sf {box.outside}/other {link}")
    assert link.resolve().name == "other"
    if way in ("revoked", "damaged_log"):
        box.cli("revoke", "-s", "s", place)
    if way == "damaged_log":
        box.cli("stop", "-s", "s")
        log = box.store / "sessions/s/audit"
        log.write_bytes(log.read_bytes().replace(b"\trevoke\t", b"\trevoka\t"))
    assert ask_once(box, named).stdout == f"{errno.ECONNREFUSED}\n"
    assert ask_once(box, AGENT, env=env).stdout == "given\n"
    assert "could have set" in box.run("true", env={"SSH_AUTH_SOCK": named}, status=125).stderr


def test_forks_publish_one_inner_port_on_free_ones(box):
    def greeting(port):
        with socket.create_connection(("127.0.0.1", port)) as client:
            return client.recv(9).decode()

    said = box.cli("start", "-s", "one", "--publish", "0:8000").stderr
    ports = {"one": int(re.search(r"localhost:(\d+) leads to port 8000", said)[1]),
             "two": box.json("start", "-s", "two", "--publish", "0:8000")["published"][0]["host"]}
    for name, port in ports.items():
        box.spawn("run", "-qs", name, "python3", "-Sc", f"""if True:
            import socket; server = socket.create_server(("127.0.0.1", 8000)); print(flush=True)
            server.accept()[0].send(b"{name}")""").stdout.readline()
        assert greeting(port) == name
        assert box.cli("ports", "-s", name).stdout == f"localhost:{port} -> 8000\n"

    box.cli("policy", "-s", "one", "--unpublish", "8000")
    with pytest.raises(ConnectionRefusedError):
        greeting(ports["one"])
    for form in ("{}", "{}:8000"):
        box.cli("policy", "-s", "one", "--publish", "0:8000")
        taken = box.json("ports", "-s", "one")["published"][0]["host"]
        box.cli("policy", "-s", "one", "--unpublish", f"{taken}:8001", status=1)
        box.cli("policy", "-s", "one", "--unpublish", form.format(taken))
    box.cli("stop", "-s", "two")
    assert [box.json("ports", "-s", name)["published"] for name in ports] == [[], []]


def test_a_device_is_there_only_when_it_is_named(box):
    probe = "stat -c %t:%T /dev/fuse; : <>/dev/fuse; ! touch /dev/fuse 2>/dev/null || id -u"
    assert box.inside(probe, "--device", "/dev/fuse").startswith("a:e5\n")
    box.run("test -e /dev/fuse", session="without", status=1)


def test_the_hosts_terminals_are_no_devices_to_pass(box):
    master, slave = os.openpty()
    refused = box.run("true", "--device", os.ttyname(slave), status=125)
    assert "a terminal of the host's" in refused.stderr
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("variable", ["TMPDIR", "XDG_RUNTIME_DIR"])
def test_a_directory_for_temporary_files_is_writable_wherever_it_is(box, variable):
    write_tree(box.home, {".unknown/tmp/private": "x", "hidden/tmp/private": "x"})
    make = f'test ! -e "${variable}/private"; mktemp -p "${variable}"'
    for path in ("/dev/shm/made/here", box.home / ".unknown/tmp", box.home / "missing/tmp"):
        assert box.inside(make, session=None, env={variable: path}).startswith(f"{path}/")
    box.inside(make, "--hide", box.home / "hidden", env={variable: box.home / "hidden/tmp"})


@pytest.mark.parametrize("mode", ["scratch", "read-only"])
@pytest.mark.parametrize("variable", ["TMPDIR", "XDG_RUNTIME_DIR"])
def test_such_a_directory_is_no_change_by_itself(box, variable, mode):
    write_tree(box.home, {".unknown/tmp/private": "x", ".unknown/private": "x"})
    for path in (box.home / ".unknown/tmp", "/run/no-such-directory",
                 box.home / "missing/tmp", box.workspace / "out"):
        if mode == "read-only" and path in (box.home / "missing/tmp", box.workspace / "out"):
            continue  # these cannot be made, and so are moved
        look = f'test -w "${variable}"; echo "${variable}"; find ~/.unknown -type f || :'
        assert box.inside(look, "--mode", mode, session=None, env={variable: path}) == f"{path}\n"
        assert box.json("list")["sessions"] == []

    box.run("test ! -f ~/.unknown/private", env={"TMPDIR": box.home / ".unknown/private"})


def test_an_empty_one_stays_out_of_a_commit(box):
    env = {"TMPDIR": box.workspace / "out/tmp"}
    box.run("echo >f", env=env)
    assert box.changes() == {"f": "added"}
    box.cli("commit", "-s", "s")
    assert [path.name for path in box.workspace.iterdir()] == ["f"]
    box.run("echo >$TMPDIR/g", env=env)
    box.cli("commit", "-s", "s")
    assert (box.workspace / "out/tmp/g").exists()


def test_what_is_written_to_a_missing_one_in_the_workspace_is_reviewed(box):
    box.run("echo >$TMPDIR/f", env={"TMPDIR": box.workspace / "out"})
    assert "out/f" in box.changes()


@pytest.mark.long
def test_chromium_trusts_the_users_own_authority(box):
    box.host("""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \\
            -subj /CN=mine -keyout ca.key -out ca
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \\
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false \\
            -CA ca -CAkey ca.key -keyout key -out certificate; echo page-text >page.txt""")
    browse = """openssl s_server -quiet -WWW -accept 8443 -cert certificate -key key &
        until (: </dev/tcp/localhost/8443) 2>/dev/null; do sleep 0.1; done
        chromium --headless --no-sandbox --user-data-dir=/tmp/profile \\
            --dump-dom https://localhost:8443/page.txt 2>/dev/null
        test ! -e ~/.pki/nssdb/marker"""
    assert "page-text" not in box.inside(browse, session="before", timeout=180)
    box.host("""mkdir -p ~/.pki/nssdb; touch ~/.pki/nssdb/marker; db=sql:$HOME/.pki/nssdb
        certutil -d $db -N --empty-password; certutil -d $db -A -n mine -t C,, -i ca""")
    for mode in ("scratch", "direct"):
        assert "page-text" in box.inside(browse, "--mode", mode, session=mode, timeout=180)


def with_etc(box, files):
    """Has every later command see these in /etc, in a mount namespace of its own."""
    write_tree(box.top / "etc", files)
    binds = "".join(f"mount --bind {box.top}/etc/{name} /etc/{name}; " for name in files)
    box.wrapper = ["unshare", "--mount", "--uts", "sh", "-ec", binds + 'exec "$@"', "sh"]


@pytest.mark.root_only
def test_the_machines_name_leads_to_loopback(box):
    name = socket.gethostname()
    with_etc(box, {"hosts": f"127.0.0.1 localhost\n 10.9.8.7\t{name}.corp.test {name} # me\n"
                            f"10.9.8.6 {name}x # {name}"})
    got = box.inside(f"getent ahostsv4 {name} | head -n1; getent hosts {name}x; hostname -f")
    assert [line.split()[0] for line in got.splitlines()] == ["127.0.0.1", "10.9.8.6",
                                                              f"{name}.corp.test"]
    assert box.changes() == {}
    assert "10.9.8.7" in box.inside("cat /etc/hosts", "--net", "host", session="shared")


@pytest.mark.root_only
def test_a_name_that_no_file_has_does_so_without_its_domain_too(box):
    with_etc(box, {"hosts": "127.0.0.1 localhost\n"})
    box.wrapper[-2] = "hostname Desk.corp.test; " + box.wrapper[-2]
    got = box.inside("for name in desk.corp.test desk des; do getent ahostsv4 $name || :; done")
    assert [line.split()[0] for line in got.splitlines() if "STREAM" in line] == ["127.0.0.1"] * 2


@pytest.mark.plain_only
@pytest.mark.user_only
def test_a_user_who_is_in_no_file_has_a_name(box):
    """A preloaded library stands for a directory service: only the host's processes can ask it."""
    box.host(f"gcc -shared -fPIC -xc - -o {box.outside}/service.so", input="""
        #include <grp.h>
        #include <pwd.h>
        struct passwd user = { "remote", "x", 70001, 70002, "A: User", "/home/remote", "/bin/sh" };
        struct group group = { "staffers", "x", 70002 };
        struct passwd *getpwuid(uid_t uid) { return &user; }
        struct group *getgrgid(gid_t gid) { return &group; }""")
    box.wrapper = ["unshare", "--map-user=70001", "--map-group=70002"]
    service = {"LD_PRELOAD": box.outside / "service.so"}
    got = box.inside("whoami; id -gn; node -p 'os.userInfo().homedir'; id -un 0", env=service)
    assert got.split() == ["remote", "staffers", "/home/remote", "root"]
    box.cli("stop", "-s", "s")
    box.run("whoami", status=1)

    # An editor logs in under that name, also where commands are root.
    box.run("true", "--root", session="root", env=service)
    (box.outside / "config").write_text(box.cli("ssh-config", "-s", "root", env=service).stdout)
    ssh = ["ssh", "-F", box.outside / "config", "scratchfs-root", "whoami"]
    assert box.exec(ssh, env=service).stdout == "remote\n"


REFUSED = "getent ahosts refused.test"


def test_a_refusal_is_told_while_the_command_runs_and_once(box):
    run = box.spawn("run", "-s", "s", "--result", box.outside / "result",
                    "sh", "-c", f"{REFUSED}; read line; {REFUSED}")
    assert "scratchfs allow -s s refused.test" in run.stderr.readline()
    assert "refused" not in run.communicate("\n")[1]
    assert len(json.loads((box.outside / "result").read_text())["refusals"]) == 1


@pytest.mark.parametrize("enter, leave", [("stty raw", "stty -raw"),
                                          (r"printf '\033[?1049h'", r"printf '\033[?1049l'")])
def test_a_refusal_waits_until_the_screen_shows_lines_again(box, enter, leave):
    terminal = Terminal(box, ["scratchfs", "run", "-s", "s", "sh", "-c",
                              f"{enter}; {REFUSED}; sleep 2.2; printf done; {leave}; read line"])
    assert "refused" not in terminal.expect(r"(?s).*done")[0]
    terminal.expect(r"\r\nrefused: connect refused.test[^\n]*\r\n")
    terminal.type("\n")
    assert terminal.wait() == 0 and "refused" not in terminal.unread


@pytest.mark.parametrize("flags", [[], ["--follow"]], ids=str)
def test_wait_tells_of_a_refusal_while_the_command_runs_and_once(box, flags):
    box.run("getent ahosts earlier.test", status=2)
    box.cli("run", "-s", "s", "--detach", "sh", "-c",
            f"{REFUSED}; until test -e go; do sleep .05; done; {REFUSED}; getent ahosts last.test")
    wait = box.spawn("wait", "-s", "s", *flags)
    assert "scratchfs allow -s s refused.test" in wait.stderr.readline()
    box.write({"go": ""})
    assert re.findall(r"connect (\w+)", wait.stderr.read()) == ["last"]

    box.run("sleep .02; getent ahosts later.test", status=2)
    said = box.cli("wait", "-s", "s", *flags, status=2).stderr
    assert re.findall(r"connect (\w+)", said) == ["refused", "last"]


def test_wait_leaves_a_pagers_screen_alone(box):
    box.cli("run", "-s", "s", "--detach", "sh", "-c", f"{REFUSED}; sleep .5; echo done")
    terminal = Terminal(box, ["sh", "-c", "stty raw; scratchfs wait -s s --follow"])
    assert "refused" not in terminal.expect(r"(?s).*done")[0]
    terminal.expect("refused: connect refused.test")


def test_a_refusal_is_told_under_a_spinner(box):
    terminal = Terminal(box, ["scratchfs", "run", "-s", "s", "bash", "-c",
                              f"{REFUSED}; until read -t 0; do printf '\\r-'; sleep .05; done"])
    terminal.expect(r"\r\nrefused: connect refused.test[^\n]*\r\n")
    terminal.type("\n")
    assert terminal.wait() == 0
