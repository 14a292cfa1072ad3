"""Where .NET's offsets come from, and what happens when they are new or wrong."""

import json
import mmap
import os
import re
import struct
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support import BUILD, dotnet, dump, elfcore, heapscope, make
from support.heapscope import COMPLETE, NO_ANSWER, PARTIAL
from support.marks import on_runtimes
from support.project import TIMEOUT

DESCRIPTOR = struct.Struct("<8sIIQIIQ")
# The head of GcDacVars: its version, the size of a generation, and their number.
COLLECTOR_TABLE = re.compile(rb"\x02.\0{6}.\x01\0{6}\x05\0{7}", re.DOTALL)
RUNTIME, COLLECTOR = b'"Thread":{', b'"GC":"c1"'
FRAMEWORK = b"/Microsoft.NETCore.App/"


def roots(document):
    return {(row["kind"], row["name"], row["tid"], row["retained"]) for row in document["roots"]}


def roots_of(core, **options):
    return roots(heapscope.json("roots", core, **options))


def layout_of(core):
    return heapscope.json("info", core)["runtime"]["layout"]


class Editor:
    """A dump that is open for changes."""

    def __init__(self, path, data):
        self.path, self.data = path, data

    def word(self, address):
        return struct.unpack_from("<Q", self.data, elfcore.file_offset(self.path, address))[0]

    def replace(self, old, new):
        places = [found.start() for found in re.finditer(re.escape(old), self.data)]
        assert places and len(old) == len(new)
        for at in places:
            self.data[at:at + len(old)] = new

    def find_descriptor(self, mark):
        """The place and size of the text that has the mark, and the address of its pointers."""
        for found in re.finditer(b"DNCCDAC\0", self.data):
            _, _, size, text, _, _, pointers = DESCRIPTOR.unpack_from(self.data, found.start())
            with suppress(StopIteration):  # The text of an unused collector is not dumped.
                at = elfcore.file_offset(self.path, text)
                if mark in self.data[at:at + size]:
                    return at, size, pointers
        raise AssertionError(f"no descriptor has {mark}")

    @contextmanager
    def descriptor(self, mark=RUNTIME):
        """Its JSON, which is written back, and its globals."""
        at, size, pointers = self.find_descriptor(mark)
        parsed = json.loads(self.data[at:at + size])
        yield parsed, lambda name: self.word(pointers + 8 * parsed["globals"][name][0][0])
        # This makes room.
        parsed["types"].pop("StressLog" if mark == RUNTIME else "OomHistory")
        self.data[at:at + size] = json.dumps(parsed, separators=(",", ":")).encode().ljust(size)

    def move_in_threads(self, descriptor, address_of, field):
        """Move a field of every Thread 8 bytes on, as a new build might. Returns its new offset."""
        offsets = descriptor["types"]["Thread"]
        thread = self.word(self.word(address_of("ThreadStore")) +
                           descriptor["types"]["ThreadStore"]["FirstThreadLink"])
        while thread:
            at = elfcore.file_offset(self.path, thread + offsets[field])
            self.data[at:at + 16] = bytes(8) + self.data[at:at + 8]
            thread = self.word(thread + offsets["LinkNext"])
        return offsets[field] + 8


@contextmanager
def edited(core, path):
    with core.copy(path).open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        yield Editor(path, data)


@contextmanager
def as_dotnet_12(core, path):
    """All but the paths say 12, and the built-in layouts have no such version."""
    with edited(core, path) as editor:
        version = dotnet.library("11", "libcoreclr.so").parent.name.encode()
        editor.replace(version, b"12" + version[2:])
        editor.replace(FRAMEWORK + b"12", FRAMEWORK + b"11")
        yield editor


@pytest.fixture(scope="module")
def newest():
    return dump(dotnet.scenario("roots", runtime="11"))


@pytest.mark.parametrize("env", [{}, dotnet.SERVER, dotnet.SEGMENTS],
                         ids=["workstation", "server", "segments"])
def test_a_new_version_is_read_by_its_descriptor_alone(env, scratch):
    """It has moved the statics of threads, and has no table of globals."""
    core = dump(dotnet.scenario("roots", runtime="11", env=env))
    with as_dotnet_12(core, scratch / "core") as editor:
        with editor.descriptor() as (descriptor, address_of):
            descriptor["types"]["Thread"]["ThreadLocalDataPtr"] = \
                editor.move_in_threads(descriptor, address_of, "ThreadLocalDataPtr")
        editor.replace(COLLECTOR_TABLE.search(editor.data)[0], bytes(24))
    document = heapscope.json("roots", scratch / "core")

    assert roots(document) == roots_of(core)
    assert any(kind == "thread-static" for kind, *_ in roots(document))
    assert [warning[:23] for warning in document["warnings"]] == [".NET 12.0.0 is unknown "]


@pytest.mark.parametrize("moved", [False, True])
def test_what_a_new_version_does_not_state_is_checked(newest, moved, scratch):
    with as_dotnet_12(newest, scratch / "core") as editor, \
            editor.descriptor() as (descriptor, address_of):
        if moved:
            editor.move_in_threads(descriptor, address_of, "ThreadLocalDataPtr")
        del descriptor["types"]["Thread"]["ThreadLocalDataPtr"]
    document = heapscope.json("roots", scratch / "core", status=PARTIAL if moved else COMPLETE)

    assert ("statics of threads are not where" in " ".join(document["warnings"])) == moved
    assert (roots(document) == roots_of(newest)) != moved


