"""The cells of an Excel workbook of any age, read by calamine."""

import io
from collections.abc import Iterator
from decimal import Decimal
from typing import IO

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

from latticework._text.files.formats import PASSWORD, TEXT, UNREAD
from latticework._text.files.sandbox import Piece


def _shown(cell: object) -> str:
    """Return a cell's text. Excel shows a number to 15 digits, and a whole one with no `.0`."""
    if not isinstance(cell, float):
        return str(cell)
    return (
        f"{cell:.0f}" if cell.is_integer() and abs(cell) < 2**53 else f"{Decimal(f'{cell:.15g}'):f}"
    )


def read(file: IO[bytes]) -> Iterator[Piece]:
    """Yield each sheet's name and its rows."""
    file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
    except PasswordError:
        yield Piece(UNREAD, PASSWORD)
        return
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name).to_python()
            lines = ("\t".join(_shown(cell) for cell in row if cell != "") for row in rows)
            yield Piece(TEXT, data="\n".join([sheet.name, *filter(None, lines)]).encode())
