"""Native programs on arm64, and the arm64 build. .NET and Java have files of their own."""

import json
import re
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest

from support import (BUILD, Program, arm64, dotnet, dump, elfcore, heapscope, incidents, java,
                     make, native, settle, start, take)
from support.arm64 import PLAIN, SIGNING
from support.heapscope import PARTIAL
from support.project import output, toolchain
from support.reports import by_owner
from test_allocators import check_glibc
from test_chunks import near
from test_crashes import FAULTS, assert_fault
from test_ledger import PLANTED, parts
from test_stacks import assert_planted

pytestmark = pytest.mark.slow

AT_PAGESZ = 6
NT_ARM_TLS, NT_ARM_PAC_MASK = 0x401, 0x406


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


on_both_kernels = pytest.mark.parametrize("machine", [PLAIN, SIGNING],
                                          ids=lambda machine: machine.pages)


def core_of(name, *arguments, variant="O2", machine=PLAIN, kind="kernel"):
    program = arm64.native(f"native/{variant}/{name}", *arguments, machine=machine)
    return dump(program, kind, prepare=settle)


def crash(folder, *arguments, variant="O2", machine=PLAIN):
    return native.crash(arm64.native(f"native/{variant}/crash", *arguments, machine=machine),
                        folder)


def without_note(core, kind, path):
    """A copy as createdump writes one."""
    (notes,) = (s for s in elfcore.segments(core.path) if s.type == elfcore.PT_NOTE)
    mark = struct.pack("<I", kind) + b"LINUX"
    with core.copy(path).open("r+b") as file:
        head = file.read(notes.offset + notes.file_size)
        assert mark in head
        file.seek(0)
        file.write(head.replace(mark, b"\xff" * len(mark)))
    return path


@pytest.mark.parametrize("variant, machine", [
    ("O2", PLAIN), ("O2-signed", SIGNING), soak("O0", PLAIN), soak("O2-static", PLAIN)],
    ids=lambda value: getattr(value, "pages", value))
def test_frames_are_the_planted_ones(variant, machine):
    core = core_of("frames", variant=variant, machine=machine)
    document = heapscope.json("stacks", core)
    assert_planted(document, core)
    assert not document["warnings"]
    assert "13 threads: 1 in I/O, 12 idle" in heapscope.text("stacks", core)


def test_signed_return_addresses_need_no_note(scratch):
    core = core_of("frames", variant="O2-signed", machine=SIGNING)
    tid = core.answers["threads"]["recursive"]["tid"]
    (thread,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == tid)
    with core.path.open("rb") as file:
        file.seek(elfcore.file_offset(core.path, int(thread["frames"][10]["sp"], 16)))
        words = struct.unpack("<64Q", file.read(512))
    addresses = {int(frame["address"], 16) for frame in thread["frames"]}
    assert any(word >> 48 and word % (1 << 48) in addresses for word in words)
    assert_planted(heapscope.json("stacks", without_note(core, NT_ARM_PAC_MASK, scratch / "core")),
                   core)


@pytest.mark.parametrize("variant, machine", [("O2-signed", SIGNING), soak("O0", PLAIN)],
                         ids=["signed", "O0"])
def test_a_thread_is_walked_from_any_instruction(variant, machine):
    core = core_of("stepped", variant=variant, machine=machine)
    calls, innermost = core.answers["calls"], set()
    for thread in heapscope.json("stacks", core)["threads"]:
        own = [f["function"] for f in thread["frames"] if f["function"] in calls]
        if thread["tid"] != core.pid:
            assert own and own == calls[-len(own):]
            innermost.add(own[0])
    assert innermost == set(calls)


def test_a_frame_pointer_leads_back_into_code_with_unwind_information():
    core = core_of("frames", variant="O0-bare")
    tid = core.answers["threads"]["called_back"]["tid"]
    (thread,) = (t for t in heapscope.json("stacks", core, status=(0, PARTIAL))["threads"]
                 if t["tid"] == tid)
    names = ["park", "compare", "qsort_r", "called_back"]
    assert [f["function"] for f in thread["frames"] if f["function"] in names] == names
    assert not thread["stopped"]


