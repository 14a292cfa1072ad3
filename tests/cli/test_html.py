"""The HTML page, in Chromium and in Firefox. Screenshots are left in build/screenshots."""

import json
import re

import pytest

from support import BUILD, dotnet, dump, heapscope, hostile, incidents, settle, tenure
from support.browser import Chromium, Firefox

OWNERS = "section:has(th:nth-child(4)):not(:has(th:nth-child(5), .icicle, .bars, .path))"
PHONE = 390


@pytest.fixture(scope="module", params=[Chromium, pytest.param(Firefox, marks=pytest.mark.slow)],
                ids=["chromium", "firefox"])
def started(request, module_scratch):
    browser = request.param(module_scratch / request.param.__name__)
    yield browser
    browser.close()


@pytest.fixture
def browser(started):
    """Whatever a test does, the page complains of nothing and asks for nothing but itself."""
    yield started
    started.value("0")
    assert started.complaints() == []
    assert started.requests() == []


@pytest.fixture(scope="module")
def page(module_scratch):
    """Writes the page of a command, once for both browsers."""
    pages = {}

    def write(*command):
        if command not in pages:
            pages[command] = module_scratch / f"{len(pages)}.html"
            heapscope.run(*command, "-o", pages[command])
        return pages[command]

    def keyed(command, target, *more):
        return write(command, getattr(target, "path", target), *map(str, more))

    return keyed


@pytest.fixture(scope="module")
def report(page, one_basics):
    return page("report", one_basics, "--min-suspect", "1M")


@pytest.fixture(scope="module")
def web():
    return dump(dotnet.web("leak", 2000))


@pytest.fixture(scope="module")
def deadlock():
    return incidents.dump(next(each for each in incidents.ALL if each.name == "dotnet/deadlock"))


def picture(browser, name):
    (BUILD / "screenshots").mkdir(exist_ok=True)
    return BUILD / f"screenshots/{type(browser).__name__.lower()}-{name}"


def test_the_parts_of_a_report(browser, report):
    browser.open(report)
    assert "Paths.Head" in browser.texts(".verdict")[0]
    assert {"Resident memory", "Suspect 1", "Live objects by owner", "Duplicate strings",
            "Large object heap", "Generations"} <= set(browser.texts("nav a"))
    assert any("50,000 × Link (linked)" in step for step in browser.texts(".alarm .path .step"))
    assert {"holes", "garbage"} <= set(browser.texts(".legend li"))
    assert "gen2" in browser.texts(".bars > span")
    assert "qqqq" not in report.read_text()


def test_a_report_has_the_evidence_the_sites_and_the_ledger(browser, page, web):
    answer = heapscope.json("report", web)
    suspect = answer["suspects"][0]
    browser.open(page("report", web))
    finding, parts = browser.visible(".alarm")[0], " ".join(browser.visible(".legend li"))

    assert suspect["evidence"] and all(sentence in finding for sentence in suspect["evidence"])
    assert "{file}:{line}".format(**suspect["sites"][0]) in finding
    assert [part["name"] for part in answer["native"]["parts"]
            if part["name"] not in parts and not part["kind"].startswith("heap")] == []


def test_a_hang_is_the_verdict_and_a_finding(browser, page, deadlock):
    (hang,) = heapscope.json("report", deadlock)["hangs"]
    browser.open(page("report", deadlock))

    assert browser.visible(".verdict .strong")[0].startswith("Deadlock")
    assert hang["fix"] in browser.visible(".alarm")[0]


def test_a_report_has_no_sections_of_zeros_or_unknowns(browser, page):
    browser.open(page("report", dump(tenure.program("shop"))))

    assert "unknown" not in browser.texts("dd")
    assert browser.each("dl", "[...node.querySelectorAll('dd')].some(dd => /[1-9a-z]/.test("
                        "dd.textContent))").count(False) == 0


def boxes(browser, level):
    """The label, the left edge and the width of each box on one level of the chart."""
    return [box[1:] for box in browser.each(
        ".icicle button", "[node.offsetTop, node.textContent, node.offsetLeft, node.offsetWidth]")
        if round(box[0] / 26) == level]


