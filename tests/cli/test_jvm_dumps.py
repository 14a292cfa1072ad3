"""JVM dumps as they really arrive: at no safepoint, out of memory, damaged or unsupported."""

import json
import mmap
import random
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import dump, elfcore, heapscope, java, start, take
from support.dumps import expect_core
from support.heapscope import NO_ANSWER, PARTIAL
from support.hprof import INSTANCE, RECORD_HEADER, SEGMENT, Hprof

PF_W = 2
ANY_ANSWER = (heapscope.COMPLETE, NO_ANSWER, PARTIAL)


@pytest.fixture(scope="module")
def shop():
    return dump(java.scenario("shop", 20000), "hprof")


@pytest.mark.parametrize("jdk, collector", [("17", "G1"), ("21", "Serial"), ("25", "Parallel")])
def test_out_of_memory(jdk, collector, scratch):
    core, hprof = scratch / "core", scratch / "heap.hprof"
    flags = ("-Xms32m -Xmx32m -XX:+CrashOnOutOfMemoryError -XX:+HeapDumpOnOutOfMemoryError "
             f"-XX:HeapDumpPath={hprof} -XX:-UseGCOverheadLimit -XX:+DumpSharedMappingsInCore")
    with start(java.scenario("shop", 0, jdk=jdk, collector=collector, flags=flags)) as process:
        expect_core(process, core, lambda: process.send("exhaust"))
    counts = []
    for target in (core, hprof):
        report = heapscope.json("report", target)
        suspect = report["suspects"][0]
        assert (suspect["shape"], suspect["root"], suspect["type"]) == \
            ("collection", "corpus.Shop.CUSTOMERS", "corpus.Shop$Customer")
        assert report["crash"]["kind"] == "out-of-memory"
        frames = thread_of(target, report["crash"])["frames"]
        assert "corpus.Shop.exhaust" in [frame["function"] for frame in frames]
        counts.append(suspect["count"])
    assert counts[0] == counts[1]

    if collector == "Serial":
        shown = heapscope.json("generations", core)
        survivor = next(row for row in shown["spaces"] if row["name"] == "S0")
        young = sum(row["bytes"] for row in shown["ages"])
        # A full eden does not fit into a survivor space, whatever the ages.
        assert shown["next_promoted"] == young - survivor["used"] - survivor["free"] > 0


def thread_of(core, root):
    (thread,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == root["tid"])
    return thread


@pytest.mark.parametrize("jdk, kind, flags", [
    ("17", "platform", ""), ("21", "platform", "-Xint"), ("21", "virtual", ""),
    ("25", "virtual", "-Xint"), ("25", "platform", "-XX:HeapBaseMinAddress=100g")])
def test_a_running_thread_holds_its_objects(jdk, kind, flags):
    core = dump(java.scenario("spin", kind, jdk=jdk, flags=flags))
    (path,) = heapscope.json("why", core, "corpus.Stacks$Spun")["paths"]
    assert path["root"]["kind"] == "stack"
    functions = {frame["function"] for frame in thread_of(core, path["root"])["frames"]}
    outermost = "util.concurrent.ForkJoinWorkerThread" if kind == "virtual" else "lang.Thread"
    assert {"corpus.Stacks.turn", f"java.{outermost}.run"} <= functions


@pytest.mark.parametrize("jdk", [java.OLDEST_JDK, *java.JDKS])
def test_a_deoptimised_frame(jdk):
    core = java.core(java.scenario("stacks,deoptimise", jdk=jdk, flags=(
        "-Xbatch -XX:TieredStopAtLevel=1 -XX:CompileCommand=exclude,corpus.Stacks::shop")))
    (path,) = heapscope.json("why", core, "corpus.Stacks$Cart")["paths"]
    assert path["root"]["name"].startswith('local "cart" in corpus.Stacks.checkout()')
    frames = [f for f in thread_of(core, path["root"])["frames"] if f["file"] == "Stacks.java"]
    assert [str(f["line"]) for f in frames] == re.findall(r"\d+", core.answers["frames"])
    assert frames[1]["inlined"]


