"""Microsoft's compound files: Word, Excel and PowerPoint before 2007, and Outlook's messages.

olefile gives their streams. No maintained library finds the text in those of Word and PowerPoint,
so that is done here, by the specifications MS-DOC and MS-PPT.
"""

import re
import struct
from collections.abc import Iterator
from typing import IO

from olefile import OleFileIO

from latticework._text.files.formats import FILE, MAIL, PASSWORD, TEXT, UNKNOWN, UNREAD
from latticework._text.files.sandbox import Piece
from latticework._text.utf8 import decode

_IS_ENCRYPTED, _HAS_SECOND_TABLE = 0x100, 0x200
_WORD_97 = 0xC1
_IS_NARROW = 1 << 30
_FIELD_CODE = re.compile("\x13[^\x13-\x15]*+[\x14\x15]|\x15")  # Such as HYPERLINK "...".
_CONTROLS = dict.fromkeys(range(32), "\n") | {0x09: " ", 0x1E: "-", 0x1F: "\u00ad"}

_MASTER_SLIDE, _WIDE_TEXT, _NARROW_TEXT = 0x03F8, 0x0FA0, 0x0FA8
_ENCRYPTED_SLIDES = b"\xdf\xc4\xd1\xf3"


def _stream(compound: OleFileIO, name: str) -> bytes:
    return bytes(compound.openstream(name).read())


def _text_piece(text: str) -> Piece:
    return Piece(TEXT, data=text.translate(_CONTROLS).encode(errors="replace"))


def _word_text(document: bytes, table: bytes) -> Iterator[str]:
    """Yield the stretches of text that a document's piece table lists."""
    (at,) = struct.unpack_from("<I", document, 0x1A2)
    while table[at] == 1:  # Formatting comes first.
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    positions = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    for index in range(count):
        (start,) = struct.unpack_from("<I", table, at + 9 + 4 * count + 8 * index + 2)
        length = positions[index + 1] - positions[index]
        if start & _IS_NARROW:
            start = (start - _IS_NARROW) // 2
            yield document[start : start + length].decode("cp1252", "replace")
        else:
            yield document[start : start + 2 * length].decode("utf-16-le", "replace")


def _word(compound: OleFileIO) -> Piece:
    document = _stream(compound, "WordDocument")
    version, flags, start, end = struct.unpack_from("<2xH6xH12xII", document)
    if flags & _IS_ENCRYPTED:
        return Piece(UNREAD, PASSWORD)
    if version < _WORD_97:
        text = decode(document[start:end])
    else:
        table = _stream(compound, "1Table" if flags & _HAS_SECOND_TABLE else "0Table")
        text = "".join(_word_text(document, table))
    return _text_piece(_FIELD_CODE.sub("", text))


def _slides(compound: OleFileIO) -> Piece:
    if compound.exists("Current User") and _ENCRYPTED_SLIDES in _stream(compound, "Current User"):
        return Piece(UNREAD, PASSWORD)
    records, at, texts = _stream(compound, "PowerPoint Document"), 0, []
    while at + 8 <= len(records):
        version, kind, size = struct.unpack_from("<HHI", records, at)
        at += 8
        if kind in (_WIDE_TEXT, _NARROW_TEXT):
            codec = "utf-16-le" if kind == _WIDE_TEXT else "latin-1"
            texts.append(records[at : at + size].decode(codec, "replace"))
        if version & 0xF != 0xF or kind == _MASTER_SLIDE:  # Any other container is entered.
            at += size
    return _text_piece("\n".join(texts))


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield the text of a document, or an Outlook message as MIME."""
    compound = OleFileIO(file)
    if compound.exists("__properties_version1.0"):
        from latticework._text.files.outlook import mapi, msg

        yield Piece(MAIL, data=mapi.as_mime(msg.item_in(compound)))
    elif compound.exists("EncryptedPackage"):
        yield Piece(UNREAD, PASSWORD)
    elif compound.exists("WordDocument"):
        yield _word(compound)
    elif compound.exists("PowerPoint Document"):
        yield _slides(compound)
    elif compound.exists("Workbook") or compound.exists("Book"):
        from latticework._text.files import workbooks

        yield from workbooks.read(file)
    elif name := next(filter(compound.exists, ("CONTENTS", "Package")), None):
        yield Piece(FILE, data=_stream(compound, name))  # An object that was pasted in a document.
    else:
        yield Piece(UNREAD, UNKNOWN)
