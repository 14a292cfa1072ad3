""".NET on arm64. test_dotnet_stacks.py compares its frames and stack roots with ClrMD's.

A dump costs 10 to 25 seconds under emulation, so `make test` has few.
"""

import signal

import pytest

from support import ROOT, arm64, dotnet, dump, hangs, heapscope, incidents, start, take, thrashing
from support.dumps import KINDS
from support.guest import DUMPS

pytestmark = pytest.mark.slow

CRASHES = "Corpus.Stacks.Crashes"
# Each request is dear, and these make few and need no native library.
LEAKS = ["rx-subscriptions", "activity-chain", "xml-assemblies", "linked-tokens", "cache-no-limit"]


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def numbers(histogram):
    return sorted((row["count"], row["bytes"]) for row in histogram)


def check_basics(core):
    live = heapscope.histogram(core, "--live")
    planted = heapscope.by_name(core.answers["names"])
    roots = heapscope.json("roots", core)
    retained = {(row["name"], row["retained"]) for row in roots["roots"]}

    assert {name: live.get(name) for name in planted} == planted
    assert not roots["warnings"]
    for root in (core.answers["roots"]["cache"], *core.answers["roots"]["thread_statics"]):
        assert (root["name"], root["retained"]) in retained


@pytest.mark.parametrize("runtime", ["8", soak("9"), soak("10"), soak("11")])
def test_a_server_heap_in_a_kernel_core_equals_clrmds(runtime):
    """With the largest pages that the guest has, and the C library's return addresses signed."""
    program = dotnet.scenario("basics", runtime=runtime, env=dotnet.SERVER)
    core = dump(arm64.port(program, arm64.SIGNING), "kernel")

    check_basics(core)
    # In a kernel core, ClrMD cannot name the program's types.
    assert numbers(heapscope.json("types", core)["types"]) == \
        numbers(dotnet.oracle("histogram", core))
    assert all(thread["stopped"] is None for thread in heapscope.json("stacks", core)["threads"])


@pytest.mark.parametrize("runtime", [soak("arm64-8"), "arm64-9", soak("arm64-10"), "arm64-11"])
def test_deadlocks(runtime):
    program = hangs.program(f"dotnet-{runtime.removeprefix('arm64-')}", "Ring,StaticInit,Reentry")
    document = heapscope.json("locks", dump(arm64.port(program), "kernel"))
    said = {case: hang["what"] for hang in document["hangs"] if hang["shape"] == "deadlock"
            for case in ("Ring", "StaticInit", "Reentry") if f"Hangs.{case}" in hang["what"]}

    assert "3 threads wait for each other" in said["Ring"] and "4 more threads" in said["Ring"]
    assert "static constructor of Hangs.StaticInit+Settings" in said["StaticInit"]
    assert "called by Hangs.Reentry.UpdateAsync" in said["Reentry"]


def died(runtime, how, by_runtime):
    """The kernel's core, or the dump that the runtime has createdump write."""
    def take_core(process, path):
        process.expect_core(path, lambda: process.send(how))

    def take_crash_dump(process, path):
        take_core(process, path)
        process.guest.fetch(DUMPS / f"crash.{process.pid}", path)

    kind = f"{how}-{by_runtime}"
    KINDS[kind] = take_crash_dump if by_runtime else take_core
    env = {"DOTNET_DbgEnableMiniDump": str(int(by_runtime)),
           "DOTNET_DbgMiniDumpName": f"{DUMPS}/crash.%p"}
    return dump(dotnet.scenario("crash", runtime=runtime, env=env), kind)


@pytest.mark.soak
@pytest.mark.parametrize("runtime, how, by_runtime, kind, culprit", [
    ("arm64-8", "null", False, "exception", "Length"),
    ("arm64-10", "null", True, "exception", "Length"),
    ("arm64-11", "unhandled", False, "exception", "Checkout"),
    ("arm64-8", "failfast", False, "fail-fast", "GiveUp"),
    ("arm64-10", "overflow", False, "stack-overflow", "Descend"),
    ("arm64-9", "access", False, "native-fault", "Poke"),
    ("arm64-10", "native", False, "native-fault", "Measure"),
])
def test_the_ways_to_die_are_told_apart(runtime, how, by_runtime, kind, culprit):
    core = died(runtime, how, by_runtime)
    crash = heapscope.json("info", core)["crash"]
    (thread,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == crash["tid"])

    assert crash["kind"] == kind
    assert f"{CRASHES}.{culprit}" in [frame["function"] for frame in thread["frames"]]
    if kind == "exception":
        frame = crash["exceptions"][0]["frames"][0]
        source = (ROOT / "corpus/dotnet/Corpus/Scenarios" / frame["file"]).read_text().splitlines()
        assert ("throw new Order" if how == "unhandled" else "int Length(") in \
            source[frame["line"] - 1]


@pytest.mark.soak
@pytest.mark.parametrize("runtime", ["arm64-8", "arm64-9"])
def test_a_com_wrapper_keeps_its_object_only_until_it_is_released(runtime):
    """Before .NET 10, a mutex lies before the list of an object's wrappers."""
    core = dump(dotnet.scenario("com-objects", runtime=runtime), "kernel")

    assert {name for name in heapscope.histogram(core, "--dead") if name in core.answers} == \
        {"Corpus.ComObjects+Released", "Corpus.ComObjects+ReleasedInBoth"}


@pytest.mark.soak
@pytest.mark.parametrize("scenario", [*LEAKS, "deadlock"])
def test_an_incident_has_the_verdict_that_it_has_on_x86_64(scenario):
    (incident,) = (each for each in incidents.ALL if each.name == f"dotnet/{scenario}")
    ours, theirs = (incidents.score(incident, incidents.dump(incident, version))
                    for version in ("arm64-10", "10"))

    def findings(report):
        return [(each["owner"], each["type"], each["confidence"], each["sites"])
                for each in report["suspects"]] + [each["shape"] for each in report["hangs"]]

    assert not ours.faults, ours.verdict
    assert findings(ours.report) == findings(theirs.report)


@pytest.mark.soak
def test_a_dump_amid_a_collection_names_the_leak(scratch):
    scores = []
    with start(arm64.port(thrashing.COLLECTORS["workstation"]("full", "10"))) as process:
        process.ask("start")
        while len(scores) < 10 and not any(score.moving for score in scores):
            process.send_signal(signal.SIGCONT)
            process.run("usleep", 300_000)
            process.send_signal(signal.SIGSTOP)
            scores.append(thrashing.score(take(process, scratch / "core")))

    assert [fault for score in scores for fault in score.faults] == []
    assert scores[-1].moving and scores[-1].named
