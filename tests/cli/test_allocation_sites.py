"""The lines that allocated a finding's objects, from libtenure's samples."""

import pytest

from support import Program, dump, heapscope, tenure

pytestmark = pytest.mark.slow


def sites(interval, variant="O2", kind="gcore"):
    argv = tenure.program("sites", variant=variant).argv
    return dump(Program(argv, env={"TENURE_SAMPLE_INTERVAL": interval}), kind)


def suspect_of(target):
    (suspect,) = heapscope.json("report", target)["suspects"]
    return suspect


def places(allocation):
    return [(place["function"], place["file"], place["line"]) for place in allocation["stack"]]


@pytest.mark.parametrize("variant, kind", [
    ("O2", "gcore"), ("O2-shared", "kernel"), ("clang-O0", "snapshot"),
])
def test_lines_callers_estimates_and_ages(variant, kind):
    target = sites("16K", variant, kind)
    answers = target.answers
    early, late, large = suspect_of(target)["allocations"]
    for allocation, caller in ((early, "load"), (late, "handle")):
        assert allocation["type"] == "Sites.Entry"
        assert places(allocation)[:2] == [("append", "sites.c", answers["entry_line"]),
                                          (caller, "sites.c", answers[caller]["line"])]
        assert allocation["estimated_count"] == pytest.approx(answers[caller]["count"], rel=0.35)
    assert places(large)[0] == ("attach", "sites.c", answers["attach"]["line"])
    assert large["estimated_bytes"] == 100016 * answers["attach"]["count"]
    assert early["youngest_seconds"] - late["oldest_seconds"] >= answers["pause"]


def test_text_and_page_call_it_an_estimate(tmp_path):
    target = sites("16K")
    heapscope.run("report", target, "-o", tmp_path / "report.html")
    line = f"allocated in append, sites.c:{target.answers['entry_line']}, from load"
    for text in (heapscope.text("report", target), (tmp_path / "report.html").read_text()):
        text = " ".join(text.split())
        assert line in text and "About " in text and "The samples are at least" in text


def test_a_stripped_program_has_ages_and_no_lines():
    allocations = suspect_of(sites("16K", "O2-static-stripped"))["allocations"]
    assert [row["stack"] for row in allocations] == [[], []]
    assert allocations[0]["oldest_seconds"] > 0


def test_sampling_can_be_turned_off():
    assert suspect_of(sites("0"))["allocations"] is None
