"""Native stacks, against planted answers and gdb, and with the program's files gone or wrong."""

import os
import random
import re
import shutil
import socket
from pathlib import Path

import pytest

from support import Program, dump, elfcore, heapscope, make, native, start, take, tenure, tool
from support.heapscope import PARTIAL
from support.project import ROOT, output

VARIANTS = (*native.COMPILED, "gcc-O2-lto", "gcc-O2-static", "gcc-O2-debugframe")
# Not churn: where a thread is at the first instruction of an inlined call, gdb hides that call.
TENURE_PROGRAMS = ("shop", "threads", "spaces", "names", "exhaust", "growing",
                   "leaks list", "mixed 1000")


def own_functions(document, tid):
    (thread,) = (t for t in document["threads"] if t["tid"] == tid)
    return " ".join(f["function"] for f in thread["frames"]
                    if (f["file"] or "").endswith("frames.c"))


def assert_planted(document, core):
    for planted in core.answers["threads"].values():
        assert own_functions(document, planted["tid"]) == planted["functions"]


def functions(document):
    return {f["function"] for t in document["threads"] for f in t["frames"]}


@pytest.mark.parametrize("variant", VARIANTS)
def test_frames_are_the_planted_ones_and_gdbs(variant):
    program = native.program("frames", variant=variant)
    core = dump(program)
    document = heapscope.json("stacks", core)
    assert_planted(document, core)
    assert native.our_frames(document) == native.gdb_frames(program.argv[0], core)
    assert not document["warnings"]


@pytest.mark.parametrize("name, variant", [*((name, "O2") for name in TENURE_PROGRAMS),
                                           *(("names", variant) for variant in tenure.COMPILED)])
def test_frames_on_libtenure_are_gdbs(name, variant):
    program = tenure.program(*name.split(), variant=variant)
    core = dump(program)
    assert native.our_frames(heapscope.json("stacks", core)) == \
        native.gdb_frames(program.argv[0], core)


def test_code_without_unwind_information_is_guessed_and_labelled():
    core = dump(native.program("frames", variant="gcc-O0-bare"))
    tid = core.answers["threads"]["called_back"]["tid"]
    (thread,) = (t for t in heapscope.json("stacks", core, status=(0, PARTIAL))["threads"]
                 if t["tid"] == tid)
    assert [(f["function"], f["guessed"]) for f in thread["frames"]
            if f["function"] in ("park", "compare")] == [("park", False), ("compare", True)]


def test_like_threads_are_grouped_and_recursion_is_folded():
    core = dump(native.program("frames", 300), "kernel")
    document = heapscope.json("stacks", core)
    workers = [t for t in document["threads"] if own_functions(document, t["tid"]) == "park worker"]
    assert len(workers) == 300
    text = heapscope.text("stacks", core)
    # The last to arrive may still be on its way to sleep.
    assert int(re.search(r"(\d+) threads with this stack", text)[1]) > 250
    assert "the last 2 frames repeat 149 more times" in text
    assert "<signal handler called>" in text
    assert len(text.splitlines()) < 400


def test_a_damaged_stack_says_where_it_stops(tmp_path):
    core = dump(native.program("frames"))
    tid = core.answers["threads"]["recursive"]["tid"]
    (before,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == tid)
    damaged = core.copy(tmp_path / "core")
    elfcore.poke(damaged, int(before["frames"][10]["sp"], 16) - 8, 0x4141414141414141)
    document = heapscope.json("stacks", damaged, status=PARTIAL)
    (after,) = (t for t in document["threads"] if t["stopped"])
    assert after["frames"][:10] == before["frames"][:10]
    assert [f["address"] for f in after["frames"][10:]] == ["0x4141414141414141"]


def test_a_stack_that_was_cut_off_is_not_called_complete(tmp_path):
    core = dump(native.program("frames"), "kernel")
    (main,) = (t for t in heapscope.json("stacks", core)["threads"] if t["tid"] == core.pid)
    cut = core.copy(tmp_path / "core")
    os.truncate(cut, elfcore.file_offset(cut, int(main["frames"][0]["sp"], 16)))
    (main,) = (t for t in heapscope.json("stacks", cut, status=PARTIAL)["threads"]
               if t["tid"] == core.pid)
    assert "not in the dump" in main["stopped"]


