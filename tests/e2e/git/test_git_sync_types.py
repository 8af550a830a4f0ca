"""A sync agrees with git's own merge, whatever each side has put at a path."""

import itertools
import re

import pytest

# Each runs in a directory of its own. `text` and `edit` give content that no other has.
SHELL = """text() { for i in {1..9}; do echo "${PWD##*/} $1 $i"; done; }
edit() { sed -i "$LINE s/.*/$SIDE/" "$1"; }
tree() { mkdir -p p/e; text f >p/f; text g >p/e/g; }; """
REPLACING = {"file": "rm -rf p; text $SIDE >p", "link": "rm -rf p; ln -s ${PWD##*/}$SIDE p",
             "dir": "rm -rf p; mkdir p; text $SIDE >p/$SIDE"}
REMOVING = {"remove": "rm -r p", **REPLACING}
BASES = {
    "none": ("true", REPLACING),
    "file": ("text p >p", {"edit": "edit p", "chmod": "chmod +x p", **REMOVING}),
    "link": ("ln -s ${PWD##*/} p", REMOVING),
    "dir": ("tree", {"edit": "edit p/e/g", "add": "text $SIDE >p/e/$SIDE", "prune": "rm p/e/g",
                     "remake": "rm -r p; tree; edit p/e/g", "same": "rm -r p; tree; edit p/f",
                     **REMOVING}),
}
CASES = {f"{base}-{work}-{host}": (start, ways[work], ways[host])
         for base, (start, ways) in BASES.items() for work, host in itertools.product(ways, ways)}

LOOK = r"(find * ! -type d -printf '%p %m %l\n'; grep -r ^ *) | LC_ALL=C sort"


def script(cases, part, side="", line=0):
    return f"{SHELL}SIDE={side} LINE={line}\n" + "".join(
        f"cd {name}; {parts[part]}; cd ..\n" for name, parts in cases.items())


def case_of(path):
    return re.search(r"\w+-\w+-\w+", path)[0]


def lines_of(look, cases):
    return [line for line in look.splitlines() if line.partition("/")[0] in cases]


def sides(repo, tree):
    """Whose work each case has, under any name."""
    found = repo.host(f"cd {tree}; grep -ro -e SESSION -e HOST *; find * -printf '%p %l\\n'")
    return {(case_of(line), side) for line in found.splitlines() for side in ["SESSION", "HOST"]
            if side in line}


def diverge(repo, cases, saved):
    """Returns what the session then has."""
    repo.box.write({f"{name}/keep": name for name in cases})
    repo.host(script(cases, 0) + "git add -A; git commit -qm base; git clone -q . ../plain")
    before = repo.inside(script(cases, 1, "SESSION", 2) + f"{saved or ':'}; {LOOK}")
    repo.host(script(cases, 2, "HOST", 8) + "git add -A; git commit -qm host")
    return before


def resolve_and_commit(repo, before):
    """Returns what the sync left. It is undone once on the way."""
    changes, refusal = repo.box.changes(), repo.box.json("commit", status=3)["conflicts"]
    entry = repo.box.json("sync", "--on-conflict", "markers")["entry"]
    after = repo.inside(LOOK)
    repo.box.cli("fsck")
    repo.box.cli("undo", entry)
    assert repo.inside(LOOK) == before
    repo.box.cli("fsck")
    assert repo.box.changes() == changes
    assert repo.box.json("commit", status=3)["conflicts"] == refusal

    repo.box.cli("sync", "--on-conflict", "markers")
    assert repo.inside(f"git add -A; git commit -qm resolved; {LOOK}") == after
    assert repo.box.json("sync")["conflicts"] == []
    repo.commit()
    assert repo.host(LOOK) == after and repo.dirty() == []
    return after


@pytest.mark.formats("files", "new-git")
@pytest.mark.parametrize("live, saved", [
    ("running", ""), pytest.param("resumed", "", marks=pytest.mark.long),
    pytest.param("running", "git add -A; git commit -qm work", marks=pytest.mark.long)],
    indirect=["live"])
def test_it_conflicts_and_merges_where_git_does(live, saved):
    before = diverge(live, CASES, saved)
    merged = live.host("cd ../plain; " + script(CASES, 1, "SESSION", 2) + f"""git add -A
        git commit -qm work; ! git pull -q --no-rebase >&2; {LOOK}""")
    conflicts = set(map(case_of, live.host("git -C ../plain ls-files -u").splitlines()))
    said = live.box.json("sync", status=3)["conflicts"]
    assert {case_of(item["path"].partition("/work/")[2]) for item in said} == conflicts
    assert live.inside(LOOK) == before

    after = resolve_and_commit(live, before)
    clean = CASES.keys() - conflicts
    assert lines_of(after, clean) == lines_of(merged, clean)
    assert sides(live, "../plain") <= sides(live, ".")


