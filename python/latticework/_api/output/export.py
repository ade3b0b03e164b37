"""`export`: writing opened messages to files. No message can choose where it is written."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from latticework._api.output.production import write_zip
from latticework._base.arguments import expect, expect_many
from latticework._base.errors import InputError
from latticework._base.files import StrPath, explained, new_file, open_to_read, path_text, taken
from latticework._search.reader import Hit
from latticework._text.document import Document

Form = Literal["mbox", "text", "zip"]

_FORMS: dict[str, Form] = {".mbox": "mbox", ".zip": "zip"}
_FORMS |= {".txt": "text", ".log": "text", ".jsonl": "text"}
_SUFFIXES = {"mail": "eml", "record": "json", "text": "txt"}
_ENVELOPE = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
_FROM_LINE = re.compile(rb"(?<![^\r\n])(?=>*From )")


def _write_mbox(documents: Iterable[Document], file: BinaryIO) -> int:
    """Write messages from an mbox as they were there, and quote others as mboxrd does."""
    count = 0
    ending, origin = b"\n\n", None
    for document in documents:
        if document.kind != "mail":
            raise InputError(
                f"message {document.id} is a table row or a line, which an mbox cannot hold",
                hint="export to a folder, to NAME.zip, or lines alone to NAME.txt",
            )
        if document.envelope:
            entry = document.envelope + document.data + document.trailer
        else:
            data = _FROM_LINE.sub(b">", document.data)
            entry = _ENVELOPE + data + (b"\n" if data.endswith(b"\n") else b"\n\n")
        previous, origin = origin, document.source.rpartition("#")[0]
        if origin != previous:  # The last message of an mbox may lack its blank line.
            file.write(b"\n" * (2 - min(2, len(ending) - len(ending.rstrip(b"\n")))))
        file.write(entry)
        count, ending = count + 1, entry[-4:].replace(b"\r", b"")
    return count


def _write_files(documents: Iterable[Document], folder: Path) -> int:
    count = 0
    with explained("create", folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for document in documents:
        if document.id is None:
            raise InputError("only documents from an archive have the id that names their file")
        path = folder / f"{document.id}.{_SUFFIXES[document.kind]}"
        with explained("write", path):
            if not path.exists():
                with new_file(path, private=True, sync=False) as file:
                    file.write(document.data)
            else:
                with open_to_read(path) as file:
                    if file.read() != document.data:  # Else an earlier run has written it.
                        raise taken(path)
        count += 1
    return count


def _write_text(documents: Iterable[Document], file: BinaryIO) -> int:
    count = 0
    for document in documents:
        if document.kind == "mail":
            hint = "export to NAME.zip, NAME.mbox or a folder"
            raise InputError(f"message {document.id} is mail, and not a line of a log", hint=hint)
        file.write(document.data + b"\n")
        count += 1
    return count


def _opened(items: Iterable[Document | Hit], left_out: dict[int, str]) -> Iterator[Document]:
    for item in expect_many(items, "documents"):
        if not isinstance(item, Hit):
            yield expect(item, Document, "an item")
        elif item.document is not None:
            yield item.document
        else:
            left_out[item.id] = str(item.locked or "it was not opened")


def export(
    documents: Iterable[Document | Hit],
    target: StrPath | BinaryIO,
    *,
    form: Form | None = None,
    query: str | None = None,
) -> int:
    """Write opened messages byte for byte, and return their number. No file is overwritten.

    Args:
        documents: Such as `Archive.find` or `Archive.hits` gives. A hit that did not open is left
            out, and a zip's manifest says so.
        target: A new file, an open binary file, or else a folder. That gets ID.eml for mail,
            ID.json for a row and ID.txt for a line. A file that is there already with the same
            bytes is left as it is.
        form: "mbox"; "zip", with a manifest; or "text", for lines and rows. By default a path's
            ending decides, which is .mbox, .zip, or for text .txt, .log or .jsonl. An open file
            gets an mbox.
        query: What the manifest of a zip gives as the query.

    Raises:
        InputError: A row or a line was to go into an mbox, or mail into a text file.
        StorageError: A file is in the way.
    """
    if form not in (None, "mbox", "text", "zip"):
        raise InputError(f"form must be 'mbox', 'text' or 'zip', not {form!r}")
    left_out: dict[int, str] = {}
    opened = _opened(expect_many(documents, "documents"), left_out)

    def write(file: BinaryIO) -> int:
        if form == "zip":
            return write_zip(opened, file, query, left_out)
        return (_write_text if form == "text" else _write_mbox)(opened, file)

    if not isinstance(target, str | os.PathLike):
        if not hasattr(target, "write") or isinstance(target, io.TextIOBase):
            raise InputError(
                f"the target must be a path or a binary file, not {type(target).__name__}"
            )
        return write(target)
    path = Path(path_text(target))
    if not (form := form or (None if path.is_dir() else _FORMS.get(path.suffix.lower()))):
        return _write_files(opened, path)
    with new_file(path, private=True) as file:
        return write(file)
