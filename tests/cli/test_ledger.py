"""The ledger of resident memory: `native`, the report's chart, and growth outside the heap."""

import json
import struct

import pytest

from support import Program, dotnet, elfcore, heapscope, java, live, native, privileges, settle
from support import start, take, tenure
from support.marks import on_runtimes

MIB = 1 << 20
PATIENT = ["--max-pause", 1000 * live.PATIENCE]
# In MiB, by the step of corpus/native/resident.c and the part that it must end up in.
PLANTED = {"malloc": (24, "malloc_used"), "holes": (16, "malloc_free"), "zeros": (20, "other"),
           "file": (12, "files"), "stack": (6, "stacks")}


def parts(ledger):
    assert sum(part["bytes"] for part in ledger["parts"]) == ledger["resident"]
    return {part["kind"]: part["bytes"] / MIB for part in ledger["parts"]}


def rss(process):
    return live.memory(process.pid)["Rss"] << 10


def measured(process):
    settle(process)
    ledger = heapscope.json("native", "-p", process.pid, *PATIENT)
    assert ledger["estimated"] is False
    assert ledger["resident"] == pytest.approx(rss(process), rel=0.02)
    return parts(ledger)


def snapshot(process, path):
    heapscope.run("snapshot", "-p", process.pid, "-o", path, *PATIENT)
    return path


@pytest.fixture(scope="module")
def planted():
    steps = [f"{step}={size}" for step, (size, _) in PLANTED.items()]
    with start(native.program("resident", *steps, "open=7")) as process:
        yield process


def test_each_part_has_what_was_planted(planted):
    found = measured(planted)
    for size, part in PLANTED.values():
        assert size - 0.5 <= found[part] <= size + 2.5, part


def test_a_snapshot_has_the_same_ledger(planted, scratch):
    running = heapscope.json("native", "-p", planted.pid, "--values")
    saved = heapscope.json("native", snapshot(planted, scratch / "core"), "--values")
    for key in ("resident", "estimated", "parts", "swapped", "threads", "open_files"):
        assert saved[key] == running[key], key


def test_a_core_is_estimated_and_says_so(planted, scratch):
    core = take(planted, scratch / "core", "gcore")
    ledger = heapscope.json("native", core)
    assert (ledger["estimated"], ledger["swapped"], ledger["open_files"]) == (True, None, None)
    for step in ("malloc", "holes", "stack"):
        size, part = PLANTED[step]
        assert parts(ledger)[part] == pytest.approx(size, rel=0.1), part
    assert "Resident memory: about" in heapscope.text("native", core)


def change_records(path, change):
    """Call change(kind, bytes) for each record of a snapshot's own note, and store both again."""
    notes = next(s for s in elfcore.segments(path) if s.type == elfcore.PT_NOTE)
    with path.open("r+b") as file:
        file.seek(notes.offset)
        data = bytearray(file.read(notes.file_size))
        at = data.index(b"HEAPSCOPE\0") + 12
        while at + 8 <= len(data):
            kind, size = struct.unpack_from("<II", data, at)
            kind, data[at + 8:at + 8 + size] = change(kind, data[at + 8:at + 8 + size])
            struct.pack_into("<I", data, at, kind)
            at += 8 + size
        file.seek(notes.offset)
        file.write(data)


def test_a_snapshot_without_the_kernels_figures_is_estimated(planted, scratch):
    core = snapshot(planted, scratch / "core")
    change_records(core, lambda kind, data: (kind + 1000 * (kind > 4), data))
    ledger = heapscope.json("native", core)
    assert ledger["estimated"] and ledger["warnings"] == []
    assert parts(ledger)["malloc_used"] == pytest.approx(PLANTED["malloc"][0], rel=0.1)


