"""Real programs work in a session, and what they made works on the host after a commit."""

import json

import pytest
from support.twin import Twin


def commit(box):
    box.cli("commit", "-s", "s", "--allow-risky")


def test_git_rebases_collects_and_uses_worktrees(box):
    box.git_init({"shared": "1\n", "dir/file": "x\n"})
    box.host("git gc -q; git worktree add -q --detach linked; echo linked/ >.git/info/exclude")
    assert box.inside("""
        git checkout -qb topic; git mv dir moved; git commit -qm move
        git checkout -q main; echo 2 >>shared; git commit -qam edit
        git rebase -q main topic
        (cd linked; git checkout -qb side main; touch side; git add side; git commit -qm side)
        git gc -q --prune=now; git fsck --strict --no-dangling; git status --short
        git log --format=%s""").split() == ["move", "edit", "start"]
    commit(box)
    assert box.host("""git fsck --strict --no-dangling; git status --short
                       git -C linked status --short; git log --format=%s topic side | sort
                       """).split() == ["edit", "move", "side", "start"]


def test_sqlite_in_wal_mode_from_two_processes(box):
    box.host("sqlite3 db 'pragma journal_mode=wal' 'create table t(who, data)'")
    box.run("""
        insert() {
            seq 60 | sed "s/.*/insert into t values($1, randomblob(3000));/" |
                sqlite3 -bail -cmd '.timeout 30000' db
        }
        insert 1 & other=$!; insert 2; wait $other""")
    query = "sqlite3 db 'pragma integrity_check' 'select count(*) from t group by who'"
    assert box.inside(query).split() == ["ok", "60", "60"]
    commit(box)
    assert box.host(query).split() == ["ok", "60", "60"]


def test_tar_and_rsync_copy_every_attribute(box):
    assert Twin(box).check("""
        mkdir -p tree/sub tree/empty; seq 50000 >tree/sub/numbers; ln tree/sub/numbers tree/hard
        ln -s sub tree/link; mkfifo tree/fifo; truncate -s 2M tree/sparse; chmod 550 tree/sub
        setfattr -n user.note -v kept tree/hard; touch -d 2001-02-03 tree/hard""", """
        mkdir unpacked; tar -cS --xattrs tree | tar -xp --xattrs -C unpacked
        tar -c tree | tar -d -C unpacked
        rsync -aHXS tree/ copy; echo more >>tree/hard; rm tree/link
        rsync -aHX --delete --inplace tree/ copy; rsync -aHXcni tree/ copy
        date -r unpacked/tree/hard +%F""", "date -r unpacked/tree/hard +%F") == ["2001-02-03"] * 2


def test_make_rebuilds_just_what_changed(box):
    box.write({"Makefile": "app: main.o value.o\n\t$(CC) -o $@ $^\n",
               "main.c": "int value(void); int main(void) { return value(); }\n",
               "value.c": "int value(void) { return 3; }\n"})
    box.host("touch -d yesterday *")
    assert box.inside("make -sj2; make -q; ./app || echo $?") == "3\n"
    rebuilt = box.inside("make -q; sed -i s/3/4/ value.c; make")
    assert "value.c" in rebuilt and "main.c" not in rebuilt
    commit(box)
    assert box.host("make -q; ./app || echo $?") == "4\n"


def test_vim_saves_by_renaming_and_by_copying(box):
    assert Twin(box).check("echo one >plain; cp plain linked; ln linked alias; chmod 750 plain", """
        for file in plain linked; do
            vim -u NONE -i NONE -Nes -c 'set backup backupcopy=auto backupskip=' \
                -c s/one/two/ -c wq $file
        done
        cat plain alias plain~""") == ["two", "two", "one"]


def test_a_python_virtual_environment(box):
    box.run("""python3 -m venv --without-pip env
               echo 'print("imported")' >$(echo env/lib/*/site-packages)/mine.py""")
    use = "env/bin/python -c 'import mine'; ls env/lib/*/site-packages"
    assert box.inside(use).split() == ["imported", "__pycache__", "mine.py"]
    commit(box)
    assert box.host(use).split() == ["imported", "__pycache__", "mine.py"]


def test_npm_installs_a_package(box):
    manifest = {"name": "greet", "version": "1.0.0", "bin": "greet.js"}
    box.write({"package/package.json": json.dumps(manifest), "package.json": "{}",
               "package/greet.js": "#!/usr/bin/env node\nconsole.log('hello')\n"})
    box.host("tar -czf greet.tgz package; rm -r package")
    assert box.inside("""npm install --offline --no-audit --no-update-notifier --silent ./greet.tgz
                         node_modules/.bin/greet""") == "hello\n"
    commit(box)
    assert box.host("node_modules/.bin/greet") == "hello\n"
    assert not (box.home / ".npm").exists()


@pytest.mark.user_only  # under real root, parts of /proc are covered, so no new one can be mounted
def test_sandboxes_nest(box):
    assert box.inside("""
        bwrap --unshare-all --ro-bind / / --bind . /mnt --proc /proc --dev /dev \
            sh -c 'echo $$ >/mnt/pid; ! touch pid 2>/dev/null'
        cat pid; unshare --map-root-user --pid --fork --mount-proc readlink /proc/self
        """).split() == ["2", "1"]
    assert box.changes() == {"pid": "added"}
