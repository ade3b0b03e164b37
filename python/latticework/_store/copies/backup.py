"""A backup: a second archive that follows the first, one whole committed state at a time."""

import os
import re
import shutil
import warnings
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from latticework._base.errors import FormatError, InputError, KeyMismatch, NotFound, StorageError
from latticework._base.files import explained, make_folder, new_file, sync_folder
from latticework._formats.header import is_too_new, read_small_file
from latticework._index import segment
from latticework._index.kinds import open_segment
from latticework._store import credentials, lock
from latticework._store.audit import AuditLog
from latticework._store.copies import mirror
from latticework._store.folder import Folder
from latticework._store.snapshot import State
from latticework._store.sqlite import catalogue, database, erasure
from latticework._store.store import Progress
from latticework._store.writer import claim_segments, remove_orphans

_OWN_NAME = re.compile(r"catalogue\.sqlite.*|credentials.*|audit.*|lock|segments|lost\+found")


class Copied(NamedTuple):
    """What `Archive.backup` has done.

    Attributes:
        messages: How many the backup now holds.
        copied_bytes: How much had to be copied.
    """

    messages: int
    copied_bytes: int


def prepare_folder(source: Folder, target: Path) -> None:
    """Make the folder for a copy, or check that it holds nothing but an archive's files."""
    theirs, ours = target.resolve(), source.path.resolve()
    segments = (path.joinpath(segment.FOLDER_NAME).resolve() for path in (theirs, ours))
    if theirs.is_relative_to(ours) or ours.is_relative_to(theirs) or len(set(segments)) == 1:
        raise InputError(f"{target} and {source.name} must be apart, and share no files")
    with explained("create", target):
        if not os.path.lexists(target):
            make_folder(target, source.path.stat().st_mode & 0o777 | 0o700)
        names = [entry.name for entry in target.iterdir()]
    if catalogue.FILE_NAME not in names and not all(map(_OWN_NAME.fullmatch, names)):
        raise StorageError(f"{target} is neither an archive nor an empty folder")


def check_same_key(source: Folder, state: State, target: Path) -> None:
    """Raise KeyMismatch if the archive in `target` is another one altogether."""
    if state.header != source.header:
        raise KeyMismatch(
            f"{target} is an archive for key {state.header.short_id}, "
            f"but {source.name} is for key {source.header.short_id}",
            hint="name an empty or a new folder",
        )


def copy_credentials(source: Path, target: Path) -> None:
    """Give `target` the credentials that `source` has, if it has any."""
    if os.path.lexists(file := source / credentials.FILE_NAME):
        data, copy = read_small_file(file), target / credentials.FILE_NAME
        if not os.path.lexists(copy) or read_small_file(copy) != data:
            with new_file(copy, replaces=b"") as written:
                written.write(data)


def copy_audit_log(source: Folder, target: Path) -> None:
    """Add the source's entries to the log in `target`. A damaged log must not stop a copy."""
    try:
        AuditLog(source.path, source.header).copy_to(target)
    except (FormatError, StorageError) as error:
        warnings.warn(f"the audit log was not copied: {error}", stacklevel=4)


def install(fresh: Path, path: Path, aside: Path | None = None) -> None:
    """Put a catalogue in the place of one that is missing or unreadable, and move that away."""
    for file in reversed(database.files_of(path)):  # Its log must never meet the new file.
        if aside and os.path.lexists(file):
            shutil.move(file, aside / file.name)
        elif file != path:
            file.unlink(missing_ok=True)
    fresh.replace(path)
    sync_folder(path.parent)


def _require_released(source: Folder, target: Path, dropped: set[int]) -> None:
    """Raise Diverged unless the source has released these since the copy's log last held them."""
    held = AuditLog(target, source.header).last_times("held", dropped)
    released = AuditLog(source.path, source.header).last_times("released", dropped)
    for number in sorted(dropped):
        if released.get(number, "") <= held.get(number, ""):
            raise mirror.Diverged(f"it has a hold on message {number}")


def _is_usable(source: Folder, target: Path) -> bool:
    """Tell whether a backup's catalogue can be added to. Raises Diverged."""
    path = target / catalogue.FILE_NAME
    try:
        with catalogue.transaction(path, is_writer=True) as old:
            check_same_key(source, old.state(), target)
            is_sound = old.is_sound()
            with catalogue.transaction(source.catalogue) as new:
                deque(mirror.differences(new, old, is_sound=is_sound), maxlen=0)
                if is_sound and (dropped := set(old.review.held()).difference(new.review.held())):
                    _require_released(source, target, dropped)
            return is_sound
    except (FormatError, NotFound) as error:
        if is_too_new(error):
            raise
        return False


def _refuse_later_segments(source: Folder, target: Path) -> None:
    """Raise Diverged if a backup with no usable catalogue has later messages than the source."""
    for file in target.glob(f"{segment.FOLDER_NAME}/*.segment"):
        with suppress(FormatError):
            if (last_id := open_segment(file, source.header, None).ids[-1]) > source.last_id():
                raise mirror.Diverged(f"it holds message {last_id}")


def _fill(source: Folder, path: Path, copier: mirror.SegmentCopier) -> tuple[State, int, bool]:
    """Commit the source's state to a catalogue, once all its segments are there."""
    copier.copy(source.snapshot())  # Most of the work, with no transaction for a deletion to await.
    with catalogue.change(path) as draft:
        with source.reading() as (view, snapshot):
            added_bytes = mirror.update(view, draft)
            is_compacted = not view.has_erased_rows()
        copier.copy(snapshot)
        draft.set_state(snapshot.state)
        draft.check(snapshot.state.next_id - 1, snapshot.live_ids())
    return snapshot.state, added_bytes, is_compacted


def back_up(source: Folder, target: Path, threads: int | None, progress: Progress) -> Copied:
    """Verify an archive, and bring the backup in `target` up to its state."""
    try:
        source.verify(threads, lambda done, total: progress(done, 2 * total))
        credentials.CredentialFile(source.path).all()
    except FormatError as error:
        raise FormatError(
            f"{error}; no backup was made, and {target} is as it was", hint=error.hint
        ) from None
    prepare_folder(source, target)
    path = target / catalogue.FILE_NAME
    with lock.held(target), explained("write to", target):
        claim_segments(target)
        copier = mirror.SegmentCopier(
            target, threads, lambda done, total: progress(total + done, 2 * total)
        )
        try:
            if not (is_usable := _is_usable(source, target)):
                _refuse_later_segments(source, target)
            with copier.undone_on_failure(), database.staged(path) as fresh:
                if not is_usable:
                    catalogue.create(fresh, State(source.header))
                state, added_bytes, is_compacted = _fill(
                    source, path if is_usable else fresh, copier
                )
                if not is_usable:
                    install(fresh, path)
        except mirror.Diverged as error:
            raise StorageError(
                f"{target} is not an earlier state of {source.name}: {error}, unlike the archive; "
                "it is left as it was",
                hint="if the archive has lost mail, restore it; otherwise back up to a new folder",
            ) from None
        copy_credentials(source.path, target)
        copy_audit_log(source, target)
        remove_orphans(target, state)
        if is_compacted:
            erasure.finish_shrinking(path, erasure.free_space(path))
        else:
            erasure.finish(path)
    return Copied(state.messages, copier.copied_bytes + added_bytes)