@pytest.mark.parametrize("variant", ["O2", soak("O0")])
@pytest.mark.parametrize("name", [*FAULTS, "trap", "overflow"])
def test_a_crash_is_explained(name, variant, tmp_path):
    core = crash(tmp_path, name, variant=variant)
    document = heapscope.json("info", core)
    assert_fault(document, core)
    assert document["crash"]["kind"] == ("stack-overflow" if name == "overflow" else "native-fault")


@pytest.mark.parametrize("how", ["handled", "plainly"])
def test_a_fault_is_found_under_a_handler_that_aborts(how, tmp_path):
    core = crash(tmp_path, "field", how, variant="O2-signed", machine=SIGNING)
    assert_fault(heapscope.json("info", core), core)


def test_dis_names_callees_and_globals():
    core = core_of("frames", variant="O2-signed", machine=SIGNING)
    park = next(frame for thread in heapscope.json("stacks", core)["threads"]
                for frame in thread["frames"] if frame["function"] == "park")
    rows = heapscope.json("dis", core, park["address"])["instructions"]
    assert rows[0]["text"] == "paciasp"
    assert {"gettid", "sem_post", "pause", "last_tid", "forever"} <= {row["symbol"] for row in rows}


def test_a_ring_of_pthread_locks(scratch):
    core = core_of("locks", "ring")
    debit, credit, rebuild = core.answers
    for path in core, without_note(core, NT_ARM_TLS, scratch / "core"):
        assert {lock["name"]: (lock["owner"], lock["waiters"])
                for lock in heapscope.json("locks", path)["locks"]} == {
            "accounts[0].lock": (debit, [rebuild]), "accounts[1].lock": (credit, [debit]),
            "table_lock": (rebuild, [credit])}


def test_a_machine_without_the_libraries_is_told_what_to_bring(tmp_path):
    core = core_of("locks", "ring")
    report = heapscope.json("report", core, "--sysroot", tmp_path, status=PARTIAL)
    assert "Cannot tell if it hangs" in report["verdict"]
    assert re.search(r"libc\.so\.6 with build id \w+ is needed.* is from arm64",
                     " ".join(report["warnings"]))
    heapscope.json("locks", core, "--sysroot", tmp_path, status=PARTIAL)
    for module in heapscope.json("info", core, "--sysroot", tmp_path)["modules"]:
        shutil.copy(module["path"], tmp_path)
    assert heapscope.json("report", core, "--sysroot", tmp_path)["verdict"].startswith("Deadlock")


def test_variables_own_their_chunks(scratch):
    core = core_of("hoard")
    for path in core, without_note(core, NT_ARM_TLS, scratch / "core"):
        owners = by_owner(heapscope.json("owners", path)["owners"])
        (batch,) = (row for name, row in owners.items() if name.startswith('local "batch" in work'))
        assert batch["retained"] == near(core.answers["batch"])
        assert owners["scratch"]["retained"] == near(core.answers["scratch"])
    leak, *others = heapscope.json("report", core)["suspects"]
    assert (leak["shape"], leak["confidence"]) == ("native-leak", "likely")
    assert by_owner(others)["orders"]["sites"][0]["method"] == "grow"


@on_both_kernels
def test_glibc_equals_mallinfo(machine):
    core = dump(arm64.native("malloc/host/mixed", "large", machine=machine), prepare=settle)
    check_glibc(heapscope.json("native", core)["malloc"], core.answers)


def test_glibc_with_pages_of_64_kib(scratch):
    """Debian has no such kernel. qemu-user gives a program these pages, and writes its core."""
    argv = arm64.emulated("-p", 65536, arm64.built("corpus/malloc/host/mixed"), "large")
    with start(Program(argv)) as process:
        settle(process)
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (most, most))
        # The host's kernel dumps qemu too.
        Path(f"/proc/{process.pid}/coredump_filter").write_text("0")
        process.send_signal(signal.SIGABRT)
        process.child.wait()
        shutil.move(next(process.folder.glob("qemu_*.core")), scratch / "core")
    with (scratch / "core").open("rb") as file:
        assert struct.pack("<QQ", AT_PAGESZ, 65536) in file.read(65536)
    found = heapscope.json("native", scratch / "core", status=(0, PARTIAL))["malloc"]
    # qemu lists no files, so the count of the mapped chunks in libc's data is not found.
    assert (found["arenas"], found["free"]) == (4, process.answers["free"])


