"""Office documents that are zip files of XML: Word, Excel, PowerPoint and OpenDocument.

Expat walks every part that holds text, so headers, footnotes, comments, text boxes and a speaker's
notes are all read.
"""

import re
from collections.abc import Iterator
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from latticework._text.files.formats import FILE, PASSWORD, SCAN, TEXT, UNREAD
from latticework._text.files.sandbox import Piece

_PART = re.compile(r"(?:word|ppt|xl)/.*\.xml")
# Templates hold prompts such as "Click to edit". The cells of a workbook are read apart.
_NOT_THE_AUTHORS = re.compile(
    r"/(?:\w+Masters|slideLayouts|theme|glossary|worksheets)/|/(?:sharedStrings|styles)\."
)
_EMBEDDED = re.compile(r".*/embeddings/[^/]+|word/[^/]*\.(?:html?|mht|rtf|docx|txt)")
_PICTURES = "word/media/", "ppt/media/", "Pictures/"

_LINES = {"p", "h", "text"}
_GAPS = dict.fromkeys(("tab", "br", "cr", "s", "line-break"), " ") | {"noBreakHyphen": "-"}
_SET_ASIDE = {"delText", "note", "annotation"}  # These may stand in the middle of a word.
_LEFT_OUT = {"binary-data", "Fallback", "rPh"}


def _text(part: IO[bytes], holders: set[str]) -> bytes:
    """Return the characters inside the elements with these local names, a paragraph to a line."""
    flowing: list[str] = []
    aside: list[str] = []
    held = set_aside = left_out = 0
    has_sheets = False

    def add(text: str) -> None:
        if not left_out:
            (aside if set_aside else flowing).append(text)

    def on_tag(name: str, step: int) -> None:
        nonlocal held, set_aside, left_out
        name = name.rpartition(":")[2]
        if name in _LINES or name in _GAPS or (name in _SET_ASIDE and step < 0):
            add(_GAPS.get(name, "\n") if step < 0 or name in _LINES else "")
        held += step * (name in holders)
        set_aside += step * (name in _SET_ASIDE)
        left_out += step * (name in _LEFT_OUT)

    def on_start(name: str, attributes: dict[str, str]) -> None:
        nonlocal has_sheets
        has_sheets = has_sheets or name == "office:spreadsheet"
        if has_sheets and name == "table:table":
            add("\n" + attributes.get("table:name", ""))
        on_tag(name, 1)

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = on_start
    parser.EndElementHandler = lambda name: on_tag(name, -1)
    parser.CharacterDataHandler = lambda text: add(text) if held else None
    parser.ParseFile(part)
    return re.sub(r"\n\s*", "\n", "".join([*flowing, "\n", *aside])).strip().encode()


def _in_order(name: str) -> list[str]:
    """Sort `slide2.xml` before `slide10.xml`, and a document's body before the rest."""
    return [str("document" not in name), *(x.zfill(9) for x in re.split(r"(\d+)", name))]


def _pieces(archive: ZipFile, parts: list[str], holders: set[str]) -> Iterator[Piece]:
    has_text = False
    for name in parts:
        with archive.open(name) as part:
            if text := _text(part, holders):
                has_text = True
                yield Piece(TEXT, data=text)
    for name in filter(_EMBEDDED.fullmatch, archive.namelist()):
        yield Piece(FILE, "", archive.read(name))
    if not has_text and any(name.startswith(_PICTURES) for name in archive.namelist()):
        yield Piece(UNREAD, SCAN)


def _open_xml(archive: ZipFile, file: IO[bytes], parts: list[str]) -> Iterator[Piece]:
    if any(name.startswith("xl/workbook.") for name in archive.namelist()):
        from latticework._text.files.workbooks import read

        yield from read(file)
    yield from _pieces(archive, sorted(parts, key=_in_order), {"t", "delText", "text"})


def read(archive: ZipFile, file: IO[bytes]) -> Iterator[Piece] | None:
    """Return the pieces of an office document, or None for any other zip file."""
    names = archive.namelist()
    if "[Content_Types].xml" in names and any(
        x.startswith(("word/", "ppt/", "xl/")) for x in names
    ):
        parts = [x for x in names if _PART.fullmatch(x) and not _NOT_THE_AUTHORS.search(x)]
        return _open_xml(archive, file, parts)
    if "META-INF/manifest.xml" not in names or not {"content.xml", "encrypted-package"} & {*names}:
        return None
    if b"encryption-data" in archive.read("META-INF/manifest.xml"):
        return iter([Piece(UNREAD, PASSWORD)])
    parts = [name for name in names if name.endswith("content.xml") or name == "styles.xml"]
    return _pieces(archive, sorted(parts, key=lambda name: name != "content.xml"), {"p", "h"})
