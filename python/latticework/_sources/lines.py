"""The lines of a table or a log, and the documents that are made from them."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Literal

from latticework._sources.source import BLOCK_BYTES, Place, Stream, folder_names
from latticework._text import limits, utf8
from latticework._text.document import Document, Kind
from latticework._text.origin import Origin

Reading = tuple[str, bytes]  # The kind and the bytes of a document.

_PAUSE_SECONDS = 0.1  # A program writes the lines of one entry faster than this.
_BLANK = b" \t\r\n\f\0\x1a"


class Lines:
    """Cuts a stream into lines, and keeps a running hash of those that are not blank.

    Attributes:
        count: How many lines so far were not blank.
        is_blank: Whether the last line was blank.
    """

    def __init__(self, stream: Stream, *, marks_pauses: bool = False) -> None:
        self._stream = stream
        self._marks_pauses = marks_pauses and stream.is_live
        self._hash = blake2b(digest_size=32)
        self._block = b""
        self._codec = ""
        self.count = 0
        self.is_blank = False

    def hash(self) -> bytes:
        """Return the hash of the lines so far. How they end does not change it."""
        return self._hash.digest()

    def __iter__(self) -> Iterator[bytes | None]:
        """Yield each line with its LF, CRLF or CR; None in place of one that is over 256 MiB.

        With `marks_pauses`, empty bytes say that a live stream has fallen silent.
        """
        start = bytearray()  # The part of a line that came in earlier blocks.
        length = 0
        while block := self._next_block():
            for line in block.splitlines(keepends=True):
                length += len(line)
                is_whole = line.endswith((b"\n", b"\r"))
                if length > len(line) or not is_whole:
                    start += line
                    if length > limits.MAX_MESSAGE_BYTES:
                        start = bytearray(b"?")  # It counts as a line all the same.
                    if not is_whole:
                        continue
                    line, start = bytes(start), bytearray()
                yield self._counted(line, length)
                length = 0
            if self._marks_pauses and not self._stream.has_more(_PAUSE_SECONDS):
                yield b""
        if length:
            line, start = bytes(start), bytearray()
            yield self._counted(line, length)

    def _next_block(self) -> bytes:
        block = self._stream.read_some(BLOCK_BYTES)
        if block.endswith(b"\r") and self._stream.has_more() and self._stream.peek(1) == b"\n":
            block += self._stream.read(1)
        self._block, self._codec = block, ""
        return block

    def _counted(self, line: bytes, length: int) -> bytes | None:
        self.is_blank = not line.strip(_BLANK)
        if not self.is_blank:
            self.count += 1
            self._hash.update(line.rstrip(b"\r\n"))
            self._hash.update(b"\n")
        return line if length <= limits.MAX_MESSAGE_BYTES else None

    def in_utf8(self, cells: list[bytes]) -> list[bytes]:
        """Convert parts of the last lines to UTF-8. If all are in it, return the same list.

        The charset is detected once for each block, from its lines that are not UTF-8.
        """
        if all(map(utf8.is_utf8, cells)):
            return cells
        if not self._codec:
            others = [line for line in self._block.splitlines() if not utf8.is_utf8(line)]
            self._codec = utf8.detect(b"\n".join(others or cells))
        return [utf8.to_utf8(cell, self._codec) for cell in cells]


class Entries:
    """Makes the documents of one table or log. Those from a pipe get no origin, so all are new."""

    def __init__(
        self, place: Place, unit: Literal["row", "line"], lines: Lines | None = None
    ) -> None:
        self._place, self._lines = place, lines
        self._unit: Literal["row", "line"] = unit
        self._folders, self._above = place.folders(place.name), folder_names(place.above)

    def document(
        self,
        number: int,
        kind: Kind,
        data: bytes,
        first: Reading | None,
        end: tuple[int, bytes] | None = None,
        dated: str | None = None,
        decimal_comma: bool = False,
        trace: tuple[bytes, Reading] | None = None,
    ) -> Document:
        """Return a document, whose first reading is `first`.

        `end` is the count and the hash of the lines up to its last, by default the last one read.
        """
        place, folders, origin = self._place, self._folders, None
        if place.name:
            line = end or ((self._lines.count, self._lines.hash()) if self._lines else (0, b""))
            origin = Origin(
                self._unit,
                place.serial,
                data,
                folders,
                self._above,
                place.home,
                *line,
                first,
                trace,
            )
        source = place.numbered(number)
        return Document(
            data,
            source=source,
            folders=folders,
            kind=kind,
            dated=dated,
            decimal_comma=decimal_comma,
            identity=origin,
        )
