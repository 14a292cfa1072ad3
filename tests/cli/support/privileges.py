"""Namespaces, other users and cgroups. Without the rights a test is skipped, or fails in CI."""

import contextlib
import os
import subprocess
from pathlib import Path
from typing import Iterator

from . import live
from .project import Unavailable, tool

MOUNT = Path("/sys/fs/cgroup")

Prefix = list[str]


def require(*command: str) -> Prefix:
    """Check that a command such as `unshare` can run another, and return it as a prefix."""
    prefix = [tool(command[0]), *command[1:]]
    done = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"not privileged enough: {done.stderr.strip()}")
    return prefix


def as_nobody(*options: str) -> Prefix:
    return require("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *options)


def with_mounts(script: str, *options: str) -> Prefix:
    """Run a command in a mount namespace of its own, after `script`."""
    return [*require("unshare", "--mount", *options), "sh", "-ec", f'{script}; exec "$@"', "sh"]


class Cgroup:
    """A new group below our own, under whichever version has the controller."""

    def __init__(self, path: Path, controller: str, is_v1: bool) -> None:
        self.path, self.controller, self.is_v1 = path, controller, is_v1
        self.join: Prefix = ["/bin/sh", "-c", 'echo $$ >"$0" && exec "$@"', f"{path}/cgroup.procs"]

    def set(self, v1_file: str, v2_file: str, value: int) -> None:
        (self.path / (v1_file if self.is_v1 else v2_file)).write_text(str(value))

    def child(self, name: str) -> "Cgroup":
        if not self.is_v1:
            (self.path / "cgroup.subtree_control").write_text(f"+{self.controller}")
        (self.path / name).mkdir()
        return Cgroup(self.path / name, self.controller, self.is_v1)

    def as_container(self) -> Prefix:
        """Join, and see no group above this one, as in Docker and Kubernetes."""
        if not self.is_v1:
            mount = f"mount -t tmpfs none {MOUNT}; mount -t cgroup2 none {MOUNT}"
        else:
            top = MOUNT / self.controller
            mount = f"mount --bind {self.path} {top}"
        return [*self.join, *with_mounts(mount, "--cgroup")]


@contextlib.contextmanager
def cgroup(controller: str) -> Iterator[Cgroup]:
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    ours = {name: path for _, names, path in lines for name in names.split(",")}
    is_v1 = controller in ours
    parent = Path(f"{MOUNT}/{controller}{ours[controller]}" if is_v1 else f"{MOUNT}{ours['']}")
    path = parent / f"heapscope-test-{os.getpid()}"
    try:
        try:
            path.mkdir()
            if not is_v1 and controller not in (path / "cgroup.controllers").read_text().split():
                raise OSError("the controller is not delegated")
        except OSError as error:
            raise Unavailable(f"cannot make a {controller} cgroup: {error}") from error
        yield Cgroup(path, controller, is_v1)
    finally:
        for procs in sorted(path.rglob("cgroup.procs"), key=lambda p: -len(p.parts)):
            live.wait_until(lambda: not procs.read_text())
            procs.parent.rmdir()
