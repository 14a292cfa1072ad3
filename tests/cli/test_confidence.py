"""What looks like a leak in one way only is not called one, and the evidence says why."""

import pytest

from support import dotnet, dump, heapscope
from support.project import ROOT

SOURCE = (ROOT / "corpus/dotnet/Leaks/Doubts.cs").read_text().splitlines()


@pytest.fixture(scope="module")
def doubts():
    taken = dump(dotnet.program(dotnet.assembly("Leaks"), "doubts", runtime="10"))
    suspects = heapscope.json("report", taken)["suspects"]
    return taken.answers, {s["owner"].removeprefix("Leaks.Doubts."): s for s in suspects}


@pytest.mark.parametrize("owner, members, evidence", [
    ("Changed", "Rule", "seems to run at startup"),
    ("Tariffs", "Tariff", "may run only once"),
    ("Places", "Place", "may run only once"),
    ("Samples", "Sample", "within a limit"),
    ("Outbox", "Mail", "No thread or task is running its consumer, Leaks.Doubts.Pump"),
    ("Spare", "Scratch", "Leaks.Doubts.Rent"),
    ("Ring", "Step", "array of a fixed length"),
])
def test_one_dump_cannot_tell(doubts, owner, members, evidence):
    answers, suspects = doubts
    suspect = suspects[owner]
    assert (suspect["confidence"], suspect["type"], suspect["count"]) == \
        ("undecided", f"Leaks.{members}", answers["count"])
    assert evidence in " ".join(suspect["evidence"])


def test_lists_that_grow_within_a_table_are_blamed_at_their_own_line(doubts):
    answers, suspects = doubts
    assert next(iter(suspects)) == "ByUser"
    suspect = suspects["ByUser"]
    assert suspect["confidence"] == "likely"
    assert f"{answers['count']} Leaks.AuditEntry in {answers['users']} lists" in suspect["what"]
    assert "entries.Add" in SOURCE[suspect["sites"][0]["line"] - 1]
