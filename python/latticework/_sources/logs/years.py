"""The year of a log's line that has none, as in syslog's `Jan  2 03:00:00`."""

import os
import re
import time
import warnings
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import accumulate, pairwise

from latticework._sources.source import Source

_MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_YEARLESS = re.compile(
    rb"^(?:<\d{1,3}>)?\[?(?:(?:[A-Z][a-z]{2} )?(?i:(%s)) {1,2}(\d\d?)"  # Syslog.
    rb"|(0\d|1[0-2])[-./](\d\d)|[IWEF](0\d|1[0-2])(\d\d))"  # Android, and then glog.
    rb" (\d\d:\d\d:\d\d)(?![\d.]*+ (?:[A-Z]{3,5} )?(?:19|20)\d\d\b)" % b"|".join(_MONTHS),
    re.MULTILINE,
)
_DAY_IN_A_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d(?!\d))")
_LOOK_AHEAD_BYTES = 16 << 20
_CLOCKS_DIFFER = timedelta(2)
_LONGEST_PERIOD = timedelta(32)  # A name may have the day on which a monthly file began.


def _month(stamp: re.Match[bytes]) -> int:
    return _MONTHS.index(stamp[1].lower()) + 1 if stamp[1] else int(stamp[3] or stamp[5])


def _years_passed(month: int, next_month: int) -> int:
    """Return 1 at a new year, and -1 for a line of December that comes late."""
    return (next_month - month <= -6) - (next_month - month == 11)


@lru_cache(64)
def _year_before(last: date, month: int, day: int) -> int:
    return last.year - ((month, day) > (last.month, last.day))


class Years:
    """Dates the lines of one file.

    A line is from the twelve months before the file was last written, or else before about a
    date in the file's name. If the lines span more than that, the new years are counted.
    """

    def __init__(self, source: Source) -> None:
        self._place = source.place
        self._is_live = source.stream.is_live or source.place.is_followed
        self._last_day: date | None = None
        self._year = self._month = 0  # Those of the line before, if the new years are counted.
        if self._is_live or source.wide_codec or not _YEARLESS.search(source.text_start):
            return
        ahead = source.stream.peek(_LOOK_AHEAD_BYTES)
        stamps = _YEARLESS.finditer(ahead) if len(ahead) < _LOOK_AHEAD_BYTES else ()
        months = bytes(map(_month, stamps))
        years = [*accumulate((_years_passed(*pair) for pair in pairwise(months)), initial=0)]
        if months and 12 * years[-1] + months[-1] - months[0] >= 12:
            self._year = _year_before(self._latest(), months[-1], 1) - years[-1]
            self._month = months[0]

    def _latest(self) -> date:
        """Return the last day that a line can be from."""
        place = self._place
        if self._last_day is None and (named := _DAY_IN_A_NAME.search(place.name)):
            with suppress(ValueError):
                self._last_day = date(*map(int, named.groups())) + _LONGEST_PERIOD
        if self._last_day is None and (self._is_live or not place.name):
            return date.today() + _CLOCKS_DIFFER
        if self._last_day is None:
            warnings.warn(
                "some lines have no year, so it is taken from when their file was last written; "
                "a date in the file's name, as in messages-20220102, would count instead",
                stacklevel=1,
            )
            written = os.stat(place.path).st_mtime if place.modified is None else place.modified  # noqa: PTH116
            self._last_day = date.fromtimestamp(min(max(written, 0), time.time())) + _CLOCKS_DIFFER
        return self._last_day

    def date_of(self, line: bytes) -> str | None:
        """Return the date of a line that begins with one but has no year, and otherwise None."""
        if not (stamp := _YEARLESS.match(line)):
            return None
        month, day = _month(stamp), int(stamp[2] or stamp[4] or stamp[6])
        if self._year:
            self._year += _years_passed(self._month, month)
            self._month = month
        year = self._year or _year_before(self._latest(), month, day)
        with suppress(ValueError):
            return f"{date(year, month, day)}T{stamp[7].decode()}" if year >= 1900 else None
        return None
