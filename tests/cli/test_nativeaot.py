"""NativeAOT programs, against what they planted and what their collector counted."""

import dataclasses
import re
import shutil
import struct

import pytest

from support import (ROOT, Program, dotnet, dump, heapscope, incidents, nativeaot, settle, start,
                     take, thrashing)
from support.dumps import expect_core
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL

pytestmark = pytest.mark.slow

on_versions = pytest.mark.parametrize("form", dotnet.MICROSOFT)
in_all_forms = pytest.mark.parametrize("form", [
    *dotnet.MICROSOFT, *(pytest.param(form, marks=pytest.mark.soak)
                         for form in ("small", "library"))])

ORDER_BYTES = 64
# Of each type that only one root leads to: that root. The first has no name before .NET 11.
ROOTS = {"InOtherThreadStatic": r"Ahead\.Neighbour\.(Mine|field_0)",
         "InThreadStatic": r"Ahead\.Planted\.Mine",
         "InStatic": r"Ahead\.Planted\.First",
         "InStruct": r"Ahead\.Planted\.Both\.Held",
         "InDependent": r"Ahead\.Planted\.(First|Attached)",
         "InHandle": "strong handles",
         "OnStack": r"stack of Ahead\.Planted\.Hold",
         "InHandler": r"stack of Ahead\.Planted\.Handle",
         "Waiting": "finalizer queue"}


def planted(form="10", kind="kernel", env=None):
    program = nativeaot.in_library() if form == "library" else \
        nativeaot.scenario("planted", form=form, env=env)
    return dump(program, kind, prepare=settle)


