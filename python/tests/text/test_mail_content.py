import base64
import codecs
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework._base.errors import InputError, LimitExceeded
from latticework._query import parse
from latticework._text import limits
from latticework._text.content import extract
from latticework._text.document import Document
from latticework._text.keywords.fields import check_label
from latticework._text.keywords.words import keywords
from latticework._text.markup import visible_text


def found(data, field="", **options):
    """Return the keywords of one field, without its name."""
    split = (each.partition(":") for each in extract(Document(data, **options)).keywords)
    if field:
        return {value for name, colon, value in split if colon and name == field}
    return {word for word, colon, _ in split if not colon}


def multipart(*parts, boundary=b"B", subtype=b"mixed"):
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    head = b"Content-Type: multipart/%s; boundary=%s\n\n" % (subtype, boundary)
    return head + b"preamble\n" + body + b"--%s--\nepilogue\n" % boundary


MESSAGE = (
    b"Message-ID: <A1.b@Example.com>\nDate: Mon, 14 May 2001 23:39:00 -0700 (PDT)\n"
    b"From: Front Desk <k..desk@example.com>\nTo: sales@example.org\nCc: audit@example.org\n"
    b"Bcc: legal@example.net\nSubject: Gas\n prices\nX-Folder: hidden\n\nUp again.\n"
)


def test_every_keyword_of_a_message():
    content = extract(Document(MESSAGE, folders=["Mail", "Sent Items"], labels=["Q2-2001"]))
    expected = """
        gas prices up again front desk k example com sales audit org subject:gas subject:prices
        from:front from:desk from:k from:example from:com from:k..desk@example.com from:example.com
        to:sales to:audit to:legal to:example to:org to:net to:example.org to:example.net
        to:sales@example.org to:audit@example.org to:legal@example.net id:a1.b@example.com
        cc:audit cc:example cc:org cc:example.org cc:audit@example.org
        bcc:legal bcc:example bcc:net bcc:example.net bcc:legal@example.net
        date:2001 date:2001-05 date:2001-05-14 date:t23 folder:mail label:q2-2001
    """
    assert content.keywords == {*expected.split(), "folder:sent items"}


