"""diff warns of different programs, and snapshot replaces only a snapshot of the same one."""

import dataclasses
import gzip
import json
import os
import shutil
import zipfile

import pytest

from support import Program, dotnet, dump, heapscope, java, live, make, settle, start, tenure
from support.heapscope import USAGE


def snapshot(process, path, *options, **more):
    return heapscope.run("snapshot", "-p", process.pid, "-o", path, *options, **more)


def save(program, path):
    with start(program) as process:
        if path.suffix == ".json":
            heapscope.run("report", "-p", process.pid, "-o", path)
        else:
            snapshot(process, path)
    return path


def diff_warnings(*paths):
    return [text for text in heapscope.json("diff", *paths)["warnings"] if "programs" in text]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def java_archive(path):
    """The corpus as `java -jar PATH`."""
    with zipfile.ZipFile(make("build/java/corpus.jar")) as old, zipfile.ZipFile(path, "w") as new:
        new.writestr("META-INF/MANIFEST.MF", "Main-Class: corpus.Main\n")
        for name in old.namelist():
            if name.endswith(".class"):
                new.writestr(name, old.read(name))
    program = java.scenario("collect")
    return dataclasses.replace(
        program, argv=[*program.argv[:program.argv.index("-cp")], "-jar", path, "collect"])


def two_builds_and_another(runtime, folder):
    (folder / "next release").mkdir()
    if runtime == "java":
        return ["shop", "billing", *(java_archive(folder / name) for name in (
            "shop-v1.0.jar", "next release/shop-42.jar", "billing-1.0.jar"))]
    if runtime == "dotnet":
        idle = dotnet.assembly("Idle")
        copy = shutil.copytree(idle.parent, folder / "next release/app") / idle.name
        return ["Idle", "Corpus", dotnet.program(idle), dotnet.program(copy, "more.dll"),
                dotnet.scenario("fields")]
    rebuilt = shutil.copy(tenure.program("growing", variant="gcc-O0").argv[0],
                          folder / "next release")
    return ["growing", "shop", tenure.program("growing"), Program([rebuilt]),
            tenure.program("shop")]


@pytest.mark.parametrize("runtime", ["tenure", "dotnet", "java"])
def test_builds_are_the_same_program_and_others_are_not(runtime, scratch):
    name, other_name, first, second, other = two_builds_and_another(runtime, scratch)
    core, report = scratch / "core", save(first, scratch / "first.json")
    save(first, core)
    with start(second) as process:
        snapshot(process, core)
    assert heapscope.json("info", core)["pid"] == process.pid
    assert diff_warnings(report, core) == []

    with start(other) as process:
        errors = snapshot(process, core, status=USAGE).stderr
        assert f"a snapshot of {name}, not of {other_name};" in errors
        assert heapscope.json("info", core)["pid"] != process.pid
        snapshot(process, core, "--force")
    [warning] = diff_warnings(report, core)
    assert f"is from {name}, but '{core}' is from {other_name};" in warning


def test_every_kind_of_dump_names_its_program(one_basics):
    beside = dump(java.scenario("basics"), "hprof")
    for core, name in [(one_basics, "Corpus"), (beside, "corpus.Main"),
                       (java.hprof(beside), "corpus.Main"),
                       (dump(tenure.program("shop"), "kernel"), "shop")]:
        assert heapscope.json("report", core)["program_name"] == name


def test_a_report_of_the_first_version_is_judged_by_its_types(scratch):
    shop = dump(tenure.program("shop"))
    report = heapscope.json("report", shop)
    del report["program_name"]
    (scratch / "old").write_text(json.dumps(report))
    assert diff_warnings(scratch / "old", shop) == []
    [warning] = diff_warnings(scratch / "old", dump(tenure.program("growing")))
    assert "may be of different programs" in warning


@pytest.mark.parametrize("name", ["core.zst", "core.gz"])
def test_a_compressed_snapshot_is_recognised(name, scratch):
    save(live.subject("fill=40"), scratch / name)
    save(live.subject(), scratch / name)
    with start(tenure.program("shop")) as process:
        assert "of subject, not of shop" in snapshot(process, scratch / name, status=USAGE).stderr


@pytest.fixture(scope="module")
def valuables(module_scratch):
    core = dump(live.subject()).copy(module_scratch / "core")
    (module_scratch / "packed").write_bytes(gzip.compress(core.read_bytes(), 1))
    (module_scratch / "hprof").write_bytes(b"JAVA PROFILE 1.0.2\0\0\0\0\x08" + bytes(8))
    (module_scratch / "minidump").write_bytes(b"MDMP" + bytes(64))
    (module_scratch / "notes").write_text("what we tried\n")
    (module_scratch / "report").write_text("{}\n")
    (module_scratch / "link").symlink_to("core")
    return module_scratch


@pytest.mark.parametrize("name", ["core", "packed", "hprof", "minidump", "notes", "report", "link"])
def test_no_other_file_is_replaced_and_the_process_is_not_stopped(name, valuables):
    before = contents(valuables)
    with start(live.subject()) as process:
        settle(process)
        switches = live.thread_fields(process.pid, "voluntary_ctxt_switches")
        assert "--force" in snapshot(process, valuables / name, status=USAGE).stderr
        assert live.thread_fields(process.pid, "voluntary_ctxt_switches") == switches
        if name not in ("notes", "report"):
            heapscope.run("info", "-p", process.pid, "-o", valuables / name, status=USAGE)
    assert contents(valuables) == before


def test_an_empty_file_and_a_link_to_a_snapshot_are_written(scratch):
    (scratch / "core").touch()
    (scratch / "latest").symlink_to("core")
    save(live.subject(), scratch / "core")
    with start(live.subject()) as process:
        snapshot(process, scratch / "latest")
    assert os.readlink(scratch / "latest") == "core"
    assert heapscope.json("info", scratch / "core")["pid"] == process.pid


def test_the_shell_keeps_to_the_same_rule(scratch):
    save(tenure.program("growing"), scratch / "other")
    with start(tenure.program("shop")) as process:
        done = heapscope.run("shell", "-p", process.pid, cwd=scratch, status=USAGE,
                             input="snapshot -o own\nsnapshot -o own\nsnapshot -o other\n")
    assert done.stdout.count("On disk") == 2 and "of growing, not of shop" in done.stderr
