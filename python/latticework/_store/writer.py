"""Every change to an archive.

A segment is written, synced and named before the one transaction that lists it, and removed only
after the one that drops it. So a crash at any moment leaves the last committed state, and at worst
some orphans, which the next writer removes.
"""

import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import compress
from pathlib import Path
from typing import Any

from latticework._base.errors import DISK_FULL_HINT, KeyMismatch, OnHold, StorageError
from latticework._base.files import explained, make_folder, publish, sync_folder, temporary_name
from latticework._formats.header import Header
from latticework._index import merge_plan, segment
from latticework._index.kinds import AnySegment, open_segment, segment_type_for
from latticework._index.segment import SegmentEntry
from latticework._sealed.annotation import KEY_HOLDER, SealedAnnotation
from latticework._sealed.batch import SealedBatch
from latticework._sealed.settlement import Settlement
from latticework._store import lock
from latticework._store.audit import AuditLog
from latticework._store.intake import Intake
from latticework._store.snapshot import VERSION, State
from latticework._store.sqlite import catalogue, erasure
from latticework._store.store import Commit, is_vacant

_OWNER = "owner"
_RESERVE_BYTES = 8 << 20  # Left free, so that the archive can still be read and cleaned up.


def create(path: Path, header: Header) -> None:
    """Make an empty archive, which appears whole or not at all."""
    if not is_vacant(path):
        raise StorageError(f"{path} already exists, and is not an empty folder")
    with explained("create", path):
        is_new = not path.exists()
        make_folder(path.parent)
        staging = temporary_name(path if is_new else path / catalogue.FILE_NAME)
        staging.mkdir()
        try:
            catalogue.create(staging / catalogue.FILE_NAME, State(header))
            ((staging if is_new else path) / lock.FILE_NAME).touch()
            sync_folder(staging)
            if is_new:
                staging.rename(path)
            else:
                publish(staging / catalogue.FILE_NAME, path / catalogue.FILE_NAME)
            sync_folder(staging.parent)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def writing(path: Path, header: Header, seconds: float | None = None) -> Iterator["Writer"]:
    """Wait for the archive's write lock, and hold it."""
    with lock.held(path, seconds=seconds), explained("write to", path):
        yield Writer(path, header)


def claim_segments(path: Path) -> None:
    """Refuse to write if the folder of segments is a link to one that another archive uses.

    That happens when such an archive is copied. Each writer would remove the other's segments.
    """
    folder = path / segment.FOLDER_NAME
    if not folder.is_symlink():
        return
    link = folder / _OWNER
    if link.exists() and link.samefile(path):
        return
    if (theirs := link / segment.FOLDER_NAME).exists() and theirs.samefile(folder):
        raise StorageError(
            f"{path} shares its folder of segments with the archive {link.resolve()}",
            hint="give each archive a folder of its own; `latticework backup` makes a whole copy",
        )
    link.unlink(missing_ok=True)
    link.symlink_to(path.resolve())


def remove_orphans(path: Path, state: State) -> None:
    """Remove the segments that the state does not list, and what a killed writer left."""
    listed = {segment.path_of(path, entry.name).name for entry in state.segments}
    for file in (path / segment.FOLDER_NAME).iterdir():
        if file.name not in listed and file.suffix in (".segment", ".partial"):
            file.unlink()
    for file in path.glob(f"{catalogue.FILE_NAME}.*.partial*"):
        if file.is_file():
            file.unlink()


def _refuse_held(view: catalogue.Catalogue, ids: set[int], done: str) -> None:
    if held := sorted(ids.intersection(view.review.held()) if ids else ()):
        which = " ".join(map(str, held[:10])) + " ..." * (len(held) > 10)
        raise OnHold(
            f"{len(held):,} message(s) are on hold ({which}), so nothing was {done}",
            hint="leave them out, or have an administrator run `latticework release`",
        )


