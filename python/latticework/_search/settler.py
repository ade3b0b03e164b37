"""Settling: the key's holder opens messages, and replaces their index by settled blocks.

The size of a block's word list tells something about how its messages overlap. So mail that has
been settled is not put beside new mail again, except when small blocks are joined.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import NamedTuple

from latticework import _native
from latticework._base.errors import Error
from latticework._base.workers import ordered_map
from latticework._index.blocks import MOST_KEYWORDS, MOST_MEMBERS, SettledBlocks
from latticework._seal.pipeline import OnSkip, Parsed, parse, parse_one_by_one, sealing_keys
from latticework._sealed.block import Block
from latticework._sealed.body import added_labels
from latticework._sealed.keyring import Locked, Opener, run_beside, run_openers
from latticework._sealed.messages import Record, SealedDocument
from latticework._sealed.settlement import Group, Settlement
from latticework._search.reader import Reader, as_skip
from latticework._store.store import Progress, most_batch_bytes
from latticework._text.keywords.fields import whole_keyword
from latticework._text.keywords.words import RULE_VERSION

# Settling after each few messages leaves many small blocks, and each makes a scoped token longer.
# So many of one size class are joined into one of the next. The classes end at these sizes.
_JOINED_BLOCKS = 16
_SIZE_CLASSES = 16, 256, 4096
_TOLD_EVERY = 256  # Messages between two reports of progress.


class _Member(NamedTuple):
    """A message that has been read: its keywords, or why it has none, or neither if it is gone."""

    id: int
    keywords: bytes | None = None
    problem: Error | None = None
    notes: int = 0
    summary: bytes | None = None  # None for a message under a policy.
    is_whole: bool = True  # Or else the keywords are only those of its later labels.


def _parse_all(openers: list[Opener]) -> list[Parsed]:
    opened = run_openers(openers)
    return [
        Parsed(problem=str(x)) if isinstance(x, Error) else parse(x, SettledBlocks) for x in opened
    ]


def _label_keywords(reader: Reader, sealed: SealedDocument) -> bytes:
    """Return the keywords of a message's later labels."""
    assert reader.key is not None
    body_key = reader.key._body_key
    [labels] = run_beside([lambda: added_labels(sealed, body_key)])
    keywords = {whole_keyword("label", label) for label in labels} - {None}
    return "\n".join(map(str, keywords)).encode()


def _members(reader: Reader, groups: list[Group]) -> Generator[_Member]:
    """Yield each message of each group with its keywords, in order and in bounded memory."""
    waiting: deque[list[_Member]] = deque()
    only_labels = chain.from_iterable(map(set(x.labelled).__contains__, x.ids) for x in groups)

    def task(page: list[Record]) -> tuple[list[Opener], int]:
        members, openers, size = [], [], 0
        for (number, _, sealed), opener in zip(page, reader.keyring.openers(page), strict=True):
            member, is_labelled = _Member(number), next(only_labels)
            if isinstance(sealed, SealedDocument):
                summary = None if sealed._capsule else b""
                member = member._replace(notes=len(sealed._notes), summary=summary)
                if is_labelled:
                    labels = _label_keywords(reader, sealed)
                    members.append(member._replace(keywords=labels, is_whole=False))
                    continue
            if opener is None or isinstance(opener, Error):
                members.append(member._replace(problem=opener))
                continue
            assert isinstance(sealed, SealedDocument)
            members.append(member._replace(keywords=b""))
            openers.append(opener)
            size += len(sealed._body)
        waiting.append(members)
        return openers, size

    tasks = map(task, reader.store.salvage([number for one in groups for number in one.ids]))
    with closing(ordered_map(_parse_all, tasks, reader.keyring.workers, parse_one_by_one)) as pages:
        for results in map(iter, pages):
            for member in waiting.popleft():
                if member.keywords is None or not member.is_whole:
                    yield member
                elif (parsed := next(results)).problem:
                    yield _Member(member.id, problem=Error(parsed.problem))
                else:
                    summary = None if member.summary is None else parsed.summary
                    yield member._replace(keywords=parsed.keywords, summary=summary)


