"""`locks` beside dotnet-dump, on a .NET process with 1,000 threads on 50 monitors."""

import json
import re

from frame import Comparison, big_dump, measure, wanted
from support import dotnet, hangs, heapscope


def run() -> None:
    label = "`locks`"
    if not wanted(label):
        return
    core = big_dump(hangs.program("dotnet-10", "Crowd", 5000), "corpus/hangs/dotnet/Stuck.cs")
    owners = measure(dotnet.sos_command(core, "syncblk"), dotnet.sos_environment())
    stacks = measure(dotnet.sos_command(core, "clrstack -all"), dotnet.sos_environment())
    ours = measure(heapscope.command("locks", core, "--json"))

    # A quick wrong answer must not count.
    theirs = {int(tid, 16) for tid in re.findall(r"^ *\d+ \w{16} +\d+ +\d+ \w{16} +(\w+) ",
                                                 owners.output, re.M)}
    contended = [lock for lock in json.loads(ours.output)["locks"] if lock["waiters"]]
    assert len(contended) == 50 and {lock["owner"] for lock in contended} <= theirs
    assert sum(len(lock["waiters"]) for lock in contended) == 950

    table = Comparison(".NET, 1,000 threads", "dotnet-dump")
    table.add("`locks`, beside `syncblk`, which has only the owners", ours.seconds,
              owners.seconds, 10)
    table.add("`locks`, beside `clrstack -all`, which has the waiters", ours.seconds,
              stacks.seconds, 10)
