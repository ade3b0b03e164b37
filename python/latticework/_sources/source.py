"""`Source`, a file that is being read: its bytes, its place, and what a kind makes of it."""

import codecs
import io
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import IO, Any, NamedTuple

from latticework._text import limits
from latticework._text.document import Document
from latticework._text.origin import Origin
from latticework._text.utf8 import wide_codec

BLOCK_BYTES = 1 << 16
_PATIENCE_SECONDS = 0.3  # A live stream that sends nothing for so long counts as silent.
_MAILDIR_NAME = re.compile(r"^\d{9,10}[._][^.]+\.[^.]|[:;!]2,[A-Za-z]*$")
_serials = count()


class Unreadable(Exception):
    """The rest of a file cannot be read. The message is the reason, for the user."""


class Skipped(NamedTuple):
    """A file or a document that could not be read, and the reason to give the user."""

    path: str
    reason: str


Found = Iterator[Document | Skipped]
# Takes the start of a live stream and the seconds since it began, and says whether to wait.
NeedsMore = Callable[[bytes, float], bool]


def explain(error: Exception) -> str:
    """Return the reason to give a user for an error met while reading."""
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, EOFError):
        return "truncated: the compressed data ends early"
    return f"damaged or truncated: {error}"


class Stream(io.RawIOBase):
    """Bytes that are read once, from a function, and can be looked at before they are consumed.

    If the function fails, all that came before is still delivered. Then every read raises
    `Unreadable`, so that a failure is never taken for the end. The function of a live stream gives
    None when nothing has arrived after a short wait.
    """

    def __init__(
        self,
        read: Callable[[int], bytes | None],
        errors: tuple[type[Exception], ...] = (OSError,),
        *,
        is_live: bool = False,
        file: IO[bytes] | None = None,
    ) -> None:
        self.is_live = is_live
        self._read = read
        self._file = file  # What the function reads from, if that is a whole file.
        self._errors: tuple[type[Exception], ...] = (*errors, Unreadable)
        self._buffer = b""
        self._offset = 0
        self._ended = False
        self._failure: str | None = None
        self._started = 0.0
        self.bytes_fetched = 0

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, or as many as can be had, without consuming them."""
        self._fill(size)
        return self._buffer[self._offset : self._offset + size]

    def read(self, size: int = -1, /) -> bytes:
        """Return the next `size` bytes (a block by default); fewer only near the end."""
        data = self.peek(BLOCK_BYTES if size < 0 else size)
        self._offset += len(data)
        if size and not data and self._failure:
            raise Unreadable(self._failure)
        return data

    def read_some(self, size: int) -> bytes:
        """Return up to `size` bytes that have arrived, waiting only if there are none."""
        self._fill(1)
        return self.read(max(1, min(size, len(self._buffer) - self._offset)))

    def has_more(self, seconds: float = _PATIENCE_SECONDS) -> bool:
        """Tell whether a byte, or the end, comes before a live stream counts as silent."""
        self._fill(1, time.monotonic() + seconds)
        return self._ended or self._offset < len(self._buffer)

    def start(self, needs_more: NeedsMore, size: int = BLOCK_BYTES) -> bytes:
        """Peek at `size` bytes, or at fewer of a live stream as soon as they are enough."""
        self._fill(1)
        self._started = self._started or time.monotonic()
        while True:
            self._fill(size, self._started + _PATIENCE_SECONDS)
            data, now = self._buffer[self._offset : self._offset + size], time.monotonic()
            if self._ended or len(data) == size or not needs_more(data, now - self._started):
                return data

    def _fill(self, size: int, deadline: float | None = None) -> None:
        available = len(self._buffer) - self._offset
        if available >= size or self._ended:
            return
        pieces = [self._buffer[self._offset :]]
        while available < size and not self._ended:
            try:
                piece = self._read(BLOCK_BYTES)
            except self._errors as error:
                piece, self._failure = b"", explain(error)
            self._ended = piece == b""
            if piece:
                pieces.append(piece)
                available += len(piece)
                self.bytes_fetched += len(piece)
            if deadline and self.is_live and time.monotonic() > deadline:
                break
        self._buffer, self._offset = b"".join(pieces), 0

    def rest(self, refusal: str = limits.TOO_LARGE) -> bytes:
        """Return all that is left, or raise `Unreadable(refusal)` if that is over 256 MiB."""
        collected = io.BytesIO()
        while block := self.read():
            if collected.tell() + len(block) > limits.MAX_MESSAGE_BYTES:
                raise Unreadable(refusal)
            collected.write(block)
        return collected.getvalue()

    def as_file(self, refusal: str) -> IO[bytes]:
        """Return the stream as a file that can seek, for a format that is not read in order.

        A pipe or an archive's member is read into memory by `rest`, since plain text must not go
        to a temporary file.
        """
        if self._file is None or not getattr(self._file, "seekable", bool)():
            return io.BytesIO(self.rest(refusal))
        self.bytes_fetched += self._file.seek(0, io.SEEK_END)
        return self._file


def folder_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return those parts of a path that `folder:` can search for."""
    return tuple(name for name in names if name not in ("", "/", ".", "..", "cur", "new"))


