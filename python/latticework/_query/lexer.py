"""The tokens of a query. Each knows where it stands, so that an error can point at it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from latticework._base.carets import pointing_at
from latticework._base.errors import QueryError
from latticework._text.keywords.fields import MAIL_FIELDS, field_name

TokenKind = Literal["(", ")", "and", "or", "not", "near", "field", "word", "quoted", "end"]

_QUOTES = '"“”„'  # Word processors and telephones curl them.
_NOT_SPACE = re.compile(r"\S")
_BARE = re.compile(rf"[^\s(){_QUOTES}]+")
_QUOTED = re.compile(rf'"((?:[^"]|"")*+)"|[“”„]([^{_QUOTES}]*+)[{_QUOTES}]')
# A field does not start with a digit, so `10:30` is text.
_FIELD = re.compile(r"((?![0-9.-])[^\s\x00-,/:-?\[-^`{-\x7f“”„]++):")
# Before these, a colon is punctuation: `Re: budget`, `http://x.y`, `C:\mail`, `std::sort`.
_NO_VALUE = re.compile(r"$|[\s):\\]|//")
# Others are also words before a colon, as in `Cc: all` or `thread: main`.
_NEVER_WORDS = MAIL_FIELDS - {"cc", "bcc", "filename", "has", "thread"}
_NEAR = re.compile(r"NEAR|(?i:near)/\d{1,4}", re.ASCII)
_OPERATORS: dict[str, TokenKind] = {"and": "and", "or": "or", "not": "not"}


class Token(NamedTuple):
    """A piece of a query. `text` is a field's name, or a term without its quotes."""

    kind: TokenKind
    text: str
    query: str
    start: int
    end: int

    @property
    def is_quoted(self) -> bool:
        """Whether it was typed in quotes."""
        return self.query[self.start] in _QUOTES

    def error(self, problem: str, hint: str | None = None) -> QueryError:
        """Return an error that shows the query with carets under this token."""
        error = QueryError(f"{problem}\n{pointing_at(self.query, self.start, self.end)}", hint=hint)
        error.span = self.start, self.end
        return error

    def at(self, character: str) -> "Token":
        """Return the place of the first `character` in this token."""
        start = self.query.index(character, self.start)
        return self._replace(start=start, end=start + 1)


def tokens(query: str, *, has_near: bool = True) -> Iterator[Token]:
    """Yield the tokens of `query`. The last is of the kind "end".

    Raises:
        QueryError: A quote is not closed, or a `-` or a field has nothing after it.
    """
    if undecoded := re.search("[\ud800-\udfff]+", query):
        place = Token("word", undecoded[0], query, *undecoded.span())
        raise place.error("these bytes are not text", hint="check that the locale is UTF-8")
    position, is_value = 0, False
    while first := _NOT_SPACE.search(query, position):
        token = _token(query, first.start(), is_value=is_value)
        is_near = has_near and token.kind == "word" and not is_value and _NEAR.fullmatch(token.text)
        yield token._replace(kind="near") if is_near else token
        position, is_value = token.end, token.kind == "field"
    yield Token("end", "", query, len(query), len(query))


def _token(query: str, start: int, *, is_value: bool) -> Token:
    """Return the token at `start`. The value of a field is never an operator or another field."""

    def token(kind: TokenKind, text: str, end: int) -> Token:
        return Token(kind, text, query, start, end)

    first = query[start]
    if first in "()":
        return token("(" if first == "(" else ")", first, start + 1)

    if first in _QUOTES:
        quoted = _QUOTED.match(query, start)
        if quoted is None:
            raise token("quoted", first, start + 1).error("this quote is never closed")
        text, end = (quoted[1] or quoted[2] or "").replace('""', '"'), quoted.end()
        if query.startswith("*", end):
            hint = "join the words by hyphens for a phrase whose last word is open: gas-pri*"
            raise Token("word", "*", query, end, end + 1).error("a * cannot follow a quote", hint)
        names_field = query.startswith(":", end) and not _NO_VALUE.match(query, end + 1)
        if names_field and not is_value and (name := field_name(text)):
            return token("field", name, end + 1)
        return token("quoted", text, end)

    if first == "-" and not is_value:
        minus = token("not", first, start + 1)
        if query[start + 1 : start + 2].isspace():
            raise minus.error("a - must touch the term that it excludes", "write: gas -power")
        return minus

    field = None if is_value else _FIELD.match(query, start)
    if field and (name := field_name(field[1])):
        following = query[field.end() : field.end() + 1]
        if name in _NEVER_WORDS and following.strip() in ("", ")"):
            raise token("field", name, field.end()).error(
                f"{name}: has no value", "put the value right after the colon, with no space"
            )
        if name in _NEVER_WORDS or not _NO_VALUE.match(query, field.end()):
            return token("field", name, field.end())

    bare = _BARE.match(query, start)
    assert bare is not None
    kind = "word" if is_value else _OPERATORS.get(bare[0].lower(), "word")
    return token(kind, bare[0], bare.end())
