"""The change list, and how `status` shows it."""

import base64
import os

import pytest

FILES = {"a": "one\ntwo\n", "b": "bee\n", "dir/x": "ex\n", "dir/sub/y": "why\n", "empty/": ""}


def listing(box, *args, **options):
    """The lines of `status` between its heading and git's report, with single spaces."""
    lines = box.cli("status", "-s", "s", *args, **options).stdout.splitlines()[1:]
    return [" ".join(line.split()) for line in lines
            if not line.startswith(("  commit  ", "  only in", "follows the", "holds its"))]


def by_path(box, *args):
    return {change["path"].removeprefix(f"{box.workspace}/"): change
            for change in box.json("status", "-s", "s", *args)["changes"]}


def test_what_leaves_no_difference_is_no_change(box):
    box.write({**FILES, "c": "sea\n", "d": "dee\n", "e": "ee\n", "big": "x" * 600_000})
    box.host("ln -s a link; mkfifo pipe")
    box.run("""
        touch a; cat b > /dev/null
        echo bee > b
        cp c c.new; mv c.new c
        mv d d.away; mv d.away d
        chmod +x e; chmod -x e; ln e e2; rm e2
        echo more >> big; truncate -s 600000 big
        mkdir -p made/deep; echo x > made/deep/f; rm -r made
        rm -r dir; mkdir -p dir/sub; echo ex > dir/x; echo why > dir/sub/y
        rmdir empty; mkdir empty
        rm link pipe; ln -s a link; mkfifo pipe
    """)
    assert box.changes() == {}
    assert "no changes" in box.cli("status", "-s", "s", "--exit-code").stdout
    assert box.cli("diff", "-s", "s").stdout == ""

    box.run("printf y | dd of=big bs=1 seek=599999 conv=notrunc status=none; echo EX > dir/x")
    assert box.changes() == {"big": "modified", "dir/x": "modified"}
    box.cli("status", "-s", "s", "--exit-code", status=4)
    box.cli("status", "-s", "s", "--exit-code", "a")


def test_every_kind_of_change_is_listed(box):
    box.write({**FILES, "gone": "1\n2\n3\n", "tool": "", "to-dir": "", "to-file/in": "in\n",
               "marked": "", "image": b"\0"})
    box.run("""
        printf 'one\n2\n3\n' > a; mv b moved; mv dir folder; echo new > folder/new
        rm gone; rmdir empty; chmod +x tool; printf '\\0\\0' > image
        rm to-dir; mkdir to-dir; rm -r to-file; echo > to-file
        mkdir hollow; ln -s nowhere dangling; mkfifo pipe
        mkdir -p src/lib; echo code > src/lib/f
        python3 -c 'import os; os.setxattr("marked", "user.k", b"v")'
    """)
    changes = by_path(box)
    assert {path: (c["change"], c["type"]) for path, c in changes.items()} == {
        "a": ("modified", "file"), "moved": ("renamed", "file"), "image": ("modified", "file"),
        "folder": ("renamed", "directory"), "folder/new": ("added", "file"),
        "gone": ("deleted", "file"), "empty": ("deleted", "directory"),
        "tool": ("metadata", "file"), "marked": ("metadata", "file"),
        "to-dir": ("type", "directory"), "to-file": ("type", "file"),
        "to-file/in": ("deleted", "file"), "hollow": ("added", "directory"),
        "dangling": ("added", "symlink"), "pipe": ("added", "fifo"),
        "src": ("added", "directory"), "src/lib": ("added", "directory"),
        "src/lib/f": ("added", "file"),
    }
    assert changes["moved"] == {
        "path": f"{box.workspace}/moved", "from": f"{box.workspace}/b", "change": "renamed",
        "type": "file", "in_workspace": True, "ignored": False, "conflict": False, "risks": []}
    assert listing(box) == [
        "modified a +2 -1", "added dangling link to nowhere", "deleted empty/",
        "renamed dir/ -> folder/", "added folder/new +1", "deleted gone -3", "added hollow/",
        "modified image binary", "metadata marked extended attributes", "renamed b -> moved",
        "added pipe fifo", "added src/lib/f +1", "type to-dir/ file to directory",
        "type to-file directory to file", "deleted to-file/in -1", "metadata tool mode 644 to 755"]


