"""Corpus programs. Each prints its answers as a line of JSON, then waits on standard input."""

import contextlib
import ctypes
import dataclasses
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

from . import selection
from .project import BUILD, TIMEOUT, Argument, word

PR_SET_PTRACER = 0x59616d61


@dataclasses.dataclass(frozen=True)
class Program:
    argv: Sequence[Argument]
    # The whole environment: nothing of the tester's may end up in a dump.
    env: dict[str, str] = dataclasses.field(default_factory=dict)
    # Files whose change makes a cached dump stale; by default those that argv names.
    inputs: Sequence[Path] = ()
    # Only for .NET programs.
    createdump: Path | None = None
    # It runs to make a dump that tests share.
    shared: bool = False

    @property
    def is_managed(self) -> bool:
        """.NET and Java programs take long to start and to dump."""
        return bool(self.createdump) or word(self.argv[0]).endswith("/java")


class Process:
    """A running program. It works in `folder`, which is removed when it ends."""

    def __init__(self, program: Program, child: "subprocess.Popen[bytes]", folder: Path) -> None:
        self.program = program
        self.child = child
        self.folder = folder
        self.pid = child.pid
        self.answers: Any = None
        self._unread = b""

    def _read_line(self) -> bytes:
        assert self.child.stdout
        while b"\n" not in self._unread:
            ready = select.select([self.child.stdout], [], [], TIMEOUT)[0]
            data = os.read(self.child.stdout.fileno(), 1 << 16) if ready else b""
            assert data, f"{self.program.argv} gave no answer:\n{self.errors()}"
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        return line

    def read(self) -> Any:
        """The next line of output that is a JSON object or array."""
        while not (line := self._read_line().lstrip()).startswith((b"{", b"[")):
            pass
        return json.loads(line)

    def send(self, line: str) -> None:
        assert self.child.stdin
        self.child.stdin.write(line.encode() + b"\n")

    def ask(self, line: str) -> Any:
        self.send(line)
        return self.read()

    def errors(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")


@contextlib.contextmanager
def start(program: Program, answers: bool = True) -> Iterator[Process]:
    """Start a program, wait for its answers unless it gives none, and kill it afterwards."""
    selection.before_start(program)
    prctl, tester = ctypes.CDLL(None).prctl, ctypes.c_ulong(os.getpid())

    def allow_tracing() -> None:
        """Under Yama our other children could not attach. Without Yama this fails harmlessly."""
        prctl(PR_SET_PTRACER, tester, 0, 0, 0)

    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=BUILD) as folder, \
            open(Path(folder, "stderr"), "wb") as errors, \
            subprocess.Popen([word(a) for a in program.argv], env=program.env, cwd=folder,
                             bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=errors, preexec_fn=allow_tracing) as child:
        try:
            process = Process(program, child, Path(folder))
            if answers:
                process.answers = process.read()
            yield process
        finally:
            child.kill()


def _is_busy(process: Process) -> bool:
    try:
        return any(stat.read_text().rsplit(")", 1)[1].split()[0] != "S"
                   for stat in Path(f"/proc/{process.pid}/task").glob("*/stat"))
    except (FileNotFoundError, ProcessLookupError):
        return True


def let_start(process: Process) -> None:
    """A thread that is only just being born has no stack to walk. Busy programs never rest."""
    deadline = time.monotonic() + 0.2
    while _is_busy(process) and time.monotonic() < deadline:
        time.sleep(0.005)


def settle(process: Process) -> None:
    """Wait until all threads sleep: one on its way there still makes and holds objects."""
    deadline, quiet = time.monotonic() + TIMEOUT, 0
    while quiet < 5:
        assert time.monotonic() < deadline, f"{process.program.argv} never came to rest"
        quiet = 0 if _is_busy(process) else quiet + 1
        time.sleep(0.01)
