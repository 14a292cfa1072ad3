"""`locks`, and the hangs in a report, on programs that are known to hang or to be healthy."""

import re
import time

import pytest

from support import (ROOT, dotnet, dump, hangs, heapscope, java, native, settle, start, take,
                     tenure, thrashing)
from support.project import output

DOTNET_THREADS = "Ring,Orphan,Sleeper,Reader,LockThenWait,StaticInit,Lazies"
DOTNET_TASKS = ("LostPermit,Reentry,TwoGates,Context,Exclusive,DeadConsumer,FullChannel,NeverReady,"
                "Undisposed,HandMade,Forgotten")
JAVA = ("Ring,Orphan,Forgotten,Upgrade,Sleeper,Reader,ClassInit,Nested,Chained,LockThenWait,Forked,"
        "Loop,DeadConsumer,NeverReady,LostPermit,TwoConnections,Unreturned,OwnPool")
JAVA_MORE = "OnTomcat,OnJetty,Scheduled,ParallelInit,Computing,LatchUnderLock,Pinned"
HEALTHY = "Contended,Throttled,Idle"
# Long enough for the waits to count as lasting.
LASTING = 3200

# Each case: the shape of its hang, and words that the hang has.
BOTH = {
    "Ring": ("deadlock", "3 threads wait for each other", "4 more threads"),
    "Orphan": ("abandoned-lock", "2 threads in", "thread has ended"),
    "Sleeper": ("slow-holder", "5 threads in", "sleeps in Thread.", "for at least 9 min"),
    "Reader": ("slow-holder", "5 threads in", "waits for I/O in Socket"),
    "LockThenWait": ("deadlock", "That is run by"),
    "Forgotten": ("abandoned-lock", "went back to its pool"),
    "LostPermit": ("semaphore", "never released"),
    "DeadConsumer": ("full-queue", "3 threads in", "which is not running", "writer has "),
}
ON_DOTNET = BOTH | {
    "StaticInit": ("deadlock", "static constructor of Hangs.StaticInit+Settings", "Thread.Join"),
    "Lazies": ("deadlock", "Lazy<Int32> Hangs.Lazies._left", "Lazies.MakeRight"),
    "Reentry": ("deadlock", "called by Hangs.Reentry.UpdateAsync", "waits for it again"),
    "TwoGates": ("deadlock", "TwoGates._users", "TwoGates._groups", "2 async calls"),
    "Context": ("deadlock", "Context.Click", "Task.Result", "needs that thread to resume"),
    "Exclusive": ("deadlock", "Exclusive._serial", "queued on the same pool"),
    "FullChannel": ("full-queue", "17 async calls", "failed with System.IO.InvalidDataException"),
    "Undisposed": ("exhausted-pool", "10 async calls", "All 2 of its connections"),
    "Looping": ("deadlock", "Parallel.For", "run by Hangs.Looping.Add"),
    "Finalizing": ("deadlock", "GC.WaitForPendingFinalizers", "Handle.Finalize"),
    "HandMade": ("deadlock", "AsyncMutex Hangs.HandMade._mutex", "HandMade.SaveAsync"),
}
ON_JAVA = BOTH | {
    "Upgrade": ("deadlock", "read lock of the ReentrantReadWriteLock hangs.Upgrade.index"),
    "ClassInit": ("deadlock", "initializer of class hangs.ClassInit$Codec"),
    "Nested": ("deadlock", "all 3 threads of the ThreadPoolExecutor hangs.Nested.workers"),
    "Chained": ("deadlock", "hangs.Chained.serial", "CompletableFuture.join"),
    "Forked": ("no-signal", "hangs.Forked.parts", "ForkJoinPool hangs.Forked.pool", "8 tasks"),
    "Loop": ("blocked-loop", "NioEventLoop hangs.Loop.group", "Loop.handle", "1 task "),
    "TwoConnections": ("deadlock", "HikariPool.getConnection for another"),
    "Unreturned": ("exhausted-pool", "5 threads", "All 2 of its objects", "they leaked"),
    "OwnPool": ("exhausted-pool", "4 threads", "called by hangs.OwnPool.export"),
    "OnTomcat": ("starvation", "all 4 threads", "OnTomcat.pool", "6 tasks", "OnTomcat.fetch"),
    "OnJetty": ("starvation", "all 4 threads", "OnJetty.pool", "6 tasks", "OnJetty.fetch"),
    "Scheduled": ("starvation", "Scheduled.timer", "1 task "),
    "ParallelInit": ("deadlock", "initializer of class hangs.ParallelInit$Table", "ForkJoinTask"),
    "Computing": ("deadlock", "ConcurrentHashMap hangs.Computing.users"),
    "LatchUnderLock": ("deadlock", "should signal the CountDownLatch"),
    "Pinned": ("no-signal", "virtual thread scheduler", "6 tasks"),
    "Virtual": ("deadlock", "monitor lock hangs.Virtual.session", "hangs.Virtual.journal"),
}


