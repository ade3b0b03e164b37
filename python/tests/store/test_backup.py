"""A backup is whole or as it was, and neither it nor a restore brings erased mail back."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

import latticework as lw
from latticework import abe
from latticework._store.credentials import CredentialFile
from support import FATAL, add, flip, run, stored


@pytest.fixture
def archive(tmp_path, key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive = lw.Archive.create("mail.lw", key.public)
    add(archive, key, "word one", "word two")
    add(archive, key, "word three")
    archive.backup("copy")
    return archive


def texts(path, key):
    archive = lw.Archive.open(path)
    archive.verify()
    return {one.id: one.text[5:] for one in archive.find("word", key)}


def segment(folder):
    return max(Path(folder).glob("segments/*"), key=lambda path: path.stat().st_size)


def trace(archive, number):
    return archive.fetch([number])[0]._body[200:300]


def sql(path, statement):
    with closing(sqlite3.connect(f"{path}/catalogue.sqlite", isolation_level=None)) as connection:
        connection.execute(statement)


DAMAGE = {
    "a lost segment": lambda folder: segment(folder).unlink(),
    "a short segment": lambda folder: os.truncate(segment(folder), 5000),
    "a flipped row": lambda folder: flip(segment(folder), 1000),
    "a changed body": lambda folder: sql(folder, "UPDATE bodies SET sealed = x'01' WHERE id = 3"),
    "a lost body": lambda folder: sql(folder, "DELETE FROM bodies WHERE id = 3"),
    "a short catalogue": lambda folder: os.truncate(f"{folder}/catalogue.sqlite", 5000),
    "a lost catalogue": lambda folder: Path(folder, "catalogue.sqlite").unlink(),
}
ALL = {1: "one", 2: "two", 3: "three"}


def test_only_what_is_new_is_copied(archive, key):
    old = {path: path.stat().st_ino for path in Path("copy").rglob("*")}
    assert archive.backup("copy") == (3, 0)
    add(archive, key, "word four")
    add(archive, key, "word one", labels=["held"])
    assert "4 messages" in run("backup", "mail.lw", "copy").out
    assert texts("copy", key) == ALL | {4: "four"}
    assert lw.Archive.open("copy").find("label:held", key)[0].labels == ("held",)
    assert sum(path.exists() and path.stat().st_ino == x for path, x in old.items()) == len(old)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_is_mended_and_a_damaged_source_is_refused(archive, key, damage):
    DAMAGE[damage]("copy")
    with pytest.raises((lw.FormatError, lw.NotFound)):
        lw.Archive.open("copy").restore("new.lw")
    archive.backup("copy")
    assert texts("copy", key) == ALL
    add(archive, key, "word")
    DAMAGE[damage]("mail.lw")
    before = stored(Path("copy"))
    run("backup", "mail.lw", "copy", status=1)
    assert (stored(Path("copy")), Path("new.lw").exists()) == (before, False)


def test_a_source_that_has_lost_its_history_does_not_overwrite_the_copy(archive, key, other_key):
    shutil.copytree("mail.lw", "earlier.lw")
    archive.delete([1])
    archive.backup("copy")
    before = stored(Path("copy"))
    fresh = lw.Archive.create("fresh.lw", key.public)
    for source, reason in (
        (fresh, "deleted message 1"),
        (lw.Archive.open("earlier.lw"), "deleted"),
    ):
        with pytest.raises(lw.StorageError, match=reason):
            source.backup("copy")
    add(fresh, key, "a", "b", "c", "d")
    fresh.delete([1, 2])
    with pytest.raises(lw.StorageError, match="holds message 2"):
        fresh.backup("copy")
    for call in (
        lw.Archive.create("other.lw", other_key.public).backup,
        lw.Archive.open("other.lw").restore,
    ):
        with pytest.raises(lw.KeyMismatch):
            call("copy")
    assert stored(Path("copy")) == before
    Path("home").mkdir()
    Path("home/notes").touch()
    for place in ("home", "mail.lw", "mail.lw/inner", "https://127.0.0.1:1"):
        with pytest.raises((lw.InputError, lw.StorageError)):
            archive.backup(place)


def test_swapped_arguments_do_not_ruin_a_damaged_archive(archive, key):
    add(archive, key, "word four")
    DAMAGE["a short catalogue"]("mail.lw")
    before = stored(Path("mail.lw"))
    assert "holds message 4" in run("backup", "copy", "mail.lw", status=1).err
    assert stored(Path("mail.lw")) == before


def test_a_backup_that_a_newer_release_made_is_left_alone(archive):
    sql("copy", "PRAGMA user_version = 3")
    before = Path("copy/catalogue.sqlite").read_bytes()
    with pytest.raises(lw.FormatError, match="format version 3"):
        archive.backup("copy")
    assert Path("copy/catalogue.sqlite").read_bytes() == before


def test_a_restore_keeps_an_archive_whose_labels_are_newer(archive, key):
    add(archive, key, "word one", labels=["held"])
    done = lw.Archive.open("copy").restore("mail.lw")
    assert (done.newer, lw.Archive.open(done.kept_at).search(key.token("label:held"))) == (1, [1])


def replace(archive, key, text):
    policy = abe.Policy(abe.setup({"counsel": bool}).public, "counsel")
    documents = [lw.Document(text, identity="")]
    return archive.add(lw.seal(documents, key.public, policy=policy), replace=True)


def test_erasures_are_carried_over(archive, key):
    traces = trace(archive, 1), trace(archive, 2)
    row = segment("copy").read_bytes()[64:200]
    archive.delete([1])
    assert replace(archive, key, "word two") == [4]
    archive.backup("copy")
    assert not any(x in stored(Path("copy")) for x in traces)
    assert lw.Archive.open("copy").search(key.token("word")) == [3, 4]
    archive.compact()
    archive.backup("copy")
    assert row not in stored(Path("copy"))


def test_a_backup_beside_a_writer_is_one_committed_state(archive, key):
    def write():
        for number in range(25):
            ids = add(archive, key, f"word left{number}", f"word right{number}")
            if number % 5 == 0:
                archive.delete(ids)
                archive.compact()

    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        lw.Archive.open("mail.lw").backup("copy")
        assert len(texts("copy", key)) % 2 == 1
    archive.backup("copy")
    assert texts("copy", key) == texts("mail.lw", key)


CRASH = f"""
import os, sys
import latticework as lw
from latticework._store.sqlite import catalogue, database

