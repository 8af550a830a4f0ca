"""Where the host has changed too: merges, conflicts and --on-conflict."""

import os

import pytest

from support import assert_same_tree, snapshot, write_tree

LINES = "".join(f"line {number}\n" for number in range(1, 21))
FILES = {"f": LINES, "bin": b"\0" + LINES.encode(), "d/x": "x\n", "d/sub/y": "y\n", "ok": "1\n"}

# name: (the session's work, then the host's, the path and reason that are reported)
CONFLICTS = {
    "overlap": ("sed -i 3s/.*/s/ f", "sed -i 3s/.*/h/ f", "f", "both_edited"),
    "forged_time": ("echo s >f", "touch -r f ../t; printf L 1<>f; touch -r ../t f", "f",
                    "both_edited"),
    "binary": ("echo s >>bin", "sed -i 2s/l/h/ bin", "bin", "both_edited"),
    "edit_delete": ("echo s >>f", "rm f", "f", "host_deleted"),
    "delete_edit": ("rm f", "echo h >>f", "f", "host_edited"),
    "rename_edit": ("mv f g", "echo h >>f", "g", "host_edited"),
    "add_add": ("echo s >n", "echo h >n", "n", "both_added"),
    "file_directory": ("echo s >n", "mkdir n; echo h >n/h", "n", "both_added"),
    "modes": ("chmod 600 f", "chmod 755 f", "f", "both_edited"),
    "renamed_modes": ("mv f g; chmod 700 g", "chmod 600 f", "g", "both_edited"),
    "added_modes": ("echo n >n; chmod 755 n", "echo n >n", "n", "both_added"),
    "added_under_removed": ("rm -r d/sub", "echo h >d/sub/h", "d/sub", "host_added"),
    "added_under_remade": ("rm -r d/sub; mkdir d/sub; echo y >d/sub/y; chmod 700 d/sub",
                           "echo h >d/sub/h", "d/sub", "host_added"),
    "edited_under_renamed": ("mv d e", "echo h >>d/sub/y", "e", "moved_tree"),
    "parent_removed": ("echo s >d/sub/n", "rm -r d/sub", "d/sub/n", "parent"),
}


def diverge(box, work, host_work):
    box.write(FILES)
    box.run(f"{work}; echo 2 >ok")
    box.host(host_work)


def conflicts(box, *args):
    report = box.json("commit", *args, status=3)
    return [(item["path"].removeprefix(f"{box.workspace}/"), item["reason"])
            for item in report["conflicts"]]


@pytest.mark.parametrize("name", CONFLICTS)
def test_a_conflict_stops_all_until_a_side_is_chosen(box, name):
    work, host_work, path, reason = CONFLICTS[name]
    diverge(box, work, host_work)
    untouched = snapshot(box.workspace, exact=True)
    hosts = snapshot(box.workspace, ignore=["ok"])

    assert conflicts(box) == [(path, reason)]
    assert_same_tree(box.workspace, untouched, exact=True)

    box.cli("commit", "--on-conflict", "session")
    if reason not in ("moved_tree", "host_edited", "parent"):
        twin = box.outside
        write_tree(twin, FILES)
        box.host(f"{work}; echo 2 >ok", cwd=twin)
        assert_same_tree(box.workspace, twin)
    assert box.changes() == {}
    box.cli("undo")
    assert_same_tree(box.workspace, hosts, ignore=["ok"])

    box.cli("commit", "--on-conflict", "host")
    assert box.host("cat ok") == "2\n"
    if reason != "host_added":
        assert_same_tree(box.workspace, hosts, ignore=["ok"])
    assert box.changes() == {}


def test_separate_edits_merge_and_keep_their_bytes(box):
    box.write({"f": LINES.replace("\n", "\r\n") + "end"})
    box.run("sed -i s/line.2\\\\r/session\\\\r/ f")
    box.host("sed -i s/line.18/host/ f; chmod 600 f")
    assert "merged f" in box.cli("commit").stderr

    merged = LINES.replace("line 2\n", "session\n").replace("line 18", "host")
    assert box.host("cat f") == box.inside("cat f") == merged.replace("\n", "\r\n") + "end"
    assert box.host("stat -c %a f") == "600\n"


