"""Each test with a `repo` runs in every format. Without --long, that is the first few."""

import pytest
from support.git import FORMATS, Repo


def pytest_generate_tests(metafunc):
    """@pytest.mark.formats names those that a test is about, with `but` those in which git cannot
    do what it needs, and with `quick` how many are for CI."""
    if "repo" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("formats") or pytest.mark.formats.mark
    names = [name for name in mark.args or FORMATS if name not in mark.kwargs.get("but", [])]
    quick = names[:mark.kwargs.get("quick", 1)]
    metafunc.parametrize("repo", [
        pytest.param(name, marks=[] if name in quick else [pytest.mark.long]) for name in names],
        indirect=True)


def pytest_configure(config):
    config.addinivalue_line("markers", "formats: see tests/e2e/git/conftest.py")


@pytest.fixture
def repo(request, box):
    return Repo(box, request.param)


@pytest.fixture(params=["resumed", "running"])
def live(request, repo):
    if request.param == "running":
        repo.box.cli("start", "-s", "s")
    return repo
