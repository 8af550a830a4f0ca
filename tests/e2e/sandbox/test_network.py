"""Egress, forwarded ports and their rules. Every test runs in a network with no way out."""

import hashlib
import json
import os
import resource
import tempfile
from pathlib import Path

import pytest
from support import wait_for, write_tree
from support.mock_hosts import (LARGE, LINK_LOCAL, PORT, PRIVATE, PRIVATE_V6, PROXY_PORT, PUBLIC,
                                PUBLIC_V6)
from support.network import Network

SITE = f"site.test:{PORT}"
PROXY = f"http://me:p%40ss@127.0.0.1:{PROXY_PORT}"

# Prints, for each HOST/PORT, the greeting of the server or why there was none.
GREET = r"""
for target in %s; do
    { head -n1 </dev/tcp/$target || true; } 2>&1 | sed -n '1{s/.*: //;p}'
done
"""
REFUSED, UNKNOWN = "Connection refused", "Name or service not known"


@pytest.fixture(scope="module")
def shared_network():
    network = Network(Path(tempfile.mkdtemp(dir=os.environ["E2E_DIR"])))
    yield network
    network.close()


@pytest.fixture(autouse=True)
def network(shared_network, box):
    shared_network.admit(box)
    return shared_network


def allow(*rules):
    return [word for rule in rules for word in ("--allow", rule)]


def greet(box, targets, *flags, **options):
    return box.inside(GREET % " ".join(targets), *flags, **options).splitlines()


def expect_greetings(box, expected, *flags, **options):
    assert dict(zip(expected, greet(box, expected, *flags, **options))) == expected


def python(box, program, *flags):
    return box.cli("run", "-q", "-s", "s", *flags, "--", "python3", "-Sc", program).stdout


def logged(box, *flags):
    lines = box.cli("log", "-s", "s", "--json", *flags).stdout.splitlines()
    return {event.get("target"): event for event in map(json.loads, lines)}


def converse(box, target, *flags):
    """A command that holds a connection, and passes each line of its stdin through it."""
    script = f"""exec 3<>/dev/tcp/{target}; head -n1 <&3
                 while read -r line; do echo "$line" >&3; head -n1 <&3; done"""
    return box.spawn("run", "-q", "-s", "s", *flags, "--", "bash", "-ec", script)