@pytest.mark.parametrize("incident", [
    pytest.param(each, id=each.scenario,
                 marks=() if each.scenario in ("mail-filter", "block-cache") else pytest.mark.soak)
    for each in incidents.ALL if each.runtime == "c"])
def test_an_incident_has_the_verdict_of_x86_64(incident):
    there = incidents.score(incident, dump(arm64.native(f"incidents/{incident.scenario}"),
                                           "snapshot", prepare=settle))
    here = incidents.score(incident, incidents.dump(incident))
    assert not there.faults
    assert re.sub(r"[\d.,]+", "", there.verdict) == re.sub(r"[\d.,]+", "", here.verdict)
    assert (there.is_sure, there.has_line) == (here.is_sure, here.has_line)


@on_both_kernels
def test_attaching_measures_the_ledger(machine, scratch):
    steps = [f"{step}={size}" for step, (size, _) in PLANTED.items()]
    with start(arm64.native("native/O2/resident", *steps, machine=machine)) as process:
        settle(process)
        ledger = json.loads(arm64.attach(process, "native", "--json"))
        rss = re.search(r"Rss: *(\d+)", process.run("cat", f"/proc/{process.pid}/smaps_rollup"))
        saved = heapscope.json("native", take(process, scratch / "core", "snapshot"))
    assert ledger["resident"] == pytest.approx(int(rss[1]) << 10, rel=0.02)
    assert saved["parts"] == ledger["parts"]
    for size, part in PLANTED.values():
        assert size - 0.5 <= parts(ledger)[part] <= size + 4, part


@on_both_kernels
def test_a_snapshot_needs_no_other_file(machine, tmp_path):
    core = core_of("frames", variant="O2-signed", machine=machine, kind="snapshot")
    document = heapscope.json("stacks", core, "--sysroot", tmp_path)
    assert_planted(document, core)
    assert not document["warnings"]


def on_sysroot(*argv):
    return output("qemu-aarch64", "-cpu", "neoverse-n1", "-L", toolchain("arm64", "sysroot"), *argv,
                  env=heapscope.ENVIRONMENT)


def assert_same_answers(core, *commands):
    """Not with the static build, which has no C++ library to demangle names."""
    for command in commands:
        argv = [*command.split(), core, "--json"]
        assert on_sysroot(arm64.built("heapscope"), *argv) == heapscope.text(*argv), command


def test_both_builds_give_the_same_answers():
    for core in core_of("hoard"), dump(native.program("hoard"), "kernel"):
        assert_same_answers(core, "report", "stacks", "dis")


@pytest.mark.soak
@pytest.mark.parametrize("port", [lambda program: program, arm64.port], ids=["x86-64", "arm64"])
@pytest.mark.parametrize("scenario", [dotnet.scenario, java.scenario], ids=["dotnet", "java"])
def test_both_builds_give_the_same_answers_on_managed_heaps(scenario, port):
    assert_same_answers(dump(port(scenario("basics")), prepare=settle), "report --values", "stacks",
                        "types --retained", "top", "strings", "roots", "native", "locks")


def test_the_package_runs_without_libtenure(scratch):
    make("guest-deb")
    (package,) = (BUILD / "guest").glob("heapscope_*.deb")
    assert output("dpkg-deb", "--field", package, "Architecture").strip() == "arm64"
    assert re.search(r"libc6 .*libdw1", output("dpkg-deb", "--field", package, "Depends"))
    output("dpkg-deb", "--extract", package, scratch)
    assert not list(scratch.rglob("*libtenure*"))
    assert on_sysroot(scratch / "usr/bin/heapscope", "--version") == heapscope.text("--version")
