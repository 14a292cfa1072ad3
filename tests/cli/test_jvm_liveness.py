"""What only compiled code keeps alive, and the fillers of JDK 17, which look like garbage."""

import pytest

from support import dump, heapscope, java, start, thrashing
from support.heapscope import COMPLETE, PARTIAL

RUNNING, IDLE = "corpus.Constants$Running", "corpus.Constants$Idle"
C1, C2 = "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"
BATCH = ("-Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=compileonly,corpus.Constants::*se "
         "-XX:CompileCommand=dontinline,corpus.Constants::*")


@pytest.mark.parametrize("jdk, thread, flags", [
    ("17", "platform", C1), ("17", "platform", C2), ("21", "virtual", C2),
    ("25", "platform", C2), ("25", "platform", f"{C2} -XX:-UseCompressedOops"),
    ("25", "platform", f"{C1} -XX:-ClassUnloading")])
def test_constants_of_compiled_code(jdk, thread, flags):
    core = dump(java.scenario("constants", thread, jdk=jdk, flags=f"{BATCH} {flags}"), "jcmd")
    theirs = {RUNNING, IDLE} & set(java.histogram(core.path.with_suffix(".live").read_text()))
    assert theirs == ({RUNNING, IDLE} if "ClassUnloading" in flags else {RUNNING})
    assert {RUNNING, IDLE} & set(heapscope.histogram(core, "--live")) == theirs
    (path,) = heapscope.json("why", core, RUNNING)["paths"]
    assert path["root"]["name"] == "constant in the compiled code of corpus.Constants.restAndUse()"


def dead_ints(core, spaces):
    return [row["bytes"] for row in heapscope.json("objects", core, "int[]", "--dead")["objects"]
            if row["generation"] in spaces]


@pytest.mark.parametrize("collector", ["G1", "Parallel"])
def test_fillers_among_survivors_are_free_space(collector):
    core = java.core(java.scenario("arrays", jdk="17", collector=collector, flags=(
        "-Xmn32m -XX:SurvivorRatio=3 -XX:InitialSurvivorRatio=5 -XX:ParallelGCThreads=2")))
    assert dead_ints(core, ("survivor", "S0", "S1")) == \
        [core.answers["short_bytes"]] * (core.answers["short"] // 2)
    assert heapscope.json("verify", core)["sound"]


def test_the_filled_ends_of_eden_regions_are_free_space():
    core = java.core(java.scenario("arrays", jdk="17", flags="-Xmn32m -XX:-UseTLAB"))
    assert [size for size in dead_ints(core, ("eden",)) if size > 1000] == \
        [core.answers["long_bytes"]] * core.answers["long"]


@pytest.mark.parametrize("jdk", ["17", "21"])
def test_the_report_says_when_garbage_may_be_fillers(jdk):
    core = java.core(java.scenario("arrays", jdk=jdk, flags="-Xmn32m -XX:-UseTLAB"))
    (garbage,) = (row for row in heapscope.json("report", core, "--min-suspect", "1M")["not_leaks"]
                  if row["shape"] == "garbage")
    assert ("TLAB" in garbage["what"]) == (jdk == "17")


@pytest.mark.parametrize("jdk, collector, count", [
    ("21", "Z", 80),
    *(pytest.param(jdk, collector, 400, marks=pytest.mark.soak)
      for jdk in ("21", "25") for collector in ("G1", "Z"))])
def test_a_virtual_thread_holds_its_locals_while_it_yields(jdk, collector, count):
    found = []
    with start(java.scenario("yielding", jdk=jdk, collector=collector)) as process:
        for _ in range(count):
            thrashing.stop_anywhere(process, 0.01)
            live = heapscope.json("types", "-p", process.pid, "--live", status=(COMPLETE, PARTIAL))
            if live["complete"]:
                found.append(heapscope.by_name(live["types"])["corpus.Restless$Ticket"][0])
    assert len(found) > count // 2 and set(found) == {process.answers["Ticket"]}
