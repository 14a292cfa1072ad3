"""Run the program under test: $HEAPSCOPE, or else build/heapscope.

That variable may list several builds, separated by colons; tests then run with each in turn.
"""

import json as jsonlib
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any, Sequence

from .project import BUILD, TIMEOUT, Argument, word

BUILDS = [Path(path).absolute()
          for path in os.environ.get("HEAPSCOPE", f"{BUILD}/heapscope").split(":")]
PATH = BUILDS[0]

COMPLETE, NO_ANSWER, USAGE, PARTIAL, OVER_LIMIT = range(5)

# By default a sanitizer exits with 1, which would pass for a clean refusal.
ENVIRONMENT = {
    "PATH": os.defpath,
    "LANG": "C.UTF-8",
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
}

Status = int | tuple[int, ...]


def command(*arguments: Argument) -> list[str]:
    return [word(argument) for argument in (PATH, *arguments)]


def run(*arguments: Argument, status: Status = COMPLETE, env: dict[str, str] | None = None,
        under: Sequence[str] = (), **options: Any) -> "subprocess.CompletedProcess[str]":
    """Run heapscope, perhaps `under` another command, and check its exit status.

    Other options go to subprocess.run().
    """
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "timeout": TIMEOUT, "encoding": "utf-8", **options}
    if "input" in options:
        del options["stdin"]
    done = subprocess.run([*under, *command(*arguments)], env=ENVIRONMENT | (env or {}), **options)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), \
        f"{shlex.join(done.args)} gave {done.returncode}, not {status}:\n{done.stderr}"
    return done


def text(*arguments: Argument, **options: Any) -> str:
    return run(*arguments, **options).stdout


def json(*arguments: Argument, **options: Any) -> Any:
    """Run with --json, check what every document promises, and return the document."""
    done = run(*arguments, "--json", **options)
    document = jsonlib.loads(done.stdout)
    assert document["format_version"]
    assert isinstance(document["warnings"], list)
    if done.returncode != OVER_LIMIT:
        assert document["complete"] is (done.returncode == COMPLETE)
    return document


def documents(output: str) -> list[Any]:
    """The JSON documents that a shell wrote."""
    decoder, found = jsonlib.JSONDecoder(), []
    while output := output.strip():
        document, end = decoder.raw_decode(output)
        found.append(document)
        output = output[end:]
    return found


def by_name(rows: Any) -> dict[str, tuple[int, int]]:
    """Rows of a histogram as {name: (count, bytes)}, with types of one name added up."""
    totals: dict[str, tuple[int, int]] = {}
    for row in rows:
        count, size = totals.get(row["name"], (0, 0))
        totals[row["name"]] = (count + row["count"], size + row["bytes"])
    return totals


def histogram(*arguments: Argument, **options: Any) -> dict[str, tuple[int, int]]:
    return by_name(json("types", *arguments, **options)["types"])
