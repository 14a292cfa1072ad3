"""JVMs in the arm64 guest, against their own jcmd and planted answers."""

import re

import pytest

from support import arm64_java, dump, hangs, heapscope, incidents, java, settle, start
from support.arm64_java import BATCH, C1, C2, EXACT, FEW_METHODS, PLAIN, SIGNED, SIGNING, scenario
from support.dumps import KINDS
from support.java import LAST_CLEANED, PLAIN_FILLERS

pytestmark = pytest.mark.slow
soak = pytest.mark.soak

# The Cleaner's thread makes one each minute, which may fall between jcmd and the core.
WAKING = {"java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionNode"}


def _witnessed(process, path):
    """One jcmd asks for all, as it takes seconds to start. The core ends the process."""
    told = java.jcmd(process, "Thread.print -l\nGC.class_histogram\nGC.class_histogram -all")
    for suffix, text in zip((".threads", ".live", ".all"), told.split("#instances")):
        path.with_suffix(suffix).write_text(text)
    KINDS["kernel"](process, path)


KINDS["jcmd-kernel"] = _witnessed


def told(core, suffix):
    return core.path.with_suffix(suffix).read_text()


def jcmd_said(core, suffix):
    text = told(core, suffix)
    # JDK 11's jcmd adds an address to the name of a lambda's class.
    return java.histogram(re.sub(r"/0x\w+", "", text) if "VM (11." in told(core, ".threads")
                          else text)


def without(names, histogram):
    return {name: row for name, row in histogram.items() if name not in names}


def root_of(core, type_name):
    (path,) = heapscope.json("why", core, type_name)["paths"]
    return path["root"]


def java_frames(thread):
    """Those that have a source file, which lambdas' classes do not."""
    return [(frame["function"], frame["line"]) for frame in thread["frames"]
            if (frame["file"] or "").endswith(".java")]


SETUPS = {
    "17-C2": ("17", "G1", C2, PLAIN),
    "21-C1": ("21", "Parallel", C1, PLAIN),
    "25-signed": ("25", "G1", f"{C2} {SIGNED} -XX:+UseCompactObjectHeaders", SIGNING),
    "11-C2": ("11", "G1", C2, PLAIN),
    "17-wide": ("17", "Serial", f"{C1} -XX:-UseCompressedOops -XX:-UseCompressedClassPointers",
                PLAIN),
    "21-Z": ("21", "Z", f"{C2} -XX:ReservedCodeCacheSize=300m", PLAIN),
    "25-Shenandoah": ("25", "Shenandoah", f"{C1} -Xshare:off", PLAIN),
}
USUAL = ("17-C2", "21-C1")


@pytest.fixture(scope="module", params=[pytest.param(name, marks=() if name in USUAL else soak)
                                        for name in SETUPS])
def idle(request):
    jdk, collector, flags, machine = SETUPS[request.param]
    return dump(scenario("constants,stacks", "platform", jdk=jdk, collector=collector,
                         machine=machine, flags=f"{FEW_METHODS} {flags} -XX:MarkSweepDeadRatio=0"),
                "jcmd-kernel", prepare=settle)


def test_histograms_equal_jcmds(idle):
    runtime = heapscope.json("info", idle)["runtime"]
    unsure = PLAIN_FILLERS if runtime["version"].startswith(("11.", "17.")) else set()
    if runtime["collector"] in java.COLLECTORS:
        assert without(unsure | WAKING, heapscope.histogram(idle)) == \
            without(unsure | WAKING, jcmd_said(idle, ".all"))
    assert without(unsure | LAST_CLEANED, heapscope.histogram(idle, "--live")) == \
        without(unsure | LAST_CLEANED, jcmd_said(idle, ".live"))
    assert heapscope.json("verify", idle)["faults"] == []


def test_frames_equal_jstacks(idle):
    threads = {thread["tid"]: thread for thread in heapscope.json("stacks", idle)["threads"]}
    compared = 0
    for block in re.split(r'\n(?=")', told(idle, ".threads")):
        theirs = re.findall(r"\tat ([^(]+)\((?:\S+/)?(?:\w+\.java:(\d+)|Native Method)\)", block)
        if theirs:
            ours = java_frames(threads[int(re.search(r" nid=(\w+)", block)[1], 0)])
            assert ours == [(name, int(line) if line else None) for name, line in theirs]
            compared += 1
    assert compared >= 6
    assert [thread["stopped"] for thread in threads.values()] == [None] * len(threads)


def test_stack_roots_are_exact_and_named(idle):
    for variable, method in (("cart", "checkout"), ("basket", "shop")):
        root = root_of(idle, f"corpus.Stacks${variable.title()}")
        assert root["name"].startswith(f'local "{variable}" in corpus.Stacks.{method}() at Stacks.')
    (shopper,) = (t for t in heapscope.json("stacks", idle)["threads"] if t["name"] == "shopper")
    assert any(frame["inlined"] for frame in shopper["frames"]
               if frame["function"] == "corpus.Stacks.pay")
    assert root_of(idle, "corpus.Constants$Running")["name"] == \
        "constant in the compiled code of corpus.Constants.restAndUse()"


# Each method of Runners.java, and those that it calls. A stub or native code may come on top.
CALLS = {".race": {".lap"}, ".lap": {"$Copy.run", "$Clock.run", "$Climb.run", "$Stroll.run"},
         "$Climb.run": {".first"}, ".first": {".second"}, ".second": {".third"},
         "$Stroll.run": {".slow"}, ".slow": {".third"}}