class Deployed:
    """A copy of a program, stripped if asked, and a core of it."""

    def __init__(self, folder, variant="gcc-O2", strip=False):
        self.path = folder / "app é" / "frames"
        self.debug = folder / "frames.debug"
        self.path.parent.mkdir()
        shutil.copy(native.program("frames", variant=variant).argv[0], self.path)
        notes = output(tool("readelf"), "-n", self.path)
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", notes))
        if strip:
            output(tool("objcopy"), "--only-keep-debug", "--compress-debug-sections", self.path,
                   self.debug)
            output(tool("objcopy"), "--strip-all", f"--add-gnu-debuglink={self.debug}", self.path)
        with start(Program([self.path])) as process:
            self.core = take(process, folder / "core", "kernel")


def move(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)


@pytest.mark.parametrize("variant, place", [
    ("gcc-O2", "{app}/frames.debug"),
    ("gcc-O2", "{app}/.debug/frames.debug"),
    ("gcc-O2", "{root}/frames.debug"),
    ("gcc-O2", "{root}/usr/lib/debug/{app}/frames.debug"),
    ("gcc-O2", "{root}/usr/lib/debug/.build-id/{id:.2}/{rest}.debug"),
    ("gcc-O2-noid", "{app}/frames.debug"),
    ("gcc-O2-debugframe", "{app}/frames.debug"),
])
def test_separate_debug_files(variant, place, tmp_path):
    app, root = Deployed(tmp_path, variant, strip=True), tmp_path / "root"
    options = ["--sysroot", root] if "root" in place else []
    if options:
        populate(root, app.core)
    assert "park" not in functions(heapscope.json("stacks", app.core, *options,
                                                  status=(0, PARTIAL)))
    move(app.debug, Path(place.format(app=app.path.parent, root=root, id=app.build_id,
                                      rest=app.build_id[2:])))
    assert_planted(heapscope.json("stacks", app.core, *options), app.core)


def populate(root, core):
    for module in heapscope.json("info", core)["modules"]:
        copy = root / module["path"].lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module["path"], copy)


@pytest.mark.parametrize("variant", ["gcc-O2", "gcc-O2-noid"])
def test_a_debug_file_of_another_build_is_not_used(variant, tmp_path):
    app = Deployed(tmp_path, variant, strip=True)
    shutil.copy(native.program("frames", variant="gcc-O0").argv[0],
                app.path.with_suffix(".debug"))
    document = heapscope.json("stacks", app.core)
    assert "park" not in functions(document)
    assert any("frames.debug" in w and "another build" in w for w in document["warnings"])


def test_a_fifo_for_a_debug_file_is_not_waited_on(tmp_path):
    app = Deployed(tmp_path, strip=True)
    os.mkfifo(app.path.with_suffix(".debug"))
    assert "park" not in functions(heapscope.json("stacks", app.core))


@pytest.mark.parametrize("replace", [
    lambda path: None,
    lambda path: path.mkdir(),
    os.mkfifo,
    lambda path: path.write_bytes(b"\x7fELF"),
    lambda path: shutil.copy(native.program("frames", variant="gcc-O0").argv[0], path),
], ids=["missing", "directory", "fifo", "cut", "rebuilt"])
def test_a_wrong_file_at_the_recorded_path_is_named_and_not_used(replace, tmp_path):
    app, root = Deployed(tmp_path), tmp_path / "root"
    populate(root, app.core)
    app.path.unlink()
    replace(app.path)
    document = heapscope.json("stacks", app.core, status=PARTIAL)
    assert not any(f["function"] for t in document["threads"] for f in t["frames"]
                   if f["module"] == "frames")
    assert any(str(app.path) in w and app.build_id in w for w in document["warnings"])
    assert_planted(heapscope.json("stacks", app.core, "--sysroot", root), app.core)


