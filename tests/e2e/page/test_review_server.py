"""Who gets an answer from `scratchfs review`, and what it may be asked. No browser is needed."""

import json
import os
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import SCRATCHFS, wait_for
from support.review import Review
from support.sessions import settle
from support.terminal import Terminal

LIST = {"command": "list"}


@pytest.fixture
def review(box):
    box.run("echo new >notes")
    review = Review(box, "--no-open")
    yield review
    review.stop()


def launch(box):
    """A server, and the ticket that it gave its browser."""
    browser, seen = box.outside / "browser", box.outside / "link"
    browser.write_text(f'#!/bin/sh\necho "$1" >{seen}.new && mv {seen}.new {seen}\n')
    browser.chmod(0o755)
    review = Review(box, env={"BROWSER": browser})
    wait_for(seen.exists, "the browser")
    return review, urlsplit(seen.read_text().strip()).fragment


def test_only_the_link_gets_in_and_only_once(review):
    page = review.request("GET", review.url.path, Origin=None)
    assert page.status == 200
    for path in ("/", f"/{'0' * 32}/", f"{review.url.path}call", f"{review.url.path}../"):
        assert review.request("GET", path).status == 403

    assert review.enter("0" * 32) == review.enter(review.url.fragment[:-1]) == 403
    assert review.post(LIST).status == 403
    assert review.post(LIST, Authorization=f"Bearer {review.url.fragment}").status == 403
    assert review.enter() == 200
    assert review.enter() == review.enter(review.token) == review.enter(" ") == 403
    assert review.post(LIST, Authorization=f"Bearer {review.token}0").status == 403
    assert [session["name"] for session in review.call("list")["sessions"]] == ["s"]

    policy = page.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert review.token not in page.text and review.url.fragment not in page.text


def test_host_and_origin_must_be_the_pages(review):
    port = review.url.port
    strangers = [{"Host": host} for host in (f"example.org:{port}", f"localhost:{port}", None)]
    strangers += [{"Origin": origin} for origin in ("http://example.org", "null",
                                                    f"{review.origin}0", "http://127.0.0.1")]
    for headers in strangers:
        assert review.request("GET", review.url.path, **headers).status in (400, 403)
        assert review.enter(**headers) in (400, 403)
    assert review.enter() == 200
    for headers in [*strangers, {"Origin": None}]:
        assert review.request("POST", f"{review.url.path}call", **headers).status in (400, 403)
        assert '"sessions"' not in review.post(LIST, **headers).text
    assert '"sessions"' in review.post(LIST).text

    listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()
                 if line.split()[1].endswith(f":{port:04X}") and line.split()[3] == "0A"]
    assert listening == [f"{socket.htonl(0x7f000001):08X}:{port:04X}"]


def test_a_session_can_read_no_secret_of_the_page(box):
    box.run("echo new >notes", "--net", "host")
    settle(box)
    review, ticket = launch(box)
    assert review.enter(ticket) == 200
    revision = review.call("status", session="s")["revision"]
    assert review.call("commit", session="s", expect=revision)["committed"]

    # All that is kept anywhere, seen from the host, which sees more than any session.
    kept = [*box.top.rglob("*"), *(Path(f"/proc/{review.process.pid}", name)
                                   for name in ("cmdline", "environ"))]
    data = b"".join(path.read_bytes() for path in kept if path.is_file())
    assert ticket.encode() in data
    assert review.token.encode() not in data and review.url.fragment.encode() not in data

    ask = f"curl -s --noproxy '*' -o /dev/null -w '%{{http_code}} ' {review.link.split('#')[0]}"
    spend = f"{ask}enter -X POST -H 'Origin: {review.origin}' -H 'Authorization: Bearer {ticket}'"
    assert box.inside(f"{ask}; {spend}") == "200 403 "
    assert review.token not in review.stop()


@pytest.mark.root_only
def test_the_browsers_ticket_is_useless_to_another_user(box):
    box.run("touch notes")
    review, ticket = launch(box)

    def spend_as_other(ticket):
        return box.exec(["curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}",
                         "-X", "POST", "-H", f"Origin: {review.origin}",
                         "-H", f"Authorization: Bearer {ticket}",
                         f"{review.origin}{review.url.path}enter"], user="tester").stdout

    assert spend_as_other(ticket) == "403"
    assert spend_as_other(review.url.fragment) == "200"
    assert review.enter(ticket) == 200
    review.stop()


