"""Dumps that come compressed or through a pipe, and files that are dumps of another kind."""

import gzip
import io
import os
import resource
import struct
import subprocess
import tarfile

import pytest

from support import dump, heapscope, live, tenure, tool

PACKERS = ["zstd", "lz4", "xz", "gzip"]


@pytest.fixture(scope="module")
def shop():
    return dump(tenure.program("shop"))


def pack(program, path, *options):
    return subprocess.run([tool(program), "-1", "-c", *options, path], check=True,
                          capture_output=True).stdout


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


def test_many_gzip_members_and_two_layers(shop, scratch):
    data, step = shop.path.read_bytes(), 1 << 20
    members = b"".join(gzip.compress(data[i:i + step], 1) for i in range(0, len(data), step))
    assert heapscope.histogram(save(scratch / "one", members)) == heapscope.histogram(shop)
    twice = save(scratch / "two", pack("zstd", scratch / "one"))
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
    whole = heapscope.histogram(core)
    packed = pack(program, core, *(["-B4"] if program == "lz4" else []))
    statuses = set()
    for percent in 50, 90, 99:
        cut = save(scratch / "cut", packed[:len(packed) * percent // 100])
        done = heapscope.run("types", cut, "--live", status=(0, 1, 3))
        assert "cut short" in done.stderr
        assert done.returncode or heapscope.histogram(cut) == whole
        statuses.add(done.returncode)
    assert heapscope.PARTIAL in statuses


@pytest.mark.parametrize("program", PACKERS)
def test_a_damaged_stream_is_never_believed(program, shop, scratch):
    packed = bytearray(pack(program, shop))
    packed[len(packed) // 2] ^= 0x10
    assert "is damaged" in heapscope.run("types", save(scratch / "bad", packed), status=1).stderr


@pytest.mark.parametrize("data", [b"\x1f\x8b\x08", b"\x1f\x8b\x08\xff" + bytes(64),
                                  b"\x28\xb5\x2f\xfd", b"\xfd7zXZ\0", b"\x04\x22\x4d\x18" * 9])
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


def tar():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("core"))
    return data.getvalue()


@pytest.mark.parametrize("data, name, way_out", [
    (b"MDMP\x93\xa7", "Windows minidump", "heapscope snapshot"),
    (struct.pack("<IIII", 0xfeedfacf, 0x0100000c, 0, 4), "Mach-O", "heapscope snapshot"),
    (b"\x14\0\0\0!FastSerialization.1", ".gcdump", "dotnet-dump collect"),
    (tar(), "tar archive", "extract"),
], ids=["minidump", "mach-o", "gcdump", "tar"])
def test_other_kinds_are_refused_by_name(data, name, way_out, scratch):
    for content in data + bytes(8192), gzip.compress(data + bytes(8192)):
        errors = heapscope.run("report", save(scratch / "dump", content), status=1).stderr
        assert name in errors and way_out in errors
