"""Headless Chromium with a page of `jsireport html`, for the tests that use it as a reader would."""
import json
import os
import shutil

import pytest

from lab import eventually

FAULTS = ["--ranks=16", "--length=12s", "--sample-ranks=6",
          "--fault=work:5-5:3-7:1", "--fault=contention:12-15:9-11:0.5"]


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromium-driver is not installed")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--disable-gpu", "--disable-dev-shm-usage",
                 "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    if os.geteuid() == 0:  # Chromium has no sandbox for root.
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=webdriver.chrome.service.Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


class Page:
    def __init__(self, browser, lab):
        self.browser, self.lab, self.file = browser, lab, lab.folder / "report.html"

    def open(self, *options, of=("measurement",)):
        done = self.lab.run(["jsireport", "html", "-o", self.file, *options, *of], status=None)
        if "D3 was missing" in done.stderr:
            pytest.skip("this build has no page")
        assert done.returncode == 0, done.stderr
        self.load(self.file.as_uri())

    def load(self, address=None):
        """Without an address it reloads. The driver may return before the new page is there."""
        self.script("window.isOld = true")
        if address:
            self.browser.get(address)
        else:
            self.browser.refresh()
        eventually(lambda: self.script("return !window.isOld && document.readyState === 'complete'"))

    def open_synthetic(self, *options):
        self.lab.synthesize(*options)
        self.open()

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def column(self, table, title):
        at = self.texts(f"[data-table='{table}'] th").index(title) + 1
        return self.texts(f"[data-table='{table}'] td:nth-child({at})")

    def click(self, selector, text=None):
        target = next(found for found in self.all(selector) if text in (None, found.get_attribute("textContent")))
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()

    def search(self, name, text):
        field = self.all(f"input[name={name}]")[0]
        field.send_keys("\ue009a\ue000\ue003", text)  # Control-A, and Backspace

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def script(self, text, *arguments):
        return self.browser.execute_script(text, *arguments)

    def devtools(self, command, **parameters):
        return self.browser.execute_cdp_cmd(command, parameters)

    def resize(self, width, height):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1,
                      mobile=False)
        eventually(lambda: self.script("return innerWidth") == width)

    def point(self, x, y):
        """Of shares of the map's width and height."""
        area = self.script("return document.querySelector('#area').getBoundingClientRect()")
        return {"x": area["x"] + x * area["width"], "y": area["y"] + y * area["height"]}

    def drag(self, start, end):
        start, end = self.point(*start), self.point(*end)
        for kind, where in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.devtools("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **where)

    def cells(self, rows, steps=60):
        """The map's rows, with `#` for slow, `.` for healthy, `h` for hung and a space for no speed."""
        return self.script("""
            const [rows, steps, { width, height }] = [...arguments, document.querySelector("#area").getBBox()];
            const paths = [...document.querySelectorAll("#map .cells path, #map path.hung")].reverse();
            const marks = { speed0: ".", hung: "h", undefined: " " };
            const mark = (point) => marks[paths.find((path) => path.isPointInFill(point))?.classList[0]] ?? "#";
            return d3.range(rows).map((row) => d3.range(steps).map((step) =>
                mark(new DOMPoint((step + 0.4) * width / steps, (row + 0.5) * height / rows))).join(""));
            """, rows, steps)


@pytest.fixture
def page(browser, lab):
    """Whatever a test does with it, the page logs nothing and asks for nothing but itself."""
    made = Page(browser, lab)
    made.load("about:blank")
    for log in "browser", "performance":
        browser.get_log(log)
    made.resize(1240, 1600)
    made.devtools("Emulation.setEmulatedMedia", media="", features=[])
    yield made
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url.partition("#")[0] for url in asked if not url.startswith("data:")} <= {made.file.as_uri()}
