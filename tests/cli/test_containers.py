"""-p across namespaces, users and memory limits, and what it says when it may not attach."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import Program, heapscope, live, start, tenure, tool

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def require(*command):
    """Even root lacks these rights in many containers, so their absence is no fault."""
    done = subprocess.run([tool(command[0]), *command[1:], "true"], capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"not privileged enough: {done.stderr.strip()}")


@pytest.fixture
def public():
    """A folder that any user can work in, with heapscope and two programs."""
    require(*NOBODY)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in heapscope.PATH, live.subject().argv[0], tenure.program("shop").argv[0]:
            shutil.copy(program, folder)
        yield Path(folder)


def as_nobody(*argv):
    return Program([tool(NOBODY[0]), *NOBODY[1:], *argv])


def run_as_nobody(public, *arguments):
    return subprocess.run([*map(str, as_nobody(public / heapscope.PATH.name, *arguments).argv)],
                          env=heapscope.ENVIRONMENT, capture_output=True, text=True)


def static_roots(document):
    return {root["name"] for root in document["roots"] if root["kind"] == "static"}


@pytest.mark.parametrize("then", ["true", "rm /mnt/shop", "rm /mnt/shop; cp /bin/sh /mnt/shop"],
                         ids=["hidden", "deleted", "replaced"])
def test_a_process_in_other_namespaces(then):
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount", "--mount-proc"]
    require(*unshare)
    script = 'exec 3<"$0"; mount -t tmpfs none /mnt && cat <&3 >/mnt/shop && ' \
             'chmod +x /mnt/shop && exec /mnt/shop'
    shop = tenure.program("shop").argv[0]
    with start(Program([tool("unshare"), *unshare[1:], "sh", "-c", script, shop],
                       {"PATH": os.defpath})) as outer:
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        subprocess.run(["sh", "-ec", then.replace("/mnt", f"/proc/{pid}/root/mnt")], check=True)
        roots = heapscope.json("roots", "-p", pid)
        assert heapscope.json("info", "-p", pid)["pid"] == 1
        assert min(t["tid"] for t in heapscope.json("stacks", "-p", pid)["threads"]) == 1
    assert roots["warnings"] == []
    assert static_roots(roots) >= static_roots(outer.answers) != set()


def test_a_user_reads_their_own_deleted_program(public):
    if Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        pytest.skip("Yama may forbid it")
    with start(as_nobody(public / "shop")) as process:
        (public / "shop").unlink()
        done = run_as_nobody(public, "roots", "-p", process.pid, "--json")
    assert done.returncode == 0, done.stderr
    assert static_roots(json.loads(done.stdout)) >= static_roots(process.answers) != set()


def test_a_process_of_another_user_is_refused(public):
    with start(live.subject()) as process:
        done = run_as_nobody(public, "types", "-p", process.pid)
    assert done.returncode == 1
    assert "another user" in done.stderr and "CAP_SYS_PTRACE" in done.stderr


def test_a_process_that_is_not_dumpable_is_refused(public):
    with start(as_nobody(public / "subject", "undumpable")) as process:
        done = run_as_nobody(public, "types", "-p", process.pid)
    assert done.returncode == 1
    assert "it is not dumpable, as" in done.stderr and "CAP_SYS_PTRACE" in done.stderr


def test_root_without_the_capability_is_refused():
    drop = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
    require(*drop)
    with start(live.subject()) as process:
        if not int(live.thread_fields(process.pid, "CapPrm")[0], 16) >> 19 & 1:
            pytest.skip("there is no CAP_SYS_PTRACE to drop")
        done = subprocess.run([*drop, *heapscope.command("types", "-p", process.pid)],
                              env=heapscope.ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "capabilities that heapscope lacks" in done.stderr and "SYS_PTRACE" in done.stderr


def test_a_process_under_a_debugger_is_refused():
    with start(live.subject()) as process, \
            subprocess.Popen([tool("gdb"), "-q", "-nx", "-readnever", "-p", str(process.pid)],
                             env={}, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as gdb:
        live.wait_until(lambda: live.thread_fields(process.pid, "TracerPid") == [str(gdb.pid)])
        done = heapscope.run("types", "-p", process.pid, status=1)
    assert f"already traced by process {gdb.pid} (gdb)" in done.stderr


@contextlib.contextmanager
def memory_cgroup(limit):
    """A group below our own; yields the file that a process joins it through."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    parent, name = (f"memory{groups['memory']}", "memory.limit_in_bytes") if "memory" in groups \
        else (f".{groups.get('', '/')}", "memory.max")
    group = Path("/sys/fs/cgroup", parent, f"heapscope-test-{os.getpid()}")
    try:
        try:
            group.mkdir()
            (group / name).write_text(str(limit))
        except OSError as error:
            pytest.skip(f"cannot make a memory cgroup: {error}")
        yield group / "cgroup.procs"
    finally:
        if group.exists():
            live.wait_until(lambda: not (group / "cgroup.procs").read_text())
            group.rmdir()


def test_a_copy_that_would_not_fit_the_cgroup_goes_to_disk(scratch):
    with memory_cgroup(400 << 20) as procs:
        join = ["/bin/sh", "-c", 'echo $$ >"$0" && exec "$@"', str(procs)]
        with start(Program([*join, *live.subject("fill=256").argv])) as process:
            done = subprocess.run(
                [*join, *heapscope.command("snapshot", "-p", process.pid, "-o", scratch / "core",
                                           "--max-pause", 1000 * live.PATIENCE)],
                env=heapscope.ENVIRONMENT, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            process.ask("")
    for offset in range(0, 256 << 20, 16 << 20):
        assert live.peek(scratch / "core", process.answers["filled"] + offset, 64) == b"x" * 64
