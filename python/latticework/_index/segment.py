"""A segment: an immutable file of the index, with the ids of the messages that it covers.

An id may be in several segments, since a label that is added later goes into a new one. A message
has a keyword if any of them says so.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cached_property
from os import urandom
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

from latticework import _native
from latticework._base.compute import scheduler
from latticework._base.errors import FormatError
from latticework._base.files import new_file
from latticework._formats import row_file
from latticework._formats.header import Buffer, Header, Kind
from latticework._formats.row_file import RowFile, Rows
from latticework._sealed.settlement import Group
from latticework._sealed.token import Probe
from latticework._text.keywords.words import RULE_VERSION

FOLDER_NAME = "segments"


class SegmentEntry(NamedTuple):
    """What the catalogue knows of a segment. Its name is random, and so never used again."""

    name: bytes
    rows: int
    messages: int
    size_bytes: int
    checksum: bytes


class Placement(NamedTuple):
    """Some consecutive units of a batch's index, and the id of the message that gets them.

    A spare one repeats a keyword that the message has anyway, so it may be kept or dropped.
    """

    id: int
    start: int
    units: int
    is_spare: bool = False


class Census(NamedTuple):
    """What a segment holds. `Summary` describes the fields."""

    pairs: int = 0
    open_blocks: int = 0
    settled_blocks: int = 0
    blocks_with_residue: int = 0
    settling_saves_bytes: int = 0


class BlockList(NamedTuple):
    """Some messages, and one of their block's sealed lists, which is empty if there is none."""

    ids: list[int]
    salt: bytes = b""
    sealed: bytes = b""


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Piece = TypeVar("Piece", bound=_Sized)


class Pass:
    """One scan of the rows of some segments, for all the probes that have a trapdoor.

    Attributes:
        matches: The rows that matched. Each segment is one batch, in their order.
        first_rows: For each segment, the row at which its scan began.
        askers: For each trapdoor, the index of its probe.
    """

    def __init__(
        self,
        segments: Sequence["Segment[Piece]"],
        probes: Sequence[Probe],
        after: int,
        on: _native.Scheduler,
    ) -> None:
        self._probes, self.after, self.on = probes, after, on
        has_rows = any(segment.rows.count for segment in segments)
        self.askers = [i for i, probe in enumerate(probes) if probe.trapdoor and has_rows]
        self.first_rows = [x.first_row_after(after) if self.askers else 0 for x in segments]
        tails = map(Segment.rows_from, segments, self.first_rows)
        trapdoors = [
            _native.Trapdoor.from_bytes(segments[0].header.parameters, probes[i].trapdoor)
            for i in self.askers
        ]
        self.matches = _native.find(on, trapdoors, [rows.native for rows in tails])

    @cached_property
    def probes(self) -> _native.Probes:
        """The probes, as the lookup of codes takes them."""
        trapdoors = {asker: index for index, asker in enumerate(self.askers)}
        return _native.Probes([(trapdoors.get(i, -1), *x[1:]) for i, x in enumerate(self._probes)])


def path_of(archive: Path, name: bytes) -> Path:
    """Return where the segment of that name is."""
    return archive / FOLDER_NAME / f"{name.hex()}.segment"


def write_segment(
    archive: Path,
    header: Header,
    messages: int,
    rows: Sequence[Rows],
    table: bytes,
    annex: Sequence[Buffer] | None = None,
) -> SegmentEntry:
    """Write, sync and name a segment. It is an orphan until a transaction lists it."""
    name, count = urandom(16), sum(piece.count for piece in rows)
    with new_file(path_of(archive, name)) as file:
        checksum = row_file.write(file, Kind.SEGMENT, header, rows, table, annex)
        return SegmentEntry(name, count, messages, file.tell(), checksum)


