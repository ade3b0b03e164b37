"""The visible text of HTML.

`html.parser` is quadratic on unclosed tags, and what it makes of broken markup changes between
patch releases. No tree is needed to find the text, so one pattern finds the markup. Once one of its
alternatives has begun it always matches, if need be to the end of the input: nothing is read twice.
"""

import io
import re
from html import unescape

from latticework._text.utf8 import pieces, substituted

_TAG_REST = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_MARKUP = re.compile(
    r"<(?:!--(?:-?>|.*?(?:--!?>|\Z))"
    rf"|(?P<hidden>script|style|title|template)(?=[\s/>]){_TAG_REST}"
    r"(?:(?<=/>)|.*?(?:</(?P=hidden)(?=[\s/>])[^>]*+>?|\Z))"
    rf"|/?(?P<tag>[a-z][^\s/>]*+){_TAG_REST}"
    r"|[!?/][^>]*+>?)".encode(),
    re.DOTALL | re.IGNORECASE,
)
# A block starts a new line, and a box a new word. Any other tag leaves a word whole.
_BLOCKS = """
    address article aside blockquote body br caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li main menu
    nav ol optgroup option p pre section summary table tbody tfoot thead tr ul
"""
_BOXES = "audio button embed iframe img input object q rt select svg td textarea th video"
_BREAKS = dict.fromkeys(_BLOCKS.encode().split(), b"\n") | dict.fromkeys(
    _BOXES.encode().split(), b" "
)

_LONG_NUMBER = re.compile(r"&#(?=[0-9]{8})0*+([0-9]{0,8})[0-9]*+")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")  # Hints on where to break a line.
_SPACES = re.compile(r"[ \t\r\n\f]{2,}|[\t\r\n\f]")
_GAPS = re.compile(rb"  +")
_LINE_BREAKS = re.compile(rb" \n[ \n]*+|\n[ \n]++")


def _plain(text: str) -> bytes:
    text = _SPACES.sub(" ", text)
    if "&" in text:
        # `unescape` hands all the digits to `int`, which refuses thousands.
        text = unescape(_LONG_NUMBER.sub(r"&#0\1", text))
    return (text if text.isascii() else _INVISIBLE.sub("", text)).encode()


def _without_markup(html: bytes) -> bytes:
    text = io.BytesIO()
    position = 0
    for markup in _MARKUP.finditer(html):
        if (start := markup.start()) > position:
            for piece in pieces(html, position, start):
                text.write(_plain(piece))
        if (tag := markup["tag"]) and (gap := _BREAKS.get(tag.lower())):
            text.write(gap)
        position = markup.end()
    text.writelines(map(_plain, pieces(html, position)))
    return text.getvalue()


def visible_text(html: bytes) -> bytes:
    """Return the text that a browser shows for `html`, a block to a line. Both are in UTF-8."""
    html = _without_markup(html)
    html = substituted(_GAPS, b" ", html)
    return substituted(_LINE_BREAKS, b"\n", html).strip()
