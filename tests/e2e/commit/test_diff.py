"""`diff`: patches that git applies, and that are safe to read."""

import base64
import os
import random

import pytest

from support import SCRATCHFS, snapshot
from support.random_work import random_projects
from support.terminal import Terminal


def diff(box, *args, **options):
    return box.cli("diff", "-s", "s", *args, **options)


def as_git_sees(top):
    """Files and symlinks, with no more of a mode than the owner's right to execute."""
    return {path: (facts["mode"][0], facts["mode"][3], facts.get("content"), facts.get("target"))
            for path, facts in snapshot(top).items() if facts["mode"][0] in "-l"}


def check_patch_gives_the_sessions_tree(box, script):
    """Does the same work in a session and natively, and applies the patch to a third copy."""
    native, patched = box.outside / "native", box.outside / "patched"
    for copy in (native, patched):
        box.exec(["cp", "-a", box.workspace, copy])
    box.run(script)
    box.host(script, cwd=native)
    box.host("find . -mindepth 1 -type d -empty -delete", cwd=patched)  # git knows of none
    patch = diff(box, "--binary", text=False).stdout
    box.exec(["git", "apply", "--allow-empty", "--whitespace=nowarn"], input=patch, cwd=patched)
    assert as_git_sees(patched) == as_git_sees(native), f"{script}\n{os.fsdecode(patch)}"
    return patch


def test_the_patch_is_the_one_git_writes(box):
    lines = "".join(f"line {n}\n" for n in range(30))
    box.write({"long": lines, "gone": "bye\n", "tool": "#!/bin/sh\n", "old name": "same\n" * 3,
               "crlf": "a\r\nb\r\n", "unended": "a\nb", "to-link": "file\n", "image": b"\0a",
               "emptied": "full\n", "both": "x\n"})
    box.host("ln -s gone link")
    box.git_init()
    script = r"""
        sed -i 's/line 2$/two/; s/line 25/25\nmore/' long; rm gone; chmod +x tool both
        echo y >> both; mv 'old name' 'new name'; printf 'a\r\nc\r\n' > crlf
        printf 'a\nc' > unended; rm to-link; ln -s long to-link; ln -sfn tool link
        printf '\0b' > image; : > emptied; mkdir new; echo hello > 'new/with space'
        echo odd > $'caf\xc3\xa9 "\t\xff'; touch nothing
    """
    box.run(script)
    ours = {flag: diff(box, *flag.split()).stdout for flag in ("", "--name-status", "--stat")}
    box.host(script + "git add -A")
    assert ours[""] == box.host("git diff --cached -M100%")
    assert ours["--name-status"] == box.host(
        "git -c core.quotePath=false diff --cached -M100% --name-status").replace("\udcff", "\\377")
    assert ours["--stat"].splitlines()[-1] == box.host("git diff --cached --shortstat").rstrip()
    assert "long | 5 +++--" in " ".join(ours["--stat"].split())


def test_columns_and_renames_are_laid_out_as_git_does(box):
    moves = {"src/old/a": "src/new/a", "src/b": "src/deep/b", "src/up/c": "src/c", "d": "e",
             "src/f": "src/g", "one/h": "two/h", "src/i": 'src/"'}
    wide = ["r\u00e9sum\u00e9", "e\u0301", "\u65e5\u672c\u8a9e"]
    box.git_init({name: name + "\n" for name in [*moves, *wide]})
    script = "mkdir src/new src/deep two; echo x | tee -a " + " ".join(wide)
    script += "".join(f"; mv {old} '{new}'" for old, new in moves.items())
    box.run(script)
    ours = diff(box, "--stat").stdout.splitlines()
    rows = box.cli("status", *wide).stdout.splitlines()[1:]
    assert [row.index("+1") for row in rows] == [51, 50, 47]
    box.host(script + "; git add -A")
    theirs = box.host("git -c core.quotePath=false diff --cached --stat").splitlines()
    assert sorted(ours) == sorted(theirs)


