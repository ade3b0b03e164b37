"""A set of messages for someone else: a zip file with a manifest by which it can be checked."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import BinaryIO

from latticework._api.output.spreadsheet import write_csv
from latticework._base.errors import InputError
from latticework._text.document import Document

_COLUMNS = "id", "file", "line", "folder", "date", "from", "subject", "sha256"
_SHARED_FILES = {"text": "lines.txt", "record": "records.jsonl"}


def _write(archive: zipfile.ZipFile, name: str, data: bytes, now: datetime) -> None:
    member = zipfile.ZipInfo(name, now.timetuple()[:6])
    member.external_attr = 0o100600 << 16
    archive.writestr(member, data, zipfile.ZIP_DEFLATED)


def write_zip(
    documents: Iterable[Document], file: BinaryIO, query: str | None, left_out: Mapping[int, str]
) -> int:
    """Write mail as mail/ID.eml, and all lines and all rows as one file each. Return how many."""
    now, items = datetime.now(UTC), dict[int, dict[str, object]]()
    texts = {name: bytearray() for name in _SHARED_FILES.values()}
    lines = dict.fromkeys(texts, 1)
    archive = zipfile.ZipFile(file, "w")
    try:
        for document in (one for one in documents if one.id not in items):
            if document.id is None:
                raise InputError("only documents from an archive have an id for the manifest")
            name = _SHARED_FILES.get(document.kind, f"mail/{document.id}.eml")
            summary, digest = document.summary(), hashlib.sha256(document.data).hexdigest()
            values = document.id, name, lines.get(name), summary.folder, *summary[1:4], digest
            items[document.id] = dict(zip(_COLUMNS, values, strict=True))
            if name in texts:
                texts[name] += document.data + b"\n"
                lines[name] += document.data.count(b"\n") + 1
            else:
                _write(archive, name, document.data, now)
        for name in filter(texts.get, texts):
            _write(archive, name, bytes(texts[name]), now)
        write_csv(items.values(), table := io.StringIO(), _COLUMNS)
        _write(archive, "manifest.csv", table.getvalue().encode("utf-8-sig"), now)
        manifest = {
            "query": query,
            "exported": now.isoformat(timespec="seconds"),
            "items": [*items.values()],
            "left_out": [{"id": number, "reason": why} for number, why in left_out.items()],
        }
        _write(archive, "manifest.json", json.dumps(manifest, indent=1).encode(), now)
    except BaseException:
        archive.fp = None  # What a pipe has got so far must not end like a whole zip file.
        raise
    archive.close()
    return len(items)
