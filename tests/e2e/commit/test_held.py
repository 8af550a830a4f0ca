"""What a plain commit holds back: the invariants of journal/changes/held.h."""

import json

import pytest

from support import SCRATCHFS, assert_same_tree, snapshot
from support.terminal import Terminal

RULES = ".env\nuploads/\nnode_modules/\nbuild/\n/dist/*\ncache/\n*.o\n/tool\n*.db*\n/api/key\n"
FILES = {".gitignore": RULES, "f": "1\n", "api/code": "1\n", ".env": "only\n", "api/.env": "only\n",
         "api/key": "only\n", "uploads/a": "a\n", "uploads/2024/b": "b\n"}


def held(box, command, *args):
    report = box.json(command, *args)
    return {item["path"].removeprefix(f"{box.workspace}/"): item["held_reason"]
            for item in report.get("held", report["changes"]) if item.get("outcome") == "held"}


@pytest.mark.parametrize("work", [
    "git clean -qfdx", "echo new >.env", "echo more >>.env", "echo new >t; mv t .env",
    "mv .env .env.old", "mv .env $TMPDIR/", "rm .env; mkdir .env", "ln -sf f .env", "rm -r api",
    "rm -r api; git checkout -q api", "echo new | tee uploads/a uploads/c", "mv uploads old",
    "touch uploads/CACHEDIR.TAG; rm uploads/a", "echo >.gitignore; rm .env", "chmod 666 .env",
])
def test_the_hosts_ignored_files_outlive_a_plain_commit(box, work):
    box.env["TMPDIR"] = box.outside
    box.git_init(FILES)
    look = "stat -c %a .env; ls -R uploads; cat .env api/.env api/key uploads/a uploads/2024/b"
    before = box.host(look)
    box.run(f"TMPDIR={box.outside}; {work}; echo 2 >f")
    listed = held(box, "status")
    assert "ignored" in listed.values()
    assert listed == held(box, "diff") == held(box, "commit")
    assert (box.host(look), box.host("cat f")) == (before, "2\n")

    everything = "find . -name .git -prune -o -type f -print | sort | xargs tail"
    wanted = box.inside(everything)
    assert not held(box, "commit", "--ignored")
    assert box.host(everything) == wanted


def test_an_ignored_file_is_known_under_a_renamed_directory(box):
    box.git_init(FILES)
    box.run("git mv api server; rm server/key; echo new >server/.env; echo 2 >server/code")
    assert held(box, "commit") == {"server/key": "ignored", "server/.env": "ignored"}
    assert box.host("cat server/{key,.env,code}") == "only\nonly\n2\n"


def test_every_report_names_each_and_the_way_to_take_it(box):
    names = [f"d{number}/.env" for number in range(9)]
    box.git_init({**FILES, **dict.fromkeys(names, "x"),
                  **{f"uploads/{number}": "x" for number in range(30)}})
    box.run("git clean -qfdx; echo {} >.mcp.json")
    for command in (["status"], ["diff"], ["commit", "-n"], ["commit", "-q"]):
        result = box.cli(*command)
        said = result.stdout + result.stderr
        lines = "\n".join(line for line in said.splitlines() if "held back" in line)
        for name in (*names, ".mcp.json", "uploads/ ", "34 changes"):
            assert name in lines, command
        assert "name it or add --ignored and --allow-risky" in said


def test_the_question_that_ends_run_names_it(box):
    box.git_init(FILES)
    terminal = Terminal(box, [SCRATCHFS, "run", "-s", "s", "--", "sh", "-c", "rm .env; echo 2 >f"])
    terminal.expect(r"(?s)held back: \.env \(deleted\).*\[c\]ommit")
    terminal.type("c\n")
    assert terminal.wait() == 0
    assert box.host("cat .env f") == "only\n2\n"


@pytest.mark.parametrize("named, taken", [
    (".env", [".env"]), ("uploads", ["uploads/a", "uploads/2024/b"]),
    ("uploads/2024", ["uploads/2024/b"]), (".", []), ("api", []), ("*.env", []),
])
def test_only_naming_the_file_or_its_ignored_tree_takes_it(box, named, taken):
    box.git_init(FILES)
    paths = [".env", "api/.env", "uploads/a", "uploads/2024/b"]
    box.run(f"echo new | tee {' '.join(paths)}")
    box.cli("commit", named)
    assert [path for path in paths if (box.workspace / path).read_text() == "new\n"] == taken


