"""An archive behind a server, with each call of `Store` sent as requests."""

from __future__ import annotations

import copy
import os
import threading
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Self

from latticework import _native
from latticework._base.compute import scheduler
from latticework._base.errors import Error, KeyMismatch, LimitExceeded, StorageError
from latticework._formats.header import Buffer, Header
from latticework._http import answers, protocol
from latticework._http.client.remote_credentials import RemoteCredentials
from latticework._http.client.session import Session
from latticework._http.protocol import Route
from latticework._index.segment import BlockList
from latticework._sealed.annotation import KEY_HOLDER, AnnotationPage, SealedAnnotation
from latticework._sealed.messages import Hits, Known, Record
from latticework._sealed.settlement import Group, Settlement
from latticework._sealed.token import KEY_BYTES, Token, split_keys
from latticework._store.audit import AuditEntry, AuditPage
from latticework._store.snapshot import Scope
from latticework._store.store import Appetite, Commit, PolicyUse, Progress, Store, Summary
from latticework._text.keywords.words import FIRST_RULE

if TYPE_CHECKING:
    from latticework._sealed.batch import SealedBatch

_ANNOTATION_BYTES = 900_000  # In hexadecimal, they then fit a server's limit for JSON.


def _requests(tokens: Sequence[Token]) -> Iterator[list[bytes]]:
    """Yield the tokens in as few requests as a server allows."""
    some: list[bytes] = []
    for data in map(Token.to_bytes, tokens):
        if (
            len(some) == protocol.MOST_TOKENS
            or sum(map(len, some)) + len(data) > protocol.MOST_TOKEN_BYTES
        ):
            yield some
            some = []
        some.append(data)
    if some:
        yield some


