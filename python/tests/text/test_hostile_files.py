"""Files that are made to exhaust a parser are passed over, and their message is still found."""

import gzip
import io
import os
import resource
import struct
import sys
import zipfile
import zlib

import pytest

import latticework as lw
from attached_files import HEAD, carrier, lines_in_pdf, part, pdf, pdf_stream, zipped
from latticework._text.files import formats, sandbox
from latticework._text.files.sandbox import Allowance, Failure, Piece
from support import run, write_tree


def zip_bomb(name="zeros.txt", others=()):
    """Return a zip whose member is 2 GiB of spaces, which are packed only once."""
    packer, chunk = zlib.compressobj(wbits=-15), b" " * (1 << 20)
    packed = (packer.compress(chunk) + packer.flush(zlib.Z_FULL_FLUSH)) * 2047 + packer.flush()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for other in others:
            archive.writestr(other, "")
        archive.writestr(name, packed)
    data = bytearray(file.getvalue())
    at = data.rindex(b"PK\x01\x02")
    struct.pack_into("<H4xIII", data, at + 10, zipfile.ZIP_DEFLATED, 0, len(packed), 2047 << 20)
    return bytes(data)


def endless_pdf():
    """Return a PDF in which each of twelve forms draws the next a hundred times."""
    head = b"/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X %d 0 R>>>>"
    forms = [pdf_stream(b"/X Do " * 100, head % (6 + n)) for n in range(12)]
    last = pdf_stream(b"0 0 m 1 1 l S", b"/Subtype/Form/BBox[0 0 9 9]")
    return pdf(b"/X Do", *forms, last, objects=b"/X 5 0 R")


def nested(wrap, data=b"core"):
    for level in range(1000):
        data = wrap(data, level)
    return data


def in_multipart(data, n):
    return b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n%s\n--b%dx--" % (n, n, data, n)


def laughs():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    text = f'<!DOCTYPE d [<!ENTITY e0 "ha">{entities}]><d><t>&e12;</t></d>'
    return zipped({"[Content_Types].xml": "", "word/document.xml": text})


HOSTILE = {
    "zip": lambda: part(zip_bomb()),
    "docx": lambda: part(zip_bomb("word/document.xml", ["[Content_Types].xml"])),
    "gzip": lambda: part(gzip.compress(bytes(1 << 24), 1) * 128),
    "entities": lambda: part(laughs()),
    "pdf": lambda: part(endless_pdf()),
    "zips": lambda: part(nested(lambda data, _: zipped({"a.zip": data}))),
    "multiparts": lambda: nested(in_multipart),
    "messages": lambda: nested(lambda data, _: b"Content-Type: message/rfc822\n\n" + data),
}


def test_each_is_passed_over_under_a_cap_of_1_gb(tmp_path, key):
    sound = part(pdf(lines_in_pdf(b"turbine")))
    mail = {f"{x}.eml": carrier(make(), sound) for x, make in HOSTILE.items()}
    key.public.save(tmp_path / "k.pub")
    said, _ = run(
        *("seal", write_tree(tmp_path / "mail", mail), "--to", tmp_path / "k.pub"),
        *("--into", tmp_path / "a.lw"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert f"not searchable: {len(HOSTILE)} attachments" in said
    archive = lw.Archive.open(tmp_path / "a.lw")
    found = archive.find("enclosure turbine has:unread -core -ha", key)
    assert [one.data for one in found] == [mail[name] for name in sorted(mail)]


def test_a_message_of_many_bombs_has_one_allowance(monkeypatch):
    started, popen = [], sandbox._process
    monkeypatch.setattr(formats, "allowance_for", lambda _: Allowance(0.3, 1 << 20))
    monkeypatch.setattr(sandbox, "_process", lambda x: started.append(x) or popen(x))
    found = lw.PlainText(lw.Document(carrier(*[part(endless_pdf())] * 50)))
    assert (len(found.unread), len(started)) == (50, 1)
    assert found.matches("enclosure")


def test_many_empty_files_are_cut_off():
    found = lw.PlainText(lw.Document(HEAD + part(zipped({f"f{n}": "" for n in range(10_050)}))))
    assert found.unread == ("past the limit of size",)
    assert found.matches("filename:f9999 -filename:f10040")


# Parsers, which the sandbox's process imports.


def spin(file, _):
    yield Piece("text", data=b"first")
    while True:
        pass


def grow(file, _):
    yield Piece("text", data=b"first")
    yield Piece("text", data=bytearray(4 << 30))


def crash(file, _):
    yield Piece("text", data=b"first")
    os.kill(os.getpid(), 11)


def flood(file, _):
    yield Piece("text", data=b"first")
    while True:
        yield Piece("text", data=bytes(1 << 16))


def pry(file, _):
    print("noise", file=sys.stdout, flush=True)
    yield Piece("text", os.environ.get("LATTICEWORK_PASSPHRASE", ""), file.read())


def parsed(parser):
    limits = Allowance(1, 1 << 20), 0.3, 2 << 30
    return sandbox.parsed(f"{__name__}.{parser.__name__}", b"file", *limits)


@pytest.mark.parametrize(
    ("parser", "reason"),
    [(spin, "limit of time"), (grow, "limit of size"), (crash, "damaged"), (flood, "of size")],
)
def test_a_parser_is_stopped_and_the_next_file_is_read(parser, reason, monkeypatch):
    monkeypatch.setenv("LATTICEWORK_PASSPHRASE", "secret")
    sandbox._end_idle()
    pieces = parsed(parser)
    assert next(pieces).data == b"first"
    with pytest.raises(Failure, match=reason):
        list(pieces)
    assert list(parsed(pry)) == [Piece("text", "", b"file")]


def test_a_parser_that_cannot_start_is_an_error_and_no_verdict_on_the_file():
    with pytest.raises(lw.Error, match="did not start"):
        list(sandbox.parsed("no_such.parser", b"", Allowance(1, 1), 1, 1 << 30))
