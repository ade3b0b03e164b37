"""A message on its way into an archive, and what the archive is asked about it first."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

from latticework._base.errors import InputError
from latticework._seal.totals import Totals
from latticework._sealed import digests
from latticework._sealed.batch import SKIPPED
from latticework._sealed.capsules import PolicyConflict, StoredCapsule, is_later, stays
from latticework._sealed.digests import Alias
from latticework._sealed.messages import Known, SealedDocument
from latticework._text.document import Document
from latticework._text.origin import Checkpoint

# Looks digests up in an archive. It gives None if the archive cannot be asked, and each batch then
# carries all that the archive needs in order to recognise its messages by itself.
FindKnown = Callable[[list[bytes]], Mapping[bytes, Known] | None]


CHUNK_MESSAGES = 256  # A chunk is looked up in the archive at once, and is one task for a worker.
CHUNK_BYTES = 1 << 20

_Message = TypeVar("_Message")


def gathered(
    sized: Iterable[tuple[_Message, int, StoredCapsule | None] | None], most: int, most_bytes: int
) -> Iterator[list[_Message]]:
    """Take messages with their sizes and capsules, and yield lists that are just full.

    A capsule counts once, and the first of a list not at all, so that it has company. None is a
    pause: the list so far is yielded as it is, and then an empty one.
    """
    some: list[_Message] = []
    capsules: set[bytes] = set()
    total = 0
    for one in sized:
        if one is None:
            yield from [some, []] if some else [[]]
            some, capsules, total = [], set(), 0
            continue
        message, size, capsule = one
        some.append(message)
        total += size
        if capsule and capsule.id not in capsules:
            total += len(capsule.data) if capsules else 0
            capsules.add(capsule.id)
        if len(some) == most or total >= most_bytes:
            yield some
            some, capsules, total = [], set(), 0
    if some:
        yield some


class Item(NamedTuple):
    """A message with its digest.

    Attributes:
        digest: What it is stored under.
        document: None if it is not to be sealed.
        kept: Its body under a policy, which is copied as it is.
        aliases: The other digests that it may be stored under.
        alias_folders: The folders that it has under each of those, if they are others.
        tags: Each of its labels, under the name by which an archive can tell that it has it.
        needs_notes: Whether those labels must be sealed apart, since the message may be there.
        is_new: Whether no archive can have it, so that none need be asked.
        stand_in: The digest that takes its place if it cannot be sealed.
        bookmark: Where a followed file resumes once it is stored.
    """

    digest: bytes
    document: Document | None = None
    kept: SealedDocument | None = None
    aliases: tuple[Alias, ...] = ()
    alias_folders: Mapping[bytes, tuple[str, ...]] = {}
    tags: Mapping[bytes, str] = {}
    needs_notes: bool = False
    is_new: bool = False
    stand_in: bytes = SKIPPED.digest
    bookmark: Checkpoint | None = None

    @property
    def size_bytes(self) -> int:
        """The size of its document."""
        return 0 if self.document is None else len(self.document.data)


class Recognition:
    """Asks an archive which items it has already, so that those are not encrypted again."""

    def __init__(
        self, find_known: FindKnown, policy_id: bytes, may_replace: bool, totals: Totals
    ) -> None:
        self.find_known = find_known
        self._policy_id = policy_id
        self._may_replace = may_replace
        self._unacknowledged: deque[tuple[Checkpoint, bytes] | None] = deque()
        self.totals = totals

    def sifted(self, items: Sequence[Item]) -> list[Item]:
        """Return the same items, without the documents and labels that the archive has."""
        for item in items if self._may_replace else ():
            if item.is_new and item.document is not None:  # Its old copy would stay as it is.
                raise InputError(
                    f"{item.document.source or 'a document'} is new every time it is sealed, "
                    "so it cannot replace a message",
                    hint="seal it from its file, or in Python give it the `identity` that it had",
                )
        asked = (digests.to_look_up(x.digest, x.aliases) for x in items if not x.is_new)
        wanted = list(dict.fromkeys(chain.from_iterable(asked)))
        known = self.find_known(wanted) if wanted else {}
        marks = None if known is None else self._known_marks(items, known)
        if known is None or marks is None:
            sifted = [item._replace(needs_notes=True) for item in items]
        else:
            sifted = [self._sifted(item, known, marks) for item in items]
        self._unacknowledged += ((x.bookmark, x.digest) if x.bookmark else None for x in sifted)
        return [item._replace(bookmark=None) if item.bookmark else item for item in sifted]

    def acknowledge(self, count: int) -> None:
        """Take note that the next so many items are stored, and move a followed file's cursor."""
        if place := self.forget(count):
            place[0].save(place[1])

    def forget(self, count: int) -> tuple[Checkpoint, bytes] | None:
        """Stop waiting for the next so many items, and return the last bookmark among them."""
        places = [self._unacknowledged.popleft() for _ in range(count)]
        return next(filter(None, reversed(places)), None)

    def _known_marks(
        self, items: Sequence[Item], known: Mapping[bytes, Known]
    ) -> Mapping[bytes, Known] | None:
        wanted = [
            digests.label_mark(tag, held.id)
            for item in items
            if item.tags and (held := known.get(digests.resolve(item.digest, item.aliases, known)))
            for tag in item.tags
        ]
        return self.find_known(wanted) if wanted else {}

    def _sifted(
        self, item: Item, known: Mapping[bytes, Known], marks: Mapping[bytes, Known]
    ) -> Item:
        digest = digests.resolve(item.digest, item.aliases, known)
        if (held := known.get(digest)) is None:
            return item._replace(aliases=(), alias_folders={})
        # Aliases are not asked for after a restart, so the cursor must not stop among them.
        bookmark = item.bookmark if digest == item.digest else None
        capsule = item.kept and item.kept._capsule
        policy_id = capsule.policy_id if capsule else self._policy_id
        if held.policy is None:
            return Item(digest, bookmark=bookmark)
        # A copy that `reseal` left in an earlier epoch would undo the original's revocation.
        must_move = self._may_replace or capsule is not None
        if item.document is None or stays(held.policy, policy_id, may_replace=must_move):
            self.totals.behind += item.document is not None and is_later(policy_id, held.policy)
            tags = {
                k: v for k, v in item.tags.items() if digests.label_mark(k, held.id) not in marks
            }
            return Item(digest, tags=tags, needs_notes=True, bookmark=bookmark)
        if not self._may_replace:
            name = item.document.source or "a document"
            raise PolicyConflict.between(name, held.policy, policy_id)
        self.totals.replaced += 1
        self.totals.unlocked += not policy_id
        folders = item.alias_folders.get(digest, item.document.folders)
        document = replace(item.document, folders=folders)
        return item._replace(digest=digest, document=document, aliases=(), alias_folders={})