def test_a_changed_hard_link_shows_at_every_name_seen(box):
    box.write(FILES)
    box.host("ln a dir/twin")
    box.run("cat dir/twin > /dev/null; echo more >> a")
    assert box.changes() == {"a": "modified", "dir/twin": "modified"}


def test_a_rename_over_a_file_changes_both_names(box):
    box.write(FILES)
    box.run("mv a b; mv dir/x dir/x~; echo new > dir/x")
    assert box.changes() == {"a": "deleted", "b": "modified", "dir/x": "modified",
                             "dir/x~": "added"}


def test_paths_and_globs_select_from_the_current_directory(box):
    box.write(FILES)
    box.run(f"echo > a; echo > dir/x; echo > dir/sub/n.c; echo > m.c; echo > {box.outside}/o.c")
    assert set(box.changes("*.c")) == {"dir/sub/n.c", "m.c"}
    assert set(box.changes("dir", "a")) == {"a", "dir/x", "dir/sub/n.c"}
    assert set(box.changes(box.outside)) == {f"{box.outside}/o.c"}
    assert listing(box, "../a", "sub", cwd=box.workspace / "dir") == [
        "modified ../a +1 -2", "added sub/n.c +1"]
    assert listing(box, "-C", box.workspace, "m.c", cwd=box.outside) == ["added m.c +1"]

    (box.outside / "way").symlink_to(box.workspace)
    assert set(box.changes(box.outside / "way/m.c")) == {"m.c"}
    assert "empty string" in box.cli("status", "-s", "s", "", status=2).stderr


def test_a_path_with_no_changes_does_not_speak_for_the_session(box):
    box.write(FILES)
    box.run("true")
    assert box.cli("status", "-s", "s", "dir").stdout.endswith(": no changes\n")
    box.run("rm a b")
    said = box.cli("status", "-s", "s", "--exit-code", "dir").stdout
    assert said.endswith(": no changes there, but 2 elsewhere\n")


def test_an_install_fits_on_a_screen(box):
    box.git_init({"package.json": "{}\n", ".gitignore": "node_modules/\n*.o\n"})
    box.run("""
        echo '{ }' > package.json; git commit -qam bump
        mkdir -p node_modules/p{1..40} ~/.npm/cache ~/.cache/tool
        touch node_modules/p{1..40}/{a,b}.js ~/.npm/cache/{1..30} ~/.cache/tool/x f{1..20}.o
        touch /tmp/review-scrap
    """)
    lines = listing(box)
    assert lines[:2] == ["modified package.json +1 -1", "ignored node_modules/ 121 changes"]
    assert "ignored (17 more places) 17 changes" in lines
    assert any(line.startswith("git .git/ 1 commit on main") for line in lines)
    assert "outside ~/.npm/ 32 changes" in lines and "temp /tmp/ 1 change" in lines
    assert len(lines) < 15

    changes = by_path(box)
    assert len(listing(box, "--expand")) == len(changes)
    assert changes["node_modules/p7/a.js"]["ignored"] and not changes["package.json"]["ignored"]
    assert not changes[f"{box.home}/.npm"]["in_workspace"]
    assert listing(box, "node_modules/p7/a.js") == ["added node_modules/p7/a.js"]


def test_a_large_new_or_deleted_tree_gets_one_line_but_for_its_risks(box):
    box.write({f"old/{n}": "" for n in range(99)})
    box.run("""mkdir -p venv/lib few; touch venv/{cfg,.envrc} venv/lib/{1..100} few/{1..98}
               rm -r old""")
    lines = listing(box)
    assert len(lines) == 98 + 3 and lines[98:] == [
        "deleted old/ 100 changes", "added venv/ 103 changes",
        "added venv/.envrc risk: direnv script"]
    assert listing(box, "venv")[1:] == ["added venv/cfg", "added venv/lib/ 101 changes"]
    assert len(listing(box, "venv/lib")) == 100


