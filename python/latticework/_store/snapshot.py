"""One committed version of an archive: the record that lists it, and the search over it."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate
from operator import lt
from pathlib import Path
from typing import Any, NamedTuple

from latticework._base.errors import FormatError, InputError
from latticework._formats.header import Header, Kind, unwrap, version_of, wrap
from latticework._index.kinds import AnySegment, Scan, open_segment
from latticework._index.segment import SegmentEntry, path_of
from latticework._sealed.messages import Hits
from latticework._sealed.settlement import Group
from latticework._sealed.token import Token, split_keys
from latticework._text.keywords.words import FIRST_RULE

VERSION = 2

_COUNTS = {1: struct.Struct("<QQQ"), 2: struct.Struct("<QQQQQ")}  # By format version.
_SEGMENT = struct.Struct("<16sQQQ16s")
_ID_LIMIT = 2**63  # SQLite's integers are signed.


class State(NamedTuple):
    """The record that says what an archive consists of. One checksum covers all of it."""

    header: Header
    next_id: int = 1
    segments: tuple[SegmentEntry, ...] = ()  # Oldest first.
    deleted: frozenset[int] = frozenset()  # Messages that are hidden, but still in some segment.
    messages: int = 0  # Those that are not deleted.
    rank: int = 0  # The highest `Segment.rank` that it has ever held.
    version: int = VERSION

    def to_bytes(self) -> bytes:
        """Return the record."""
        layout = _COUNTS[self.version]
        counts = self.next_id, len(self.segments), len(self.deleted), self.messages, self.rank
        parts = [
            layout.pack(*counts[: layout.size // 8]),
            *(_SEGMENT.pack(*segment) for segment in self.segments),
            struct.pack(f"<{len(self.deleted)}Q", *sorted(self.deleted)),
        ]
        return wrap(Kind.CATALOGUE, self.header, b"".join(parts), self.version)

    @classmethod
    def from_bytes(cls, record: bytes, name: str) -> "State":
        """Read a record, or raise FormatError."""
        header, payload = unwrap(Kind.CATALOGUE, record, name, rule=FIRST_RULE)
        layout = _COUNTS[version := version_of(record)]
        next_id, segments, deleted, *more = layout.unpack_from(payload.ljust(layout.size))
        deleted_at = layout.size + segments * _SEGMENT.size
        if len(payload) != deleted_at + 8 * deleted:
            raise FormatError(f"{name} is malformed: its lists do not add up to its size")
        entries = (
            *map(SegmentEntry._make, _SEGMENT.iter_unpack(payload[layout.size : deleted_at])),
        )
        hidden = struct.unpack_from(f"<{deleted}Q", payload, deleted_at)
        if not all(map(lt, (0, *hidden), (*hidden, next_id))):
            raise FormatError(f"{name} is malformed: its ids are out of order")
        most = sum(entry.messages for entry in entries) - deleted
        messages, rank = more or (most, int(bool(entries)))  # Version 1 has each id only once.
        if (
            not 0 <= messages <= min(most, next_id - deleted - 1)
            or next_id >= _ID_LIMIT
            or rank > 2
        ):
            raise FormatError(f"{name} is malformed: its numbers of messages are impossible")
        return cls(header, next_id, entries, frozenset(hidden), messages, rank, version)


class Scope(NamedTuple):
    """An archive's settled blocks: their salts, sorted and joined, and whether it has no more."""

    salts: bytes
    is_everything: bool


