"""Driving a program through a real terminal."""

import codecs
import contextlib
import fcntl
import os
import re
import select
import struct
import termios
import time

from .wait import wait_for


class Terminal:
    """Runs a host command as the session leader of a new pty. Options are those of Box.popen()."""

    def __init__(self, box, argv, rows=24, columns=80, **options):
        self._master, slave = (open(fd, "r+b", buffering=0) for fd in os.openpty())
        self._slave = slave  # kept open, so that the master outlasts the command
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.unread = ""
        self.resize(rows, columns)
        self.process = box.popen(
            argv, **{"stdin": slave, "stdout": slave, "stderr": slave, **options},
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0))

    def type(self, text):
        self._master.write(text.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self._master)

    def foreground_group(self):
        return os.tcgetpgrp(self._master.fileno())

    def wait_until_raw(self):
        """As a line editor leaves it, signals are still on."""
        wait_for(lambda: not self.modes()[3] & termios.ISIG, "the terminal to be raw")

    def hang_up(self):
        self._master.close()

    def _read(self, timeout):
        if select.select([self._master], [], [], timeout)[0]:
            with contextlib.suppress(OSError):
                self.unread += self._decoder.decode(self._master.read(65536))
                return True
        return False

    def expect(self, pattern, timeout=60):
        """Waits for output that matches, and returns the match. All up to its end is used up."""
        deadline = time.monotonic() + timeout
        while not (match := re.search(pattern, self.unread)):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.unread[-2000:]!r}"
            self._read(0.1)
        self.unread = self.unread[match.end():]
        return match

    def wait(self):
        """The exit status. The rest of the output is then in `unread`."""
        deadline = time.monotonic() + 60
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"no exit after {self.unread[-2000:]!r}"
            self._read(0.005)
        while self._read(0):
            pass
        return self.process.returncode


class Shell(Terminal):
    """An interactive bash on the host."""

    def __init__(self, box):
        super().__init__(box, ["bash", "--norc", "--noprofile", "-i"],
                         env={"PS1": "host:$?> ", "TERM": "dumb", "HISTFILE": ""})
        self.prompt()

    def prompt(self):
        """Waits for the prompt, and returns the last command's status."""
        return int(self.expect(r"host:(\d+)> ")[1])
