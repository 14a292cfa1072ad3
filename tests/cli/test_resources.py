"""Too little memory or disk, and files and pipes that go away."""

import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest

from support import dump, heapscope, tenure
from support.heapscope import NO_ANSWER
from support.terminal import Terminal

OBJECTS = 2_000_000
LIMIT = 64 << 20
DOES_NOT_FIT = "does not fit in memory"


@pytest.fixture(scope="module")
def many():
    return dump(tenure.program("many", OBJECTS))


def no_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))


def temporary_files(pid):
    return [link for fd in Path(f"/proc/{pid}/fd").iterdir()
            if (link := os.readlink(fd)).endswith("(deleted)") and int(fd.name) > 2]


def shell(*arguments, **environment):
    child = subprocess.Popen(heapscope.command("shell", *arguments), text=True,
                             env=heapscope.ENVIRONMENT | environment, stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    child.stdin.write("top --limit 1\n")
    child.stdin.flush()
    assert child.stdout.readline()
    return child


@pytest.mark.parametrize("command", [["report"], ["top"], ["why", "Many.Value"]], ids=" ".join)
def test_the_same_answer_within_a_limit(command, many):
    arguments = [command[0], many, *command[1:]]

    assert heapscope.json(*arguments, "--max-memory", LIMIT) == heapscope.json(*arguments)


def test_no_room_in_memory_or_on_disk(many):
    heapscope.run("report", many, preexec_fn=no_disk)
    done = heapscope.run("report", many, "--max-memory", LIMIT, preexec_fn=no_disk,
                         status=NO_ANSWER)

    assert DOES_NOT_FIT in done.stderr and "TMPDIR" in done.stderr


def test_a_kill_leaves_no_temporary_file(many, scratch):
    with shell(many, "--max-memory", LIMIT, TMPDIR=str(scratch)) as child:
        files = temporary_files(child.pid)
        child.kill()

    assert files and all(link.startswith(f"{scratch}/") for link in files)
    assert not list(scratch.iterdir())


def test_a_closed_pipe_ends_a_long_listing_quietly(many):
    with subprocess.Popen(heapscope.command("objects", many, "Many.Value", "--json"),
                          env=heapscope.ENVIRONMENT, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"{\n"
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode == 0


def test_a_dump_that_shrinks_while_it_is_read(many, scratch):
    with shell(many.copy(scratch / "core")) as child:
        os.truncate(scratch / "core", 4096)
        _, errors = child.communicate(f"objects Many.Value -o {scratch}/out.json\n")

    assert child.returncode == NO_ANSWER and "while it was being read" in errors
    assert os.listdir(scratch) == ["core"]


def test_slow_work_shows_progress_on_a_terminal(many, scratch):
    os.mkfifo(scratch / "pipe")
    terminal = Terminal(scratch, "types", scratch / "pipe")
    data = many.path.read_bytes()
    with open(scratch / "pipe", "wb") as pipe:
        pipe.write(data[:len(data) // 2])
        # Progress is first drawn after a quarter of a second.
        time.sleep(0.5)
        pipe.write(data[len(data) // 2:])

    assert re.search(r"\rUnpacking the dump\.\.\.\x1b\[K\r\x1b\[K", terminal.until("Many.Entry"))
    assert terminal.status() == 0
