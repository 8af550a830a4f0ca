"""Deciding conflicts hunk by hunk, and only as they were shown."""

import json
import random

import pytest

from support import write_tree

LINES = "".join(f"{number}\n" for number in range(1, 61))


def words(box, name="f"):
    return [word for word in box.host(f"cat {name}").split() if not word.isdigit()]


def diverge(box, work="", host_work=""):
    box.write({"f": LINES})
    box.run(f"sed -i '5s/.*/S5/;30s/.*/S30/;50s/.*/S50/' f; {work}")
    box.host(f"sed -i '15s/.*/H15/;30s/.*/H30/;50s/.*/H50/' f; {host_work}")


def select(box, changes, *args, **options):
    listed = [{"path": f"{box.workspace}/{name}", **fields} for name, fields in changes.items()]
    return box.json("commit", "--select", "-", *args, input=json.dumps({"changes": listed}),
                    **options)


@pytest.mark.parametrize("side, mode", [("session", "700"), ("host", "600")])
def test_a_side_decides_only_what_conflicts(box, side, mode):
    diverge(box, "chmod 700 f", "chmod 600 f")
    box.cli("commit", "--on-conflict", side)
    assert words(box) == ["S5", "H15", f"{side[0].upper()}30", f"{side[0].upper()}50"]
    assert box.host("stat -c %a f") == f"{mode}\n"
    assert box.changes() == {}


@pytest.mark.parametrize("work, host_work, name", [
    ("echo S >>f; chmod 700 f", "chmod 600 f", "f"),
    ("echo S >>f", "ln f ../other", "f"),
    ("echo S >>f; mv f g", "", "g"),
])
def test_another_kind_of_conflict_does_not_cost_the_hosts_lines(box, work, host_work, name):
    box.write({"f": LINES})
    box.run(work)
    box.host(f"printf H 1<>f; {host_work}")
    box.cli("commit", status=3)
    box.cli("commit", "--on-conflict", "session")
    assert words(box, name) == ["H", "S"]


@pytest.mark.parametrize("attribute", ["-merge", "binary"])
def test_a_file_that_git_would_not_merge_is_decided_whole(box, attribute):
    box.git_init({".gitattributes": f"lock {attribute}\n", "lock": LINES, "f": LINES})
    box.run("sed -i 1s/.*/S/ lock f")
    box.host("sed -i 50s/.*/H/ lock f")
    box.cli("commit", "--on-conflict", "markers", status=3)
    box.cli("commit", "--on-conflict", "session")
    assert (words(box, "lock"), words(box)) == (["S"], ["S", "H"])


def test_both_sides_of_each_hunk_are_given_and_the_result_is_shown_first(box):
    diverge(box)
    conflict, = box.json("commit", "-n", "--contents", status=3)["conflicts"]
    assert [(hunk["host"], hunk["session"]) for hunk in conflict["hunks"]] == [
        ("H30\n", "S30\n"), ("H50\n", "S50\n")]
    assert conflict["host"]["text"] == box.host("cat f")

    choice = {"f": {"resolve": ["both", {"text": "mine\n"}],
                    "conflict_stamp": conflict["conflict_stamp"]}}
    change, = select(box, choice, "-n", "--contents")["changes"]
    assert change["host"]["text"] == box.host("cat f")
    assert change["hunks"] == [[[4, 1, 4, 1]], [[30, 0, 30, 1]], [[49, 1, 50, 1]]]
    assert "S5" not in words(box)
    select(box, choice)
    assert box.host("cat f") == change["result"]["text"]
    assert words(box) == ["S5", "H15", "H30", "S30", "mine"]


