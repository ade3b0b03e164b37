"""Outlook's winmail.dat, read by tnefparse. It holds the body and the files of its message."""

from collections.abc import Iterator
from typing import IO, Any

from tnefparse import TNEF

from latticework._text.files.formats import MAIL
from latticework._text.files.outlook import mapi
from latticework._text.files.sandbox import Piece


def _property(value: object) -> tuple[int, bytes]:
    if isinstance(value, str):
        return mapi.WIDE, value.encode("utf-16-le", "replace")
    return mapi.NARROW, value if isinstance(value, bytes) else b""


def _attachment(attached: Any) -> tuple[mapi.Properties, mapi.Item | None]:
    properties = {one.name: _property(one.data) for one in attached.mapi_attrs}
    # Its `name` takes the short name for UTF-8, and raises if that is in the sender's code page.
    properties.setdefault(mapi.FILE_NAME, _property(attached._name))
    properties[mapi.FILE_DATA] = mapi.BINARY, attached.data
    return properties, _item(attached.embed) if hasattr(attached, "embed") else None


def _item(parsed: TNEF) -> mapi.Item:
    properties = {one.name: _property(one.data) for one in parsed.mapiprops if one.name < 0x3000}
    subjects = (one.data for one in parsed.msgprops if one.name == TNEF.ATTSUBJECT)
    properties.setdefault(mapi.SUBJECT, _property(next(subjects, "")))
    bodies = {mapi.BODY: parsed.body, mapi.HTML: parsed.htmlbody, mapi.RTF: parsed._rtfbody}
    properties |= {tag: _property(body) for tag, body in bodies.items()}
    return mapi.Item(properties, (), [*map(_attachment, parsed.attachments)])


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield it as MIME."""
    yield Piece(MAIL, data=mapi.as_mime(_item(TNEF(file.read(), do_checksum=False))))
