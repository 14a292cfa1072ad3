"""`browse`, in a real terminal."""

import os
import re
import select
import signal
from pathlib import Path

import pytest

from support import Program, dump, heapscope, hostile, tool, webhooks
from support.heapscope import NO_ANSWER, USAGE
from support.project import TIMEOUT
from support.tmux import Tmux


@pytest.fixture(scope="module")
def service():
    return webhooks.service()


@pytest.fixture
def tmux():
    terminal = Tmux()
    yield terminal
    terminal.close()


@pytest.fixture
def browser(tmux, service):
    """Leaving it must work too, which is when a sanitizer finds leaks."""
    tmux.start("browse", service)
    tmux.until("[1 Findings]", "q quit")
    yield tmux
    tmux.keys("q")
    assert exit_status(tmux) == 0


def exit_status(tmux):
    return int(re.search(r"status=(\d+)", tmux.wait(lambda s: re.search(r"status=\d", s)))[1])


def selected(screen):
    return "".join(re.findall(r"^>.*", screen, re.M))


def on_row(tmux, *texts):
    return tmux.wait(lambda screen: all(text in selected(screen) for text in texts))


def pid_of_heapscope(tmux):
    shell = tmux.state("pane_pid")
    child = int(Path(f"/proc/{shell}/task/{shell}/children").read_text())
    assert Path(f"/proc/{child}/exe").samefile(heapscope.PATH)
    return child


def test_from_an_owner_to_an_entry_and_back(browser, service):
    browser.keys("2")
    on_row(browser, "Dispatcher.Profiles")
    browser.keys("Enter")
    browser.until(service.answers["cache"])
    browser.enter("/user-7")
    on_row(browser, '"user-7"')
    browser.keys("Space")
    browser.until("Picture")
    browser.keys("p")
    browser.until("Path to Profile", "static Corpus.Hooks.Dispatcher.Profiles")
    browser.keys("Left", "K")
    browser.until("> String 0x", "user-7")
    browser.keys("Escape")
    on_row(browser, '"user-7"')
    browser.keys("r")
    on_row(browser, "[7].value")
    browser.keys("Space")
    browser.until("_entries")
    browser.keys("h", "BSpace")
    assert "Owners >" not in on_row(browser, "Dispatcher.Profiles")


def test_the_findings_lead_to_their_objects(browser, service):
    browser.until("Dispatcher.Profiles holds 50 Profile")
    browser.enter("/Dictionary<String, Profile>")
    browser.keys("Enter")
    browser.until("Findings > Dictionary", service.answers["cache"])


def test_dominators_expand_largest_first(browser, service):
    browser.keys("4", "Space", "Down", "Space", "Down", "Space", "Down")
    screen = on_row(browser, "[].value")
    largest, = heapscope.json("query", service,
                              "SELECT this FROM Profile ORDER BY retained DESC LIMIT 1")["rows"]
    assert f"{largest[0]} Profile" in screen
    browser.keys("Enter")
    browser.until(f"Retained by Profile {largest[0]}", "Picture: ")
    browser.keys("Left", "-")
    assert "[].value" not in on_row(browser, "+ _entries")


def test_a_nodes_children_are_the_largest_of_all(browser, service):
    (rest,), = heapscope.json("query", service, """
        SELECT sum(retained) FROM (
            SELECT this, retained FROM INSTANCEOF Webhook WHERE live ORDER BY 2 DESC
            LIMIT -1 OFFSET 200)""")["rows"]
    browser.keys("4")
    browser.enter("/Dispatcher.Pending")
    browser.keys("Enter", "Enter", "Enter", "End")
    browser.until("Retained by Webhook[]")
    on_row(browser, f"and {rest / 1024:.1f} KiB more")
    browser.keys("Enter", "End")
    browser.wait(lambda screen: "1032/1032" in screen and "more" not in screen)


def test_a_long_list_grows_on_request(browser):
    browser.keys("3")
    browser.enter("/Hooks.Webhook")
    browser.keys("Enter", "End")
    on_row(browser, "and 820 more")
    browser.enter("/Id = 1019")
    browser.until("No row that is shown so far")
    browser.keys("Enter")
    on_row(browser, "Id = 200")
    browser.keys("n")
    on_row(browser, "Id = 1019")


