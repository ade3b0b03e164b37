"""Sealing on workers, which see the plain text. Digests are computed here, with the sealer key.

Workers make whole batches of rows. For blocks they only parse and seal the bodies, because one
large block takes far less room than several small ones, and so that no secret key reaches them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from latticework._base.compute import scheduler
from latticework._base.errors import Error, InputError, NetworkError
from latticework._base.report import DeviceWork, Report, note_work
from latticework._base.workers import PAUSE
from latticework._cluster.crew import Crew
from latticework._cluster.link import Link, Task
from latticework._formats import row_file
from latticework._formats.header import Kind
from latticework._index.layout import IndexName
from latticework._seal.item import Item
from latticework._seal.pipeline import Parsed, ParseTask, Sealer
from latticework._sealed.batch import SealedBatch
from latticework._sealed.keys import PublicKey
from latticework._text.keywords.words import RULE_VERSION

if TYPE_CHECKING:
    from latticework.abe import Policy

_TASKS_A_WORKER = 2
_ATTEMPTS = 3


class _Order(NamedTuple):
    public: PublicKey
    policy: Policy | None
    index_name: IndexName | None
    may_skip: bool
    device: str
    threads: int | None


class _Sealed(NamedTuple):
    # Each batch comes with what only its sealer knows: `Entry.keywords` and `Entry.unread`.
    batches: list[tuple[bytes, list[tuple[int, tuple[str, ...]]]]]
    skips: list[tuple[str, str]]
    work: dict[str, DeviceWork]


def _seal(order: _Order, items: list[Item]) -> _Sealed:
    """Seal one share of the items. This runs on a worker."""
    skips: list[tuple[str, str]] = []
    on_skip = (lambda source, reason: skips.append((source, reason))) if order.may_skip else None
    with Report() as report:
        on = scheduler(order.device, order.threads)
        sealer = Sealer(order.public, on, 0, on_skip, order.policy, order.index_name)
        sealed = filter(None, sealer.encrypted([items]))
        batches = [
            (one.to_bytes(), [(x.keywords, x.unread) for x in one._entries]) for one in sealed
        ]
    return _Sealed(batches, skips, report.devices)


@dataclass
class _Share:
    task: Task[Any]
    failed: list[str] = field(default_factory=list)
    worker: str = ""  # The one that has finished it.
    result: Any = None


@dataclass(repr=False, kw_only=True)
class ClusterSealer(Sealer):
    """A sealer whose parsing and encrypting is done by workers, on `device` with `threads`."""

    link: Link
    device: str
    threads: int | None

    def chunk_size(self) -> tuple[int, int]:
        return self.layout.task_size

    def encrypted(self, chunks: Iterable[list[Item]]) -> Generator[SealedBatch | None]:
        """Yield the batches in order, and the pauses between them."""
        if not self.layout.allows_small_batches:
            yield from super().encrypted(chunks)
            return
        settings = self.layout.name, bool(self.on_skip), self.device, self.threads
        # The policy may move to a later epoch while the chunks are read.
        tasks = (
            Task(_seal, _Order(self.public, self.policy, *settings), x) if x else None
            for x in chunks
        )
        with closing(self._spread(tasks)) as shares:
            for share in shares:
                yield from self._batches_of(share) if share else [None]

    def parsed(
        self, work: Callable[[ParseTask], list[Parsed]], tasks: Iterable[tuple[ParseTask, int]]
    ) -> Generator[list[Parsed]]:
        each = (None if size == PAUSE else Task(work, task) for task, size in tasks)
        with closing(self._spread(each)) as shares:
            yield from (share.result if share else [] for share in shares)

    def _spread(self, tasks: Iterable[Task[Any] | None]) -> Generator[_Share | None]:
        """Yield each task once it is done, in order, while the workers are a bounded way ahead."""
        shares: deque[_Share] = deque()
        with closing(self.link), closing(Crew[_Share](self.link)) as crew:
            for task in tasks:
                ahead = 0
                if task:
                    shares.append(_Share(task))
                    ahead = _TASKS_A_WORKER * self._start(crew, shares[-1]) - 1
                while len(shares) > ahead:
                    yield self._finish(crew, shares.popleft())
                if not task:
                    yield None
            while shares:
                yield self._finish(crew, shares.popleft())

    def _start(self, crew: Crew[_Share], share: _Share) -> int:
        """Give a share to the least busy worker, and return the number of workers."""
        workers = self.link.require_workers()
        worker = min(workers, key=lambda worker: (worker in share.failed, crew.load(worker)))
        crew.start(share, share.task, worker)
        return len(workers)

    def _finish(self, crew: Crew[_Share], wanted: _Share) -> _Share:
        while not wanted.worker:
            share, worker, outcome = crew.next()
            if isinstance(outcome, InputError):
                raise outcome
            if not isinstance(outcome, Error):
                share.worker, share.result = worker, outcome
                continue
            share.failed.append(worker)
            if len(share.failed) == _ATTEMPTS:
                raise NetworkError(
                    f"cannot seal on the worker {worker}: {outcome}", hint=outcome.hint
                )
            self._start(crew, share)
        return wanted

    def _batches_of(self, share: _Share) -> Generator[SealedBatch]:
        sealed: _Sealed = share.result
        note_work(share.worker, sealed.work)
        if self.on_skip:
            for skip in sealed.skips:
                self.on_skip(*skip)
        for data, counts in sealed.batches:
            file = row_file.from_bytes(Kind.BATCH, data, "a worker's batch", rule=RULE_VERSION)
            batch = SealedBatch._decode(file, may_name=True)
            pairs = zip(batch._entries, counts, strict=True)
            batch._entries = [x._replace(keywords=n, unread=unread) for x, (n, unread) in pairs]
            yield batch