@dataclass(frozen=True, slots=True)
class Place:
    """Where a file lies, which decides the folders and the origin of its documents."""

    path: str  # As the user spelled it, for showing.
    parents: tuple[str, ...]  # The folders from the source's own name down, with `cur` and `new`.
    name: str  # Without any suffix for compression. A pipe has none.
    named: bool = False  # Whether the user asked for this very file.
    above: tuple[str, ...] = ()  # The folders on the disk above `parents`.
    home: str = ""  # The name of the folder that holds it, with links resolved.
    is_followed: bool = False
    lines_done: int = 0  # How many lines to pass over, not counting blank ones.
    is_line_by_line: bool = False  # Whether a stack trace is to be left apart from its entry.
    modified: float | None = None  # For an archive's member, when it was last written.
    serial: int = field(default_factory=_serials.__next__, init=False)

    @property
    def is_delivered(self) -> bool:
        """Whether the file lies where a Maildir keeps a message, and is named like one."""
        return self.parents[-1:] in (("cur",), ("new",)) and bool(_MAILDIR_NAME.search(self.name))

    @property
    def is_being_delivered(self) -> bool:
        """Whether the file is a message that is still being written to a Maildir."""
        return self.parents[-1:] == ("tmp",) and bool(_MAILDIR_NAME.search(self.name))

    def folders(self, *inner: str) -> tuple[str, ...]:
        """Return the folders of a message here, or in the `inner` folders below here."""
        return folder_names((*self.parents, *inner))

    def numbered(self, number: int) -> str:
        """Return the source of the file's message or row `number`, which counts from 1."""
        return f"{self.path}#{number}"

    def member(self, path: str, modified: float) -> "Place":
        """Return the place of `path` in this archive. The archive does not count as a folder."""
        *inner, name = [name for name in path.split("/") if name not in ("", ".")] or [""]
        return Place(
            f"{self.path}/{'/'.join([*inner, name])}",
            (*self.parents, *inner),
            name,
            above=self.above,
            home=inner[-1] if inner else self.home,
            modified=modified,
        )

    def whole(self, stream: Stream, what: str, refusal: str = limits.TOO_LARGE) -> bytes:
        """Return the rest of a file that cannot be read bit by bit, because it is `what`."""
        if self.is_followed:
            raise Unreadable(f"it is {what}, and only a log, a table or an mbox can be followed")
        return stream.rest(refusal)

    def message(
        self,
        data: bytes,
        number: int = 0,
        inner: Iterable[str] = (),
        reading: tuple[str, bytes] | None = None,
        **mbox_parts: Any,
    ) -> Document:
        """Return the file's only message, or its message `number` in the folders `inner`."""
        source, folders = self.numbered(number) if number else self.path, self.folders(*inner)
        above = folder_names(self.above)
        origin = Origin("mail", self.serial, data, folders, above, self.home, first_reading=reading)
        return Document(data, source=source, folders=folders, identity=origin, **mbox_parts)


def narrow_start(start: bytes) -> bytes:
    """Convert the start of a file to UTF-8 if it is in UTF-16 or UTF-32."""
    codec = wide_codec(start)
    return codecs.getincrementaldecoder(codec)("replace").decode(start).encode() if codec else start


def whole_lines(start: bytes) -> bytes:
    """Return the start of a file without a byte-order mark, and without an unfinished line."""
    return start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1].removeprefix(codecs.BOM_UTF8)


class Source:
    """A file that is neither compressed nor an archive, and of which nothing is consumed yet.

    Attributes:
        stream: Its bytes as they are.
        place: Where it lies.
        wide_codec: Its codec, if it is in UTF-16 or UTF-32.
        start: The first block of `narrow()`, by which a kind recognises the file.
        text_start: The first block of `text()`.
    """

    def __init__(self, stream: Stream, place: Place, needs_more: NeedsMore) -> None:
        self.stream, self.place = stream, place
        self.start = stream.start(needs_more)
        self.wide_codec = wide_codec(self.start)
        if self.wide_codec:  # A byte of UTF-8 may take four, and so does the byte-order mark.
            self.start = narrow_start(stream.start(needs_more, 4 * BLOCK_BYTES + 4))[:BLOCK_BYTES]
        self.text_start = self.start.removeprefix(codecs.BOM_UTF8)

    def narrow(self) -> Stream:
        """Return its bytes, converted to UTF-8 if they are in UTF-16 or UTF-32."""
        if not self.wide_codec:
            return self.stream
        decoder = codecs.getincrementaldecoder(self.wide_codec)("replace")

        def read(size: int) -> bytes | None:
            if not self.stream.has_more():
                return None
            block = self.stream.read_some(size)
            text = decoder.decode(block, final=not block).encode()
            return text if text or not block else None

        return Stream(read, is_live=self.stream.is_live)

    def text(self) -> Stream:
        """Return `narrow()` without a byte-order mark."""
        stream = self.narrow()
        stream.read(len(self.start) - len(self.text_start))
        return stream


class SourceKind(NamedTuple):
    """A kind of file that holds documents, such as an mbox or a table.

    Attributes:
        read: Returns the documents of a source, or None, with nothing consumed, if it is of
            another kind. It raises `Unreadable` if the rest of the file cannot be read.
        needs_more: Whether a live stream may yet turn out to be of this kind.
    """

    read: Callable[[Source], Found | None]
    needs_more: NeedsMore | None = None
