"""Where a policy comes from, and that it stays as it was made."""

import os

import pytest
from support import write_tree

SAMPLE = "[policy]\nmode = direct\nhide = ~/my notes\nallow = example.org:22\nmemory = 2G\n"


def configure(box, text, name="config.ini"):
    path = box.config.parent / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def settings(box, *args, **options):
    """What a session's policy, or a new one's, has beyond the defaults."""
    return {(s["key"], s["value"]) for s in box.json("policy", *args, **options)["settings"]
            if s["origin"] != "default" and not s["origin"].startswith("from ")}


@pytest.mark.parametrize("text", [
    SAMPLE,
    "\ufeff" + SAMPLE.replace("\n", "\r\n"),
    SAMPLE.replace("\n", "\r"),
    SAMPLE.replace(" = ", "\t=\t").replace("\n", " \n\t"),
    SAMPLE.replace("policy", "Policy").replace("mode", "MODE").replace("hide", "Hide"),
    SAMPLE.replace("~/my notes", '"~/my notes/"  # mine').replace("2G", "'2G'"),
    SAMPLE.replace("~/", "$HOME/" + "./" * 3000).replace("[policy]", "# " + "x" * 3000),
    SAMPLE.replace("policy", "workspace ~/work") + "[workspace /other]\nnet = host",
], ids=range(8))
def test_configuration_reads_the_same_however_it_was_saved(box, text):
    configure(box, text)
    assert settings(box) == {("mode", "direct"), ("hide", f"{box.home}/my notes"),
                             ("allow", "example.org:22"), ("memory", "2G")}


@pytest.mark.parametrize("text, flags, env, words", [
    ("\nhdie = x", (), {}, "config.ini:2: unknown key 'hdie'"),
    ("mode = strict", (), {}, "config.ini:1: 'strict' is not a mode"),
    ("mode = off", (), {}, "config.ini:1: mode 'off'"),
    ("profile = nope", (), {}, "config.ini:1: unknown profile 'nope'"),
    ("[polcy]", (), {}, "config.ini:1: unknown heading"),
    ("hide = $UNSET/x", (), {}, "config.ini:1: $UNSET is not set"),
    ("mode = direct".encode("utf-16"), (), {}, "UTF-16"),
    ("", ("--mode", "strict"), {}, "--mode: 'strict'"),
    ("", ("--profile", "../x"), {}, "--profile: '../x'"),
    ("", (), {"SCRATCHFS_MODE": "off"}, "SCRATCHFS_MODE: mode 'off'"),
    ("", (), {"SCRATCHFS_HDIE": "x"}, "SCRATCHFS_HDIE: unknown key"),
    ("", (), {"SCRATCHFS_PROFILE": "nope"}, "SCRATCHFS_PROFILE: unknown profile"),
])
def test_a_mistake_stops_the_run_and_names_its_place(box, text, flags, env, words):
    configure(box, text)
    result = box.run("echo started", *flags, env=env, status=125)
    assert words in result.stderr and result.stdout == ""
    assert box.json("list", "--all")["sessions"] == []


def test_flags_beat_variables_which_beat_files(box):
    configure(box, "mode = direct\nnet = public\ntimeout = 1h\nhide = /a")
    env = {"SCRATCHFS_MODE": "read-only", "SCRATCHFS_NET": "none", "SCRATCHFS_HIDE": "/b:/c"}
    box.run("true", "--mode", "scratch", env=env)
    assert settings(box) == {("mode", "scratch"), ("net", "none"), ("timeout", "1h"),
                             ("hide", "/a"), ("hide", "/b"), ("hide", "/c")}


@pytest.mark.parametrize("line", [
    "write = ~", "show = ~/.ssh", "mode = direct", "net = public", "allow = example.org",
    "env = TOKEN", "root = yes", "socket = /s", "host-port = 22", "profile = install",
    "profile = claude"])
def test_a_project_cannot_widen(box, line):
    box.write({".scratchfs.ini": line})
    assert "can only tighten" in box.run("true", status=125).stderr


def test_a_project_tightens_and_never_loosens_the_users_choice(box):
    configure(box, "mode = read-only\ntimeout = 1h\ndisk = 1G")
    box.write({".scratchfs.ini": "mode = scratch\ntimeout = 2h\ndisk = 1M\nhide = .env"})
    assert settings(box) == {("mode", "read-only"), ("timeout", "1h"), ("disk", "1M"),
                             ("hide", f"{box.workspace}/.env"),
                             ("hide", f"{box.workspace}/**/.env")}


def test_a_project_cannot_steer_or_stall_the_users_configuration(box):
    configure(box, "write = build")
    (box.workspace / "build").symlink_to(box.outside)
    assert "symlink in the workspace" in box.run("true", status=125).stderr
    (box.workspace / "build").unlink()
    box.run("true")
    os.mkfifo(box.workspace / ".scratchfs.ini")
    assert "not a regular file" in box.run("true", session="t", status=125).stderr


def test_profiles_combine_and_the_stricter_level_holds(box):
    configure(box, "profile = b\nnet = public\nallow = a.example", "profiles/a.ini")
    configure(box, "profile = a\nnet = host\nmode = direct", "profiles/b.ini")
    box.run("true", "--profile", "a", "--profile", "read-only")
    assert {s for s in settings(box) if s[0] != "profile"} == {
        ("net", "public"), ("allow", "a.example"), ("mode", "read-only")}


