"""libtenure beside bdwgc, and heapscope on a libtenure heap beside the same heap on .NET."""

import json
from typing import Any

from bench_dotnet import mixed_dump
from frame import Table, big_dump, measure, seconds, verdict, wanted
from support import BUILD, Dump, heapscope, tenure

# Program, rounds, heap limit for each thread in MiB, and the least ratio that we aim for. One round
# of GCBench is so short that the first touch of its memory can take longer than the work.
WORKLOADS = [("binary-trees", 1, 128, 2), ("gcbench", 1, 64, 2), ("gcbench", 10, 64, 2),
             ("cache", 1, 512, None)]


def against_bdwgc() -> None:
    table = Table("libtenure against bdwgc, under the same heap limit", "Work", "Threads", "Limit",
                  "libtenure", "bdwgc", "Ratio", "Target", "Longest pause", "bdwgc's")
    for name, rounds, each, target in WORKLOADS:
        label = f"{name}, {rounds} rounds" if rounds > 1 else name
        for threads in (n for n in (1, 2) if wanted(f"bdwgc {label} {n}")):
            limit = each * threads
            ours = measure([BUILD / f"bench/{name}-tenure", threads, limit, rounds])
            # Where there is a target, bdwgc gets the better of growing and starting at the limit.
            settings: list[dict[str, str]] = [{}]
            if target:
                settings.append({"GC_INITIAL_HEAP_SIZE": f"{limit}M"})
            theirs = min((measure([BUILD / f"bench/{name}-bdwgc", threads, limit, rounds], env)
                          for env in settings), key=lambda timing: timing.seconds)
            said = [json.loads(timing.output) for timing in (ours, theirs)]
            assert said[0]["result"] == said[1]["result"], f"{name}: the results differ"
            ratio = theirs.seconds / ours.seconds
            table.row(label, str(threads), f"{limit} MiB", seconds(ours.seconds),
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
