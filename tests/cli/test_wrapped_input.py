"""Dumps that come compressed or through a pipe, and files that are dumps of another kind."""

import gzip
import os
import resource
import struct
import subprocess

import pytest

from support import dump, heapscope, live, tenure, tool

pytestmark = pytest.mark.slow

PACKERS = ["zstd", "lz4", "xz", "gzip"]
SKIPPABLE_FRAME = struct.pack("<II4s", 0x184d2a5e, 4, b"note")


@pytest.fixture(scope="module")
def shop():
    return dump(tenure.program("shop"))


def pack(program, path, *options, input=None):
    return subprocess.run([tool(program), "-1", "-c", *options, path], check=True,
                          input=input, capture_output=True).stdout


def save(path, data):
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("program", PACKERS)
def test_the_same_answer_whatever_the_name(program, shop, scratch):
    packed = pack(program, shop)
    expected = heapscope.json("roots", shop)
    assert heapscope.json("roots", save(scratch / "dump.txt", packed)) == expected
    piped = heapscope.run("roots", "-", "--json", input=packed, encoding=None)
    assert piped.stdout.decode() == heapscope.text("roots", shop, "--json")


@pytest.mark.parametrize("packer, before", [
    ("zstd --long=30", b""), ("zstd --long=31", b""), ("pzstd", b""), ("zstd", SKIPPABLE_FRAME),
    ("lz4 -l", b""), ("lz4 -BD -BX -B4", b""), ("lz4", SKIPPABLE_FRAME), ("xz -T2", b""),
    ("bzip2", b""),
], ids=lambda value: value if isinstance(value, str) else "skippable" * bool(value))
def test_the_packers_other_forms(packer, before, shop, scratch):
    program, *options = packer.split()
    # Told the size of its input, zstd would choose a window no larger than that.
    packed = before + pack(program, "-", *options, input=shop.path.read_bytes())
    expected = heapscope.text("roots", shop)
    assert heapscope.text("roots", save(scratch / "dump", packed)) == expected
    assert heapscope.text("roots", "-", input=packed, encoding=None).decode() == expected


@pytest.mark.parametrize("packer", [*PACKERS, "lz4 -l"])
def test_streams_that_were_joined(packer, shop, scratch):
    program, *options = packer.split()
    data, step = shop.path.read_bytes(), 1 << 20
    joined = b"".join(pack(program, "-", *options, input=data[i:i + step])
                      for i in range(0, len(data), step))
    assert heapscope.json("roots", save(scratch / "dump", joined)) == heapscope.json("roots", shop)


def in_frames(program, data, scratch):
    """Each frame states its size, as in our own snapshots and the JVM's gzip files."""
    step = 1 << 19
    return [pack(program, save(scratch / "part", data[i:i + step]), *["-n"] * (program == "gzip"))
            for i in range(0, len(data), step)]


