"""The stall that a .NET process of about 20 million objects measures itself while it is dumped."""

import statistics
import tempfile
from pathlib import Path
from typing import Callable

from bench_dotnet import mixed_program
from frame import DUMPS, RUNS, Comparison
from support import Process, dotnet, heapscope, start
from support.project import output


def stall(process: Process, work: Callable[[], object]) -> float:
    stalls = []
    for _ in range(min(RUNS, 3)):
        process.ask("")
        work()
        stalls.append(float(process.ask("")["seconds"]))
    return statistics.median(stalls)


def run() -> None:
    program = dotnet.scenario("stall", env=mixed_program().env)
    DUMPS.mkdir(parents=True, exist_ok=True)
    with start(program) as process, tempfile.TemporaryDirectory(dir=DUMPS) as folder:
        core = Path(folder, "core")

        def types() -> None:
            customers = heapscope.histogram("-p", process.pid)["Corpus.Shop.Customer"][0]
            assert customers >= process.answers["customers"]

        def snapshot() -> None:
            heapscope.run("snapshot", "-p", process.pid, "-o", core)
            core.unlink()

        def createdump() -> None:
            assert program.createdump
            output(program.createdump, "--withheap", "--name", core, process.pid, env={})
            core.unlink()

        ours = {"`types -p`": stall(process, types), "`snapshot`": stall(process, snapshot)}
        theirs = stall(process, createdump)
    table = Comparison("The longest stall of a thread that wakes every millisecond", "createdump")
    for label, seconds in ours.items():
        table.add(label, seconds, theirs, 10)