def on(usual, *others):
    return [*usual, *(pytest.param(other, marks=pytest.mark.soak) for other in others)]


def about(findings, case):
    [found] = [hang for hang in findings if re.search(rf"angs\.{case}\b", hang["what"])]
    return found


def check_cases(document, cases, expected):
    """The one case that a single dump cannot settle is among the stalls."""
    names = [case for case in cases.split(",") if case != "NeverReady"]
    for case in names:
        hang = about(document["hangs"], case)
        shape, *words = expected[case]
        assert hang["shape"] == shape, hang
        assert all(word in hang["what"] for word in words), hang
    assert len(document["hangs"]) == len(names)
    if "NeverReady" in cases:
        assert "onnected (Stuck." in about(document["stalls"], "NeverReady")["what"]


def check_ring(document, ids):
    """The cycle has the planted threads in their order, and the lines on which they wait."""
    ring = about(document["hangs"], "Ring")
    order = [ids[name] for name in ("reserve", "order", "reprice")]
    assert ring["threads"] in [order[i:] + order[:i] for i in range(3)]
    assert sorted(ring["victims"]) == sorted(ids[f"count-{i}"] for i in range(4))
    [cycle] = [each for each in document["deadlocks"] if each["threads"] == ring["threads"]]
    locks = {lock["address"]: lock for lock in document["locks"] if lock["owner"]}
    assert [locks[address]["owner"] for address in cycle["locks"]] == cycle["threads"]
    assert {re.split(r"\._?", locks[address]["name"])[-1] for address in cycle["locks"]} == \
        {"stock", "orders", "prices"}
    waiting = [site for site in ring["sites"] if site["method"].lower().endswith(".order")]
    source = next((ROOT / "corpus/hangs").rglob(waiting[0]["file"])).read_text().splitlines()
    assert "readlock" in source[waiting[0]["line"] - 1].lower()


def threads_dump(runtime):
    return dump(hangs.program(f"dotnet-{runtime}", DOTNET_THREADS, LASTING))


@pytest.mark.parametrize("runtime", on(["8", "10", "11"], "9"))
def test_dotnet_threads(runtime):
    core = threads_dump(runtime)
    document = heapscope.json("locks", core)
    check_cases(document, DOTNET_THREADS, ON_DOTNET)
    check_ring(document, core.answers)


@pytest.mark.parametrize("runtime", on(["10", "11"], "8", "9"))
def test_dotnet_tasks(runtime):
    core = dump(hangs.program(f"dotnet-{runtime}", DOTNET_TASKS, 1500))
    check_cases(heapscope.json("locks", core), DOTNET_TASKS, ON_DOTNET)


@pytest.mark.parametrize("runtime", on(["10"], "8", "9", "11"))
def test_a_starved_thread_pool(runtime):
    document = heapscope.json("locks", dump(hangs.program(f"dotnet-{runtime}", "Starved", 1500)))
    [hang], [pool] = document["hangs"], document["pools"]
    assert hang["shape"] == "starvation" and "Starved.Handle" in hang["what"]
    assert len(hang["threads"]) == pool["threads"] == pool["max"] and pool["idle"] == 0
    assert 0 <= pool["queued"] - (500 - pool["threads"]) <= 2 * pool["threads"]


def test_a_hang_leads_the_report():
    core = threads_dump("10")
    opening = heapscope.text("report", core).partition("\n\n")[0]
    assert opening.startswith("Deadlock: 3 threads wait for each other.")
    assert "Fix: Take these locks in the same order" in opening
    assert len(" ".join(opening.split())) <= 900
    report = heapscope.json("report", core)
    assert report["hangs"] == heapscope.json("locks", core)["hangs"]
    assert "count-0" not in heapscope.text("report", core), "a thread's name needs --values"


