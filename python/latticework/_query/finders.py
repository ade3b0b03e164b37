"""Where a term stands in text. That decides phrases and NEAR, and marks the words of a snippet.

A finder works on a *line*: the runs of a passage, with one space around each.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from latticework._text.keywords.words import is_unspaced

if TYPE_CHECKING:
    from latticework._text.content import Content

_LONGEST_WORD_AND_SPACE = 65


class Finder(Protocol):
    """A term that has a place in the text of `field`, which is "" for any text."""

    @property
    def field(self) -> str: ...

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Yield where each of its occurrences in a line starts and ends."""


@dataclass(frozen=True)
class Phrase:
    """Runs in a row. `pattern` is the text that a line then holds."""

    field: str
    pattern: str

    @classmethod
    def of(cls, field: str, runs: list[str], is_plain: bool, *, is_open: bool = False) -> Phrase:
        """Return the phrase of these runs. With `is_open`, the last only has to start so."""
        before = "" if is_unspaced(runs[0], is_plain) else " "
        after = "" if is_open or is_unspaced(runs[-1], is_plain) else " "
        return cls(field, f"{before}{' '.join(runs)}{after}")

    def __call__(self, content: Content) -> bool:
        """Tell whether one passage of the field has it."""
        return self.pattern.encode() in content.spaced(self.field)

    def spans(self, line: str) -> Iterator[tuple[int, int]]:
        """Yield where each of its occurrences in a line starts and ends."""
        at, is_inside_a_run = -1, is_unspaced(self.pattern[-1], True)
        while (at := line.find(self.pattern, at + 1)) >= 0:
            end = at + len(self.pattern)
            yield (
                at + self.pattern.startswith(" "),
                end if is_inside_a_run else line.find(" ", end - 1),
            )


def _distance(gap: str) -> int:
    """Return how many words apart the two sides of a gap are. Two unspaced characters are one."""
    return gap.count(" ") + (0 if gap.isascii() else sum(is_unspaced(x, True) for x in gap) // 2)


@dataclass(frozen=True)
class Near:
    """Two terms, in either order, that are at most `most` words apart. Neighbours are 1 apart."""

    sides: tuple[tuple[Finder, ...], tuple[Finder, ...]]  # The alternatives for each.
    most: int

    def __call__(self, content: Content) -> bool:
        """Tell whether one passage of the field has it."""
        lines = re.finditer(rb"[^\n]+", content.spaced(self.sides[0][0].field))
        return any(self._is_in(line[0].decode()) for line in lines)

    def _is_in(self, line: str) -> bool:
        found = (
            (*span, side) for side in (0, 1) for one in self.sides[side] for span in one.spans(line)
        )
        ends = deque[int](maxlen=8), deque[int](maxlen=8)  # The last few may overlap the next.
        for start, end, side in sorted(set(found)):
            before = max((x for x in ends[1 - side] if x <= start), default=None)
            if before is not None:
                is_close = start - before <= _LONGEST_WORD_AND_SPACE * self.most
                if is_close and _distance(line[before:start]) <= self.most:
                    return True
            ends[side].append(end)
        return False
