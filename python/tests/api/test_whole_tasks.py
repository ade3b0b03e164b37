"""The calls that the commands are built on, as a Python program uses them."""

import io
from contextlib import closing

import pytest

import latticework as lw
from latticework import abe
from support import add, message, stored


@pytest.fixture
def archive(tmp_path, key):
    made = lw.Archive.create(tmp_path / "mail.lw", key.public)
    add(made, key, message("gas price", "One"), message("price gas", "Two"), message("lunch"))
    return made


@pytest.fixture(scope="module")
def master():
    return abe.setup({"on": bool})


def test_a_place_without_an_archive_is_told_from_one_that_is_taken(tmp_path):
    for free in (tmp_path, tmp_path / "new"):
        with pytest.raises(lw.NoArchive):
            lw.Archive.open(free)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(lw.NotFound, match="is not an archive") as caught:
        lw.Archive.open(tmp_path)
    assert not isinstance(caught.value, lw.NoArchive)


def test_hits_have_as_much_as_was_asked_for(archive, key):
    found = archive.hits('"gas price"', key)
    assert found.candidates == [1, 2]
    assert [(hit.id, hit.document.subject, hit.summary) for hit in found] == [(1, "One", None)]
    [hit] = archive.hits('"gas price"', key, detail="summary")
    assert (hit.document, hit.summary.subject) == (None, "One")
    assert list(archive.hits('"gas price"', key, detail="id")) == [lw.Hit(1)]
    unsure = archive.hits(key.token('"gas price"'), detail="id")
    assert list(unsure) == [lw.Hit(1, is_undecided=True), lw.Hit(2, is_undecided=True)]
    assert [hit.document.subject for hit in archive.hits([2, 1], key)] == ["Two", "One"]


def test_a_locked_hit_is_yielded_with_its_policy(archive, key, master):
    archive.add(lw.seal([lw.Document("lunch")], key.public, authority=master.public, policy="on"))
    plain, locked = archive.hits("lunch", key)
    assert (plain.locked, locked.document, locked.locked.policy) == (None, None, "on")
    assert [one[::2] for one in archive.policies()] == [("on", 1)]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x, key: x.hits("gas"), lw.InputError, "needs the secret key"),
        (lambda x, key: x.hits("gas", key, detail="all"), lw.InputError, "not 'all'"),
        (lambda x, key: x.hits([1, 4], key), lw.NotFound, "no message 4"),
        (lambda x, key: x.hits(1, key), lw.InputError, "not one int"),
        (lambda x, key: x.watch_hits(key.token("a"), key, limit=0), lw.InputError, "limit"),
        (lambda x, key: x.reseal(x, key, key.public), lw.InputError, "into itself"),
        (lambda x, key: x.check_key("work.key"), lw.InputError, "not str"),
        (lambda x, key: lw.estimate([]), lw.InputError, "result of `seal`"),
        (lambda x, key: lw.export([], io.StringIO()), lw.InputError, "binary file"),
        (lambda x, key: lw.device("gpu"), lw.InputError, "not 'gpu'"),
    ],
)
def test_a_wrong_argument_is_named(archive, key, call, error, text):
    with pytest.raises(error, match=text):
        call(archive, key)


def test_an_estimate_writes_nothing_and_equals_what_is_then_added(archive, key, tmp_path):
    documents = [lw.Document(message(text), identity="") for text in ("lunch", "new words")]
    before, told = stored(tmp_path), []
    expected, index_bytes = lw.estimate(lw.seal(documents, key.public), archive)
    assert stored(tmp_path) == before
    assert archive.ingest(lw.seal(documents, key.public), progress=told.append) == expected
    pairs = len(lw.PlainText(documents[1]).keywords)
    assert (expected.seen, expected.added, expected.pairs, told[-1]) == (2, 1, pairs, expected)
    assert (pairs, index_bytes) == (22, 32 * (lw.parameter_sets()[key.params].row_bytes + 8) + 20)
    assert lw.estimate(lw.seal(documents[1:], key.public, index="pairs"))[1] == 3360 * pairs


def test_a_new_sealer_key_is_warned_of_once_if_there_is_mail(archive, key, tmp_path, recwarn):
    for _ in range(2):
        archive.add(lw.seal([lw.Document("gas")], key.public, sealer_key=tmp_path / "typo"))
    assert ["no sealer key at" in str(one.message) for one in recwarn] == [True]


def test_a_watch_repeats_only_the_hit_that_was_not_dealt_with(archive, key, tmp_path):
    def watch(**options):
        token, cursor = key.token("*"), tmp_path / "cursor"
        return archive.watch_hits(token, key, after=0, cursor=cursor, **options)

    with closing(watch()) as first:
        assert [next(first).document.subject for _ in range(2)] == ["One", "Two"]
    second = watch(limit=2, detail="id")
    assert (second.after, list(second), watch().after) == (1, [lw.Hit(2), lw.Hit(3)], 3)


def test_reseal_counts_what_it_copies_loses_and_deletes(archive, key, other_key, master, tmp_path):
    archive.add(lw.seal([lw.Document("gas")], key.public, authority=master.public, policy="on"))
    copy, skipped = lw.Archive.create(tmp_path / "new.lw", other_key.public), {}
    done = archive.reseal(copy, key, other_key.public, on_skip=skipped.__setitem__)
    assert (done.added, done.lost, done.expected, [*skipped]) == (3, 1, 4, ["message 4"])
    archive.delete([1])
    user = abe.issue(master, {"on": True})
    done = archive.reseal(copy, key, other_key.public, attributes=user)
    assert (done.added, done.lost, done.deleted) == (1, 0, 1)
    assert copy.search(other_key.token("gas")) == [2, 4]


def test_export_writes_files_or_an_mbox(archive, key, tmp_path):
    found, mbox = archive.find("gas", key), io.BytesIO()
    assert lw.export(found, tmp_path / "out") == lw.export(found, mbox) == 2
    assert (tmp_path / "out/2.eml").read_bytes() == message("price gas", "Two")
    mbox.seek(0)
    assert [one.data for one in lw.read(mbox)] == [one.data for one in found]
    with pytest.raises(lw.InputError, match="only documents from an archive"):
        lw.export([lw.Document("gas")], tmp_path / "out")


def test_a_passphrase_is_asked_for_only_if_the_key_has_one(key):
    assert lw.SecretKey.from_bytes(key.to_bytes(), passphrase=pytest.fail).public == key.public
    data = key.to_bytes(passphrase="open")
    assert lw.SecretKey.from_bytes(data, passphrase=lambda: "open").public == key.public
