"""RTF, read by striprtf."""

import re
from collections.abc import Iterator
from typing import IO

from striprtf.striprtf import rtf_to_text

from latticework._text.files.formats import TEXT
from latticework._text.files.sandbox import Piece
from latticework._text.utf8 import decode

# striprtf leaves these groups out, so they are turned into plain ones.
_SET_APART = re.compile(
    rb"(?<!\\)\{(?:\\\*)?\\(?:shp|shpinst|shptxt|header[lrf]?|footer[lrf]?|footnote|annotation)(?![a-z])"
)


def text_of(rtf: bytes) -> str:
    """Return the text of RTF."""
    text: str = rtf_to_text(
        decode(_SET_APART.sub(rb"{\\par ", rtf.rstrip(b"\0"))), errors="replace"
    )
    # RTF writes a character beyond 16 bits as two surrogates.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield the text of a file."""
    yield Piece(TEXT, data=text_of(file.read()).encode())
