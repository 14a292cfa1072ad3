"""Beside jhsdb, VisualVM's heap library and jcmd, on a Java heap of 10 million objects.

BENCH_JVM_OBJECTS   another number of objects
"""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from frame import (DUMPS, RUNS, Comparison, Table, big_dump, measure, peak_anonymous, verdict,
                   wanted)
from support import Dump, Program, heapscope, java, make, start
from support.project import Argument

OBJECTS = int(os.environ.get("BENCH_JVM_OBJECTS", 10_000_000))
JDK = "17"
CACHE = ("corpus.Shop", "CUSTOMERS")


def shop() -> Program:
    return java.scenario("shop,collect", OBJECTS, jdk=JDK, flags="-Xms512m -Xmx1g")


def shop_dump() -> Dump:
    return big_dump(shop(), "corpus/java/corpus/Shop.java", kind="hprof")


def against_jhsdb(core: Dump) -> None:
    ours = measure(heapscope.command("types", core, "--json"))
    theirs = measure(java.jhsdb_command(core))
    # jhsdb counts the unused ends of humongous regions as int[].
    unlike = heapscope.histogram(core).items() ^ java.histogram(theirs.output).items()
    assert {name for name, _ in unlike} <= {"int[]"}, f"the histograms differ: {unlike}"
    Comparison("Against jhsdb", "`jhsdb jmap --histo`").add("`types` on a core", ours.seconds,
                                                            theirs.seconds, 200)


def visualvm(hprof: Dump) -> list[Argument]:
    """It saves its results beside the file, so each run removes those of the last."""
    folder = make("build/java/visualvm/Retained.class").parent
    return ["sh", "-c", 'rm -rf "$0.hwcache" && exec "$@"', hprof, java.binary(JDK, "java"), "-cp",
            f"{folder}:{folder}/heap.jar", "Retained", hprof, *CACHE]


def against_visualvm(core: Dump) -> None:
    hprof = java.hprof(core)
    theirs, their_peak = measure(visualvm(hprof)), peak_anonymous(visualvm(hprof))
    index = Path(f"{hprof.path}.hwcache")
    index_size = sum(file.stat().st_size for file in index.glob("*"))
    shutil.rmtree(index, ignore_errors=True)

    rows = [("`top` on a core", core, 20), ("`top` on an hprof file", hprof, 15)]
    table = Comparison("Against the retained sizes of VisualVM's heap library", "VisualVM")
    for label, target, goal in rows:
        largest = heapscope.json("top", target)["nodes"][0]
        assert (largest["type"], largest["retained"]) == (".".join(CACHE), int(theirs.output)), \
            f"{label} and VisualVM disagree"
        table.add(label, measure(heapscope.command("top", target)).seconds, theirs.seconds, goal)

    memory = Table(f"Peak anonymous memory; VisualVM also maps {index_size / 2**20:.0f} MiB of "
                   "index files", "Work", "heapscope, MiB", "VisualVM, MiB", "Share", "Target")
    for label, target, _ in rows:
        peak = peak_anonymous(heapscope.command("top", target))
        memory.row(label, f"{peak / 2**20:.0f}", f"{their_peak / 2**20:.0f}",
                   f"{peak / their_peak:.2f}", verdict("at most 0.25", 4 * peak <= their_peak))


def against_jcmd() -> None:
    """The program itself measures how long it was held up."""
    ours, theirs = [], []
    with start(shop()) as process, tempfile.TemporaryDirectory(dir=DUMPS) as folder:
        process.ask("pause")
        for _ in range(min(RUNS, 3)):
            process.ask("pause")
            counted = heapscope.histogram("-p", process.pid)["corpus.Shop$Order"][0]
            ours.append(process.ask("pause")["nanoseconds"] / 1e9)
            assert counted == process.answers["orders"], "the live histogram is wrong"
            java.jcmd(process, "GC.heap_dump", "-overwrite", f"{folder}/heap.hprof")
            theirs.append(process.ask("pause")["nanoseconds"] / 1e9)
    Comparison("How long a live JVM is held up", "`jcmd GC.heap_dump`").add(
        "`types -p PID`", statistics.median(ours), statistics.median(theirs), 5)


def run() -> None:
    core = shop_dump()
    heap = heapscope.json("types", java.hprof(core))
    print(f"\n{heap['objects'] / 1e6:.1f} M objects in {heap['bytes'] / 1e9:.2f} GB, "
          f"on JDK {JDK} with G1.")
    if wanted("jhsdb"):
        against_jhsdb(core)
    if wanted("visualvm"):
        against_visualvm(core)
    if wanted("jcmd"):
        against_jcmd()
