"""Shenandoah and ZGC, at rest and while they move objects."""

import time

import pytest

from support import Dump, arm64_java, dump, heapscope, java, start, take, thrashing
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL

pytestmark = pytest.mark.slow

EAGER = java.EAGER_SHENANDOAH
EAGER_Z = "-XX:ZFragmentationLimit=0 -XX:ZYoungCompactionLimit=0"
IN_PLACE = f"{EAGER_Z} -XX:+ZStressRelocateInPlace"
COMPACT = "-XX:+UseCompactObjectHeaders"
# jcmd 17 follows the JVM's weak handles too, as from the monitor of a thread that was joined.
WEAKLY_HELD = {"java.lang.Thread", "java.lang.Object"}


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


@pytest.fixture(scope="module", ids=" ".join, params=[
    ("17", "Shenandoah", ""), ("25", "Shenandoah", java.GENERATIONAL_SHENANDOAH),
    ("21", "Z", ""), ("25", "Z", ""),
    soak(("21", "Shenandoah", "-XX:-UseCompressedOops")), soak(("25", "Shenandoah", COMPACT)),
    soak(("25", "Z", COMPACT))])
def idle(request):
    jdk, collector, flags = request.param
    return dump(java.scenario("basics,stacks,collect,collect", jdk=jdk, collector=collector,
                              flags=flags), "histogram")


def test_live_histogram_equals_jcmds(idle):
    ours = heapscope.histogram(idle, "--live")
    theirs = java.histogram(idle.path.with_suffix(".live").read_text())
    on_17 = heapscope.json("info", idle)["runtime"]["version"].startswith("17.")
    assert {name: (ours.get(name), theirs.get(name))
            for name in {*ours, *theirs} - java.LAST_CLEANED - (WEAKLY_HELD if on_17 else set())
            if ours.get(name) != theirs.get(name)} == {}
    assert heapscope.json("verify", idle)["sound"]


def test_roots_strings_and_large_objects(idle):
    for variable in ("cart", "basket"):
        (path,) = heapscope.json("why", idle, f"corpus.Stacks${variable.title()}")["paths"]
        assert path["root"]["name"].startswith(f'local "{variable}" in corpus.Stacks.')
    (planted,) = [row for row in heapscope.json("strings", idle)["duplicates"]
                  if row["value"].startswith("planted")]
    assert (planted["count"], planted["interned"]) == (idle.answers["copies"] + 1, True)
    loh = heapscope.json("loh", idle)
    assert loh["objects"] == 2 and 0 < loh["used"] - 2 * idle.answers["large"] <= 2 * 24


def planted_in(core):
    answers = core.answers
    return {f"corpus.Restless${name}": answers[name] for name in ("Token", "Ticket", "Tile", "Rung")
            if answers[name]} | {answers["type"]: answers["count"]}


def check_busy(core):
    """Returns whether the answer was complete, as it must be outside a pause of Shenandoah."""
    score = thrashing.score(core)
    assert score.faults == []
    if score.moving:
        return False
    assert score.exact and score.report["complete"], score.report["warnings"]
    planted = planted_in(core)
    for options in ([], ["--live"]):
        found = heapscope.histogram(core, *options)
        assert {name: found.get(name, (0, 0))[0] for name in planted} == planted
    assert heapscope.json("verify", core, status=(COMPLETE, PARTIAL))["faults"] == []
    return True


@pytest.mark.parametrize("jdk, collector, mode, flags, count", [
    ("21", "Shenandoah", "young", EAGER, 4), ("25", "Z", "full", IN_PLACE, 4),
    soak("17", "Shenandoah", "young", EAGER, 15),
    soak("25", "Shenandoah", "young", f"{EAGER} {COMPACT} -XX:-UseCompressedOops", 15),
    soak("25", "Shenandoah", "full", java.GENERATIONAL_SHENANDOAH, 15),
    soak("21", "Z", "full", IN_PLACE, 15), soak("21", "Z", "young", EAGER_Z, 15),
    soak("25", "Z", "full", f"{EAGER_Z} {COMPACT}", 15)])
