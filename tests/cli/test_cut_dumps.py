"""Dumps that lack their end still name the leak, as a partial answer."""

import os

import pytest

from support import dotnet, dump, elfcore, heapscope, incidents, java
from support.heapscope import NO_ANSWER, PARTIAL

pytestmark = pytest.mark.slow

BY_NAME = {incident.name: incident for incident in incidents.ALL}


def cut_to(source, length, folder):
    cut = source.copy(folder / "cut")
    os.truncate(cut, length)
    return cut


def less_percent(source, percent, folder):
    return cut_to(source, source.path.stat().st_size * (100 - percent) // 100, folder)


def before_table_of(source, type_name, folder):
    """Cut the dump where the segment begins that has the method table of a type."""
    (row,) = heapscope.json("objects", source, type_name, "--limit", 1)["objects"]
    table = int(heapscope.json("object", source, row["address"])["method_table"], 16)
    return cut_to(source, next(s.offset for s in elfcore.segments(source.path)
                               if 0 <= table - s.address < s.file_size), folder)


def first_suspect(report):
    return {key: report["suspects"][0][key] for key in ("owner", "type", "count")}


def service(name, runtime, kind="heap", env=None):
    return dump(dotnet.program(dotnet.assembly("Service"), name, runtime=runtime, env=env), kind)


@pytest.mark.parametrize("name, runtime, kind, env", [
    ("shared-roots", "8", "heap", dotnet.WORKSTATION),
    ("dispatch-board", "9", "kernel", None),
    ("rpc-gateway", "10", "heap", dotnet.WORKSTATION),
    pytest.param("price-revisions", "9", "heap", dotnet.SEGMENTS, marks=pytest.mark.soak),
    pytest.param("tenant-audit", "11", "heap", None, marks=pytest.mark.soak),
])
def test_a_dotnet_dump_less_its_end_names_the_leak(name, runtime, kind, env, scratch):
    whole = service(name, runtime, kind, env)
    expected = first_suspect(heapscope.json("report", whole))

    for percent in 2, 5:
        report = heapscope.json("report", less_percent(whole, percent, scratch), status=PARTIAL)
        assert first_suspect(report) == expected
        assert "cut short" in report["verdict"] and report["memory"]["garbage"] is None
        assert any("found by its shape" in text for text in report["warnings"])


def test_with_no_method_table_left_the_names_come_from_the_files(scratch):
    whole = service("dispatch-board", "9", "kernel")
    cut = before_table_of(whole, "System.String", scratch)
    report = heapscope.json("report", cut, status=PARTIAL)
    named = {name for name in heapscope.histogram(cut, status=PARTIAL) if "(lost type" not in name}

    assert first_suspect(report)["type"] == first_suspect(heapscope.json("report", whole))["type"]
    assert "Dispatcher._open" in report["verdict"] and "inferred" in report["verdict"]
    assert "System.String" in named and named <= set(heapscope.histogram(whole))


def test_a_lost_type_has_the_fields_that_it_had(scratch):
    whole = service("dispatch-board", "9", "kernel")
    name = heapscope.json("report", whole)["suspects"][0]["type"]
    (row,) = heapscope.json("objects", whole, name, "--limit", 1)["objects"]

    def places(path):
        shown = heapscope.json("object", path, row["address"], status=(0, PARTIAL))
        return [(field["name"], field["offset"]) for field in shown["fields"]]

    assert places(before_table_of(whole, name, scratch)) == places(whole) != []


def test_the_regions_are_found_by_shape(basics, scratch):
    cut = cut_to(basics, basics.path.stat().st_size - (3 << 20), scratch)
    whole, found = heapscope.histogram(basics), heapscope.histogram(cut, status=PARTIAL)

    # Old copies may lie past the end of the region that was being allocated in.
    for name in "Corpus.Link", "Corpus.Session", "Corpus.Tenant":
        assert whole[name][0] <= found[name][0] <= whole[name][0] * 1.5


def test_a_dump_that_could_not_show_a_leak_gives_no_verdict(one_basics, scratch):
    report = heapscope.json("report", less_percent(one_basics, 5, scratch), "--min-suspect", "1G",
                            status=PARTIAL)

    assert report["verdict"].startswith("No verdict: the dump is cut short")
    assert "The largest types" in report["verdict"]


def test_an_hprof_file_cut_at_30_percent_names_the_type(scratch):
    core = incidents.dump(BY_NAME["java/guava-cache"])
    whole = heapscope.json("report", java.hprof(core))["suspects"][0]
    report = heapscope.json("report", less_percent(java.hprof(core), 70, scratch), status=PARTIAL)

    assert whole["type"] in report["verdict"] and "cut short" in report["verdict"]
    assert sum(suspect["count"] for suspect in report["suspects"]) > whole["count"] // 10
    assert all(suspect["confidence"] == "undecided" for suspect in report["suspects"]
               if suspect["root"].startswith("unknown holder"))

    refusal = heapscope.run("report", less_percent(core, 50, scratch), status=NO_ANSWER).stderr
    assert "lost the JVM's tables" in refusal
