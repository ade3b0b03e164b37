"""The head of a message: where it ends, the headers that are read, and their encoded words.

The body is never touched here, so the cost does not depend on the message's size.
"""

import binascii
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from latticework._text.utf8 import decode, utf8_of

_WANTED = (
    b"subject|from|to|cc|bcc|date|message-id"
    b"|content-type|content-transfer-encoding|content-disposition"
)
_NAME = rb"[!-9;-~]++[ \t]*+:"
_REST = rb"[^\n]*+(?:\n[ \t][^\n]*+)*+"  # The rest of a header, with continuation lines.

_PREFIX = re.compile(rb"(?:[\r\n]*+>?From (?![ \t]*:)[^\r\n]*+)?[\r\n]*+(?=%s)" % _NAME)
BLANK_LINE = re.compile(rb"\n(?:\r{0,2}\n|\r)|\r\r(?!\n)")
_WELL_FORMED = re.compile(rb"(?:\n%s%s)*+" % (_NAME, _REST))
_HEADER = re.compile(rb"\n(%s)[ \t]*+:(%s)" % (_WANTED, _REST), re.IGNORECASE)
_ANY_HEADER = re.compile(rb"\n([!-9;-~]++)[ \t]*+:(%s)" % _REST)
_STRAY_LINE = re.compile(rb"\n(?!%s|[ \t])%s" % (_NAME, _REST))
_CHARSET = re.compile(rb"""charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.IGNORECASE)
_ENCODED_WORD = re.compile(r"=\?([^?\s]*+)\?([bBqQ])\?([ ->@-~\t]*+)\?=", re.ASCII)
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))
_PADDED_STRETCH = re.compile(rb"[^=]+")


class Head(NamedTuple):
    """The headers that matter to a reader, under their lower-case names."""

    headers: dict[str, bytearray]  # For each name its values, unfolded, one to a line.
    stray: bytes  # Lines in the head that are not headers. They are searched as text.
    body_start: int
    block: bytes = b""  # All of it, with a line feed before each line.

    def others(self, *names: str) -> Iterator[tuple[str, str]]:
        """Yield in order the name and the undecoded text of each header that has one of `names`.

        Unlike `texts`, this finds any header, and reads the head again.
        """
        for name, value in map(re.Match.groups, _named(names).finditer(self.block)):
            yield name.decode().lower(), decode(value.replace(b"\n", b"").strip())

    def listed(self) -> list[tuple[str, str]]:
        """Return every header's name as it is written, and its decoded text."""
        found = map(re.Match.groups, _ANY_HEADER.finditer(self.block))
        return [(x.decode(), decode_words(decode(y.replace(b"\n", b"").strip()))) for x, y in found]

    def decoded(self, name: str) -> str | None:
        """Return the first header called `name` as a reader sees it, or None."""
        texts = self.texts(name) if name in self.headers else (x for _, x in self.others(name))
        text = next(texts, None)
        return text and decode_words(text).replace("\t", " ")

    def before_delivery(self, name: str) -> str:
        """Return a header that the reader's own mail program has added, or an empty string.

        That stands above the headers of delivery. One below them may be the sender's invention.
        """
        found, text = next(self.others(name, "received", "return-path"), ("", ""))
        return text if found == name else ""

    def first(self, name: str) -> bytes:
        """Return the first header called `name`, or empty bytes."""
        values = self.headers.get(name, b"\n")
        return bytes(values[: values.index(b"\n")])

    def texts(self, name: str) -> Iterator[str]:
        """Yield each header called `name` as text, with its encoded words still encoded."""
        if (joined := self.headers.get(name)) is None:
            return iter(())
        values = (line[:-1] for line in io.BytesIO(joined))
        if joined.isascii():
            return map(decode, values)
        # Raw eight-bit headers are most likely in the charset of the body.
        label = charset_label(self.first("content-type"))
        return (decode(value, "" if label.lower().startswith("utf") else label) for value in values)


@lru_cache(64)
def _named(names: tuple[str, ...]) -> re.Pattern[bytes]:
    choices = "|".join(map(re.escape, names)).encode()
    return re.compile(rb"\n(%s)[ \t]*+:(%s)" % (choices, _REST), re.IGNORECASE)


def charset_label(text: bytes) -> str:
    """Return the value of the first `charset=` in `text`, or an empty string."""
    match = _CHARSET.search(text)
    return match[1].decode() if match else ""


def unix_lines(data: bytes) -> bytes:
    """Turn every kind of line end into LF."""
    if b"\r" not in data:
        return data
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def read_head(data: bytes) -> Head:
    """Return the head of the message `data`, which has been through `narrow`."""
    prefix = _PREFIX.match(data)
    if prefix is None:
        return Head({}, b"", 0)
    blank = BLANK_LINE.search(data, prefix.end())
    end, body_start = blank.span() if blank else (len(data), len(data))
    block = b"\n" + unix_lines(data[prefix.end() : end]).rstrip(b"\n")

    stray = b""
    well_formed = _WELL_FORMED.match(block)
    if well_formed and well_formed.end() < len(block):
        if _HEADER.search(block, well_formed.end()):  # A broken header, with more after it.
            lines = io.BytesIO()
            lines.writelines(line[0] for line in _STRAY_LINE.finditer(block))
            stray = lines.getvalue()
        else:  # The body begins without a blank line.
            stray = block[well_formed.end() :]

    headers: defaultdict[str, bytearray] = defaultdict(bytearray)
    for name, value in map(re.Match.groups, _HEADER.finditer(block)):
        headers[name.decode().lower()] += value.replace(b"\n", b"").strip() + b"\n"
    return Head(headers, stray[1:], body_start, block)


def decode_base64(data: bytes) -> bytes:
    """Decode base64 whose padding may be missing or in the middle, passing over foreign bytes."""
    decoded = bytearray()
    for match in _PADDED_STRETCH.finditer(data.translate(None, _NOT_BASE64)):
        stretch = match[0][:-1] if len(match[0]) % 4 == 1 else match[0]
        decoded += binascii.a2b_base64(stretch + b"=" * (-len(stretch) % 4))
    return bytes(decoded)


def decode_words(text: str) -> str:
    """Decode the RFC 2047 encoded words in a header.

    They may be glued to other text, and one character may be split between two of them.
    """
    if "=?" not in text:
        return text
    decoded = io.BytesIO()
    pending = bytearray()  # The bytes of neighbouring words in one charset.
    charset = ""
    position = 0
    for word in _ENCODED_WORD.finditer(text):
        between = text[position : word.start()]
        adjoins = position > 0 and not between.strip(" \t")
        label = word[1].partition("*")[0].lower()  # A language may follow the charset.
        if not adjoins or label != charset:
            decoded.write(utf8_of(bytes(pending), charset) + (b"" if adjoins else between.encode()))
            pending.clear()
        charset, position = label, word.end()
        encoded = word[3].encode()
        if word[2] in "bB":
            pending += decode_base64(encoded)
        else:
            pending += binascii.a2b_qp(encoded, header=True)
    decoded.write(utf8_of(bytes(pending), charset))
    return decoded.getvalue().decode() + text[position:]
