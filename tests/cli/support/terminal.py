"""Drive heapscope through a terminal, as a person would."""

import os
import pty
import select
import signal
import time
from pathlib import Path

from . import heapscope
from .project import TIMEOUT, Argument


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