def test_a_listed_path_is_not_named(box):
    box.git_init(FILES)
    box.run("rm .env")
    listed = json.dumps({"changes": [{"path": f"{box.workspace}/.env"}]})
    box.cli("commit", "--select", "-", input=listed)
    assert (box.workspace / ".env").exists()
    box.cli("commit", "--select", "-", "--ignored", input=listed)
    assert not (box.workspace / ".env").exists()


def test_installs_and_builds_need_no_flag(box):
    products = ["node_modules/m/i.js", "build/app.js", "dist/app.js", "cache/x", "src/a.o",
                "env/lib/x.py", "tool", "build/classes/server.key"]
    box.git_init({**FILES, "env/.gitignore": "*\n", "env/pyvenv.cfg": "", "cache/CACHEDIR.TAG": "",
                  **dict.fromkeys(products, "old"), "tool": b"\x7fELF old"})
    box.run(f"""echo new | tee {' '.join(products)}; rm -r cache; mkdir new; echo 1 >new/.env
            mkdir node_modules/m/.vscode; touch node_modules/m/.vscode/settings.json uploads/c""")
    assert not held(box, "commit")
    assert box.changes() == {}


@pytest.mark.parametrize("path, content", [
    ("build/dev.db", "rows"), ("build/release.keystore", "key"),
    ("build/results", "SQLite format 3".ljust(512, "\0"))], ids=["database", "key", "unnamed"])
def test_databases_and_keys_among_build_output_are_still_the_users(box, path, content):
    box.git_init({**FILES, path: content, "build/app.js": "old"})
    box.run("rm -r build")
    assert held(box, "commit")[path] == "ignored"
    assert box.host("cat build/*") == "old" + content


ELF = b"\x7fELF of some program"


def test_the_users_own_files_among_build_output_are_held(box):
    own = {"build/notes.txt": "only", "build/test.c": "only", "out/2024/results.csv": "only",
           "bin/deploy.sh": "only", "bin/terraform": ELF, "lib/driver.jar": "only",
           "lib/mine.js": "only", "vendor/patched/z.c": "only", "dist/README.md": "mine",
           "dist/index.html": "only", "dist/assets/logo.png": "only", "tool": ELF,
           "env/.env": "only", "deps/fix.patch": "only"}
    trees = {path.partition("/")[0] for path in own}
    box.git_init({".gitignore": "\n".join(trees), "README.md": "ours", "docs/terraform.md": "",
                  "Makefile": "report: out/2024/results.csv\n\tbin/deploy.sh\n", **own,
                  "build/CMakeCache.txt": "", "env/pyvenv.cfg": "", "deps/modules.txt": ""})
    untouched = snapshot(box.workspace, ignore=[".git"])
    box.run("git clean -qfdx")
    assert {path for path, why in held(box, "commit").items() if why == "ignored"} == set(own)
    box.cli("discard")
    box.run("sed -i s/only/new/ out/2024/results.csv; echo new >bin/deploy.sh; mv dist /tmp/gone")
    box.cli("commit")
    assert_same_tree(box.workspace, untouched, ignore=[".git"])


def test_output_is_known_by_what_the_project_builds(box):
    box.git_init({
        ".gitignore": "/bin\n/lib\n/dist\n/out\n/vendor\n/target\n/prog\n",
        "Makefile": "NAME = prog\nout/%.txt: %.in\n\tcp $< $@\nclean:\n\trm -f out/table.dat\n",
        "a.in": "", "cmd/serve/main.go": "", "src/index.ts": "", "src/zip.c": "", "index.html": "",
        "public/icon.ico": "icon", "pyproject.toml": 'name = "my-tool"',
        "prog": ELF, "bin/serve": ELF, "lib/libzip.so.1": ELF, "lib/index.js": "1",
        "lib/api.h": "/* Code generated by api. DO NOT EDIT. */", "dist/icon.ico": "icon",
        "dist/index.html": "1", "dist/assets/index-CHdo91hT.js": "1", "dist/5d5d9eef.woff": "1",
        "dist/my_tool-1.0-py3-none-any.whl": "1", "out/a.txt": "1", "out/table.dat": "1",
        "out/stamp": "", "out/report.json": "1", "vendor/modules.txt": "1", "vendor/x/x.go": "1",
        "target/classes/app.properties": "1"})
    box.run("git clean -qfdx; mkdir out; echo 2 >out/report.json")
    assert not held(box, "commit")
    assert box.host("git ls-files -o") == "out/report.json\n"


