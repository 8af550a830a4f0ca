"""--select and --expect: how a program says exactly what to commit or discard."""

import json
import os
from itertools import takewhile

import pytest

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def choose(box, *names, **more):
    return json.dumps({"changes": [{"path": f"{box.workspace}/{name}", **more} for name in names]})


def test_a_listed_path_stands_for_itself_alone(box):
    box.run("mkdir d; touch '*' a d/b d/c $'\\xff' $'\\xfe'")
    odd = [change for change in box.json("status")["changes"] if "path_base64" in change][:1]
    chosen = json.loads(choose(box, "*", "d/b"))["changes"] + odd

    box.cli("commit", "--select", "-", input=json.dumps({"changes": chosen}))
    assert sorted(os.listdir(bytes(box.workspace))) == [b"*", b"d", b"\xfe"]
    assert os.listdir(box.workspace / "d") == ["b"]

    assert box.json("discard", "--select", "-", input=choose(box))["count"] == 0
    box.cli("discard", "--select", "-", input=choose(box, "a"))
    assert sorted(box.changes()) == ["d/c", "\ufffd"]


def test_the_whole_list_carries_a_commit_made_inside(box):
    box.git_init({"a": "old\n"})
    box.run("echo new >a; git commit -qam inside")
    box.cli("commit", "--select", "-", input=box.cli("status", "--json").stdout)
    assert box.host("git log -1 --format=%s; git status --porcelain") == "inside\n"
    assert box.changes() == {}


def test_hunks_are_numbered_as_diff_shows_them(box):
    box.write({"text": LINES})
    box.run("sed -i '2s/$/!/; 4s/$/!/; 20s/$/!/; 39s/$/!/' text; echo new >added")

    for name, hunks in (("text", [4]), ("text", [1, 1]), ("text", ["1"]), ("added", [1])):
        for verb in ("commit", "discard"):
            report = box.json(verb, "--select", "-", input=choose(box, name, hunks=hunks), status=1)
            assert report["error"]["code"] == "invalid"
    box.cli("commit", "--select", "-", input=choose(box, "text", hunks=[3, 1]))
    taken = [line for line in (box.workspace / "text").read_text().splitlines() if "!" in line]
    assert taken == ["line 2!", "line 4!", "line 39!"]
    assert box.changes() == {"added": "added", "text": "modified"}


def marked(*numbers):
    return "".join(f"line {number}{'!' * (number in numbers)}\n" for number in range(1, 41))


def discard_hunks(box, name, hunks, *flags, **options):
    return box.json("discard", "--select", "-", *flags, input=choose(box, name, hunks=hunks),
                    **options)


@pytest.mark.parametrize("place", [
    "cp ../new d/text", "cp ../new d/t; mv d/t d/text", "mv d/text d/old; cp ../new d/text",
    "rm -r d; mkdir d; cp ../new d/text"])
def test_discarded_hunks_come_back_even_after_a_commit(box, place):
    box.write({"d/text": LINES, "../new": marked(2, 20, 39)})
    box.run(f"{place}; chmod +x d/text")
    changes = box.changes()

    assert discard_hunks(box, "d/text", [3, 1])["count"] == 1
    assert box.inside("test -x d/text; cat d/text") == marked(20)
    assert box.changes() == changes
    assert (box.workspace / "d/text").read_text() == LINES

    box.cli("discard", "d")
    box.cli("undiscard")
    box.cli("undiscard")
    assert box.inside("cat d/text") == marked(2, 20, 39)

    discard_hunks(box, "d/text", [2])
    box.cli("commit")
    box.cli("undiscard")
    assert (box.workspace / "d/text").read_text() == marked(2, 39)
    assert box.changes() == {"d/text": "modified"}
    assert box.inside("cat d/text") == marked(2, 20, 39)
    box.cli("fsck")


def test_hunks_are_discarded_under_a_command_that_has_the_file_open(box):
    box.write({"text": LINES, "../new": marked(2, 39)})
    shell = box.spawn("run", "-q", "-s", "s", "--", "bash", "-c",
                      'while read -r line; do eval "$line"; echo end; done')

    def do(line):
        print(line, file=shell.stdin, flush=True)
        return "".join(takewhile(lambda line: line != "end\n", shell.stdout))

    assert do("cp ../new text; touch added; exec 3>>text; cat text") == marked(2, 39)
    seen = box.json("status")["revision"]
    do("echo one >&3")
    assert discard_hunks(box, "text", [1], "--expect", seen, status=1)["error"]["code"] == (
        "unreviewed")
    assert do("cat text") == marked(2, 39) + "one\n"

    both = [{"path": f"{box.workspace}/text", "hunks": [1]}, {"path": f"{box.workspace}/added"}]
    assert box.json("discard", "--select", "-", "--expect", box.json("status")["revision"],
                    input=json.dumps({"changes": both}))["count"] == 2
    assert do("ls; cat text") == "text\n" + marked(39) + "one\n"
    box.cli("undiscard")
    assert do("ls; cat text") == "added\ntext\n" + marked(2, 39) + "one\n"

    discard_hunks(box, "text", [1])
    do("printf L 1<>text")
    box.cli("undiscard")
    assert do("echo two >&3; cat text") == "L" + marked(39)[1:] + "one\ntwo\n"


def test_undiscard_leaves_a_file_that_the_host_edited_after_the_commit(box):
    box.write({"text": LINES, "../new": marked(2, 39)})
    box.run("cp ../new text")
    discard_hunks(box, "text", [1])
    box.cli("commit")
    box.write({"text": marked(38)})
    box.cli("undiscard")
    box.write({"text": marked(37)})
    assert box.inside("cat text") == marked(37)
    assert box.changes() == {}


def test_a_bad_list_changes_nothing(box):
    box.run("touch a")
    for text in ("", "{}", '{"changes": [{"path": "a"}]}', '{"changes": [{"path_base64": "LwA="}]}',
                 '{"changes": [{"path_base64": "L"}]}', choose(box, "a", hunks=[])):
        assert box.json("commit", "--select", "-", input=text, status=2)["error"]["code"] == "usage"
    box.cli("commit", "--select", "-", "a", input=choose(box, "a"), status=2)
    report = box.json("discard", "--select", "-", input=choose(box, "a", "b"), status=1)
    assert report["error"]["code"] == "not_found"
    assert box.changes() == {"a": "added"}


@pytest.mark.parametrize("paths", [["a"], []])
def test_discard_expects_a_revision(box, paths):
    box.run("echo 1 >a")
    seen = box.json("status")["revision"]
    box.run("echo 2 >a")
    assert box.json("discard", "--expect", seen, *paths, status=1)["error"]["code"] == "unreviewed"
    report = box.json("discard", "--expect", box.json("status")["revision"], *paths)
    assert report["whole_session"] == (not paths)


def test_undo_takes_back_only_a_commit_that_was_seen(box):
    box.run("touch a b")
    box.cli("commit", "a")
    seen = box.json("status")["revision"]
    box.cli("commit", "b")
    assert box.json("undo", "--expect", seen, status=1)["error"]["code"] == "unreviewed"
    box.cli("undo", "--expect", box.json("status")["revision"])
    assert os.listdir(box.workspace) == ["a"]
