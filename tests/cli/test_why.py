"""`why` and `top` on heaps whose paths are all different, and on roots that share a name."""

import re
import subprocess

import pytest

from support import dotnet, dump, heapscope, java, settle, tenure
from support.project import tool

MIXED = "(objects of various types)"


def chains(shape, count):
    return dump(tenure.program("chains", shape, count))


@pytest.fixture(scope="module")
def crowd():
    return dump(dotnet.scenario("crowd"), prepare=settle)


def length(path):
    return sum(step["repeat"] for step in path["steps"])


@pytest.mark.parametrize("name, answer", [("Ast.Add", "adds"), ("Ast.Leaf", "leaves")])
def test_a_chain_of_mixed_types_folds(name, answer):
    core = chains("chain", 5000)
    document = heapscope.json("why", core, name)
    paths = document["paths"]

    assert sum(path["count"] for path in paths) == document["live"] == core.answers[answer]
    assert len(paths) < 50
    assert all(len(path["steps"]) < 50 for path in paths)
    assert MIXED in [step["type"] for step in paths[0]["steps"]]
    assert {path["steps"][-1]["type"] for path in paths} == {name}


def test_the_path_to_the_end_of_a_mixed_chain_is_short_and_counts_every_object():
    core = chains("chain", 5000)
    farthest = max(heapscope.json("why", core, "Ast.Leaf")["paths"], key=length)
    (path,) = heapscope.json("why", core, farthest["steps"][-1]["address"])["paths"]

    assert len(path["steps"]) <= 5
    assert length(path) == core.answers["leaves"] + 1
    assert path["steps"][-2]["field"] == "leaf"


@pytest.mark.parametrize("shape", ["tree", "comb"])
def test_paths_that_all_differ_keep_exact_counts_in_bounded_space(shape):
    core = chains(shape, 30000)
    paths = heapscope.json("why", core, "Ast.Leaf")["paths"]

    assert sum(path["count"] for path in paths) == core.answers["leaves"]
    assert sum(len(path["steps"]) for path in paths) < 101_000
    assert {path["steps"][-2]["field"] for path in paths} == {"leaf"}
    for path in paths[:3] + paths[-3:]:
        (alone,) = heapscope.json("why", core, path["steps"][-1]["address"])["paths"]
        assert length(alone) == length(path)
        assert alone["steps"][-2]["type"] == path["steps"][-2]["type"]


def test_a_drawing_has_only_references_that_exist(scratch):
    core = chains("chain", 5000)
    heapscope.run("why", core, "Ast.Leaf", "--limit", 50, "-o", scratch / "why.dot")
    drawing = (scratch / "why.dot").read_text()
    labels = set(re.findall(r'^\t(at\w+) \[label="([^"]*)"', drawing, re.M))

    assert MIXED in drawing
    assert len(labels) == len(dict(labels)) > 10


def count_nodes(nodes):
    return sum(node["links"] + count_nodes(node["children"] + node.get("descendants", []))
               for node in nodes)


@pytest.mark.parametrize("limit", [[], ["--limit", 100], ["--limit", 100_000]], ids=str)
def test_a_deep_dominator_tree_parses_and_loses_no_node(limit):
    core = chains("chain", 5000)
    text = heapscope.text("top", core, "--json", *limit)
    parsed = subprocess.run([tool("jq"), "-e", ".nodes[0].type"], input=text, text=True,
                            capture_output=True)
    document = heapscope.json("top", core, *limit)
    live = heapscope.json("types", core, "--live")["objects"]
    roots = len(heapscope.json("roots", core)["roots"])

    assert (parsed.stdout, parsed.stderr) == ('"start"\n', "")
    assert count_nodes(document["nodes"]) + document["omitted"] == live + roots


def test_the_flat_part_of_a_deep_tree_keeps_its_structure():
    node = heapscope.json("top", chains("chain", 5000), "--limit", 100_000)["nodes"][0]
    while node["children"]:
        node = node["children"][0]
    above = [node]

    assert len(node["descendants"]) > 5000
    for row in node["descendants"]:
        assert 1 <= row["depth"] <= len(above)
        assert row["retained"] < above[row["depth"] - 1]["retained"]
        above[row["depth"]:] = [row]


