"""Dumps that tests share. One that nobody uses any more is deleted, unless there is room for it."""

import dataclasses
import fcntl
import functools
import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import Callable

from . import selection
from .dumps import Dump, Lease, default_kind, take
from .programs import Process, Program, let_start, start
from .project import BUILD, ROOT, TOOLCHAINS, locked, word

FOLDER = Path(os.environ.get("TEST_DUMPS", BUILD / "dumps")).absolute()
# How much all dumps may take before unused ones are deleted.
ROOM = int(os.environ.get("TEST_DUMPS_MIB", 3000)) << 20


def _name(program: Program, kind: str) -> str:
    words = [word(argument).replace(f"{ROOT}/", "") for argument in program.argv]
    setting = [*sorted(program.env.items()), *([program.machine] if program.machine else [])]
    digest = hashlib.sha256(repr((words, setting)).encode()).hexdigest()
    label = re.sub(r"\W+", "-", " ".join(os.path.basename(w) for w in words if w[:1] != "-"))
    return f"{label[:80]}-{kind}-{digest[:8]}"


@functools.cache
def _system() -> bytes:
    """A core does not hold the libraries that it needs, so it goes stale with them."""
    libc = re.search(r"/\S*/libc\.so\S*", Path("/proc/self/maps").read_text())
    versions = [path.read_text() for path in sorted(TOOLCHAINS.glob("*/*.version"))]
    return repr((libc and os.stat(libc[0]).st_mtime, versions)).encode()


def _stamp(program: Program) -> str:
    digest = hashlib.sha256(_system())
    for path in map(word, program.inputs or program.argv):
        if os.path.isabs(path) and os.path.isfile(path):
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def _files(record: Path) -> list[Path]:
    """The core and all that was kept beside it, but the lock."""
    return [path for path in record.parent.glob(f"{record.stem}.*") if path.suffix != ".lock"]


def dump(program: Program, kind: str | None = None, cache: Path = FOLDER,
         prepare: Callable[[Process], None] | None = None) -> Dump:
    """A dump of the program after it gave its answers. It lasts while the result is referred to.

    `prepare` may drive the process first; its name is part of the dump's identity.
    """
    selection.before_dump(program)
    kind = kind or default_kind(program)
    name = _name(program, f"{kind}-{prepare.__name__}" if prepare else kind)
    path, record, stamp = cache / f"{name}.core", cache / f"{name}.record", _stamp(program)

    with locked(cache / f"{name}.lock"):
        if not path.exists() or not record.exists() or \
                json.loads(record.read_text())["stamp"] != stamp:
            for stale in _files(record):
                stale.unlink()
            with start(dataclasses.replace(program, shared=True)) as process:
                (prepare or let_start)(process)
                take(process, path, kind)
            record.write_text(json.dumps({"stamp": stamp, "answers": process.answers,
                                          "pid": process.pid}))
        record.touch()
        saved, lease = json.loads(record.read_text()), Lease(record)
        selection.leases.append(lease)
        return Dump(path, saved["answers"], saved["pid"], lease)


def _is_free(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _delete_if_unused(record: Path) -> bool:
    with record.with_suffix(".lock").open("w") as making:
        if not _is_free(making.fileno()):
            return False
        with record.open() as using:
            if not _is_free(using.fileno()):
                return False
            for path in _files(record):
                path.unlink()
    return True


def sweep() -> None:
    """Delete dumps that no test or fixture uses, until the rest fit in ROOM.

    The large and long unused ones go first.
    """
    with locked(FOLDER / "sweep.lock"):
        sizes: dict[str, int] = {}
        scores: dict[Path, float] = {}
        for entry in os.scandir(FOLDER):
            name = entry.name.partition(".")[0]
            try:
                sizes[name] = sizes.get(name, 0) + entry.stat().st_blocks * 512
                if entry.name.endswith(".record"):
                    scores[Path(entry.path)] = time.time() - entry.stat().st_mtime
            except FileNotFoundError:
                continue  # Another worker is making it again.
        total = sum(sizes.values())
        for record in sorted(scores, key=lambda r: scores[r] * sizes[r.stem], reverse=True):
            if total > ROOM and _delete_if_unused(record):
                total -= sizes[record.stem]


def release() -> None:
    """Give up the dumps that were asked for since the last call, so that they may be deleted."""
    if selection.leases:
        selection.leases.clear()
        sweep()
