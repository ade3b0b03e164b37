"""Other projects' test messages and real mail, each with what it must be found by."""

import csv
import email
import email.utils
from itertools import islice

import pytest

from latticework._query import parse
from latticework._sources.documents import read
from latticework._text.content import extract
from shared_data import SHARED, needs_shared

EXPECTED_WARNINGS = "ignore:some lines have no year", "ignore:.* is ambiguous"
pytestmark = [needs_shared, pytest.mark.filterwarnings("error", *EXPECTED_WARNINGS)]


def expectations(folder):
    path = SHARED / folder / "expected.tsv"
    if not path.exists():
        return [pytest.param({}, id=folder)]
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [pytest.param(row, id=f"{row['file']}-{n}") for n, row in enumerate(rows, 2)]


def hits(path, query):
    """Return the numbers, from 1, of the messages in `path` that satisfy `query`."""
    return [n for n, each in enumerate(read(path), 1) if parse(query).matches(extract(each))]


@pytest.mark.parametrize("row", expectations("mail-formats"))
def test_formats(row):
    path = SHARED / "mail-formats" / row["file"]
    expected = [int(number) for number in row["messages"].split(",")]
    assert {document.kind for document in read(path)} == {"mail"}
    assert hits(path, row["word"]) == expected
    if row["where"] != "body":
        assert hits(path, f"{row['where']}:{row['word']}") == expected


@pytest.mark.parametrize("row", expectations("mail-cases"))
def test_cases(row):
    assert bool(hits(SHARED / "mail-cases" / row["file"], row["query"])) == (row["match"] == "yes")


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [
        ("10-from-line.mbox", "*", [1, 2]),
        ("10-from-line.mbox", "pelican depot subject:quarry", [1]),
        ("10-from-line.mbox", "heron", [2]),
        ("11-same-id", "*", [1, 2]),
        ("15-big-field.csv", "*", [1, 2]),
        ("15-big-field.csv", "zeppelin quince", [1]),
        ("15-big-field.csv", "gondola", [2]),
        ("16-shared-keyword", "cobalt", [1, 2]),
        ("17-plus-address.eml", "to:ilse+audit@example.com to:t..o'reed@example.com", [1]),
    ],
)
def test_which_message_is_found(name, query, expected):
    assert hits(SHARED / "mail-cases" / name, query) == expected


def test_real_headers_are_read_as_the_standard_library_reads_them():
    documents = list(islice(read(SHARED / "enron-sample.tar.xz"), 1500))
    assert len(documents) == 1500
    for document in documents:
        keywords = extract(document).keywords
        message = email.message_from_bytes(document.data)
        date = email.utils.parsedate_to_datetime(message["date"])
        assert (document.folders[0], document.date[:19]) == ("maildir", date.isoformat()[:19])
        assert f"id:{message['message-id'].strip('<>').lower()}" in keywords
        for _, address in email.utils.getaddresses(message.get_all("to", [])):
            assert "@" not in address or f"to:{address.lower()}" in keywords


@pytest.mark.parametrize("folder", ["real-life", "outlook"])
def test_real_life(folder):
    rows = [one.values[0] for one in expectations(folder)]
    assert len(rows) > 15
    for row in (row for row in rows if row["match"] not in ("says", "shows")):
        source = read(SHARED / folder / row["file"].partition("/")[0], on_skip=lambda *_: None)
        found = [x for x in source if "/" not in row["file"] or row["file"] in x.source]
        count = sum(parse(row["query"]).matches(extract(one)) for one in found)
        assert row["match"] in (str(count), "yes" if count else "no"), row