@pytest.mark.parametrize("place, value, status, words", [
    ("contracts/Loader", "c2", NO_ANSWER, "its Loader contract has version c2"),
    ("contracts/GC", "c2", NO_ANSWER, "its GC contract has version c2"),
    ("types/MethodTable/Module", 32, NO_ANSWER, "its MethodTable.Module is 32"),
    ("types/Thread/OSId", 1 << 40, NO_ANSWER, "descriptor, which is damaged"),
    ("types/Thread/LinkNext", -8, NO_ANSWER, "descriptor, which is damaged"),
    ("globals/ThreadStore", [[1 << 61], "pointer"], NO_ANSWER, "descriptor, which is damaged"),
    ("globals/GCInfoVersion", "0x6", PARTIAL, "its GCInfo has version 6"),
    ("types/Frame/Next", 16, PARTIAL, "its Frame.Next is 16"),
    ("types/HijackArgs", {}, PARTIAL, "does not state HijackArgs.!"),
    ("globals/InlinedCallFrameIdentifier", "0x30", COMPLETE, "scanned conservatively"),
])
def test_what_cannot_be_followed_is_named(newest, place, value, status, words, scratch):
    *path, key = place.split("/")
    mark = COLLECTOR if key == "GC" else RUNTIME
    with as_dotnet_12(newest, scratch / "core") as editor, editor.descriptor(mark) as (entry, _):
        for step in path:
            entry = entry[step]
        entry[key] = value
    said = heapscope.run("roots", scratch / "core", status=status).stderr

    assert words in said and ".NET 12.0.0" in said


def test_a_known_version_does_without_a_damaged_descriptor(newest, scratch):
    with edited(newest, scratch / "core") as editor:
        editor.replace(b'"types":{"Thread":{', b'"types":{"Thread":[')
    document = heapscope.json("roots", scratch / "core")

    assert roots(document) == roots_of(newest)
    assert "the built-in layout of .NET 11 is used" in " ".join(document["warnings"])


@pytest.mark.parametrize("runtime, kind, without_file", [
    ("9", "heap", "built in"), ("10", "heap", "built in"),
    ("11", "heap", "descriptor in the dump"), ("11", "kernel", "built in")])
def test_no_dump_of_a_known_version_needs_the_runtimes_file(runtime, kind, without_file, scratch):
    core = dump(dotnet.scenario("roots", runtime=runtime), kind)
    with edited(core, scratch / "core") as editor:
        folder = dotnet.library(runtime, "libcoreclr.so").parent.name.encode()
        editor.replace(folder + b"/libcoreclr.so", b"_" * len(folder) + b"/libcoreclr.so")
    lasting = [{row for row in roots_of(each) if row[0] != "stack"}
               for each in (core, scratch / "core")]

    assert layout_of(core).startswith("descriptor")
    assert layout_of(scratch / "core") == without_file
    assert lasting[0] == lasting[1]


@pytest.mark.parametrize("runtime, collector", [("8", "10"), ("9", "10"), ("10", "9")])
def test_handles_go_by_the_collectors_version(runtime, collector):
    library = dotnet.library(collector, "libclrgc.so")
    # .NET 8 has no DOTNET_GCPath, and looks for a name only in its own folder.
    home = dotnet.library(runtime, "libcoreclr.so").parent
    env = {"DOTNET_GCName": os.path.relpath(library, home)} if runtime == "8" else \
        {"DOTNET_GCPath": str(library)}
    core = dump(dotnet.scenario("roots", runtime=runtime, env=env))

    for which in ("strong", "pinned"):
        (path, *_) = heapscope.json("why", core, core.answers[which]["address"])["paths"]
        assert path["root"]["name"] == f"{which} handles"


def probe(order, *arguments):
    """Run the heapscope of tests/probes/layouts.c, which must have been made."""
    return subprocess.run([BUILD / "probes/layouts", *arguments], capture_output=True, text=True,
                          env=heapscope.ENVIRONMENT | {"LAYOUT_PROBE": order}, timeout=TIMEOUT)


@pytest.mark.parametrize("runtime", dotnet.DESCRIBED + dotnet.CONDA[1:])
def test_a_built_in_layout_agrees_with_the_descriptor(runtime):
    make("build/probes/layouts")
    core = dump(dotnet.scenario("roots", runtime=runtime))
    done = probe("compare", "info", core)

    assert layout_of(core).startswith("descriptor")
    assert (done.returncode, done.stdout) == (0, "")


def loses_roots_unnoticed(core, order, right):
    """A warning may explain other names or more roots. Fewer live bytes need a partial answer."""
    done = probe(order, "roots", "--json", core)
    if done.returncode in (NO_ANSWER, PARTIAL):
        assert done.stderr
        return False
    assert done.returncode == COMPLETE, done.stderr
    got = json.loads(done.stdout)
    return got["live"] < right["live"] or (not got["warnings"] and roots(right) - roots(got))


@pytest.mark.slow
@on_runtimes("8", "11")
@pytest.mark.parametrize("scenario", ["basics", "blocked-handlers",
                                      pytest.param("blocked-threads", marks=pytest.mark.soak)])
def test_no_offset_that_is_wrong_by_8_loses_roots_unnoticed(scenario, runtime):
    make("build/probes/layouts")
    core = dump(dotnet.scenario(scenario, runtime=runtime))
    right = heapscope.json("roots", core)
    members = [line.split() for line in probe("list", "info", core).stdout.splitlines()]
    shifts = [(name, f"{place} {amount}") for place, value, name in members for amount in (8, -8)
              if name != "GCInfoVersion" and int(value) + amount >= 0]

    assert len(shifts) > 100 and not right["warnings"]
    assert [shift for shift in shifts if loses_roots_unnoticed(core, shift[1], right)] == []
