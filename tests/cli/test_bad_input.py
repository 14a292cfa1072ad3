"""Bad input gets a clear error or a labelled partial answer, never a crash or a wrong number."""

import os
import re

import pytest

from support import Program, dotnet, dump, elfcore, heapscope, start, take, tool
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL

HEAP_COMMANDS = ["report", "types", "roots", "top", "strings", "loh", "finalizers", "generations",
                 "verify"]
WILD_POINTER = 0x4141_4141_4140


def refusal(*arguments):
    done = heapscope.run(*arguments, status=NO_ANSWER)
    assert done.stdout == ""
    return done.stderr


@pytest.mark.parametrize("content", [b"", b"\x7fELF", b"not a core\n" * 1000, bytes(8192)],
                         ids=["empty", "magic", "text", "zeros"])
def test_a_file_that_is_no_core(content, scratch):
    (scratch / "input").write_bytes(content)

    assert str(scratch / "input") in refusal("types", scratch / "input")


def test_paths_that_are_no_core(scratch):
    for path in (scratch / "absent", scratch, heapscope.PATH):
        assert str(path) in refusal("types", path)


def test_a_process_with_no_known_runtime():
    core = dump(Program([tool("sh"), "-c", "echo {}; read line"]))

    assert "runtime" in refusal("types", core)
    assert heapscope.json("info", core)["pid"] == core.pid


def test_an_unsupported_version_is_refused_by_name():
    core = dump(dotnet.program(dotnet.assembly("Idle"), runtime="7"))
    message = refusal("types", core).replace(str(core.path), "")

    assert re.search(r"\.NET 7\b", message)


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
def test_a_dump_with_no_heap_says_how_to_get_one(runtime):
    core = dump(dotnet.scenario("finalizers", runtime=runtime), "mini")

    for command in ("types", "report"):
        assert re.search(r"withheap|--type Heap|--full", refusal(command, core))
    assert str(core.path) in heapscope.run("diff", core, core, status=1).stderr


@pytest.mark.parametrize("command", HEAP_COMMANDS)
def test_a_cut_file_is_never_complete_and_wrong(command, one_basics, scratch):
    whole = heapscope.json(command, one_basics)
    cut = one_basics.copy(scratch / "cut")
    size = cut.stat().st_size
    in_heap = elfcore.file_offset(cut, int(one_basics.answers["paths"]["treasure"], 16))

    for length in sorted([size - 4096, size * 9 // 10, size // 2, in_heap, 5000, 100],
                         reverse=True):
        os.truncate(cut, length)
        status = heapscope.run(command, cut, status=(COMPLETE, NO_ANSWER, PARTIAL)).returncode
        if status == NO_ANSWER:
            continue
        document = heapscope.json(command, cut, status=status)
        assert document["warnings"]
        if status == COMPLETE:
            assert length > in_heap
            assert numbers(document) == numbers(whole)


def numbers(document):
    return {key: value for key, value in document.items() if isinstance(value, (int, float))}


def test_a_broken_method_table_is_found_and_makes_answers_partial(one_basics, scratch):
    address = one_basics.answers["fields"]["address"]
    broken = one_basics.copy(scratch / "broken")
    elfcore.poke(broken, int(address, 16), WILD_POINTER)

    assert address in [fault["address"] for fault in
                       heapscope.json("verify", broken, status=(COMPLETE, PARTIAL))["faults"]]
    assert heapscope.json("types", broken, status=PARTIAL)["warnings"]
    for command in HEAP_COMMANDS:
        heapscope.json(command, broken, status=(COMPLETE, PARTIAL))


@pytest.mark.parametrize("inside_heap", [False, True])
def test_a_broken_reference_is_found(inside_heap, one_basics, scratch):
    planted = one_basics.answers["fields"]
    address = int(planted["address"], 16)
    broken = one_basics.copy(scratch / "broken")
    elfcore.poke(broken, address + planted["offsets"]["Owner"],
                 address + planted["offsets"]["Legs"] if inside_heap else WILD_POINTER)
    faults = heapscope.json("verify", broken, status=(COMPLETE, PARTIAL))["faults"]

    assert [fault["address"] for fault in faults] == [planted["address"]]
    for command in HEAP_COMMANDS:
        heapscope.json(command, broken, status=(COMPLETE, PARTIAL))


def dump_during_a_collection(runtime, path):
    with start(dotnet.scenario("collecting", runtime=runtime)) as process:
        # Once the collections begin, the program may not get a word in to answer.
        process.send("collect")
        for _ in range(30):
            core = take(process, path)
            if not dotnet.oracle("state", core)["can_walk_heap"]:
                return core
    raise AssertionError("no dump fell inside a collection")


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
def test_a_collection_in_progress_is_named(runtime, scratch):
    core = dump_during_a_collection(runtime, scratch / "core")

    for command in ("types", "top", "report"):
        done = heapscope.run(command, core, status=(NO_ANSWER, PARTIAL))
        assert "collection" in done.stderr.replace(str(core.path), "")
    heapscope.run("report", core, "-o", scratch / "saved.json", status=PARTIAL)
    assert re.search("withheld: .*collection", refusal("diff", scratch / "saved.json", core))