def test_the_chart_covers_all_live_objects_with_the_sizes_of_the_table(browser, report, one_basics):
    answer = heapscope.json("report", one_basics, "--min-suspect", "1M")
    browser.open(report)
    (whole,), owners = boxes(browser, 0), boxes(browser, 1)
    sizes = dict(zip((name.split(": ")[0] for name in browser.texts(f"{OWNERS} td:last-child")),
                     browser.texts(f"{OWNERS} td:first-child")))
    labels = [box[0] for box in owners]

    assert whole[0] == f"{answer['memory']['live'] / 2 ** 20:.1f} MiB · All live objects"
    assert labels[0] == f"{sizes['Corpus.Paths.Head']} · Suspect 3: Corpus.Paths.Head"
    assert f"{sizes['Corpus.Roots.Cache']} · Corpus.Roots.Cache" in labels
    assert any("Suspect 1: finalizer queue" in label for label in labels)
    assert labels[-1].endswith("The rest")
    assert sum(box[2] for box in owners) > 0.97 * whole[2]
    assert owners[-1][1] + owners[-1][2] == pytest.approx(whole[2], abs=2)


def test_sizes_are_rounded_as_in_text(browser, report):
    browser.open(report)
    assert browser.value("[1280, 1792, 1048525, 1023].map(formatBytes)") == \
        ["1.2 KiB", "1.8 KiB", "1.0 MiB", "1023 B"]


def test_the_arrow_keys_follow_the_chart(browser, report):
    browser.open(report)
    owners = [box[0] for box in boxes(browser, 1)]
    browser.focus(".icicle button")
    for key, expected in [("ArrowDown", owners[0]), ("ArrowRight", owners[1]),
                          ("ArrowLeft", owners[0]), ("ArrowDown", "1.5 MiB · 50,000 × Link"),
                          ("ArrowUp", owners[0])]:
        browser.press(key)
        assert browser.value("document.activeElement.textContent") == expected
    browser.press("Enter")
    assert browser.texts(".icicle button") == [owners[0], "1.5 MiB · 50,000 × Link"]
    browser.press("Escape")
    assert [box[0] for box in boxes(browser, 1)] == owners


@pytest.mark.parametrize("command", ["report", "top"])
def test_a_zoom_leaves_the_chart_under_the_pointer(command, browser, page, one_basics):
    browser.open(page(command, one_basics))
    second = ".icicle button:nth-child(2)"
    browser.scroll_to(second)
    before = browser.each(".icicle", "node.getBoundingClientRect().top"), browser.texts(second)
    browser.click(second)

    assert (browser.each(".icicle", "node.getBoundingClientRect().top"),
            browser.texts(".icicle button")[:1]) == before


def test_a_larger_limit_draws_no_fewer_boxes(browser, page, web):
    counts = []
    for options in (["--limit", 3], [], ["--limit", 50000]):
        browser.open(page("top", web, *options))
        counts.append(len(browser.texts(".icicle button")))

    assert counts[0] < counts[1] == counts[2]
    assert re.search(r"shown, [\d.]+% of the live objects", browser.texts(".icicle button")[0])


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
    browser.type(f"{OWNERS} input", "roots.cache")
    assert browser.texts(first)[0].startswith("Corpus.Roots.Cache")


def test_a_search_says_which_rows_it_could_not_look_at(browser, page, web):
    types = heapscope.json("types", web)["types"]
    browser.open(page("types", web, "--limit", 100))
    browser.type("input", "nothing")
    assert browser.visible(".note")[0].startswith(
        f"None of the 100 rows on this page matches. {len(types) - 100:,} more are not on this")

    browser.open(page("types", web))
    browser.type("input", types[-1]["name"][-24:])
    assert len(types) > 1000 and types[-1]["name"] in browser.texts("td")


def test_a_listing_is_printed_whole_whatever_was_searched_for(browser, page, web, scratch):
    types = heapscope.json("types", web)["types"]
    browser.open(page("types", web, "--limit", 200))
    browser.type("input", "visit")
    found = browser.texts("tbody tr")
    paper = browser.print(scratch / "types.pdf")

    assert len(re.findall(r"\d%", paper)) == 200
    assert f"{len(types) - 200:,} more are not on this page" in paper
    assert 0 < len(found) < 15 and browser.texts("tbody tr") == found


def test_a_printed_report_names_the_boxes_and_counts_the_rows_left_out(browser, report):
    browser.open(report)
    owners = [box[0].partition(" · ")[2] for box in boxes(browser, 1)]
    paper = browser.print(picture(browser, "report.pdf"))

    assert len(owners) > 4 and [name for name in owners[:12] if name not in paper] == []
    assert not re.search(r"(^|\s)\w{1,2}\.\.\.", paper)
    assert re.search(r"\d+ more rows are not printed", paper)


# For each line of a node's text but the first, the two characters around the break.
BREAKS = """(() => {
    const range = document.createRange(), found = [];
    let last = null;
    for (const text of [...node.childNodes].filter(child => child.nodeType === Node.TEXT_NODE))
        for (let i = 0; i < text.length; i++) {
            range.setStart(text, i);
            range.setEnd(text, i + 1);
            const top = [...range.getClientRects()].pop().top;
            if (last && top > last.top + 5)
                found.push(last.letter + text.data[i]);
            last = {top, letter: text.data[i]};
        }
    return found;
})()"""