def compile_frames(folder, flag):
    output(tool("gcc"), "-D_GNU_SOURCE", "-pthread", "-g", flag, "-o", folder / "frames",
           ROOT / "corpus/native/frames.c")
    return folder / "frames"


def test_unwind_tables_and_exports_come_from_the_dump_when_files_are_missing(tmp_path):
    with start(Program([compile_frames(tmp_path, "-rdynamic")])) as process:
        Path(f"/proc/{process.pid}/coredump_filter").write_text("0x37")
        core = take(process, tmp_path / "core", "kernel")
    (tmp_path / "empty").mkdir()
    whole = heapscope.json("stacks", core)
    bare = heapscope.json("stacks", core, "--sysroot", tmp_path / "empty")

    def addresses(document):
        return {t["tid"]: [f["address"] for f in t["frames"] if not f["inlined"]]
                for t in document["threads"]}

    assert addresses(bare) == addresses(whole)
    assert "main" in functions(bare) and "park" not in functions(bare)


def test_a_thread_caught_at_any_instruction_has_its_whole_stack():
    with start(native.program("busy")) as process:
        threads = [heapscope.json("stacks", "-p", process.pid)["threads"][0] for _ in range(20)]
    for thread in threads:
        names = [frame["function"] for frame in thread["frames"]]
        assert names[-1] == "_start" and "main" in names
        assert not any(frame["guessed"] for frame in thread["frames"])
    assert any(thread["frames"][0]["module"] == "[vdso]" for thread in threads)


def test_debuginfod_is_never_asked(tmp_path):
    app = Deployed(tmp_path, strip=True)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        heapscope.json("stacks", app.core, env={
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
            "DEBUGINFOD_TIMEOUT": "1", "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")})
        with pytest.raises(BlockingIOError):
            server.accept()


def test_split_dwarf_gives_lines_and_opens_no_other_file(tmp_path):
    path = compile_frames(tmp_path, "-gsplit-dwarf")
    (half,) = tmp_path.glob("*.dwo")
    half.unlink()
    os.mkfifo(half)
    with start(Program([path])) as process:
        core = take(process, tmp_path / "core", "kernel")
    assert own_functions(heapscope.json("stacks", core),
                         core.answers["threads"]["signalled"]["tid"]) == "park on_signal signalled"


def test_dwarf_shared_by_dwz(tmp_path):
    first, second, shared = tmp_path / "first", tmp_path / "second", tmp_path / "shared.debug"
    for copy in first, second:
        shutil.copy(make("build/corpus/native/gcc-O2/frames"), copy)
    output(tool("dwz"), "-m", shared, first, second)
    with start(Program([first])) as process:
        core = take(process, tmp_path / "core", "kernel")
    assert_planted(heapscope.json("stacks", core), core)
    shared.unlink()
    os.mkfifo(shared)
    document = heapscope.json("stacks", core)
    assert "park" in functions(document)
    assert any(str(shared) in warning for warning in document["warnings"])


def section_ranges(path):
    table = output(tool("readelf"), "-SW", path)
    return [(int(offset, 16), int(size, 16)) for offset, size in re.findall(
        r"\.(?:debug_\w+|eh_frame\w*|symtab) +\w+ +\w{16} (\w+) (\w+)", table)]


@pytest.mark.parametrize("rounds", [10, pytest.param(1000, marks=pytest.mark.soak)])
def test_damaged_debug_information_changes_no_live_set(rounds, tmp_path):
    path = tmp_path / "names"
    shutil.copy(tenure.program("names", variant="gcc-O2").argv[0], path)
    with start(Program([path])) as process:
        core = take(process, tmp_path / "core")
    live, sound, sections = heapscope.histogram(core, "--live"), path.read_bytes(), \
        section_ranges(path)
    for seed in range(rounds):
        dice, data = random.Random(seed), bytearray(sound)
        for offset, size in dice.choices(sections, k=200):
            # The program's own unit comes first.
            data[offset + dice.randrange(min(size, 4096))] = dice.randrange(256)
            if dice.random() < 0.05:
                break
        path.write_bytes(data)
        assert heapscope.histogram(core, "--live") == live, seed
        heapscope.json("stacks", core, status=(0, PARTIAL))
