"""Just enough of the ELF core format to damage a dump at a chosen address."""

import struct
from pathlib import Path
from typing import Iterator, NamedTuple

PT_LOAD = 1
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
# e_phoff and e_phnum
HEADER_TABLE = struct.Struct("<32xQ16xH")


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    memory_size: int
    alignment: int


def segments(path: Path) -> Iterator[Segment]:
    with path.open("rb") as file:
        start, count = HEADER_TABLE.unpack(file.read(HEADER_TABLE.size))
        file.seek(start)
        return map(Segment._make,
                   PROGRAM_HEADER.iter_unpack(file.read(count * PROGRAM_HEADER.size)))


def file_offset(path: Path, address: int) -> int:
    return next(s.offset + address - s.address for s in segments(path)
                if s.type == PT_LOAD and s.address <= address < s.address + s.file_size)


def poke(path: Path, address: int, word: int) -> None:
    """Overwrite the eight bytes at an address of the dumped process."""
    with path.open("r+b") as file:
        file.seek(file_offset(path, address))
        file.write(struct.pack("<Q", word))
