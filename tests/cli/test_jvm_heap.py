"""What is in a JVM's heap, from cores and hprof files, against jcmd, jhsdb and planted answers."""

import gzip
import re

import pytest

from support import dump, elfcore, heapscope, java, start
from support.heapscope import COMPLETE, PARTIAL
from support.java import LAST_CLEANED, PLAIN_FILLERS
from support.project import output

SETUPS = {f"{jdk}-{collector}": (jdk, collector, "")
          for jdk in [java.OLDEST_JDK, *java.JDKS] for collector in java.COLLECTORS} | {
    "17-wide": ("17", "G1", "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers"),
    "21-wide": ("21", "Parallel", "-XX:-UseCompressedOops -XX:TieredStopAtLevel=1"),
    "21-based": ("21", "Serial", "-XX:ObjectAlignmentInBytes=16 -XX:HeapBaseMinAddress=100g -Xint"),
    "25-compact": ("25", "G1", "-XX:+UseCompactObjectHeaders"),
}


def basics_on(setup):
    """jcmd 17 does not count the dead objects that G1 would otherwise leave where they are."""
    jdk, collector, flags = SETUPS[setup]
    return dump(java.scenario("basics,stacks,collect,garbage", jdk=jdk, collector=collector,
                              flags=f"{flags} -XX:MarkSweepDeadRatio=0"), "jcmd")


@pytest.fixture(scope="module", params=SETUPS)
def core(request):
    return basics_on(request.param)


@pytest.fixture(scope="module", params=["11-G1", "17-G1", "21-wide", "25-compact"])
def one_core(request):
    return basics_on(request.param)


@pytest.fixture(params=["core", "hprof"])
def either(request, one_core):
    return one_core if request.param == "core" else java.hprof(one_core)


def jdk_of(core):
    return int(heapscope.json("info", core)["runtime"]["version"].split(".")[0])


def jcmd_said(core, which):
    text = core.path.with_suffix(which).read_text()
    # JDK 11's jcmd adds an address to the name of a lambda's class.
    return java.histogram(re.sub(r"/0x\w+", "", text) if jdk_of(core) == 11 else text)


def without(names, histogram):
    return {name: row for name, row in histogram.items() if name not in names}


def retained(target):
    return {row["name"]: row["retained"] for row in heapscope.json("roots", target)["roots"]}


def address_of(target, type_name):
    (row,) = heapscope.json("objects", target, type_name)["objects"]
    return row["address"]


def path_to(target, type_name):
    (path,) = heapscope.json("why", target, type_name)["paths"]
    return path


def fillers(core):
    return PLAIN_FILLERS if jdk_of(core) <= 17 else set()


@pytest.mark.slow
def test_histogram_equals_jcmds(core):
    unsure = fillers(core)
    assert without(unsure, heapscope.histogram(core)) == without(unsure, jcmd_said(core, ".all"))
    assert heapscope.json("verify", core)["faults"] == []


def test_live_histogram_equals_jcmds(core):
    ours, theirs = heapscope.histogram(core, "--live"), jcmd_said(core, ".live")
    unsure = fillers(core)
    assert without(unsure | LAST_CLEANED, ours) == without(unsure | LAST_CLEANED, theirs)
    assert all(ours[name] <= theirs[name] for name in unsure)
    for name in LAST_CLEANED:
        assert ours.get(name, (0, 0))[0] - theirs.get(name, (0, 0))[0] in (0, 1)


@pytest.mark.parametrize("collector", java.COLLECTORS)
def test_histogram_equals_jhsdbs(collector):
    core = java.core(java.scenario("shop", 20000, jdk="17", collector=collector))
    saved = core.path.with_suffix(".jhsdb")
    if not saved.exists():
        saved.write_text(output(*java.jhsdb_command(core), env={}))
    assert heapscope.histogram(core) == java.histogram(saved.read_text())


