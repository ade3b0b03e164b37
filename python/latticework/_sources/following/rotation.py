"""The files that a log has been rotated to, and a file that is read while it grows."""

import os
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from latticework._base.files import open_to_read
from latticework._sources.containers import COMPRESSED_SUFFIX
from latticework._sources.pipe import POLL_SECONDS, Stop
from latticework._sources.source import BLOCK_BYTES, Unreadable

_HANDOVER_SECONDS = 0.5  # A renamed file is finished once it has been silent for so long.
_COMPARED_BYTES = 256
# After a truncation, a writer that does not append goes on at its old place, and leaves a hole.
_HOLE = bytes(4)
_COARSEST_TIME_NS = 2_000_000_000  # Some compressors keep a file's time only to the second.


class Generation(NamedTuple):
    """An open file that has, or had, the followed name."""

    path: Path
    file: BinaryIO
    inode: int
    modified_ns: int
    rank: int  # Of files that were last written at the same time, the higher is the later.

    @classmethod
    def opened(cls, path: Path, stack: ExitStack, rank: int = 0) -> "Generation | None":
        """Open the file at `path`, or return None if there is none."""
        try:
            file = stack.enter_context(open_to_read(path))
        except FileNotFoundError:
            return None
        status = os.fstat(file.fileno())
        return cls(path, file, status.st_ino, status.st_mtime_ns, rank)

    def rewound(self) -> BinaryIO:
        """Return the file at its start, past any hole that `Tail` would pass over too."""
        start = self.file.seek(0)
        if self.file.read(len(_HOLE)) == _HOLE:
            while (block := self.file.read(BLOCK_BYTES)) and not block.strip(b"\0"):
                pass
            start = self.file.tell() - len(block.lstrip(b"\0"))
        self.file.seek(start)
        return self.file


def rotated_names(path: Path) -> dict[str, tuple[int, int]]:
    """Return the inode and the rank of each file that `path` has been rotated to, by name.

    For `app.log`, such names are `app.log.1`, `app.log-20010514.gz` and `app-2001-05-14.log`.
    """
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    pattern = re.compile(
        rf"{name}[._-](?:old|(\d[\dT._-]*))|{stem}[._-](\d{{4}}-?\d\d-?\d\d[\dT._-]*){suffix}"
    )
    found = {}
    with os.scandir(path.parent) as entries:
        for entry in entries:
            if match := pattern.fullmatch(COMPRESSED_SUFFIX.sub("", entry.name)):
                number = int(re.sub(r"\D", "", match[1] or match[2] or "9999"))
                found[entry.name] = entry.inode(), number if number > 9999 else -number
    # While a file is being compressed, both forms are there.
    twins = {name for name in found if name != COMPRESSED_SUFFIX.sub("", name) in found}
    return {name: entry for name, entry in found.items() if name not in twins}


def rotated(path: Path, since_ns: int, stack: ExitStack) -> list[Generation]:
    """Open the rotated files that were last written at `since_ns` or later, oldest first."""
    while True:
        names = rotated_names(path)
        generations = []
        for name, (_, rank) in names.items():
            earliest_ns = since_ns - _COARSEST_TIME_NS * bool(COMPRESSED_SUFFIX.search(name))
            other = path.with_name(name)
            with suppress(FileNotFoundError):
                if other.is_file() and other.stat().st_mtime_ns >= earliest_ns:
                    generations.append(Generation.opened(other, stack, rank))
        if names == rotated_names(path):  # Otherwise they were renamed meanwhile.
            return sorted(filter(None, generations), key=lambda one: (one.modified_ns, one.rank))


