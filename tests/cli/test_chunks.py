"""malloc's chunks in the graph: who owns them, which are lost, and the commands that take one."""

import json
import math

import pytest

from support import dotnet, dump, heapscope, incidents, java, malloc, native, settle, start, take
from support.project import make
from support.reports import by_owner


def near(planted):
    """To within 1%. A chunk is a little larger than what was asked for."""
    count, size = planted
    return pytest.approx(count * size, rel=0.01)


def lost_like(document, size, contents):
    (group,) = (group for group in document["unreachable"]
                if 0 <= (group["chunk_bytes"] or 0) - size < 16)
    assert group["looks_like"].endswith(f" of {contents}")
    return group


@pytest.fixture(scope="module", params=["gcore", "kernel"])
def plain(request):
    return dump(native.program("hoard"), request.param)


@pytest.fixture(scope="module", params=[
    "10", "8", *(pytest.param(runtime, marks=pytest.mark.soak) for runtime in ("9", "11"))])
def clr(request):
    return dump(dotnet.program(dotnet.assembly("Owners"), "native", runtime=request.param))


@pytest.fixture(scope="module", params=java.JDKS)
def jvm(request):
    return dump(java.scenario("off-heap", jdk=request.param), "hprof")


def test_variables_of_a_c_program_own_its_chunks(plain):
    owners = by_owner(heapscope.json("owners", plain)["owners"])
    (batch,) = (row for name, row in owners.items() if name.startswith('local "batch" in work()'))
    for row, key in ((owners["orders"], "orders"), (owners["queue"], "jobs"), (batch, "batch"),
                     (owners["scratch"], "scratch")):
        assert row["retained"] == near(plain.answers[key])
        assert row["count"] == plain.answers[key][0]


def test_lost_chunks_are_grouped_by_size_and_look(plain):
    document = heapscope.json("native", plain)
    for key, contents in (("texts", "text"), ("zeros", "zeros")):
        group = lost_like(document, plain.answers[key][1], contents)
        assert group["bytes"] == near(plain.answers[key])
    assert document["malloc"]["unreachable"] == sum(row["bytes"] for row in document["unreachable"])
    assert not document["malloc"]["unreachable_is_upper_bound"]


def test_report_of_a_c_program(plain):
    report = heapscope.json("report", plain)
    leak, *others = report["suspects"]
    assert (leak["shape"], leak["confidence"]) == ("native-leak", "likely")
    assert leak["count"] == pytest.approx(plain.answers["texts"][0], rel=0.01)
    assert "qqqq" not in json.dumps(report)
    orders = by_owner(others)["orders"]
    assert orders["confidence"] == "undecided"
    assert (orders["sites"][0]["method"], orders["sites"][0]["file"]) == ("grow", "hoard.c")


@pytest.fixture(scope="module")
def tangle():
    core = dump(native.program("tangle"))
    return core.answers, heapscope.json("report", core)["suspects"]


def test_tagged_and_unaligned_pointers_are_no_leak(tangle):
    answers, suspects = tangle
    (held,) = (row for row in suspects if row["shape"] == "disguised-pointers")
    assert (held["confidence"], held["retained"]) == ("undecided", near(answers["hidden"]))


def test_lost_cycles_are_a_likely_leak(tangle):
    answers, (leak, *_) = tangle
    assert (leak["shape"], leak["confidence"]) == ("native-leak", "likely")
    assert leak["retained"] == near(answers["peers"])


def test_a_stale_word_in_libc_takes_nothing_from_a_variable(tangle):
    answers, suspects = tangle
    (pages,) = (row for row in suspects if row["owner"] == "pages")
    assert pages["retained"] == near(answers["pages"])


def test_a_type_does_not_retain_what_a_longer_path_reaches_too():
    core = dump(native.program("detour"))
    types = heapscope.json("types", core, "--retained")["types"]
    (gate,) = (row for row in types if row["bytes"] == near((1, core.answers["gate"])))
    assert gate["retained"] == gate["bytes"]
    assert max(row["retained"] for row in types) >= core.answers["block"]


def test_pointers_that_only_epoll_has_make_no_likely_leak():
    with start(native.program("poller")) as process:
        settle(process)
        live = heapscope.json("report", "-p", process.pid)
    for report in live, heapscope.json("report", dump(native.program("poller"))):
        (lost,) = report["suspects"]
        assert (lost["shape"], lost["confidence"]) == ("native-leak", "undecided")
        assert "epoll" in lost["evidence"][0]


def test_lost_chunks_on_musl():
    core = dump(malloc.program("many", 30_000, variant="musl"))
    assert heapscope.json("native", core)["malloc"]["unreachable"] == core.answers["leaked_bytes"]


