"""`Bundle`: the parsed messages that will be one batch, and their encryption."""

from typing import TYPE_CHECKING, NamedTuple

from latticework import _native
from latticework._formats.header import Header
from latticework._index.layout import IndexDraft
from latticework._sealed.batch import Entry, SealedBatch
from latticework._sealed.body import seal_to_capsule
from latticework._sealed.capsules import StoredCapsule

if TYPE_CHECKING:
    from latticework.abe import Policy

_NAME_BYTES = 104  # The most that an entry, an alias or a label adds to a batch's table.


class Prepared(NamedTuple):
    """A message whose keywords, and under a new policy its body, have yet to be encrypted.

    Attributes:
        entry: Its entry, but for `units`.
        lists: Its keywords as lines, if it has a body, and then the keyword of each noted label.
        summary: Its line among a block's summaries, if the index keeps those.
        capsule: That of a body which is kept as it is.
        source: What to call it if it cannot be sealed.
        stand_in: The digest that then takes its place.
    """

    entry: Entry
    lists: tuple[bytes, ...] = ()
    summary: bytes = b""
    capsule: StoredCapsule | None = None
    source: str = ""
    stand_in: bytes = b""


class Bundle:
    """Gathers messages until the index says that they make a batch.

    Attributes:
        messages: Those so far, without their lists, which the index has taken.
    """

    def __init__(self, index: IndexDraft, policy: "Policy | None") -> None:
        self.index, self.policy = index, policy
        self.messages: list[Prepared] = []
        self._capsules: dict[bytes, StoredCapsule] = {}
        self._bytes = 0

    def add(self, message: Prepared) -> bool:
        """Take a message, or return False if it must start the next bundle."""
        entry, capsule = message.entry, message.capsule
        size = len(entry.body) + sum(len(label.note) for label in entry.labels)
        size += _NAME_BYTES * (1 + len(entry.aliases) + len(entry.labels))
        if capsule and self._capsules and capsule.id not in self._capsules:
            size += len(capsule.data)  # The first is free, so that a large one has company.
        summary = None if capsule or self.policy else message.summary
        own, labels = (message.lists[0], message.lists[1:]) if entry.body else (None, message.lists)
        if not self.index.add(own, labels, self._bytes + size, summary):
            return False
        if capsule:
            self._capsules[capsule.id] = capsule
        if entry.body:
            entry = entry._replace(units=self.index.units(entry.keywords))
        self.messages.append(message._replace(entry=entry, lists=()))
        self._bytes += size
        return True

    def is_full(self) -> bool:
        """Tell whether it should be sealed now."""
        return self.index.is_full(len(self.messages), self._bytes)

    def sealed(self, header: Header, on: _native.Scheduler) -> SealedBatch:
        """Encrypt the keywords, and under a policy the bodies, which share one new capsule."""
        index, entries = self.index.seal(on), [message.entry for message in self.messages]
        if self.policy is None or not any(entry.body for entry in entries):
            return SealedBatch(header, entries, index, self._capsules.values())
        from latticework.abe._session_keys import seal_capsule

        made, session = seal_capsule(self.policy, on)
        capsule = StoredCapsule.of(made.to_bytes())
        entries = [
            one._replace(body=seal_to_capsule(one.body, capsule, session)) if one.body else one
            for one in entries
        ]
        return SealedBatch(header, entries, index, [capsule])
