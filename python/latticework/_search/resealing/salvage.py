"""Resealing: copying an archive to another key.

Only the catalogue is read, so this also replaces an index that is damaged.
"""

import os
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from functools import partial

from latticework._base.errors import Error
from latticework._base.secrecy import SecretBytes
from latticework._formats.header import labelled_hash
from latticework._seal.identity import label_tags
from latticework._seal.item import FindKnown, Item
from latticework._seal.pipeline import OnSkip, Sealer
from latticework._seal.totals import OnProgress, Totals
from latticework._sealed import digests
from latticework._sealed.batch import SKIPPED
from latticework._sealed.body import added_labels
from latticework._sealed.capsules import stays
from latticework._sealed.messages import Known, Record, SealedDocument
from latticework._search.reader import Reader, as_skip
from latticework._search.resealing import inheritance
from latticework._store.store import Store
from latticework._text.document import Document


class _Salvage:
    """Sealing what `messages` yields into a copy gives each message the id that it has here.

    That holds over several runs too. A message that cannot be copied leaves a gap, which it fills
    when a later run, or `seal`, brings it.
    """

    def __init__(self, reader: Reader, copy: Store, on_skip: OnSkip, totals: Totals) -> None:
        assert reader.key is not None
        self._keyring, self._totals = reader.keyring, totals
        self._body_key = reader.key._body_key
        self._tag_key = SecretBytes(labelled_hash("label key", self._body_key.seeds))
        self._on_skip = on_skip
        self._copied_ids = copy.last_id()
        self._later_labels: list[Item] = []
        self.deleted: list[bytes] = []  # The digests of the deleted messages met so far.

    def skip(self, name: str, reason: str) -> None:
        """Report a message that is not copied."""
        self._totals.lost += 1
        self._on_skip(name, reason)

    def _placeholder(self, number: int, digest: bytes) -> list[Item]:
        """Return what keeps an id taken in the copy, unless an earlier run has done that."""
        return [Item(digest)] if number > self._copied_ids else []

    def _label_item(self, digest: bytes, sealed: SealedDocument) -> Item:
        labels = added_labels(sealed, self._body_key)
        return Item(digest, tags=label_tags(digest, labels, self._tag_key))

    def _unread(self, record: Record, why: Error, in_copy: Mapping[bytes, Known]) -> list[Item]:
        number, digest, sealed = record
        name, reason = as_skip(number, why)
        if digest in in_copy:
            held = in_copy[digest].policy
            if held is None or not isinstance(sealed, SealedDocument) or sealed._capsule is None:
                return [Item(digest)]
            if stays(held, sealed._capsule.policy_id, may_replace=True):
                return [self._label_item(digest, sealed)]
            reason += "; the copy still has it from before, open to other readers"
        self.skip(name, reason)
        return self._placeholder(number, digests.gap_for(digest or os.urandom(16)))

    def _opened(self, record: Record, document: Document) -> Item:
        number, digest, sealed = record
        assert isinstance(sealed, SealedDocument)
        labels = self._label_item(digest, sealed)
        stand_in = digests.gap_for(digest) if number > self._copied_ids else SKIPPED.digest
        if sealed._capsule is None:
            return labels._replace(document=document, stand_in=stand_in)
        if labels.tags:  # Its body is copied as it is, and so cannot take them in.
            self._later_labels.append(labels)
        return Item(digest, document, sealed, stand_in=stand_in)

    def messages(self, pages: Iterable[list[Record]], find_in_copy: FindKnown) -> Generator[Item]:
        """Yield each digest in order, with its document unless that is deleted or unreadable."""
        for page in pages:
            pairs = list(zip(page, self._keyring.open(page), strict=True))
            unread = [one.digest for one, found in pairs if one.digest and isinstance(found, Error)]
            in_copy = (find_in_copy(unread) if unread else None) or {}
            for record, found in pairs:
                if isinstance(found, Error):
                    yield from self._unread(record, found, in_copy)
                elif found is not None:
                    yield self._opened(record, found)
                elif digests.is_placeholder(record.digest):
                    yield from self._placeholder(record.id, record.digest)
                else:
                    self.deleted.append(record.digest)
                    yield Item(record.digest)

    def later_labels(self, find_in_copy: FindKnown) -> Generator[Item]:
        """Yield the labels that are to be added once `messages` has been committed."""
        in_copy = find_in_copy([item.digest for item in self._later_labels]) or {}
        yield from (item for item in self._later_labels if item.digest in in_copy)


def copy_records(
    reader: Reader,
    pages: Iterable[list[Record]],
    copy: Store,
    sealer: Sealer,
    replace: bool,
    totals: Totals,
    progress: OnProgress,
) -> list[bytes]:
    """Seal these records into `copy`, and return the digests of the deleted ones among them."""
    assert sealer.on_skip is not None
    salvage = _Salvage(reader, copy, sealer.on_skip, totals)
    sealer.on_skip, messages = salvage.skip, partial(salvage.messages, pages)
    with closing(sealer.commit(messages, copy, replace, totals, progress)) as commits:
        for commit in commits:
            totals._count(commit)
            progress(totals)
    deque(sealer.commit(salvage.later_labels, copy, False, Totals(), lambda _: None), maxlen=0)
    return salvage.deleted


def delete_stale(copy: Store, deleted: list[bytes], on_skip: OnSkip) -> int:
    """Delete what an earlier run has copied and the original has deleted since. Return how many."""
    stale = {one.id for one in copy.known(deleted).values() if one.policy is not None}
    for number in sorted(stale.intersection(copy.held()) if stale else ()):
        stale.remove(number)
        on_skip(f"message {number}", "the original has deleted it, but it is on hold in the copy")
    if stale:
        copy.delete(sorted(stale))
    return len(stale)


def reseal(
    reader: Reader, copy: Store, sealer: Sealer, replace: bool, progress: OnProgress
) -> Totals:
    """Seal every message that the reader can open into `copy`, with the id that it has now."""
    assert sealer.on_skip is not None
    store, on_skip, (count, missing) = reader.store, sealer.on_skip, reader.store.census()
    if missing:
        on_skip(f"{missing:,} of the messages", f"their bodies are missing from {store.name}")
    totals = Totals(expected=count)
    if not copy.last_id():
        totals.credentials = inheritance.copy_credentials(store, copy)
    pages = store.salvage(range(1, count + 1))
    deleted = copy_records(reader, pages, copy, sealer, replace, totals, progress)
    totals.deleted = delete_stale(copy, deleted, on_skip)
    inheritance.copy_review(reader, copy, sealer.key, on_skip)
    return totals
