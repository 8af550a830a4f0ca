"""export: its scope, patches for git, and layers for container engines."""

import signal
import tarfile

import pytest

from support.tree import assert_same_tree

FILES = {"edit": "one\n", "gone": "x\n", "run": "true\n", "old/a": "a\n", "old/sub/b": "b\n",
         "tree/deep/c": "c\n", "was-dir/d": "d\n", "was-file": "e\n", "remade/lost": "f\n"}
WORK = """echo two >>edit; rm gone; chmod +x run; mv old new; echo more >>new/a; rm -r tree
rm -r was-dir was-file remade; echo now >was-dir; mkdir was-file remade; echo in >was-file/f
echo new >remade/new; ln -s edit link; printf '\\0\\1' >$'bin\\xff\\n'; """


def test_a_patch_applies_with_git(box):
    box.git_init(FILES)
    box.host("cp -a . ../copy")
    box.run(WORK)
    patch = box.cli("export", "--format", "patch", text=False).stdout
    box.cli("export", "-o", "../fix.patch")
    assert (box.home / "fix.patch").read_bytes() == patch
    box.exec(["git", "apply"], input=patch, cwd=box.home / "copy")
    box.cli("commit")
    assert_same_tree(box.home / "copy", box.workspace, ignore=[".git"])


def test_umoci_unpacks_a_layer_to_what_a_commit_gives(box):
    box.write(FILES)
    box.host("tar -C / -cf ../base.tar ${PWD#/}")
    box.run(WORK + "echo h >h1; ln h1 h2; mkdir -m 700 empty; mkfifo pipe")
    report = box.json("export", "--format", "oci", "-o", "../layer.tar")
    assert (report["changes"], report["omitted"]) == (len(box.changes()), 0)
    box.host("""cd; umoci init --layout image; umoci new --image image:t
        for layer in base layer; do umoci raw add-layer --image image:t $layer.tar; done
        umoci raw unpack --rootless --image image:t root""")
    box.cli("commit")
    assert_same_tree(f"{box.home}/root{box.workspace}", box.workspace)


def test_a_file_edited_in_place_is_exported_though_the_host_has_edited_it_too(box):
    box.write({"f": "a\nb\nc\n", "tool": "old\n"})
    box.run("echo session >>f; chmod +x tool")
    box.host("sed -i 1ihost f; echo newer >tool")
    assert "has changed since" in box.cli("export", "-o", "../all", status=1).stderr

    box.cli("export", "--format", "oci", "-o", "../layer.tar", "f")
    with tarfile.open(box.home / "layer.tar") as layer:
        assert layer.extractfile(layer.getmembers()[-1]).read() == b"a\nb\nc\nsession\n"
    box.cli("export", "-o", "../parcel", "f")
    box.cli("import", "-s", "copy", "../parcel")
    box.cli("commit", "-s", "copy")
    assert box.host("cat f") == "host\na\nb\nc\nsession\n"


def test_a_name_that_would_be_a_whiteout_is_refused_and_the_file_is_kept(box):
    box.write({"../out/layer": "earlier"})
    box.run("touch .wh.keep other")
    export = ["export", "--format", "oci", "-o", "../out/layer"]
    assert "mean deletions" in box.cli(*export, status=1).stderr
    assert box.host("ls -A ../out; cat ../out/layer") == "layer\nearlier"
    box.cli(*export, "--exclude", ".wh.keep")
    with tarfile.open(box.home / "out/layer") as layer:
        assert layer.getnames()[-2:] == [f"{box.workspace}"[1:], f"{box.workspace}/other"[1:]]


@pytest.mark.parametrize("form", ["patch", "oci", "session"])
def test_only_what_commit_would_take_is_in_the_file(box, form):
    box.git_init({".gitignore": "*.log\n", "dir/key": "MOVED\n", "dir/a": "a\n"})
    box.host("git config http.extraheader CONFIGURED")
    box.run("""echo WORK >work; git add work; git commit -qm work; echo TOKEN >~/.token
        echo TEMP >/tmp/scrap; echo IGNORED >x.log; echo EXCLUDED >env; mv dir moved""")

    def words(*flags):
        box.cli("export", "--format", form, "-o", "../file", *flags)
        data = box.host("gzip -dcf ../file")
        return {word for word in "WORK TOKEN TEMP IGNORED EXCLUDED CONFIGURED".split()
                if word in data}

    assert words() == {"WORK", "EXCLUDED"}
    assert words("--ignored") == words(".", "x.log") == {"WORK", "IGNORED", "EXCLUDED"}
    assert words("--outside", "--skip-ignored") == {"WORK", "TOKEN", "EXCLUDED"}
    assert words("/tmp/scrap", "work") == {"WORK", "TEMP"}
    assert words("--exclude", "env", "--exclude", "*/key") == {"WORK"}
    data = box.host("gzip -dcf ../file")
    assert "moved/a" in data and "moved/key" not in data and "MOVED" not in data


