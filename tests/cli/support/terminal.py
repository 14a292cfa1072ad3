"""Drive heapscope through a terminal, as a person would."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

from . import heapscope
from .project import TIMEOUT, Argument


def screen(columns: int, *arguments: Argument) -> str:
    """All that a command shows on a terminal of that width, warnings too, but no progress."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    shown = b""
    with subprocess.Popen(heapscope.command(*arguments), stdin=subprocess.DEVNULL, stdout=theirs,
                          stderr=theirs, env=heapscope.ENVIRONMENT | {"TERM": "xterm"}) as child:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], TIMEOUT)[0] and (data := os.read(ours, 65536)):
                shown += data
        os.close(ours)
    assert child.returncode in (heapscope.COMPLETE, heapscope.PARTIAL), shown
    lines = re.sub(r"\x1b\[[0-9;]*[mK]", "", shown.decode()).split("\r\n")
    return "\n".join(line.rpartition("\r")[2] for line in lines)


class Terminal:
    def __init__(self, home: Path, *arguments: Argument) -> None:
        argv = heapscope.command(*arguments)
        self.pid, self.fd = pty.fork()
        if not self.pid:
            os.execve(argv[0], argv, heapscope.ENVIRONMENT | {"HOME": str(home), "TERM": "xterm"})
        self.unread = b""

    def type(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def until(self, text: str) -> str:
        """What appears up to and including the text."""
        deadline = time.monotonic() + TIMEOUT
        while text.encode() not in self.unread:
            ready, _, _ = select.select([self.fd], [], [], max(0, deadline - time.monotonic()))
            assert ready, f"waited for {text!r} after {self.unread[-2000:]!r}"
            self.unread += os.read(self.fd, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode() + text

    def status(self) -> int:
        process = os.pidfd_open(self.pid)
        if not select.select([process], [], [], TIMEOUT)[0]:
            os.kill(self.pid, signal.SIGKILL)
        os.close(process)
        _, status = os.waitpid(self.pid, 0)
        os.close(self.fd)
        return os.waitstatus_to_exitcode(status)