def say(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


# What is reachable

def test_by_default_nothing_is_reached_or_even_looked_up(box, network):
    targets = [f"site.test/{PORT}", f"{PUBLIC}/{PORT}", f"127.0.0.1/{PORT}"]
    assert greet(box, targets) == [UNKNOWN, "Network is unreachable", REFUSED]
    assert network.events("query") == network.events("connection") == []
    assert "site.test" in logged(box, "--denied")
    assert greet(box, targets, "--net", "host", session="control") == [PUBLIC, PUBLIC, "127.0.0.1"]


def test_a_rule_opens_its_names_and_ports_and_no_others(box, network):
    expect_greetings(box, {
        f"site.test/{PORT}": PUBLIC, f"SITE.test./{PORT}": PUBLIC, "site.test/80": REFUSED,
        "site.test/9": REFUSED, "deep.www.site.test/80": PUBLIC,
        f"deep.www.site.test/{PORT}": REFUSED, f"other.test/{PORT}": UNKNOWN,
        f"{PUBLIC}/{PORT}": REFUSED, "v6.test/80": PUBLIC_V6,
    }, *allow(SITE, "*.site.test", "v6.test"))

    assert set(network.events("query")) == {"site.test", "deep.www.site.test", "v6.test"}
    assert len(network.events("connection")) == 4
    assert logged(box)[SITE]["detail"] == PUBLIC
    assert {"site.test:80", "site.test:9", "other.test", f"{PUBLIC}:{PORT}"} \
        <= logged(box, "--denied").keys()


def test_addresses_and_ranges(box):
    expect_greetings(box, {
        f"{PUBLIC}/80": PUBLIC, f"::ffff:{PUBLIC}/80": PUBLIC, f"{PUBLIC_V6}/{PORT}": PUBLIC_V6,
        f"{PUBLIC_V6}/80": REFUSED, f"{PRIVATE}/{PORT}": PRIVATE, f"{PRIVATE}/80": REFUSED,
        f"{PRIVATE_V6}/{PORT}": REFUSED, "site.test/80": UNKNOWN,
    }, *allow("0.0.0.0/0", f"[::/0]:{PORT}", f"10.77.0.0/16:{PORT}"))


def test_public_is_any_public_address_on_the_web_ports(box):
    expect_greetings(box, {
        "other.test/80": PUBLIC, f"{PUBLIC_V6}/80": PUBLIC_V6, f"other.test/{PORT}": REFUSED,
        f"{PRIVATE}/80": REFUSED, f"{LINK_LOCAL}/80": REFUSED, "private.test/80": REFUSED,
        "missing.test/80": REFUSED,
    }, "--net", "public")


def test_a_name_leads_to_no_special_address_unless_a_rule_names_it(box, network):
    leads = {"private.test": PRIVATE, "private6.test": PRIVATE_V6, "link-local.test": LINK_LOCAL,
             "loopback.test": "127.0.0.1", "loopback6.test": "::1", "mapped.test": "127.0.0.1"}
    targets = [f"{name}/80" for name in leads]

    assert greet(box, targets, *allow("*.test")) == [REFUSED] * len(leads)
    assert network.events("connection") == []
    assert "private.test" in logged(box, "--denied")[f"{PRIVATE}:80"]["rule"]
    assert f"{PRIVATE}:80 (private.test leads to" in box.cli(
        "run", "-s", "s", "bash", "-c", ": </dev/tcp/private.test/80", status=1).stderr
    assert greet(box, ["mixed.test/80"]) == [PUBLIC]

    box.cli("allow", "-s", "s", *set(leads.values()))
    assert greet(box, targets) == list(leads.values())


def test_a_dead_server_fails_connect_and_a_silent_address_is_passed_over(box):
    expect_greetings(box, {"site.test/9": REFUSED, f"half-dead.test/{PORT}": PUBLIC},
                     *allow("site.test:9", f"half-dead.test:{PORT}"))
    assert "refused" in logged(box)["site.test:9"]["detail"]


def test_udp_is_refused_at_once(box, network):
    assert python(box, f"""
import socket
client = socket.socket(type=socket.SOCK_DGRAM)
client.settimeout(20)
client.connect(("{PUBLIC}", 443))
client.send(b"x")
try:
    client.recv(1)
except ConnectionRefusedError:
    print("refused")
""", "--net", "public") == "refused\n"


# Programs cannot tell

def test_real_clients_over_https(box, network):
    write_tree(network.www, {"hello": "hi\n", "repo/file": "content\n",
                             "left-pad": '{"name": "left-pad", "dist-tags": {"latest": "1.2.3"},'
                                         ' "versions": {"1.2.3": {"version": "1.2.3"}}}'})
    box.host(f"cd {network.www}/repo; git init -q; git add .; git commit -qm x;"
             "git update-server-info")
    env = dict.fromkeys(["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"],
                        network.certificate)

    assert box.inside("""
        curl -sS https://site.test/hello
        git clone -q https://site.test/repo/.git && cat repo/file
        node -e 'fetch("https://site.test/hello").then(r => r.text()).then(console.log)'
        npm view --no-update-notifier --fetch-retries 0 --globalconfig /dev/null \\
            --registry https://site.test left-pad version
    """, *allow("site.test"), env=env).split() == ["hi", "content", "hi", "1.2.3"]


def test_a_server_inside_has_every_port_to_itself(box):
    assert python(box, f"""
import socket
first = socket.create_connection(("site.test", {PORT}))
server = socket.socket(socket.AF_INET6)
server.bind(("::", {PORT}))
server.listen()
print(socket.create_connection(("site.test", {PORT})).recv(99).decode(), end="")
local = socket.create_connection(("localhost", {PORT}))
print(server.accept()[1][0] in ("::1", "::ffff:127.0.0.1"))
""", *allow(SITE)).split() == [PUBLIC, "True"]


def test_root_inside_can_serve_443_while_it_is_allowed(box, network):
    write_tree(network.www, {"hello": "hi\n"})
    assert python(box, """
import socket, subprocess
fetch = "curl -sSk https://site.test/hello".split()
subprocess.run(fetch)
server = socket.create_server(("", 443))
subprocess.run(fetch)
""", "--root", *allow("site.test")) == "hi\nhi\n"


def test_lookups_with_ai_addrconfig(box):
    assert python(box, """
from socket import *
for name, family in ("localhost", AF_INET), ("::1", 0), ("app.localhost", 0), (gethostname(), 0):
    print(bool(getaddrinfo(name, 80, family, flags=AI_ADDRCONFIG)))
""").split() == ["True"] * 4


@pytest.mark.tsan
def test_bytes_half_closes_and_resets_pass_through(box):
    assert python(box, f"""
import hashlib, socket
def command(line):
    client = socket.create_connection(("site.test", {PORT}))
    stream = client.makefile("rb")
    stream.readline()
    client.sendall(line)
    return client, stream

print(hashlib.sha256(command(b"large\\n")[1].read()).hexdigest())
client, stream = command(b"count\\n" + bytes(1_000_000))
client.shutdown(socket.SHUT_WR)
print(int(stream.read()))
client, stream = command(b"reset\\n")
print(stream.readline().decode().strip())
try:
    stream.read()
except ConnectionResetError:
    print("reset")
""", *allow(SITE)).splitlines() == [hashlib.sha256(LARGE).hexdigest(), "1000000", "last words",
                                    "reset"]


def test_what_was_sent_arrives_after_the_session_has_ended(box, network):
    box.run(f"""exec 3<>/dev/tcp/site.test/{PORT}; head -n1 <&3
                echo count >&3; head -c 12000000 /dev/zero >&3""", *allow(SITE))
    assert wait_for(lambda: network.events("counted")) == ["12000000"]


def test_a_thousand_connections_at_once(box, network):
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[1] >= 4096
    assert python(box, f"""
import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
address = socket.gethostbyname("site.test")
streams = [socket.create_connection((address, {PORT})).makefile("rw") for _ in range(1000)]
for number, stream in enumerate(streams):
    print(number, file=stream, flush=True)
print(all(stream.readline() and int(stream.readline()) == number
          for number, stream in enumerate(streams)))
""", *allow(SITE)) == "True\n"


# Live changes

@pytest.mark.tsan
def test_allow_and_disallow_act_on_a_running_session(box):
    box.cli("start", "-s", "s")
    assert greet(box, [f"site.test/{PORT}"]) == [UNKNOWN]

    box.cli("allow", "-s", "s", SITE, f"other.test:{PORT}")
    cut, kept = converse(box, f"site.test/{PORT}"), converse(box, f"other.test/{PORT}")
    for process in (cut, kept):
        assert process.stdout.readline().strip() == PUBLIC
        assert say(process, "before") == "before"

    box.cli("disallow", "-s", "s", SITE)
    assert say(cut, "after") == ""
    assert "reset" in cut.stderr.read()
    assert say(kept, "after") == "after"
    assert greet(box, [f"site.test/{PORT}"]) == [UNKNOWN]


def test_disallowing_an_address_cuts_what_a_name_led_there(box):
    process = converse(box, "private.test/80", *allow("private.test", PRIVATE))
    assert process.stdout.readline().strip() == PRIVATE
    box.cli("disallow", "-s", "s", PRIVATE)
    assert say(process, "after") == ""


def test_a_remembered_stand_in_grants_nothing(box):
    box.cli("start", "-s", "s", *allow("site.test"))
    address = box.inside("getent ahostsv4 site.test").split()[0]
    assert greet(box, [f"{address}/80"]) == [PUBLIC]
    box.cli("disallow", "-s", "s", "site.test")
    assert greet(box, [f"{address}/80"]) == [REFUSED]


def test_allow_always_reaches_later_sessions(box):
    box.cli("allow", "--always", "site.test")
    assert greet(box, ["site.test/80"]) == [PUBLIC]
    box.cli("disallow", "--always", "site.test")
    assert greet(box, ["site.test/80"]) == [UNKNOWN]


@pytest.mark.parametrize("rule, advice", [
    ("https://site.test/x", "without a scheme"), ("site.test:0", "1 to 65535"), ("*", "public")])
def test_a_bad_rule_is_explained(box, rule, advice):
    assert advice in box.run("true", *allow(rule), status=125).stderr


def waiting_request(box):
    return wait_for(lambda: box.json("requests", "-s", "s")["requests"], "a request")[0]


@pytest.mark.tsan
def test_ask_holds_a_connection_until_it_is_answered(box, network):
    box.cli("start", "-s", "s", "--ask")

    once = converse(box, f"site.test/{PORT}")
    request = waiting_request(box)
    assert request["target"] == SITE
    assert network.events("query") == network.events("connection") == []
    box.cli("approve", "-s", "s", request["id"], "--for", "once")
    assert once.stdout.readline().strip() == PUBLIC

    denied = converse(box, f"site.test/{PORT}")
    box.cli("deny", "-s", "s", waiting_request(box)["id"])
    assert REFUSED in denied.stderr.read()

    lasting = converse(box, f"other.test/{PORT}")
    box.cli("approve", "-s", "s", waiting_request(box)["id"], "--for", "session")
    assert lasting.stdout.readline().strip() == PUBLIC
    assert greet(box, [f"other.test/{PORT}"]) == [PUBLIC]

    box.cli("disallow", "-s", "s", f"other.test:{PORT}")
    assert (say(lasting, "cut"), say(once, "kept")) == ("", "kept")


def test_stop_does_not_wait_for_an_answer(box):
    box.cli("start", "-s", "s", "--ask")
    process = converse(box, f"site.test/{PORT}")
    waiting_request(box)
    box.cli("stop", "-s", "s")
    assert process.wait(60) != 0


# Forwarded ports

def test_host_port_reaches_that_one_service(box):
    expect_greetings(box, {f"127.0.0.1/{PORT}": "127.0.0.1", f"::1/{PORT}": "127.0.0.1",
                           "127.0.0.1/80": REFUSED}, "--host-port", PORT)


def test_a_host_port_can_be_added_live_as_allow_advises(box):
    box.cli("start", "-s", "s")
    assert "policy --host-port" in box.cli("allow", "-s", "s", f"localhost:{PORT}").stderr
    assert greet(box, [f"localhost/{PORT}"]) == [REFUSED]
    box.cli("policy", "-s", "s", "--host-port", PORT)
    assert greet(box, [f"localhost/{PORT}"]) == ["127.0.0.1"]


@pytest.mark.tsan
def test_publish_lets_the_host_reach_a_server_inside(box):
    server = box.spawn("run", "-q", "-s", "s", "--publish", 3000, "--", "python3", "-Suc", """
import socket
hidden = socket.create_server(("", 3001))
server = socket.create_server(("::1", 3000), family=socket.AF_INET6)
print("ready")
while True:
    server.accept()[0].sendall(b"inside\\n")
""")
    assert server.stdout.readline() == "ready\n"

    targets = ["127.0.0.1/3000"] * 20 + ["::1/3000", "127.0.0.1/3001", f"{PRIVATE}/3000"]
    assert box.host(GREET % " ".join(targets)).splitlines() == ["inside"] * 21 + [REFUSED] * 2
    box.cli("stop", "-s", "s")
    assert box.host(GREET % "127.0.0.1/3000").strip() == REFUSED


@pytest.mark.parametrize("flags, cause", [
    (["--publish", PORT], "already in use"),
    (["--publish", 3000, "--host-port", 3000], "both --host-port and --publish")])
def test_a_port_that_cannot_be_forwarded_stops_the_run(box, flags, cause):
    result = box.run("echo started", *flags, status=125)
    assert cause in result.stderr and result.stdout == ""


# The host's proxy

def test_connections_go_through_the_hosts_proxy(box, network):
    expect_greetings(box, {
        f"site.test/{PORT}": PUBLIC, f"only-the-proxy-knows.test/{PORT}": PUBLIC,
        f"mixed.test/{PORT}": PUBLIC, f"private.test/{PORT}": REFUSED,
        f"v6.test/{PORT}": PUBLIC_V6, "site.test/80": PUBLIC,
    }, *allow(f"*.test:{PORT}", "site.test"), env={"HTTPS_PROXY": PROXY, "no_proxy": "v6.test"})

    assert network.events("tunnel") == [SITE, f"only-the-proxy-knows.test:{PORT}",
                                        f"{PUBLIC}:{PORT}"]
    assert "p%40ss" not in box.inside("env", env={"HTTPS_PROXY": PROXY}) + str(logged(box))


def test_a_proxy_that_refuses_is_not_bypassed(box, network):
    env = {"https_proxy": f"127.0.0.1:{PROXY_PORT}"}
    assert greet(box, [f"site.test/{PORT}"], *allow(SITE), env=env) == [REFUSED]
    assert network.events("connection") == []
    assert "407" in logged(box)[SITE]["detail"]


def test_an_unusable_proxy_stops_only_a_run_that_needs_it(box):
    env = {"all_proxy": f"socks5://127.0.0.1:{PROXY_PORT}"}
    assert "$all_proxy" in box.run("true", *allow(SITE), env=env, status=125).stderr
    box.run("true", env=env)
