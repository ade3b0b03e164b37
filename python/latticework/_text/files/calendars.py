"""Invitations and calendars, read by icalendar."""

from binascii import a2b_qp
from collections.abc import Iterator
from typing import IO, Any

from icalendar import Calendar

from latticework._text.files.formats import FILE, TEXT
from latticework._text.files.sandbox import Piece
from latticework._text.markup import visible_text
from latticework._text.utf8 import decode

_SHOWN = (
    *("SUMMARY", "DTSTART", "LOCATION", "ORGANIZER", "ATTENDEE", "DESCRIPTION", "COMMENT"),
    *("CONTACT", "CATEGORIES", "URL"),
)


def _values(component: Any, name: str) -> list[Any]:
    found = component.get(name, [])
    return found if isinstance(found, list) else [found]


def _shown(name: str, value: Any) -> str:
    if name in ("ORGANIZER", "ATTENDEE"):
        return f"{value.params.get('CN', '')} {str(value).rpartition(':')[2]}".strip()
    if isinstance(value, str):
        is_quoted = getattr(value, "params", {}).get("ENCODING", "").upper() == "QUOTED-PRINTABLE"
        return decode(a2b_qp(value.encode(errors="replace"))) if is_quoted else value
    return ", ".join(map(str, value.cats)) if name == "CATEGORIES" else str(value.dt)


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield what a calendar program shows of each event and task, and the files that they hold."""
    calendars = Calendar.from_ical(whole := decode(file.read()).encode(), multiple=True)
    if not calendars:
        raise ValueError
    components = [one for calendar in calendars for one in calendar.walk()]
    if any(component.errors for component in components):  # Its broken lines may hold words too.
        yield Piece(TEXT, data=whole)
    for component in components:
        if component.name in ("VEVENT", "VTODO", "VJOURNAL"):
            lines = (_shown(name, value) for name in _SHOWN for value in _values(component, name))
            yield Piece(TEXT, data="\n".join(lines).encode(errors="replace"))
            for markup in _values(component, "X-ALT-DESC"):
                yield Piece(TEXT, data=visible_text(str(markup).encode(errors="replace")))
            for attached in _values(component, "ATTACH"):
                if isinstance(data := getattr(attached, "bytes", None), bytes):
                    yield Piece(FILE, str(attached.params.get("X-FILENAME", "")), data)
