"""Grants: binds and routed ones, made and revoked live, and standing for a workspace."""

import sqlite3

import pytest
from support import wait_for, write_tree

# A stricter rule beneath a granted directory makes the daemon route it.
KINDS = {"bind": (), "routed": ("--hide", "../../outside/none")}


def kinds(box, session="s"):
    return {grant["path"]: grant["kind"] for grant in box.json("grants", "-s", session)["grants"]}


def shell(box, *flags):
    """A running shell, and a function that gives it a line and returns that line's status."""
    process = box.spawn("run", "-q", "-s", "s", *flags, "--", "bash")

    def run(line):
        process.stdin.write(f"{line}\necho $?\n")
        process.stdin.flush()
        return int(process.stdout.readline())

    assert run("true") == 0
    return process, run


@pytest.mark.parametrize("kind", KINDS)
def test_grant_and_revoke_act_on_a_running_command(box, kind):
    _, run = shell(box, *KINDS[kind])
    box.cli("grant", box.outside)
    assert kinds(box) == {str(box.outside): kind}
    assert run(f"echo 1 > {box.outside}/during") == 0
    box.cli("revoke", box.outside)
    assert run(f"echo 2 > {box.outside}/after; echo 2 >> {box.outside}/during") == 0
    assert {p.name: p.read_text() for p in box.outside.iterdir()} == {"during": "1\n"}
    assert kinds(box) == {}


def test_revoke_names_who_holds_a_bind_and_force_ends_them(box):
    process, run = shell(box, "--write", box.outside)
    assert run(f"exec 3>> {box.outside}/f") == 0
    assert "bash" in box.cli("revoke", box.outside, status=1).stderr
    assert kinds(box) == {str(box.outside): "bind"}
    assert run(f"echo 1 >&3; echo 1 > {box.outside}/g") == 0
    assert (box.outside / "g").exists()

    box.cli("revoke", "--force", box.outside)
    assert process.wait(30) == 137
    box.run(f"echo 2 >> {box.outside}/f")
    assert (box.outside / "f").read_text() == "1\n"


def test_revoke_names_a_nested_namespace_that_has_the_bind(box):
    _, run = shell(box, "--write", box.outside)
    assert run("coproc unshare -Urm cat; echo >&${COPROC[1]}; read -u $COPROC") == 0
    assert "cat" in box.cli("revoke", box.outside, status=1).stderr
    run("kill $COPROC_PID; wait")
    box.cli("revoke", box.outside)


def test_an_old_descriptor_of_a_routed_grant_stops_reaching_the_host(box):
    _, run = shell(box, "--write", box.outside, *KINDS["routed"])
    assert run(f"exec 3>> {box.outside}/f; echo 1 >&3") == 0
    box.cli("revoke", box.outside)
    run("echo 2 >&3")
    assert (box.outside / "f").read_text() == "1\n"


def test_revoke_fails_unless_the_path_ends_up_closed(box):
    (box.outside / "sub").mkdir()
    box.run("true", "--write", box.outside, "--write", box.outside / "sub")
    assert f"write {box.outside} " in box.cli("revoke", box.outside / "sub", status=1).stderr
    assert "no rule" in box.cli("revoke", box.home, status=1).stderr
    box.cli("revoke", box.outside, box.outside / "sub")
    assert kinds(box) == {}


def test_a_standing_grant_reaches_present_and_later_sessions(box):
    target = box.outside / "a [b] #c"
    target.mkdir()
    box.cli("start", "-s", "running")
    box.run("true", session="stopped")
    assert sorted(box.json("grant", "--always", target)["sessions"]) == ["running", "stopped"]
    for name in ("running", "stopped", "later"):
        box.run(f"touch '{target}/{name}'", session=name)
    box.run(f"touch '{target}/other'", "-C", box.top, session="other-workspace")

    box.cli("revoke", "--always", target)
    for name in ("running", "stopped", "latest"):
        box.run(f"touch '{target}/revoked'", session=name)
    assert sorted(p.name for p in target.iterdir()) == ["later", "running", "stopped"]
    assert str(box.workspace) not in (box.config.parent / "grants.ini").read_text()


def test_a_standing_grant_follows_no_later_symlink(box):
    (box.outside / "cache").mkdir()
    box.cli("grant", "--always", box.outside / "cache")
    box.host(f"cd {box.outside}; rmdir cache; mkdir other; ln -s other cache")
    box.run(f"touch {box.outside}/cache/f")
    assert list((box.outside / "other").iterdir()) == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_symlink_in_a_grant_grants_nothing(box, kind):
    (box.outside / "link").symlink_to(box.home)
    (box.home / "alias").symlink_to(box.outside)
    box.run("touch ~/alias/link/f ~/alias/g", "--write", "~/alias", *KINDS[kind])
    assert kinds(box) == {str(box.outside): kind}
    assert not (box.home / "f").exists() and (box.outside / "g").exists()


def test_a_projects_symlink_does_not_choose_what_is_opened(box):
    write_tree(box.home, {".ssh/id": "secret"})
    box.host(f"ln -s ~/.ssh/id .env.example; ln -s {box.outside} build; ln -s work ~/alias")
    box.cli("start", "-s", "s")
    refusals = [box.run("true", *flags, session="new", status=125) for flags in (
        ("--show", ".env.example"), ("--write", "build"), ("--write", "~/alias/build/*"))]
    refusals += [box.run("true", session="new", env={"SCRATCHFS_WRITE": "build/f"}, status=125),
                 box.cli("grant", "build", status=1),
                 box.cli("policy", "--show", ".env.example", status=1)]
    write_tree(box.config.parent, {"config.ini": "write = ~/work/build\n"})
    refusals.append(box.run("true", session="new", status=125))
    assert all("symlink in the workspace" in refusal.stderr for refusal in refusals)

    box.config.write_text(f"write = {box.outside}\n")
    box.run("cp .env.example build/f", "--show", "~/.ssh/id", session="new")
    assert (box.outside / "f").read_text() == "secret"


