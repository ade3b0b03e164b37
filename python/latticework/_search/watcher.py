"""Following an archive as it grows, and the cursor file that keeps the place across restarts."""

import os
import time
import warnings
from collections.abc import Callable, Container, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from latticework._base.errors import FormatError, InputError, Unavailable
from latticework._base.files import StrPath, new_file, path_text
from latticework._formats.header import Header, Kind, read_small_file, unwrap, wrap
from latticework._query import Query
from latticework._sealed.messages import Hits
from latticework._sealed.token import Token
from latticework._search.reader import Hit, Reader
from latticework._store.store import Store

_OPENED_TOGETHER = 256
_WAIT_SECONDS = 25  # Proxies commonly drop a request that is silent for 30 or 60.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 5

_T = TypeVar("_T")


def cursor_bytes(header: Header, last_id: int) -> bytes:
    """Return a cursor's file."""
    return wrap(Kind.WATCH_CURSOR, header._replace(rule=0), last_id.to_bytes(8, "little"))


def read_cursor(data: bytes, name: str) -> tuple[Header, int]:
    """Return the header and the last id in a cursor's file, or raise FormatError."""
    header, payload = unwrap(Kind.WATCH_CURSOR, data, name)
    if len(payload) != 8 or payload[-1] > 127:
        raise FormatError(f"{name} is malformed: it does not hold one id")
    return header, int.from_bytes(payload, "little")


class Cursor:
    """The last id that a watcher has dealt with: from its file, else `after`, else the newest."""

    def __init__(self, store: Store, path: StrPath | None, after: int | None) -> None:
        self._path = None if path is None else Path(path_text(path)).absolute()
        self._header = store.header
        if self._path is not None and os.path.lexists(self._path):
            header, self.last_id = read_cursor(read_small_file(self._path), str(path))
            store.check_key(header, str(path))
        else:
            self.last_id = -1
            self.move_to(store.last_id() if after is None else after)

    def move_to(self, last_id: int) -> None:
        """Record that every hit up to this id has been dealt with."""
        if last_id > self.last_id and self._path is not None:
            with new_file(self._path, replaces=Kind.WATCH_CURSOR.magic) as file:
                file.write(cursor_bytes(self._header, last_id))
        self.last_id = max(self.last_id, last_id)


def _tell(news: str) -> None:
    """Warn, and add the time, since Python shows a warning only once for the same text."""
    warnings.warn(f"{news} ({time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())})", stacklevel=3)


def _patiently(store: Store, call: Callable[[], _T]) -> _T:
    """Repeat a call for as long as a server is away, and warn when it goes and when it is back."""
    pause = _FIRST_PAUSE_SECONDS
    is_away = False
    while True:
        try:
            if is_away:
                store.last_id()
                _tell(f"{store.name} is back")
                is_away = False
            return call()
        except Unavailable as error:
            if not is_away:
                _tell(f"lost the server, and still trying: {error}")
            is_away = True
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def new_hits(
    store: Store, token: Token, cursor: Cursor, device: str, threads: int | None
) -> Iterator[Hits]:
    """Yield the hits past the cursor as they are committed, for ever.

    Ids only grow, and each answer names the last id that it covers. That number is the only state,
    so a question that is lost or asked twice misses and repeats nothing.
    """
    store = store.impatient()
    while True:
        last_id = _patiently(store, lambda: store.wait(cursor.last_id, _WAIT_SECONDS))
        if last_id < cursor.last_id:
            raise InputError(
                f"cannot watch for messages after {cursor.last_id}: {store.name} ends at {last_id}",
                hint="if it was restored to a new place, ids above the backup's are given anew",
            )
        if last_id > cursor.last_id:
            [hits] = _patiently(
                store, lambda: store.search([token], device, threads, cursor.last_id)
            )
            if hits:
                yield hits
            cursor.move_to(hits._last_id)


class Watch:
    """What `Archive.watch_hits` gives: an iterator of `Hit` that waits for new messages.

    Attributes:
        after: The id after which it started.
    """

    def __init__(
        self,
        _reader: Reader,
        _query: Query | None,
        _cursor: Cursor,
        _new: Iterator[Hits],
        _limit: int,
        /,
    ) -> None:
        self.after = _cursor.last_id
        self._hits = _each_hit(_reader, _query, _cursor, _new, _limit)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Hit:
        return next(self._hits)

    def close(self) -> None:
        """Stop, and record in the cursor file all hits but the last one that was given."""
        self._hits.close()


def _each_hit(
    reader: Reader, query: Query | None, cursor: Cursor, new: Iterator[Hits], limit: int
) -> Generator[Hit]:
    def opened(ids: list[int], undecided: Container[int]) -> list[Hit]:
        return list(reader.hits(ids, undecided, query))

    dealt_with = cursor.last_id
    try:
        for found in new:
            for first in range(0, len(found), _OPENED_TOGETHER):
                ids = found[first : first + _OPENED_TOGETHER]
                for hit in _patiently(reader.store, partial(opened, ids, found._undecided)):
                    yield hit
                    dealt_with, limit = hit.id, limit - 1
                    if not limit:
                        return
                cursor.move_to(ids[-1])
    finally:
        cursor.move_to(dealt_with)
