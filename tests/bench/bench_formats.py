"""One Java heap as a core, an hprof file, and compressed in three ways.

hprof-slurp is timed too if it is on PATH.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from bench_jvm import shop
from frame import DUMPS, Table, measure, seconds, verdict
from support import heapscope, java, start


def run() -> None:
    table = Table("Each form of one Java heap", "Work", "Time", "Beside", "Its time", "Ratio",
                  "Target")

    def row(work: str, ours: float, peer: str, theirs: float, least: float | None = None) -> None:
        table.row(work, seconds(ours), peer, seconds(theirs), f"{theirs / ours:.2f}×",
                  verdict(f"{least:.2f}×", theirs / ours >= least) if least else "")

    def types(path: Path) -> float:
        counted = heapscope.histogram(path)["corpus.Shop$Order"][0]
        assert counted == process.answers["orders"], f"the histogram of {path.name} is wrong"
        return measure(heapscope.command("types", path)).seconds

    DUMPS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DUMPS) as name, start(shop()) as process:
        core, ours, foreign, hprof, gzipped = (
            Path(name).resolve() / file for file in ("core", "ours.zst", "core.zst", "hprof", "gz"))
        java.jcmd(process, "GC.heap_dump", str(hprof))
        java.jcmd(process, "GC.heap_dump", "-gz=1", str(gzipped))
        heapscope.run("snapshot", "-p", process.pid, "-o", core)
        row("`snapshot -o FILE.zst`",
            measure(heapscope.command("snapshot", "-p", process.pid, "-o", ours)).seconds,
            "`zstd -1` of the snapshot", measure(["zstd", "-qf1", core, "-o", foreign]).seconds)
        subprocess.run(["sync"], check=True)
        row("`types` on hprof", types(hprof), "`types` on the core", types(core), 1 / 3)
        if slurp := shutil.which("hprof-slurp"):
            theirs = measure([slurp, hprof])
            assert re.search(rf"\b{process.answers['orders']} *\|.*Shop\$Order ", theirs.output)
            row("`types` on hprof", types(hprof), "hprof-slurp", theirs.seconds, 3)
        row("`types` on the JVM's gzip", types(gzipped), "`gzip -t`",
            measure(["gzip", "-t", gzipped]).seconds, 4)
        row("`types` on our `.zst`", types(ours), "`zstd -t`",
            measure(["zstd", "-qt", ours]).seconds)
        row("`types` on zstd's own", types(foreign), "`zstd -t`",
            measure(["zstd", "-qt", foreign]).seconds, 0.8)
