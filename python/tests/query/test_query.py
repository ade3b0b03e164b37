import datetime
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework._base.errors import InputError, LimitExceeded, QueryError
from latticework._query import Shape, parse
from latticework._text.content import extract
from latticework._text.document import Document
from latticework._text.keywords.fields import check_label

MAIL = Document(
    """\
Message-ID: <a1*b@example.com>
Date: Mon, 14 May 2001 23:39:00 -0700
From: Front Desk <night.shift@mail.example.com>
To: sales@example.org
Cc: audit@example.org
Bcc: legal@example.net
Subject: Gas price rises
Content-Type: multipart/mixed; boundary=B

--B

O'Reilly and the power
plant, at 10:30: see http://x.y/z?q=1. 来週のプロジェクト会議は東京、京都。
--B

Second part
--B--
""".encode(),
    folders=["maildir", "Sent Items", "desk-a"],
    labels=["q2-2001"],
)
ROW = Document.from_record(
    {"Order ID": 7, "host": {"ip": "10.0.0.1"}, "tags": ["red car", "blue"], "@timestamp": "x"}
)


@pytest.mark.parametrize(
    ("document", "matching", "failing"),
    [
        (MAIL, "GAS Power", "gas coal"),
        (MAIL, "coal or gas", "coal OR oil"),
        (MAIL, "gas Or coal AND oil", "(gas OR coal) oil"),
        (MAIL, "gas not coal", "gas NOT power"),
        (MAIL, "NOT coal oil OR gas", "-(coal OR gas)"),
        (MAIL, "--gas", "-*"),
        (MAIL, '* "and"', '"or"'),
        (MAIL, '"power plant"', '"plant power"'),
        (MAIL, "“gas price”", '"gas rises"'),
        (MAIL, '-"price gas"', '-"gas price"'),
        (MAIL, '"price rises"', '"rises o"'),
        (MAIL, '"second part"', '"京都 second"'),
        (MAIL, '"sales example"', '"org audit"'),
        (MAIL, '"the power"', '"the the"'),
        (MAIL, "o'reilly", "reilly-o"),
        (MAIL, "10:30 http://x.y/z?q=1", "30:10"),
        (MAIL, "see: power", "std::power"),
        (MAIL, "プロジェクト 京 会議", "東京都"),
        (MAIL, 'Subject:"gas price"', 'subject:"power plant"'),
        (MAIL, "subject:(coal OR gas -power)", "subject:(coal OR power)"),
        (MAIL, 'from:"front desk"', 'from:"desk front"'),
        (MAIL, "from:<Night.Shift@mail.example.com>", "from:shift@mail.example.com"),
        (MAIL, "from:mail.example.com", "from:example.com"),
        (MAIL, "from:night.shift from:night.shift@", "from:shift.night"),
        (MAIL, "to:@example.net to:audit", "legal"),
        (MAIL, "date:2001 date:2001-05 date:2001/5/14", "date:2001-05-15"),
        (MAIL, "date:2001-03..2001-05-14 date:..", "date:..2001-05-13"),
        (MAIL, "date:2001-05-14.. date:1066..3000", "date:2001-06.."),
        (MAIL, 'folder:"sent items" folder:desk-a', "folder:sent"),
        (MAIL, "folder:maildir/desk-a", "folder:maildir/desk"),
        (MAIL, 'id:"<A1*b@example.com>" label:Q2-2001', "label:q2"),
        (ROW, 'order_id:7 order-id:7 "Order ID":7 @timestamp:x', "order:7"),
        (ROW, "host.ip:10.0.0.1", "host.ip:10.0.1"),
        (ROW, 'tags:"red car" tags:(blue car) blue', 'tags:"car blue"'),
    ],
    ids=lambda value: value if isinstance(value, str) else value.kind,
)
def test_matching(document, matching, failing):
    content = extract(document)
    assert parse(matching).matches(content)
    assert not parse(failing).matches(content)


@pytest.mark.parametrize(
    ("text", "keywords", "exact"),
    [
        ("b a -b", "b a", True),
        ('"Café"', "cafe", True),
        ('"a b" a', "a b", False),
        ('"a a"', "a", False),
        ("大阪", "大阪", True),
        ("大阪府", "大阪 阪府", False),
        ("from:a@example.com to:example.org", "from:a@example.com to:example.org", True),
        ("to:a@example.com@gateway", "to:a@example.com@gateway", True),
        ("x" * 70, "x" * 64, True),
        ("*", "", True),
        (
            "date:2000-12-31..2002-02-01",
            "date:2000-12-31 date:2001 date:2002-01 date:2002-02-01",
            True,
        ),
        ("date:2098-12..", "date:2098-12 date:2099", True),
    ],
)
def test_keywords(text, keywords, exact):
    query = parse(text)
    assert (query.text, query.keywords, query.shape.exact) == (text, tuple(keywords.split()), exact)
    assert pickle.loads(pickle.dumps(query)) == query


def test_unusual_fields():
    fields = parse('form:a from:b IS:c form:(d) 10:30 http://x.y "has":e').unusual_fields
    assert [field.text for field in fields] == ["form", "is"]