class Segment(ABC, Generic[Piece]):
    """A mapped segment. Each part of it is checked the first time that it is read.

    A *piece* is a part of the index that can be written to a new segment of the same type.

    Attributes:
        ids: The messages that it covers, rising and each once.
    """

    ids: memoryview
    most_merged_bytes: ClassVar[int]  # `compact` joins segments up to this size.
    has_lists: ClassVar[bool] = False  # Whether it holds words or summaries that the key opens.
    rank: ClassVar[int]  # An archive grows by the kind of the highest rank that it has ever held.

    def __init__(
        self, path: Path, data: memoryview, inode: int, file: RowFile, entry: SegmentEntry
    ) -> None:
        self.path, self.data, self._inode, self.entry = path, data, inode, entry
        self.header, self.rows = file.header, file.rows
        self._is_verified = False
        self._read_table(file)

    @abstractmethod
    def _read_table(self, file: RowFile) -> None:
        """Set `ids`, or raise FormatError."""

    @classmethod
    @abstractmethod
    def placed(cls, index: object, placements: Sequence[Placement]) -> list[Piece]:
        """Return the parts of a batch's index that are to be stored, with their ids."""

    @classmethod
    @abstractmethod
    def write(cls, archive: Path, header: Header, pieces: Sequence[Piece]) -> SegmentEntry:
        """Store some pieces as a new segment of an archive."""

    @abstractmethod
    def without(self, left_out: Container[int]) -> Iterator[Piece]:
        """Yield all of it but these messages. Pieces have no checksums, so `verify` before use."""

    @abstractmethod
    def first_row_after(self, number: int) -> int:
        """Return the first row that may be needed in a search for the ids above `number`."""

    @abstractmethod
    def owners(self, done: Pass, place: int) -> Iterable[tuple[int, Iterable[int]]]:
        """Yield the index of each probe that has hits here, and the ids of its messages.

        `place` is the index of this segment among those of the pass.
        """

    @abstractmethod
    def census(self) -> Census:
        """Count what it holds."""

    @abstractmethod
    def groups(self, deleted: Set[int]) -> Iterator[Group]:
        """Yield its messages, in the groups in which they are settled.

        `labelled` has every id that may be there only for a label. `Snapshot.groups` narrows it.
        """

    def held_in(self, salts: Container[bytes]) -> Iterable[int]:
        """Return the messages that a settlement which replaces these blocks may take from it."""
        return self.ids

    def after_settling(
        self, salts: Container[bytes], moved: Set[int], deleted: Set[int]
    ) -> Iterator[Piece]:
        """Do what `without` does, for deleted messages and for those that a settlement takes."""
        return self.without(moved | deleted)

    def word_lists(self, deleted: Set[int]) -> Iterator[BlockList]:
        """Yield its messages, in the groups that share a word list.

        Neither this nor `summaries` gives a list that would show something of a deleted message.
        """
        yield BlockList(self.ids.tolist())

    def summaries(self, wanted: set[int], deleted: Set[int]) -> Iterable[BlockList]:
        """Return the summaries of each block that has enough of these messages to be worth it.

        The ids come in the order of the lines.
        """
        return ()

    def settled_salts(self, after: int = 0) -> list[bytes]:
        """Return the salt of each of its settled blocks that has an id above `after`."""
        return []

    def outside(self, salts: Container[bytes]) -> Iterable[int]:
        """Return its messages that have an entry outside the settled blocks with these salts."""
        return self.ids

    def outdated(self) -> Iterable[int]:
        """Return its messages that have an entry which an older keyword rule has made."""
        return self.ids if self.header.rule < RULE_VERSION else ()

    def check_order(self) -> None:
        """Raise FormatError unless the table is sorted, if opening it has not checked that."""

    def _verify_codes(self, on: _native.Scheduler) -> None:
        """Check whatever it holds besides rows."""

    def __contains__(self, number: int) -> bool:
        return self.ids[min(bisect_left(self.ids, number), len(self.ids) - 1)] == number

    def rows_from(self, first: int) -> Rows:
        """Return its rows from one on."""
        if first == 0:
            return self.rows
        self.verify()  # A slice has no checksums.
        return self.rows.slice(first, self.rows.count)

    def verify(self, threads: int | None = 1) -> None:
        """Check all of the file, unless that has been done."""
        if not self._is_verified:
            self.rows.native.verify(on := scheduler("cpu", threads))
            self._verify_codes(on)
            self.check_order()
            self._is_verified = True

    def is_current(self) -> bool:
        """Tell whether the file is still the one that is mapped, which a restore may change.

        Raises:
            FormatError: It has shrunk, so reading its mapping would end the process.
        """
        with suppress(OSError):  # After a merge the name is gone, and the mapping is still good.
            status = self.path.stat()
            if status.st_size < self.entry.size_bytes:
                raise FormatError(f"{self.path} has been truncated")
            return status.st_ino == self._inode
        return True
