"""The tables of an archive: its state, and its messages' digests, bodies, capsules and labels.

When SQLite deletes a row, or inserts one between others, it moves the neighbouring rows and may
leave copies of them in the unused part of a page, where `secure_delete` never reaches. So whatever
is sealed is only appended, and is erased by overwriting it where it lies. Whatever breaks that rule
sets `has_moved_rows`, and the next erasure then rebuilds the file (see `erasure`).
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from latticework._base.errors import FormatError
from latticework._base.files import CATALOGUE_NAME
from latticework._formats.header import too_new
from latticework._sealed import digests
from latticework._sealed.annotation import KEY_HOLDER
from latticework._sealed.capsules import NO_POLICY, StoredCapsule, capsule_id, capsule_id_in
from latticework._sealed.messages import Known
from latticework._store.snapshot import State
from latticework._store.sqlite import database, schema
from latticework._store.sqlite.database import damaged, insert_all, select_in
from latticework._store.sqlite.review_tables import ERASED, ReviewTables, row_checksum

FILE_NAME = CATALOGUE_NAME
_PAGE_BYTES = 16_384  # With SQLite's usual 4,096, bodies of typical mail waste a quarter.
_LIVE_BODIES = f"bodies WHERE NOT {ERASED}"


class Listed(NamedTuple):
    """An id that has been given, and whether its message is there."""

    id: int
    digest: bytes
    has_body: bool


class StoredLabel(NamedTuple):
    """A message's label. `note` is empty if the message's own body holds the label."""

    id: int
    mark: bytes
    note: bytes


def create(path: Path, state: State, page_bytes: int | None = None) -> None:
    """Write the catalogue of an empty archive. To replace another, it needs its page size."""
    with database.created(path, page_bytes or _PAGE_BYTES) as connection:
        connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; BEGIN")
        schema.create(connection)
        connection.execute("INSERT INTO state VALUES (?)", (state.to_bytes(),))
        connection.executescript("PRAGMA journal_mode = WAL")


class Catalogue:
    """One transaction's view of the file."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self._connection = connection
        self._execute = connection.execute
        if self._execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise damaged(path, "it is truncated, or not a catalogue")
        version: int = self._execute("PRAGMA user_version").fetchone()[0]
        if not 1 <= version <= schema.VERSION:
            raise too_new(str(path), "format version", version)
        if version < schema.VERSION:
            self._adapt(connection)
        self.review = ReviewTables(path, connection)

    _adapt = staticmethod(schema.read_as_current)

    def _has(self, query: str, *values: object) -> bool:
        return bool(self._execute(f"SELECT 1 FROM {query} LIMIT 1", values).fetchone())

    def page_bytes(self) -> int:
        """Return the size of the file's pages."""
        return int(self._execute("PRAGMA page_size").fetchone()[0])

    def record(self) -> bytes:
        """Return the stored `State`."""
        rows = self._execute("SELECT record FROM state").fetchall()
        if len(rows) != 1 or not isinstance(record := rows[0][0], bytes):
            raise damaged(self.path, "its list of segments is missing")
        return record

    def state(self) -> State:
        """Return what the archive consists of."""
        return State.from_bytes(self.record(), str(self.path))

    def _ids_of(self, table: str, column: str, keys: list[bytes]) -> dict[bytes, int]:
        query = f"SELECT {column}, id FROM {table} WHERE {column}"
        return dict(select_in(self._connection, query, keys))

    def known(self, wanted: Iterable[bytes]) -> dict[bytes, Known]:
        """Return the messages that were ever added with these digests, or have these marks."""
        keys = list(dict.fromkeys(wanted))
        ids = self._ids_of("messages", "digest", keys)
        query = "SELECT digest, id FROM messages NOT INDEXED WHERE id"
        if dict(select_in(self._connection, query, list(ids.values()))) != ids:
            raise damaged(self.path, "its index of messages is wrong")
        if self._has("labels"):
            ids |= self._ids_of("labels", "mark", [key for key in keys if key not in ids])
        numbers = list(ids.values())
        bodies = select_in(self._connection, f"SELECT id FROM {_LIVE_BODIES} AND id", numbers)
        policies = {number: NO_POLICY for (number,) in bodies}
        if numbers:
            query = "SELECT locks.id, policy FROM locks JOIN capsules ON capsules.id = capsule"
            policies.update(select_in(self._connection, f"{query} WHERE locks.id", numbers))
        return {digest: Known(number, policies.get(number)) for digest, number in ids.items()}

    def count_gaps(self) -> int:
        """Return the number of ids that are kept free for messages which were not copied."""
        query = "SELECT count(*) FROM messages WHERE digest BETWEEN ? AND ?"
        last = digests.GAP.ljust(digests.DIGEST_BYTES, b"\xff")
        return int(self._execute(query, (digests.GAP, last)).fetchone()[0])

    def listing(self) -> Iterator[Listed]:
        """Yield every id that has been given, in order."""
        has_body = f"EXISTS (SELECT 1 FROM {_LIVE_BODIES} AND bodies.id = messages.id)"
        rows = self._execute(f"SELECT id, digest, {has_body} FROM messages ORDER BY id")
        for expected, (number, digest, is_there) in enumerate(rows, 1):
            if number != expected or not isinstance(digest, bytes):
                raise damaged(self.path, f"message {expected} is missing")
            yield Listed(number, digest, bool(is_there))

    def digest(self, number: int) -> bytes:
        """Return the digest of a message that was added."""
        row = self._execute("SELECT digest FROM messages WHERE id = ?", (number,)).fetchone()
        if row is None or not isinstance(digest := row[0], bytes):
            raise damaged(self.path, f"message {number} is missing")
        return digest

    def body(self, number: int) -> bytes:
        """Return the body of a message that the segments say is there."""
        query = f"SELECT checksum, sealed FROM {_LIVE_BODIES} AND id = ?"
        row = self._execute(query, (number,)).fetchone()
        if row is None or not isinstance(body := row[1], bytes):
            raise damaged(self.path, f"the body of message {number} is missing")
        if row[0] != row_checksum(number, self.digest(number), body):
            raise damaged(self.path, f"message {number} does not match its checksum")
        return body

    def has_body(self, number: int) -> bool:
        """Whether a message has a body, which a deleted one has not."""
        return self._has(f"{_LIVE_BODIES} AND id = ?", number)

    def count_bodies(self) -> int:
        """Return the number of bodies."""
        return int(self._execute(f"SELECT count(*) FROM {_LIVE_BODIES}").fetchone()[0])

    def labels(self, number: int | None = None) -> Iterator[StoredLabel]:
        """Yield the labels of one message, or by default of all, oldest first."""
        query = f"SELECT id, mark, checksum, note FROM labels WHERE NOT {ERASED}"
        chosen, values = ("", ()) if number is None else ("AND id = ?", (number,))
        for owner, mark, stored, note in self._execute(f"{query} {chosen} ORDER BY rowid", values):
            is_whole = isinstance(mark, bytes) and isinstance(note, bytes)
            is_whole = is_whole and isinstance(owner, int) and owner > 0
            if not is_whole or stored != row_checksum(owner, mark, note):
                raise damaged(self.path, f"a label of message {owner} does not match its checksum")
            yield StoredLabel(owner, mark, note)

    def count_notes(self, ids: Sequence[int]) -> Counter[int]:
        """Return how many labels each of these messages has been given since it was stored."""
        query = f"SELECT id FROM labels WHERE length(note) AND NOT {ERASED} AND id"
        return Counter(number for (number,) in select_in(self._connection, query, ids))

    def locked_ids(self) -> set[int]:
        """Return the messages that are under a policy."""
        return {number for (number,) in self._execute("SELECT id FROM locks")}

    def capsule(self, name: bytes) -> StoredCapsule:
        """Return a capsule that a body needs."""
        query = "SELECT data, policy FROM capsules WHERE id = ?"
        row = self._execute(query, (name,)).fetchone()
        if row is None or not isinstance(data := row[0], bytes):
            raise damaged(self.path, f"capsule {name[:4].hex()} is missing")
        if capsule_id(data) != name or StoredCapsule(name, data).policy_id != row[1]:
            raise damaged(self.path, f"capsule {name[:4].hex()} does not match its checksum")
        return StoredCapsule(name, data)

    def is_capsule_needed(self, name: bytes) -> bool:
        """Whether any message is locked with that capsule."""
        return self._has("locks WHERE capsule = ?", name)

    def policies(self) -> Iterator[tuple[StoredCapsule, int]]:
        """Yield a capsule for each policy, with the number of messages under it."""
        query = (
            "SELECT min(capsule), count(*) FROM locks JOIN capsules ON capsules.id = capsule "
            "GROUP BY policy ORDER BY min(locks.id)"
        )
        rows = self._execute(query).fetchall()
        return ((self.capsule(name), count) for name, count in rows)

    def lock_of(self, number: int) -> bytes | None:
        """Return the id of the capsule that is listed for a message."""
        query = "SELECT capsule FROM locks WHERE id = ?"
        row = self._execute(query, (number,)).fetchone()
        return row[0] if row else None

    def is_sound(self) -> bool:
        """Tell whether the file passes `check` for the bodies that it has, without the index."""
        state, live = self.state(), [one.id for one in self.listing() if one.has_body]
        try:
            self.check(state.next_id - 1, live)
        except FormatError:
            return False
        return len(live) == state.messages

    def has_erased_rows(self) -> bool:
        """Whether erased bodies still take up space."""
        return self._has(f"bodies WHERE {ERASED}")

    def has_moved_rows(self) -> bool:
        """Whether the file may hold a second copy of something sealed."""
        return not self._has("upkeep WHERE has_moved_rows = 0")

    def check(self, messages: int, live: Sequence[int]) -> None:
        """Check the whole file: it has the ids 1 to `messages`, and sound bodies for `live`."""
        if self.path.stat().st_size % self.page_bytes():  # SQLite would read zeros for the rest.
            raise damaged(self.path, "it is truncated")
        if (finding := self._execute("PRAGMA integrity_check(1)").fetchone()[0]) != b"ok":
            raise damaged(self.path, " ".join(finding.decode(errors="replace").split()))
        counts = self._execute(
            "SELECT count(*), total(id BETWEEN 1 AND ?) FROM messages", (messages,)
        ).fetchone()
        if (*counts, self.count_bodies()) != (messages, messages, len(live)):
            raise damaged(self.path, "it has other messages than its segments do")
        for number in live:
            if capsule_id_in(self.body(number)) != self.lock_of(number):
                raise damaged(self.path, f"the capsule of message {number} is not listed")
        for label in self.labels():
            if not self.has_body(label.id):
                raise damaged(self.path, f"it has a label for message {label.id}, which is gone")
        annotated = {one.id for one in self.review.annotations()} - {KEY_HOLDER}
        for number in annotated.union(self.review.held()).difference(live):
            raise damaged(self.path, f"it has a tag or a hold for message {number}, which is gone")
        for (name,) in self._execute("SELECT DISTINCT capsule FROM locks").fetchall():
            self.capsule(name if isinstance(name, bytes) else b"")


