"""The service that the tests of `query` and `browse` look into, on each kind of dump."""

from pathlib import Path

from . import dotnet, elfcore, java
from .cache import dump
from .dumps import Dump

KINDS = ["dotnet", "jvm", "hprof"]
# The webhooks by id: the first were dropped from the queue, and the last are of a subclass.
DROPPED, PLAIN, SIGNED = range(20), range(1020), range(1020, 1050)


def tenant(number: int) -> str:
    return "acme" if number % 10 < 7 else "globex" if number % 10 < 9 else "initech"


def service(kind: str = "dotnet") -> Dump:
    if kind == "dotnet":
        return dump(dotnet.scenario("webhooks"))
    core = dump(java.scenario("webhooks"), "hprof-all")
    return core if kind == "jvm" else java.hprof(core)


def damaged(whole: Dump, path: Path) -> Path:
    """A copy of the .NET dump in which the header of the first queued webhook names no type."""
    elfcore.poke(whole.copy(path), int(whole.answers["first"], 16), 0x4141_4141_4140)
    return path
