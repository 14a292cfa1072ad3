"""Dumps that were copied as if they were text are refused, and the message says what happened."""

import gzip
import os
import pty
import random
import subprocess

import pytest

from support import dump, heapscope, java, live, start, take


def through_a_terminal(data):
    """What `docker run -t` or `kubectl exec -t` does to a program's output."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=theirs) as cat:
        received = bytearray()
        for at in range(0, len(data), 1024):
            piece = data[at:at + 1024]
            cat.stdin.write(piece)
            cat.stdin.flush()
            wanted = len(received) + len(piece) + piece.count(b"\n")
            while len(received) < wanted:
                received += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    return received


def as_powershell_does(data, console, saved):
    return data.decode(console, "replace").replace("\n", "\r\n").encode(saved)


CHANGES = {
    "lf-to-crlf": (lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"), "LF to CRLF"),
    "terminal": (through_a_terminal, "without -t"),
    "crlf-to-lf": (lambda data: data.replace(b"\r\n", b"\n"), "CRLF to LF"),
    "powershell-5": (lambda data: as_powershell_does(data, "cp437", "utf-16"), "PowerShell"),
    "powershell-7": (lambda data: as_powershell_does(data, "utf-8", "utf-8"), "PowerShell"),
    "out-file-utf8": (lambda data: as_powershell_does(data, "cp850", "utf-8-sig"), "PowerShell"),
}


@pytest.fixture(scope="module", params=["gcore", "kernel", "snapshot", "hprof", "gzip"])
def original(request, module_scratch):
    if request.param == "hprof":
        return java.hprof(dump(java.scenario("basics"), "hprof")).path.read_bytes()
    path = module_scratch / request.param
    # The program ignores its environment, which puts line ends into its memory.
    program = live.subject()
    program.env["LINES"] = "one\r\ntwo\r\n"
    with start(program) as process:
        if request.param in ("snapshot", "gzip"):
            heapscope.run("snapshot", "-p", process.pid, "-o", path)
        else:
            take(process, path, request.param)
    if request.param == "gzip":
        # With more noise, the lack of CRLFs cannot be chance.
        return gzip.compress(path.read_bytes() + random.Random(1).randbytes(2 << 20), 1)
    return path.read_bytes()


@pytest.mark.parametrize("change", CHANGES)
def test_the_cause_is_named(change, original, scratch):
    convert, cause = CHANGES[change]
    (scratch / "dump").write_bytes(original)
    heapscope.run("info", scratch / "dump")
    (scratch / "dump").write_bytes(convert(original))
    for command in "info", "report":
        done = heapscope.run(command, scratch / "dump", status=heapscope.NO_ANSWER)
        assert cause in done.stderr and done.stdout == ""
