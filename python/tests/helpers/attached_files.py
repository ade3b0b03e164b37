"""Makes small files to attach, and the messages that carry them."""

import io
import tarfile
import zipfile
import zlib
from base64 import encodebytes
from functools import cache
from pathlib import Path

import latticework as lw

HEAD = b"From: desk@example.com\nTo: team@example.com\nSubject: Carrier\nMIME-Version: 1.0\n"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


def part(data, name="file.bin", media_type="application/octet-stream"):
    named = f'Content-Disposition: attachment; filename="{name}"\n' if name else ""
    head = f"Content-Type: {media_type}\n{named}Content-Transfer-Encoding: base64\n\n"
    return head.encode() + encodebytes(data)


def carrier(*parts, body=b"See the enclosure."):
    """Return a message with a text and these parts."""
    inside = b"".join(b"--outer\n%s\n" % one for one in [b"\n" + body, *parts])
    return HEAD + b'Content-Type: multipart/mixed; boundary="outer"\n\n' + inside + b"--outer--\n"


def attached(data, name="file.bin", media_type="application/octet-stream"):
    """Return what a message with this file can be found by. Its name and type say nothing."""
    return lw.PlainText(lw.Document(carrier(part(data, name, media_type))))


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def pdf_stream(data, more=b""):
    packed = zlib.compress(data)
    return b"<<%s/Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (more, len(packed), packed)


def pdf(content, *others, page=b"", catalogue=b"", objects=b"", trailer=b""):
    """Return a PDF of one page, with the font F. `others` become its objects from 5 on."""
    font = b"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>"
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R%s>>" % catalogue,
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R%s" % page
        + b"/Resources<<%s/XObject<<%s>>>>>>" % (font, objects),
        pdf_stream(content),
        *others,
    ]
    data, table = b"%PDF-1.7\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(bodies) + 1)
    for number, body in enumerate(bodies, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    end = b"trailer\n<</Size %d/Root 1 0 R%s>>\nstartxref\n%d\n%%%%EOF\n"
    return data + table + end % (len(bodies) + 1, trailer, len(data))


def lines_in_pdf(*lines):
    return b"BT /F 12 Tf 14 TL 50 700 Td %s ET" % b" ".join(b"(%s) Tj T*" % x for x in lines)


@cache
def office_file(name):
    """Return a file that LibreOffice 7.4 has saved from one of the sources beside it.

    `office-files.tar.xz` holds `letter.fodt`, `ledger.fods` and `slides.fodp`, and what
    `soffice --convert-to` makes of each.
    """
    with tarfile.open(Path(__file__).with_name("office-files.tar.xz")) as archive:
        return archive.extractfile(name).read()
