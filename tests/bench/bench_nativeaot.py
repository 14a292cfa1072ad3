"""The time for each object of one program, compiled with NativeAOT and run on CoreCLR."""

import json

from frame import Table, big_dump, measure, verdict, wanted
from support import Dump, Program, dotnet, heapscope, nativeaot

NODES = 5_000_000
MOST_RATIO = 1.3
# A large nursery only shortens the time that the heap takes to build.
ENVIRONMENT = dotnet.WORKSTATION | dotnet.NO_DIAGNOSTICS | {"DOTNET_GCgen0size": "4000000"}
COMMANDS = [["types"], ["types", "--live"], ["top"], ["strings", "--limit", "20"], ["report"]]


def count_objects(dump: Dump) -> int:
    types = json.loads(measure(heapscope.command("types", dump, "--json")).output)
    assert heapscope.by_name(types["types"])["Ahead.Node"][0] == NODES
    return int(types["objects"])


def run() -> None:
    programs = [Program([nativeaot.executable(), "many", NODES], ENVIRONMENT),
                dotnet.program(dotnet.assembly("Ahead"), "many", NODES, env=ENVIRONMENT)]
    dumps = [big_dump(program, kind="snapshot") for program in programs]
    counts = [count_objects(dump) for dump in dumps]
    table = Table(f"Nanoseconds for each of {counts[0] / 1e6:.0f} M objects, on .NET 10", "Command",
                  "NativeAOT", "CoreCLR", "Ratio", "Target")
    for words in (words for words in COMMANDS if wanted(" ".join(words))):
        ahead, jitted = (measure(heapscope.command(words[0], dump, *words[1:])).seconds / count
                         for dump, count in zip(dumps, counts))
        table.row(f"`{' '.join(words)}`", f"{ahead * 1e9:.1f}", f"{jitted * 1e9:.1f}",
                  f"{ahead / jitted:.2f}",
                  verdict(f"at most {MOST_RATIO}", ahead <= MOST_RATIO * jitted))
