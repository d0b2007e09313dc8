# SPDX-License-Identifier: BSD-2-Clause
"""The HTML report, in a real browser."""

import pytest
from browser import CHROMIUM, Browser
from harness import objsnoop
from interpreters import ROOT
from recordings import Recording

pytestmark = [
    pytest.mark.unprivileged,
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed"),
]
ROW = 19
MAIN = ("/srv/shop/main.py", "main", 5)
LIBRARY = [("/usr/lib/python3.12/copy.py", name, 140) for name in ("deepcopy", "_deepcopy_dict")]


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def show(recording):
        objsnoop("report", recording, "-o", tmp_path / "page.html")
        browser.open(tmp_path / "page.html")
        return browser

    yield show
    assert browser.errors == []
    assert len(browser.seen("Network.requestWillBeSent")) == 1, "the page is all that it loads"


@pytest.fixture
def page(show, tmp_path):
    recording = Recording()
    churn = recording.stack(MAIN, ("/srv/shop/views.py", "search", 38), *LIBRARY)
    leak = recording.stack(MAIN, ("/srv/shop/views.py", "log", 3))
    for second in range(10):
        recording.add(second, churn, "dict", 300, size=10, temporary=200)
        recording.add(second, leak, "Request", 100, died=0, size=1024)
    return show(recording.write(tmp_path / "shop.db"))


def detail(page, across, depth):
    page.point("#flame", across, ROW * depth + 8)
    return page.text("#detail")


def choose(page, tabs, title):
    titles = page.evaluate(
        f"[...document.querySelector('{tabs}').children].map(b => b.textContent)"
    )
    page.click(f"{tabs} :nth-child({titles.index(title) + 1})")


def test_frames_are_as_wide_as_their_share_of_each_measure(page):
    assert detail(page, 0.74, 2) == "3,000 objects (75.0%) search /srv/shop/views.py:38"
    assert detail(page, 0.76, 3) == "1,000 objects (25.0%) Request"
    choose(page, "#measures", "bytes")
    assert detail(page, 0.9, 3) == "0.977 MiB allocated (97.2%) Request"
    choose(page, "#measures", "alive")
    assert detail(page, 0.99, 3) == "1,000 alive (100.0%) Request"
    choose(page, "#measures", "temporaries")
    assert detail(page, 0.99, 5) == "2,000 temporaries (100.0%) dict"


def test_zoom_and_fold(page):
    page.click("#flame", across=0.9, down=2 * ROW + 8)
    assert detail(page, 0.1, 3).endswith("Request")
    page.press("Escape")
    assert "_deepcopy_dict" in detail(page, 0.1, 4)
    page.click("#fold")
    assert " deepcopy " in detail(page, 0.1, 3) and detail(page, 0.1, 4).endswith("%) dict")


def test_search_counts_nested_matches_once(page):
    page.press("/", *"DeepCopy")
    assert page.text("#matched") == "3,000 objects (75.0%)"
    page.press("x")
    assert page.text("#matched") == "No match"
    page.click("tr:nth-child(3) td.place")
    assert page.text("#matched") == "1,000 objects (25.0%)"


def test_timeline_and_growth(page):
    assert "400 mean" in page.text(".chart")
    page.point(".chart:nth-child(3) svg", across=0.45)
    assert "500 KiB at 5 s" in page.text(".chart:nth-child(3)")
    choose(page, "#sections", "Growth")
    assert "+5.86 MiB" in page.text("#section")


def test_the_tables_of_a_real_recording(show):
    page = show(ROOT / "tests/e2e/data/format-1.db")
    for title, texts in {
        "Growth": ("KEPT -> list", "0x"),
        "Freelists": ("tuple", "2000 of each length"),
        "Cycles": ("LONGEST", "Node"),
        "Ids": ("7 collisions", "COLLISION", "SEEN"),
    }.items():
        choose(page, "#sections", title)
        assert all(text in page.text("#section") for text in texts), page.text("#section")


def test_names_stay_text(show, tmp_path):
    name = "<!--<script></script><img src=x onerror=document.title=1>/* script */&amp;"
    recording = Recording().add(0, 1, name, 5)
    recording.stack((name, name, 1))
    page = show(recording.write(tmp_path / "a.db"))
    assert detail(page, 0.5, 2).endswith(name) and name in page.text("#section")
    assert page.evaluate("document.images.length") == 0


def test_only_losses_are_shown_as_alarms(show, tmp_path):
    recording = Recording(unknown=1).add(0, 0, "dict", 5)
    recording.rows["losses"].append((0, 7, 12, "ring_full"))
    page = show(recording.write(tmp_path / "a.db"))
    assert page.text("#losses").startswith("Lost 12") and "Sizes" not in page.text("#losses")
    assert "Sizes" in page.text("#notes") and "bytes" not in page.text("#measures").lower()


def test_a_recording_with_no_birth(show, tmp_path):
    page = show(Recording().add(0, 0, "dict", 0).write(tmp_path / "idle.db"))
    assert detail(page, 0.5, 0) == "0 objects (0.0%) all"
