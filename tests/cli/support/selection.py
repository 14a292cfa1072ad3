"""What the running test may spend. One that would spend more is left out of this run.

Tests need no marks for this, since what they ask for shows what they cost.
"""

import os
from typing import TYPE_CHECKING

from .project import TOOLCHAINS, word

if TYPE_CHECKING:
    from .programs import Program

QUICK_RUNTIMES = [TOOLCHAINS / "dotnet/10", TOOLCHAINS / "java/21"]

# This is `make check`.
QUICK = bool(os.environ.get("TEST_QUICK"))
# The test has just run with another build of heapscope.
repeated = False
# On the dumps that the test has asked for, until it ends.
leases: list[object] = []


class LeftOut(Exception):
    """Neither a skip nor a fault: another run has this test."""


def not_quick(reason: str) -> None:
    if QUICK:
        raise LeftOut(reason)


def before_dump(program: "Program") -> None:
    if program.machine:
        not_quick("it needs a guest")
    homes = tuple(f"{os.path.realpath(home)}/" for home in QUICK_RUNTIMES)
    if program.is_managed and not word(program.argv[0]).startswith(homes):
        not_quick("it needs another runtime")


def before_start(program: "Program") -> None:
    if program.is_managed and not program.shared and (QUICK or repeated):
        raise LeftOut("it starts a runtime of its own")
