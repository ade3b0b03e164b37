"""The catalogue's tables of what reviewers add to messages: annotations and holds."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from latticework._formats.header import CHECKSUM_BYTES, checksum
from latticework._sealed.annotation import AnnotationPage, SealedAnnotation
from latticework._store.sqlite.database import damaged, insert_all, select_in

ERASED = f"checksum = zeroblob({CHECKSUM_BYTES})"

_LIVE = f"annotations WHERE NOT {ERASED}"
_PAGE_BYTES = 4 << 20


def row_checksum(number: int, name: bytes, sealed: bytes) -> bytes:
    """Return the checksum of a body, a label or an annotation."""
    return checksum(number.to_bytes(8, "little"), name, sealed)


class ReviewTables:
    """One transaction's view of them. Annotations are only appended, so no writer loses any."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection, self._execute = path, connection, connection.execute

    def _placed(self, condition: str, value: int) -> Iterator[tuple[int, SealedAnnotation]]:
        query = f"SELECT place, id, mark, sealed, checksum FROM {_LIVE} AND {condition}"
        for place, *row, stored in self._execute(f"{query} ORDER BY place", (value,)):
            is_whole = [*map(type, row)] == [int, bytes, bytes] and row[0] >= 0
            if not is_whole or stored != row_checksum(*row):
                raise damaged(self._path, f"a tag or a note of message {row[0]} is damaged")
            yield place, SealedAnnotation(*row)

    def annotations(self, number: int | None = None) -> Iterator[SealedAnnotation]:
        """Yield those of one message, or by default of all, oldest first."""
        placed = self._placed("place > ?", 0) if number is None else self._placed("id = ?", number)
        return (annotation for _, annotation in placed)

    def page(self, after: int) -> AnnotationPage:
        """Return the next few megabytes of annotations."""
        found, size_bytes = [], 0
        for place, annotation in self._placed("place > ?", after):
            found.append(annotation)
            after, size_bytes = place, size_bytes + len(annotation.sealed) + 64
            if size_bytes >= _PAGE_BYTES:
                break
        (total,) = self._execute(f"SELECT count(*) FROM {_LIVE}").fetchone()
        return AnnotationPage(found, after, total)

    def add(self, annotations: Iterable[SealedAnnotation]) -> int:
        """Append those that their messages lack, and return their size."""
        new = {one[:2]: one for one in annotations}
        ids = list({number for number, _ in new})
        for known in select_in(self._connection, f"SELECT id, mark FROM {_LIVE} AND id", ids):
            new.pop(known, None)
        rows = [(one.id, one.mark, row_checksum(*one), one.sealed) for one in new.values()]
        insert_all(self._connection, "INSERT INTO annotations (id, mark, checksum, sealed)", rows)
        return sum(len(one.sealed) for one in new.values())

    def drop_erased_rows(self) -> None:
        """Free their space. The last row stays, so that no place is ever used twice."""
        last = "SELECT max(place) FROM annotations"
        self._execute(f"DELETE FROM annotations WHERE {ERASED} AND place < ({last})")

    def held(self) -> list[int]:
        """Return the messages that may not be deleted, in order."""
        return [number for (number,) in self._execute("SELECT id FROM holds ORDER BY id")]

    def set_held(self, ids: Iterable[int], is_held: bool) -> None:
        """Put messages on hold, or release them."""
        change = "INSERT OR IGNORE INTO holds VALUES (?)"
        change = change if is_held else "DELETE FROM holds WHERE id = ?"
        self._connection.executemany(change, ((number,) for number in ids))
