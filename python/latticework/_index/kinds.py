"""The one place that chooses among the kinds of index, and the calls that need no more."""

from collections.abc import Callable, Sequence
from os import fstat
from pathlib import Path
from typing import Any

from latticework._base.compute import scheduler
from latticework._base.errors import FormatError, InputError
from latticework._base.files import explained, open_to_read
from latticework._formats import row_file
from latticework._formats.header import Header, Kind
from latticework._formats.row_file import Rows
from latticework._index.block_segment import BlockSegment
from latticework._index.layout import IndexName, Layout, SealingKeys
from latticework._index.row_segment import RowSegment
from latticework._index.segment import Pass, Segment, SegmentEntry
from latticework._sealed.block import Block
from latticework._sealed.token import Probe
from latticework._text.keywords.words import RULE_VERSION

AnySegment = Segment[Any]
# `Scanner.scan`, with its device and threads chosen.
Scan = Callable[[Sequence[AnySegment], Sequence[Probe], int], list[set[int]]]


def usual_index(rank: int) -> IndexName:
    """Return what an archive grows by, given the highest `Segment.rank` that it has held, or 0."""
    return "pairs" if rank == RowSegment.rank else "blocks"


def layout_for(keys: SealingKeys, asked: IndexName | None, usual: IndexName = "blocks") -> Layout:
    """Return the index to seal: the one that was asked for, or else the archive's usual one."""
    from latticework._index.blocks import Blocks, SettledBlocks
    from latticework._index.packed import Packed
    from latticework._index.pairs import Pairs

    if asked not in (None, "blocks", "pairs"):
        raise InputError(f"the index must be 'blocks' or 'pairs', not {asked!r}")
    if keys.word_root is not None:
        if asked == "pairs":
            raise InputError("the secret key seals settled blocks, and pairs need the public key")
        return SettledBlocks(keys)
    if keys.keywords._header.parameters.is_packed:
        if asked is not None:
            raise InputError(
                f"a public key of {keys.keywords.params} seals only its own index, not {asked}",
                hint="leave the index out, or seal settled blocks with the secret key",
            )
        return Packed(keys)
    return (Pairs if (asked or usual) == "pairs" else Blocks)(keys)


def segment_type_for(index: Rows | Block) -> type[AnySegment]:
    """Return the type of segment that stores a batch's index."""
    return BlockSegment if isinstance(index, Block) else RowSegment


def open_segment(path: Path, header: Header, entry: SegmentEntry | None) -> AnySegment:
    """Map a segment of any kind, or raise NotFound or FormatError.

    `entry` is what the catalogue says of it, or None for a file that no catalogue lists.
    """
    with explained("read", path), open_to_read(path) as opened:
        inode, data = fstat(opened.fileno()).st_ino, row_file.map_open(opened)
    file = row_file.parse(Kind.SEGMENT, data, str(path), rule=RULE_VERSION)
    kind: type[AnySegment] = RowSegment if file.annex is None else BlockSegment
    if entry is None:
        return kind(path, data, inode, file, SegmentEntry(b"", 0, 0, len(data), file.checksum))
    if (file.header[:2], file.checksum) != (header[:2], entry.checksum):
        raise FormatError(f"{path} is not the segment that the catalogue lists")
    segment = kind(path, data, inode, file, entry)
    if (segment.rows.count, len(segment.ids)) != (entry.rows, entry.messages):
        raise FormatError(f"{path} is malformed: its size is not that of its messages")
    return segment


class Scanner:
    """Scans segments in this process. A cluster has a subclass that spreads them over workers."""

    def scan(
        self,
        segments: Sequence[AnySegment],
        probes: Sequence[Probe],
        after: int,
        *,
        device: str,
        threads: int | None,
    ) -> list[set[int]]:
        """Return for each probe the ids above `after` that match, deleted or not.

        The rows of all segments, of whatever kind, are read in one pass.
        """
        on, found = scheduler(device, threads), [set[int]() for _ in probes]
        newer = [segment for segment in segments if segment.ids[-1] > after] if probes else []
        done = Pass(newer, probes, after, on)
        for place, segment in enumerate(newer):
            for probe, ids in segment.owners(done, place):
                found[probe].update(ids)
        return found

    def close(self) -> None:
        """Release any connection. A later scan makes it again."""
