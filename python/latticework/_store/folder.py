"""An archive on this machine's disks."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from latticework._base.errors import FormatError, KeyMismatch, NoArchive, NotFound, StorageError
from latticework._base.files import StrPath
from latticework._index.kinds import Scan, Scanner, usual_index
from latticework._index.segment import BlockList, Census
from latticework._sealed import digests
from latticework._sealed.annotation import KEY_HOLDER, AnnotationPage, SealedAnnotation
from latticework._sealed.batch import SealedBatch
from latticework._sealed.messages import Hits, Known, Record, SealedDocument
from latticework._sealed.settlement import Group, Settlement
from latticework._sealed.token import Token
from latticework._store.audit import AuditLog, AuditPage
from latticework._store.pages import Pager
from latticework._store.snapshot import Scope, Snapshot, State
from latticework._store.sqlite import catalogue, database
from latticework._store.store import (
    Appetite,
    Commit,
    PolicyUse,
    Progress,
    Store,
    Summary,
    is_vacant,
    most_batch_bytes,
)

if TYPE_CHECKING:
    from latticework._store.credentials import CredentialFile
    from latticework._store.writer import Writer

POLL_SECONDS = 0.2


class _Cached(NamedTuple):
    snapshot: Snapshot
    record: bytes
    stamp: tuple[int, ...] | None  # The catalogue's, from before the record was read.


@contextmanager
def _hint_on_damage() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        error.hint = error.hint or database.DAMAGE_HINT
        raise


class Folder(Store):
    """An archive's folder. Its segments stay mapped, and resident on a GPU, between searches."""

    def __init__(
        self,
        path: StrPath,
        scanner: Scanner | None = None,
        name: str | None = None,
        lock_seconds: float | None = None,
    ) -> None:
        self.name = name or os.fspath(path)
        self.path = Path(path).absolute()
        self.location = str(self.path)
        self.catalogue = self.path / catalogue.FILE_NAME
        self._lock_seconds = lock_seconds
        self._scanner = scanner or Scanner()
        self._cached: _Cached | None = None
        if not os.path.lexists(self.catalogue):
            if is_vacant(self.path):
                hint = "`latticework seal --into` makes one"
                raise NoArchive(f"there is no archive at {self.name}", hint=hint)
            can_see = self.path.is_file() or os.access(self.path, os.X_OK)
            if can_see and not os.path.lexists(self.catalogue):  # A sealer may have just made it.
                raise NotFound(f"{self.name} is not an archive: it has no {catalogue.FILE_NAME}")
        with catalogue.transaction(self.catalogue) as view:
            self.header = view.state().header

    def close(self) -> None:
        self._cached = None
        self._scanner.close()

    def summary(self) -> Summary:
        with self.reading() as (view, snapshot):
            state, gaps = snapshot.state, view.count_gaps()
        counts = zip(Census(), *(segment.census() for segment in snapshot.segments), strict=True)
        return Summary(
            messages=state.messages,
            last_id=state.next_id - 1,
            hidden=len(state.deleted),
            segments=len(state.segments),
            index_bytes=sum(entry.size_bytes for entry in state.segments),
            catalogue_bytes=self.catalogue.stat().st_size,
            gaps=gaps,
            format_version=state.version,
            outdated=len(snapshot.outdated),
            **Census(*map(sum, counts))._asdict(),
        )

    def appetite(self) -> Appetite:
        with catalogue.transaction(self.catalogue) as view:
            return Appetite(usual_index(view.state().rank), most_batch_bytes())

    def scope(self) -> Scope:
        return self.snapshot().scope

    def groups(self) -> list[Group]:
        with self.reading() as (view, snapshot):
            locked = view.locked_ids()
        return snapshot.groups(locked)

    def summaries(self, ids: Sequence[int]) -> list[BlockList]:
        wanted, first, last = set(ids), min(ids, default=0), max(ids, default=0)
        snapshot = self.snapshot()
        near = (x for x in snapshot.segments if x.ids[0] <= last and first <= x.ids[-1])
        with _hint_on_damage():
            lists = [one for x in near for one in x.summaries(wanted, snapshot.state.deleted)]
        AuditLog(self.path, self.header).record("listed", (n for one in lists for n in one.ids))
        return lists

    def word_lists(self) -> list[BlockList]:
        with self.reading() as (view, snapshot):
            locked = view.locked_ids()
        deleted = snapshot.state.deleted
        left_out, lists = locked | deleted, [BlockList(sorted(locked))]
        with _hint_on_damage():
            for one in (
                each for segment in snapshot.segments for each in segment.word_lists(deleted)
            ):
                lists.append(one._replace(ids=sorted(set(one.ids) - left_out)))
        return [one for one in lists if one.ids]

    def policies(self) -> list[PolicyUse]:
        with self.reading() as (view, _):
            return [
                PolicyUse(one.parts.policy, one.parts.authority.hex(), count, one.parts.epoch)
                for one, count in view.policies()
            ]

    def epochs(self) -> dict[str, int]:
        uses = ((x.authority, x.epoch) for x in self.policies() if x.epoch is not None)
        return dict(sorted(uses))

    def search(
        self,
        tokens: Sequence[Token],
        device: str,
        threads: int | None,
        after: int = 0,
        paced: Callable[[Scan], Scan] = lambda scan: scan,
    ) -> list[Hits]:
        """Answer each token. A server passes `paced` to share the scan among its clients."""
        scan = paced(partial(self._scanner.scan, device=device, threads=threads))
        while True:
            snapshot = self.snapshot()
            try:
                with _hint_on_damage():
                    return snapshot.search(tokens, scan, after)
            except StorageError:  # A cluster's workers miss a segment that has just been merged.
                if self.snapshot().state == snapshot.state:
                    raise

    def wait(self, after: int, seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while (last_id := self.snapshot().state.next_id - 1) == after:
            if time.monotonic() >= deadline:
                break
            time.sleep(POLL_SECONDS)
        return last_id

    def require(self, ids: Sequence[int]) -> None:
        self._require(ids, self.snapshot())

    def _require(self, ids: Sequence[int], snapshot: Snapshot, *, is_writer: bool = False) -> None:
        for number in ids:
            if number not in snapshot:
                if not 0 < number < snapshot.state.next_id:
                    raise NotFound(f"there is no message {number} in {self.name}")
                with catalogue.transaction(self.catalogue, is_writer=is_writer) as view:
                    raise NotFound(digests.why_absent(view.digest(number), number, self.name))

    def pages(self, ids: Iterable[int]) -> Iterator[list[Record]]:
        return self._audited(Pager(self.header.key_id).pages(ids, self.reading))

    def salvage(self, ids: Iterable[int]) -> Iterator[list[Record]]:
        return self._audited(Pager(self.header.key_id).pages(ids, self._reading_without_index))

    def _audited(self, pages: Iterator[list[Record]]) -> Iterator[list[Record]]:
        for page in pages:
            ids = (one.id for one in page if isinstance(one.sealed, SealedDocument))
            AuditLog(self.path, self.header).record("fetched", ids)
            yield page

    def audit(self, after: int) -> AuditPage:
        return AuditLog(self.path, self.header).page(after)

    def credentials(self) -> CredentialFile:
        from latticework._store.credentials import CredentialFile

        return CredentialFile(self.path)

    def annotations(self, after: int) -> AnnotationPage:
        with catalogue.transaction(self.catalogue) as view:
            return view.review.page(after)

    def annotate(self, annotations: Sequence[SealedAnnotation]) -> None:
        with self._writing() as writer:
            ids = [one.id for one in annotations if one.id != KEY_HOLDER]
            self._require(ids, self._snapshot_for(writer), is_writer=True)
            writer.annotate(annotations)

    def held(self) -> list[int]:
        with catalogue.transaction(self.catalogue) as view:
            return view.review.held()

    def hold(self, ids: Sequence[int], is_held: bool) -> None:
        with self._writing() as writer:
            self._require(ids, self._snapshot_for(writer), is_writer=True)
            writer.hold(set(ids), is_held)

    def _snapshot_for(self, writer: Writer) -> Snapshot:
        cached = self._cached
        return Snapshot(self.path, writer.state, cached.snapshot.segments if cached else ())

    @contextmanager
    def _reading_without_index(self) -> Iterator[tuple[catalogue.Catalogue, None]]:
        with catalogue.transaction(self.catalogue) as view:
            yield view, None

    def census(self) -> tuple[int, int]:
        with catalogue.transaction(self.catalogue) as view:
            state = view.state()
            return state.next_id - 1, max(0, state.messages - view.count_bodies())

    def known(self, wanted: Sequence[bytes]) -> dict[bytes, Known]:
        with catalogue.transaction(self.catalogue) as view:
            return view.known(wanted)

    def _writing(self) -> AbstractContextManager[Writer]:
        from latticework._store.writer import writing

        return writing(self.path, self.header, self._lock_seconds)

    def commit_each(
        self, batches: Iterable[SealedBatch | None], replace: bool
    ) -> Generator[Commit]:
        from latticework._store.writer import commit_each

        return commit_each(self._writing, batches, replace)

    def delete(self, ids: Sequence[int], *, deleted_ok: bool = False) -> None:
        with self._writing() as writer:
            snapshot = self._snapshot_for(writer)
            if deleted_ok:
                ids = [x for x in ids if x in snapshot or not 0 < x < writer.state.next_id]
            self._require(ids, snapshot, is_writer=True)
            writer.delete(set(ids))

    def compact(self, progress: Progress) -> None:
        with self._writing() as writer:
            self._cached = None  # A mapping would keep a removed file's space in use.
            writer.compact(progress)

    def erase_hidden(self) -> None:
        with self._writing() as writer:
            self._cached = None
            writer.erase_hidden()

    def settle(self, settlement: Settlement) -> int:
        with self._writing() as writer:
            self._cached = None
            return writer.settle(settlement)

    def verify(self, threads: int | None, progress: Progress) -> None:
        fresh = Folder(self.path, name=self.name)  # Opening a segment checks its tables.
        fresh.header = self.header
        with fresh.reading() as (view, snapshot):
            view.check(snapshot.state.next_id - 1, snapshot.live_ids())
        done, total = 0, sum(entry.size_bytes for entry in snapshot.state.segments)
        for segment in snapshot.segments:  # Outside the transaction, which would block a deletion.
            with _hint_on_damage():
                segment.verify(threads)
            progress(done := done + segment.entry.size_bytes, total)

    @contextmanager
    def reading(self) -> Iterator[tuple[catalogue.Catalogue, Snapshot]]:
        """Hold one transaction, and the segments that go with it."""
        failed = None
        while True:
            stamp = database.stamp(self.catalogue)
            with _hint_on_damage(), catalogue.transaction(self.catalogue) as view:
                record, cached = view.record(), self._cached
                if cached is not None and not cached.snapshot.is_current():
                    cached = None
                if cached is not None and cached.record == record:
                    snapshot = cached.snapshot
                else:
                    state = State.from_bytes(record, str(self.catalogue))
                    if state.header != self.header:
                        raise KeyMismatch(f"{self.name} has been replaced by another archive")
                    try:
                        snapshot = Snapshot(
                            self.path, state, cached.snapshot.segments if cached else ()
                        )
                    except NotFound as error:
                        if record == failed:
                            raise FormatError(f"{self.name} is damaged: {error}") from None
                        failed = record  # A merge may have just replaced that segment.
                        continue
                self._cached = _Cached(snapshot, record, stamp)
                yield view, snapshot
                return

    def snapshot(self) -> Snapshot:
        """Return the last committed state."""
        cached = self._cached
        if cached and cached.stamp and cached.stamp == database.stamp(self.catalogue):
            with _hint_on_damage():
                if cached.snapshot.is_current():
                    return cached.snapshot
        with self.reading() as (_, snapshot):
            return snapshot