def test_report_says_that_it_cannot_look_into_another_allocator():
    core = dump(malloc.program("mixed", variant="jemalloc"))
    report = heapscope.json("report", core, status=heapscope.PARTIAL)
    assert report["verdict"].startswith("Cannot tell") and "jemalloc" in report["verdict"]


def test_chunks_are_named_by_their_vtables():
    (incident,) = (each for each in incidents.ALL if each.scenario == "order-router")
    types = heapscope.histogram(incidents.dump(incident))
    assert types["std::shared_ptr<LimitOrder>"][0] == 120_000


def test_commands_take_a_chunk(plain):
    lines, size = plain.answers["lines"], plain.answers["orders"][1]
    (path,) = heapscope.json("why", plain, lines)["paths"]
    assert path["root"]["name"] == "orders"
    assert [step["field"] for step in path["steps"]] == ["+8", None]
    order = path["steps"][0]["address"]
    assert [row["address"] for row in heapscope.json("refs", plain, lines)["incoming"]] == [order]
    words = heapscope.json("object", plain, order)["fields"]
    assert (words[1]["value"], words[1]["type"]) == (lines, f"malloc({size + 8})")
    assert heapscope.json("top", plain, order)["nodes"][0]["retained"] == \
        near(plain.answers["orders"])


def test_diff_of_a_c_program(tmp_path):
    with start(native.program("hoard")) as process:
        first = take(process, tmp_path / "first")
        process.ask("more")
        second = take(process, tmp_path / "second")
    saved = tmp_path / "first.json"
    heapscope.run("report", first, "-o", saved)
    for earlier in (first, saved):
        grown = {row["root"]: row["bytes"]
                 for row in heapscope.json("diff", earlier, second)["roots"]}
        assert grown["orders"] == near(first.answers["orders"])
        assert grown["unreachable chunks"] == pytest.approx(
            sum(math.prod(first.answers[key]) for key in ("texts", "zeros")), rel=0.01)
        assert "queue" not in grown
    for earlier, evidence in ((first, "It has grown by"), (second, "No growth was found")):
        suspects = heapscope.json("report", second, "--since", earlier)["suspects"]
        (leak,) = (row for row in suspects if row["shape"] == "native-leak")
        assert leak["confidence"] == "likely" and leak["evidence"][-1].startswith(evidence)


def test_fields_of_dotnet_objects_own_native_memory(clr):
    owners = by_owner(heapscope.json("owners", clr)["owners"])
    for field in ("Gallery", "Frames", "Segments", "Arenas", "Slab"):
        assert owners[f"Owners.Native.{field}"]["native"] == near(clr.answers[field.lower()])
    # zlib's state for one stream is 256 KiB and a little more.
    assert 256 < owners["Owners.Native.Open"]["native"] / clr.answers["streams"] / 1024 < 400
    for field in ("Owners.Image.ByHandle", "Owners.Native.Closed"):
        assert owners[field]["native"] == 0
    assert all(row["native"] < 1 << 20 for name, row in owners.items()
               if not name.startswith("Owners."))


def test_dotnet_findings(clr):
    suspects = heapscope.json("report", clr)["suspects"]
    by_shape = {suspect["shape"]: suspect for suspect in suspects}
    lost, dropped = by_shape["native-leak"], by_shape["undisposed"]
    assert lost["count"] == pytest.approx(clr.answers["lost"][0], rel=0.01)
    assert by_shape["disguised-pointers"]["native"] == near(clr.answers["stored"])
    assert lost["what"].startswith("up to "), "createdump leaves out libc's variables"
    assert "Marshal.FreeHGlobal" in lost["fix"]
    assert (dropped["type"], dropped["count"]) == ("System.IO.Compression.GZipStream",
                                                   clr.answers["dropped"])
    assert dropped["sites"][0]["file"] == "Native.cs"
    (gallery,) = (row for row in suspects if row["owner"] == "Owners.Native.Gallery")
    assert gallery["native"] == near(clr.answers["gallery"])
    assert gallery["retained"] < 100_000
    assert "500 Owners.Image, which own 19.1 MiB of native memory" in gallery["what"]


def test_path_to_a_chunk_leads_through_its_owner(clr):
    (path,) = heapscope.json("why", clr, clr.answers["pixels"])["paths"]
    assert path["root"]["name"] == "Owners.Native.Gallery"
    assert [(step["type"], step["field"]) for step in path["steps"][-2:]] == \
        [("Owners.Image", "Pixels"), ("malloc(40008)", None)]


