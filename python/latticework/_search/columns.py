"""The named values that a list of hits can show of each."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

from latticework._base.arguments import expect, expect_many
from latticework._base.errors import QueryError
from latticework._query.field_names import is_one_slip
from latticework._text.document import Document, Summary

OF_THE_HIT = "id", "snippet", "copies", "tags", "notes", "locked"
OF_THE_SUMMARY = {
    "source": "source",
    "date": "date",
    "from": "sender",
    "subject": "subject",
    "folder": "folder",
}
_OF_THE_DOCUMENT: dict[str, Callable[[Document], object]] = {
    "labels": lambda document: list(document.labels),
    "attachments": lambda document: [one.name for one in document.attachments()],
    "size": lambda document: len(document.data),
    "text": lambda document: document.text,
}
_HEADERS = "to", "cc", "bcc", "reply-to", "message-id", "in-reply-to", "references"
USUAL = *OF_THE_HIT, *OF_THE_SUMMARY, *_OF_THE_DOCUMENT, *_HEADERS
_ALSO_WORDS = (
    "data",
    "dates",
    "gate",
    "label",
    "late",
    "next",
    "rate",
    "side",
    "test",
    "holder",
    "tag",
    "note",
    "votes",
    "nodes",
    "blocked",
    "flags",
    "tabs",
)


def unknown_column(name: str, problem: str, others: Iterable[str] = ()) -> QueryError:
    """Return the error for a name, with the nearest of the usual ones and `others`."""
    close = get_close_matches(name.lower(), [*others, *USUAL], 1, 0.7)
    advice = f"{close[0]} is probably meant" if close else f"every message has {', '.join(USUAL)}"
    return QueryError(problem, hint=f'{advice}; a name in quotes, "{name}", is never questioned')


def checked(names: Iterable[str]) -> tuple[str, ...]:
    """Return distinct names, with the usual ones in lower case, or raise QueryError."""
    typed = [expect(name, str, "a field's name").strip() for name in expect_many(names, "fields")]
    if not all(name.strip('"') for name in typed):
        raise QueryError("a field's name is empty", hint="write --fields id,date,from,subject")
    for name in (name for name in typed if name.lower() not in USUAL + _ALSO_WORDS):
        if any(len(usual) > 3 and is_one_slip(name.lower(), usual) for usual in USUAL):
            raise unknown_column(name, f"there is no field {name}")
    return tuple(dict.fromkeys(x.lower() if x.lower() in USUAL else x for x in typed))


def needs_the_document(names: Iterable[str]) -> bool:
    """Tell whether a summary is not enough for these."""
    return any(name not in OF_THE_HIT and name not in OF_THE_SUMMARY for name in names)


def values(
    names: Iterable[str], summary: Summary | None, document: Document | None
) -> dict[str, object]:
    """Return the value of each name that these can tell, and None for the others."""
    found: dict[str, object] = dict.fromkeys(names)
    for name in found:
        if name in OF_THE_SUMMARY:
            found[name] = summary and getattr(summary, OF_THE_SUMMARY[name])
        elif document and name in _OF_THE_DOCUMENT:
            found[name] = _OF_THE_DOCUMENT[name](document)
        elif document and name not in OF_THE_HIT:
            found[name] = document.field(name.strip('"'))
    return found
