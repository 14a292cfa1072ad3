"""An arm64 machine under qemu-system-aarch64, with Debian's kernel and no network.

It sees the checkout and the toolchains at the host's paths, and its /lib is a link into those. So
its dumps name files that the host has, and open without --sysroot.
"""

import atexit
import contextlib
import ctypes
import dataclasses
import functools
import itertools
import os
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from .programs import Process, Program
from .project import BUILD, ROOT, TIMEOUT, TOOLCHAINS, Argument, output, tool, toolchain, word

PR_SET_PDEATHSIG = 1
JARS = Path("/usr/share/java")
# Writing to the shared folder is slow, so a dump goes to the guest's memory and then to a raw disk.
DUMPS = Path("/dumps")
DISK_BYTES = 8 << 30

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /usr {dumps}
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 groups /sys/fs/cgroup
mount -t tmpfs -o size=90% dumps {dumps}
for module in $(cat /modules); do insmod /$module; done
{mounts}
ln -s {root}/usr/lib /lib; ln -s {root}/usr/lib /usr/lib
echo {dumps}/core.%p >/proc/sys/kernel/core_pattern
ulimit -c unlimited
ip link set lo up
stty -echo
echo @0
while read -r job; do sh $job </dev/null >$job.out 2>&1; echo @$?; done
"""


@dataclasses.dataclass(frozen=True)
class Machine:
    """A kind of guest. Each is booted when it is first used, and lasts as long as the tests."""

    pages: str = "4k"
    cpu: str = "neoverse-n1"
    # More options for qemu.
    options: tuple[str, ...] = ()

    @property
    def guest(self) -> "Guest":
        return _boot(self)

    @contextlib.contextmanager
    def start(self, program: Program) -> Iterator[Process]:
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.guest.shared) as folder:
            process = GuestProcess(self.guest, program, Path(folder))
            try:
                yield process
            finally:
                self.guest.shell(f"kill -KILL {process.pid}; rm -f {DUMPS}/*.{process.pid}", False)


class Guest:
    """It takes commands on its console, one at a time."""

    def __init__(self, machine: Machine) -> None:
        BUILD.mkdir(exist_ok=True)
        # The one folder to which both sides write. Neither caches it.
        self.shared = Path(tempfile.mkdtemp(prefix="shared-", dir=BUILD))
        self._jobs = itertools.count()
        atexit.register(shutil.rmtree, self.shared)
        self._disk = self.shared / "disk"
        self._clear_disk()
        kernel = toolchain("arm64", f"kernel-{machine.pages}")
        folders = [ROOT, TOOLCHAINS.resolve(), *([JARS] if JARS.exists() else []), self.shared]
        argv: list[Argument] = [
            tool("qemu-system-aarch64"), "-M", "virt", "-cpu", machine.cpu, "-smp", 2, "-m", 3072,
            "-nic", "none", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", kernel / "vmlinuz", "-initrd", self._make_initramfs(kernel, folders),
            "-append", "console=ttyAMA0 loglevel=2 panic=-1 mitigations=off cryptomgr.notests "
            "transparent_hugepage=never",
            "-drive", f"file={self._disk},id=disk,if=none,format=raw,cache=unsafe,discard=unmap,"
            "detect-zeroes=unmap", "-device", "virtio-blk-device,drive=disk", *machine.options]
        for tag, folder in enumerate(folders):
            access = "" if folder == self.shared else ",readonly=on"
            argv += ["-fsdev",
                     f"local,id=f{tag},path={folder},security_model=none,multidevs=remap{access}",
                     "-device", f"virtio-9p-device,fsdev=f{tag},mount_tag=f{tag}"]
        prctl = ctypes.CDLL(None).prctl
        self.qemu = subprocess.Popen(
            [word(argument) for argument in argv], bufsize=0, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        atexit.register(self.qemu.kill)
        self._await_status()

    def _make_initramfs(self, kernel: Path, folders: list[Path]) -> Path:
        root, files = toolchain("arm64", "root"), self.shared / "initramfs"
        mounts = [f"mkdir -p {folder}; mount -t 9p -o trans=virtio,msize=512000,"
                  f"cache={'none' if folder == self.shared else 'loose'} f{tag} {folder}"
                  for tag, folder in enumerate(folders)]
        shutil.copytree(kernel, files, ignore=shutil.ignore_patterns("vmlinuz"))
        (files / "bin").mkdir()
        shutil.copy(root / "usr/bin/busybox", files / "bin")
        (files / "init").write_text(INIT.format(mounts="\n".join(mounts), root=root, dumps=DUMPS))
        (files / "init").chmod(0o755)
        archive = files.with_suffix(".cpio")
        subprocess.run([tool("cpio"), "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", archive],
                       cwd=files, check=True, text=True,
                       input="\n".join(str(path.relative_to(files)) for path in files.rglob("*")))
        return archive

    def _await_status(self) -> int:
        assert self.qemu.stdout
        console = b""
        while not console.endswith(b"\n") or not console.splitlines()[-1].startswith(b"@"):
            ready = select.select([self.qemu.stdout], [], [], TIMEOUT)[0]
            data = os.read(self.qemu.stdout.fileno(), 4096) if ready else b""
            assert data, f"the guest does not answer:\n{console.decode(errors='replace')}"
            console += data
        return int(console.splitlines()[-1][1:])

    def shell(self, script: str, check: bool = True) -> str:
        """Run a script with busybox's sh, and return what it printed."""
        assert self.qemu.stdin
        job = self.shared / f"job-{next(self._jobs)}"
        job.write_text(script)
        self.qemu.stdin.write(f"{job}\n".encode())
        status, printed = self._await_status(), job.with_suffix(".out").read_text(errors="replace")
        job.unlink()
        job.with_suffix(".out").unlink()
        assert not (check and status), f"'{script}' gave {status} in the guest:\n{printed}"
        return printed

    def run(self, *argv: Argument) -> str:
        return self.shell(shlex.join(["env", "-i", *map(word, argv)]))

    def fetch(self, inner: Path, path: Path) -> None:
        """Move a file from the guest's memory to the host."""
        size = self.shell(f"dd if={inner} of=/dev/vda bs=1M conv=sync oflag=direct status=none && "
                          f"stat -c %s {inner} && rm {inner}")
        output("cp", "--sparse=always", self._disk, path)
        os.truncate(path, int(size))
        self._clear_disk()

    def _clear_disk(self) -> None:
        with self._disk.open("wb") as disk:
            disk.truncate(DISK_BYTES)