@pytest.mark.slow
@pytest.mark.parametrize("runtime", on(["10"], "8", "9"))
def test_monitors_equal_syncblk(runtime):
    """syncblk has a row for each inflated monitor; its count is 1 for the owner and 2 a waiter."""
    core = threads_dump(runtime)
    text = output(*dotnet.sos_command(core, "syncblk"), env=dotnet.sos_environment())
    rows = re.findall(r"^ *\d+ \w{16} +(\d+) +\d+ \w{16} +(\w+) +\d+ +(\w{16}) ", text, re.M)
    theirs = {int(address, 16): (int(owner, 16), int(count) // 2) for count, owner, address in rows}
    ours = {int(lock["address"], 16): (lock["owner"], len(lock["waiters"]))
            for lock in heapscope.json("locks", core)["locks"]
            if lock["kind"] == "monitor" and lock["owner"]}
    assert len(theirs) >= 6
    assert {address: ours.get(address) for address in theirs} == theirs
    assert {address for address, (_, waiters) in ours.items() if waiters} <= theirs.keys()


def jstack_locks(text):
    """{address: (owner, waiters)}, of the monitors and exclusive locks that jstack -l shows."""
    owners, waiters = {}, {}
    for block in re.split(r'\n(?=")', text.partition("Found one Java-level")[0]):
        # Of a compiled Object.wait(), jstack cannot say which monitor it has given up.
        if not (nid := re.search(r" nid=(\w+)", block)) or "<no object reference" in block:
            continue
        tid = int(nid[1], 0)
        released = re.findall(r"- waiting on <(0x\w+)>", block)
        for address in re.findall(r"- (?:locked )?<(0x\w+)> \(a (?!\S+\$Worker)", block):
            if address not in released:
                owners[int(address, 16)] = tid
        for address in re.findall(r"- (?:waiting to lock|parking to wait for ) <(0x\w+)>", block):
            waiters.setdefault(int(address, 16), set()).add(tid)
    return {address: (owner, waiters.get(address, set())) for address, owner in owners.items()}


LEGACY, LIGHTWEIGHT = ("-XX:+UnlockExperimentalVMOptions -XX:LockingMode=" + n for n in "12")
Z, SHENANDOAH = (f"-XX:-UseSerialGC -XX:+Use{name}GC" for name in ("Z", "Shenandoah"))
JVMS = [("11", ""), ("17", ""), ("21", ""), ("25", ""),
        *(pytest.param(*jvm, marks=pytest.mark.soak) for jvm in [
            ("21", LIGHTWEIGHT), ("25", LEGACY), ("25", "-XX:+UseCompactObjectHeaders"),
            ("21", "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=0"),
            ("25", Z), ("21", SHENANDOAH), ("25", "-Xcomp -XX:TieredStopAtLevel=1")])]


@pytest.mark.parametrize("jdk, flags", JVMS)
def test_java(jdk, flags, scratch):
    cases = JAVA + ",Virtual" * (int(jdk) >= 21)
    with start(hangs.program(f"jdk-{jdk}", cases, LASTING, flags)) as process:
        core = take(process, scratch / "core", "snapshot")
        theirs = jstack_locks(java.jcmd(process, "Thread.print", "-l"))
        java.jcmd(process, "GC.heap_dump", scratch / "heap.hprof")
    document = heapscope.json("locks", core)
    check_cases(document, cases, ON_JAVA)
    check_ring(document, core.answers)

    # jstack does not look into virtual threads.
    ours = {int(lock["address"], 16): (lock["owner"], set(lock["waiters"]))
            for lock in document["locks"] if lock["kind"] in ("monitor", "lock") and lock["owner"]
            and "Virtual" not in (lock["name"] or "")}
    assert len(ours) >= 8
    assert {address: theirs.get(address) for address in ours} == ours
    assert len(theirs) - len(ours) <= (jdk == "21")

    # An hprof file has the owners of java.util.concurrent's locks, and none of monitors.
    document = heapscope.json("locks", scratch / "heap.hprof")
    for case in ("Orphan", "Upgrade", "Nested", "TwoConnections"):
        assert about(document["hangs"], case)["shape"] == ON_JAVA[case][0]
    assert "does not say who holds it" in about(document["stalls"], "Sleeper")["what"]


@pytest.mark.slow
def test_rarer_hangs_on_the_jvm():
    """Loading and Spinning may be slow rather than stuck."""
    core = dump(hangs.program("jdk-21", JAVA_MORE + ",Loading,Spinning", LASTING), "snapshot")
    document = heapscope.json("locks", core)
    assert "Loading.download" in about(document["stalls"], "Loading")["what"]
    assert "which is running" in about(document["stalls"], "Spinning")["what"]
    check_cases(document, JAVA_MORE, ON_JAVA)


@pytest.mark.slow
def test_rarer_hangs_on_dotnet():
    core = dump(hangs.program("dotnet-10", "Looping,Finalizing", 1500))
    check_cases(heapscope.json("locks", core), "Looping,Finalizing", ON_DOTNET)


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["dotnet-10", "jdk-21"])
def test_a_deadlock_is_found_amid_a_collection(runtime, scratch):
    """Some phases hide a lock's owner, but none may make up a hang."""
    found = 0
    with start(hangs.program(runtime, "Ring,Collecting", 300)) as process:
        for _ in range(30):
            core = take(process, scratch / "core")
            if thrashing.is_moving(core):
                document = heapscope.json("locks", core, status=heapscope.PARTIAL)
                assert all(hang["shape"] == "deadlock" for hang in document["hangs"])
                found += any(len(cycle["threads"]) == 3 for cycle in document["deadlocks"])
            core.path.unlink()
            if found:
                return
    pytest.fail("no dump amid a collection showed the deadlock")


def native_locks(case, variant="gcc-O2"):
    core = dump(native.program("locks", case, variant=variant))
    return heapscope.json("locks", core), core


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O0", "gcc-O2-static"])
def test_a_ring_of_pthread_locks(variant):
    document, core = native_locks("ring", variant)
    debit, credit, rebuild = core.answers
    assert {lock["name"]: (lock["owner"], lock["waiters"]) for lock in document["locks"]} == {
        "accounts[0].lock": (debit, [rebuild]), "accounts[1].lock": (credit, [debit]),
        "table_lock": (rebuild, [credit])}
    [hang] = heapscope.json("report", core)["hangs"]
    assert sorted(hang["threads"]) == sorted(core.answers)
    assert {"debit", "credit", "rebuild"} <= {site["method"] for site in hang["sites"]}


@pytest.mark.parametrize("case, shape, words", [
    ("twice", "deadlock", "called by log_twice from run holds the mutex log_lock"),
    ("orphan", "abandoned-lock", "2 threads in write_log"),
    ("sleeper", "slow-holder", "It is held by rotate_log"),
])
def test_other_native_hangs(case, shape, words):
    [hang] = native_locks(case)[0]["hangs"]
    assert hang["shape"] == shape and words in hang["what"]


def test_a_deadlock_beside_libtenure():
    core = dump(tenure.program("stuck"), prepare=settle)
    [hang] = heapscope.json("report", core)["hangs"]
    assert hang["shape"] == "deadlock" and "cache_lock" in hang["what"]


def check_no_hang(program, kinds, rounds, scratch):
    with start(program) as process:
        for number in range(rounds):
            core = take(process, scratch / "core", kinds[number % len(kinds)])
            report = heapscope.json("report", core, status=(heapscope.COMPLETE, heapscope.PARTIAL))
            assert not report["hangs"], report["hangs"][0]["what"]
            assert not any("Idle." in stall["what"] for stall in report["stalls"])
            core.path.unlink()
            # A stop wakes all threads, so some rounds wait until the idle ones have slept for long.
            time.sleep(0.05 if number % 5 else 2.2 * (rounds > 2))


def healthy(runtime):
    if runtime == "native":
        return native.program("locks", "busy"), ["snapshot", "gcore"]
    if runtime.startswith("jdk"):
        return hangs.program(runtime, HEALTHY, 2200), ["snapshot", "gcore"]
    return hangs.program(runtime, HEALTHY + ",Backlog", 2200), ["snapshot", "heap"]


@pytest.mark.parametrize("runtime", ["dotnet-10", "jdk-21", "native"])
def test_contention_is_no_hang(runtime, scratch):
    check_no_hang(*healthy(runtime), 2, scratch)


@pytest.mark.soak
@pytest.mark.parametrize("runtime", ["dotnet-8", "dotnet-10", "dotnet-11", "jdk-17", "jdk-21",
                                     "jdk-25", "native"])
def test_many_dumps_of_contention_have_no_hang(runtime, scratch):
    check_no_hang(*healthy(runtime), 20, scratch)
