"""A JVM that hosts .NET: both heaps are read."""

import dataclasses

import pytest

from support import dotnet, heapscope, java, make, start

HOST, GUEST = "corpus.Host.KEPT", "Owners.Guest.Kept"


@pytest.fixture(scope="module")
def both(module_scratch):
    assembly = dotnet.assembly("Owners")
    program = java.scenario("host", make("build/corpus/live/guest.so"))
    env = program.env | dotnet.NO_DIAGNOSTICS | dotnet.SMALL_HEAP | {
        "GUEST_RESOLVER": str(max(dotnet.root("10").glob("host/fxr/*/libhostfxr.so"))),
        "GUEST_ASSEMBLY": str(assembly),
        "GUEST_CONFIG": str(assembly.with_suffix(".runtimeconfig.json"))}
    with start(dataclasses.replace(program, env=env)) as process:
        heapscope.run("snapshot", "-p", process.pid, "-o", module_scratch / "both")
        return module_scratch / "both", process.answers


def test_report_covers_both_and_begins_with_the_larger(both):
    core, answers = both
    report = heapscope.json("report", core, "--min-suspect", "1M")
    (other,) = report["other_runtimes"]
    assert (report["suspects"][0]["owner"], report["suspects"][0]["count"]) == \
        (HOST, answers["blocks"])
    assert (other["of_runtime"], other["suspects"][0]["owner"]) == ("coreclr", GUEST)
    assert "coreclr" in report["verdict"]
    assert "native-leak" not in [suspect["shape"] for suspect in report["suspects"]]
    assert report["native"]["resident"] == sum(part["bytes"] for part in report["native"]["parts"])


def test_a_name_is_looked_for_in_each_heap(both):
    document = heapscope.json("why", both[0], "Owners.Order")
    assert document["owners"][0]["owner"] == GUEST
    assert any("--runtime hotspot" in warning for warning in document["warnings"])


def test_one_runtime_can_be_chosen(both):
    guest = heapscope.json("types", both[0], "--runtime", "coreclr")
    assert guest["types"] == heapscope.json("types", both[0])["other_runtimes"][0]["types"]
    assert "other_runtimes" not in guest
    refusal = heapscope.run("types", both[0], "--runtime", "tenure", status=heapscope.USAGE)
    assert "it has hotspot and coreclr" in refusal.stderr


def test_a_saved_report_has_both_censuses(both, scratch):
    heapscope.run("report", both[0], "--native", "-o", scratch / "both.json")
    document = heapscope.json("diff", scratch / "both.json", both[0])
    assert document["roots"] == []
    assert document["samples"][0]["bytes"] > heapscope.json("roots", both[0])["live"]
