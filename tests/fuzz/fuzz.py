"""Run the fuzzers side by side: for a time, or else for a fixed number of seeded runs."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator, NamedTuple

import seeds
from seeds import FOLDER

# The timeout is wall time, and far above what a loaded machine needs.
CAPS = ["-timeout=300", "-rss_limit_mb=2048"]


class Target(NamedTuple):
    program: str
    short_runs: int
    inputs: Callable[[], Iterator[bytes]] = lambda: iter([bytes(8)])
    cases: Callable[[], Iterator[str]] = lambda: iter([])
    malloc_limit_mb: int = 1024


TARGETS = {
    "parsers": Target("parsers", 50_000, inputs=seeds.parsers),
    # A zstd frame may ask for a window of 2 GiB, of which it touches only what it fills.
    "files": Target("files", 3000, inputs=seeds.files, malloc_limit_mb=2100),
    "dotnet": Target("dumps", 100, cases=seeds.dotnet_cases),
    "native": Target("dumps", 300, cases=seeds.native_cases),
    "malloc": Target("dumps", 300, cases=seeds.malloc_cases),
    "jvm": Target("dumps", 60, cases=seeds.jvm_cases),
}


def prepare(name: str, keep_corpus: bool) -> None:
    folder = FOLDER / "runs" / name
    if not keep_corpus:
        shutil.rmtree(folder / "corpus", ignore_errors=True)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[name].inputs()):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    (folder / "cases").write_text("".join(f"{case}\n" for case in TARGETS[name].cases()))


def fuzz(name: str, seconds: int | None) -> bool:
    target, folder = TARGETS[name], FOLDER / "runs" / name
    program, cases = str(FOLDER / target.program), str(folder / "cases")
    length = [f"-max_total_time={seconds}"] if seconds else \
        ["-seed=1", f"-runs={target.short_runs}"]
    began = time.monotonic()
    with (folder / "log").open("w") as log:
        child = subprocess.Popen(
            [program, *CAPS, *length, "-len_control=0", "-close_fd_mask=2", "-reload=0",
             f"-malloc_limit_mb={target.malloc_limit_mb}", "-print_final_stats=1",
             f"-artifact_prefix={folder}/", folder / "corpus"],
            env={"PATH": os.defpath, "FUZZ_CASES": cases, "UBSAN_OPTIONS": "print_stacktrace=1"},
            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    text = (folder / "log").read_text(errors="replace")
    runs = "".join(re.findall(r"number_of_executed_units: (\d+)", text))
    print(f"{name}: {'FAILED' if status else 'clean'} after {runs} runs, "
          f"{time.monotonic() - began:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU",
          flush=True)
    if status:
        print(*(line for line in text.splitlines()[-120:] if not line.startswith("#")), sep="\n")
        for found in re.findall(r"Test unit written to (.*)", text):
            print(f"To repeat: FUZZ_CASES={shlex.quote(cases)}", shlex.join([program, found]))
    return not status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("targets", nargs="*", metavar="|".join(TARGETS), default=list(TARGETS))
    options = parser.parse_args()
    for name in options.targets:
        prepare(name, keep_corpus=bool(options.seconds))
    with ThreadPoolExecutor(len(options.targets)) as pool:
        return int(not all(list(pool.map(lambda name: fuzz(name, options.seconds),
                                         options.targets))))


if __name__ == "__main__":
    sys.exit(main())
