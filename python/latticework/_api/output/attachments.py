"""`save_attachments`: writing a message's files to a folder, which no file's name can leave."""

import os
from itertools import count
from pathlib import Path

from latticework._base.arguments import expect
from latticework._base.files import StrPath, explained, new_file, open_to_read, path_text
from latticework._text.document import Document


def _holds(path: Path, data: bytes) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size != len(data):
        return False
    with open_to_read(path) as file:
        return file.read() == data


def save_attachments(document: Document, folder: StrPath) -> list[Path]:
    """Write each of `Document.attachments` into a folder, and return the paths in that order.

    A name is stripped of any folders. No file is overwritten: if another has the name, a number is
    added, and one with the same bytes is left as it is.
    """
    attachments = expect(document, Document, "the document").attachments()
    target, paths = Path(path_text(folder)), []
    with explained("write to", target):
        if attachments:
            target.mkdir(mode=0o700, parents=True, exist_ok=True)
        for attachment in attachments:
            first = target / attachment.safe_name
            names = (first.with_stem(f"{first.stem} ({n})") if n > 1 else first for n in count(1))
            path = next(x for x in names if not os.path.lexists(x) or _holds(x, attachment.data))
            if not os.path.lexists(path):
                with new_file(path, private=True, sync=False) as file:
                    file.write(attachment.data)
            paths.append(path)
    return paths
