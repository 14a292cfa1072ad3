"""What tests and benchmarks share: running heapscope, and starting and dumping programs."""

from .cache import dump
from .dumps import Dump, take
from .programs import Process, Program, settle, start
from .project import BUILD, ROOT, TOOLCHAINS, Unavailable, make, tool

__all__ = ["BUILD", "ROOT", "TOOLCHAINS", "Dump", "Process", "Program", "Unavailable", "dump",
           "make", "settle", "start", "take", "tool"]
