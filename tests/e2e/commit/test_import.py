"""A session's way to another machine: here another home, store and workspace path."""

import gzip
import hashlib
import io
import itertools
import json
import signal
import struct
import tarfile
from pathlib import Path

import pytest

from support.box import Box
from support.random_work import random_projects
from support.sessions import names, stored
from support.tree import assert_same_tree, snapshot
from test_export import FILES, WORK

LINES = "".join(f"{n}\n" for n in range(20))


@pytest.fixture
def laptop(box):
    other = Box(box.top / "laptop")
    yield other
    assert not other.close()


def carry(box, laptop, *flags):
    box.cli("export", "-o", box.outside / "file", *flags)
    assert laptop.cli("import", box.outside / "file", *flags).stdout == "s\n"
    laptop.cli("fsck")


def test_it_commits_there_as_it_would_here(box, laptop):
    for machine in (box, laptop):
        machine.write(FILES)
    box.run(WORK + """echo h >h1; ln h1 h2; mkdir -m 700 empty; mkfifo pipe; : >nothing
        setfattr -n user.k -v v edit; truncate -s 3M holes; echo end >>holes; echo é >é
        mkdir -p $(printf 'long-name/%.0s' {1..40})""")
    before = snapshot(laptop.workspace, exact=True)
    carry(box, laptop)
    assert_same_tree(laptop.workspace, before, exact=True)

    look = "find . -printf '%p %M %n %l\n' | sort; cat edit run new/a; getfattr -d edit"
    assert laptop.inside(look) == box.inside(look)
    for machine in (box, laptop):
        machine.cli("commit")
    assert_same_tree(laptop.workspace, box.workspace)
    assert laptop.host("getfattr --only-values -n user.k edit") == "v"
    assert laptop.changes() == {}


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long)
                                       for n in range(1, 10))])
def test_random_work_arrives_whole(box, laptop, seed):
    script = random_projects(box, seed, 24)
    box.host(f"cp -a . {laptop.workspace}")
    box.run(script)
    carry(box, laptop)
    laptop.cli("commit")
    box.host(script)
    assert_same_tree(laptop.workspace, box.workspace)
    assert laptop.changes() == {}


def test_a_host_file_that_differs_merges_or_conflicts(box, laptop):
    files = {"merges": LINES, "overlaps": LINES, "binary": "\0a", "deleted": "a", "missing": "a",
             "same-binary": "\0a", "same-deleted": "a", "mode": "a", "umask": "a", "dir/a": "a"}
    box.write(files)
    laptop.write({**files, "merges": "top\n" + LINES, "overlaps": LINES + "mine\n",
                  "binary": "\0b", "deleted": "b", "added": "mine", "dir/mine": ""})
    laptop.host("rm missing; chmod 600 mode; chmod 664 umask merges")
    box.run("""echo end | tee -a merges overlaps binary same-binary missing added
        rm -r deleted same-deleted dir; chmod 755 mode umask""")
    carry(box, laptop)
    assert {Path(c["path"]).name for c in laptop.json("status")["changes"] if c["conflict"]} == {
        "overlaps", "binary", "deleted", "missing", "added", "mode", "dir"}

    before = snapshot(laptop.workspace)
    laptop.cli("commit", status=3)
    assert_same_tree(laptop.workspace, before)
    laptop.cli("commit", "--on-conflict", "host")
    assert laptop.host("cat merges; stat -c %a merges umask") == f"top\n{LINES}end\n664\n755\n"
    assert laptop.host("cat binary deleted added same-binary") == "\0bbmine\0aend\n"
    laptop.cli("undo")
    assert_same_tree(laptop.workspace, before)


@pytest.mark.parametrize("meanwhile, branch", [
    ("git gc -q", "main"),
    ("echo c >c; git add c; git commit -qm mine", "scratchfs/s/main")])
def test_commits_made_inside_arrive_in_another_clone(box, laptop, meanwhile, branch):
    box.git_init({f"f{n}": f"{n}\n" for n in range(300)})
    laptop.host(f"git clone -q --no-local {box.workspace} .; {meanwhile}")
    head = box.inside("""for n in 1 2 3; do echo more >>f$n; git commit -qam $n; done
        git tag v1; git rev-parse HEAD""")
    carry(box, laptop)
    assert laptop.inside("git rev-parse HEAD") == head
    laptop.cli("commit")
    assert laptop.host(f"git fsck --strict >&2; git rev-parse {branch} v1") == head * 2
    if branch == "main":
        assert laptop.host("git status --porcelain") == ""
    else:
        assert laptop.host("git log -1 --format=%s; cat f1") == "mine\n1\nmore\n"


