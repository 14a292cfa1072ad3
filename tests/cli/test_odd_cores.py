"""Every runtime's cores, laid out in unusual ways, cut short, or with a corrupted heap."""

import os
import re
import shutil
import struct

import pytest

from support import Program, dotnet, dump, elfcore, heapscope, java, settle, start, take, tenure
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL

pytestmark = pytest.mark.slow

# Each with a type of which the heap has a long run of live objects.
RUNTIMES = {
    "dotnet": (lambda: dump(dotnet.scenario("basics")), "Corpus.PluginItem"),
    "tenure": (lambda: dump(tenure.program("many", 100_000)), "Many.Entry"),
    "jvm": (lambda: java.core(java.scenario("shop,collect", 20000)), "java.util.HashMap$Node"),
}
ANY_ANSWER = (COMPLETE, NO_ANSWER, PARTIAL)


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def core(runtime):
    return RUNTIMES[runtime][0]()


def answers(path):
    return heapscope.histogram(path), heapscope.json("roots", path)["roots"]


@pytest.mark.parametrize("layout", [
    {"empty_headers": 70_000}, {"notes_last": True}, {"notes_last": False}, {"gap": 5 << 30},
], ids=["many-headers", "notes-last", "notes-first", "past-4-GiB"])
def test_the_layout_of_the_file_changes_nothing(layout, core, scratch):
    assert answers(elfcore.rewrite(core.path, scratch / "core", **layout)) == answers(core)


def test_many_headers_whose_count_was_cut_off(core, scratch):
    path = elfcore.rewrite(core.path, scratch / "core", empty_headers=70_000)
    os.truncate(path, path.stat().st_size - 1)

    assert answers(path) == answers(core)


def test_no_list_of_files(core, scratch):
    elfcore.hide_file_list(core.copy(scratch / "core"))

    assert heapscope.histogram(scratch / "core") == heapscope.histogram(core)
    assert heapscope.histogram(scratch / "core", "--live") == heapscope.histogram(core, "--live")


def statics(*arguments):
    return {row["name"]: row["objects"] for row in heapscope.json("roots", *arguments)["roots"]
            if row["kind"] == "static"}


def test_spaces_and_other_letters_in_paths(scratch):
    folder, root = scratch / "my shöp 店", scratch / "sys röot"
    folder.mkdir()
    program = tenure.program("shop")
    with start(Program([shutil.copy(program.argv[0], folder / "shöp 1")])) as process:
        settle(process)
        core = take(process, scratch / "cöre 店")
    expected = statics(dump(program))
    assert expected and statics(core) == expected

    moved = root / folder.relative_to("/")
    moved.parent.mkdir(parents=True)
    folder.rename(moved)
    assert str(folder / "shöp 1") in heapscope.run("stacks", core, status=PARTIAL).stderr
    assert statics(core, "--sysroot", root) == expected


@pytest.mark.parametrize("offset, value, name", [
    (4, b"\1", "32-bit"),
    (18, struct.pack("<H", 258), "LoongArch"),
    (18, struct.pack("<H", 243), "RISC-V"),
    (5, b"\2\1" + bytes(9) + struct.pack(">HH", 4, 22), "s390"),
], ids=["32-bit", "loongarch", "riscv", "big-endian"])
def test_other_processors_are_refused_by_name(offset, value, name, scratch):
    with RUNTIMES["tenure"][0]().copy(scratch / "core").open("r+b") as file:
        file.seek(offset)
        file.write(value)
    errors = heapscope.run("report", scratch / "core", status=NO_ANSWER).stderr

    assert name in errors and "x86-64" in errors


@pytest.mark.parametrize("value", [0, 2**63, 2**64 - 8], ids=hex)
def test_wild_stack_pointers_are_noticed(value, runtime, core, scratch):
    elfcore.set_stack_pointers(core.copy(scratch / "core"), value)
    report = heapscope.json("report", scratch / "core", status=(COMPLETE, PARTIAL))

    # A .NET thread is walked from where it last left managed code.
    heapscope.run("stacks", scratch / "core", status=COMPLETE if runtime == "dotnet" else PARTIAL)
    whole = heapscope.json("report", core)["memory"]
    assert report["memory"]["garbage"] == (whole["garbage"] if report["complete"] else None)


def live_objects(runtime, core):
    rows = heapscope.json("objects", core, RUNTIMES[runtime][1], "--live")["objects"]
    return sorted(int(row["address"], 16) for row in rows)


def test_a_corrupted_object_is_named_and_the_rest_is_analysed(runtime, core, scratch):
    addresses = live_objects(runtime, core)
    bad, broken = addresses[len(addresses) // 2], core.copy(scratch / "core")
    for word in (bad, bad + 8):
        elfcore.poke(broken, word, 0x4141_4141_4141_4140)

    fault = heapscope.json("verify", broken, status=PARTIAL)["faults"][0]
    before = heapscope.json("object", core, fault["previous"])
    assert int(fault["address"], 16) == bad == int(before["address"], 16) + before["bytes"]
    assert fault["previous_type"] == before["type"]
    assert int(fault["resumed"], 16) == bad + heapscope.json("object", core, hex(bad))["bytes"]

    whole, rest = heapscope.histogram(core), heapscope.histogram(broken, status=PARTIAL)
    assert {name: whole[name][0] - rest[name][0] for name in whole if whole[name] != rest[name]} \
        == {RUNTIMES[runtime][1]: 1}
    assert heapscope.json("report", broken, status=PARTIAL)["memory"]["garbage"] is None


def test_a_missing_part_of_the_heap_is_given_as_a_share(runtime, core, scratch):
    """The segment that holds the objects is moved to the end of the file, and cut there."""
    addresses = live_objects(runtime, core)
    cut = elfcore.rewrite(core.path, scratch / "core", last=addresses[-1])
    os.truncate(cut, elfcore.file_offset(cut, addresses[-1]))
    report = heapscope.json("report", cut, status=PARTIAL)

    assert any(re.match(r"[\d.]+% of the heap was read", text) for text in report["warnings"])
    assert report["memory"]["garbage"] is None
    name, rest = RUNTIMES[runtime][1], heapscope.histogram(cut, status=PARTIAL)
    assert 0 < rest[name][0] < heapscope.histogram(core)[name][0]


def test_a_cut_at_any_place_calls_nothing_garbage(runtime, core, scratch):
    """With the notes first, as the kernel writes them, what is left is of most use."""
    cut = elfcore.rewrite(core.path, scratch / "core")
    whole = heapscope.json("report", cut)["memory"]
    addresses = live_objects(runtime, core)
    starts = [s.offset + s.file_size // 2 for s in elfcore.segments(cut) if s.file_size]
    places = starts[::len(starts) // 30 + 1] + starts[-6:] + \
        [elfcore.file_offset(cut, address) + 4 for address in addresses[::len(addresses) // 3]]
    statuses = set()

    for length in sorted(places, reverse=True):
        os.truncate(cut, length)
        done = heapscope.run("report", cut, status=ANY_ANSWER)
        assert "cut short" in done.stderr
        statuses.add(done.returncode)
        if done.returncode == NO_ANSWER:
            continue
        memory = heapscope.json("report", cut, status=done.returncode)["memory"]
        if done.returncode == COMPLETE or memory["garbage"] is not None:
            assert (memory["live"], memory["garbage"]) == (whole["live"], whole["garbage"])
    # A JVM's heap lies before the tables that describe it, so it is lost last.
    assert NO_ANSWER in statuses and (PARTIAL in statuses or runtime == "jvm")
