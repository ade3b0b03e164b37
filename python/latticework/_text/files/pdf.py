"""PDF, read by PDFium: the text of its pages, its comments and filled fields, and its files."""

import ctypes
from collections.abc import Iterator
from typing import IO

import pypdfium2
from pypdfium2 import raw

from latticework._text.files.formats import FILE, PASSWORD, SCAN, TEXT, UNREAD
from latticework._text.files.sandbox import Piece

# PDFium puts one of these for a hyphen at the end of a line. A soft hyphen is read both ways.
_HYPHENS = dict.fromkeys((0x02, 0xFFFE), "\u00ad")
_LEAST_CHARACTERS = 20  # A scanner or a fax may add a page's number.


def _annotations(page: pypdfium2.PdfPage) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        for key in (b"Contents", b"V"):
            if raw.FPDFAnnot_GetValueType(annotation, key) == raw.FPDF_OBJECT_STRING:
                size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
                units = (ctypes.c_ushort * (size // 2))()
                raw.FPDFAnnot_GetStringValue(annotation, key, units, size)
                yield bytes(units)[:-2].decode("utf-16-le", "replace")
        raw.FPDFPage_CloseAnnot(annotation)


def read(file: IO[bytes], _most_bytes: int) -> Iterator[Piece]:
    """Yield the text of each page. A page that is a picture with hardly any text is a scan."""
    try:
        document = pypdfium2.PdfDocument(file.read())
    except pypdfium2.PdfiumError as error:
        if error.err_code not in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise
        yield Piece(UNREAD, PASSWORD)
        return
    notes: list[str] = []
    has_scan = False
    for page in document:
        text = page.get_textpage().get_text_range(errors="replace").translate(_HYPHENS)
        yield Piece(TEXT, data=text.encode(errors="replace"))
        notes += _annotations(page)
        if len(text.strip()) < _LEAST_CHARACTERS:
            has_scan = has_scan or any(True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        page.close()
    yield Piece(TEXT, data="\n".join(notes).encode(errors="replace"))
    for index in range(document.count_attachments()):
        attached = document.get_attachment(index)
        yield Piece(FILE, attached.get_name(), bytes(attached.get_data()))
    if has_scan:
        yield Piece(UNREAD, SCAN)
    document.close()