@pytest.mark.parametrize("message", [MESSAGE, multipart(b"\none", b"\ntwo")], ids=["one", "parts"])
@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b"\r\r\n"),
        lambda data: data.replace(b"\n", b"\r\n", 3),
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: b"\n\n" + data,
        lambda data: b"From sender@example.com Mon May 14 16:39:00 2001\n" + data,
    ],
)
def test_how_a_message_was_saved_changes_nothing(message, change):
    assert extract(Document(change(message))).keywords == extract(Document(message)).keywords


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b"=?utf-8?B?R2Viww==?=\n =?UTF-8?B?vGhyZW4=?=", "gebuhren"),
        (b"=?utf-8?q?Geb=C3?==?utf-8?q?=BChren?=", "gebuhren"),
        (b"Geb=?latin1?q?=FC?=hren neu", "gebuhren neu"),
        (b"=?latin1?q?caf=E9_?= =?koi8-r?b?zcnS?=", "cafe мир"),
        (b"=?utf-8*de?b?R2Viw7xocmVu?= =?nonsense?q?_caf=E9 noir?=", "gebuhren cafe noir"),
        (b"=?utf-8?b?Y2Fmw6k?=", "cafe"),
        (b"=?gb2312?b?yqM=?=", "剩"),  # These two bytes are valid UTF-8 too.
        (b"=?gbk?b?5Lya6K6u6YCa?=", "会 会议 议 议通 通"),  # This is UTF-8.
        (b"caf\xc3\xa9", "cafe"),
        (b"caf\xe9", "cafe"),
        (b"\xcd\xc9\xd2\nContent-Type: text/plain; charset=koi8-r", "мир"),
    ],
)
def test_subjects(header, expected):
    assert found(b"Subject: " + header + b"\n\n", "subject") == set(expected.split())


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('"Desk, Front" <Desk@Example.com>, b@example.org', "desk@example.com b@example.org"),
        ("a+tag@example.com; t..o'b@example.com", "a+tag@example.com t..o'b@example.com"),
        ('"boss@example.org" <a@example.com> (or c@example.net)', "a@example.com"),
        ("=?utf-8?q?boss=40example=2Eorg?= <a@example.com>", "a@example.com"),
        ("=?utf-8?q?Desk_=3Ca=40example.com=3E?=", "a@example.com"),
        ("team: a@example.com, b@example.com;", "a@example.com b@example.com"),
        ("'a@example.com', <\"b.c\"@example.com>", "a@example.com b.c@example.com"),
        ('"Unclosed <a@example.com>', "a@example.com"),
        ("desk at example.com (Front Desk)", "desk@example.com"),
        ("a@example.com@gateway", "a@example.com a@example.com@gateway"),
        ("Büro@example.com", "buro@example.com"),
        ("undisclosed-recipients:;", ""),
    ],
)
def test_addresses(header, expected):
    values = found(f"To: {header}\n\n".encode(), "to")
    assert {value for value in values if "@" in value} == set(expected.split())


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("Mon, 14 May 2001 23:39:00 -0700 (PDT)", "2001-05-14T23:39:00-07:00"),
        ("14 May 01 9:05 EDT", "2001-05-14T09:05:00-04:00"),
        ("Fri, 4 May 0001 10:00:00 GMT", "2001-05-04T10:00:00+00:00"),
        ("4 May 101 10:00:60 +9999", "2001-05-04T10:00:59"),
        ("Wed, 31 Dec 69 16:00:00 -0800", "1969-12-31T16:00:00-08:00"),
        ("Mon May 14 16:39:00 PDT 2001", "2001-05-14T16:39:00-07:00"),
        ("Monday, May 14, 2001 4:39 PM", "2001-05-14T16:39:00"),
        ("2001-05-14T16:39:00.5Z", "2001-05-14T16:39:00+00:00"),
        ("14.05.2001", "2001-05-14"),
        ("05/14/2001", "2001-05-14"),
        ("03/04/2001", "2001"),
        ("30 Feb 2001 10:00", None),
        ("1 Jan 4501 00:00:00 +0000", None),
        ("1 Jan 1601 00:00:00 +0000", None),
        ("Sept. 14, 2001", "2001-09-14"),
        ("14 February 2001", "2001-02-14"),
        ("Mon May 14 16:39:00 CEST 2001", "2001-05-14T16:39:00"),
        ("Mon May 14 16:39:00 +0200 2001", "2001-05-14T16:39:00+02:00"),
        ("Mo, 14 Januar 2001 10:00:00 +0100", "2001-01-14T10:00:00+01:00"),
        ("Mon May 14 16:39:00 Europe/Berlin 2001", "2001-05-14T16:39:00"),
        ("yesterday", None),
    ],
)
def test_dates(written, iso):
    data = f"Date: {written}\n\nbody".encode()
    assert Document(data).date == iso
    periods = {iso[:4], iso[:7], iso[:10], f"t{iso[11:13]}"} - {"t"} if iso else set()
    assert found(data, "date") == periods
    assert found(data) == {"body"}


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("us-ascii", "cp1252", "œuvre café"),
        ("iso-8859-1", "cp1252", "œuvre"),
        ("iso-8859-1", "utf-8", "café"),
        ("gb2312", "utf-8", "Dear Mr Müller, see attached"),
        ("utf-8", "latin-1", "café noir"),
        ("x-unknown", "utf-8", "мир"),
        ("punycode", "ascii", "plain-text"),
        ('"Windows-1251"', "cp1251", "мир"),
        ("gb2312", "gbk", "朱镕"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("shift_jis", "cp932", "髙い"),
        ("iso-2022-jp", "iso2022_jp", "会議"),
        ("us-ascii", "iso2022_jp", "会議"),
        ("utf-7", "utf-7", "café"),
        ("iso-2022-kr", "iso2022_kr", "회의"),
        ("hz-gb-2312", "hz", "会议"),
        ("x-gbk", "gb18030", "𠮷祥"),
        ("euc_jp", "euc_jis_2004", "①会議"),
        ("big5", "cp950", "會議の"),
        ("big5-hkscs", "big5hkscs", "嘅"),
        ("iso-8859-8-i", "cp1255", "שָׁלוֹם"),
        ("win-1257", "cp1257", "ačiū"),
        ("ibm850", "cp850", "größe"),
        ("csISOLatinGreek", "iso8859_7", "Άλφα"),
        ("us-ascii", "cp1251", "Договор подписан и отправлен"),
        ("utf-16", "utf-16", "мир"),
        ("utf-16", "ascii", "plain text"),
    ],
)
def test_charsets(label, codec, text):
    head = f"Content-Type: text/plain; charset={label}\n\n".encode()
    assert found(head + text.encode(codec)) == set(keywords(text))


