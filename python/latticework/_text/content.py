"""What a document can be found by: its keywords, and its text for deciding phrases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import islice

from latticework._base.errors import LimitExceeded
from latticework._text import limits
from latticework._text.document import Document, Summary
from latticework._text.files.formats import TOO_MANY_WORDS
from latticework._text.keywords.dates import date_keywords
from latticework._text.keywords.fields import (
    ADDRESS_FIELDS,
    HAS_ATTACHMENT,
    HAS_UNREAD,
    WHOLE_FIELDS,
    addresses,
    folder_keywords,
    link_keyword,
    respelled_addresses,
    whole_keyword,
    whole_keywords,
)
from latticework._text.keywords.numbers import number_in, number_keyword
from latticework._text.keywords.words import (
    overlapping_pieces,
    piece_keywords,
    readings,
    runs,
    unwrapped,
)
from latticework._text.limits import MAX_KEYWORDS, TOO_LARGE, check_header_size
from latticework._text.mail import facts
from latticework._text.mail.contents import File, Passage, Unread, contents
from latticework._text.mail.headers import decode_words, read_head
from latticework._text.utf8 import head, pieces, without_colours

_ANYWHERE = ""  # The field of a term that names none.
_ADDRESSES_AT_ONCE = 4096
_PASSAGE_END, _WRAPPED_END = b"\xff", b"\xfe\xff"  # No UTF-8 has these bytes.

# Each header that has words, and the fields that they are found under.
_HEADER_FIELDS = {
    "subject": (_ANYWHERE, "subject"),
    "from": (_ANYWHERE, "from"),
    "to": (_ANYWHERE, "to"),
    "cc": (_ANYWHERE, "to", "cc"),
    "bcc": ("to", "bcc"),
}
_OPTIONAL_FIELDS = "cc", "bcc"


def _append_runs(words: bytearray, passage: Callable[[], Iterator[str]], is_wrapped: bool) -> None:
    """Append a line of runs for each way in which a passage, which comes in pieces, can be read.

    The ways are as written and plain, and each with wrapped lines apart and joined, since a line
    may have ended between two words or inside one.
    """
    ways = [(False, False)]
    for is_plain, joins in ways:
        for piece in passage():
            read = readings(piece)
            form, is_cut_plainly = read[-1 if is_plain else 0]
            joined = unwrapped(form, is_cut_plainly) if is_wrapped else form
            if found := runs(joined if joins else form, is_cut_plainly):
                words += f" {' '.join(found)}".encode()
            others = [(True, False)] * (len(read) > 1) + [(is_plain, True)] * (joined != form)
            ways += [way for way in others if way not in ways]
        words += b" \n"


class Content:
    """The searchable content of one document. Made by `extract`.

    Some keywords are *optional*: those of attached files, and those that rule 1 did not have. If
    there is no room for all of them, some are left out, and the document is still sealed.

    Attributes:
        keywords: Everything that is sealed for the document. Each can be encoded as UTF-8, and
            none is empty or holds a line feed.
        id: Its id in the archive that it was opened from.
        date: Its date in ISO 8601, if it has one.
        unread: For each part of it whose text could not be read, the reason.
        summary: Its summary, if that was asked for. A head is then read only once.
        numbers: The values of each field of a record that are numbers.
    """

    def __init__(self, number: int | None, keeps_text: bool) -> None:
        self.id = number
        self.keywords: set[str] = set()
        self.date: str | None = None
        self.unread: list[str] = []
        self.summary: Summary | None = None
        self.numbers: defaultdict[str, set[Decimal]] = defaultdict(set)
        self._optional: set[str] = set()
        self._keeps_text = keeps_text
        self._passages: defaultdict[str, bytearray] = defaultdict(bytearray)
        self._spaced: dict[str, bytearray] = {}

    def spaced(self, field: str) -> bytearray:
        """Return the runs of `field` ("" for any text) between spaces, with a passage to a line."""
        if field not in self._spaced:
            text, start = self._passages.pop(field, bytearray()), 0
            self._spaced[field] = words = bytearray()
            while (end := text.find(_PASSAGE_END, start)) >= 0:
                is_wrapped = text.endswith(_WRAPPED_END, start, end + 1)
                _append_runs(words, partial(pieces, text, start, end - is_wrapped), is_wrapped)
                start = end + 1
        return self._spaced[field]

    def _add(self, keywords: Iterable[str], is_optional: bool = False) -> None:
        if is_optional:
            if len(self._optional) <= 2 * MAX_KEYWORDS:
                self._optional.update(keywords)
            return
        self.keywords.update(keywords)
        if len(self.keywords) > MAX_KEYWORDS:
            raise LimitExceeded(
                f"the message has more than the limit of {MAX_KEYWORDS:,} distinct keywords"
            )

    def _add_passage(
        self,
        text: str | bytes,
        fields: tuple[str, ...] = (_ANYWHERE,),
        *,
        is_wrapped: bool = False,
        is_optional: bool = False,
    ) -> None:
        """Add the words of `text` under each of `fields`, and keep the text for phrases."""
        data = without_colours(text.encode() if isinstance(text, str) else text)
        has_words = False
        for piece in overlapping_pieces(data):
            for form, is_plain in readings(piece):
                words = piece_keywords(unwrapped(form, is_plain) if is_wrapped else form, is_plain)
                has_words = has_words or bool(words)
                for field in fields if words else ():
                    found = [f"{field}:{word}" for word in set(words)] if field else words
                    self._add(found, is_optional or is_plain or field in _OPTIONAL_FIELDS)
        for field in fields if has_words and self._keeps_text else ():
            kept = self._passages[field]
            kept += data
            kept += _WRAPPED_END if is_wrapped else _PASSAGE_END

    def _add_addresses(self, fields: tuple[str, ...], text: str, is_optional: bool = False) -> None:
        """Add each address and its domain under each of `fields` that takes addresses."""
        found = addresses(text)
        while some := list(islice(found, _ADDRESSES_AT_ONCE)):
            values = [domain for _, domain in some] + [f"{x}@{domain}" for x, domain in some]
            for field in ADDRESS_FIELDS.intersection(fields):
                found_here = [f"{field}:{value}" for value in values]
                self._add(found_here, is_optional or field in _OPTIONAL_FIELDS)
        for address in () if is_optional else respelled_addresses(text):
            self._add_passage(address, fields, is_optional=True)
            self._add_addresses(fields, address, is_optional=True)

    def _add_mail(self, document: Document, summarises: bool) -> None:
        headers = read_head(data := document._message())
        for name, fields in _HEADER_FIELDS.items():
            for value in headers.texts(name):
                check_header_size(len(value))
                text = decode_words(value)
                self._add_passage(text, fields)
                if name in ADDRESS_FIELDS:
                    # A decoded name may hold anything, so addresses are sought before decoding,
                    # unless the sender has encoded the address too.
                    self._add_addresses(fields, value if "@" in value else text)
        self.date = document.dated or facts.date_of(headers, document.envelope)
        for value in islice(headers.texts("message-id"), 1):
            self._add(whole_keywords("id", value))
            self._add(whole_keywords("id", "".join(value.split())), True)  # It may be folded.
        self._add(map(link_keyword, links := facts.links(headers)), True)
        if summarises:
            self.summary = document._summary_of_mail(data, headers, self.date, links)
        for label in facts.gmail_labels(headers):
            self._add(whole_keywords("label", label), True)
        names = []
        for found in contents(data, headers):
            if isinstance(found, Passage):
                self._add_passage(
                    found.text, is_wrapped=found.is_wrapped, is_optional=found.is_attached
                )
            elif isinstance(found, File):
                names.append(found.name)
                self.keywords.update([HAS_ATTACHMENT] * (not found.is_embedded))
            elif isinstance(found, Unread):
                self.unread.append(found.reason)
            del found  # The next part must not be read while this one is held.
        words, self._optional = self._optional, set()  # Names get room however many words came.
        for name in names:
            self._add_passage(name, ("filename",), is_optional=True)
        self._optional |= words

    def _add_record(self, document: Document) -> None:
        record = document._record()
        if record.text is not None:
            self._add_passage(record.text)
        unnamed = (_ANYWHERE,) if record.text is None else ()
        for name, value, _, is_inner in record.fields():
            has_words = name not in WHOLE_FIELDS and name not in ("date", "")
            fields = (_ANYWHERE,) if is_inner else unnamed
            self._add_passage(value, (*fields, name) if has_words else fields, is_optional=is_inner)
            text = head(value)
            if name == "folder":
                self._add(folder_keywords(text), is_inner)
            elif name in WHOLE_FIELDS:
                self._add(whole_keywords(name, text), is_inner)
            elif name in ADDRESS_FIELDS:
                for piece in [value] if isinstance(value, str) else pieces(value):
                    self._add_addresses((name,), piece, is_inner)
            if name not in ("date", "") and (text[-1:].isdecimal() or text[-1:] in "$€£¥% )-"):
                self._add_number(name, text, document.decimal_comma)
        self.date = document.dated or record.date()

    def _add_number(self, field: str, text: str, decimal_comma: bool) -> None:
        is_shortest = text.isdigit() and "1" <= text[0] <= "9"  # Its word is then its keyword.
        if is_shortest and not self._keeps_text:
            return
        if (number := number_in(text, decimal_comma)) is not None:
            self._add([number_keyword(field, number)], True)
            if self._keeps_text:
                self.numbers[field].add(number)

    def _finish(self) -> None:
        """Take as many optional keywords as there is room for: fields, words, and then numbers."""
        self.keywords |= date_keywords(self.date)
        optional, self._optional = self._optional - self.keywords, set()
        room = max(0, MAX_KEYWORDS - len(self.keywords))
        if len(optional) > room:
            self.unread.append(TOO_MANY_WORDS)
            optional = set(
                sorted(optional, key=lambda x: (":" not in x, not x.isalpha(), x))[:room]
            )
        self.keywords |= optional
        if self.unread:
            self.keywords.add(HAS_UNREAD)


def extract(document: Document, *, keeps_text: bool = True, summarises: bool = False) -> Content:
    """Return the keywords and text of `document`, whatever its bytes, in time linear in its size.

    With `keeps_text=False` it takes less memory, but has no text or numbers to decide a query by.

    Raises:
        LimitExceeded: It is larger than 256 MiB, has a header of over 4 MiB or more than 100,000
            distinct keywords of its own, or is JSON that is nested more than 64 deep.
    """
    if len(document.data) > limits.MAX_MESSAGE_BYTES:
        raise LimitExceeded(f"the message has {len(document.data):,} bytes: {TOO_LARGE}")
    content = Content(document.id, keeps_text)
    for folder in document.folders:
        content._add(folder_keywords(folder))
    content._add(filter(None, (whole_keyword("label", label) for label in document.labels)))
    if document.kind == "mail":
        content._add_mail(document, summarises)
    else:
        content._add_record(document)
        content.summary = document.summary() if summarises else None
    content._finish()
    return content
