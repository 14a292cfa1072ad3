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
REDRAW = "\x0c"

# The type, its string field, and the least ratio to ClrMD.
GROUPINGS = [("Order", "Status", 5), ("PostalAddress", "City", None), ("Customer", "Email", None)]


def group_by(dump: Dump) -> None:
    table = Comparison("`GROUP BY` on a string field", "LINQ on ClrMD")
    for name, field, target in (g for g in GROUPINGS if wanted(f"query {g[0]}")):
        ours = measure(heapscope.command(
            "query", dump, f"SELECT {field}, count(*) FROM {name} GROUP BY 1 ORDER BY 2 DESC",
            "--json"))
        theirs = measure(dotnet.oracle_command("group-by", dump, f"Corpus.Shop.{name}", field))
        counts = dict(json.loads(ours.output)["rows"])
        assert counts == json.loads(theirs.output), f"{name}.{field} and ClrMD disagree"
        table.add(f"`{name}.{field}`: {sum(counts.values()):,} objects, {len(counts):,} texts",
                  ours.seconds, theirs.seconds, target)


def press(terminal: Terminal, key: str) -> tuple[float, str]:
    """The time from a key to the last byte that it brings to the screen, and those bytes."""
    began = ended = time.perf_counter()
    terminal.type(key)
    # An answer that takes long is silent at first.
    patience, drawn = 5.0, b""
    while select.select([terminal.fd], [], [], patience)[0]:
        drawn += os.read(terminal.fd, 65536)
        ended, patience = time.perf_counter(), QUIET_SECONDS
    return ended - began, drawn.decode(errors="replace")


def tours(dump: Dump) -> list[tuple[str, str, str, str]]:
    """A label, keys that lead to a place, the keys to time, and what the screen then has."""
    deep, large = (f":object {dump.answers[name]}\rg" for name in ("deep", "large"))
    return [
        ("Change between the starts, and show the keys", "", "23451?", "Move;"),
        ("Open the dictionary of 400,000, and an entry", "2", "\r\r", "> Customer 0x"),
        ("Sort and search the types, and list 8 M instances", "3", "ssss/OrderL\r\r", "Quantity"),
        ("List 1,000 more", "G", "\r", "/120"),
        ("Expand the dominators down to 400,000 children", "4", " j j j ", "Orders: "),
        ("Go down the dominators, list more and sort", "g", "\r\r\rG\rsss", "/120"),
        ("Referrers, path, retained and instances of the dictionary", large, "rhphdhi",
         "Instances of"),
        ("Referrers and path of the end of a list of 1 M", deep, "r hp", "x 1,000,000"),
    ]


def browse(dump: Dump) -> None:
    table = Table("`browse`: the slowest key", "Keys", "Time", "Target")
    with tempfile.TemporaryDirectory() as home:
        began = time.perf_counter()
        terminal = Terminal(Path(home), "browse", dump)
        terminal.until("q quit")
        table.row("Load", seconds(time.perf_counter() - began), "")
        for label, way, keys, expected in tours(dump):
            if way:
                press(terminal, way)
            slowest = max(press(terminal, key)[0] for key in keys)
            screen = press(terminal, REDRAW)[1]
            assert expected in screen, f"'{label}' led elsewhere: {screen!r}"
            table.row(label, seconds(slowest), verdict("50 ms", slowest <= KEY_SECONDS))
        terminal.type("\x03")
        assert terminal.status() == 0


def run() -> None:
    dump = mixed_dump()
    group_by(dump)
    if wanted("browse"):
        browse(dump)
