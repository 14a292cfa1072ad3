"""What `stacks` folds, filters and puts first, and the requests in flight."""

import re
import time

import pytest

from support import dotnet, dump, heapscope, incidents, java, libraries, native, settle
from support.terminal import screen


def let_requests_age(_):
    """Kestrel's clock may be two seconds behind."""
    time.sleep(3)


@pytest.fixture(scope="module")
def deadlock():
    incident = next(each for each in incidents.ALL if each.name == "dotnet/deadlock")
    return dump(incidents.program(incident), prepare=let_requests_age)


@pytest.fixture(scope="module")
def hoarder():
    return dump(dotnet.scenario("hoarder"), prepare=settle)


def paragraphs(core, *options):
    return heapscope.text("stacks", core, *options).split("\n\n")


def test_a_narrow_terminal_loses_no_holder_and_no_queue(deadlock):
    words = " ".join(screen(70, "stacks", deadlock).split())

    assert re.search(r"Ledger\._balances \(0x\w+\), held by thread \d+\.", words)
    assert re.search(r"Ledger\._journal \(0x\w+\), which has \d+ waiters?\.", words)
    assert re.search(r"\d+ queued; limit", words)


def test_a_deadlock_fits_in_60_lines_with_the_programs_lines(deadlock):
    text = heapscope.text("stacks", deadlock)
    source = (incidents.FOLDER / "dotnet/FirstHangs/Deadlock.cs").read_text().splitlines()
    places = {(method, source[int(line) - 1].strip())
              for method, line in re.findall(r"Ledger\.(\w+) at Deadlock\.cs:(\d+)", text)}

    assert len(text.splitlines()) <= 60
    assert places == {(method, statement) for method in ("Transfer", "Audit")
                      for statement in ("lock (_balances)", "_enterJournal();")}


def test_the_threads_of_the_cycle_come_first_and_name_each_other(deadlock):
    overview, first, second, *_ = paragraphs(deadlock)
    ids = [re.match(r"Thread (\d+)", group)[1] for group in (first, second)]
    threads = heapscope.json("stacks", deadlock)["threads"]
    blocked = [thread for thread in threads if thread["state"] == "blocked"]

    assert re.search(r"\d+ +10 blocked.* thread pool.* 0 queued", overview)
    assert "Deadlock" in overview
    assert [re.search(r"held\s+by\s+thread\s+(\d+)", group)[1] for group in (second, first)] == ids
    assert len(blocked) == 10 and {thread["pool"] for thread in blocked} == {"thread pool"}
    assert {(t["awaits"]["name"].rpartition(".")[2], str(*t["awaits"]["holders"]) in ids)
            for t in blocked} == {("_balances", True), ("_journal", True)}


def test_suspended_calls_say_what_they_await():
    core = dump(dotnet.scenario("awaits"))
    (workers,) = (group for group in heapscope.json("stacks", core, "--async")["async"]
                  if "Awaits.Work " in group["frames"][0]["function"])
    gate = "a permit of the SemaphoreSlim Corpus.Stacks.Awaits.Closed"

    assert workers["awaits"]["name"] == "Corpus.Stacks.Awaits.Closed"
    (group,) = paragraphs(core, "--async", "--match", "Awaits.Work")
    assert group.startswith(f"{core.answers['workers']} suspended") and gate in group
    assert re.search(rf"\b{core.answers['workers']} +\S+Work .*, for {gate}", paragraphs(core)[0])


def test_every_thread_and_frame_is_shown_or_counted(deadlock):
    threads = {t["tid"]: t for t in heapscope.json("stacks", deadlock)["threads"]}
    overview, *groups, folded = paragraphs(deadlock)
    shown = [int(re.match(r"(\d+) similar threads|", group)[1] or 1) for group in groups]

    assert overview.startswith(f"{len(threads)} threads: ")
    assert sum(shown) + int(re.match(r"Folded: (\d+) threads", folded)[1]) == len(threads)
    for group in groups:
        if tid := re.match(r"Thread (\d+)", group):
            rows = len(re.findall(r"^  #", group, re.MULTILINE))
            rows += sum(map(int, re.findall(r"\.\.\. (\d+) frames", group)))
            assert rows == sum(not frame["inlined"] for frame in threads[int(tid[1])]["frames"])


