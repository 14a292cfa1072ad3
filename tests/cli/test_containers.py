"""-p across namespaces and users, and what it says when it may not attach."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import ROOT, Program, Unavailable, heapscope, live, start, tenure, tool
from support.privileges import as_nobody, require


@pytest.fixture
def public():
    """A folder that any user can work in, with heapscope and two programs."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in heapscope.PATH, live.subject().argv[0], tenure.program("shop").argv[0]:
            shutil.copy(program, folder)
        yield Path(folder)


def nobodys(*argv):
    return Program([*as_nobody(), *argv])


def run_as(user, public, *arguments):
    return subprocess.run([*user, public / heapscope.PATH.name, *map(str, arguments)],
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
    with start(nobodys(public / "shop")) as process:
        (public / "shop").unlink()
        done = run_as(as_nobody(), public, "roots", "-p", process.pid, "--json")
    assert done.returncode == 0, done.stderr
    assert static_roots(json.loads(done.stdout)) >= static_roots(process.answers) != set()


def test_a_process_of_another_user_is_refused(public):
    with start(live.subject()) as process:
        done = run_as(as_nobody(), public, "types", "-p", process.pid)
    assert done.returncode == 1
    assert "another user" in done.stderr and "CAP_SYS_PTRACE" in done.stderr


def test_a_process_that_is_not_dumpable_is_refused(public):
    with start(nobodys(public / "subject", "undumpable")) as process:
        done = run_as(as_nobody(), public, "types", "-p", process.pid)
    assert done.returncode == 1
    assert "it is not dumpable, as" in done.stderr and "CAP_SYS_PTRACE" in done.stderr


def test_root_without_the_capability_is_refused():
    drop = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
    require(*drop)
    with start(live.subject()) as process:
        if not int(live.thread_fields(process.pid, "CapPrm")[0], 16) >> 19 & 1:
            raise Unavailable("there is no CAP_SYS_PTRACE to drop")
        done = subprocess.run([*drop, *heapscope.command("types", "-p", process.pid)],
                              env=heapscope.ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 1
    assert "capabilities that heapscope lacks" in done.stderr and "SYS_PTRACE" in done.stderr


def test_a_capability_added_to_a_container_does_nothing_for_a_user(public):
    """Kubernetes puts it in the bounding set, from which only root gets it."""
    with start(live.subject()) as process:
        user = as_nobody("--bounding-set=-all,+sys_ptrace")
        done = run_as(user, public, "info", "-p", process.pid)
    assert done.returncode == 1 and "runAsUser: 0" in done.stderr


def test_root_needs_two_capabilities_for_another_users_process(public):
    def run(capabilities):
        root = require("setpriv", f"--bounding-set=-all,{capabilities}", "--inh-caps=-all")
        return run_as(root, public, "roots", "-p", process.pid, "--json")

    with start(nobodys(public / "shop")) as process:
        refused, done = run("+sys_ptrace"), run("+sys_ptrace,+dac_override")
    assert refused.returncode == 1 and "CAP_DAC_OVERRIDE" in refused.stderr
    assert static_roots(json.loads(done.stdout)) >= static_roots(process.answers) != set()


def test_no_recipe_sends_a_core_to_a_containers_log():
    """What a container's first process writes is logged; what `exec` runs in it is not."""
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md")).replace("\\\n", "")
    recipes = re.findall(r"^(?:docker|kubectl) .* -o - .*", pages, re.M)
    assert len(recipes) >= 2
    assert [line for line in recipes
            if line.split()[1] != "exec" and "--log-driver none" not in line] == []


def test_a_process_under_a_debugger_is_refused():
    with start(live.subject()) as process, \
            subprocess.Popen([tool("gdb"), "-q", "-nx", "-readnever", "-p", str(process.pid)],
                             env={}, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as gdb:
        live.wait_until(lambda: live.thread_fields(process.pid, "TracerPid") == [str(gdb.pid)])
        done = heapscope.run("types", "-p", process.pid, status=1)
    assert f"already traced by process {gdb.pid} (gdb)" in done.stderr
