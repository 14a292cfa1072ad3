"""What a report concludes from the program's code and from growth, and the lines that it names."""

import json
import shutil

import pytest

from support import ROOT, dotnet, dump, heapscope, start, take, tenure
from support.incidents import ANSWERED, LONGEST_VERDICT
from support.live import working
from support.reports import by_owner

SOURCE = ROOT / "corpus/dotnet/Owners/Evidence.cs"
NEVER_REMOVED = "No code removes"
HISTORY = "Owners.Evidence.History"
PENDING, SEEN, ORDERS = "Owners.Growing.Pending", "Owners.Growing.Seen", "Owners.Service.Orders"


def scenario(name):
    return dotnet.program(dotnet.assembly("Owners"), name)


@pytest.fixture(scope="module")
def evidence():
    return dump(scenario("evidence"))


@pytest.fixture(scope="module")
def report(evidence):
    return heapscope.json("report", evidence)


@pytest.fixture(scope="module")
def suspects(report):
    return by_owner(report["suspects"])


def line_of(mark):
    (number,) = (i for i, line in enumerate(SOURCE.read_text().splitlines(), 1)
                 if line.endswith(f"// site: {mark}"))
    return number


def says(suspect, words):
    return any(words in sentence for sentence in suspect["evidence"])


def test_a_list_that_is_only_added_to_is_a_leak(report):
    first = report["suspects"][0]
    assert (first["owner"], first["confidence"]) == (HISTORY, "likely")
    assert says(first, NEVER_REMOVED)
    assert f"Evidence.cs:{line_of('history')}" in report["verdict"]


def test_sites_add_then_create_then_remove(suspects):
    suspect = suspects["Owners.Desk.open"]
    assert suspect["sites"] == [
        {"role": role, "method": f"Owners.Desk.{method}", "file": SOURCE.name,
         "line": line_of(role)}
        for role, method in [("adds", "Open"), ("creates", ".ctor"), ("removes", "Close")]]
    assert suspect["confidence"] == "undecided" and not says(suspect, NEVER_REMOVED)


@pytest.mark.parametrize("owner, shape", [("Owners.Catalog.byId", "fixed-table"),
                                          ("Owners.RecentOrders.byId", "bounded")])
def test_a_table_that_cannot_grow_is_cleared(report, suspects, owner, shape):
    assert owner not in suspects
    assert [row["shape"] for row in report["not_leaks"] if owner in row["what"]] == [shape]


def test_a_frozen_table_of_lists_is_not_cleared(evidence, report, suspects):
    assert suspects["Owners.Evidence.ByRegion"]["count"] == evidence.answers["orders"]
    assert not any("ByRegion" in row["what"] for row in report["not_leaks"])


def test_anything_may_remove_from_a_field_that_escapes(suspects):
    suspect = suspects["Owners.Outbox.sent"]
    assert suspect["confidence"] == "undecided" and not says(suspect, NEVER_REMOVED)


def test_a_running_task_is_work_in_progress(evidence, report):
    (suspect,) = (each for each in report["suspects"] if each["type"] == "Owners.Evidence+Row")
    assert (suspect["confidence"], suspect["count"]) == ("undecided", evidence.answers["orders"])
    assert says(suspect, "A running method holds it")


def test_missing_files_take_away_lines_and_then_claims(scratch):
    def history():
        return by_owner(heapscope.json("report", core)["suspects"])[HISTORY]

    folder = shutil.copytree(dotnet.assembly("Owners").parent, scratch / "app")
    with start(dotnet.program(folder / "Owners.dll", "evidence")) as process:
        core = take(process, scratch / "core", "kernel")
    assert history()["sites"][0]["line"] == line_of("history")
    (folder / "Owners.pdb").unlink()
    assert history()["sites"][0] == \
        {"role": "adds", "method": "Owners.Evidence.Serve", "file": None, "line": None}
    (folder / "Owners.dll").unlink()
    found = heapscope.json("report", core, status=ANSWERED)["suspects"]
    assert found and all(suspect["confidence"] == "undecided" and suspect["sites"] == [] and
                         not says(suspect, NEVER_REMOVED) for suspect in found)


def test_a_native_leak_names_the_line_that_adds_to_the_global():
    report = heapscope.json("report", dump(tenure.program("leaks", "list")))
    site = report["suspects"][0]["sites"][0]
    lines = (ROOT / "corpus/tenure/leaks.c").read_text().splitlines()
    assert (site["role"], site["method"], lines[site["line"] - 1].strip()) == \
        ("adds", "in_list", "newest = session;")
    assert f"leaks.c:{site['line']}" in report["verdict"]