left = int(sys.argv[4])

{FATAL}

os.fsync, os.replace, database.copy = map(fatal, (os.fsync, os.replace, database.copy))
catalogue.Draft.set_state = fatal(catalogue.Draft.set_state)
getattr(lw.Archive.open(sys.argv[2]), sys.argv[1])(sys.argv[3])
"""


@pytest.mark.parametrize("call", ["backup", "restore"])
def test_a_crash_at_every_step_leaves_the_old_state_or_the_new(archive, key, call):
    add(archive, key, "word four")
    archive.delete([1])
    archive.compact()
    source, target = ("mail.lw", "copy") if call == "backup" else ("copy", "mail.lw")
    states, expected = [texts(target, key)], {2: "two", 3: "three"}
    for step in range(100):
        shutil.copytree(target, place := f"try{step}")
        status = subprocess.run([sys.executable, "-c", CRASH, call, source, place, str(step)])
        states.append(texts(place, key))
        getattr(lw.Archive.open(source), call)(place)
        assert texts(place, key) == expected | ({4: "four"} if call == "backup" else {})
        if status.returncode == 0:
            break
    assert (step > 3, all(state in (states[0], states[-1]) for state in states)) == (True, True)


def test_a_restore_keeps_later_erasures_revocations_and_ids(archive, key):
    key.save("work.key")
    key.public.save("work.pub")
    CredentialFile(Path("mail.lw")).add("leaver", ["read"], "0" * 64, None)
    archive.backup("copy")
    CredentialFile(Path("mail.lw")).revoke("leaver")
    traces = trace(archive, 1), trace(archive, 2), segment("copy").read_bytes()[64:200]
    assert add(archive, key, "word four", "word five") == [4, 5]
    archive.delete([1, 4])
    assert replace(archive, key, "word two") == [6]
    archive.compact()

    out, err = run("restore", "copy", "--into", "mail.lw")
    assert (
        "left out: 2 messages.\nSealed or labelled since the backup, which is missing: 2 messages"
        in out
    )
    assert (texts("mail.lw", key), archive.search(key.token("word"))) == ({3: "three"}, [3])
    assert not any(x in stored(Path("mail.lw")) for x in traces)
    assert CredentialFile(Path("mail.lw")).all() == []
    [kept] = Path().glob("mail.lw.replaced-*")
    assert kept.name in err
    run("reseal", kept, "--key", "work.key", "--to", "work.pub", "--into", "mail.lw", status=3)
    assert add(archive, key, "word one", "word four", "word new") == [1, 4, 7]
    assert replace(archive, key, "word two") == [6]
    assert archive.search(key.token("word")) == [3, 5, 6, 7]
    archive.backup("copy")
    assert lw.Archive.open("copy").search(key.token("word")) == [3, 5, 6, 7]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_restore_over_damage_applies_what_it_can_read_and_says_if_it_cannot(archive, key, damage):
    assert archive.search(key.token("word")) == [1, 2, 3]  # It now has the segments mapped.
    archive.delete([2])
    DAMAGE[damage]("mail.lw")
    is_unreadable = "catalogue" in damage
    err = run("restore", "copy", "--into", "mail.lw", status=3 * is_unreadable).err
    assert ("erased after the backup may be back" in err) == is_unreadable
    assert texts("mail.lw", key) == (ALL if is_unreadable else {1: "one", 3: "three"})
    assert archive.search(key.token("word")) == list(texts("mail.lw", key))


def test_a_restore_to_a_new_place_says_that_it_knows_no_erasures(archive, key):
    assert "no erasure" in run("restore", "copy", "--into", "new/mail.lw").err
    assert texts("new/mail.lw", key) == ALL


def test_a_released_archive_is_backed_up_and_restored(tmp_path):
    golden = shutil.copytree(Path(__file__).parents[1] / "golden" / "v1", tmp_path / "v1")
    for name in ("mail.lw", "policy.lw", "packed.lw"):
        before = stored(golden / name)
        count = lw.Archive.open(golden / name).backup(tmp_path / name).messages
        assert stored(golden / name) == before
        assert lw.Archive.open(tmp_path / name).restore(golden / name)[:4] == (count, 0, 0, None)
        lw.Archive.open(golden / name).verify()


def test_a_copy_that_shares_its_segments_may_not_write(archive, key, tmp_path):
    Path("mail.lw/segments").rename("shared")
    Path("mail.lw/segments").symlink_to(tmp_path / "shared")
    add(archive, key, "word four")
    shutil.copytree("mail.lw", "twin.lw", symlinks=True)
    add(archive, key, "word five")
    with pytest.raises(lw.StorageError, match="shares its folder of segments"):
        add(lw.Archive.open("twin.lw"), key, "word")
    shutil.rmtree("twin.lw")
    Path("mail.lw").rename("moved.lw")
    add(lw.Archive.open("moved.lw"), key, "word six")
    assert len(texts("moved.lw", key)) == 6
