"""Grants and their scopes, remedies, and what went straight to the host."""

import json

import pytest
from support import wait_for, write_tree


def rows(box, key, session="s"):
    return [(row.get("path") or row["host"], row["scope"])
            for row in box.json("grants", "-s", session)[key]]


def events(box, kind):
    lines = map(json.loads, box.cli("log", "-s", "s", "--json").stdout.splitlines())
    return [event for event in lines if event["event"] == kind]


@pytest.mark.parametrize("key, add, remove", [("grants", "grant", "revoke"),
                                              ("hosts", "allow", "disallow")])
def test_what_is_taken_back_goes_from_every_scope(box, key, add, remove):
    target = str(box.outside) if key == "grants" else "a.test:22"
    box.run("true")
    box.run("true", session="other")
    box.cli(add, "-s", "s", target)
    assert (rows(box, key), rows(box, key, "other")) == ([(target, "session")], [])
    box.cli(add, "-s", "s", "--always", target)
    assert rows(box, key) == rows(box, key, "other") == [(target, "always")]
    assert box.json(remove, "-s", "s", target)["always"]
    box.run("true", session="new")
    assert [rows(box, key, name) for name in ("s", "other", "new")] == [[], [], []]


@pytest.mark.parametrize("obstacle", ["held", "wider rule"])
@pytest.mark.parametrize("order", ["abc", "bca", "cab"])
def test_a_failed_revoke_changes_nothing(box, obstacle, order):
    target = box.outside / "dir"
    target.mkdir()
    box.cli("grant", "--always", target)
    for name in order:
        box.cli("start", "-s", name)
    if obstacle == "held":
        holder = box.spawn("run", "-s", "b", "--", "sh", "-c", f"exec 3>{target}/f; echo; read _")
        holder.stdout.readline()
    else:
        box.cli("grant", "-s", "b", box.outside)
    before = [rows(box, "grants", name) for name in order]
    box.cli("revoke", "-s", "a", target, status=1)
    assert [rows(box, "grants", name) for name in order] == before
    for name in order + "n":
        box.run(f"touch {target}/{name}", session=name)
        assert (target / name).exists()


def test_a_configured_grant_says_that_it_will_return(box):
    write_tree(box.config.parent, {"config.ini": f"write = {box.outside}\n"})
    box.run("true")
    assert rows(box, "grants") == [(str(box.outside), "configured")]
    assert "config.ini:1" in box.cli("revoke", box.outside).stderr


def test_a_stray_space_grants_nothing(box):
    box.run("true")
    assert "space" in box.cli("grant", f"{box.outside} ", status=2).stderr


def test_each_refusal_carries_its_narrowest_remedy(box):
    write_tree(box.home, dict.fromkeys([
        ".aws/config", ".aws/credentials", ".ssh/known_hosts", ".ssh/id_ed25519", ".tool/x",
        ".mozilla/firefox/p/cookies.sqlite", "other/key.pem"], ""))
    box.run(f"""set +e; cd; cat .aws/config ~/.ssh/known_hosts .ssh/id_ed25519 other/key.pem
        cat .mozilla/firefox/p/cookies.sqlite .aws/none; ls .aws .tool; touch {box.outside}/f
        getent hosts -s dns a.test; curl -s http://b.test; true""", "--mode", "direct")
    home = f"{box.home}/"
    remedies = {e["target"].removeprefix(home): e["remedy"] and (
        e["remedy"]["kind"], e["remedy"].get("target", "").removeprefix(home))
        for e in events(box, "refusal")}
    assert remedies.items() >= {
        ".aws/config": ("show", ".aws/config"), ".ssh/known_hosts": ("show", ".ssh/known_hosts"),
        ".ssh/id_ed25519": ("ssh-agent", ""), "other/key.pem": None, ".aws": None,
        ".mozilla/firefox/p/cookies.sqlite": None, ".aws/none": None, ".tool": None,
        f"{box.outside}/f": ("write", f"{box.outside}/f"), "b.test": ("host", "b.test")}.items()
    assert all(event["command"] for event in events(box, "refusal") if event["detail"] != "connect")


def test_a_miss_that_did_no_harm_is_not_reported(box):
    write_tree(box.home, {".netrc": "", ".tool/x": ""})
    run = ("run", "-s", "s", "--", "sh", "-c")
    assert "refused" not in box.cli(*run, "cat ~/.netrc; mkdir ~/.tool").stderr
    assert box.cli(*run, "cat ~/.netrc", status=1).stderr.count("refused") == 1


@pytest.mark.parametrize("script, deletes", [
    ("echo >>f", False), ("touch new", False), ("rm f", True)])
def test_a_request_has_its_id_and_says_whether_it_deletes(box, script, deletes):
    write_tree(box.outside, {"f": "text"})
    box.cli("start", "-s", "s", "--mode", "direct", "--ask")
    box.spawn("run", "-s", "s", "--", "sh", "-c", f"cd {box.outside}; {script}")
    [request] = wait_for(lambda: box.json("requests")["requests"])
    [event] = events(box, "request")
    assert (request["deletes"], event["deletes"], event["id"]) == (deletes, deletes, request["id"])
    assert request["command"] and request["command"] == event["command"]
    box.cli("deny", request["id"])
    assert events(box, "deny")[0]["id"] == request["id"]


@pytest.mark.parametrize("flags", [(), ("--protect", "../../outside/none")])
def test_what_went_straight_to_the_host_is_counted(box, flags):
    write_tree(box.outside, {"old": "", "sub/gone": ""})
    run = ("run", "-s", "s", "--write", box.outside, *flags, "--", "sh", "-c")
    assert "no changes" in box.cli(*run, f"cat {box.outside}/old").stderr
    box.host(f"sleep .05; touch {box.outside}/sub/by-the-user; sleep .05")
    said = box.cli(*run, f"cd {box.outside}; echo >a; echo >>old; rm sub/gone").stderr
    for text in (said, box.cli("status").stdout):
        assert "3 paths written straight to the host" in text and "no changes" not in text
    assert box.json("status")["written_to_host"] == {"count": 3, "partial": False}


def test_a_grant_that_is_too_large_to_look_through_says_so(box):
    box.host(f"cd {box.outside}; seq 20001 | xargs touch; sleep .05")
    said = box.cli("run", "--write", box.outside, "--", "true").stderr
    assert "too large to count" in said and "no changes" not in said


def test_a_profile_is_previewed_with_no_session(box):
    said = box.json("policy", "--profile", "opencode")
    assert said["session"] is None and "login" in {s["key"] for s in said["settings"]}
    assert box.json("list")["sessions"] == []
