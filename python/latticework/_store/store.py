"""`Store`: the operations of an archive, which a folder and a server's client both implement."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from latticework._base.compute import memory_bytes
from latticework._base.errors import FormatError, KeyMismatch, NotFound
from latticework._base.files import StrPath, explained, path_text
from latticework._formats.header import Header
from latticework._index.layout import IndexName
from latticework._index.segment import BlockList
from latticework._sealed.annotation import AnnotationPage, SealedAnnotation
from latticework._sealed.batch import SealedBatch
from latticework._sealed.digests import is_placeholder
from latticework._sealed.messages import Hits, Known, Record, SealedDocument
from latticework._sealed.settlement import Group, Settlement
from latticework._sealed.token import Token
from latticework._store.audit import AuditPage
from latticework._store.snapshot import Scope

if TYPE_CHECKING:
    from latticework._store.credentials import CredentialList

Progress = Callable[[int, int], None]

_MOST_BATCH_BYTES = 640_000_000  # Room for a full block of `ntru-1024`, with typical mail.


def most_batch_bytes() -> int:
    """Return the size of the largest batch that this machine should hold in memory."""
    return min(_MOST_BATCH_BYTES, memory_bytes() // 10)


def is_url(place: StrPath) -> bool:
    """Tell whether the name of an archive is a server's URL rather than a folder."""
    # `Path` turns `https://` into `https:/`. And `user:password@host` is taken for a URL, so that
    # no folder is ever named after a password.
    pattern = r"(?i)https?:/|[a-z][a-z0-9+.-]*://|[^/:@]*:[^/]+@[^/@]+/?$"
    return re.match(pattern, path_text(place)) is not None


class Summary(NamedTuple):
    """What an archive holds, as `Archive.info` gives it.

    Attributes:
        messages: The messages that are there.
        last_id: The highest id so far. Lower ids that are neither messages nor gaps were deleted.
        hidden: Deleted messages whose keywords `compact` has yet to erase.
        pairs: The keywords of all messages together, with any padding that the index adds.
        segments: The files of the index.
        index_bytes: Their size.
        catalogue_bytes: The size of the file that holds the bodies.
        gaps: Ids that are kept free for messages which `reseal` or `restore` could not copy.
        open_blocks: The blocks that were sealed with the public key, and still have their rows.
        settled_blocks: The blocks that the holder of the secret key has made, which have none.
        blocks_with_residue: Open blocks that have lost a message, and whose rows may still show
            some of its words. Settling removes that.
        settling_saves_bytes: About how much smaller the index would be if all of it were settled.
        format_version: That of the record which lists the archive's files.
        outdated: The messages that an older keyword rule has indexed. Settling renews them.
    """

    messages: int
    last_id: int
    hidden: int
    pairs: int
    segments: int
    index_bytes: int
    catalogue_bytes: int
    gaps: int
    open_blocks: int
    settled_blocks: int
    blocks_with_residue: int
    settling_saves_bytes: int
    format_version: int
    outdated: int

    @property
    def size_bytes(self) -> int:
        """The size of the whole archive."""
        return self.index_bytes + self.catalogue_bytes


class PolicyUse(NamedTuple):
    """A policy, its authority's key id, the number of messages under it, and any epoch."""

    text: str
    authority: str
    messages: int
    epoch: int | None


class Commit(NamedTuple):
    """What became of one batch."""

    ids: list[int]  # One for each of its messages, new or not, and 0 for one that was skipped.
    stored: list[bool]  # Which of them were new.
    pairs: int  # The keywords of the new ones.
    size_bytes: int
    labelled: int  # How many were there already, and have got a label.
    seen: int  # How many entries were messages, rather than skips or placeholders.
    unread: Sequence[str] = ()  # Why each file of the new ones could not be read, if it could not.

    @classmethod
    def of(
        cls, batch: SealedBatch, ids: list[int], stored: list[bool], size_bytes: int, labelled: int
    ) -> Commit:
        """Complete an archive's answer with the counts that only the batch's sealer knows."""
        new = [entry for entry, is_new in zip(batch._entries, stored, strict=True) if is_new]
        pairs = sum(entry.keywords for entry in new)
        seen = sum(any(x.digest) and not is_placeholder(x.digest) for x in batch._entries)
        unread = [reason for entry in new for reason in entry.unread]
        return cls(ids, stored, pairs, size_bytes, labelled, seen, unread)


class Appetite(NamedTuple):
    """What a sealer should send: the index that the archive grows by, and the largest batch."""

    index_name: IndexName
    most_batch_bytes: int


class Sink(ABC):
    """What takes sealed batches: an archive, or a spool in front of one."""

    name: str  # What errors call it.
    header: Header

    @abstractmethod
    def appetite(self) -> Appetite:
        """Return what it takes."""

    @abstractmethod
    def known(self, wanted: Sequence[bytes]) -> dict[bytes, Known] | None:
        """Return the digests and label marks that were ever added, or None if it cannot ask."""

    @abstractmethod
    def commit_each(
        self, batches: Iterable[SealedBatch | None], replace: bool
    ) -> Generator[Commit]:
        """Commit batches in order, each while the next is being sealed, and yield the outcomes.

        None among the batches is a pause: the last outcome is yielded without waiting for more.
        """

    def has_lost(self, digest: bytes) -> bool:
        """Tell whether a message that it once acknowledged is surely unknown to it now."""
        return self.known([digest]) == {}

    def check_key(self, other: Header, what: str) -> None:
        """Raise KeyMismatch unless `what` belongs to this archive's key pair."""
        if other[:2] != self.header[:2]:
            raise KeyMismatch(
                f"{what} is for key {other.short_id}, "
                f"but {self.name} was sealed for key {self.header.short_id}",
                hint="use that archive's own key pair; `latticework info` shows its key id",
            )


