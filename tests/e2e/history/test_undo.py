"""One history for a workspace: whatever is in it can be taken back, and that damages nothing."""

import os
import time

import pytest
from support import assert_same_tree, snapshot
from support.sessions import names, settle

LINES = "".join(f"{number}\n" for number in range(1, 41))
DAY = 24 * 3600


def history(box):
    return [(entry["action"], entry["session"]) for entry in box.json("history")["history"]]


def id_of(box, position):
    return box.json("history")["history"][position]["id"]


def words(text):
    return [line for line in text.split() if not line.isdigit()]


def test_the_history_lists_all_kinds_latest_first(box):
    assert history(box) == []
    box.run("echo 1 >f; echo 1 >g")
    box.cli("snapshot", "both")
    box.cli("commit", "f")
    box.cli("discard", "g")
    box.cli("restore", "both")
    box.run("touch h", session="other")
    box.cli("discard", "-s", "other")

    assert history(box) == [
        ("discard", "other"), ("restore", "s"), ("discard", "s"), ("commit", "s")]
    commit = box.json("history")["history"][-1]
    assert (commit["count"], commit["paths"]) == (1, [{"path": f"{box.workspace}/f"}])
    assert box.cli("history").stdout.splitlines()[-1].split()[-3:] == ["commit", "s", "f"]
    assert len(box.json("history", "-s", "other")["history"]) == 1
    assert box.json("history", cwd=box.outside)["history"] == []
    box.cli("undo", commit["id"], cwd=box.outside, status=1)
    box.cli("undo", "latest", status=2)

    box.cli("undo", id_of(box, 0))
    assert sorted(names(box)) == ["other", "s"]


def test_undo_goes_back_commit_by_commit_across_sessions(box):
    box.write({"f": LINES, "notes": "only", "Makefile": ""})
    trees = []
    for session, work in [("a", "rm notes; sed -i 1s/.*/A/ f; mkdir d; echo 1 >d/n"),
                          ("b", "sed -i 1s/.*/B/ f; mv d e; echo 2 >e/n"), ("a", "rm -r e f")]:
        trees.append(snapshot(box.workspace))
        box.run(work, session=session)
        box.cli("commit", "-s", session)
    for tree in reversed(trees):
        box.cli("undo")
        assert_same_tree(box.workspace, tree)
    box.cli("undo", status=1)
    for session in "ab":
        box.cli("fsck", "-s", session)


