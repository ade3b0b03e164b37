"""The parts of a message, their transfer encodings, and the text of those that are text.

`email` takes multiparts apart. `Part` keeps it linear in time and lets each part go once read.
"""

import binascii
import io
import re
from collections.abc import Iterator
from email.feedparser import FeedParser
from email.message import Message
from email.utils import unquote
from itertools import chain
from typing import Any, NamedTuple

from latticework._text.limits import MAX_DEPTH, check_header_size
from latticework._text.mail.headers import (
    Head,
    charset_label,
    decode_base64,
    decode_words,
    unix_lines,
)
from latticework._text.markup import visible_text
from latticework._text.utf8 import decode, substituted, utf8_of

_MIME_HEADERS = ("content-type", "content-transfer-encoding", "content-disposition", "content-id")
_MARKUP_TYPES = {"text/html", "text/enriched", "text/richtext", "application/xhtml+xml"}
_MAX_PARAMETERS = 64  # `email` needs time quadratic in their number.
_FEED_BYTES = 1 << 16

_MEDIA_TYPE = re.compile(r'"?([\w.+-]++)\s*+/\s*+([\w.+-]++)', re.ASCII)
_TOKEN = re.compile(r"[\w-]+", re.ASCII)
_BOUNDARY = re.compile(r'boundary\s*+=\s*+(?:"([^"]*+)|([^\s;]++))', re.ASCII | re.IGNORECASE)
_SECTION = re.compile(r";\s*+(\w++)\*(?:(\d++)(\*?))?\s*+=", re.ASCII)
_BASE64_LINES = re.compile(rb"(?:[A-Za-z0-9+/=]*+[ \t]*+(?:\n|\Z))*+")
_DASHES = re.compile(rb"[\r\n]--([^\r\n]{0,1100})")
_LEFT_OUT = "\u0100"  # Marks a stretch that the parser is not shown. No byte decodes to it.
_UU_BEGIN = re.compile(rb"begin(?<![^\r\n]begin) [0-7]++(?: ([^\r\n]*+))?(?:\r?\n|\r)")
_UU_LINES = re.compile(rb"(?:[!-`][ -`]{0,86}+(?:\r?\n|\r)|[ ]?(?:\r?\n|\r))++(?:end\b)?")
_UU_END = re.compile(rb"(?<=[\r\n])[ \t\f]*+end[ \t\f]*+(?![^\r\n])")
_SOME_LINES = re.compile(rb"(?:[^\r\n]*+(?:\r?\n|\r)|[^\r\n]++){1,4096}+")
_PROSE = re.compile(rb"\w \w")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\n")
_FLOWED_BREAK = re.compile(rb"(?<!^--) \r?\n(?:>++ ?)?", re.MULTILINE)


def _number_sections(header: str) -> str:
    """Give each section of an RFC 2231 parameter a number, and drop any that repeats a number.

    Versions of `email` treat such sections differently, and keywords must not depend on that.
    """
    seen = set()

    def numbered(match: re.Match[str]) -> str:
        name, number, star = match[1], match[2] or "0", "*" if match[2] is None else match[3]
        if (section := (name.lower(), number.lstrip("0"))) in seen:
            return "; repeated="
        seen.add(section)
        return f"; {name}*{number}{star}="

    return _SECTION.sub(numbered, header)


class _Progress(NamedTuple):
    """What the parts of one message share while it is parsed."""

    finished: list["Part"]  # Leaves that await reading.
    boundaries: set[bytes]
    in_head: set["Part"]  # The part whose headers are being read, if any.
    left_out: list[memoryview]  # The stretches of the current part that the parser has not seen.


