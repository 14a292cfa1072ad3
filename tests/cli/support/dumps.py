"""Dumps of running programs."""

import dataclasses
import fcntl
import functools
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Callable

from . import heapscope
from .programs import Process, Program
from .project import output, tool


class Lease:
    """Keeps a cached dump from being deleted, for as long as something refers to this."""

    def __init__(self, path: Path) -> None:
        self._fd = os.open(path, os.O_RDONLY)
        fcntl.flock(self._fd, fcntl.LOCK_SH)

    def __del__(self) -> None:
        os.close(self._fd)


@dataclasses.dataclass(frozen=True)
class Dump:
    """Stands for its path wherever one is wanted. Cached dumps are shared: change only copies."""

    path: Path
    answers: Any
    pid: int
    lease: Lease | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def copy(self, path: Path) -> Path:
        output("cp", "--sparse=always", self.path, path)
        return path


def _createdump(option: str, process: Process, path: Path) -> None:
    assert process.program.createdump, "createdump is for .NET programs"
    for tries_left in reversed(range(5)):
        try:
            with process.writing(path) as written:
                process.run(process.program.createdump, option, "--name", written, process.pid)
            return
        except AssertionError as failure:
            # That of .NET 8 gives up if a thread ends while it attaches to the others.
            if not tries_left or "No such process" not in str(failure):
                raise


def _gcore(process: Process, path: Path) -> None:
    output(tool("gdb"), "-batch", "-nx", "-readnever", "-iex", "set auto-solib-add off",
           "-p", process.pid, "-ex", f"gcore {process.folder}/gcore", env={})
    shutil.move(process.folder / "gcore", path)


def expect_core(process: Process, path: Path, provoke: Callable[[], None]) -> None:
    process.expect_core(path, provoke)


def _kernel(process: Process, path: Path) -> None:
    # A signal that dumps core and that no runtime handles.
    process.expect_core(path, lambda: process.send_signal(signal.SIGSYS))


def _snapshot(process: Process, path: Path) -> None:
    heapscope.run("snapshot", "-p", process.pid, "-o", path, "--max-pause", 60000)


KINDS: dict[str, Callable[[Process, Path], None]] = {
    "heap": functools.partial(_createdump, "--withheap"),
    "full": functools.partial(_createdump, "--full"),
    "mini": functools.partial(_createdump, "--normal"),
    "gcore": _gcore,
    "kernel": _kernel,
    # Unlike a core, a snapshot says for how long each thread has been asleep.
    "snapshot": _snapshot,
}


def default_kind(program: Program) -> str:
    return "heap" if program.createdump else "kernel" if program.machine else "gcore"


def take(process: Process, path: Path, kind: str | None = None) -> Dump:
    """Dump a process in one of KINDS, or else in that of default_kind().

    The kind "kernel" ends the process.
    """
    KINDS[kind or default_kind(process.program)](process, path)
    # Only to save space; not every file system can.
    subprocess.run(["fallocate", "--dig-holes", path], stderr=subprocess.DEVNULL)
    return Dump(path, process.answers, process.pid)
