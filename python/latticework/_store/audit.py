"""The audit log: who did what to which messages of an archive, and when.

It is a file of its own that is only appended to, so a reader can add to it without a turn as a
writer. Each entry begins with a line feed, so one that a crash has cut short spoils no other.
"""

import json
import os
import pwd
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from latticework._base.errors import Error, NotFound
from latticework._base.files import explained, publish, temporary_name
from latticework._formats.header import HEADER_BYTES, Header, Kind, checksum, read_header

FILE_NAME = "audit"
ACTIONS = "added", "deleted", "fetched", "listed", "annotated", "held", "released"

credential_in_use = ContextVar[str | None]("credential_in_use", default=None)  # A server sets it.

_PAGE_BYTES = 1 << 20
_RUNS_IN_AN_ENTRY = 8192
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", re.ASCII)


class AuditEntry(NamedTuple):
    """One thing that somebody did.

    Attributes:
        time: When, in UTC, such as 2026-01-05T09:00:00.000000Z.
        who: The name of a server's credential, or `local:` and a user of the archive's machine.
        action: "added", "deleted", "fetched" for whole messages, "listed" for only their senders
            and subjects, "annotated" for tags and notes, "held" or "released".
        runs: The first and the last id of each run of neighbouring ids.
    """

    time: str
    who: str
    action: str
    runs: tuple[tuple[int, int], ...]

    @property
    def ids(self) -> list[int]:
        """The messages, in order."""
        return [number for first, last in self.runs for number in range(first, last + 1)]


class AuditPage(NamedTuple):
    """Some entries, the place after them, and how many among them were damaged."""

    entries: list[AuditEntry]
    place: int
    damaged: int


def local_user() -> str:
    """Return the name of this process's user."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def _runs(ids: Iterable[int]) -> Iterator[tuple[int, int]]:
    for _, run in groupby(enumerate(sorted(set(ids))), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        yield numbers[0], numbers[-1]


def _line(entry: AuditEntry) -> bytes:
    text = json.dumps(entry, separators=(",", ":")).encode()
    return b"%s %s" % (checksum(text)[:4].hex().encode(), text)


def _entry(line: bytes) -> AuditEntry | None:
    with suppress(TypeError, ValueError, RecursionError):
        time, who, action, runs = json.loads(line[9:])
        entry = AuditEntry(time, str(who), action, tuple((int(a), int(b)) for a, b in runs))
        if _TIME.fullmatch(time) and action in ACTIONS and _line(entry) == line:
            return entry
    return None


class AuditLog:
    """The log in a folder, as the user or the credential that makes this object writes it."""

    def __init__(self, folder: Path, header: Header) -> None:
        self._path, self._header = folder / FILE_NAME, header._replace(rule=0)
        self._credential = credential_in_use.get()

    def record(self, action: str, ids: Iterable[int]) -> None:
        """Add an entry. If the disk is full or read-only, a server logs it, and work goes on."""
        runs, time = [*_runs(ids)], datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        for first in range(0, len(runs), _RUNS_IN_AN_ENTRY):
            who = self._credential or f"local:{local_user()}"
            line = _line(AuditEntry(time, who, action, (*runs[first:][:_RUNS_IN_AN_ENTRY],)))
            try:
                self._append([line], is_synced=action in ("deleted", "held", "released"))
            except Error as error:
                if self._credential:
                    import logging

                    log = logging.getLogger("latticework.server")
                    log.error("%s, so the entry is here: %s", error, line[9:].decode())

    def _create(self) -> None:
        """Make the file whole, for whoever may write the folder, even if root is the first."""
        folder, temporary = self._path.parent.stat(), temporary_name(self._path)
        try:
            with temporary.open("xb") as file:
                file.write(self._header.pack(Kind.AUDIT))
                file.flush()
                os.fchmod(file.fileno(), 0o660 if folder.st_mode & 0o020 else 0o600)
                with suppress(OSError):
                    os.fchown(file.fileno(), -1 if os.geteuid() else folder.st_uid, folder.st_gid)
                os.fsync(file.fileno())
            with suppress(FileExistsError):
                publish(temporary, self._path)
        finally:
            temporary.unlink(missing_ok=True)

    def _append(self, lines: list[bytes], *, is_synced: bool) -> None:
        with explained("write", self._path):
            if not self._path.exists():
                self._create()
            with self._path.open("ab") as file:
                file.write(b"".join(b"\n" + line for line in lines))  # One call, so none mingle.
                file.flush()
                if is_synced:
                    os.fsync(file.fileno())

    def _lines(self, after: int, most_bytes: int = -1) -> tuple[list[bytes], int]:
        try:
            with explained("read", self._path), self._path.open("rb") as file:
                read_header(Kind.AUDIT, memoryview(file.read(HEADER_BYTES)), str(self._path))
                file.seek(min(max(after, HEADER_BYTES), os.fstat(file.fileno()).st_size))
                data = file.read(most_bytes) + file.readline(_PAGE_BYTES)
                return [line for line in data.split(b"\n") if line], file.tell()
        except NotFound:
            return [], after

    def page(self, after: int) -> AuditPage:
        """Return about a megabyte of entries. At the end, the place stays as it is."""
        lines, place = self._lines(after, _PAGE_BYTES)
        entries = [entry for line in lines if (entry := _entry(line))]
        return AuditPage(entries, place, len(lines) - len(entries))

    def last_times(self, action: str, ids: set[int]) -> dict[int, str]:
        """Return when that was last done to each of these messages, if it ever was."""
        entries = sorted(x for x in map(_entry, self._lines(0)[0]) if x and x.action == action)
        return {number: one.time for one in entries for number in ids.intersection(one.ids)}

    def copy_to(self, folder: Path) -> None:
        """Give another folder's log the entries that it lacks, and keep its own."""
        other = AuditLog(folder, self._header)
        known = set(other._lines(0)[0])
        if new := [line for line in self._lines(0)[0] if line not in known]:
            other._append(new, is_synced=True)
