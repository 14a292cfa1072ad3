"""The programs in corpus/malloc, on each allocator."""

from .programs import Program
from .project import Argument, make, tool, toolchain


def program(name: str, *arguments: Argument, variant: str = "host",
            env: dict[str, str] | None = None) -> Program:
    """mk/malloc.mk lists the variants."""
    if variant.startswith("glibc-"):
        toolchain("glibc", "2.17")
        toolchain("glibc", variant.removeprefix("glibc-"))
    if variant.startswith("musl"):
        tool("musl-gcc")
    return Program([make(f"build/corpus/malloc/{variant}/{name}"), *arguments], env or {})
