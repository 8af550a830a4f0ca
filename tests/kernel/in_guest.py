"""A pytest plugin for the guest of ./dev test-kernel, which reads the lines that it prints."""

import os
import subprocess
import time
from pathlib import Path

import pytest

UNCAPTURED = os.dup(2)


def pytest_addoption(parser):
    parser.addoption("--time-scale", type=float, default=1, help="multiplies every time limit")
    parser.addoption("--leave-out", type=Path, help="a file with a test's name on each line")


def pytest_configure(config):
    """Every deadline of the tests and of subprocess is read from this clock."""
    real, scale = time.monotonic, config.getoption("time_scale")
    time.monotonic = subprocess._time = lambda: real() / scale


def pytest_collection_modifyitems(config, items):
    done = set(config.getoption("leave_out").read_text().splitlines())
    items[:] = [item for item in items if item.nodeid not in done]
    for item in items:
        mark = item.get_closest_marker("timeout")
        seconds = float(mark.args[0] if mark else config.getini("timeout"))
        item.add_marker(pytest.mark.timeout(seconds * config.getoption("time_scale")), append=False)


def say(text):
    os.write(UNCAPTURED, f"{text}\n".encode(errors="replace"))


def pytest_collection_finish(session):
    say(f"{len(session.items)} tests to run")


phases = []


def pytest_runtest_logreport(report):
    """Tells of each test as it ends, so that a run that is cut short loses nothing."""
    phases.append(report)
    if report.when == "teardown":
        failures = "".join(f"{phase.longreprtext}\n" for phase in phases if phase.failed)
        seconds = sum(phase.duration for phase in phases)
        say(f"{failures}{'FAILED' if failures else 'PASSED'} {seconds:5.1f} s {report.nodeid}")
        phases.clear()
