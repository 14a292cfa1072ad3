"""Time whole processes and print Markdown tables.

BENCH_DUMPS   the folder that keeps the big dumps (build/bench)
BENCH_RUNS    the most runs of one command (5); the median counts
BENCH_ROWS    a regular expression: measure only the rows whose label it matches
"""

import dataclasses
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Sequence

from support import BUILD, ROOT, Dump, Program, dump
from support.project import Argument, word

DUMPS = Path(os.environ.get("BENCH_DUMPS", BUILD / "bench")).absolute()
RUNS = int(os.environ.get("BENCH_RUNS", 5))
# A command is not repeated once its runs have taken this many seconds.
PATIENCE = 10.0


@dataclasses.dataclass(frozen=True)
class Timing:
    seconds: float
    output: str


def wanted(label: str) -> bool:
    return re.search(os.environ.get("BENCH_ROWS", ""), label) is not None


def big_dump(program: Program, *sources: str, kind: str | None = None) -> Dump:
    """A dump in the page cache, remade only when `sources` (paths in the checkout) change."""
    if sources:
        program = dataclasses.replace(program, inputs=[ROOT / source for source in sources])
    made = dump(program, kind, cache=DUMPS)
    with made.path.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass
    return made


def measure(argv: Sequence[Argument], env: dict[str, str] | None = None) -> Timing:
    """The median wall time of a command that must succeed, and the output of the middle run."""
    runs: list[Timing] = []
    while len(runs) < RUNS and sum(run.seconds for run in runs) < PATIENCE:
        with tempfile.TemporaryFile("w+", errors="replace") as file:
            began = time.perf_counter()
            done = subprocess.run([word(a) for a in argv], env=os.environ | (env or {}),
                                  stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE)
            took = time.perf_counter() - began
            assert done.returncode == 0, f"{done.args} gave {done.returncode}: {done.stderr!r}"
            file.seek(0)
            runs.append(Timing(took, file.read()))
    runs.sort(key=lambda run: run.seconds)
    return Timing(statistics.median(run.seconds for run in runs), runs[len(runs) // 2].output)


def cold(of: Dump, command: list[str]) -> float:
    """The median wall time of a command that finds none of the dump in the page cache."""
    runs: list[float] = []
    while len(runs) < RUNS and sum(runs) < PATIENCE:
        with of.path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        runs.append(time.perf_counter() - began)
    return statistics.median(runs)


def reading(of: Dump) -> list[str]:
    """A command that reads the dump once, in order."""
    return ["dd", f"if={of.path}", "of=/dev/null", "bs=8M"]


def peak_anonymous(argv: Sequence[Argument], env: dict[str, str] | None = None) -> int:
    """The most anonymous memory that a command holds, in bytes, sampled in a run of its own.

    The kernel's own peak will not do: it counts the pages of the mapped dump too.
    """
    peak = 0
    with subprocess.Popen([word(a) for a in argv], env=os.environ | (env or {}),
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            sizes = re.findall(r"^Rss(?:Anon|Shmem):\s*(\d+) kB", status, re.MULTILINE)
            peak = max(peak, 1024 * sum(map(int, sizes)))
            time.sleep(0.001)
    assert child.returncode == 0, f"{child.args!r} gave {child.returncode}"
    return peak


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.2f} s"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


class Table:
    """A Markdown table, printed row by row as the figures come in."""

    def __init__(self, title: str, *columns: str) -> None:
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: str) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)


class Comparison(Table):
    """Our times beside a peer's, with the ratio and the least ratio that we aim for."""

    def __init__(self, title: str, peer: str, ours: str = "heapscope") -> None:
        super().__init__(title, "Work", ours, peer, "Ratio", "Target")

    def add(self, label: str, ours: float, theirs: float, target: float | None = None) -> None:
        ratio = theirs / ours
        self.row(label, seconds(ours), seconds(theirs), f"{ratio:.1f}×",
                 verdict(f"{target:g}×", ratio >= target) if target else "")