def test_the_elements_of_a_global_array_are_not_put_on_one_of_them():
    core = chains("chain", 5000)
    (path,) = heapscope.json("why", core, "Ast.Slot")["paths"]

    assert path["count"] == path["root"]["roots"] == core.answers["slots"]
    assert path["root"]["name"] == "slots[*]"
    assert [row["root"] for row in heapscope.json("report", core)["census"]
            if row["type"] == "Ast.Slot"] == ["slots[*]"]


@pytest.mark.parametrize("name, title", [("Local", "stack of Corpus.Crowd.Work"),
                                         ("PerThread", "thread-static Corpus.Crowd.Own")])
def test_objects_of_many_threads_are_not_put_on_one(crowd, name, title, scratch):
    threads = crowd.answers["threads"]
    (path,) = heapscope.json("why", crowd, f"Corpus.Crowd+{name}")["paths"]
    heapscope.run("why", crowd, f"Corpus.Crowd+{name}", "-o", scratch / "why.dot")

    assert (path["count"], path["root"]["threads"]) == (threads, threads)
    assert "tid" not in path["root"]
    assert f"  {title} (on {threads} threads)\n" in \
        heapscope.text("why", crowd, f"Corpus.Crowd+{name}")
    assert f'"{title}\\non {threads} threads"' in (scratch / "why.dot").read_text()


def test_an_object_of_one_thread_among_many_names_that_thread(crowd):
    (path,) = heapscope.json("why", crowd, "Corpus.Crowd+OnOneThread")["paths"]
    (alone,) = heapscope.json("why", crowd, path["steps"][0]["address"])["paths"]

    assert (path["root"]["threads"], path["root"]["tid"]) == (1, alone["root"]["tid"])


def test_the_report_counts_only_the_threads_that_hold_the_objects(crowd):
    suspects = heapscope.json("report", crowd, "--min-suspect", "1M")["suspects"]
    by_root = {suspect["root"]: suspect for suspect in suspects}

    assert by_root["Corpus.Crowd.Hoard"]["what"].endswith(f"on {crowd.answers['hoarders']} threads")
    assert by_root["stack of Corpus.Crowd.Work"]["threads"] == crowd.answers["threads"]


def test_java_threads_are_counted_alike_and_a_short_name_is_the_class():
    core = dump(java.scenario("crowd"), "hprof")
    for target in (core, java.hprof(core)):
        (path,) = heapscope.json("why", target, "Local")["paths"]
        (suspect,) = heapscope.json("report", target, "--min-suspect", "3M")["suspects"]

        assert path["count"] == path["root"]["threads"] == core.answers["threads"]
        assert suspect["what"].endswith(f"on {core.answers['hoarders']} threads")


@pytest.mark.parametrize("name", ["top.txt", "top.folded"])
def test_the_kind_of_a_root_is_said_once(crowd, name, scratch):
    heapscope.run("top", crowd, "--limit", 1000, "-o", scratch / name)
    text = (scratch / name).read_text()

    assert "stack of Corpus.Crowd.Work" in text
    assert "stack stack" not in text


@pytest.mark.parametrize("text, names", [
    ("Hoarded", ["Corpus.Crowd+Hoarded"]),
    ("hoarded", ["Corpus.Crowd+Hoarded"]),
    ("Crowd.Hoarded", ["Corpus.Crowd+Hoarded"]),
    ("Hoarded[]", ["Corpus.Crowd+Hoarded[]"]),
    ("List<Crowd+Hoarded>", ["System.Collections.Generic.List<Corpus.Crowd+Hoarded>"]),
    ("+Hoard", ["Corpus.Crowd+Hoarded", "Corpus.Crowd+Hoarded[]",
                "System.Collections.Generic.List<Corpus.Crowd+Hoarded>"]),
])
def test_a_short_name_means_the_class_itself(crowd, text, names):
    histogram = heapscope.histogram(crowd)
    listed = heapscope.json("objects", crowd, text)["objects"]

    assert sorted({row["type"] for row in listed}) == names
    assert heapscope.json("why", crowd, text)["objects"] == sum(histogram[n][0] for n in names)
