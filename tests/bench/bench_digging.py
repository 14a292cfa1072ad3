"""`query` beside LINQ on ClrMD, and how soon `browse` answers a key, on the mixed .NET heap."""

import json
import os
import select
import tempfile
import time
from pathlib import Path

from bench_dotnet import mixed_dump
from frame import Comparison, Table, measure, seconds, verdict, wanted
from support import Dump, dotnet, heapscope
from support.terminal import Terminal

KEY_SECONDS = 0.05
# The screen is taken to be finished once nothing has come for this long.
QUIET_SECONDS = 0.3

# The type, its string field, and the least ratio to ClrMD.
GROUPINGS = [("Order", "Status", 5), ("PostalAddress", "City", None), ("Customer", "Email", None)]


def group_by(dump: Dump) -> None:
    table = Comparison("`GROUP BY` on a string field", "LINQ on ClrMD")
    for name, field, target in (g for g in GROUPINGS if wanted(f"query {g[0]}")):
        ours = measure(heapscope.command(
            "query", dump, f"SELECT {field}, count(*) FROM {name} GROUP BY 1", "--json"))
        theirs = measure(dotnet.oracle_command("group-by", dump, f"Corpus.Shop.{name}", field))
        counts = dict(json.loads(ours.output)["rows"])
        assert counts == json.loads(theirs.output), f"{name}.{field} and ClrMD disagree"
        table.add(f"`{name}.{field}`: {sum(counts.values()):,} objects, {len(counts):,} texts",
                  ours.seconds, theirs.seconds, target)


def press(terminal: Terminal, key: str) -> float:
    """The time from a key to the last byte that it brings to the screen."""
    began = ended = time.perf_counter()
    terminal.type(key)
    # An answer that takes long is silent at first.
    patience = 10.0
    while select.select([terminal.fd], [], [], patience)[0]:
        os.read(terminal.fd, 65536)
        ended, patience = time.perf_counter(), QUIET_SECONDS
    return ended - began


def tours(dump: Dump) -> dict[str, str]:
    """Keys, each of which changes the screen. Those up to a '~' only lead to the place."""
    deep, large = dump.answers["deep"], dump.answers["large"]
    return {
        "Change between the five starts": "23451",
        "Owners: open the dictionary of 400,000, and an entry": "2\r\rhh",
        "Types: sort, search, list 6 M instances": "3ssssS/OrderL\r\rG\rh",
        "Dominators: expand down to 2 M children, and show more": "4 j j G",
        "Dominators: go down, show more, sort": "44g~\r\r\rG\rss",
        "The large dictionary: referrers, path, retained, instances":
            f":object {large}\rg~rhphdhihF",
        "The end of a list of 1 M: referrers, path": f":object {deep}\rg~r hphdh",
        "Threads, and the keys": "5CE?",
    }


def browse(dump: Dump) -> None:
    table = Table("`browse`: the slowest key", "Keys", "Time", "Target")
    with tempfile.TemporaryDirectory() as home:
        began = time.perf_counter()
        terminal = Terminal(Path(home), "browse", dump)
        terminal.until("q quit")
        table.row("Load", seconds(time.perf_counter() - began), "")
        for label, keys in tours(dump).items():
            way, _, timed = keys.rpartition("~")
            if way:
                press(terminal, way)
            slowest = max(press(terminal, key) for key in timed)
            table.row(label, seconds(slowest), verdict("50 ms", slowest <= KEY_SECONDS))
        terminal.type("\x03")
        assert terminal.status() == 0


def run() -> None:
    dump = mixed_dump()
    group_by(dump)
    if wanted("browse"):
        browse(dump)
