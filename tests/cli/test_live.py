"""-p: the answers are right, and the process comes to no harm."""

import os
import random
import re
import signal
import time

import pytest

from support import ROOT, Program, dotnet, heapscope, live, make, settle, start, take, tenure

pytestmark = pytest.mark.slow

BUSY = {
    "tenure": (lambda: tenure.program("churn"), "Churn.Kept"),
    "tenure-collecting": (lambda: tenure.program("churn", "collect"), "Churn.Kept"),
    "dotnet": (lambda: dotnet.scenario("allocating"), "Corpus.Attached.Kept"),
    "dotnet-server": (lambda: dotnet.scenario("allocating", env=dotnet.SERVER),
                      "Corpus.Attached.Kept"),
}


def short_and_long(short, long):
    return pytest.mark.parametrize("rounds", [short, pytest.param(long, marks=pytest.mark.soak)])


def answers(*target):
    return (heapscope.histogram(*target), heapscope.histogram(*target, "--live"),
            heapscope.json("report", *target)["census"])


@pytest.mark.parametrize("program", [lambda: dotnet.scenario("basics"),
                                     lambda: tenure.program("shop")], ids=["dotnet", "tenure"])
def test_process_snapshot_and_dump_agree(program, scratch):
    with start(program()) as process:
        # A runtime has chores of its own, so see that it really was idle meanwhile.
        for _ in range(5):
            attached = answers("-p", process.pid)
            heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "snapshot")
            take(process, scratch / "dump")
            if answers("-p", process.pid) == attached:
                break
    assert all(attached)
    assert attached == answers(scratch / "snapshot") == answers(scratch / "dump")


def test_the_pause_is_told():
    with start(tenure.program("shop")) as process:
        assert 0 < heapscope.json("types", "-p", process.pid)["pause_ms"] <= 5000
        assert "The process was stopped for" in heapscope.text("types", "-p", process.pid)
        assert heapscope.text("info", "-p", process.pid, "--json").count('"pause_ms"') == 1


@short_and_long(3, 200)
@pytest.mark.parametrize("name", BUSY)
def test_a_busy_program_is_caught_with_a_sound_heap(name, rounds):
    program, kept = BUSY[name]
    with start(program()) as process:
        for _ in range(rounds):
            assert heapscope.json("verify", "-p", process.pid)["sound"] is True
        assert heapscope.histogram("-p", process.pid, "--live")[kept][0] == process.answers["kept"]


@short_and_long(1, 50)
@pytest.mark.parametrize("env", [{}, dotnet.SERVER], ids=["workstation", "server"])
def test_a_program_that_collects_without_rest_is_caught_between_collections(env, rounds):
    with start(dotnet.scenario("collecting", env=env)) as process:
        process.ask("")
        for _ in range(rounds):
            assert heapscope.histogram("-p", process.pid, "--live")["Corpus.Link"][0] == \
                process.answers["links"]


def is_traced(pid):
    return set(live.thread_fields(pid, "TracerPid")) != {"0"}


def tracer_of(pid, child):
    """Wait until `child` has begun to stop the process; None if that was missed."""
    while child.poll() is None:
        if tracers := set(live.thread_fields(pid, "TracerPid")) - {"0"}:
            return int(tracers.pop())
    return None


@short_and_long(20, 300)
def test_killing_heapscope_leaves_the_process_running_with_all_its_signals(rounds):
    dice = random.Random(rounds)
    with start(live.subject("fill=64", "signals", "signals", "sleeper")) as process:
        arguments = ("snapshot", "-p", process.pid, "-o", os.devnull)
        live.wait_until(lambda: process.ask("")["sent"] > 1000)
        began = time.monotonic()
        heapscope.run(*arguments)
        length, resident = time.monotonic() - began, live.memory(process.pid)["Rss"]
        kills = during_stop = 0
        while kills < rounds or not during_stop:
            assert kills < 20 * rounds, "no kill fell within a stop"
            with live.running(*arguments) as child:
                # The stop is a small part of the run, so most kills are aimed at it.
                if kills % 3:
                    tracer_of(process.pid, child)
                    time.sleep(dice.uniform(0, 0.005))
                else:
                    time.sleep(dice.uniform(0, length))
                during_stop += is_traced(process.pid)
            kills += 1
            live.wait_until(lambda: live.is_free(process.pid))
        sent = process.ask("")["sent"]
        live.wait_until(lambda: process.ask("")["sent"] > sent + 1000)
        assert process.ask("")["lost"] == 0
        assert live.memory(process.pid)["Rss"] <= resident
        print(f"{kills} kills, {during_stop} of them within a stop, {sent} signals")


def test_no_page_is_faulted_in_or_unshared():
    with start(live.subject("mappings", "fill=32", "fork")) as process:
        process.ask("")
        before = live.memory(process.pid)
        heapscope.run("snapshot", "-p", process.pid, "-o", os.devnull)
        after = live.memory(process.pid)
    assert before["Shared_Dirty"] >= 32 * 1024
    # The kernel's own vDSO, which every process shares, is read whole.
    assert after["Rss"] <= before["Rss"] + 8
    assert after["Private_Dirty"] <= before["Private_Dirty"] + 8


