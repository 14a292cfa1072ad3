"""Bad input gets a clear error or a labelled partial answer, never a crash or a wrong number."""

import json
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

    assert all(name.startswith("malloc(") for name in heapscope.histogram(core))
    assert heapscope.json("report", core)["suspects"] == []
    assert heapscope.json("info", core)["runtime"] is None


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


@pytest.fixture(scope="module")
def cut_files(one_basics, module_scratch):
    """A core that lacks only its last page, and one that lacks part of its heap."""
    treasure = int(one_basics.answers["paths"]["treasure"], 16)
    at_end = one_basics.copy(module_scratch / "at-end")
    os.truncate(at_end, at_end.stat().st_size - 4096)
    # The runtime's tables must outlast the cut, so the objects are moved to the end.
    in_heap = elfcore.rewrite(one_basics.path, module_scratch / "in-heap", last=treasure)
    os.truncate(in_heap, elfcore.file_offset(in_heap, treasure))
    return at_end, in_heap


@pytest.mark.parametrize("command", HEAP_COMMANDS)
def test_a_cut_outside_the_heap_gives_the_whole_answer(command, one_basics, cut_files):
    document = heapscope.json(command, cut_files[0], status=COMPLETE)

    assert "its last 4.0 KiB are missing" in document["warnings"][0]
    assert answer(document, cut_files[0]) == answer(heapscope.json(command, one_basics), one_basics)


def answer(document, path):
    return json.dumps(document | {"warnings": []}).replace(os.fspath(path), "")


@pytest.mark.parametrize("command", HEAP_COMMANDS)
def test_a_cut_within_the_heap_gives_a_partial_answer(command, cut_files):
    warnings = heapscope.json(command, cut_files[1], status=PARTIAL)["warnings"]

    assert "cut short" in warnings[0]
    assert any("of the heap was read" in text for text in warnings)


def test_a_partial_answer_counts_only_what_is_left(one_basics, cut_files):
    whole, rest = heapscope.histogram(one_basics), heapscope.histogram(cut_files[1], status=PARTIAL)

    assert set(whole) - set(rest) >= {"Corpus.Treasure"} and len(rest) > len(whole) // 2
    assert [name for name in rest if rest[name] > whole[name]] == []


def test_a_cut_that_takes_the_tables_is_named(one_basics, scratch):
    cut = one_basics.copy(scratch / "cut")

    # What is left of the heap at half the length depends on the order of the mappings.
    os.truncate(cut, cut.stat().st_size // 2)
    assert "cut short" in heapscope.run("report", cut, status=(NO_ANSWER, PARTIAL)).stderr
    for length in 5000, 100:
        os.truncate(cut, length)
        assert "cut short" in refusal("report", cut)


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
    compared = heapscope.run("diff", scratch / "saved.json", core, status=PARTIAL)
    assert "saved.json' lacks part of the heap" in compared.stderr
