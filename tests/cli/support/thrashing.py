"""Dumps of programs that have an old leak and collect most of the time, and their verdicts."""

import dataclasses
import os
import random
import re
import signal
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from . import dotnet, heapscope, java, tenure
from .dumps import Dump, take
from .programs import Process, Program, start

# What the program spends its time on: collections of the young generations, or of the whole heap.
MODES = ["young", "full"]
# Small nurseries make collections frequent.
DOTNET = {"DOTNET_GCgen0size": "0x100000", "DOTNET_GCDynamicAdaptationMode": "0"}


def _dotnet(env: dict[str, str]) -> Callable[[str, str], Program]:
    return lambda mode, version: dotnet.scenario("thrashing", mode, runtime=version or "10",
                                                 env=DOTNET | env)


def _java(collector: str, flags: str = "") -> Callable[[str, str], Program]:
    return lambda mode, version: java.scenario("thrashing", mode, jdk=version or "21",
                                               collector=collector, flags=f"-Xmn4m {flags}")


COLLECTORS: dict[str, Callable[[str, str], Program]] = {
    "workstation": _dotnet(dotnet.WORKSTATION),
    "server": _dotnet(dotnet.SERVER),
    "large-objects": _dotnet({"DOTNET_GCLOHCompact": "1"}),
    "segments": _dotnet(dotnet.SEGMENTS),
    "G1": _java("G1"),
    "Parallel": _java("Parallel"),
    "Serial": _java("Serial"),
    "compact-headers": _java("G1", "-XX:+UseCompactObjectHeaders"),
    "tenure": lambda mode, version: tenure.program("thrashing", mode),
}


@dataclasses.dataclass(frozen=True)
class Score:
    moving: bool
    named: bool  # the first suspect is the leak, under its owner
    exact: bool  # and all its objects are counted
    faults: list[str]  # false statements
    report: Any


def score(core: Dump) -> Score:
    planted = core.answers
    report = heapscope.json("report", core, status=(heapscope.COMPLETE, heapscope.PARTIAL))
    suspects = report["suspects"] or []
    leaks = [s for s in suspects if s["root"] == planted["owner"]]
    counts = [step["count"] for s in leaks for step in s["path"] if step["type"] == planted["type"]]
    exact = counts == [planted["count"]]
    faults = [f"false suspect {s['root']}" for s in suspects if s not in leaks]
    faults += [f"false hang {hang}" for hang in report["hangs"] or []]
    if report["complete"] and not exact:
        faults.append(f"complete, but counts {counts}")
    if sum(counts) > planted["count"]:
        faults.append(f"counts {counts}")
    moving = any("collection was moving" in warning for warning in report["warnings"])
    if moving and report["complete"]:
        faults.append("complete, though objects were moving")
    return Score(moving, bool(counts), exact, faults, report)


def is_moving(core: Dump) -> bool:
    info = heapscope.json("info", core, status=(heapscope.COMPLETE, heapscope.PARTIAL))
    return bool(info["runtime"]["moving"])


def stop_anywhere(process: Process, longest: float = 0.1) -> None:
    """Let it run for a moment, and stop all its threads at once."""
    process.child.send_signal(signal.SIGCONT)
    time.sleep(random.uniform(longest / 5, longest))
    process.child.send_signal(signal.SIGSTOP)
    change = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED)
    assert change and change.si_code == os.CLD_STOPPED, f"{change}:\n{process.errors()}"


def dumps_of(process: Process, count: int, path: Path) -> Iterator[Dump]:
    """Each dump takes the place of the one before."""
    if process.program.createdump:
        process.ask("start")
    time.sleep(0.5)
    for _ in range(count):
        stop_anywhere(process)
        yield take(process, path)


def dumps(collector: str, mode: str, count: int, path: Path, version: str = "") -> Iterator[Dump]:
    with start(COLLECTORS[collector](mode, version)) as process:
        yield from dumps_of(process, count, path)


# What the log says last while objects are moved.
BEFORE_RELOCATION = "Relocate Start|strong roots|Concurrent evacuation|Init Update Refs"


def restless(jdk: str, collector: str, mode: str, flags: str = "") -> Program:
    """For Shenandoah and ZGC, which has medium pages from this size of heap on."""
    return java.scenario("restless,thrashing", mode, jdk=jdk, collector=collector,
                         flags=f"-Xms128m -Xmx128m -Xlog:gc,gc+phases:gc.log {flags}")


def stop_in_relocation(process: Process) -> None:
    """Stop a restless() program while it moves objects. Its log names each phase as that ends."""
    for _ in range(2000):
        stop_anywhere(process, 0.01)
        last = (process.folder / "gc.log").read_text().splitlines()[-1]
        if re.search(BEFORE_RELOCATION, last):
            return
    raise AssertionError("the program was never stopped during a relocation")
