"""Outlook's PST, OST and MSG files, whose items become Internet messages."""

import io
import json
import re
from contextlib import closing

from latticework._sources.clutter import is_clutter
from latticework._sources.source import Found, Skipped, Source, Unreadable
from latticework._text import limits
from latticework._text.files import formats, sandbox

_STORE = re.compile(rb"!BDN....S[MO]", re.DOTALL)
_SECONDS_AN_ITEM = 300  # Opening a large file reads its whole list of items.
_STORE_MEMORY_BYTES = 4 << 30


def read(source: Source) -> Found | None:
    """Read a store of messages, or one message."""
    start, place = source.start, source.place
    if _STORE.match(start):
        return _store(source)
    is_compound = start.startswith(formats.OLE)
    return _message(source) if is_compound and not is_clutter(place.name, start) else None


def _allowance() -> sandbox.Allowance:
    return sandbox.Allowance(_SECONDS_AN_ITEM, limits.MAX_MESSAGE_BYTES)


def _message(source: Source) -> Found:
    data = source.place.whole(source.stream, "one message")
    pieces = formats.read("outlook.msg.read", data, _allowance())
    if not pieces:
        raise Unreadable("an Office file, not mail, a table or a log; save it as CSV or text first")
    if (piece := pieces[0]).kind != formats.MAIL:
        raise Unreadable(f"an Outlook or Office file that is {piece.name}")
    yield source.place.message(piece.data, reading=("outlook", piece.name.encode()))


def _store(source: Source) -> Found:
    place, number = source.place, 0
    if place.is_followed:
        raise Unreadable(
            "it is an Outlook file, and only a log, a table or an mbox can be followed"
        )
    file = source.stream.as_file("an Outlook file over 256 MiB in a pipe or an archive")
    file.seek(0)
    given = file.fileno() if isinstance(file, io.FileIO | io.BufferedReader) else file.read()
    bounds = _allowance(), _SECONDS_AN_ITEM, _STORE_MEMORY_BYTES
    pieces = sandbox.parsed(
        f"{formats.__package__}.outlook.pst.read", given, *bounds, is_renewed=True
    )
    try:
        with closing(pieces):
            for piece in pieces:
                names, text = json.loads(piece.name)
                if piece.kind == formats.MAIL:
                    number += 1
                    yield place.message(
                        piece.data, number, [place.name, *names], ("outlook", text.encode())
                    )
                else:
                    yield Skipped("/".join([place.path, *names]), text)
    except sandbox.Failure as failure:
        where = f"after its message {number:,}, the rest" if number else "it"
        raise Unreadable(f"an Outlook file, but {where} is {failure}") from None