def test_hprof_sizes_are_the_jvms(core):
    """The file lacks the classes that are archived but not loaded, and has fillers as int[]."""
    ours, theirs = heapscope.histogram(java.hprof(core)), jcmd_said(core, ".live")
    alike = [name for name in without(PLAIN_FILLERS | {"java.lang.Class"}, theirs)
             if name in ours and ours[name][0] == theirs[name][0]]
    assert len(alike) > 0.97 * len(theirs)
    assert {name: ours[name] for name in alike} == {name: theirs[name] for name in alike}


def test_core_and_hprof_agree_on_planted_retained_sizes(core):
    sizes = jcmd_said(core, ".live")
    from_core, from_hprof = retained(core), retained(java.hprof(core))
    for root, types in {"items": ["Item", "Item[]", "Tag"], "chain": ["Link"]}.items():
        assert from_core[f"corpus.Basics.{root}"] == \
            sum(sizes[f"corpus.Basics${name}"][1] for name in types)
    planted = [f"corpus.Basics.{name}" for name in
               ("items", "chain", "values", "copies", "wideCopies", "sharers", "large", "soft")]
    assert [from_core[name] for name in planted] == [from_hprof[name] for name in planted]


def test_references_keep_their_meaning(core):
    dead = heapscope.histogram(core, "--dead")
    planted = {name.split("$")[1]: row[0] for name, row in dead.items()
               if name.startswith("corpus.Basics$")}
    assert planted == {"WeaklyHeld": 1, "PhantomHeld": 1, "Litter": core.answers["litter"]}
    path = path_to(core, "corpus.Basics$SoftlyHeld")
    assert path["root"]["name"] == "corpus.Basics.soft"
    assert (path["steps"][0]["type"], path["steps"][0]["field"]) == \
        ("java.lang.ref.SoftReference", "referent")


def test_frames_are_those_that_the_jvm_reports(core):
    for target in (core, java.hprof(core)):
        (thread,) = (t for t in heapscope.json("stacks", target)["threads"]
                     if t["name"] == "shopper")
        frames = [f for f in thread["frames"] if (f["function"] or "").startswith("corpus.Stacks.")]
        assert " ".join(f"{f['function'].split('.')[-1]}:{f['line']}" for f in frames) == \
            core.answers["frames"]
        assert {f["file"] for f in frames} == {"Stacks.java"}
        assert thread["stopped"] is None


@pytest.mark.parametrize("variable, method", [("cart", "checkout"), ("basket", "shop")])
def test_locals_are_named(core, variable, method):
    root = path_to(core, f"corpus.Stacks${variable.title()}")["root"]
    assert root["kind"] == "stack"
    assert root["name"].startswith(f'local "{variable}" in corpus.Stacks.{method}() at Stacks.')


def test_text_says_which_roots_are_guesses():
    target = java.hprof(basics_on("17-G1"))
    assert "hprof leaves out (conservative)" in heapscope.text("top", target, "--limit", 5000)


def test_statics_of_an_unloadable_class_hang_under_it(either):
    path = path_to(either, "corpus.Loaders$PluginEntry")
    assert (path["count"], path["root"]["name"]) == \
        (either.answers["plugin_entries"], "corpus.Loaders.pinned")
    assert "static corpus.Loaders$Plugin.entries" in [step["field"] for step in path["steps"]]
    assert "corpus.Loaders$Plugin.entries" not in retained(either)


def test_fields(either):
    shown = heapscope.json("object", either, address_of(either, "corpus.Basics$Values"))
    values = {field["name"]: field["value"] for field in shown["fields"]}
    text = values.pop("text")
    assert values == {"inherited": -12345, "small": -7, "flag": True, "letter": ord("x"),
                      "count": -123456789, "total": 1234567890123, "ratio": 1.5, "mean": -2.25,
                      "nothing": None}
    assert shown["base_types"] == ["corpus.Basics$Base", "java.lang.Object"]
    assert heapscope.json("object", either, text)["text"] == "naïve ☃"
    assert shown["address"] in [row["address"]
                                for row in heapscope.json("refs", either, text)["incoming"]]


