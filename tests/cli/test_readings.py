"""Values, statics, containers, sums by type and loaders, against what the programs planted."""

import pytest

from support import dotnet, dump, heapscope, java, libraries
from support.heapscope import USAGE

SHARED = {
    "id": "0f8fad5b-d9cb-469f-a165-70867728950e", "total": "-0.050", "tenant": "株式会社",
}
DOTNET_TEXTS = {name.title(): text for name, text in SHARED.items()} | {
    "State": "Lost", "Unnamed": None, "Rights": "Both, Audit", "Odd": None, "Day": "Friday",
    "Maybe": "Paid", "Nothing": None, "Utc": "2024-02-29T13:04:05.12Z",
    "Early": "0001-01-01T00:00:01", "Zoned": "2024-01-01T02:00:00+05:30", "Date": "1969-12-31",
    "Time": "23:59:01", "Long": "1d 2h 3.5s", "Back": "-250ms",
    "Most": "79228162514264337593543950335", "BoxedState": "Paid", "BoxedTime": "5m",
    "Kind": "System.Collections.Generic.List<System.Int32>",
}
JAVA_TEXTS = SHARED | {
    "state": "PAID", "date": "1969-12-31T23:59:59.999Z", "instant": "2024-02-29T13:04:05.12Z",
    "local": "2024-01-01T02:00:09", "zoned": "2024-01-01T02:00:00-05:30", "back": "-1m 30.25s",
    "most": "123456789012345678901234567890.25", "zero": "0", "kind": "java.util.Map$Entry[]",
}


def readings(runtime):
    return dump(dotnet.scenario("readings", runtime=runtime))


@pytest.fixture(scope="module", params=dotnet.MICROSOFT)
def every_clr(request):
    return readings(request.param)


@pytest.fixture(scope="module")
def clr():
    return readings("10")


@pytest.fixture(scope="module", params=["core", "hprof"])
def jvm(request):
    core = dump(java.scenario("readings"), "hprof-all")
    return core if request.param == "core" else java.hprof(core)


def by_name(rows):
    return {row["name"]: row for row in rows}


def statics(target, name):
    classes = heapscope.json("object", target, name)["classes"]
    return [by_name(found["statics"]) for found in classes]


def test_dotnet_values_read_as_they_were_written(every_clr):
    address = every_clr.answers["invoice"]
    fields = by_name(heapscope.json("object", every_clr, address)["fields"])
    assert {name: fields[name]["text"] for name in DOTNET_TEXTS} == DOTNET_TEXTS
    assert (fields["State"]["value"], fields["Long._ticks"]["value"]) == (-1, 936035000000)

    text = heapscope.text("object", every_clr, address)
    assert "42 (Int64)" in text and " 0.1\n" in text and "_ticks" not in text
    assert "Long._ticks" in heapscope.text("object", every_clr, address, "--raw")
    elements = heapscope.json("object", every_clr, fields["States"]["value"])["elements"]
    assert [element["text"] for element in elements] == ["Paid", "Open"]
    assert heapscope.json("object", every_clr, fields["Wrapped"]["value"])["fields"][0]["text"] == \
        "Paid"


def test_java_values_read_as_they_were_written(jvm):
    address = statics(jvm, "Readings")[0]["invoice"]["value"]
    fields = by_name(heapscope.json("object", jvm, address)["fields"])
    assert {name: fields[name]["text"] for name in JAVA_TEXTS} == JAVA_TEXTS
    text = heapscope.text("object", jvm, address)
    assert "42 (Long)" in text and "-7 (AtomicLong)" in text


def test_each_load_context_has_its_own_statics(every_clr):
    copies = statics(every_clr, "Corpus.Readings.Settings")
    assert sorted(copy["Retries"]["value"] for copy in copies) == [3, 4, 5, 6]
    for copy in copies:
        assert [copy[name]["text"] for name in ("Last", "Started", "Region")] == \
            ["Paid", "2020-01-02T00:00:00Z", "north"]
        assert [copy[name]["value"] for name in ("Rate", "Unset", "PerThread")] == [0.5, None, None]
    generic = statics(every_clr, "Corpus.Readings.Counter<System.Int64>")
    assert sorted(copy["Count"]["value"] for copy in generic) == [4, 5, 6, 7]


def test_java_statics_by_name_and_by_the_class_object(jvm):
    (found,) = statics(jvm, "Readings")
    assert [found[name]["value"] for name in ("retries", "rate", "unset")] == [-3, 0.5, None]
    assert found["last"]["text"] == "OPEN"
    mirrors = heapscope.json("objects", jvm, "java.lang.Class", "--values")["objects"]
    (address,) = (row["address"] for row in mirrors if row["summary"] == "corpus.Readings")
    shown = heapscope.json("object", jvm, address)
    assert shown["text"] == "corpus.Readings" and by_name(shown["statics"]) == found
    assert "Absent!" in heapscope.run("object", jvm, "Absent!", status=USAGE).stderr


