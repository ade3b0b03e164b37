"""CSV tables, in which each row becomes a record, or a message if it holds one."""

import re
from collections.abc import Iterator
from itertools import islice

from latticework._sources.kinds.log import each_line
from latticework._sources.kinds.mailbox import first_envelope, is_message
from latticework._sources.lines import Entries, Lines, Reading
from latticework._sources.source import (
    BLOCK_BYTES,
    Found,
    Place,
    Skipped,
    Source,
    Stream,
    whole_lines,
)
from latticework._sources.tables.dialect import Dialect
from latticework._sources.tables.table_layout import (
    DELIMITER_LINE,
    MAIL_COLUMNS,
    FirstRow,
    TableLayout,
    awaits_rows,
    table_layout,
)
from latticework._text import limits
from latticework._text.document import Document
from latticework._text.origin import NEVER_READ
from latticework._text.records.python_values import dump_cells
from latticework._text.utf8 import decode, first_reading

_TOO_WIDE = f"the row has more than the limit of {limits.MAX_CELLS:,} cells"
# A whole cell that shows its decimal mark: `1.200,500`, or else one with other than three decimals.
_FRACTION = re.compile(
    rb'(?<![^;\t|"\n])-?(?:\d{1,3}(?:\.\d{3})++(,)\d++|\d++([.,])(?:\d\d?|\d{4,}))(?=[;\t|"\r\n])'
)


def needs_more(start: bytes, _seconds: float) -> bool:
    """Wait for the first row after what looks like a header."""
    return awaits_rows(whole_lines(start))


def read(source: Source) -> Found | None:
    """Read a table. A title, and a header that may be data, become text with the number 0."""
    start = (source.stream.is_live and whole_lines(source.start)) or source.text_start
    if not (layout := table_layout(start, source.place.name)):
        return None
    if layout.first_row is FirstRow.DATA:
        return each_line(source, as_first_read=_FirstTable(layout).reading)
    stream = source.text()
    if layout.is_declared and (line := DELIMITER_LINE.match(start.decode("latin-1"))):
        stream.read(line.end())
    marks = {first or second for first, second in _FRACTION.findall(start)}
    decimal_comma = marks == {b","} and layout.delimiter != ","
    return _Table(stream, source.place, layout, decimal_comma).documents()


def _column_names(header: list[bytes]) -> list[str]:
    """Return a distinct name for each column, so that no cell hides another."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = decode(cell).strip() or f"column {number}"
        while name in names:
            name = f"{name} {number}"
        names[name] = None
    return list(names)


class _Columns:
    """A table's header, in UTF-8."""

    def __init__(self, header: list[bytes]) -> None:
        self._header = header
        self.names = _column_names(header)

    def record(self, row: list[bytes]) -> bytes | None:
        """Return a row in UTF-8 as a JSON object, or None if that is over the limit."""
        header, names = self._header, self.names
        if len(row) > len(names):
            names = _column_names(header + [b""] * (len(row) - len(header)))
        return dump_cells(
            (name, cell)
            for index, (name, cell) in enumerate(zip(names, row, strict=False))
            if cell or (index < len(header) and header[index])
        )


def _first_cells(cells: list[bytes]) -> list[bytes]:
    """Convert cells to UTF-8 as format version 1 did, with no charset detected."""
    return list(map(first_reading, cells))


def _is_blank(cells: list[bytes]) -> bool:
    return not any(len(cell) > BLOCK_BYTES or decode(cell).strip() for cell in cells)


def _as_text(rows: list[list[bytes]]) -> bytes:
    return b"\n".join(decode(b" ".join(row).strip()).encode() for row in rows)


def _is_mail(start: bytes) -> bool:
    return is_message(start) or bool(first_envelope(start))


class _FirstTable:
    """Gives the first readings of a table with no header, which is now read as a log.

    Format version 1 took its first line for a header, and sealed the others as records.
    """

    def __init__(self, layout: TableLayout) -> None:
        self._dialect = Dialect(layout.delimiter)
        self._header_line = layout.is_declared + layout.title_rows + 1
        self._columns: _Columns | None = None

    def reading(self, line: bytes, number: int) -> Reading | None:
        cells = _first_cells(self._dialect.cells(line))
        if number == self._header_line:
            self._columns = _Columns(cells)
        if number <= self._header_line:
            return NEVER_READ
        if self._columns and (data := self._columns.record(cells)):
            return "record", data
        return None


