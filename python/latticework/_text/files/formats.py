"""The formats of attached files, how each is told, and what reading them may cost."""

import re
from typing import NamedTuple

from latticework._text.files import sandbox
from latticework._text.files.sandbox import Allowance, Failure, Piece
from latticework._text.limits import MAX_MESSAGE_BYTES
from latticework._text.utf8 import wide_codec

# The kinds of piece. TEXT is in UTF-8, and MAIL is in MIME. The name of UNREAD is the reason.
TEXT, FILE, MAIL, UNREAD = "text", "file", "mail", "unread"

PASSWORD, ENCRYPTED = "protected by a password", "encrypted"
SCAN, UNKNOWN = "a scan or a picture", "of a format that is not read"
TOO_DEEP, TOO_MANY_WORDS = "past the limit of depth", "past the limit of keywords"

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
MOST_FILES = 10_000

_MIB = 1 << 20
_CONTROL = re.compile(rb"[\0-\x06\x0e-\x19\x1c-\x1f]")
_PKCS_7 = (
    rb"\x30.{1,5}\x06(?:\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07[\x02\x03]|\x0b\x2a\x86\x48\x86\xf7)"
)
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM....\0\0\0\0|RIFF....WEBP|....ftyp(?:hei|avif)",
    re.DOTALL,
)
_ARMOURED = re.compile(rb"\s*+-----BEGIN PGP MESSAGE-----")


class Format(NamedTuple):
    """A format that needs a parser.

    Attributes:
        start: The pattern of how its files begin.
        parser: The module and the function in this folder that read it.
        is_wrapper: Whether it holds the message itself, and so is no attachment.
        is_shown: Whether a mail program shows its text as the message's own.
    """

    start: bytes
    parser: str
    is_wrapper: bool = False
    is_shown: bool = False


_FORMATS = (
    Format(rb"PK\x03\x04|PK\x05\x06", "bundles.read_zip"),
    Format(rb"(?:\xef\xbb\xbf)?[\s\0]{0,1024}+%PDF-", "pdf.read"),
    Format(OLE, "compound.read"),
    Format(rb"\x78\x9f\x3e\x22", "outlook.tnef.read", is_wrapper=True),
    Format(_PKCS_7, "signed.read", is_wrapper=True),
    Format(rb"\s{0,64}+\{\\rtf", "rich_text.read", is_shown=True),
    Format(rb"(?:\xef\xbb\xbf)?\s{0,64}+(?i:BEGIN:VCALENDAR)", "calendars.read", is_shown=True),
    Format(rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\0", "bundles.read_compressed"),
    Format(rb".{257}ustar[\0 ][\0 0]", "bundles.read_tar"),
)
_ANY = re.compile(b"|".join(b"(%s)" % one.start for one in _FORMATS), re.DOTALL)


def format_of(data: bytes) -> Format | None:
    """Return the format of a file that needs a parser, whatever its name or its declared type."""
    found = _ANY.match(data)
    return _FORMATS[found.lastindex - 1] if found and found.lastindex else None


def is_armoured(data: bytes) -> bool:
    """Tell whether text is a message that PGP has encrypted."""
    return _ARMOURED.match(data) is not None


def why_not_text(data: bytes) -> str | None:
    """Return the reason why a file that needs no parser cannot be read, or None if it is text."""
    if _PICTURE.match(data):
        return SCAN
    if is_armoured(data):
        return ENCRYPTED
    start = data[:8192]
    is_binary = len(_CONTROL.findall(start)) * 200 > len(start) and not wide_codec(start)
    return UNKNOWN if is_binary or data.startswith(b"%!PS") else None


def allowance_for(message_bytes: int) -> Allowance:
    """Return what all the files of a message of this size may cost together."""
    size_bytes = min(MAX_MESSAGE_BYTES, 64 * _MIB + 10 * message_bytes)
    return Allowance(10 + 4 * message_bytes / _MIB, size_bytes)


def memory_for(file_bytes: int) -> int:
    """Return the memory that the parser of a file of this size may take."""
    return min(2048 * _MIB, 384 * _MIB + 16 * file_bytes)


def read(parser: str, data: bytes, allowance: Allowance) -> list[Piece]:
    """Return what a parser finds in a file. If it fails, that ends with a piece of UNREAD."""
    pieces: list[Piece] = []
    limits = 4 + 4 * len(data) / _MIB, memory_for(len(data))
    try:
        pieces.extend(sandbox.parsed(f"{__package__}.{parser}", data, allowance, *limits))
    except Failure as failure:
        pieces.append(Piece(UNREAD, str(failure)))
    return pieces
