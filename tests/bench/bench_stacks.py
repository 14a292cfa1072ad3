"""`stacks` beside dotnet-dump, on a .NET process with 1,000 threads."""

import json

from frame import Comparison, big_dump, measure, wanted
from support import dotnet, heapscope

THREADS = 1000
METHOD = "Corpus.Stacks.Blocked.Recurse"


def run() -> None:
    label = "`stacks`"
    if not wanted(label):
        return
    # The dump is remade with the assembly, as both programs look up lines only if the PDB matches.
    core = big_dump(dotnet.scenario("many-threads", THREADS))
    theirs = measure(dotnet.sos_command(core, "clrstack -all"), dotnet.sos_environment())
    grouped = measure(heapscope.command("stacks", core))
    listed = measure(heapscope.command("stacks", core, "--json"))

    # A quick wrong answer must not count.
    found = sum(frame["function"] == METHOD for thread in json.loads(listed.output)["threads"]
                for frame in thread["frames"])
    assert found == theirs.output.count(METHOD) >= THREADS

    table = Comparison(f".NET, {THREADS:,} threads", "dotnet-dump `clrstack -all`")
    table.add(label, grouped.seconds, theirs.seconds, 10)
    table.add("`stacks --json`, every frame", listed.seconds, theirs.seconds)
