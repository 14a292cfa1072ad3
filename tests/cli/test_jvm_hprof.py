"""What a JDK's hprof writer, or a sanitizer after it, leaves out of the file."""

import struct

import pytest

from support import dump, heapscope, java, start
from support.heapscope import COMPLETE, PARTIAL
from support.hprof import (BYTE, CHAR, CLASS, FRAME_ROOT, INSTANCE, LONG, OBJECT, PRIMITIVE_ARRAY,
                           PRIMITIVES, Hprof)

CHUNK = "jdk.internal.vm.StackChunk"


def hprof_of(*scenario, kind="hprof", **options):
    return java.hprof(dump(java.scenario(*scenario, **options), kind))


def warned(document, words):
    return any(words in warning for warning in document["warnings"])


def first(target, type_name, **options):
    return heapscope.json("objects", target, type_name, **options)["objects"][0]["address"]


def check_no_garbage_is_claimed(target, cause):
    report = heapscope.json("report", target, status=PARTIAL)
    assert warned(report, cause)
    assert (report["memory"]["garbage"], report["not_leaks"]) == (None, [])
    assert "types" not in heapscope.json("types", target, "--dead", status=PARTIAL)
    return report


def test_parked_virtual_threads_of_jdk_21_have_no_roots():
    target = hprof_of("virtual", jdk="21", kind="jcmd")
    check_no_garbage_is_claimed(target, f"virtual threads in {target.answers['parked']} stack")
    assert heapscope.histogram(target)["corpus.Stacks$Parked"][0] == target.answers["parked"]


def test_parked_virtual_threads_of_jdk_25_hold_their_locals():
    target = hprof_of("virtual", jdk="25", kind="jcmd")
    assert heapscope.histogram(target, "--live")["corpus.Stacks$Parked"][0] == \
        target.answers["parked"]


@pytest.mark.parametrize("jdk, flags", [("21", ""), ("25", ""), ("25", "-XX:-UseCompressedOops"),
                                        ("25", "-XX:+UseCompactObjectHeaders")])
def test_stack_chunks_have_their_sizes(jdk, flags):
    target = hprof_of("virtual", jdk=jdk, flags=flags, kind="jcmd")
    assert heapscope.histogram(target)[CHUNK] == \
        java.histogram(target.path.with_suffix(".live").read_text())[CHUNK]


@pytest.mark.parametrize("jdk", ["21", "25"])
def test_a_running_virtual_thread_may_have_left_frames_on_the_heap(jdk, scratch):
    with start(java.scenario("resume", jdk=jdk)) as process:
        java.jcmd(process, "GC.heap_dump", scratch / "deep")
        process.ask("release")
        java.jcmd(process, "GC.heap_dump", scratch / "ended")
    check_no_garbage_is_claimed(scratch / "deep", "virtual threads in 1 stack chunk,")
    assert heapscope.json("why", scratch / "deep", "corpus.Stacks$Parked",
                          status=PARTIAL)["paths"] == []
    assert "corpus.Stacks$Parked" not in heapscope.histogram(scratch / "ended", "--live")


@pytest.mark.parametrize("jdk", ["17", "25"])
def test_caches_do_not_keep_dead_classes_alive(jdk):
    core = dump(java.scenario("reflect", "drop", jdk=jdk, flags="-Xmn40m"), "hprof-all")
    for target in (core, java.hprof(core)):
        assert heapscope.json("report", target)["suspects"] == []
        assert heapscope.histogram(target, "--dead")["corpus.Omissions$Guest"][0] == \
            core.answers["loaders"]


@pytest.mark.parametrize("how, cache", [("keep", "java.lang.Class$AnnotationData"),
                                        ("keep-class-value", "java.lang.ClassValue$ClassValueMap")])
def test_live_classes_keep_their_caches(how, cache):
    target = hprof_of("reflect", how, jdk="25")
    (suspect,) = heapscope.json("report", target)["suspects"]
    assert (suspect["shape"], suspect["root"], suspect["count"]) == \
        ("unloadable-code", "corpus.Omissions.KEPT", target.answers["loaders"])
    dead = heapscope.histogram(target, "--dead")
    assert cache in heapscope.histogram(target, "--live")
    assert not {cache, "java.lang.Class$ReflectionData"} & set(dead)


