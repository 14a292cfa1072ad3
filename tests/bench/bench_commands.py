"""Every command, on small and large heaps of .NET and Java."""

import tempfile
from typing import Callable

from bench_dotnet import compiler_dump, mixed_dump
from bench_jvm import shop_dump
from frame import Table, big_dump, measure, seconds, wanted
from support import Dump, dotnet, heapscope, java
from support.project import Argument

HEAPS: dict[str, Callable[[], Dump]] = {
    "ASP.NET Core": lambda: big_dump(dotnet.web("leak", 2000)),
    "C# compiler": compiler_dump,
    "Mixed .NET": mixed_dump,
    "Java core": shop_dump,
    "Java hprof": lambda: java.hprof(shop_dump()),
}
WITHOUT_ARGUMENT = ["report", "info", "types", "types --live", "types --retained", "owners",
                    "roots", "top", "strings", "loaders", "finalizers", "generations", "loh",
                    "native", "stacks", "locks", "verify"]
# An hprof file has no process, and does not say where the collector keeps an object.
NEED_A_CORE = {"generations", "loh", "native"}


def largest(dump: Dump, name: str) -> str:
    return str(heapscope.json("objects", dump, name, "--limit", "1")["objects"][0]["address"])


def commands(dump: Dump) -> dict[str, list[str]]:
    """Each command, asked about the commonest type and the largest object of it."""
    _, name = max((count, name) for name, (count, _) in heapscope.histogram(dump).items())
    address = largest(dump, name)
    return {command: command.split() for command in WITHOUT_ARGUMENT} | {
        "objects TYPE": ["objects", name],
        "objects TYPE --retained": ["objects", name, "--retained"],
        "why TYPE": ["why", name], "why ADDRESS": ["why", address],
        "object": ["object", address], "refs": ["refs", address],
        "query": ["query", f'SELECT count(*), max(retained) FROM "{name}"']}


def time_of(*arguments: Argument) -> float:
    return measure(heapscope.command(*arguments)).seconds


def column(label: str, dump: Dump) -> dict[str, str]:
    times = {f"`{name}`": seconds(time_of(words[0], dump, *words[1:]))
             if "hprof" not in label or name not in NEED_A_CORE else ""
             for name, words in commands(dump).items() if wanted(f"{label} {name}")}
    if wanted(f"{label} saved report"):
        with tempfile.TemporaryDirectory() as folder:
            saved = f"{folder}/report.json"
            times["`report -o FILE.html`"] = seconds(time_of(dump, "-o", f"{folder}/report.html"))
            times["`report -o FILE.json`"] = seconds(time_of(dump, "-o", saved))
            times["`report --since FILE.json`"] = seconds(time_of(dump, "--since", saved))
            times["`diff` of two saved reports"] = seconds(time_of("diff", saved, saved))
    return {"Objects": f"{heapscope.json('types', dump)['objects']:,}"} | times


def run() -> None:
    columns = [column(label, make()) for label, make in HEAPS.items()]
    table = Table("Every command", "", *HEAPS)
    for name in dict.fromkeys(name for each in columns for name in each):
        table.row(name, *(each.get(name, "") for each in columns))
