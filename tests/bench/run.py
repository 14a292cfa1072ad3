"""run.py [NAME...]: call run() in each bench_NAME.py of this folder; by default in all."""

import importlib
import os
import re
import sys
import traceback
from pathlib import Path

from support import Unavailable


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{model[1] if model else 'Unknown processor'}, {len(os.sched_getaffinity(0))} cores, "
            f"{memory:.0f} GiB; whole processes, warm page cache.")


def main(names: list[str]) -> int:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    if not set(names) <= set(known):
        print(f"The benchmarks are: {' '.join(known)}", file=sys.stderr)
        return 2

    print(describe_machine())
    status = 0
    for name in names or known:
        print(f"\n## {name}", flush=True)
        try:
            importlib.import_module(f"bench_{name}").run()
        except Unavailable as reason:
            print(f"\nSkipped: {reason}")
        except AssertionError:
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
