"""Logs, plain or JSON, in which each entry becomes a document: a line, with any stack trace."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from latticework._base.errors import LimitExceeded
from latticework._sources.clutter import is_clutter
from latticework._sources.lines import Entries, Lines, Reading
from latticework._sources.logs import traces
from latticework._sources.logs.w3c import Columns
from latticework._sources.logs.years import Years
from latticework._sources.source import Found, Skipped, Source, Unreadable
from latticework._text import limits
from latticework._text.document import Document, Kind
from latticework._text.records.json_values import is_object
from latticework._text.utf8 import first_reading

_JSON_LINE = re.compile(rb'\s*+\{[ \t]*+["}]')


def read_json_lines(source: Source) -> Found | None:
    """Read a file whose first line is a JSON object. A later one that is broken is reported."""
    return each_line(source, expect_json=True) if _JSON_LINE.match(source.text_start) else None


def read(source: Source) -> Found:
    """Read any text as a log, unless it is a mail program's index."""
    is_index = not source.place.named and is_clutter(source.place.name, source.text_start)
    return iter(()) if is_index else each_line(source)


@dataclass(slots=True)
class _Entry:
    """An entry of plain text, which the next line may yet go on with."""

    number: int
    lines: list[bytes]
    first_reading: Reading | None
    dated: str | None
    end: tuple[int, bytes]
    size_bytes: int = 0
    is_a_trace: bool = False
    trace: tuple[bytes, Reading] | None = None  # As in `Origin`.

    def takes(self, line: bytes, reading: Reading | None, end: tuple[int, bytes]) -> bool:
        """Add a line, which may have another first reading, if it belongs here."""
        first, size_bytes = self.lines[0], self.size_bytes + len(line)
        if len(self.lines) == traces.MOST_LINES or len(first) + size_bytes > traces.MOST_BYTES:
            return False
        if not traces.continues(first, self.lines[-1], self.is_a_trace, line):
            return False
        self.first_reading = self.first_reading or ("text", first)
        self.trace = self.trace[0] if self.trace else self.end[1], reading or ("text", line)
        self.lines.append(line)
        self.is_a_trace = self.is_a_trace or traces.is_frame(line) or traces.is_frame(first)
        self.end, self.size_bytes = end, size_bytes
        return True


class _Log:
    def __init__(
        self,
        source: Source,
        expect_json: bool,
        as_first_read: Callable[[bytes, int], Reading | None] | None,
    ) -> None:
        self._place, self._expect_json = source.place, expect_json
        self._as_first_read = as_first_read
        self._years, self._columns = Years(source), Columns()
        self._lines = Lines(source.text(), marks_pauses=not expect_json)
        self._entries = Entries(self._place, "line", self._lines)
        self._entry: _Entry | None = None

    def documents(self) -> Found:
        try:
            for line in self._lines:
                if line == b"":
                    yield from self._finished()
                elif not self._lines.is_blank:
                    yield from self._take(line and line.rstrip(b"\r\n"), self._lines.count)
        except Unreadable:
            yield from self._finished()
            raise
        yield from self._finished()

    def _finished(self) -> list[Document | Skipped]:
        """Return the entry that has waited for more lines, if there is one."""
        one, self._entry = self._entry, None
        if one is None:
            return []
        whole = b"\n".join(one.lines), one.first_reading, one.end, one.dated
        return [self._entries.document(one.number, "text", *whole, trace=one.trace)]

    def _skipped(self, number: int, reason: str) -> list[Document | Skipped]:
        return [*self._finished(), Skipped(self._place.numbered(number), reason)]

    def _take(self, line: bytes | None, number: int) -> list[Document | Skipped]:
        """Return what is complete now that this line has come."""
        if line and line.startswith(b"#"):
            self._columns.notice(line)
        if number <= self._place.lines_done:
            return []
        if line is None:
            return self._skipped(number, limits.TOO_LARGE)
        [data] = self._lines.in_utf8([line])
        try:
            kind: Kind = "record" if is_object(data) else "text"
        except LimitExceeded as error:
            return self._skipped(number, str(error))
        if self._expect_json and kind == "text" and _JSON_LINE.match(line):
            return self._skipped(number, "not a valid JSON object")
        first = self._as_first_read(line, number) if self._as_first_read else None
        if first is None and data is not line:
            first = kind, first_reading(line)
        if kind == "text" and (record := self._columns.record(data)):
            kind, data, first = "record", record, first or (kind, line)
        if kind == "record" or self._expect_json or self._place.is_line_by_line:
            return [*self._finished(), self._entries.document(number, kind, data, first)]
        end = number, self._lines.hash()
        if self._entry and self._entry.takes(data, first, end):
            return []
        done = self._finished()
        self._entry = _Entry(number, [data], first, self._years.date_of(data), end)
        return done


def each_line(
    source: Source,
    *,
    expect_json: bool = False,
    as_first_read: Callable[[bytes, int], Reading | None] | None = None,
) -> Found:
    """Yield each line that is a JSON object or a named row as a record, and all else as text.

    `as_first_read` takes a line and its number, and gives its `Origin.first_reading`.
    """
    return _Log(source, expect_json, as_first_read).documents()