def test_editing_configuration_changes_no_existing_session(box):
    configure(box, "hide = ~/notes", "profiles/mine.ini")
    write_tree(box.home, {"notes": ""})
    box.run("true", "--profile", "mine")
    before = settings(box)
    configure(box, "net = host", "profiles/mine.ini")
    configure(box, "mode = direct")
    box.run("test ! -e ~/notes; touch f", "--profile", "mine")
    assert settings(box) == before and not (box.workspace / "f").exists()
    box.run("test -e ~/notes; touch f", session="new")
    assert (box.workspace / "f").exists()


@pytest.mark.parametrize("flags", [
    ("--mode", "direct"), ("--net", "host"), ("--write", "../out dir"), ("--show", "~/.ssh"),
    ("--env", "TOKEN"), ("--root",), ("--timeout", "2h"), ("--allow", "example.org:22"),
    ("--profile", "aider")])
def test_a_weaker_resume_is_refused_with_the_command_that_widens(box, flags):
    box.run("true", "--timeout", "1h")
    refusal = box.run("true", *flags, status=125).stderr.splitlines()[0]
    box.host(refusal.partition("run: ")[2])
    box.run("true", *flags)
    assert flags[0] in box.cli("log").stdout


def test_resuming_may_tighten_and_that_lasts(box):
    box.write({"f": ""})
    box.run("test -e f", "--allow", "*.example.org", "--show", "~/.ssh")
    box.run("test ! -e f", "--hide", "f", "--allow", "a.example.org", "--hide", "~/.ssh")
    box.run("test ! -e f")
    box.cli("check", "read", "~/.ssh", status=1)
    assert "scratchfs policy" in box.run("true", "--show", "~/.ssh", status=125).stderr


def test_a_timeout_given_on_resuming_holds_for_that_command_alone(box):
    box.run("true", "--timeout", "1h")
    box.run("sleep 60", "--timeout", "100ms", "--hide", "/a", status=124)
    assert settings(box) == {("timeout", "1h"), ("hide", "/a")}


def network_rules(box, *args, **options):
    return {value for key, value in settings(box, *args, **options)
            if key in ("allow", "host-port")}


def test_net_none_cancels_the_rules_of_weaker_sources(box):
    configure(box, "net = none\nallow = file.test\nhost-port = 7000")
    env = {"SCRATCHFS_ALLOW": "variable.test"}
    assert network_rules(box, env=env) == {"file.test", "7000", "variable.test"}
    assert network_rules(box, env=env | {"SCRATCHFS_NET": "none"}) == {"variable.test"}
    for _ in range(2):
        box.run("true", "--net", "none", "--allow", "flag.test", env=env)
        assert network_rules(box) == {"flag.test"}


@pytest.mark.parametrize("command", [("run", "-s", "s"), ("policy",)])
def test_net_none_cancels_a_sessions_rules(box, command):
    box.run("true", "--allow", "*.example.test", "--allow", "other.test")
    assert network_rules(box) == {"*.example.test", "other.test"}
    program = ("--", "true") if "run" in command else ()
    box.cli(*command, "--net", "none", "--allow", "a.example.test", *program)
    assert network_rules(box) == {"a.example.test"}


def test_what_cannot_change_live_is_refused(box):
    box.cli("start", "-s", "s")
    for flags in (("--mode", "read-only"), ("--protect", "f"), ("--net", "host")):
        assert "scratchfs stop" in box.cli("policy", *flags, status=1).stderr
    assert "--profile install" in box.cli("policy", "--profile", "install", status=1).stderr
    assert settings(box) == set()
    box.cli("stop")
    box.cli("policy", "--mode", "read-only")
    box.run("touch f", status=1)
    box.cli("policy", "--mode", "off", status=1)


@pytest.mark.parametrize("text", [
    "hide = ~/a:~/b", 'hide = ["~/a"]', "hide = .env .secrets", "hide = a,b", "protect = /a;/b",
    "hide = {a,b}", "hide = *.pem *.key", "hide = !keep", "hide = $HOME/a $HOME/b",
    "[workspace ~/*]", "[workspace ~/work:~/b]", "[workspace ~/work/sub]", "[workspace ~/work/f]"])
def test_a_rule_that_would_do_nothing_is_refused(box, text):
    box.git_init({"sub/f": "", "f": ""})
    configure(box, text)
    assert "config.ini:1" in box.run("true", status=125).stderr


def test_odd_names_that_are_meant_are_taken(box):
    box.write({"a,b": "", "tax returns": "", "seen": ""})
    configure(box, 'hide = a,b\nhide = tax returns\nhide = "c,d"\n'
                   '[workspace ~/not/yet]\nhide = seen')
    assert box.inside("ls") == "seen\n"


def test_a_bare_name_hides_at_any_depth(box):
    box.write(dict.fromkeys([".env", "a/.env", "a/b/k.pem", "top", "a/top", "a/private/f"], ""))
    configure(box, "hide = .env\nhide = *.pem\nhide = ./top\nhide = private/")
    assert box.inside("find . -type f") == "./a/top\n"