class Snapshot:
    """A state's segments. They stay readable if a writer removes them, since they are mapped."""

    def __init__(self, path: Path, state: State, mapped: Iterable[AnySegment] = ()) -> None:
        known = {segment.entry: segment for segment in mapped}
        self._path, self.state = path, state
        self.segments = [
            known.get(entry) or open_segment(path_of(path, entry.name), state.header, entry)
            for entry in state.segments
        ]
        self._by_first_id = sorted(self.segments, key=lambda segment: segment.ids[0])
        self._first_ids = [segment.ids[0] for segment in self._by_first_id]
        self._reach = list(accumulate((segment.ids[-1] for segment in self._by_first_id), max))

    def __len__(self) -> int:
        return self.state.messages

    def __contains__(self, number: Any) -> bool:
        index = bisect_right(self._first_ids, number)
        while (index := index - 1) >= 0 and self._reach[index] >= number:
            if number in self._by_first_id[index]:
                return number not in self.state.deleted
        return False

    def is_current(self) -> bool:
        """Tell whether each segment's file is still the one that is mapped."""
        return all(segment.is_current() for segment in self.segments)

    def live_ids(self) -> list[int]:
        """Return the id of every message, or raise FormatError if the tables do not agree."""
        for segment in self.segments:
            segment.check_order()
            if segment.ids[0] == 0 or segment.ids[-1] >= self.state.next_id:
                raise FormatError(f"{segment.path} is malformed: it has an id that was never given")
        if len(ids := sorted(self.ids())) != self.state.messages:
            raise FormatError(f"{self._path} is malformed: its segments have other messages")
        return ids

    def ids(self, after: int = 0) -> set[int]:
        """Return the id of every message above `after`."""
        newer = (one.ids[bisect_right(one.ids, after) :] for one in self.segments)
        return set().union(*newer) - self.state.deleted

    @cached_property
    def scope(self) -> Scope:
        """What a scoped token can cover."""
        salts = {salt for segment in self.segments for salt in segment.settled_salts()}
        is_everything = not any(any(segment.outside(salts)) for segment in self.segments)
        return Scope(b"".join(sorted(salts)), is_everything)

    @cached_property
    def outdated(self) -> list[int]:
        """The messages that an older keyword rule has indexed, in order."""
        ids = {number for segment in self.segments for number in segment.outdated()}
        return sorted(ids - self.state.deleted)

    def groups(self, locked: set[int]) -> list[Group]:
        """Return the groups of all segments. `locked` has the messages that are under a policy."""
        groups = [group for one in self.segments for group in one.groups(self.state.deleted)]
        whole = set[int]().union(*(set(one.ids).difference(one.labelled) for one in groups))
        return [
            one._replace(
                labelled=[number for number in one.labelled if number in whole],
                locked=len(locked.intersection(one.ids)),
            )
            for one in groups
        ]

    def _uncovered(self, token: Token, after: int) -> set[int]:
        """Return the messages above `after` that a token cannot search, or raise InputError."""
        if token.is_scoped:
            salts = set(split_keys(token._salts))
            outside = (number for one in self.segments for number in one.outside(salts))
            return {number for number in outside if number > after} - self.state.deleted
        is_old = not all(probe.word_key for probe in token._probes)
        if is_old and any(segment.settled_salts(after) for segment in self.segments):
            raise InputError(
                "the token is of format version 1, and so cannot search settled blocks",
                hint="make it again: latticework token QUERY --key NAME.key -o FILE",
            )
        return set()

    def search(self, tokens: Sequence[Token], scan: Scan, after: int = 0) -> list[Hits]:
        """Answer all tokens from one pass. A keyword that several share is tested once."""
        gaps = [self._uncovered(token, after) for token in tokens]
        outdated = len(self.outdated) - bisect_right(self.outdated, after)
        if outdated and any(token.keyword_rule > FIRST_RULE for token in tokens):
            raise InputError(
                f"{outdated:,} message(s) were sealed under keyword rule {FIRST_RULE}, which has "
                "no keywords for cc:, bcc:, has:, filename:, threads, hours or ranges of numbers",
                hint="upgrade them once with `latticework compact ARCHIVE --key NAME.key`, "
                "and add --attributes for mail under a policy",
            )
        probes = list(dict.fromkeys(probe for token in tokens for probe in token._probes))
        found = dict(zip(probes, scan(self.segments, probes, after), strict=True))
        for ids in found.values() if self.state.deleted else ():
            ids -= ids & self.state.deleted
        everything, last_id = cache(partial(self.ids, after)), self.state.next_id - 1
        answers = []
        for token, gap in zip(tokens, gaps, strict=True):
            certain, possible = token._shape.evaluate([found[x] for x in token._probes], everything)
            possible -= gap
            undecided = () if token.exact else possible - certain
            extent = last_id, sorted(gap), outdated
            answers.append(Hits._of(sorted(possible), token.exact, undecided, *extent))
        return answers