def test_a_class_that_only_a_class_value_holds_may_be_dead():
    target = hprof_of("reflect", "class-value", jdk="25", flags="-Xmn40m", kind="hprof-all")
    assert check_no_garbage_is_claimed(target, "ClassValue")["suspects"] == []


def test_a_running_method_keeps_its_class(scratch):
    """The frames of a static or a compiled method need not refer to anything of its loader."""
    file = Hprof(hprof_of("visit").path)
    file.fill(lambda value: value.name == "task" and value.type == OBJECT)
    path = file.write(scratch / "heap", lambda tag, item: b"" if tag == FRAME_ROOT else item)
    (found,) = heapscope.json("why", path, "corpus.Loaders$PluginEntry")["paths"]
    assert found["root"]["name"].startswith('local "<class>" in corpus.Loaders$PluginVisitor.run()')


@pytest.fixture(scope="module")
def shop():
    return hprof_of("shop", 20000)


@pytest.mark.parametrize("element, name", [(OBJECT, "java.lang.Object[]"), (LONG, "long[]")])
def test_an_array_that_fills_its_record_was_cut(shop, element, name, scratch):
    path, address = scratch / "heap", 1 << 36
    length = Hprof(shop.path).write_with_longest_array(path, address, element)
    cause = f"only the first {length:,} elements of the {name} at {address:#x}"
    assert warned(heapscope.json("types", path, status=PARTIAL), cause)
    assert warned(heapscope.json("object", path, hex(address), "--limit", 1, status=PARTIAL), cause)
    check_no_garbage_is_claimed(path, cause)
    heapscope.run("object", path, first(shop, "corpus.Shop$Order"))


def test_the_first_pass_counts_what_the_second_lists(shop):
    """Only a histogram of all objects comes from the first pass."""
    live, dead = (heapscope.json("types", shop, part)["types"] for part in ("--live", "--dead"))
    assert heapscope.histogram(shop) == heapscope.by_name(live + dead)


@pytest.mark.parametrize("where", ["next", "later"])
def test_an_object_that_is_listed_twice_counts_once(shop, where, scratch):
    order = struct.pack(">Q", int(first(shop, "corpus.Shop$Order"), 16))
    file = Hprof(shop.path)
    (record,) = (bytes(file.data[at:end]) for tag, at, end in file.items
                 if tag == INSTANCE and file.data[at + 1:at + 9] == order)
    _, at, end = [item for item in file.items if item[0] == INSTANCE][-1]
    before = record if where == "next" else file.data[at:end]

    path = file.write(scratch / "heap", lambda tag, item: item + record * (item == before))
    shown = heapscope.json("types", path, status=(COMPLETE, PARTIAL))
    assert warned(shown, "twice")
    assert heapscope.by_name(shown["types"]) == heapscope.histogram(shop)


@pytest.mark.soak
def test_the_jvm_cuts_a_long_array(scratch):
    with start(java.scenario("long-array", flags="-Xmx3g")) as process:
        java.jcmd(process, "GC.heap_dump", scratch / "heap")
    check_no_garbage_is_claimed(scratch / "heap", "ends at 4 GiB")
    assert heapscope.histogram(scratch / "heap", status=PARTIAL)["corpus.Omissions$Item"][0] == \
        process.answers["items"]


def without_layout_statics(target):
    """Before JDK 7, Unsafe has none."""
    file = Hprof(target.path)
    file.data = file.data.replace(b"ARRAY_BYTE_BASE_OFFSET", b"ARRAY_BYTE_BASE_ABSENT")
    return file


@pytest.mark.parametrize("jdk, flags", [
    ("21", ""), ("17", "-XX:-UseCompressedOops"),
    ("17", "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers"),
    ("25", "-XX:+UseCompactObjectHeaders -XX:ObjectAlignmentInBytes=16")])
def test_sizes_come_from_the_distances_between_objects(jdk, flags, scratch):
    target = hprof_of("shop", 20000, jdk=jdk, flags=flags, kind="jcmd")
    shown = heapscope.json("types", without_layout_statics(target).write(scratch / "heap"))
    ours = heapscope.by_name(shown["types"])
    theirs = java.histogram(target.path.with_suffix(".live").read_text())
    planted = [name for name in theirs if name.startswith("corpus.Shop$")]
    assert len(planted) >= 5 and [ours[n] for n in planted] == [theirs[n] for n in planted]
    assert (ours, shown["warnings"]) == (heapscope.histogram(target), [])


