"""Bringing one folder up to another's committed state, by copying only what it lacks."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path

from latticework._base.errors import FormatError, NotFound
from latticework._base.files import explained, make_folder, sync_folder, temporary_name
from latticework._index import segment
from latticework._index.kinds import AnySegment, open_segment
from latticework._sealed import digests
from latticework._sealed.capsules import capsule_id_in
from latticework._store.snapshot import Snapshot
from latticework._store.sqlite.catalogue import Catalogue, Draft, Listed
from latticework._store.store import Progress


class Diverged(Exception):
    """The source is not a later state of the copy. The message says what shows that."""


class SegmentCopier:
    """Puts sound copies of segments into a folder. They are orphans until they are listed."""

    def __init__(self, folder: Path, threads: int | None, progress: Progress) -> None:
        self._folder, self._threads, self._progress = folder, threads, progress
        self._sound: set[bytes] = set()
        self._added: list[Path] = []
        self.copied_bytes = 0
        make_folder(folder / segment.FOLDER_NAME)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        """Remove what was added if the copy is refused. After Ctrl-C it serves the next try."""
        try:
            yield
        except Exception:
            for path in self._added:
                path.unlink(missing_ok=True)
            raise

    def copy(self, snapshot: Snapshot) -> None:
        """Copy the segments that are missing there, or damaged."""
        done, total = 0, sum(entry.size_bytes for entry in snapshot.state.segments)
        for one in snapshot.segments:
            if one.entry.name not in self._sound:
                path = segment.path_of(self._folder, one.entry.name)
                if not self._is_sound(path, one):
                    self._write(path, one)
                self._sound.add(one.entry.name)
            self._progress(done := done + one.entry.size_bytes, total)

    def _is_sound(self, path: Path, original: AnySegment) -> bool:
        with suppress(FormatError, NotFound):
            open_segment(path, original.header, original.entry).verify(self._threads)
            return True
        return False

    def _write(self, path: Path, original: AnySegment) -> None:
        temporary, is_new = temporary_name(path), not os.path.lexists(path)
        try:
            with explained("write", path), temporary.open("xb") as file:
                file.write(original.data)
                file.flush()
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # Read the disk.
            open_segment(temporary, original.header, original.entry).verify(self._threads)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        sync_folder(path.parent)
        self._added += [path] * is_new
        self.copied_bytes += original.entry.size_bytes


def differences(
    source: Catalogue, copy: Catalogue, *, is_sound: bool = True
) -> Iterator[tuple[Listed, Listed | None]]:
    """Yield each id that the source has otherwise, with what the copy has there.

    Unless the copy `is_sound`, a body that it lacks may have been lost, and not deleted.

    Raises:
        Diverged: To follow the source, the copy would lose a message that nobody has deleted, or
            get one back that somebody has.
    """
    for new, old in zip_longest(source.listing(), list(copy.listing())):
        if new == old or (old is not None and not old.has_body and not is_sound):
            continue
        if new is None or (old is not None and not _follows(new, old, source)):
            state = "holds" if old.has_body else "has deleted"
            raise Diverged(f"it {state} message {old.id}")
        yield new, old


def _follows(new: Listed, old: Listed, source: Catalogue) -> bool:
    if not old.has_body:
        return not new.has_body or old.digest.startswith(digests.GAP)
    if new.has_body:
        return False
    held = source.known([old.digest]).get(old.digest)  # A replaced message is at a later id.
    return held is not None and held.id >= old.id


def update(source: Catalogue, copy: Draft, left_out: Container[int] = ()) -> int:
    """Give the copy all the source's rows but the bodies in `left_out`. Return the bytes added."""
    added_bytes = 0
    for new, old in differences(source, copy):
        body = source.body(new.id) if new.has_body and new.id not in left_out else b""
        if (name := capsule_id_in(body)) and not copy.is_capsule_needed(name):
            copy.add_capsule(capsule := source.capsule(name))
            added_bytes += len(capsule.data)
        added_bytes += len(body)
        if old is None:
            copy.append([(new.id, new.digest, body)])
        else:
            copy.erase(new.id)
            copy.fill_gap(new.id, new.digest, body)
    unmatched = {label.mark: label.id for label in copy.labels()}
    for label in source.labels():
        if unmatched.pop(label.mark, None) is None and label.id not in left_out:
            copy.add_labels([label])
            added_bytes += len(label.note)
    for number in unmatched.values():
        raise Diverged(f"it has another label on message {number}")
    annotations = [one for one in source.review.annotations() if one.id not in left_out]
    for number, _ in {x[:2] for x in copy.review.annotations()} - {x[:2] for x in annotations}:
        raise Diverged(f"it has another tag or note on message {number}")
    added_bytes += copy.review.add(annotations)
    held = {number for number in source.review.held() if number not in left_out}
    copy.review.set_held(set(copy.review.held()) - held, False)
    copy.review.set_held(held, True)
    return added_bytes
