"""The time for each object in an arm64 dump of .NET, beside the same program's x86-64 dump."""

from frame import Table, big_dump, measure, verdict, wanted
from support import dotnet, heapscope

# About 4 million objects, which take the guest half a minute to make.
CUSTOMERS = 80_000
MOST = 1.3


def run() -> None:
    dumps = [big_dump(dotnet.scenario("mixed", CUSTOMERS, runtime=runtime,
                                      env={"DOTNET_GCgen0size": "0x20000000"}),
                      "corpus/dotnet/Corpus/Scenarios/Mixed.cs", kind="kernel")
             for runtime in ("10", "arm64-10")]
    heaps = [heapscope.json("types", dump) for dump in dumps]
    shops = [{(row["name"], row["count"]) for row in heap["types"]
              if row["name"].startswith("Corpus.Shop.")} for heap in heaps]
    assert shops[0] and shops[0] == shops[1], "the two heaps differ"

    table = Table(f"Nanoseconds an object, of {heaps[1]['objects'] / 1e6:.1f} M on .NET 10",
                  "Command", "x86-64 dump", "arm64 dump", "Ratio", "Target")
    for words in (["types"], ["types", "--live"], ["top"], ["report"]):
        if not wanted(" ".join(words)):
            continue
        x86, arm = (measure(heapscope.command(words[0], dump, *words[1:])).seconds * 1e9 /
                    heap["objects"] for dump, heap in zip(dumps, heaps))
        table.row(f"`{' '.join(words)}`", f"{x86:.1f}", f"{arm:.1f}", f"{arm / x86:.2f}",
                  verdict(f"at most {MOST}", arm <= MOST * x86))
