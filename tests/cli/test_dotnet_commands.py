"""The commands that look at objects, strings, spaces and finalizers, against planted answers."""

import pytest

from support import dotnet, dump, heapscope
from support.marks import on_runtimes


def test_info_names_the_runtime_and_the_process(every_basics):
    info = heapscope.json("info", every_basics)
    major = every_basics.answers["version"].split(".")[0]

    assert info["pid"] == every_basics.pid
    assert info["runtime"]["name"]
    assert info["runtime"]["version"] in (major, every_basics.answers["version"])
    assert ("server" in info["runtime"]["collector"].lower()) == every_basics.answers["server"]


def test_objects_lists_each_instance_once(basics):
    roots = basics.answers["roots"]
    objects = heapscope.json("objects", basics, "Corpus.Session")["objects"]

    assert len({row["address"] for row in objects}) == len(objects)
    assert (len(objects), sum(row["bytes"] for row in objects)) == \
        heapscope.histogram(basics)["Corpus.Session"]
    assert len(objects) >= roots["sessions"]


def test_a_type_may_be_named_in_part(one_basics):
    def addresses(name):
        return {row["address"] for row in heapscope.json("objects", one_basics, name)["objects"]}

    litter = one_basics.answers["spaces"]["litter"]
    assert addresses("Corpus.Litter[]") == {litter}
    assert litter not in addresses("Corpus.Litter")
    assert addresses("corpus.LITT") == addresses("Corpus.Litter") | {litter}


def test_object_shows_own_and_inherited_fields(every_basics):
    planted = every_basics.answers["fields"]
    shown = heapscope.json("object", every_basics, planted["address"])
    values = {field["name"]: field["value"] for field in shown["fields"]}

    assert shown["type"] == "Corpus.Dog"
    assert {field["name"]: field["offset"] for field in shown["fields"]} == planted["offsets"]
    assert [values[name] for name in ("Legs", "Friendly", "Depth", "Age", "Weight", "Nothing")] == \
        [4, True, -12, 7, 12.5, None]
    assert values["Owner"] == planted["owner"]


def test_object_as_text_shows_base_types_and_strings(one_basics):
    shown = heapscope.text("object", one_basics, one_basics.answers["fields"]["address"])

    assert "Corpus.Animal" in shown
    assert "Rex" in shown


def test_an_address_may_be_typed_in_many_ways(one_basics):
    address = int(one_basics.answers["fields"]["address"], 16)
    expected = heapscope.json("object", one_basics, hex(address))

    for spelling in (f"{address:x}", f"0X{address:X}", f"{address:016x}", hex(address + 17)):
        assert heapscope.json("object", one_basics, spelling) == expected


def test_object_knows_each_space(every_basics):
    spaces = every_basics.answers["spaces"]
    planted = [row["address"] for row in spaces["aged"]]
    planted += [every_basics.answers["holes"]["kept"][0], spaces["pinned"], spaces["frozen"]]
    shown = [heapscope.json("object", every_basics, address) for address in planted]

    assert [row["type"] for row in shown[3:]] == \
        ["System.Byte[]", "System.Int64[]", "System.String"]
    assert [row["generation"] for row in shown] == \
        [f"gen{row['age']}" for row in spaces["aged"]] + ["loh", "poh", "frozen"]


def test_refs_go_both_ways(basics):
    planted = basics.answers["paths"]
    refs = heapscope.json("refs", basics, planted["bottom"])

    assert sorted(row["address"] for row in refs["incoming"]) == sorted(planted["sides"])
    assert sorted(row["type"] for row in refs["outgoing"]) == ["Corpus.Paths+Top", "System.Byte[]"]
    assert planted["diamond"]["address"] in [row["address"] for row in refs["outgoing"]]


def duplicates_of(document, planted):
    start = chr(planted["letter"]) * 10
    return [row for row in document["duplicates"] if row["value"].startswith(start)]


@pytest.mark.parametrize("live", [False, True], ids=["all", "live"])
def test_strings_counts_the_planted_copies(basics, live):
    document = heapscope.json("strings", basics, *(["--live"] if live else []))

    for which in ("plain", "interned", "partly_garbage", "cyrillic", "long"):
        planted = basics.answers["strings"][which]
        count = planted["live"] + (0 if live else planted["garbage"])
        (row,) = duplicates_of(document, planted)
        assert (row["count"], row["wasted"]) == (count, (count - 1) * planted["size"])
        assert "Corpus.Tenant" in row["owner"] and "Region" in row["owner"]
    assert duplicates_of(document, basics.answers["strings"]["lookalikes"]) == []


