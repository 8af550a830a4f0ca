"""The review page beyond the changes: steps, commits, history, access and other sessions."""

import signal

import pytest
from support import wait_for
from support.browser import ENTER, FILES

pytestmark = [pytest.mark.user_only, pytest.mark.plain_only]


def test_steps_are_read_reverted_and_forked(box, page):
    for script in ("echo one >first", "echo two | tee second ~/junk", "echo three >>first"):
        box.run(script)
    page.visit(box)
    page.press("2")
    page.expect(".timeline b", ["Step 3", "Step 2", "Step 1"])
    page.find(".code.addition", "three")
    page.press("j")
    page.find(".card", "~/junk")

    page.click(".summary button", "Revert")
    page.expect("dialog .name", ["~/junk", "second"])
    page.confirm("Revert", "Reverted step 2: 2 paths")
    assert box.changes() == {"first": "added"}
    page.find(".timeline li:nth-child(2)", "reverted")
    page.click(".summary button", "Put it back")
    page.confirm("Undo", "Undid the revert in s")
    assert "second" in box.changes()

    page.click(".summary button", "Fork before it")
    page.press(f"again{ENTER}")
    page.click(".toast button", "Open it")
    page.find(".identity h1", "again")
    assert box.inside("ls; cat first", session="again") == "first\none\n"


def test_a_step_shows_renamed_trees_and_on_request_ignored_files(box, page):
    box.git_init({"old/edited": "1\n", "old/moved": "x\n", ".gitignore": "*.o\n"})
    box.run("mv old new; echo 2 >>new/edited; echo object >a.o")
    page.visit(box)
    page.press("2")
    shown = "main > :not([hidden])"
    page.expect(f"{shown} .card h2", ["old/edited → new/edited", "old/moved → new/moved"])
    page.expect(f"{shown} .code.addition", ["2"])
    page.click("button", "Show the ignored ones")
    page.expect(f"{shown} .code.addition", ["object", "2"])


def test_git_commits_are_read_and_the_host_is_synced_in(box, page):
    box.git_init({"code": "".join(f"{n}\n" for n in range(1, 31)), "both": "base\n"})
    box.run("sed -i '5s/$/!/; 25s/$/!/' code; echo key >secret; git add -A;"
            "git commit -qm First -m 'diff --git a/fake b/fake'; git rm -q secret;"
            "git commit -qm Second; echo session >both")
    box.host("echo host | tee both new; git add -A; git commit -qm Host")
    page.visit(box)
    page.find(".notice", "Only in commitssecret")
    page.click(".notice button", "Read the commits")
    page.expect(".timeline button > span", ["Second", "First"])
    page.press("j")
    page.expect(".bare h2", ["code", "secret"])
    assert page.texts(".bare tr:has(.addition) td") == [
        "", "5", "5!", "", "25", "25!", "", "1", "key"]

    page.press("1")
    page.find(".notice.base", "1 commit ahead")
    page.click(".notice button", "Sync")
    page.expect("dialog .name", ["both", "new"])
    page.confirm("Sync with markers", "moved 2 commits")
    assert box.inside("cat new; grep -c '<<<' both") == "host\n1\n"
    page.click(".toast button", "Undo")
    page.confirm("Undo", "Undid the sync")
    assert box.inside("ls; cat both") == "both\ncode\nsession\n"


def test_a_toast_undoes_its_own_entry_and_the_history_any(box, page):
    box.run("touch a b")
    box.run("touch c", session="other")
    page.visit(box)
    page.tick("a")
    page.press("c")
    page.confirm("Commit", "Committed 1 change")
    box.cli("commit", "-s", "s")
    box.cli("commit", "-s", "other")
    page.press("6")
    page.click(".member button", "other")
    page.find(".identity h1", "other")

    page.click(".toast button", "Undo")
    page.find("dialog h2", "Undo the commit in s")
    page.expect("dialog .name", ["a"])
    page.confirm("Undo", "Took 1 change off the host and back into s")
    assert box.host("ls") == "b\nc\n"

    page.press("4")
    page.expect(".history code", ["c", "b"])
    box.host("printf '\\0' >c")
    page.click(".history tr:first-child button", "Undo")
    page.find("dialog li", "cchanged since")
    assert page.texts("dialog footer button:disabled") == ["Undo"]
    page.click("dialog button", "Cancel")
    page.click(".history tr:last-child button", "Undo")
    page.click("dialog footer button", "Undo")
    page.expect(".history code", ["c"])
    assert box.host("ls") == "c\n"