@pytest.mark.parametrize("jdk", [java.OLDEST_JDK, *java.JDKS])
def test_dead_objects_of_unloaded_classes(jdk):
    core = dump(java.scenario("unloaded", jdk=jdk, flags="-XX:+ExplicitGCInvokesConcurrent "
                              "-XX:MaxTenuringThreshold=0 -XX:G1HeapWastePercent=100"))
    for options in ([], ["--live"]):
        assert heapscope.histogram(core, *options)["corpus.Basics$Item"][0] == core.answers["items"]
    verified = heapscope.json("verify", core)
    assert verified["faults"] == []
    # Later JDKs soon overwrite such objects with fillers.
    assert int(jdk) > 17 or "unloaded" in " ".join(verified["warnings"])


def check_churning(jdk, collector, flags, dumps, scratch):
    """With so small a nursery, the program spends most of its time in collections."""
    program = java.scenario("shop,collect,churn", 50000, jdk=jdk, collector=collector,
                            flags=f"-Xmn4m {flags}")
    with start(program) as process:
        for _ in range(dumps):
            core = take(process, scratch / "core")
            moving = heapscope.json("info", core, status=ANY_ANSWER)["runtime"]["moving"]
            shown = heapscope.json("types", core, status=PARTIAL if moving else ANY_ANSWER)
            counts = {row["name"]: row["count"] for row in shown["types"]}
            if shown["complete"]:
                assert counts["corpus.Shop$Order"] == core.answers["orders"]
                assert heapscope.histogram(core, "--live")["corpus.Shop$Order"][0] == \
                    core.answers["orders"]
            else:
                assert shown["warnings"]
                assert counts["corpus.Shop$Order"] <= core.answers["orders"]


CHURNING = [("17", "G1", ""), ("21", "Parallel", ""),
            ("25", "Serial", "-XX:+UseCompactObjectHeaders")]


@pytest.mark.parametrize("jdk, collector, flags", CHURNING)
def test_cores_during_collections(jdk, collector, flags, scratch):
    check_churning(jdk, collector, flags, 2, scratch)


@pytest.mark.soak
@pytest.mark.parametrize("jdk, collector, flags", CHURNING)
def test_many_cores_during_collections(jdk, collector, flags, scratch):
    check_churning(jdk, collector, flags, 50, scratch)


def test_kernel_core_without_the_jvms_files(scratch):
    """The JVM usually has the kernel dump its files too. Without that they are read from disk."""
    core = dump(java.scenario("shop", 20000, flags="-XX:+UnlockDiagnosticVMOptions "
                              "-XX:-DumpPrivateMappingsInCore -XX:-DumpSharedMappingsInCore"),
                "kernel", prepare=java.settle)
    assert heapscope.histogram(core, "--live")["corpus.Shop$Order"][0] == core.answers["orders"]
    assert "libjvm.so" in heapscope.run("types", core, "--sysroot", scratch,
                                        status=NO_ANSWER).stderr


def test_a_cds_archive_that_was_not_relocated_is_read_from_disk(scratch):
    core = dump(java.scenario("shop", 20000, jdk="17", flags="-XX:+UnlockDiagnosticVMOptions "
                              "-XX:-DumpPrivateMappingsInCore -XX:ArchiveRelocationMode=0"),
                "kernel", prepare=java.settle)
    assert "java.lang.String" in heapscope.histogram(core)

    paths = [Path(module["path"]) for module in heapscope.json("info", core)["modules"]]
    for path in {path for path in paths if path.name != "classes.jsa" and path.is_file()}:
        if not (scratch / path.name).exists():
            (scratch / path.name).symlink_to(path)
    other = next(path for path in paths if path.name == "classes.jsa")
    (scratch / "classes.jsa").symlink_to(other.with_name("classes_nocoops.jsa"))
    shown = heapscope.json("types", core, "--sysroot", scratch, status=(0, heapscope.PARTIAL))
    assert "java.lang.String" not in heapscope.by_name(shown["types"])
    assert "the names of some classes are not in the dump" in shown["warnings"]


def test_a_core_is_enough_by_itself(shop, scratch):
    assert heapscope.histogram(shop, "--live", "--sysroot", scratch) == \
        heapscope.histogram(shop, "--live")


