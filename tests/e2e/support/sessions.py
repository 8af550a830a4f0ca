"""Looking at sessions, and keeping a command running in one."""

from .wait import wait_for


def names(box, *flags):
    """The workspace's sessions, the latest first."""
    return [session["name"] for session in box.json("list", *flags)["sessions"]]


def daemon_pid(box, name="s"):
    return box.json("list", "-s", name)["sessions"][0]["pid"]


def stored(box):
    """Every session's directory in the store, finished or not, as "SHELF/NAME"."""
    return sorted(str(path.relative_to(box.store)) for shelf in ("sessions", "discarded", "tmp")
                  for path in box.store.glob(f"{shelf}/*"))


def settle(box):
    """Waits until no process of the box's is left, daemons that linger or end included."""
    def has_settled():
        for name in box.daemons():
            if "no command" in box.cli("ps", "-s", name, status=None).stderr:
                box.cli("stop", "-s", name, status=None)
        box.dismiss_spares()
        return not box.pids()

    wait_for(has_settled, "every process to end")


def hold(box, *flags, first=":", then=":"):
    """Runs the script `first`, and returns the `run`, which waits for release() to run `then`."""
    process = box.spawn("run", "-q", *flags, "--", "bash", "-ec",
                        f"{first}; echo ready; read line; {then}")
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def release(process):
    """Lets a held command finish, and returns the rest of its stdout."""
    out, err = process.communicate("\n", timeout=60)
    assert process.returncode == 0, err
    return out