def test_two_attempts_side_by_side(box, page):
    box.run("echo same >same; echo mine >answer")
    box.cli("fork", "-s", "s", "twig")
    box.run("echo theirs >answer", session="twig")
    page.visit(box)
    page.tick("same")
    page.press("6")
    page.expect(".member", ["sshown", "twigfork of s"])
    page.click(".sessions button", "Compare")
    page.expect(".comparison .diff :is(th, .code)", ["twig", "s", "theirs", "mine"])

    page.click(".member button", "twig")
    page.find(".identity h1", "twig")
    page.expect(FILES, ["answer", "same"])
    page.expect(".commit", ["Commit workspace"])
    page.press("6")
    page.click(".member button", "s")
    page.expect(".commit", ["Commit 1 file"])


def test_requests_of_any_session_are_answered_one_by_one(box, page):
    box.write({"a": "", "b": ""})
    box.run("true")
    page.visit(box)
    command = box.spawn("run", "-q", "-s", "other", "--ask", "--ask-timeout", "10m", "--protect",
                        "a", "--protect", "b", "--", "sh", "-c", "echo >>a; echo >>b")
    page.find(".request", "other is waiting to write")
    assert page.driver.title.startswith("(1) ")
    page.double_click(".request button", "Deny")
    page.find(".request", "/b")
    page.click(".request button", "Approve once")
    assert command.wait(60) == 0
    assert box.changes(session="other") == {"b": "modified"}


@pytest.mark.long
def test_a_stalled_server_is_noticed(box, page):
    box.run("true")
    review = page.visit(box)
    review.process.send_signal(signal.SIGSTOP)
    try:
        page.find(".banner", "not answering")
    finally:
        review.process.send_signal(signal.SIGCONT)
    page.expect(".banner", [])


def test_grants_hosts_and_remedies(box, page):
    def granted(*flags):
        rules = box.json("grants", *flags)
        return [rule.get("path") or rule["host"] for rule in rules["grants"] + rules["hosts"]]

    box.host(f"mkdir {box.outside}/{{one,two}}; echo x >{box.outside}/hidden")
    box.run(f"cat {box.outside}/hidden || getent hosts refused.test || true",
            "--hide", box.outside / "hidden")
    page.visit(box)
    page.press("5")

    field = page.find(".grants .text")
    field.send_keys(f"{box.outside}/o")
    wait_for(lambda: page.evaluate("[...directories.options].map((one) => one.value)")
             == [f"{box.outside}/one/"])
    field.send_keys("ne/../one ")
    page.expect(".resolved", [f"This grants {box.outside}/one"])
    field.send_keys(ENTER)
    page.find(".toast", "one for this session")
    page.click(".grants label")
    for name in ("one", "two"):
        page.find("body:not(.busy)")
        field.send_keys(f"{box.outside}/{name}{ENTER}")
        page.find(".toast", f"{name} for {'every' if name == 'one' else 'this'} session")
    page.expect(".grants td:nth-child(2)", ["every session here", "this session"])
    page.double_click(".grants button", "Remove")
    page.find(".toast", "one for every session here")
    assert granted("-s", "s") == [f"{box.outside}/two"]
    box.run("true", session="new")
    assert granted("-s", "new") == []

    page.find(".hosts .text").send_keys(f"example.test{ENTER}")
    page.find(".hosts td", "example.test")
    page.click(".hosts button", "Remove")
    page.find(".hosts .remark", "None")

    page.click(".refusals button", "Show it")
    page.confirm("Show it", "Showed")
    assert box.inside(f"cat {box.outside}/hidden") == "x\n"
    page.click(".refusals button", "Allow the host")
    page.confirm("Allow the host", "Allowed refused.test")
    assert granted("-s", "s") == [f"{box.outside}/two", "refused.test"]


def test_a_write_remedy_always_and_a_remove_that_fails(box, page):
    def expect_scopes(*scopes):
        page.expect(".grants td:nth-child(2)", ["as configured", *scopes])

    target = box.outside / "file"
    target.touch()
    box.run(f"echo >>{target} || true", "--mode", "direct")
    page.visit(box)
    page.press("5")
    page.click(".refusals button", "Allow writing")
    page.confirm("Allow writing", "Granted")
    box.run(f"echo remedied >{target}")
    assert target.read_text() == "remedied\n"
    page.click(".grants tr:last-child button", "Remove")
    expect_scopes()

    box.cli("policy", "-s", "s", "--ask", "--ask-timeout", "10m")
    command = box.spawn("run", "-q", "-s", "s", "--", "sh", "-c", f"echo >>{target}")
    page.click(".request button", "Always")
    assert command.wait(60) == 0
    expect_scopes("every session here")

    before = box.json("grants")
    page.click(".grants button", "Remove")
    page.find(".toast", "would stay open")
    assert box.json("grants") == before
    page.click(".grants tr:last-child button", "Remove")
    expect_scopes()
    box.run("true", session="new")
    assert box.json("grants", "-s", "new")["grants"] == []
