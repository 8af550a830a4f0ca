"""What the host does while a session runs shows inside it."""

import contextlib
import os
import signal
import stat
from pathlib import Path

import pytest
from support import is_stopped, wait_for
from support.insider import Insider
from support.sessions import daemon_pid

# Everything about the workspace that a program could have cached.
VIEW = r"""
find . -name .git -prune -o -type d -printf '%p %y %m\n' -o -printf '%p %y %m %s %l\n' | sort
find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r cksum
for name in new moved d2/f e/new; do test -e $name && echo "has $name"; done; true
"""

EDITS = {
    "append": "echo more >>f",
    "same size": "printf 'ONE\\n' | dd of=f conv=notrunc status=none",
    "shrink": ": >f",
    "atomic save": "echo saved >f.tmp && mv f.tmp f",
    "create": "echo new >new && echo new >e/new",
    "delete": "rm f d/f",
    "rename": "mv f moved",
    "rename directory": "mv d d2",
    "replace directory": "rm -r d && mkdir d && echo other >d/g",
    "swap directories": "mv d t && mv e d && mv t e",
    "change type": "rm -r f d && mkdir f && ln -s f d",
    "retarget link": "ln -sfn d link",
    "chmod": "chmod 600 f && chmod 700 d",
}


def populate(box):
    box.host("mkdir -p d/sub e; echo one >f; echo two >d/f; echo three >d/sub/f; ln -s f link")


def spend_watch_budget(box):
    """Later commands run in a user namespace of their own, whose budget is spent."""
    box.wrapper = ["unshare", "--map-current-user", "--keep-caps", "sh", "-ec",
                   "echo 0 >/proc/sys/user/max_inotify_watches;"
                   'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"', "sh"]


def watch_count(pid):
    count = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            count += info.read_text().count("inotify wd:")
    return count


def follow_each_edit(box):
    inside = Insider(box)
    for name, edit in EDITS.items():
        box.host("find . -mindepth 1 -delete")
        populate(box)
        for step in ("true", edit):
            box.host(step)
            wanted = box.host(VIEW)
            wait_for(lambda: inside(VIEW) == wanted)
    assert box.changes() == {}


def test_a_running_command_sees_each_kind_of_change(box):
    follow_each_edit(box)


@pytest.mark.user_only
def test_changes_show_with_the_watch_budget_spent(box):
    populate(box)
    spend_watch_budget(box)
    inside = Insider(box)
    assert inside(VIEW) == box.host(VIEW)

    box.wrapper = []
    for edit in ("same size", "create", "atomic save", "rename directory"):
        box.host(EDITS[edit])
        wanted = box.host(VIEW)
        wait_for(lambda: inside(VIEW) == wanted)
    assert watch_count(daemon_pid(box)) == 0


@pytest.mark.parametrize("watched", [True, pytest.param(False, marks=pytest.mark.user_only)])
def test_the_next_command_sees_a_change_at_once(box, watched):
    if not watched:
        spend_watch_budget(box)
    box.cli("start", "-s", "s")
    box.wrapper = []
    for edit in EDITS.values():
        box.host("find . -mindepth 1 -delete")
        populate(box)
        assert box.inside(VIEW) == box.host(VIEW)
        wanted = box.host(f"{edit}\n{VIEW}")
        assert box.inside(VIEW) == wanted, edit


def test_changes_show_after_the_event_queue_overflows(box):
    populate(box)
    inside = Insider(box)
    assert inside(VIEW) == box.host(VIEW)
    daemon = daemon_pid(box)
    assert watch_count(daemon) > 0

    os.kill(daemon, signal.SIGSTOP)
    wait_for(lambda: is_stopped(daemon))
    for i in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
        os.utime(box.workspace / ("f", "d/f")[i % 2])
    box.host("echo ONE >f; echo new >new; echo new >e/new; mv d d2; chmod 700 e")
    os.kill(daemon, signal.SIGCONT)

    wanted = box.host(VIEW)
    wait_for(lambda: inside(VIEW) == wanted)


