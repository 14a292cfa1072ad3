"""The programs of corpus/libraries, which fill the structures of many libraries side by side."""

from collections.abc import Iterable
from pathlib import Path

from . import cache, dotnet, java
from .dumps import Dump
from .programs import Program
from .project import Unavailable, make


def java_program(cases: Iterable[str]) -> Program:
    java.binary("17", "javac")
    if not Path("/usr/share/java/jetty9-server.jar").exists():
        raise Unavailable("the packages of scripts/packages/test-libraries.txt are not installed")
    jar = make("build/java/libraries/cases.jar")
    return Program([java.binary("21", "java"), *java.SMALL, *java.QUIET, "-Xmx96m",
                    "-XX:+UseSerialGC", "-cp", f"{jar}:{jar.parent}/lib/*",
                    "libraries.Main", *cases], {"MALLOC_ARENA_MAX": "1"},
                   inputs=[jar, *sorted(jar.parent.glob("lib/*.jar"))])


def dump(runtime: str, cases: Iterable[str]) -> Dump:
    """A cached core of one process that has run all the cases."""
    if runtime == "dotnet":
        return cache.dump(dotnet.program(dotnet.assembly("Libraries"), *cases))
    return java.core(java_program(cases))
