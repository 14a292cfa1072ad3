"""Why a .NET process died, from the dump that the runtime wrote as it did."""

import functools
import resource
import shutil

import pytest

from support import Dump, dotnet, heapscope, start
from support.project import ROOT, TIMEOUT

CRASHES = "Corpus.Stacks.Crashes"
DUMP_ON_CRASH = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": "crash.core",
                 "DOTNET_GCHeapHardLimit": "0x2000000"}


@pytest.fixture(scope="module", params=dotnet.MICROSOFT + [
    pytest.param(runtime, marks=pytest.mark.soak) for runtime in dotnet.CONDA])
def died(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashes")

    @functools.cache
    def of(how, tries_left=20):
        with start(dotnet.scenario("crash", runtime=request.param, env=DUMP_ON_CRASH)) as process:
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
            process.send(how)
            process.child.wait(TIMEOUT)
            # The createdump of .NET 8 gives up if a thread ends while it attaches to the others.
            if tries_left and "No such process" in process.errors():
                return of(how, tries_left - 1)
            shutil.move(process.folder / "crash.core", folder / how)
            return Dump(folder / how, process.answers, process.pid)

    yield of
    for core in folder.iterdir():
        core.unlink()


def crash(core, *options):
    return heapscope.json("info", core, *options)["crash"]


def thrown(report):
    return [(each["type"], each["frames"][0]["function"]) for each in report["exceptions"]]


def crashed_frames(core):
    tid = crash(core)["tid"]
    (thread,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == tid)
    return [frame["function"] for frame in thread["frames"]]


@pytest.mark.parametrize("how, kind, culprit", [
    ("unhandled", "exception", "Checkout"),
    ("null", "exception", "Length"),
    ("memory", "out-of-memory", "Hoard"),
    ("overflow", "stack-overflow", "Descend"),
    ("failfast", "fail-fast", "GiveUp"),
    ("native", "native-fault", "Measure"),
    ("access", "native-fault", "Poke"),
    ("abort", "signal", "AbortInHandler"),
])
def test_the_ways_to_die_are_told_apart(died, how, kind, culprit):
    assert crash(died(how))["kind"] == kind
    assert f"{CRASHES}.{culprit}" in crashed_frames(died(how))


def test_inner_exceptions_come_with_their_stacks(died):
    assert thrown(crash(died("unhandled"))) == [
        (f"{CRASHES}+OrderException", f"{CRASHES}.Checkout"),
        ("System.TimeoutException", f"{CRASHES}.Charge"),
    ]


@pytest.mark.parametrize("how, statement", [("unhandled", "throw new OrderException"),
                                            ("null", "static int Length(")])
def test_an_exception_has_the_line_that_threw_it(died, how, statement):
    frame = crash(died(how))["exceptions"][0]["frames"][0]
    source = (ROOT / "corpus/dotnet/Corpus/Scenarios" / frame["file"]).read_text().splitlines()

    assert statement in source[frame["line"] - 1]


def test_every_part_of_an_aggregate_is_shown(died):
    outer, *inner = thrown(crash(died("aggregate")))

    assert outer[0] == "System.AggregateException"
    assert inner == [("System.TimeoutException", f"{CRASHES}.Charge"),
                     ("System.NullReferenceException", f"{CRASHES}.Length")]


@pytest.mark.parametrize("how", ["unhandled", "failfast"])
@pytest.mark.parametrize("command", ["info", "report"])
def test_messages_are_shown_only_when_asked_for(died, how, command):
    secret = died(how).answers["secret"]

    for form in ([], ["--json"]):
        assert secret not in heapscope.text(command, died(how), *form)
        assert secret in heapscope.text(command, died(how), "--values", *form)


def test_an_abort_in_a_handler_is_not_blamed_on_the_handled_exception(died):
    report = crash(died("abort"))

    assert (report["signal"], report["exceptions"]) == ("SIGABRT", [])


def test_what_filled_the_memory_is_live(died):
    _, size = heapscope.histogram(died("memory"), "--live")["System.Byte[]"]

    assert size > 16 << 20


def test_a_list_in_a_register_is_blamed_on_its_method(died):
    report = heapscope.json("report", died("registers"))

    assert [suspect["root"] for suspect in report["suspects"]] == [
        f"stack of {CRASHES}.HoardInRegisters"]


def test_running_out_of_memory_in_a_task_is_no_harmless_garbage(died):
    report = heapscope.json("report", died("task"))

    assert report["crash"]["kind"] == "out-of-memory"
    assert "ran out of memory" in report["verdict"]
    # A collection may have come between the exception and the dump.
    if report["memory"]["garbage"] > 16 << 20:
        assert [row["shape"] for row in report["not_leaks"]] == ["unwound"]
        assert "System.Byte[]" in report["verdict"]


def test_a_finalizer_that_throws_is_not_called_blocked(died):
    report = heapscope.json("report", died("finalizer"))

    assert (report["finalizers"]["blocked"], report["suspects"]) == (None, [])


def test_failing_fast_shows_the_exception_that_was_given(died):
    report = crash(died("cause"))

    assert report["kind"] == "fail-fast"
    assert thrown(report) == [("System.TimeoutException", f"{CRASHES}.Charge")]


@pytest.mark.parametrize("how, method", [("unhandled", "Checkout"), ("failfast", "GiveUp")])
def test_dis_opens_at_the_programs_method(died, how, method):
    listing = heapscope.json("dis", died(how))

    assert (listing["function"], listing["tid"]) == (f"{CRASHES}.{method}", crash(died(how))["tid"])