class Tail:
    """Reads a growing file, until another file has taken its name.

    It raises Unreadable if the file is truncated, if it is stopped, or if it is idle while
    `must_yield` says that there is other work.
    """

    def __init__(
        self,
        generation: Generation,
        old_inodes: set[int],
        stop: Stop,
        must_yield: Callable[[], bool],
    ) -> None:
        self._must_yield = must_yield
        self._started = time.monotonic()
        self._generation = generation
        self._descriptor = generation.file.fileno()
        self._stop = stop
        self.offset = 0
        self._head = self._tail = b""
        self._is_in_hole = False
        self._old_inodes = old_inodes | {generation.inode}
        self._listed: tuple[int, list[str]] = 0, []
        self._quiet_since = time.monotonic()
        self.modified_ns = generation.modified_ns
        self.was_truncated = self.was_interrupted = self.has_ended = False

    def read(self, size: int) -> bytes | None:
        """Return the bytes that are new, None after a short wait for some, or b"" at the end."""
        is_asked_to_stop = self._stop.is_set
        status = os.fstat(self._descriptor)
        data = os.pread(self._descriptor, size, self.offset)
        # It may have been emptied and have grown past this place, so its size proves nothing.
        head = os.pread(self._descriptor, len(self._head), 0)
        tail = os.pread(self._descriptor, len(self._tail), self.offset - len(self._tail))
        self.was_truncated = (head, tail) != (self._head, self._tail) or (
            bool(data) and any(map(self._has_gone_into, self._new_neighbours()))
        )
        self.was_interrupted = is_asked_to_stop and not self._stop.allows(len(data))
        if not self.was_interrupted and time.monotonic() - self._started > _HANDOVER_SECONDS:
            self.was_interrupted = not data and self._must_yield()
        if self.was_truncated or self.was_interrupted:
            raise Unreadable("cut short")
        self.modified_ns = status.st_mtime_ns
        if data:
            return self._take(data)
        is_quiet = time.monotonic() - self._quiet_since > _HANDOVER_SECONDS
        if is_quiet and self._is_superseded() and not os.pread(self._descriptor, 1, self.offset):
            self.has_ended = True
            return b""
        time.sleep(POLL_SECONDS)
        return None

    def _new_neighbours(self) -> list[Path]:
        """Return the uncompressed files that have been rotated since reading began."""
        path = self._generation.path
        changed_ns = path.parent.stat().st_mtime_ns
        if changed_ns != self._listed[0] or time.time_ns() - changed_ns < _COARSEST_TIME_NS:
            entries = rotated_names(path).items()
            names = [name for name, (inode, _) in entries if inode not in self._old_inodes]
            self._listed = changed_ns, [x for x in names if not COMPRESSED_SUFFIX.search(x)]
        return [path.with_name(name) for name in self._listed[1]]

    def _has_gone_into(self, copy: Path) -> bool:
        """Tell whether a copy holds what was read and then more, which this file no longer does.

        That shows a truncation after which the file has begun again with the very same bytes.
        """
        with suppress(FileNotFoundError), open_to_read(copy) as file:
            at = max(0, os.fstat(file.fileno()).st_size - _COMPARED_BYTES)
            end = os.pread(file.fileno(), _COMPARED_BYTES, at)
            tail = os.pread(file.fileno(), len(self._tail), self.offset - len(self._tail))
            return tail == self._tail and end != os.pread(self._descriptor, len(end), at)
        return False

    def _take(self, data: bytes) -> bytes | None:
        is_in_hole = self._is_in_hole if self.offset else data.startswith(_HOLE)
        self.offset += len(data)
        self._head += data[: _COMPARED_BYTES - len(self._head)]
        self._tail = (self._tail + data)[-_COMPARED_BYTES:]
        self._quiet_since = time.monotonic()
        data = data.lstrip(b"\0") if is_in_hole else data
        self._is_in_hole = not data
        return data or None

    def _is_superseded(self) -> bool:
        """Tell whether the writer has moved on: a new file under the name must have content."""
        try:
            status = self._generation.path.stat()
        except FileNotFoundError:
            return False
        if status.st_ino == self._generation.inode:
            return False
        return status.st_size > 0 or self._has_later_rotation()

    def _has_later_rotation(self) -> bool:
        with ExitStack() as stack:
            later = rotated(self._generation.path, self.modified_ns + 1, stack)
            return any(one.inode != self._generation.inode for one in later)
