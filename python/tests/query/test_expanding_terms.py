"""Prefixes, stems, ranges, nearness, hours and the fields of rule 2, in each kind of archive."""

import pytest

import latticework as lw
from attached_files import carrier, part
from latticework._search import inquiry
from support import add, message

TEXTS = [
    message("We hedge the gas price today", "Hedges", date="14 May 2001 09:15:00 -0700"),
    message("Hedging: the price of natural gas", date="14 May 2001 09:45:30 +0200"),
    b"Cc: Audit <audit@xn--mnchen-3ya.example>\nBcc: blind@example.net\n" + message("A hedgehog"),
    carrier(part(b"gas", "Q3 Budget.txt")),
    "2001-05-15 23:59:00 status=500 took=1.5 thread=7 häuser",
    "2001-05-16 00:01:00 status=404 took=500 haus",
    "status=599 has=wings",
]
CASES = {
    "hedg*": [1, 2, 3],
    "HEDGE*": [1, 3],
    "subject:hed*": [1],
    "-hedg* gas": [4],
    "zzz*": [],
    "natural-ga*": [2],
    "cc:audit@*": [3],
    "~hedge": [1, 2],
    "subject:~hedge": [1],
    "hedge": [1],
    "gas NEAR/1 price": [1],
    "gas NEAR/2 price": [1],
    "gas NEAR/3 price": [1, 2],
    "gas NEAR gas": [],
    '"natural gas" NEAR/2 (cost OR pric*)': [2],
    "~hedge NEAR/2 price NEAR/3 gas": [2],
    "gas -(gas NEAR/1 price)": [2, 4],
    "hedges NEAR/50 gas": [],  # One is in the subject.
    "status:500..599": [5, 7],
    "status:>500": [7],
    "status:<=500": [5, 6],
    "took:1..5": [5],
    "took:2..499": [],
    "-status:500.. status:*": [6],
    "date:2001-05-14T09": [1, 2, 3],
    "date:2001-05-14T09:15": [1],
    "date:2001-05-14T09:10..10": [1, 2],
    "date:2001-05-15T23:30..2001-05-16T00:00": [5],
    "date:2001-05-15T12..": [5, 6],
    "cc:audit": [3],
    "cc:münchen.example": [3],
    "to:audit@xn--mnchen-3ya.example": [3],
    "cc:blind OR bcc:audit OR cc:team": [],
    "bcc:blind@example.net": [3],
    "has:attachment": [4],
    'filename:"q3 budget" filename:txt': [4],
    "filename:gas": [],
    '"has":wings': [7],
    '"thread":7': [5],
}


@pytest.fixture(scope="module", params=["pairs", "open", "settled"])
def archive(request, tmp_path_factory, key):
    made = lw.Archive.create(tmp_path_factory.mktemp("terms"), key.public)
    add(made, key, *TEXTS, index="pairs" if request.param == "pairs" else None)
    add(made, key, *(f"filler{n}" for n in range(20)))
    if request.param == "settled":
        made.compact(key)
    return made


def ids(archive, *arguments, **options):
    return [hit.id for hit in archive.hits(*arguments, detail="id", **options)]


def test_every_case(archive, key):
    assert {query: ids(archive, query, key) for query in CASES} == CASES


def test_plain_text_agrees():
    texts = [lw.PlainText(lw.Document(text)) for text in TEXTS]
    assert {x: [n for n, one in enumerate(texts, 1) if one.matches(x)] for x in CASES} == CASES


def test_a_language_stems_every_bare_word(archive, key):
    assert ids(archive, "hedged prices", key, stem="english") == [1, 2]
    assert ids(archive, '"hedged"', key, stem="english") == []
    assert ids(archive, "haus", key, stem="german") == [5, 6]
    with pytest.raises(lw.QueryError, match="no stemmer for 'klingon'"):
        archive.hits("haus", key, stem="klingon")


def test_other_forms_of_a_bare_word_are_named(archive, key):
    assert archive.hits("hedge gas", key).other_forms() == {"hedge": ["hedges", "hedging"]}
    assert archive.hits('"hedge" OR ~hedge', key).other_forms() == {}


def test_a_misspelt_field_names_the_nearest(archive, key):
    slips = {"staus:500..599": "status", "-tok:1": "took", "filname:a": "filename"}
    for query, meant in slips.items():
        with pytest.raises(lw.QueryError, match="has a field") as caught:
            archive.hits(query, key)
        assert f"{meant}: is probably meant" in caught.value.hint


def test_more_words_than_a_token_holds(tmp_path, key, monkeypatch):
    archive = lw.Archive.create(tmp_path, key.public)
    add(archive, key, *(" ".join(f"w{n}x{m}" for m in range(60)) + " gas oil" for n in range(20)))
    add(archive, key, "gas oil", "w oil gas")
    assert ids(archive, "w* -w1*", key) == [1, *range(3, 11), 22]
    assert ids(archive, '-w* OR "oil gas"', key) == [21, 22]
    with pytest.raises(lw.LimitExceeded, match="1,201 keywords, and a token holds"):
        archive.token("w*", key)
    monkeypatch.setattr(inquiry, "MOST_EXPANDED", 1000)
    with pytest.raises(lw.LimitExceeded, match=r"w\* stands for 1,201"):
        archive.hits("w*", key)


def test_a_saved_token_has_the_words_of_its_day_and_a_watch_has_all(tmp_path, key):
    archive = lw.Archive.create(tmp_path, key.public)
    add(archive, key, "hedge")
    with pytest.raises(lw.QueryError, match="only an archive can list"):
        key.token("hedg*")
    with pytest.warns(UserWarning, match="misses words that come with later mail"):
        token = archive.token("hedg*", key)
    add(archive, key, "hedging", "other", "a hedge")
    assert archive.search(lw.Token.from_bytes(token.to_bytes())) == [1, 4]
    assert [hit.id for hit in archive.watch_hits("hedg*", key, after=1, limit=2)] == [2, 4]


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("*edge", "wildcard"),
        ("he*ge", "wildcard"),
        ('"hedg* fund"', "wildcard"),
        ('"gas pri"*', "cannot follow a quote"),
        ("~hedge*", "one word"),
        ("~", "one word"),
        ("gas NEAR/5", "needs a term after"),
        ("gas NEAR/0 oil", "0 apart"),
        ("gas NEAR subject:oil", "same field"),
        ("gas NEAR -oil", "words or phrases"),
        ("status:599..500", "ends before it starts"),
        ("has:pdf", "attachment or unread"),
        ("date:2001-05-14T25", "calendar has no"),
        ("date:2001-05-14T09:00Z", "as its message writes it"),
    ],
)
def test_mistakes(query, problem):
    with pytest.raises(lw.QueryError, match=problem):
        lw.PlainText(lw.Document("gas")).matches(query)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("ISPARTA kırmızı", "ısparta KIRMIZI"),
        ("مُحَمَّد", "محمد"),
        ("محمد", "مُحَمَّد"),
        ("שָׁלוֹם עוֹלָם", '"שלום עולם"'),
        ("the con\u00adtract is", '"the contract is"'),
        ("ខ្ញុំស្រលាញ់ភាសាខ្មែរ", "ភាសា"),
        ("ຂ້ອຍຮັກພາສາລາວ", "ພາສາ"),
        ("ကျွန်တော်မြန်မာစာကြိုက်တယ်", "မြန်မာ"),
    ],
)
def test_a_word_is_found_as_people_type_it(tmp_path, key, text, query):
    archive = lw.Archive.create(tmp_path, key.public)
    add(archive, key, text, text[::-1])
    assert ids(archive, query, key) == [1]