@pytest.mark.parametrize("side, word", [("host", "ignored"), ("run", "added")])
def test_ignored_directories_of_one_name_share_a_line(box, side, word):
    box.git_init()
    getattr(box, side)("echo __pycache__/ >.gitignore")
    script = "for d in .venv/lib/{a,ab,ab/c,d}; do install -D /dev/null $d/__pycache__/m.pyc; done"
    assert "(.venv/lib/**/__pycache__/)" in box.cli("run", "-s", "s", "bash", "-c", script).stderr
    assert listing(box)[-1].startswith(f"{word} .venv/lib/**/__pycache__/ 8 changes")
    assert sum("__pycache__" in line for line in listing(box, ".venv/lib/ab")) == 2

    box.run("mkdir __pycache__; touch .venv/lib/d/__pycache__/.envrc")
    lines = "\n".join(listing(box))
    assert f"{word} **/__pycache__/ " in lines and " .venv/lib/d/__pycache__/" in lines


def test_an_unfinished_rebase_and_a_deleted_repository_are_named(box):
    box.git_init({"f": ""})
    box.host("""git branch old; echo 1 >f; git commit -qam 1
                git switch -q old; echo 2 >f; git commit -qam 2""")
    box.run("git rebase main", status=1)
    assert "an unfinished rebase" in listing(box)[-1]
    box.run("git rebase --skip")
    assert "unfinished" not in listing(box)[-1]
    box.run("rm -rf .git")
    assert "git .git/ the whole repository deleted" in listing(box)[-1]


def test_a_submodules_commits_are_told_from_the_projects(box):
    box.git_init()
    box.host("""git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ~/lib lib
                git commit -qm lib""")
    box.run("git -C lib commit -q --allow-empty -m inner; git commit -qam outer")
    assert "1 commit on main, 1 commit on main in modules/lib, " in listing(box)[-1]


def test_folding_does_not_hide_deletions(box):
    box.git_init({".gitignore": "*.o\n"})
    box.host("touch a.o b.o c.o d.o e.o f.o; mkdir ~/notes; touch ~/notes/a ~/notes/b")
    script = "git clean -xfq; rm ~/notes/a; touch ~/notes/new"
    said = box.cli("run", "-s", "s", "--", "sh", "-c", script).stderr
    assert "6 ignored by git (a.o, b.o, ...), 6 of them deleted; " in said
    assert "2 outside the workspace (~/notes/), 1 of them deleted" in said
    assert listing(box)[-3:] == ["ignored d.o 1 change, 1 deleted",
                                 "ignored (2 more places) 2 changes, 2 deleted",
                                 "outside ~/notes/ 2 changes, 1 deleted"]


def test_a_test_suites_repositories_in_tmp_share_a_line(box):
    box.run("for n in 1 2 3; do git init -q /tmp/suite/$n; done")
    assert listing(box)[1:] == ["risky /tmp/ 3 risks: git configuration"]
    assert sum("risk: git configuration" in line for line in listing(box, "--expand")) == 3


def test_a_lone_change_outside_is_named_in_full(box):
    (box.home / "notes/old").mkdir(parents=True)
    box.run("echo > ~/notes/old/todo")
    assert listing(box) == ["outside ~/notes/old/todo 1 change"]


def test_a_sessions_name_in_place_of_a_path_is_pointed_out(box):
    box.run("echo > f", session="fix")
    assert "use -s fix" in box.cli("diff", "fix").stderr
    assert "use -s fix" in box.cli("commit", "fix", status=1).stderr
    box.run("echo > fix", session="fix")
    assert box.cli("diff", "fix").stderr == ""
    box.write({"same": ""})
    assert box.cli("diff", "same", "*.c", "typo").stderr == (
        "scratchfs: the host has no 'typo', and no change there is shown\n")


IGNORE_RULES = {
    ".gitignore": "\ufeff*.log\r\n!keep.log\n/top\nbuild/\ndoc/**/*.pdf\n**/gen/out\nall/**\n"
                  "!all/but\n\\#hash\n# comment\nspace\\ \ntrail  \n[xy].t?p\n\\!bang\n.*\n",
    "sub/.gitignore": "!*.log\n/local\n!excluded\nlib/*.a",
    ".git/info/exclude": "excluded\n",
}
IGNORE_PATHS = """a.log keep.log sub/a.log sub/deep/a.log top sub/top build/x sub/build/keep.log
    lib/build doc/a.pdf doc/x/y/a.pdf sub/doc/a.pdf gen/out x/gen/out/f gen/outer all/a all/but
    #hash trail x.tmp z.tmp !bang sub/local local sub/deep/local excluded sub/excluded sub/lib/x.a
    sub/lib/more/x.a global sub/.dot inner/a.log inner/own""".split() + ["space ", "space"]


