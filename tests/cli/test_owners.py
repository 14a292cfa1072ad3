"""Which field holds the memory: `owners`, and the same answer in `report`, `top` and `why`."""

import pytest

from support import ROOT, Program, dotnet, dump, heapscope, incidents, java, tenure
from support.reports import by_owner

ORDER, SESSION = "Owners.Order", "corpus.Owners$Session"


@pytest.fixture(scope="module")
def shapes():
    return dump(dotnet.program(dotnet.assembly("Owners"), "shapes"))


@pytest.fixture(scope="module", params=["core", "hprof"])
def jvm(request):
    core = dump(java.scenario("owners"), "hprof")
    return core if request.param == "core" else java.hprof(core)


def owners(target):
    return by_owner(heapscope.json("owners", target, "--limit", 10000)["owners"])


def suspects(target):
    return by_owner(heapscope.json("report", target)["suspects"])


def counts_in_why(target, name):
    why = heapscope.json("why", target, name)
    assert sum(row["count"] for row in why["owners"]) == why["live"]
    return {row["owner"]: row["count"] for row in why["owners"]}


def retained_in_top(target, root):
    (node,) = (node for node in heapscope.json("top", target, "--limit", 1000)["nodes"]
               if node["type"] == root)
    return node["retained"]


def check_owner(target, owner, root, members, count, each):
    """`owner` has `count` objects that each hold `each` bytes, and is most of what `root` has."""
    row, suspect = owners(target)[owner], suspects(target)[owner]
    assert (row["type"], row["count"]) == (suspect["type"], suspect["count"]) == (members, count)
    assert count * each <= row["retained"] == suspect["retained"] <= count * (each + 300)
    assert 0 <= retained_in_top(target, root) - row["retained"] <= (0 if root == owner else 1024)
    assert counts_in_why(target, members)[owner] == count


def test_on_dotnet(shapes):
    check_owner(shapes, "Owners.Shapes.Alone", "Owners.Shapes.Alone", ORDER,
                shapes.answers["orders"], shapes.answers["order_bytes"])
    sizes = [row["retained"] + row["native"] for row in owners(shapes).values()]
    assert sizes == sorted(sizes, reverse=True)


def test_on_a_jvm(jvm):
    check_owner(jvm, "corpus.Owners$Manager.sessions", "corpus.Owners.APPS", SESSION,
                jvm.answers["sessions"], jvm.answers["basket_bytes"])


