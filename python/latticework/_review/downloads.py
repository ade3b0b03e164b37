"""Files for the browser to save. None is written to a disk on its way."""

import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

import latticework as lw
from latticework._review.desk import Desk

_BYTES = "application/octet-stream"
_COLUMNS = "id", "date", "from", "to", "cc", "subject", "folder", "tags", "notes", "locked"


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def whole_file(name: str, data: bytes) -> Response:
    """Return a file that a browser saves, and never shows."""
    return Response(data, headers=_saved_as(name), media_type=_BYTES)


def _written_by(write: Callable[[BinaryIO], object]) -> Iterator[bytes]:
    """Yield what a function writes. If it fails, so does the download."""

    def run(descriptor: int) -> None:
        with os.fdopen(descriptor, "wb") as file:
            write(file)

    reading, writing = os.pipe()
    with ThreadPoolExecutor(1) as thread, os.fdopen(reading, "rb") as pipe:
        done = thread.submit(run, writing)
        while chunk := pipe.read(1 << 16):
            yield chunk
        done.result()


def exported(desk: Desk, query: str, is_table: bool) -> Response:
    """Return the hits of a query as a zip file with a manifest, or as a table."""
    hits = desk.hits(query, detail="id", fields=_COLUMNS) if is_table else desk.hits(query)

    def write(file: BinaryIO) -> None:
        if is_table:
            with io.TextIOWrapper(file, "utf-8-sig", newline="") as table:
                lw.write_csv((hit.fields for hit in hits), table, _COLUMNS)
        else:
            lw.export(hits, file, form="zip", query=query)

    headers = _saved_as("export.csv" if is_table else "export.zip")  # A browser keeps the name.
    return StreamingResponse(_written_by(write), headers=headers, media_type=_BYTES)
