"""`object` on collections, delegates and exceptions, against what the program enumerates."""

import pytest

from support import dotnet, dump, heapscope


@pytest.fixture(scope="module", params=dotnet.MICROSOFT)
def contents(request):
    return dump(dotnet.program(dotnet.assembly("Leaks"), "contents", runtime=request.param))


def entries(contents, collection):
    shown = heapscope.json("object", contents, collection["address"])
    assert shown["count"] == len(collection["entries"]), shown["type"]
    assert shown["fields"]
    return [[entry["key_text"], entry["text"]] if entry["key"] else entry["value"]
            for entry in shown["entries"]]


def test_collections_show_their_entries_in_order(contents):
    for collection in contents.answers["ordered"]:
        assert entries(contents, collection) == collection["entries"]


def test_collections_without_an_order(contents):
    for collection in contents.answers["unordered"]:
        assert sorted(entries(contents, collection)) == sorted(collection["entries"])


def test_a_delegate_shows_its_methods_and_targets(contents):
    first, second = heapscope.json("object", contents, contents.answers["handlers"])["entries"]
    assert "Leaks.Widget.OnChanged" in first["label"] and first["type"] == "Leaks.Widget"
    assert "Leaks.Contents.Tick" in second["label"] and second["value"] is None


def test_an_exception_shows_its_message_cause_and_frames(contents):
    shown = heapscope.json("object", contents, contents.answers["exception"])
    message, inner, _, *frames = shown["entries"]
    assert message["text"] == "out of stock"
    assert inner["type"] == "System.IO.IOException"
    assert [frame["label"].split("(")[0] for frame in frames] == \
        ["at Leaks.Contents.Fail", "at Leaks.Contents.Thrown"]


def test_text_shows_contents_and_added_fields_and_raw_shows_all_fields(contents):
    basket = contents.answers["basket"]
    text, raw = (heapscope.text("object", contents, basket, *flag) for flag in ([], ["--raw"]))
    assert "Discount" in text and "[1]" in text and "_items" not in text
    assert "Discount" in raw and "[1]" not in raw and "_items" in raw


def test_empty_and_oversized_collections_are_summed_by_owner(contents):
    summary = heapscope.json("report", contents)["collections"]
    rows = {row["owner"]: row for row in summary["owners"]}
    count = contents.answers["customers"]
    empty, shrunk = rows["Leaks.Customer.Unused"], rows["Leaks.Customer.Shrunk"]
    assert (empty["empty"], empty["oversized"], empty["wasted"]) == (count, 0, count * 32)
    assert (shrunk["empty"], shrunk["oversized"], shrunk["wasted"]) == (0, count, count * 99 * 8)