def test_on_a_phone_names_are_on_the_screen_and_break_between_words(browser, page, web):
    browser.open(page("report", web), PHONE)
    cells = "section > .table td"
    breaks = [pair for cell in browser.each(f"{cells}.long", BREAKS) for pair in cell]

    assert max(browser.each(cells, "node.getBoundingClientRect().right")) <= PHONE
    assert len(breaks) > 10 and [pair for pair in breaks if re.fullmatch("[a-z]{2}", pair)] == []


@pytest.mark.parametrize("command", ["report", "stacks"])
@pytest.mark.parametrize("width", [1200, PHONE])
def test_it_fits(command, width, browser, page, report, deadlock):
    browser.open(report if command == "report" else page(command, deadlock), width)
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    browser.screenshot(picture(browser, f"{command}-{width}.png"))


@pytest.mark.parametrize("started", [Chromium], ids=["chromium"], indirect=True)
@pytest.mark.parametrize("media", ["screen", "print"])
def test_only_a_screen_is_dark(media, browser, report):
    browser.open(report)
    browser.emulate("dark", media)
    red = int(browser.value("getComputedStyle(document.body).color")[4:].split(",")[0])
    assert (red > 128) == (media == "screen")


def test_stacks_are_short_and_open_to_show_every_frame(browser, page, deadlock):
    browser.open(page("stacks", deadlock))
    assert browser.value("document.documentElement.scrollHeight") < 1500
    assert any("Ledger.Transfer at Deadlock.cs" in line for line in browser.visible(".own"))

    before = len(browser.visible(".line"))
    folded = int(re.search(r"(\d+) frames", browser.texts(".more > .line")[0])[1])
    browser.click(".more > .line")
    assert len(browser.visible(".line")) == before + folded


def test_and_n_more_opens(browser, page, deadlock):
    browser.open(page("stacks", deadlock, "--all", "--thread", "main"))
    more = next(text for text in browser.texts(".more > .line") if "more" in text)
    before = len(browser.visible(".line"))
    browser.click(".more > .line")

    assert len(browser.visible(".line")) == before + int(re.search(r"and (\d+) more", more)[1])


def test_a_search_of_stacks_looks_into_what_is_folded(browser, page, deadlock):
    browser.open(page("stacks", deadlock))
    browser.type("section > input", "heartbeat.timerloop")

    assert ["Kestrel Timer" in title for title in browser.visible(".stack > summary")] == [True]
    assert any("Heartbeat.TimerLoop" in line for line in browser.visible(".line"))


def test_dis_marks_the_instruction(browser, page):
    core = dump(dotnet.scenario("hoarder"), prepare=settle)
    address = next(frame["address"] for thread in heapscope.json("stacks", core)["threads"]
                   for frame in thread["frames"] if "Hoarder.Work" in (frame["function"] or ""))
    browser.open(page("dis", core, address))

    assert browser.visible("tr.current td")[:2] == ["=>", address]


def test_why_names_the_type(browser, page, one_basics):
    browser.open(page("why", one_basics, "Treasure"))
    assert re.fullmatch(r"Corpus\.\S*Treasure", browser.visible("dd")[0])


def test_the_next_command_keeps_its_spaces_and_is_copied(browser, page, one_basics, scratch):
    core = scratch / "two  spaces.core"
    core.symlink_to(one_basics.path)
    command = heapscope.json("report", core, "--min-suspect", "1M")["suspects"][0]["next"]
    browser.open(page("report", core, "--min-suspect", "1M"))
    browser.click(".copy")
    browser.value("new Promise(done => setTimeout(done, 200))")
    browser.focus(f"{OWNERS} input")
    browser.press("Paste")

    assert "two  spaces" in command and browser.visible("code")[0] == command
    assert browser.value("document.activeElement.value") == command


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
    core = hostile.rename_type(one_basics, scratch / "<!--<b>.core", "Treasure", name)
    heapscope.run("why", core, one_basics.answers["paths"]["treasure"], "-o", scratch / "a.html")
    browser.open(scratch / "a.html")
    assert browser.texts(".step b")[-1] == name
    assert browser.texts("h1 span") == [str(core)]


def test_the_page_stays_small(browser, page, one_basics):
    large = page("objects", one_basics, "Corpus.Link", "--limit", 1000000)
    assert 100_000 < large.stat().st_size < 2_000_000
    browser.open(large)
    assert browser.visible(".plain")[0] == "Show all 4,000 rows"
    assert browser.visible(".note")[0].startswith("46,000 more are not on this page")
