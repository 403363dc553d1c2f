"""The app and the HTML report in headless Chromium, with models whose answers can be read off the picture."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil
import pytest
import urllib3
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.scans.fakes import marked
from tests.scans.writers import SECRETS, dicom, save, save_clip, save_image
from tfsono.assess.head_advice import LABELS

pytestmark = pytest.mark.xdist_group("browser")

POOR, GOOD = 140, 240


@contextmanager
def running_app(folder):
    """Yields the process and its address. Whatever it writes, it writes under `folder`."""
    places = {"PYTHONPATH": str(Path(__file__).parents[2]), "TMPDIR": str(folder), "HOME": str(folder)}
    command = [sys.executable, "-m", "tests.scans.faked", "app", "--port", "0"]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | places, stdout=subprocess.PIPE, text=True
    ) as app:
        try:
            yield app, re.search(r"http://\S+", app.stdout.readline())[0]
        finally:
            app.terminate()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with running_app(folder := tmp_path_factory.mktemp("app")) as (process, address):
        yield process, address, folder


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    camera = tmp_path_factory.mktemp("camera") / "sweep.y4m"
    frames = [
        cv2.cvtColor(np.dstack([marked(level)] * 3), cv2.COLOR_RGB2YUV_I420) for level in (POOR, GOOD, 110)
    ]
    camera.write_bytes(
        b"YUV4MPEG2 W160 H100 F3:1 Ip C420jpeg\n" + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)
    )
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    for argument in (
        *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
        *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
        f"--use-file-for-fake-video-capture={camera}",
    ):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@contextmanager
def opened(browser, address):
    """Checks, on leaving, that the page asked no other host for anything and logged no error."""
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(address)
    yield Page(browser)
    browser.get("about:blank")
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = [
        event["params"]["request"]["url"]
        for event in events
        if event["method"] == "Network.requestWillBeSent"
    ]
    asked = {urlsplit(url)[:2] for url in urls if not url.startswith(("data:", "chrome"))}
    assert asked == {urlsplit(address)[:2]}
    assert not [entry for entry in browser.get_log("browser") if entry["source"] != "network"]


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """Of what is visible, in one step, as the live tab replaces its elements all the time."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
        return self.browser.execute_script(script + ".map(one => one.textContent.trim())", selector)

    def shows(self, selector, pattern):
        wait = WebDriverWait(self.browser, 60, poll_frequency=0.1)
        return wait.until(lambda _: re.search(pattern, " ".join(self.texts(selector))), f"no {pattern!r}")


@pytest.fixture
def page(browser, app):
    with opened(browser, app[1]) as page:
        yield page
    wait_until(lambda: not list(app[2].iterdir()))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_file_gets_its_overlay_checklist_advice_and_measurements(page, app, tmp_path):
    page["#upload"].send_keys(str(save(dicom(marked(POOR), PixelSpacing=[0.5, 0.5]), tmp_path / "IM1")))
    page.shows("#result .verdict", "Not standard")
    assert page.texts("#result li.failed") == [f"{LABELS['whole_skull']} no"]
    assert len(page.texts(".advice li")) == 1
    assert float(page.shows(".measurements", r"HC (\S+) mm")[1]) == pytest.approx(40 * np.pi, rel=0.02)
    assert page["#result img"].get_property("naturalWidth") >= 512
    assert not any(secret in page.browser.page_source for secret in SECRETS)
    assert not list(app[2].iterdir())
    page["#pixel-size"].send_keys("1\n")
    page.shows(".measurements", r"HC 25\d")
    Select(page["#protocol"]).select_by_visible_text("bmus")
    page.shows(".checklist", LABELS["choroid_plexus"])


def test_a_bad_file_gets_its_message_and_the_page_goes_on(page, tmp_path):
    (bad := tmp_path / "<img src=x>.png").write_bytes(b"\x89PNG, and no more")
    page["#upload"].send_keys(str(bad))
    page.shows("#error", "^<img src=x>.png: truncated or damaged")
    page["#upload"].send_keys(str(save_image(tmp_path / "a.png", marked(GOOD))))
    page.shows("#result .verdict", "Standard")
    page["#pixel-size"].send_keys("99\n")
    page.shows("#error", "the pixel size is 99")
    page["#generated"].click()
    page.shows("#name", "^A generated scan")
    assert page.texts("#result .verdict") and not page.texts("#error")