def test_an_export_that_is_killed_leaves_nothing(box):
    """Passing the limit on a file's size is fatal."""
    box.run("seq 100000 >a")
    export = f"scratchfs export --format oci -o {box.outside}/file"
    box.host(f"ulimit -c 0 -f 100; {export}; exit", status=128 + signal.SIGXFSZ)
    assert not list(box.outside.iterdir())
    box.host(export)
    assert [path.name for path in box.outside.iterdir()] == ["file"]


def test_mistakes(box):
    box.run("touch a")
    assert "session, patch, bundle or oci" in box.cli("export", "--format", "zip", status=2).stderr
    assert "-o FILE" in box.json("export", status=2)["error"]["message"]
    assert "No such file" in box.cli("export", "-o", "no/dir", status=1).stderr
    for form in ("patch", "oci", "session"):
        # libarchive 3.6 leaks its buffer when the last write fails.
        assert "No space" in box.cli("export", "--format", form, "-o", "/dev/full", status=1,
                                     env={"ASAN_OPTIONS": "detect_leaks=0"}).stderr


def test_a_running_session_in_a_linked_worktree_exports_its_files_alone(box):
    box.git_init({"a": "a\n"})
    box.host("git worktree add -q ../linked")
    here = {"cwd": box.home / "linked"}
    box.cli("start", "-s", "s", **here)
    box.run("echo b >>a; git commit -qam b", **here)
    assert "--exclude .git" in box.cli("export", "-o", "../file", status=1, **here).stderr
    box.cli("export", "-o", "../file", "--exclude", ".git", **here)
    box.cli("import", "-s", "t", "../file")
    assert box.changes(session="t") == {"a": "modified"}


@pytest.mark.parametrize("form", ["patch", "oci", "session", "report"])
def test_nothing_leaves_unseen(box, form):
    box.git_init({".gitignore": ".env\n/api/key\n", "api/code": "old\n",
                  "api/.gitignore": "*.pem\n"})
    box.write(dict.fromkeys([".env", "api/.env", "api/key", "api/a.pem", "other/.env"], "SECRET\n"))
    box.host("git remote add origin https://u:SECRET@example.invalid/r; git init -q api/inner;"
             "git -C api/inner remote add origin https://u:SECRET@example.invalid/r")
    box.run("""echo X=1 >>.env; mv api server; echo EDITED >>server/code; echo 1 >>server/key
        cat server/a.pem >/dev/null; mv other/.env plain; git checkout -qb topic --track main
        git remote add new https://u:SECRET@example.invalid/n""")
    command = ["review"] if form == "report" else ["export", "--format", form]

    box.cli(*command, "-o", "../file")
    data = box.host("gzip -dcf ../file")
    assert "EDITED" in data and "SECRET" not in data
    box.cli(*command, "-o", "../file", "--ignored")
    data = box.host("gzip -dcf ../file")
    assert "SECRET" in data and "u:SECRET" not in data


@pytest.mark.parametrize("form", ["patch", "oci", "session", "report"])
def test_what_only_the_session_ignores_does_not_leave_either(box, form):
    box.git_init({"api/code": "old\n", "api/.gitignore": "*.pem\n!open.log\n", "tracked.log": ""})
    box.write({"api/local.cfg": "SECRET\n", "own.cfg": "SECRET\n"})
    box.run("""printf '%s\\n' .env '*.cfg' '*.log' keys/ >.gitignore; echo note >>.git/info/exclude
        mv api server; mkdir keys; echo SECRET | tee .env keys/a keys/b note server/new.pem
        echo 1 >>own.cfg; echo TRACKED >tracked.log; echo EXCEPTED >server/open.log""")
    command = ["review"] if form == "report" else ["export", "--format", form]

    def exported(*args):
        box.cli(*command, "-o", "../file", *args)
        return box.host("gzip -dcf ../file")

    data = exported()
    assert "TRACKED" in data and "EXCEPTED" in data and "SECRET" not in data
    assert "SECRET" in exported("--ignored")
    if form != "report":
        assert [exported(path).count("SECRET") for path in (".env", "keys/a", "keys")] == [1, 1, 2]


def test_a_layer_lists_the_directories_above_each_path(box):
    box.host("mkdir -m 750 a; mkdir a/b; touch a/b/gone")
    box.run("rm a/b/gone; touch a/new")
    box.cli("export", "--format", "oci", "-o", "../layer.tar")
    with tarfile.open(box.home / "layer.tar") as layer:
        names = layer.getnames()
        assert layer.getmember(f"{box.workspace}/a"[1:]).mode == 0o750
    assert len(names) == len(set(names))
    assert all(name.rpartition("/")[0] in ("", *names[:at]) for at, name in enumerate(names))