def test_text_that_is_labelled_utf8_survives_a_footer_in_another_charset():
    head = b"Content-Type: text/plain; charset=utf-8\n\n"
    assert found(head + "мир 会 ".encode() + b"caf\xe9 noir") == {"мир", "会", "cafe", "noir"}


def test_a_charset_is_detected_after_a_long_start_in_ascii():
    assert "договор" in found(
        b"\n" + b"plain text\n" * 30_000 + "договор подписан".encode("koi8_r")
    )


@pytest.mark.parametrize(
    ("encoding", "body", "expected"),
    [
        (b"BASE64 ", b"bGlnaHRo\nb3VzZQ", "lighthouse"),
        (b"base64", b"bGlnaHQ=\naG91c2U=\n", "lighthouse"),
        (b"base64", b"bGlnaHRob3VzZQ==\n-- \nlist footer\n", "lighthouse list footer"),
        (b"base64", b"bGln!aHRob3Vz\nZSBp\nc", "lighthouse i"),
        (b"quoted-printable", b"light=\r\nhou= \nse caf=E9", "lighthouse cafe"),
        (b"x-uuencode", b"begin 644 a\n*;&EG:'1H;W5S90  \n`\nend\n", "lighthouse"),
        (b"unheard-of", b"lighthouse", "lighthouse"),
    ],
)
def test_transfer_encodings(encoding, body, expected):
    assert found(b"Content-Transfer-Encoding: %s\n\n%s" % (encoding, body)) == set(expected.split())


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>The <b>tur</b>bi<o:p>ne</p><p>caf&eacute;</p>", "The turbine\ncafé"),
        ("<td>a</td><td>b</td>c<BR/>d", "a b c\nd"),
        ("<title>t</title><STYLE>p{}</style >a<script>x<y</script>b", "ab"),
        ('<input value="a>hidden">a<a href=it\'s>b</a>', "ab"),
        ("<!DOCTYPE html><?xml?>a<!-- <p>hidden -->b<![endif]>c", "abc"),
        ("1 < 2 &lt;b&gt; tur&shy;bi&#110;&#x65;", "1 < 2 <b> turbine"),
        ("&#" + "0" * 5000 + "97;&#" + "9" * 5000 + ";", "a\ufffd"),
        ("a<!-- never closed", "a"),
    ],
    ids=range(8),
)
def test_visible_text(html, text):
    assert visible_text(html.encode()).decode() == text


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"Content-Type: text/html\n\n<meta charset=koi8-r>\xcd\xc9\xd2", "мир"),
        (b"Content-Type: text/plain; format=flowed; delsp=yes\n\ntur \nbine\nend", "turbine end"),
        (b"Subject: a\nbody at once", "a body at once"),
        (b"Subject: a\nbroken\nContent-Transfer-Encoding: base64\n\nYm9keQ==", "a broken body"),
        (b"Subject : a\n\nb", "a b"),
        (b"no head at all", "no head at all"),
        (b"Content-Type: multipart/mixed\n\ntext", "text"),
        (b"Content-Type: multipart/mixed; boundary=absent\n\ntext", "text"),
        (b"Content-Type: multipart/mixed; boundary=B\n\n--B\n\ncut short", "cut short"),
        (b"\n\x1b[31mfailed\x1b[0m", "failed"),
        (multipart(b"Content-Type: image/png; name=plan.png\n\nGIF89a", b"\nb"), "plan png b"),
        (multipart(b"Content-Disposition: inline; filename*0*=utf-8''caf%C3;\n filename*1*=%A9\n"),
         "cafe"),
        (multipart(b'Content-Type: image/png; name="=?utf-8?q?caf=C3=A9?="\n'), "cafe"),
        (multipart(b"Content-Type: image/png; name*=a; name*0=b\n", b"\nc"), "a c"),
        (multipart(b"Content-Type: image/png; name*0=b; name*00=a; name*1=c\n"), "bc"),
        (multipart(b"Content-Type: image/png; name*1=b; name*=utf-8''%61\n"), "ab"),
        (multipart(b"Content-Type: image/png; name=____; name*=utf-8''caf%C3%A9\n"), "cafe"),
        (multipart(b"Content-Type: image/png; name=plan; name*=utf-8''\n"), "plan"),
        (multipart(b"Content-Type: image/png; name=plan; name*1=an\n"), "plan"),
        (multipart(b"\nSubject: a\nX-Junk: no\n\nb", subtype=b"digest"), "a b"),
    ],
)  # fmt: skip
def test_structure(data, expected):
    assert found(data) == set(expected.split())


