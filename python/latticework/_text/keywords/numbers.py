"""A field's value as a number, however a person or a spreadsheet has written it."""

import re
from decimal import Decimal

_MOST_CHARACTERS = 40
_SWAPPED = str.maketrans(".,", ",.")
_FULL_WIDTH = {0xFEE0 + ord(character): character for character in "0123456789+-.,%"}
_NEGATIVE = re.compile(r"^(?:([$€£¥])-(.+)|\((.+)\)|(.+)-)$")  # As accounts write it.
_NUMBER = re.compile(
    r"(?P<sign>[-+\u2212]?)[$€£¥]? ?(?:"
    r"(?P<grouped>[1-9]\d{0,2}(?P<mark>[ ',])\d{3}(?:(?P=mark)\d{3})*+"
    r"|[1-9]\d{0,2}(?:\.\d{3})++(?=,)|[1-9]\d{0,2}(?:\.\d{3}){2,}+$)"
    r"|(?P<whole>\d*+))(?:[.,](?P<fraction>\d++))?(?P<exponent>[eE][-+]?\d\d?)? ?[$€£¥%]?",
    re.ASCII,
)


def number_in(value: str, decimal_comma: bool = False) -> Decimal | None:
    """Return the number that is the whole of `value`, such as `-3,5`, `12 500` or `$1,200.00`.

    A comma before exactly three digits parts thousands, and a single point never does. With
    `decimal_comma` it is the other way round.
    """
    if len(value) > _MOST_CHARACTERS:
        return None
    value = " ".join(value.translate(_FULL_WIDTH).split())
    value = _NEGATIVE.sub(r"-\1\2\3\4", value) if "-" in value[1:] or "(" in value else value
    if not (found := _NUMBER.fullmatch(value.translate(_SWAPPED) if decimal_comma else value)):
        return None
    whole = re.sub(r"\D", "", found["grouped"] or found["whole"])
    if not (whole or found["fraction"]):
        return None
    sign = "-" * (found["sign"] in ("-", "\u2212"))
    return Decimal(f"{sign}{whole or 0}.{found['fraction'] or 0}{found['exponent'] or ''}")


def number_keyword(field: str, number: Decimal) -> str:
    """Return the keyword of a number in its shortest spelling: `101.0` gives `101`."""
    digits = f"{number:f}" if number else "0"
    return f"{field}:{digits.rstrip('0').rstrip('.') if '.' in digits else digits}"
