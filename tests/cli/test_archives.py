"""Dumps inside zip and tar archives, and inside apport's crash reports."""

import base64
import gzip
import io
import os
import shlex
import subprocess
import tarfile
import zipfile

import pytest

from support import dump, heapscope, tenure, tool
from support.heapscope import NO_ANSWER, PARTIAL

BESIDE = {"README": b"See the ticket.\n", "logs/app.json": b'{"level": "warn"}\n',
          "logs/old.log.gz": gzip.compress(b"started\n" * 1000), "empty": b""}


@pytest.fixture(scope="module")
def shop():
    return dump(tenure.program("shop"))


@pytest.fixture(scope="module")
def core(shop):
    return shop.path.read_bytes()


def as_zip(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def as_tar(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def quick_gzip(data):
    return gzip.compress(data, 1)


def as_crash(core):
    """apport encodes each block by itself, so most lines end in padding."""
    packed, step = quick_gzip(core), 10_000
    lines = (b" " + base64.b64encode(packed[at:at + step]) + b"\n"
             for at in range(0, len(packed), step))
    return (b"ProblemType: Crash\nProcStatus:\n Name: shop\nSignal: 6\nCoreDump: base64\n"
            + b"".join(lines) + b"Uname: Linux\n")


def save(folder, data):
    (folder / "input").write_bytes(data)
    return folder / "input"


def refusal(path, *options):
    return heapscope.run("types", path, *options, status=NO_ANSWER).stderr


WRAPPERS = {
    "zip": lambda core: as_zip(BESIDE | {"core": core, "shop": heapscope.PATH.read_bytes()}),
    "tar": lambda core: as_tar({"dumps/core": core} | BESIDE),
    "tar.gz": lambda core: quick_gzip(as_tar(BESIDE | {"core": core})),
    "gz-in-tar": lambda core: as_tar(BESIDE | {"core.gz": quick_gzip(core)}),
    "tar.gz-in-zip": lambda core: as_zip({"app.jar": as_zip(BESIDE),
                                          "all.tgz": quick_gzip(as_tar({"core": core}))}),
    "crash": as_crash,
    "crash-crlf": lambda core: as_crash(core).replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_the_same_answer_from_a_file_and_a_pipe(wrapper, shop, core, scratch):
    wrapped, expected = WRAPPERS[wrapper](core), heapscope.text("roots", shop)

    assert heapscope.text("roots", save(scratch, wrapped)) == expected
    assert heapscope.text("roots", "-", input=wrapped, encoding=None).decode() == expected


@pytest.mark.parametrize("options", ["--sparse", "--sparse --format=posix --zstd"])
def test_what_tar_itself_writes(options, shop, scratch):
    subprocess.run([tool("tar"), *options.split(), "-cf", scratch / "input", "-C",
                    shop.path.parent, shop.path.name], check=True)

    assert heapscope.json("roots", scratch / "input") == heapscope.json("roots", shop)


def test_the_user_picks_one_of_several(shop, core, scratch):
    other = dump(tenure.program("spaces"))
    both = save(scratch, as_zip({"früh/a.core": core, "spät/b core": other.path.read_bytes()}))

    assert "1: 'früh/a.core'" in refusal(both) and "2: 'spät/b core'" in refusal(both)
    assert "matches no single dump" in refusal(both, "--member", "3")
    for member in "spät/b core", "b core", "2":
        assert heapscope.histogram(both, "--member", member) == heapscope.histogram(other)
    report = heapscope.json("report", both, "--member", "früh/a.core", "--min-suspect", "1K")
    heapscope.run(*shlex.split(report["suspects"][0]["next"])[1:])
    assert (heapscope.json("diff", both, both, "--member", "1", "--member", "2")["types"]
            == heapscope.json("diff", shop, other)["types"])


def test_a_stored_path_is_only_text(core, scratch):
    (scratch / "work").mkdir()
    names = ["../escaped", str(scratch / "absolute\x1b[2J")]
    archive = save(scratch, as_tar(dict.fromkeys(names, core)))

    assert "absolute\\x1b[2J" in refusal(archive)
    for number in "12":
        heapscope.run("types", archive, "--member", number, cwd=scratch / "work")
    assert sorted(os.listdir(scratch)) == ["input", "work"] and not os.listdir(scratch / "work")


def test_the_limit_holds_for_a_sparse_member(core, scratch):
    with (scratch / "core").open("wb") as file:
        file.write(core[:8192])
        file.truncate(2 << 40)
    subprocess.run([tool("tar"), "--sparse", "-cf", "input", "core"], cwd=scratch, check=True)

    assert "larger than the limit of 1.0 TiB" in refusal(scratch / "input")


@pytest.mark.parametrize("wrap", [as_tar, as_zip, lambda members: as_crash(members["core"])],
                         ids=["tar", "zip", "crash"])
def test_a_cut_within_the_dump(wrap, core, scratch):
    wrapped = wrap({"core": core})
    cut = save(scratch, wrapped[:len(wrapped) * 9 // 10])

    assert "is cut short: only" in heapscope.run("types", cut, status=(NO_ANSWER, PARTIAL)).stderr


def test_each_refusal_names_its_cause(core, scratch):
    stored = as_zip({"core": core}, zipfile.ZIP_STORED)
    encrypted, damaged, deep = bytearray(stored), bytearray(stored), core[:8192]
    for flags in 6, stored.rindex(b"PK\1\2") + 8:
        encrypted[flags] |= 1
    damaged[len(stored) // 2] ^= 1
    for _ in range(8):
        deep = as_zip({"inner": deep})

    for data, cause in [(as_zip({}), "empty archive"), (as_tar(BESIDE), "no core dump"),
                        (encrypted, "encrypted"), (damaged, "CRC"), (deep, "6 layers"),
                        (as_tar(BESIDE | {"core": core})[:1100], "cut short"),
                        (as_zip(BESIDE)[:40], "cut short"),
                        (as_zip({"app.dmp": b"MDMP" + bytes(99)}), "Windows minidump"),
                        (b"ProblemType: Crash\nSignal: 6\n", "no core in it"),
                        (as_crash(core).replace(b"\n H4sI", b"\n H4!I"), "not all base64")]:
        assert cause in refusal(save(scratch, data))
