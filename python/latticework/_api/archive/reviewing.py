"""The part of `Archive` that a review needs: tags and notes, holds, and the audit log."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from latticework._api.archive.connection import Connection, warn_of_skip
from latticework._base.arguments import message_ids

if TYPE_CHECKING:
    from latticework._api.archive.connection import OnSkip
    from latticework._sealed.keys import SecretKey
    from latticework._search.annotations import Annotations
    from latticework._store.audit import AuditEntry


class Reviewing(Connection):
    """What reviewers add to an archive, and what it records of them."""

    def annotations(self, key: SecretKey) -> Annotations:
        """Return its tags and notes as they are now, and the means to change them."""
        (annotations := self._annotations_for(key)).refresh()
        return annotations

    def hold(self, ids: Iterable[int]) -> None:
        """Protect messages from deletion and from `replace`, until they are released.

        Raises:
            NotFound: One of them was never added, or has been deleted.
        """
        self._store.hold(message_ids(ids), True)

    def release(self, ids: Iterable[int]) -> None:
        """Take the hold off these messages, if they have one."""
        self._store.hold(message_ids(ids), False)

    def held(self) -> list[int]:
        """Return the ids of the messages that are on hold."""
        return self._store.held()

    def audit(self, *, on_skip: OnSkip = None) -> list[AuditEntry]:
        """Return who has added, fetched, annotated, held or deleted which messages, oldest first.

        `on_skip` is told if entries are damaged. By default that is a warning.
        """
        entries, place, damaged = [], 0, 0
        while (page := self._store.audit(place)).place > place:
            entries += page.entries
            place, damaged = page.place, damaged + page.damaged
        if damaged:
            (on_skip or warn_of_skip)(f"{damaged:,} of the audit log's entries", "they are damaged")
        return sorted(entries, key=lambda entry: entry.time)