def test_sorting(browser, service):
    counts = sorted((count, name) for name, (count, _) in heapscope.histogram(service).items())
    browser.keys("3", "s")
    assert "Sorted by Count." in on_row(browser, f"{counts[-1][0]:,} ", counts[-1][1])
    browser.keys("S")
    assert "Count^" in on_row(browser, " 1 ")


def test_threads_and_the_keys(browser):
    browser.keys("BTab")
    browser.until("[5 Threads]", "Corpus.Program.Main")
    browser.enter("/SystemNative_Read")
    on_row(browser, "SystemNative_Read")
    browser.keys("?")
    browser.until("Move;", "Its path from a root", "Quit")
    browser.keys("q")
    on_row(browser, "SystemNative_Read")


def test_a_query_and_stopping_one(browser, service):
    browser.enter(":SELECT this FROM Webhok")
    browser.until("did you mean Corpus.Hooks.Webhook?")
    browser.enter(":WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) "
                  "SELECT sum(i) FROM n")
    browser.until("Running the query")
    browser.keys("C-c")
    browser.until("interrupted", "[1 Findings]")
    browser.enter(":SELECT this FROM Webhook WHERE Id = 20")
    browser.keys("Enter")
    browser.until(f"Webhook {service.answers['first']}", "Failed")
    browser.enter(":SELECT 'it is ' || value(@), 'a@b'")
    browser.until("it is acme", "a@b")


def test_any_size(browser):
    browser.keys("3")
    assert "Corpus.Hooks.Webhook" in browser.until("[3 Types]")
    browser.resize(160, 50)
    lines = browser.wait(lambda screen: "q quit" in screen.splitlines()[-1]).splitlines()
    assert len(lines) == 50 and len(lines[-2]) == 159
    for width, height in [(30, 7), (1, 1), (5, 3)]:
        browser.resize(width, height)
        browser.keys(*"1j2j4 j j5G?q3/e", "Enter", "NPage", "Enter", "f", "w", "Left", "Left")
    browser.resize(80, 24)
    browser.keys("1", "g")
    browser.wait(lambda screen: "q quit" in screen.splitlines()[-1] and "[1 Findings]" in screen)


@pytest.mark.parametrize("settings, coloured", [
    ("", True), ("NO_COLOR=1", False), ("TERM=vt100", False),
    ("TERM=unheard-of NO_COLOR=1", False)])
def test_colour_is_optional(settings, coloured, tmux, service):
    tmux.start("browse", service, before=settings)
    tmux.until("q quit")
    tmux.keys("2")
    on_row(tmux, "Dispatcher.Profiles")

    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-7]m", tmux.screen(codes=True))) is coloured


@pytest.mark.parametrize("settings, name", [("", "größe 日本語"), ("LANG=C", "gr??e ??????")])
def test_the_heaps_text_stays_text(settings, name, tmux, service):
    title = tmux.state("pane_title")
    tmux.start("browse", service, before=settings)
    tmux.until("q quit")
    tmux.enter(":SELECT this, Name FROM Group")
    tmux.until(r"\x1b]0;title\x07\x1b[2J\u009b", r"a\n=1", name)
    tmux.enter("/title")
    tmux.keys("Enter", "Down")
    tmux.until("> Group 0x", r"\x1b]0;title")

    assert tmux.state("pane_title") == title


def test_a_types_name_stays_text(tmux, one_basics, scratch):
    tmux.start("browse", hostile.rename_type(one_basics, scratch / "core"))
    tmux.until("q quit")
    tmux.keys("3")
    tmux.enter("/<i>")
    tmux.keys("Enter", "Enter")
    screen = tmux.until("Base types")

    assert screen.count(r'";<i>\x1b|&') >= 2


def stop_by_signal(number):
    return lambda tmux, core: os.kill(pid_of_heapscope(tmux), number)


def cut_the_dump(tmux, core):
    os.truncate(core, 0)
    tmux.keys("2", "Enter")


