"""snapshot: a standard core that needs no other file, and appears only when whole."""

import os
import re
import resource
import shutil
import stat
import struct
import subprocess

import pytest

from support import Program, dotnet, elfcore, heapscope, java, live, privileges, start, tenure, tool
from support.project import output

MIB = 1 << 20
PAGE = 4096


def snapshot(process, path, **options):
    return heapscope.json("snapshot", "-p", process.pid, "-o", path, **options)


@pytest.mark.parametrize("options", [[], ["--max-memory", "1M"]], ids=["in-memory", "spooled"])
def test_each_kind_of_mapping(options, scratch):
    core = scratch / "core"
    with start(live.subject("mappings")) as process:
        heapscope.run("snapshot", "-p", process.pid, "-o", core, *options)
    at = process.answers
    assert live.peek(core, at["sparse"], 2) == b"S\0"
    assert live.peek(core, at["sparse"] + 700 * MIB, 2) == b"S\0"
    assert live.peek(core, at["sparse"] + 300 * MIB, PAGE) == bytes(PAGE)
    assert live.peek(core, at["pair"], MIB) == live.peek(core, at["pair"] + MIB, MIB) == b"P" * MIB
    assert live.peek(core, at["file"], 3 * PAGE) == \
        b"a" * PAGE + b"F" + b"b" * (PAGE - 1) + b"c" * (PAGE // 2) + bytes(PAGE // 2)
    assert live.peek(core, at["file"] + 3 * PAGE, 1) is None
    assert live.peek(core, at["shared"] + 5 * MIB, 2) == b"H\0"
    assert live.peek(core, at["memfd"] + 9 * MIB, 2) == b"M\0"
    assert live.peek(core, at["secret"], 1) is None
    assert stat.S_IMODE(core.stat().st_mode) == 0o600
    assert core.stat().st_size > 1024 * MIB > 32 * core.stat().st_blocks * 512


def test_gdb_opens_it(scratch):
    program = live.subject("sleeper", "fill=1")
    with start(program) as process:
        snapshot(process, scratch / "core")
    text = output(tool("gdb"), "-batch", "-nx", "-ex", "thread apply all bt",
                  "-ex", f"x/2c {process.answers['filled']}", program.argv[0], scratch / "core",
                  env={})
    assert f"LWP {process.answers['sleeper']}" in text
    assert "sleep_named" in text and "serve" in text and "120 'x'" in text


def test_dotnet_dump_opens_it(scratch):
    with start(dotnet.scenario("basics")) as process:
        snapshot(process, scratch / "core")
    text = output(*dotnet.sos_command(scratch / "core", "dumpheap -stat"),
                  env=dotnet.sos_environment())
    count, size = re.search(r"([\d,]+) +([\d,]+) Corpus\.Session$", text, re.MULTILINE).groups()
    assert heapscope.histogram(scratch / "core")["Corpus.Session"] == \
        (int(count.replace(",", "")), int(size.replace(",", "")))


@pytest.mark.parametrize("program", [lambda: dotnet.scenario("basics"),
                                     lambda: tenure.program("shop", variant="O2-shared"),
                                     lambda: java.scenario("basics")],
                         ids=["dotnet", "tenure", "jvm"])
def test_it_needs_no_other_file(program, scratch):
    with start(program()) as process:
        snapshot(process, scratch / "core")
    (scratch / "empty").mkdir()
    for command in "types", "roots":
        alone = heapscope.json(command, scratch / "core", "--sysroot", scratch / "empty")
        assert alone == heapscope.json(command, scratch / "core")
        assert not any("--sysroot" in warning for warning in alone["warnings"])


def test_names_outlast_the_program(scratch):
    shop = shutil.copy(tenure.program("shop").argv[0], scratch)
    with start(Program([shop])) as process:
        snapshot(process, scratch / "core")
    os.unlink(shop)
    document = heapscope.json("roots", scratch / "core")
    assert document["warnings"] == []
    assert "registry.slots[3].owner" in {root["name"] for root in document["roots"]}


def test_thread_names_are_kept(scratch):
    with start(live.subject("sleeper")) as process:
        snapshot(process, scratch / "core")
    assert f'{process.answers["sleeper"]} "sleeper"' in heapscope.text("stacks", scratch / "core")


@pytest.mark.parametrize("extension, program",
                         [("zst", "zstd"), ("lz4", "lz4"), ("xz", "xz"), ("gz", "gzip")])
def test_the_extension_asks_for_compression(extension, program, scratch):
    with start(live.subject("fill=4")) as process, open(scratch / "core", "wb") as core:
        snapshot(process, scratch / f"core.{extension}")
        subprocess.run([tool(program), "-dc", scratch / f"core.{extension}"], stdout=core,
                       check=True)
    assert live.peek(scratch / "core", process.answers["filled"], 4 * MIB) == b"x" * 4 * MIB


@pytest.mark.parametrize("extension", ["zst", "lz4", "xz", "gz"])
def test_a_flipped_bit_is_an_error(extension, scratch):
    path = scratch / f"core.{extension}"
    with start(live.subject()) as process:
        snapshot(process, path)
    assert heapscope.json("info", path)["pid"] == process.pid
    packed = path.read_bytes()
    for eighths in range(1, 8):
        flipped = bytearray(packed)
        flipped[len(packed) * eighths // 8] ^= 1 << eighths
        path.write_bytes(flipped)
        done = heapscope.run("info", path, "--json", status=(0, 1))
        # A few bits, such as those that choose between two equal matches, change no content.
        assert "is damaged" in done.stderr or unpacked(extension, flipped) == \
            unpacked(extension, packed)


def unpacked(extension, data):
    program = {"zst": "zstd", "gz": "gzip"}.get(extension, extension)
    return subprocess.run([tool(program), "-dc"], input=data, capture_output=True).stdout


@pytest.mark.parametrize("first_version", [False, True], ids=["now", "0.1.0"])
def test_any_cut_is_reported_with_its_size(first_version, scratch):
    core = scratch / "core"
    with start(tenure.program("shop")) as process:
        snapshot(process, core)
    notes, *_, files = elfcore.segments(core)
    size = core.stat().st_size
    lengths = [size - 1, size - MIB, files.offset + 1, files.offset, files.offset // 2]
    if first_version:
        # That had no header for the files.
        with core.open("r+b") as file:
            os.pwrite(file.fileno(), struct.pack("<H", len(list(elfcore.segments(core))) - 1), 56)
    else:
        lengths.append(notes.offset + 100)
    whole = heapscope.json("info", core)
    assert (whole["cut"], whole["warnings"]) == (0, [])
    for length in lengths:
        os.truncate(core, length)
        document = heapscope.json("info", core, status=(0, 3))
        assert document["cut"] == size - length
        assert re.search("cut short.*snapshot again", document["warnings"][0])


def test_to_standard_output(scratch):
    with start(tenure.program("shop")) as process:
        done = heapscope.run("snapshot", "-p", process.pid, "-o", "-", encoding=None)
        snapshot(process, scratch / "core")
    (scratch / "piped").write_bytes(done.stdout)
    assert len(done.stdout) == (scratch / "core").stat().st_size
    assert heapscope.histogram(scratch / "piped") == heapscope.histogram(scratch / "core")


@pytest.mark.parametrize("name", ["core", "core.zst"])
def test_a_failed_write_leaves_only_the_older_file(name, scratch):
    (scratch / name).write_text("older")
    with start(live.subject("fill=4")) as process:
        done = heapscope.run(
            "snapshot", "-p", process.pid, "-o", scratch / name, "--force", status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (PAGE * 16, PAGE * 16)))
    assert f"cannot write '{scratch / name}': File too large" in done.stderr
    assert os.listdir(scratch) == [name] and (scratch / name).read_text() == "older"


def test_a_full_disk(scratch):
    small = privileges.with_mounts(f"mount -t tmpfs -o size=1m none {scratch}; cd {scratch}")
    script = 'echo older >core; "$@"; echo $? $(ls -A) $(cat core)'
    with start(live.subject("fill=4")) as process:
        done = heapscope.run("snapshot", "-p", process.pid, "-o", "core", "--force",
                             under=[*small, "sh", "-c", script, "sh"])
    assert done.stdout == "1 core older\n" and "No space left on device" in done.stderr


def test_wrong_usage(scratch):
    with start(live.subject()) as process:
        assert "-o FILE" in heapscope.run("snapshot", "-p", process.pid, status=2).stderr
        heapscope.run("snapshot", "-p", process.pid, "-o", "-", "--json", status=2)
        assert "cannot write" in heapscope.run("snapshot", "-p", process.pid, "-o",
                                               scratch / "no" / "core", status=1).stderr
