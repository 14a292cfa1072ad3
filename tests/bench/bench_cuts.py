"""How much of the verdict on each .NET leak of corpus/incidents outlasts a cut."""

import os
import tempfile
from pathlib import Path
from typing import Callable

from bench_incidents import share
from frame import Table, wanted
from support import cache, heapscope, incidents

CUTS: dict[str, Callable[[int], int]] = {
    "Less 5%": lambda size: size * 95 // 100,
    "Less 40 MiB": lambda size: size - (40 << 20),
}


def run() -> None:
    table = Table("Verdicts on cut dumps", "Incident", "Cut", "Verdict")
    marks: dict[str, list[tuple[bool, bool, bool]]] = {name: [] for name in CUTS}
    for incident in incidents.ALL:
        if incident.runtime != "dotnet" or incident.kind != "leak" or not wanted(incident.name):
            continue
        whole = incidents.dump(incident)
        truth = heapscope.json("report", whole)["suspects"][0]
        with tempfile.TemporaryDirectory(dir="build") as folder:
            path = whole.copy(Path(folder) / "cut")
            for name, length in CUTS.items():
                os.truncate(path, length(whole.path.stat().st_size))
                report = heapscope.json("report", path, status=heapscope.PARTIAL)
                first = (report["suspects"] or [{}])[0]
                score = incidents.Score(incident, report["verdict"], report)
                marks[name].append((not score.faults, first.get("owner") == truth["owner"],
                                    first.get("type") == truth["type"]))
                table.row(incident.name, name, report["verdict"].replace("|", "\\|"))
        cache.release()
    totals = Table("Totals", "Cut", "Right", "The same owner", "The same members")
    for name, rows in marks.items():
        totals.row(name, *(share(list(column)) for column in zip(*rows)))