@functools.cache
def _boot(machine: Machine) -> Guest:
    return Guest(machine)


class GuestProcess(Process):
    """Its standard input is a pipe that it holds open itself, and its output is a file."""

    def __init__(self, guest: Guest, program: Program, folder: Path) -> None:
        self.guest = guest
        self._pipe = Path("/tmp", folder.name)
        command = shlex.join(["env", "-i", *(f"{k}={v}" for k, v in program.env.items()),
                              *map(word, program.argv)])
        pid = guest.shell(f"cd {folder} && mkfifo {self._pipe} && : >stdout || exit\n"
                          f"{command} <>{self._pipe} >>stdout 2>stderr &\n"
                          "echo $!")
        super().__init__(program, int(pid), folder)
        self._output = (folder / "stdout").open("rb", buffering=0)

    def is_alive(self) -> bool:
        return set(self.thread_states()) - {"Z"} != set()

    def _receive(self) -> bytes:
        deadline = time.monotonic() + TIMEOUT
        for tries in itertools.count(1):
            ended = tries % 100 == 0 and not self.is_alive()
            if (data := self._output.read()) or ended or time.monotonic() > deadline:
                break
            time.sleep(0.02)
        return data

    def send(self, line: str) -> None:
        self.guest.shell(f"printf '%s\\n' {shlex.quote(line)} 1<>{self._pipe}")

    def send_signal(self, number: int) -> None:
        self.guest.shell(f"kill -{int(number)} {self.pid}")

    def thread_states(self) -> list[str]:
        stats = self.guest.shell(f"cat /proc/{self.pid}/task/*/stat 2>/dev/null", False)
        return [line.rsplit(")", 1)[1].split()[0] for line in stats.splitlines()]

    def run(self, *argv: Argument) -> str:
        return self.guest.run(*argv)

    @contextlib.contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        inner = DUMPS / f"written.{self.pid}"
        yield inner
        self.guest.fetch(inner, path)

    def expect_core(self, path: Path, provoke: Callable[[], None]) -> None:
        provoke()
        self.guest.shell(f"while [ -e /proc/{self.pid}/exe ]; do usleep 50000; done")
        self.guest.fetch(DUMPS / f"core.{self.pid}", path)