def test_git_checkout_on_the_host(box):
    box.git_init({f"d{i % 7}/f{i}": f"main {i}\n" for i in range(60)})
    box.host("git checkout -qb other; git rm -rq d0; sed -i s/main/other/ d[1-3]/*;"
             "git mv d4 d9; git commit -qam other; git checkout -q main")
    inside = Insider(box)
    for branch in ("main", "other", "main"):
        wanted = box.host(f"git checkout -q {branch}\n{VIEW}")
        wait_for(lambda: inside(VIEW) == wanted)
        wait_for(lambda: inside("git status -sb") == f"## {branch}\n")
    assert box.changes() == {}


def test_atomic_saves_are_never_seen_torn(box):
    reader = """if True:
        import errno, os
        seen = set()
        while not os.path.exists("done"):
            try:
                data = open("f", "rb").read()
            except OSError as error:
                assert error.errno == errno.ESTALE, error
                continue
            assert data == data[:1] * (data[0] * 2000), (data[0], len(data), set(data))
            if data[0] not in seen:
                seen.add(data[0])
                print(data[0], flush=True)
    """

    def save(version):
        (box.workspace / "tmp").write_bytes(bytes([version]) * (version * 2000))
        (box.workspace / "tmp").rename(box.workspace / "f")

    save(1)
    process = box.spawn("run", "-q", "--", "python3", "-c", reader)
    for version in range(1, 200, 10):
        while int(process.stdout.readline()) != version:
            pass
        for later in range(version + 1, version + 11):
            save(later)
    (box.workspace / "done").touch()
    assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == 0


def test_a_replaced_file_stays_readable_through_its_descriptor(box):
    box.write({"f": "a" * 3_000_000})
    inside = Insider(box)
    assert inside("exec 3<f; head -c 1 <&3; echo") == "a\n"
    box.host("echo new >tmp; mv tmp f")
    wait_for(lambda: inside("cat f") == "new\n")
    assert inside("tr -cd a <&3 | wc -c") == "2999999\n"


def test_what_the_session_changed_does_not_follow(box):
    populate(box)
    inside = Insider(box)
    inside("echo mine >f; rm d/f; echo mine >d/sub/added; touch link e")
    box.host("echo theirs >f; echo theirs >d/f; rm -r d/sub e; echo new >new")
    wait_for(lambda: inside("cat new; ls") == "new\nd\nf\nlink\nnew\n")
    assert inside("cat f; find d") == "mine\nd\nd/sub\nd/sub/added\n"


def test_a_file_that_was_only_touched_follows(box):
    populate(box)
    box.run("touch f d/f")
    box.host("echo theirs >f; rm -r d")
    assert box.inside("cat f; ls") == "theirs\ne\nf\nlink\n"
    assert box.changes() == {}


def test_a_changed_mode_stays_while_the_content_follows(box):
    populate(box)
    inside = Insider(box)
    inside("chmod 700 f; cat f")
    box.host("echo theirs >tmp; mv tmp f")
    wait_for(lambda: inside("stat -c %a f; cat f") == "700\ntheirs\n")
    assert stat.S_IMODE((box.workspace / "f").stat().st_mode) != 0o700


def test_a_renamed_file_keeps_the_content_that_it_had(box):
    populate(box)
    box.run("mv f mine")
    box.host("echo theirs >f")
    assert box.inside("cat mine; ls") == "one\nd\ne\nlink\nmine\n"


def test_a_host_change_leaves_the_current_directory_usable(box):
    populate(box)
    inside = Insider(box)
    inside("cd d/sub")
    box.host("chmod 700 d; touch d d/sub d/sub/new")
    wait_for(lambda: inside("ls") == "f\nnew\n")
    assert inside("/bin/pwd") == f"{box.workspace}/d/sub\n"


@pytest.mark.root_only
def test_a_mount_made_on_the_host_shows(box):
    populate(box)
    inside = Insider(box)
    assert inside("ls d") == "f\nsub\n"
    box.mount_tmpfs(box.workspace / "d")
    box.write({"d/mounted": ""})
    wait_for(lambda: inside("ls d") == "mounted\n")
    box.host("umount d")
    wait_for(lambda: inside("ls d") == "f\nsub\n")


@pytest.mark.root_only
def test_a_kernel_filesystem_is_never_served(box):
    box.mount(box.workspace / "proc", "-t", "proc", "proc")
    box.mount_tmpfs(box.workspace / "plain")
    box.write({"plain/version": "served\n"})
    assert (box.workspace / "proc/version").exists()
    script = "ls proc; cat proc/version proc/self/environ plain/version || true"
    assert box.inside(script) == "served\n"
