"""Putting a backup in an archive's place, without what has been erased from that archive since."""

import os
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from latticework._base.errors import FormatError, NotFound
from latticework._base.files import explained, sync_folder
from latticework._index.segment import FOLDER_NAME
from latticework._sealed import digests
from latticework._sealed.annotation import KEY_HOLDER, SealedAnnotation
from latticework._store import credentials, lock
from latticework._store.copies import mirror
from latticework._store.copies.backup import (
    check_same_key,
    copy_audit_log,
    copy_credentials,
    install,
    prepare_folder,
)
from latticework._store.folder import Folder
from latticework._store.snapshot import Snapshot, State
from latticework._store.sqlite import catalogue, database, erasure
from latticework._store.sqlite.catalogue import Catalogue, Draft, Listed
from latticework._store.store import Progress
from latticework._store.writer import Writer, claim_segments


class Restored(NamedTuple):
    """What `Archive.restore` has done.

    Attributes:
        messages: How many the archive now holds.
        erased: How many of the backup's were left out, having been erased from the archive since.
        newer: How many the replaced archive held that the backup lacks, or lacks a label of.
        kept_at: Where the replaced archive now is, if it held those or could not be read.
        unread: Why later erasures or revocations could not be applied; empty if all could.
        replaced: Whether there was an archive to replace.
        held: The ids of the messages on hold that only the replaced archive has.
    """

    messages: int
    erased: int
    newer: int
    kept_at: Path | None
    unread: tuple[str, ...]
    replaced: bool
    held: tuple[int, ...]


class _Old:
    """What can still be read of the archive that is replaced."""

    def __init__(self, backup: Folder, path: Path) -> None:
        self.listing: list[Listed] = []
        self.erased: set[int] = set()
        self.labelled: dict[bytes, int] = {}  # The message of each label's mark.
        self.annotations: list[SealedAnnotation] = []
        self.held: list[int] | None = None
        self.problem: str | None = None
        self.is_sound = False
        self.page_bytes: int | None = None
        try:
            with catalogue.transaction(path / catalogue.FILE_NAME, is_writer=True) as view:
                self._read(backup, path, view)
        except (FormatError, NotFound) as error:
            self.problem = self.problem or str(error)

    def _read(self, backup: Folder, path: Path, view: Catalogue) -> None:
        state, self.page_bytes = view.state(), view.page_bytes()
        check_same_key(backup, state, path)
        self.erased = set(state.deleted)
        self.listing = list(view.listing())
        absent = {one.id for one in self.listing if not one.has_body}
        if len(self.listing) - len(absent) != state.messages:  # Some were lost, and not erased.
            self.problem = f"{view.path} has lost bodies, which look like erased ones"
            absent -= set(Snapshot(path, state).live_ids())
            self.problem = None
        self.erased = absent
        with suppress(FormatError):
            self.held = view.review.held()
            self.annotations.extend(view.review.annotations())
        with suppress(FormatError):
            self.labelled = {label.mark: label.id for label in view.labels()}
            view.check(state.next_id - 1, [one.id for one in self.listing if one.has_body])
            self.is_sound = True


class _Plan:
    """How the backup's messages differ from the replaced archive's."""

    def __init__(self, old: _Old, backup: list[Listed], marks: set[bytes]) -> None:
        in_backup = {one.digest: one for one in backup}
        in_old = {one.digest: one for one in old.listing}
        self.left_out: set[int] = set()
        self.replaced: set[int] = set()  # Their digests are freed for the copy at a later id.
        for one in backup:
            later = in_old.get(one.digest)
            if later is None:
                is_erased = not old.listing and one.id in old.erased
            else:
                was = old.listing[one.id - 1] if one.id < later.id else None
                if was and was.id in old.erased and was.digest not in in_backup:
                    self.replaced.add(one.id)
                is_erased = later.id in old.erased or one.id in self.replaced
            if is_erased and one.has_body:
                self.left_out.add(one.id)
        self.replaced &= self.left_out
        kept = (one for one in backup if one.has_body and one.id not in self.left_out)
        self._old = old
        self._new_ids = {in_old[x.digest].id: x.id for x in kept if x.digest in in_old}
        self.held = tuple(number for number in old.held or () if number not in self._new_ids)

        def is_held(one: Listed) -> bool:
            return one.digest in in_backup and in_backup[one.digest].id not in self.replaced

        # Each later id stays taken. Erased mail stays erased, and the rest may be sealed again.
        self.later: list[bytes] = []
        self.newer = 0
        relabelled = {number for mark, number in old.labelled.items() if mark not in marks}
        for one in old.listing:
            is_newer = one.id not in old.erased and not is_held(one)
            self.newer += is_newer or one.id in relabelled
            if one.id > len(backup):
                digest = digests.gap_for(one.digest) if is_newer else one.digest
                is_taken = is_held(one) or (is_newer and digest in in_backup)
                self.later.append(digests.replaced() if is_taken else digest)
            elif not (is_newer or is_held(one) or digests.is_placeholder(one.digest)):
                self.later.append(one.digest)

    def apply(self, view: Catalogue, state: State, draft: Draft) -> State:
        """Fill an empty catalogue from the backup's."""
        mirror.update(view, draft, self.left_out)
        self._keep_review(draft)
        for number in self.replaced:
            draft.set_digest(number, digests.replaced())
        draft.append([(n, digest, b"") for n, digest in enumerate(self.later, state.next_id)])
        next_id, deleted = state.next_id + len(self.later), state.deleted | self.left_out
        messages = state.messages - len(self.left_out)
        draft.set_state(
            state := state._replace(next_id=next_id, deleted=deleted, messages=messages)
        )
        return state

    def _keep_review(self, draft: Draft) -> None:
        """Apply the tags, notes and holds that the replaced archive has got since the backup."""
        ids, old = self._new_ids | {KEY_HOLDER: KEY_HOLDER}, self._old
        draft.review.add(one._replace(id=ids[one.id]) for one in old.annotations if one.id in ids)
        if old.held is not None:
            draft.review.set_held(self._new_ids.values(), False)
            draft.review.set_held((ids[number] for number in old.held if number in ids), True)