def check_tenants(shown, count):
    assert shown["count"] == count, shown["type"]
    keys = [entry["key_text"] or entry["text"] for entry in shown["entries"]]
    assert sorted(keys) == sorted(f"tenant{i % 3}:{i}" for i in range(count))
    (kind,) = shown["key_kinds"] or shown["value_kinds"]
    assert (kind["count"], kind["pattern"]) == (count, "tenant#:#")
    if shown["key_kinds"]:
        (values,) = shown["value_kinds"]
        assert (values["least"], values["greatest"]) == (0, count - 1)


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_immutable_and_frozen_collections_show_their_entries(runtime):
    core = readings(runtime)
    for address in core.answers["containers"].values():
        check_tenants(heapscope.json("object", core, address), core.answers["entries"])


def test_java_maps_show_their_keys(jvm):
    (found,) = statics(jvm, "Readings")
    check_tenants(heapscope.json("object", jvm, found["tenants"]["value"]), jvm.answers["entries"])
    (entry,) = heapscope.json("object", jvm, found["byState"]["value"])["entries"]
    assert (entry["key_text"], entry["text"]) == ("PAID", "paid")


def test_what_types_retain_agrees_with_a_search_in_clrmd(clr):
    names = ["Corpus.Readings.Parcel", "Corpus.Readings.Label"]
    rows = heapscope.json("types", clr, "--retained")["types"]
    assert [row["retained"] for row in rows] == sorted((r["retained"] for r in rows), reverse=True)
    ours = {name: by_name(rows)[name]["retained"] for name in names}
    theirs = dotnet.oracle("retained-by-type", clr, *names)
    # ClrMD has no edge from an object to its load context, so it misses what the copies hold.
    assert 0 <= ours.pop(names[0]) - theirs.pop(names[0]) < 4096
    assert ours == theirs


def test_a_type_retains_what_its_objects_share(jvm):
    rows = by_name(heapscope.json("types", jvm, "--retained")["types"])
    parcels, labels = rows["corpus.Readings$Parcel"], rows["corpus.Readings$Label"]
    assert labels["retained"] == labels["bytes"] + jvm.answers["labels"] * 1016
    assert parcels["retained"] == parcels["bytes"] + parcels["count"] * 216 + labels["retained"]

    listed = heapscope.json("objects", jvm, "Readings$Parcel", "--retained")["objects"]
    each = parcels["bytes"] // parcels["count"] + 216
    assert [row["retained"] for row in listed] == \
        [2 * each] * jvm.answers["parcels"] + [each] * jvm.answers["parcels"]


def test_a_type_with_one_object_retains_what_that_dominates(jvm):
    rows = heapscope.json("types", jvm, "--live", "--retained")["types"]
    single = {row["name"]: row["retained"] for row in rows if row["count"] == 1}
    listed = heapscope.json("objects", jvm, "a", "--retained")["objects"]
    theirs = {row["type"]: row["retained"] for row in listed if row["type"] in single}
    assert len(theirs) > 50 and theirs.items() <= single.items()


def test_namespaces_add_up_their_types(clr):
    types = heapscope.histogram(clr)
    spaces = heapscope.histogram(clr, "--by", "namespace")
    ours = [row for name, row in types.items() if name.startswith("Corpus.Readings.")]
    assert spaces["Corpus.Readings"] == tuple(map(sum, zip(*ours)))
    assert sum(size for _, size in spaces.values()) == sum(size for _, size in types.values())
    outer = by_name(heapscope.json("types", clr, "--depth", 1, "--retained")["types"])
    parcels = by_name(heapscope.json("types", clr, "--retained")["types"])["Corpus.Readings.Parcel"]
    assert "Corpus.Readings" not in outer and outer["Corpus"]["retained"] > parcels["retained"]
    heapscope.run("types", clr, "--retained", "--dead", status=USAGE)


def test_answers_do_not_depend_on_what_the_shell_ran_before(clr):
    lines = ["types --retained", "top", "types --retained --by namespace", "owners",
             *[f"top {clr.answers['shelf']}"] * 3]
    alone = [heapscope.text(line.split()[0], clr, *line.split()[1:]) for line in lines]
    assert heapscope.text("shell", clr, input="\n".join(lines)).split() == "".join(alone).split()


def check_sums(groups):
    for group in groups:
        if group["children"]:
            assert group["retained"] == \
                group["bytes"] + sum(child["retained"] for child in group["children"])
        check_sums(group["children"])


@pytest.mark.parametrize("limit", [3, 40, 100_000])
def test_the_rows_of_top_add_up(clr, limit):
    groups = heapscope.json("top", clr, "--limit", limit)["groups"]
    assert sum(group["retained"] for group in groups) == heapscope.json("roots", clr)["live"]
    check_sums(groups)