@pytest.mark.parametrize("encoding", [b"7bit", b"base64"])
def test_an_attached_message_gives_text_but_no_fields(encoding):
    body = base64.encodebytes(MESSAGE) if encoding == b"base64" else MESSAGE
    part = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: %s\n\n%s" % (encoding, body)
    assert extract(Document(multipart(part))).keywords == {*found(MESSAGE), "has:attachment"}


def test_all_alternatives_are_searched_and_one_is_shown():
    choice = multipart(b"\nplain", b"Content-Type: text/html\n\nrich", subtype=b"alternative")
    attached = b"Content-Type: message/rfc822; name=old.eml\n\nSubject: Old\n\nquoted"
    data = multipart(choice, attached, boundary=b"outer")
    assert found(data) == {"plain", "rich", "old", "eml", "quoted"}
    assert Document(data).text == "plain\n\nAttachment: old.eml\nSubject: Old\n\nquoted"


def test_folders():
    names = [".Work.Legal", "Inbox.mbox", "Entw\udcfcrfe"]
    expected = {"work.legal", "work", "legal", "inbox.mbox", "inbox", "entwurfe"}
    assert found(b"", "folder", folders=names) == expected
    assert found(b"", "folder", folders=["work/legal"]) == {"work", "legal"}
    assert found(b'{"folder": "work/legal"}', "folder", kind="record") == {"work", "legal"}


@pytest.mark.parametrize(
    ("body", "query", "is_found"),
    [
        ("\n東京\n都庁で会\r\n議です", '東京都 会議 "東京 都庁"', True),
        ("\n> 東京\n> > 都庁", "東京都", True),
        ("\n東京\n\n都庁", "京都", False),
        ("\n한\n국", "한국", False),
        ("\n東京\r\r都庁", "京都", False),
        ("\nｶﾞｽ\nｺﾝﾛ", "ガスコンロ", True),
        ("Content-Type: text/html\n\n東京\n大阪", '"東京 大阪"', True),
        ("Content-Type: text/html\n\n<p>東京</p><p>都庁</p>", "京都", False),
    ],
)
def test_a_word_that_is_wrapped_is_found(body, query, is_found):
    assert parse(query).matches(extract(Document(f"Subject: a\n{body}".encode()))) == is_found


@pytest.mark.parametrize(
    "label", ["", "two words", "a*", 'a"', "(a)", "---", "x" * 65, "\udc80a", 7]
)
def test_a_label_that_could_not_be_found_is_refused(label):
    with pytest.raises(InputError, match="label"):
        check_label(label)


# Limits


def nested(depth, wrap):
    data = b"\ncore"
    for level in range(depth):
        data = wrap(data, level)
    return data


@pytest.mark.parametrize(
    "wrap",
    [
        lambda data, level: multipart(data, boundary=b"b%d" % level),
        lambda data, level: b"Content-Type: message/rfc822\n\n" + data,
    ],
)
def test_depth_limit(wrap):
    assert found(nested(64, wrap)) == {"core"}
    for depth in (65, 2000):
        assert extract(Document(nested(depth, wrap))).unread == ["past the limit of depth"]


def test_keyword_limit():
    text = " ".join(map(str, range(100_000)))
    assert len(extract(Document(text)).keywords) == 100_000
    with pytest.raises(LimitExceeded, match="100,000 distinct keywords"):
        extract(Document(text + " more"))


def test_size_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 10)
    assert found(b"0123456789") == {"0123456789"}
    with pytest.raises(LimitExceeded, match="256 MiB"):
        extract(Document(b"0123456789a"))


