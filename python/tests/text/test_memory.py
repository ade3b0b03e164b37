"""Parsing takes a small multiple of a message's size, and one that fails costs no other."""

import base64
import bz2
import io
import os
import sys
import tracemalloc
import zipfile

import pytest

import latticework as lw
from latticework._seal import pipeline
from latticework._seal.bundle import Bundle
from latticework._sealed.keys import PublicKey
from latticework._sources import containers
from latticework._text import limits, utf8
from latticework._text.content import extract
from support import message

HEAD = b"From: desk@example.com\nSubject: large\n"
HTML = b"Content-Type: text/html\n"
EMOJI = "😀".encode()


def multipart(head, body):
    return HEAD + b"Content-Type: multipart/mixed; boundary=b\n\n--b\n%s\n%s\n--b--\n" % (
        head,
        body,
    )


# What comes first, what is repeated, and what makes the file of both.
SHAPES = {
    "paragraphs": (b"<p>ab", lambda x: HEAD + HTML + b"\n" + x),
    "a table": (b"<tr><td>12</td><td>Gas</td></tr>\n", lambda x: multipart(HTML, x)),
    "short lines": (b"ab\n", lambda x: multipart(b"", x)),
    "base64": (
        b"gas ",
        lambda x: multipart(b"Content-Transfer-Encoding: base64\n", base64.encodebytes(x)),
    ),
    "an emoji": (b"gas &amp; oil\n", lambda x: HEAD + HTML + b"\n" + EMOJI + x),
    "colours": (b"ab \x1b[1m", lambda x: HEAD + b"\n" + x),
    "numbers": (b"1234,", lambda x: b'{"a": [%s1]}\n' % x),
    "objects": (b'{"b": "cdefgh"},', lambda x: b'[{"a": [%s1]}]' % x),
    "escapes": (rb"gas\n", lambda x: b'{"a": "%s%s"}\n' % (EMOJI, x)),
    "pairs": (b"level=error ", lambda x: x),
    "a long cell": (b"gas oil\n", lambda x: b'id,text\n1,a\n2,"%s"\n' % x),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_parsing_takes_at_most_seven_times_the_size(shape, monkeypatch):
    """Pieces are made small, so that their fixed cost does not hide a slope in a short test."""
    monkeypatch.setattr(utf8, "PIECE_BYTES", 4096)
    unit, whole = SHAPES[shape]

    def peak(size):
        file = io.BytesIO(data := whole(unit * (size // len(unit))))
        tracemalloc.start()
        try:
            for document in lw.read(file, on_skip=pytest.fail):
                assert extract(document, keeps_text=False).keywords
            return tracemalloc.get_traced_memory()[1], len(data)
        finally:
            tracemalloc.stop()

    peak(100)
    (small_peak, small), (large_peak, large) = peak(140_000), peak(280_000)
    assert large_peak - small_peak <= 7 * (large - small)


def test_pieces_change_no_keyword_and_no_phrase(monkeypatch):
    text = "gas &amp; <b>oil</b>\x1b[1;2m 大阪\n> 京都、café\r\nlast line " * 4000
    documents = [lw.Document(multipart(head, text.encode())) for head in (b"", HTML)]

    def reading():
        contents = list(map(extract, documents))
        return [
            (x.keywords, b" line gas " in x.spaced(""), b" oil gas " in x.spaced(""))
            for x in contents
        ]

    expected = reading()
    assert "阪京" in expected[0][0]
    monkeypatch.setattr(utf8, "PIECE_BYTES", 7)
    assert reading() == expected
    assert documents[0].text == text.replace("\r", "").strip()


def skipped_of(data):
    skipped = {}
    return list(lw.read(io.BytesIO(data), on_skip=skipped.__setitem__)), skipped


def test_a_row_of_too_many_cells_is_refused_before_it_is_split():
    found, skipped = skipped_of(b"id,text\n1,a\n" + b"1," * 2_000_000 + b"\n2,b\n")
    assert (len(found), skipped) == (2, {"-#2": "the row has more than the limit of 100,000 cells"})


def test_endless_headers_are_refused():
    with pytest.raises(lw.LimitExceeded, match="4 MiB"):
        extract(lw.Document(b"To: " + b"a" * limits.MAX_HEADER_BYTES * 2))
    in_a_part = extract(lw.Document(multipart(b"X: y\n" * 1_000_000, b"a")))
    assert (in_a_part.unread, "large" in in_a_part.keywords) == (["past the limit of size"], True)


@pytest.mark.parametrize("start", [b"", b"id,text\n1,a\n", b'id,text\n1,a\n2,"'])
def test_a_small_file_of_endless_blank_lines_is_refused(start):
    data = bz2.compress(start) + bz2.compress(b"\n" * 4_000_000) * 100
    assert list(skipped_of(data)[1].values()) == ["unpacks to over 100 lines for each of its bytes"]


def test_a_zip_member_is_not_unpacked_all_at_once(monkeypatch):
    monkeypatch.setattr(containers, "_FREE_BYTES", 1 << 20)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_BZIP2, compresslevel=1) as archive:
        archive.writestr("a", b"x" * 60_000_000)
    tracemalloc.start()
    try:
        assert "1,000 times" in skipped_of(file.getvalue())[1]["-"]
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


def test_a_zstd_member_of_a_zip_is_read_or_named():
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", getattr(zipfile, "ZIP_ZSTANDARD", 0)
    ) as archive:
        archive.writestr("a.eml", message("Gas."))
    data = bytearray(file.getvalue())
    assert skipped_of(data)[0][0].data == message("Gas.")
    data[8] = data[data.rindex(b"PK\1\2") + 10] = 93  # The method's number.
    data[36] ^= sys.version_info >= (3, 14)
    found, skipped = skipped_of(data)
    assert (found, list(skipped)) == ([], ["-/a.eml"])


class Fragile(PublicKey):
    def _seal_body(self, document):
        if document.data == b"kill":
            os._exit(1)
        if document.data == b"starve":
            raise MemoryError
        return super()._seal_body(document)


def test_a_message_that_fails_is_named_and_the_others_are_sealed(tmp_path, key, monkeypatch, index):
    texts = ["one", "kill", "starve", *["filler"] * 300, " ".join(map(str, range(11_000))), "last"]
    sealed = Bundle.sealed

    def sealed_if_small(bundle, *others):
        if bundle.index.size_bytes() > 10_000 * 3360:
            raise MemoryError
        return sealed(bundle, *others)

    monkeypatch.setattr(Bundle, "sealed", sealed_if_small)
    monkeypatch.setenv("LATTICEWORK_MEMORY_MB", "300")
    archive, skipped = lw.Archive.create(tmp_path, key.public), {}
    documents = [lw.Document(text, source=text[:6]) for text in texts]
    public = Fragile.from_bytes(key.public.to_bytes())
    ids = archive.add(
        lw.seal(documents, public, index=index, workers=2, on_skip=skipped.__setitem__)
    )
    assert ids == [1, 0, 0, *range(2, 302), 0, 302]
    assert "was killed" in skipped.pop("kill")
    assert skipped == dict.fromkeys(["starve", "0 1 2 "], pipeline._NO_MEMORY)
