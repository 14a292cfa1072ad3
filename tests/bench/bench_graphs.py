"""Dominators on awkward graphs at two sizes: the time for each object must stay about level."""

import json

from frame import Table, big_dump, measure, peak_anonymous, seconds, verdict, wanted
from support import dotnet, heapscope

SHAPES = {
    "list": "doubly linked list",
    "ring": "doubly linked ring",
    "ladder": "ladder",
    "grid": "grid",
    "random": "random graph",
}
SMALL, LARGE = 1_000_000, 4_000_000
# Four times the objects: linear work takes 4 times as long, quadratic work 16 times.
MOST_GROWTH = 8
MOST_BYTES_PER_OBJECT = 48


def retained_sizes(shape: str, count: int) -> tuple[float, int]:
    """Seconds and peak bytes."""
    program = dotnet.scenario("graph", shape, count)
    dump = big_dump(program, "corpus/dotnet/Corpus/Scenarios/Graphs.cs")
    command = heapscope.command("roots", dump, "--json", "--limit", 1)
    timing = measure(command)
    (root,) = json.loads(timing.output)["roots"]
    assert (root["name"], root["retained"]) == (dump.answers["root"], dump.answers["retained"])
    return timing.seconds, peak_anonymous(command)


def run() -> None:
    table = Table("Every retained size, by the shape of the graph", "Shape", f"{SMALL:,} objects",
                  f"{LARGE:,} objects", "Growth", "Target", "Bytes an object", "Target")
    for shape, label in SHAPES.items():
        if wanted(label):
            small, _ = retained_sizes(shape, SMALL)
            large, peak = retained_sizes(shape, LARGE)
            table.row(label, seconds(small), seconds(large), f"{large / small:.1f}×",
                      verdict(f"under {MOST_GROWTH}×", large < MOST_GROWTH * small),
                      f"{peak / LARGE:.1f}", verdict(f"at most {MOST_BYTES_PER_OBJECT}",
                                                     peak <= MOST_BYTES_PER_OBJECT * LARGE))
