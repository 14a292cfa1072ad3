"""The programs of corpus/hangs, which hang or only wait."""

from pathlib import Path

from . import dotnet, java
from .programs import Program
from .project import Unavailable, make


def program(runtime: str, cases: str, milliseconds: int = 600, flags: str = "") -> Program:
    """The cases, with commas between them, on a runtime such as "dotnet-10" or "jdk-21"."""
    kind, version = runtime.split("-")
    if kind == "dotnet":
        return dotnet.program(dotnet.assembly("Hangs"), cases, milliseconds, runtime=version)
    java.binary("17", "javac")
    if not Path("/usr/share/java/HikariCP.jar").exists():
        raise Unavailable("the libraries of scripts/packages/ are not installed")
    jar = make("build/java/hangs/cases.jar")
    return Program([java.binary(version, "java"), *java.SMALL, *java.QUIET, "-XX:+UseSerialGC",
                    *flags.split(), "-cp", f"{jar}:{jar.parent}/lib/*", "hangs.Main", cases,
                    milliseconds], {"MALLOC_ARENA_MAX": "1"}, inputs=[jar])