@pytest.mark.parametrize("build", [
    pytest.param("cmake -B build && cmake --build build", marks=pytest.mark.long),
    pytest.param("meson setup build && ninja -C build", marks=pytest.mark.long)])
def test_a_real_build_directory_can_be_removed(box, build):
    box.git_init({
        ".gitignore": "/build\n", "main.c": "int main(void) {}", "conf.h.in": "#define A 1",
        "CMakeLists.txt": "project(p C)\nadd_executable(x main.c)\n"
                          "configure_file(conf.h.in conf.h)\nenable_testing()\n",
        "meson.build": "project('p', 'c')\nexecutable('x', 'main.c')\n"
                       "configure_file(output: 'c.h', configuration: {'A': 1})\n"})
    box.host(build)
    box.run("rm -r build")
    assert not held(box, "commit")


@pytest.mark.parametrize("rule", ["store/", "store/*"])
def test_an_everyday_name_among_ignored_files_is_no_build(box, rule):
    box.git_init({".gitignore": rule, "store/vendor/contract": "only", "store/out/build.ninja": ""})
    box.run("rm -r store/out")
    assert not held(box, "commit")
    box.run("rm -r store/vendor")
    assert held(box, "commit")["store/vendor/contract"] == "ignored"


@pytest.mark.parametrize("path, named", [
    (".claude/settings.json", ".claude"), (".mcp.json", ".mcp.json"),
    (".vscode/tasks.json", ".vscode/tasks.json"), (".scratchfs.ini", ".scratchfs.ini"),
])
def test_settings_wait_to_be_named_or_allowed(box, path, named):
    box.run(f"mkdir -p $(dirname {path}); echo >{path}; echo 1 >f")
    assert held(box, "commit")[path] == "risky"
    assert box.host("ls -A") == "f\n"
    for way in (named, "--allow-risky"):
        box.cli("commit", way)
        assert (box.workspace / path).exists()
        box.cli("undo")


def test_a_symlink_waits_for_its_target(box):
    box.write({"data": "only\n"})
    box.run(f"""echo 1 >{box.outside}/new; ln -s {box.outside}/new link; ln -s link second
            ln -s /bin/sh /tmp/hop; ln -sf /tmp/hop data; ln -s /bin/sh shell; ln -s none dead""")
    assert held(box, "commit") == dict.fromkeys(["data", "link", "second"], "symlink")
    assert box.host("ls; cat data").split() == ["data", "dead", "shell", "only"]
    assert held(box, "commit", "--outside") == {"data": "symlink"}
    assert box.host("cat second") == "1\n"


def test_a_held_file_that_keeps_changing_does_not_stop_the_rest(box):
    box.git_init(FILES)
    box.run("echo 2 | tee f .env")
    revision = box.json("status")["revision"]
    box.run("echo 3 >.env")
    untouched = snapshot(box.workspace, ignore=["f"])
    box.cli("commit", "--expect", revision, "--ignored", status=1)
    box.cli("commit", "--expect", revision)
    assert_same_tree(box.workspace, untouched, ignore=["f"])
    assert box.host("cat f") == "2\n"


def test_nothing_goes_over_a_file_that_was_kept_from_the_session(box):
    box.host("mkdir ~/.tool; echo real >~/.tool/state")
    box.run("mkdir ~/.tool; echo own >~/.tool/state; echo 1 >~/note")
    assert "conflict" not in box.cli("status").stdout
    flags = ["--outside", "--ignored", "--allow-risky", "--on-conflict", "session"]
    assert held(box, "commit", *flags)[f"{box.home}/.tool"] == "hidden"
    box.cli("commit", box.home / ".tool/state")
    assert box.host("cat ~/.tool/state ~/note") == "real\n1\n"


def test_a_plan_folds_what_status_folds_and_names_only_what_is_held(box):
    box.git_init(FILES)
    box.run("git rm -qr api; rm -r api; git commit -qm gone; mkdir node_modules;"
            "touch node_modules/a")
    plan = box.cli("commit", "-n")
    assert [line.split()[:2] for line in plan.stdout.splitlines()] == [
        ["git", ".git/"], ["deleted", "api/code"], ["ignored", "node_modules/"]]
    assert "held back: api/.env" in plan.stderr and "held back: api/ " not in plan.stderr