@pytest.mark.parametrize("damage", [
    lambda data: data[:16] + b"\xff" * (len(data) - 16),
    lambda data: bytes(8) + data[8:],
    lambda data: data[::-1],
], ids=["vast", "overlapping", "scrambled"])
def test_damaged_figures_still_add_up(planted, scratch, damage):
    core = snapshot(planted, scratch / "core")
    change_records(core, lambda kind, data: (kind, damage(data) if 4 < kind < 9 else data))
    assert parts(heapscope.json("native", core, "--values"))


def test_paths_of_open_files_need_values(planted):
    files = heapscope.json("native", "-p", planted.pid, "--values")["open_files"]
    assert (files["files"], files["pipes"], files["sockets"]) == (7 + 2, 2, 0)
    assert files["paths"][0] == {"count": 7, "path": f"{planted.folder}/forgotten-file"}
    for form in ([], ["--json"]):
        assert "forgotten-file" not in heapscope.text("native", "-p", planted.pid, *form)


def test_the_cgroup_has_its_page_cache_and_limit(scratch):
    with privileges.cgroup("memory") as pod:
        pod.set("memory.limit_in_bytes", "memory.max", 300 * MIB)
        program = native.program("resident", "malloc=24", "file=12")
        with start(Program([*pod.child("app").join, *program.argv])) as process:
            group = heapscope.json("native", snapshot(process, scratch / "core"))["cgroup"]
    assert group["limit"] == 300 * MIB
    assert 34 * MIB < group["used"] < 45 * MIB
    assert 10 * MIB < group["page_cache"] + group["shared"] < 16 * MIB


@pytest.mark.parametrize("kind", ["live", "gcore"])
def test_a_stack_from_malloc_does_not_make_malloc_a_stack(kind, scratch):
    with start(native.program("resident", "malloc=8", "altstack=64", "malloc=32")) as process:
        found = measured(process) if kind == "live" else \
            parts(heapscope.json("native", take(process, scratch / "core", kind)))
    assert found["stacks"] < 0.5 and 38 < found["malloc_used"] < 42


def test_libtenure_has_its_heap_and_tables():
    with start(tenure.program("shop")) as process:
        found = measured(process)
        objects = heapscope.json("types", "-p", process.pid)["bytes"] / MIB
    assert found["heap"] > 0.9 * objects and found["gc_tables"] and found["metadata"]


@on_runtimes("10")
@pytest.mark.parametrize("collector", [dotnet.WORKSTATION, dotnet.SERVER], ids=["one", "server"])
def test_free_regions_are_the_collectors(runtime, collector, scratch):
    with start(dotnet.scenario("resources", "spike", runtime=runtime, env=collector)) as process:
        found = measured(process)
        core = take(process, scratch / "core")
    assert found["heap_free"] > 40 and found["other"] < 4
    assert found["metadata"] > 1 and found["code"] and found["gc_tables"]
    report = heapscope.json("report", core)
    assert parts(report["native"])["heap_free"] == pytest.approx(found["heap_free"], rel=0.25)
    assert parts(report["native"])["metadata"] == pytest.approx(found["metadata"], rel=0.3)
    assert report["memory"]["free"] > 30 * MIB > report["outside_heap"]["anonymous"]
    assert [item["shape"] for item in report["not_leaks"]] == ["free-space"]
    assert "MALLOC_ARENA_MAX" not in json.dumps(report)


@pytest.mark.parametrize("case, least, most", [("zeroed", 100, 110), ("untouched", 0, 10)])
def test_arrays_count_as_far_as_they_are_resident(case, least, most):
    with start(dotnet.scenario("resources", case)) as process:
        assert least < measured(process)["heap"] < most
        text = heapscope.text("report", "-p", process.pid, *PATIENT)
        headline = float(text.split("Resident memory: ")[1].split(" MiB")[0])
        assert headline == pytest.approx(rss(process) / MIB, rel=0.02)
    assert ("the resident part of" in text) == (case == "untouched")


