"""The ledger's total beside the kernel's RSS: live, from a snapshot, and estimated from cores.

Rows are the services of corpus/incidents. The second table takes those that BENCH_ROWS picks with
the label "cores", such as "cores java/deflaters".
"""

import dataclasses
import tempfile
from pathlib import Path

from frame import Table, wanted
from support import BUILD, Process, dotnet, heapscope, incidents, java, live, start, take
from support.project import Argument

PATIENT: list[Argument] = ["--max-pause", 60_000]
WITH_CORES = ["dotnet/plain-api", "dotnet/skia-cache", "dotnet/malloc-bloat", "java/healthy-web",
              "java/deflaters", "java/direct-buffers", "c/order-router"]


def rss(process: Process) -> int:
    return live.memory(process.pid)["Rss"] << 10


def ledger(*target: Argument) -> tuple[int, int]:
    """The total, and the part of it that no other explains."""
    answer = heapscope.json("native", *target, status=incidents.ANSWERED)
    return answer["resident"], sum(p["bytes"] for p in answer["parts"] if p["kind"] == "other")


def off_by(found: int, truth: int) -> str:
    return f"{found / truth - 1:+.1%}"


def measure(folder: Path) -> None:
    table = Table("Measured", "Incident", "RSS", "Live", "Snapshot", "Unexplained")
    for incident in incidents.ALL:
        if not wanted(f"{incident.set} {incident.kind} {incident.name}"):
            continue
        with start(incidents.program(incident)) as process:
            total, other = ledger("-p", process.pid, *PATIENT)
            then = rss(process)
            heapscope.run("snapshot", "-p", process.pid, "-o", folder / "core", *PATIENT,
                          status=incidents.ANSWERED)
            now = rss(process)
        table.row(incident.name, f"{then >> 20} MiB", off_by(total, then),
                  off_by(ledger(folder / "core")[0], now), f"{other / total:.1%}")
        (folder / "core").unlink()


def estimate(incident: incidents.Incident, kind: str, folder: Path) -> str:
    program = incidents.program(incident)
    if kind in ("heap", "full") and not program.createdump:
        return ""
    # gcore writes out all that a runtime reserves.
    if kind == "gcore" and program.createdump:
        program = dataclasses.replace(program, env=program.env | dotnet.SMALL_HEAP)
    elif kind == "gcore" and program.is_managed:
        limits = [flag for flag in java.SMALL if "Size=" in flag]
        program = dataclasses.replace(program, argv=[program.argv[0], *limits, *program.argv[1:]])
    with start(program) as process:
        truth = rss(process)
        core = take(process, folder / "core", kind)
    total = ledger(core)[0]
    core.path.unlink()
    return off_by(total, truth)


def run() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        measure(Path(folder))
        table = Table("Estimated", "Incident", "--withheap", "--full", "gcore", "Kernel")
        for incident in incidents.ALL:
            if incident.name in WITH_CORES and wanted(f"cores {incident.name}"):
                table.row(incident.name, *(estimate(incident, kind, Path(folder))
                                           for kind in ("heap", "full", "gcore", "kernel")))
