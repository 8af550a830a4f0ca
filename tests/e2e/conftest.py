"""Fixtures and selection for the end-to-end tests. Run them with ./dev e2e."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import BUILD, Box  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the tests marked long too")
    parser.addoption("--shard", default="1/1", metavar="I/N",
                     help="run every Nth of the chosen tests, from the Ith")


def pytest_configure(config):
    if "E2E_DIR" not in os.environ:
        raise pytest.UsageError("run these tests with ./dev e2e, which gives them a place to mount")
    os.umask(0o022)
    stop_passing_on_ignored_signals()


def stop_passing_on_ignored_signals():
    """`&` in a script and nohup ignore some, and every command would inherit that."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP,
                   signal.SIGTTIN, signal.SIGTTOU):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # exec() resets a handler to the default


@pytest.hookimpl(trylast=True)  # after -k and -m, so that the shards come out even
def pytest_collection_modifyitems(config, items):
    unwanted = {"user_only" if os.geteuid() == 0 else "root_only"}
    if not config.getoption("long"):
        unwanted.add("long")
    if BUILD.name.endswith("san"):
        unwanted.add("plain_only")
    wanted = [item for item in items if unwanted.isdisjoint(m.name for m in item.iter_markers())]
    shard, shards = map(int, config.getoption("shard").split("/"))
    chosen = wanted[shard - 1::shards]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """A test that cannot run has shown nothing, so a skip is a failure."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"tests may not skip or be expected to fail: {report.longrepr}"


@pytest.fixture
def make_box():
    """Makes boxes, for a test that needs several."""
    boxes = []

    def make():
        boxes.append(Box(Path(tempfile.mkdtemp(prefix="t", dir=os.environ["E2E_DIR"]))))
        return boxes[-1]

    yield make
    reports = [report for box in boxes for report in box.close()]
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def box(make_box):
    return make_box()
