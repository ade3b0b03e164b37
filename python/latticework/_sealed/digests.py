"""What an archive can tell from digests without any key: aliases, placeholders and label marks.

A digest is a keyed hash by which a sender recognises a message that it has sealed before.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from latticework._formats.header import labelled_hash
from latticework._sealed.messages import Known

DIGEST_BYTES = 32
GAP = b"latticework gap "
_REPLACED = b"latticework gone"
IF_DELETED = b"latticework if deleted".ljust(DIGEST_BYTES)


class Alias(NamedTuple):
    """Another digest that a message may have been stored under.

    It counts only if the archive also knows each digest in `witnesses`. The witness `IF_DELETED`
    is no digest, and asks that the alias's own message has been deleted.
    """

    digest: bytes
    witnesses: tuple[bytes, ...] = ()


def to_look_up(digest: bytes, aliases: Iterable[Alias]) -> Iterator[bytes]:
    """Yield each digest that `resolve` needs to know about."""
    yield digest
    for alias in aliases:
        yield alias.digest
        yield from alias.witnesses


def resolve(digest: bytes, aliases: Iterable[Alias], known: Mapping[bytes, Known]) -> bytes:
    """Return the digest under which the archive knows a message, or its own if it is new."""
    if digest not in known:
        for alias in aliases:
            held = known.get(alias.digest)
            met = [IF_DELETED] if held and held.policy is None else []
            if held and all(one in known or one in met for one in alias.witnesses):
                return alias.digest
    return digest


def gap_for(digest: bytes) -> bytes:
    """Return the placeholder that keeps an id free until the message with this digest arrives."""
    return digest if digest.startswith(GAP) else GAP + digest[: DIGEST_BYTES - len(GAP)]


def replaced() -> bytes:
    """Return a placeholder for the id of a message that has been stored anew under another id."""
    return _REPLACED + os.urandom(DIGEST_BYTES - len(_REPLACED))


def is_placeholder(digest: bytes) -> bool:
    """Tell whether a digest only fills an id, and names no message."""
    return digest.startswith((GAP, _REPLACED))


def why_absent(digest: bytes, number: int, archive: str) -> str:
    """Say what became of the message that had, or should have had, this id."""
    if digest.startswith(GAP):
        return f"message {number} was not copied to {archive} when it was resealed or restored"
    if digest.startswith(_REPLACED):
        return f"message {number} has been replaced in {archive}, and now has another id"
    return f"message {number} has been deleted from {archive}"


def label_mark(tag: bytes, number: int) -> bytes:
    """Return what records that a message has the label which its sealer knows by `tag`."""
    return labelled_hash("label mark", tag, number.to_bytes(8, "little"))
