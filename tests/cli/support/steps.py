"""An arm64 process one instruction at a time, which shows who has called whom without unwinding."""

import dataclasses
import signal
import struct
from pathlib import Path
from typing import Iterator

from . import elfcore
from .dumps import KINDS, Dump
from .programs import Process
from .project import make

COUNT = 300
STACK_BYTES = 2048
# As corpus/dotnet/host/step.c writes it.
RECORD = struct.Struct(f"<Q272s{STACK_BYTES}s")
# sp and the pc follow it.
LR = 30
# From a thread's id to its registers, in its note.
REGS_AFTER_TID = 80


@dataclasses.dataclass(frozen=True)
class Step:
    tid: int
    # The pc and sp of each call that was seen to begin and has not returned, the innermost first.
    callers: list[tuple[int, int]]


def _take(process: Process, path: Path) -> None:
    """Step every running thread, and then dump."""
    stepper = make("build/dotnet/step")
    process.run("sleep", 2)
    process.send_signal(signal.SIGSTOP)
    while set(process.thread_states()) != {"T"}:
        pass
    with process.writing(path.with_suffix(".steps")) as written:
        process.run(stepper, process.pid, COUNT, written)
    KINDS["heap"](process, path)


KINDS["stepped"] = _take


def _regs_offset(path: Path, tid: int) -> int:
    notes = next(s for s in elfcore.segments(path) if s.type == elfcore.PT_NOTE)
    with path.open("rb") as file:
        data = file.read(notes.offset + notes.file_size)
    head, at = struct.pack("<III", 5, 392, 1), notes.offset
    while struct.unpack_from("<I", data, (at := data.index(head, at) + 52))[0] != tid:
        pass
    return at + REGS_AFTER_TID


def replay(core: Dump, path: Path) -> Iterator[Step]:
    """Make `path` a copy of the dump with one thread as it was at each distinct instruction."""
    callers: dict[int, list[tuple[int, int]]] = {}
    after: dict[int, int] = {}
    seen = set()
    with core.copy(path).open("r+b", buffering=0) as file:
        for tid, regs, stack in RECORD.iter_unpack(core.path.with_suffix(".steps").read_bytes()):
            lr, sp, pc = struct.unpack_from("<3Q", regs, 8 * LR)
            calls = callers.setdefault(tid, [])
            if lr == after.get(tid) and pc not in (lr, lr - 4):
                calls.insert(0, (lr, sp))
            elif calls[:1] == [(pc, sp)]:
                del calls[0]
            after[tid] = pc + 4
            # createdump keeps a stack only from the page that its pointer has ended in.
            if pc in seen or not any(s.address <= sp < s.address + s.file_size - STACK_BYTES
                                     for s in elfcore.segments(path)):
                continue
            seen.add(pc)
            for offset, data in ((_regs_offset(path, tid), regs),
                                 (elfcore.file_offset(path, sp), stack)):
                file.seek(offset)
                file.write(data)
            yield Step(tid, list(calls))
