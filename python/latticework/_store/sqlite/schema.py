"""The catalogue's tables. Version 2 has all of them; version 1 may have only the first three."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"LTWK")
VERSION = 2

_FIRST_TABLES = {
    "state": "record BLOB NOT NULL",
    "messages": "id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE",
    "bodies": "id INTEGER PRIMARY KEY, checksum BLOB NOT NULL, sealed BLOB NOT NULL",
}
_LATER_TABLES = {
    "capsules": "id BLOB PRIMARY KEY, policy BLOB NOT NULL, data BLOB NOT NULL",
    "locks": "id INTEGER PRIMARY KEY, capsule BLOB NOT NULL",
    "labels": "id INTEGER NOT NULL, mark BLOB NOT NULL UNIQUE, checksum BLOB NOT NULL, "
    "note BLOB NOT NULL",
    "upkeep": "has_moved_rows INTEGER NOT NULL",
    "annotations": "place INTEGER PRIMARY KEY, id INTEGER NOT NULL, mark BLOB NOT NULL, "
    "checksum BLOB NOT NULL, sealed BLOB NOT NULL",
    "holds": "id INTEGER PRIMARY KEY",
}


def _add_missing(connection: sqlite3.Connection, tables: dict[str, str], database: str) -> None:
    present = {name for (name,) in connection.execute("SELECT name FROM main.sqlite_master")}
    for name, columns in tables.items():
        if name.encode() not in present:
            connection.execute(f"CREATE TABLE {database}.{name} ({columns})")


def create(connection: sqlite3.Connection) -> None:
    """Make the tables in an empty file."""
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    _add_missing(connection, _FIRST_TABLES, "main")
    upgrade(connection, has_moved_rows=False)


def upgrade(connection: sqlite3.Connection, *, has_moved_rows: bool = True) -> None:
    """Turn version 1 into version 2. Version 1 deleted rows, which moves their neighbours."""
    _add_missing(connection, _LATER_TABLES, "main")
    connection.execute("CREATE INDEX IF NOT EXISTS locks_by_capsule ON locks (capsule)")
    connection.execute("CREATE INDEX labels_by_message ON labels (id)")
    connection.execute("CREATE INDEX annotations_by_message ON annotations (id, mark)")
    connection.execute("INSERT INTO upkeep VALUES (?)", (has_moved_rows,))
    connection.execute(f"PRAGMA user_version = {VERSION}")


def read_as_current(connection: sqlite3.Connection) -> None:
    """Let a reader take version 1 for version 2, by empty temporary tables for those it lacks."""
    _add_missing(connection, _LATER_TABLES, "temp")
