"""The syntax of other search engines, which is refused: as plain words, it would mislead."""

import re

from latticework._query.lexer import Token
from latticework._text.keywords.fields import WHOLE_FIELDS

_NUMBER = r"[-+]?\d+(?:[.,:]\d+)*[a-zA-Z]{0,2}"
_LIST_THEM = "list the values, as in status:(500 OR 502)"
_RANGE = "write status:500..599 or status:>499, with a field of a table or a log"

# Each pattern is sought in a term that has no quotes, and comes with what it is and what to do.
_SYNTAX = (
    (
        r"^(?:O?NEAR|ADJ|AROUND|WITHIN)(?:[/~:]?\d+)?$|^(?i:o?near|adj|around|pre|w)/(?:\d+|[sp])$"
        r"|^/\d+$",
        "this way to ask for words near each other",
        "write gas NEAR/5 price",
    ),
    (r"^(?:XOR|ANDNOT)$", "this operator", "the operators are AND, OR, NOT and -"),
    (
        rf"^(?:{_NUMBER})?\.\.{_NUMBER}$|^{_NUMBER}\.\.$|^[<>]=?{_NUMBER}$|\w(?:[<>]=?|!=)[-+]?\w+$",
        "this range or comparison",
        _RANGE,
    ),
    (r"~[\d.]*$", "a search for similar words", "write ~budget, budg* or gas NEAR/5 price"),
    (r"\^[\d.]+$", "a weight", "hits are not ranked, so leave it out"),
    (r"\w(?:\|\|?|&&)\w", "this operator", "write OR or AND between the terms"),
    (
        r"^[!\u00ac\u2010-\u2015\u2212]\w",
        "this sign for an exclusion",
        "write a hyphen: gas -power",
    ),
    (r"^\{\w", "a list in braces", "write (gas OR power)"),
)
_IN_A_FIELD = (
    (
        r"^-\w",
        "a minus sign before a field's value",
        "write -status:500 to exclude, or delta:-5..-5",
    ),
    (r"^\d[xX][xX]$", "a wildcard for digits", _RANGE),
    (
        r"^[\[{][^\]}]*$|^[^@]*[^.@]\.\.(?:[^./@][^@]*)?$",
        "this range",
        _RANGE,
    ),
    (r"^[<>]=?[^<>]*$", "this comparison", _RANGE),
    (r"^/.*[\[\\+|$^].*/$", "a regular expression", _LIST_THEM),
    (r"@[^,;]+[,;][^@]+@", "a list of addresses", "write from:(a@example.com OR b@example.com)"),
)


def refuse_foreign_syntax(term: Token, field: str) -> None:
    """Raise QueryError if a term without quotes is written in another engine's syntax."""
    if field == "date" or field in WHOLE_FIELDS or (term.text.isalpha() and term.text.islower()):
        return
    if "://" in term.text or len(term.text) > 1000:
        return
    for pattern, what, advice in _SYNTAX + (_IN_A_FIELD if field else ()):
        if re.search(pattern, term.text):
            raise term.error(f"{what} is not supported", f"{advice}; in quotes, it is plain text")
