"""Sealed messages on their way to an archive."""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, Self

from latticework import _native
from latticework._base.errors import FormatError
from latticework._formats import row_file
from latticework._formats.header import Buffer, Header, Kind
from latticework._formats.stored import Keyed
from latticework._sealed.block import Block, StoredBlocks, file_of, holds_only_labels
from latticework._sealed.capsules import NO_POLICY, StoredCapsule, capsule_id_in
from latticework._sealed.digests import DIGEST_BYTES, Alias
from latticework._text.keywords.words import RULE_VERSION
from latticework._text.limits import MAX_MESSAGE_BYTES

BATCH_MESSAGES = _native.MOST_BLOCK_MEMBERS  # The most that one batch may hold.

_ENTRY = struct.Struct("<32sII")
_MOST_BODY_BYTES = 2 * MAX_MESSAGE_BYTES  # It also holds the source, folders and labels.
_MOST_EXTRAS = 1024  # Of one message's aliases, and of its labels.
# These stand in place of a number of units, in entries that are no messages.
_CAPSULE, _ALIAS, _LABEL = 2**32 - 1, 2**32 - 2, 2**32 - 3


class Label(NamedTuple):
    """A label as its sealer knows it.

    With a `note`, which is the label sealed like a body, it also has a unit of the index. The
    archive then adds both to the message if it holds that already.
    """

    tag: bytes
    note: bytes = b""


class Entry(NamedTuple):
    """One message of a batch.

    With no body it only names a message: one that the archive holds already, or else one that is to
    be remembered as deleted. `units` is its share of the batch's index: a number of rows, or 1 for
    a member of a block.
    """

    digest: bytes
    units: int
    body: bytes
    keywords: int = 0  # Known only to the sealer: most indexes hide the exact number.
    aliases: tuple[Alias, ...] = ()
    labels: tuple[Label, ...] = ()
    unread: tuple[str, ...] = ()  # Known only to the sealer: why some files could not be read.

    @property
    def all_units(self) -> int:
        """The number of its own units, plus one for each label that has a note."""
        return self.units + sum(bool(label.note) for label in self.labels)

    def with_extra(self, name: bytes, kind: int, data: bytes) -> "Entry":
        """Return it with the alias or label that follows it in a batch, or raise FormatError."""
        if max(len(self.aliases), len(self.labels)) == _MOST_EXTRAS:
            raise FormatError(f"the batch has a message with over {_MOST_EXTRAS:,} labels or names")
        if kind == _LABEL and self != SKIPPED:
            return self._replace(labels=(*self.labels, Label(name, data)))
        if (
            self.labels
            or self == SKIPPED
            or len(data) not in range(0, 4 * DIGEST_BYTES, DIGEST_BYTES)
        ):
            raise FormatError("the batch is malformed: a message's other digests are out of place")
        witnesses = tuple(data[at : at + DIGEST_BYTES] for at in range(0, len(data), DIGEST_BYTES))
        return self._replace(aliases=(*self.aliases, Alias(name, witnesses)))


# Keeps the place of a document that was past a limit, so that ids line up with documents.
SKIPPED = Entry(bytes(32), 0, b"")


class SealedBatch(Keyed):
    """Some messages as `seal` yields them and `Archive.add` takes them.

    A batch holds no plain text. `len` counts its messages, and it can be pickled.
    """

    def __init__(
        self,
        _header: Header,
        _entries: list[Entry],
        _index: row_file.Rows | Block,
        _capsules: Iterable[StoredCapsule] = (),
        /,
    ) -> None:
        self._header = _header._replace(rule=_header.rule or RULE_VERSION)  # A key has none.
        self._entries = _entries
        self._index = _index  # The entries' units, one entry after another.
        self._capsules = {capsule.id: capsule for capsule in _capsules}

    def _policy_of(self, entry: Entry) -> bytes:
        name = capsule_id_in(entry.body)
        return NO_POLICY if name is None else self._capsules[name].policy_id

    def __len__(self) -> int:
        return len(self._entries)

    def _table(self) -> Iterator[tuple[bytes, int, bytes]]:
        yield from ((name, _CAPSULE, data) for name, data in self._capsules.values())
        for entry in self._entries:
            yield entry.digest, entry.units, entry.body
            yield from ((digest, _ALIAS, b"".join(others)) for digest, others in entry.aliases)
            yield from ((tag, _LABEL, note) for tag, note in entry.labels)

    def _parts(self) -> list[Buffer]:
        pieces = ((_ENTRY.pack(name, n, len(data)), data) for name, n, data in self._table())
        table = b"".join(chain.from_iterable(pieces))
        if isinstance(self._index, Block):
            return file_of(Kind.BATCH, self._header, self._index, table)
        return row_file.parts_of(Kind.BATCH, self._header, self._index, table)

    def to_bytes(self) -> bytes:
        """Return the batch for storing or sending."""
        return b"".join(self._parts())

    @classmethod
    def from_bytes(cls, data: Buffer) -> Self:
        """Read what `to_bytes` gave, or raise FormatError."""
        return cls._decode(row_file.from_bytes(Kind.BATCH, data, rule=RULE_VERSION))

    @classmethod
    def _decode(cls, file: row_file.RowFile, *, may_name: bool = False) -> Self:
        """Check a parsed file. With `may_name`, an entry may only name a message that is known."""
        index: row_file.Rows | Block = file.rows
        table, units = file.table, file.rows.count
        if file.annex is not None:
            stored = StoredBlocks(file, "the batch")
            index = stored.only("the batch")
            table, units = stored.rest_of_table, index.sealed
        entries: list[Entry] = []
        capsules: list[StoredCapsule] = []
        while len(table) >= _ENTRY.size:
            digest, count, body_bytes = _ENTRY.unpack_from(table)
            if body_bytes > _MOST_BODY_BYTES:
                raise FormatError("the batch has a message that is past the limit of 256 MiB")
            entry = Entry(digest, count, bytes(table[_ENTRY.size :][:body_bytes]))
            if count in (_ALIAS, _LABEL) and entries and body_bytes == len(entry.body):
                entries[-1] = entries[-1].with_extra(digest, count, entry.body)
                table = table[_ENTRY.size + body_bytes :]
                continue
            is_bare = (count, body_bytes) == (0, 0) and (may_name or entry == SKIPPED)
            if not is_bare and not 0 < body_bytes == len(entry.body):
                break
            if digest == SKIPPED.digest and entry != SKIPPED:
                break
            if max(len(entries), len(capsules) - 1) == BATCH_MESSAGES:
                raise FormatError(f"the batch has more than {BATCH_MESSAGES:,} messages")
            if count == _CAPSULE and not entries:
                capsules.append(StoredCapsule(digest, entry.body))
            else:
                entries.append(entry)
            table = table[_ENTRY.size + body_bytes :]
        has_strays = isinstance(index, Block) and (
            any(index.ids)
            or any(entry.units != bool(entry.body) for entry in entries)
            or [*map(holds_only_labels, index.counts)]
            != [unit >= entry.units for entry in entries for unit in range(entry.all_units)]
        )
        if table or has_strays or sum(entry.all_units for entry in entries) != units:
            raise FormatError("the batch is malformed: its messages do not fit its index and size")
        needed = dict.fromkeys(capsule_id_in(entry.body) for entry in entries)
        needed.pop(None, None)
        if [*needed] != [one.id for one in capsules] or any(
            StoredCapsule.of(one.data).id != one.id or not one.policy_id for one in capsules
        ):
            raise FormatError("the batch is malformed: its capsules are not those of its messages")
        return cls(file.header, entries, index, capsules)

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)
