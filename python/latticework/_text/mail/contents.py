"""All that a message holds: its text, its files and their text, and the messages inside it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from latticework._base.errors import LimitExceeded
from latticework._text.files import formats
from latticework._text.files.formats import Format, format_of
from latticework._text.files.sandbox import TOO_LARGE
from latticework._text.limits import MAX_DEPTH, MAX_FILE_DEPTH
from latticework._text.mail import mime
from latticework._text.mail.headers import Head, decode_words, read_head
from latticework._text.markup import visible_text
from latticework._text.utf8 import narrow, utf8_of

_MESSAGE_TYPES = {"message/rfc822", "message/global", "message/news"}
_NOT_FOR_THE_READER = re.compile(r"application/(?:.*-signature|pgp-encrypted|applefile)")
_HTML = re.compile(
    rb"(?:<\?xml[^>]*+>|\s|\xef\xbb\xbf)*+<(?:!doctype html|html|head|body|table|div|meta|p>)", re.I
)
_PICTURE_SHOWN = re.compile(rb"cid:([^\s\"'<>)]{1,998})", re.IGNORECASE)
_NEXT_IN_AN_MBOX = re.compile(rb"(?:\A|(?<=\n))From \S++ .*\d{4}.*\n(?=[!-9;-~]++:)")


class Passage(NamedTuple):
    """A stretch of text. A phrase is found only inside one passage."""

    text: bytes  # In UTF-8.
    caption: str = ""  # What it is, if not a text part: "Attachment", or an attached header's name.
    shown: bool = True  # False in a file's text, and in all but the first of several alternatives.
    is_wrapped: bool = False  # Whether a line may end only because it was full.
    is_attached: bool = False  # Whether it is from a file or an attached message.


class File(NamedTuple):
    """A file that a message holds, at any depth."""

    name: str  # As its sender wrote it. It may be empty.
    data: bytes
    is_inner: bool  # Whether it lies in another file, or in an attached message.
    is_embedded: bool = False  # Whether it is a picture that the message's HTML shows.
    content_id: str = ""


class Markup(NamedTuple):
    """A part of the message's own body that is in HTML."""

    source: str


class Unread(NamedTuple):
    """Says that some of a message's text cannot be read, and why."""

    reason: str


Found = Iterator[Passage | File | Markup | Unread]


class _Place(NamedTuple):
    depth: int = 0  # The multiparts and messages around something.
    layers: int = 0  # The files around it.
    shown: bool = True
    is_attached: bool = False

    def passage(self, text: bytes, caption: str = "", *, is_wrapped: bool = False) -> Passage:
        return Passage(text, caption, self.shown, is_wrapped, self.is_attached or self.layers > 0)


def _is_mail(name: str, data: bytes) -> bool:
    head = read_head(data[:65536])
    is_plainly_mail = len(head.headers) > 2 and not head.stray and not data.startswith(b"From ")
    return is_plainly_mail or name.lower().endswith((".eml", ".mht", ".mhtml"))


def _is_more_than_text(name: str, data: bytes) -> bool:
    is_a_picture = formats.why_not_text(data) == formats.SCAN
    return bool(is_a_picture or _is_mail(name, data) or _NEXT_IN_AN_MBOX.match(data))


