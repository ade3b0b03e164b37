"""`read`: documents from files, folders, archives and pipes."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, cast

from latticework._base.arguments import expect, flag, whole_number
from latticework._base.errors import InputError, NotFound
from latticework._base.files import StrPath, path_text
from latticework._sources.containers import read_file
from latticework._sources.date_order import with_decided_dates
from latticework._sources.following.follower import Follower
from latticework._sources.kinds.mailbox import first_envelope
from latticework._sources.pipe import Pipe, Stop, is_live
from latticework._sources.source import Found, Place, Skipped, Stream, Unreadable
from latticework._sources.tree import IsNamed, SourcePath, is_reached, read_path
from latticework._text.document import Document
from latticework._text.mail.headers import read_head
from latticework._text.utf8 import narrow

OnSkip = Callable[[str, str], None]


class Documents(Iterator[Document]):
    """What `read` gives: an iterator that another thread, or a signal handler, can stop.

    Attributes:
        is_live: Whether it may wait long for its next document, as a pipe or a followed file does.
    """

    def __init__(
        self,
        _found: Found,
        _on_skip: OnSkip,
        _stop: Stop,
        _is_live: bool,
        _follower: Follower | None = None,
        /,
    ) -> None:
        self._found = _found
        self._on_skip = _on_skip
        self._stop = _stop
        self.is_live = _is_live
        self._follower = _follower
        self._ahead: list[Document] = []

    def __next__(self) -> Document:
        if self._ahead:
            return self._ahead.pop()
        while isinstance(item := next(self._found), Skipped):
            self._on_skip(*item)
        return item

    def peek(self) -> Document | None:
        """Wait for the next document and return it without consuming it, or None at the end."""
        self._ahead = list(islice(self, 1))
        return self._ahead[0] if self._ahead else None

    def stop(self) -> None:
        """End the iteration soon. What a pipe or a followed file has delivered is still read."""
        self._stop.is_set = True

    def close(self) -> None:
        """Close the files that it has opened, and yield no more."""
        self._ahead.clear()
        cast("Generator[object]", self._found).close()


def read(
    *sources: str | os.PathLike[str] | IO[bytes],
    on_skip: OnSkip | None = None,
    follow: bool = False,
    cursor: StrPath | None = None,
    one_message: bool = False,
    folder: str | None = None,
    limit: int | None = None,
    day_first: bool | None = None,
) -> Documents:
    """Read mail, table rows and log lines, one document at a time and always in the same order.

    What a file holds is told from its content: a message, an mbox, Outlook's PST or MSG, JSON
    Lines, CSV, or a log; any of these may be in a folder tree, a Maildir, a tar or zip archive, or
    compressed with gzip, bzip2 or xz. Memory does not grow with the size of a source. Only what is
    known to hold no mail, such as `.git` and the index files of mail programs, is passed over.

    Args:
        sources: Paths, "-" for standard input, or files that are open for reading bytes. A path
            that is given twice, or lies in a folder that is also given, is read once.
        on_skip: Called with the path and the reason for whatever cannot be read; reading then goes
            on. By default, a warning is issued.
        follow: Go on reading one log, table or mbox as it grows, is rotated or is truncated.
        cursor: With `follow`, a file that records how far `Archive.add` has stored what was read.
            After a restart, reading goes on from there, also in a file that has been rotated since.
        one_message: Take the one open file as exactly one message, whatever lines it holds.
        folder: Put every document in this folder, above its own, so that `folder:` finds it.
        limit: End after so many documents.
        day_first: Whether `03/04/2023` is in April. By default the other dates of its file decide.
            If they do not, it is found only by its year, and a warning says so.

    Raises:
        NotFound: A path does not exist. This is raised by the call, before anything is read.
        InputError: A source is neither a path nor a binary file, or does not fit the options.
    """
    distinct: dict[object, SourcePath | IO[bytes]] = {}
    for source in map(_checked, sources):
        distinct.setdefault(source.real if isinstance(source, SourcePath) else id(source), source)
    wanted = [
        source
        for source in distinct.values()
        if not isinstance(source, SourcePath) or not is_reached(source.real, distinct.__contains__)
    ]
    names = {source.real.name for source in distinct.values() if isinstance(source, SourcePath)}

    def is_named(entry: os.DirEntry[str]) -> bool:
        return entry.name in names and Path(os.path.realpath(entry)) in distinct

    stop, on_skip, follower = Stop(), on_skip or _warn, None
    only = wanted[0] if len(distinct) == 1 else None
    if cursor is not None and not follow:
        raise InputError("a cursor goes with following a file")
    if follow:
        if one_message or not isinstance(only, SourcePath) or not only.real.is_file():
            raise InputError("only one regular file can be followed, by its name")
        saved_in = None if cursor is None else Path(path_text(cursor)).absolute()
        follower = Follower(only.place_of_file(), saved_in, stop)
        found, may_wait = follower.found(), True
    elif one_message:
        if only is None or isinstance(only, SourcePath):
            raise InputError("only standard input, or one open file, can be taken as one message")
        found, may_wait = _one_message(only, stop), is_live(only)
    else:
        found, may_wait = _found(wanted, is_named, stop), any(map(_may_wait, wanted))
    if day_first is not None:
        day_first = flag(day_first, "day_first")
    found = with_decided_dates(found, day_first, not may_wait)
    if folder or limit is not None:
        most = sys.maxsize if limit is None else whole_number(limit, "limit", 1, sys.maxsize)
        found = _placed(found, [expect(folder, str, "folder")] if folder else [], most)
    return Documents(found, on_skip, stop, may_wait, follower)


def _placed(found: Found, folders: list[str], most: int) -> Found:
    """Put each document in `folders`, above its own, and end after `most` documents."""
    for item in found:
        if isinstance(item, Skipped):
            yield item
            continue
        yield replace(item, folders=(*folders, *item.folders)) if folders else item
        if not (most := most - 1):
            return


def _warn(path: str, reason: str) -> None:
    warnings.warn(f"skipped {path!r}: {reason}", stacklevel=3)


def _checked(source: object) -> SourcePath | IO[bytes]:
    """Return a source as an open file or as a path that exists, or raise an error."""
    if isinstance(source, str) and source == "-":
        if not hasattr(sys.stdin, "buffer"):
            raise InputError("standard input is closed, or gives no bytes")
        return sys.stdin.buffer
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        try:
            os.stat(path)  # noqa: PTH116  (Path would take "" for the working directory.)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            raise NotFound(f"{path or repr(path)}: no such file or folder") from None
        except OSError as error:  # The path may exist, and then reading will say what is wrong.
            if error.errno == errno.ENAMETOOLONG:
                raise NotFound(f"{path}: no file can have so long a name") from None
        return SourcePath(path, Path(os.path.realpath(path)))
    if isinstance(source, io.TextIOBase):
        raise InputError("a source must be open for reading bytes, not text", hint='use mode "rb"')
    if not hasattr(source, "read"):
        hints: dict[type, str] = {
            list: "pass several sources as read(*sources)",
            bytes: "wrap the bytes in io.BytesIO, or pass one message to Document",
        }
        raise InputError(
            f"a source must be a path or a binary file, not {type(source).__name__}",
            hint=hints.get(type(source)),
        )
    return cast("IO[bytes]", source)


def _may_wait(source: SourcePath | IO[bytes]) -> bool:
    if not isinstance(source, SourcePath):
        return is_live(source)
    path = source.spelled  # `Path` would raise for one that cannot be reached.
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH110, PTH112, PTH113


def _found(sources: list[SourcePath | IO[bytes]], is_named: IsNamed, stop: Stop) -> Found:
    for source in sources:
        can_be_read_again = not _may_wait(source)
        if isinstance(source, SourcePath):
            found = read_path(source, is_named, stop)
        else:
            found = _read_open_file(source, stop)
        for item in found:
            if can_be_read_again and stop.is_set:
                break
            yield item


def _read_open_file(file: IO[bytes], stop: Stop) -> Found:
    name = getattr(file, "name", None)
    if isinstance(name, str) and os.path.isfile(name):  # noqa: PTH113  (Never raises.)
        return read_file(file, SourcePath(name, Path(os.path.realpath(name))).place_of_file())
    return read_file(file, Place("-", (), "", named=True), stop)


def _one_message(file: IO[bytes], stop: Stop) -> Found:
    """Yield a file as one document. One that is cut off gives none, so its sender tries again."""
    pipe = Pipe(file, stop) if is_live(file) else None
    try:
        data = Stream(pipe.read if pipe else file.read).rest()
    except Unreadable as error:
        yield Skipped("-", str(error))
        return
    if not data or (pipe and pipe.was_cut_off):
        return
    head = read_head(narrow(data))
    if head.headers or (0 < head.body_start < len(data) and not head.stray):
        # A mail server puts the time into a first `From ` line, so a second delivery has another.
        envelope = first_envelope(data)
        reading = ("mail", data[len(envelope) :]) if envelope else None
        yield Place("-", (), "").message(data, reading=reading)
    else:
        yield Document(data, source="-", kind="text")
