"""Compressed files and tar and zip archives, which are unpacked in memory and in one pass."""

import bz2
import gzip
import lzma
import re
import sys
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import IO, Any, Self

from latticework._sources.clutter import CLUTTER_FOLDERS
from latticework._sources.known_kinds import KINDS
from latticework._sources.pipe import Pipe, Stop, is_live
from latticework._sources.source import (
    BLOCK_BYTES,
    Found,
    Place,
    Skipped,
    Source,
    Stream,
    Unreadable,
    explain,
    narrow_start,
)
from latticework._text.files.zip_names import zip_path

COMPRESSED_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|lzma)$", re.IGNORECASE)

# These limits stop archives that are built to unpack for ever.
_MAX_LAYERS = 6  # A zip of a .tar.gz of gzipped mailboxes has four.
_MAX_ARCHIVES = 2
_FREE_BYTES = 1 << 30
_MAX_EXPANSION = 1000  # It applies past the free bytes. Mail expands 5 times, a dull log 100.
_FREE_LINES = 1 << 20  # A line costs as much time as hundreds of bytes, however short it is.
_MAX_LINES_A_BYTE = 100
_MAX_TAR_HEADER_BYTES = 1 << 20

_DAMAGE: tuple[type[Exception], ...]
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
if sys.version_info >= (3, 14) and find_spec("_zstd"):  # `zipfile` then unpacks zstd too.
    from compression.zstd import ZstdError

    _DAMAGE += (ZstdError,)
# `tarfile` and `zipfile` let these through for impossible fields, and for methods that they lack.
_BAD_HEADERS = (*_DAMAGE, ValueError, IndexError, OverflowError, RuntimeError)

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_STEP_BYTES = 32  # Less than the smallest block of bzip2, which holds 45 MB.
_EMPTY_TAR = bytes(tarfile.RECORDSIZE)
_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}


class _Bomb(Exception):
    """A file expands beyond reason. Unlike `Unreadable`, this ends all the archives around it."""


def _gunzip(packed: Stream) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=packed, mode="rb") as file:
        while piece := file.read1(BLOCK_BYTES):
            yield piece


def _each_stream(
    new: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor], packed: Stream
) -> Iterator[bytes]:
    """Unpack streams that follow one another, with any padding between them.

    `BZ2File` and `LZMAFile` take padding, or a damaged start of a later stream, for the end.
    """
    data = b""
    while data or (data := packed.read()):
        if not (data := data.lstrip(b"\0\r\n\x1a")):
            continue
        decompressor = new()
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or packed.read()):
                raise EOFError
            if piece := decompressor.decompress(data, BLOCK_BYTES):
                yield piece
            data = b""
        data = decompressor.unused_data


