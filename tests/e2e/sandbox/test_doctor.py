"""Each layer is broken in a private namespace, and `doctor` and `run` must name it."""

import os
import signal
import stat
from pathlib import Path

import pytest

from support import assert_same_tree, snapshot
from support.sessions import settle

LAYERS = ("kernel fuse namespaces mount write hidden seccomp egress landlock cgroups inotify store "
          "configuration daemons").split()

# Makes one system call fail, as a container's filter or a security module would.
REFUSE = """import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(library.seccomp_init(0x7fff0000))
call, code, bits = sys.argv[1].encode(), int(sys.argv[2]), int(sys.argv[3], 0)
condition = (ctypes.c_uint64 * 3)(7 << 32, bits, bits)  # argument 0 has these bits
assert library.seccomp_rule_add_array(context, 0x50000 | code,
    library.seccomp_syscall_resolve_name(call), int(bits != 0), condition) == 0
assert library.seccomp_load(context) == 0
os.execvp(sys.argv[4], sys.argv[4:])"""


def refusing(call, code=1, bits=0):
    return ["python3", "-Sc", REFUSE, call, str(code), hex(bits)]


def after(script, *more_namespaces):
    """Runs the script as root of private namespaces, and then the command as an ordinary user."""
    return ["unshare", "-rm", *more_namespaces, "sh", "-ec",
            f'{script}; exec unshare --map-user=1000 --map-group=1000 "$@"', "-"]


def examine(box, status=0):
    report = box.json("doctor", status=status)
    assert [check["name"] for check in report["checks"]] == LAYERS
    assert report["ok"] == (status == 0)
    return {check["name"]: check for check in report["checks"]}


def assert_fails_at(box, layer, cause, fix):
    checks = examine(box, status=1)
    statuses = [check["status"] for check in checks.values()]
    at = LAYERS.index(layer)
    assert set(statuses[:at]) <= {"ok", "warning"}, checks
    assert statuses[at:] == ["failed"] + ["not tried"] * (len(LAYERS) - at - 1), checks
    assert cause in checks[layer]["message"] and fix in checks[layer]["hint"]


def assert_run_refuses(box, cause, fix):
    result = box.run("echo ran", status=125)
    assert result.stdout == "" and cause in result.stderr and fix in result.stderr


def test_sound_machine_is_left_as_it_was(box):
    box.env["TMPDIR"] = str(box.outside)
    before = snapshot(box.top)
    checks = examine(box)
    optional = {"landlock", "cgroups", "inotify", "store"}
    assert all(checks[name]["status"] == "ok" for name in set(LAYERS) - optional), checks
    assert_same_tree(box.top, before)


def test_old_kernel(box):
    box.wrapper = ["setarch", "--uname-2.6"]
    assert_fails_at(box, "kernel", "older than 5.15", "upgrade")
    lines = box.cli("doctor", status=1).stdout.splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["failed", "cause:", "fix:", "not"]


