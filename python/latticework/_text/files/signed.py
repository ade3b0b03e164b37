"""Opaque S/MIME, read by asn1crypto. The signature is not checked: it only wraps the message."""

import re
from collections.abc import Iterator
from typing import IO

from asn1crypto.cms import ContentInfo

from latticework._text.files.formats import ENCRYPTED, FILE, MAIL, UNREAD
from latticework._text.files.sandbox import Piece

_ENTITY = re.compile(rb"(?:[!-9;-~]++:.*+\n(?:[ \t].*+\n)*+)*?content-type:", re.IGNORECASE)


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield what is signed, which is a part of a message or any file."""
    outer = ContentInfo.load(file.read())
    if outer["content_type"].native != "signed_data":
        yield Piece(UNREAD, ENCRYPTED)
    elif isinstance(inner := outer["content"]["encap_content_info"]["content"].native, bytes):
        yield Piece(MAIL if _ENTITY.match(inner) else FILE, data=inner)
