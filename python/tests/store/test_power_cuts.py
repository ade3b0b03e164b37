"""A power cut loses what was not synced. A killed process loses nothing, so cannot show that."""

import os
import sqlite3
import stat
from pathlib import Path

import pytest

import latticework as lw
from latticework import peks
from latticework._api.access import folder_for_serving
from latticework._index import segment
from latticework._seal.sealer_key import load_sealer_key
from latticework._store.credentials import CredentialFile
from latticework._store.sqlite import catalogue
from support import add

SYNCHRONOUS_FULL = 2


class Disk:
    """What is sure to be stored below `root`: each file and folder as it was when last synced."""

    def __init__(self, root):
        self._root = root
        self._contents = {}  # By inode: a file's bytes, or the inodes of a folder's names.

    def sync(self, descriptor):
        status, path = os.fstat(descriptor), Path(f"/proc/self/fd/{descriptor}")
        self._contents[status.st_ino] = (
            {entry.name: entry.stat().st_ino for entry in path.iterdir()}
            if stat.S_ISDIR(status.st_mode)
            else path.read_bytes()
        )

    def has_name(self, path):
        if path == self._root:
            return True
        names = self._contents.get(path.parent.stat().st_ino)
        is_listed = isinstance(names, dict) and names.get(path.name) == path.stat().st_ino
        return is_listed and self.has_name(path.parent)

    def has_bytes(self, path):
        return self._contents.get(path.stat().st_ino) == path.read_bytes()

    def has(self, path):
        return self.has_name(path) and self.has_bytes(path)


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """SQLite syncs its own file. Any other must be on the disk before it gets its name."""
    disk = Disk(tmp_path)

    def only_when_synced(give_name):
        def call(old, new):
            is_ours = Path(old).is_file() and Path(new).name != catalogue.FILE_NAME
            assert not is_ours or disk.has_bytes(Path(old)), f"{new} was named before it was synced"
            give_name(old, new)

        return call

    monkeypatch.setattr(os, "fsync", disk.sync)
    for name in ("link", "rename", "replace"):
        monkeypatch.setattr(os, name, only_when_synced(getattr(os, name)))
    return disk


@pytest.mark.parametrize("name", ["mail.lw", ".", "a/b/mail.lw"])
def test_a_new_archive_is_on_the_disk(disk, key, tmp_path, name):
    lw.Archive.create(tmp_path / name, key.public)
    assert disk.has_name(tmp_path / name / catalogue.FILE_NAME)


def test_a_new_folder_for_a_server_is_on_the_disk(disk, tmp_path):
    assert disk.has_name(folder_for_serving(str(tmp_path / "a" / "mail.lw"), may_create=True))


def test_a_commit_is_synced_and_lists_only_segments_that_are(disk, key, tmp_path, monkeypatch):
    path, commits = tmp_path / "mail.lw", []
    connect, set_state = sqlite3.connect, catalogue.Draft.set_state

    def connect_without_syncing(*arguments, **options):  # The default depends on SQLite's build.
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA synchronous = OFF")
        return connection

    def checked_set_state(view, state):
        assert view._execute("PRAGMA synchronous").fetchone()[0] >= SYNCHRONOUS_FULL
        # Until this commit is over, a power cut brings back the segments of the last one.
        for entry in (*view.state().segments, *state.segments):
            assert disk.has(segment.path_of(path, entry.name))
        commits.append(len(state.segments))
        set_state(view, state)

    monkeypatch.setattr(sqlite3, "connect", connect_without_syncing)
    monkeypatch.setattr(catalogue.Draft, "set_state", checked_set_state)
    archive = lw.Archive.create(path, key.public)
    (path / segment.FOLDER_NAME).mkdir()  # As if a writer had died before it synced that.
    add(archive, key, "one", "two")
    add(archive, key, "three")
    archive.delete([1])
    archive.compact()
    assert commits == [1, 2, 2, 1]


def test_keys_tokens_and_ciphertexts_are_on_the_disk_once_saved(disk, key, tmp_path):
    ciphertexts = peks.encrypt(key._peks.public, ["a"])
    things = {"key": key, "pub": key.public, "token": key.token("a"), "rows": ciphertexts}
    for name, thing in [*things.items(), ("token", key.token("b"))]:
        thing.save(tmp_path / name)
        assert disk.has(tmp_path / name), name
    load_sealer_key(tmp_path / "state" / "latticework" / "sealer")
    assert disk.has(tmp_path / "state" / "latticework" / "sealer")


def test_a_revoked_credential_does_not_come_back(disk, tmp_path):
    credentials = CredentialFile(tmp_path)
    credentials.add("sender", ["write"], "0" * 64, None)
    assert disk.has(credentials.path)
    credentials.revoke("sender")
    assert disk.has(credentials.path)
