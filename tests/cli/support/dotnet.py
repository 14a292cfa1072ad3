""".NET runtimes, the C# corpus, and ClrMD as an oracle."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from . import arm64
from .dumps import Dump
from .programs import Program
from .project import ROOT, Argument, locked, make, output, toolchain, word

MICROSOFT = ["8", "9", "10", "11"]
# Those that have a contract descriptor.
DESCRIBED = ["9", "10", "11"]
# These run in the guest.
ARM64 = [f"arm64-{major}" for major in MICROSOFT]
CONDA = ["conda-8", "conda-9", "conda-10"]

WORKSTATION = {"DOTNET_gcServer": "0"}
SERVER = {"DOTNET_gcServer": "1"}
SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}
# ClrMD and heapscope may fairly differ about what a background sweep has yet to free.
NO_BACKGROUND_GC = {"DOTNET_gcConcurrent": "0"}
# gcore writes out all the address space that the collector reserves: 256 GiB without a limit.
SMALL_HEAP = {"DOTNET_GCHeapHardLimit": "0x8000000"}
# A killed process would leave its diagnostic sockets in /tmp.
NO_DIAGNOSTICS = {"DOTNET_EnableDiagnostics": "0"}
QUICK_START = {"DOTNET_EnableWriteXorExecute": "0", "DOTNET_TieredPGO": "0"}
EM_AARCH64 = b"\xb7\0"


def root(name: str) -> Path:
    """A folder that scripts/dotnet-toolchains made: a runtime, "sdk" or "tools"."""
    return toolchain("dotnet", name)


def library(runtime: str, name: str) -> Path:
    """One of a runtime's native libraries."""
    return max(root(runtime).glob(f"shared/Microsoft.NETCore.App/*/{name}"))


def descriptor_text(runtime: str) -> bytes:
    """The JSON of a runtime's contract descriptor."""
    texts = re.findall(rb'\{"version":\d+,"baseline":[^\0]*',
                       library(runtime, "libcoreclr.so").read_bytes())
    return bytes(max(texts, key=len))


def assembly(name: str, debug: bool = False) -> Path:
    """Build NAME.csproj."""
    root("sdk")
    return make(f"build/dotnet/{'debug/' if debug else ''}{name}/{name}.dll")


def program(dll: Path, *arguments: Argument, runtime: str | Path = "10",
            env: dict[str, str] | None = None) -> Program:
    """An assembly to run on a named runtime, or on the one in a folder."""
    if runtime in ARM64:
        return arm64.port(program(dll, *arguments, runtime=str(runtime).removeprefix("arm64-"),
                                  env=env))
    home = root(runtime) if isinstance(runtime, str) else runtime
    createdump = max(home.glob("shared/Microsoft.NETCore.App/*/createdump"),
                     key=lambda path: int(path.parent.name.split(".")[0]))
    return Program([home / "dotnet", dll, *arguments], NO_DIAGNOSTICS | (env or {}),
                   createdump=createdump)


def scenario(name: str, *arguments: Argument, runtime: str = "10",
             env: dict[str, str] | None = None, debug: bool = False) -> Program:
    """A scenario of corpus/dotnet/Corpus."""
    return program(assembly("Corpus", debug), name, *arguments, runtime=runtime, env=env)


def compiler() -> Program:
    """The SDK's C# compiler, held in the middle of compiling the corpus."""
    csc = max(root("sdk").glob("sdk/*/Roslyn/bincore/csc.dll"))
    return scenario("compiler", csc, str(ROOT / "corpus/dotnet/Corpus"), runtime="sdk")


def web(*load: Argument, runtime: str | Path = "10", env: dict[str, str] | None = None) -> Program:
    """The ASP.NET Core app of corpus/dotnet/Web, after a load such as ("leak", 2000)."""
    return program(assembly("Web"), *load, runtime=runtime, env=env)


def oracle_command(command: str, dump: Argument, *arguments: Argument) -> list[str]:
    """ClrMD loads the dump's own debugging library, so it must run on the same processor."""
    with open(word(dump), "rb") as file:
        is_arm64 = file.read(20)[18:] == EM_AARCH64
    host = (arm64.emulated(root("arm64-10") / "dotnet") if is_arm64
            else [word(root("sdk") / "dotnet")])
    return [*host, word(assembly("ClrOracle")), command, word(dump), *map(word, arguments)]


def oracle(command: str, dump: Dump, *arguments: Argument) -> Any:
    """What a command of tests/oracle/ClrOracle says; kept beside the dump until either changes."""
    argv = oracle_command(command, dump, *arguments)
    question = hashlib.sha256(repr(argv).encode()).hexdigest()[:8]
    saved = dump.path.with_suffix(f".{command}-{question}.json")
    newest = max(dump.path.stat().st_mtime, assembly("ClrOracle").stat().st_mtime)
    with locked(dump.path.with_suffix(".lock")):
        if not saved.exists() or saved.stat().st_mtime < newest:
            saved.write_text(output(*argv, env=NO_DIAGNOSTICS | QUICK_START))
        return json.loads(saved.read_text())


def sos_command(dump: Argument, command: str) -> list[str]:
    """dotnet-dump running one command, off the network. It needs sos_environment()."""
    return [str(root("tools") / "dotnet-dump"), "analyze", word(dump),
            "-c", "setsymbolserver -disable", "-c", command, "-c", "exit"]


def sos_environment() -> dict[str, str]:
    return {"DOTNET_ROOT": str(root("sdk")), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
