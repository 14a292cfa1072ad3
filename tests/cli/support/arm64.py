"""The corpus on arm64. `dump()` and `start()` take the programs that this module gives.

    core = dump(arm64.port(dotnet.scenario("basics", runtime="8")), "kernel")

The kinds of dump are "kernel", createdump's, and "snapshot", for which heapscope is cross-built.
"""

import dataclasses
import re
from pathlib import Path

from .dumps import KINDS
from .guest import Machine
from .programs import Process, Program
from .project import Argument, make, tool, toolchain, word

# Like a Graviton 2.
PLAIN = Machine()
# Pages of 16 KiB, and return addresses that are signed.
SIGNING = Machine("16k", "max,pauth-impdef=on,sve=off,sme=off")


def built(target: str) -> Path:
    """Cross-build what is build/TARGET on the host."""
    tool("aarch64-linux-gnu-gcc")
    return make(f"build/guest/{target}")


def native(target: str, *arguments: Argument, machine: Machine = PLAIN,
           env: dict[str, str] | None = None) -> Program:
    """A C program of the corpus, such as "native/O2/frames" or "incidents/NAME"."""
    return Program([built(f"corpus/{target}"), *arguments], env or {}, machine=machine)


def port(program: Program, machine: Machine = PLAIN) -> Program:
    """A .NET or Java program of the host, on the same version of its runtime in the guest."""
    host, *arguments = map(word, program.argv)
    version = re.findall(r"\b\d+\b", host.rpartition("toolchains/")[2].replace("amd64", ""))[-1]
    if not program.createdump:
        java = toolchain("arm64", f"java-{version}") / "bin/java"
        return dataclasses.replace(program, argv=[java, *arguments], machine=machine)
    home = toolchain("dotnet", f"arm64-{version}")
    # Under emulation, mapping each page of new code twice takes most of the time.
    return dataclasses.replace(
        program, argv=[home / "dotnet", *arguments], machine=machine,
        env={"DOTNET_EnableWriteXorExecute": "0"} | program.env,
        createdump=max(home.glob("shared/Microsoft.NETCore.App/*/createdump")))


def emulated(*argv: Argument) -> list[str]:
    """A command line that runs an arm64 program on the host. ptrace does not work there."""
    return [tool("qemu-aarch64"), "-cpu", "neoverse-n1", "-L", str(toolchain("arm64", "root")),
            *map(word, argv)]


def heapscope() -> Path:
    """The static arm64 build."""
    toolchain("arm64", "sysroot")
    return built("heapscope-static")


_snapshot_on_host = KINDS["snapshot"]


def attach(process: Process, *arguments: Argument) -> str:
    """Run heapscope in the guest, on a process there. Not every guest's kernel has cgroups."""
    return process.run(heapscope(), *arguments, "-p", process.pid, "--max-pause", 60000,
                       "--max-memory", "1G")


def _snapshot(process: Process, path: Path) -> None:
    if not process.program.machine:
        _snapshot_on_host(process, path)
        return
    with process.writing(path) as inner:
        attach(process, "snapshot", "-o", inner)


KINDS["snapshot"] = _snapshot
