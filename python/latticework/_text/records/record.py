"""The fields of a record (a JSON object) and of a line of text (its `key=value` pairs)."""

import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from latticework._base.errors import LimitExceeded
from latticework._text.keywords.dates import from_digits, from_spreadsheet, iso_date, leading_stamp
from latticework._text.keywords.fields import MAX_NAME_LENGTH, field_name
from latticework._text.limits import MAX_CELLS
from latticework._text.records import json_values
from latticework._text.utf8 import PIECE_BYTES, head, mend, substituted, utf8_of, without_colours

_SUBJECT_LENGTH = 200
_DATE_FIELDS = "date", "timestamp", "datetime", "time", "ts", "created_at", "created"
# In any other field, five digits are more likely a count or milliseconds than a day's serial.
_MAY_HAVE_A_SERIAL = re.compile(r"date|datum|fecha|timestamp|created|дата|日付|日期|_(?:at|on)$")
# If none of those has a date, any field with such a name may: `Order Date`, `__REALTIME_TIMESTAMP`.
_NAMES_A_DATE = re.compile(
    r"(?:date|datum|fecha|timestamp|datetime|дата|日付|日期)(?:_|$)(?<!update)(?<!validate)"
    r"|_(?:at|on|time)$|edat$|(?:event|log|start)time$|^(?:day|sent|received|when)$"
)
_MOST_DATE_FIELDS = 32
_SUBJECT_FIELDS = "subject", "title"
_TEXT_FIELDS = "message", "msg", "text", "log"
_SENDER_FIELDS = "from", "sender", "user", "host"
_SOUGHT = frozenset(_DATE_FIELDS + _SUBJECT_FIELDS + _TEXT_FIELDS + _SENDER_FIELDS)

_KEY_CHARACTER = rb"[^\x00-,/:-?\[-^`{-\x7f]"  # Letters, digits, "_.-@", and all beyond ASCII.
_PAIR = re.compile(
    rb"(?<!%(key)s)(%(key)s++)="
    rb"""(?:"((?:[^"\\]++|\\.)*+)"|'([^']*+)'"""
    rb"|((?:(?![,;&]%(key)s++=)\S)*+))" % {b"key": _KEY_CHARACTER}
)
_NO_BREAK_SPACE = re.compile("\u00a0|\u202f".encode())

_field_name = lru_cache(maxsize=1024)(field_name)


class Field(NamedTuple):
    """One value of a record. Each item of a list is a field, under the name of the list."""

    name: str  # As a query spells it.
    value: str | bytes  # A value that may be long is kept as UTF-8.
    path: str  # As the record spells it.
    is_inner: bool = False  # Whether it was read out of another field's text, or out of a line.


@lru_cache(maxsize=1024)
def _may_hold_a_date(name: str) -> bool:
    return bool(_NAMES_A_DATE.search(name)) and "monotonic" not in name


