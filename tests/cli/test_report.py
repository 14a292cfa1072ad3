"""The report as a whole: its sums, its options, and what it must not give away."""

import base64
import os

import pytest

from support import dotnet, dump, elfcore, heapscope
from support.reports import run_next_commands

MARKER, NUMBER = "zq8marker", 7_391_846_502_917


@pytest.fixture(scope="module")
def secrets():
    return dump(dotnet.program(dotnet.assembly("Leaks"), "secrets", MARKER, NUMBER,
                               env={"TOKEN": f"{MARKER}-environment"}))


def test_the_memory_adds_up(secrets):
    report = heapscope.json("report", secrets)
    memory = report["memory"]
    assert memory["total"] == sum(memory[part] for part in ("live", "garbage", "free", "other"))
    assert memory["other"] == sum(report["outside_heap"].values())
    assert all(report["outside_heap"].values())
    assert memory["live"] == heapscope.json("types", secrets, "--live")["bytes"]
    assert memory["garbage"] == heapscope.json("types", secrets, "--dead")["bytes"]


@pytest.mark.parametrize("form", ["txt", "json", "html"])
def test_a_report_holds_no_contents_unless_asked(secrets, form, tmp_path):
    # The cached dump is named after the program's arguments.
    os.symlink(secrets, tmp_path / "core")

    def report(*options):
        done = heapscope.run("report", "core", "-o", f"report.{form}", *options, cwd=tmp_path)
        return (tmp_path / f"report.{form}").read_text() + done.stdout + done.stderr

    shared = report()
    assert secrets.answers["root"] in shared
    for secret in (MARKER, MARKER.encode().hex(), base64.b64encode(MARKER.encode()).decode(),
                   str(NUMBER), f"{NUMBER:,}", f"{NUMBER:x}"):
        assert secret not in shared
    assert f"{MARKER}-exception" in report("--values")


def test_owners_and_growth_hold_no_contents(secrets, tmp_path):
    os.symlink(secrets, tmp_path / "core")
    empty = tmp_path / "empty.json"
    empty.write_text('{"format_version": 1, "complete": true, "census": []}')
    for command in (["owners", "core"], ["report", "core", "--since", empty],
                    ["diff", empty, "core"]):
        shown = heapscope.text(*command, cwd=tmp_path) + \
            heapscope.text(*command, "--json", cwd=tmp_path)
        assert secrets.answers["root"] in shown
        assert MARKER not in shown and str(NUMBER) not in shown


def test_duplicates_are_named_by_their_owners(secrets):
    owners = [row["owner"] for row in heapscope.json("report", secrets)["strings"]["duplicates"]]
    assert set(owners[:2]) == {"Leaks.Account.password", "System.Exception._message"}


def test_min_suspect_and_fail_over(secrets):
    (suspect,) = heapscope.json("report", secrets)["suspects"]
    size = suspect["retained"]
    assert heapscope.json("report", secrets, "--min-suspect", size)["suspects"]
    assert not heapscope.json("report", secrets, "--min-suspect", 2 * size)["suspects"]
    heapscope.json("report", secrets, "--fail-over", size)
    over = heapscope.json("report", secrets, "--fail-over", size - 1, status=heapscope.OVER_LIMIT)
    assert over["suspects"] == [suspect | {"native": 0}]


def test_a_limit_below_the_default_size_of_a_suspect_still_counts():
    taken = dump(dotnet.web("bounded", 3000))
    over = heapscope.json("report", taken, "--fail-over", "1M", status=heapscope.OVER_LIMIT)
    assert over["suspects"][0]["root"] == taken.answers["bounded"]


@pytest.mark.parametrize("name", ["a dump.core", "it's $(here); \"now\".core", "-dump"])
def test_suggested_commands_run_whatever_the_dump_is_called(secrets, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(secrets, name)
    report = heapscope.json("report", f"./{name}")
    assert "Leaks.Account" in run_next_commands(report)[0]
    assert report["suspects"][0]["next"] in heapscope.text("report", f"./{name}")


def test_a_damaged_heap_has_no_garbage_and_no_clean_bill(secrets, tmp_path):
    path = heapscope.json("report", secrets)["suspects"][0]["path"]
    core = secrets.copy(tmp_path / "core")
    elfcore.poke(core, int(path[0]["address"], 16), 0x1230)
    report = heapscope.json("report", core, status=heapscope.PARTIAL)
    memory = report["memory"]
    assert memory["garbage"] is None
    assert memory["total"] == sum(memory[part] for part in ("live", "unknown", "free", "other"))
    assert report["suspects"] == []
    assert {item["shape"] for item in report["not_leaks"]} <= {"free-space"}
    assert report["verdict"].startswith("No verdict: part of the heap could not be read")


def test_the_answer_is_the_same_with_any_number_of_threads(secrets):
    assert heapscope.json("report", secrets, "--jobs", 1) == \
        heapscope.json("report", secrets, "--jobs", 5)
