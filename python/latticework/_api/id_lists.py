"""`read_ids`: the ids in a file that a person has typed, or that a search has written."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

from latticework._base.errors import InputError
from latticework._base.files import StrPath, explained, open_to_read
from latticework._text.utf8 import decode, narrow

_ID = re.compile(r"(\d{1,18})(?:[.,]0)?")
_RUN = re.compile(r"(\d{1,18})(?:-|\.\.|\u2013)(\d{1,18})")
_THOUSANDS = re.compile(r"\d{1,3}(?:[,\xa0\u202f]\d{3})+")
_MOST_IN_A_RUN = 10_000_000
_NAMES = "id", "ids", "message id", "message_id"

_Cells = Iterator[tuple[int, str]]  # Each with the number of its line.


def _column(lines: list[str]) -> _Cells | None:
    """Return the cells below a header `id`, which may have a title above it."""
    for above, line in enumerate(lines[:20]):
        for separator in ",;\t|":
            names = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator))]
            if (
                len(names) > 1
                and (at := next((names.index(x) for x in _NAMES if x in names), -1)) >= 0
            ):
                rows = csv.reader(lines[above + 1 :], delimiter=separator, strict=True)
                return ((above + 1 + rows.line_num, row[at]) for row in rows if len(row) > at)
    return None


def _objects(text: str) -> _Cells:
    """Yield the ids of JSON Lines, of a JSON array, or of a zip's manifest."""
    at = 0
    while start := re.compile(r"\S").search(text, at):
        value, at = json.JSONDecoder().raw_decode(text, start.start())
        listed = value.get("items", [value]) if isinstance(value, dict) else value
        yield from ((0, str(one["id"] if isinstance(one, dict) else one)) for one in listed)


def _words(lines: list[str], name: str) -> _Cells:
    """Yield the words of each line that has a digit. Any other is a title or a comment."""
    rows = {}
    for number, line in enumerate(lines, 1):
        line = re.split(r"#(?!\d)", line)[0].strip().strip('"')
        if _THOUSANDS.fullmatch(line):
            rows[number] = [line]  # It may be one id or several, and so is refused.
        elif re.search(r"\d", line):
            words = (word.strip("\"'").removeprefix("#") for word in re.split(r"[\s,;|]+", line))
            rows[number] = [*filter(None, words)]
    several = [number for number, words in rows.items() if len(words) > 1]
    is_headed = any(
        re.match(r"[^#\d]*[^\W\d][^#\d]*$", line) for line in lines[: min(rows, default=1) - 1]
    )
    if several and (len(rows) > 1 or is_headed):
        raise InputError(
            f"{name}, line {several[0]}: this may be a table, and it has no column `id`",
            hint="write one id on each line, or put the header id above their column",
        )
    yield from ((number, word) for number, words in rows.items() for word in words)


def _ids(cells: _Cells, name: str) -> Iterator[int]:
    for line, cell in cells:
        if one := _ID.fullmatch(cell := cell.strip()):
            yield int(one[1])
        elif (run := _RUN.fullmatch(cell)) and 0 <= int(run[2]) - int(run[1]) < _MOST_IN_A_RUN:
            yield from range(int(run[1]), int(run[2]) + 1)
        elif cell:
            raise InputError(
                f"{name}{f', line {line}' * bool(line)}: {cell!r:.40} is not clearly one id",
                hint="write one id on each line, with no separator for thousands",
            )


def read_ids(source: StrPath | BinaryIO) -> list[int]:
    """Return the distinct ids in a file, in its order, or raise InputError.

    It may be a list of numbers and of runs such as `5-9`, a table with a column `id`, or JSON
    whose objects have an `id`.
    """
    if isinstance(source, io.IOBase | BinaryIO):
        name, data = "the list of ids", source.read()
    else:
        with explained("read", source), open_to_read(source) as file:
            name, data = str(source), file.read()
    text = decode(narrow(data)).lstrip("\ufeff")
    lines = io.StringIO(text, newline="").readlines()
    try:
        is_json = text.lstrip().startswith(("{", "["))
        ids = [*_ids(_objects(text) if is_json else _column(lines) or _words(lines, name), name)]
    except (csv.Error, json.JSONDecodeError, KeyError, RecursionError, TypeError) as error:
        raise InputError(f"{name} is not a table or JSON with an id in each row: {error}") from None
    if not ids:
        raise InputError(f"{name} has no ids")
    return [*dict.fromkeys(ids)]
