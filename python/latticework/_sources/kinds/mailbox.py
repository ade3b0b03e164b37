"""Mail: a single message, Apple Mail's `.emlx`, or an mbox, cut without changing a byte."""

import codecs
import re
from itertools import chain, islice

from latticework._sources.source import (
    BLOCK_BYTES,
    Found,
    Place,
    Skipped,
    Source,
    Stream,
    Unreadable,
    whole_lines,
)
from latticework._text import limits
from latticework._text.document import Document
from latticework._text.mail.headers import BLANK_LINE, read_head, unix_lines

# Headers that only mail has, and headers that HTTP and other things have too.
_OWN_HEADERS = (
    b"from|to|cc|subject|message-id|received|return-path|delivered-to|mime-version|reply-to"
    b"|in-reply-to|newsgroups|x-mailer|x-mozilla-status|x-gm-thrid|dkim-signature"
)
_SHARED_HEADERS = b"date|content-type|content-transfer-encoding|sender|references"
_KNOWN = rb"(?i:%s|%s)[ \t]*+:" % (_OWN_HEADERS, _SHARED_HEADERS)
_NAME = rb"[A-Za-z][!-9;-~]*+[ \t]*+:"
_LINE_END = rb"(?:\r{0,2}\n|\r)"
_REST_OF_LINE = rb"[^\r\n]*+" + _LINE_END

_MONTH = rb"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = rb"(?:%s +\d\d?|\d\d? %s \d+|\d{4}-\d\d-\d\d)[ T]+\d\d?:\d\d" % (_MONTH, _MONTH)
# `From `, then a sender and a date, or just a sender. Prose that starts with "From " is neither.
_FROM_LINE = rb"From (?:[^\r\n]{0,400}?%s[^\r\n]{0,100}+|[^\s:]{0,400}+ *+)%s" % (_DATE, _LINE_END)
_FIRST_ENVELOPE = re.compile(
    rb"(?:%s)?[\r\n]*+%s(?=>?From |%s)" % (codecs.BOM_UTF8, _FROM_LINE, _NAME)
)
# Further on, such a line starts a message only if the headers of a message follow it.
_ENVELOPE = re.compile(
    rb"%s(?=(?:(?!%s)(?:%s|[ \t]|>From )%s){0,500}+%s)"
    % (_FROM_LINE, _KNOWN, _NAME, _REST_OF_LINE, _KNOWN)
)
_TRAILER = re.compile(rb"(?<=\n)\r?\n\Z|(?<=\r)\r\Z")
_LINE_BREAK = re.compile(rb"[\r\n]")
_LOOK_AHEAD = BLOCK_BYTES
_APPLE_LENGTH = re.compile(rb"(\d{1,10}) *\r?\n")
_EXPUNGED = 0x0008  # In X-Mozilla-Status.
_SLOWEST_HEADER_SECONDS = 0.8  # After that, a line like `Received: 100 bytes` belongs to a log.

_HEADER = re.compile(_NAME)
_OWN_HEADER = re.compile(_OWN_HEADERS)
_KNOWN_HEADER = re.compile(rb"\n(%s|%s)[ \t]*+:" % (_OWN_HEADERS, _SHARED_HEADERS))
_NOT_A_HEADER = re.compile(rb"\n(?![ \t]|%s)" % _NAME)
_MAX_STRAY_LINES = 4  # A head is surely over after so many lines that are not headers.
_LOG_LEVEL = re.compile(rb"(?:trace|debug|info|notice|warn|warning|error|fatal|critical) *:", re.I)


def first_envelope(start: bytes) -> bytes:
    """Return the `From ` line with which an mbox begins, or nothing for any other file."""
    found = _FIRST_ENVELOPE.match(start)
    return found[0] if found else b""


def is_message(start: bytes) -> bool:
    """Tell whether a file that begins with `start` is one message, and not a log or a list."""
    start = start.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    if not _HEADER.match(start) or _LOG_LEVEL.match(start):
        return False
    blank_line = BLANK_LINE.search(start)
    head = b"\n" + unix_lines(start[: blank_line.start()] if blank_line else start).rstrip().lower()
    strays = [line.start() for line in islice(_NOT_A_HEADER.finditer(head), _MAX_STRAY_LINES)]
    names = _KNOWN_HEADER.findall(head[: strays[-1]] if len(strays) == _MAX_STRAY_LINES else head)
    if not any(map(_OWN_HEADER.fullmatch, names)):
        return False
    if not blank_line and max(map(names.count, (b"from", b"date", b"subject"))) > 2:
        return False  # It is probably a log that lists messages.
    is_complete_or_endless = bool(blank_line) or len(start) > BLOCK_BYTES // 2
    return len(set(names)) > 1 or (is_complete_or_endless and not strays)


def needs_more(start: bytes, seconds: float) -> bool:
    """Wait while all that has arrived is a `From ` line, or too few headers to be sure."""
    lines = whole_lines(start).lstrip(b"\r\n")
    if re.fullmatch(_FROM_LINE, lines):
        return True
    may_be_mail = re.match(rb"%s|X-%s" % (_KNOWN, _NAME), lines) is not None
    return may_be_mail and seconds <= _SLOWEST_HEADER_SECONDS and not is_message(lines)


