"""--ask: what would be refused waits for an answer from outside."""

import signal

import pytest
from support import wait_for

DIRECT = ("--mode", "direct", "--ask")


def waiting(box, script, count=1):
    """Starts a script in the started session, and returns it with its first request."""
    process = box.spawn("run", "-q", "-s", "s", "--", "bash", "-ec", script)
    wait_for(lambda: len(requests(box)) >= count, "a request")
    return process, requests(box)[0]


def requests(box):
    return box.json("requests", "-s", "s")["requests"]


def events(box, *kinds):
    return [line.split()[2] for line in box.cli("log", "-s", "s").stdout.splitlines()
            if line.split()[2] in kinds]


@pytest.mark.parametrize("exists", [False, True])
def test_once_covers_one_write_and_deny_refuses(box, exists):
    target = box.outside / "f"
    if exists:
        target.write_text("old")
    box.cli("start", "-s", "s", *DIRECT)
    process, request = waiting(box, f"(echo 1; echo 2) > {target}")
    assert (request["access"], request["target"]) == ("write", str(target))
    box.run("echo goes on > other")
    box.cli("approve", request["id"])
    assert process.wait(60) == 0

    process, request = waiting(box, f"echo 3 > {target}")
    box.cli("deny", request["id"])
    assert process.wait(60) == 1
    assert target.read_text() == "1\n2\n"
    assert events(box, "request", "approve", "deny") == ["request", "approve", "request", "deny"]
    assert "no request" in box.cli("approve", request["id"], status=1).stderr


@pytest.mark.parametrize("lasting", ["session", "always"])
def test_a_lasting_approval_is_not_asked_for_again(box, lasting):
    target = box.outside / "d"
    box.cli("start", "-s", "s", *DIRECT)
    process, request = waiting(box, f"mkdir {target}; touch {target}/first")
    box.cli("approve", "--for", lasting, request["id"])
    assert process.wait(60) == 0
    box.cli("stop")
    box.run(f"touch {target}/second")
    box.run(f"touch {target}/third", "--mode", "direct", session="later",
            status=0 if lasting == "always" else 1)
    assert (target / "second").exists()

    box.cli("revoke", "-s", "s", target)
    assert box.json("check", "-s", "s", "write", target, status=1)["route"] == "ask"


@pytest.mark.parametrize("command", ["policy", "run"])
def test_a_later_protection_ends_an_approval(box, command):
    target = box.outside / "f"
    box.cli("start", "-s", "s", *DIRECT)
    process, request = waiting(box, f"touch {target}")
    box.cli("approve", "--for", "session", request["id"])
    assert process.wait(60) == 0
    box.cli("stop")
    assert box.json("check", "write", target)["route"] == "host"
    box.cli(command, "-s", "s", "--protect", target, *["--", "true"] * (command == "run"))
    assert box.json("check", "write", target, status=1)["route"] == "ask"


@pytest.mark.parametrize("number, fatal", [(signal.SIGTERM, True), (signal.SIGWINCH, False)])
def test_a_fatal_signal_withdraws_a_request(box, number, fatal):
    target = box.outside / "f"
    target.touch()
    box.cli("start", "-s", "s", *DIRECT)
    process, request = waiting(box, f"echo $$ >pid; exec rm {target}")
    box.run(f"kill -{int(number)} $(cat pid)")
    if fatal:
        assert process.wait(60) != 0
    box.cli("approve", request["id"], status=int(fatal))
    process.wait(60)
    assert (target.exists(), requests(box)) == (fatal, [])


def test_silence_is_a_denial(box):
    box.run(f"echo x > {box.outside}/f", *DIRECT, "--ask-timeout", "100ms", status=1)
    assert list(box.outside.iterdir()) == []
    assert events(box, "request", "deny") == ["request", "deny"]


def test_an_approved_protection_leads_to_the_layer(box):
    box.write({"f": "old"})
    box.cli("start", "-s", "s", "--ask", "--protect", "f")
    process, request = waiting(box, "echo new > f")
    assert "protect" in box.cli("approve", "--for", "always", request["id"], status=1).stderr
    box.cli("approve", request["id"])
    assert process.wait(60) == 0
    assert box.changes() == {"f": "modified"} and (box.workspace / "f").read_text() == "old"


def test_many_waiting_writes_stall_neither_other_work_nor_stop(box):
    box.host(f"cd {box.outside}; mkdir $(seq 12)")
    box.cli("start", "-s", "s", *DIRECT)
    process, _ = waiting(box, f"for d in {box.outside}/*; do touch $d/f & done; wait", count=12)
    box.run("cat /etc/passwd > /tmp/copy")
    box.cli("stop")
    process.wait(60)
    assert list(box.outside.glob("*/f")) == []


def test_a_grant_releases_the_write_that_waits_for_it(box):
    box.cli("start", "-s", "s", *DIRECT)
    process, _ = waiting(box, f"echo x > {box.outside}/f")
    box.cli("grant", box.outside)
    assert process.wait(60) == 0 and (box.outside / "f").read_text() == "x\n"


def test_nothing_inside_can_answer_widen_or_reach_another_session(box):
    box.run("echo x > f", session="other")
    box.cli("start", "-s", "s", *DIRECT)
    _, request = waiting(box, f"touch {box.outside}/f")
    for words in (f"approve {request['id']}", f"grant {box.outside}", "policy --net host",
                  "commit -s other", "check -s other read /", "log"):
        box.run(f"scratchfs {words}", status=1)
    assert "from inside a session" in box.run("scratchfs run true", status=125).stderr
    box.run(f"ls {box.store}", status=2)
    assert requests(box) == [request] and not (box.workspace / "f").exists()
    box.run("scratchfs check read /")
