"""What the fuzzers start from: dumps of the corpus, and pieces of them."""

import base64
import gzip
import io
import json
import lzma
import os
import re
import shlex
import struct
import subprocess
import tarfile
import zipfile
from pathlib import Path
from typing import Any, Iterator

from support import (BUILD, Dump, Program, arm64, arm64_java, dotnet, dump, elfcore, hangs,
                     heapscope, java, malloc, native, nativeaot, published, settle, tenure,
                     thrashing)
from support.dumps import KINDS, expect_core
from support.heapscope import COMPLETE, PARTIAL
from support.programs import Process
from support.project import Argument

FOLDER = BUILD / "fuzz"
CACHE = FOLDER / "dumps.cache"
# The extension picks the writer.
PAGE, GRAPH, FLAMES = (FOLDER / f"null.{extension}" for extension in ("html", "dot", "folded"))
HEAD_BYTES = 24_000
# As parsers.c takes them: a getter, a setter, and a method that adds to what the getter returns.
JAVA_METHODS = bytes.fromhex("0401 05 2ab40000b0  0202 07 2a2bb500002bb0"
                             "0600 0f 2ab6040159c6000801b6000657b1 00")
# The tenth instruction, and the record of an arm64 method with two epilogs.
XDATA = bytes.fromhex("09 14008010 08004000 10004000 e1e6c802 85e40000") + bytes(48)
OBJECTS_SHOWN = 40
SHOWN_BY_CONTENTS = r"[\w.]*(List|Dictionary|Map|Set|Queue|Deque|Stack|Bag|Builder)(<.*>)?"


def _amid_a_collection(process: Process, path: Path) -> None:
    """If one comes soon, a dump so far into it that some references cannot be followed."""
    for tries, core in enumerate(thrashing.dumps_of(process, 100, path)):
        if thrashing.is_moving(core) and (tries >= 10 or "could not be followed" in
                                          " ".join(_ask("types", core)["warnings"])):
            return
    raise AssertionError("no dump fell inside a collection")


def _amid_a_relocation(process: Process, path: Path) -> None:
    thrashing.stop_in_relocation(process)
    KINDS["snapshot"](process, path)


KINDS["moving"] = _amid_a_collection
KINDS["relocating"] = _amid_a_relocation


def _dying(line: str) -> str:
    """The kind of dump that the kernel writes once the program has read a line."""
    def take(process: Process, path: Path) -> None:
        expect_core(process, path, lambda: process.send(line))

    KINDS[f"after-{line}"] = take
    return f"after-{line}"


def _dump(program: Program, kind: str | None = None) -> Dump:
    return dump(program, kind, cache=CACHE, prepare=settle)


def _case(core: Dump, *commands: str) -> str:
    return " | ".join([shlex.quote(os.fspath(core)), *commands])


def _stack_cases(core: Dump, *more: str) -> Iterator[str]:
    yield _case(core, "info --json", "stacks", "dis", *more)


def _ask(*arguments: Argument) -> Any:
    return heapscope.json(*arguments, status=(COMPLETE, PARTIAL))


def _heap_cases(core: Dump, *more: str) -> Iterator[str]:
    for link in (PAGE, GRAPH, FLAMES):
        if not link.is_symlink():
            link.symlink_to(os.devnull)
    names = [row["name"] for row in _ask("types", core)["types"]]
    names.sort(key=lambda name: not re.fullmatch(SHOWN_BY_CONTENTS, name))
    addresses = [row["address"] for name in names[:OBJECTS_SHOWN]
                 for row in _ask("objects", core, name, "--limit", 1)["objects"]]
    yield _case(core, "report --values --min-suspect 8K --json", "stacks --json", *more)
    yield _case(core, "verify --json", "types", "generations", "loh", "finalizers", "strings",
                *(f"object {address}" for address in addresses))
    yield _case(core, "types --retained --by namespace", "top --json", "loaders", "object Thread",
                *(f"objects {shlex.quote(name)} --retained" for name in names[:3]))
    yield _case(core, "roots --limit 20", f"top -o {shlex.quote(str(FLAMES))}",
                f"refs {addresses[0]}", f"why {addresses[-1]} --json",
                "SELECT key, value, loader(this) FROM objects, entries(this) WHERE capacity(this)",
                *(f'SELECT * FROM "{name}" ORDER BY 2' for name in names[:3]),
                f"why {shlex.quote(names[0])} -o {shlex.quote(str(GRAPH))}",
                f"report -o {shlex.quote(str(PAGE))}")