def test_chunks_change_no_figure_of_the_managed_heap(clr):
    report, roots = heapscope.json("report", clr, "--native"), heapscope.json("roots", clr)
    assert report["memory"]["live"] == report["holders"]["live"] == roots["live"]
    assert report["holders"]["roots"] == roots["roots"][:len(report["holders"]["roots"])]
    assert sum(row["bytes"] for row in report["census"]) == roots["live"]


def test_shell_gives_the_same_answers_before_and_after_chunks(clr):
    script = f"types\nwhy {clr.answers['pixels']}\ntypes\n"
    before, why, after = heapscope.documents(heapscope.text("shell", clr, "--json", input=script))
    assert before == after == heapscope.json("types", clr)
    assert why == heapscope.json("why", clr, clr.answers["pixels"])


def test_java_objects_own_native_memory(jvm):
    answers, document = jvm.answers, heapscope.json("native", jvm)
    owners = {name.removeprefix("corpus.OffHeap."): row["native"]
              for name, row in by_owner(document["owners"]).items()}
    assert owners["PENDING"] == near((answers["buffers"], answers["buffer_bytes"]))
    assert owners["SEGMENTS"] == answers["maps"] * answers["map_bytes"]
    assert owners["CACHE"] == near((answers["pages"], answers["page_bytes"]))
    assert 250 < owners["CODECS"] / answers["deflaters"] / 1024 < 400
    assert owners["slab"] == near((1, answers["slab_bytes"]))
    assert "HEADERS" not in owners
    assert lost_like(document, answers["lost_bytes"], "text")["count"] == \
        pytest.approx(answers["lost"], rel=0.01)


def test_one_mapped_file_is_no_suspect(jvm):
    report = heapscope.json("report", jvm, "--native")
    assert "corpus.OffHeap.index" not in by_owner(report["suspects"])
    (row,) = (row for row in report["not_leaks"] if row["shape"] == "mapped-file")
    assert "OffHeap.index" in row["what"]


def test_buffers_of_an_hprof_file_count_by_their_capacity(jvm):
    answers = jvm.answers
    suspects = by_owner(heapscope.json("report", java.hprof(jvm))["suspects"])
    # The two that also have slices may be reached through those.
    assert suspects["corpus.OffHeap.PENDING"]["native"] == pytest.approx(
        answers["buffers"] * answers["buffer_bytes"], abs=2 * answers["buffer_bytes"])
    assert suspects["corpus.OffHeap.SEGMENTS"]["native"] == answers["maps"] * answers["map_bytes"]


def test_growth_of_native_memory_has_its_owner(tmp_path):
    with start(java.scenario("more-buffers")) as process:
        first, second = tmp_path / "first", tmp_path / "second"
        heapscope.run("snapshot", "-p", process.pid, "-o", first)
        answers = process.ask("more-buffers")
        heapscope.run("snapshot", "-p", process.pid, "-o", second)
    document = heapscope.json("diff", first, second, "--fail-over", "10M",
                              status=heapscope.OVER_LIMIT)
    assert document["roots"][0]["root"] == "corpus.OffHeap.PENDING"
    assert document["roots"][0]["bytes"] == near((answers["buffers"], answers["buffer_bytes"]))
    first_suspect = heapscope.json("report", second, "--since", first)["suspects"][0]
    assert (first_suspect["owner"], first_suspect["confidence"]) == ("corpus.OffHeap.PENDING",
                                                                     "likely")


def test_spare_memory_of_nettys_pool_has_no_other_owner():
    (incident,) = (each for each in incidents.ALL if each.scenario == "netty-bytebuf")
    large = [row["owner"] for row in heapscope.json("native", incidents.dump(incident))["owners"]
             if row["native"] > 1 << 20]
    assert "Netty's pool" in large and not any(name.startswith("io.netty") for name in large)


def test_managed_owners_are_not_ruled_out_under_another_allocator():
    core = dump(dotnet.program(dotnet.assembly("Owners"), "raw",
                               env={"LD_PRELOAD": "libjemalloc.so.2"}))
    verdict = heapscope.json("report", core)["verdict"]
    assert verdict.startswith("Cannot tell") and "jemalloc" in verdict


def test_variables_that_createdump_leaves_out_make_no_likely_leak():
    library = make("build/corpus/native/libpool.so")
    core = dump(dotnet.program(dotnet.assembly("Owners"), "raw", env={"LD_PRELOAD": str(library)}))
    (lost,) = (row for row in heapscope.json("report", core)["suspects"]
               if row["shape"] == "native-leak")
    assert lost["count"] > 100
    assert lost["confidence"] == "undecided" and "libpool.so" in lost["evidence"][0]