def _set_aside(path: Path) -> Path:
    """Make a folder beside an archive, and put hard links to its segments there if possible."""
    path = path.resolve()
    stem = f"{path.name}.replaced-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    names = (path.with_name(stem + f"-{number}" * (number > 1)) for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    with explained("create", aside):
        aside.mkdir(path.stat().st_mode & 0o777)
        (aside / FOLDER_NAME).mkdir()
        (aside / lock.FILE_NAME).touch()
    for file in (path / FOLDER_NAME).glob("*.segment"):
        with suppress(OSError):  # `reseal` needs only the catalogue.
            os.link(file, aside / FOLDER_NAME / file.name)
    sync_folder(aside.parent)
    return aside


def _restore_credentials(backup: Folder, path: Path, is_replacing: bool) -> list[str]:
    """Restore the credentials only if the archive's own are lost, and return any warning."""
    why = f"{path / credentials.FILE_NAME} is missing"
    if os.path.lexists(path / credentials.FILE_NAME):
        try:
            credentials.CredentialFile(path).all()
            return []
        except FormatError as error:
            why = str(error)
    copy_credentials(backup.path, path)
    if not is_replacing or not os.path.lexists(backup.path / credentials.FILE_NAME):
        return []
    return [f"credentials that were revoked after the backup work again, because {why}"]


def restore(backup: Folder, target: Path, threads: int | None, progress: Progress) -> Restored:
    """Verify a backup, and put it in the place of whatever archive is in `target`."""
    try:
        backup.verify(threads, lambda done, total: progress(done, 2 * total))
    except FormatError as error:
        raise FormatError(f"{error}; nothing was restored", hint="use another backup") from None
    prepare_folder(backup, target)
    path = target / catalogue.FILE_NAME
    with lock.held(target), explained("write to", target), database.staged(path) as fresh:
        is_replacing = os.path.lexists(path) or any(target.glob(f"{FOLDER_NAME}/*.segment"))
        old = _Old(backup, target)
        claim_segments(target)
        catalogue.create(fresh, State(backup.header), old.page_bytes)
        with catalogue.change(fresh) as draft, backup.reading() as (view, snapshot):
            plan = _Plan(old, list(view.listing()), {label.mark for label in view.labels()})
            state = plan.apply(view, snapshot.state, draft)
        is_kept = os.path.lexists(path) and bool(plan.newer or old.problem)
        aside = _set_aside(target) if is_kept else None
        copier = mirror.SegmentCopier(
            target, threads, lambda done, total: progress(total + done, 2 * total)
        )
        copier.copy(snapshot)
        if old.is_sound:  # Whoever has it open goes from the old state to the new.
            if aside:
                database.copy(path, aside / catalogue.FILE_NAME)
            database.copy(fresh, path)
        else:
            install(fresh, path, aside)
        copy_audit_log(backup, target)
        unread = _restore_credentials(backup, target, is_replacing)
        if is_replacing and old.problem:
            unread.insert(0, f"mail that was erased after the backup may be back: {old.problem}")
    with lock.held(target), explained("write to", target):
        Writer(target, backup.header).erase_hidden()
        erasure.finish(path)
    return Restored(
        state.messages,
        len(plan.left_out),
        plan.newer,
        aside,
        tuple(unread),
        is_replacing,
        plan.held,
    )