class Writer:
    """Changes an archive. Whoever makes one must hold the archive's write lock."""

    def __init__(self, path: Path, header: Header) -> None:
        self._path = path
        self._catalogue = path / catalogue.FILE_NAME
        self._audit = AuditLog(path, header)
        self._mapped: dict[SegmentEntry, AnySegment] = {}
        with catalogue.transaction(self._catalogue, is_writer=True) as view:
            self.state = view.state()
        if self.state.header != header:
            raise KeyMismatch(f"{path} has been replaced by another archive")
        if not self.state.segments:  # An earlier writer may have made it, and died before this.
            (path / segment.FOLDER_NAME).mkdir(exist_ok=True)
            sync_folder(path)
        claim_segments(path)
        remove_orphans(path, self.state)

    def add(self, batch: SealedBatch, replace: bool = False) -> Commit:
        """Commit what is new in a batch: messages, their labels, and with `replace`, policies."""
        with catalogue.transaction(self._catalogue, is_writer=True) as view:
            intake = Intake(batch, view, self.state.next_id, replace)
            _refuse_held(view, intake.replaced, "replaced")
        kind = segment_type_for(batch._index)
        pieces = kind.placed(batch._index, intake.placements)
        index_bytes, body_bytes = sum(piece.nbytes for piece in pieces), intake.body_bytes
        if intake:
            self._require_room(index_bytes + 2 * body_bytes)  # Bodies pass through the log.
            with self._commit(
                next_id=intake.next_id,
                segments=self.state.segments + self._write(kind, pieces, batch._header.rule),
                deleted=self.state.deleted | intake.replaced,
                messages=self.state.messages + sum(intake.stored) - len(intake.replaced),
                rank=max(self.state.rank, kind.rank * bool(pieces)),
            ) as draft:
                intake.record(draft)
            self._audit.record("added", compress(intake.ids, intake.stored))
            self._audit.record("deleted", intake.replaced)
        if intake.replaced:  # Their old bodies, and their blocks' lists, may have more readers.
            erasure.finish(self._catalogue)
            for one in self._open(self.state.segments):
                if one.has_lists and not intake.replaced.isdisjoint(one.ids):
                    self._rewrite([one.entry])
        size_bytes = index_bytes + body_bytes
        return Commit.of(batch, intake.ids, intake.stored, size_bytes, len(intake.labelled))

    def settle(self, settlement: Settlement) -> int:
        """Swap a settled block for the index of its messages, and return how many those were.

        A message is left out of the block if, since that was made, it has been deleted, given a
        label, or settled by someone else.
        """
        segments, salts = self._open(self.state.segments), set(settlement.replaces)
        with catalogue.transaction(self._catalogue, is_writer=True) as view:
            notes = view.count_notes(settlement.block.ids)
        pairs = zip(settlement.block.ids, settlement.notes, strict=True)
        current = {n for n, seen in pairs if notes.get(n, 0) == seen} - self.state.deleted
        touched = {
            one: ids for one in segments if (ids := current.intersection(one.held_in(salts)))
        }
        if not (moved := set[int]().union(*touched.values())):
            return 0
        rests = {}
        for one in touched:
            kept = self._checked(one, one.after_settling(salts, moved, self.state.deleted))
            rests[one.entry] = self._write(type(one), kept, one.header.rule)
        members = [number if number in moved else 0 for number in settlement.block.ids]
        kind = segment_type_for(settlement.block)
        added = self._write(kind, settlement.block.with_ids(members), settlement.block.rule)
        self._replace(rests, added, rank=max(self.state.rank, kind.rank))
        return len(moved)

    def merge_newest(self) -> None:
        """Merge the newest segments if they fill a tier, and there is room to."""
        sizes = [entry.size_bytes for entry in self.state.segments]
        if tier := merge_plan.tier_to_merge(sizes, self._room_bytes()):
            for entries in self._by_type(self.state.segments[tier.start :]).values():
                self._rewrite(entries)

    def delete(self, ids: set[int]) -> None:
        """Erase these messages' bodies and hide their keywords. They must all be there."""
        deleted, messages = self.state.deleted | ids, self.state.messages - len(ids)
        with self._commit(deleted=deleted, messages=messages) as draft:
            _refuse_held(draft, ids, "deleted")
            for number in ids:
                draft.erase(number)
        self._audit.record("deleted", ids)
        erasure.finish(self._catalogue)

    def annotate(self, annotations: Sequence[SealedAnnotation]) -> None:
        """Append annotations, unless their messages have them. Those must all be there."""
        self._require_room(3 * sum(len(one.sealed) for one in annotations))
        with self._commit() as draft:
            draft.review.add(annotations)
        self._audit.record("annotated", {one.id for one in annotations} - {KEY_HOLDER})

    def hold(self, ids: set[int], is_held: bool) -> None:
        """Protect messages from deletion, or release them. They must all be there."""
        with self._commit() as draft:
            draft.review.set_held(ids, is_held)
        self._audit.record("held" if is_held else "released", ids)

    def erase_hidden(self) -> None:
        """Write each segment that has deleted messages again without them, and merge nothing."""
        for entry in self.state.segments:
            self._rewrite([entry])

    def compact(self, progress: Callable[[int, int], None]) -> None:
        """Erase hidden messages' index, merge what fits together, and shrink the catalogue."""
        is_owed = erasure.free_space(self._catalogue)
        steps = []
        for (kind, _), entries in self._by_type(self.state.segments).items():
            sizes = [self._live_bytes(entry) for entry in entries]
            most_bytes = min(self._room_bytes(), kind.most_merged_bytes)
            for group in merge_plan.fullest_groups(sizes, most_bytes):
                steps.append((sum(sizes[i] for i in group), [entries[i] for i in group]))
        done, total = 0, sum(size for size, _ in steps)
        for size, entries in sorted(steps):  # What needs the least room frees some for the rest.
            self._rewrite(entries)
            progress(done := done + size, total)
        erasure.finish_shrinking(self._catalogue, is_owed)

    def _open(self, entries: Sequence[SegmentEntry]) -> list[AnySegment]:
        for one in entries:
            if one not in self._mapped:
                path = segment.path_of(self._path, one.name)
                self._mapped[one] = open_segment(path, self.state.header, one)
        return [self._mapped[one] for one in entries]

    def _by_type(
        self, entries: Sequence[SegmentEntry]
    ) -> dict[tuple[type[AnySegment], int], list[SegmentEntry]]:
        """Sort segments by their type and their keyword rule, in which merged ones must agree."""
        alike: dict[tuple[type[AnySegment], int], list[SegmentEntry]] = {}
        for one in self._open(entries):
            alike.setdefault((type(one), one.header.rule), []).append(one.entry)
        return alike

    def _live_bytes(self, entry: SegmentEntry) -> int:
        [one] = self._open([entry])
        if self.state.deleted.isdisjoint(one.ids):
            return entry.size_bytes
        return sum(piece.nbytes for piece in one.without(self.state.deleted))

    def _checked(self, one: AnySegment, pieces: Iterable[Any]) -> list[Any]:
        """Return pieces of a segment that are to be written again."""
        if kept := list(pieces):
            one.verify()  # Damage must not get a fresh checksum.
        return kept

    def _write(
        self, kind: type[AnySegment], pieces: Sequence[Any], rule: int
    ) -> tuple[SegmentEntry, ...]:
        if not pieces:
            return ()
        self._require_room(sum(piece.nbytes for piece in pieces))
        return (kind.write(self._path, self.state.header._replace(rule=rule), pieces),)

    def _rewrite(self, entries: Sequence[SegmentEntry]) -> None:
        """Replace segments of one type by one without deleted messages, if that changes them."""
        old = self._open(entries)
        if len(old) > 1 or not self.state.deleted.isdisjoint(old[0].ids):
            kept = [x for one in old for x in self._checked(one, one.without(self.state.deleted))]
            new = self._write(type(old[0]), kept, old[0].header.rule)
            self._replace(dict.fromkeys(entries, ()) | {entries[0]: new})

    def _replace(
        self,
        heirs: Mapping[SegmentEntry, tuple[SegmentEntry, ...]],
        added: tuple[SegmentEntry, ...] = (),
        **changes: object,
    ) -> None:
        """Commit new segments, which have no deleted messages, in the place of some old ones."""
        erased = {n for x in self._open([*heirs]) for n in self.state.deleted.intersection(x.ids)}
        others = [entry for entry in self.state.segments if entry not in heirs]
        for one in self._open(others) if erased else ():  # It may still have a label of theirs.
            erased.difference_update(one.ids)
        segments = (*(x for old in self.state.segments for x in heirs.get(old, (old,))), *added)
        with self._commit(segments=segments, deleted=self.state.deleted - erased, **changes):
            pass
        for entry in heirs:
            del self._mapped[entry]  # A mapping would keep a removed file's space in use.
        remove_orphans(self._path, self.state)

    @contextmanager
    def _commit(self, **changes: object) -> Iterator[catalogue.Draft]:
        state = self.state._replace(version=VERSION, **changes)  # type: ignore[arg-type]
        with catalogue.change(self._catalogue) as draft:
            yield draft
            draft.set_state(state)
        self.state = state

    def _room_bytes(self) -> int:
        places = self._path, self._path / segment.FOLDER_NAME  # A cluster has them on two disks.
        return min(shutil.disk_usage(place).free for place in places) - _RESERVE_BYTES

    def _require_room(self, needed_bytes: int) -> None:
        if needed_bytes > (room := max(self._room_bytes(), 0)):
            raise StorageError(
                f"the disk that holds {self._path} is nearly full: the next step needs "
                f"{needed_bytes:,} bytes, and {room:,} can be spared",
                hint=DISK_FULL_HINT,
            )


def _add_and_merge(turn: ExitStack, writer: Writer, batch: SealedBatch, replace: bool) -> Commit:
    with turn:
        done = writer.add(batch, replace)
        writer.merge_newest()
        return done


def commit_each(
    take_turn: Callable[[], AbstractContextManager[Writer]],
    batches: Iterable[SealedBatch | None],
    replace: bool,
) -> Generator[Commit]:
    """Commit each batch in a second thread while the next is sealed, and yield the outcomes."""
    with ThreadPoolExecutor(1, "latticework-writer") as thread:
        pending = None
        for batch in batches:
            if pending:
                yield pending.result()
            if batch is None:
                pending = None
                continue
            # The wait for the lock is in this thread, where Ctrl-C can end it.
            with ExitStack() as turn:
                writer = turn.enter_context(take_turn())
                pending = thread.submit(_add_and_merge, turn.pop_all(), writer, batch, replace)
            del batch  # It must not stay in memory while the next is sealed.
        if pending:
            yield pending.result()
