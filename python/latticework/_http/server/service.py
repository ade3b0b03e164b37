"""The archive as a server holds it, and the long jobs that run on it."""

import logging
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from latticework._base.compute import scheduler
from latticework._base.errors import FormatError, KeyMismatch, NoArchive
from latticework._formats import row_file
from latticework._formats.header import Header, Kind
from latticework._http import answers, protocol
from latticework._http.server.capacity import Turns
from latticework._http.server.refusals import Refusal, blaming_the_client
from latticework._index.kinds import Scanner
from latticework._sealed.batch import SealedBatch
from latticework._sealed.messages import Hits, Record
from latticework._sealed.settlement import Settlement
from latticework._store import writer
from latticework._store.folder import Folder
from latticework._store.store import Commit, is_vacant
from latticework._text.keywords.words import RULE_VERSION

_REMEMBERED_JOBS = 32

_log = logging.getLogger("latticework.server")


class Job:
    """A run of `verify`, `compact` or `erase`, which takes too long for a single request."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.done = self.total = 0
        self.failure: answers.Problem | None = None
        self.finished = threading.Event()

    def state_within(self, seconds: float) -> answers.JobState:
        is_finished = self.finished.wait(seconds)
        failure = self.failure if is_finished else None
        return answers.JobState(is_finished, self.done, self.total, failure)


class Service:
    """Answers all requests from one `Folder`, so the index stays mapped and searches share it."""

    def __init__(
        self, path: Path, scanner: Scanner, device: str, threads: int | None, lock_seconds: float
    ) -> None:
        self.path = path
        self._scanner = scanner
        self._device = device
        self._threads = threads
        self._lock_seconds = lock_seconds
        self._folder: Folder | None = None
        self._lock = threading.RLock()
        self._turns = Turns()
        self._jobs: dict[str, Job] = {}
        self._jobs_lock = threading.Lock()
        self.is_stopping = False  # Once it is set, a running job ends at its next step.

    @property
    def folder(self) -> Folder:
        """The archive, opened on first use. Raises NoArchive while the folder is empty."""
        with self._lock:
            if self._folder is None:
                if is_vacant(self.path):
                    raise NoArchive(
                        "the server has no archive yet",
                        hint="an administrator makes one: latticework create URL --to NAME.pub",
                    )
                self._folder = Folder(
                    self.path, self._scanner, "the server's archive", self._lock_seconds
                )
            return self._folder

    def close(self) -> None:
        if self._folder:
            self._folder.close()

    def describe(self) -> str:
        """Say what the archive holds, for the log. This finds damage before any client does."""
        try:
            count, key = self.folder.summary().messages, self.folder.header.short_id
        except NoArchive:
            return "it has no key yet"
        return f"{count:,} message{'' if count == 1 else 's'} for key {key}"

    def identity(self, upload_bytes: int) -> answers.Identity:
        (parameters, key_id, rule), (index, most_bytes) = self.folder.header, self.folder.appetite()
        wanted_bytes = min(most_bytes, upload_bytes * 9 // 10)  # A sealer's sum is not exact.
        return answers.Identity(parameters.name, key_id.hex(), rule, index, wanted_bytes)

    def create(self, header: Header) -> bool:
        """Create the archive unless it exists for this key, and return whether it was created."""
        with self._lock:
            if is_new := is_vacant(self.path):
                writer.create(self.path, header)
            if (held := self.folder.header) != header:
                raise Refusal(
                    "taken", f"the server already has an archive, for key {held.short_id}"
                )
            return is_new

    def upload(self, spool: BinaryIO, replace: bool) -> Commit:
        """Check a whole batch, and then commit it. Its rows are mapped, and not read to memory."""
        data = row_file.map_open(spool)
        folder = self.folder
        with blaming_the_client():
            file = row_file.parse(Kind.BATCH, data, "the batch", rule=RULE_VERSION)
            folder.check_key(file.header, "the batch")
            file.rows.native.verify(scheduler("cpu", self._threads))
            batch = SealedBatch._decode(file, may_name=True)
        [commit] = folder.commit_each([batch], replace)
        return commit

    def settle(self, spool: BinaryIO) -> int:
        """Check a whole settlement, and then commit it."""
        folder = self.folder
        with blaming_the_client():
            settlement = Settlement.parse(row_file.map_open(spool))
            folder.check_key(settlement.header, "the settlement")
        return folder.settle(settlement)

    def search(
        self, body: bytes, after: int, credential: str, is_gone: Callable[[], bool]
    ) -> list[Hits]:
        """Run a request's tokens, taking turns with other credentials, until `is_gone()`."""
        folder = self.folder
        with blaming_the_client():
            tokens = protocol.read_tokens(body)
        for token in tokens:
            folder.check_key(token._header, "the token")
        paced = partial(self._turns.paced, credential, is_gone)
        return folder.search(tokens, self._device, self._threads, after, paced)

    def first_page(self, pages: Iterator[list[Record]]) -> bytes:
        """Encode the first page, with the archive's path taken out of any report of damage."""
        page = next(pages, [])
        for i, record in enumerate(page):
            if isinstance(record.sealed, FormatError):
                told = Refusal.of(record.sealed, self.path)
                page[i] = record._replace(sealed=FormatError(str(told)))
        return protocol.write_page(self.folder.header, page)

    def folder_for(self, key_id: str | None) -> Folder:
        """Return the archive, unless the client names a key that is not the archive's."""
        folder = self.folder
        if key_id not in (None, folder.header.key_id.hex()):
            raise KeyMismatch(f"the server's archive is for another key, {folder.header.short_id}")
        return folder

    def job(self, name: str, kind: str) -> Job:
        """Return the job of that name, and start it if it is new. Only one runs at a time.

        The client chooses the name, so a request that is repeated starts nothing twice.
        """
        folder = self.folder
        with self._jobs_lock:
            if name not in self._jobs:
                for other in self._jobs.values():
                    if not other.finished.is_set():
                        raise Refusal("too_many", f"the server is still running `{other.kind}`")
                if len(self._jobs) == _REMEMBERED_JOBS:
                    del self._jobs[next(iter(self._jobs))]
                self._jobs[name] = Job(kind)
                run = partial(self._run, self._jobs[name], folder)
                threading.Thread(target=run, name="latticework-job").start()
            if self._jobs[name].kind != kind:
                raise Refusal("taken", "a job of another kind has that name")
            return self._jobs[name]

    def _run(self, job: Job, folder: Folder) -> None:
        def progress(done: int, total: int) -> None:
            job.done, job.total = done, total
            if self.is_stopping:
                raise Refusal("busy", "the server is stopping")

        try:
            if job.kind == "verify":
                folder.verify(self._threads, progress)
            elif job.kind == "erase":
                folder.erase_hidden()
            else:
                folder.compact(progress)
        except Exception as error:
            _log.error("%s failed: %s", job.kind, error)
            job.failure = Refusal.of(error, self.path).problem()
        finally:
            job.finished.set()