def test_added_deleted_and_binary_files_are_decided_too(box):
    box.write({"bin": b"\0", "gone": "1\n", "kept": "1\n"})
    box.run("echo s >>bin; rm gone; echo s >kept; printf 'same\\ns' >new")
    box.host("echo h >>bin; echo h >gone; rm kept; printf 'same\\nh' >new")
    found = box.json("commit", "-n", "--contents", status=3)["conflicts"]
    binary, gone, kept, new = found
    assert binary["host"]["size"] == 3 and "text" not in binary["host"] and "hunks" not in binary
    assert (gone["host"]["text"], gone["session"], kept["host"]) == ("h\n", None, None)
    assert new["hunks"] == [{"before": "same\n", "host": "h", "session": "s"}]

    for wrong in (["both"], ["host", "host"]):
        assert select(box, {"bin": {"resolve": wrong}}, status=1)["error"]["code"] == "invalid"
    for wrong in ("both", [], ["markers"], [{}], 1):
        select(box, {"bin": {"resolve": wrong}}, status=2)
    select(box, {"bin": {"resolve": "session"}, "gone": {"resolve": ["host"]},
                 "kept": {"resolve": [{"text": "edited\n"}]}, "new": {"resolve": ["both"]}})
    assert box.host("cat bin gone kept new") == "\0s\nh\nedited\nsame\nh\ns"
    assert box.changes() == {}


@pytest.mark.parametrize("side", ["session", "host", "markers"])
@pytest.mark.parametrize("newer", ["sed -i s/H30/newer/ f", "echo newer >g"])
def test_a_resolution_covers_only_the_conflicts_that_were_shown(box, side, newer):
    diverge(box, "echo s >g")
    resolve = ["commit", "--expect", box.json("status")["revision"], "--on-conflict", side]
    box.host(newer)
    for _ in range(2):
        assert "has not been shown" in box.cli(*resolve, status=3).stderr
    assert "newer" in box.host("cat *")
    box.cli("status")
    box.cli(*resolve)


def test_a_newer_file_under_a_removed_directory_has_not_been_shown(box):
    box.write({"d/sub/f": "1\n"})
    box.run("rm -r d")
    box.host("mkdir d/new; echo 1 >d/new/a")
    resolve = ["commit", "--expect", box.json("status")["revision"], "--on-conflict", "session"]
    box.cli(*resolve, "-n")
    box.host("sleep .02; echo 2 >>d/new/a")
    box.cli(*resolve, status=3)


def test_a_stamp_holds_whoever_has_looked_since(box):
    diverge(box)
    stamp = box.json("commit", "-n", status=3)["conflicts"][0]["conflict_stamp"]
    box.host("sed -i s/H30/newer/ f")
    box.cli("status")
    select(box, {"f": {"resolve": "session", "conflict_stamp": stamp}}, status=3)


@pytest.mark.user_only
@pytest.mark.parametrize("work", ["sed -i s/1/2/ f", "echo 2 >t; chmod 664 t; mv t f",
                                  "echo 2 >f; setfacl -m u:$UID:r f"])
def test_acl_entries_that_the_session_could_not_see_survive(box, work):
    box.host("echo 1 >f; setfacl -m g:daemon:rw,u:bin:r f")
    box.run(work)
    box.host("setfacl -m u:sys:r f")
    box.cli("commit")
    acl = box.host("getfacl -E f; cat f").split()
    assert {"group:daemon:rw-", "user:bin:r--", "user:sys:r--", "2"} <= set(acl)
    assert ("user:tester:r--" in acl) == ("setfacl" in work)


# ---- Models ----

def scramble(rng, lines, fresh):
    lines = list(lines)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(lines))
        lines[at:at + rng.randint(0, 2)] = [rng.choice(fresh) for _ in range(rng.randint(0, 2))]
    return lines


