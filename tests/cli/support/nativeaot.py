"""corpus/dotnet/Ahead, compiled with NativeAOT; mk/dotnet-publish.mk has the forms."""

import re
import struct
import sys
from pathlib import Path

from . import dotnet, elfcore, published
from .programs import Program
from .project import Argument

# As dotnet.SMALL_HEAP, but NativeAOT ignores a number that begins with 0x.
SMALL_HEAP = {"DOTNET_GCHeapHardLimit": "8000000"}
ENVIRONMENT = SMALL_HEAP | dotnet.WORKSTATION | dotnet.NO_DIAGNOSTICS


def executable(form: str = "10") -> Path:
    """`form` is a major version, or "small": built for size, without stack traces, not stripped."""
    return published.executable(f"aot-{form}", "Ahead")


def scenario(name: str, *arguments: Argument, form: str = "10",
             env: dict[str, str] | None = None) -> Program:
    """It ships no createdump, so it is dumped by CoreCLR's."""
    path = executable(form)
    return Program([path, name, *arguments], ENVIRONMENT | (env or {}),
                   createdump=dotnet.program(path).createdump)


def in_library() -> Program:
    """The scenario "planted" in a shared library, which Python has loaded."""
    path = published.executable("aot-library", "Ahead.so")
    host = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).plant()"
    return Program([sys.executable, "-I", "-c", host, path], ENVIRONMENT, inputs=[path])


def module_header(core: bytes) -> int:
    """Where a core of .NET 10 has the header that states the version and lists the sections."""
    (header,) = re.finditer(rb"RTR\0\x10\0\0\0\0\0\0\0.\0\x18\x01", core, re.DOTALL)
    return header.start()


def section(path: Path, number: int) -> bytes:
    """One of those sections, from a full dump."""
    core = path.read_bytes()
    header = module_header(core)
    rows = struct.iter_unpack("<IIQQ", core[header + 16:header + 16 + 24 * core[header + 12]])
    start, end = next(row[2:] for row in rows if row[0] == number)
    offset = elfcore.file_offset(path, start)
    return core[offset:offset + end - start]