_unxz = partial(_each_stream, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
_unlzma = partial(_each_stream, partial(lzma.LZMADecompressor, lzma.FORMAT_ALONE))
# How each kind of compressed file begins, and what unpacks it, in pieces that are never empty.
_UNPACKERS: list[tuple[re.Pattern[bytes], Callable[[Stream], Iterator[bytes]]]] = [
    (re.compile(rb"\x1f\x8b"), _gunzip),
    (re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"), partial(_each_stream, bz2.BZ2Decompressor)),
    (re.compile(rb"\xfd7zXZ\0"), _unxz),
    (re.compile(rb"\]\0\0..\xff{8}", re.DOTALL), _unlzma),
]


class _TarMember(tarfile.TarInfo):
    """Makes `tarfile` report a damaged header, which it would take for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise Unreadable(explain(error)) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        # `tarfile` reads a long name or an extended header whole, whatever size it claims.
        if self.size < 0 or (self.type in b"LKxgX" and self.size > _MAX_TAR_HEADER_BYTES):
            raise Unreadable(f"damaged: a tar header claims {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]  # The hook for subclasses.


def _is_tar(start: bytes) -> bool:
    if len(start) < tarfile.BLOCKSIZE or b"\0" not in start:
        return False
    try:
        tarfile.TarInfo.frombuf(start, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def _is_passed_over(member: Place, archive: Place) -> bool:
    inner = member.parents[len(archive.parents) :]
    return member.is_being_delivered or not CLUTTER_FOLDERS.isdisjoint(inner)


def _reader_of(packed: IO[bytes], method: int) -> Callable[[int], bytes]:
    """Return a function that reads a zip member without unpacking much at once.

    With any method but deflate, `zipfile` unpacks all that it has read, and 4 kB may hold
    gigabytes.
    """
    if method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return packed.read
    assert isinstance(packed, zipfile.ZipExtFile)
    packed.MIN_READ_SIZE = _ZIP_STEP_BYTES
    return lambda _: packed.read1(max(_ZIP_STEP_BYTES, len(packed.peek(1))))


class _Unpacker:
    """Reads one file, and whatever is packed inside it.

    Its methods take `outer`, which says of each container around a stream whether it is an archive.
    """

    def __init__(self, outermost: Stream) -> None:
        self._outermost = outermost
        self._unpacked_bytes = self._unpacked_lines = 0

    def _unpacked(self, read: Callable[[int], bytes]) -> Stream:
        def counted(size: int) -> bytes:
            data = read(size)
            self._unpacked_bytes += len(data)
            packed = self._outermost.bytes_fetched
            if self._unpacked_bytes > _FREE_BYTES + _MAX_EXPANSION * packed:
                raise _Bomb(f"unpacks to over {_MAX_EXPANSION:,} times its size")
            self._unpacked_lines += max(data.count(b"\n"), data.count(b"\r"))
            if self._unpacked_lines > _FREE_LINES + _MAX_LINES_A_BYTE * packed:
                raise _Bomb(f"unpacks to over {_MAX_LINES_A_BYTE} lines for each of its bytes")
            return data

        return Stream(counted, _DAMAGE)

    def read(self, stream: Stream, place: Place, outer: tuple[bool, ...] = ()) -> Found:
        try:
            start = stream.start(_needs_more)[: tarfile.BLOCKSIZE]
            if not any(start) and stream.peek(len(_EMPTY_TAR) + 1) == _EMPTY_TAR:
                return
            unpack = next((unpack for magic, unpack in _UNPACKERS if magic.match(start)), None)
            is_zip = start.startswith(_ZIP_MAGIC)
            if not (unpack or is_zip or _is_tar(start)):
                yield from read_plain(stream, place)
            elif len(outer) == _MAX_LAYERS or (not unpack and sum(outer) == _MAX_ARCHIVES):
                raise Unreadable("archives nested too deeply; unpack the outer one first")
            elif unpack:
                inner = replace(place, name=COMPRESSED_SUFFIX.sub("", place.name))
                pieces = unpack(stream)
                unpacked = self._unpacked(lambda _: next(pieces, b""))
                yield from self.read(unpacked, inner, (*outer, False))
            else:
                read = self._read_zip if is_zip else self._read_tar
                yield from read(stream, place, (*outer, True))
        except (Unreadable, *_BAD_HEADERS) as error:
            yield Skipped(place.path, explain(error))

    def _read_tar(self, stream: Stream, place: Place, outer: tuple[bool, ...]) -> Found:
        with tarfile.open(None, "r|", stream, tarinfo=_TarMember, encoding="utf-8") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # Or it keeps them all.
                inner = place.member(member.name, member.mtime)
                if member.isdir() or _is_passed_over(inner, place):
                    continue
                if member.isfile() and (file := archive.extractfile(member)):
                    content = self._unpacked(file.read)
                    yield from self.read(content, inner, outer)
                elif member.issym() or member.islnk():
                    yield Skipped(inner.path, f"a link to {member.linkname} inside an archive")
                else:
                    yield Skipped(inner.path, "not a regular file")
        # Reading on to the end also has the decompressor compare its checksum.
        while block := stream.read():
            if block.strip(b"\0"):
                raise Unreadable("damaged: data follows the end of the tar archive")

    def _read_zip(self, stream: Stream, place: Place, outer: tuple[bool, ...]) -> Found:
        file = stream.as_file("a zip file over 256 MiB in a pipe or an archive")
        with zipfile.ZipFile(file) as archive:
            if _OFFICE_MEMBERS.intersection(archive.namelist()):
                raise Unreadable("an office document; save it as CSV or text first")
            members = [(zip_path(member), member) for member in archive.infolist()]
            for path, member in sorted(members, key=lambda each: each[0].split("/")):
                inner = place.member(path, time.mktime((*member.date_time, 0, 0, -1)))
                if path.endswith("/") or _is_passed_over(inner, place):
                    continue
                if member.flag_bits & 1:
                    yield Skipped(inner.path, "protected by a password")
                elif (member.external_attr >> 28) == 0o12:
                    yield Skipped(inner.path, "a link inside an archive")
                else:
                    try:
                        with archive.open(member) as packed:
                            content = self._unpacked(_reader_of(packed, member.compress_type))
                            yield from self.read(content, inner, outer)
                    except _BAD_HEADERS as error:
                        yield Skipped(inner.path, explain(error))


def _needs_more(start: bytes, seconds: float) -> bool:
    start = narrow_start(start)
    return any(kind.needs_more(start, seconds) for kind in KINDS if kind.needs_more)


def read_plain(stream: Stream, place: Place) -> Found:
    """Yield the documents of a file that needs no unpacking, or raise Unreadable."""
    source = Source(stream, place, _needs_more)
    for kind in KINDS:
        if (found := kind.read(source)) is not None:
            yield from found
            return


def read_file(file: IO[bytes], place: Place, stop: Stop | None = None) -> Found:
    """Yield the documents in an open file, and what had to be skipped. A pipe needs a `stop`."""
    if stop and is_live(file):
        stream = Stream(Pipe(file, stop).read, is_live=True)
    else:
        stream = Stream(getattr(file, "read1", file.read), file=file)
    try:
        yield from _Unpacker(stream).read(stream, place)
    except _Bomb as error:
        yield Skipped(place.path, str(error))
    except MemoryError:
        yield Skipped(place.path, "there is not enough memory to read the rest of it")