RESTRICT = ("mount -t tmpfs none /proc/sys/kernel; "
            "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
BREAKAGES = {
    "wrong device": (after("mount --bind /dev/zero /dev/fuse"),
                     "fuse", "not the FUSE device", "modprobe"),
    "no namespaces": (["unshare", "-r", "sh", "-ec",
                       'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', "-"],
                      "namespaces", "max_user_namespaces is 0", "sysctl"),
    "container's filter": (refusing("clone", bits=0x10000000),
                           "namespaces", "seccomp filter", "seccomp=unconfined"),
    "AppArmor": (after(RESTRICT) + refusing("mount", code=13), "namespaces", "AppArmor", "profile"),
    "covered /proc": (after("mount --bind /dev/null /proc/uptime"),
                      "mount", "covered", "systempaths=unconfined"),
    "no network namespaces": (after("echo 0 >/proc/sys/user/max_net_namespaces"),
                              "mount", "network namespace", "--net host"),
}


@pytest.mark.user_only
@pytest.mark.parametrize("name", BREAKAGES)
def test_broken_layer_is_named_and_nothing_runs(box, name):
    box.wrapper, layer, cause, fix = BREAKAGES[name]
    assert_fails_at(box, layer, cause, fix)
    assert_run_refuses(box, cause, fix)


# With code 0 a call reports success and does nothing, as it may under an emulator.
SILENT_BREAKAGES = {
    "write": (refusing("fsync", code=5), "Input/output error", "TMPDIR"),
    "hidden": (refusing("truncate", code=0), "a hidden file", "nothing untrusted"),
    "seccomp": (refusing("seccomp", code=0, bits=1), "reached the kernel", "nothing untrusted"),
    "egress": (refusing("connect", code=0), "host's loopback", "nothing untrusted"),
}


@pytest.mark.user_only
@pytest.mark.parametrize("layer", SILENT_BREAKAGES)
def test_layer_that_fails_only_in_use_is_named(box, layer):
    box.wrapper, cause, fix = SILENT_BREAKAGES[layer]
    assert_fails_at(box, layer, cause, fix)


@pytest.mark.user_only
def test_filter_that_cannot_be_loaded_is_not_blamed_on_mounting(box):
    box.wrapper = refusing("seccomp", code=22, bits=1)
    checks = examine(box, status=1)
    assert [checks[name]["status"] for name in LAYERS[2:8]] == [
        "ok", "not tried", "not tried", "not tried", "failed", "not tried"]
    assert "CONFIG_SECCOMP_FILTER" in checks["seccomp"]["hint"]
    assert_run_refuses(box, "system call filter", "CONFIG_SECCOMP_FILTER")


@pytest.mark.root_only
def test_fuse_device_that_is_only_roots(box):
    box.become_user()
    os.mknod(box.outside / "fuse", stat.S_IFCHR | 0o600, os.makedev(10, 229))
    box.mount(Path("/dev/fuse"), "--bind", box.outside / "fuse")
    assert_fails_at(box, "fuse", "Permission denied", "chmod 0666")
    assert_run_refuses(box, "Permission denied", "chmod 0666")


@pytest.mark.user_only
def test_optional_layers_are_warnings(box):
    box.wrapper = after("mount -t tmpfs none /sys/fs/cgroup; "
                        "echo 0 >/proc/sys/user/max_inotify_watches")
    box.wrapper += refusing("landlock_create_ruleset", code=38)
    checks = examine(box)
    for name in ("landlock", "cgroups", "inotify"):
        assert checks[name]["status"] == "warning" and checks[name]["hint"]
    assert "abstract" in box.cli("run", "--net", "host", "--", "true").stderr


@pytest.mark.root_only
def test_store_that_sudo_left_behind(box):
    box.run("touch file")
    settle(box)
    box.become_user()
    left = next(box.store.glob("*/*"))
    os.chown(left, 0, 0, follow_symlinks=False)
    assert_fails_at(box, "store", f"'{left}' belongs to root", "chown")


@pytest.mark.root_only
def test_full_store(box):
    box.mount_tmpfs(box.store, size="1m")
    assert_fails_at(box, "store", "MiB free", "free some space")


@pytest.mark.user_only
def test_bad_configuration(box):
    box.config.parent.mkdir(parents=True)
    box.config.write_text("no-such-key = 1\n")
    check = examine(box, status=1)["configuration"]
    assert check["status"] == "failed" and "config.ini" in check["message"]


@pytest.mark.long
def test_daemon_that_does_not_answer(box):
    box.cli("start", "-s", "stuck")
    assert examine(box)["daemons"]["status"] == "ok"
    daemon, = (pid for pid in box.pids() if Path(f"/proc/{pid}/task/{pid}/children").read_text())
    os.kill(daemon, signal.SIGSTOP)
    try:
        assert_fails_at(box, "daemons", "stuck", "stop")
    finally:
        os.kill(daemon, signal.SIGCONT)