def test_the_same_change_on_both_sides_is_no_conflict(box):
    work = "echo same >>f; echo n >n; mkdir e; rm d/x; mv bin moved; ln -s f l"
    diverge(box, work, work)
    box.cli("commit")
    assert box.changes() == {}


@pytest.mark.parametrize("work", ["mv bin f", "mv f g; echo same >>g"])
def test_the_same_move_on_both_sides_is_no_conflict_until_they_differ(box, work):
    diverge(box, work, f"{work}; echo h | tee -a [fg]")
    box.cli("commit", status=3)
    box.host("truncate -s -2 [fg]")
    box.cli("commit")
    assert box.changes() == {}
    assert box.inside("cat [fg]") == box.host("cat [fg]")


def test_the_sessions_bytes_do_not_get_a_setuid_bit_that_the_host_set_since(box):
    diverge(box, "echo s >>f", "chmod 4755 f")
    box.cli("commit")
    assert box.host("stat -c %a f") == "755\n"


def test_a_mode_change_merges_with_a_host_edit(box):
    diverge(box, "chmod 755 f", "echo h >new; mv new f")
    box.cli("commit")
    assert box.host("stat -c %a f; cat f") == "755\nh\n"


def test_xattrs_merge_by_name_and_conflict_on_one(box):
    box.host("touch apart same clash gone acl; setfattr -n user.a -v base gone")
    box.run("setfattr -n user.a -v s apart same clash; setfattr -x user.a gone;"
            "setfacl -m u:$UID:r acl")
    box.host("setfattr -n user.b -v h apart; setfattr -n user.a -v s same;"
             "setfattr -n user.a -v h clash gone; setfacl -m g:$(id -g):r acl")
    assert conflicts(box) == [(name, "both_edited") for name in ("acl", "clash", "gone")]
    box.cli("commit", "--on-conflict", "session")
    assert box.host("getfattr -d --only-values apart same clash gone") == "shss"


def test_markers_are_written_only_where_asked(box):
    diverge(box, "sed -i 3s/.*/s/ f; echo s >>bin", "sed -i 3s/.*/h/ f; echo h >>bin")
    assert "conflict: f:" in box.cli("commit", status=3).stderr
    assert conflicts(box, "--on-conflict", "markers") == [("bin", "both_edited")]
    assert "conflict markers" in box.cli("commit", "f", "--on-conflict", "markers").stderr
    assert "<<<<<<< host\nh\n=======\ns\n>>>>>>> session\n" in box.host("cat f")


def test_a_write_over_a_version_that_was_never_read(box):
    box.write(FILES)
    box.run("cp f /tmp/read")
    box.host("sed -i 1s/.*/host/ f")
    box.run("(cat /tmp/read; echo s) >f")
    assert conflicts(box) == [("f", "unseen")]


def write_blindly(box, host_work=""):
    """The session changes lines 10 and 20 of what it read, and the host lines 1 and 10."""
    box.run("cp f /tmp/read")
    box.host(f"sed -i '1s/line/HOST/;10s/line/HOST/' f; {host_work}")
    box.run("sed '10s/line/SESS/;20s/line/SESS/' /tmp/read >f")
    assert conflicts(box) == [("f", "unseen")]


@pytest.mark.parametrize("side, middle", [("session", "SESS 10"), ("host", "HOST 10")])
@pytest.mark.parametrize("host_work", [
    "", "git add f", "git commit -qam 1; sed -i 5s/line/more/ f; git commit -qam 2"])
def test_a_side_of_a_blind_write_is_taken_only_where_both_edited(box, side, middle, host_work):
    box.git_init(FILES)
    write_blindly(box, host_work)
    box.host("sed -i 15s/line/LATE/ f; git add f")
    box.cli("commit", "--on-conflict", side)
    assert box.host("grep '^[A-Z]' f").splitlines() == ["HOST 1", middle, "LATE 15", "SESS 20"]
    assert "f" not in box.changes()


@pytest.mark.parametrize("side, kept", [("session", "SESS 10\nSESS 20\n"),
                                        ("host", "HOST 1\nHOST 10\n")])
def test_with_no_base_a_whole_side_is_taken_only_for_a_named_file(box, side, kept):
    box.write(FILES)
    write_blindly(box)
    assert "name the file" in box.cli("commit", "--on-conflict", side, status=3).stderr
    box.cli("commit", "f", "--on-conflict", side)
    assert box.host("grep '^[A-Z]' f") == kept


