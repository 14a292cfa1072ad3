"""Dumps that lack their end still name the leak, as a partial answer."""

import os
import re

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
    # The cut takes a library's Module, and with it a static and the generic types in that.
    ("basket-totals", "10", "heap", None),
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
        assert any("found by scanning memory" in text for text in report["warnings"])


@pytest.mark.soak
@pytest.mark.parametrize("incident", [each for each in incidents.ALL
                                      if each.runtime == "dotnet" and each.kind == "leak"],
                         ids=lambda incident: incident.scenario)
def test_each_leak_less_5_percent_has_the_members_that_it_had(incident, scratch):
    whole = incidents.dump(incident)
    report = heapscope.json("report", less_percent(whole, 5, scratch), status=PARTIAL)

    assert first_suspect(report)["type"] == first_suspect(heapscope.json("report", whole))["type"]


def check_names(cut, whole):
    """Nearly all names are right, and all of the program's own. A "?" stands for any argument."""
    query = "SELECT min(address), type FROM objects GROUP BY type"
    truth, given = (dict(heapscope.json("query", path, query, status=(0, PARTIAL))["rows"])
                    for path in (whole, cut))
    names = [(name, truth[address]) for address, name in given.items()
             if address in truth and "(lost type" not in name]
    wrong = [name for name, true in names
             if not re.fullmatch(re.escape(name).replace(r"\?", ".*"), true)]

    assert len(names) > 50 and len(wrong) <= len(names) // 20
    assert not [name for name in wrong if name.startswith("Service.")]


def test_gcore_loses_its_list_of_files_and_all_tables_but_not_the_names(scratch):
    whole = service("channel-backlog", "10", "gcore")
    cut = less_percent(whole, 5, scratch)
    report = heapscope.json("report", cut, status=PARTIAL)

    assert first_suspect(report) == first_suspect(heapscope.json("report", whole))
    assert "inferred" in report["verdict"]
    # The consumer's frames are lost, which does not mean that it has ended.
    assert "No thread or task" not in report["verdict"]
    check_names(cut, whole)


def test_without_the_files_the_warning_asks_for_them(scratch):
    cut = before_table_of(service("dispatch-board", "9", "kernel"), "System.String", scratch)
    (scratch / "empty").mkdir()
    report = heapscope.json("report", cut, "--sysroot", scratch / "empty", status=PARTIAL)

    assert any(".dll files were not found" in text for text in report["warnings"])
    assert "(lost type" in report["verdict"] and "inferred" not in report["verdict"]


def test_with_no_method_table_left_the_names_come_from_the_files(scratch):
    whole = service("dispatch-board", "9", "kernel")
    cut = before_table_of(whole, "System.String", scratch)
    report = heapscope.json("report", cut, status=PARTIAL)

    assert first_suspect(report)["type"] == first_suspect(heapscope.json("report", whole))["type"]
    assert "Dispatcher._open" in report["verdict"] and "inferred" in report["verdict"]
    check_names(cut, whole)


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

    # Old copies lie past the end of the region that was being allocated in, and do not count.
    for name in "Corpus.Link", "Corpus.Session", "Corpus.Tenant":
        assert found[name][0] == whole[name][0]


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
