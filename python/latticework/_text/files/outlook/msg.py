"""Outlook's MSG files, which keep each property of an item in a stream of a compound file."""

import struct
from collections.abc import Iterator
from typing import IO

from olefile import OleFileIO

from latticework._text.files.formats import MAIL
from latticework._text.files.outlook.mapi import FILE_DATA, Item, Properties, as_mime, identity_of
from latticework._text.files.sandbox import Piece

_FIXED, _STREAM, _INNER = "__properties_version1.0", "__substg1.0_", "__substg1.0_3701000D"
_FIXED_TYPES = 0x02, 0x03, 0x0B, 0x14, 0x40  # Integers, truth values and times.
_ENTRY = struct.Struct("<HH4x8s")


class _Storages:
    def __init__(self, compound: OleFileIO) -> None:
        self._compound = compound
        self._children: dict[tuple[str, ...], dict[str, None]] = {}
        for path in compound.listdir():
            for depth, name in enumerate(path):
                self._children.setdefault(tuple(path[:depth]), {})[name] = None

    def _read(self, *path: str) -> bytes:
        return bytes(self._compound.openstream(list(path)).read())

    def _below(self, path: tuple[str, ...], start: str) -> list[tuple[str, ...]]:
        return [(*path, x) for x in sorted(self._children.get(path, ())) if x.startswith(start)]

    def _properties(self, path: tuple[str, ...], head_bytes: int) -> Properties:
        found: Properties = {}
        for fixed in self._below(path, _FIXED):
            entries = self._read(*fixed)[head_bytes:]
            for kind, tag, value in _ENTRY.iter_unpack(entries[: len(entries) // 16 * 16]):
                if kind in _FIXED_TYPES:
                    found[tag] = kind, value
        for stream in self._below(path, _STREAM):
            code = stream[-1].removeprefix(_STREAM)
            if len(code) == 8 and stream not in self._children:
                found[int(code[:4], 16)] = int(code[4:], 16), self._read(*stream)
        return found

    def _attachment(self, path: tuple[str, ...]) -> tuple[Properties, Item | None]:
        properties, inner = self._properties(path, 8), (*path, _INNER)
        if _FIXED in self._children.get(inner, ()):
            return properties, self.item(inner)
        streams = (x for x in self._below(inner, "") if x not in self._children)
        if pasted := [self._read(*stream) for stream in streams]:  # Its largest is the object.
            properties[FILE_DATA] = 0, max(pasted, key=len)
        return properties, None

    def item(self, path: tuple[str, ...] = ()) -> Item:
        return Item(
            self._properties(path, 24 if path else 32),
            [self._properties(one, 8) for one in self._below(path, "__recip_")],
            [self._attachment(one) for one in self._below(path, "__attach_")],
        )


def item_in(compound: OleFileIO) -> Item:
    """Return the item that a compound file holds."""
    return _Storages(compound).item()


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield the message of a source under its identity, or nothing for another compound file."""
    if (compound := OleFileIO(file)).exists(_FIXED):
        item = item_in(compound)
        yield Piece(MAIL, identity_of(item), as_mime(item))