@pytest.mark.parametrize("work", ["echo s >d/x", "echo s >d/n", "rm d/x"])
def test_a_directory_that_became_a_symlink_is_never_followed(box, work):
    diverge(box, work, f"mv d {box.outside}; ln -s {box.outside}/d d")
    untouched = snapshot(box.outside, exact=True)
    assert conflicts(box)[0][1] == "parent"
    box.cli("commit", "--on-conflict", "session", status=3)
    assert_same_tree(box.outside, untouched, exact=True)


def test_an_unseen_hard_link_is_not_broken_unasked(box):
    box.host(f"echo 1 >f; ln f {box.outside}/other")
    box.run("echo 2 >>f")
    assert conflicts(box) == [("f", "hard_link")]
    box.cli("commit", "--on-conflict", "session")
    assert box.host(f"cat f {box.outside}/other") == "1\n2\n1\n"


@pytest.mark.parametrize("work", ["mv d e", "rm -r d"])
def test_what_was_hidden_is_never_moved_or_deleted(box, work):
    box.write(FILES)
    box.run(work, "--hide", "**/.env")
    box.host("echo secret >d/sub/.env")
    assert "off_limits" in dict(conflicts(box, "--on-conflict", "session")).values()
    box.host("rm d/sub/.env")
    box.cli("commit", "--on-conflict", "session")
    assert not (box.workspace / "d").exists()


def test_a_rename_does_not_carry_a_file_onto_a_protected_path(box):
    box.run("mkdir new; echo 1 | tee new/guarded new/free; mv new d", "--protect", "d/guarded")
    assert conflicts(box) == [("d/guarded", "off_limits")]
    box.cli("commit", "d/free")


MODS = {".gitignore": "mods/\n", "mods/old/f": "0", "mods/old/g": "0", "mods/top": "0"}
INSTALL = "mkdir -p mods/s; echo 1 | tee mods/s/f mods/s/g"
REINSTALL = f"rm -r mods; {INSTALL}; mkdir mods/old; printf 0 >mods/old/f"

# name: (the files before, the session's work, the host's, whether the session's tree can be had)
IGNORED = {
    "both_made": ({".gitignore": "mods/\n"}, INSTALL, "mkdir -p mods/h; echo 1 >mods/h/f", True),
    "same_file": (MODS, f"{INSTALL}; sed -i s/0/s/ mods/top", "sed -i s/0/h/ mods/top", True),
    "same_package": (MODS, INSTALL, "mkdir mods/s; echo h >mods/s/h", True),
    "made_again": (MODS, REINSTALL, "mkdir mods/h; touch mods/h/f mods/old/f", True),
    "added": (MODS, INSTALL, "mkdir mods/h; echo 1 >mods/h/f", False),
    "deleted_at_the_top": (MODS, INSTALL, "rm mods/top", False),
    "deleted_beside": (MODS, "echo s >mods/old/f", "rm mods/old/g", False),
    "deleted_whole": (MODS, INSTALL, "rm -r mods", False),
    "edited_a_rewrite": (MODS, f"{INSTALL}; printf 0 >mods/top", "echo h >mods/top", False),
    "deleted_what_was_made_again": (MODS | {"mods/old/g": "g", "mods/top": "top"},
                                    f"echo >mods/old/f; {REINSTALL}", "rm mods/old/f", False),
}


@pytest.mark.parametrize("name", IGNORED)
def test_an_ignored_tree_that_both_changed_is_one_conflict_and_never_a_hybrid(box, name):
    files, work, host_work, can_be_had = IGNORED[name]
    box.git_init(files)
    box.run(work)
    box.cli("commit", "--ignored", "-n")
    box.host(host_work)
    hosts = snapshot(box.workspace, ignore=[".git"])
    assert conflicts(box, "--ignored") == [("mods", "ignored_tree")]
    assert "--skip-ignored" in box.cli("commit", "--ignored", status=3).stderr

    box.cli("commit", "--ignored", "--on-conflict", "session", status=0 if can_be_had else 3)
    if can_be_had:
        write_tree(box.outside, files)
        box.host(work, cwd=box.outside)
        assert_same_tree(box.workspace / "mods", box.outside / "mods")
        box.cli("undo")
    box.cli("commit", "--ignored", "--on-conflict", "host")
    assert_same_tree(box.workspace, hosts, ignore=[".git"])
    assert box.changes() == {}


