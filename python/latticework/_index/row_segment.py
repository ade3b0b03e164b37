"""A segment in which each message owns a run of rows, and has a keyword if one of them matches."""

import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence, Set
from itertools import accumulate, pairwise, repeat
from operator import lt
from pathlib import Path
from typing import NamedTuple

from latticework._base.errors import FormatError
from latticework._formats.header import Header
from latticework._formats.row_file import RowFile, Rows
from latticework._index.segment import Census, Pass, Placement, Segment, SegmentEntry, write_segment
from latticework._sealed.block import CODE_BYTES, MEMBER_BYTES
from latticework._sealed.settlement import Group

TABLE_BYTES_PER_MESSAGE = 16


class Run(NamedTuple):
    """Messages whose rows lie together: their ids, their numbers of rows, and the rows."""

    ids: Sequence[int]
    counts: Sequence[int]
    rows: Rows

    @property
    def nbytes(self) -> int:
        """The size of the rows."""
        return self.rows.nbytes

    def apart(self) -> Iterator["Run"]:
        """Yield a run for each of its messages."""
        bounds = pairwise(accumulate(self.counts, initial=0))
        for number, (start, stop) in zip(self.ids, bounds, strict=True):
            yield Run([number], [stop - start], self.rows.slice(start, stop))


class RowSegment(Segment[Run]):
    """The segment of the indexes `pairs` and `packed`, in format version 1."""

    most_merged_bytes = 1 << 30
    rank = 1

    def _read_table(self, file: RowFile) -> None:
        if not file.table or len(file.table) % TABLE_BYTES_PER_MESSAGE:
            raise FormatError(f"{self.path} is malformed: its size is not that of its messages")
        table = file.table.cast("Q")
        # Message i has the rows from ends[i - 1] to ends[i].
        self.ids, self.ends = table[: len(table) // 2], table[len(table) // 2 :]
        if self.ends[-1] != self.rows.count:
            raise FormatError(f"{self.path} is malformed: some rows belong to no message")

    @classmethod
    def placed(cls, index: object, placements: Sequence[Placement]) -> list[Run]:
        assert isinstance(index, Rows)
        spans: list[tuple[int, list[int], list[int]]] = []  # Rows that lie together make one run.
        end = -1
        for number, start, count, _ in (one for one in placements if not one.is_spare):
            if start != end:
                spans.append((start, [], []))
            spans[-1][1].append(number)
            spans[-1][2].append(count)
            end = start + count
        return [Run(ids, counts, index.slice(at, at + sum(counts))) for at, ids, counts in spans]

    @classmethod
    def write(cls, archive: Path, header: Header, pieces: Sequence[Run]) -> SegmentEntry:
        ids = [number for run in pieces for number in run.ids]
        if ids != sorted(ids):
            pieces = sorted((x for run in pieces for x in run.apart()), key=lambda run: run.ids[0])
        counts: Counter[int] = Counter()
        for run in pieces:
            for number, count in zip(run.ids, run.counts, strict=True):
                counts[number] += count
        table = struct.pack(f"<{2 * len(counts)}Q", *counts, *accumulate(counts.values()))
        return write_segment(archive, header, len(counts), [run.rows for run in pieces], table)

    def without(self, left_out: Container[int]) -> Iterator[Run]:
        self.check_order()
        first = 0
        for end in [*(i for i, number in enumerate(self.ids) if number in left_out), len(self.ids)]:
            if first < end:
                bounds = [self.ends[first - 1] if first else 0, *self.ends[first:end]]
                counts = [after - before for before, after in pairwise(bounds)]
                yield Run(self.ids[first:end], counts, self.rows.slice(bounds[0], bounds[-1]))
            first = end + 1

    def first_row_after(self, number: int) -> int:
        return 0 if number < self.ids[0] else self.ends[bisect_right(self.ids, number) - 1]

    def owners(self, done: Pass, place: int) -> Iterator[tuple[int, Iterable[int]]]:
        for trapdoor, found in done.matches.rows_in(place).items():
            rows = memoryview(found).cast("Q").tolist()
            if first := done.first_rows[place]:
                rows = [row + first for row in rows]
            # A list is searched twice as fast as a view, which repays the copy if rows are many.
            ends = self.ends.tolist() if 16 * len(rows) > len(self.ends) else self.ends
            places = map(bisect_right, repeat(ends), rows)
            yield done.askers[trapdoor], map(self.ids.__getitem__, places)

    def census(self) -> Census:
        pairs = self.rows.extent.targets
        settled_bytes = CODE_BYTES * pairs + MEMBER_BYTES * len(self.ids)
        return Census(pairs, settling_saves_bytes=max(0, self.rows.nbytes - settled_bytes))

    def groups(self, deleted: Set[int]) -> Iterator[Group]:
        left = [number for number in self.ids if number not in deleted]
        yield Group(
            "rows", left, 0, len(left) < len(self.ids), labelled=left, rule=self.header.rule
        )

    def check_order(self) -> None:
        if not all(map(lt, self.ids, self.ids[1:])) or any(map(lt, self.ends[1:], self.ends)):
            raise FormatError(f"{self.path} is malformed: its messages are out of order")
