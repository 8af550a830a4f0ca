"""What a session can ask about itself, and what it cannot."""

import json

import pytest


def test_a_hook_can_label_a_point(box):
    assert box.inside("echo 1 >f; scratchfs snapshot mine; echo 2 >f") == "mine\n"
    box.cli("restore", "mine")
    assert box.inside("cat f") == "1\n"


def test_a_model_can_see_its_work(box):
    box.write({"f": "old\n"})
    box.run("echo new >f; mkdir d; echo x >d/g")
    assert "-old\n+new\n" in box.inside("scratchfs diff")
    assert box.inside("cd d; scratchfs -q diff --name-status g") == "A\td/g\n"
    assert box.inside("scratchfs diff --step 1 --name-status f") == "M\tf\n"
    assert len(json.loads(box.inside("scratchfs --json status -s s"))["changes"]) == 3
    assert box.inside("scratchfs steps; scratchfs blame f").count("echo new >f") == 2
    box.run("scratchfs status --exit-code", status=4)


@pytest.mark.parametrize("line", [
    "restore kept", "snapshot --delete kept", "snapshot step-1", "commit", "discard", "revert 1",
    "undo", "grant /", "steps --follow", "status -s other", "diff --against other", "status -C /",
    "from-inside -s s -- / commit"])
def test_nothing_else_is_done(box, line):
    box.run("echo theirs >g", session="other")
    box.run("echo 1 >f; scratchfs snapshot kept; echo 2 >f")
    refused = box.run(f"scratchfs {line}", status=None)
    assert refused.returncode in (1, 2) and "theirs" not in refused.stdout
    assert box.inside("cat f") == "2\n" and not (box.workspace / "f").exists()
    assert [each["name"] for each in box.json("snapshots", "-s", "s")["snapshots"]
            if each["kind"] == "manual"] == ["kept"]


ASK = """python3 -c 'import socket, sys
s = socket.socket(socket.AF_UNIX); s.connect("/dev/scratchfs")
s.sendall("".join(word + "\\0" for word in sys.argv[1:]).encode()); s.shutdown(1)
print(s.makefile("rb").read())' """


def test_the_daemon_believes_no_client(box):
    box.run("echo 1 >f")
    assert "added" in box.inside(ASK + "/ status")
    for words in ("/ commit", "/ -s s commit", "relative status", "", "/ run touch x"):
        assert "added" not in box.inside(ASK + words)
    assert list(box.workspace.iterdir()) == []


def test_it_reveals_nothing_hidden(box):
    box.write({"private": "SECRET\n", "f": "SEEN\n"})
    box.run("echo mine >private; echo mine >f")
    box.cli("policy", "--hide", box.workspace / "private")
    (box.home / ".npmrc").write_text("fund=false\n//example.invalid/:_authToken=SECRET\n")
    box.cli("stop")
    shown = box.run("echo x=1 >>~/.npmrc; scratchfs diff --outside; scratchfs status; "
                    "scratchfs diff --from step-1 --outside")
    assert "SEEN" in shown.stdout and "SECRET" not in shown.stdout + shown.stderr
    (box.home / ".ssh").mkdir()
    (box.home / ".ssh/there").touch()
    there, absent = (box.run(f"scratchfs diff ~/.ssh/{name}").stderr for name in ("there", "no"))
    assert there == absent


def test_looking_from_inside_is_not_the_user_s_review(box):
    box.run("echo 1 >f")
    box.cli("run", "-s", "s", "--detach", "--", "sleep", "200")
    box.cli("diff")
    box.run("echo 2 >f; scratchfs diff; scratchfs status")
    box.cli("commit", status=None)
    assert not (box.workspace / "f").exists()
    box.cli("diff")
    box.cli("commit")


def test_output_is_bounded(box):
    refused = box.run("seq 900000 >big; scratchfs diff", status=1)
    assert len(refused.stdout) <= 4 << 20 and "4 MiB" in refused.stderr


@pytest.mark.long
def test_snapshots_are_bounded(box):
    box.run("for n in $(seq 100); do scratchfs snapshot s$n; done")
    assert "100 snapshots" in box.run("scratchfs snapshot more", status=1).stderr