def _chunk_cases(core: Dump) -> Iterator[str]:
    yield _case(core, "report --native --min-suspect 8K --json", "native", "top --native")


def _lock_case(program: Program, kind: str | None = None) -> str:
    return _case(_dump(program, kind), "locks", "locks --json")


def _moving_case(collector: str, mode: str, version: str = "") -> str:
    core = dump(thrashing.COLLECTORS[collector](mode, version), "moving", cache=CACHE)
    return _case(core, "report --json", "native", "locks")


def _cut_case(core: Dump, percent: int) -> str:
    """A dump that lacks its last `percent`."""
    cut = core.copy(FOLDER / f"{core.path.name}.less-{percent}")
    os.truncate(cut, cut.stat().st_size * (100 - percent) // 100)
    return _case(Dump(cut, None, 0), "report --min-suspect 8K --json", "types", "verify --json",
                 "native", "locks")


def dotnet_cases() -> Iterator[str]:
    contents = dotnet.program(dotnet.assembly("Leaks"), "contents", runtime="9")
    yield from _heap_cases(_dump(contents))
    # The runtime's variables are lost, then some method tables, and then all of them.
    yield from (_cut_case(_dump(contents), percent) for percent in (3, 5, 15))
    # gcore writes its notes last, so the list of mapped files is lost too.
    small = dotnet.program(dotnet.assembly("Leaks"), "contents", env=dotnet.SMALL_HEAP)
    yield _cut_case(_dump(small, "gcore"), 5)
    yield from _heap_cases(_dump(dotnet.scenario("roots", runtime="8", env=dotnet.SEGMENTS)))
    yield from _heap_cases(_dump(dotnet.scenario("names", runtime="11", env=dotnet.SERVER)))
    yield from _heap_cases(_dump(published.scenario("compressed", "8", "fields"), "kernel"))
    yield from _heap_cases(_dump(nativeaot.scenario("planted"), "full"), "object Planted")
    yield _lock_case(nativeaot.scenario("hang", form="8"), "kernel")
    yield from _stack_cases(_dump(nativeaot.scenario("throw", form="11"), _dying("now")))
    yield from _chunk_cases(_dump(dotnet.program(dotnet.assembly("Owners"), "native")))
    yield _moving_case("large-objects", "full")
    for runtime in ("dotnet-10", "dotnet-11"):
        yield _lock_case(hangs.program(runtime, "Ring,StaticInit,Sleeper,Reentry,HandMade,Context,"
                                                "Exclusive,FullChannel,Undisposed"))
    yield from _stack_cases(_dump(dotnet.scenario("blocked-handlers")))
    yield from _stack_cases(_dump(dotnet.scenario("blocked-handlers", runtime="arm64-9"), "kernel"),
                            "roots", "locks")
    yield from _stack_cases(_dump(dotnet.scenario("awaits")), "stacks --async")
    yield from _stack_cases(_dump(dotnet.scenario("crash", env=dotnet.SMALL_HEAP),
                                  _dying("aggregate")))


def native_cases() -> Iterator[str]:
    yield from _heap_cases(_dump(tenure.program("spaces"), "snapshot"))
    yield from _heap_cases(_dump(tenure.program("names", variant="clang-O2"), "kernel"))
    yield from _heap_cases(_dump(tenure.program("names", variant="O2-shared")))
    yield from _heap_cases(_dump(tenure.program("values"), "snapshot"))
    yield _case(_dump(tenure.program("unswept"), "snapshot"), "types --live --json")
    yield _case(_dump(tenure.program("holders"), "snapshot"), "roots --json", "stacks")
    sampled = Program(tenure.program("values").argv, env={"TENURE_SAMPLE_INTERVAL": "256K"})
    yield _case(_dump(sampled, "kernel"), "report --json", "report")
    yield from (_moving_case("tenure", mode) for mode in thrashing.MODES)
    yield from _stack_cases(_dump(native.program("frames"), "snapshot"))
    yield _lock_case(native.program("locks", "ring"), "snapshot")
    yield from _stack_cases(_dump(native.program("crash", "field", "handled"), _dying("die")))
    yield from arm64_cases()


def arm64_cases() -> Iterator[str]:
    crash = arm64.native("native/O2-signed/crash", "field", "handled", machine=arm64.SIGNING)
    yield from _stack_cases(_dump(crash, _dying("die")), "report --min-suspect 1K")
    yield _lock_case(arm64.native("native/O2/locks", "ring", machine=arm64.SIGNING))


def malloc_cases() -> Iterator[str]:
    programs = [malloc.program("mixed", "sbrk"), malloc.program("mixed", "no-brk"),
                malloc.program("mixed", variant="musl"),
                malloc.program("mixed", variant="jemalloc"),
                malloc.program("mixed", variant="tcmalloc"),
                malloc.program("mixed", env={"LD_PRELOAD": "libmimalloc.so.2"})]
    for program in programs:
        yield _case(_dump(program, "snapshot"), "verify --json", "native --json")
    yield from _chunk_cases(_dump(native.program("hoard"), "snapshot"))


def _java(scenarios: str, jdk: str, collector: str, flags: str = "") -> Dump:
    return _dump(java.scenario(scenarios, jdk=jdk, collector=collector, flags=flags), "hprof")


def jvm_cases() -> Iterator[str]:
    containers = _java("containers,collect", "17", "Serial")
    stacks = _java("stacks,virtual,finalizers,collect", "21", "G1")
    compact = _java("stacks,collect", "25", "Parallel", "-XX:+UseCompactObjectHeaders")
    yield _lock_case(hangs.program("jdk-25", "Ring,Upgrade,ClassInit,Nested,Forked,DeadConsumer,"
                                             "LostPermit,Unreturned,Virtual"), "snapshot")
    for core in (containers, stacks, compact, java.hprof(stacks)):
        yield from _heap_cases(core)
    on_arm64 = arm64_java.virtual_threads("25", f"{arm64_java.C1} {arm64_java.SIGNED}")
    yield from _stack_cases(dump(on_arm64, "kernel", cache=CACHE), "stacks --async", "roots --json")
    yield _moving_case("G1", "young", "17")
    yield _moving_case("Parallel", "full", "21")
    yield _moving_case("compact-headers", "full", "25")
    yield from _heap_cases(_java("stacks,latches,finalizers,collect", "11", "G1"), "locks")
    for jdk, collector, flags in (("25", "Z", "-XX:+ZStressRelocateInPlace"),
                                  ("21", "Shenandoah", java.EAGER_SHENANDOAH),
                                  ("25", "Shenandoah", java.GENERATIONAL_SHENANDOAH)):
        program = thrashing.restless(jdk, collector, "full", flags)
        yield _case(dump(program, "relocating", cache=CACHE), "types --live", "verify --json",
                    "stacks --async", "locks", "native", "generations")
    yield _cut_case(java.hprof(containers), 40)
    off_heap = _java("off-heap", "21", "Serial")
    for core in (off_heap, java.hprof(off_heap)):
        yield from _chunk_cases(core)


def _head(path: Path, size: int = HEAD_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _headers(core: Dump) -> bytes:
    return _head(core.path, max(s.offset + s.file_size for s in elfcore.segments(core.path)
                                if s.type == elfcore.PT_NOTE))


def _archives(core: bytes) -> Iterator[bytes]:
    packed = gzip.compress(core, mtime=0)
    as_zip, as_tar = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(as_zip, "w", zipfile.ZIP_DEFLATED) as zipped, \
            tarfile.open(fileobj=as_tar, mode="w") as tarred:
        for name, content in (("app.log", b"started\n"), ("core.gz", packed)):
            zipped.writestr(name, content)
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tarred.addfile(entry, io.BytesIO(content))
    yield from (as_zip.getvalue(), as_tar.getvalue(), gzip.compress(as_tar.getvalue()))
    with zipfile.ZipFile(as_zip, "a") as zipped:
        zipped.writestr("second", core[:200])
    yield as_zip.getvalue()
    yield b"ProblemType: Crash\nCoreDump: base64\n " + base64.b64encode(packed) + b"\nSignal: 6\n"


def files() -> Iterator[bytes]:
    spaces = _dump(tenure.program("spaces"), "snapshot")
    core = _headers(_dump(native.program("crash", "field", "handled"), _dying("die")))
    report = heapscope.json("report", spaces)
    saved = json.dumps({key: report[key] for key in report if key != "suspects"}).encode()
    yield from (core, _headers(spaces), saved,
                _head(java.hprof(_java("containers,collect", "17", "Serial")).path))
    yield from (saved.decode().encode("utf-16"), core.replace(b"\n", b"\r\n"),
                core.decode("cp437").encode())
    yield from _archives(core)
    # Independent frames, each of which states its size.
    halves = core[:4096], core[4096:]
    yield b"".join(gzip.compress(half, mtime=0) for half in halves)
    yield b"".join(subprocess.run(["zstd", "-c", f"--stream-size={len(half)}"], input=half,
                                  capture_output=True, check=True).stdout for half in halves)
    for plain in (core, saved):
        yield from (gzip.compress(plain), lzma.compress(plain, preset=0))
        for packer in ("zstd", "pzstd", "lz4", "lz4 -l", "bzip2"):
            yield subprocess.run([*packer.split(), "-c"], input=plain, capture_output=True,
                                 check=True).stdout


def _native_metadata() -> bytes:
    """The map of types, the first methods and the metadata of a NativeAOT program's core."""
    core = _dump(nativeaot.scenario("planted"), "full")
    types, methods, metadata = (nativeaot.section(core.path, number)
                                for number in (301, 327, 313))
    return b"".join([b"\0", *(struct.pack("<H", len(part)) + part
                              for part in (types, methods[:2000])), metadata])


def parsers() -> Iterator[bytes]:
    """In the order of the table in parsers.c. Bit streams need no more than noise to start from."""
    program = _head(Path(str(native.program("frames").argv[0])), 1024)
    noise = [gzip.compress(program, mtime=0)[at:at + 48] for at in range(16, 208, 48)]
    uses = dotnet.assembly("Uses")
    kinds = [[program], [dotnet.assembly("Idle").read_bytes()], noise, noise, noise,
             [b"why 'a b' List<A, B> --limit=3 --max-memory 2G -o \"x\\y\" | less # so"],
             [uses.read_bytes()], [JAVA_METHODS, *noise],
             [uses.with_suffix(".pdb").read_bytes(), uses.with_name("Ledger.dll").read_bytes()],
             [*noise, *(b"RTR\0" + struct.pack("<6I", 0, 0, 1, 105, 28, 0) + n for n in noise)],
             [dotnet.descriptor_text(runtime) for runtime in dotnet.DESCRIBED],
             [XDATA, *noise], [_native_metadata()]]
    for number, seeds in enumerate(kinds):
        yield from (bytes([number]) + seed for seed in seeds)
