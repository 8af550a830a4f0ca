"""What a command cannot do to the host or to its own mounts, each beside a control that can."""

import re
import socket

import pytest

from support import CHECKOUT

ROOTS = pytest.mark.parametrize("flags", [[], ["--root"]])


@ROOTS
def test_mounts_cannot_be_undone(box, flags):
    script = """
    mkdir own
    unshare -rm sh -ec 'mount -t tmpfs own own; umount -n own'
    for nest in '' 'unshare -rm'; do
        for attempt in 'umount -nl /dev/shm' 'mount -no remount,bind,rw /sys' \\
                       'mount -no remount,bind,rw /dev/null'; do
            if $nest $attempt; then echo $nest $attempt; fi
        done
    done"""
    assert box.inside(script, *flags) == ""


@ROOTS
def test_sys_and_device_nodes_are_read_only(box, flags):
    script = """import os
for path in "/sys", "/sys/fs/cgroup", "/dev", "/dev/null", "/dev/tty", "/dev/shm", "/":
    print(int(bool(os.statvfs(path).f_flag & os.ST_RDONLY)), end="")"""
    assert box.inside(f"python3 -Sc '{script}'", *flags) == "1111100"


@pytest.mark.root_only
@pytest.mark.parametrize("network", ["none", "host"])
def test_real_root_may_write_no_kernel_setting(box, network):
    writable = "find /proc/[a-z]* /sys/kernel /sys/module -type f -writable 2>/dev/null || true"
    assert "/proc/sys/kernel/core_pattern" in box.host(writable)
    assert box.inside(writable, "--net", network) == ""


@pytest.mark.root_only
def test_real_root_cannot_make_or_open_devices(box):
    box.host(f"mknod zero c 1 5; mknod {box.outside}/zero c 1 5; head -c1 zero {box.outside}/zero")
    for script in ("mknod new c 1 5", "head -c1 zero", f"mknod {box.outside}/new c 1 5",
                   f"head -c1 {box.outside}/zero"):
        box.run(script, "-w", box.outside, status=1)


@pytest.mark.root_only
def test_real_root_cannot_get_at_cgroupfs(box):
    box.host("unshare -rC true")
    box.run("unshare -r true")
    box.run("unshare -rC true", status=1)


def test_terminal_cannot_be_typed_into(box):
    script = """import errno, fcntl, termios
try: fcntl.ioctl(0, termios.TIOCSTI, b"x")
except OSError as error: print(errno.errorcode[error.errno])"""
    assert box.host(f"python3 -Sc '{script}'") == "ENOTTY\n"
    assert box.inside(f"python3 -Sc '{script}'") == "EPERM\n"


def connect(address):
    return f"python3 -Sc 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'"


def test_host_socket_is_dead_unless_asked_for(box):
    path = box.outside / "socket"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        mode = path.stat().st_mode

        assert "ConnectionRefusedError" in box.run(connect(path), status=1).stderr
        box.run(f"{connect(path)}; ! chmod 777 {path}", "--socket", path, session="open")
        assert path.stat().st_mode == mode


def test_hosts_abstract_sockets_are_blocked_or_the_user_is_told(box):
    name = f"\\0{box.top}"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{box.top}")
        server.listen()
        box.host(connect(name))
        assert "ConnectionRefusedError" in box.run(connect(name), status=1).stderr

        result = box.cli("run", "--net", "host", "--", "sh", "-c", connect(name), status=None)
        assert ("abstract" if result.returncode == 0 else "PermissionError") in result.stderr

    own = f'import socket as s; a = s.socket(1); a.bind("{name}"); a.listen(); ' \
          f's.socket(1).connect("{name}")'
    box.run(f"python3 -Sc '{own}'", "--net", "host", session="own")


def test_mount_point_cannot_be_removed_from_a_namespace_that_lacks_the_mount(box):
    """The kernel would allow that, and detach the mount in every namespace."""
    (box.top / "plain").mkdir()
    system = " ".join(f"--ro-bind-try /{name} /{name}" for name in ("usr", "bin", "lib", "lib64"))

    def remove(name):
        return (f"bwrap --unshare-user {system} python3 -Sc "
                f"'import os; os.rmdir(\"{name}\", dir_fd=3)' 3<{box.top}")

    box.run(remove("plain"), "-w", box.outside)
    assert "busy" in box.run(remove("outside"), status=1).stderr


def test_threat_model_cites_tests_that_exist():
    cited = re.findall(r"`(\w+/test_\w+\.py)::(\w+)`",
                       (CHECKOUT / "docs/reference/security.md").read_text())
    assert cited
    for name, test in cited:
        assert f"def {test}(" in (CHECKOUT / "tests/e2e" / name).read_text()