@pytest.mark.parametrize("side, flag", [("host", "--ours"), ("session", "--theirs")])
def test_dense_edits_are_decided_as_git_decides_them(box, side, flag):
    """With CRLF, no final newline, and lines that look like markers."""
    rng = random.Random(side)
    trees = {"base": {}, "host": {}, "session": {}}
    for name in range(120):
        end = rng.choice(["\n", "\r\n"])
        base = [f"line {number}" for number in range(rng.randint(1, 12))]
        for tree, files in trees.items():
            fresh = [f"{tree} 1", f"{tree} 2", "both", "=======", "<<<<<<< host", "========"]
            lines = base if tree == "base" else scramble(rng, base, fresh)
            files[f"f{name}"] = (end.join(lines) + rng.choice([end, end, ""])).encode()
    for tree, files in trees.items():
        write_tree(box.outside / tree, files)
    box.write(trees["base"])
    box.run(f"cp {box.outside}/session/* .")
    box.write(trees["host"])
    assert len(box.json("commit", "-n", status=3)["conflicts"]) > 40

    box.cli("commit", "--on-conflict", side)
    box.host(f"cd {box.outside}/host; for f in *; do "
             f"git merge-file {flag} $f ../{{base,session}}/$f; done; diff -r . {box.workspace}")


SLOTS = 4


class Model:
    """A file of slots, far enough apart to be a hunk each. Every line is written only once."""

    def __init__(self):
        self.host = [(f"start {slot}",) for slot in range(SLOTS)]
        self.base = self.session = None  # while the session follows the host

    @staticmethod
    def text(slots):
        return "".join(f"{line}\n" for number, lines in enumerate(slots)
                       for line in (*lines, *(f"gap {number} {gap}" for gap in range(8))))

    def hunks(self):
        return [slot for slot in range(SLOTS)
                if self.base and self.session[slot] != self.base[slot]]

    def commit(self, rng, side, fresh):
        """Chooses a way to commit, takes it, and returns the fields of --select."""
        hunks = self.hunks()
        chosen = sorted(rng.sample(hunks, rng.randint(1, len(hunks))))
        fields = {"hunks": [hunks.index(slot) + 1 for slot in chosen]}
        by_hunk = rng.random() < 0.5
        for slot in chosen:
            host, session = self.host[slot], self.session[slot]
            self.host[slot] = session
            if host not in (self.base[slot], session):
                results = {"host": host, "session": session, "both": host + session, "": fresh()}
                word = rng.choice(list(results)) if by_hunk else side
                self.host[slot] = results[word]
                if by_hunk:
                    text = "".join(f"{line}\n" for line in results[word])
                    fields.setdefault("resolve", []).append(word or {"text": text})
            self.base[slot] = session
        if not self.hunks():
            self.base = self.session = None
        return fields


@pytest.mark.parametrize("seed", [
    0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 30))])
def test_no_line_is_lost_or_invented(box, seed):
    rng = random.Random(seed)
    numbers = iter(range(1 << 30))
    models = {f"f{number}": Model() for number in range(25)}

    def fresh(least=0):
        return tuple(f"line {next(numbers)}" for _ in range(rng.randint(least, 2)))

    def texts(side):
        return {name: Model.text(getattr(model, side) or model.host)
                for name, model in models.items()}

    box.write(texts("host"))
    for _ in range(8):
        edited = rng.sample(list(models), 15)
        for model in map(models.get, edited):
            if not model.base:
                model.base, model.session = list(model.host), list(model.host)
            for slot in rng.sample(range(SLOTS), 2):
                model.session[slot] = fresh(least=1 - bool(model.base[slot]))
        write_tree(box.outside, texts("session"))
        box.run(f"cat * >/dev/null; for f in {' '.join(edited)}; do cp {box.outside}/$f .; done")
        for name in rng.sample(list(models), 15):
            models[name].host[rng.randrange(SLOTS)] = fresh()
            box.write({name: Model.text(models[name].host)})

        side = rng.choice(["host", "session"])
        choice = {name: model.commit(rng, side, fresh) for name, model in models.items()
                  if model.hunks() and rng.random() < 0.7}
        select(box, choice, "--on-conflict", side)
        assert {name: (box.workspace / name).read_text() for name in models} == texts("host")
        assert box.inside(f"cat {' '.join(models)}") == "".join(texts("session").values())
