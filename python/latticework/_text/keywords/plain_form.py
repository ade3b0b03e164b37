"""The plain form of text, which rule 2 cuts into words as well: the text as people type a query.

It is part of the stored format, so each set of characters is spelled out here.
"""

import re
from functools import cache
from unicodedata import normalize

from latticework._text.keywords.unicode_14 import is_assigned

ALSO_UNSPACED = "\u0e80-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaa7f"  # Lao to Khmer.

_HEBREW_MARKS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
_ARABIC_MARKS = "\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed"
_TATWEEL = "\u0640"
_INVISIBLE = "\u00ad\u034f\u061c\u200b-\u200f\u2060\ufeff"  # Soft hyphen, joiners and their like.
_DROPPED = f"[{_HEBREW_MARKS}{_ARABIC_MARKS}{_TATWEEL}{_INVISIBLE}]"
_WITH_A_MARK = "[\u0622-\u0626\u06c0\u06c2\u06d3\ufb1d-\ufdff\ufe70-\ufefc]"  # Or may have one.
_SPELLINGS = {"\u0131": "i", "\u0671": "\u0627"}  # Dotless i, and alef with wasla.

_MAY_HOLD_A_STAMP = re.compile(r":(?:(?<=\d[Tt]\d\d:)\d|\d\d(?:[.,]\d++)?[Zz])", re.ASCII)
# The two letters of `2001-05-14T09:41:07Z`, which would cling to the numbers beside them.
_STAMP_LETTER = re.compile(r"(?<=\d)[Tt](?=\d\d:\d)|(:\d\d(?:[.,]\d++)?)([Zz])\b", re.ASCII)


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """Compile the wide classes, which takes milliseconds, only once text is not ASCII."""
    changed = f"{_DROPPED[1:-1]}{_WITH_A_MARK[1:-1]}{''.join(_SPELLINGS)}"
    return (
        re.compile(f"[{changed}{ALSO_UNSPACED}]"),
        re.compile(f"[{changed}]"),
        re.compile(_DROPPED),
    )


@cache
def _plain_character(character: str) -> str:
    parts = normalize("NFKD", character) if is_assigned(ord(character)) else character
    return "".join(_SPELLINGS.get(part, part) for part in _patterns()[2].sub("", parts))


def plain_form(text: str) -> str | None:
    """Return the plain form of `text`, or None if it would give the same words."""
    plain = None
    if not text.isascii() and _patterns()[0].search(text):
        text = plain = _patterns()[1].sub(lambda match: _plain_character(match[0]), text)
    if _MAY_HOLD_A_STAMP.search(text):
        plain = _STAMP_LETTER.sub(r"\1 \2", text)
    return plain