def test_ignore_rules_agree_with_git(box):
    box.git_init()
    box.write({**IGNORE_RULES, "../.config/git/ignore": "global\n", "inner/.gitignore": "own\n"})
    box.host("git init -q inner")
    box.run("xargs -d '\\n' -n 1 install -D /dev/null", input="\n".join(IGNORE_PATHS))
    ours = {path for path, c in by_path(box).items() if c["ignored"] and c["type"] == "file"}

    box.write(dict.fromkeys(IGNORE_PATHS, ""))
    ask = "git ls-files -z --others --ignored --exclude-standard"
    theirs = box.host(ask).split("\0") + ["inner/" + path for path in
                                          box.host(f"cd inner; {ask}").split("\0")]
    assert ours == set(theirs) & set(IGNORE_PATHS)
    assert "a.log" in ours and "sub/a.log" not in ours


def test_a_session_cannot_hide_its_work_with_ignore_rules(box):
    box.write({"dist/tracked": "1\n", "src/main.c": "1\n", "lib/util.c": "1\n"})
    box.git_init()
    box.write({".gitignore": "dist/\nout/\n", "dist/built": "1\n"})
    box.run("""
        echo '*' | tee -a .gitignore .git/info/exclude > src/.gitignore
        echo 2 | tee dist/tracked dist/built src/main.c src/new.c
        mv lib out; echo 2 > out/util.c
    """)
    assert {path for path, change in by_path(box).items() if change["ignored"]} == {"dist/built"}
    patch = box.cli("diff", "-s", "s").stdout
    for name in ("dist/tracked", "src/main.c", "src/new.c", "out/util.c"):
        assert f"+++ b/{name}" in patch


def test_a_new_projects_own_rules_only_fold(box):
    box.run("""
        mkdir -p app/node_modules/p; printf 'node_modules\n*.sh\n' > app/.gitignore
        echo code | tee app/node_modules/p/{a,b}.js app/run.sh
    """)
    assert listing(box) == [
        "added app/.gitignore +2", "added app/run.sh +1",
        "added app/node_modules/ 4 changes, ignored by the session's .gitignore"]
    assert not any(change["ignored"] for change in by_path(box).values())
    assert "+++ b/app/node_modules/p/a.js" in box.cli("diff", "-s", "s").stdout


RISKY = {
    ".git/hooks/pre-commit": "git-hook", ".gitattributes": "git-attributes", ".envrc": "envrc",
    "sub/.envrc": "envrc", ".vscode/tasks.json": "editor-tasks", ".mcp.json": "agent-settings",
    ".claude/settings.local.json": "agent-settings", ".claude/hooks/deep/x": "agent-settings",
    "../.bashrc": "shell-startup", "../.config/fish/conf.d/x.fish": "shell-startup",
    "../.config/autostart/x.desktop": "autostart", "../.config/systemd/user/x.service": "autostart",
    "keys/authorized_keys": "ssh",
}


def test_risks_are_flagged_and_never_folded(box):
    box.git_init({".gitignore": ".envrc\nnode_modules/\n"})
    box.run(f"""
        for path in {" ".join(RISKY)} envrc tasks.json ../.bashrc.bak node_modules/{{a,b}}/.envrc
        do install -D /dev/null $path; done
        install -m 4755 /dev/null setuid; mkdir -m 2755 shared
        git config core.fsmonitor ./watch
    """)
    expected = {os.path.normpath(box.workspace / path).removeprefix(f"{box.workspace}/"): risk
                for path, risk in RISKY.items()}
    expected |= {"setuid": "setuid", ".git/config": "git-command"}
    risks = {path: change["risks"] for path, change in by_path(box).items() if change["risks"]}
    assert set(risks) == {*expected, "node_modules/a/.envrc", "node_modules/b/.envrc"}
    assert all(risk in risks[path] for path, risk in expected.items())

    flagged = [line.split()[1] for line in listing(box) if "risk: " in line]
    assert set(flagged) == {path.replace(str(box.home), "~") for path in expected}
    assert "risky node_modules/ 2 risks: direnv script" in listing(box)
    assert "risky changes are not shown" in box.cli("diff", "-s", "s", "-q").stderr