def test_binary_files_and_odd_names_apply(box):
    noise = random.Random(1).randbytes(50_000)
    box.write({"edited": b"\0" + noise, "gone": b"\0gone", "emptied": b"\0", "filled": "",
               "moved": b"\0" + noise[:99], "-": "dash\n"})
    check_patch_gives_the_sessions_tree(box, r"""
        printf xyz | dd of=edited bs=1 seek=999 conv=notrunc status=none
        rm gone; : > emptied; printf '\0' > filled; printf 'new\0' > new
        mv moved $'mo\nved'; echo more >> $'mo\nved'; mv ./- ' '
        for name in 'x b/y' $'\e' '"q"' 'back\slash' 'end ' dev/null; do
            mkdir -p "$(dirname "$name")"; printf -- '--- a\n\\ No newline' > "$name"
        done
    """)
    result = diff(box, "new")
    assert result.stdout.endswith("Binary files /dev/null and b/new differ\n")
    assert "--binary" in result.stderr


def check_random_work(box, seed):
    script = random_projects(box, seed, 8)
    before = snapshot(box.workspace)
    check_patch_gives_the_sessions_tree(box, script)

    # The list neither misses a change nor invents one.
    after = snapshot(box.outside / "native")
    changes = box.json("status", "-s", "s")["changes"]
    moved = [os.path.relpath(change[end], box.workspace) + "/" for change in changes
             if "from" in change for end in ("from", "path")]

    def outside_renames(paths):
        return {path for path in paths if not (path + "/").startswith(tuple(moved))}

    assert outside_renames(os.path.relpath(change["path"], box.workspace) for change in changes) \
        == outside_renames(path for path in before.keys() | after.keys()
                           if before.get(path) != after.get(path))


@pytest.mark.parametrize("seed", range(4))
def test_random_work_applies(box, seed):
    check_random_work(box, seed)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4, 100))
def test_much_random_work_applies(box, seed):
    check_random_work(box, seed)


def test_a_renamed_directory_shows_its_files_but_not_what_is_hidden(box):
    box.write({"old/a.c": "a\n", "old/deep/b.h": "b\n", "old/gone": "g\n",
               "old/deep/secret.key": "hunter2\n"})
    box.run("mv old new; echo more >> new/a.c; rm new/gone", "--hide", "**/*.key")
    assert diff(box, "--name-status").stdout == (
        "R050\told/a.c\tnew/a.c\nR100\told/deep/b.h\tnew/deep/b.h\nD\told/gone\n")
    for operand in ("*.h", "new/deep", "old/deep/b.h"):
        assert diff(box, "--name-status", operand).stdout == "R100\told/deep/b.h\tnew/deep/b.h\n"
    assert diff(box, "new/deep/secret.key").stdout == ""


def test_what_is_left_out_is_counted_and_can_be_asked_for(box):
    box.git_init({".gitignore": "out/\n", "src": "1\n"})
    box.run(f"""
        echo 2 > src; mkdir out hollow; echo o > out/o; echo note > .git/description
        echo far > {box.outside}/far; echo scrap > /tmp/review-scrap
    """)

    def names(*args):
        return [line[2:] for line in diff(box, "--name-status", *args).stdout.splitlines()]

    assert names() == ["src"]
    notes = diff(box).stderr
    for note in ("2 changes ignored by git", "1 change in .git", "1 change outside the workspace",
                 "1 change that a patch cannot hold"):
        assert note in notes
    assert diff(box, "-q").stderr == ""
    assert names("--ignored") == ["out/o", "src"]
    assert names("out", ".git/description") == [".git/description", "out/o"]

    everywhere = [str(path)[1:] for path in (box.workspace / "src", box.outside / "far")]
    assert names("--outside") == names("/") == everywhere
    assert names("/tmp") == ["tmp/review-scrap"]


def test_a_file_that_leaves_the_project_is_a_deletion(box):
    box.git_init({"a": "a\n", "b": "b\n"})
    box.write({"../far": "far\n"})
    box.run("mv a ../a; mv b .git/b; mv ../far near")
    assert diff(box, "--name-status").stdout == "D\ta\nD\tb\nA\tnear\n"
    assert "+far\n" in diff(box).stdout


def test_the_patch_is_against_the_base_while_that_is_known(box):
    box.write({"edited": "base\n", "removed": "base\n"})
    box.run("echo session >> edited; rm removed")
    box.write({"edited": "the host's\n", "removed": "the host's\n"})
    result = diff(box, "edited")
    assert result.stdout.endswith(" base\n+session\n") and result.stderr == ""
    result = diff(box, "removed")
    assert result.stdout.endswith("-the host's\n") and "host has changed 1 file" in result.stderr


