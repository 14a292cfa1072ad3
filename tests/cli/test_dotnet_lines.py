"""The files and lines of managed frames, against planted lines and against ClrMD."""

import re
import shutil
from pathlib import Path

import pytest

from support import dotnet, dump, heapscope, published, settle, start, take
from support.marks import on_runtimes

OPTIMIZED = {"DOTNET_TieredCompilation": "0"}
BUILDS = [(runtime, False, {}) for runtime in dotnet.MICROSOFT] + \
    [("10", True, {}), ("10", False, OPTIMIZED)] + \
    [pytest.param((runtime, False, OPTIMIZED), marks=pytest.mark.soak)
     for runtime in ("8", "9", "11")]


@pytest.fixture(scope="module", params=BUILDS,
                ids=lambda b: f"{b[0]}-{'debug' if b[1] else 'optimized' if b[2] else 'release'}")
def lines(request):
    runtime, debug, env = request.param
    return dump(dotnet.scenario("lines", runtime=runtime, debug=debug, env=env), prepare=settle)


def planted_lines(frames, planted):
    """By method. The compiler's name for an async method has the programmer's within it."""
    found = {}
    for frame in frames:
        name = re.match(r"Corpus\.Stacks\.Lines(?:\+Stuck)?[.+]<?(\w+)", frame["function"] or "")
        if name and name[1] in planted:
            assert frame["file"] == (frame["line"] and "Lines.cs")
            found.setdefault(name[1], frame["line"])
    return found


def thread_frames(core, *options):
    return [frame for thread in heapscope.json("stacks", core, "--no-objects", *options)["threads"]
            for frame in thread["frames"]]


def check_threads(core):
    assert len(core.answers["threads"]) == 12
    assert planted_lines(thread_frames(core), core.answers["threads"]) == core.answers["threads"]


def test_frames_have_the_planted_lines(lines):
    check_threads(lines)


def test_suspended_methods_have_the_line_of_their_await(lines):
    frames = [group["frames"][0] for group in heapscope.json("stacks", lines, "--async")["async"]]

    assert len(lines.answers["awaits"]) == 5
    assert planted_lines(frames, lines.answers["awaits"]) == lines.answers["awaits"]


@on_runtimes("8", "10")
def test_lines_equal_those_at_clrmds_il_offsets(runtime):
    """ClrMD is wrong about a method that was replaced on the stack, so that one is left out."""
    core = dump(dotnet.scenario("blocked-threads", runtime=runtime), prepare=settle)
    ours = {frame["sp"]: frame["line"] for frame in thread_frames(core)
            if frame["kind"] == "managed"}
    theirs = {frame["sp"]: frame["line"] for thread in dotnet.oracle("stacks", core, "lines")
              for frame in thread["frames"] if frame["line"] and frame["method"] != "HotLoop"}

    assert len(theirs) > 300
    assert {sp: ours[sp] for sp in theirs} == theirs


@pytest.mark.slow
@pytest.mark.parametrize("major", ["10", pytest.param("8", marks=pytest.mark.soak)])
def test_precompiled_code_has_lines(major, tmp_path):
    app = published.executable(f"composite-{major}").with_name("Corpus.dll")
    with start(dotnet.program(app, "lines", runtime=major)) as process:
        settle(process)
        core = take(process, tmp_path / "core")
        image = re.findall(r"^(\w+)-(\w+) .*\.r2r\.dll$",
                           Path(f"/proc/{process.pid}/maps").read_text(), re.MULTILINE)
    branch = next(f for f in thread_frames(core) if f["function"] == "Corpus.Stacks.Lines.Branch")

    assert int(image[0][0], 16) < int(branch["address"], 16) < int(image[-1][1], 16)
    check_threads(core)
    core.path.unlink()


def test_the_pdb_of_another_build_gives_no_line(tmp_path):
    app = shutil.copytree(dotnet.assembly("Corpus").parent, tmp_path / "app")
    shutil.copy(dotnet.assembly("Corpus", debug=True).with_suffix(".pdb"), app)
    core = dump(dotnet.program(app / "Corpus.dll", "lines"), prepare=settle)

    assert set(planted_lines(thread_frames(core), core.answers["threads"]).values()) == {None}
