"""The time for each object with Shenandoah, ZGC, JDK 11 and arm64, beside x86-64's G1.

BENCH_JVM_OBJECTS   another number of objects
"""

import os

from frame import Table, big_dump, measure, verdict, wanted
from support import arm64_java, heapscope, java

OBJECTS = int(os.environ.get("BENCH_JVM_OBJECTS", 10_000_000))
MOST_TIMES_G1 = 1.3
COMMANDS = ["types", "report"]
# ZGC's references are always of 64 bits.
WIDE = "-XX:-UseCompressedOops"
G1, WIDE_G1 = ("21", "G1", ""), ("21", "G1", WIDE)
ROWS = {"Shenandoah": (("21", "Shenandoah", ""), G1), "JDK 11, G1": (("11", "G1", ""), G1),
        "ZGC": (("21", "Z", ""), G1), "ZGC, beside 64-bit references": (("21", "Z", ""), WIDE_G1),
        "arm64, G1": (("arm64-21", "G1", arm64_java.C1), G1)}

Setup = tuple[str, str, str]
measured: dict[Setup, list[float]] = {}


def nanoseconds(setup: Setup) -> list[float]:
    """For each object, by command."""
    if setup not in measured:
        jdk, collector, flags = setup
        program = java.scenario("shop,collect", OBJECTS, jdk=jdk[-2:], collector=collector,
                                flags=f"-Xms768m -Xmx768m {flags}")
        if jdk.startswith("arm64"):
            program = arm64_java.port(program)
        core = big_dump(program, "corpus/java/corpus/Shop.java",
                        kind="kernel" if program.machine else "snapshot")
        counts = heapscope.histogram(core, "--live")
        assert counts["corpus.Shop$Order"][0] == core.answers["orders"], "the histogram is wrong"
        objects = heapscope.json("types", core)["objects"]
        measured[setup] = [measure(heapscope.command(command, core)).seconds / objects * 1e9
                           for command in COMMANDS]
    return measured[setup]


def run() -> None:
    table = Table(f"Nanoseconds for each of {OBJECTS / 1e6:.0f} M objects", "Heap", "Command",
                  "Time", "On G1", "Times G1", "Target")
    for label, (setup, peer) in ROWS.items():
        if not wanted(label):
            continue
        for command, ours, theirs in zip(COMMANDS, nanoseconds(setup), nanoseconds(peer)):
            table.row(label, f"`{command}`", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}",
                      verdict(f"at most {MOST_TIMES_G1}", ours <= MOST_TIMES_G1 * theirs))