class _Walk:
    """Reads one message. Those inside it wait their turn, so that each can go once it is read."""

    def __init__(self, size_bytes: int, reads_files: bool, with_markup: bool) -> None:
        self._allowance = formats.allowance_for(size_bytes)
        self._reads_files, self._with_markup = reads_files, with_markup
        self._pictures_shown: set[str] = set()
        self._files = 0
        self._has_shown_text = False
        self._attached: list[tuple[bytes, _Place]] = []

    def everything(self, data: bytes, head: Head) -> Found:
        waiting: list[tuple[bytes, _Place]] = []  # The last is read next.
        place = _Place()
        while True:
            if head.stray:
                yield place.passage(utf8_of(head.stray))
            try:
                for part in mime.leaves(data, head, place.depth, place.shown):
                    yield from self._part(part, place._replace(depth=part.depth, shown=part.shown))
            except LimitExceeded:
                yield Unread(TOO_LARGE)
            waiting += reversed(self._attached)
            self._attached.clear()
            if not waiting:
                return
            data, place = waiting.pop()
            head = read_head(data := narrow(data))
            for header in ("From", "To", "Cc", "Subject") if place.is_attached else ():
                for value in head.texts(header.lower()):
                    yield place.passage(decode_words(value).encode(), header)

    def _message(self, data: bytes, place: _Place) -> Found:
        if place.depth >= MAX_DEPTH:
            yield Unread(formats.TOO_DEEP)
        else:
            self._attached.append((data, place._replace(depth=place.depth + 1)))

    def _part(self, part: mime.Part, place: _Place) -> Found:
        name, media_type, data = part.name, part.media_type, mime.content_of(part)
        known = format_of(data)
        if name:
            yield place.passage(name.encode(), "Attachment")
        if part.is_too_deep:
            yield Unread(formats.TOO_DEEP)
            return
        if _NOT_FOR_THE_READER.fullmatch(media_type):
            return
        is_message = media_type in _MESSAGE_TYPES or name.lower().endswith(".eml")
        is_marked = part.is_marked_as_attached
        is_body = (known.is_shown if known else part.is_text) and not (
            name or is_marked or is_message
        )
        content_id = part.get("content-id", "").strip("<> ")
        is_embedded = media_type.startswith("image/") and content_id in self._pictures_shown
        for shown in islice(_PICTURE_SHOWN.finditer(data), 1000 * part.is_markup):
            self._pictures_shown.add(unquote(shown[1].decode("latin-1")))
        if is_body and self._with_markup and media_type == "text/html" and not place.is_attached:
            yield Markup(mime.html_in_utf8(data, part.charset_label).decode())
        if not (is_body or (known and known.is_wrapper)):
            yield File(name, data, place.is_attached, is_embedded, content_id)
            place = place._replace(is_attached=True)
        if known and not part.is_text:
            yield from self._parsed(known, data, place)
        elif known:  # If it only begins like such a file, it is text after all.
            found = list(self._parsed(known, data, place))
            is_text = any(type(x) is Unread for x in found) and not formats.why_not_text(data)
            is_text = is_text and not data.lstrip().startswith(b"%PDF-1")
            yield from self._text(mime.text_of(part, data), place, True) if is_text else found
        elif is_message:
            yield from self._message(data, place)
        elif part.is_text and (is_body or part.is_markup or not _is_more_than_text(name, data)):
            yield from [Unread(formats.ENCRYPTED)] * formats.is_armoured(data)
            text, data = mime.text_of(part, data), b""
            yield from self._text(text, place, not part.is_markup)
        elif not is_embedded:
            yield from self._unlabelled(name, data, place)

    def _text(self, text: bytes, place: _Place, is_wrapped: bool) -> Found:
        may_hold_files = is_wrapped and place.layers < MAX_FILE_DEPTH
        text, files = mime.uuencoded_files(text) if may_hold_files else (text, [])
        if text:
            self._has_shown_text |= place.shown and not place.is_attached and not text.isspace()
            yield place.passage(text, is_wrapped=is_wrapped)
        for name, data in files:
            yield from self._file(name, data, place)

    def _file(self, name: str, data: bytes, place: _Place) -> Found:
        """Read a file that is no MIME part, and so has no declared type."""
        self._files += 1
        if self._files > formats.MOST_FILES:
            yield from [Unread(TOO_LARGE)] * (self._files == formats.MOST_FILES + 1)
            return
        if name:
            yield place.passage(name.encode(), "Attachment")
        known = format_of(data)
        if not (known and known.is_wrapper):
            yield File(name, data, place.is_attached)
            place = place._replace(is_attached=True)
        yield from (
            self._parsed(known, data, place) if known else self._unlabelled(name, data, place)
        )

    def _unlabelled(self, name: str, data: bytes, place: _Place) -> Found:
        if not (data and self._reads_files):
            return
        place = place._replace(shown=False, layers=place.layers + 1)
        if reason := formats.why_not_text(data):
            yield Unread(reason)
        elif _NEXT_IN_AN_MBOX.match(data):
            for message in filter(None, _NEXT_IN_AN_MBOX.split(data, formats.MOST_FILES)):
                yield from self._message(message, place)
        elif _is_mail(name, data):
            yield from self._message(data, place)
        elif _HTML.match(narrow(data[:4096])) or name.lower().endswith((".htm", ".html")):
            yield place.passage(visible_text(mime.html_in_utf8(data)))
        else:
            yield from self._text(utf8_of(data), place, True)

    def _parsed(self, known: Format, data: bytes, place: _Place) -> Found:
        is_own_text = known.is_shown and not place.is_attached
        if not (self._reads_files or known.is_wrapper or (is_own_text and place.shown)):
            return
        if place.layers >= MAX_FILE_DEPTH:
            yield Unread(formats.TOO_DEEP)
            return
        # The body in a winmail.dat repeats the text beside it, if there is any.
        is_repeat = "tnef" in known.parser and self._has_shown_text
        shown = place.shown and (is_own_text or known.is_wrapper) and not is_repeat
        place = place._replace(layers=place.layers + 1, shown=shown)
        pieces = formats.read(known.parser, data, self._allowance)
        if text := b"\n".join(x.data for x in pieces if x.kind == formats.TEXT).strip():
            yield place.passage(utf8_of(text, "utf-8"), is_wrapped=True)
        for piece in pieces:
            if piece.kind == formats.FILE:
                yield from self._file(piece.name, piece.data, place)
            elif piece.kind == formats.MAIL:
                yield from self._message(piece.data, place)
            elif piece.kind == formats.UNREAD:
                yield Unread(piece.name)


def contents(
    data: bytes, head: Head, *, reads_files: bool = True, with_markup: bool = False
) -> Found:
    """Yield all that lies below a message's head. Attached messages follow its own parts.

    With `reads_files=False`, files are listed, but only those are opened that hold the message
    itself. Whatever a file holds, it costs bounded time and memory, and is at worst `Unread`.
    """
    return _Walk(len(data), reads_files, with_markup).everything(data, head)


def body_text(data: bytes) -> str:
    """Return the body of the message `data` for reading: one of each set of alternatives."""
    passages = (x for x in contents(data, read_head(data), reads_files=False) if type(x) is Passage)
    texts = ((one.text.decode(), one.caption, one.shown) for one in passages)
    found = [(text, caption, shown) for text, caption, shown in texts if text.strip()]
    if any(shown and not caption for _, caption, shown in found):
        found = [one for one in found if one[2] or one[1] == "Attachment"]
    pieces = []
    after_caption = False
    for text, caption, _ in found:
        pieces.append("\n" if caption and after_caption else "\n\n")
        pieces.append(f"{caption}: {text}" if caption else text.rstrip().lstrip("\r\n"))
        after_caption = bool(caption)
    return "".join(pieces[1:]).replace("\r\n", "\n").replace("\r", "\n")
