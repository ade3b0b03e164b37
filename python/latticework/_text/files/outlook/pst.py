"""Outlook's PST and OST files, read by libpff."""

import ctypes
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pypff

from latticework._text.files.formats import MAIL, UNREAD
from latticework._text.files.outlook import mapi
from latticework._text.files.sandbox import DAMAGED, TOO_LARGE, Piece
from latticework._text.limits import MAX_DEPTH

_library = ctypes.CDLL(pypff.__file__)
# It stands for one that is damaged, so that its message is kept, and is found by `has:unread`.
_LOST_ATTACHMENT = {mapi.FILE_NAME: (mapi.NARROW, b"damaged"), mapi.FILE_DATA: (mapi.BINARY, b"\0")}


def _properties(record_set: Any) -> mapi.Properties:
    return {x.entry_type: (x.value_type, x.data or b"") for x in record_set.entries}


def _attached_message(attachment: Any) -> Any:
    """Return the message inside an attachment, such as one that was forwarded whole.

    pypff lacks a method for that, but exports libpff's function. The function makes the message a
    child of the attachment, where pypff then finds it. libpff's own pointer is the first field of
    pypff's object.
    """
    handle = ctypes.c_void_p.from_address(id(attachment) + object.__basicsize__)
    found = ctypes.c_void_p()
    if _library.libpff_attachment_get_item(handle, ctypes.byref(found), None) != 1:
        raise OSError
    _library.libpff_item_free(ctypes.byref(found), None)
    return attachment.get_sub_item(attachment.number_of_sub_items - 1)


def _attachment(attachment: Any, depth: int) -> tuple[mapi.Properties, mapi.Item | None]:
    properties = _properties(attachment.get_record_set(0))
    if mapi.number(properties, mapi.FILE_METHOD) == mapi.IS_A_MESSAGE and depth < MAX_DEPTH:
        return properties, _item(_attached_message(attachment), depth + 1)
    if mapi.FILE_DATA in properties and (size := attachment.size):
        properties[mapi.FILE_DATA] = mapi.BINARY, attachment.read_buffer(size)
    return properties, None


def _attachments(message: Any, depth: int) -> Iterator[tuple[mapi.Properties, mapi.Item | None]]:
    for index in range(message.number_of_attachments):
        try:
            yield _attachment(message.get_attachment(index), depth)
        except OSError:
            yield _LOST_ATTACHMENT, None


def _item(message: Any, depth: int = 0) -> mapi.Item:
    recipients = []
    with suppress(OSError):  # The message's own properties also list their names.
        recipients = [*map(_properties, table.record_sets)] if (table := message.recipients) else []
    attachments = [*_attachments(message, depth)]
    return mapi.Item(_properties(message.get_record_set(0)), recipients, attachments)


def _folder(folder: Any, names: list[str], most_bytes: int) -> Iterator[Piece]:
    try:
        count, folders = folder.number_of_sub_messages, list(folder.sub_folders)
    except OSError:
        yield Piece(UNREAD, json.dumps([names, f"the folder is {DAMAGED}"]))
        return
    for index in range(count):
        try:
            item = _item(folder.get_sub_message(index))
            data = mapi.as_mime(item)
            problem = TOO_LARGE if len(data) > most_bytes else None
        except (OSError, MemoryError) as error:
            problem = DAMAGED if isinstance(error, OSError) else TOO_LARGE
        if problem:
            yield Piece(UNREAD, json.dumps([names, f"its message {index + 1} is {problem}"]))
        else:
            yield Piece(MAIL, json.dumps([names, mapi.identity_of(item)]), data)
    for inner in folders:
        yield from _folder(inner, [*names, inner.name or ""], most_bytes)


def read(file: IO[bytes], most_bytes: int) -> Iterator[Piece]:
    """Yield each item as MIME. Its name is JSON: its folders, and its identity or a reason."""
    opened = pypff.open_file_object(file)
    yield from _folder(opened.root_folder, [], most_bytes)