def test_each_object_is_there_once_while_they_move(jdk, collector, mode, flags, count, scratch):
    complete = []
    with start(thrashing.restless(jdk, collector, mode, flags)) as process:
        for turn in range(count):
            (thrashing.stop_in_relocation if turn % 4 else thrashing.stop_anywhere)(process)
            core = take(process, scratch / "core", "snapshot")
            complete.append(check_busy(core))
            core.path.unlink()
    assert all(complete) if collector == "Z" else any(complete)


@pytest.mark.soak
@pytest.mark.parametrize("jdk, collector, mode, flags", [
    ("25", "Z", "full", EAGER_Z), ("21", "Shenandoah", "young", EAGER)])
def test_objects_that_move_on_arm64(jdk, collector, mode, flags, scratch):
    """ZGC's colours differ there. The guest's own shell is quick enough to catch a relocation."""
    program = thrashing.restless(jdk, collector, mode, f"{flags} {arm64_java.C1}")
    with start(arm64_java.port(program)) as process:
        process.expect_core(scratch / "core", lambda: process.guest.shell(
            f"until kill -STOP {process.pid} && tail -n 1 {process.folder}/gc.log | "
            f"grep -qE '{thrashing.BEFORE_RELOCATION}'; do kill -CONT {process.pid} || exit; "
            f"usleep 20000; done; kill -SYS {process.pid}; kill -CONT {process.pid}"))
    assert check_busy(Dump(scratch / "core", process.answers, process.pid)) or collector != "Z"


@pytest.mark.parametrize("jdk, collector", [("21", "Z"), soak("25", "Z"), soak("25", "Shenandoah")])
def test_a_live_process_and_its_core(jdk, collector, scratch):
    with start(thrashing.restless(jdk, collector, "young")) as process:
        time.sleep(0.5)
        attached = heapscope.histogram("-p", process.pid, "--live")
        core = take(process, scratch / "core", "kernel")
    assert {name: attached[name][0] for name in planted_in(core)} == planted_in(core)
    check_busy(core)


@pytest.mark.soak
@pytest.mark.parametrize("jdk", ["17", "25"])
def test_a_full_compaction_of_shenandoah_is_partial(jdk, scratch):
    program = java.scenario("thrashing", "full", jdk=jdk, collector="Shenandoah",
                            flags="-XX:-ExplicitGCInvokesConcurrent")
    with start(program) as process:
        scores = [thrashing.score(core)
                  for core in thrashing.dumps_of(process, 12, scratch / "core")]
    assert [score.faults for score in scores if score.faults] == []
    assert any(score.moving and score.named for score in scores)


@pytest.mark.parametrize("jdk, flags, name", [
    ("21", "-XX:+UseZGC", "the non-generational ZGC collector"),
    ("25", "-XX:+UseEpsilonGC", "the Epsilon collector"),
    ("11", "-XX:+UseConcMarkSweepGC", "the CMS collector"),
    soak("17", "-XX:+UseZGC", "the ZGC collector of JDK 17"),
    soak("11", "-XX:+UseZGC", "the ZGC collector of JDK 11")])
def test_other_collectors_are_refused_by_name(jdk, flags, name, scratch):
    program = java.scenario("shop", 20000, jdk=jdk,
                            flags=f"-XX:+UnlockExperimentalVMOptions -XX:-UseG1GC {flags}")
    with start(program) as process:
        message = heapscope.run("types", "-p", process.pid, status=NO_ANSWER).stderr
        assert name in message and "GC.heap_dump" in message
        java.jcmd(process, "GC.heap_dump", scratch / "heap.hprof")
    assert heapscope.histogram(scratch / "heap.hprof")["corpus.Shop$Order"][0] == \
        process.answers["orders"]
