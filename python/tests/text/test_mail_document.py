import dataclasses
import datetime
import decimal
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from latticework._base.errors import InputError, LimitExceeded
from latticework._text.content import extract
from latticework._text.document import Document

MESSAGE = b"From: =?utf-8?q?B=C3=BCro?= <desk@example.com>\nSubject: Gas\n\tprices\n\nSecret.\r\n"


def keywords_of(document):
    return extract(document).keywords


def test_a_document_is_an_immutable_value():
    document = Document(bytearray(MESSAGE), source="in\udcffbox#2", folders=["a"], labels=["b"])
    assert (document.data, document.kind, document.folders) == (MESSAGE, "mail", ("a",))
    assert {pickle.loads(pickle.dumps(document))} == {document}
    assert dataclasses.replace(document, labels=("c",)).labels == ("c",)
    assert repr(document) == rf"<Document: mail, {len(MESSAGE)} bytes from 'in\udcffbox#2'>"
    with pytest.raises(dataclasses.FrozenInstanceError):
        document.data = b""


def test_what_a_table_of_hits_shows():
    mail = Document(MESSAGE)
    assert (mail.sender, mail.subject, mail.date) == ("Büro <desk@example.com>", "Gas prices", None)
    assert mail.text == "Secret."
    line = Document("[10/Oct/2000:13:55:36 -0700] user=ops café")
    assert (line.kind, line.sender, line.date) == ("text", "ops", "2000-10-10T13:55:36-07:00")
    assert line.subject == line.text == line.data.decode()
    row = Document.from_record({"ts": 989858340000, "msg": "full", "disk": {"id": 2}})
    assert (row.subject, row.text) == ("full", "ts: 989858340000\nmsg: full\ndisk.id: 2")
    assert row.date == "2001-05-14T16:39:00+00:00"


@pytest.mark.parametrize(
    ("line", "iso"),
    [
        ("since Sept. 14, 2001", "2001-09-14"),
        ("14 February 2001 ok", "2001-02-14"),
        ("Mon May 14 16:39:00 CEST 2001 up", "2001-05-14T16:39:00"),
        ("job 2 declined 10 at 2001-05-14", "2001-05-14"),
        ("user 7 marked 12 messages", None),
        ("Summary 3, 2020", None),
        ("dismay 3, 2020", None),
        ("May 14 10:00:00 gw 2048 bytes sent", None),
        ("May 14 10:00:00 GW 2048 bytes sent", None),
    ],
)
def test_the_date_of_a_line(line, iso):
    assert Document(line).date == iso


@pytest.mark.parametrize(
    ("digits", "iso"),
    [
        ("20010514", "2001-05-14"),
        ("200105141030", "2001-05-14T10:30:00"),
        ("20010514T103005Z", "2001-05-14T10:30:05+00:00"),
        ("2001051410", "2033-05-30T07:36:50+00:00"),  # Ten digits are always Unix time.
        ("20010514 10:30:05.123 +0200", "2001-05-14T10:30:05+02:00"),
        ("20011314", None),
    ],
)
def test_a_date_in_digits(digits, iso):
    assert Document.from_record({"date": digits}).date == iso


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (None, {}, "data must be bytes or a str, not NoneType"),
        ("a\ud800", {}, "surrogate at position 1"),
        (b"", {"kind": "html"}, "not 'html'"),
        (b"", {"source": 3}, "source must be a str"),
        (b"", {"folders": "inbox"}, "folders must be a sequence of strings"),
        (b"", {"folders": [""]}, "not empty"),
        (b"", {"labels": ["two words"]}, "'two words'"),
        (b"", {"envelope": "From x"}, "envelope must be bytes"),
    ],
)
def test_wrong_arguments(data, options, message):
    with pytest.raises(InputError, match=message):
        Document(data, **options)


