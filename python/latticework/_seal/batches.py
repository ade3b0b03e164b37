"""`Batches`, which `seal` returns, and the adding of any batches to an archive."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from latticework._base.arguments import expect, expect_many
from latticework._seal import feed
from latticework._seal.epochs import EpochCheck
from latticework._seal.identity import identify
from latticework._seal.pipeline import Sealer
from latticework._seal.sealer_key import SEALER_KEY_BYTES, load_sealer_key
from latticework._seal.totals import OnProgress, Totals
from latticework._sealed.batch import SealedBatch
from latticework._sources.documents import Documents
from latticework._store.store import Commit, Sink, Store
from latticework._text.document import Document


class Batches:
    """Documents that are sealed as they are iterated over, or as they are added to an archive."""

    def __init__(
        self,
        _documents: Iterable[Document],
        _labels: tuple[str, ...],
        _sealer: Sealer,
        _key_path: Path,
        _flush_after: float,
        /,
    ) -> None:
        self._documents = _documents
        self._labels = _labels
        self._sealer = _sealer
        self._key_path = _key_path
        self._flush_after = _flush_after
        self._source = _documents if isinstance(_documents, Documents) else None
        self._may_wait = self._source.is_live if self._source else not isinstance(_documents, Sized)

    def __iter__(self) -> Iterator[SealedBatch]:
        documents, key = map(self._labelled, self._documents), load_sealer_key(self._key_path)
        paced: Generator[Document | None] = (one for one in documents)
        if self._may_wait and self._source:
            paced = feed.read_beside(documents, self._flush_after, self._source.stop)
        elif self._may_wait:
            paced = feed.with_pauses(documents, self._flush_after)
        with closing(paced):
            yield from self._sealer.batches(partial(identify, paced, key))

    def _labelled(self, document: Document) -> Document:
        if type(expect(document, Document, "an item to seal")) is not Document:
            # A worker process could not import a subclass from the caller's script.
            document = Document(**{x.name: getattr(document, x.name) for x in fields(Document)})
        if not self._labels:
            return document
        return replace(document, labels=tuple(dict.fromkeys(document.labels + self._labels)))

    def _key_for(self, sink: Sink | None, *, may_create: bool) -> bytes:
        """Return the sealer key, with a warning if a new one meets an archive that has mail."""
        is_new = not os.path.lexists(self._key_path)
        if is_new and isinstance(sink, Store) and sink.last_id():
            warnings.warn(
                f"there was no sealer key at {self._key_path}, so no earlier message is "
                "recognised; if some of this mail was sealed before, name that sealer key with "
                "--sealer-key (sealer_key= in Python)",
                stacklevel=5,
            )
        if is_new and not may_create:
            return os.urandom(SEALER_KEY_BYTES)
        return load_sealer_key(self._key_path)

    def _check_epoch(self, check: EpochCheck) -> None:
        if policy := self._sealer.policy:
            check(policy.public.key_id, policy.public.epoch)

    def _commit(
        self,
        sink: Sink,
        replace: bool,
        totals: Totals,
        on_commit: Callable[[Commit], None],
        progress: OnProgress,
    ) -> None:
        sink.check_key(self._sealer.public._header, "the public key")
        self._check_epoch(check := EpochCheck(sink, replace))
        documents, key = map(self._labelled, self._documents), self._key_for(sink, may_create=True)

        def commit(paced: feed.Paced) -> None:
            items = partial(identify, paced, key)
            with closing(self._sealer.commit(items, sink, replace, totals, progress)) as commits:
                for one in commits:
                    on_commit(one)
                    self._check_epoch(check)

        if not self._may_wait:
            return commit(documents)
        if self._source and self._source._follower:
            self._source._follower.compare_with(sink.has_lost)
        stop = self._source.stop if self._source else lambda: None
        return feed.seal_beside(documents, self._flush_after, stop, commit)

    def _estimate(
        self, store: Store | None, replace: bool, progress: OnProgress | None
    ) -> tuple[Totals, int]:
        if store:
            store.check_key(self._sealer.public._header, "the public key")
            self._check_epoch(EpochCheck(store, replace))
        key, totals = self._key_for(store, may_create=False), Totals()
        items = partial(identify, map(self._labelled, self._documents), key)
        return totals, self._sealer.estimate(
            items, store, replace, totals, progress or (lambda _: None)
        )


def add_batches(
    sink: Sink,
    batches: Iterable[SealedBatch],
    replace: bool,
    progress: OnProgress | None,
    ids: list[int] | None = None,
) -> Totals:
    """Check and commit each batch, and append each document's id to `ids` if that is given."""
    totals, check = Totals(), EpochCheck(sink, replace)

    def on_commit(commit: Commit) -> None:
        totals._count(commit)
        totals.read = max(totals.read, totals.seen)
        if ids is not None:
            ids.extend(commit.ids)
        if progress:
            progress(totals)

    def checked(batch: SealedBatch) -> SealedBatch:
        sink.check_key(expect(batch, SealedBatch, "an item to add")._header, "the batch")
        for capsule in batch._capsules.values():
            check(capsule.parts.authority.hex(), capsule.parts.epoch)
        return batch

    if isinstance(batches, Batches):  # These are not sealed yet, so known messages need not be.
        batches._commit(sink, replace, totals, on_commit, progress or (lambda _: None))
        return totals
    with closing(sink.commit_each(map(checked, expect_many(batches, "batches")), replace)) as each:
        for commit in each:
            on_commit(commit)
    return totals
