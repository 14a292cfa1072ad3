"""Just enough of the ELF core format to damage a dump at a chosen address."""

import os
import re
import struct
from pathlib import Path
from typing import Iterator, NamedTuple

PT_LOAD, PT_NOTE = 1, 4
PN_XNUM = 0xffff
HEADER_SIZE = 64
PAGE = 4096
CHUNK = 1 << 16
THREAD_NOTE = struct.pack("<II8s", 336, 1, b"CORE")
RBP_AT, RSP_AT = 144, 264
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


def rewrite(source: Path, path: Path, empty_headers: int = 0, gap: int = 0,
            notes_last: bool = False, last: int = -1) -> Path:
    """The same core with more program headers before its own, a hole before its contents, or the
    notes or the segment that holds an address at its end."""
    parts = sorted(segments(source), key=lambda s: ((s.type == PT_LOAD) != notes_last,
                                                    0 <= last - s.address < s.file_size))
    count = empty_headers + len(parts)
    table = [Segment(PT_LOAD, 0, 0, (1 << 16) + 2 * PAGE * number, 0, 0, PAGE, PAGE)
             for number in range(empty_headers)]
    with source.open("rb") as old, path.open("wb") as new:
        header = bytearray(old.read(HEADER_SIZE))
        new.seek(HEADER_SIZE + count * PROGRAM_HEADER.size + gap)
        for part in parts:
            table.append(part._replace(offset=new.seek(-new.tell() % PAGE, os.SEEK_CUR)))
            old.seek(part.offset)
            for done in range(0, part.file_size, CHUNK):
                data = old.read(min(CHUNK, part.file_size - done))
                if data == bytes(len(data)):
                    new.seek(len(data), os.SEEK_CUR)
                else:
                    new.write(data)
        # Like the kernel, put the section header that holds a large count last.
        many, end = count >= PN_XNUM, new.tell()
        new.truncate(end)
        new.write(struct.pack("<44xI16x", count) if many else b"")
        struct.pack_into("<QQ", header, 32, HEADER_SIZE, end if many else 0)
        struct.pack_into("<HHHH", header, 56, min(count, PN_XNUM), 64, many, 0)
        new.seek(0)
        new.write(header + b"".join(PROGRAM_HEADER.pack(*segment) for segment in table))
    return path


def with_hole(source: Path, path: Path, start: int, end: int) -> Path:
    """The same core without the memory from `start` to `end`, which lies within one segment."""
    table = list(segments(rewrite(source, path, empty_headers=1)))[1:]
    (at,) = (number for number, s in enumerate(table)
             if s.type == PT_LOAD and s.address < start < end < s.address + s.file_size)
    whole = table[at]
    skip = end - whole.address
    table[at:at + 1] = [whole._replace(file_size=start - whole.address, memory_size=skip),
                        whole._replace(offset=whole.offset + skip, address=end,
                                       file_size=whole.file_size - skip,
                                       memory_size=whole.memory_size - skip)]
    with path.open("r+b") as file:
        file.seek(HEADER_SIZE)
        file.write(b"".join(PROGRAM_HEADER.pack(*segment) for segment in table))
    return path


def set_stack_pointers(path: Path, value: int) -> None:
    """Change rsp and rbp in every NT_PRSTATUS note."""
    with path.open("r+b") as file:
        for notes in (s for s in segments(path) if s.type == PT_NOTE):
            file.seek(notes.offset)
            for found in re.finditer(re.escape(THREAD_NOTE), file.read(notes.file_size)):
                for offset in (RBP_AT, RSP_AT):
                    file.seek(notes.offset + found.end() + offset)
                    file.write(struct.pack("<Q", value))


def hide_file_list(path: Path) -> None:
    """Give the NT_FILE note a type that means nothing."""
    with path.open("r+b") as file:
        for notes in (s for s in segments(path) if s.type == PT_NOTE):
            file.seek(notes.offset)
            if (at := file.read(notes.file_size).find(b"ELIFCORE\0")) >= 0:
                file.seek(notes.offset + at)
                file.write(b"none")
                return
    raise AssertionError(f"{path} lists no files")
