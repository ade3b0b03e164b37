"""A message's HTML, made safe to show.

Three things stand between it and the reviewer, and each would do alone: nh3 leaves no script, form,
link or remote address in it, its policy lets it load nothing, and its frame is a sandbox.
"""

import html
import re
from base64 import b64encode
from collections.abc import Callable
from urllib.parse import unquote

import nh3

import latticework as lw

POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'self'; sandbox allow-same-origin"
)
MOST_CHARACTERS = 1 << 20

_MOST_TAGS = 20_000  # Parsing deep markup takes time that grows with the square of its size.
_MOST_PICTURE_BYTES = 16 << 20
_TAGS = (nh3.ALLOWED_TAGS | {"font", "big", "tfoot"}) - {"area", "map"}
_LAYOUT = "align valign width height bgcolor border cellpadding cellspacing colspan rowspan"
_ATTRIBUTES = {
    "*": {"style", "dir", "lang", "title", "color", "face", "size", "start", *_LAYOUT.split()},
    "a": {"href"},
    "img": {"src", "alt"},
}
# None of these hides text, lifts it out of its place, or takes an address.
_STYLES = {
    *("color", "background-color", "font-family", "font-size", "font-style", "font-weight"),
    *("line-height", "text-align", "text-decoration", "vertical-align", "white-space", "width"),
    *("max-width", "border-collapse", "border-radius", "list-style-type"),
    *(
        box + side
        for box in ("margin", "padding", "border")
        for side in ("", "-top", "-right", "-bottom", "-left")
    ),
}
_PICTURE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}
_INLINE_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,", re.IGNORECASE)
_TAG = re.compile(r'(<(?:[^>"]++|"[^"]*+")*+>)')  # As nh3 writes one.
_LINK = re.compile(r'<a\b(?:[^>"]++|"[^"]*+")*+>')
_START = (
    '<!doctype html><meta charset="utf-8"><meta name="referrer" content="no-referrer"><style>'
    "html{background:#fff;color:#1c1f24;color-scheme:light}"
    "body{margin:12px;font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere;display:flow-root}"
    "img{max-width:100%}a{color:#1d5bc2;text-decoration:underline dotted}pre{white-space:pre-wrap}"
    "blockquote{margin:0 0 0 4px;padding-left:12px;border-left:2px solid #ccd}"
    "mark{background:#ffe28a;color:#000}</style>"
)

Marks = Callable[[str], list[tuple[int, int]]]


def can_be_shown(body: lw.Html) -> bool:
    """Tell whether it is small enough. If not, the page shows its text."""
    return len(body.source) <= MOST_CHARACTERS and body.source.count("<") <= _MOST_TAGS


def _clean(source: str, picture: Callable[[str], str | None], keeps_links: bool) -> str:
    def filtered(_tag: str, name: str, value: str) -> str | None:
        if name == "src":
            return picture(value)
        return None if name == "href" and not keeps_links else value

    return nh3.clean(
        source,
        tags=_TAGS,
        clean_content_tags={"script", "style", "title"},
        attributes=_ATTRIBUTES,
        attribute_filter=filtered,
        link_rel=None,
        url_schemes={"http", "https", "mailto", "cid", "data"},
        filter_style_properties=_STYLES,
    )


def _marked(markup: str, marks: Marks) -> str:
    text, at, pieces = html.unescape(markup), 0, list[str]()
    for start, end in marks(text) if text.strip() else ():
        pieces += html.escape(text[at:start]), f"<mark>{html.escape(text[start:end])}</mark>"
        at = end
    return "".join([*pieces, html.escape(text[at:])])


def _inert(tag: str) -> str:
    """Turn a link's address into its tooltip. To follow it would tell its sender of the review."""
    address = re.search(r' href=("[^"]*+")', tag) if _LINK.fullmatch(tag) else None
    return f"<a title={address[1]}>" if address else tag


def safe_page(body: lw.Html, marks: Marks) -> str:
    """Return a whole page, with the query's terms marked and the message's own pictures in it."""
    room_bytes = _MOST_PICTURE_BYTES

    def picture(address: str) -> str | None:
        nonlocal room_bytes
        if _INLINE_PICTURE.match(address):
            return address
        is_own = address[:4].lower() == "cid:"
        data = body.pictures.get(unquote(address[4:]), b"") if is_own else b""
        kind = next((name for start, name in _PICTURE_TYPES.items() if data.startswith(start)), "")
        if not kind or (room_bytes := room_bytes - len(data)) < 0:
            return None
        return f"data:image/{kind};base64,{b64encode(data).decode()}"

    pieces = _TAG.split(_clean(body.source, lambda address: address, True))
    changed = (_inert(x) if n % 2 else _marked(x, marks) for n, x in enumerate(pieces))
    return _START + _clean("".join(changed), picture, False)  # The sanitiser has the last word.
