"""libtenure beside bdwgc, and heapscope on a libtenure heap beside the same heap on .NET."""

import json
from typing import Any

from bench_dotnet import mixed_dump
from frame import Table, Timing, big_dump, measure, seconds, verdict, wanted
from support import BUILD, Dump, heapscope, tenure

# Name: (heap limit for each thread in MiB, the least ratio that we aim for).
WORKLOADS = {"binary-trees": (128, 2), "gcbench": (64, 2), "cache": (512, None)}


def run_workload(name: str, collector: str, threads: int, limit: int,
                 env: dict[str, str] | None = None) -> Timing:
    return measure([BUILD / "bench" / f"{name}-{collector}", threads, limit], env)


def against_bdwgc() -> None:
    table = Table("libtenure against bdwgc, under the same heap limit", "Work", "Threads", "Limit",
                  "libtenure", "bdwgc", "Ratio", "Target", "Longest pause", "bdwgc's")
    for name, (each, target) in WORKLOADS.items():
        for threads in (n for n in (1, 2) if wanted(f"bdwgc {name} {n}")):
            limit = each * threads
            ours = run_workload(name, "tenure", threads, limit)
            # bdwgc gets the better of growing as it likes and starting with the whole heap.
            theirs = min((run_workload(name, "bdwgc", threads, limit, env)
                          for env in ({}, {"GC_INITIAL_HEAP_SIZE": f"{limit}M"})),
                         key=lambda timing: timing.seconds)
            said = [json.loads(timing.output) for timing in (ours, theirs)]
            assert said[0]["result"] == said[1]["result"], f"{name}: the results differ"
            ratio = theirs.seconds / ours.seconds
            table.row(name, str(threads), f"{limit} MiB", seconds(ours.seconds),
                      seconds(theirs.seconds), f"{ratio:.1f}×",
                      verdict(f"{target}×", ratio >= target) if target else "",
                      *(seconds(side["longest_pause"]) for side in said))


def nanoseconds_each(dump: Dump, objects: int, command: str, *arguments: Any) -> float:
    arguments = tuple(dump.answers.get(argument, argument) for argument in arguments)
    return measure(heapscope.command(command, dump, *arguments, "--json")).seconds / objects * 1e9


def against_dotnet() -> None:
    works = [["types"], ["types", "--live"], ["why", "deep"], ["why", "unreachable"],
             ["strings", "--limit", "20"], ["top"], ["report"]]
    works = [work for work in works if wanted(f"each object {' '.join(work)}")]
    if not works:
        return
    dumps = [big_dump(tenure.program("mixed"), "corpus/tenure/mixed.c", "runtime/descriptor.h"),
             mixed_dump()]
    counts = [heapscope.json("types", dump)["objects"] for dump in dumps]
    table = Table("heapscope's time for each object", "Work",
                  f"libtenure, {counts[0] / 1e6:.1f} M objects", f".NET, {counts[1] / 1e6:.1f} M",
                  "Target")
    for work in works:
        ours, theirs = (nanoseconds_each(dump, count, *work) for dump, count in zip(dumps, counts))
        table.row(f"`{' '.join(work)}`", f"{ours:.1f} ns", f"{theirs:.1f} ns",
                  verdict("no more", ours <= theirs))


def run() -> None:
    against_bdwgc()
    against_dotnet()
