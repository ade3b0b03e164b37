"""The clause for `date:`, which names a period or a range of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING

from latticework._query.clause import Clause, any_of, combine
from latticework._query.lexer import Token
from latticework._query.shape import Operator
from latticework._text.keywords.fields import FIRST_YEAR, LAST_YEAR, hour_keyword
from latticework._text.keywords.words import RULE_VERSION

if TYPE_CHECKING:
    from latticework._text.content import Content

_TIME = r"(\d\d?)(?::(\d\d)(?::(\d\d))?)?"
_PERIOD = re.compile(rf"(\d{{4}})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[Tt ]{_TIME})?)?)?", re.ASCII)
_ZONE = re.compile(r"[Tt ][\d:.]+(?:[Zz]|[+-][\d:]+)$")
_EARLIEST = datetime(FIRST_YEAR, 1, 1)
_LATEST = datetime(LAST_YEAR, 12, 31, 23, 59, 59)
_DAY, _HOUR, _SECOND = timedelta(days=1), timedelta(hours=1), timedelta(seconds=1)
_FORMS = (
    "write date:2001, date:2001-05, date:2001-05-14, date:2001-05-14T09, "
    "date:2001-03..2001-07-15 or date:2001.."
)


@dataclass(frozen=True)
class _Between:
    first: str
    last: str

    def __call__(self, content: Content) -> bool:
        return self.first <= (content.date or "")[: len(self.last)] <= self.last


def _end_of_month(day: date) -> date:
    return day.replace(day=31) if day.month == 12 else date(day.year, day.month + 1, 1) - _DAY


def _period(text: str, token: Token) -> tuple[datetime, datetime]:
    """Return the first and the last second of the period, from a year to a second, in `text`."""
    match = _PERIOD.fullmatch(text)
    if match is None and _ZONE.search(text):
        raise token.error("a time is searched as its message writes it", "leave the zone out")
    if match is None:
        raise token.error("this is not a date or a range of dates", _FORMS)
    parts = [int(part) for part in match.groups() if part]
    try:
        first = datetime(*parts, *[1] * (3 - len(parts)))  # type: ignore[arg-type]
    except ValueError:
        raise token.error(f"the calendar has no {text}", _FORMS) from None
    if len(parts) < 3:
        last_day = _end_of_month(date(first.year, 12 if len(parts) == 1 else first.month, 1))
        return first, datetime.combine(last_day, time(23, 59, 59))
    return first, datetime.combine(first, time(*parts[3:], *(23, 59, 59)[len(parts) - 3 :]))  # type: ignore[arg-type]


def _cover(first: date, last: date) -> Iterator[str]:
    """Yield the fewest periods that make up the days from `first` to `last`.

    Periods nest, so taking the longest that fits at each step is optimal.
    """
    while first <= last:
        if (first.month, first.day) == (1, 1) and date(first.year, 12, 31) <= last:
            length, end = 4, date(first.year, 12, 31)
        elif first.day == 1 and _end_of_month(first) <= last:
            length, end = 7, _end_of_month(first)
        else:
            length, end = 10, first
        yield f"date:{first.isoformat()[:length]}"
        first = end + _DAY


def _part_of_a_day(first: datetime, last: datetime) -> Clause:
    """Return the clause for some hours. The reader decides those that are only partly wanted."""
    hours = []
    for hour in range(first.hour, last.hour + 1):
        start, clause = first.replace(hour=hour, minute=0, second=0), any_of(hour_keyword(hour))
        if start < first or start + _HOUR - _SECOND > last:
            test = _Between(first.isoformat(), last.isoformat())
            clause = Clause(Operator.PHRASE, (clause,), test=test)
        hours.append(clause)
    day = any_of(f"date:{first.date()}", rule=RULE_VERSION)
    return combine(Operator.AND, [day, combine(Operator.OR, hours)])


def _ends(token: Token) -> tuple[datetime, datetime]:
    start, dots, end = token.text.partition("..")
    if not dots:
        return _period(start, token)
    first = _period(start, token)[0] if start else datetime.min
    if ":" in start.replace("T", ":").replace("t", ":") and re.fullmatch(_TIME, end, re.ASCII):
        end = f"{first.date()}T{end}"  # As in 2001-05-14T09..11.
    return first, _period(end, token)[1] if end else datetime.max


def dates(token: Token) -> Clause:
    """Return the clause for a date or a range, with as few keywords as will do."""
    first, last = _ends(token)
    if first > last:
        raise token.error("this range ends before it starts", "put the earlier date first")
    if last < _EARLIEST or first > _LATEST:
        raise token.error(f"only dates from {FIRST_YEAR} to {LAST_YEAR} can be searched for")
    first, last = max(first, _EARLIEST), min(last, _LATEST)
    first_day, last_day = (first - _SECOND).date() + _DAY, (last + _SECOND).date() - _DAY  # Whole.
    parts = [any_of(*_cover(first_day, last_day))] if first_day <= last_day else []
    for day in sorted({first.date(), last.date()}):
        if not first_day <= day <= last_day:
            start = datetime.combine(day, time())
            parts.append(_part_of_a_day(max(first, start), min(last, start + _DAY - _SECOND)))
    return combine(Operator.OR, parts)
