"""Terms that stand for many keywords. A reader *expands* each into those that an archive has."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from latticework._base.errors import QueryError
from latticework._text.keywords.fields import link_keyword

if TYPE_CHECKING:
    from latticework._text.content import Content

_SHORTEST_NUMBER = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
# The language that a word is stemmed in if none is named, by the end of its script's block.
_SCRIPTS = (
    *(("\u036f", "english"), ("\u03ff", "greek"), ("\u052f", "russian"), ("\u058f", "armenian")),
    *(("\u05ff", "english"), ("\u06ff", "arabic"), ("\u08ff", "english"), ("\u097f", "hindi")),
)


@cache
def stemmer(language: str) -> Callable[[str], str]:
    """Return Snowball's stemmer for a language's name or its code, or raise QueryError."""
    import Stemmer

    try:
        stem: Callable[[str], str] = Stemmer.Stemmer(language.lower(), 0).stemWord
    except (KeyError, UnicodeError):
        names = ", ".join(Stemmer.algorithms())
        raise QueryError(
            f"there is no stemmer for {language!r}", hint=f"choose from {names}"
        ) from None
    return stem


@dataclass(frozen=True)
class Family:
    """Some of the keywords of `field`, which is "" for those of any text."""

    field: str

    @property
    def start(self) -> str:
        """What all its keywords start with."""
        return f"{self.field}:" if self.field else ""

    def admits(self, keyword: str) -> bool:
        """Tell whether a keyword is one of its own."""
        is_in_field = keyword.startswith(self.start) and (self.field or ":" not in keyword)
        return bool(is_in_field) and self._has(keyword[len(self.field) + bool(self.field) :])

    def _has(self, value: str) -> bool:
        return True


@dataclass(frozen=True)
class Prefix(Family):
    """`hedg*`."""

    text: str

    @property
    def start(self) -> str:
        """What all its keywords start with."""
        return super().start + self.text


@dataclass(frozen=True)
class Stem(Family):
    """`~hedge`."""

    stem: str
    language: str

    @classmethod
    def of(cls, field: str, word: str, language: str | None) -> Stem:
        """Return the family of a word, by default in the usual language of its script."""
        language = language or next((name for end, name in _SCRIPTS if word[0] <= end), "english")
        return cls(field, stemmer(language)(word), language)

    @property
    def start(self) -> str:
        """What all its keywords start with. Other stemmers may change a word's first letter."""
        return super().start + self.stem[:1] * (self.language == "english")

    def _has(self, value: str) -> bool:
        return stemmer(self.language)(value) == self.stem

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Yield where each of its words stands in a line of runs."""
        return (word.span() for word in re.finditer(r"\S+", line) if self._has(word[0]))


@dataclass(frozen=True)
class Range(Family):
    """`status:500..599` or `status:>499`. The keyword `status:500` may also come from `1.500`."""

    least: Decimal
    most: Decimal
    excluded: Decimal | None = None

    def _includes(self, number: Decimal) -> bool:
        return self.least <= number <= self.most and number != self.excluded

    def _has(self, value: str) -> bool:
        return bool(_SHORTEST_NUMBER.fullmatch(value)) and self._includes(Decimal(value))

    def __call__(self, content: Content) -> bool:
        """Tell whether a whole value of the field is in the range."""
        return any(map(self._includes, content.numbers.get(self.field, ())))


@dataclass(frozen=True)
class Thread(Family):
    """`thread:17` or `thread:a1@example.com`. A reader expands it by following links."""

    first: int | str  # A message's id in the archive, or its Message-ID.

    def admits(self, keyword: str) -> bool:
        """Tell whether a keyword shows its message to be in the thread, with no link followed."""
        return isinstance(self.first, str) and keyword in keywords_of_thread([self.first])


def keywords_of_thread(message_ids: list[str]) -> list[str]:
    """Return the keywords of the messages that have one of these Message-IDs, or refer to one."""
    return [keyword for name in message_ids for keyword in (f"id:{name}", link_keyword(name))]
