"""Rewrite a real hprof file as another JDK, or a sanitizer, would have written it."""

import dataclasses
import struct
from pathlib import Path
from typing import Callable, Iterator

OBJECT, BOOLEAN, CHAR, FLOAT, DOUBLE, BYTE, SHORT, INT, LONG = 2, *range(4, 12)
SIZES = {OBJECT: 8, BOOLEAN: 1, CHAR: 2, FLOAT: 4, DOUBLE: 8, BYTE: 1, SHORT: 2, INT: 4, LONG: 8}
PRIMITIVES = set(SIZES) - {OBJECT}

TEXT, LOAD_CLASS, SEGMENT = 0x01, 0x02, 0x1c
FRAME_ROOT, CLASS, INSTANCE, OBJECT_ARRAY, PRIMITIVE_ARRAY = 0x03, 0x20, 0x21, 0x22, 0x23
# What follows a root's tag and id.
ROOT_BYTES = {0x01: 8, 0x02: 8, 0x03: 8, 0x04: 4, 0x05: 0, 0x06: 4, 0x07: 0, 0x08: 8, 0xff: 0}
FILE_HEADER, RECORD_HEADER = 31, 9


@dataclasses.dataclass
class Value:
    """A static, an instance's field, or the elements of a primitive array."""

    tag: int
    address: int
    name: str
    type: int
    offset: int
    size: int


class Hprof:
    """A file of a 64-bit JVM. Change `data`, or the values in it, and then write it."""

    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        self.texts: dict[int, str] = {}
        self.class_ids: dict[str, int] = {}
        self.values: list[Value] = []
        self.items: list[tuple[int, int, int]] = []  # the tag, the start and the end
        self._classes: dict[int, tuple[int, list[tuple[str, int]]]] = {}
        for tag, at, end in self.records():
            if tag == TEXT:
                self.texts[self.number(at)] = self.data[at + 8:end].decode("latin-1")
            elif tag == LOAD_CLASS:
                self.class_ids[self.texts[self.number(at + 16)]] = self.number(at + 4)
            while tag == SEGMENT and at < end:
                start, at = at, self._read_item(at)
                self.items.append((self.data[start], start, at))

    def number(self, at: int, size: int = 8) -> int:
        return int.from_bytes(self.data[at:at + size], "big")

    def records(self) -> Iterator[tuple[int, int, int]]:
        at = FILE_HEADER
        while at < len(self.data):
            end = at + RECORD_HEADER + self.number(at + 5, 4)
            yield self.data[at], at + RECORD_HEADER, end
            at = end

    def _add_value(self, item: int, name: str, kind: int, at: int, count: int = 1) -> int:
        size = count * SIZES[kind]
        self.values.append(Value(self.data[item], self.number(item + 1), name, kind, at, size))
        return at + size

    def _read_class(self, item: int) -> int:
        at = item + 69
        for _ in range(self.number(at - 2, 2)):
            at = self._add_value(item, self.texts[self.number(at)], self.data[at + 8], at + 9)
        fields = range(at + 2, at + 2 + 9 * self.number(at, 2), 9)
        self._classes[self.number(item + 1)] = (
            self.number(item + 13),
            [(self.texts[self.number(field)], self.data[field + 8]) for field in fields])
        return fields.stop

    def _read_item(self, item: int) -> int:
        tag = self.data[item]
        if tag == CLASS:
            return self._read_class(item)
        if tag == OBJECT_ARRAY:
            return item + 25 + 8 * self.number(item + 13, 4)
        if tag == PRIMITIVE_ARRAY:
            return self._add_value(item, "", self.data[item + 17], item + 18,
                                   self.number(item + 13, 4))
        if tag != INSTANCE:
            return item + 9 + ROOT_BYTES[tag]
        at, owner = item + 25, self.number(item + 13)
        while owner:
            owner, fields = self._classes[owner]
            for name, kind in fields:
                at = self._add_value(item, name, kind, at)
        return at

    def fill(self, wanted: Callable[[Value], bool], text: bytes = b"\0") -> None:
        for value in filter(wanted, self.values):
            filling = text * (value.size // len(text) + 1)
            self.data[value.offset:value.offset + value.size] = filling[:value.size]

    def arrays_of_strings_in(self, field: str) -> set[int]:
        """The addresses of the arrays behind the strings that fields of this name hold."""
        references = [value for value in self.values if value.type == OBJECT]
        strings = {self.number(value.offset) for value in references if value.name == field}
        return {self.number(value.offset) for value in references
                if value.name == "value" and value.address in strings}

    def write(self, path: Path, change: Callable[[int, bytes], bytes] | None = None) -> Path:
        """`change` is given the tag and the bytes of each item, and returns what replaces it."""
        if not change:
            path.write_bytes(self.data)
            return path
        records = [self.data[at - RECORD_HEADER:end] for tag, at, end in self.records()
                   if tag != SEGMENT]
        heap = b"".join(change(tag, bytes(self.data[at:end])) for tag, at, end in self.items)
        records.insert(-1, bytearray(struct.pack(">BII", SEGMENT, 0, len(heap)) + heap))
        path.write_bytes(self.data[:FILE_HEADER] + b"".join(records))
        return path

    def write_with_longest_array(self, path: Path, address: int, element: int) -> int:
        """Add an array of zeros that fills a record, as a hole in the file. Returns its length."""
        if element == OBJECT:
            tag, kind = OBJECT_ARRAY, struct.pack(">Q", self.class_ids["[Ljava/lang/Object;"])
        else:
            tag, kind = PRIMITIVE_ARRAY, bytes([element])
        header = 17 + len(kind)
        length = (2**32 - 1 - header) // SIZES[element]
        with path.open("wb") as file:
            file.write(self.data[:-RECORD_HEADER])
            file.write(struct.pack(">BIIBQII", SEGMENT, 0, header + length * SIZES[element],
                                   tag, address, 0, length) + kind)
            file.seek(length * SIZES[element], 1)
            file.write(self.data[-RECORD_HEADER:])
        return length
