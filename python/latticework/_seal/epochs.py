"""Keeping a sender to a revocable authority's latest epoch, which revoked readers cannot open."""

from __future__ import annotations

import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from latticework._base.errors import Error, InputError
from latticework._store.store import Sink, Store

if TYPE_CHECKING:
    from latticework.abe import Policy

_SECONDS_BETWEEN_CHECKS = 60


def renewed(policy: Policy, path: Path) -> Policy:
    """Return the policy in the epoch that its authority's file has now, if that is later."""
    from latticework import abe

    if (epoch := policy.public.epoch) is None:
        return policy
    try:
        public = abe.PublicKey.load(path)
        policy.public._header.require(public._header, str(path), "this run")
    except Error as error:  # It may be half copied, and a stream must not stop for that.
        warnings.warn(f"sealing goes on in epoch {epoch}, because {error}", stacklevel=1)
        return policy
    return abe.Policy(public, policy.text) if (public.epoch or 0) > epoch else policy


class EpochCheck:
    """Compares the epochs that are sealed for with an archive's, at most once a minute each."""

    def __init__(self, sink: Sink, replace: bool) -> None:
        self._sink, self._replace = sink, replace
        self._due: dict[tuple[str, int], float] = {}

    def __call__(self, authority: str, epoch: int | None) -> None:
        """Warn if the archive has later mail, or raise InputError if that could be replaced."""
        if epoch is None or not isinstance(self._sink, Store):
            return
        if self._due.get((authority, epoch), 0) > time.monotonic():
            return
        self._due[authority, epoch] = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        if (latest := self._sink.epochs().get(authority, 0)) > epoch:
            problem = (
                f"the archive has mail of epoch {latest}, but this is sealed for epoch {epoch}, "
                "whose revoked readers can open it"
            )
            if self._replace:
                raise InputError(
                    f"nothing may be replaced: {problem}", hint="get the current ORG.pub"
                )
            warnings.warn(f"{problem}; get the current ORG.pub", stacklevel=1)