class Store(Sink):
    """An archive that any thread may use. `Archive` checks arguments before it calls this."""

    location: str  # What opens it again, from any working directory.

    @abstractmethod
    def close(self) -> None:
        """Release mappings and connections. A later call makes them again."""

    @abstractmethod
    def summary(self) -> Summary:
        """Return its sizes."""

    @abstractmethod
    def policies(self) -> list[PolicyUse]:
        """Return the policies that its messages are under, oldest first."""

    @abstractmethod
    def epochs(self) -> dict[str, int]:
        """Return the latest epoch that its messages have, for each revocable authority's key id."""

    @abstractmethod
    def search(
        self, tokens: Sequence[Token], device: str, threads: int | None, after: int = 0
    ) -> list[Hits]:
        """Answer each token, for the messages with ids above `after`."""

    @abstractmethod
    def wait(self, after: int, seconds: float) -> int:
        """Return the last id, once it is not `after` or that long has passed."""

    @abstractmethod
    def require(self, ids: Sequence[int]) -> None:
        """Raise NotFound unless all these messages are there."""

    @abstractmethod
    def pages(self, ids: Iterable[int]) -> Iterator[list[Record]]:
        """Yield a record for each id, in lists of bounded size.

        Damage is raised, except that a damaged capsule is put into the records that need it. No
        transaction is held while the caller works.
        """

    @abstractmethod
    def salvage(self, ids: Iterable[int]) -> Iterator[list[Record]]:
        """Like `pages`, but with digests, without the index, and with all damage in records."""

    @abstractmethod
    def census(self) -> tuple[int, int]:
        """Return the last id and the number of missing bodies, from the catalogue alone."""

    @abstractmethod
    def known(self, wanted: Sequence[bytes]) -> dict[bytes, Known]:
        """Return the digests and label marks that were ever added."""

    @abstractmethod
    def delete(self, ids: Sequence[int]) -> None:
        """Delete all these messages, or none."""

    @abstractmethod
    def compact(self, progress: Progress) -> None:
        """Erase the index of deleted messages, merge segments, and shrink the catalogue."""

    @abstractmethod
    def erase_hidden(self) -> None:
        """Only erase the index of deleted messages."""

    @abstractmethod
    def scope(self) -> Scope:
        """Return what a scoped token can cover."""

    @abstractmethod
    def groups(self) -> list[Group]:
        """Return all messages, in the groups in which they are settled."""

    @abstractmethod
    def settle(self, settlement: Settlement) -> int:
        """Swap a settled block for its messages' index, and return how many messages it took."""

    @abstractmethod
    def word_lists(self) -> list[BlockList]:
        """Return all messages, with the lists of their keywords. Locked mail has no list."""

    @abstractmethod
    def summaries(self, ids: Sequence[int]) -> list[BlockList]:
        """Return the summaries of the settled blocks that have many of these messages."""

    @abstractmethod
    def annotations(self, after: int) -> AnnotationPage:
        """Return the next annotations after a place, which is 0 at the start."""

    @abstractmethod
    def annotate(self, annotations: Sequence[SealedAnnotation]) -> None:
        """Append those annotations that are new, or raise NotFound for a message that is gone."""

    @abstractmethod
    def held(self) -> list[int]:
        """Return the messages that are on hold."""

    @abstractmethod
    def hold(self, ids: Sequence[int], is_held: bool) -> None:
        """Put messages on hold, or release them."""

    @abstractmethod
    def audit(self, after: int) -> AuditPage:
        """Return the next entries of the audit log after a place, which is 0 at the start."""

    @abstractmethod
    def credentials(self) -> CredentialList:
        """Return the credentials of its server."""

    @abstractmethod
    def verify(self, threads: int | None, progress: Progress) -> None:
        """Raise FormatError at the first damage."""

    def last_id(self) -> int:
        """Return the highest id that has been given, or 0."""
        return self.wait(0, 0)

    def impatient(self) -> Store:
        """Return the same archive, for calls that fail at once if its server is away."""
        return self

    def fetch(self, ids: Sequence[int]) -> list[SealedDocument]:
        """Return all these messages, or raise NotFound or FormatError."""
        found = []
        for page in self.pages(ids):
            for number, _, sealed in page:
                if sealed is None:
                    self.require([number])
                    raise NotFound(f"there is no message {number} in {self.name}")
                if isinstance(sealed, FormatError):
                    raise sealed
                found.append(sealed)
        return found


_HARMLESS = re.compile(
    r"(catalogue\.sqlite|credentials)\.[0-9a-f]{16}\.partial|credentials|lock|lost\+found"
)


def is_vacant(path: Path) -> bool:
    """Tell whether an archive can be made here: the folder has only credentials and leftovers."""
    if not os.path.lexists(path):
        return True
    with explained("read", path):
        return path.is_dir() and all(_HARMLESS.fullmatch(entry.name) for entry in path.iterdir())
