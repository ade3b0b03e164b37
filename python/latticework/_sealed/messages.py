"""A message as an archive holds it and hands it out: sealed, under an id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from latticework._base.errors import FormatError
from latticework._sealed.capsules import StoredCapsule


@dataclass(frozen=True)
class SealedDocument:
    """A message as `Archive.fetch` gives it, and `unseal` and `SecretKey.open` take it."""

    _body: bytes = field(repr=False)
    id: int
    key_id: str
    _capsule: StoredCapsule | None = field(default=None, repr=False)
    _notes: tuple[bytes, ...] = field(default=(), repr=False)  # Of labels that it got later.

    @property
    def policy(self) -> str | None:
        """Its policy in its sender's words, or None if the archive's key opens it."""
        return self._capsule and self._capsule.parts.policy

    @property
    def epoch(self) -> int | None:
        """The epoch whose attribute keys open it, if its authority is revocable."""
        return self._capsule.parts.epoch if self._capsule else None


class Record(NamedTuple):
    """One id of the catalogue. `sealed` is None if its message is gone, or an error if damaged."""

    id: int
    digest: bytes  # Empty unless it was asked for, and can be read.
    sealed: SealedDocument | FormatError | None


class Known(NamedTuple):
    """A message that was once added. `policy` is its policy's id, or None if it was deleted."""

    id: int
    policy: bytes | None


class Hits(list[int]):
    """The ids of a query's messages, oldest first.

    Attributes:
        exact: False if the query has a phrase. The ids are then candidates: every true hit is among
            them, and only opening them decides. `Archive.find` does that.
        uncovered: The messages that a scoped token could not search, which are never among the
            hits. It is empty for any other token.
        outdated: How many of the searched messages were sealed under keyword rule 1, which read no
            attached files. `Archive.compact` with the key brings them up to date.
    """

    exact: bool = True
    uncovered: Sequence[int] = ()
    outdated: int = 0
    _undecided: frozenset[int] = frozenset()
    _last_id: int = 0  # The search covered the messages up to this one.

    @classmethod
    def _of(
        cls,
        ids: Iterable[int],
        exact: bool,
        undecided: Iterable[int],
        last_id: int,
        uncovered: Sequence[int],
        outdated: int,
    ) -> Self:
        hits = cls(ids)
        hits.uncovered, hits.outdated = uncovered, outdated
        hits.exact, hits._undecided, hits._last_id = exact, frozenset(undecided), last_id
        return hits