def test_a_host_symlink_in_the_bases_place_is_not_followed(box):
    box.write({"dir/file": "public\n", "../private/file": "hunter2\n"})
    box.run("rm dir/file")
    assert "-public" in diff(box).stdout
    box.host("rm -r dir; ln -s ../private dir")
    assert "hunter2" not in diff(box).stdout


def on_a_terminal(box, *args, **env):
    terminal = Terminal(box, [SCRATCHFS, *args], env={"PAGER": "cat", **env})
    assert terminal.wait() == 0
    return terminal.unread.replace("\r\n", "\n").encode()


def test_a_terminal_gets_escapes_and_a_pipe_gets_the_bytes(box):
    content = b"evil()\r\x1b[2Kfine\n\xe2\x80\xaeback\xc2\x9b1A\x08\xff\n\tcaf\xc3\xa9\n"
    box.run(r"cat > $'\e[8mname'", input=content)

    shown = on_a_terminal(box, "diff", "-s", "s", NO_COLOR="1")
    assert shown.endswith(
        b"+evil()\\r\\x1b[2Kfine\n+\\u202eback\\u009b1A\\b\\xff\n+\tcaf\xc3\xa9\n")
    for command in (["diff"], ["diff", "--stat"], ["diff", "--name-status"], ["status"]):
        shown = on_a_terminal(box, *command, "-s", "s", NO_COLOR="1")
        assert b"name" in shown and b"\x1b" not in shown
    assert b"\x1b[32m+evil()" in on_a_terminal(box, "diff", "-s", "s")

    piped = diff(box, text=False).stdout
    assert piped.endswith(b"".join(b"+" + line + b"\n" for line in content.split(b"\n")[:-1]))
    assert base64.b64decode(box.json("diff", "-s", "s")["patch_base64"]) == piped


def test_json_has_the_files_and_the_patch(box):
    box.write({"a": "1\n2\n"})
    box.run("mv a b; echo 3 >> b; mkdir hollow")
    report = box.json("diff", "-s", "s")
    assert report["patch"] == diff(box).stdout and report["root"] == str(box.workspace)
    assert report["revision"] == box.json("status", "-s", "s")["revision"]
    assert report["changes"] == [{
        "path": f"{box.workspace}/b", "from": f"{box.workspace}/a", "change": "renamed",
        "type": "file", "additions": 1, "deletions": 0, "binary": False}]
    assert report["omitted"] == {"git": 0, "ignored": 0, "outside": 0, "risky": 0,
                                 "inexpressible": 1}
    assert "patch" not in box.json("diff", "-s", "s", "--stat")


def test_a_file_too_large_for_a_patch_is_only_named(box):
    box.run("truncate -s 300M huge")
    assert diff(box).stdout.endswith("Binary files /dev/null and b/huge differ\n")
    assert "larger than the 256 MiB" in diff(box, "--binary", status=1).stderr
    assert "314572800 bytes" in box.cli("status", "-s", "s").stdout


def test_a_fifo_in_the_bases_place_is_not_opened(box):
    box.write({"file": "1\n", "other": "1\n"})
    box.run("rm file other")
    box.host("rm file; mkfifo file .gitignore")
    patch = diff(box, timeout=20).stdout
    assert "a/other" in patch and "a/file" not in patch


@pytest.mark.user_only
def test_what_the_user_cannot_read_is_still_listed(box):
    box.write({"closed": "1\n", "dir/shut/in": "1\n", "dir/open": "1\n"})
    box.host("chmod 0 closed dir/shut")
    box.run("rm -f closed; mv dir moved")
    assert box.changes() == {"closed": "deleted", "moved": "renamed"}
    assert diff(box, "--name-status").stdout == "D\tclosed\nR100\tdir/open\tmoved/open\n"
    assert "Binary files a/closed and /dev/null differ" in diff(box).stdout
    assert "Permission denied" in diff(box, "--binary", status=1).stderr


def test_a_worktree_kept_inside_a_git_directory_is_still_source(box):
    box.git_init({"a": "1\n"})
    box.host("git worktree add -q .git/trees/w")
    tree = box.workspace / ".git/trees/w"
    box.run("echo 2 > a; git add a", cwd=tree)
    assert diff(box, "--name-status", cwd=tree).stdout == "M\ta\n"
