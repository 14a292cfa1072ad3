"""The corpus as `dotnet publish` ships it; mk/dotnet-publish.mk has the forms."""

import dataclasses
import shlex
from pathlib import Path

from . import dotnet, selection
from .programs import Program
from .project import Argument, Unavailable, make, tool

FOLDER = "build/dotnet/published"


def executable(form: str, name: str = "Corpus") -> Path:
    selection.not_quick("publishing takes long")
    dotnet.root("sdk")
    try:
        return make(f"{FOLDER}/{form}/{name}")
    except AssertionError as failure:
        if "error NU1" in str(failure):
            raise Unavailable(f"NuGet cannot supply the packs: {failure}") from failure
        raise


def scenario(form: str, major: str, *arguments: Argument) -> Program:
    """A single-file app ships no createdump, so it is dumped by that of its major version."""
    path = executable(form)
    borrowed = dotnet.program(path, runtime=major)
    inputs = [path, *path.parent.glob("Corpus.dll")]
    return dataclasses.replace(borrowed, argv=[path, *arguments], inputs=inputs)


def on_musl(*arguments: Argument) -> Program:
    """Alpine's build of the runtime, on Debian's musl."""
    tool("musl-gcc")
    program = scenario("musl", "10", *arguments)
    libraries = make(f"{FOLDER}/musl-support/ld-linux-x86-64.so.2").parent
    createdump = libraries / "createdump"
    real = executable("musl").with_name("createdump")
    createdump.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={shlex.quote(str(libraries))} '
                          f'exec {shlex.quote(str(real))} "$@"\n')
    createdump.chmod(0o755)
    return dataclasses.replace(program, env=program.env | {"LD_LIBRARY_PATH": str(libraries)},
                               createdump=createdump)
