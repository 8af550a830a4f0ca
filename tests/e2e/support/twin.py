"""Doing the same in a session and in a plain directory, and comparing the two."""

import json
import shlex
from pathlib import Path

from .tree import assert_same_tree, snapshot

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"


def workload(name, *args):
    """The shell command that runs a script from workloads/."""
    return shlex.join(["python3", "-BS", str(WORKLOADS / f"{name}.py"), *map(str, args)])


def assert_store_is_clean(box, session="s"):
    assert box.json("fsck", "-s", session, status=None)["problems"] == []


class Twin:
    """The box's workspace, seen through the session "s", and its plain twin."""

    def __init__(self, box, plain=None):
        self.box = box
        self.plain = plain or box.outside

    def on_host(self, script, **options):
        """Runs the script on the host, in both."""
        self.box.host(script, **options)
        self.box.host(script, cwd=self.plain, **options)

    def run(self, script, **options):
        """Its output in the session, and in the plain directory."""
        return self.box.inside(script, **options), self.box.host(script, cwd=self.plain, **options)

    def assert_same_output(self, script, **options):
        inside, plain = self.run(script, **options)
        assert inside == plain
        return inside

    def assert_same_view(self):
        assert_same_tree(*map(json.loads, self.run(workload("observe"))))

    def commit(self):
        self.box.cli("commit", "-s", "s", "--allow-risky", "--latest")

    def assert_commit_gives_the_twin(self):
        self.commit()
        assert_same_tree(*(json.loads(self.box.host(workload("observe"), cwd=top))
                           for top in (self.box.workspace, self.plain)))
        assert_store_is_clean(self.box)
        left = self.box.json("status", "-s", "s")["changes"]
        assert [change["path"] for change in left if change["in_workspace"]] == []

    def check(self, before, script, after=":"):
        """The whole comparison. Gives the words that `script`, and `after` the commit, print."""
        self.on_host(before)
        untouched = snapshot(self.box.workspace, exact=True)
        output = self.assert_same_output(script)
        assert_same_tree(self.box.workspace, untouched, exact=True)
        self.assert_same_view()
        self.assert_commit_gives_the_twin()
        return (output + self.box.host(after)).split()