@pytest.mark.parametrize("leak", ["list", "array"])
def test_on_libtenure(leak):
    core = dump(tenure.program("leaks", leak))
    (name,), count = core.answers["names"], core.answers["count"]
    check_owner(core, name, name, core.answers["type"], count, core.answers["retained"] // count)


def test_why_counts_each_object_for_one_owner(shapes):
    assert counts_in_why(shapes, ORDER) == dict.fromkeys(
        ["Owners.Shapes.Alone", "Owners.Shapes.First", "Owners.PerType<T>.Items"],
        shapes.answers["orders"])
    rows = heapscope.json("why", shapes, ORDER)["owners"]
    assert sum(row["bytes"] for row in rows) == heapscope.histogram(shapes, "--live")[ORDER][1]


@pytest.mark.parametrize("field, empty_lists", [("Presized", 0), ("OneCleared", 1)])
def test_spare_capacity_does_not_excuse_a_table_of_lists(shapes, field, empty_lists):
    users, owner = shapes.answers["users"], f"Owners.Shapes.{field}"
    suspect = suspects(shapes)[owner]
    assert (suspect["shape"], suspect["count"]) == ("collection", users + empty_lists)
    assert users * shapes.answers["slots"] * 8 < suspect["retained"] == \
        retained_in_top(shapes, owner)
    over = heapscope.json("report", shapes, "--fail-over", "5M", status=heapscope.OVER_LIMIT)
    assert owner in by_owner(over["suspects"])


def test_a_static_of_a_generic_class_is_one_owner(shapes):
    suspect = suspects(shapes)["Owners.PerType<T>.Items"]
    assert (suspect["type"], suspect["count"]) == (ORDER, shapes.answers["orders"])
    assert suspect["retained"] > suspect["count"] * shapes.answers["order_bytes"]
    assert [(step["count"], step["reach"]) for step in suspect["path"][-2:]] == \
        [(step["count"], step["reach"])
         for step in suspects(shapes)["Owners.Shapes.Alone"]["path"][-2:]]


def test_two_holders_of_one_set_are_one_suspect(shapes):
    found = suspects(shapes)
    suspect = found["Owners.Shapes.First"]
    assert "Owners.Shapes.Second" not in found
    assert (suspect["count"], suspect["also_held_by"], suspect["shared"]) == \
        (shapes.answers["orders"], ["Owners.Shapes.Second"], True)
    assert suspect["retained"] == pytest.approx(found["Owners.Shapes.Alone"]["retained"], rel=0.02)
    alone = suspect["path"][0]["retained"]
    assert alone < suspect["retained"] / 50
    assert owners(shapes)["Owners.Shapes.First"]["shared"] == suspect["retained"] - alone


def test_a_list_of_mixed_types_is_counted_whole(shapes):
    suspect = suspects(shapes)["Owners.Shapes.Log"]
    assert suspect["count"] == shapes.answers["nodes"][suspect["type"]]
    assert suspect["retained"] == retained_in_top(shapes, "Owners.Shapes.Log")


def test_the_tail_of_a_list_is_counted(shapes):
    assert suspects(shapes)["Owners.Chain.head"]["count"] == shapes.answers["orders"]


def test_the_ends_of_a_linked_set_are_counted(jvm):
    check_owner(jvm, "corpus.Owners.NAMES", "corpus.Owners.NAMES", "java.lang.String",
                jvm.answers["names"], 90)
    path = suspects(jvm)["corpus.Owners.NAMES"]["path"]
    assert [step["count"] for step in path] == [1] + 2 * [jvm.answers["names"]]


def test_a_static_is_blamed_rather_than_its_copy_in_compiled_code():
    """A stack alone holds the class of a program that is run from its source."""
    source = ROOT / "corpus/java/launched/Launched.java"
    core = java.core(Program([java.binary("21", "java"), *java.SMALL, *java.QUIET, "-Xbatch",
                              "-XX:TieredStopAtLevel=1", source], {"MALLOC_ARENA_MAX": "1"}))
    report = heapscope.json("report", core)
    (suspect,), census = report["suspects"], report["census"]
    assert (suspect["owner"], suspect["count"]) == ("launched.Launched.LEAK", core.answers["count"])
    assert (census[0]["owner"], census[0]["count"]) == (suspect["owner"], suspect["count"])
    holders = heapscope.json("refs", core, suspect["path"][1]["address"])["roots"]
    assert any("compiled code" in root["name"] for root in holders)


def test_a_path_through_maps_of_one_class_skips_no_step(jvm):
    path = suspects(jvm)["corpus.Owners$Manager.sessions"]["path"]
    table, many = "java.util.concurrent.ConcurrentHashMap", jvm.answers["sessions"]
    assert [(step["type"], step["count"]) for step in path] == \
        [(table, 1), ("corpus.Owners$Manager", 1), (table, 1), (SESSION, many), (table, many),
         ("corpus.Owners$Basket", many), ("byte[]", many)]


def test_a_jvms_keys_and_strings_stay_out_of_a_report(jvm):
    for form in ([], ["--json"]):
        shown = heapscope.text("report", jvm, "--since", jvm, *form)
        assert "Owners.NAMES" in shown and jvm.answers["marker"] not in shown


def incident(name):
    (found,) = (each for each in incidents.ALL if each.name == name)
    return incidents.dump(found)


@pytest.mark.parametrize("name, count", [
    ("dotnet/shared-roots", 3000), ("dotnet/batch-job", 200_000), ("dotnet/linked-tokens", 3000),
    ("java/webapp-redeploy", 3)])
@pytest.mark.slow
def test_one_cause_is_one_suspect_with_an_exact_count(name, count):
    report = heapscope.json("report", incident(name))
    (suspect,) = report["suspects"]
    assert suspect["count"] == count
    assert report["memory"]["live"] / 2 < suspect["retained"] < report["memory"]["live"]


def test_a_small_leak_is_among_the_largest_owners_under_dependency_injection():
    report = heapscope.json("report", incident("dotnet/small-leak"), "--min-suspect", "1G")
    assert report["suspects"] == []
    first, second = [row["owner"] for row in report["owners"] if not row["within"]][:2]
    assert first.endswith(".ProductCatalog._byId") and second.endswith(".IdempotencyStore._seen")