def read(source: Source) -> Found | None:
    """Read a message, an mbox or an `.emlx` file."""
    start, place = source.start, source.place
    if is_message(start) or (place.is_delivered and first_envelope(start)):
        return iter([place.message(place.whole(source.stream, "one message"))])
    if first_envelope(start):
        messages = read_mbox(source.narrow(), place, start)
        return _as_one_if_alone(messages, place) if _is_eml(place) else _kept(messages, place)
    length = place.name.lower().endswith(".emlx") and _APPLE_LENGTH.match(start)
    if length and is_message(start[length.end() :]):
        data = place.whole(source.narrow(), "one message")[length.end() :][: int(length[1])]
        if len(data) < int(length[1]):
            raise Unreadable("truncated: the message is shorter than its first line says")
        return iter([place.message(data)])
    return None


def read_damaged(source: Source) -> Found | None:
    """Read text as one message, although it has no proper head, if its name says that it is."""
    place = source.place
    if source.start.strip() and (place.is_delivered or _is_eml(place)):
        return iter([place.message(place.whole(source.narrow(), "one message"))])
    return None


def _is_eml(place: Place) -> bool:
    return place.name.lower().endswith(".eml")


def _as_one_if_alone(messages: Found, place: Place) -> Found:
    """Take an mbox of one message for that message, which was saved with its `From ` line."""
    first = list(islice(messages, 2))
    if len(first) == 1 and isinstance(only := first[0], Document):
        first = [place.message(only.envelope + only.data + only.trailer)]
    return chain(first, messages)


def _is_expunged(message: Document) -> bool:
    """Tell whether Thunderbird has deleted a message, which stays until its folder is compacted."""
    if b"X-Mozilla-Status:" not in (start := message.data[:4096]):
        return False
    status = read_head(start).before_delivery("x-mozilla-status")
    return re.fullmatch(r"[0-9a-fA-F]{4}", status) is not None and bool(int(status, 16) & _EXPUNGED)


def _kept(messages: Found, place: Place) -> Found:
    """Leave out expunged messages, and name them all at the end."""
    numbers = []
    for message in messages:
        if isinstance(message, Document) and _is_expunged(message):
            numbers.append(message.source.rpartition("#")[2])
        else:
            yield message
    if numbers:
        listed = ", ".join(numbers[:10]) + ", ..." * (len(numbers) > 10)
        reason = f"{len(numbers):,} message(s) that Thunderbird has deleted (number {listed})"
        yield Skipped(place.path, f"{reason}; compacting the folder there removes them")


def _next_envelope(buffer: bytearray, start: int) -> re.Match[bytes] | None:
    while (start := buffer.find(b"From ", start)) >= 0:
        is_line_start = start > 0 and buffer[start - 1] in b"\r\n"
        if is_line_start and (found := _ENVELOPE.match(buffer, start, start + _LOOK_AHEAD)):
            return found
        line_end = _LINE_BREAK.search(buffer, start)
        start = line_end.end() if line_end else len(buffer)
    return None


def _looks_finished(message: bytearray) -> bool:
    """Tell whether a message has a body, and then the blank line that ends one in an mbox."""
    trailer = _TRAILER.search(message, max(0, len(message) - 2))
    return bool(trailer and BLANK_LINE.search(message, 0, trailer.start()))


def read_mbox(stream: Stream, place: Place, start: bytes) -> Found:
    """Yield the messages of a stream that begins with `start`, and so with a `From ` line.

    When a live stream falls silent after what looks like a whole message, that is yielded. If the
    message then goes on after all, it is yielded again, whole.
    """
    envelope = stream.read(len(first_envelope(start)))
    number = 1
    buffer = bytearray()  # It begins with the current message, unless that is too large.
    searched = 0  # No message starts in the buffer before this.
    yielded = 0  # So much of the buffer has been yielded as a message already.
    too_large = False

    def message(end: int) -> Found:
        trailer = _TRAILER.search(buffer, max(0, end - 2), end)
        size = trailer.start() if trailer else end
        if too_large or size > limits.MAX_MESSAGE_BYTES:
            yield Skipped(place.numbered(number), limits.TOO_LARGE)
        elif not yielded or buffer[yielded:end].strip(b"\r\n"):
            with memoryview(buffer) as view:
                data, blank_line = bytes(view[:size]), bytes(view[size:end])
            if end > BLOCK_BYTES and not stream.is_live:
                del buffer[:end]  # Sealing it takes enough memory without this copy.
            yield place.message(data, number, [place.name], envelope=envelope, trailer=blank_line)

    while True:
        if stream.is_live and not too_large and not stream.has_more():
            if len(buffer) > yielded and _looks_finished(buffer):
                yield from message(len(buffer))
                yielded = len(buffer)
            continue
        if not (block := stream.read_some(BLOCK_BYTES)):
            break
        buffer += block
        while found := _next_envelope(buffer, searched):
            following, left = bytes(found[0]), len(buffer) - found.end()
            yield from message(found.start())
            del buffer[: len(buffer) - left]
            envelope, number, too_large, searched, yielded = following, number + 1, False, 0, 0
        searched = max(searched, len(buffer) - _LOOK_AHEAD)
        if searched > limits.MAX_MESSAGE_BYTES + 2:
            del buffer[: searched - 1]
            searched, too_large = 1, True
    yield from message(len(buffer))