def test_the_keywords_of_a_record():
    record = {
        "Order ID": "A-7",
        "id": "X-1",
        "from": "Desk <d@example.com>",
        "date": datetime.date(2001, 5, 14),
        "user": {"roles": ["legal", True]},
        "note": None,
    }
    expected = """
        a 7 x 1 desk d example com 2001 05 14 legal true order_id:a order_id:7 id:x-1 from:desk
        from:d from:example from:com from:d@example.com from:example.com date:2001 date:2001-05
        date:2001-05-14 user_roles:legal user_roles:true
    """
    assert keywords_of(Document.from_record(record)) == set(expected.split())


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (np.int64(7), 7),
        (np.float32(0.1), 0.1),
        (np.True_, True),
        (np.array([[1, 2]]), [[1, 2]]),
        (np.array(3), 3),
        (np.datetime64("2001-05-14T10:00:00", "ns"), "2001-05-14T10:00:00.000000000"),
        (np.datetime64("NaT", "s"), None),
        (np.float32("nan"), None),
        (float("nan"), None),
        (float("inf"), "inf"),
        (decimal.Decimal("1.50"), "1.50"),
        (datetime.datetime(2001, 5, 14, 10), "2001-05-14T10:00:00"),
        (b"caf\xc3\xa9", "café"),
        ({"b", "c", "a"}, ["a", "b", "c"]),
        ({1: (None,)}, {"1": [None]}),
    ],
)
def test_values_of_a_record(value, stored):
    assert json.loads(Document.from_record({"v": value}).data) == {"v": stored}


def test_rows_of_a_data_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"at": pandas.to_datetime(["2001-05-14", None]), "n": pandas.array([1, None])}
    )
    expected = [{"at": "2001-05-14T00:00:00", "n": 1}, {"at": None, "n": None}]
    for rows in ([row for _, row in frame.iterrows()], frame.itertuples(index=False)):
        assert [json.loads(Document.from_record(row).data) for row in rows] == expected


def test_records_that_cannot_be_stored():
    with pytest.raises(InputError, match="must be a mapping, not list"):
        Document.from_record([1])
    with pytest.raises(InputError, match="type object"):
        Document.from_record({"v": object()})
    with pytest.raises(InputError, match=r"cannot be written.*digits"):
        Document.from_record({"v": 10**5000})
    cycle = {}
    cycle["self"] = cycle
    with pytest.raises(LimitExceeded, match="depth 64"):
        Document.from_record(cycle)
    with pytest.raises(LimitExceeded, match="depth 64"):
        extract(Document(b'{"a":' * 5000, kind="record"))


def test_json_keeps_repeated_keys_and_the_spelling_of_numbers():
    document = Document(b'{"n": 1.50, "n": 1e400, "s": "\\u00e9[[["}', kind="record")
    words = {"1", "50", "1e400", "e"}
    assert keywords_of(document) == {*words, "n:1", "n:50", "n:1.5", "n:1e400", "s:e"}


def test_the_pairs_of_a_line():
    line = 'level=\x1b[31mERROR\x1b[0m msg="disk \\"a\\" full" id=X-1, a=1&b=2 from=<d@x> empty='
    fields = {keyword for keyword in keywords_of(Document(line)) if ":" in keyword}
    expected = "level:error msg:disk msg:a msg:full id:x-1 a:1 b:2 from:d from:x from:d@x"
    assert fields == set(expected.split())


def test_headers_are_decoded_and_given_in_the_order_asked():
    document = Document(b"To: a@b.c\nSubject: =?utf-8?q?caf=C3=A9?=\n\tnoir\nTo: d@e.f\n\nCc: body")
    assert document.headers("SUBJECT", "Cc", "to") == ["café noir", None, "a@b.c"]
    assert Document("To: a line of text").headers("To") == [None]


@pytest.mark.parametrize("name", ["Reply To", "To:", "", b"To"])
def test_a_header_that_cannot_be_given_is_refused(name):
    with pytest.raises(InputError, match="cannot be the name of a header"):
        Document(b"Reply-To: a@b.c\n\n").headers("To", name)
    assert Document(b"Reply-To: a@b.c\n\n").headers("reply-to") == ["a@b.c"]


@pytest.mark.parametrize(
    "document",
    [
        Document(b"Date: 14 May 2001\nFrom: desk\nSubject: Gas prices\n\n", source="here"),
        Document.from_record(
            {"ts": "20010514", "user": "desk", "msg": "Gas\nprices"}, source="here"
        ),
    ],
    ids=["mail", "record"],
)
def test_a_summary_agrees_with_the_properties(document):
    expected = "here", "2001-05-14", "desk", "Gas prices"
    assert document.summary()[:4] == expected
    assert (document.source, document.date, document.sender, document.subject) == expected


def test_searching_does_not_import_the_readers():
    """Start-up time is a large share of a search."""
    script = """if True:
        import sys
        before = set(sys.modules)
        from latticework._text.document import Document
        from latticework._query import parse
        parse("from:desk date:2001.. gas")
        assert Document(b"Subject: a\\n\\n").subject == "a"
        print(*set(sys.modules) - before)
    """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    readers = {"email", "tarfile", "zipfile", "csv", "html", "json", "chardet", "webencodings"}
    assert not readers & set(loaded.split())
