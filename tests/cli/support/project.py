"""Where things are in the checkout, and how to get them built."""

import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Union

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"
TOOLCHAINS = ROOT / ".toolchains"

# Seconds after which a child counts as hung; far above what a loaded machine needs.
TIMEOUT = 600

Argument = Union[str, int, "os.PathLike[str]"]


class Unavailable(Exception):
    """A toolchain or a permission is missing: a skip with this reason, or with CI=true a fault."""


def word(argument: Argument) -> str:
    return str(argument) if isinstance(argument, int) else os.fspath(argument)


def tool(name: str) -> str:
    """The path of a program on PATH."""
    path = shutil.which(name)
    if not path:
        raise Unavailable(f"{name} is not installed")
    return path


def toolchain(family: str, name: str) -> Path:
    """A folder that scripts/FAMILY-toolchains made."""
    path = TOOLCHAINS / family / name
    if not path.exists():
        missing = path.with_name(f"{name}.missing")
        reason = missing.read_text().strip() if missing.exists() else "run `make toolchains`"
        raise Unavailable(f"the toolchain {family}/{name} is missing: {reason}")
    return path.resolve()


def output(*argv: Argument, env: dict[str, str] | None = None) -> str:
    """Run a helper that must succeed, and return what it printed."""
    done = subprocess.run([word(a) for a in argv], env=env, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, errors="replace", timeout=TIMEOUT)
    assert done.returncode == 0, f"{done.args} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@functools.cache
def make(target: str) -> Path:
    """Bring a make target up to date, without sanitizers, and return its path."""
    outer = {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "SANITIZE", "BUILD"}
    # What is published shares no file with other targets, and takes long.
    with locked(BUILD / ("publish.lock" if "/published/" in target else "make.lock")):
        output("make", "-C", ROOT, target,
               env={name: value for name, value in os.environ.items() if name not in outer})
    return ROOT / target
