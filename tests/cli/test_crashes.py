"""Why a C program died, and the code at the fault."""

import signal

import pytest

from support import dump, heapscope, native, tenure
from support.heapscope import NO_ANSWER, USAGE

FAULTS = ("parameter", "field", "chain", "global", "result", "call", "garbled")


def crash(folder, *arguments, variant="gcc-O2"):
    return native.crash(native.program("crash", *arguments, variant=variant), folder)


def assert_fault(document, core):
    fault = document["crash"]["fault"]
    assert {key: fault[key] for key in core.answers} == core.answers
    assert fault["file"].endswith("crash.c") and fault["instruction"]


@pytest.mark.parametrize("variant", native.COMPILED)
@pytest.mark.parametrize("name", FAULTS)
def test_the_bad_pointer_is_named(name, variant, tmp_path):
    core = crash(tmp_path, name, variant=variant)
    document = heapscope.json("info", core)
    assert_fault(document, core)
    assert document["crash"]["kind"] == "native-fault"
    assert document["crash"]["fault"]["null"] is (name != "garbled")
    assert (document["pid"], document["signal"]) == (core.pid, signal.SIGSEGV)
    assert document["runtime"] is None


@pytest.mark.parametrize("arguments", [["call"], ["field", "handled"], ["abort"]], ids=" ".join)
def test_frames_of_a_crash_are_gdbs(arguments, tmp_path):
    core = crash(tmp_path, *arguments)
    assert native.our_frames(heapscope.json("stacks", core)) == \
        native.gdb_frames(native.program("crash").argv[0], core)


@pytest.mark.parametrize("how", ["handled", "plainly"])
def test_a_fault_is_found_under_a_handler_that_aborts(how, tmp_path):
    core = crash(tmp_path, "field", how)
    document = heapscope.json("info", core)
    assert (document["signal"], document["crash"]["signal"]) == (signal.SIGABRT, "SIGSEGV")
    assert_fault(document, core)
    assert "order->customer is null" in " ".join(heapscope.text("info", core).split())


@pytest.mark.parametrize("variant", ["gcc-O0", "clang-O2"])
@pytest.mark.parametrize("handled", [[], ["handled"]], ids=["unhandled", "handled"])
def test_stack_overflow(handled, variant, tmp_path):
    core = crash(tmp_path, "overflow", *handled, variant=variant)
    document = heapscope.json("info", core)
    assert document["crash"]["kind"] == "stack-overflow"
    assert_fault(document, core)
    (thread,) = heapscope.json("stacks", core)["threads"]
    names = [frame["function"] for frame in thread["frames"]]
    assert names.count("recurse") > 5000 and "main" in names
    assert len(heapscope.text("stacks", core).splitlines()) < 30


def test_division_and_abort(tmp_path):
    core = crash(tmp_path, "divide")
    assert_fault(heapscope.json("info", core), core)
    assert "divided by zero" in " ".join(heapscope.text("info", core).split())
    aborted = heapscope.json("info", crash(tmp_path, "abort"))["crash"]
    assert (aborted["kind"], aborted["signal"], aborted["fault"]) == ("signal", "SIGABRT", None)


def test_a_process_that_did_not_die():
    document = heapscope.json("info", dump(native.program("frames")))
    assert document["crash"] is None and document["signal"] is None


@pytest.mark.parametrize("name", ["field", "call"])
def test_dis_marks_the_fault(name, tmp_path):
    core = crash(tmp_path, name)
    fault, listing = heapscope.json("info", core)["crash"]["fault"], heapscope.json("dis", core)
    (current,) = (row for row in listing["instructions"] if row["current"])
    assert listing["function"] == core.answers["function"]
    assert (current["address"], current["line"], current["text"]) == \
        (fault["pc"], fault["line"], fault["instruction"])


def test_dis_names_callees_globals_and_objects_in_registers():
    core = dump(tenure.program("names", variant="gcc-O2"))
    frames = {frame["function"]: frame for thread in heapscope.json("stacks", core)["threads"]
              for frame in thread["frames"]}
    listing = heapscope.json("dis", core, frames["in_registers"]["address"])
    assert "park" in {row["symbol"] for row in listing["instructions"]}
    held = {root["address"]: root["type"] for root in frames["in_registers"]["roots"]
            if not root["conservative"]}
    assert len(held) == 2
    assert held.items() <= {row["value"]: row["points_to"] for row in listing["registers"]}.items()
    symbols = {row["symbol"]
               for row in heapscope.json("dis", core, frames["park"]["address"])["instructions"]}
    assert {"pause", "sem_post", "parking"} <= symbols


def test_dis_refuses_what_is_no_code():
    core = dump(native.program("frames"))
    assert "no code at 0x10" in heapscope.run("dis", core, "10", status=NO_ANSWER).stderr
    heapscope.run("dis", core, "main()", status=USAGE)