def test_strings(either):
    rows = {row["value"][:6]: row
            for row in heapscope.json("strings", either, "--live")["duplicates"]}
    copies, sizes = either.answers["copies"], heapscope.histogram(either)
    string = sizes["java.lang.String"][1] // sizes["java.lang.String"][0]
    planted = [rows[start] for start in ("plante", "ωmega-", "shared")]
    assert [row["count"] for row in planted] == [copies + 1, copies, copies]
    assert [row["interned"] for row in planted] == \
        ([None] * 3 if either.path.suffix == ".hprof" else [True, False, False])
    # The copies share one array, so only the Strings themselves are wasted.
    assert rows["shared"]["wasted"] == (copies - 1) * string
    assert rows["ωmega-"]["wasted"] > (copies - 1) * (string + 2 * 48)


def test_a_text_that_the_core_has_only_in_part_is_not_read(scratch):
    def shared(target):
        shown = heapscope.json("strings", target, status=(COMPLETE, PARTIAL))
        return [row["address"] for row in shown["duplicates"] if row["value"].startswith("shared-")]

    core = basics_on("17-G1")
    (string,) = shared(core)
    fields = heapscope.json("object", core, string, "--raw")["fields"]
    (array,) = (int(field["value"], 16) for field in fields if field["name"] == "value")
    assert shared(elfcore.with_hole(core.path, scratch / "core", array + 64, array + 128)) == []


@pytest.mark.parametrize("jdk", java.JDKS)
def test_strings_of_the_cds_archive_are_interned(jdk):
    core = basics_on(f"{jdk}-G1")
    rows = {row["value"]: row for row in heapscope.json("strings", core)["duplicates"]}
    assert rows["META-INF/MANIFEST.MF"]["interned"] is True


def test_humongous_regions():
    core = basics_on("17-G1")
    loh = heapscope.json("loh", core)
    assert (loh["objects"], loh["used"]) == (2, 2 * (core.answers["large"] + 16))
    assert [region["bytes"] for region in loh["regions"]] == [4 << 20] * 2


def test_what_hprof_lacks_is_unknown():
    hprof = java.hprof(basics_on("21-G1"))
    generations = heapscope.json("generations", hprof)
    assert (generations["ages"], generations["spaces"][0]["free"]) == (None, None)
    assert heapscope.json("loh", hprof)["used"] is None
    runtime = heapscope.json("info", hprof)["runtime"]
    assert (runtime["version"].split(".")[0], runtime["collector"]) == ("21", None)


@pytest.mark.parametrize("jdk, collector", [
    *zip(java.JDKS, reversed(java.COLLECTORS)),
    *(pytest.param("11", collector, marks=pytest.mark.soak) for collector in java.COLLECTORS)])
def test_ages_and_the_next_promotion(jdk, collector):
    core = java.core(java.scenario(
        "ages", jdk=jdk, collector=collector,
        flags="-Xmn16m -XX:MaxTenuringThreshold=3 -XX:InitialTenuringThreshold=3 "
              "-XX:-UseAdaptiveSizePolicy"))
    shown = heapscope.json("generations", core)
    ages = {row["age"]: row for row in shown["ages"]}
    assert shown["tenuring_age"] == 3
    for age, name in ((0, "never"), (1, "once"), (3, "thrice")):
        assert 0 < ages[age]["objects"] - core.answers[name] < 200
    assert shown["next_promoted"] == ages[3]["bytes"]
    where = {row["generation"] for row in
             heapscope.json("objects", core, "corpus.Ages$Thrice")["objects"]}
    assert where in ({"survivor"}, {"S0"}, {"S1"})


