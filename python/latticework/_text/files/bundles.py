"""Files that hold other files: zip, tar, and compressed ones. Each call unpacks one layer."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO

from latticework._text.files import office
from latticework._text.files.formats import FILE, MOST_FILES, PASSWORD, UNREAD
from latticework._text.files.sandbox import DAMAGED, TOO_LARGE, Piece
from latticework._text.files.zip_names import zip_path


def _passed_over(name: str, reason: str) -> list[Piece]:
    return [Piece(FILE, name), Piece(UNREAD, reason)]


def read_zip(file: IO[bytes], most_bytes: int) -> Iterator[Piece]:
    """Yield the text of an office document, or else each member. A bad one costs only itself."""
    with zipfile.ZipFile(file) as archive:
        if (document := office.read(archive, file)) is not None:
            yield from document
            return
        for member in archive.infolist()[: MOST_FILES + 1]:
            if (name := zip_path(member)).endswith("/") or name.startswith("__MACOSX/"):
                continue
            if member.flag_bits & 1:
                yield from _passed_over(name, PASSWORD)
            elif member.file_size > most_bytes:
                yield from _passed_over(name, TOO_LARGE)
            else:
                try:
                    with archive.open(member) as packed:
                        data = packed.read(member.file_size)
                except Exception as error:
                    yield from _passed_over(
                        name, TOO_LARGE if type(error) is MemoryError else DAMAGED
                    )
                else:
                    most_bytes -= len(data)
                    yield Piece(FILE, name, data)


def read_tar(file: IO[bytes], most_bytes: int) -> Iterator[Piece]:
    """Yield each regular member."""
    with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as archive:
        for member in islice(filter(tarfile.TarInfo.isfile, archive), MOST_FILES + 1):
            if member.size > most_bytes or not (packed := archive.extractfile(member)):
                yield from _passed_over(member.name, TOO_LARGE)
            else:
                most_bytes -= member.size
                yield Piece(FILE, member.name, packed.read())


def read_compressed(file: IO[bytes], most_bytes: int) -> Iterator[Piece]:
    """Yield the one file inside, which has no name of its own."""
    module = {b"\x1f": gzip, b"B": bz2}.get(file.read(1), lzma)
    file.seek(0)
    with module.open(file) as packed:
        data = packed.read(most_bytes + 1)
    yield Piece(FILE, "", data) if len(data) <= most_bytes else Piece(UNREAD, TOO_LARGE)
