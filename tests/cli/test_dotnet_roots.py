"""Planted roots: their names, the paths from them, and what they retain to the byte."""

import pytest

from support import dotnet, dump, heapscope
from support.marks import on_runtimes

SMALLEST_OBJECT = 24


def retained_by_roots(core):
    return [(row["kind"], row["name"], row["retained"])
            for row in heapscope.json("roots", core)["roots"]]


def as_row(planted):
    return planted["kind"], planted["name"], planted["retained"]


def first_path(core, target):
    return heapscope.json("why", core, target)["paths"][0]


def root_of(core, target):
    root = first_path(core, target)["root"]
    return root["kind"], root["name"]


def length(path):
    return sum(step.get("repeat") or 1 for step in path["steps"])


def test_statics_retain_what_was_planted(every_basics):
    roots, paths = every_basics.answers["roots"], every_basics.answers["paths"]
    planted = [roots["cache"], *roots["generic"], *roots["shared"]["holders"],
               paths["list"], paths["diamond"], paths["table"]]
    found = retained_by_roots(every_basics)

    assert [row for row in map(as_row, planted) if row not in found] == []
    assert [size for _, _, size in found] == sorted((size for _, _, size in found), reverse=True)


def test_a_static_struct_is_named_by_its_field(every_basics):
    planted = every_basics.answers["roots"]["in_struct"]
    kind, name = root_of(every_basics, planted["address"])

    assert kind == "static"
    assert name in (planted["name"], planted["name"] + ".Items")


def test_thread_statics_are_roots_of_each_thread(every_basics):
    planted = every_basics.answers["roots"]["thread_statics"]
    found = retained_by_roots(every_basics)

    assert [row for row in map(as_row, planted) if row not in found] == []


@pytest.mark.parametrize("which", ["strong", "pinned", "local"])
def test_roots_without_a_field_name(every_basics, which):
    planted = every_basics.answers["roots"][which]

    assert root_of(every_basics, planted["address"])[0] == planted["kind"]


@pytest.mark.parametrize("which", ["strong", "pinned"])
def test_handles_retain_what_was_planted(basics, which):
    planted = basics.answers["roots"][which]
    (node,) = heapscope.json("top", basics, planted["address"])["nodes"]
    (of_kind,) = [size for kind, name, size in retained_by_roots(basics)
                  if kind == "handle" and which in name]

    assert node["retained"] == planted["retained"] <= of_kind


def test_a_dependent_handle_leads_from_key_to_value(every_basics):
    planted = every_basics.answers["roots"]["dependent"]
    with_key = planted["retained"] + SMALLEST_OBJECT

    assert root_of(every_basics, planted["address"]) == ("static", planted["name"])
    assert ("static", planted["name"], with_key) in retained_by_roots(every_basics)


def test_a_collectible_static_hangs_under_what_keeps_its_context(every_basics):
    planted = every_basics.answers["collectible"]
    path = first_path(every_basics, planted["state"])

    assert path["root"]["name"] == planted["root"]
    assert "System.Reflection.LoaderAllocator" in [step["type"] for step in path["steps"]]


@pytest.mark.parametrize("which", ["litter", "weak", "orphan"])
def test_garbage_has_no_path(basics, which):
    assert heapscope.json("why", basics, basics.answers["spaces"][which])["paths"] == []


def test_why_folds_a_long_list(basics):
    planted = basics.answers["paths"]
    path = first_path(basics, planted["treasure"])

    assert path["root"]["name"] == planted["list"]["name"]
    assert len(path["steps"]) <= 4
    assert length(path) == planted["depth"] + 1
    assert path["steps"][-1]["type"] == "Corpus.Treasure"
    assert {"Next", "Payload"} <= {step["field"] for step in path["steps"]}


def test_why_merges_the_paths_of_a_type(basics):
    roots = basics.answers["roots"]
    (path,) = heapscope.json("why", basics, "Corpus.Session")["paths"]

    assert (path["count"], path["root"]["name"]) == (roots["sessions"], roots["cache"]["name"])
    assert "_entries" in [step["field"] for step in path["steps"]]


def test_why_follows_structs_in_an_array(basics):
    planted = basics.answers["paths"]
    paths = heapscope.json("why", basics, "Corpus.CellItem")["paths"]

    assert {path["root"]["name"] for path in paths} == {planted["table"]["name"]}
    assert sum(path["count"] for path in paths) == planted["cell_items"]


def test_top_gives_a_shared_object_to_the_common_dominator(basics):
    planted = basics.answers["paths"]
    (top,) = heapscope.json("top", basics, planted["diamond"]["address"])["nodes"]

    assert top["retained"] == planted["diamond"]["retained"]
    assert top["children"][0]["address"] == planted["bottom"]
    assert {child["address"] for child in top["children"][1:]} == set(planted["sides"])
    assert top["retained"] == top["bytes"] + sum(child["retained"] for child in top["children"])


def test_top_starts_with_the_largest(basics):
    nodes = heapscope.json("top", basics)["nodes"]
    sizes = [node["retained"] for node in nodes]

    assert sizes[0] == basics.answers["paths"]["list"]["retained"]
    assert sizes == sorted(sizes, reverse=True)


@on_runtimes("10")
def test_a_static_gets_the_blame_while_threads_use_its_cache(runtime):
    core = dump(dotnet.scenario("busy-cache", runtime=runtime))
    cache = core.answers["cache"]
    path = first_path(core, "Corpus.Session")

    assert as_row(cache) in retained_by_roots(core)
    assert (path["count"], path["root"]["name"]) == (core.answers["sessions"], cache["name"])


def test_retained_sizes_in_a_web_app_equal_what_removing_each_object_frees():
    # On a server that adapts its number of heaps, ClrMD misses handles, and with them the statics.
    core = dump(dotnet.web("leak", 200, env=dotnet.WORKSTATION | dotnet.NO_BACKGROUND_GC))
    pending = [node for node in heapscope.json("top", core)["nodes"] if node["root"] == "static"]
    ours = {}
    while pending and len(ours) < 25:
        node = pending.pop(0)
        pending += node["children"]
        if node["address"]:
            ours[node["address"]] = node["retained"]

    assert len(ours) == 25
    assert ours == dotnet.oracle("retained", core, *ours)


@pytest.mark.parametrize("shape", ["list", "ring", "ladder", "grid", "random"])
def test_one_root_retains_all_of_an_awkward_graph(shape):
    core = dump(dotnet.scenario("graph", shape, 40_000))

    assert retained_by_roots(core)[0] == ("static", core.answers["root"], core.answers["retained"])