@pytest.mark.parametrize("step, cause", [(1, "profiling agent"), (1024, "sizes assume")])
def test_sizes_are_unsure_if_ids_are_no_addresses(shop, step, cause, scratch):
    serials = iter(range(1 << 40, 1 << 41, step))

    def renumber(tag, item):
        return item[:1] + struct.pack(">Q", next(serials)) + item[9:] if tag == INSTANCE else item

    path = without_layout_statics(shop).write(scratch / "heap", renumber)
    shown = heapscope.json("types", path, status=PARTIAL)
    assert warned(shown, cause)
    assert heapscope.by_name(shown["types"])["corpus.Shop$Order"][0] == shop.answers["orders"]


@pytest.fixture(scope="module")
def leak():
    return hprof_of("leak", "collection", jdk="17")


def is_text(value):
    return value.tag == PRIMITIVE_ARRAY and value.type in (BYTE, CHAR)


SANITIZERS = {
    "texts": (is_text, b"\0"),
    "texts-repeated": (is_text, b"<sanitized> "),
    "arrays": (lambda value: value.tag == PRIMITIVE_ARRAY, b"?"),
    "all": (lambda value: value.type in PRIMITIVES, b"\0"),
    "all-repeated": (lambda value: value.type in PRIMITIVES, b"*"),
    "all-but-statics": (lambda value: value.type in PRIMITIVES and value.tag != CLASS, b"\0"),
}


@pytest.mark.parametrize("sanitizer", SANITIZERS)
def test_no_finding_rests_on_wiped_contents(leak, sanitizer, scratch):
    file, fields = Hprof(leak.path), sanitizer.startswith("all")
    file.fill(*SANITIZERS[sanitizer])
    path = file.write(scratch / "heap")

    before, after = heapscope.json("report", leak), heapscope.json("report", path, status=PARTIAL)
    assert warned(after, "sanitized")
    assert (after["strings"], after["collections"]) == \
        (None, None if fields else before["collections"])
    assert after["memory"] == before["memory"]
    assert [s["what"] for s in after["suspects"]] == [s["what"] for s in before["suspects"]] != []
    assert heapscope.histogram(path, "--live") == heapscope.histogram(leak, "--live")
    assert "duplicates" not in heapscope.json("strings", path, status=PARTIAL)
    assert heapscope.json("info", path)["runtime"]["version"] is None
    assert {thread["name"] for thread in heapscope.json("stacks", path)["threads"]} == {None}

    for name in ("java.lang.String", "byte[]"):
        address = max(heapscope.json("objects", leak, name)["objects"],
                      key=lambda row: row["bytes"])["address"]
        shown = heapscope.json("object", path, address, "--limit", 3, status=PARTIAL)
        assert "text" not in shown
        assert {row["value"] for row in shown.get("elements", [])} <= {None}
    integer = first(leak, "java.lang.Integer")
    (field,) = heapscope.json("object", path, integer, status=PARTIAL if fields else 0)["fields"]
    assert field["value"] == \
        (None if fields else heapscope.json("object", leak, integer)["fields"][0]["value"])


def test_texts_that_a_sanitizer_spared_are_shown(leak, scratch):
    file = Hprof(leak.path)
    spared = file.arrays_of_strings_in("name")
    file.fill(lambda value: is_text(value) and value.address not in spared, b"secret")
    assert heapscope.json("stacks", file.write(scratch / "heap"))["threads"] == \
        heapscope.json("stacks", leak)["threads"]


@pytest.mark.parametrize("keep", [0, 18], ids=["dropped", "emptied"])
def test_stripped_arrays_make_sizes_unknown(shop, keep, scratch):
    def strip(tag, item):
        return (item[:13] + bytes(4) + item[17:])[:keep] if tag == PRIMITIVE_ARRAY else item

    path = Hprof(shop.path).write(scratch / "heap", strip)
    assert warned(heapscope.json("types", path, status=PARTIAL), "stripped")
    assert heapscope.json("report", path, status=PARTIAL)["strings"] is None


def test_a_heap_full_of_zeros_is_not_taken_for_wiped():
    target = hprof_of("zeros")
    shown = heapscope.json("strings", target)
    assert shown["warnings"] == []
    assert (shown["duplicates"][0]["count"], shown["duplicates"][0]["length"]) == \
        (target.answers["copies"], 100)
