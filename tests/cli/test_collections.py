"""Dumps taken during a collection: the old leak is named, and nothing false is said."""

import itertools
import re

import pytest

from support import dotnet, heapscope, java, start, thrashing
from support.dumps import expect_core
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL

MOST_DUMPS = 60


@pytest.mark.parametrize("collector, mode, version", [
    ("tenure", "young", ""),
    ("tenure", "full", ""),
    ("large-objects", "full", "10"),
    ("G1", "young", "17"),
    ("Parallel", "full", "21"),
    pytest.param("server", "young", "9", marks=pytest.mark.soak),
    pytest.param("segments", "full", "8", marks=pytest.mark.soak),
    pytest.param("G1", "young", "11", marks=pytest.mark.soak),
    pytest.param("G1", "full", "11", marks=pytest.mark.soak),
    pytest.param("Parallel", "full", "11", marks=pytest.mark.soak),
    pytest.param("Serial", "full", "11", marks=pytest.mark.soak),
    pytest.param("compact-headers", "full", "25", marks=pytest.mark.soak),
])
def test_the_leak_is_named_during_a_collection(collector, mode, version, scratch):
    cores = thrashing.dumps(collector, mode, MOST_DUMPS, scratch / "core", version)
    for core in filter(thrashing.is_moving, cores):
        score = thrashing.score(core)
        assert score.faults == []
        if score.named:
            break
    else:
        pytest.fail("no dump during a collection named the leak")
    assert "during a collection" in score.report["verdict"]
    assert any(re.match("objects may have been moving in .* left out", warning)
               for warning in score.report["warnings"])
    paths = heapscope.json("why", core, core.answers["type"], status=PARTIAL)["paths"]
    assert paths[0]["root"]["name"] == core.answers["owner"]
    dead = heapscope.run("types", core, "--dead", status=PARTIAL)
    assert "garbage cannot be identified, because" in dead.stderr
    native = heapscope.json("native", core, status=PARTIAL)
    assert native["malloc"]["unreachable"] is None
    assert "objects were moving" in " ".join(native["warnings"])
    for command in ("top", "owners", "roots", "stacks", "verify", "report"):
        heapscope.run(command, core, "--native", status=PARTIAL)


def test_a_plan_that_cannot_be_read_gives_no_verdict(scratch):
    """Without the counters, nothing tells a JVM's full collection from a young one."""
    program = java.scenario("thrashing", "full", collector="Serial", flags="-XX:-UsePerfData")
    with start(program) as process:
        for core in thrashing.dumps_of(process, MOST_DUMPS, scratch / "core"):
            score = thrashing.score(core)
            assert score.faults == []
            if score.report["suspects"] is None:
                break
    assert score.report["verdict"].startswith("No verdict")
    heapscope.run("report", scratch / "core", "-o", scratch / "saved.json", status=PARTIAL)
    refused = heapscope.run("diff", scratch / "saved.json", scratch / "core", status=NO_ANSWER)
    assert re.search("withheld: .*collection", refused.stderr)


@pytest.mark.soak
@pytest.mark.parametrize("env", [dotnet.WORKSTATION, dotnet.SERVER], ids=["workstation", "server"])
def test_a_crash_while_other_threads_allocate(env, scratch):
    program = dotnet.scenario("thrashing", "exhaust", env=thrashing.DOTNET | env | {
        "DOTNET_GCHeapHardLimit": "0x4000000"})
    for _ in range(5):
        with start(program) as process:
            expect_core(process, scratch / "core", lambda: process.send("start"))
        report = heapscope.json("report", scratch / "core", status=(COMPLETE, PARTIAL))
        assert [s["root"] for s in report["suspects"]] == [process.answers["owner"]]


@pytest.mark.soak
@pytest.mark.parametrize("collector", ["workstation", "server", "G1", "Parallel", "Serial",
                                       "tenure"])
def test_a_hundred_dumps(collector, scratch):
    scores = [thrashing.score(core) for mode in thrashing.MODES
              for core in thrashing.dumps(collector, mode, 50, scratch / "core")]

    print(f"{collector}: of {len(scores)}, {sum(s.moving for s in scores)} during a collection, "
          f"{sum(s.named for s in scores)} named, {sum(s.exact for s in scores)} exact")
    assert list(itertools.chain(*(score.faults for score in scores))) == []
    assert sum(score.named for score in scores) >= 90


def test_a_process_that_is_stopped_in_a_collection_is_not_waited_for():
    """Waiting would take 10 s for each of four copies."""
    with start(thrashing.COLLECTORS["tenure"]("young", "")) as process:
        for _ in range(MOST_DUMPS):
            thrashing.stop_anywhere(process)
            done = heapscope.run("types", "-p", process.pid, status=(COMPLETE, PARTIAL), timeout=30)
            if "a collection was moving objects" in done.stderr:
                return
    pytest.fail("the program was never stopped in a collection")