RUNNERS = f"{BATCH} -XX:CompileCommand=compileonly,corpus.Runners*::* " \
    "-XX:CompileCommand=dontinline,corpus.Runners*::* -XX:-UseOnStackReplacement " \
    "-XX:CompileThresholdScaling=0.1 " \
    "-XX:CompileCommand=CompileThresholdScaling,corpus.Runners::slow,100000.0 " \
    "-XX:CompileCommand=CompileThresholdScaling,corpus.Runners::race,100000.0 " \
    "-XX:ThreadPriorityPolicy=1 -XX:JavaPriority1_To_OSPriority=19"


@pytest.mark.parametrize("jdk, flags", [("25", f"{C2} {SIGNED}"),
                                        pytest.param("17", C2, marks=soak),
                                        pytest.param("21", C1, marks=soak)])
def test_threads_stopped_at_any_instruction(jdk, flags):
    core = dump(scenario("runners", jdk=jdk, flags=f"{RUNNERS} {flags}", machine=EXACT), "kernel")
    runners = [t for t in heapscope.json("stacks", core)["threads"] if t["name"] == "runner"]
    assert len(runners) == core.answers["runners"]
    for thread in runners:
        names = [name for name, _ in reversed(java_frames(thread))]
        assert names[0] == "java.lang.Thread.run" and thread["stopped"] is None, thread
        own = [name.removeprefix("corpus.Runners")
               for name in names[names.index("corpus.Runners.race"):] if name.startswith("corpus.")]
        assert all(callee in CALLS.get(caller, ()) for caller, callee in zip(own, own[1:])), own
    assert len({thread["frames"][0]["address"] for thread in runners}) > len(runners) // 3
    assert heapscope.histogram(core, "--live")["corpus.Runners$Baton"][0] >= len(runners)


@pytest.mark.parametrize("jdk, flags", [("25", f"{C1} {SIGNED}"),
                                        pytest.param("21", C2, marks=soak)])
def test_virtual_threads(jdk, flags):
    core = dump(arm64_java.virtual_threads(jdk, flags), "kernel")
    parked = 2 * core.answers["parked"]
    paths = heapscope.json("why", core, "corpus.Stacks$Parked")["paths"]
    assert sum(path["count"] for path in paths) == parked + 1
    waiting = [row for row in heapscope.json("stacks", core, "--async")["async"]
               if "corpus.Stacks.rest" in [frame["function"] for frame in row["frames"]]]
    assert [(row["count"], row["frames"][-1]["function"]) for row in waiting] == \
        [(parked, "jdk.internal.vm.Continuation.enter")]
    tid = root_of(core, "corpus.Stacks$Spun")["tid"]
    (carrier,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == tid)
    names = [name for name, _ in java_frames(carrier)]
    assert (names[0], names[-1]) == \
        ("corpus.Stacks.turn", "java.util.concurrent.ForkJoinWorkerThread.run")
    assert "corpus.Stacks.turn" in heapscope.text("dis", core, carrier["frames"][0]["address"])


@soak
@pytest.mark.parametrize("jdk, collector", zip(java.JDKS, java.COLLECTORS))
def test_a_busy_heap_equals_jcmds(jdk, collector):
    """One thread makes int[] without rest, before jcmd counts and after."""
    core = dump(scenario("shop,churn", 20000, jdk=jdk, collector=collector), "jcmd-kernel")
    ours = heapscope.histogram(core, "--live", status=incidents.ANSWERED)
    unsure = PLAIN_FILLERS | LAST_CLEANED
    assert without(unsure, ours) == without(unsure, jcmd_said(core, ".live"))


@soak
def test_out_of_memory(scratch):
    program = scenario("shop", 0, jdk="21", machine=SIGNING,
                       flags=f"-Xms8m -Xmx8m -XX:+CrashOnOutOfMemoryError {C1} {SIGNED}")
    with start(program) as process:
        process.expect_core(scratch / "core", lambda: process.send("exhaust"))
    report = heapscope.json("report", scratch / "core")
    assert (report["crash"]["kind"], report["suspects"][0]["root"]) == \
        ("out-of-memory", "corpus.Shop.CUSTOMERS")
    (thread,) = (t for t in heapscope.json("stacks", scratch / "core")["threads"]
                 if t["tid"] == report["crash"]["tid"])
    assert "corpus.Shop.exhaust" in dict(java_frames(thread))


@soak
def test_locks():
    core = dump(arm64_java.port(hangs.program("jdk-25", "Ring,ClassInit,Virtual", 3200)), "kernel")
    found = heapscope.json("locks", core)["hangs"]
    assert [hang["shape"] for hang in found] == ["deadlock"] * 3
    for words in ("hangs.Ring.", "initializer of class hangs.ClassInit$Codec",
                  "monitor lock hangs.Virtual.session"):
        assert any(words in hang["what"] for hang in found), words


@soak
@pytest.mark.parametrize("name, jdk", [
    ("key-without-equals", "17"), ("checkout-flow", "17"), ("push-gateway", "21"),
    ("page-layouts", "25"), ("sheet-exports", "25"), ("monitor-deadlock", "21")])
def test_incident(name, jdk):
    (incident,) = (each for each in incidents.ALL if each.name == f"java/{name}")
    program = incidents.program(incident, jdk)
    program.argv.insert(1, C1)
    score = incidents.score(incident, dump(arm64_java.port(program), "kernel"))
    assert not score.faults, f"{score.verdict}\nExpected: {incident.truth}"
    assert score.judgement == incidents.score(incident, incidents.dump(incident, jdk)).judgement