# The start, the session's work, the host's, and which files then have whose.
FILE = "text p >p"
ODD = {
    "moved-file-removed": (FILE, "mv p q; echo $SIDE >>q", "rm p", "q:SESSION"),
    "moved-file-dir": (FILE, "mv p q; echo $SIDE >>q", REPLACING["dir"], "p/HOST:HOST q:SESSION"),
    "moved-file-replaced": (FILE, "mv p q; text $SIDE >p", "edit p", "p:SESSION p~host:HOST"),
    "moved-onto-new": (FILE, "mv p q; echo $SIDE >>q", "text $SIDE >q", "q:SESSION q~host:HOST"),
    "linked-file-edited": (FILE, "ln p q; echo $SIDE >>q", "edit p",
                           "p:SESSION p~host:HOST q:SESSION"),
    "moved-dir-removed": ("tree", "mv p q; edit q/f; test -e q/e/g", "rm -r p", "q/f:SESSION"),
    "moved-dir-file": ("tree", "mv p q; edit q/f", REPLACING["file"], "p:HOST q/f:SESSION"),
    "moved-dir-copied": ("tree", "mv p q; cp -r q p", "edit p/f", "p/f~host:HOST q/f:HOST"),
    "moved-dir-over": ("tree; mkdir q; text q >q/q", "rm -r p; mv q p; edit p/q", "edit p/f",
                       "p/q:SESSION p~host/f:HOST"),
    "moved-dir-onto": ("tree", "mv p q; edit q/f", "mkdir q; text $SIDE >q/n",
                       "q/f:SESSION q~host/n:HOST"),
    "moved-out-of": ("tree", "mv p/f q; echo $SIDE >>q", REPLACING["link"], "q:SESSION"),
    "moved-back-in": ("tree", "mv p/e e; rm -r p; mkdir p; mv e p; edit p/e/g", "edit p/e/g",
                      "p/e/g:HOST p/e/g:SESSION"),
    "ignored-file-left": ("tree; echo '*.o' >.gitignore", "echo $SIDE >p/e/x.o", REPLACING["file"],
                          "p/e/x.o:SESSION p~host:HOST"),
    "chmod-file-remade": ("tree", "rm -r p; tree; edit p/f", "chmod +x p/f", "p/f:SESSION"),
    "binary-file-remade": (r"mkdir p; printf '\0' >p/f", r"rm -r p; mkdir p; printf '\0' >p/f",
                           "echo $SIDE >>p/f", "p/f:HOST"),
}


@pytest.mark.formats("files", "new-git")
def test_what_was_moved_or_is_ignored_is_kept_too(live):
    before = diverge(live, ODD, "")
    conflicts = {case_of(item["path"].partition("/work/")[2])
                 for item in live.box.json("sync", status=3)["conflicts"]}
    assert ODD.keys() - conflicts == {"moved-back-in", "binary-file-remade", "chmod-file-remade"}

    after = resolve_and_commit(live, before)
    found = live.host("grep -rao -e SESSION -e HOST * | uniq").split()
    assert set(found) == {f"{case}/{word}" for case in ODD for word in ODD[case][3].split()}
    assert "moved-dir-removed/q/e/g:moved-dir-removed g 9" in after


@pytest.mark.formats("files")
def test_a_command_goes_on_in_a_directory_that_it_made_anew(repo):
    repo.host("mkdir d; seq 9 >d/f; git add d; git commit -qm d; sed -i 5s/.*/D/ d/f")
    session = repo.box.spawn("run", "-s", "s", "--frozen", "--", "bash", "-ec", """
        cp d/f f; rm -r d; mkdir -m 700 d; cd d; sed 1s/.*/S/ ../f >f; test ! -e n; ls; read
        cat n; ls; grep [A-Z] f; stat -c %a .""")
    assert session.stdout.readline() == "f\n"
    repo.host("sed -i 9s/.*/H/ d/f; echo new >d/n")
    repo.box.cli("sync")
    assert session.communicate("\n", timeout=30)[0].split() == "new f n S D H 700".split()
    repo.commit()
    assert repo.host("cat d/n; grep [A-Z] d/f").split() == "new S D H".split()
