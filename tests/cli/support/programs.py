"""Corpus programs. Each prints its answers as a line of JSON, then waits on standard input."""

import abc
import contextlib
import ctypes
import dataclasses
import json
import os
import re
import resource
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

from . import selection
from .project import BUILD, TIMEOUT, Argument, Unavailable, output, word

if TYPE_CHECKING:
    from .guest import Machine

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
    # The guest that it runs in; None for the host.
    machine: "Machine | None" = None

    @property
    def is_managed(self) -> bool:
        """.NET and Java programs take long to start and to dump."""
        return bool(self.createdump) or word(self.argv[0]).endswith("/java")


class Process(abc.ABC):
    """A running program. It works in `folder`, which is removed when it ends."""

    # Only on the host.
    child: "subprocess.Popen[bytes]"

    def __init__(self, program: Program, pid: int, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.pid = pid
        self.answers: Any = None
        self._unread = b""

    @abc.abstractmethod
    def _receive(self) -> bytes:
        """More of its output; nothing if it has ended or hangs."""

    @abc.abstractmethod
    def send(self, line: str) -> None:
        """Write to its standard input."""

    @abc.abstractmethod
    def send_signal(self, number: int) -> None:
        """As kill() does."""

    @abc.abstractmethod
    def thread_states(self) -> list[str]:
        """The kernel's letter for each thread."""

    @abc.abstractmethod
    def run(self, *argv: Argument) -> str:
        """Run a helper on the same machine, with no environment, and return what it printed."""

    @abc.abstractmethod
    def writing(self, path: Path) -> contextlib.AbstractContextManager[Path]:
        """Where a helper is to write a file that shall end up at `path`."""

    @abc.abstractmethod
    def expect_core(self, path: Path, provoke: Callable[[], None]) -> None:
        """Let `provoke` make it die, and move the core that the kernel writes to `path`."""

    def _read_line(self) -> bytes:
        while b"\n" not in self._unread:
            data = self._receive()
            assert data, f"{self.program.argv} gave no answer:\n{self.errors()}"
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        return line

    def read(self) -> Any:
        """The next line of output that is a JSON object or array."""
        while not (line := self._read_line().lstrip()).startswith((b"{", b"[")):
            pass
        return json.loads(line)

    def ask(self, line: str) -> Any:
        self.send(line)
        return self.read()

    def errors(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class HostProcess(Process):
    def __init__(self, program: Program, child: "subprocess.Popen[bytes]", folder: Path) -> None:
        super().__init__(program, child.pid, folder)
        self.child = child

    def _receive(self) -> bytes:
        assert self.child.stdout
        ready = select.select([self.child.stdout], [], [], TIMEOUT)[0]
        return os.read(self.child.stdout.fileno(), 1 << 16) if ready else b""

    def send(self, line: str) -> None:
        assert self.child.stdin
        self.child.stdin.write(line.encode() + b"\n")

    def send_signal(self, number: int) -> None:
        self.child.send_signal(number)

    def thread_states(self) -> list[str]:
        try:
            return [stat.read_text().rsplit(")", 1)[1].split()[0]
                    for stat in Path(f"/proc/{self.pid}/task").glob("*/stat")]
        except (FileNotFoundError, ProcessLookupError):
            return ["X"]

    def run(self, *argv: Argument) -> str:
        return output(*argv, env={})

    def writing(self, path: Path) -> contextlib.AbstractContextManager[Path]:
        return contextlib.nullcontext(path)

    def expect_core(self, path: Path, provoke: Callable[[], None]) -> None:
        pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
        if not re.fullmatch(r"[^|@/][^/]*", pattern):
            raise Unavailable(f"core_pattern is '{pattern}', not a file in the working directory")
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
        if limit != resource.RLIM_INFINITY:
            raise Unavailable(f"the hard limit on core files is {limit} bytes")

        resource.prlimit(self.pid, resource.RLIMIT_CORE, (limit, limit))
        provoke()
        self.child.wait(TIMEOUT)
        (core,) = filter(_is_elf, self.folder.iterdir())
        shutil.move(core, path)


@contextlib.contextmanager
def _start_on_host(program: Program) -> Iterator[Process]:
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
            yield HostProcess(program, child, Path(folder))
        finally:
            child.kill()


@contextlib.contextmanager
def start(program: Program, answers: bool = True) -> Iterator[Process]:
    """Start a program, wait for its answers unless it gives none, and kill it afterwards."""
    selection.before_start(program)
    with (program.machine.start if program.machine else _start_on_host)(program) as process:
        if answers:
            process.answers = process.read()
        yield process


def _is_busy(process: Process) -> bool:
    return any(state != "S" for state in process.thread_states())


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
