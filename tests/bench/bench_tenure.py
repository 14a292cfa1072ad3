"""libtenure beside bdwgc, and heapscope on a libtenure heap beside the same heap on .NET."""

import contextlib
import json
from typing import Any

from bench_dotnet import mixed_dump
from frame import Table, big_dump, measure, seconds, verdict, wanted
from support import BUILD, Dump, heapscope, tenure
from support.project import Argument

# Program, rounds, and heap limit for each thread in MiB. One round of GCBench is so short that the
# first touch of its memory can take longer than the work.
WORKLOADS = [("binary-trees", 1, 128), ("gcbench", 10, 64), ("cache", 1, 512),
             ("cache-blobs", 1, 512), ("cache-lru", 1, 384), ("cache-sessions", 1, 320)]


def one_row(table: Table, name: str, rounds: int, threads: int, limit: int) -> None:
    ours = measure([BUILD / f"bench/{name}-tenure", threads, limit, rounds])
    peer: list[Argument] = [BUILD / f"bench/{name}-bdwgc", threads, limit, rounds]
    theirs = measure(peer)
    # Under a limit, bdwgc gets the better of growing and starting at the limit, if that works.
    if limit:
        with contextlib.suppress(AssertionError):
            theirs = min(theirs, measure(peer, {"GC_INITIAL_HEAP_SIZE": f"{limit}M"}),
                         key=lambda timing: timing.seconds)
    we, they = (json.loads(timing.output) for timing in (ours, theirs))
    assert we["result"] == they["result"], f"{name}: the results differ"
    ratio, memory = theirs.seconds / ours.seconds, we["peak_kib"] / they["peak_kib"]
    table.row(name, str(threads), f"{limit} MiB" if limit else "none", seconds(ours.seconds),
              seconds(theirs.seconds), verdict(f"{ratio:.1f}×", ratio >= 2),
              verdict(seconds(we["longest_pause"]), we["longest_pause"] <= they["longest_pause"]),
              seconds(they["longest_pause"]), f"{we['peak_kib'] >> 10} MiB",
              verdict(f"{memory:.2f}×", memory <= 1.25))


def against_bdwgc() -> None:
    table = Table("libtenure against bdwgc with parallel marking", "Work", "Threads", "Limit",
                  "libtenure", "bdwgc", "Ratio", "Longest pause", "bdwgc's", "Peak RSS",
                  "Of bdwgc's")
    for name, rounds, each in WORKLOADS:
        for threads in (1, 2):
            for limit in (each * threads, 0):
                if wanted(f"bdwgc {name} {threads} {limit or 'none'}"):
                    one_row(table, name, rounds, threads, limit)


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
