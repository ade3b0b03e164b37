"""`write_csv`: a list of hits for a spreadsheet, in which no message's text becomes a formula."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import TextIO

from latticework._base.arguments import expect, expect_many

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?", re.ASCII)
# A spreadsheet that expects another separator starts a new cell after a semicolon, a tab or a line.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\n]))(?=[ "'\u00a0]*+[-+=@\uff0b\uff0d\uff1d\uff20])""")


def _cell(value: object) -> str:
    listed = value if isinstance(value, list | tuple) else [] if value is None else [value]
    text = _CONTROLS.sub("\ufffd", ", ".join(map(str, listed)).replace("\r\n", "\n"))
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)


def write_csv(
    rows: Iterable[Mapping[str, object]], file: TextIO, fields: Iterable[str] | None = None
) -> int:
    """Write rows such as `Hit.fields` under a header, and return their number.

    A `'` is put before whatever a spreadsheet would take for a formula, and control codes are
    replaced. `fields` names the columns, which by default are those of the first row.
    """
    writer, count = csv.writer(file, lineterminator="\n"), 0
    names = None if fields is None else list(expect_many(fields, "fields"))
    if names is not None:
        writer.writerow(map(_cell, names))
    for count, row in enumerate(expect_many(rows, "rows"), 1):  # noqa: B007
        expect(row, Mapping, "a row")  # type: ignore[type-abstract]
        if names is None:
            writer.writerow(map(_cell, names := list(row)))
        writer.writerow(_cell(row.get(name)) for name in names)
    return count