class Draft(Catalogue):
    """A transaction that changes the file. It first brings the tables to the current version."""

    _adapt = staticmethod(schema.upgrade)

    def set_state(self, state: State) -> None:
        """Replace what the archive consists of."""
        self._execute("UPDATE state SET record = ?", (state.to_bytes(),))

    def append(self, messages: Sequence[tuple[int, bytes, bytes]]) -> None:
        """Add messages, each an id, a digest and a body. With no body, one counts as deleted."""
        insert_all(self._connection, "INSERT INTO messages", [one[:2] for one in messages])
        self._insert_bodies(messages)

    def fill_gap(self, number: int, digest: bytes, body: bytes) -> None:
        """Add a message at an id that was kept free for it."""
        self.set_digest(number, digest)
        if body:
            self._execute("DELETE FROM bodies WHERE id = ?", (number,))
            self._insert_bodies([(number, digest, body)])
            self.set_moved_rows(True)

    def _insert_bodies(self, messages: Sequence[tuple[int, bytes, bytes]]) -> None:
        bodies = [(n, row_checksum(n, digest, body), body) for n, digest, body in messages if body]
        locks = [(n, name) for n, _, body in messages if (name := capsule_id_in(body))]
        insert_all(self._connection, "INSERT INTO bodies", bodies)
        insert_all(self._connection, "INSERT INTO locks", locks)

    def set_digest(self, number: int, digest: bytes) -> None:
        """Change the digest of an id that has no body."""
        self._execute("UPDATE messages SET digest = ? WHERE id = ?", (digest, number))

    def add_capsule(self, capsule: StoredCapsule) -> None:
        """Add a capsule if it is new, before the messages that need it."""
        if self.is_capsule_needed(capsule.id):
            return
        if self._execute("DELETE FROM capsules WHERE id = ?", (capsule.id,)).rowcount:
            self.set_moved_rows(True)  # It had been erased.
        values = capsule.id, capsule.policy_id, capsule.data
        self._execute("INSERT INTO capsules VALUES (?, ?, ?)", values)

    def add_labels(self, labels: Iterable[StoredLabel]) -> None:
        """Add labels that these messages do not have."""
        rows = [(n, mark, row_checksum(n, mark, note), note) for n, mark, note in labels]
        insert_all(self._connection, "INSERT INTO labels", rows)

    def erase(self, number: int) -> None:
        """Overwrite all that is sealed for a message. Its digest stays, so it does not return."""
        self._overwrite("bodies", number, "checksum", "sealed")
        self._overwrite("labels", number, "checksum", "note")
        self._overwrite("annotations", number, "checksum", "sealed")
        if name := self.lock_of(number):
            self._execute("DELETE FROM locks WHERE id = ?", (number,))
            if not self.is_capsule_needed(name):
                self._overwrite("capsules", name, "policy", "data")

    def _overwrite(self, table: str, key: int | bytes, *columns: str) -> None:
        rows = self._execute(f"SELECT rowid FROM {table} WHERE id = ?", (key,)).fetchall()
        for (row,) in rows:
            for column in columns:
                with self._connection.blobopen(table, column, row) as blob:
                    blob.write(bytes(len(blob)))

    def drop_erased_rows(self) -> None:
        """Free the space of what has been erased."""
        self._execute(f"DELETE FROM bodies WHERE {ERASED}")
        self._execute(f"DELETE FROM labels WHERE {ERASED}")
        self.review.drop_erased_rows()
        self._execute("DELETE FROM capsules WHERE id NOT IN (SELECT capsule FROM locks)")
        self.set_moved_rows(True)

    def set_moved_rows(self, has_moved: bool) -> None:
        """Record what `has_moved_rows` is to answer."""
        self._execute("UPDATE upkeep SET has_moved_rows = ?", (has_moved,))


@contextmanager
def transaction(path: Path, *, is_writer: bool = False) -> Iterator[Catalogue]:
    """Read one committed state. A caller that holds the write lock must pass `is_writer`."""
    with database.opened(path, is_writer) as connection:
        connection.execute("BEGIN")
        yield Catalogue(path, connection)
        connection.execute("COMMIT")


@contextmanager
def change(path: Path) -> Iterator[Draft]:
    """Write and commit, under the write lock. An exception rolls everything back."""
    with database.opened(path, is_writer=True) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield Draft(path, connection)
        connection.execute("COMMIT")