@pytest.mark.parametrize(
    ("text", "marks", "problem"),
    [
        ("", "^", "empty"),
        ("gas b*ud", "     ^", "wildcard"),
        ('"gas pri*"', "        ^", "wildcard"),
        ("te?t", "  ^", "wildcard"),
        ("from:*a", "     ^", "wildcard"),
        ('a "b c', "  ^", "quote is never closed"),
        ("a (b (c)", "  ^", "never closed"),
        ("a (", "  ^", "never closed"),
        ("a) b", " ^", "never opened"),
        (") b", "^", "never opened"),
        ("a ( )", "  ^^^", "empty"),
        ("a or", "  ^^", "OR needs a term after it"),
        ("and a", "^^^", "AND needs a term before it"),
        ("(a not)", "   ^^^", "NOT needs a term after it"),
        ("a - b", "  ^", "must touch"),
        ("a && b", "  ^^", "no letter or digit"),
        ('a ""', "  ^^", "no letter or digit"),
        ("from: desk", "^^^^^", "has no value"),
        ("to:(from:a)", "    ^^^^^", "inside to:"),
        ("date:today", "     ^^^^^", "not a date"),
        ("date:2001-02-30", "     ^^^^^^^^^^", "calendar has no 2001-02-30"),
        ("date:2002..2001", "     ^^^^^^^^^^", "ends before it starts"),
        ("date:1850", "     ^^^^", "1900 to 2099"),
        ("大阪 a*b", "      ^", "wildcard"),
    ],
)
def test_a_mistake_is_pointed_at(text, marks, problem):
    with pytest.raises(QueryError, match=problem) as caught:
        parse(text)
    assert str(caught.value).split("\n")[1:] == [f"  {text}", f"  {marks}"]


def test_an_error_shows_a_short_and_printable_part_of_the_query():
    with pytest.raises(QueryError) as caught:
        parse("word " * 100 + "\x1b[2J\n bu*d " + "word " * 100)
    _, shown, marks = str(caught.value).split("\n")
    assert (shown[marks.index("^")], shown.isprintable(), len(shown) < 90) == ("*", True, True)


def test_limits():
    words = " OR ".join(f"w{n}" for n in range(1024))
    assert len(parse(f"{words} OR w0").keywords) == 1024
    deepest = parse("a OR b (" * 32 + "c OR d from:e.f" + ")" * 32)
    assert Shape.from_bytes(deepest.shape.to_bytes(), len(deepest.keywords)) == deepest.shape
    for text, limit in [
        (f"{words} more", "1,024 keywords"),
        (" ".join(f"date:{year}-01-02..{year}-12-30" for year in range(1990, 2020)), "1,024"),
        ("(" * 33 + "a" + ")" * 33, "depth 32"),
        ("-" * 5000 + "a", "depth 32"),
        ("date:.. " * 5000, "counting repeats"),
        ("a" * 200_000, "characters"),
    ]:
        with pytest.raises(LimitExceeded, match=limit):
            parse(text)


DAYS = st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 12, 31))


@given(st.none() | DAYS, st.none() | DAYS, DAYS)
def test_a_range_covers_each_of_its_days_once_and_no_other(first, last, elsewhere):
    if first and last and first > last:
        first, last = last, first
    keywords = set(parse(f"date:{first or ''}..{last or ''}").keywords)
    steps = [datetime.timedelta(days) for days in (-1, 0, 1)]
    for day in [elsewhere, *(end + step for end in (first, last) if end for step in steps)]:
        inside = (first or day) <= day <= (last or day) and 1900 <= day.year <= 2099
        sealed = extract(Document(f"Date: {day:%d %b %Y} 10:00\n\n".encode())).keywords
        assert len(keywords & sealed) == inside


@given(st.text(max_size=8) | st.text("aé-:/.<@\\", max_size=5))
def test_every_label_that_is_accepted_is_found(label):
    try:
        check_label(label)
    except InputError:
        return
    assert parse(f"label:{label}").matches(extract(Document(b"", labels=[label])))


@given(st.text(min_size=1, max_size=12), st.text(max_size=5), st.text(max_size=5))
def test_text_is_found_by_quoting_it(text, before, after):
    text = text.translate(dict.fromkeys(map(ord, '"*\x1b\0'), " ")) + " a"
    assert parse(f'"{text}"').matches(extract(Document(f"{before} . {text} . {after}")))


PIECES = [
    *'()"-*: .@/',
    "a",
    "大",
    " or ",
    " not ",
    "from:",
    "date:",
    "id:",
    "x:",
    "2001",
    "\udc80",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=10).map("".join))
def test_any_text_is_a_query_or_is_pointed_at(text):
    try:
        query = parse(text)
    except QueryError as error:
        last_line = str(error).split("\n")[-1]
    else:
        assert Shape.from_bytes(query.shape.to_bytes(), len(query.keywords)) == query.shape
        assert all(keyword.encode() for keyword in query.keywords)
        return
    assert set(last_line.strip()) == {"^"}
