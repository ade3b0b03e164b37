"""An Outlook item as MIME. MSG files, PST files and winmail.dat all hold such items.

An item is a set of MAPI properties, each under a number that the specification MS-OXPROPS gives.
"""

import json
import mimetypes
import re
from base64 import encodebytes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import encode_rfc2231, format_datetime, quote
from hashlib import blake2b
from typing import NamedTuple

from compressed_rtf import decompress

from latticework._text.files import rich_text
from latticework._text.utf8 import decode

NARROW, WIDE, BINARY = 0x1E, 0x1F, 0x102  # Types of property: two kinds of text, and bytes.

SUBJECT, BODY, RTF, HTML = 0x0037, 0x1000, 0x1009, 0x1013
FILE_DATA, FILE_NAME, FILE_METHOD, CONTENT_ID = 0x3701, 0x3707, 0x3705, 0x3712
IS_A_MESSAGE = 5  # As a FILE_METHOD.
_CLASS, _TRANSPORT_HEADERS, _NAME, _FILE_TYPE, _ROLE = 0x001A, 0x007D, 0x3001, 0x370E, 0x0C15
_OWN_CODE_PAGE, _MAIL_CODE_PAGE = 0x3FFD, 0x3FDE
_SENDER_NAMES, _SENDER_ADDRESSES = (0x0042, 0x0C1A), (0x5D02, 0x0065, 0x5D01, 0x0C1F)
_TIMES = 0x0039, 0x0E06, 0x3007  # When it was sent, delivered and made.
_ROLES = {"To": (1, 0x0E04), "Cc": (2, 0x0E03), "Bcc": (3, 0x0E02)}  # And the list of their names.
_IDS = {"Message-ID": 0x1035, "In-Reply-To": 0x1042, "References": 0x1039}
_MAIL_CLASSES = b"ipm.note", b"report.", b"ipm.post"
_DETAILS = range(0x3A00, 0x3B00), range(0x8000, 0xFFFF)  # Such as a contact's or a meeting's.
_CHARSETS = {20866: "koi8-r", 50220: "iso-2022-jp", 51932: "euc-jp", 54936: "gb18030", 936: "gbk"}
_CHARSETS |= {28590 + part: f"iso-8859-{part}" for part in range(1, 16)}

_HEADER = re.compile(r"^([!-9;-~]++):.*+(?:\n[ \t].*+)*+", re.MULTILINE)
_OF_THE_OLD_BODY = re.compile(r"content-|mime-version|x-ms-tnef", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"(?!multipart/)[\w.+-]++/[\w.+-]++", re.ASCII)

Properties = dict[int, tuple[int, bytes]]  # Each one's type and bytes.


class Item(NamedTuple):
    """A message, a contact or a meeting. An attachment has its properties, and may be an item."""

    properties: Properties
    recipients: Sequence[Properties] = ()
    attachments: Sequence[tuple[Properties, "Item | None"]] = ()


def _raw(properties: Properties, tag: int) -> bytes:
    return properties.get(tag, (0, b""))[1]


def number(properties: Properties, tag: int) -> int:
    """Return a property that is an integer, or 0."""
    return int.from_bytes(_raw(properties, tag)[:4], "little")


def _charset(properties: Properties, *tags: int) -> str:
    page = next(filter(None, (number(properties, tag) for tag in tags)), 0)
    return _CHARSETS.get(page, f"cp{page}")


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\0-\x1f]", " ", text).split())


def _part(media_type: str, data: bytes, *headers: str) -> bytes:
    lines = f"Content-Type: {media_type}", *headers, "Content-Transfer-Encoding: base64", "", ""
    return "\n".join(lines).encode() + encodebytes(data)


def _multipart(subtype: str, parts: list[bytes]) -> bytes:
    if len(parts) == 1 and subtype == "alternative":
        return parts[0]
    boundary = b"=_" + blake2b(b"".join(parts), digest_size=16).hexdigest().encode()
    head = b'Content-Type: multipart/%s; boundary="%s"\n\n' % (subtype.encode(), boundary)
    return b"".join([head, *(b"--%s\n%s\n" % (boundary, x) for x in parts), b"--%s--\n" % boundary])


def _detail_tags(properties: Properties) -> list[int]:
    """Return the texts that a contact, a task or a meeting has besides its subject and notes."""
    name = _raw(properties, _CLASS).replace(b"\0", b"").lower()
    if not name or name.startswith(_MAIL_CLASSES):
        return []
    texts = (tag for tag, (kind, _) in sorted(properties.items()) if kind in (NARROW, WIDE))
    return [tag for tag in texts if any(tag in some for some in _DETAILS)]