@pytest.mark.parametrize("jdk", [java.OLDEST_JDK, *java.JDKS])
def test_finalizers_and_cleaners(jdk):
    core = dump(java.scenario("finalizers", jdk=jdk), "hprof")
    for target in (core, java.hprof(core)):
        shown, answers = heapscope.json("finalizers", target), core.answers
        assert {row["name"]: (row["pending"], row["registered"]) for row in shown["types"]
                if row["name"].startswith("corpus.")} == {
            "corpus.Finalizers$Dropped": (answers["pending"], 0),
            "corpus.Finalizers$Kept": (0, answers["registered"]),
            "corpus.Finalizers$Release": (answers["uncleaned"], answers["cleanable"])}
        assert (shown["blocked"], shown["running"], shown["waiting_in"]) == \
            (True, "corpus.Finalizers$Blocker", "java.util.concurrent.CountDownLatch.await")
        assert shown["retained"] > answers["pending"] * 1024
        assert path_to(target, "corpus.Finalizers$Kept")["root"]["name"] == "corpus.Finalizers.KEPT"
        assert [(s["shape"], s["type"]) for s in heapscope.json("report", target)["suspects"]] == \
            [("finalizer-backlog", "corpus.Finalizers$Dropped")]


@pytest.mark.parametrize("scenarios", ["virtual", "virtual,collect"])
@pytest.mark.parametrize("jdk, collector", [
    ("21", "G1"), ("25", "G1"), ("25", "Z"), pytest.param("21", "Z", marks=pytest.mark.soak),
    pytest.param("25", "Shenandoah", marks=pytest.mark.soak)])
def test_parked_virtual_threads_hold_their_locals(jdk, collector, scenarios):
    core = java.core(java.scenario(scenarios, jdk=jdk, collector=collector))
    paths = heapscope.json("why", core, "corpus.Stacks$Parked")["paths"]
    assert sum(path["count"] for path in paths) == core.answers["parked"]
    assert {path["steps"][-2]["type"] for path in paths} == {"jdk.internal.vm.StackChunk"}
    (waiting,) = heapscope.json("stacks", core, "--async")["async"]
    functions = [frame["function"] for frame in waiting["frames"]]
    assert (waiting["count"], functions[-1]) == \
        (core.answers["parked"], "jdk.internal.vm.Continuation.enter")
    assert "corpus.Stacks.rest" in functions


def test_gzipped_hprof_as_the_jvm_writes_it(scratch):
    packed, plain = scratch / "heap.hprof.gz", scratch / "heap"
    with start(java.scenario("shop", 100000)) as process:
        java.jcmd(process, "GC.heap_dump", "-gz=1", packed)
    plain.write_bytes(gzip.decompress(packed.read_bytes()))
    assert heapscope.histogram(packed) == heapscope.histogram(plain)
    assert heapscope.histogram(packed)["corpus.Shop$Order"][0] == process.answers["orders"]


@pytest.mark.parametrize("jdk, collector", zip(java.JDKS, java.COLLECTORS))
def test_live_process(jdk, collector, scratch):
    with start(java.scenario("shop", 50000, jdk=jdk, collector=collector)) as process:
        orders = process.answers["orders"]
        java.settle(process)
        assert heapscope.histogram("-p", process.pid, "--live")["corpus.Shop$Order"][0] == orders
        heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "core")
        assert path_to(scratch / "core", "corpus.Shop$Order")["count"] == orders
        assert process.ask("shop 0")["orders"] == orders


@pytest.mark.soak
@pytest.mark.parametrize("jdk, collector", zip(java.JDKS, java.COLLECTORS))
def test_live_process_that_allocates_without_rest(jdk, collector):
    """It is often stopped just after a collection, with a new object's header not yet written."""
    complete = 0
    with start(java.scenario("shop,churn", 5000, jdk=jdk, collector=collector)) as process:
        for _ in range(100):
            shown = heapscope.json("types", "-p", process.pid, "--live",
                                   status=(heapscope.COMPLETE, heapscope.PARTIAL))
            counts = {row["name"]: row["count"] for row in shown["types"]}
            assert counts["corpus.Shop$Order"] == process.answers["orders"]
            complete += shown["complete"]
    assert complete >= 97