def test_all_unfolds_everything(deadlock):
    text = heapscope.text("stacks", deadlock, "--all")
    functions = {frame["function"] for thread in heapscope.json("stacks", deadlock)["threads"]
                 for frame in thread["frames"] if frame["function"]}

    assert [name for name in functions if name not in text] == []
    assert "Folded" not in text and "Service.Accounts.Ledger (" in text


def tids(core, *options):
    return sorted(thread["tid"] for thread in heapscope.json("stacks", core, *options)["threads"])


def test_filters(deadlock):
    threads = heapscope.json("stacks", deadlock)["threads"]
    auditing = sorted(t["tid"] for t in threads if any(
        frame["function"] == "Service.Accounts.Ledger.Audit" for frame in t["frames"]))
    (timer,) = (t["tid"] for t in threads if t["name"] == "Kestrel Timer")

    assert len(auditing) == 5 and tids(deadlock, "--match", "ledger.audit") == auditing
    assert tids(deadlock, "--thread", "kestrel") == [timer]
    assert tids(deadlock, "--thread", f"{timer},{auditing[0]}", "--match", "Audit") == auditing[:1]
    assert "Heartbeat.TimerLoop" in heapscope.text("stacks", deadlock, "--thread", timer)
    assert "WorkQueue.Dispatch" in heapscope.text("stacks", deadlock, "--match", "Dispatch")
    assert heapscope.text("stacks", deadlock, "--match", "nowhere") == "No thread matches.\n"
    assert "no thread '1'" in heapscope.run("stacks", deadlock, "--thread", "1",
                                            status=heapscope.NO_ANSWER).stderr


@pytest.mark.parametrize("options", [[], ["--all"]])
def test_a_group_does_not_hide_the_thread_that_holds_most(hoarder, options):
    planted = hoarder.answers
    (group,) = (part for part in paragraphs(hoarder, *options) if "Hoarder.Work" in part)

    assert re.match(rf'{planted["threads"]} .*"importer-\*"', group)
    assert re.search(rf'holds {planted["hoard"]} \S+List<\S+> \(39\.2 MiB\)', group)
    assert re.search(rf'[Tt]hread {planted["tid"]}\b', group)
    assert not re.search(r"holds .*\(8\.0 MiB\)", group)


def test_objects_come_largest_first_and_a_threads_own_before_shared_ones(hoarder):
    planted = hoarder.answers
    (thread,) = heapscope.json("stacks", hoarder, "--thread", planted["tid"])["threads"]
    (work,) = (frame for frame in thread["frames"] if "Hoarder.Work" in (frame["function"] or ""))

    assert work["roots"][0]["address"] == planted["hoard"]
    assert planted["bytes"] < work["roots"][0]["retained"] <= thread["retained"] < \
        planted["bytes"] * 1.01
    assert re.search(r"shares \w+ System.Byte\[\] \(8\.0 MiB\)",
                     heapscope.text("stacks", hoarder, "--thread", planted["tid"], "--all"))


def test_a_c_program_is_not_folded():
    core = dump(native.program("frames"))
    text = heapscope.text("stacks", core)

    assert text == heapscope.text("stacks", core, "--all")
    assert "main at frames.c" in text


def test_kestrels_requests_have_urls_only_when_asked_for(deadlock):
    requests = heapscope.json("stacks", deadlock, "--values")["requests"]

    assert sorted(request["url"].rpartition("/")[0] for request in requests) == \
        ["/audit"] * 5 + ["/transfer"] * 5
    assert all(r["method"] == "GET" and 1000 < r["age_ms"] < 120_000 for r in requests)
    assert "10 requests are in flight" in heapscope.text("stacks", deadlock)
    for form in ([], ["--json"]):
        assert "/audit" not in heapscope.text("stacks", deadlock, *form)
        assert "/audit" in heapscope.text("stacks", deadlock, "--values", *form)


def test_answered_requests_are_not_in_flight():
    core = dump(dotnet.web("leak", 2000))

    assert heapscope.json("objects", core, "HostingApplication+Context")["objects"]
    assert heapscope.json("stacks", core)["requests"] == []


def test_the_requests_of_tomcat_and_jetty():
    core = dump(libraries.java_program(["Requests"]), "hprof")

    for target in (core, java.hprof(core)):
        requests = heapscope.json("stacks", target, "--values")["requests"]
        assert sorted((r["server"], r["method"], r["url"]) for r in requests) == [
            (server, "GET", f"/{server.lower()}/{path}")
            for server in ("Jetty", "Tomcat") for path in ("async", "blocked")]
        assert all(1900 < request["age_ms"] < 120_000 for request in requests)
