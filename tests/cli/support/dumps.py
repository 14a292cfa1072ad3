"""Dumps of running programs, and a cache of them."""

import dataclasses
import functools
import hashlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Callable

from .programs import Process, Program, let_start, start
from .project import BUILD, ROOT, TIMEOUT, Unavailable, locked, output, tool, word

CACHE = BUILD / "dumps"


@dataclasses.dataclass(frozen=True)
class Dump:
    """Stands for its path wherever one is wanted. Cached dumps are shared: change only copies."""

    path: Path
    answers: Any
    pid: int

    def __fspath__(self) -> str:
        return str(self.path)

    def copy(self, path: Path) -> Path:
        output("cp", "--sparse=always", self.path, path)
        return path


def _createdump(option: str, process: Process, path: Path) -> None:
    assert process.program.createdump, "createdump is for .NET programs"
    for tries_left in reversed(range(5)):
        try:
            output(process.program.createdump, option, "--name", path, process.pid, env={})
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
    """Let `provoke` make the process die, and move the core that the kernel writes to `path`."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if not re.fullmatch(r"[^|@/][^/]*", pattern):
        raise Unavailable(f"core_pattern is '{pattern}', not a file in the working directory")
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if limit != resource.RLIM_INFINITY:
        raise Unavailable(f"the hard limit on core files is {limit} bytes")

    resource.prlimit(process.pid, resource.RLIMIT_CORE, (limit, limit))
    provoke()
    process.child.wait(TIMEOUT)
    (core,) = filter(_is_elf, process.folder.iterdir())
    shutil.move(core, path)


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _kernel(process: Process, path: Path) -> None:
    # A signal that dumps core and that no runtime handles.
    expect_core(process, path, lambda: process.child.send_signal(signal.SIGSYS))


KINDS: dict[str, Callable[[Process, Path], None]] = {
    "heap": functools.partial(_createdump, "--withheap"),
    "full": functools.partial(_createdump, "--full"),
    "mini": functools.partial(_createdump, "--normal"),
    "gcore": _gcore,
    "kernel": _kernel,
}


def _default_kind(program: Program) -> str:
    return "heap" if program.createdump else "gcore"


def take(process: Process, path: Path, kind: str | None = None) -> Dump:
    """Dump a process in one of KINDS: createdump's default for .NET, else gcore.

    The kind "kernel" ends the process.
    """
    KINDS[kind or _default_kind(process.program)](process, path)
    # Only to save space; not every file system can.
    subprocess.run(["fallocate", "--dig-holes", path], stderr=subprocess.DEVNULL)
    return Dump(path, process.answers, process.pid)


def _name(program: Program, kind: str) -> str:
    words = [word(argument).replace(f"{ROOT}/", "") for argument in program.argv]
    digest = hashlib.sha256(repr((words, sorted(program.env.items()))).encode()).hexdigest()
    label = re.sub(r"[^\w.]+", "-", " ".join(os.path.basename(w) for w in words))
    return f"{label[:80]}-{kind}-{digest[:8]}"


def _stamp(program: Program) -> str:
    digest = hashlib.sha256()
    for path in map(word, program.inputs or program.argv):
        if os.path.isabs(path) and os.path.isfile(path):
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def dump(program: Program, kind: str | None = None, cache: Path = CACHE,
         prepare: Callable[[Process], None] | None = None) -> Dump:
    """A dump of the program after it gave its answers, made once and kept until it changes.

    `prepare` may drive the process first; its name is part of the dump's identity.
    """
    kind = kind or _default_kind(program)
    name = _name(program, f"{kind}-{prepare.__name__}" if prepare else kind)
    path, record, stamp = cache / f"{name}.core", cache / f"{name}.json", _stamp(program)

    with locked(cache / f"{name}.lock"):
        if path.exists() and record.exists():
            saved = json.loads(record.read_text())
            if saved["stamp"] == stamp:
                return Dump(path, saved["answers"], saved["pid"])
        for stale in cache.glob(f"{name}.*"):
            if stale.suffix != ".lock":
                stale.unlink()
        with start(program) as process:
            (prepare or let_start)(process)
            taken = take(process, path, kind)
        record.write_text(json.dumps({"stamp": stamp, "answers": taken.answers, "pid": taken.pid}))
        return taken
