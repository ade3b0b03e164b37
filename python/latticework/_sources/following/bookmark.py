"""How far a followed file has been read, and the cursor file that keeps that across restarts."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from latticework._base.errors import FormatError
from latticework._base.files import explained, make_folder, new_file
from latticework._formats.header import Kind, payload_of, wrap

_FIXED = struct.Struct("<QqQ32s4Q32sH")
_START_BYTES = 16
_COUNTED_START = struct.Struct(f"<{_START_BYTES}sQ")
_FIRST_DOCUMENTS = 16
_REMEMBERED_STARTS = 1024


class Predecessor(NamedTuple):
    """The renamed file before the one that is being read. A slow writer may still add to it."""

    inode: int = 0
    size_bytes: int = 0
    line_number: int = 0
    repeat: int = 0


class Bookmark(NamedTuple):
    """A place in one of the files that have had the followed name.

    A new file may begin with the same lines as an earlier one, and they must be sealed again. To
    tell them apart, the running hashes of each file's first documents are remembered and counted.

    Attributes:
        cursor: The file in which it is saved, if any.
        inode: The inode of the file that is being read.
        modified_ns: When that file was last written, as far as has been seen.
        line_number: How many of its lines that are not blank have been read.
        line_hash: Their running hash.
        starts: The hashes of this file's first documents.
        earlier_starts: How many earlier files had each such hash. The newest comes last.
        predecessor: How far the file before it has been read.
        is_from_start: Whether this run has read the first file from its start. That is not saved.
    """

    cursor: Path | None
    inode: int
    modified_ns: int
    line_number: int = 0
    line_hash: bytes = b""
    starts: tuple[bytes, ...] = ()
    earlier_starts: Mapping[bytes, int] = {}
    predecessor: Predecessor = Predecessor()
    is_from_start: bool = False

    @property
    def repeat(self) -> int:
        """How many earlier files began as this one does up to here."""
        return self.earlier_starts.get(self.starts[-1], 0) if self.starts else 0

    def after(self, line_number: int, line_hash: bytes, modified_ns: int) -> "Bookmark":
        """Return the place after the next document."""
        starts = self.starts
        if line_hash and len(starts) < _FIRST_DOCUMENTS:
            starts += (line_hash[:_START_BYTES],)
        return Bookmark(
            self.cursor, self.inode, modified_ns, line_number, line_hash, starts, *self[6:]
        )

    def in_next_file(
        self, inode: int, modified_ns: int, size_bytes: int | None = None
    ) -> "Bookmark":
        """Return the start of the next file. `size_bytes` is this file's size, if it remains."""
        counts = dict(self.earlier_starts)
        for start in self.starts:
            counts[start] = counts.pop(start, 0) + 1
        newest = dict([*counts.items()][-_REMEMBERED_STARTS:])
        before = Predecessor()
        if size_bytes is not None:
            before = Predecessor(self.inode, size_bytes, self.line_number, self.repeat)
        return Bookmark(self.cursor, inode, modified_ns, earlier_starts=newest, predecessor=before)

    @classmethod
    def of_late_line(cls, repeat: int) -> "Bookmark":
        """Return the bookmark of a line that was added to the predecessor. It is never saved."""
        return cls(None, 0, 0, starts=(b"",), earlier_starts={b"": repeat})

    def rewound(self) -> "Bookmark":
        """Return the start of the same file."""
        return self._replace(line_number=0, line_hash=b"", starts=())

    def to_bytes(self, digest: bytes) -> bytes:
        """Return the cursor file, given the digest of the last document that is stored."""
        parts = [
            _FIXED.pack(*self[1:5], *self.predecessor, digest, len(self.starts)),
            *self.starts,
            *(_COUNTED_START.pack(*item) for item in self.earlier_starts.items()),
        ]
        return wrap(Kind.FOLLOW_CURSOR, None, b"".join(parts))

    @classmethod
    def from_bytes(cls, data: bytes, cursor: Path) -> tuple["Bookmark", bytes]:
        """Return the bookmark and the digest in a cursor file, or raise FormatError."""
        payload = payload_of(Kind.FOLLOW_CURSOR, data, str(cursor))
        inode, modified_ns, number, line_hash, *before, digest, count = _FIXED.unpack_from(
            payload.ljust(_FIXED.size)
        )
        split = _FIXED.size + count * _START_BYTES
        starts = tuple(
            payload[at:][:_START_BYTES] for at in range(_FIXED.size, split, _START_BYTES)
        )
        rest = payload[split:]
        earlier = dict(
            _COUNTED_START.iter_unpack(rest[: len(rest) - len(rest) % _COUNTED_START.size])
        )
        bookmark = cls(
            cursor, inode, modified_ns, number, line_hash, starts, earlier, Predecessor(*before)
        )
        is_valid = split <= len(payload) and max(earlier.values(), default=0) < 2**63
        if not is_valid or bookmark.to_bytes(digest) != data:
            raise FormatError(f"{cursor} is malformed: its parts do not add up to its size")
        return bookmark, digest

    def save(self, digest: bytes = b"") -> None:
        """Write the cursor file, if there is to be one."""
        if self.cursor is not None:
            with explained("create", self.cursor.parent):
                make_folder(self.cursor.parent, 0o700)
            with new_file(self.cursor, private=True, replaces=Kind.FOLLOW_CURSOR.magic) as file:
                file.write(self.to_bytes(digest))