@pytest.mark.parametrize("program", ["zstd", "gzip"])
def test_independent_frames_are_verified_one_by_one(program, scratch):
    core = dump(tenure.program("shop"), "kernel")
    frames = in_frames(program, core.path.read_bytes(), scratch)
    whole, path = b"".join(frames), scratch / "dump"
    assert heapscope.json("roots", save(path, whole)) == heapscope.json("roots", core)
    assert "cannot be verified" in heapscope.run("types", save(path, whole[:-1]), status=3).stderr
    half = b"".join(frames[:len(frames) // 2])
    assert "cut short" in heapscope.run("types", save(path, half), "--live", status=(1, 3)).stderr
    damaged = bytearray(whole)
    damaged[len(half) - (6 if program == "gzip" else 2)] ^= 0x10  # a checksum
    assert "is damaged" in heapscope.run("types", save(path, damaged), status=1).stderr


def test_a_gzip_header_among_the_contents_is_no_member(shop, scratch):
    inner = gzip.compress(b"", 0, mtime=0)
    data = shop.path.read_bytes() + bytes(64) + inner
    stored = b"".join(gzip.compress(data[i:i + (1 << 20)], 0, mtime=0)
                      for i in range(0, len(data), 1 << 20))
    assert inner in stored
    assert heapscope.json("roots", save(scratch / "dump", stored)) == heapscope.json("roots", shop)


@pytest.mark.parametrize("inner, outer", [("gzip", "zstd"), ("zstd", "lz4")])
def test_two_layers(inner, outer, shop, scratch):
    twice = save(scratch / "dump", pack(outer, "-", input=pack(inner, shop)))
    assert heapscope.histogram(twice) == heapscope.histogram(shop)


def test_redirected_input_and_a_named_pipe(shop, scratch):
    with open(shop, "rb") as file:
        assert heapscope.histogram("-", stdin=file) == heapscope.histogram(shop)
    os.mkfifo(scratch / "fifo")
    with subprocess.Popen(["cp", shop, scratch / "fifo"]):
        assert heapscope.histogram(scratch / "fifo") == heapscope.histogram(shop)


@pytest.mark.parametrize("program", PACKERS)
def test_a_cut_stream_gives_a_partial_answer(program, scratch):
    # The kernel writes its notes first, so what is left is of some use.
    core = dump(tenure.program("shop"), "kernel")
    packed = pack(program, core, *(["-B4"] if program == "lz4" else []))
    cut = save(scratch / "cut", packed[:len(packed) // 2])
    assert "cut short" in heapscope.run("types", cut, "--live", status=(1, 3)).stderr
    # Only the checksum is lost, but without it nothing vouches for the rest.
    document = heapscope.json("types", save(cut, packed[:-1]), status=heapscope.PARTIAL)
    assert heapscope.by_name(document["types"]) == heapscope.histogram(core)
    assert "cannot be verified" in document["warnings"][0]


@pytest.mark.parametrize("program", PACKERS)
def test_a_damaged_stream_is_never_believed(program, shop, scratch):
    packed = bytearray(pack(program, shop))
    packed[len(packed) // 2] ^= 0x10
    assert "is damaged" in heapscope.run("types", save(scratch / "bad", packed), status=1).stderr


@pytest.mark.parametrize("data", [b"\x1f\x8b\x08" + bytes(7), b"\x1f\x8b\x08\0" + b"\xff" * 64,
                                  b"\x28\xb5\x2f\xfd", b"\x28\xb5\x2f\xfd" * 9, b"\xfd7zXZ\0",
                                  b"\x04\x22\x4d\x18\x64\x40" * 9])
def test_a_bad_header(data, scratch):
    errors = heapscope.run("types", save(scratch / "bad", data), status=1).stderr
    assert "is damaged" in errors or "cut short" in errors


def test_input_that_is_no_dump_is_refused_at_once():
    assert "is empty" in heapscope.run("types", "-", input="", status=1).stderr
    assert "not a core dump" in heapscope.run("types", "/dev/zero", status=1).stderr


def test_no_room_to_unpack(shop, scratch):
    done = heapscope.run(
        "types", save(scratch / "dump", pack("zstd", shop)), status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)))
    assert "set TMPDIR" in done.stderr and done.stdout == ""


def test_the_temporary_file_is_private_sparse_and_nameless(shop, scratch):
    zeros = 64 << 20
    with subprocess.Popen(heapscope.command("types", "-"), stdin=subprocess.PIPE,
                          env=heapscope.ENVIRONMENT | {"TMPDIR": "/dev/shm"}) as child:
        def spools():
            paths = (f"/proc/{child.pid}/fd/{fd}" for fd in os.listdir(f"/proc/{child.pid}/fd"))
            return [path for path in paths if os.stat(path).st_size > zeros]

        child.stdin.write(shop.path.read_bytes()[:4096] + bytes(zeros) + b"x" * (1 << 20))
        child.stdin.flush()
        live.wait_until(spools)
        status, link = os.stat(spools()[0]), os.readlink(spools()[0])
        child.kill()
    assert (status.st_nlink, status.st_mode & 0o777) == (0, 0o600)
    assert status.st_blocks * 512 < zeros // 8 and not link.startswith("/dev/shm")


@pytest.mark.parametrize("data, name, way_out", [
    (b"MDMP\x93\xa7", "Windows minidump", "heapscope snapshot"),
    (struct.pack("<IIII", 0xfeedfacf, 0x0100000c, 0, 4), "Mach-O", "heapscope snapshot"),
    (b"\x14\0\0\0!FastSerialization.1", ".gcdump", "dotnet-dump collect"),
    (b"\0\x12portable heap dump\0\0\0\x06", "OpenJ9", "HotSpot"),
], ids=["minidump", "mach-o", "gcdump", "phd"])
def test_other_kinds_are_refused_by_name(data, name, way_out, scratch):
    for content in data + bytes(8192), gzip.compress(data + bytes(8192)):
        errors = heapscope.run("report", save(scratch / "dump", content), status=1).stderr
        assert name in errors and way_out in errors
