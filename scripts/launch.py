#!/usr/bin/python3
"""Runs a command where it can mount, as an ordinary user or as root.

Started by root, the command gets a private mount namespace with a /dev/fuse of its own. The
ordinary user exists only in that namespace's /etc/passwd, and can reach the checkout wherever it
lies. Started by anyone else, the command simply runs as them.

Either way $E2E_DIR is an empty directory, outside the temp directories, that is removed afterwards.
"""

import argparse
import os
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

CHECKOUT = Path(__file__).resolve().parent.parent
USER = "tester"
UID = 54321
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
FUSE_DEVICE = os.makedev(10, 229)


def mount(*args: str | Path) -> None:
    subprocess.run(["mount", "--no-mtab", "--no-canonicalize", *args], check=True)


def provide_device_and_account(top: Path) -> None:
    private = top / "private"
    private.mkdir()
    mount("-t", "tmpfs", "-o", "dev", "tmpfs", private)

    os.mknod(private / "fuse", stat.S_IFCHR, FUSE_DEVICE)
    (private / "fuse").chmod(0o666)
    mount("--bind", private / "fuse", "/dev/fuse")

    account = f"{USER}:x:{UID}:{UID}::{top / 'home'}:/bin/bash\n"
    for name, line in (("passwd", account), ("group", f"{USER}:x:{UID}:\n")):
        (private / name).write_text(Path("/etc", name).read_text() + line)
        mount("--bind", private / name, Path("/etc", name))

    subprocess.run(["umount", "--no-mtab", private], check=True)
    private.rmdir()


def open_way_to_checkout() -> None:
    """Replaces the first directory that others cannot enter with one holding only the checkout."""
    way = [*reversed(CHECKOUT.parents), CHECKOUT]
    closed = next((step for step in way if not step.stat().st_mode & stat.S_IXOTH), None)
    if closed is None:
        return

    original = Path(f"/proc/{os.getpid()}/fd/{os.open(CHECKOUT, os.O_PATH)}")
    mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", closed)
    CHECKOUT.mkdir(parents=True, exist_ok=True)
    for entry in original.iterdir():
        if entry.is_dir():
            (CHECKOUT / entry.name).mkdir()
        else:
            (CHECKOUT / entry.name).touch()
        mount("--rbind", entry, CHECKOUT / entry.name)


def become_user(top: Path) -> None:
    (top / "home").mkdir()
    for path in (top, top / "home"):
        os.chown(path, UID, UID)
    os.setgroups([])
    os.setgid(UID)
    os.setuid(UID)
    for name in [name for name in os.environ if name.startswith(("XDG_", "SUDO_"))]:
        del os.environ[name]
    os.environ.update(HOME=str(top / "home"), USER=USER, LOGNAME=USER, PATH=PATH)


def serve_as_init() -> None:
    """Returns in a child. The caller stays as PID 1, to reap orphans until the child ends."""
    child = os.fork()
    while child != 0:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            sys.exit(code if code >= 0 else 128 - code)


def enter(args: argparse.Namespace, top: Path) -> NoReturn:
    os.umask(0o022)
    cwd = os.getcwd()
    provide_device_and_account(top)
    open_way_to_checkout()
    os.chdir(cwd if os.path.isdir(cwd) else CHECKOUT)
    if args.isolate:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        serve_as_init()
    if args.who == "user":
        become_user(top)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(args.command[0], args.command)


def call(command: list[str]) -> int:
    """Runs the command to its end, even when asked to stop, so that the caller can clean up."""
    with subprocess.Popen(command) as process:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: process.kill())
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def launch(args: argparse.Namespace) -> int:
    command: list[str] = args.command
    if os.geteuid() == 0:
        parent = Path("/var/cache")
        isolation = ["--net", "--pid", "--mount-proc", "--kill-child"] if args.isolate else []
        command = ["unshare", "--mount", *isolation,
                   sys.executable, os.path.abspath(__file__), "--entered", *sys.argv[1:]]
    elif args.who == "root":
        sys.exit("launch: only root can run a command as root")
    else:
        parent = Path.home() / ".cache"
        parent.mkdir(exist_ok=True)

    top = os.environ["E2E_DIR"] = tempfile.mkdtemp(prefix="scratchfs-e2e.", dir=parent.resolve())
    try:
        os.chmod(top, 0o755)
        return call(command)
    finally:
        subprocess.run(["chmod", "-Rf", "u+rwX", top], check=False)
        subprocess.run(["rm", "-rf", "--one-file-system", top], check=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entered", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--isolate", action="store_true",
                        help="as root, add PID and network namespaces: nothing leaves or lingers")
    parser.add_argument("who", choices=["user", "root"])
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if not args.command:
        parser.error("no command was given")
    if args.entered:
        enter(args, Path(os.environ["E2E_DIR"]))
    return launch(args)


if __name__ == "__main__":
    sys.exit(main())
