"""The keyword rule: how text, in a message or in a query, is cut into words.

The rule is part of the stored format. Any change to what it gives needs a new `RULE_VERSION`.

Text is folded, then cut into *runs*. A run is either a word, which is one keyword, or a stretch of
a script that is written without spaces, which gives each character and each neighbouring pair.

Rule 1 cuts text as it is written. Rule 2 also cuts its *plain form*, in which more scripts count as
unspaced. The functions here take `is_plain` for that second reading.
"""

import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, groupby, starmap
from unicodedata import category, combining, normalize

from latticework._base.arguments import expect
from latticework._text.keywords.plain_form import ALSO_UNSPACED, plain_form
from latticework._text.keywords.unicode_14 import is_assigned
from latticework._text.utf8 import pieces

FIRST_RULE = 1
RULE_VERSION = 2
MAX_WORD_LENGTH = 64

_WRAPPED_ANYWHERE = (
    "\u0e00-\u0e7f"  # Thai
    "\u3031-\u3035\u3040-\u30ff\u31f0-\u31ff\U0001aff0-\U0001b16f"  # Kana
    "\u3005-\u3007\u3021-\u3029\u3038-\u303c\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"  # Han
    "\U00020000-\U0003134f"
)
_UNSPACED = _WRAPPED_ANYWHERE + "\u1100-\u11ff\u3130-\u318f\ua960-\ua97f\uac00-\ud7ff"  # Hangul
_LATIN_AND_GREEK = (
    "a-z\u00df-\u00f6\u00f8-\u02af\u0370-\u03e1\u03f0-\u03ff\u1d00-\u1dbf\u1e00-\u1fff"
    "\u2c60-\u2c7f\ua722-\ua7ff\uab30-\uab6f"
)
_ACCENTS = "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"

_ACCENTS_TO_DROP = f"(?<=[{_LATIN_AND_GREEK}])[{_ACCENTS}]+"
# Each of these is a pair of patterns, of which `is_plain` picks one.
_RUN = [f"[{_UNSPACED}{more}]+|[^ {_UNSPACED}{more}]+" for more in ("", ALSO_UNSPACED)]
_UNSPACED_CHARACTER = [f"[{_UNSPACED}{more}]" for more in ("", ALSO_UNSPACED)]
_WRAP = [
    rf"(?<=[{beside}])(?:\r{{0,2}}\n|\r)(?:>[> ]*+)?(?=[{beside}])"
    # Text is not yet folded when it is unwrapped, so it may have half-width kana.
    for beside in (f"{_WRAPPED_ANYWHERE}\uff66-\uff9f{more}" for more in ("", ALSO_UNSPACED))
]
_POSSIBLE_PILE_OF_MARKS = r"[^\w\x00-\x7f]{32,}"

_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256)).lower()
_BLANKED = bytes(32 if byte == 32 else 0 for byte in range(256))
_TOO_LONG = bytes(MAX_WORD_LENGTH + 1)

# Wide character classes take milliseconds to compile, and a query in ASCII needs none of them.
_compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)