def test_a_dry_run_lists_and_changes_nothing(box):
    box.write({"f": "old", "gone": "old"})
    box.run("echo new >f; rm gone")
    box.cli("commit")
    tree = snapshot(box.workspace, exact=True)
    assert box.cli("undo", "-n").stdout == "f\ngone\n"
    assert_same_tree(box.workspace, tree, exact=True)

    box.run("echo 1 >g")
    box.cli("discard", "g")
    assert box.cli("undo", "-n", id_of(box, 0)).stdout == "g\n"
    assert (box.changes(), len(history(box))) == ({}, 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_that_the_host_edited_since_is_merged(box, newline):
    box.write({"f": LINES.replace("\n", newline)})
    box.run("sed -i 5s/5/SESSION/ f")
    box.cli("commit")
    box.host("sed -i 30s/30/HOST/ f")

    assert box.json("undo")["merged"] == [{"path": f"{box.workspace}/f"}]
    assert box.host("cat f") == LINES.replace("30", "HOST").replace("\n", newline)
    assert words(box.inside("cat f")) == ["SESSION", "HOST"]
    assert "HOST" not in "".join(line for line in box.cli("diff").stdout.splitlines()
                                 if line[0] in "+-")
    box.cli("commit")
    assert words(box.host("cat f")) == ["SESSION", "HOST"]


@pytest.mark.parametrize("point, outcome", [
    ("1:0:commit.publish", ["SESSION", "HOST"]), ("2:0:commit.publish", ["SESSION", "HOST"]),
    ("1:0:commit.settle", ["HOST", "only"]),
])
def test_a_killed_merge_loses_no_edit(box, point, outcome):
    box.write({"f": LINES, "notes": "only"})
    box.run("sed -i 5s/5/SESSION/ f; rm notes")
    box.cli("commit")
    box.host("sed -i 30s/30/HOST/ f")
    box.cli("undo", env={"SCRATCHFS_FAULT": point}, status=-9)
    box.cli("status")
    assert words(box.host("cat *")) == outcome
    box.cli("undo", status=0 if "SESSION" in outcome else 1)
    assert words(box.host("cat *")) == ["HOST", "only"]
    assert words(box.inside("cat *")) == ["SESSION", "HOST"]


def test_an_earlier_commit_is_taken_out_from_under_a_later_one(box):
    box.write({"f": LINES})
    for line in ("5s/5/FIRST/", "30s/30/SECOND/"):
        box.run(f"sed -i {line} f")
        box.cli("commit")
    box.cli("undo", id_of(box, 1))
    assert words(box.host("cat f")) == ["SECOND"]
    box.cli("undo")
    assert box.host("cat f") == LINES
    box.cli("commit")
    assert words(box.host("cat f")) == ["FIRST", "SECOND"]


def test_undo_gives_the_session_no_credential_that_the_host_added(box):
    settings = box.home / ".bashrc"
    settings.write_text(LINES)
    box.run("sed -i 5s/5/SESSION/ ~/.bashrc")
    box.cli("commit", "--outside", settings)
    box.host("echo export A_TOKEN=hunter2 >>~/.bashrc")
    assert box.json("undo", status=3)["conflicts"] == [{"path": str(settings)}]
    assert "hunter2" not in box.inside("cat ~/.bashrc")
    box.host("sed -i s/A_TOKEN=hunter2/EDITOR=ed/ ~/.bashrc")
    assert box.json("undo")["merged"] == [{"path": str(settings)}]


def test_undo_leaves_a_database_whose_log_has_later_rows(box):
    box.host("sqlite3 db 'pragma journal_mode=wal; create table t(x)'")
    box.run("sqlite3 db 'create table u(x)'")
    box.cli("commit")
    box.host("sqlite3 db '.dbconfig no_ckpt_on_close on' 'insert into u values(7)'")
    assert box.json("undo", status=3)["conflicts"] == [{"path": f"{box.workspace}/db-wal"}]
    assert box.host("sqlite3 db 'select * from u'") == "7\n"


@pytest.mark.parametrize("since", ["echo mine >t; mv t link", "echo mine >link; rm f"])
def test_undo_removes_no_link_that_is_a_file_s_only_name_now(box, since):
    box.write({"f": "1\n"})
    box.run("ln f link")
    box.cli("commit")
    box.cli("undo", "-n")
    box.host(since)
    box.cli("undo", status=3)
    assert box.host("cat link") == "mine\n"


def test_undo_leaves_a_file_that_is_being_written(box):
    box.run("echo 1 >log")
    box.cli("commit")
    with open(box.workspace / "log", "a", encoding="ascii"):
        assert box.json("undo", status=3)["conflicts"] == [{"path": f"{box.workspace}/log"}]
    box.cli("undo")


@pytest.mark.parametrize("ending", [["discard"], ["discard", "--purge"]])
def test_undo_outlives_its_session_and_can_itself_be_undone(box, ending):
    box.write({"f": LINES, "notes": "only"})
    box.run("rm notes; sed -i 5s/5/SESSION/ f; echo work >new")
    box.cli("commit")
    box.cli(*ending)
    box.cli("gc")
    box.host("sed -i 30s/30/HOST/ f")

    entry = box.json("undo")["entry"]
    assert words(box.host("cat *")) == ["HOST", "only"]
    box.cli("undo", status=1)
    box.host("sed -i 20s/20/LATER/ f; touch notes")
    box.cli("undo", entry)
    assert words(box.host("cat *")) == ["SESSION", "LATER", "HOST", "work"]
    box.host("sed -i 35s/35/LAST/ f")
    box.cli("undo")
    assert words(box.host("cat *")) == ["LATER", "HOST", "LAST", "only"]
    box.cli("fsck")


@pytest.mark.parametrize("work, later", [
    ("mv d e; sed -i 5s/5/WORK/ e/s/f; echo NEW >e/new; rm e/x", "true"),
    ("mv d e; mv e/s t; sed -i 5s/5/WORK/ t/f", "sed -i 20s/20/LATER/ t/f"),
    ("mv d/s/f g", "sed -i 20s/20/LATER/ g")])
def test_the_undo_of_a_rename_can_be_undone(box, work, later):
    look = "find . | sort; grep -r '[A-Z]' . | sort"
    box.write({"d/s/f": LINES, "d/x": "X\n"})
    box.run(work)
    box.cli("commit")
    box.cli("discard", "--purge")
    box.host(later)
    committed = box.host(look)
    entry = box.json("undo")["entry"]
    undone = box.host(look)
    box.host("sed -i 30s/30/LAST/ d/s/f")
    box.cli("undo", entry)
    box.host("sed -i s/LAST/30/ $(grep -rl LAST .)")
    assert box.host(look) == committed
    box.cli("undo")
    assert box.host(look) == undone


@pytest.mark.parametrize("edit, left", [
    ("git checkout -q .", []), ("git stash -q; sed -i 20s/20/HOST/ f", ["HOST"]),
    ("sed -i s/ONE/5/ f", [])])
def test_undo_returns_a_change_that_the_host_has_taken_out(box, edit, left):
    box.git_init({"f": LINES})
    box.run("sed -i -e 5s/5/ONE/ -e 30s/30/TWO/ f")
    box.cli("commit")
    box.host(edit)
    box.cli("undo")
    assert words(box.host("cat f")) == left
    assert words(box.inside("cat f")) == ["ONE", *left, "TWO"]
    box.cli("commit")
    assert words(box.host("cat f")) == ["ONE", *left, "TWO"]


def test_undo_returns_the_changes_to_a_discarded_session(box):
    box.run("echo 1 >f")
    box.cli("commit")
    box.cli("discard")
    box.cli("undo")
    box.cli("undiscard")
    assert box.changes() == {"f": "added"}


def test_undo_of_a_discard_merges_where_undiscard_keeps(box):
    box.write({"f": LINES})
    box.run("sed -i 5s/5/FIRST/ f")
    box.cli("discard", "f")
    box.run("sed -i 5s/5/CLASH/ f")
    box.cli("undo", id_of(box, 0), status=3)
    box.run("sed -i 's/CLASH/5/; 30s/30/LATER/' f")
    box.cli("undo", id_of(box, 0))
    assert words(box.inside("cat f")) == ["FIRST", "LATER"]


@pytest.mark.parametrize("edit", ["sed -i 5s/5/SESSION/ f", "sed 5s/5/SESSION/ f >t; cat t >f"])
def test_what_comes_back_meets_the_host_s_edit_at_the_commit(box, edit):
    box.write({"f": LINES})
    box.run(edit)
    box.cli("discard", "f")
    box.host("sed -i 30s/30/HOST/ f")
    box.cli("undiscard")
    box.cli("commit")
    assert words(box.host("cat f")) == ["SESSION", "HOST"]


def test_undo_of_a_discard_removes_no_directory_that_the_host_has_added_to(box):
    box.write({"d/old": "old"})
    box.run("rm -r d")
    box.cli("discard", "d")
    box.write({"d/new": "the host's"})
    box.cli("undo", id_of(box, 0), status=3)
    box.host("rm d/new")
    box.cli("undo", id_of(box, 0))
    assert box.inside("ls") == ""


def test_a_restore_is_undone_around_later_work(box):
    box.run("echo 1 >kept")
    box.cli("snapshot", "early")
    box.run("echo 2 >kept; mkdir d; echo 1 >d/f")
    entry = box.json("restore", "early")["entry"]
    box.run("echo 1 >later")
    box.cli("undo", entry)
    assert box.inside("cat kept d/f later") == "2\n1\n1\n"


def test_a_discard_after_an_undo_is_not_skipped(box):
    box.write({"f": "base\n"})
    box.cli("start", "-s", "s")
    box.run("echo unwanted >>f")
    box.cli("commit")
    box.cli("undo")
    box.run("echo other >g")
    box.cli("discard", "f")
    box.cli("commit")
    assert box.host("cat f g") == "base\nother\n"


def test_a_hunk_that_was_merged_into_the_host_is_settled(box):
    box.write({"f": LINES})
    box.run("sed -i '10s/.*/DEBUG/; 35s/.*/FIX/' f")
    box.host("sed -i 1s/.*/HOST/ f")
    seen = box.json("status")["revision"]
    box.cli("commit", "--select", "-",
            input=f'{{"changes": [{{"path": "{box.workspace}/f", "hunks": [1]}}]}}')
    assert box.json("status")["revision"] != seen
    assert "+DEBUG" not in box.cli("diff").stdout
    box.cli("undo")
    assert "+DEBUG" in box.cli("diff").stdout
    assert words(box.host("cat f")) == ["HOST"]


def test_a_discard_can_be_tried_and_names_its_entry(box):
    box.run("mkdir d; touch d/f g")
    for paths, count in ((["d"], 2), ([], 3)):
        assert len(box.json("discard", "-n", *paths)["changes"]) == count
        assert "d/" in box.cli("discard", "-n", *paths).stdout
    assert (len(box.changes()), history(box)) == (3, [])

    entries = [box.json(*command)["entry"] for command in (["commit", "g"], ["discard", "d"],
                                                           ["discard"])]
    assert entries == [id_of(box, position) for position in (2, 1, 0)]


def test_discard_takes_several_sessions_or_none(box):
    for name in "abc":
        box.run("touch f", session=name)
    box.cli("discard", "-s", "a", "-s", "typo", status=1)
    box.cli("discard", "-s", "a", "-s", "b", "f", status=2)
    assert "'scratchfs discard --purge -s a -s b'" in box.cli(
        "discard", "--purge", "a", "b", status=1).stderr
    assert "paths" not in box.cli("discard", "f", status=1).stderr
    report = box.json("discard", "-s", "a", "-s", "b", "-s", "a")
    assert [one["session"] for one in report["sessions"]] == ["a", "b"]
    assert names(box) == ["c"]


def test_discard_names_what_it_drops_outside_but_for_caches(box):
    box.run("mkdir -p ~/notes ~/.cache/x ~/.npm; touch f ~/notes/a ~/.cache/x/y ~/.npm/z")
    said = box.cli("discard").stderr
    assert "~/notes" in said and ".cache" not in said and ".npm" not in said


def test_a_spent_session_leaves_the_list_until_it_is_needed(box):
    box.run("echo 1 | tee f g", session=None)
    [name] = names(box)
    box.cli("commit", "f")
    assert names(box) == [name]
    box.cli("commit")
    assert (names(box), names(box, "--all")) == ([], [name])
    box.cli("undo")
    assert names(box) == [name]

    box.cli("commit")
    settle(box)
    os.utime(box.store / "sessions" / name / "lock", (time.time() - 8 * DAY,) * 2)
    box.cli("gc")
    assert names(box, "--all") == []


def test_no_flipped_byte_of_undo_data_reaches_the_host(box):
    box.git_init({"f": LINES, "gone": "the only copy"})
    box.host("ln -s target link")
    box.run("sed -i 5s/5/NEW/ f; rm gone link; git branch new")
    box.cli("commit")
    committed = snapshot(box.workspace)
    files = [path for path in box.store.glob("history/*/**/*")
             if path.is_file() and path.stat().st_size]
    assert len(files) >= 6

    for path in files:
        content = path.read_bytes()
        path.write_bytes(content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
        assert "fsck --repair" in box.cli("undo", status=1).stderr
        assert_same_tree(box.workspace, committed)
        box.cli("fsck", status=1)
        path.write_bytes(content)
    box.cli("fsck")

    box.cli("discard", "--purge")
    files[0].write_bytes(b"")
    [problem] = box.json("fsck", "--repair")["problems"]
    assert os.path.isdir(problem["path"]) and history(box) == []


@pytest.mark.root_only
@pytest.mark.parametrize("command", ["commit", "undo"])
@pytest.mark.parametrize("way_out", [["gc", "--older-than", "0"],
                                     ["discard", "--purge", "-s", "s"]])
def test_room_can_be_made_while_a_commit_is_half_settled(box, command, way_out):
    box.mount_tmpfs(box.home / ".local", "24m")
    box.become_user()
    box.host("head -c 6M /dev/urandom >big; echo old >f")
    box.run("rm big", session="earlier")
    box.cli("commit", "-s", "earlier")
    box.run("echo new >f; head -c 2M /dev/urandom >~/ballast")
    if command == "undo":
        box.cli("commit", "-s", "s")
    box.cli(command, "-s", "s", env={"SCRATCHFS_FAULT": "1:0:commit.settle"}, status=-9)
    for pid in box.pids():
        box.exec(["kill", "-KILL", pid], status=None)

    for words_of_command in (["list"], ["stop", "-s", "s"], way_out):
        box.host("! cat /dev/zero >>~/.local/hog 2>/dev/null")
        box.cli(*words_of_command)
    box.cli("history")
    assert box.host("cat f") == ("new\n" if command == "commit" else "old\n")
    assert not (box.store / "commit.pending").is_symlink()
