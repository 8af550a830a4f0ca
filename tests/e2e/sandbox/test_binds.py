"""Granted directories as mounts: bound and unbound while commands run."""

import pytest

MAP = ("python3 -Sc \"import ctypes, os; fd = os.open('{dir}/f', os.O_RDWR); "
       "ctypes.CDLL(None).mmap(None, 1, 3, 1, fd, 0); os.close(fd); print('ready', flush=True); "
       "input()\"")
HOLD = "echo ready; read line"
HOLDERS = {
    "descriptor": ("exec 3>>{dir}/f; " + HOLD, "bash", "writing there"),
    "mapping": (MAP, "python3", "writing there"),
    "namespace": (f"unshare -rm bash -c '{HOLD}'", "bash", "in a nested sandbox"),
    "dead namespace": (
        "coproc unshare -rm sh -c 'cd {dir}; echo; read line'; read <&$COPROC; "
        "exec 3</proc/$COPROC_PID/cwd; kill $COPROC_PID; wait; " + HOLD,
        "bash", "with a file from a nested sandbox"),
}


def start(box, script):
    process = box.spawn("run", "-q", "-s", "s", "--", "bash", "-c", script)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.fixture
def granted(box):
    (box.outside / "f").write_text("x")
    box.cli("start", "-s", "s", "-w", box.outside)
    return box.outside


def test_running_command_sees_a_grant_come_and_go(box):
    process = start(box, f"echo ready; while read name; do touch {box.outside}/$name; echo; done")

    def touch(name):
        print(name, file=process.stdin, flush=True)
        process.stdout.readline()

    box.cli("grant", "-s", "s", box.outside)
    touch("granted")
    assert box.inside(f"stat -c %m {box.outside}") == f"{box.outside}\n"
    box.cli("revoke", "-s", "s", box.outside)
    touch("revoked")
    assert [path.name for path in box.outside.iterdir()] == ["granted"]


def test_old_descriptors_write_nothing_after_revoke(box, granted):
    process = start(box, f"cd {granted}; exec 3<f; touch before; {HOLD}; "
                         "touch after; chmod 0 /dev/fd/3; echo more >>/dev/fd/3")
    box.cli("revoke", "-s", "s", granted)
    assert process.communicate("\n", timeout=30)[1].count("Read-only file system") == 3
    assert sorted(path.name for path in granted.iterdir()) == ["before", "f"]
    assert (granted / "f").read_text() == "x"


@pytest.mark.parametrize("kind", HOLDERS)
def test_holder_is_named_and_keeps_the_grant(box, granted, kind):
    script, name, how = HOLDERS[kind]
    process = start(box, script.format(dir=granted))

    message = box.cli("revoke", "-s", "s", granted, status=1).stderr
    assert f"{name} (pid " in message and how in message and "--force" in message
    box.run(f"touch {granted}/still")
    assert (granted / "still").exists()

    process.communicate("\n", timeout=30)
    box.cli("revoke", "-s", "s", granted)


def test_force_ends_the_holders(box, granted):
    process = start(box, f"exec 3>>{granted}/f; {HOLD}; echo more >&3")
    box.cli("revoke", "-s", "s", "--force", granted)
    assert process.wait(30) != 0
    box.run(f"echo more >>{granted}/f")
    assert (granted / "f").read_text() == "x"


@pytest.mark.root_only
def test_submounts_come_and_go_with_their_directory(box):
    box.mount_tmpfs(box.outside / "sub mount")
    box.become_user()
    box.cli("start", "-s", "s", "-w", box.outside)
    process = start(box, f"cd '{box.outside}/sub mount'; touch before; {HOLD}; touch after")
    box.cli("revoke", "-s", "s", box.outside)
    process.communicate("\n", timeout=30)
    assert [path.name for path in (box.outside / "sub mount").iterdir()] == ["before"]