def test_cut_hprof(shop, scratch):
    whole, cut = java.hprof(shop).path.read_bytes(), scratch / "cut.hprof"
    objects = heapscope.json("types", java.hprof(shop))["objects"]
    for length in (len(whole) * 3 // 4, len(whole) - 9):
        cut.write_bytes(whole[:length])
        shown = heapscope.json("types", cut, status=PARTIAL)
        assert 0 < shown["objects"] <= objects
        assert "cut short" in " ".join(shown["warnings"])
        assert heapscope.json("report", cut, status=PARTIAL)["memory"]["garbage"] is None
    for length in (20, 5000):
        cut.write_bytes(whole[:length])
        assert str(cut) in heapscope.run("types", cut, status=NO_ANSWER).stderr


def test_an_hprof_file_has_a_report_without_a_least_size(shop):
    report = heapscope.json("report", java.hprof(shop), "--min-suspect", "0")
    assert "malloc-free" not in [row["shape"] for row in report["not_leaks"]]


def test_android_hprof_is_refused(shop, scratch):
    path = scratch / "android.hprof"
    path.write_bytes(java.hprof(shop).path.read_bytes().replace(b"1.0.2", b"1.0.3", 1))
    assert "hprof-conv" in heapscope.run("types", path, status=NO_ANSWER).stderr


@pytest.mark.slow
@pytest.mark.parametrize("old, new, name", [
    # JDK 8 differs first in what it calls the type of its flags.
    (b"JVMFlag\0", b"Flag\0\0\0\0", "JDK 8"),
    (b"UseG1GC\0", b"UseG9GC\0", "unknown garbage collector")])
def test_other_jvms_are_refused_by_name(old, new, name, shop, scratch):
    data = shop.path.read_bytes()
    assert old in data
    (scratch / "core").write_bytes(data.replace(old, new))
    refusal = heapscope.run("types", scratch / "core", status=NO_ANSWER).stderr
    assert name in refusal and "GC.heap_dump" in refusal


def scribble(path, seed, words):
    """Damage words that are in use in the JVM's own data, its classes, code, stacks and heap."""
    chance = random.Random(seed)
    writable = [s for s in elfcore.segments(path)
                if s.type == elfcore.PT_LOAD and s.flags & PF_W and s.file_size]
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        while words:
            segment = chance.choice(writable)
            at = segment.offset + chance.randrange(0, min(segment.file_size, 4 << 20), 8)
            (word,) = struct.unpack_from("<Q", data, at)
            if word:
                struct.pack_into("<Q", data, at, chance.choice(
                    [0, 2**64 - 1, word ^ 1 << chance.randrange(64), chance.getrandbits(64),
                     segment.address + at - segment.offset]))
                words -= 1


def answer_of(*arguments):
    """The document, or None if the dump is refused. What is not complete must say why."""
    done = heapscope.run(*arguments, "--json", status=ANY_ANSWER)
    if done.returncode == NO_ANSWER:
        assert done.stderr.startswith("heapscope: ")
        return None
    document = json.loads(done.stdout)
    assert document["complete"] is (done.returncode == heapscope.COMPLETE)
    assert document["complete"] or document["warnings"]
    return document


def check_damaged(path, type_name, planted, tally, unseen=0):
    """Damage may cut objects off from their roots unseen, but a complete answer loses none."""
    report, stacks = answer_of("report", path), answer_of("stacks", path)
    answer_of("stacks", "--async", path)
    tally["dumps"] += 1
    tally["with stacks"] += bool(stacks and any(
        (frame["function"] or "").endswith("corpus.Main.main")
        for thread in stacks["threads"] for frame in thread["frames"]))
    if report:
        count = heapscope.by_name(answer_of("types", path)["types"]).get(type_name, (0, 0))[0]
        assert (planted - unseen if report["complete"] else 0) <= count <= planted + unseen
        tally["answered"] += 1
        tally["complete"] += report["complete"]


@pytest.mark.parametrize("rounds", [6, pytest.param(100, marks=pytest.mark.soak)])
@pytest.mark.parametrize("jdk", ["17", "25"])
def test_damaged_core_gives_an_answer_or_an_error(jdk, rounds, scratch):
    scenarios = "basics,stacks" if jdk == "17" else "basics,stacks,virtual"
    core, tally = java.core(java.scenario(scenarios, jdk=jdk)), Counter()
    for seed in range(rounds):
        scribble(core.copy(scratch / "core"), seed, 30 * 4 ** (seed % 4) if seed % 3 == 2 else 1)
        check_damaged(scratch / "core", "corpus.Basics$Item", core.answers["items"], tally)
    # Two rounds in three change one word, which seldom matters.
    assert tally["complete"] >= rounds // 3
    assert min(tally["answered"], tally["with stacks"]) >= rounds // 2


def test_damaged_hprof_gives_an_answer_or_an_error(shop, scratch):
    file, tally = Hprof(java.hprof(shop).path), Counter()
    anywhere = range(next(at for tag, at, _ in file.items if tag == INSTANCE), len(file.data))
    in_numbers = [value.offset for value in file.values
                  if value.tag == INSTANCE and value.name in ("hash", "quantity")]
    instances = [at for tag, at, _ in file.items if tag == INSTANCE]
    for seed in range(12):
        data, chance = file.data.copy(), random.Random(seed)
        for _ in range(4 ** (seed % 4 + 1)):
            data[chance.choice(in_numbers if seed < 4 else anywhere)] = chance.randrange(256)
        (scratch / "damaged").write_bytes(data)
        # An instance whose id or class has become another's looks as sound as any.
        renamed = sum(data[at + 1:at + 21] != file.data[at + 1:at + 21] for at in instances)
        check_damaged(scratch / "damaged", "corpus.Shop$Order", shop.answers["orders"], tally,
                      renamed)
        # The first four differ only in the values of fields.
        assert tally["complete"] >= min(tally["dumps"], 4)
    assert tally["complete"] < 12
    assert tally["answered"] == tally["with stacks"] == 12


def test_a_record_with_a_damaged_tag_is_not_passed_over(shop, scratch):
    file = Hprof(java.hprof(shop).path)
    *_, (_, last, _) = (record for record in file.records() if record[0] == SEGMENT)
    file.data[last - RECORD_HEADER] ^= 0x40
    shown = heapscope.json("types", file.write(scratch / "damaged"), status=PARTIAL)
    assert "are damaged" in shown["warnings"][0]


def old_hprof():
    """As a 32-bit JDK 6 wrote them: one record for the heap, and strings that are slices."""
    def record(tag, body):
        return struct.pack(">BII", tag, 0, len(body)) + body

    def class_item(address, parent, statics, fields):
        return struct.pack(">BIII20xIHH", 0x20, address, 0, parent, 0, 0, len(statics)) + \
            b"".join(struct.pack(">IBI", name, 2, value) for name, value in statics) + \
            struct.pack(">H", len(fields)) + b"".join(struct.pack(">IB", *f) for f in fields)

    names = ["java/lang/Object", "java/lang/String", "value", "offset", "count", "GREETING"]
    heap = class_item(0x1000, 0, [], []) + \
        class_item(0x1100, 0x1000, [(6, 0x2000)], [(3, 2), (4, 10), (5, 10)]) + \
        struct.pack(">BIIIIIII", 0x21, 0x2000, 0, 0x1100, 12, 0x2018, 4, 5) + \
        struct.pack(">BIIIB", 0x23, 0x2018, 0, 10, 5) + "say hello!".encode("utf-16-be")
    return b"JAVA PROFILE 1.0.1\0" + struct.pack(">IQ", 4, 0) + \
        b"".join(record(1, struct.pack(">I", i) + n.encode()) for i, n in enumerate(names, 1)) + \
        record(2, struct.pack(">IIII", 1, 0x1000, 0, 1)) + \
        record(2, struct.pack(">IIII", 2, 0x1100, 0, 2)) + record(0x0c, heap)


def test_hprof_of_an_old_32_bit_jvm(scratch):
    (scratch / "old").write_bytes(old_hprof())
    assert heapscope.json("object", scratch / "old", "0x2000")["text"] == "hello"
    shown = heapscope.json("roots", scratch / "old")
    assert (shown["roots"][0]["name"], shown["roots"][0]["retained"]) == \
        ("java.lang.String.GREETING", 24 + 32)
    assert shown["warnings"] == []
