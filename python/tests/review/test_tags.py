"""Tags and notes, in a folder and behind a server."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import latticework as lw
from latticework import abe
from latticework._sealed.annotation import SealedAnnotation
from servers import Relay, Server
from support import add, run, stored

TEXTS = "gas price", "price of gas", "oil", "tag=privileged forged"


@pytest.fixture
def archive(tmp_path, key, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key.save("k.key")
    made = lw.Archive.create("a.lw", key.public)
    add(made, key, *TEXTS)
    return made


def ids(archive, query, key):
    return [hit.id for hit in archive.hits(query, key, detail="id")]


def state(path, key):
    annotations = (archive := lw.Archive.open(path)).annotations(key)
    archive.verify()
    notes = {n: [x[:2] for x in annotations.notes(n)] for n in range(1, 9) if annotations.notes(n)}
    return annotations.tagged(), notes, archive.held()


def rows(path):
    with closing(sqlite3.connect(f"{path}/catalogue.sqlite")) as connection:
        return connection.execute("SELECT id, sealed FROM annotations").fetchall()


def test_tags_in_queries(archive, key):
    assert ids(archive, "tag:privileged", key) == [4]  # Until there are tags, it is a log's field.
    annotations = archive.annotations(key)
    annotations.tag([1, 2], ["Privileged", "todo"])
    annotations.tag([2, 3], "private", ["todo", "privileged"])
    annotations.add_note(3, "Why?")
    cases = {
        "tag:PRIVILEGED": [1],
        "gas -tag:privileged": [2],
        'tag:private OR "gas price"': [1, 2, 3],
        'tag:priv* -"price of"': [1, 3],
        '-(tag:todo "gas price")': [2, 3, 4],
        "-tag:*": [4],
        "tag:(todo OR private) pri*": [1, 2],
        "has:note": [3],
        '"tag":privileged': [4],
    }
    assert {query: ids(archive, query, key) for query in cases} == cases
    [hit] = archive.hits([3], key, fields=["tags", "notes"])
    assert hit.fields == {"tags": ["private"], "notes": ["Why?"]}
    with pytest.raises(lw.QueryError, match="ever had this tag") as caught:
        archive.hits("gas -tag:privilged", key)
    assert "tag:privileged is probably meant" in caught.value.hint
    for call in (key.token, lambda x: archive.token(x, key), lambda x: archive.watch_hits(x, key)):
        with pytest.raises(lw.QueryError, match="no field tag:"):
            call("gas -tag:privileged")


@pytest.mark.parametrize("name", ["", "a b", "-a", "a*", 'a"', "a,b", "a\x1b", "a" * 65, 7])
def test_a_name_that_no_query_could_find_is_refused(archive, key, name):
    with pytest.raises(lw.InputError):
        archive.annotations(key).tag([1], ["fine", name])
    assert not rows("a.lw")


def test_one_wrong_id_changes_nothing(archive, key, other_key):
    for wrong in (0, 9):
        with pytest.raises(lw.NotFound, match=f"no message {wrong}"):
            archive.annotations(key).tag([1, wrong], "a")
    assert not rows("a.lw")
    with pytest.raises(lw.KeyMismatch):
        archive.annotations(other_key)


def test_the_archive_learns_no_name_and_cannot_tell_two_tags_apart(archive, key):
    annotations = archive.annotations(key)
    annotations.tag([1, 2], "privileged", author="paralegal")
    annotations.tag([1], "a" * 64)
    annotations.tag([1], remove="privileged")
    annotations.add_note(1, "zeppelin")
    sealed = [one for _, one in rows("a.lw")]
    assert (len({x[8:28] for x in sealed}), len({len(x) for x in sealed})) == (5, 1)
    for word in (b"privileged", b"paralegal", b"zeppelin"):
        assert word not in stored(archive._store.path)


def test_what_the_key_did_not_write_is_ignored_and_damage_is_not(archive, key):
    archive.annotations(key).tag([1], "kept")
    archive._store.annotate([SealedAnnotation(2, b"m" * 16, bytes(300))])
    with pytest.warns(UserWarning, match="the first is on message 2"):
        assert state("a.lw", key)[0] == {"kept": {1}}
    with closing(sqlite3.connect("a.lw/catalogue.sqlite")) as connection, connection:
        connection.execute("UPDATE annotations SET id = 3 WHERE id = 1")
    for call in (archive.verify, lambda: lw.Archive.open("a.lw").hits("-tag:kept", key)):
        with pytest.raises(lw.FormatError, match="a tag or a note of message 3"):
            call()


def test_they_go_with_a_deleted_message(archive, key):
    annotations = archive.annotations(key)
    annotations.tag([1, 2], "a")
    annotations.add_note(2, "gone")
    erased = [sealed for number, sealed in rows("a.lw") if number == 2]
    lw.Archive.open("a.lw").delete([2], key)
    assert not any(sealed[8:40] in stored(archive._store.path) for sealed in erased)
    archive.compact(key)
    lw.Archive.open("a.lw").annotations(key).tag([3], "a")
    annotations.refresh()
    assert (annotations.tagged(), annotations.notes(2)) == ({"a": {1, 3}}, [])


def test_they_survive_compact_reseal_backup_and_restore(archive, key, other_key):
    annotations = archive.annotations(key)
    annotations.tag([1, 2], "a")
    annotations.add_note(2, "first\nline é", author="me")
    annotations.add_note(2, "withdrawn", author="me")
    archive.hold([1, 2])
    copy = lw.Archive.create("copy.lw", other_key.public)
    for _ in range(2):
        archive.backup("backup.lw")
        archive.reseal(copy, key, other_key.public)
        assert state("backup.lw", key) == state("copy.lw", other_key) == state("a.lw", key)
        if annotations.notes(2)[1:]:
            annotations.withdraw_note(2, annotations.notes(2)[1].name)
            annotations.tag([1, 3], "b", "a")
    archive.compact(key)
    assert state("a.lw", key) == ({"a": {2}, "b": {1, 3}}, {2: [("first\nline é", "me")]}, [1, 2])
    count = len(rows("copy.lw"))
    archive.reseal(copy, key, other_key.public)
    assert len(rows("copy.lw")) == count

    annotations.tag([4], "later")
    archive.release([1])
    archive.hold([3])
    expected = state("a.lw", key)
    lw.Archive.open("backup.lw").restore("a.lw")
    assert state("a.lw", key) == expected
    lw.Archive.open("backup.lw").annotations(key).tag([1], "only-there")
    with pytest.raises(lw.StorageError, match="another tag or note on message 1"):
        archive.backup("backup.lw")


def test_they_follow_a_message_that_is_given_a_policy(archive, key):
    archive.annotations(key).tag([3], "a")
    policy = {"authority": abe.setup({"on": bool}).public, "policy": "on"}
    batches = list(lw.seal([lw.Document("oil", identity="")], key.public, **policy))
    archive.hold([3])
    with pytest.raises(lw.OnHold, match="nothing was replaced"):
        archive.add(batches, replace=True)
    archive.release([3])
    assert archive.add(batches, replace=True) == [5]
    assert state("a.lw", key)[0] == {"a": {5}}


def test_reviewers_at_once_lose_nothing_and_a_lost_reply_repeats_nothing(tmp_path, key):
    with Server(tmp_path, key=key, tls=False) as server, Relay(server) as relay:
        add(server.open(), key, *TEXTS)
        server.add_credential("review", "review")
        places = server.open("review", relay.url), server.open(), lw.Archive.open(server.path)
        relay.to_lose.append(b"POST /v1/annotations")

        def work(who):
            annotations = places[who].annotations(key)
            for turn in range(8):
                annotations.tag([1], f"t{who}-{turn}")
                annotations.add_note(1, f"{who} {turn}")

        with ThreadPoolExecutor(3) as threads:
            list(threads.map(work, range(3)))
        tagged, notes, _ = state(server.path, key)
        assert (len(tagged), len(notes[1]), len(set(notes[1])), relay.to_lose) == (24, 24, 24, [])
        assert ids(server.open("read"), "tag:t0-7", key) == [1]
        with pytest.raises(lw.AccessDenied, match="needs the role review"):
            server.open("read").annotations(key).tag([1], "a")
        with pytest.raises(lw.AccessDenied, match="needs the role admin"):
            places[0]._store.annotate([SealedAnnotation(0, b"m" * 16, b"key")])


def test_the_commands(archive):
    def sh(command, *arguments, **options):
        return run(command, "a.lw", *arguments, "--key", "k.key", **options)

    assert sh("tag", "+privileged", "+x", "+todo", 1, 2).out.startswith("Tagged 2 messages")
    assert (
        sh("tag", "-todo", "-x", "--query", '-"gas price"').out == "Tagged 3 messages: -todo -x\n"
    )
    assert sh("tag").out == "2  privileged\n1  todo\n1  x\n"
    assert sh("tag", "--ids", "-", stdin=b"2\n3\n").out == "2 privileged\n3\n"
    assert "write +privileged" in sh("tag", "privileged", 1, status=2).err
    assert "in one way" in sh("tag", "+a", status=2).err
    sh("note", 1, "Wrong")
    assert sh("note", 1, "Ask\x1b counsel", "--withdraw", 1, "--author", "me").out.endswith(
        " me: Ask\ufffd counsel\n"
    )
    assert "Tags:    privileged x todo\nNote:    Ask\ufffd counsel (me)" in sh("show", 1).out
