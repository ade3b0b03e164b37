"""`HitSet`: the hits of one query, which are opened a little at a time while the page asks.

The ids are there at once. Counts, folding and every order but that of the ids need each hit's
summary, so until all are known the list stays in the order of sealing.
"""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

import latticework as lw
from latticework._review.desk import Desk
from latticework._review.known_mail import NONE, UNKNOWN, Ids, KnownMail

SORTS = "-date", "date", "from", "subject", "-id", "id"
FOLDS = "copies", "threads", "none"

_ASKED_TOGETHER = 32_768
_STEP = 128


class Listing(NamedTuple):
    """Hits in order. Each *row* of the list is one hit, with those that are folded into it.

    Attributes:
        ids: All the hits.
        rows: The number of each one's row.
        firsts: For each row, the hit that it shows.
        fold: What has been folded.
    """

    ids: Ids
    rows: Ids
    firsts: Ids
    fold: str

    def row_of(self, number: int) -> int | None:
        """Return the row that has a message, if any has."""
        return next(iter(self.rows[self.ids == number].tolist()), None)

    def members(self, start: int, end: int) -> list[list[int]]:
        """Return the hits of each of these rows, starting with the one that it shows."""
        chosen = (start <= self.rows) & (self.rows < end)
        members = [[number] for number in self.firsts[start:end].tolist()]
        for row, number in zip(self.rows[chosen].tolist(), self.ids[chosen].tolist(), strict=True):
            members[row - start] += [number] * (number != members[row - start][0])
        return members


class HitSet:
    """A search, as it was when it ran.

    Attributes:
        ids: The hits, latest first. With a phrase, they grow as the candidates are decided.
        summarised: How many of those, from the first on, have their summaries known.
        is_complete: Whether all hits are there, and summarised.
        unread: Those of the archive's messages that have a file which could not be read.
    """

    def __init__(self, desk: Desk, known: KnownMail, query: str) -> None:
        self._desk, self._known = desk, known
        self.results = desk.hits(query, detail="id", sort="-id")
        candidates = self.results.candidates
        self.ids: Ids = np.array(candidates[::-1] if candidates.exact else [], np.int64)
        self.summarised, self.is_complete = 0, False
        self.unread: Ids = np.zeros(0, np.int64)
        if not candidates.outdated:
            self.unread = np.array(desk.hits("has:unread", detail="id").candidates, np.int64)
        self._steps, self._lock = self._work(), threading.Lock()
        self._listings: dict[tuple[str, str], Listing] = {}

    def _summarise(self) -> Generator[None]:
        while len(some := self.ids[self.summarised :][:_ASKED_TOGETHER]):
            end = self.summarised + len(some)
            missing = np.flatnonzero(self._known.column("state", some) == UNKNOWN)
            try:
                hits = iter(self._desk.hits(some[missing].tolist(), detail="summary"))
            except lw.NotFound:
                self.drop_deleted()
                continue
            places = iter((self.summarised + missing)[_STEP::_STEP].tolist())
            while step := list(islice(hits, _STEP)):
                self._known.learn(step)
                self.summarised = min(next(places, end), len(self.ids))
                yield
            self.summarised = min(end, len(self.ids))

    def _work(self) -> Generator[None]:
        if not self.results.candidates.exact:
            decided, size = iter(self.results), 16
            while step := [hit.id for hit in islice(decided, size)]:
                self.ids, size = np.append(self.ids, step), min(2 * size, 2 * _STEP)
                yield
        yield from self._summarise()
        self.is_complete = True

    def drop_deleted(self) -> None:
        """Leave out the hits that have been deleted since the search."""
        self.ids = self.ids[np.isin(self.ids, self._desk.hits("*", detail="id").candidates)]
        self.summarised, self._listings = min(self.summarised, len(self.ids)), {}

    def advance(self, seconds: float, is_wanted_elsewhere: Callable[[], bool]) -> None:
        """Open more hits for about so long, or until another request needs the processor."""
        deadline = time.monotonic() + seconds
        with self._lock, suppress(StopIteration):
            try:
                next(self._steps)
                while time.monotonic() < deadline and not is_wanted_elsewhere():
                    next(self._steps)
            except lw.Error:  # A server may be back for the next try.
                self.ids = self.ids if self.results.candidates.exact else self.ids[:0]
                self.summarised, self._steps = 0, self._work()
                raise

    def listing(self, sort: str, fold: str) -> Listing:
        """Return the list as it was asked for, or until that can be done, by id and unfolded."""
        ids = self.ids
        if not self.is_complete:
            ids = ids[::-1] if sort in ("id", "date") and self.results.candidates.exact else ids
            return Listing(ids, np.arange(len(ids)), ids, "none")
        if (listing := self._listings.get((sort, fold))) is None:
            sign = -1 if sort.startswith("-") else 1
            ids = ids[np.lexsort((sign * ids, sign * self._known.ranks(sort.lstrip("-"), ids)))]
            groups = -ids
            if fold != "none":
                codes = self._known.column(fold, ids).astype(np.int64)
                groups = np.where(codes == NONE, groups, codes)
            _, starts, members = np.unique(groups, return_index=True, return_inverse=True)
            rows = np.argsort(np.argsort(starts))[members]
            firsts = ids[np.sort(starts)]
            if fold == "copies":  # The same copy shows in every order, and so gets all the notes.
                np.minimum.at(firsts, rows, ids)
            listing = self._listings[sort, fold] = Listing(ids, rows, firsts, fold)
        return listing
