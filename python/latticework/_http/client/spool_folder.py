"""A folder in which sealed batches wait for a server.

Every batch is on disk there before it is sent, so that a kill during an upload loses nothing.
"""

import fcntl
import os
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from latticework._base.errors import FormatError, InputError, StorageError, Unavailable
from latticework._base.files import explained, make_folder, new_file, sync_folder
from latticework._formats import row_file
from latticework._formats.header import Header, Kind
from latticework._http.client.remote import Remote
from latticework._http.protocol import ArchiveDamaged
from latticework._sealed.batch import SealedBatch
from latticework._sealed.messages import Known
from latticework._store.store import Appetite, Commit, Sink
from latticework._text.keywords.words import RULE_VERSION

_RETRY_SECONDS = 1
_ANSWER_SECONDS = 2  # The wait for answers that sealing can do without.
# While the server cannot say what it takes, batches stay as small as any server's limit allows.
_CAUTIOUS_BYTES = 30_000_000
_WANTS_PAIRS = "pairs"  # This file is there if the archive was last seen to grow by that index.
_ABANDONED_SECONDS = 86_400  # A partial file of this age was left by a crash.


class SpoolFolder(Sink):
    """Takes batches in place of a server, and sends them on whenever the server can be reached.

    `connect(seconds)` opens the server's archive with that time-out, or the usual one for None.
    """

    def __init__(
        self,
        path: Path,
        url: str,
        header: Header,
        connect: Callable[[float | None], Remote],
        on_skip: Callable[[str, str], None],
    ) -> None:
        self.path, self.name, self.header = path.absolute(), url, header
        self._connect, self._on_skip = connect, on_skip
        self._quick: Remote | None = None  # For questions. It is None while the server is away.
        self._patient: Remote | None = None  # For uploads.
        self._has_warned = False
        with explained("create", path):
            make_folder(self.path, 0o700)
            for file in self.path.glob("*.partial"):
                with suppress(FileNotFoundError):
                    if file.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        file.unlink()
        with self._unless_away():
            self._reach()

    def waiting(self) -> list[Path]:
        """Return the batches that have not been sent, oldest first."""
        return sorted(self.path.glob("*.batch"))

    def close(self) -> None:
        for remote in filter(None, (self._quick, self._patient)):
            remote.close()

    @contextmanager
    def _unless_away(self) -> Iterator[None]:
        """Leave the block if the server is away, with one warning for each outage."""
        try:
            yield
        except Unavailable as error:
            self._quick = None
            if not self._has_warned:
                warnings.warn(f"{error}; sealed batches wait in {self.path}", stacklevel=3)
            self._has_warned = True

    def _reach(self) -> Remote:
        if self._quick is None or self._patient is None:
            quick = self._connect(_ANSWER_SECONDS)
            quick.check_key(self.header, "the public key")
            self._quick, self._patient = quick, self._patient or self._connect(None)
        return self._patient

    def appetite(self) -> Appetite:
        """Ask the server, or else go by its last answer, so that an outage changes no index."""
        with self._unless_away():
            if self._quick:
                self._remember(appetite := self._quick.appetite())
                return appetite
        return Appetite(
            "pairs" if (self.path / _WANTS_PAIRS).exists() else "blocks", _CAUTIOUS_BYTES
        )

    def _remember(self, appetite: Appetite) -> None:
        with explained("write to", self.path):
            if appetite.index_name == "pairs":
                (self.path / _WANTS_PAIRS).touch(0o600)
            else:
                (self.path / _WANTS_PAIRS).unlink(missing_ok=True)

    def known(self, wanted: Sequence[bytes]) -> dict[bytes, Known] | None:
        with self._unless_away():
            return self._quick.known(wanted) if self._quick else None
        return None

    def has_lost(self, digest: bytes) -> bool:
        self.send()
        return not self.waiting() and super().has_lost(digest)

    def send(self) -> None:
        """Send the waiting batches, and stop early if the server is away."""
        if not self.waiting():
            return
        with explained("read", self.path):
            folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with self._unless_away():
                remote = self._reach()
                fcntl.flock(folder, fcntl.LOCK_EX)  # Several sealers may share the folder.
                for file in self.waiting():
                    self._send(remote, file)
                self._has_warned = False
        finally:
            os.close(folder)

    def _send(self, remote: Remote, file: Path) -> None:
        try:
            data = row_file.map_file(file)
            header = row_file.parse(Kind.BATCH, data, str(file), rule=RULE_VERSION).header
            remote.check_key(header, str(file))
            try:
                remote.send([data], replace=False)
            except StorageError as error:  # The server's disk is full.
                raise Unavailable(str(error)) from None
            file.unlink()
        except ArchiveDamaged:
            raise
        except (FormatError, InputError) as error:
            refused = file.rename(file.with_suffix(".refused"))
            self._on_skip(str(refused), str(error))
        sync_folder(self.path)

    def _keep(self, batch: SealedBatch) -> Commit:
        """Write a batch to the folder. Its messages have no ids until a server stores them."""
        # An entry with only a digest is left out: a restored archive would take it for a deletion.
        entries = [x for x in batch._entries if x.body or x.labels]
        size_bytes = 0
        if entries:
            kept = SealedBatch(batch._header, entries, batch._index, batch._capsules.values())
            name = f"{time.time_ns():020}-{os.urandom(4).hex()}.batch"
            with new_file(self.path / name, private=True) as file:
                size_bytes = sum(map(file.write, kept._parts()))
        stored = [bool(entry.body) for entry in batch._entries]
        labelled = sum(not entry.body for entry in entries)
        return Commit.of(batch, [0] * len(batch), stored, size_bytes, labelled)

    def commit_each(
        self, batches: Iterable[SealedBatch | None], replace: bool
    ) -> Generator[Commit]:
        news, is_over = threading.Event(), threading.Event()
        failures: list[Exception] = []

        def keep_sending() -> None:
            try:
                while not is_over.is_set():
                    news.clear()
                    self.send()
                    (news if self._quick else is_over).wait(_RETRY_SECONDS)
            except Exception as error:
                failures.append(error)

        sender = threading.Thread(target=keep_sending, daemon=True)
        sender.start()
        try:
            for batch in batches:
                if batch is not None:
                    yield self._keep(batch)
                    news.set()
                del batch  # It must not stay in memory while the next is sealed.
                if failures:
                    break
        finally:
            is_over.set()
            news.set()
        sender.join()
        if failures:
            raise failures[0]
        self.send()