@pytest.mark.parametrize("stop, status", [
    pytest.param(lambda tmux, core: tmux.keys("q"), 0, id="q"),
    pytest.param(lambda tmux, core: tmux.keys("C-c"), 0, id="ctrl-c"),
    pytest.param(cut_the_dump, NO_ANSWER, id="error"),
    *[pytest.param(stop_by_signal(number), 128 + number, id=number.name)
      for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT)],
])
def test_the_terminal_is_left_sound(stop, status, tmux, service, scratch):
    check_terminal_after(stop, status, tmux, service, scratch)


@pytest.mark.plain
def test_the_terminal_is_left_sound_by_a_crash(tmux, service, scratch):
    check_terminal_after(stop_by_signal(signal.SIGSEGV), 139, tmux, service, scratch)


def check_terminal_after(stop, status, tmux, service, scratch):
    core = service.copy(scratch / "core") if stop is cut_the_dump else service
    tmux.enter(f"ulimit -c 0; cd {scratch}; stty -g >before")
    tmux.start("browse", core)
    tmux.until("q quit")
    assert (tmux.state("alternate_on"), tmux.state("cursor_flag")) == ("1", "0")
    stop(tmux, core)

    assert exit_status(tmux) == status
    assert [tmux.state(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")] == [
        "0", "1", "0"]
    assert stop is not cut_the_dump or "was truncated or changed" in tmux.screen()
    tmux.enter("stty -g | cmp - before; echo same=$?")
    assert "same=0" in tmux.wait(lambda screen: re.search(r"same=\d", screen))


def test_it_can_be_suspended(browser):
    browser.keys("C-z")
    browser.until("Stopped")
    assert browser.state("alternate_on") == "0"
    browser.enter("clear; fg; echo status=$?")
    browser.until("[1 Findings]")


def test_it_ends_when_the_terminal_goes(tmux, service):
    tmux.start("browse", service, before="trap '' HUP;")
    tmux.until("q quit")
    process = os.pidfd_open(pid_of_heapscope(tmux))
    tmux.run("new-window", "sh")
    tmux.run("kill-window", "-t", "0")

    assert select.select([process], [], [], TIMEOUT)[0]
    os.close(process)


def test_a_partial_answer_says_so(tmux, service, scratch):
    tmux.start("browse", webhooks.damaged(service, scratch / "core"))
    tmux.until("PARTIAL (w)")
    tmux.keys("w")
    tmux.until("Warnings", heapscope.json("types", scratch / "core", status=3)["warnings"][0][:30])


def test_an_hprof_file(tmux):
    """`owners` opens it a second time, for native buffers."""
    hprof = webhooks.service("hprof")
    threads = len(heapscope.json("stacks", hprof)["threads"])
    tmux.start("browse", hprof)
    tmux.until("q quit")
    tmux.enter(":owners")
    tmux.enter("/PROFILES")
    tmux.keys("Enter")
    tmux.until("> HashMap 0x", '"user-')
    tmux.enter(":SELECT count(*) || ' in all' FROM threads")
    tmux.until(f" {threads} in all")
    tmux.keys("q")

    assert exit_status(tmux) == 0


def test_a_program_without_a_runtime(tmux):
    tmux.start("browse", dump(Program([tool("sh"), "-c", "echo {}; read line"])))
    tmux.until("q quit")
    tmux.keys("3")
    on_row(tmux, "malloc(")
    tmux.keys("Enter", "Enter", "r", "5", "q")

    assert exit_status(tmux) == 0


def test_a_pointer_to_no_object_leaves_the_keys_to_the_page(browser):
    browser.enter(":SELECT this FROM SafeFileHandle LIMIT 1")
    browser.until("SafeFileHandle  ")
    browser.keys("Enter")
    browser.enter("/handle  ")
    on_row(browser, " handle ", "0x")
    browser.keys("r")
    browser.until("References of SafeFileHandle")


def test_refusals(tmux, service, scratch):
    assert "needs a terminal" in heapscope.run("browse", service, status=NO_ANSWER).stderr
    heapscope.run("browse", service, "--json", status=USAGE)
    tmux.start("browse", scratch / "absent")

    assert exit_status(tmux) == NO_ANSWER and tmux.state("alternate_on") == "0"
