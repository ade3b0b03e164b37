"""Following a file by its name, through rotation, truncation and restarts."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from latticework._base.errors import InputError
from latticework._base.files import explained
from latticework._formats.header import read_small_file
from latticework._sources.containers import COMPRESSED_SUFFIX, read_file, read_plain
from latticework._sources.following.bookmark import Bookmark, Predecessor
from latticework._sources.following.rotation import Generation, Tail, rotated, rotated_names
from latticework._sources.pipe import POLL_SECONDS, Stop
from latticework._sources.source import Found, Place, Skipped, Stream, Unreadable
from latticework._text.document import Document
from latticework._text.origin import Origin

_LINES_BEYOND_CHANCE = 16  # Another file that starts with more equal lines is a copy of this one.


def _origin(item: Document | Skipped) -> Origin | None:
    identity = item.identity if isinstance(item, Document) else None
    return identity if isinstance(identity, Origin) else None


def _attach(item: Document | Skipped, origin: Origin, bookmark: Bookmark) -> None:
    """Give a new document its bookmark, in place, since copying it would double the time."""
    object.__setattr__(item, "identity", origin._replace(bookmark=bookmark))


class Follower:
    """Reads each line of a followed file once, from whichever rotated file holds it by now."""

    def __init__(self, place: Place, cursor: Path | None, stop: Stop) -> None:
        self._place = place
        self._path = Path(place.path).absolute()
        self._stop = stop
        self._last_digest = b""
        self._is_finished = False  # Whether the bookmark's file is read to its end, and rotated.
        self._is_truncated = False
        self._must_rewind = False
        self._old_inodes: set[int] = set()
        self._finished_bytes = 0
        self._has_begun = cursor is not None and os.path.lexists(cursor)
        if cursor is not None and self._has_begun:
            self._bookmark, self._last_digest = Bookmark.from_bytes(read_small_file(cursor), cursor)
        else:
            with explained("read", place.path):
                status = self._path.stat()
            self._bookmark = Bookmark(cursor, status.st_ino, status.st_mtime_ns)

    def compare_with(self, has_lost: Callable[[bytes], bool]) -> None:
        """Start the file again if the archive lacks what the cursor counts, as after a restore.

        `has_lost` tells whether the archive lacks the document with a given digest.
        """
        self._must_rewind = any(self._last_digest) and has_lost(self._last_digest)

    def found(self) -> Found:
        """Yield what the file holds and gains, until it is asked to stop."""
        if not self._has_begun:
            self._bookmark.save()  # It may be rotated before anything is stored.
        while True:
            with explained("read", self._place.path), ExitStack() as stack:
                current = Generation.opened(self._path, stack)
                self._old_inodes = {inode for inode, _ in rotated_names(self._path).values()}
                others = rotated(self._path, self._bookmark.modified_ns, stack)
                before = self._open_predecessor(stack)
                if before:
                    yield from self._late_lines(before)
                    others = [one for one in others if one.inode != before.inode]
                if chosen := self._choose(current, others):
                    before = self._open_predecessor(stack)
                    yield from self._read(chosen, before, is_current=chosen is current)
                else:
                    time.sleep(POLL_SECONDS)
            if self._stop.is_set:
                return

    def _open_predecessor(self, stack: ExitStack) -> Generation | None:
        before = self._bookmark.predecessor
        for name, (inode, _) in rotated_names(self._path).items():
            if inode == before.inode != self._bookmark.inode and not COMPRESSED_SUFFIX.search(name):
                return Generation.opened(self._path.with_name(name), stack)
        return None

    def _has_grown(self, before: Generation | None) -> bool:
        """Tell whether the predecessor has gained whole lines."""
        size = os.fstat(before.file.fileno()).st_size if before else 0
        if before is None or size <= self._bookmark.predecessor.size_bytes:
            return False
        return b"\n" in os.pread(before.file.fileno(), 2, max(0, size - 2))

    def _late_lines(self, before: Generation) -> Found:
        """Yield the lines that the predecessor has gained.

        Its last known line is read again too, since that may have been only half written.
        """
        if not self._has_grown(before):
            return
        inode, _, line_number, repeat = self._bookmark.predecessor
        size = os.fstat(before.file.fileno()).st_size
        place = replace(self._place, path=str(before.path), lines_done=max(0, line_number - 1))
        for item in read_file(before.rewound(), place):
            if origin := _origin(item):
                line_number = origin.line_number
                _attach(item, origin, Bookmark.of_late_line(repeat))
            yield item
        after = Predecessor(inode, size, line_number, repeat)
        self._bookmark = self._bookmark._replace(predecessor=after)

    def _holds_bookmark(self, one: Generation) -> bool:
        """Tell whether a file starts with the lines that have been read."""
        bookmark = self._bookmark
        if not bookmark.line_number:
            return one.inode == bookmark.inode
        place = replace(self._place, lines_done=bookmark.line_number - 1, is_line_by_line=True)
        origin = next(filter(None, map(_origin, read_file(one.rewound(), place))), None)
        return origin is not None and origin.line_hash == bookmark.line_hash

    def _find_bookmark(
        self, current: Generation | None, others: list[Generation]
    ) -> Generation | None:
        """Return the file that was being read, or a copy of it."""
        bookmark = self._bookmark
        # With no line read, only a later copy can show that the file has been emptied meanwhile.
        is_blind = self._has_begun and not bookmark.line_number
        is_emptied = is_blind and any(one.modified_ns > bookmark.modified_ns for one in others)
        usable = [] if current is None or self._is_truncated or is_emptied else [current]
        for one in (*others, *usable):
            if one.inode == bookmark.inode and (self._is_finished or self._holds_bookmark(one)):
                return one
        is_certain = self._bookmark.line_number > _LINES_BEYOND_CHANCE
        return next(filter(self._holds_bookmark, others + usable * is_certain), None)

    def _choose(self, current: Generation | None, others: list[Generation]) -> Generation | None:
        """Return the file to read next, with the bookmark moved to it."""
        bookmark, held = self._bookmark, self._find_bookmark(current, others)
        if held and not (
            self._is_finished and held is not current and held.inode == bookmark.inode
        ):
            bookmark = bookmark.rewound() if self._must_rewind else bookmark
            is_from_start = not (bookmark.line_number or bookmark.earlier_starts)
            chosen = held
            self._bookmark = bookmark._replace(inode=held.inode, is_from_start=is_from_start)
        else:
            later = [one for one in others if one.modified_ns > bookmark.modified_ns]
            later = others[others.index(held) + 1 :] if held else later
            if (found := next(iter(later), current)) is None:
                return None
            if bookmark.line_number and not (self._is_finished or self._is_truncated):
                warnings.warn(
                    f"{self._place.path} was replaced while it was not followed, and no rotated "
                    "copy lies beside it; if it had gained lines by then, seal that copy by name",
                    stacklevel=2,
                )
            size = self._finished_bytes if held else None
            chosen = found
            self._bookmark = bookmark.in_next_file(found.inode, found.modified_ns, size)
        self._has_begun = True
        self._must_rewind = self._is_finished = self._is_truncated = False
        return chosen

    def _read(self, one: Generation, before: Generation | None, *, is_current: bool) -> Found:
        place = replace(self._place, is_followed=True, lines_done=self._bookmark.line_number)
        if not is_current:
            found = read_file(one.rewound(), replace(place, path=str(one.path)))
            yield from self._marked(found, lambda: one.modified_ns, may_stop=True)
            self._finish(one.modified_ns, one.file.tell())
            return
        tail = Tail(one, self._old_inodes, self._stop, lambda: self._has_grown(before))
        try:
            found = read_plain(Stream(tail.read, is_live=True), place)
            yield from self._marked(found, lambda: tail.modified_ns)
        except Unreadable as error:
            if not (tail.was_truncated or tail.was_interrupted or tail.has_ended):
                raise InputError(f"cannot follow {place.path}: {error}") from None
            if tail.has_ended:
                yield Skipped(place.path, str(error))
        self._is_truncated = tail.was_truncated
        if tail.has_ended:
            self._finish(tail.modified_ns, tail.offset)

    def _finish(self, modified_ns: int, size_bytes: int) -> None:
        self._bookmark = self._bookmark._replace(modified_ns=modified_ns)
        self._finished_bytes = size_bytes
        self._is_finished = True

    def _marked(
        self, items: Found, modified_ns: Callable[[], int], *, may_stop: bool = False
    ) -> Found:
        """Yield the items, and move the bookmark past each document."""
        for item in items:
            if may_stop and self._stop.is_set:
                return
            if origin := _origin(item):
                self._bookmark = self._bookmark.after(
                    origin.line_number, origin.line_hash, modified_ns()
                )
                _attach(item, origin, self._bookmark)
            yield item
