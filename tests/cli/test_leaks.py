"""Each leak shape of .NET, its fixed twin, and what is large without being a leak."""

import pytest

from support import dotnet, dump, heapscope
from support.marks import on_runtimes
from support.reports import check_suspect, run_next_commands

# Leaks that can share a process: few enough for each to be a tenth of the heap.
BATCHES = [
    ["dictionary", "nested-list", "channel", "memory-cache", "linked-list", "chain", "numbers"],
    ["stream", "event", "registration", "linked-source", "timer", "context", "small-context"],
    ["one-task", "pending-calls", "semaphore", "continuations", "root-scope", "handle"],
    ["many-lists", "singleton", "local", "thread-static", "thread-local", "load-context",
     "finalizer"],
]
LEAKS = [name for batch in BATCHES for name in batch]
ONE_OF_EACH_SHAPE = ["dictionary", "event", "registration", "timer", "one-task", "root-scope",
                     "context", "finalizer", "handle", "thread-static", "load-context"]


def leaks(*arguments, runtime="10", env=None, debug=False):
    program = dotnet.program(dotnet.assembly("Leaks", debug), *arguments, runtime=runtime, env=env)
    return dump(program)


def each_leak_on_each_runtime():
    for runtime in dotnet.MICROSOFT:
        for name in LEAKS:
            quick = runtime == "10" and name in ONE_OF_EACH_SHAPE
            yield pytest.param(name, runtime, marks=() if quick else pytest.mark.soak)


@pytest.mark.parametrize("name, runtime", each_leak_on_each_runtime())
@pytest.mark.slow
def test_the_leak_is_the_first_suspect_and_the_only_one(name, runtime):
    taken = leaks("leak", name, runtime=runtime)
    report = heapscope.json("report", taken)
    (suspect,) = report["suspects"]
    check_suspect(suspect, taken.answers[name])
    assert suspect["what"] in report["verdict"]
    assert all(run_next_commands(report))


def check_batch(taken):
    report = heapscope.json("report", taken)
    assert len(report["suspects"]) == len(taken.answers), [s["what"] for s in report["suspects"]]
    for expected in taken.answers.values():
        (suspect,) = [s for s in report["suspects"] if expected["names"][0] in s["what"]]
        check_suspect(suspect, expected)
    ranks = [(s["confidence"] != "undecided", s["retained"]) for s in report["suspects"]]
    assert ranks == sorted(ranks, reverse=True)


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
@pytest.mark.parametrize("batch", BATCHES, ids=lambda batch: batch[0])
def test_leaks_side_by_side_are_told_apart(batch, runtime):
    check_batch(leaks("leak", *batch, runtime=runtime))


@pytest.mark.soak
@pytest.mark.parametrize("options", [{"debug": True}, {"env": dotnet.SERVER}],
                         ids=["debug", "server"])
@pytest.mark.parametrize("batch", BATCHES, ids=lambda batch: batch[0])
def test_leaks_in_other_builds(batch, options):
    check_batch(leaks("leak", *batch, **options))


@on_runtimes("10")
def test_the_fixed_twins_have_no_suspects(runtime):
    report = heapscope.json("report", leaks("fixed", *LEAKS, runtime=runtime))
    assert report["suspects"] == []
    assert report["verdict"].startswith("No suspects")
    assert "spare-capacity" in [finding["shape"] for finding in report["not_leaks"]]


@pytest.mark.soak
@pytest.mark.parametrize("name", LEAKS)
def test_each_fixed_twin_alone(name):
    assert heapscope.json("report", leaks("fixed", name))["suspects"] == []


def test_a_blocked_finalizer_is_a_finding_at_any_size():
    taken = dump(dotnet.scenario("finalizers"))
    (suspect,) = heapscope.json("report", taken)["suspects"]
    assert suspect["shape"] == "finalizer-backlog"
    assert "Corpus.Blocker" in suspect["what"]
    assert (suspect["type"], suspect["count"]) == (taken.answers["type"], taken.answers["pending"])