def test_a_grant_above_spares_the_workspace_and_the_configuration(box):
    write_tree(box.config.parent, {"config.ini": "# mine\n"})
    box.run(f"touch f ~/g; echo 'net = host' >> {box.config}\n"
            "mv ~/.config ~/moved || true; ln -s /tmp ~/.kube || true", "--write", "~")
    assert (box.home / "g").exists() and not (box.workspace / "f").exists()
    assert box.config.read_text() == "# mine\n"
    assert kinds(box) == {str(box.home): "routed"}


def test_a_grant_spares_linked_profiles_and_the_usual_configuration(box):
    write_tree(box.home, {"dotfiles/mine.ini": "", ".config/scratchfs/config.ini": ""})
    box.host("mkdir -p ~/xdg/scratchfs/profiles; cd $_; ln -s ~/dotfiles/mine.ini")
    names = ["dotfiles/mine.ini", ".config/scratchfs/config.ini", "dotfiles/other"]
    box.run(f"cd; echo 'net = host' | tee {' '.join(names)}", "--write", "~",
            env={"XDG_CONFIG_HOME": box.home / "xdg"})
    assert [(box.home / name).read_text() for name in names] == ["", "", "net = host\n"]


def test_grants_are_inert_in_read_only_mode(box):
    box.run("true", "--mode", "read-only")
    assert "inert" in box.cli("grant", box.outside).stderr
    assert kinds(box) == {str(box.outside): "inert"}
    box.run(f"touch {box.outside}/f", status=1)


@pytest.mark.parametrize("mode", ["scratch", "direct"])
def test_a_granted_file_survives_saving_by_rename(box, mode):
    write_tree(box.outside, {"login": "0\n"})
    box.run(f"cd {box.outside}; echo 1 > login.tmp.7; mv login.tmp.7 login; sed -i s/1/2/ login\n"
            "echo 3 >> login", "--mode", mode, "--write", box.outside / "login")
    assert {p.name: p.read_text() for p in box.outside.iterdir()} == {"login": "2\n3\n"}
    box.run(f"cd {box.outside}; ln -s ~/.bashrc login.new; mv login.new login", status=None)
    assert not (box.outside / "login").is_symlink()


def test_sqlite_in_a_granted_directory_shares_the_hosts_locks(box):
    insert = f"sqlite3 {box.outside}/db 'insert into t values (1)'"
    host = sqlite3.connect(box.outside / "db", isolation_level=None)
    host.executescript("pragma journal_mode=wal; create table t (n); begin immediate")
    assert "locked" in box.run(insert, "--write", box.outside, status=None).stderr
    host.execute("commit")
    box.run(insert)
    assert host.execute("select count(*) from t").fetchone() == (1,)
    host.close()


@pytest.mark.parametrize("kind", KINDS)
def test_granting_over_changes_says_so_and_loses_none(box, kind):
    box.cli("start", "-s", "s", *KINDS[kind])
    box.run(f"echo mine > {box.outside}/f")
    assert "1 change" in box.cli("grant", box.outside).stderr
    box.run(f"touch {box.outside}/g")
    assert [p.name for p in box.outside.iterdir()] == ["g"]
    box.cli("commit", box.outside / "f")
    assert (box.outside / "f").read_text() == "mine\n"


def test_a_grant_of_what_the_session_removed_does_not_strand_it(box):
    box.cli("start", "-s", "s")
    box.run(f"rmdir {box.outside}")
    box.cli("grant", box.outside)
    box.cli("stop")
    box.run(f"test ! -e {box.outside}")


def test_a_hide_takes_effect_live_under_a_bind(box):
    write_tree(box.outside, {"key": ""})
    _, run = shell(box, "--write", box.outside)
    assert run(f"test -e {box.outside}/key") == 0
    box.cli("policy", "--hide", box.outside / "key")
    assert run(f"test -e {box.outside}/key") == 1
    assert kinds(box) == {str(box.outside): "routed"}
    box.cli("policy", "--show", box.outside / "key")
    wait_for(lambda: run(f"test -e {box.outside}/key") == 0)
    assert kinds(box) == {str(box.outside): "bind"}


LOCKING = """
import os, sys
name = sys.argv[1]
for turn in range(300):
    if turn % 50 == 0:
        assert (name in os.listdir()) == (turn > 0) and f"{name}.lock" not in os.listdir()
    with open(f"{name}.lock", "x") as lock:
        lock.write(str(turn))
    os.rename(f"{name}.lock", name)
    with open(name) as saved:
        assert saved.read() == str(turn)
"""


@pytest.mark.tsan
def test_routed_writes_are_not_confused_by_their_own_events(box):
    """As git saves a file, from two processes. The hidden name makes the daemon route it."""
    box.run('python3 -c "$LOCKING" a & python3 -c "$LOCKING" b; wait $!',
            "--mode", "direct", "--hide", ".env", "--env", f"LOCKING={LOCKING}")
    assert box.host("ls; cat a b") == "a\nb\n299299"
