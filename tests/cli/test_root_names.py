"""Roots of C programs, named from DWARF."""

import shutil

import pytest

from support import Program, dump, heapscope, start, take, tenure, tool
from support.project import output


def roots(core):
    return {(root["kind"], root["name"]): root["retained"]
            for root in heapscope.json("roots", core)["roots"]}


def assert_planted(core):
    planted = {(root["kind"], root["name"]): root["retained"] for root in core.answers["roots"]}
    found = roots(core)
    assert {key: found.get(key) for key in planted} == planted


@pytest.mark.parametrize("variant", tenure.COMPILED + tenure.LINKED)
def test_every_kind_of_variable(variant):
    assert_planted(dump(tenure.program("names", variant=variant)))


def test_while_the_collector_has_stopped_the_threads():
    def audit(process):
        process.ask("audit")

    assert_planted(dump(tenure.program("names", variant="gcc-O2"), prepare=audit))


def test_a_stripped_program_keeps_its_roots_and_a_debug_file_names_them(tmp_path):
    path, debug = tmp_path / "names", tmp_path / "elsewhere.debug"
    shutil.copy(tenure.program("names").argv[0], path)
    output(tool("objcopy"), "--only-keep-debug", path, debug)
    output(tool("objcopy"), "--strip-all", path)
    with start(Program([path])) as process:
        core = take(process, tmp_path / "core")
    live = heapscope.histogram(core, "--live")
    assert any(name.startswith("names+0x") for _, name in roots(core))
    debug.rename(tmp_path / "names.debug")
    assert_planted(core)
    assert heapscope.histogram(core, "--live") == live


def test_symbols_name_globals_without_dwarf(tmp_path):
    path = tmp_path / "names"
    output(tool("objcopy"), "--strip-debug", tenure.program("names").argv[0], path)
    with start(Program([path])) as process:
        found = roots(take(process, tmp_path / "core"))
    assert {("static", "registry"), ("thread-static", "per_thread"),
            ("stack", "stack of in_memory (conservative)")} <= found.keys()
