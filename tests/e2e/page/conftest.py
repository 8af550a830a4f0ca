"""The tests of a file share one browser. Its marks should put them in one pass."""

import os
import tempfile

import pytest
from support.browser import Page, start_browser


@pytest.fixture(scope="module")
def driver():
    with tempfile.TemporaryDirectory(dir=os.environ["E2E_DIR"], ignore_cleanup_errors=True) as home:
        driver = start_browser(home)
        yield driver
        driver.quit()


@pytest.fixture
def page(driver):
    page = Page(driver)
    yield page
    if driver.current_url.startswith(("http", "file")):
        driver.execute_script("sessionStorage.clear()")
    driver.get("about:blank")
    assert page.complaints() == []
