"""The mixed .NET heap with fewer and more threads than cores, and with too little memory."""

import os
import resource
import statistics
import subprocess
import time

from bench_dotnet import mixed_dump
from frame import RUNS, Table, cold, measure, reading, seconds, verdict, wanted
from support import Dump, heapscope, privileges

MOST_SERIAL = 0.15
MOST_READS = 3


def serial_share(command: list[str]) -> float:
    """The part of the processor time in which only one of two threads runs.

    If waiting threads sleep, the wall time is serial + parallel / 2, and the processor time is
    serial + parallel.
    """
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([*command, "-j", "2"], env=os.environ | {"OMP_WAIT_POLICY": "passive"},
                   check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (2 * wall - processor) / processor


def threads(dump: Dump) -> None:
    report = heapscope.command("report", dump)
    runs = {jobs: measure([*report, "-j", jobs]) for jobs in (1, 2, 16, 64)}
    assert len({run.output for run in runs.values()}) == 1, "the answer depends on the threads"
    share = statistics.median(serial_share(report) for _ in range(RUNS))
    table = Table("`report`, by the number of threads", *(f"`-j {jobs}`" for jobs in runs),
                  "Serial share", "Target")
    table.row(*(seconds(run.seconds) for run in runs.values()), f"{share:.0%}",
              verdict(f"under {MOST_SERIAL:.0%}", share < MOST_SERIAL))


def small_memory(dump: Dump) -> None:
    table = Table("From disk, in a cgroup that has a quarter of the dump's size", "Command", "Time",
                  "`dd`", "Ratio", "Target")
    with privileges.cgroup("memory") as group:
        group.set("memory.limit_in_bytes", "memory.max", dump.path.stat().st_size // 4)
        for words in (["types"], ["types", "--live"], ["report"]):
            arguments = [words[0], str(dump.path), *words[1:]]
            floor = cold(dump, [*group.join, *reading(dump)])
            ours = cold(dump, [*group.join, *heapscope.command(*arguments)])
            assert heapscope.text(*arguments, under=group.join) == heapscope.text(*arguments)
            table.row(f"`{' '.join(words)}`", seconds(ours), seconds(floor), f"{ours / floor:.1f}×",
                      verdict(f"at most {MOST_READS}×", ours <= MOST_READS * floor))


def run() -> None:
    if wanted("threads"):
        threads(mixed_dump())
    if wanted("memory"):
        small_memory(mixed_dump())
