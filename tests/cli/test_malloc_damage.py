"""`verify` on malloc's heap: damage is named, and a healthy heap is never called damaged."""

import os

import pytest

from support import dump, elfcore, heapscope, malloc, settle, start
from support.dumps import expect_core
from support.heapscope import COMPLETE, PARTIAL


def verify_live(program, status):
    with start(program) as process:
        settle(process)
        return heapscope.json("verify", "-p", process.pid, status=status), process.answers


def only_fault(document):
    assert document["sound"] is False
    (fault,) = document["malloc"]["faults"]
    assert fault["kind"] == "damaged"
    return fault


@pytest.mark.parametrize("variant", ["host", "static", "musl"])
def test_healthy_heap_is_sound(variant):
    document, answers = verify_live(malloc.program("mixed", variant=variant), COMPLETE)

    assert document["sound"] is True
    assert document["malloc"]["chunks"] >= answers["kept"]
    assert (document["malloc"]["faults"], document["malloc"]["unread"]) == ([], 0)


@pytest.mark.parametrize("variant", ["host", "glibc-2.17"])
@pytest.mark.parametrize("kind", ["overflow", "terminator"])
def test_overflow_costs_one_chunk(kind, variant):
    document, answers = verify_live(malloc.program("damage", kind, variant=variant), PARTIAL)
    fault = only_fault(document)

    assert (fault["address"], fault["previous"]) == (answers["bad"], answers["before"])
    assert fault["unread"] == 2048
    assert document["malloc"]["chunks"] >= answers["chunks"] - 1


@pytest.mark.parametrize("kind, words", [("top", "top chunk"), ("tcache", "link in a tcache"),
                                         ("bin", "links in a bin"), ("double-free", "freed twice")])
def test_broken_free_memory(kind, words):
    document, answers = verify_live(malloc.program("damage", kind), PARTIAL)
    fault = only_fault(document)

    assert fault["address"] == answers["bad"]
    assert words in fault["cause"]


def test_overflow_on_musl():
    document, answers = verify_live(malloc.program("damage", "overflow", variant="musl"), PARTIAL)
    fault = document["malloc"]["faults"][0]

    assert document["sound"] is False
    assert fault["address"] == answers["before"]
    assert "wrote past its end" in fault["cause"]
    assert document["malloc"]["chunks"] >= answers["chunks"] - 1


def test_core_of_a_program_that_malloc_aborted(scratch):
    with start(malloc.program("damage", "overflow")) as process:
        expect_core(process, scratch / "core", lambda: process.send("free"))

    fault = only_fault(heapscope.json("verify", scratch / "core", status=PARTIAL))
    assert fault["address"] == process.answers["bad"]
    assert "malloc's heap is damaged in 1 place." in \
        heapscope.text("verify", scratch / "core", status=PARTIAL)


def test_damage_in_a_main_arena_that_is_not_contiguous(scratch):
    core = dump(malloc.program("mixed", "no-brk"), "kernel")
    whole = heapscope.json("verify", core)["malloc"]["chunks"]
    broken, bad = core.copy(scratch / "core"), core.answers["late"]
    elfcore.poke(broken, int(bad, 16) - 8, 0x4141414141414141)

    document = heapscope.json("verify", broken, status=PARTIAL)
    assert only_fault(document)["address"] == bad
    assert document["malloc"]["chunks"] >= whole - 1


def test_cut_dump_is_not_called_damaged(scratch):
    core = dump(malloc.program("damage", "none"), "kernel")
    cut = core.copy(scratch / "core")
    os.truncate(cut, elfcore.file_offset(cut, int(core.answers["bad"], 16)))

    document = heapscope.json("verify", cut, status=PARTIAL)
    assert document["sound"] is None
    assert [fault["kind"] for fault in document["malloc"]["faults"]] == ["missing"]
    assert 490 <= document["malloc"]["chunks"] <= 502


@pytest.mark.parametrize("variant, threads", [("host", 1), ("host", 3), ("musl", 3)])
@pytest.mark.parametrize("tries", [15, pytest.param(500, marks=pytest.mark.soak)])
def test_process_stopped_inside_malloc_is_not_called_damaged(variant, threads, tries):
    with start(malloc.program("damage", "churn", threads, variant=variant)) as process:
        for _ in range(tries):
            document = heapscope.json("verify", "-p", process.pid, status=(COMPLETE, PARTIAL))
            assert document["sound"] is not False, document["malloc"]
            assert document["malloc"]["chunks"] >= process.answers["chunks"]
