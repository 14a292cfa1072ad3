"""Kernel cores that lack the headers by which a file is usually known."""

import shutil
from pathlib import Path

import pytest

from support import Program, dotnet, heapscope, native, published, settle, start, take
from support.heapscope import PARTIAL

ANONYMOUS_MEMORY_ONLY = "0x3"


def core_without_headers(variant, folder):
    executable = shutil.copy(native.program("frames", variant=variant).argv[0], folder / "frames")
    with start(Program([executable])) as process:
        settle(process)
        Path(f"/proc/{process.pid}/coredump_filter").write_text(ANONYMOUS_MEMORY_ONLY)
        return take(process, folder / "core", "kernel")


def warned(document, *words):
    return any(all(str(word) in text for word in words) for text in document["warnings"])


@pytest.mark.parametrize("variant", ["gcc-O2", "clang-O0"])
def test_stacks_are_whole_without_elf_headers(variant, tmp_path):
    core = core_without_headers(variant, tmp_path)
    document = heapscope.json("stacks", core)

    assert native.our_frames(document) == native.gdb_frames(tmp_path / "frames", core)
    assert warned(document, "not by build id")


def test_without_elf_headers_another_build_or_a_missing_file_is_named(tmp_path):
    core = core_without_headers("gcc-O2", tmp_path)
    shutil.copy(native.program("frames", variant="gcc-O0").argv[0], tmp_path / "frames")
    changed = heapscope.json("stacks", core, status=PARTIAL)
    (tmp_path / "frames").unlink()
    missing = heapscope.json("stacks", core, status=PARTIAL)

    assert warned(changed, tmp_path / "frames", "another build")
    assert warned(missing, tmp_path / "frames", "--sysroot")
    assert changed["threads"] == missing["threads"]


def test_a_static_program_without_elf_headers_is_named_with_the_way_out(tmp_path):
    core = core_without_headers("gcc-O2-static", tmp_path)

    assert warned(heapscope.json("stacks", core, status=PARTIAL), tmp_path / "frames",
                  "coredump_filter")


def composite_app(major, folder):
    shutil.copytree(published.executable(f"composite-{major}").parent, folder / "app")
    return dotnet.program(folder / "app/Corpus.dll", "blocked-handlers", runtime=major)


def managed_frames(document):
    return {thread["tid"]: [(f["sp"], f["function"], f["roots"]) for f in thread["frames"]
                            if f["kind"] == "managed"]
            for thread in document["threads"]}


@pytest.mark.parametrize("major", ["8", "10"])
def test_stacks_through_a_composite_image_are_whole_in_a_kernel_core(major, scratch):
    with start(composite_app(major, scratch)) as process:
        settle(process)
        reference = take(process, scratch / "reference")
        core = take(process, scratch / "core", "kernel")
    document = heapscope.json("stacks", core)
    ours = {tid: {sp for sp, _, _ in frames} for tid, frames in managed_frames(document).items()}
    theirs = [(thread["tid"], frame["sp"]) for thread in dotnet.oracle("stacks", reference)
              for frame in thread["frames"] if (frame["type"] or "").startswith("Corpus.")]

    assert document["warnings"] == []
    assert len(theirs) > 10 and all(sp in ours[tid] for tid, sp in theirs)
    assert managed_frames(document) == managed_frames(heapscope.json("stacks", reference))


def test_another_composite_image_or_a_missing_one_is_named(scratch):
    with start(composite_app("10", scratch)) as process:
        settle(process)
        core = take(process, scratch / "core", "kernel")
    image = scratch / "app/Corpus.r2r.dll"
    shutil.copy(published.executable("composite-8").with_name(image.name), image)
    changed = heapscope.json("stacks", core, status=PARTIAL)
    image.unlink()
    missing = heapscope.json("stacks", core, status=PARTIAL)

    assert warned(changed, image, "another build")
    assert warned(missing, image, "--sysroot")