def test_a_call_is_one_of_a_few_and_names_its_revision(box, review):
    review.enter()
    seen = {"session": "s", "expect": review.call("status", session="s")["revision"]}
    for call in ([], {"command": "run", "flags": {"session": "s"}},
                 {"command": "commit", "flags": {"session": "s"}},
                 {"command": "commit", "flags": {**seen, "latest": True}},
                 {"command": "discard", "flags": {**seen, "purge": True}},
                 {"command": "discard", "flags": {**seen, "select": "/etc/passwd"}},
                 {"command": "discard", "flags": seen, "operands": [{"path": "notes"}]},
                 {"command": "commit", "flags": {**seen, "expect": True}},
                 {"command": "status", "flags": {"workspace": "/"}},
                 {"command": "policy", "flags": {"session": "s", "mode": "off"}},
                 {"command": "export", "flags": {"session": "s"}},
                 {"command": "undo", "flags": {"session": "s"}},
                 {"command": "grant", "operands": [{"path": "/"}]},
                 {"command": "grant", "flags": {"session": "s"}}):
        assert review.post(call).status == 400
    too_much = {"Content-Length": 1 << 30}
    assert review.request("POST", f"{review.url.path}call", **too_much).status == 413

    assert review.call("status", poll="0", **seen)["differs"] is False
    box.run("echo newer >notes")
    assert review.call("status", poll="0", **seen)["differs"] is True
    chosen = {"changes": [{"path": str(box.workspace / "notes")}]}
    for command in ("diff", "commit", "discard"):
        assert review.call(command, chosen, **seen)["error"]["code"] == "unreviewed"
    assert os.listdir(box.workspace) == []

    seen["expect"] = review.call("status", session="s")["revision"]
    assert review.call("diff", chosen, select="-", contents=True, **seen)["files"][0]["new"][
        "text"] == "newer\n"
    assert review.call("commit", **seen)["committed"]


def test_polling_freezes_no_running_session(box, review):
    review.enter()
    writer = box.spawn("run", "-q", "-s", "s", "--", "sh", "-c",
                       "echo; while read line; do echo $line >>notes; echo; done")
    writer.stdout.readline()
    seen = {"session": "s", "expect": review.call("status", session="s")["revision"]}
    mark = review.call("status", poll="-", session="s")["mark"]
    assert review.call("status", poll=mark, **seen)["differs"] is False

    for _ in range(5):
        print("more", file=writer.stdin, flush=True)
        writer.stdout.readline()
        assert review.call("status", poll=mark, **seen)["differs"] is True
        assert review.call("requests", all=True)["requests"] == []

    # Each freeze after a write would have ended a revision. The step has ended one at most.
    assert int(review.call("status", session="s")["revision"]) <= int(seen["expect"]) + 2
    writer.communicate(timeout=60)


def test_a_terminal_gets_another_link_and_ctrl_c_ends_it(box):
    box.run("touch notes")
    terminal = Terminal(box, [SCRATCHFS, "review"])
    for _ in range(2):
        origin, path, ticket = terminal.expect(r"(http://[\d.:]+)(/\w+/)#(\w{32})").groups()
        box.exec(["curl", "-sf", "--noproxy", "*", "-X", "POST", "-H", f"Origin: {origin}",
                  "-H", f"Authorization: Bearer {ticket}", f"{origin}{path}enter"])
    terminal.type("\x03")
    assert terminal.wait() == 0


def test_what_cannot_be_served_is_explained(box, review):
    assert "choose another --port" in box.cli("review", "--port", review.url.port, status=1).stderr
    for flags in (["--port", "80"], ["--port", "7400x"], ["--port", "7400", "-o", "report"]):
        assert box.json("review", *flags, status=2)["error"]["code"] == "usage"
    assert box.json("review", "-s", "other", status=1)["error"]["code"] == "not_found"
    assert "missing/report" in box.cli("review", "-o", "missing/report", status=1).stderr


def test_a_report_holds_only_the_projects_own_files(box):
    box.git_init({".gitignore": ".env\n"})
    box.run("echo '</script><!--public' >notes; echo private | tee .env ~/.bashrc .git/hooks/x")
    report = box.outside / "report.html"
    assert box.json("review", "--output", report)["output"] == str(report)

    data = re.search(r'id="report">(.*?)</script>', report.read_text(), re.S)[1]
    changes = {Path(change["path"]).name: change for change in json.loads(data)["changes"]}
    assert changes.keys() == {"notes", ".env", ".bashrc", "x"}
    assert changes["notes"]["contents"]["new"]["text"] == "</script><!--public\n"
    assert "<" not in data and "private" not in data


def test_a_report_holds_no_earlier_version_from_outside_the_project(box):
    box.git_init({".gitignore": ".env\n", "app/.gitignore": "key\nkey2\n", "code": "public\n"})
    box.write({name: "private\n" for name in (".env", "app/key", "app/key2", "../token")})
    box.run("mv .env example; mv ../token .; mv code moved; mv app/key2 .; mv app lib;"
            "echo scrubbed | tee example token moved key2 lib/key")
    box.cli("review", "--output", box.outside / "report.html")

    text = (box.outside / "report.html").read_text()
    data = re.search(r'id="report">(.*?)</script>', text, re.S)[1]
    assert "public" in data and "private" not in data