class _Table:
    def __init__(
        self, stream: Stream, place: Place, layout: TableLayout, decimal_comma: bool
    ) -> None:
        self._place, self._layout, self._decimal_comma = place, layout, decimal_comma
        self._dialect = Dialect(layout.delimiter)
        self._lines = Lines(stream)
        # With neither a sure header nor the name of a table, it may as well be a log.
        self._is_log = layout.first_row is FirstRow.DOUBTFUL and not layout.is_expected
        self._entries = Entries(place, "line" if self._is_log else "row", self._lines)
        self._as_line: Reading | None = None  # The last row's first reading, if that was as text.

    def _rows(self) -> Iterator[list[bytes]]:
        """Yield the rows that are not blank. Their cells keep their bytes, in whatever charset."""
        for row in self._dialect.rows(self._lines):
            if self._layout.was_text:
                self._as_line = "text", first_reading(row.rstrip(b"\r\n"))
            # In Shift-JIS, GBK and Big5, the second byte of a character may be that of a bar.
            is_at_risk = self._layout.delimiter == "|" and re.search(rb"[\x81-\xfe]\|", row)
            row = self._lines.in_utf8([row])[0] if is_at_risk else row
            cells = self._dialect.cells(row)
            if len(cells) > limits.MAX_CELLS or not _is_blank(_first_cells(cells)):
                yield cells

    def _text(self, rows: list[list[bytes]], *, is_doubtful: bool = False) -> Iterator[Document]:
        """Yield rows that stand above the data as one document of text."""
        if rows and self._lines.count > self._place.lines_done:
            first = self._as_line or ("text", _as_text([*map(_first_cells, rows)]))
            first = NEVER_READ if is_doubtful and self._is_log and not self._as_line else first
            yield self._entries.document(
                0, "text", _as_text([*map(self._lines.in_utf8, rows)]), first
            )

    def documents(self) -> Found:
        rows = self._rows()
        yield from self._text(list(islice(rows, self._layout.title_rows)))
        if (header := next(rows, None)) is None:
            return
        if len(header) > limits.MAX_CELLS:
            yield Skipped(self._place.numbered(0), _TOO_WIDE)
            header = []
        columns = _Columns(self._lines.in_utf8(header))
        first_columns = _Columns(_first_cells(header))
        holds_mail = [name.lower() for name in columns.names] == MAIL_COLUMNS
        is_doubtful = self._layout.first_row is FirstRow.DOUBTFUL
        yield from self._text([header] if header and is_doubtful else [], is_doubtful=True)
        number = 0
        for number, row in enumerate(rows, 1):
            if self._lines.count <= self._place.lines_done:
                continue
            if holds_mail and len(row) == 2 and _is_mail(row[1][:BLOCK_BYTES]):
                inner = re.split(r"[/\\]", first_reading(row[0]).decode())[:-1]
                yield self._place.message(row[1], number, [self._place.name, *inner])
            else:
                yield self._record(number, row, columns, first_columns)
        if header and not (number or holds_mail or is_doubtful):  # It may be a table's only row.
            yield from self._text([header])

    def _record(
        self, number: int, row: list[bytes], columns: _Columns, first_columns: _Columns
    ) -> Document | Skipped:
        if len(row) > limits.MAX_CELLS:
            return Skipped(self._place.numbered(number), _TOO_WIDE)
        cells = self._lines.in_utf8(row)
        if (data := columns.record(cells)) is None:
            return Skipped(self._place.numbered(number), limits.TOO_LARGE)
        first = self._as_line
        if not first and (cells is not row or columns.names != first_columns.names):
            first = "record", first_columns.record(_first_cells(row)) or data
        return self._entries.document(
            number, "record", data, first, decimal_comma=self._decimal_comma
        )