def test_a_dropped_clip_shows_its_curve_and_best_frame(page, tmp_path):
    clip = save_clip(tmp_path / "a.mp4", [marked(level) for level in (POOR, POOR, GOOD, 110)])
    drop = """
        const dataTransfer = new DataTransfer();
        const bytes = Uint8Array.from(atob(arguments[0]), letter => letter.charCodeAt());
        dataTransfer.items.add(new File([bytes], "sweep.mp4"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));"""
    page.browser.execute_script(drop, base64.b64encode(clip.read_bytes()).decode())
    page.shows("#result", r"1 of 4 frames\. Best: sweep\.mp4, frame 2")
    assert page.texts("#result .verdict") == ["Standard"]
    assert page["#result path.raw"].get_attribute("d").count("L") == 3


def test_the_live_tab_holds_the_best_frame_while_poorer_ones_pass(page):
    page["#live-tab"].click()
    page["#start"].click()
    page.shows("#best .verdict", "Standard")
    page.shows("#now .verdict", "Not standard")
    page["#stop"].click()
    assert float(page.texts("#best .quality")[0]) == pytest.approx(GOOD / 255, abs=0.03)
    page["#forget"].click()
    assert not page.texts("#best .verdict") + page.texts("#error")


def test_it_listens_on_loopback_alone_and_answers_only_its_own_page(app):
    process, address, _ = app
    connections = psutil.Process(process.pid).net_connections()
    assert {end.ip for one in connections for end in (one.laddr, one.raddr) if end} == {"127.0.0.1"}
    assert urllib3.request("GET", address, headers={"Host": "other.invalid"}).status == 400
    form = {"Content-Type": "text/plain"}
    assert urllib3.request("POST", f"{address}/file?protocol=isuog", body=b"x", headers=form).status == 415


def test_stopping_the_app_removes_the_upload_in_hand(tmp_path):
    clip = save(dicom(np.zeros((50_000, 8, 8), np.uint8), frames=50_000), tmp_path / "long").read_bytes()
    (folder := tmp_path / "app").mkdir()
    with running_app(folder) as (process, address):
        connection = urllib3.connection.HTTPConnection(*urlsplit(address).netloc.split(":"))
        connection.request("POST", "/file?protocol=isuog", clip, {"Content-Type": "application/octet-stream"})
        wait_until(lambda: list(folder.glob("*/upload")))
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        connection.close()
    assert not list(folder.iterdir())


def test_the_report_opens_with_its_groups_and_sorts_and_filters(browser, command, tmp_path):
    for name, level in {"a/1/x": GOOD, "a/2/x": POOR, "a/3/x": 110, "b/1/x": 250}.items():
        save_image(tmp_path / "scans" / f"{name}.png", marked(level))
    command("assess", "head", tmp_path / "scans", "--out", tmp_path, "--group-by", "folder")
    with opened(browser, (tmp_path / "report.html").as_uri()) as page:
        assert page.texts(".groups .share") == [
            "33% (6% to 79%)too few to judge",
            "100% (21% to 100%)too few to judge",
        ]
        bars = [bar.size["width"] for bar in browser.find_elements("css selector", ".bar rect")]
        assert bars[0] / bars[1] == pytest.approx(1 / 3, abs=0.01)
        assert page[".examples img"].get_property("naturalWidth") > 0

        place = page.texts("#frames th").index("quality") + 1
        qualities, ascending = f"#frames td:nth-child({place})", ["0.43", "0.55", "0.94", "0.98"]
        for expected in (ascending, ascending[::-1]):
            page[f"#frames th:nth-child({place}) button"].click()
            assert page.texts(qualities) == expected
        Select(page["#filter"]).select_by_value("standard")
        assert page.texts(qualities) == ["0.98", "0.94"]
