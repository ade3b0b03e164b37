"""Opening messages with whatever keys a reader has."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from latticework._base.arguments import expect, expect_many
from latticework._base.compute import scheduler, worker_count
from latticework._base.errors import AccessDenied, Error, FormatError, KeyMismatch
from latticework._base.secrecy import SecretBytes
from latticework._sealed.body import BodyKey, open_with_key, open_with_session, with_added_labels
from latticework._sealed.messages import Record, SealedDocument
from latticework._text.document import Document

if TYPE_CHECKING:
    from latticework.abe import AttributeKey

_KEPT_CAPSULES = 4096
_OPENED_TOGETHER = 64

_Result = TypeVar("_Result")

# A call that decrypts one message, or raises FormatError. It holds the secret that it needs and
# can be pickled, so that a worker process can run it.
Opener = Callable[[], Document]


class Locked(AccessDenied):
    """None of a reader's keys fits a message. `policy` is None if it needs the archive's key.

    `epoch` is that of the attribute key that it needs, if its authority is revocable.
    """

    policy: str | None = None
    epoch: int | None = None


def _locked(sealed: SealedDocument, why: str, hint: str | None = None) -> Locked:
    error = Locked(f"message {sealed.id} is locked: {why}", hint=hint)
    error.policy, error.epoch = sealed.policy, sealed.epoch
    return error


def _attempt(call: Callable[[], _Result]) -> _Result | Exception:
    try:
        return call()
    except FormatError as error:
        error.__context__ = None  # Its frames would keep the whole page alive.
        return error.with_traceback(None)
    except Exception as error:
        return error


def _in_a_thread(calls: Sequence[Callable[[], _Result]]) -> list[_Result | Exception]:
    """Return what each call that decrypts gives or raises.

    `cryptography` reports whatever is raised while it decrypts as a wrong tag, even a signal
    handler's KeyboardInterrupt. Handlers run only in the main thread, so that one never decrypts.
    """
    outcomes: list[_Result | Exception] = []
    thread = threading.Thread(target=outcomes.extend, args=[map(_attempt, calls)])
    thread.start()
    thread.join()
    return outcomes


def run_beside(calls: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
    """Yield the results of calls that decrypt something large, one at a time."""
    for call in calls:
        if isinstance(outcome := _in_a_thread([call])[0], Exception):
            raise outcome
        yield outcome


def run_openers(openers: Sequence[Opener]) -> Iterator[Document | FormatError]:
    """Yield each one's message, or why it does not open."""
    for first in range(0, len(openers), _OPENED_TOGETHER):
        for outcome in _in_a_thread(openers[first : first + _OPENED_TOGETHER]):
            if not isinstance(outcome, Document | FormatError):
                raise outcome
            yield outcome


class Keyring:
    """The body key of an archive, attribute keys, or both. Each capsule is opened only once."""

    def __init__(
        self,
        body_key: BodyKey | None,
        key_id: str,
        attributes: "AttributeKey | Iterable[AttributeKey] | None",
        device: str,
        threads: int | None,
    ) -> None:
        self._body_key, self._key_id = body_key, key_id
        self._attributes: list[AttributeKey] = []
        if attributes is not None:
            from latticework import abe

            many = attributes if isinstance(attributes, Iterable) else [attributes]
            many = expect_many(many, "attributes")
            self._attributes = [expect(one, abe.AttributeKey, "an attribute key") for one in many]
        self._on = scheduler(device, threads)
        self.workers = worker_count(None, threads)
        self._sessions: dict[bytes, bytes | Error] = {}

    @property
    def has_attributes(self) -> bool:
        """Whether it has any attribute key."""
        return bool(self._attributes)

    def openers(self, page: Sequence[Record]) -> list[Opener | Locked | FormatError | None]:
        """Return what opens each record, or why nothing does, or None if it has no message."""
        self._open_capsules([x for *_, x in page if isinstance(x, SealedDocument)])
        return [self._opener(x) if isinstance(x, SealedDocument) else x for *_, x in page]

    def open(self, page: Sequence[Record]) -> list[Document | Locked | FormatError | None]:
        """Do what `openers` does, and run each opener."""
        openers = self.openers(page)
        opened = run_openers([x for x in openers if not (x is None or isinstance(x, Error))])
        return [one if one is None or isinstance(one, Error) else next(opened) for one in openers]

    def _open_capsules(self, page: Sequence[SealedDocument]) -> None:
        if len(self._sessions) > _KEPT_CAPSULES:
            self._sessions.clear()
        capsules = (sealed._capsule for sealed in page if sealed._capsule)
        waiting = {one.id: one.data for one in capsules if one.id not in self._sessions}
        for key in self._attributes if waiting else ():
            from latticework.abe._session_keys import open_capsules, parsed

            [outcomes] = open_capsules([key], [*map(parsed, waiting.values())], self._on)
            outcomes = [SecretBytes(one) if isinstance(one, bytes) else one for one in outcomes]
            for name, outcome in zip([*waiting], outcomes, strict=True):
                if not isinstance(outcome, KeyMismatch) or name not in self._sessions:
                    self._sessions[name] = outcome
                if isinstance(outcome, bytes | FormatError):
                    del waiting[name]

    def _opener(self, sealed: SealedDocument) -> Opener | Locked | FormatError:
        opener = self._body_opener(sealed)
        if isinstance(opener, Error) or not sealed._notes or self._body_key is None:
            return opener
        notes = SealedDocument(b"", sealed.id, sealed.key_id, None, sealed._notes)
        return partial(with_added_labels, opener, notes, self._body_key)

    def _body_opener(self, sealed: SealedDocument) -> Opener | Locked | FormatError:
        if sealed._capsule is None:
            if self._body_key is None:
                return _locked(sealed, "it needs the archive's secret key")
            if sealed.key_id != self._key_id:
                raise KeyMismatch(
                    f"message {sealed.id} was sealed for key {sealed.key_id[:8]}, "
                    f"but this is key {self._key_id[:8]}"
                )
            return partial(open_with_key, sealed, self._body_key)
        session = self._sessions.get(sealed._capsule.id)
        if isinstance(session, bytes):
            body = SealedDocument(sealed._body, sealed.id, sealed.key_id)  # No capsule to pickle.
            return partial(open_with_session, body, session)
        if isinstance(session, FormatError):
            return FormatError(f"message {sealed.id} cannot be opened: {session}")
        needs = f"it needs an attribute key for {sealed._capsule.parts.needs}"
        if isinstance(session, KeyMismatch):
            return _locked(sealed, f"{needs}; {session}", hint=str(session))
        return _locked(sealed, needs)