def test_the_verdict_is_short_however_long_the_names_are():
    core = dump(scenario("long-names"))
    found = heapscope.json("report", core)["suspects"]
    assert len(found) == core.answers["leaks"] and len(found[0]["type"]) > LONGEST_VERDICT
    opening = " ".join(heapscope.text("report", core).partition("\n\n")[0].split())
    assert len(opening) <= LONGEST_VERDICT
    assert "LongNames.cs:" in opening and "Fix:" in opening


@pytest.fixture(scope="module")
def steps(module_scratch):
    """Three snapshots of the scenario "growing", and what a step adds."""
    paths = [module_scratch / f"{i}.core" for i in range(3)]
    with start(scenario("growing")) as process:
        for path in paths:
            heapscope.run("snapshot", "-p", process.pid, "-o", path)
            process.ask("")
    return paths, process.answers


def save(core, path, owners=True, rename=lambda root: root):
    """Without `owners`, the report is as those were before they had any."""
    saved = heapscope.json("report", core)
    if not owners:
        saved["census"] = [{"root": rename(row["root"]), "type": row["type"],
                            "count": row["count"], "bytes": row["bytes"]}
                           for row in saved["census"]]
    path.write_text(json.dumps(saved))
    return path


def since(later, earlier):
    return by_owner(heapscope.json("report", later, "--since", earlier)["suspects"])


def check_growth(found):
    assert {owner: (suspect["confidence"], says(suspect, "It has grown"))
            for owner, suspect in found.items()} == \
        {PENDING: ("likely", True), SEEN: ("likely", True), ORDERS: ("undecided", False)}


def test_growth_settles_what_one_dump_cannot(steps, scratch):
    (first, _, last), step = steps
    alone = by_owner(heapscope.json("report", last)["suspects"])
    assert alone[PENDING]["confidence"] == "undecided"
    found = since(last, first)
    check_growth(found)
    assert says(found[SEEN], f"{2 * step['step_numbers']:,} entries")
    assert since(last, save(first, scratch / "first.json")) == found


def test_since_needs_the_same_program(steps, scratch):
    other = dump(tenure.program("leaks", "list"))
    for earlier in (other, save(other, scratch / "other.json")):
        done = heapscope.run("report", steps[0][0], "--since", earlier, status=heapscope.NO_ANSWER)
        assert "same program" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("rename", [lambda root: root, lambda root: f"former {root}"],
                         ids=["same-roots", "other-roots"])
def test_a_report_without_owners_invents_no_growth(steps, scratch, rename):
    core = steps[0][0]
    saved = save(core, scratch / "saved.json", owners=False, rename=rename)
    found = since(core, saved)
    assert set(found) == {PENDING, SEEN, ORDERS}
    assert not any(says(suspect, "It has grown") for suspect in found.values())
    document = heapscope.json("diff", saved, core, "--fail-over", 0)
    assert document["roots"] == document["types"] == document["growth"] == []


def test_a_report_without_owners_shows_real_growth(steps, scratch):
    (first, _, last), step = steps
    saved = save(first, scratch / "saved.json", owners=False)
    found = since(last, saved)
    assert says(found[PENDING], "It has grown") and not says(found[ORDERS], "It has grown")
    # Such a report has no entries, so nothing can be said of a table that had room for more.
    assert not says(found[SEEN], "It has grown")
    rows = heapscope.json("diff", saved, last)["growth"]
    assert [(row["root"], row["count"]) for row in rows if row["type"] == "Owners.Order"] == \
        [(PENDING, 2 * step["step_orders"])]
    assert not any(row["entries"] for row in rows)


def test_diff_counts_entries(steps):
    paths, step = steps
    for earlier, later in zip(paths, paths[1:]):
        rows = heapscope.json("diff", earlier, later)["roots"]
        assert [(row["bytes"], row["entries"]) for row in rows if row["root"] == SEEN] == \
            [(0, step["step_numbers"])]
    assert {row["root"]: row["trend"] for row in heapscope.json("diff", *paths)["roots"][:2]} == \
        {SEEN: "steady", PENDING: "steady"}


def test_a_second_instance_of_a_service_is_no_growth(steps):
    rows = heapscope.json("diff", *steps[0][:2], "--fail-over", "1M")["roots"]
    assert sum(row["bytes"] for row in rows if row["root"] != PENDING) < 64 << 10


def test_watch_ends_with_the_verdict():
    with start(scenario("growing")) as process, working(process, "", 0.2):
        document = heapscope.json("watch", "-p", process.pid, "--interval", "0.5", "--count", 3)
    check_growth(by_owner(document["suspects"]))
    assert document["verdict"].startswith("Likely leak")
    assert document["suspects"][0]["what"] in document["verdict"]
    assert all(suspect["fix"] and suspect["sites"][0]["line"] for suspect in document["suspects"])