@pytest.mark.parametrize("moved_on", [False, True])
def test_commits_from_a_detached_checkout_arrive(box, laptop, moved_on):
    """As CI checks a project out."""
    box.git_init({"f": "one\n"})
    laptop.host(f"git clone -q --no-local {box.workspace} .")
    start = box.host("git switch -q --detach; git rev-parse HEAD").strip()
    head = box.inside("echo two >>f; git commit -qam two; git rev-parse HEAD")
    carry(box, laptop)

    if moved_on:
        laptop.host("git commit -q --allow-empty --amend -m mine")
        refusal = laptop.cli("commit", status=3).stderr
        assert start in refusal and "switch back" in refusal
        laptop.host(f"git switch -q --detach {start}")
        laptop.cli("commit")
    else:
        laptop.host(laptop.cli("commit").stderr.split("to join them: ")[1].splitlines()[0])
        assert laptop.host("git branch --show-current") == "main\n"
    assert laptop.host("git fsck --strict >&2; git status --porcelain; git rev-parse @") == head


def test_commits_with_no_repository_to_go_to_are_explained(box, laptop):
    box.git_init({"f": "one\n"})
    laptop.write({"f": "one\n"})
    box.run("echo two >>f; git commit -qam two")
    box.cli("export", "-o", box.outside / "file")
    assert "--exclude .git" not in box.cli("import", "-s", "t", box.outside / "file").stderr
    assert "--exclude .git" in laptop.cli("import", box.outside / "file").stderr
    laptop.cli("commit", status=3)
    laptop.cli("commit", "--exclude", ".git")
    assert laptop.host("ls -A; cat f") == "f\none\ntwo\n"


def test_an_import_that_is_killed_leaves_no_session_or_a_whole_one(box):
    box.run("echo small >a; head -c 1M /dev/zero >b")
    box.cli("export", "-o", "../file")
    outcomes = set()
    for nth in itertools.count(1):
        killed = box.cli("import", "-s", "t", "../file", status=None,
                         env={"SCRATCHFS_FAULT": f"{nth}:0"}).returncode
        assert killed in (0, -signal.SIGKILL)
        exists = "t" in names(box)
        outcomes.add((bool(killed), exists))
        if exists:
            box.cli("fsck", "-s", "t")
            assert box.changes(session="t") == {"a": "added", "b": "added"}
            box.cli("discard", "--purge", "-s", "t")
        if not killed:
            break
    assert outcomes == {(True, False), (True, True), (False, True)}
    box.cli("gc")
    assert stored(box) == ["sessions/s"]


def test_it_brings_no_grant_and_outside_changes_only_when_asked(box, laptop):
    box.run("echo set >~/.settings; echo '[policy]' >note", "--write", box.outside)
    assert str(box.outside) in box.cli("grants").stdout
    box.cli("export", "--outside", "-o", box.outside / "file")
    assert "add --outside" in laptop.cli("import", box.outside / "file", status=1).stderr
    carry(box, laptop, "--outside")
    assert laptop.inside(f"cat ~/.settings; touch {box.outside}/leak") == "set\n"
    assert not (box.outside / "leak").exists()
    assert "another name with -s" in laptop.cli(
        "import", "--outside", box.outside / "file", status=1).stderr
    assert laptop.json("import", "--outside", "-s", "t", box.outside / "file")["changes"] == 2


def test_format_1_still_opens(box):
    box.write({"text": "zero\none\ntwo\nthree\n", "gone": "gone\n"})
    box.cli("import", Path(__file__).parents[1] / "fixtures/export-1")
    box.cli("commit", "-s", "first")
    assert box.host("ls; cat text link dir/b; stat -c %h dir/a") == (
        "dir\nlink\ntext\nzero\none\ntwo\nthree\nfour\nnew\nnew\n2\n")