def _pairs(text: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the key and the value of each `key=value` in a line, or in the journal's export."""
    if text.startswith(b"__CURSOR=") and b"\n" in text:
        cut = (line.partition(b"=") for line in text.split(b"\n"))
        yield from ((head(key)[: 2 * MAX_NAME_LENGTH], value) for key, _, value in cut if value)
        return
    for pair in _PAIR.finditer(
        text if text.isascii() else substituted(_NO_BREAK_SPACE, b" ", text)
    ):
        if value := pair[2] or pair[3] or (pair[4] or b"").rstrip(b",;.)]"):
            yield head(pair[1])[: 2 * MAX_NAME_LENGTH], value


def _object_in(text: bytes) -> Iterator[tuple[str, str | bytes]]:
    """Yield the values of the JSON object with which `text` ends, if it does."""
    with suppress(LimitExceeded):
        if (start := text.find(b'{"')) >= 0 and json_values.is_object(text[start:]):
            yield from json_values.leaves(text[start:])


def _inner_fields(outer: Field) -> Iterator[Field]:
    """Yield the fields that a program has written into one string, as a container's log has them.

    Each is named after the outer field. Those of a log's own line also go by their own names.
    """
    is_line = outer.name in _TEXT_FIELDS
    if not (is_line or outer.value[:1] in ("{", b"{")):
        return
    text = outer.value.encode() if isinstance(outer.value, str) else outer.value
    text = without_colours(text)
    for key, value in [*islice(_object_in(text), MAX_CELLS)] or (_pairs(text) if is_line else ()):
        for path in (f"{outer.path}.{mend(key)}", mend(key))[: 1 + is_line]:
            yield Field(_field_name(path), value, path, is_inner=True)


def _journal_leaves(data: bytes) -> Iterator[tuple[str, str | bytes]]:
    """Yield the values of the journal's entry, whose message may be written as a list of bytes."""
    for path, group in groupby(json_values.leaves(data), lambda leaf: leaf[0]):
        leaves = list(group)
        if path == "MESSAGE" and len(leaves) > 1:
            with suppress(ValueError):
                leaves = [(path, without_colours(utf8_of(bytes(int(x) for _, x in leaves))))]
        yield from leaves


class Record:
    """A document that is not mail. If it claims to be a JSON object but is not, it is text.

    Attributes:
        text: The whole document in UTF-8, if it is text; None for a JSON object.
    """

    def __init__(self, data: bytes, *, is_json: bool) -> None:
        self._data = utf8_of(data)
        is_object = is_json and json_values.is_object(self._data)
        self.text = None if is_object else without_colours(self._data)
        self._firsts: dict[str, str] | None = None
        self._kept = list(self._read()) if len(data) <= PIECE_BYTES else None

    def fields(self) -> Iterator[Field]:
        """Yield the fields in order. Those of a long record are parsed anew each time."""
        return self._read() if self._kept is None else iter(self._kept)

    def _own_fields(self) -> Iterator[Field]:
        return (field for field in self.fields() if not field.is_inner)

    def _read(self) -> Iterator[Field]:
        firsts: dict[str, str] = {}
        for field in self._parse():
            if field.name not in firsts and not field.is_inner:
                may_be_date = len(firsts) < _MOST_DATE_FIELDS and _may_hold_a_date(field.name)
                if may_be_date or field.name in _SOUGHT:
                    firsts[field.name] = head(field.value)
            yield field
        self._firsts = firsts

    def _parse(self) -> Iterator[Field]:
        if self.text is not None:
            yield from (Field(_field_name(key), value, key) for key, value in _pairs(self.text))
            inner = _object_in(self.text)
            yield from (Field(_field_name(path), x, mend(path), True) for path, x in inner)
            return
        is_journal = len(self._data) <= PIECE_BYTES and b'"__REALTIME_TIMESTAMP"' in self._data
        for path, value in (_journal_leaves if is_journal else json_values.leaves)(self._data):
            yield (field := Field(_field_name(path), value, mend(path)))
            yield from _inner_fields(field)

    def _first(self, *names: str) -> str | None:
        """Return the value of the first of these fields that the record has."""
        if self._firsts is None:
            deque(self._read(), maxlen=0)
        return next(filter(None, map((self._firsts or {}).get, names)), None)

    def date(self, day_first: bool | None = None) -> str | None:
        """Return the record's date in ISO 8601: from a field, or from near the start of text.

        `day_first` says how `03/04/2001` is read. With None, that gives only the year.
        """
        for name in _DATE_FIELDS:
            value = self._first(name)
            if value and (found := iso_date(from_digits(value), day_first=day_first)):
                return self._with_time(found)
        if self.text:
            text = head(self.text)
            found = leading_stamp(text) or iso_date(text, is_free_text=True, day_first=day_first)
            if found:
                return found
        for name, value in sorted((self._firsts or {}).items(), key=lambda x: x[0] not in _SOUGHT):
            if name in _DATE_FIELDS or _may_hold_a_date(name):
                is_of_a_sheet = "/" in value or _MAY_HAVE_A_SERIAL.search(name)
                value = from_digits(from_spreadsheet(value) if is_of_a_sheet else value)
                if found := leading_stamp(value) or iso_date(value, day_first=day_first):
                    return self._with_time(found)
        return None

    def _with_time(self, date: str) -> str:
        """Complete a day by the field `time`, since many tables have the two in two columns."""
        time = self._first("time") if len(date) == len("2001-05-14") else None
        return (time and iso_date(f"{date} {time}")) or date

    def sender(self) -> str | None:
        """Return the field that says who the record is from."""
        return self._first(*_SENDER_FIELDS)

    def subject(self) -> str | None:
        """Return one short line that describes the record."""
        subject = (
            self._first(*_SUBJECT_FIELDS)
            or head(self.text or "")
            or self._first(*_TEXT_FIELDS)
            or ", ".join(f"{x.path}: {head(x.value)}" for x in islice(self._own_fields(), 20))
        )
        return " ".join(subject.lstrip()[:_SUBJECT_LENGTH].split()) or None

    def readable(self) -> str:
        """Return the record for reading: a field to a line."""
        if self.text is not None:
            return self.text.decode()
        lines = io.BytesIO()
        for _, value, path, _ in self._own_fields():
            lines.write(b"%s%s: " % (b"\n" * bool(lines.tell()), path.encode()))
            lines.write(value.encode() if isinstance(value, str) else value)
        return lines.getvalue().decode()