def line_of(source, mark):
    lines = (ROOT / "corpus/dotnet/Ahead" / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def first(core, name):
    return heapscope.json("objects", core, name, "--limit", 1)["objects"][0]["address"]


def check_counts(answers, *target):
    live = heapscope.histogram(*target, "--live")
    assert live["Ahead.Order"] == (answers["orders"], answers["orders"] * ORDER_BYTES)
    assert (live["Ahead.Waiting"][0], live["Ahead.InGeneric"][0]) == (25, 2)
    assert heapscope.histogram(*target, "--dead")["Ahead.Garbage"][0] == 70
    # The frame that had it is still on the stack, below a catch clause.
    assert "Ahead.Spent" not in live

    spaces = heapscope.json("generations", *target)["spaces"]
    assert sum(space["used"] for space in spaces
               if space["name"] not in ("gen0", "frozen")) == answers["old_bytes"]


@in_all_forms
def test_counts_equal_the_planted_ones_and_the_collectors(form):
    core = planted(form)
    check_counts(core.answers, core)
    assert heapscope.json("verify", core)["warnings"] == []
    assert heapscope.json("info", core)["runtime"]["version"] == (form if form.isdigit() else "10")


@on_versions
def test_server_collector(form):
    core = planted(form, "snapshot", dotnet.SERVER)
    check_counts(core.answers, core)
    assert heapscope.json("info", core)["runtime"]["collector"] == "server, regions"


@pytest.mark.parametrize("form", ["10", *(pytest.param(form, marks=pytest.mark.soak)
                                          for form in ("8", "9", "11"))])
def test_other_kinds_of_dump_and_a_live_process(form, tmp_path):
    with start(nativeaot.scenario("planted", form=form)) as process:
        settle(process)
        check_counts(process.answers, "-p", process.pid)
        for kind in ("gcore", "full"):
            check_counts(process.answers, take(process, tmp_path / "core", kind))
        refusal = heapscope.run("types", take(process, tmp_path / "core", "heap"), status=NO_ANSWER)
    assert "NativeAOT" in refusal.stderr and "createdump --full" in refusal.stderr


@on_versions
@pytest.mark.parametrize("env", [dotnet.WORKSTATION, dotnet.SERVER], ids=["workstation", "server"])
def test_busy_program(form, env):
    core = dump(nativeaot.scenario("busy", form=form, env=env), "snapshot")
    live = heapscope.histogram(core, "--live")
    assert (live["Ahead.Node"][0], live["Ahead.InLoop"][0]) == \
        (core.answers["nodes"], core.answers["loops"])
    heapscope.run("verify", core)


@in_all_forms
def test_each_kind_of_root_has_its_name(form):
    core = planted(form)
    for name, root in ROOTS.items():
        path = heapscope.json("why", core, first(core, f"Ahead.{name}"))["paths"][0]
        assert re.fullmatch(root, path["root"]["name"]), name


@on_versions
def test_names_are_those_of_coreclr(form):
    def own(core):
        return {name: total for name, total in heapscope.histogram(core, "--live").items()
                if re.search(r"Ahead\.(Order|Money|Outer|Late|Under|Status|In[A-Z])", name)}

    jitted = dump(dotnet.program(dotnet.assembly("Ahead"), "planted"), prepare=settle)
    assert own(planted(form)) == own(jitted)
    assert "Ahead.Outer<Ahead.Order>+Inner<Ahead.Money>" in own(jitted)


@in_all_forms
def test_fields_statics_and_views(form):
    core = planted(form)

    def shown(what):
        return " ".join(heapscope.text("object", core, what).split())

    order = shown(first(core, "Ahead.Order"))
    assert re.search(r'Status Paid .* Customer \w+ "customer \d" .*Weight 1\.5', order)
    assert re.search(r'Total\.Currency \w+ "EUR"', order) and "Total.Cents 250" in order
    assert "Value null 16 Order null" in shown(first(core, "Ahead.Late<Ahead.InLate>"))

    statics = shown("Ahead.Planted")
    assert f"Number {core.answers['number']} Total {core.answers['total']}" in statics
    assert "Both.Number 7" in statics
    handlers = shown(re.findall(r"Changed (0x\w+)", statics)[0])
    assert handlers.count("Ahead.Listener.OnChanged") == 2 and "Ahead.Planted.Fail" in handlers


@in_all_forms
def test_frames_have_classes_and_lines(form):
    threads = {thread["name"]: thread
               for thread in heapscope.json("stacks", planted(form), "--all")["threads"]}
    frame = next(frame for frame in threads["holder"]["frames"]
                 if frame["function"] == "Ahead.Planted.Hold")
    # The compiler gives an inlined call the line of an earlier statement.
    assert frame["file"].endswith("Planted.cs")
    assert 0 <= line_of("Planted.cs", "holds") - frame["line"] <= 5


def test_report_names_the_finalizer_and_the_dictionary():
    verdict = heapscope.json("report", planted())["verdict"]
    assert re.search(r"finalizer of \S*Stuck is blocked in \S*Thread\.Sleep", verdict)
    assert re.search(r"dictionary \S*Planted\.Orders holds 3,000 \S*Order", verdict)


@on_versions
def test_deadlock_and_other_waits(form):
    core = dump(nativeaot.scenario("hang", form=form), "kernel", prepare=settle)
    verdict = heapscope.json("report", core)["verdict"]
    journal = "monitor lock" if form == "8" else "Lock"
    assert re.search(rf"Deadlock.*Hang\.Transfer \(Hang\.cs:\d+\) holds the monitor lock of the "
                     rf"Account \S*Balances and waits for the {journal} \S*Journal", verdict)

    locks = " ".join(heapscope.text("locks", core).split())
    assert all(name in locks for name in ("Hang.Mailbox", "Hang.Gate", "Hang.Reply"))
    tasks = heapscope.text("stacks", core, "--async")
    assert "Ahead.Hang.Enter (await 1)" in tasks and "Ahead.Hang.Serve (await 2)" in tasks


def died(how, form, path):
    with start(nativeaot.scenario(how, form=form)) as process:
        expect_core(process, path, lambda: process.send("now"))
    return " ".join(heapscope.text("report", path, "--values", status=(COMPLETE, PARTIAL)).split())


@on_versions
def test_unhandled_exception(form, tmp_path):
    report = died("throw", form, tmp_path / "core")
    assert re.search(r'System\.InvalidOperationException.*bad order.*System\.FormatException.*'
                     rf'no digits.*Deaths\.Parse at Deaths\.cs:{line_of("Deaths.cs", "throws")}',
                     report)


@pytest.mark.parametrize("form", ["10", *(pytest.param(form, marks=pytest.mark.soak)
                                          for form in ("8", "9", "11"))])
@pytest.mark.parametrize("how, words", [
    ("fail-fast", r"fail fast.*the ledger is corrupt"),
    ("out-of-memory", r"out of memory.*Deaths\.Hoard"),
    ("overflow", r"stack overflow.*Deaths\.Descend"),
    ("null", rf"NullReferenceException.*Length at Deaths\.cs:{line_of('Deaths.cs', 'faults')}")])
def test_other_deaths(how, words, form, tmp_path):
    assert re.search(words, died(how, form, tmp_path / "core"))


def moved(scenario, tmp_path):
    """A kernel core of a copy of the program that has no .dbg beside it."""
    copy = shutil.copy(nativeaot.executable(), tmp_path / "app")
    program = nativeaot.scenario(scenario)
    with start(dataclasses.replace(program, argv=[copy, scenario])) as process:
        settle(process)
        return take(process, tmp_path / "core", "kernel")


def test_without_the_debug_file_or_the_executable(tmp_path):
    core = moved("planted", tmp_path)
    order = first(core, "Ahead.Order")
    check_counts(core.answers, core)
    assert heapscope.json("types", core)["warnings"] == []

    why = heapscope.run("why", core, order)
    assert re.search(r"app!class_\d+\.field_\d+", why.stdout) and "+16" in why.stdout
    assert re.search(r"Ahead\.dbg with build id \w{40} is needed.*--sysroot", why.stderr)
    assert "Ahead.Planted.Hold" in heapscope.text("stacks", core)

    sysroot = tmp_path / "files"
    sysroot.mkdir()
    shutil.copy(tmp_path / "app", sysroot)
    shutil.copy(nativeaot.executable("9").with_suffix(".dbg"), sysroot)
    other = heapscope.run("why", core, order, "--sysroot", sysroot)
    assert "from another build" in other.stderr and "Planted.Orders" not in other.stdout
    shutil.copy(nativeaot.executable().with_suffix(".dbg"), sysroot)
    supplied = heapscope.json("report", core, "--sysroot", sysroot)
    assert "Planted.Orders holds 3,000" in supplied["verdict"]
    assert not any(".dbg" in warning for warning in supplied["warnings"])

    (tmp_path / "app").unlink()
    bare = heapscope.json("types", core)
    assert f"{tmp_path}/app with build id" in " ".join(bare["warnings"])
    assert any(re.fullmatch(r"app!type_\w+", row["name"]) and row["count"] == core.answers["orders"]
               for row in bare["types"])


def test_deadlock_without_the_debug_file_is_not_cleared(tmp_path):
    report = heapscope.json("report", moved("hang", tmp_path), status=PARTIAL)
    assert "may be a deadlock" in " ".join(report["warnings"])


def test_unknown_version_is_refused_by_name(tmp_path):
    data = bytearray(planted().path.read_bytes())
    struct.pack_into("<H", data, nativeaot.module_header(bytes(data)) + 4, 99)
    (tmp_path / "core").write_bytes(data)

    refusal = heapscope.run("types", tmp_path / "core", status=NO_ANSWER).stderr
    assert "NativeAOT" in refusal and "99.0" in refusal
    assert "Ahead" in heapscope.text("stacks", tmp_path / "core", status=(COMPLETE, PARTIAL))


@pytest.mark.soak
@on_versions
@pytest.mark.parametrize("env", [dotnet.WORKSTATION, dotnet.SERVER], ids=["workstation", "server"])
def test_collection_in_progress(form, env, tmp_path):
    """An answer is exact, or else says that it is partial."""
    program = nativeaot.scenario("collecting", form=form, env=env)
    moving = 0
    with start(Program(program.argv, program.env)) as process:
        for core in thrashing.dumps_of(process, 8, tmp_path / "core"):
            types = heapscope.json("types", core, "--live", status=(COMPLETE, PARTIAL))
            moving += thrashing.is_moving(core)
            if types["complete"]:
                assert heapscope.by_name(types["types"])["Ahead.Node"][0] == core.answers["nodes"]
    assert moving


COMPILED = {"address-check", "bounded-cache", "cache-no-limit", "channel-backlog", "dataflow-stall",
            "deadlock", "dispatch-board", "feature-flags", "in-flight", "label-printer",
            "leaderboard", "linked-tokens", "lookup-table", "manual-links", "marshal-leak",
            "options-onchange", "price-revisions", "print-farm", "receipt-numbers",
            "region-settings", "rpc-gateway", "search-box", "semaphore-lost", "shared-roots",
            "sms-outlet", "starvation", "tax-rates", "thread-leak", "thumbnails", "usage-meter",
            "video-frames", "warehouse"}
# Not "shared-roots", whose confidence on CoreCLR comes from its IL.
SAME_VERDICT = {"cache-no-limit", "channel-backlog", "dataflow-stall", "deadlock", "dispatch-board",
                "linked-tokens", "options-onchange", "price-revisions", "rpc-gateway", "search-box"}


@pytest.mark.soak
@pytest.mark.parametrize("incident", [pytest.param(each, id=each.scenario) for each in incidents.ALL
                                      if each.runtime == "dotnet" and each.scenario in COMPILED])
def test_incident(incident):
    score = incidents.score(incident, incidents.dump(incident, incidents.AHEAD_OF_TIME))
    assert not score.faults, f"{score.verdict}\nExpected: {incident.truth}"
    if incident.scenario in SAME_VERDICT:
        assert score.judgement == incidents.score(incident, incidents.dump(incident)).judgement
