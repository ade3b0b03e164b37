"""Rows and messages as the page gets them.

Text with marked terms is a list of strings, in which every second one is marked.
"""

import re
from collections.abc import Iterable

import latticework as lw
from latticework._review import sanitiser
from latticework._review.counts import Json

_MOST_CHARACTERS = 100_000
_MOST_MARKED_CHARACTERS = 20_000
_MOST_IN_A_LINE = 2000
_MOST_LISTED = 500
_NAME = re.compile(r'\s*+"?([^<>"]++)"?\s*+<[^<>]*+>\s*+')


def _pieces(text: str, marks: Iterable[tuple[int, int]]) -> list[str]:
    ends = [0, *(end for mark in marks for end in mark), len(text)]
    return [text[start:end] for start, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007


def _marked(results: lw.Results, text: str | None, field: str) -> list[str]:
    text = (text or "")[:_MOST_IN_A_LINE]
    return _pieces(text, results.marks(text, field))


def _snippet(results: lw.Results, document: lw.Document) -> list[str]:
    return _pieces(*results.snippet(document))


def row(hit: lw.Hit, results: lw.Results) -> Json:
    """Return what the list shows of a hit."""
    if (document := hit.document) is None:
        epoch = (
            f" of epoch {hit.locked.epoch}" if hit.locked and hit.locked.epoch is not None else ""
        )
        why = hit.locked and f"It needs an attribute key{epoch} for: {hit.locked.policy}"
        problem = "Locked" if hit.locked else "Cannot be opened"
        return {"id": hit.id, "problem": problem, "snippet": [why or "It is damaged."]}
    summary = document.summary()
    sender = (summary.sender or "")[:200]
    name = _NAME.fullmatch(sender)
    return {
        "id": hit.id,
        "date": summary.date,
        "sender": name[1].strip() if name else sender,
        "subject": _marked(results, summary.subject, "subject"),
        "snippet": _snippet(results, document),
    }


def line(hit: lw.Hit) -> Json:
    """Return what a thread shows of one of its messages."""
    summary = hit.summary
    texts = (summary.sender, summary.subject) if summary else ("", "Locked")
    sender, subject = ((text or "")[:200] for text in texts)
    return {"id": hit.id, "date": summary and summary.date, "sender": sender, "subject": subject}


def message(document: lw.Document, results: lw.Results) -> Json:
    """Return what the reading pane shows, apart from tags, notes, the thread and HTML."""
    whole, summary, body = document.text, document.summary(), document.html()
    text = whole[:_MOST_CHARACTERS]
    marks, attachments = results.marks(text[:_MOST_MARKED_CHARACTERS]), document.attachments()
    people = zip(
        ("From", "To", "Cc", "Bcc"), document.headers("from", "to", "cc", "bcc"), strict=True
    )
    snippet = _snippet(results, document) if not marks and (attachments or whole != text) else []
    return {
        "id": document.id,
        "subject": _marked(results, summary.subject, "subject"),
        "people": [[name, _marked(results, x, name.lower())] for name, x in people if x],
        "date": summary.date,
        "folder": summary.folder,
        "labels": document.labels,
        "headers": [("Source", document.source), *document.all_headers()[:_MOST_LISTED]],
        "text": _pieces(text, marks),
        "isCut": whole != text,
        "isMail": document.kind == "mail",
        "hasHtml": body is not None and sanitiser.can_be_shown(body),
        "elsewhere": snippet if len(snippet) > 1 else None,
        "files": [{"name": x.safe_name, "size": len(x.data)} for x in attachments[:_MOST_LISTED]],
    }
