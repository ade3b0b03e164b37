"""Mail that the last release sealed under keyword rule 1, beside mail under rule 2."""

import shutil
from pathlib import Path

import pytest

import latticework as lw
from attached_files import carrier, part
from latticework import abe
from support import add, run

GOLDEN = Path(__file__).parents[1] / "golden"
NEW_QUERIES = [
    *("has:attachment", "-has:unread", "cc:desk", "bcc:desk", "gas OR filename:pdf"),
    *("date:2001-05-14T09", "n:1..5", "thread:a@example.com", "cc:de*"),
]
FILED = carrier(part(b"turbine gas", "a.txt"))


@pytest.fixture(autouse=True)
def old_key(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(GOLDEN / "v1", tmp_path / "v1"))
    return lw.SecretKey.load("plain.key")


def ids(archive, query, key, **options):
    return [one.id for one in archive.find(query, key, **options)]


def test_both_rules_are_searched_together_and_a_newer_term_is_an_error(old_key, index):
    archive = lw.Archive.open("mail.lw")
    assert add(archive, old_key, FILED, "n=3", index=index) == [5, 6]
    archive.compact()  # Merging must not pass the old rows off as new ones.
    assert (archive.info().outdated, archive.format_versions[1]) == (3, 1)
    for query in ("gas", "ga*", "~gas"):
        assert ids(archive, query, old_key) == [1, 3, 5]
    assert ids(archive, "gas NEAR/1 price", old_key) == [1, 3]
    for query in NEW_QUERIES:
        with pytest.raises(lw.InputError, match=r"3 message.s. were sealed under keyword rule 1"):
            archive.find(query, old_key)
    token = lw.Token.from_bytes(old_key.token("has:attachment").to_bytes())
    with pytest.raises(lw.InputError, match="keyword rule 1"):
        archive.search(token)
    assert next(archive.watch(token, after=4)) == [5]

    archive.compact(old_key)
    assert (archive.info().outdated, archive.format_versions[1]) == (0, 2)
    assert (archive.search(token), ids(archive, "date:2001-05-14T09", old_key)) == ([5], [1])


def test_the_command_that_the_error_names_upgrades():
    search = "search", "mail.lw", "--key", "plain.key"
    assert "had no attachments or Gmail labels read" in run(*search, "gas", "--count").err
    refused = run(*search, "has:attachment", status=1)
    assert (refused.out, "latticework compact ARCHIVE --key" in refused.err) == ("", True)
    run("compact", "mail.lw", "--key", "plain.key")
    assert run(*search, "NOT has:attachment", "--count") == ("3\n", "")


def test_an_old_batch_stays_old(old_key):
    archive = lw.Archive.open("mail.lw")
    archive.compact(old_key)
    archive.add([lw.SealedBatch.from_bytes(Path("late.batch").read_bytes())])
    assert archive.info().outdated == 1


@pytest.mark.filterwarnings("ignore:skipped")
def test_locked_mail_is_upgraded_only_with_its_attributes(old_key):
    archive, user = lw.Archive.open("policy.lw"), abe.AttributeKey.load("user.key")
    archive.compact(old_key)
    assert archive.info().outdated == 1
    archive.compact(old_key, attributes=user)
    assert ids(archive, "-has:attachment", old_key, attributes=user) == [1]
