"""Each kind of dump, with the runtime's files at hand, elsewhere, or gone."""

import dataclasses
import shutil

import pytest

from support import dotnet, dump, heapscope, start, take
from support.heapscope import PARTIAL
from support.marks import on_runtimes


def from_copies(program, folder):
    """The same program, run from its own copy of the runtime and of its assemblies."""
    host, dll, *arguments = program.argv
    shutil.copytree(host.parent, folder / "dotnet")
    shutil.copytree(dll.parent, folder / "app")
    return dataclasses.replace(
        program, argv=[folder / "dotnet/dotnet", folder / "app" / dll.name, *arguments])


def check_basics(core, *options):
    live = heapscope.histogram(core, "--live", *options)
    planted = heapscope.by_name(core.answers["names"])
    roots = heapscope.json("roots", core, *options)["roots"]
    retained = {(row["name"], row["retained"]) for row in roots}

    assert {name: live.get(name) for name in planted} == planted
    for root in (core.answers["roots"]["cache"], *core.answers["roots"]["thread_statics"]):
        assert (root["name"], root["retained"]) in retained


@on_runtimes("8", "10")
def test_report_names_the_leak_of_a_web_app_whose_files_are_gone(runtime, scratch):
    with start(from_copies(dotnet.web("leak", 2000, "bounded", 300, runtime=runtime),
                           scratch / "server")) as process:
        core = take(process, scratch / "web.core")
    shutil.rmtree(scratch / "server")
    suspect = heapscope.json("report", core)["suspects"][0]

    assert core.answers["leak"] in str(suspect["root"])
    assert (suspect["type"], suspect["count"]) == (core.answers["type"], core.answers["count"])
    assert core.answers["leak"] in heapscope.text(core)


@on_runtimes("8", "10")
@pytest.mark.parametrize("kind", ["full", "gcore", "kernel"])
def test_each_kind_of_dump_gives_the_planted_answers(kind, runtime):
    check_basics(dump(dotnet.scenario("basics", runtime=runtime, env=dotnet.SMALL_HEAP), kind))


def test_the_kinds_agree_on_one_idle_process(scratch):
    with start(dotnet.scenario("basics", env=dotnet.SMALL_HEAP)) as process:
        first, *others = (heapscope.histogram(take(process, scratch / kind, kind))
                          for kind in ("heap", "full", "gcore", "kernel"))

    assert others == [first] * len(others)


@pytest.fixture(scope="module")
def orphan(module_scratch):
    """A kernel core, which holds no metadata, whose files have moved under "sysroot" beside it."""
    home = module_scratch / "server"
    with start(from_copies(dotnet.scenario("basics"), home)) as process:
        core = take(process, module_scratch / "core", "kernel")
    moved = module_scratch / "sysroot" / home.relative_to("/")
    moved.parent.mkdir(parents=True)
    home.rename(moved)
    return core


def test_sysroot_supplies_what_a_kernel_core_lacks(orphan):
    check_basics(orphan, "--sysroot", orphan.path.with_name("sysroot"))


def test_without_its_files_a_kernel_core_has_sizes_and_says_what_it_lacks(orphan):
    named = heapscope.json("types", orphan, "--sysroot", orphan.path.with_name("sysroot"))
    bare = heapscope.json("types", orphan, status=(0, PARTIAL))

    assert (bare["objects"], bare["bytes"]) == (named["objects"], named["bytes"])
    assert "Corpus.Session" not in heapscope.by_name(bare["types"])
    assert "--sysroot" in " ".join(bare["warnings"])


def test_another_build_of_an_assembly_is_not_believed(orphan, scratch):
    sysroot = orphan.path.with_name("sysroot")
    shutil.copytree(sysroot, scratch / "sysroot")
    (dll,) = (scratch / "sysroot").rglob("Corpus.dll")
    shutil.copy(dotnet.assembly("Web"), dll)
    document = heapscope.json("types", orphan, "--sysroot", scratch / "sysroot",
                              status=(0, PARTIAL))
    names = heapscope.by_name(document["types"])

    assert "System.String" in names
    assert [name for name in names if name.startswith(("Web.", "Corpus.Session"))] == []
    assert "Corpus.dll" in " ".join(document["warnings"])
