"""A dump in which a type has a name that would do harm if it were not kept as text."""

import mmap
from pathlib import Path

from .dumps import Dump

NAME = "\";<i>\x1b|&"


def rename_type(dump: Dump, path: Path, old: str = "Treasure", new: str = NAME) -> Path:
    """Change a name in the metadata that a copy of the dump holds."""
    before, after = (f"{name}\0".encode() for name in (old, new))
    assert len(before) == len(after)
    with open(dump.copy(path), "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        at = data.find(before)
        assert at >= 0
        while at >= 0:
            data[at:at + len(after)] = after
            at = data.find(before, at)
    return path
