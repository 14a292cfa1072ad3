"""Each command beside ClrMD and dotnet-dump, on a mixed .NET heap of about 20 million objects.

The report is also timed on the heap of the C# compiler.
"""

import dataclasses
import json
from typing import Any, Callable

from frame import Comparison, Table, big_dump, measure, peak_anonymous, verdict, wanted
from support import Dump, Program, dotnet, heapscope

BYTES_PER_OBJECT = 36
ORDER = "Corpus.Shop.Order"


@dataclasses.dataclass(frozen=True)
class Work:
    label: str
    ours: list[str]
    clrmd: list[str]
    target: float
    # Whether our document and ClrMD's agree: a quick wrong answer must not count.
    agree: Callable[[Any, Any], bool]
    sos: str | None = None


def mixed_program() -> Program:
    # A large nursery only shortens the time that the heap takes to build.
    return dotnet.scenario("mixed", env={"DOTNET_GCgen0size": "0x4000000"})


def mixed_dump() -> Dump:
    return big_dump(mixed_program(), "corpus/dotnet/Corpus/Scenarios/Mixed.cs")


def compiler_dump() -> Dump:
    return big_dump(dotnet.compiler(), "corpus/dotnet/Corpus/Scenarios/Compiler.cs")


def same_shop(ours: Any, theirs: Any) -> bool:
    def shop(rows: Any) -> set[tuple[str, int, int]]:
        return {(row["name"], row["count"], row["bytes"]) for row in rows
                if row["name"].startswith("Corpus.Shop.") and "+" not in row["name"]}

    return bool(shop(theirs)) and shop(ours["types"]) == shop(theirs)


def same_reachability(ours: Any, theirs: Any) -> bool:
    return bool(ours["paths"]) == bool(theirs["length"])


def same_waste(ours: Any, theirs: Any) -> bool:
    return all(ours[key] == theirs[key] for key in ("strings", "wasted"))


def retains_what_it_reaches(ours: Any, theirs: Any) -> bool:
    """The customers retain all that they reach but the catalogue, a hundredth of it."""
    reached = sum(row["bytes"] for row in theirs)
    return bool(0.98 * reached < ours["nodes"][0]["retained"] <= reached)


def same_retained(ours: Any, theirs: Any) -> bool:
    """ClrMD searches the heap twice for one type, where we answer for all."""
    return any((row["name"], row["retained"]) == (ORDER, theirs[ORDER]) for row in ours["types"])


def same_total(ours: Any, theirs: Any) -> bool:
    total = sum(row["bytes"] for row in theirs)
    return bool(ours["memory"]["live"] + ours["memory"]["garbage"] == total)


def plan(answers: Any) -> list[Work]:
    deep, dead, large = answers["deep"], answers["unreachable"], answers["large"]
    return [
        Work("`types`", ["types"], ["histogram"], 15, same_shop, "dumpheap -stat"),
        Work("`types --live`", ["types", "--live"], ["live"], 20, same_shop,
             "dumpheap -stat -live"),
        Work("`why`, deep object", ["why", deep], ["gcroot", deep], 3, same_reachability),
        Work("`why`, unreachable object", ["why", dead], ["gcroot", dead], 20, same_reachability,
             f"gcroot {dead}"),
        Work("`strings`", ["strings", "--limit", "20"], ["strings"], 10, same_waste),
        Work("`top`", ["top"], ["reachable", large], 5, retains_what_it_reaches),
        Work("`types --retained`", ["types", "--retained"], ["retained-by-type", ORDER], 5,
             same_retained),
        Work("`report`", ["report"], ["histogram"], 2, same_total),
    ]


def our_command(work: Work, dump: Dump) -> list[str]:
    return heapscope.command(work.ours[0], dump, *work.ours[1:], "--json")


def against_clrmd(works: list[Work], dump: Dump) -> None:
    heap = heapscope.json("types", dump)
    table = Comparison(f"Against ClrMD with its memory-mapped reader: {heap['objects'] / 1e6:.1f} "
                       f"M objects in {heap['bytes'] / 1e9:.2f} GB", "ClrMD")
    for work in (w for w in works if wanted(f"clrmd {w.label}")):
        ours = measure(our_command(work, dump))
        theirs = measure(dotnet.oracle_command(work.clrmd[0], dump, *work.clrmd[1:]))
        assert work.agree(json.loads(ours.output), json.loads(theirs.output)), \
            f"{work.label} and ClrMD disagree"
        table.add(work.label, ours.seconds, theirs.seconds, work.target)


def against_dotnet_dump(works: list[Work], dump: Dump) -> None:
    table = Comparison("Against dotnet-dump", "dotnet-dump")
    for work in (w for w in works if w.sos and wanted(f"dotnet-dump {w.label}")):
        assert work.sos
        theirs = measure(dotnet.sos_command(dump, work.sos), dotnet.sos_environment())
        assert "Corpus.Shop.Order" in theirs.output or "Found 0 unique roots" in theirs.output, \
            f"dotnet-dump gave no answer:\n{theirs.output}"
        table.add(work.label, measure(our_command(work, dump)).seconds, theirs.seconds)


def memory(works: list[Work], dump: Dump, objects: int) -> None:
    table = Table("Peak anonymous memory", "Work", "MiB", "Bytes an object", "Target")
    for work in (w for w in works if wanted(f"memory {w.label}")):
        peak = peak_anonymous(our_command(work, dump))
        table.row(work.label, f"{peak / 2**20:.0f}", f"{peak / objects:.1f}",
                  verdict(f"at most {BYTES_PER_OBJECT}", peak <= BYTES_PER_OBJECT * objects))


def run() -> None:
    dump = mixed_dump()
    works = plan(dump.answers)
    against_clrmd(works, dump)
    against_clrmd([work for work in works if work.ours == ["report"]], compiler_dump())
    against_dotnet_dump(works, dump)
    memory(works, dump, heapscope.json("types", dump)["objects"])
