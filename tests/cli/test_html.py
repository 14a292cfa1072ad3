"""The HTML page, in a real browser. Screenshots are left in build/screenshots."""

import json

import pytest

from support import BUILD, heapscope, hostile
from support.browser import Browser

OWNERS = "section:has(th:nth-child(4)):not(:has(th:nth-child(5), .icicle, .bars, .path))"


@pytest.fixture(scope="module")
def chromium(module_scratch):
    browser = Browser(module_scratch / "profile")
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page complains of nothing and asks for nothing but itself."""
    yield chromium
    chromium.value("0")
    assert chromium.complaints() == []
    assert len(chromium.requests()) == 1


@pytest.fixture(scope="module")
def report(one_basics, module_scratch):
    path = module_scratch / "report.html"
    heapscope.run("report", one_basics, "--min-suspect", "1M", "-o", path)
    return path


def test_the_parts_of_a_report(browser, report):
    browser.open(report)
    assert "Paths.Head" in browser.texts(".verdict")[0]
    assert {"Memory", "Suspect 1", "Retained sizes", "Duplicate strings", "Large object heap",
            "Finalizers", "Generations"} <= set(browser.texts("nav a"))
    assert any("50,000 × Link" in step for step in browser.texts(".alarm .path .step"))
    assert {"holes", "garbage"} <= set(browser.texts(".legend li"))
    assert "gen2" in browser.texts(".bars > span")
    assert "qqqq" not in report.read_text()


def test_zooming_by_keyboard(browser, report):
    browser.open(report)
    browser.focus(".icicle button")
    browser.press("ArrowRight")
    browser.press("Enter")
    assert browser.texts(".icicle button") == ["Corpus.Paths.Head 1.5 MiB", "Link 1.5 MiB"]
    browser.press("Escape")
    assert "Corpus.Roots.Cache 467.3 KiB" in browser.texts(".icicle button")


def test_sorting_and_searching(browser, report):
    browser.open(report)
    first = f"{OWNERS} tbody td:last-child"
    assert browser.texts(first)[0] == "Corpus.Paths.Head: Link"
    browser.focus(f"{OWNERS} th:nth-child(3) button")
    for descending in (True, False):
        browser.press("Enter")
        holds = [int(text.replace(",", ""))
                 for text in browser.texts(f"{OWNERS} tbody td:nth-child(3)") if text != "–"][:15]
        assert holds == sorted(holds, reverse=descending) and (holds[0] > 1) == descending
    browser.focus(f"{OWNERS} input")
    browser.call("Input.insertText", text="roots.cache")
    assert browser.texts(first)[0].startswith("Corpus.Roots.Cache")


@pytest.mark.parametrize("name, options", [
    ("desktop", {}), ("phone", {"width": 375}), ("dark", {"dark": True}),
    ("print", {"width": 720, "dark": True, "media": "print"})])
def test_it_fits_and_has_contrast(name, options, browser, report):
    browser.open(report, **options)
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    red = int(browser.value("getComputedStyle(document.body).color")[4:].split(",")[0])
    assert (red > 128) == (name == "dark")
    (BUILD / "screenshots").mkdir(exist_ok=True)
    browser.screenshot(BUILD / f"screenshots/{name}.png")


def test_the_chart_of_growth(browser, scratch):
    for i in range(3):
        (scratch / f"{i}.json").write_text(json.dumps({
            "format_version": 1, "complete": True,
            "census": [{"root": "leak", "type": "T", "count": 1 + i, "bytes": (1 + i) << 24}]}))
    heapscope.run("diff", *sorted(scratch.glob("*.json")), "-o", scratch / "diff.html")
    browser.open(scratch / "diff.html")
    assert browser.texts("polyline") == ["leak"]
    heights = browser.value("[...document.querySelector('polyline').points].map(p => p.y)")
    assert heights[0] - heights[1] == pytest.approx(heights[1] - heights[2]) and heights[2] < 50


def test_names_stay_text(browser, one_basics, scratch):
    name = "</script"
    dump = hostile.rename_type(one_basics, scratch / "<!--<b>.core", "Treasure", name)
    heapscope.run("why", dump, one_basics.answers["paths"]["treasure"], "-o", scratch / "a.html")
    browser.open(scratch / "a.html")
    assert browser.texts(".step b")[-1] == name
    assert browser.texts("h1 span") == [str(dump)]


@pytest.mark.parametrize("command", [["objects", "Corpus.Link"], ["top"]])
def test_the_page_stays_small(command, browser, one_basics, scratch):
    page = scratch / "large.html"
    heapscope.run(command[0], one_basics, *command[1:], "--limit", "1000000", "-o", page)
    assert 100_000 < page.stat().st_size < 2_000_000
    browser.open(page)
    assert "rows were left out" in browser.texts("section")[-1]
