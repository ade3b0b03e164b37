"""Deciding whether the dates of a file, such as `03/04/2023`, have the day or the month first."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace

from latticework._base.errors import LimitExceeded
from latticework._sources.source import Found, Skipped
from latticework._text.document import Document

_MAY_HAVE_SUCH_A_DATE = re.compile(rb"/\d\d?\\?/\d\d|-(?<!\d{3}-)\d\d?-\d{4}")
_MOST_WAITING = 50_000
_MOST_WAITING_BYTES = 32 << 20


def _readings(document: Document) -> dict[bool, str]:
    """Return the document's date for each value of `day_first` that fits, if that matters."""
    if document.dated or not _MAY_HAVE_SUCH_A_DATE.search(document.data):
        return {}
    with suppress(LimitExceeded):
        record = document._record()
        dates = {order: found for order in (True, False) if (found := record.date(order))}
        if len(set(dates.values())) == 2 or len(dates) == 1:
            either = record.date()
            return {order: x for order, x in dates.items() if x == either} or dates
    return {}


class _Decider:
    def __init__(self, day_first: bool | None, may_wait: bool) -> None:
        self._day_first, self._is_given, self._may_wait = day_first, day_first is not None, may_wait
        self._waiting: list[tuple[Document | Skipped, dict[bool, str]]] = []
        self._waiting_bytes = 0
        self._is_mixed = self._has_warned = False

    def take(self, item: Document | Skipped) -> Found:
        dates = _readings(item) if isinstance(item, Document) else {}
        if len(dates) == 1 and not self._is_given:
            [order] = dates
            self._is_mixed |= self._day_first not in (None, order)
            self._day_first = None if self._is_mixed else order
        self._waiting.append((item, dates))
        self._waiting_bytes += len(item.data) if isinstance(item, Document) else 0
        has_room = len(self._waiting) < _MOST_WAITING and self._waiting_bytes < _MOST_WAITING_BYTES
        is_open = self._day_first is None and not self._is_mixed and len(self._waiting[0][1]) == 2
        if not (is_open and has_room and self._may_wait):
            yield from self.release()

    def release(self) -> Found:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        for item, dates in waiting:
            if isinstance(item, Document) and len(dates) == 2:
                if self._day_first is not None:
                    item = replace(item, dated=dates[self._day_first])
                elif not self._has_warned:
                    self._warn(item, dates)
            yield item

    def _warn(self, document: Document, dates: dict[bool, str]) -> None:
        self._has_warned = True
        why = "the file has both orders" if self._is_mixed else "no other date shows the order"
        warnings.warn(
            f"the date of {document.source} is ambiguous: it may be {dates[True][:10]} or "
            f"{dates[False][:10]}, and {why}. Such dates are found only by their year, unless they "
            "are sealed with --day-first or --month-first (day_first= in Python)",
            stacklevel=1,
        )


def with_decided_dates(found: Found, day_first: bool | None, may_wait: bool) -> Found:
    """Pass on documents, and set `dated` where a date can be read two ways.

    A date that can be read only one way decides the others of its file, unless `day_first` does.
    With `may_wait`, documents are held back for a while until such a date comes.
    """
    decider, file = _Decider(day_first, may_wait), ""
    for item in found:
        if isinstance(item, Document) and item.kind == "mail":
            yield from decider.release()
            yield item
            continue
        if isinstance(item, Document) and file != (file := item.source.rpartition("#")[0]):
            yield from decider.release()
            decider = _Decider(day_first, may_wait)
        yield from decider.take(item)
    yield from decider.release()
