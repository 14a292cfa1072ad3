"""The leak shapes that a C program on libtenure can have, and their fixed twins."""

import pytest

from support import Program, dump, heapscope, make
from support.reports import check_suspect, run_next_commands

LEAKS = ["list", "array", "global-array", "handles", "thread-local", "finalizer"]


def leaks(*arguments):
    return dump(Program([make("build/corpus/tenure/O2/leaks"), *arguments]))


@pytest.mark.parametrize("name", LEAKS)
def test_the_leak_is_the_first_suspect_and_the_only_one(name):
    taken = leaks(name)
    report = heapscope.json("report", taken)
    (suspect,) = report["suspects"]
    check_suspect(suspect, taken.answers)
    assert all(run_next_commands(report))


@pytest.mark.parametrize("name", LEAKS)
def test_the_fixed_twin_has_no_suspects(name):
    assert heapscope.json("report", leaks(name, "fixed"))["suspects"] == []