class _Translation(dict[int, str]):
    """A table for `str.translate` that fills itself as characters are met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code_point: int) -> str:
        if len(self) >= 1 << 16:
            self.clear()
        self[code_point] = result = self._rule(chr(code_point))
        return result


def _decompose(character: str) -> str:
    if not is_assigned(ord(character)) or category(character) == "Cs":
        return " "
    if "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef":
        return ""  # A variation selector picks a glyph; nobody types one into a query.
    return normalize("NFKD", character)


_DECOMPOSED = _Translation(_decompose)
_SEPARATED = _Translation(lambda character: character if category(character)[0] in "LMN" else " ")


def _order_marks(match: re.Match[str]) -> str:
    """Put marks into canonical order, which `normalize` would do in quadratic time."""
    groups = groupby(match[0], key=lambda character: combining(character) > 0)
    return "".join("".join(sorted(group, key=combining)) for _, group in groups)


def fold(text: str) -> str:
    """Return `text` in NFKC, with its case folded and no accents on Latin and Greek letters.

    Surrogates, and code points that Unicode 14 does not assign, become spaces.
    """
    if text.isascii():
        return text.lower()
    text = _compiled(_POSSIBLE_PILE_OF_MARKS).sub(_order_marks, text.translate(_DECOMPOSED))
    text = normalize("NFD", normalize("NFC", text).casefold())
    return normalize("NFC", _compiled(_ACCENTS_TO_DROP).sub("", text))


def is_unspaced(run: str, is_plain: bool = False) -> bool:
    """Tell whether a run is in a script without spaces, such as Han or Thai, and not a word."""
    return run >= "\u0e00" and _compiled(_UNSPACED_CHARACTER[is_plain]).match(run) is not None


def unwrapped(text: str, is_plain: bool = False) -> str:
    """Join lines that meet in a script that is wrapped anywhere, also in a quotation."""
    return text if text.isascii() else _compiled(_WRAP[is_plain]).sub("", text)


def readings(text: str) -> list[tuple[str, bool]]:
    """Return `text`, and then its plain form if that may give other runs, each with `is_plain`."""
    plain = plain_form(text)
    return [(text, False)] if plain is None else [(text, False), (plain, True)]


def runs(text: str, is_plain: bool = False) -> list[str]:
    """Return the words and unspaced stretches of `text`, folded, in order and with repeats."""
    if text.isascii():
        folded = text.encode().translate(_ASCII_WORDS)
        words = folded.decode().split()
        if len(text) > MAX_WORD_LENGTH and _TOO_LONG in folded.translate(_BLANKED):
            return [word[:MAX_WORD_LENGTH] for word in words]
        return words
    found = _compiled(_RUN[is_plain]).findall(fold(text).translate(_SEPARATED))
    trimmed = (run[:MAX_WORD_LENGTH] if run.isascii() else _trim(run, is_plain) for run in found)
    return [run for run in trimmed if run]


def _trim(run: str, is_plain: bool) -> str:
    if is_unspaced(run, is_plain):
        return run
    # A mark at the start sat on a symbol or a space, and is no part of the word that follows.
    for start, character in enumerate(run):
        if category(character)[0] != "M":
            return run[start : start + MAX_WORD_LENGTH]
    return ""


def pairs(run: str) -> Iterator[str]:
    """Yield each two neighbouring characters of `run`."""
    return map(operator.add, run, run[1:])


def overlapping_pieces(data: bytes) -> Iterator[str]:
    """Yield UTF-8 in pieces that overlap where a cut would part a pair of unspaced characters."""
    last = ""
    for piece in pieces(data):
        yield last + piece if is_unspaced(last) else piece
        last = piece[-1:]


def piece_keywords(piece: str, is_plain: bool = False) -> list[str]:
    """Return the keywords of a piece of text, in order and with repeats."""
    if piece.isascii():
        return runs(piece)
    found: list[str] = []
    for run in runs(piece, is_plain):
        if is_unspaced(run, is_plain):
            found += chain.from_iterable(zip(run, pairs(run), strict=False))
            found.append(run[-1])
        else:
            found.append(run)
    return found


def keywords(text: str) -> list[str]:
    """Return the distinct keywords of `text` by the archive's rule, in order of first appearance.

    Text is normalised with NFKC and its case is folded; Latin and Greek letters lose their accents.
    A word is a longest run of letters, digits and marks, cut to 64 characters. Han, kana, Hangul
    and Thai give each character and each neighbouring pair. The words of the text's plain form
    follow, which has no Arabic or Hebrew marks, no soft hyphens and no dotless i.

    >>> keywords("O'Reilly's CAFÉ, 大阪")
    ['o', 'reilly', 's', 'cafe', '大', '大阪', '阪']

    Raises:
        InputError: `text` is not a string.
    """
    data = expect(text, str, "text").encode(errors="replace")  # "?" parts words as surrogates do.
    read = chain.from_iterable(map(readings, overlapping_pieces(data)))
    return list(dict.fromkeys(chain.from_iterable(starmap(piece_keywords, read))))
