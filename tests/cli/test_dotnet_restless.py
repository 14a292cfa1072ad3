"""Dumps of a program that never stops collecting: a complete answer is the planted one."""

import itertools
import os
import signal
import time

import pytest

from support import dotnet, heapscope, start, take
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL

COLLECTORS = {
    "workstation": ("blocking", {"DOTNET_gcConcurrent": "0"}),
    "concurrent": ("background", {"DOTNET_gcConcurrent": "1"}),
    "server": ("blocking", dotnet.SERVER),
    "server-concurrent": ("background", dotnet.SERVER),
    "segments": ("background", dotnet.SEGMENTS),
}
# A small budget makes collections frequent and dumps small.
SMALL_NURSERY = {"DOTNET_GCgen0size": "0x400000"}


def check(core):
    """Returns whether the answer was complete."""
    planted = core.answers
    status = heapscope.run("report", core, status=(COMPLETE, PARTIAL, NO_ANSWER)).returncode
    types = heapscope.json("types", core, status=(COMPLETE, PARTIAL))

    if types["complete"]:
        assert heapscope.by_name(types["types"])["Corpus.Restless.Constant"][0] == \
            planted["constants"]
    else:
        assert types["warnings"]
    if status != COMPLETE:
        return False
    roots = heapscope.json("roots", core)["roots"]
    assert (planted["name"], planted["retained"]) in \
        [(root["name"], root["retained"]) for root in roots]
    # A thread that was stopped inside malloc leaves part of that heap unverified.
    assert heapscope.json("verify", core, status=(COMPLETE, PARTIAL))["faults"] == []
    return True


def dumps(count, runtime, collector, folder):
    mode, env = COLLECTORS[collector]
    program = dotnet.scenario("restless", mode, runtime=runtime, env=env | SMALL_NURSERY)
    with start(program) as process:
        process.ask("start")
        for _ in range(count):
            time.sleep(0.05)
            # createdump gives up if a thread ends while it is stopping the others.
            process.child.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            yield take(process, folder / "core")
            process.child.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("collector", ["workstation", "concurrent", "server"])
def test_dumps_until_two_are_complete(collector, scratch):
    complete = filter(check, dumps(100, "10", collector, scratch))

    assert len(list(itertools.islice(complete, 2))) == 2


@pytest.mark.soak
@pytest.mark.parametrize("collector, runtime", zip(COLLECTORS, ["9", "10", "10", "11", "8"]))
def test_fifty_dumps(collector, runtime, scratch):
    complete = [check(core) for core in dumps(50, runtime, collector, scratch)]

    print(f"{sum(complete)} of {len(complete)} answers were complete")
    assert sum(complete) >= 5


@pytest.mark.parametrize("phase", ["marking", pytest.param("sweeping", marks=pytest.mark.soak)])
def test_a_background_collection_gets_the_full_answer(phase, scratch):
    for core in dumps(500, "10", "concurrent", scratch):
        if heapscope.json("info", core)["runtime"].get("background_gc") == phase and check(core):
            return
    pytest.fail(f"no dump during {phase} gave a complete answer")
