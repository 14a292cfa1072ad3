"""Finding the lost chunks among 5 M, beside chap if that is on PATH."""

import json
import re
import resource
import shutil
import statistics
import subprocess
from typing import Sequence

from frame import RUNS, Comparison, Table, big_dump, seconds, wanted
from support import heapscope, malloc

CHUNKS = 5_000_000


def cpu_time(argv: Sequence[str], stdin: str = "", runs: int = RUNS) -> tuple[float, str]:
    times = []
    for _ in range(runs):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return statistics.median(times), done.stdout


def run() -> None:
    label = "`native`, CPU time"
    if not wanted(label):
        return
    core = big_dump(malloc.program("many", CHUNKS), "corpus/malloc/many.c")
    ours, answer = cpu_time(heapscope.command("native", core, "--json"))
    assert json.loads(answer)["malloc"]["unreachable"] == core.answers["leaked_bytes"]

    title, chap = f"C, {CHUNKS:,} chunks", shutil.which("chap")
    if not chap:
        Table(title, "Work", "heapscope").row(label, seconds(ours))
        return
    theirs, answer = cpu_time([chap, str(core.path)], "count leaked\n", runs=min(RUNS, 3))
    assert re.search(rf"\b{core.answers['leaked']} allocations", answer)
    Comparison(title, "chap `count leaked`").add(label, ours, theirs, 5)
