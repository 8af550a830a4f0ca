"""Headless Chromium, and the review page in it."""

import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .review import Review
from .wait import wait_for

ENTER = "\ue007"
FILES = ".row.is-file .name"

FIND = ("[...document.querySelectorAll(arguments[0])].find((one) => !one.disabled"
        " && one.checkVisibility() && one.textContent.includes(arguments[1]))")

# The page starts no action while the last is under way, unless that is asking something.
IDLE = "body:not(.busy), dialog[open]"


def start_browser(home):
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--disable-background-networking", "--disable-component-update",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server",
                 "--window-size=1360,1000", f"--user-data-dir={home}/profile"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    env = {"HOME": home, "PATH": os.environ["PATH"]}
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver", env=env), options=options)


class Page:
    """Elements are named by CSS selectors. Whatever acts waits until it can."""

    def __init__(self, driver):
        self.driver = driver

    def visit(self, box, **options):
        """Serves the session "s", and waits until it is shown."""
        review = Review(box, "--no-open", "-s", "s", **options)
        self.driver.get(review.link)
        self.find(".identity h1 .muted")
        return review

    def evaluate(self, expression, *args):
        return self.driver.execute_script(f"return {expression}", *args)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map((one) => one.textContent)", selector)

    def expect(self, selector, texts):
        """Waits until the elements have exactly these texts."""
        try:
            wait_for(lambda: self.texts(selector) == texts)
        except AssertionError:
            assert self.texts(selector) == texts

    def find(self, selector, text=""):
        """The first element that is shown and enabled, and whose text holds `text`."""
        return wait_for(lambda: self.evaluate(FIND, selector, text), f"{selector} with {text!r}")

    def click(self, selector, text=""):
        """Finds and clicks in one step, so that nothing can move in between."""
        self.find(IDLE)
        wait_for(lambda: self.evaluate(f"[{FIND}].some((one) => one && !one.click())",
                                       selector, text), f"{selector} with {text!r}")

    def double_click(self, selector, text=""):
        """Sends the second click once the first has had its effect, if another button is there."""
        self.find(IDLE)
        box = self.evaluate("arguments[0].getBoundingClientRect()", self.find(selector, text))
        for count in (1, 2):
            for kind in ("mousePressed", "mouseReleased"):
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                    "type": kind, "button": "left", "clickCount": count,
                    "x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2})
            self.find(IDLE)
            self.find(selector, text)

    def tick(self, name):
        self.click(f'.row [aria-label="Tick {name}"]')

    def press(self, keys):
        self.find(IDLE)
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def confirm(self, verb, outcome):
        """Answers the dialog, and waits for the toast that says `outcome`."""
        self.click("dialog footer button", verb)
        self.find(".toast", outcome)

    def complaints(self):
        """What has come to the console since the last call: exceptions and policy violations."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
