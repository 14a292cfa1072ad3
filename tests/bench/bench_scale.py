"""One program at two sizes: each object must cost about the same. Needs 12 GB of memory."""

import json

from frame import Table, big_dump, measure, peak_anonymous, seconds, verdict, wanted
from support import Dump, heapscope, tenure

SMALL, LARGE = 20_000_000, 200_000_000
MOST_GROWTH = 1.5
MIB = 1 << 20
LIMIT = 256 * MIB


def heap_of(objects: int) -> Dump:
    made = big_dump(tenure.program("many", objects), "corpus/tenure/many.c")
    counts = heapscope.histogram(made)
    assert counts["Many.Entry"][0] == counts["Many.Value"][0] == objects // 2
    return made


def cost(objects: int) -> tuple[float, int]:
    """Seconds and peak bytes."""
    command = heapscope.command("report", heap_of(objects), "--json")
    timing = measure(command)
    assert json.loads(timing.output)["suspects"]
    return timing.seconds, peak_anonymous(command)


def growth() -> None:
    (small_time, small_peak), (large_time, large_peak) = cost(SMALL), cost(LARGE)
    table = Table("The report, by the size of the heap", "Cost", f"{SMALL:,} objects",
                  f"{LARGE:,} objects", "Growth for each object", "Target")
    for label, small, large, ratio in (
            ("time", seconds(small_time), seconds(large_time), large_time / small_time),
            ("peak memory", f"{small_peak / MIB:.0f} MiB", f"{large_peak / MIB:.0f} MiB",
             large_peak / small_peak)):
        each = ratio * SMALL / LARGE
        table.row(label, small, large, f"{each:.2f}×",
                  verdict(f"at most {MOST_GROWTH}×", each <= MOST_GROWTH))


def limited() -> None:
    free = ("report", heap_of(SMALL), "--json")
    command = heapscope.command(*free, "--max-memory", LIMIT)
    timing, peak = measure(command), peak_anonymous(command)
    assert timing.output == heapscope.text(*free)
    table = Table(f"The report on {SMALL:,} objects within a limit", "--max-memory", "Time",
                  "Peak memory", "Target")
    table.row(f"{LIMIT // MIB}M", seconds(timing.seconds), f"{peak / MIB:.0f} MiB",
              verdict("within the limit", peak <= LIMIT))


def run() -> None:
    if wanted("growth"):
        growth()
    if wanted("max-memory"):
        limited()
