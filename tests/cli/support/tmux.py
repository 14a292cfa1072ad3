"""A shell in a real terminal: a tmux server of the test's own."""

import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

from . import heapscope
from .project import TIMEOUT, Argument, tool, word


class Tmux:
    def __init__(self, width: int = 80, height: int = 24) -> None:
        # The path of a socket must be short.
        self.folder = tempfile.TemporaryDirectory(prefix="tmux-")
        self.socket = Path(self.folder.name) / "socket"
        self.run("new-session", "-d", "-x", width, "-y", height,
                 "exec env PS1='sh> ' ENV= sh -i")
        self.run("set-option", "status", "off")
        self.resize(width, height)
        self.until("sh>")

    def run(self, *arguments: Argument) -> str:
        argv = [word(tool("tmux")), "-u", "-f", "/dev/null", "-S", word(self.socket)]
        return subprocess.check_output([*argv, *map(word, arguments)], encoding="utf-8",
                                       timeout=TIMEOUT,
                                       env=heapscope.ENVIRONMENT | {"SHELL": "/bin/sh"})

    def close(self) -> None:
        self.run("kill-server")
        self.folder.cleanup()

    def resize(self, width: int, height: int) -> None:
        self.run("resize-window", "-x", width, "-y", height)

    def keys(self, *names: str) -> None:
        """By their names in tmux, such as "Enter" or "C-c"."""
        self.run("send-keys", *names)

    def type(self, text: str) -> None:
        self.run("send-keys", "-l", "--", text)

    def enter(self, text: str) -> None:
        self.type(text)
        self.keys("Enter")

    def start(self, *arguments: Argument, before: str = "") -> None:
        """Run heapscope. The shell then prints its exit status."""
        self.enter(f"{before} {shlex.join(heapscope.command(*arguments))}; echo status=$?")

    def state(self, name: str) -> str:
        return self.run("display-message", "-p", f"#{{{name}}}").strip()

    def screen(self, codes: bool = False) -> str:
        return self.run("capture-pane", "-p", *["-e"] * codes)

    def wait(self, done: Callable[[str], object]) -> str:
        deadline = time.monotonic() + TIMEOUT
        while not done(screen := self.screen()):
            assert time.monotonic() < deadline, f"waited in vain on this screen:\n{screen}"
            time.sleep(0.01)
        return screen

    def until(self, *texts: str) -> str:
        """The screen, once it has all of the texts."""
        return self.wait(lambda screen: all(text in screen for text in texts))