class Part(Message):
    """A MIME part. Its strings are Latin-1: one character for each byte of the message."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.depth = 0
        self.shown = True
        self.body = b""
        self.progress = _Progress([], set(), set(), [])
        self._declared_type = ""
        self._children = 0

    @property
    def media_type(self) -> str:
        return self._declared_type or self.get_default_type()

    @property
    def name(self) -> str:
        """Its file name, or an empty string."""
        return self.parameter("filename", "content-disposition") or self.parameter("name")

    @property
    def is_marked_as_attached(self) -> bool:
        """Whether its sender asks that it be offered as a file, and not shown."""
        return self.get("content-disposition", "").lower().startswith("attachment")

    @property
    def is_text(self) -> bool:
        """Whether it claims to be text. A multipart is a leaf when its boundary never occurs."""
        kind = self.media_type
        return kind.startswith(("text/", "message/", "multipart/")) or kind in _MARKUP_TYPES

    @property
    def charset_label(self) -> str:
        """The charset that it claims, or an empty string."""
        return charset_label(self.get("content-type", "").encode("latin-1"))

    @property
    def is_markup(self) -> bool:
        """Whether it claims to be HTML, or something like it."""
        return self.media_type in _MARKUP_TYPES

    @property
    def is_too_deep(self) -> bool:
        """Whether it is a multipart that is left whole, because it is nested past the limit."""
        return self.depth >= MAX_DEPTH and self.media_type.startswith("multipart/")

    def parameter(self, name: str, header: str = "content-type") -> str:
        """Return the text of a parameter, however it is encoded, or "" if it is absent."""
        for value in self._raw_parameters(name, header):
            label, _, text = value if isinstance(value, tuple) else ("", "", value)
            if text := unquote(text):
                return decode_words(decode(text.encode("latin-1", "replace"), label or ""))
        return ""

    def _raw_parameters(self, name: str, header: str) -> list[Any]:
        """Return a parameter's values, best first: `name*=` is preferred to a plain `name=`."""
        if name not in (written := self.get(header, "").lower()):
            return []
        try:
            values = [x for key, x in self.get_params([], header) if key.lower() == name]
        except (TypeError, ValueError):  # RFC 2231 continuations with impossible numbers.
            return []
        return values[-1:] + values if f"{name}*0" in written else values  # Starred ones come last.

    # The parser calls the methods below.

    def set_raw(self, name: str, value: str) -> None:
        name = name.lower()
        if name not in _MIME_HEADERS or name in self:
            return
        value = value.replace("\r", "").replace("\n", "").strip(" \t")
        value = ";".join(value.split(";", _MAX_PARAMETERS)[:_MAX_PARAMETERS])
        if name == "content-transfer-encoding":
            value = token[0].lower() if (token := _TOKEN.search(value)) else ""
        elif name == "content-type" and (declared := _MEDIA_TYPE.match(value)):
            self._declared_type = f"{declared[1]}/{declared[2]}".lower()
        super().set_raw(name, _number_sections(value) if "*" in value else value)

    def get_content_type(self) -> str:
        self.progress.in_head.discard(self)  # The parser asks once it has read the headers.
        # An attached message may be in base64, which the parser cannot see through: it gets to
        # look inside multiparts only.
        is_opened = self.media_type.startswith("multipart/") and not self.is_too_deep
        return self.media_type if is_opened else "text/plain"

    def get_boundary(self, failobj: Any = None) -> Any:
        match = _BOUNDARY.search(self.get("content-type", ""))
        boundary = (match[1] or match[2] or "") if match else self.parameter("boundary")
        if not 0 < len(boundary) < 1000:
            return failobj
        self.progress.boundaries.add(boundary.rstrip(" \t").encode("latin-1", "replace"))
        return boundary.rstrip(" \t")

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        payload.progress = self.progress
        self.progress.in_head.add(payload)
        is_spare = self._children > 0 and self.media_type == "multipart/alternative"
        payload.shown = self.shown and not is_spare
        self._children += 1

    def set_payload(self, payload: Any, charset: Any = None) -> None:
        first, *others = (text.encode("latin-1") for text in payload.split(_LEFT_OUT))
        left_out = self.progress.left_out[len(self.progress.left_out) - len(others) :]
        self.body = b"".join([first, *chain.from_iterable(zip(left_out, others, strict=True))])
        self.progress.finished.append(self)


def _next_boundary(body: bytes, start: int, boundaries: set[bytes]) -> int:
    """Return where the next line starts that may divide parts, or else the end."""
    for line in _DASHES.finditer(body, max(0, start - 1100)):
        name = line[1].rstrip(b" \t")
        if name in boundaries or name.removesuffix(b"--") in boundaries:
            return line.start() + 1
    return len(body)


def _portions(body: bytes, start: int, progress: _Progress) -> Iterator[str]:
    """Yield the body in portions for the parser, leaving out the middle of each long part.

    The parser keeps an object for each line that it sees. `set_payload` puts back what is left out.
    """
    head_start, in_head = start, set[Part]()
    while start < len(body):
        yield body[start : (end := start + _FEED_BYTES)].decode("latin-1")
        if not in_head or in_head != progress.in_head:
            head_start, in_head = start, set(progress.in_head)
        check_header_size(end - head_start)
        boundary = 0 if progress.in_head else _next_boundary(body, start, progress.boundaries)
        if boundary > end + 2:
            stop = boundary - 1 - body.startswith(b"\r\n", boundary - 2)  # Before its line end.
            progress.left_out.append(memoryview(body)[end:stop])
            yield _LEFT_OUT
            end = stop
        start = end