def test_a_slow_finalizer_is_a_backlog_too():
    taken = leaks("slow-finalizer")
    (suspect,) = heapscope.json("report", taken)["suspects"]
    assert (suspect["shape"], suspect["type"]) == ("finalizer-backlog", taken.answers["type"])
    assert "blocked" not in suspect["what"]


def test_a_long_way_to_the_holder_is_cut_short():
    taken = leaks("far")
    (suspect,) = heapscope.json("report", taken)["suspects"]
    assert (suspect["shape"], suspect["root"]) == ("collection", taken.answers["root"])
    assert 10 < len(suspect["path"]) < taken.answers["steps"]
    assert heapscope.text(taken).count("  Link<") < 10


def test_subscribers_that_are_held_elsewhere_are_not_the_events_fault():
    taken = leaks("held-subscribers")
    (suspect,) = heapscope.json("report", taken)["suspects"]
    assert (suspect["shape"], suspect["root"]) == ("collection", taken.answers["root"])
    assert suspect["shared"]


def test_what_a_pooled_buffer_still_holds_is_a_suspect():
    taken = leaks("full-buffer")
    (suspect,) = heapscope.json("report", taken)["suspects"]
    assert (suspect["type"], suspect["count"]) == (taken.answers["type"], taken.answers["count"])


@on_runtimes("10")
@pytest.mark.parametrize("name", ["garbage", "pool", "kestrel", "holes", "pins", "free-list",
                                  "delays"])
@pytest.mark.slow
def test_what_is_no_leak_is_called_what_it_is(name, runtime):
    taken = leaks(name, runtime=runtime)
    report = heapscope.json("report", taken)
    assert report["suspects"] == []
    (finding,) = [f for f in report["not_leaks"] if f["shape"] == taken.answers["shape"]]
    assert 0.95 < finding["bytes"] / taken.answers["bytes"] < 1.4
    assert ("pinned" in finding["what"]) == (name == "pins")
    assert all(run_next_commands(report))


@pytest.mark.slow
def test_native_memory_that_was_dropped_is_a_leak():
    taken = leaks("native")
    report = heapscope.json("report", taken)
    (suspect,) = report["suspects"]
    assert suspect["shape"] == taken.answers["shape"]
    assert suspect["native"] == pytest.approx(taken.answers["bytes"], rel=0.01)
    assert "may not be resident" in suspect["evidence"][0]
    assert all(run_next_commands(report))


@pytest.mark.parametrize("load", [(), ("healthy", 3000), ("bounded", 3000)],
                         ids=["idle", "healthy", "bounded"])
def test_a_healthy_web_app_raises_no_alarm(load):
    report = heapscope.json("report", dump(dotnet.web(*load)))
    assert report["suspects"] == []
    assert "not a managed leak" not in report["verdict"]


def test_a_leaking_web_app_is_explained_in_the_first_lines():
    taken = dump(dotnet.web("leak", 2000))
    (suspect,) = heapscope.json("report", taken)["suspects"]
    assert (suspect["shape"], suspect["root"], suspect["type"], suspect["count"]) == \
        ("collection", taken.answers["leak"], taken.answers["type"], taken.answers["count"])
    # The dictionary is shown as its entries, without its tables and nodes.
    assert [step["field"] for step in suspect["path"]] == ["[]", "Page", None]
    opening = " ".join(heapscope.text(taken).split("\n\n")[0].split())
    assert "Likely leak" in opening and "Tracking.Visits holds" in opening
    assert "Program.cs:" in opening


def test_a_service_is_blamed_rather_than_its_container_or_a_librarys_insides():
    taken = dump(dotnet.web("audit", 1000))
    suspects = heapscope.json("report", taken)["suspects"]
    assert {s["owner"] for s in suspects} == \
        {f"Web.Audit.{f}" for f in ("bodies", "table", "headers")}