def craft(*members, version=1, name="s"):
    """A session file as docs/reference/export.md describes it, from (name, facts, data)."""
    out, total = io.BytesIO(), hashlib.sha256()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as tar:
        def add(path, facts, data):
            info = tarfile.TarInfo(path)
            info.size, info.pax_headers = len(data), {"SCHILY.xattr.scratchfs.facts": facts}
            tar.addfile(info, io.BytesIO(data))
            for field in (path.encode(), facts.encode(), b"", data):
                total.update(struct.pack("<Q", len(field)) + field)

        heading = ("scratchfs-session", {"format": version, "session": name}, b"")
        for path, facts, data in (heading, *members):
            add(path, json.dumps(facts), data)
        add("end", json.dumps({"sha256": total.hexdigest()}), b"")
    return out.getvalue()


def new(path, data=b"data", mode=0o100644, link=0):
    return f"after/{path}", {"mode": mode, "content": bool(data), "link": link}, data


def test_bad_files_are_refused_and_leave_nothing(box):
    good = craft(new("workspace/a", b"content"))
    bomb = craft(new("workspace/a", bytes(65 << 20)))
    cases = [
        (craft(new("workspace/../escape")), "no proper path"),
        (craft(new("workspace//a")), "no proper path"),
        (craft(new("/etc/passwd")), "no place"),
        (craft(new("workspace/l", b"..", 0o120777), new("workspace/l/escape")), "does not fit"),
        (craft(new("workspace/a"), new("workspace/a")), "does not fit"),
        (craft(new("workspace/a", b"", link=7)), "does not fit"),
        (craft(new("workspace", b"/", 0o120777)), "and so the workspace"),
        (craft(new("home/.ssh/id_rsa")), "hidden or protected"),
        (craft(new("workspace/null", b"", 0o020666)), "a device"),
        (craft(new("workspace/" + "d/" * 100_000 + "a")), "256 MiB of them"),
        (craft(name="../name"), "name"),
        (craft(version=2), "newer scratchfs"),
        (good.replace(b"content\0", b"CONTENT\0"), "checksum is wrong"),
        (good[:3072], "damaged"),
        (b"", "no session file"),
        (gzip.compress(gzip.compress(good)), "compressed twice"),
        (gzip.compress(bomb, 1), "200 times its size"),
    ]
    file = box.outside / "file"
    for data, words in cases:
        file.write_bytes(data)
        assert words in box.cli("import", "--outside", file, status=1).stderr
        assert not list(box.store.glob("*/*")) and not list(box.workspace.iterdir()), words
    for data in (good, bomb):
        file.write_bytes(data)
        assert box.json("import", "-s", f"size{len(data)}", file)["changes"] == 1


def test_a_pipe_is_read_under_the_same_limits(box):
    box.run("head -c 1M /dev/urandom >a")
    box.host("set -o pipefail; scratchfs export -s s | scratchfs import -s t -")
    assert box.inside("cksum a", session="t") == box.inside("cksum a")
    assert "import    -" in box.cli("log", "-s", "t").stdout
    bomb = craft(new("workspace/a", bytes(65 << 20)))
    for data, words in [(gzip.compress(bomb, 1), "200 times"), (bomb[:9000], "damaged")]:
        assert words in box.cli("import", "-s", "u", "-", input=data, status=1).stderr
    assert "neither a file nor a pipe" in box.cli("import", "/dev/zero", status=1).stderr
    assert sorted(names(box)) == ["s", "t"]


def test_a_symlink_on_the_host_is_not_followed(box):
    box.host(f"ln -s {box.outside} dir")
    (box.home / "file").write_bytes(craft(new("workspace/dir/a")))
    box.cli("import", "../file")
    box.cli("commit", "--on-conflict", "session", status=3)
    assert not list(box.outside.iterdir())


def test_a_false_base_does_not_hide_a_risk(box):
    box.git_init()
    real = (box.workspace / ".git/config").read_bytes()
    false = b"[core]\nfsmonitor = x\n".ljust(len(real), b"\n")

    def risks(name, base):
        facts = {"mode": 0o100644, "content": True, "size": len(base), "unseen": False,
                 "deleted": False, "sha256": hashlib.sha256(real).hexdigest()}
        (box.home / "file").write_bytes(craft(
            ("before/workspace/.git/config", facts, base),
            new("workspace/.git/config", base + b"[user]\nname = a\n"), name=name))
        box.cli("import", "../file")
        return box.json("status", "-s", name)["changes"][0]["risks"]

    assert risks("real", real) == ["git-config"]
    assert risks("false", false) == ["git-command"]