def leaves(data: bytes, head: Head, depth: int, shown: bool) -> Iterator[Part]:
    """Yield the parts of a message that hold no other parts, in order.

    Raises:
        LimitExceeded: The headers of a part are too large.
    """
    root = Part()
    root.depth, root.shown = depth, shown
    for name in _MIME_HEADERS:
        if name in head.headers:
            root.set_raw(name, head.first(name).decode("latin-1"))
    if not root.get_content_type().startswith("multipart/") or root.get_boundary() is None:
        root.body = data[head.body_start :]
        yield root
        return

    unused = [root]
    parser = FeedParser(lambda: unused.pop() if unused else Part())
    parser.feed("\n")  # The root has its headers already.
    body, start = data, head.body_start
    if data.find(b"\r\r\n", start) >= 0:
        body, start = data[start:].replace(b"\r\r\n", b"\r\n"), 0
    for portion in _portions(body, start, root.progress):
        parser.feed(portion)
        yield from root.progress.finished
        root.progress.finished.clear()
    parser.close()
    yield from root.progress.finished


def content_of(part: Part) -> bytes:
    """Return the body of `part` without its transfer encoding, and let the part forget it."""
    encoding = part.get("content-transfer-encoding", "")
    body, part.body = part.body, b""
    if encoding == "quoted-printable":
        body = unix_lines(body)
        return binascii.a2b_qp(substituted(_PADDED_SOFT_BREAK, b"=\n", body))
    if encoding == "base64":
        body = unix_lines(body)
        lines = _BASE64_LINES.match(body)
        if lines and _PROSE.search(body, lines.end()):  # A mailing list has added a footer.
            return decode_base64(lines[0]) + b"\n" + body[lines.end() :]
        return decode_base64(body)
    return _uudecoded(body) if "uue" in encoding else body


def _uudecoded(body: bytes) -> bytes:
    """Decode a uuencoded body, a few lines at a time, since `email` makes a list of them."""
    if not (begin := _UU_BEGIN.search(body)):
        return body
    end = _UU_END.search(body, begin.end())
    decoded = io.BytesIO()
    for lines in _SOME_LINES.finditer(body, begin.end(), end.start() if end else len(body)):
        text = "begin 644 -\n" + lines[0].decode("ascii", "ignore")
        carrier = Message()
        carrier["content-transfer-encoding"] = "uuencode"
        carrier.set_payload(text)
        piece = carrier.get_payload(decode=True)
        if not isinstance(piece, bytes) or piece == text.encode():
            return body
        decoded.write(piece)
    return decoded.getvalue()


def uuencoded_files(text: bytes) -> tuple[bytes, list[tuple[str, bytes]]]:
    """Return UTF-8 without the files that are uuencoded in it, and the name and bytes of each."""
    rest, files, start = io.BytesIO(), [], 0
    for begin in _UU_BEGIN.finditer(text):
        if begin[1] and (lines := _UU_LINES.match(text, begin.end())) and lines[0].endswith(b"end"):
            block = re.sub(rb"[\r\n]++", b"\n", text[begin.start() : lines.end()])
            if (decoded := _uudecoded(block)) is not block:
                rest.write(text[start : begin.start()])
                files.append((begin[1].decode().strip(), decoded))
                start = lines.end()
    return (rest.getvalue() + text[start:] if files else text), files


def text_of(part: Part, content: bytes) -> bytes:
    """Return what a reader sees of a text part, in UTF-8. `content` is from `content_of`."""
    if part.is_markup:
        return visible_text(html_in_utf8(content, part.charset_label))
    text = utf8_of(content, part.charset_label)
    if part.parameter("delsp").lower() == "yes" and part.parameter("format").lower() == "flowed":
        return substituted(_FLOWED_BREAK, b"", text)  # RFC 3676: these breaks fall inside words.
    return text


def html_in_utf8(html: bytes, label: str = "") -> bytes:
    """Convert HTML that is in the charset `label`, or else in its own."""
    return utf8_of(html, label or charset_label(html[:2048]))
