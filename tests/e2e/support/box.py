"""One test's own home, store and workspace, and the commands that it runs there."""

import contextlib
import json
import os
import pwd
import re
import signal
import subprocess
from pathlib import Path

from .tree import write_tree
from .wait import wait_for

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = CHECKOUT / os.environ.get("E2E_BUILD", "build")
SCRATCHFS = BUILD / "scratchfs"
IS_ROOT = os.geteuid() == 0

SANITIZER_REPORT = re.compile(rb"(ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: ")

# All that a process leaves if it is killed while it is being checked for leaks.
CUT_SHORT = re.compile(r"(==\d+==Unable to get registers from thread \d+\.\n?)*")

# Decides the ids of commits, and so which directories of objects two of them share.
GIT_DATE = "@2000000000 +0000"


class Box:
    """Paths, none of them in a temp directory:

    top        holds the others
    home       $HOME, with `store` and `config` (neither made yet) in their default places
    workspace  the current directory of every command, ~/work
    outside    an empty directory outside both

    `env` is the whole environment of every command, and `wrapper` goes before each command line.
    """

    def __init__(self, top):
        self.top = top
        self.home = top / "home"
        self.workspace = self.home / "work"
        self.outside = top / "outside"
        self.store = self.home / ".local/state/scratchfs"
        self.config = self.home / ".config/scratchfs/config.ini"
        self._reports = top / "reports"
        for directory in (self.workspace, self.outside, self._reports):
            directory.mkdir(parents=True)
        top.chmod(0o755)

        self.env = {"HOME": str(self.home), "PATH": f"{BUILD}:/usr/bin:/bin:/usr/sbin:/sbin",
                    "LANG": "C.UTF-8", "SHELL": "/bin/bash", "TERM": "xterm",
                    "GIT_AUTHOR_DATE": GIT_DATE, "GIT_COMMITTER_DATE": GIT_DATE}
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            inherited = os.environ.get(name, "")
            self.env[name] = f"{inherited}:log_path={self._reports}/report:print_stacktrace=1"
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n")

        self.wrapper = []
        self._identity = {}
        self._processes = []
        self._mounts = []

    # Running commands

    def popen(self, argv, cwd=None, env=None, **options):
        """Starts any host command, with pipes, as text. It is killed when the test ends.

        `env` adds to the box's; a value of None removes. Other options are Popen's.
        """
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   "text": True, **self._identity, **options}
        if options["text"]:
            options["errors"] = "surrogateescape"
        env = {k: str(v) for k, v in {**self.env, **(env or {})}.items() if v is not None}
        argv = [str(word) if isinstance(word, int) else word for word in (*self.wrapper, *argv)]
        self._processes.append(subprocess.Popen(argv, cwd=cwd or self.workspace, env=env,
                                                **options))
        return self._processes[-1]

    def exec(self, argv, status=0, input=None, timeout=60, text=True, **options):
        """Runs any host command to its end, and asserts its `status` unless that is None.

        Returns a CompletedProcess. Text keeps its line ends; text=False gives bytes.
        """
        process = self.popen(argv, text=False, **options)
        out, err = process.communicate(None if input is None else os.fsencode(input), timeout)
        self._processes.remove(process)
        if SANITIZER_REPORT.search(err or b"") or status not in (None, process.returncode):
            raise AssertionError(
                f"{argv} exited with {process.returncode}, expected {status}\n"
                f"stdout: {(out or b'')[-2000:].decode(errors='replace')}\n"
                f"stderr: {(err or b'')[-6000:].decode(errors='replace')}")
        if text:
            out, err = (data if data is None else os.fsdecode(data) for data in (out, err))
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def cli(self, *args, **options):
        """exec() of `scratchfs ARGS`."""
        return self.exec([SCRATCHFS, *args], **options)

    def spawn(self, *args, **options):
        """popen() of `scratchfs ARGS`."""
        return self.popen([SCRATCHFS, *args], **options)

    def json(self, command, *args, **options):
        """The parsed output of `scratchfs COMMAND --json ARGS`."""
        document = json.loads(self.cli(command, "--json", *args, **options).stdout)
        assert document["version"] == 1
        return document

    def run(self, script, *flags, session="s", **options):
        """exec() of a bash script, under -e, in a session. `flags` are those of `run`."""
        naming = ["-s", session] if session else []
        return self.cli("run", "-q", *naming, *flags, "--", "bash", "-ec", script, **options)

    def inside(self, script, *flags, **options):
        """The stdout of run()."""
        return self.run(script, *flags, **options).stdout

    def host(self, script, **options):
        """The stdout of a bash script, under -e, on the host."""
        return self.exec(["bash", "-ec", script], **options).stdout

    def changes(self, *args, session="s"):
        """The change list as {path: change}, with paths in the workspace relative to it."""
        prefix = f"{self.workspace}/"
        return {change["path"].removeprefix(prefix): change["change"]
                for change in self.json("status", "-s", session, *args)["changes"]}

    # Setting up

    def write(self, files):
        """write_tree() in the workspace."""
        write_tree(self.workspace, files)

    def git_init(self, files=None):
        """Makes the workspace a repository with all its files in one commit on main."""
        self.write(files or {})
        self.host("git init -q && git add -A && git commit -q --allow-empty -m start")

    def mount(self, target, *args):
        """`mount ARGS TARGET` until the test ends, in the pass's own namespace. For root_only."""
        if not target.exists():
            target.mkdir(parents=True)
        subprocess.run(["mount", "--no-mtab", *args, target], check=True)
        self._mounts.append(target)

    def mount_tmpfs(self, target, size="64m"):
        self.mount(target, "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs")

    def mount_image(self, target, filesystem="ext4", megabytes=320):
        """A new filesystem on a loop device. XFS needs 300 MB."""
        image = self.top / f"image{len(self._mounts)}"
        image.touch()
        os.truncate(image, megabytes << 20)
        subprocess.run([f"/sbin/mkfs.{filesystem}", "-q", image], check=True)
        self.mount(target, "-o", "loop", image)

    def become_user(self):
        """After root's set-up: gives the box to the ordinary user, who runs all later commands."""
        user = pwd.getpwnam("tester")
        subprocess.run(["chown", "-Rfh", f"{user.pw_uid}:{user.pw_gid}", self.top], check=False)
        self._identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    # Cleaning up

    def pids(self):
        """The living processes that have this box's HOME, daemons included."""
        marker = os.fsencode(f"HOME={self.home}")
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if marker in Path("/proc", pid, "environ").read_bytes().split(b"\0"):
                    found.append(int(pid))
        return found

    def daemons(self):
        """The sessions that have a daemon, which may only be lingering."""
        state = Path(self.env.get("XDG_STATE_HOME", self.store.parent))
        return sorted(path.parent.name for path in state.glob("scratchfs/sessions/*/control"))

    def spares(self):
        """The sockets of daemons that wait for a new session. Removing one ends its daemon."""
        state = Path(self.env.get("XDG_STATE_HOME", self.store.parent))
        return sorted(state.glob("scratchfs/spare/*"))

    def dismiss_spares(self):
        for path in self.spares():
            path.unlink(missing_ok=True)

    def _stop_sessions(self):
        """A daemon that ends in good order is checked for leaks; one that is killed is not."""
        with contextlib.suppress(AssertionError, OSError, subprocess.TimeoutExpired):
            for name in self.daemons():
                self.cli("stop", "--force", "-s", name, cwd=self.top, status=None)
            wait_for(lambda: self.dismiss_spares() or not self.pids(), timeout=3)

    def close(self):
        """Ends and removes all that the test left. Returns what sanitizers reported."""
        for process in self._processes:
            process.kill()
            process.wait()
        if self.pids():
            self._stop_sessions()
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

        reports = [path.read_text(errors="replace") for path in self._reports.iterdir()]
        for target in reversed(self._mounts):
            subprocess.run(["umount", "--no-mtab", "--lazy", "--quiet", target], check=False)
        subprocess.run(["chmod", "-Rf", "u+rwX", self.top], check=False)
        subprocess.run(["rm", "-rf", "--one-file-system", self.top], check=False)
        return [report for report in reports if not CUT_SHORT.fullmatch(report)]