def test_a_pause_that_would_be_too_long_is_refused_beforehand():
    with start(live.subject("fill=256")) as process:
        live.wait_until(lambda: live.thread_fields(process.pid, "State") == ["S"])
        switches = live.thread_fields(process.pid, "voluntary_ctxt_switches")
        done = heapscope.run("types", "-p", process.pid, "--max-pause", 1, status=1)
        assert live.thread_fields(process.pid, "voluntary_ctxt_switches") == switches
    assert "was not stopped" in done.stderr and "--max-pause" in done.stderr


def suspend_within_stop(pid, child, tracer_too):
    tracer = tracer_of(pid, child)
    if not tracer:
        return False
    try:
        if tracer_too:
            os.kill(tracer, signal.SIGSTOP)
            live.wait_until(lambda: live.thread_fields(tracer, "State") in (["T"], ["Z"]))
    except (ProcessLookupError, FileNotFoundError):
        return False
    os.killpg(child.pid, signal.SIGSTOP)
    return is_traced(pid)


@pytest.mark.parametrize("tracer_too", [False, True], ids=["heapscope", "its-tracer-too"])
def test_suspending_heapscope_does_not_hold_the_process(tracer_too):
    # With the tracer awake, it is not the limit that frees the process.
    limit = 2000 if tracer_too else 10 * live.PATIENCE * 1000
    with start(live.subject("fill=256")) as process:
        for _ in range(50):
            with live.running("snapshot", "-p", process.pid, "-o", os.devnull,
                              "--max-pause", limit, start_new_session=True) as child:
                caught = suspend_within_stop(process.pid, child, tracer_too)
                live.wait_until(lambda: live.is_free(process.pid))
                process.ask("")
                child.send_signal(signal.SIGCONT)
                errors = child.communicate()[1]
            if caught and not tracer_too:
                assert child.returncode == 0, errors
                return
            if caught and "was resumed after" in errors:
                assert child.returncode == 1 and "--max-pause" in errors
                return
    pytest.fail("heapscope was never caught within a stop")


def threads_in(*target):
    return heapscope.json("stacks", *target, status=(0, 3))


def test_a_thread_that_will_not_stop_is_left_out(scratch):
    with start(live.subject("vfork")) as process:
        live.wait_until(lambda: "D" in live.thread_fields(process.pid, "State"))
        document = heapscope.json("snapshot", "-p", process.pid, "-o", scratch / "core",
                                  "--max-pause", 10 * live.PATIENCE * 1000, timeout=live.PATIENCE)
        assert live.is_free(process.pid)
    assert "stuck in the kernel" in document["warnings"][0]
    assert len(threads_in(scratch / "core")["threads"]) == 2


def test_threads_that_come_and_go():
    with start(live.subject("churn", "churn", "churn")) as process:
        for _ in range(10):
            assert len(threads_in("-p", process.pid)["threads"]) >= 4
        assert live.is_free(process.pid)


@short_and_long(100, 3000)
def test_a_process_that_begins_another_program_is_not_held_up(rounds):
    """Its threads wait for the tracer and the tracer for them, unless the tracer takes care."""
    with start(live.subject("churn", "churn", "exec")) as process:
        runs = [heapscope.run("info", "-p", process.pid, "--max-pause", 10 * live.PATIENCE * 1000,
                              status=(0, 1), timeout=live.PATIENCE) for _ in range(rounds)]
    assert {done.stderr for done in runs if done.returncode} == \
        {f"heapscope: process {process.pid} called exec() while it was being read\n"}


def test_the_manual_says_what_a_stop_does_to_system_calls():
    page = (ROOT / "docs/live.md").read_text()
    rows = {"blocked": "Carry on unnoticed", "EINTR": "Fail with `EINTR`",
            "short": "Return a short count"}
    with start(Program([make("build/corpus/live/calls")])) as process:
        settle(process)
        assert set(process.ask("").values()) == {"blocked"}
        heapscope.run("info", "-p", process.pid)
        settle(process)
        fates = process.ask("")
    for call, fate in fates.items():
        name, _, on = call.partition("_") if call.endswith(("_pipe", "_socket", "_timed")) else \
            (call, "", "")
        row = re.search(rf"^\| {rows[fate]} \|.*", page, re.M)[0]
        assert [part for part in row.split(";")
                if f"`{name}`" in part and ("with a timeout" in part) == (on == "timed")], call
    assert set(fates.values()) == set(rows)


def test_a_process_whose_first_thread_has_ended():
    with start(live.subject("sleeper", "leaderless")) as process:
        live.wait_until(lambda: "Z" in live.thread_fields(process.pid, "State"))
        tids = [thread["tid"] for thread in threads_in("-p", process.pid)["threads"]]
    assert len(tids) == 2 and process.answers["sleeper"] in tids and process.pid not in tids


def test_a_stopped_process_stays_stopped():
    with start(tenure.program("shop")) as process:
        process.child.send_signal(signal.SIGSTOP)
        live.wait_until(lambda: set(live.thread_fields(process.pid, "State")) == {"T"})
        assert heapscope.json("verify", "-p", process.pid)["sound"]
        live.wait_until(lambda: set(live.thread_fields(process.pid, "State")) == {"T"})
        process.child.send_signal(signal.SIGCONT)
        live.wait_until(lambda: live.is_free(process.pid))


def test_a_process_that_is_not_there():
    assert "there is no process" in heapscope.run("types", "-p", 2**22 + 1, status=1).stderr
    with start(live.subject()) as process:
        process.child.kill()
        live.wait_until(lambda: live.thread_fields(process.pid, "State") == ["Z"])
        assert "has ended" in heapscope.run("types", "-p", process.pid, status=1).stderr