def test_a_symlink_is_a_risk_if_it_ends_outside(box):
    box.write(FILES)
    box.host("ln -s .. host-up; ln -s ../../a dir/sub/link")
    box.run("""
        ln -s /etc/passwd absolute; ln -s ../.. dir/up; ln -s host-up/x by-host-link
        ln -s . here; ln -s here/.. by-own-link
        ln -s ../a dir/inside; ln -s "$PWD/a" whole; ln -s loop loop; ln -s ../work/a round
        mv dir/sub shallower; mkdir bin; ln -s /bin/sh /etc/passwd bin/; ln -s sh bin/again
    """)
    assert {path for path, change in by_path(box).items() if "symlink-escape" in change["risks"]} \
        == {"absolute", "dir/up", "by-host-link", "by-own-link", "shallower", "bin/passwd"}


def test_a_risk_cannot_arrive_by_a_rename_or_a_link(box):
    box.write({"stuff/tasks.json": "{}", "plain/notes": "", "settings/settings.json": "{}"})
    box.run("mv stuff .vscode; mv plain other; ln -s settings .claude")
    assert {path: change["risks"] for path, change in by_path(box).items()} == {
        ".vscode": ["editor-tasks"], "other": [], ".claude": ["agent-settings"]}


def test_what_a_dotfile_links_to_has_its_risk(box):
    box.write({"dots/bashrc": "", "dots/fish/": "", "dots/notes": ""})
    box.host("mkdir ~/.config; ln -s $PWD/dots/bashrc ~/.bashrc; ln -s $PWD/dots/fish ~/.config")
    box.run("echo x | tee ~/.bashrc ~/.config/fish/x.fish dots/notes")
    assert {path: change["risks"] for path, change in by_path(box).items()} == {
        "dots/bashrc": ["shell-startup"], "dots/fish/x.fish": ["shell-startup"], "dots/notes": []}


def test_conflicts_show_before_a_commit(box):
    box.write({"clash": "1\n", "merges": "1\n2\n3\n4\n5\n", "alone": "1\n"})
    box.run("echo s > clash; echo s >> merges; echo s > alone")
    box.write({"clash": "host\n", "merges": "host\n2\n3\n4\n5\n"})
    assert {path: change["conflict"] for path, change in by_path(box).items()} == {
        "clash": True, "merges": False, "alone": False}
    assert [line.split()[1] for line in listing(box) if "conflict: " in line] == ["clash"]


def test_names_are_escaped_for_people_and_exact_in_json(box):
    box.run(r"""touch $'\e[2Jwipe' $'two\nlines' $'\xff' $'exe\xe2\x80\xaetxt' é
                ln -s $'\e]0;title\a' link""")
    assert listing(box) == [
        r'added "\033[2Jwipe"', r'added "exe\342\200\256txt"',
        r'added link link to "\033]0;title\a"', r'added "two\nlines"', "added é", r'added "\377"']
    changes = by_path(box)
    assert "two\nlines" in changes and "path_base64" not in changes["é"]
    assert base64.b64decode(changes["\ufffd"]["path_base64"]) == bytes(box.workspace) + b"/\xff"


def test_a_tree_deeper_than_any_path_is_listed(box):
    box.run("""python3 -c '
import os
for _ in range(1500):
    os.mkdir("deep")
    os.chdir("deep")
open("leaf", "w").write("found\\n")'""")
    assert listing(box, "*/leaf") == ["added " + "deep/" * 1500 + "leaf +1"]
    assert box.cli("diff", "-s", "s").stdout.endswith("/leaf\n@@ -0,0 +1 @@\n+found\n")


@pytest.mark.root_only
def test_a_new_owner_is_a_change(box):
    box.write(FILES)
    box.run("chown 12:34 a; chown 0:0 b")
    assert listing(box) == ["metadata a owner 0:0 to 12:34"]


def test_details_say_what_has_changed_since_it_was_last_shown(box):
    box.run("echo 1 | tee a b")
    assert "since_shown" not in box.json("status", "--details")["changes"][0]
    box.run("echo 2 | tee b c")
    changes = box.json("status", "--details")["changes"]
    assert [change["since_shown"] for change in changes] == [False, True, True]