class Remote(Store):
    """A server's archive. The form of each answer is checked, but its content has to be trusted."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.name = self.location = session.url
        identity = session.ask(answers.Identity, Route.IDENTITY)
        sets = {parameters.name: parameters for parameters in _native.parameter_sets()}
        if identity.params not in sets or identity.keyword_rule != FIRST_RULE:
            raise Error(f"{self.name} is of a newer release", hint="upgrade latticework")
        with session.expecting():
            key_id = bytes.fromhex(identity.key_id)
        self.header = Header(sets[identity.params], key_id, FIRST_RULE)

    @classmethod
    def create(cls, session: Session, header: Header) -> Self:
        """Create the archive on a server that has none."""
        doubt = threading.Event()
        body = {"params": header.parameters.name, "key_id": header.key_id.hex()}
        response = session.request(Route.CREATE, body, on_doubt=doubt.set)
        if response.status_code != 201 and not doubt.is_set():
            raise StorageError(f"{session.url} already has an archive, for that very key")
        return cls(session)

    def close(self) -> None:
        self._session.close()

    def impatient(self) -> Self:
        other = copy.copy(self)
        other._session = self._session.impatient()
        return other

    def summary(self) -> Summary:
        return Summary(**vars(self._session.ask(answers.Summary, Route.SUMMARY)))

    def appetite(self) -> Appetite:
        identity = self._session.ask(answers.Identity, Route.IDENTITY)
        return Appetite(identity.index, identity.batch_bytes)

    def scope(self) -> Scope:
        answer = self._session.ask(answers.Scope, Route.SCOPE)
        with self._session.expecting():
            salts = set(split_keys(bytes.fromhex(answer.salts)))
        if any(len(salt) != KEY_BYTES for salt in salts):
            raise self._session.nonsense()
        return Scope(b"".join(sorted(salts)), answer.is_everything)

    def word_lists(self) -> list[BlockList]:
        return self._lists(Route.WORD_LISTS, None)

    def summaries(self, ids: Sequence[int]) -> list[BlockList]:
        return self._lists(Route.SUMMARIES, {"ids": ids})

    def _lists(self, route: Route, body: dict[str, object] | None) -> list[BlockList]:
        lists = self._session.ask(answers.BlockLists, route, body).lists
        with self._session.expecting():
            return [BlockList(x.ids, bytes.fromhex(x.salt), bytes.fromhex(x.sealed)) for x in lists]

    def groups(self) -> list[Group]:
        groups = self._session.ask(answers.Groups, Route.GROUPS).groups
        with self._session.expecting():
            return [Group(**vars(x))._replace(salt=bytes.fromhex(x.salt)) for x in groups]

    def settle(self, settlement: Settlement) -> int:
        return self._session.ask(answers.Settled, Route.SETTLE, settlement.parts()).messages

    def policies(self) -> list[PolicyUse]:
        uses = self._session.ask(answers.Policies, Route.POLICIES).policies
        return [PolicyUse(**vars(one)) for one in uses]

    def epochs(self) -> dict[str, int]:
        return self._session.ask(answers.Epochs, Route.EPOCHS).epochs

    def search(
        self, tokens: Sequence[Token], device: str, threads: int | None, after: int = 0
    ) -> list[Hits]:
        if device != "auto":
            scheduler(device, threads)
            warnings.warn(f"{self.name} searches on its own choice of device", stacklevel=4)
        found = []
        for some in _requests(tokens):
            body, query = [b"".join(some)], {"after": after}
            answer = self._session.ask(answers.Results, Route.SEARCH, body, query=query)
            if len(answer.results) != len(some):
                raise self._session.nonsense()
            for x in answer.results:
                extent = answer.last_id, x.uncovered, x.outdated
                found.append(Hits._of(x.ids, x.exact, x.undecided, *extent))
        return found

    def wait(self, after: int, seconds: float) -> int:
        options = {"query": {"after": after, "wait": seconds}, "waits_seconds": seconds}
        return self._session.ask(answers.LastId, Route.LAST_ID, None, **options).last_id

    def require(self, ids: Sequence[int]) -> None:
        for first in range(0, len(ids), protocol.MOST_IDS):
            self._session.request(Route.EXISTS, {"ids": ids[first : first + protocol.MOST_IDS]})

    def pages(self, ids: Iterable[int]) -> Iterator[list[Record]]:
        return self._pages(Route.FETCH, iter(ids))

    def salvage(self, ids: Iterable[int]) -> Iterator[list[Record]]:
        return self._pages(Route.SALVAGE, iter(ids))

    def _pages(self, route: Route, ids: Iterator[int]) -> Iterator[list[Record]]:
        asked: list[int] = []
        while asked := asked + list(islice(ids, protocol.MOST_PAGE_IDS - len(asked))):
            data = self._session.request(route, {"ids": asked}).content
            header, page = protocol.read_page(data, f"a page from {self.name}", FIRST_RULE)
            del data
            if header != self.header:
                raise KeyMismatch(f"{self.name} has been replaced by another archive")
            if not page or [record.id for record in page] != asked[: len(page)]:
                raise self._session.nonsense()
            del asked[: len(page)]
            yield page

    def census(self) -> tuple[int, int]:
        census = self._session.ask(answers.Census, Route.CENSUS)
        return census.last_id, census.missing

    def known(self, wanted: Sequence[bytes]) -> dict[bytes, Known]:
        known = {}
        for first in range(0, len(wanted), protocol.MOST_DIGESTS):
            some = [digest.hex() for digest in wanted[first : first + protocol.MOST_DIGESTS]]
            answer = self._session.ask(answers.KnownMessages, Route.DIGESTS, {"digests": some})
            with self._session.expecting():
                for digest, one in answer.known.items():
                    policy = None if one.policy is None else bytes.fromhex(one.policy)
                    known[bytes.fromhex(digest)] = Known(one.id, policy)
        return known

    def commit_each(
        self, batches: Iterable[SealedBatch | None], replace: bool
    ) -> Generator[Commit]:
        pending: Future[Commit] | None = None
        for batch in batches:
            data = [] if batch is None else batch._parts()
            if pending:
                yield pending.result()
            if batch is None:
                pending = None
                continue
            pending = Future()
            # Unlike a pool's threads, a daemon does not make Ctrl-C wait for the network.
            arguments = pending, batch, data, replace
            threading.Thread(target=self._upload, args=arguments, daemon=True).start()
            del batch, data, arguments  # They must not stay in memory while the next is sealed.
        if pending:
            yield pending.result()

    def send(self, data: list[Buffer], replace: bool) -> answers.Receipt:
        """Upload the parts of an encoded batch."""
        query = {"replace": int(replace)}
        return self._session.ask(answers.Receipt, Route.UPLOAD, data, query=query)

    def _upload(
        self, done: Future[Commit], batch: SealedBatch, data: list[Buffer], replace: bool
    ) -> None:
        try:
            receipt = self.send(data, replace)
            if not len(receipt.ids) == len(receipt.stored) == len(batch):
                raise self._session.nonsense()
            done.set_result(Commit.of(batch, **vars(receipt)))
        except BaseException as error:
            done.set_exception(error)

    def delete(self, ids: Sequence[int]) -> None:
        if len(ids) > protocol.MOST_IDS:
            raise LimitExceeded(
                f"a server deletes at most {protocol.MOST_IDS:,} messages at a time"
            )
        body: dict[str, object] = {"ids": ids, "key_id": self.header.key_id.hex()}
        on_doubt = partial(body.update, deleted_ok=True)  # A lost attempt may have deleted them.
        self._session.request(Route.DELETE, body, on_doubt=on_doubt)

    def annotations(self, after: int) -> AnnotationPage:
        page = self._session.ask(answers.Annotations, Route.ANNOTATIONS, query={"after": after})
        with self._session.expecting():
            found = [
                SealedAnnotation(x.id, bytes.fromhex(x.mark), bytes.fromhex(x.sealed))
                for x in page.annotations
            ]
        return AnnotationPage(found, page.place, page.total)

    def annotate(self, annotations: Sequence[SealedAnnotation]) -> None:
        largest = max((len(one.sealed) for one in annotations), default=0)
        step = min(protocol.MOST_ANNOTATIONS, _ANNOTATION_BYTES // (largest + 64))
        if len(annotations) > step:  # A wrong id must not leave only the first of them stored.
            self.require([one.id for one in annotations if one.id != KEY_HOLDER])
        for first in range(0, len(annotations), step):
            some = annotations[first : first + step]
            listed = [{"id": x.id, "mark": x.mark.hex(), "sealed": x.sealed.hex()} for x in some]
            body = {"key_id": self.header.key_id.hex(), "annotations": listed}
            self._session.request(Route.ANNOTATE, body)

    def held(self) -> list[int]:
        return self._session.ask(answers.Held, Route.HELD).ids

    def hold(self, ids: Sequence[int], is_held: bool) -> None:
        for first in range(0, len(ids), protocol.MOST_IDS):
            some = ids[first : first + protocol.MOST_IDS]
            self._session.request(Route.HOLD, {"ids": some, "held": is_held})

    def audit(self, after: int) -> AuditPage:
        page = self._session.ask(answers.Audit, Route.AUDIT, query={"after": after})
        with self._session.expecting():
            entries = [
                AuditEntry(x.time, x.who, x.action, tuple((first, last) for first, last in x.runs))
                for x in page.entries
            ]
        return AuditPage(entries, page.place, page.damaged)

    def credentials(self) -> RemoteCredentials:
        return RemoteCredentials(self._session)

    def compact(self, progress: Progress) -> None:
        self._job("compact", progress)

    def erase_hidden(self) -> None:
        self._job("erase", lambda *_: None)

    def verify(self, threads: int | None, progress: Progress) -> None:
        self._job("verify", progress)

    def _job(self, kind: str, progress: Progress) -> None:
        name, is_finished = os.urandom(16).hex(), False
        while not is_finished:
            state = self._session.ask(answers.JobState, Route.JOB, {"kind": kind}, name=name)
            if state.failure:
                raise self._session.error_of(state.failure)
            if state.total:
                progress(state.done, state.total)
            is_finished = state.finished
