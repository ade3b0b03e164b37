"""`Document`: one message, record or line, as it is sealed and as it comes back.

The parsers are imported where they are used, since a search that opens no hit needs none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from dataclasses import field as attribute
from datetime import UTC, datetime
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from latticework._base.arguments import expect
from latticework._base.errors import InputError
from latticework._text.keywords.fields import check_label, field_name, folder_name
from latticework._text.origin import Origin
from latticework._text.utf8 import head, narrow, substituted

if TYPE_CHECKING:
    from latticework._text.mail.headers import Head
    from latticework._text.records.record import Record

Kind = Literal["mail", "record", "text"]

_HEADER_NAME = re.compile(r"[!-9;-~]+")
_QUOTED_FROM = re.compile(rb"(?<=[\r\n])>(?=>*+From )")


class Summary(NamedTuple):
    """What a list of hits shows of a document, and what it is sorted, folded and counted by.

    Attributes:
        source: Like `date`, `sender` and `subject`, it is the document's own.
        folder: Its folders as one path.
        fingerprint: What it shares with its copies, which have its body, date, people and subject.
        conversation: What it shares with the mail that names the same first message of a thread.
    """

    source: str
    date: str | None
    sender: str | None
    subject: str | None
    folder: str = ""
    fingerprint: str = ""
    conversation: str = ""

    @property
    def timestamp(self) -> float | None:
        """Its date in seconds since 1970. One with no zone counts as in UTC."""
        if self.date is None:
            return None
        moment = datetime.fromisoformat(self.date if len(self.date) > 4 else f"{self.date}-01-01")
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class Attachment(NamedTuple):
    """A file of a message. `name` is its sender's text, which may be empty and is no safe path."""

    name: str
    data: bytes

    @property
    def safe_name(self) -> str:
        """Its name without folders, leading dots, or characters that could mislead."""
        from latticework._text.mail.safe_name import safe_name

        return safe_name(self.name)


class Html(NamedTuple):
    """A body in HTML, as its sender wrote it. It must be sanitised before it is shown.

    Attributes:
        source: The markup.
        pictures: The bytes of each part that has a Content-ID, under that id.
    """

    source: str
    pictures: dict[str, bytes]


