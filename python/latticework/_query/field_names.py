"""Advice on a field that mail does not have. It may be a column of a table, or a mistake."""

from collections.abc import Collection
from difflib import get_close_matches
from itertools import chain

from latticework._base.errors import QueryError
from latticework._query.lexer import Token
from latticework._text.keywords.fields import MAIL_FIELDS

# What other mail programs search by, and what to write here.
_ELSEWHERE = {
    "attachment": "write filename:NAME or has:attachment",
    "thread": "a thread of mail takes the id or the Message-ID of one of its messages",
    "tag": "tags are known only to a search with the key, once some message has one",
    "is": "whether a message was read or flagged is not sealed",
    "in": "write folder:NAME",
    **dict.fromkeys(("after", "since", "newer_than"), "write date:2001-05-14.."),
    **dict.fromkeys(("before", "until", "older_than"), "write date:..2001-05-14"),
}
# These differ from a field of mail by one letter, but are usual names of columns.
_WORDS = {
    *("data", "dates", "fate", "filenames", "folders", "gate", "holder", "ids", "labels", "late"),
    *("older", "rate", "subjects", "threads", "threat", "update"),
}


def is_one_slip(name: str, field: str) -> bool:
    """Tell whether one letter is added, dropped or changed, or two are swapped.

    The ratio of `difflib` is too loose to refuse a query by: it takes `room` for `from`.
    """
    same = next((i for i, (a, b) in enumerate(zip(name, field, strict=False)) if a != b), None)
    if same is None:
        return abs(len(name) - len(field)) == 1
    name, field = name[same:], field[same:]
    return field[1:] in (name, name[1:]) or field in (name[1:], name[1::-1] + name[2:])


def _meant(name: str) -> str | None:
    slips = (x for x in sorted(MAIL_FIELDS) if len(x) > 3 and is_one_slip(name, x))
    return {"ot": "to", "too": "to"}.get(name) or next(slips, None)


def is_doubtful(field: Token) -> bool:
    """Tell whether a field is more likely misspelt, or another program's, than a column."""
    name = field.text
    return name not in MAIL_FIELDS | _WORDS and (name in _ELSEWHERE or bool(_meant(name)))


def unknown_field(field: Token, problem: str, known: Collection[str] = ()) -> QueryError:
    """Return the error for a field, with the nearest of mail's fields and the `known` ones."""
    name, others = field.text, sorted(set(known) - MAIL_FIELDS)
    slips = (other for other in others if len(name) > 2 and is_one_slip(name, other))
    close = get_close_matches(name, [*others, *sorted(MAIL_FIELDS)], 1, 0.75)
    longer = (other for other in others if name in other.split("_"))
    meant = next(slips, None) or _meant(name) or next(chain(close, longer), None)
    advice = _ELSEWHERE.get(name) or (meant and f"{meant}: is probably meant")
    if not advice and others:
        advice = f"its fields are {', '.join(others[:20])}{', ...' * (len(others) > 20)}"
    advice = advice or f"mail has {', '.join(sorted(MAIL_FIELDS))}"
    return field.error(
        problem, f'{advice}; to insist on a field of a table or a log, write "{name}":'
    )
