"""Limits on memory, processors and threads: real cgroups, and stand-in files for both versions."""

import contextlib
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from support import Program, dotnet, dump, heapscope, java, live, privileges, start, tenure
from support.heapscope import NO_ANSWER

pytestmark = pytest.mark.slow

MIB = 1 << 20
# As on a large machine.
MANY_PROCESSORS = {"OMP_NUM_THREADS": "64"}


@pytest.fixture(scope="module")
def many():
    return dump(tenure.program("many", 2_000_000))


def no_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))


def stand_ins(line, files, scratch):
    """A prefix after which /proc/self/cgroup is `line`, and /sys/fs/cgroup holds only `files`."""
    (scratch / "line").write_text(f"{line}\n")
    for name, content in files.items():
        (scratch / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "groups" / name).write_text(f"{content}\n")
    return privileges.with_mounts(f"mount --bind {scratch}/groups /sys/fs/cgroup; "
                                  f"mount --bind {scratch}/line /proc/$$/cgroup")


@contextlib.contextmanager
def shell(*arguments, under=(), env=None):
    """The id of a heapscope that has analysed its target, and waits for the next command."""
    with subprocess.Popen([*under, *heapscope.command("shell", *arguments)], text=True,
                          env=heapscope.ENVIRONMENT | (env or {}), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        child.stdin.write("top --limit 1\n")
        child.stdin.flush()
        assert child.stdout.readline()
        yield child.pid
        child.communicate()
    assert child.returncode == 0


def threads_used(core, under, *options):
    with shell(core, *options, under=under, env=MANY_PROCESSORS) as pid:
        return len(os.listdir(f"/proc/{pid}/task"))


@pytest.mark.parametrize("line, name", [
    ("0::/pod/app", "pod/app/memory.max"), ("0::/pod/app", "pod/memory.high"),
    ("0::/", "memory.high"), ("4:memory:/hidden/app", "memory/memory.limit_in_bytes")])
def test_each_kind_of_memory_limit_is_kept_to(line, name, many, scratch):
    under = stand_ins(line, {name: 64 * MIB}, scratch)

    assert heapscope.text("report", many, under=under) == heapscope.text("report", many)
    assert "does not fit in memory" in \
        heapscope.run("report", many, under=under, preexec_fn=no_disk, status=NO_ANSWER).stderr


def java_shop():
    return dump(java.scenario("shop", 20000), "hprof")


@pytest.mark.parametrize("make", [lambda: dump(dotnet.web("leak", 2000)), java_shop,
                                  lambda: java.hprof(java_shop())], ids=["dotnet", "java", "hprof"])
def test_a_heap_larger_than_memory_gets_the_same_answers(make, scratch):
    core, under = make(), stand_ins("0::/", {"memory.max": MIB}, scratch)
    assert heapscope.json("types", core)["bytes"] > MIB

    for command in (["report", "--values"], ["types", "--live"], ["types", "--retained"], ["top"],
                    ["strings"], ["strings", "--live"], ["why", "String"], ["generations"]):
        arguments = (command[0], core, *command[1:], "--limit", 200)
        assert heapscope.json(*arguments, under=under) == heapscope.json(*arguments), command


@pytest.mark.parametrize("line, files, threads", [
    ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/cpu.max": "max 100000"}, 3),
    ("0::/", {"cpu.max": "5000 10000"}, 1),
    ("0::/", {"cpu.max": "max 100000"}, 64),
    ("3:cpu,cpuacct:/app", {"cpu/cpu.cfs_quota_us": 100000, "cpu/cpu.cfs_period_us": 50000}, 2),
])
def test_each_kind_of_cpu_quota_is_kept_to(line, files, threads, scratch):
    assert threads_used(dump(tenure.program("shop")), stand_ins(line, files, scratch)) == threads


def test_a_real_cpu_quota_is_kept_to_unless_jobs_are_given(many):
    with privileges.cgroup("cpu") as group:
        group.set("cpu.cfs_quota_us", "cpu.max", 100_000)

        assert threads_used(many, group.join) == 1
        assert threads_used(many, group.join, "-j", 3) == 3


@pytest.mark.plain
@pytest.mark.parametrize("limit, threads", [(1, 1), (2, 1), (9, 5)])
def test_a_limit_on_threads_leaves_some_to_the_service(limit, threads, many):
    with privileges.cgroup("pids") as group:
        group.set("pids.max", "pids.max", limit)

        assert threads_used(many, group.join) == threads


@pytest.mark.plain
def test_a_limit_on_address_space_gives_the_answer_or_names_the_limit(many):
    expected, outcomes = heapscope.text("report", many), []
    for mib in range(100, 1000, 30):
        done = heapscope.run("report", many, under=["prlimit", f"--as={mib * MIB}"],
                             env=MANY_PROCESSORS, status=(0, NO_ANSWER))
        outcomes.append(done.returncode)
        if done.returncode:
            assert re.fullmatch(r"heapscope: .*'ulimit -v'.*\n", done.stderr)
        else:
            assert done.stdout == expected

    assert outcomes[0] == NO_ANSWER and outcomes[-15:] == [0] * 15


def check_filled(core, process):
    process.ask("")
    for offset in range(0, 256 * MIB, 16 * MIB):
        assert live.peek(core, process.answers["filled"] + offset, 64) == b"x" * 64


def snapshot(process, path, under):
    heapscope.run("snapshot", "-p", process.pid, "-o", path, "--max-pause", 1000 * live.PATIENCE,
                  under=under)


@pytest.mark.plain
@pytest.mark.parametrize("where", ["host", "same-container", "sidecar", "sidecar-with-limit"])
def test_a_copy_that_would_not_fit_goes_to_disk(where, scratch):
    """The limit is the container's, or else that of the pod, which no container can see."""
    with privileges.cgroup("memory") as pod:
        pod.set("memory.limit_in_bytes", "memory.max", 400 * MIB)
        app = ours = pod
        if where.startswith("sidecar"):
            app, ours = pod.child("app"), pod.child("sidecar")
        if where == "sidecar-with-limit":
            ours.set("memory.limit_in_bytes", "memory.max", 2000 * MIB)
        with start(Program([*app.join, *live.subject("fill=256").argv])) as process:
            snapshot(process, scratch / "core", ours.join if where == "host" else
                     ours.as_container())
            check_filled(scratch / "core", process)


def scratch_bytes(pid):
    return sum(fd.stat().st_size for fd in Path(f"/proc/{pid}/fd").iterdir()
               if re.search(r"/#\d+ \(deleted\)$|/\.heapscope-", os.readlink(fd)))


@pytest.mark.plain
@pytest.mark.parametrize("where, options, on_disk", [
    ("sidecar", [], True), ("sidecar", ["--max-memory", "1G"], False), ("app", [], False)])
def test_memory_is_used_only_where_it_is_known_to_be_free(where, options, on_disk):
    with privileges.cgroup("memory") as pod:
        groups = {name: pod.child(name) for name in ("app", "sidecar")}
        groups["app"].set("memory.limit_in_bytes", "memory.max", 2000 * MIB)
        with start(Program([*groups["app"].join, *tenure.program("many", 2_000_000).argv])) \
                as process, shell("-p", process.pid, "--max-pause", 1000 * live.PATIENCE, *options,
                                  under=groups[where].as_container()) as pid:
            assert (scratch_bytes(pid) > 0) == on_disk
            # The analysis goes where the copy does.
            assert (live.memory(pid)["Anonymous"] < 16 * 1024) == on_disk


@pytest.mark.parametrize("files, on_disk", [
    ({"cgroup.controllers": "memory"}, False),
    ({"cgroup.controllers": "memory", "cgroup.type": "domain", "memory.max": "max"}, True),
    ({"nothing": ""}, True)], ids=["host", "container", "unmounted"])
def test_a_container_is_told_from_the_host_under_version_2(files, on_disk, scratch):
    with start(tenure.program("shop")) as process:
        done = heapscope.run("types", "-p", process.pid, under=stand_ins("0::/", files, scratch),
                             preexec_fn=no_disk, status=NO_ANSWER if on_disk else 0)

    assert ("--max-memory" in done.stderr and "TMPDIR" in done.stderr) == on_disk