class _Writer:
    def __init__(self, item: Item) -> None:
        self._item, self._own = item, item.properties
        self._charset = _charset(self._own, _OWN_CODE_PAGE, _MAIL_CODE_PAGE)

    def _texts(self, properties: Properties, *tags: int) -> Iterator[str]:
        for kind, data in filter(None, map(properties.get, tags)):
            text = data.decode("utf-16-le", "replace") if kind == WIDE else None
            if text := (decode(data, self._charset) if text is None else text).rstrip("\0"):
                yield text

    def _text(self, properties: Properties, *tags: int) -> str:
        return next(self._texts(properties, *tags), "")

    def _person(self, properties: Properties, names: Sequence[int], at: Sequence[int]) -> str:
        """Return a name and an address. Inside a company, Exchange may have kept no address."""
        name = _one_line(self._text(properties, *names))
        address = next((_one_line(x) for x in self._texts(properties, *at) if "@" in x), "")
        if name.strip("'") in ("", address):
            return address
        return f'"{quote(name)}" <{address}>' if address else f'"{quote(name)}"'

    def _people(self, role: int, listed: int) -> str:
        some = (one for one in self._item.recipients if number(one, _ROLE) & 0xF == role)
        people = [self._person(one, [_NAME], [0x39FE, 0x3003]) for one in some]
        return ",\n ".join(filter(None, people)) or _one_line(self._text(self._own, listed))

    def _date(self) -> str:
        for ticks in filter(None, (int.from_bytes(_raw(self._own, x), "little") for x in _TIMES)):
            with suppress(OverflowError):
                moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)
                return format_datetime(moment)
        return ""

    def head(self) -> bytes:
        """Return the headers that it arrived with, and those that its properties add."""
        arrived = self._text(self._own, _TRANSPORT_HEADERS).replace("\r\n", "\n").replace("\r", "")
        found = _HEADER.finditer(arrived.lstrip().partition("\n\n")[0])
        kept = [header for header in found if not _OF_THE_OLD_BODY.match(header[1])]
        subject = self._text(self._own, SUBJECT)
        own = {
            "From": self._person(self._own, _SENDER_NAMES, _SENDER_ADDRESSES),
            **{name: self._people(*role) for name, role in _ROLES.items()},
            "Subject": _one_line(subject[2:] if subject.startswith("\x01") else subject),
            "Date": self._date(),
            **{name: _one_line(self._text(self._own, tag)) for name, tag in _IDS.items()},
            "MIME-Version": "1.0",
        }
        names = {header[1].lower() for header in kept}
        added = [
            f"{name}: {text}" for name, text in own.items() if text and name.lower() not in names
        ]
        return "".join(f"{line}\n" for line in [*(x[0] for x in kept), *added]).encode()

    def _body(self) -> bytes:
        text, others = self._text(self._own, BODY), []
        kind, html = self._own.get(HTML, (0, b""))
        if html:
            label = "utf-16le" if kind == WIDE else _charset(self._own, _MAIL_CODE_PAGE)
            others.append(
                _part("text/html; charset=utf-8", decode(html, label).rstrip("\0").encode())
            )
        elif not text.strip() and (packed := _raw(self._own, RTF)):
            try:
                rtf = decompress(packed)
                text = rich_text.text_of(rtf)
            except Exception:  # It is kept as it is, and counts as a file that is not read.
                rtf = packed
            others.append(_part("application/rtf", rtf))
        details = dict.fromkeys(self._texts(self._own, *_detail_tags(self._own)))
        text = "".join(f"{detail}\n" for detail in details) + text
        plain = [_part("text/plain; charset=utf-8", text.encode())] if text or not others else []
        return _multipart("alternative", plain + others)

    def _attachment(self, properties: Properties, item: Item | None) -> bytes:
        name = _one_line(self._text(properties, FILE_NAME, 0x3704, _NAME))
        data, declared = _raw(properties, FILE_DATA), self._text(properties, _FILE_TYPE).lower()
        if declared.startswith("multipart/") and data[:13].lower() == b"content-type:":
            return data  # Outlook keeps a signed message whole, as its only attachment.
        if item is not None:
            data, declared, name = as_mime(item), "message/rfc822", f"{name or 'message'}.eml"
        elif not _MEDIA_TYPE.fullmatch(declared):
            declared = mimetypes.MimeTypes().guess_type(name)[0] or "application/octet-stream"
        content_id = _one_line(self._text(properties, CONTENT_ID)).strip("<>")
        is_inline = content_id and content_id.encode() in _raw(self._own, HTML)
        named = f"; filename*={encode_rfc2231(name, 'utf-8')}" if name else ""
        headers = [f"Content-Disposition: {'inline' if is_inline else 'attachment'}{named}"]
        headers += [f"Content-ID: <{content_id}>"] * bool(content_id)
        if item is not None:  # Mail programs do not open a message that is in base64.
            return "\n".join([f"Content-Type: {declared}", *headers, "", ""]).encode() + data
        return _part(declared, data, *headers)

    def body(self) -> bytes:
        """Return its text and its attachments, with the headers that describe them."""
        attachments = [self._attachment(*one) for one in self._item.attachments]
        return _multipart("mixed", [self._body(), *attachments]) if attachments else self._body()


def as_mime(item: Item) -> bytes:
    """Return an item as an Internet message, with its headers in UTF-8."""
    writer = _Writer(item)
    return writer.head() + writer.body()


def identity_of(item: Item) -> str:
    """Return a hash of what never changes in an item, whatever becomes of `as_mime`.

    Digests are made from it, so it is part of the stored format.
    """

    def hashes(properties: Properties, *tags: int) -> list[str]:
        return [blake2b(_raw(properties, tag), digest_size=32).hexdigest() for tag in tags]

    own = SUBJECT, BODY, RTF, HTML, _TRANSPORT_HEADERS, *_SENDER_NAMES, *_TIMES[:2], *_IDS.values()
    parts = [
        hashes(item.properties, *own, *_detail_tags(item.properties)),
        [hashes(one, _NAME, 0x3003) for one in item.recipients],
        [identity_of(y) if y else hashes(x, FILE_NAME, FILE_DATA) for x, y in item.attachments],
    ]
    return blake2b(json.dumps(parts).encode(), digest_size=32).hexdigest()
