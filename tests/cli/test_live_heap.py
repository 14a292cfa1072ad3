"""A live copy has all of the heap, in whatever memory that lies, and no secret beside it."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import dotnet, heapscope, java, live, privileges, settle, start, take, tenure
from support.heapscope import PARTIAL
from support.marks import on_runtimes
from support.project import make

SHORT_OF_MEMORY = {"DOTNET_GCHighMemPercent": "1"}


def marked_dont_dump(pid):
    """How many resident bytes are."""
    areas = re.findall(r"^Rss: *(\d+) kB.*?^VmFlags:(.*?)$", Path(f"/proc/{pid}/smaps").read_text(),
                       re.S | re.M)
    return 1024 * sum(int(size) for size, flags in areas if "dd" in flags.split())


def with_secret(program, mib):
    return dataclasses.replace(program, env=program.env | {
        "LD_PRELOAD": str(make("build/corpus/live/secret.so")), "SECRET_MIB": str(mib)})


def has_secret(core, process):
    return live.peek(core, int((process.folder / "secret").read_text()), 1) is not None


def check_visits(answers, *target):
    suspects = heapscope.json("report", *target)["suspects"]
    assert (answers["root"], "Corpus.Pressure.Visit", answers["visits"]) in \
        [(suspect["root"], suspect["type"], suspect["count"]) for suspect in suspects]


@on_runtimes("10")
def test_dotnet_near_its_memory_limit(runtime, scratch):
    with start(dotnet.scenario("pressure", runtime=runtime,
                               env=SHORT_OF_MEMORY | {"DOTNET_GCHeapHardLimit": "0x18000000"})) \
            as process:
        assert marked_dont_dump(process.pid) > 100_000
        check_visits(process.answers, "-p", process.pid)
        heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "core")
        check_visits(process.answers, scratch / "core")
        for kind in "gcore", "kernel":
            take(process, scratch / "core", kind)
            warnings = heapscope.run("report", scratch / "core", status=PARTIAL).stderr
            assert "MADV_DONTDUMP" in warnings and "heapscope snapshot" in warnings


@pytest.mark.parametrize("runtime", ["8", "10"])
@pytest.mark.parametrize("collector", ["WORKSTATION", "SERVER", "SEGMENTS"])
def test_a_dotnet_service_that_fills_marked_memory_while_it_is_read(runtime, collector, scratch):
    program = dotnet.scenario("pressure-service", runtime=runtime,
                              env=SHORT_OF_MEMORY | getattr(dotnet, collector))
    with start(with_secret(program, 1)) as process:
        for _ in range(2):
            heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "core")
            visits = heapscope.histogram(scratch / "core", "--live")["Corpus.Pressure.Visit"][0]
            # The thread may hold a new one that it has yet to store.
            assert visits - process.answers["visits"] in (0, 1)
            assert not has_secret(scratch / "core", process)


@pytest.mark.parametrize("runtime", ["tenure", "dotnet", "java"])
def test_marked_memory_outside_the_heap_is_never_read(runtime):
    program = {"tenure": lambda: tenure.program("shop"),
               "dotnet": lambda: dotnet.scenario("fields"),
               "java": lambda: java.scenario("shop", 20000)}[runtime]()
    secret_mib = 400
    # A child starts with the peak of its parent, so a small process must be the parent.
    peak_of = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
               "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
    with start(with_secret(program, secret_mib)) as process:
        command = heapscope.command("types", "-p", process.pid, "--max-memory", "2G")
        *answer, peak_kib = subprocess.check_output([sys.executable, "-c", peak_of, *command],
                                                    env=heapscope.ENVIRONMENT).splitlines()

    assert answer and int(peak_kib) < secret_mib * 1024


def test_a_snapshot_of_an_unreadable_heap_says_so_and_has_no_secret(scratch):
    core = scratch / "core"
    program = java.scenario("shop", 20000, flags="-XX:-UseG1GC -XX:+UseZGC")
    with start(with_secret(program, 1)) as process:
        done = heapscope.run("snapshot", "-p", process.pid, "-o", core, status=(0, PARTIAL))
        assert not has_secret(core, process)

    assert done.returncode == PARTIAL
    assert "was saved" in done.stderr and "GC.heap_dump" in done.stderr
    assert heapscope.json("stacks", core, status=(0, PARTIAL))["threads"]


@pytest.mark.parametrize("way", ["dontdump", "beside-secret", "guarded", "shared-file",
                                 "deleted-file", "large-file"])
def test_a_heap_in_memory_that_dumps_leave_out(way, scratch):
    core, alone = scratch / "core", ["--sysroot", scratch]
    with start(tenure.program("hidden", way)) as process:
        attached = heapscope.histogram("-p", process.pid, "--live")
        heapscope.run("snapshot", "-p", process.pid, "-o", core)

    assert attached["Hidden.Item"][0] == process.answers["items"]
    assert heapscope.histogram(core, "--live", *alone) == attached
    assert live.peek(core, process.answers["secret"], 1) is None


def test_a_snapshot_that_lacks_part_of_the_heap_says_so(scratch):
    with start(tenure.program("hidden", "unmapped")) as process:
        document = heapscope.json("snapshot", "-p", process.pid, "-o", scratch / "core",
                                  status=PARTIAL)
        attached = heapscope.run("types", "-p", process.pid, status=PARTIAL).stderr

    assert f"lacks {process.answers['hidden'] / 1024} KiB of the heap" in document["warnings"][-1]
    assert "not readable in the process" in attached
    assert heapscope.json("stacks", scratch / "core", status=(0, PARTIAL))["threads"]


@pytest.mark.parametrize("folder", ["disk", "tmpfs"])
def test_a_jvm_whose_heap_is_a_file(folder, scratch):
    """Without CAP_SYS_ADMIN that file, which the JVM has deleted and closed, cannot be opened."""
    limited = privileges.require("setpriv", "--bounding-set=-sys_admin,-checkpoint_restore")
    where = scratch if folder == "disk" else "/dev/shm"
    with start(java.scenario("shop", 20000, flags=f"-XX:AllocateHeapAt={where}")) as process:
        settle(process)
        live.page_out(process.pid, f"{where}/")
        heapscope.run("snapshot", "-p", process.pid, "-o", scratch / "core", under=limited)

    assert heapscope.histogram(scratch / "core", "--live")["corpus.Shop$Order"][0] == \
        process.answers["orders"]