@pytest.mark.parametrize("files, work, part", [
    ({".gitignore": "mods/\n"}, INSTALL, "mods/s/f"),
    (MODS, f"{INSTALL}; rm mods/top", "mods/top"),
    ({"mods/s/f": "0", "mods/s/g": "0"}, "ln mods/s/f out; mv mods moved", "out"),
])
def test_a_sessions_own_commits_and_undos_are_not_the_hosts_work(box, files, work, part):
    box.git_init(files)
    box.run(work)
    box.cli("commit", part)
    box.cli("undo")
    box.cli("commit", part)
    assert "conflict" not in box.cli("status").stdout
    box.cli("commit", "-n")

    box.host("echo h >mods/h")
    assert len(conflicts(box)) == 1


@pytest.mark.root_only
def test_host_edits_within_one_tick_of_the_clock_are_told_apart(box):
    """ramfs stamps files by the tick, as every filesystem did before Linux 6.13."""
    box.mount(box.workspace, "-t", "ramfs", "ramfs")
    names = [f"{action}-{i}" for action in ("read", "removed") for i in range(12)]
    box.write(dict.fromkeys(names, "0"))
    script = """import os, sys
for name in map(str.strip, sys.stdin):
    print(os.read(os.open(name, 0), 1) if name.startswith("read") else os.unlink(name))"""
    process = box.spawn("run", "-q", "-s", "s", "--", "python3", "-Suc", script)

    for name in names:
        with open(box.workspace / name, "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), b"1", 0)
            print(name, file=process.stdin, flush=True)
            assert process.stdout.readline()
            os.pwrite(file.fileno(), b"2", 0)
    process.communicate()

    box.run("for name in read-*; do echo session >$name; done")
    assert sorted(path for path, _ in conflicts(box)) == sorted(names)


def test_what_gave_way_to_the_host_is_not_called_committed(box):
    box.write({"f": "old\n", "g": "old\n"})
    box.run("echo session | tee f g")
    box.host("echo host >f")
    assert "would commit 1 change; would drop 1 in" in box.cli(
        "commit", "-n", "--on-conflict", "host").stderr
    assert "committed 1 change; dropped 1 in" in box.cli("commit", "--on-conflict", "host").stderr


def test_where_markers_cannot_help_both_sides_are_offered(box):
    box.write({"f": "old\n"})
    box.run("rm f")
    box.host("echo host >f")
    assert "session|host" in box.cli("commit", "--on-conflict", "markers", status=3).stderr
    assert "dropped" not in box.cli("commit", "--on-conflict", "session").stderr


@pytest.mark.parametrize("work", ["rm -r d", "rm -r d; mkdir d", "rm -r d; echo >d"])
def test_keeping_the_hosts_file_in_a_removed_directory_leaves_the_layer_sound(box, work):
    box.write({"d/e/f": "1\n", "d/g": "1\n"})
    box.run(work)
    box.host("echo 2 >d/e/f")
    box.cli("commit", "--on-conflict", "host", "d/e/f")
    box.cli("fsck")
    assert box.host("cat d/e/f d/g") == "2\n1\n"


@pytest.mark.parametrize("host_move", ["mv f g", "cp f g; rm f"])
@pytest.mark.parametrize("move_back", ["mv g f", "cp g f; rm g", "mv g f; echo other >g"])
def test_a_file_that_the_host_moved_and_the_session_moved_back_is_not_lost(box, host_move,
                                                                           move_back):
    box.write(FILES)
    box.run("echo s >>f")
    box.host(host_move)
    box.run(move_back)
    box.cli("commit", "-s", "s", status=3)
    assert (box.workspace / "g").read_text() == LINES
    box.cli("commit", "-s", "s", "--on-conflict", "session")
    assert (box.workspace / "f").read_text() == LINES


def test_a_file_that_was_written_back_follows_the_hosts_move(box):
    diverge(box, "cp f ../kept; echo s >>f; cat ../kept >f; rm ../kept", "mv f g")
    box.cli("commit", "-s", "s")
    assert not (box.workspace / "f").exists() and (box.workspace / "g").read_text() == LINES