def test_strings_equals_clrmd_and_knows_the_intern_pool(every_basics):
    document = heapscope.json("strings", every_basics)
    planted = every_basics.answers["strings"]

    assert {key: document[key] for key in ("strings", "wasted")} == \
        dotnet.oracle("strings", every_basics)
    for which in ("plain", "interned"):
        (row,) = duplicates_of(document, planted[which])
        assert row["interned"] is planted[which]["interned"]


def test_a_lone_surrogate_fails_nothing(one_basics):
    planted = one_basics.answers["strings"]["lone_surrogate"]
    rows = heapscope.json("strings", one_basics)["duplicates"]

    assert (planted["live"] - 1) * planted["size"] in [row["wasted"] for row in rows]
    assert "ЖЖЖ" in heapscope.text("strings", one_basics, "--limit", 100)


@pytest.mark.parametrize("runtime", dotnet.MICROSOFT)
@pytest.mark.parametrize("collector", [{}, dotnet.SEGMENTS], ids=["regions", "segments"])
def test_loh_measures_the_planted_holes(runtime, collector):
    core = dump(dotnet.scenario("basics", runtime=runtime, env=collector))
    planted = core.answers["holes"]
    free = sum(planted["sizes"])
    loh = heapscope.json("loh", core)

    assert (loh["used"], loh["free"]) == (planted["used"], free)
    assert (loh["holes"], loh["largest_hole"]) == (len(planted["sizes"]), max(planted["sizes"]))
    assert loh["fragmentation"] == pytest.approx(free / (planted["used"] + free), abs=1e-4)


def test_loh_names_the_objects_beside_the_largest_hole(one_basics):
    shown = heapscope.text("loh", one_basics)

    for address in one_basics.answers["holes"]["kept"][-2:]:
        assert address in shown


def test_finalizers_tells_pending_from_registered_and_suppressed(every_basics):
    planted = every_basics.answers["finalizers"]
    document = heapscope.json("finalizers", every_basics)
    (row,) = [row for row in document["types"] if row["name"] == planted["type"]]

    assert (row["pending"], row["registered"]) == (planted["pending"], planted["registered"])
    for key in ("pending", "registered"):
        assert document[key] == sum(row[key] for row in document["types"])
    assert planted["retained"] <= document["retained"]


@on_runtimes("10")
def test_pending_objects_are_held_by_the_queue_alone(runtime):
    core = dump(dotnet.scenario("finalizers", runtime=runtime))
    planted = core.answers
    document = heapscope.json("finalizers", core)
    paths = heapscope.json("why", core, planted["type"])["paths"]

    # A few small objects of the runtime's own wait behind the blocked finalizer too.
    assert 0 <= document["retained"] - planted["retained"] < 1000
    assert {key: document[key] for key in ("pending", "retained")} == dotnet.oracle("pending", core)
    assert document["blocked"] is True
    assert sum(path["count"] for path in paths if path["root"]["kind"] == "finalizer") == \
        planted["pending"]


def test_generations_add_up_to_the_heap(every_basics):
    spaces = heapscope.json("generations", every_basics)["spaces"]

    assert {"gen0", "gen1", "gen2", "loh", "poh", "frozen"} == {row["name"] for row in spaces}
    for key, option in (("live", "--live"), ("garbage", "--dead")):
        assert sum(row[key] for row in spaces) == \
            heapscope.json("types", every_basics, option)["bytes"]


def test_a_sound_heap_verifies(every_basics):
    assert heapscope.json("verify", every_basics)["faults"] == []


def test_report_agrees_with_the_commands_that_it_joins(basics):
    report = heapscope.json("report", basics)

    for key, option in (("live", "--live"), ("garbage", "--dead")):
        assert report["memory"][key] == heapscope.json("types", basics, option)["bytes"]
    assert report["strings"]["wasted"] == heapscope.json("strings", basics, "--live")["wasted"]
    assert report["loh"]["free"] == heapscope.json("loh", basics)["free"]
    assert report["finalizers"]["pending"] == heapscope.json("finalizers", basics)["pending"]
