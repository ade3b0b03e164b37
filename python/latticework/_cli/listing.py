"""Hits as lines of text."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

import latticework as lw
from latticework._cli.terminal import UsageError, printable

_SENDER_WIDTH = 28
_WIDTHS = {"id": 7, "date": 25, "size": 9, "copies": 12, "subject": 40, "source": 40, "folder": 32}


class Format(StrEnum):
    """How hits are listed."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    IDS = "ids"


Style = Annotated[
    Format | None, typer.Option("--format", help="By default a table, or ids with no key.")
]


Fields = Annotated[
    str | None,
    typer.Option(
        "--fields",
        metavar="NAMES",
        help="The columns, with commas between: id, date, from, to, cc, subject, source, folder, "
        "labels, attachments, size, text, snippet, copies, tags, notes, any header, or a field of "
        "a record.",
    ),
]
Snippets = Annotated[bool, typer.Option("--snippets", help="Show the words around the terms.")]
Unique = Annotated[bool, typer.Option("--unique", help="Fold the copies of a message into one.")]


def field_names(style: Format, typed: str | None, snippets: bool, unique: bool) -> list[str]:
    """Return the fields that each hit needs, or none if its summary is to be shown."""
    if style == Format.IDS and (typed is not None or snippets):
        raise UsageError("--format ids shows neither --fields nor --snippets")
    if typed is None and style != Format.CSV:
        return []
    usual = ["id", "date", "from", "subject", "source", *["copies"] * unique]
    return [*(usual if typed is None else typed.split(",")), *["snippet"] * snippets]


def chosen(style: Format | None, can_open: bool) -> Format:
    """Return the format that was asked for, or the default."""
    if not can_open and style in (Format.TABLE, Format.CSV):
        raise UsageError("a table needs the secret key", hint="add --key or --attributes")
    return style or (Format.TABLE if can_open else Format.IDS)


def _fitted(text: str | None, width: int) -> str:
    """Return one line of exactly `width` cells."""
    line = printable(" ".join((text or "")[: 4 * width].split()))
    if line.isascii() and len(line) <= width:
        return line.ljust(width)
    if line.isascii():
        return line[: width - 1] + "…"
    from rich.cells import cell_len, set_cell_size

    fits = cell_len(line) <= width
    return set_cell_size(line, width) if fits else set_cell_size(line, width - 1) + "…"


class _Table:
    """Gives a row for each hit, and puts the heading before the first."""

    def __init__(self, largest_id: int) -> None:
        self._id_width = max(2, len(str(largest_id)))
        columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
        self._widths = 10, _SENDER_WIDTH, max(20, columns - self._id_width - _SENDER_WIDTH - 16)
        self._heading = self._row("ID", "DATE", "FROM", "SUBJECT") + "\n"

    def _row(self, number: object, *texts: str | None) -> str:
        cells = map(_fitted, texts, self._widths)
        return "  ".join([f"{number:>{self._id_width}}", *cells]).rstrip()

    def __call__(self, hit: "lw.Hit") -> str:
        number, is_undecided, _, summary, locked, *_ = hit
        if summary is not None:
            subject = (f"({len(hit.copies) + 1} copies) " if hit.copies else "") + (
                summary.subject or ""
            )
            line = self._row(number, (summary.date or "")[:10], summary.sender, subject)
        elif locked is not None:
            state = "(locked, undecided)" if is_undecided else "(locked)"
            epoch = "" if locked.epoch is None else f"epoch {locked.epoch}: "
            needs = epoch + (locked.policy or "needs the archive's key")
            line = self._row(number, None, state, needs)
        else:
            line = self._row(number, None, None, "(cannot be opened)")
        heading, self._heading = self._heading, ""
        return heading + line + _snippet_line(hit, self._id_width + 2)


class _ChosenTable:
    """Gives a row of the fields that were asked for. The last column is as wide as it needs."""

    def __init__(self) -> None:
        self._has_heading = False

    @staticmethod
    def _row(cells: dict[str, str]) -> str:
        *others, (_, last) = cells.items()
        fitted = [_fitted(text, _WIDTHS.get(name, _SENDER_WIDTH)) for name, text in others]
        return "  ".join([*fitted, printable(" ".join(last.split()))]).rstrip()

    def __call__(self, hit: "lw.Hit") -> str:
        lists = {
            k: v if isinstance(v, list) else [v] * (v is not None) for k, v in hit.fields.items()
        }
        heading = "" if self._has_heading else self._row({x: x.upper() for x in lists}) + "\n"
        self._has_heading = True
        row = self._row({name: ", ".join(map(str, some)) for name, some in lists.items()})
        return heading + row + "  (locked)" * bool(hit.locked)


def _snippet_line(hit: "lw.Hit", indent: int) -> str:
    """Return a line for the snippet, with the terms in bold on a terminal."""
    if not (hit.snippet and hit.snippet.text):
        return ""
    text = printable(hit.snippet.text)  # It keeps its length.
    is_styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for start, end in reversed(hit.snippet.marks if is_styled else ()):
        text = f"{text[:start]}\x1b[1m{text[start:end]}\x1b[0m{text[end:]}"
    return "\n" + " " * indent + text


def _json(hit: "lw.Hit") -> str:
    fields: dict[str, object] = dict(hit.fields) or {"id": hit.id}
    if hit.summary is not None:
        fields.update(zip(("source", "date", "from", "subject"), hit.summary, strict=False))
        fields |= {"snippet": hit.snippet.text} if hit.snippet else {}
        fields |= {"copies": hit.copies} if hit.copies else {}
    if hit.locked is not None:
        fields |= {"locked": True, "policy": hit.locked.policy}
        fields |= {} if hit.locked.epoch is None else {"epoch": hit.locked.epoch}
    if hit.is_undecided:
        fields["undecided"] = True
    return json.dumps(fields)  # In ASCII, so no control code gets through.


def lister(style: Format, largest_id: int, has_fields: bool = False) -> Callable[["lw.Hit"], str]:
    """Return the function that gives each hit's line."""
    if style == Format.IDS:
        return lambda hit: str(hit.id)
    if style == Format.JSON:
        return _json
    return _ChosenTable() if has_fields else _Table(largest_id)


def write_counts(counts: dict[str | None, int], name: str, style: Format) -> None:
    """Print how many hits have each value."""
    rows = [{name: value, "hits": count} for value, count in counts.items()]
    if style == Format.CSV:
        lw.write_csv(rows, sys.stdout, (name, "hits"))
    elif style == Format.JSON:
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        width = len(f"{max(counts.values(), default=0):,}")
        for value, count in counts.items():
            print(printable(f"{count:>{width},}  {'(none)' if value is None else value}"))
