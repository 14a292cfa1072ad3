"""Looking at a running process from outside, and corpus/live/subject.c."""

import contextlib
import ctypes
import os
import re
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from . import heapscope
from .elfcore import PT_LOAD, segments
from .programs import Process, Program
from .project import Argument, Unavailable, make

# Seconds; far above what a loaded machine needs.
PATIENCE = 60

SYS_PROCESS_MADVISE, MADV_PAGEOUT = 440, 21


def subject(*modes: str) -> Program:
    return Program([make("build/corpus/live/subject"), *modes])


def thread_fields(pid: int, key: str) -> list[str]:
    """The first word of a line of each thread's status."""
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            found += re.findall(rf"^{key}:\s*(\S+)", (task / "status").read_text(), re.MULTILINE)
    return found


def is_free(pid: int) -> bool:
    """Whether no thread is traced or stopped."""
    return set(thread_fields(pid, "TracerPid")) == {"0"} and \
        not set(thread_fields(pid, "State")) & {"t", "T"}


def memory(pid: int) -> dict[str, int]:
    """Exact counts from the page tables, in KiB."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return {key: int(size) for key, size in re.findall(r"^(\w+):\s*(\d+) kB", text, re.MULTILINE)}


def page_out(pid: int, prefix: str) -> None:
    """Do to the mappings of files with this prefix what the kernel does when memory is short."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    found = re.findall(rf"^(\w+)-(\w+) rw.* {re.escape(prefix)}", maps, re.MULTILINE)
    assert found
    handle = os.pidfd_open(pid)
    for start, end in found:
        span = (ctypes.c_ulong * 2)(int(start, 16), int(end, 16) - int(start, 16))
        done = ctypes.CDLL(None).syscall(SYS_PROCESS_MADVISE, handle, span, 1, MADV_PAGEOUT, 0)
        if done < 0:
            raise Unavailable("process_madvise() is not allowed")
    os.close(handle)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.001)


def peek(core: Path, address: int, size: int) -> bytes | None:
    """Bytes of one segment, or None if the core does not have them."""
    for segment in segments(core):
        if segment.type == PT_LOAD and 0 <= address - segment.address <= segment.file_size - size:
            with core.open("rb") as file:
                return os.pread(file.fileno(), size, segment.offset + address - segment.address)
    return None


@contextlib.contextmanager
def running(*arguments: Argument, **options: Any) -> "Iterator[subprocess.Popen[str]]":
    """heapscope in the background."""
    with subprocess.Popen(heapscope.command(*arguments), env=heapscope.ENVIRONMENT, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, **options) as child:
        try:
            yield child
        finally:
            child.kill()


@contextlib.contextmanager
def working(process: Process, line: str, interval: float) -> Iterator[None]:
    """Ask a program for more work at intervals, up to a thousand times."""
    done = threading.Event()

    def load() -> None:
        for _ in range(1000):
            if not done.wait(interval):
                process.ask(line)

    loader = threading.Thread(target=load)
    loader.start()
    try:
        yield
    finally:
        done.set()
        loader.join()