HTML = b"Content-Type: text/html\n\n"
PARTS = b"Content-Type: multipart/mixed; boundary=B\n\n--B\n"


@pytest.mark.parametrize(
    ("kind", "start", "repeated"),
    [
        *(("mail", HTML, unit) for unit in (b"<a ", b"<!--", b'<a b="', b"<style>", b"</", b"&")),
        *(("mail", b"To: ", unit) for unit in (b"(", b"a", b"a@", b"g:", b"a@b,", b"a@[", b'"a')),
        *(
            ("mail", b"Subject: ", unit)
            for unit in (b"=?", b"=?a?q?", b"=?a?q?b?= ", b"\r", b"\n ")
        ),
        *(("mail", PARTS + b'Content-Type: a/b; name="', unit) for unit in (b";", b"\n ;", b"\\")),
        ("mail", b'To: "', b'\\"'),
        ("mail", PARTS, b"a"),
        ("mail", "\n大\n".encode(), b"> "),
        ("mail", PARTS, b"A: b\n"),
        ("mail", PARTS, b"\nsome text\n--B\n"),
        ("mail", b"Content-Transfer-Encoding: base64\n\n", b"YQ=="),
        ("mail", b"Content-Transfer-Encoding: quoted-printable\n\n=", b" "),
        ("text", b"a", "\u0301\u0316".encode()),
        ("text", b"a", "\uff9e\u0334".encode()),
        *(("text", b"", unit) for unit in (b"a", b'a="', b"a=,", b"a='", "大".encode())),
        *(("record", b'{"a":', unit) for unit in (b"1", b'"\\', b"[],")),
    ],
)
def test_no_input_takes_quadratic_time(kind, start, repeated):
    """Half a megabyte takes a fraction of a second; at quadratic cost, it would take minutes."""
    document = Document(start + repeated * (500_000 // len(repeated)), kind=kind)
    before = time.process_time()
    extract(document)
    assert time.process_time() - before < 10


FRAGMENTS = [
    *(
        b"Subject: ",
        b"From: ",
        b"To: ",
        b"Date: ",
        b"Message-ID: ",
        b"From ",
        b"\n",
        b"\n\n",
        b"\r",
    ),
    *(b"\nContent-Type: ", b"text/html", b"message/rfc822", b"multipart/digest; boundary=B", PARTS),
    *(b"\n--B\n", b"\n--B--\n", b"; charset=", b"; name*=", b"; name*0*=", b"; boundary*=", b"''"),
    *(b"utf-7", b"utf-16", b"iso-2022-jp-2", b"idna", b"+2AA-", b"\x1b$B", b"\x1b.J\x1bN", b"%ff"),
    *(b"\nContent-Transfer-Encoding: ", b"base64", b"quoted-printable", b"uuencode", b"begin 6 a"),
    *(b"=?", b"?b?", b"?q?", b"?=", b"=", b"<", b">", b"&#", b'"', b"@", b"(", b"1 May ", b"2001"),
    *(b'{"id":', b'{"from":', b'"\\ud800"', b"}", b"[", b"date=", b"\xff\xfe", b"\xed\xa0\x80"),
]


@settings(max_examples=600, deadline=None)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=30).map(b"".join),
    st.sampled_from(["mail", "record", "text"]),
)
def test_any_bytes_give_keywords_and_text_that_can_be_encoded(data, kind):
    document = Document(data, kind=kind)
    texts = [document.text, document.subject, document.sender, document.date]
    for text in filter(None, [*extract(document).keywords, *texts]):
        assert text.encode().decode() == text
    assert all(word and "\n" not in word for word in extract(document).keywords)


def test_no_keyword_holds_a_line_feed():
    """Sealing passes keywords on as lines."""
    mail = b'From: =?utf-8?q?=22a=0Ab=22=40c=0Ad?=\nTo: "e\n f"@[g\n h]\nMessage-ID: <i\n j>\n\nk'
    record = {"a\nb": "c\nd", "id": "e\nf", "label": "\n", "to": '"g\nh"@i', "from": "j@[k\nl]"}
    for document in (Document(mail, folders=["m\nn"]), Document.from_record(record)):
        keywords = extract(document).keywords
        assert len(keywords) > 8
        assert all(word and "\n" not in word for word in keywords)
