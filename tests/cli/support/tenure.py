"""The programs in corpus/tenure."""

from .programs import Program
from .project import Argument, make, tool

# What mk/tenure.mk can build, apart from the default O2.
COMPILED = ("gcc-O0", "gcc-O2", "clang-O0", "clang-O2")
LINKED = ("O2-shared", "O2-static")
STRIPPED = ("O2-shared-stripped", "O2-static-stripped")


def program(name: str, *arguments: Argument, variant: str = "O2") -> Program:
    if variant.startswith("clang"):
        tool("clang")
    return Program([make(f"build/corpus/tenure/{variant}/{name}"), *arguments])