@dataclass(frozen=True, slots=True, init=False, repr=False)
class Document:
    r"""One thing to seal and to find again: a mail message, a table row, or a piece of text.

    Its keywords follow from `data`, `kind`, `folders`, `labels`, `envelope`, `dated` and
    `decimal_comma` alone.

    >>> Document(b"Subject: Budget\n\nThe figures are in.", labels=["finance"]).subject
    'Budget'
    >>> Document("2001-05-14 level=error disk full").date
    '2001-05-14'

    Attributes:
        data: The bytes that are sealed, and that come back unchanged. A string is taken as UTF-8.
        source: The path it was read from, with `#N` for the Nth message or row of a file.
        folders: The folders that hold it, outermost first; each is found by `folder:name`.
        labels: Words that find it by `label:word`.
        kind: How `data` is read: "mail" is an Internet message, "record" a JSON object, and "text"
            any text, whose `key=value` pairs are its fields. By default bytes are mail and a string
            is text.
        envelope: For a message from an mbox, the `From ` line before it.
        trailer: For a message from an mbox, the blank line after it. Envelope, data and trailer of
            all its messages add up to the mbox.
        dated: Its date in ISO 8601, if its own bytes do not tell all of that. `read` sets it for a
            line with no year, and for `03/04/2001` once its column shows which is the day.
        decimal_comma: Whether `15.000` is fifteen thousand in its fields, and `1,500` one and a
            half. `read` sets it for the rows of a table whose other numbers show that.
        id: Its id in the archive that it was opened from. Sealing and equality ignore it.
        identity: What makes it the same document when it is sealed again. `read` sets one. With
            None, it is new every time. A string of your own, such as a row's primary key, makes a
            job safe to repeat: equal identities, bytes and folders are stored once.

    Raises:
        InputError: An argument has the wrong type, or a label could not be searched for.
    """

    data: bytes
    source: str
    folders: tuple[str, ...]
    labels: tuple[str, ...]
    kind: Kind
    envelope: bytes
    trailer: bytes
    dated: str | None
    decimal_comma: bool
    id: int | None = attribute(compare=False)
    identity: str | Origin | None = attribute(compare=False)

    def __init__(
        self,
        data: bytes | str,
        *,
        source: str = "",
        folders: Iterable[str] = (),
        labels: Iterable[str] = (),
        kind: Kind | None = None,
        envelope: bytes = b"",
        trailer: bytes = b"",
        dated: str | None = None,
        decimal_comma: bool = False,
        id: int | None = None,
        identity: str | Origin | None = None,
    ) -> None:
        if kind is None:
            kind = "text" if isinstance(data, str) else "mail"
        elif kind not in ("mail", "record", "text"):
            raise InputError(f"kind must be 'mail', 'record' or 'text', not {kind!r}")
        if not (identity is None or isinstance(identity, Origin)):
            expect(identity, str, "identity")
        assign = object.__setattr__
        assign(self, "data", _data(data))
        assign(self, "source", expect(source, str, "source"))
        assign(self, "folders", _strings("folders", folders))
        assign(self, "labels", _strings("labels", labels))
        assign(self, "kind", kind)
        assign(self, "envelope", _bytes("envelope", envelope))
        assign(self, "trailer", _bytes("trailer", trailer))
        assign(self, "dated", None if dated is None else _date(dated))
        assign(self, "decimal_comma", bool(decimal_comma))
        assign(self, "id", id)
        assign(self, "identity", identity)
        for label in self.labels:
            check_label(label)

    @classmethod
    def from_record(
        cls,
        record: Mapping[Any, Any],
        *,
        source: str = "",
        folders: Iterable[str] = (),
        labels: Iterable[str] = (),
        identity: str | None = None,
    ) -> Document:
        """Make a table row searchable: by each word in it, and by `column:word`.

        `record` is a mapping, a pandas row or a named tuple, and is stored as a JSON object. Dates
        are written in ISO 8601, NumPy scalars as the numbers that they are, and None, NaN, NaT and
        NA as null, which has no keywords. A nested value is found by `outer.inner:word`, and each
        item of a list by the list's name.

        Raises:
            InputError: `record` is not a mapping, or holds an object that has no text.
            LimitExceeded: It is nested more than 64 deep.
        """
        from latticework._text.records.python_values import encode_record

        if not hasattr(record, "items") and not hasattr(record, "_asdict"):
            raise InputError(f"a record must be a mapping, not {type(record).__name__}")
        data = encode_record(record)
        return cls(
            data, source=source, folders=folders, labels=labels, kind="record", identity=identity
        )

    @property
    def date(self) -> str | None:
        """The date in ISO 8601, with any time and zone; None unless it is from 1900 to 2099."""
        if self.kind != "mail":
            return self.dated or self._record().date()
        from latticework._text.mail.facts import date_of

        return self.dated or date_of(self._head(), self.envelope)

    @property
    def sender(self) -> str | None:
        """The decoded From header; otherwise the field `from`, `sender`, `user` or `host`."""
        return self.headers("from")[0] if self.kind == "mail" else self._record().sender()

    @property
    def subject(self) -> str | None:
        """The decoded Subject header; otherwise a field like `subject`, or how the text starts."""
        return self.headers("subject")[0] if self.kind == "mail" else self._record().subject()

    @property
    def text(self) -> str:
        """What a reader sees of the body: text parts, attachment names and attached messages.

        Like the other properties it is the sender's text, and may hold control characters.
        """
        if self.kind != "mail":
            return self._record().readable()
        from latticework._text.mail.contents import body_text

        return body_text(self._message())

    def attachments(self) -> list[Attachment]:
        """Return its files, with those that a winmail.dat or a signed message wraps.

        A zip file and an attached message each count as one file.
        """
        from latticework._text.mail.contents import File, contents
        from latticework._text.mail.headers import read_head

        data = self._message()
        found = contents(data, read_head(data), reads_files=False)
        return [Attachment(x.name, x.data) for x in found if type(x) is File and not x.is_inner]

    def html(self) -> Html | None:
        """Return its body in HTML, if it is mail that has one."""
        from latticework._text.mail.contents import File, Markup, contents
        from latticework._text.mail.headers import read_head

        data, sources, pictures = self._message(), [], {}
        for found in contents(data, read_head(data), reads_files=False, with_markup=True):
            if type(found) is Markup:
                sources.append(found.source)
            elif type(found) is File and found.content_id:
                pictures[found.content_id] = found.data
        return Html("\n".join(sources), pictures) if sources else None

    def all_headers(self) -> list[tuple[str, str]]:
        """Return the name and the decoded text of each of its headers, in order."""
        return self._head().listed()

    def summary(self) -> Summary:
        """Return its source, date, sender and subject, which is quicker than asking for each."""
        if self.kind != "mail":
            record, same = self._record(), blake2b(self.data, digest_size=10).hexdigest()
            shown = self.dated or record.date(), record.sender(), record.subject()
            return Summary(self.source, *shown, self._folder(), same)
        from latticework._text.mail import facts
        from latticework._text.mail.headers import read_head

        headers = read_head(data := self._message())
        date = self.dated or facts.date_of(headers, self.envelope)
        return self._summary_of_mail(data, headers, date, facts.links(headers))

    def _summary_of_mail(
        self, data: bytes, headers: Head, date: str | None, links: list[str]
    ) -> Summary:
        from latticework._text.mail import facts

        first = links[0] if links else facts.message_id(headers)
        return Summary(
            self.source,
            date,
            headers.decoded("from"),
            headers.decoded("subject"),
            self._folder(),
            facts.fingerprint(data, headers),
            first and blake2b(first.encode(), digest_size=6).hexdigest(),
        )

    def _folder(self) -> str:
        return "/".join(map(folder_name, self.folders))

    def headers(self, *names: str) -> list[str | None]:
        r"""Return the first header of each name, decoded, or None for one that the mail lacks.

        A record or a text has no headers.

        >>> Document(b"To: desk@example.com\n\n").headers("To", "Cc")
        ['desk@example.com', None]
        """
        for name in names:
            if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
                raise InputError(f"{name!r} cannot be the name of a header")
        headers = self._head()
        return [headers.decoded(name.lower()) for name in names]

    def field(self, name: str) -> str | None:
        """Return a header of mail, or the values of a record's or a line's field, or else None."""
        if self.kind == "mail":
            return self.headers(name)[0] if _HEADER_NAME.fullmatch(name) else None
        wanted = field_name(name)
        return ", ".join(head(x.value) for x in self._record().fields() if x.name == wanted) or None

    def _message(self) -> bytes:
        """Return its mail as it was before an editor saved it, or an mbox quoted its lines."""
        data = narrow(self.data) if self.kind == "mail" else b""
        is_quoted = self.envelope and b">From " in data
        return substituted(_QUOTED_FROM, b"", data) if is_quoted else data

    def _head(self) -> Head:
        from latticework._text.mail.headers import read_head

        return read_head(narrow(self.data) if self.kind == "mail" else b"")

    def _record(self) -> Record:
        from latticework._text.records.record import Record

        return Record(self.data, is_json=self.kind == "record")

    def __repr__(self) -> str:
        origin = f" from {self.source!r}" if self.source else ""
        return f"<Document: {self.kind}, {len(self.data):,} bytes{origin}>"


def _date(dated: object) -> str:
    from latticework._text.keywords.dates import iso_date

    found = iso_date(expect(dated, str, "dated"))
    if found is None or len(found) < len("2001-05-14"):
        raise InputError(f"dated must be a date in ISO 8601 from 1900 to 2099, not {dated!r}")
    return found


def _data(data: object) -> bytes:
    if isinstance(data, str):
        try:
            return data.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"data holds a lone surrogate at position {error.start}, so it is not text",
                hint="pass the original bytes instead",
            ) from None
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    hint = "for a table row, use Document.from_record" if hasattr(data, "items") else None
    raise InputError(f"data must be bytes or a str, not {type(data).__name__}", hint=hint)


def _bytes(name: str, value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise InputError(f"{name} must be bytes, not {type(value).__name__}")
    return bytes(value)


def _strings(name: str, values: object) -> tuple[str, ...]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a sequence of strings, not {type(values).__name__}")
    strings = tuple(values)
    for value in strings:
        if not isinstance(value, str) or not value:
            raise InputError(f"{name} must hold only strings that are not empty, not {value!r}")
    return strings
