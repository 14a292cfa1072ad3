"""The programs in corpus/native, and gdb as the oracle for stacks."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from .dumps import Dump, expect_core
from .programs import Program, start
from .project import Argument, make, output, tool

COMPILED = ("gcc-O0", "gcc-O2", "clang-O0", "clang-O2")

# Runs in gdb. Frames that it makes up for tail calls are on no stack, so they are left out.
LIST_FRAMES = """
import json
threads = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames, frame = threads.setdefault(thread.ptid[1], []), gdb.newest_frame()
    while frame:
        where = frame.find_sal()
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append([frame.pc(), frame.name(), where.symtab and where.symtab.filename,
                           where.line])
        frame = frame.older()
print("FRAMES", json.dumps(threads))
"""


class Frame(NamedTuple):
    """Outside the corpus only the pc counts: in libc gdb picks other aliases and wrong lines."""

    pc: int
    function: str | None
    file: str | None
    line: int | None


def program(name: str, *arguments: Argument, variant: str = "gcc-O2") -> Program:
    tool(variant.split("-")[0])
    return Program([make(f"build/corpus/native/{variant}/{name}"), *arguments])


def _frame(pc: int, function: str | None, file: str | None, line: int | None) -> Frame:
    if not file or not re.search(r"\b(corpus|runtime)/", file):
        return Frame(pc, None, None, None)
    return Frame(pc, function, os.path.basename(file), line)


def gdb_frames(executable: Argument, core: Argument) -> dict[int, list[Frame]]:
    text = output(tool("gdb"), "-batch", "-nx", "-iex", "set debuginfod enabled off",
                  "-ex", "set backtrace past-main", "-ex", f"python exec({LIST_FRAMES!r})",
                  executable, core, env={})
    threads = json.loads(text.split("FRAMES", 1)[1])
    return {int(tid): [_frame(*frame) for frame in frames] for tid, frames in threads.items()}


def our_frames(document: Any) -> dict[int, list[Frame]]:
    return {thread["tid"]: [_frame(int(f["address"], 16), f["function"], f["file"], f["line"])
                            for f in thread["frames"]]
            for thread in document["threads"]}


def crash(dying: Program, folder: Path) -> Dump:
    """Tell a program to die, and return the core that the kernel writes."""
    with start(dying) as process:
        expect_core(process, folder / "core", lambda: process.send("die"))
        return Dump(folder / "core", process.answers, process.pid)