def check_shelf(target, address):
    shown = heapscope.json("top", target, address)
    (shelf,) = shown["groups"]
    parcels, labels = shelf["children"][:2]
    assert shelf["retained"] == shown["nodes"][0]["retained"]
    assert parcels["type"].endswith("Parcel") and labels["type"].endswith("Label")
    assert (parcels["count"], parcels["links"], labels["count"]) == \
        (target.answers["parcels"], 2 * target.answers["parcels"], target.answers["labels"])
    assert f"3,000 × {parcels['type']}" in heapscope.text("top", target, address)
    assert "Node" in heapscope.text("top", target, address, "--raw")


def test_top_folds_a_dotnet_dictionary(clr):
    check_shelf(clr, clr.answers["shelf"])


def test_top_folds_a_java_map(jvm):
    check_shelf(jvm, statics(jvm, "Readings")[0]["shelf"]["value"])


def test_load_contexts(every_clr):
    shown = heapscope.json("loaders", every_clr)
    contexts = by_name(shown["loaders"])
    assert {name: row["state"] for name, row in contexts.items()} == \
        {"Default": "permanent", "lasting": "permanent", "open": "live", "stuck": "closed"}
    for name in ("lasting", "open", "stuck"):
        assert (contexts[name]["objects"], contexts[name]["largest"]) == \
            (1, "Corpus.Readings.Parcel")
    assert by_name(shown["duplicates"])["Corpus.Readings.Settings"]["loaders"] == 4
    *_, suggested = heapscope.text("loaders", every_clr).split()
    assert "Planter.Kept" in heapscope.text("why", every_clr, suggested)


def test_class_loaders(jvm):
    shown = heapscope.json("loaders", jvm)
    plugins = [row for row in shown["loaders"] if row["type"] == "corpus.Loaders$PluginLoader"]
    count, entries = jvm.answers["plugins"], jvm.answers["plugin_entries"]
    assert [row["state"] for row in plugins] == ["live"] * count + ["garbage"]
    for row in plugins[:count]:
        assert (row["classes"], row["duplicates"], row["objects"]) == (2, 2, entries + 2)
        assert row["parent"] == by_name(shown["loaders"])["app"]["address"]
        assert row["retained"] > row["bytes"]
    assert by_name(shown["duplicates"])["corpus.Loaders$Plugin"]["copies"] == count + 1
    assert sum(row["classes"] for row in shown["loaders"]) == shown["classes"]


# For each case of corpus/libraries: the type of its container, and how many entries that has.
LIBRARY_CONTAINERS = {
    "dotnet": {
        "MemoryCacheForEver": ("Microsoft.Extensions.Caching.Memory.MemoryCache", 2000),
        "LruFull": ("ConcurrentLru", 1800), "LfuFull": ("ConcurrentLfu", 1800),
        "ClassicLruFull": ("ClassicLru", 1800), "TableRows": ("DataTable", 2000),
        "PolicyPerAddress": ("PolicyRegistry", 5000), "FixedSeries": ("Histogram", 1500),
        "ReplayAll": ("ReplaySubject", 2000), "BehaviorSubscribers": ("BehaviorSubject", 2000),
    },
    "java": {
        "CaffeineForEver": ("UnboundedLocalManualCache", 2000),
        "CaffeineExpiring": ("BoundedLocalManualCache", 2000),
        "GuavaWeakKeys": ("LocalManualCache", 2000), "GuavaMultimap": ("ArrayListMultimap", 2000),
        "GuavaTable": ("HashBasedTable", 2000), "GuavaBiMap": ("HashBiMap", 2000),
        "GuavaFrozen": ("RegularImmutableMap", 2000), "EvictingFull": ("EvictingQueue", 1800),
        "SpringCache": ("ConcurrentMapCache", 2000),
        "EhcacheForEver": ("net.sf.ehcache.Cache", 2000),
        "FixedTimers": ("MetricRegistry", 1500), "ReplayAll": ("ReplaySubject", 2000),
        "PublishSubscribers": ("PublishSubject", 2000),
        "BehaviorSubscribers": ("BehaviorSubject", 2000),
        "ProcessorSubscribers": ("PublishProcessor", 2000),
        "TransferBacklog": ("LinkedTransferQueue", 2000),
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("runtime", LIBRARY_CONTAINERS)
def test_containers_of_libraries_show_their_entries(runtime):
    cases = LIBRARY_CONTAINERS[runtime]
    core = libraries.dump(runtime, cases)
    counts = {}
    for case, (name, _) in cases.items():
        (largest,) = heapscope.json("objects", core, name, "--retained", "--limit", 1)["objects"]
        counts[case] = (name, len(heapscope.json("object", core, largest["address"])["entries"]))
    assert counts == cases
