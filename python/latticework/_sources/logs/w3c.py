"""Logs whose columns are named by a line `#Fields:`, as those of IIS, CloudFront and Zeek are."""

import re

from latticework._text.records.python_values import dump_cells

_FIELDS = re.compile(rb"#fields[:\t]\s*+", re.IGNORECASE)
_CELL = re.compile(rb'"((?:[^"]|"")*+)"|(\S++)')


class Columns:
    """The names that the last such line gave."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def notice(self, line: bytes) -> None:
        """Take the names from a line that starts with `#`, if it has them."""
        if directive := _FIELDS.match(line):
            self._names = line[directive.end() :].decode(errors="replace").split()

    def record(self, line: bytes) -> bytes | None:
        """Return a line in UTF-8 as a JSON object, or None if it does not fit the columns."""
        if not self._names or line.startswith(b"#") or len(line) > 1 << 20:
            return None
        cells = line.split(b"\t")
        if len(cells) != len(self._names):
            cells = [quoted.replace(b'""', b'"') + bare for quoted, bare in _CELL.findall(line)]
        if len(cells) != len(self._names) or len(set(self._names)) < len(cells):
            return None
        return dump_cells(zip(self._names, cells, strict=True))