@pytest.mark.parametrize("jdk, collector", [
    pytest.param(jdk, collector, marks=() if collector == "G1" else pytest.mark.soak)
    for jdk in [java.OLDEST_JDK, *java.JDKS] for collector in java.COLLECTORS] + [
    ("25", "Z"), pytest.param("21", "Shenandoah", marks=pytest.mark.soak)])
def test_a_jvms_reserved_heap_does_not_count(jdk, collector):
    program = java.scenario("resource", "classes", jdk=jdk, collector=collector,
                            flags="-Xms400m -Xmx2g" if collector == "Z" else "-Xms2g -Xmx2g")
    with start(program) as process:
        found = measured(process)
        report = heapscope.json("report", "-p", process.pid, *PATIENT)
        told = java.jcmd(process, "VM.metaspace", "basic", "scale=1")
    assert report["native"]["resident"] < 300 * MIB < report["memory"]["free"]
    assert sum(item["bytes"] for item in report["not_leaks"]) < report["native"]["resident"]
    used = int(told.split("Both:")[1].split("used")[0].split(",")[-1].split()[0]) / MIB
    assert 0.9 * used < found["metadata"] < 2 * used + 1
    assert found["code"] and found.get("other", 0) < 6
    # Shenandoah touches its bitmaps only when it collects, and ZGC's come from malloc.
    assert collector not in java.COLLECTORS or found["gc_tables"]


def test_an_hprof_file_has_no_ledger(scratch):
    with start(java.scenario("resource", "direct")) as process:
        java.jcmd(process, "GC.heap_dump", scratch / "heap.hprof")
    ledger = heapscope.json("native", scratch / "heap.hprof")
    assert (ledger["resident"], ledger["parts"]) == (None, [])
    assert "only the managed objects" in heapscope.text("native", scratch / "heap.hprof")


def changes(growth):
    return {row["kind"]: row["bytes"] / MIB for row in growth["native"]}


def test_growth_outside_the_heap_is_over_the_limit(scratch):
    with start(java.scenario("collect")) as process:
        before = snapshot(process, scratch / "before")
        saved = scratch / "before.json"
        heapscope.run("report", before, "-o", saved)
        process.ask("resource direct+timers+journals")
        after = snapshot(process, scratch / "after")
        core = take(process, scratch / "core", "gcore")
    for first in (before, saved):
        growth = heapscope.json("diff", first, after, "--fail-over", "60M",
                                status=heapscope.OVER_LIMIT)
        grown = changes(growth)
        assert 48 <= grown.get("malloc_used", grown.get("malloc")) < 70 and grown["stacks"] > 12
        assert 420 <= growth["threads"]["count"] < 430
        assert 600 <= growth["open_files"]["count"] < 610
    said = " ".join(heapscope.text("diff", before, after).split())
    assert "Outside the heap, malloc in use grew by" in said and "threads went from" in said
    assert heapscope.json("diff", after, core)["native"] is None


@pytest.mark.parametrize("step, status", [("malloc=2", heapscope.OVER_LIMIT),
                                          ("zeros=2", heapscope.OVER_LIMIT),
                                          ("stack=2", heapscope.OVER_LIMIT),
                                          ("holes=1", heapscope.COMPLETE)])
def test_watch_counts_what_a_c_program_takes(step, status):
    with start(native.program("resident")) as process, live.working(process, step, 0.03):
        growth = heapscope.json("watch", "-p", process.pid, "--count", 3, "--interval", "0.3",
                                "--fail-over", "4M", *PATIENT, status=status)
    assert ("Outside the heap" in growth["verdict"]) == (status == heapscope.OVER_LIMIT)


def test_a_collector_that_grows_into_its_heap_is_no_growth(scratch):
    with start(dotnet.scenario("resources")) as process:
        before = snapshot(process, scratch / "before")
        process.ask("spike")
        growth = heapscope.json("diff", before, snapshot(process, scratch / "after"),
                                "--fail-over", "10M")
    assert changes(growth)["resident"] > 40
