"""No piece of an erased body stays in the log, or in an unused part of a page."""

import random
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import latticework as lw
from latticework import abe
from support import add, stored

TEXT = "doomed " + "x" * 20000


@pytest.fixture
def archive(tmp_path, key, monkeypatch):
    connect = sqlite3.connect

    def connect_without_erasing(*arguments, **options):  # The default depends on SQLite's build.
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute("PRAGMA busy_timeout = 0")  # No lock here is freed by waiting.
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_without_erasing)
    return lw.Archive.create(tmp_path, key.public)


@pytest.fixture
def other(archive):
    """Another reader's connection, between two transactions."""
    with closing(sqlite3.connect(archive._store.catalogue, isolation_level=None)) as connection:
        connection.execute("SELECT id FROM bodies").fetchall()
        yield connection


@pytest.fixture
def traces(archive, other, key):
    """Add two messages. Return a function that counts the second one's pieces in all files."""
    add(archive, key, "kept", TEXT)
    body = archive.fetch([2])[0]._body
    pieces = [body[at : at + 32] for at in range(0, len(body) - 32, 500)]

    def count():
        return sum(map(stored(archive._store.path).__contains__, pieces))

    assert count() > len(pieces) / 2
    return count


def test_delete_leaves_no_trace(archive, traces):
    archive.delete([2])
    assert traces() == 0


def test_replace_leaves_no_trace_of_the_old_body(archive, traces, key):
    policy = abe.Policy(abe.setup({"counsel": bool}).public, "counsel")
    batches = lw.seal([lw.Document(TEXT, identity="")], key.public, policy=policy)
    assert archive.add(batches, replace=True) == [3]
    assert traces() == 0


def test_a_reader_that_delays_it_is_reported_and_compact_finishes(archive, traces, other):
    other.execute("BEGIN")
    other.execute("SELECT id FROM bodies").fetchall()
    with pytest.raises(lw.Error, match="committed, but a reader keeps old pages"):
        archive.delete([2])
    assert (len(archive), traces() > 0) == (1, True)
    other.execute("COMMIT")
    archive.compact()
    assert traces() == 0


def shuffled_groups(ids, chosen):
    doomed = chosen.sample(ids, len(ids) * 3 // 4)
    return [doomed[first : first + 150] for first in range(0, len(doomed), 150)]


def survivors(path, bodies):
    """Count the bodies of which any of a few pieces is in the files. All are random bytes."""
    data = b"".join(file.read_bytes() for file in path.glob("catalogue*"))
    words = np.concatenate([np.frombuffer(data, "u8", (len(data) - i) // 8, i) for i in range(8)])
    words = np.sort(words[words != 0])
    places = [(i, at) for i, body in enumerate(bodies) for at in range(40, len(body) - 8, 48)]
    pieces = np.frombuffer(b"".join(bodies[i][at : at + 8] for i, at in places), "u8")
    is_there = words[np.searchsorted(words, pieces) % len(words)] == pieces
    return len({places[found][0] for found in np.flatnonzero(is_there)})


@pytest.mark.parametrize("how", ["plain", "policy", "replace", "released"])
def test_thousands_of_small_messages_of_mixed_sizes_leave_no_trace(tmp_path, key, how):
    """SQLite moves rows between pages as others are deleted, and may leave copies behind."""
    chosen, archive = random.Random(1), lw.Archive.create(tmp_path, key.public)
    policy = None if how == "plain" else abe.Policy(abe.setup({"a": bool}).public, "a")
    documents = [lw.Document("-" * chosen.randrange(900), identity=str(i)) for i in range(2000)]
    ids = archive.add(lw.seal(documents, key.public, policy=policy))
    bodies = {one.id: one._body for one in archive.fetch(ids)}
    assert survivors(tmp_path, list(bodies.values())) == len(ids)
    erased = []
    for turn, group in enumerate(groups := shuffled_groups(ids, chosen)):
        if how == "replace":
            archive.add(lw.seal([documents[x - 1] for x in group], key.public), replace=True)
        elif how == "released" and turn < len(groups) - 1:
            delete_as_version_1_did(archive, group)
        else:
            archive.delete(group)
        erased += (bodies[number] for number in group)
        if turn == 3 and how == "policy":
            archive.compact()
    assert survivors(tmp_path, erased) == 0
    archive.compact()
    archive.verify()
    assert survivors(tmp_path, erased) == 0


def delete_as_version_1_did(archive, ids):
    state = archive._store.snapshot().state
    record = state._replace(deleted=state.deleted | set(ids), version=1).to_bytes()
    with closing(sqlite3.connect(archive._store.catalogue)) as connection, connection:
        connection.executescript(
            "PRAGMA secure_delete = ON; PRAGMA user_version = 1;"
            "DROP TABLE IF EXISTS labels; DROP TABLE IF EXISTS upkeep;"
            "DROP TABLE IF EXISTS annotations; DROP TABLE IF EXISTS holds"
        )
        for table in ("bodies", "locks"):
            connection.executemany(f"DELETE FROM {table} WHERE id = ?", [(x,) for x in ids])
        connection.execute("UPDATE state SET record = ?", (record,))


def test_a_capsule_goes_with_its_last_message_and_can_come_back(archive, key):
    master = abe.setup({"counsel": bool, "privileged": bool})
    documents = [lw.Document("one"), lw.Document("two")]
    policy = abe.Policy(master.public, "privileged")
    [batch] = lw.seal(documents, key.public, index="pairs", policy=policy)
    first = batch._entries[:1], batch._index.slice(0, 1)
    archive.add([lw.SealedBatch(batch._header, *first, batch._capsules.values())])
    archive.delete([1])
    assert b"privileged" not in stored(archive._store.path)
    assert archive.add([batch]) == [1, 2]
    user = abe.issue(master, {"counsel": True, "privileged": True})
    assert archive.find("*", key, attributes=user) == documents[1:]


def test_a_full_disk_does_not_pass_for_a_finished_erasure(archive, key, monkeypatch):
    add(archive, key, "one", "two")
    delete_as_version_1_did(archive, [1])
    with monkeypatch.context() as patch:
        full = shutil.disk_usage(".")._replace(free=1000)
        patch.setattr(shutil, "disk_usage", lambda _: full)
        for call in (lambda: archive.delete([2]), archive.compact):
            with pytest.raises(lw.StorageError, match="pieces of erased messages may remain"):
                call()
    archive.compact()
    assert len(archive) == 0
