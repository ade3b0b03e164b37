"""A segment of whole blocks, open or settled."""

from collections.abc import Container, Iterable, Iterator, Sequence, Set
from functools import cached_property
from itertools import chain
from pathlib import Path

from latticework import _native
from latticework._base.errors import FormatError
from latticework._formats.header import Header
from latticework._formats.row_file import RowFile
from latticework._index.segment import (
    BlockList,
    Census,
    Pass,
    Placement,
    Segment,
    SegmentEntry,
    write_segment,
)
from latticework._sealed.block import (
    SUMMARIES,
    WORD_LIST,
    Block,
    Outline,
    StoredBlocks,
    annex_of,
    table_of,
)
from latticework._sealed.settlement import Group, GroupKind
from latticework._text.keywords.words import FIRST_RULE, RULE_VERSION

_WORTH = 64  # To open one message takes longer than to read so many summaries.


class BlockSegment(Segment[Block]):
    """The segment of the block index, in format version 2."""

    # Joining blocks makes no search faster, and settling one block rewrites its whole segment.
    most_merged_bytes = 64 << 20
    rank = 2
    has_lists = True

    def _read_table(self, file: RowFile) -> None:
        self.blocks = StoredBlocks(file, str(self.path))
        self.ids = memoryview(self.blocks.native.distinct_ids()).cast("Q")
        if self.blocks.rest_of_table or not self.ids or not self.ids[0]:
            raise FormatError(f"{self.path} is malformed: its table is not that of its messages")

    @cached_property
    def _outlines(self) -> list[Outline]:
        return list(self.blocks.outlines())

    @classmethod
    def placed(cls, index: object, placements: Sequence[Placement]) -> list[Block]:
        assert isinstance(index, Block)
        ids = [0] * index.sealed
        for number, position, _, _ in placements:  # Dropping a spare one would leave a residue.
            ids[position] = number
        return index.with_ids(ids)

    @classmethod
    def write(cls, archive: Path, header: Header, pieces: Sequence[Block]) -> SegmentEntry:
        messages = len(set(chain.from_iterable(block.ids for block in pieces)))
        rows = [block.rows for block in pieces]
        header = header._replace(rule=FIRST_RULE)  # Each block names its own.
        return write_segment(archive, header, messages, rows, table_of(pieces), annex_of(pieces))

    def without(self, left_out: Container[int]) -> Iterator[Block]:
        for block in self.blocks:
            yield from block.with_ids([0 if number in left_out else number for number in block.ids])

    def first_row_after(self, number: int) -> int:
        return self.blocks.native.first_row_after(number)

    def owners(self, done: Pass, place: int) -> Iterator[tuple[int, Iterable[int]]]:
        found = self.blocks.native.look_up(
            done.on, done.matches, place, done.first_rows[place], done.probes, done.after
        )
        return ((probe, memoryview(ids).cast("Q").tolist()) for probe, ids in found.items())

    def census(self) -> Census:
        unsettled = [one for one in self._outlines if not one.is_settled]
        settled = len(self._outlines) - len(unsettled)
        with_residue = sum(one.has_lost_members for one in unsettled)
        return Census(self.blocks.codes, len(unsettled), settled, with_residue, self.rows.nbytes)

    def groups(self, deleted: Set[int]) -> Iterator[Group]:
        for one, whole in zip(self._outlines, self.blocks.whole_ids(), strict=True):
            ids = set(self.blocks.ids[one.members])
            has_lost = one.has_lost_members or not deleted.isdisjoint(ids)
            kind: GroupKind = "settled" if one.is_settled else "open"
            left = ids - deleted
            labelled = sorted(left.difference(whole))
            yield Group(
                kind, sorted(left), len(one.rows), has_lost, one.salt, labelled, 0, one.rule
            )

    def held_in(self, salts: Container[bytes]) -> Iterable[int]:
        named = (one for one in self._outlines if one.salt in salts)
        return chain.from_iterable(self.blocks.ids[one.members] for one in named)

    def after_settling(
        self, salts: Container[bytes], moved: Set[int], deleted: Set[int]
    ) -> Iterator[Block]:
        both = moved | deleted
        for block in self.blocks:
            left_out = both if block.salt in salts else deleted
            yield from block.with_ids([0 if number in left_out else number for number in block.ids])

    def word_lists(self, deleted: Set[int]) -> Iterator[BlockList]:
        for index, one in enumerate(self._outlines):
            ids = self.blocks.ids[one.members].tolist()
            sealed = self.blocks.native.list(index, WORD_LIST) if deleted.isdisjoint(ids) else b""
            yield BlockList(ids, one.salt, sealed)

    def summaries(self, wanted: set[int], deleted: Set[int]) -> Iterator[BlockList]:
        for index, one in enumerate(self._outlines):
            ids = self.blocks.ids[one.members]
            is_worth_it = len(wanted.intersection(ids)) * _WORTH > len(ids)
            if one.list_bytes[SUMMARIES] and is_worth_it and deleted.isdisjoint(ids):
                yield BlockList(ids.tolist(), one.salt, self.blocks.native.list(index, SUMMARIES))

    def settled_salts(self, after: int = 0) -> list[bytes]:
        settled = (one for one in self._outlines if one.is_settled)
        return [x.salt for x in settled if not after or max(self.blocks.ids[x.members]) > after]

    def outside(self, salts: Container[bytes]) -> Iterable[int]:
        others = (x for x in self._outlines if not (x.is_settled and x.salt in salts))
        return chain.from_iterable(self.blocks.ids[one.members] for one in others)

    def outdated(self) -> Iterable[int]:
        older = (one for one in self._outlines if one.rule < RULE_VERSION)
        return chain.from_iterable(self.blocks.ids[one.members] for one in older)

    def _verify_codes(self, on: _native.Scheduler) -> None:
        self.blocks.native.verify(on)
