"""`Snippet`: the few words of a message around what a query asked for."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from latticework._query.finders import Finder
from latticework._text.document import Document
from latticework._text.keywords.words import is_unspaced, readings, runs
from latticework._text.utf8 import pieces, without_colours

_LENGTH, _BEFORE = 160, 50
_WINDOW, _OVERLAP = 2000, 200
_CHUNK = re.compile(r"[^\s!-/:-@\[-`{-~]+")  # ASCII's punctuation parts words in every reading.
_INNER_CHUNK = re.compile(
    r"[\u2010-\u2027\u3000-\u3003\u300c-\u300f\u00ab\u00bb\uff01\uff0c\uff1f]"
)

Span = tuple[int, int]


class Snippet(NamedTuple):
    """One line of a message's text. `marks` has the start and the end of each term in it."""

    text: str
    marks: tuple[Span, ...] = ()

    def __str__(self) -> str:
        return self.text


def marks_in(text: str, finders: Sequence[Finder]) -> list[Span]:
    """Return where these terms stand in text as it is written, in order and without overlaps."""
    line, starts, places = [" "], [], []  # Each run's start in the line, and its place in the text.
    length = 1
    for chunk in _CHUNK.finditer(_INNER_CHUNK.sub(" ", text)) if finders else ():
        found = runs(*readings(chunk[0])[-1])
        is_aligned, at = sum(map(len, found)) == len(chunk[0]), chunk.start()
        for run in found:
            starts.append(length)
            is_exact = is_aligned and is_unspaced(run, True)
            places.append((at, at + len(run), is_exact) if is_aligned else (*chunk.span(), False))
            line.append(f"{run} ")
            length, at = length + len(run) + 1, at + len(run)
    marks: list[Span] = []
    joined = "".join(line)
    for start, end in sorted(span for finder in finders for span in finder.spans(joined)):
        first, last = bisect_right(starts, start) - 1, bisect_left(starts, end) - 1
        start = places[first][0] + (start - starts[first]) * places[first][2]
        end = places[last][0] + end - starts[last] if places[last][2] else places[last][1]
        if marks and start <= marks[-1][1]:
            start, end = marks[-1][0], max(end, marks.pop()[1])
        marks.append((start, end))
    return marks


def _texts(document: Document) -> Iterator[str]:
    """Yield a document's text in pieces: its body first, and its files only when needed."""
    if document.kind != "mail":
        yield from pieces(document.text.encode())
        return
    from latticework._text.mail.contents import Passage, contents
    from latticework._text.mail.headers import read_head

    data = document._message()
    for found in contents(data, read_head(data)):
        if isinstance(found, Passage):
            yield from pieces(without_colours(found.text))


def _around(text: str, marks: list[Span], is_cut: bool) -> Snippet:
    start = max(0, marks[0][0] - _BEFORE) if marks else 0
    if start or (is_cut and marks):
        start = max(start, text.find(" ", start, marks[0][0]) + 1)
    end = start + _LENGTH
    if end < len(text):
        end = max(text.rfind(" ", end - 20, end), 0) or end
    lead = "… " * bool(start or is_cut)
    shift = len(lead) - start
    inside = tuple((a + shift, min(b, end) + shift) for a, b in marks if a < end)
    return Snippet(lead + text[start:end] + " …" * (end < len(text)), inside)


def snippet_of(document: Document, finders: Sequence[Finder]) -> Snippet:
    """Return the first place that has one of the terms, or else how the text begins."""
    beginning = ""
    if document.kind == "mail":  # A term of a header has no place in the body.
        finders = [one for one in finders if one.field in ("", "filename")]
    for piece in _texts(document):
        text = " ".join(piece.split())
        beginning = beginning or text[: 2 * _LENGTH]
        for at in range(0, len(text) if finders else 0, _WINDOW):
            # Windows overlap, and are cut at spaces where there are any.
            start, end = max(0, at - _OVERLAP), at + _WINDOW + _OVERLAP
            start = max(start, text.find(" ", start, at) + 1)
            window = text[start : max(end, text.find(" ", end, end + _OVERLAP))]
            lines = [f" {' '.join(runs(*read))} " for read in readings(window)]
            is_here = any(True for one in finders for line in lines for _ in one.spans(line))
            if is_here and (marks := marks_in(window, finders)):
                return _around(window, marks, start > 0)
        if beginning and not finders:
            break
    return _around(beginning, [], False)
