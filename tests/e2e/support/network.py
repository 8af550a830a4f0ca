"""A private network with mock hosts and no way out, for a box to run its commands in."""

import subprocess
import sys

from . import mock_hosts
from .box import IS_ROOT


class Network:
    """`www` is what https://site.test serves, and `certificate` is the one that it shows."""

    def __init__(self, top):
        self.www = top / "www"
        self.certificate = top / "certificate"
        self.key = top / "key"
        self._events = top / "events"
        self.www.mkdir()

        as_user = [] if IS_ROOT else ["--map-current-user", "--keep-caps"]
        self._process = subprocess.Popen(
            ["unshare", "--net", "--mount", *as_user, sys.executable, mock_hosts.__file__],
            cwd=top, env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout.readline() == b"ready\n", "the mock hosts did not start"

    def admit(self, box):
        """Makes this the network of the box's host, and starts a new list of events."""
        as_user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        box.wrapper = ["nsenter", "--target", self._process.pid, "--net", "--mount", *as_user,
                       "env", "--chdir", box.workspace]
        self._events.write_text("")

    def events(self, kind):
        """What each "query", "connection", "tunnel" or "counted" was about."""
        lines = (line.split(" ", 1) for line in self._events.read_text().splitlines())
        return [subject for what, subject in lines if what == kind]

    def close(self):
        self._process.communicate()