class _Swapper:
    """Gathers the members of some groups, and swaps each block in as it fills."""

    def __init__(self, reader: Reader, on: _native.Scheduler) -> None:
        assert reader.key is not None
        self._store, self._on = reader.store, on
        self._layout = SettledBlocks(sealing_keys(reader.key))
        self._most_bytes = min(most_batch_bytes(), self._store.appetite().most_batch_bytes)
        self._start()
        self.settled: int = 0

    def _start(self) -> None:
        self._draft = self._layout.draft(self._most_bytes)
        self._notes: dict[int, int] = {}  # For each member, in order.
        self._salts: list[bytes] = []
        self._partial: set[int] = set()  # Ids of those groups that have no whole member here.

    def take(self, group: Group, members: Iterable[_Member]) -> None:
        """Add members of a group. An open block is never split, so one swap replaces all of it."""
        has_room = len(self._notes) + len(group.ids) <= MOST_MEMBERS
        has_room &= self._draft.keywords + group.keywords <= MOST_KEYWORDS
        # A swap takes a member from every block that it names. So one with only labels must not
        # meet the block that has the rest of its message.
        if (group.keywords and not has_room) or not self._partial.isdisjoint(group.ids):
            self.close()
        self._begin(group)
        for member in members:
            assert member.keywords is not None
            if member.id in self._notes:
                self._partial.discard(member.id)
                continue
            own, labels = (member.keywords, []) if member.is_whole else (None, [member.keywords])
            if not self._draft.add(own, labels, 0, member.summary):
                self.close()
                self._begin(group)
                self._draft.add(own, labels, 0, member.summary)
            self._notes[member.id] = member.notes
            if member.is_whole:
                self._partial.discard(member.id)

    def _begin(self, group: Group) -> None:
        self._salts += [group.salt] * bool(group.salt)
        self._partial.update(group.ids)

    def close(self) -> None:
        """Swap in what has been gathered."""
        if isinstance(block := self._draft.seal(self._on), Block):
            block, notes = block._replace(ids=[*self._notes]), [*self._notes.values()]
            self.settled += self._store.settle(
                Settlement(self._store.header, block, notes, self._salts)
            )
        self._start()


def _to_join(groups: Iterable[Group]) -> list[list[Group]]:
    """Return each set of settled blocks that are small, alike and many."""
    classes: dict[tuple[int, bool], list[Group]] = {}
    for group in groups:
        if most := next((size for size in _SIZE_CLASSES if len(group.ids) < size), 0):
            classes.setdefault((most, group.locked > 0), []).append(group)
    return [alike for alike in classes.values() if len(alike) >= _JOINED_BLOCKS]


class Settler:
    """Settles groups of messages.

    An open block is settled whole or not at all, and each message that keeps it from that is named.
    A block that is settled already just keeps those of its messages that are locked.
    """

    def __init__(self, reader: Reader, on: _native.Scheduler, on_skip: OnSkip) -> None:
        self._reader, self._on, self._on_skip = reader, on, on_skip

    def _groups(self) -> tuple[list[Group], list[Group]]:
        """Return the groups that are not settled, and the settled ones that may open again."""
        groups = sorted(
            filter(lambda x: x.ids, self._reader.store.groups()), key=lambda x: x.ids[0]
        )
        may_unlock = self._reader.keyring.has_attributes
        settled = [
            x for x in groups if x.kind == "settled" and (may_unlock or x.locked < len(x.ids))
        ]
        return [x for x in groups if x.kind != "settled"], settled

    def settle_all(self, progress: Progress) -> int:
        """Settle what is not settled, and small, cut or outdated blocks. Return how many."""
        new, settled = self._groups()
        may_unlock = self._reader.keyring.has_attributes
        stale = [x for x in settled if x.has_lost or x.rule < RULE_VERSION]
        sound = (x for x in settled if not x.has_lost and x.rule == RULE_VERSION)
        joined = _to_join(x for x in sound if may_unlock or not x.locked)
        return self._settle([new, *([x] for x in stale), *joined], progress)

    def settle_after_deletion(self) -> None:
        """Settle the blocks that have lost a message."""
        new, settled = self._groups()
        touched = [x for x in new if x.kind == "open" and x.has_lost]
        self._settle([touched, *([x] for x in settled if x.has_lost)], lambda *_: None)

    def _settle(self, sets: list[list[Group]], progress: Progress) -> int:
        """Settle each set of groups into blocks of its own."""
        groups = [group for some in sets for group in some]
        swapper, done, total = _Swapper(self._reader, self._on), 0, sum(len(x.ids) for x in groups)
        named = set[int]()

        def opened(members: Iterator[_Member], group: Group) -> Iterator[_Member]:
            nonlocal done
            for member in islice(members, len(group.ids)):
                if (done := done + 1) % _TOLD_EVERY == 0 or done == total:
                    progress(done, total)
                if member.problem is None:
                    yield from [member] * (member.keywords is not None)
                elif group.kind != "settled" or not isinstance(member.problem, Locked):
                    failed.append(member)

        with closing(_members(self._reader, groups)) as members:
            for some in sets:
                for group in some:
                    failed: list[_Member] = []
                    found = opened(members, group)
                    ready = [*found] if group.kind == "open" else found
                    if not failed:
                        swapper.take(group, ready)
                    for member in failed:
                        if member.id not in named:
                            named.add(member.id)
                            self._name(member, group)
                swapper.close()
        return swapper.settled

    def _name(self, member: _Member, group: Group) -> None:
        assert member.problem is not None
        name, reason = as_skip(member.id, member.problem)
        if group.kind == "open":
            until = " until --attributes open it" * isinstance(member.problem, Locked)
            reason += f"; its whole block stays open{until}"
        self._on_skip(name, reason)
