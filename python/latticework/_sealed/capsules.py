"""Capsules as batches and archives hold them.

A capsule is a session key that is encrypted under a policy. All the bodies that one batch seals
under that policy share it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from latticework._base.errors import InputError
from latticework._formats.header import labelled_hash

if TYPE_CHECKING:
    from latticework.abe._capsule import Parts

UNDER_A_POLICY = b"\x02"  # A body's first byte. The id of its capsule follows.
BODY_PREFIX_BYTES = 1 + 32
NO_POLICY = b""


def policy_id(
    authority: bytes, clauses: bytes | memoryview, text: bytes | memoryview, epoch: int | None
) -> bytes:
    """Return what names a policy: a hash of its plain clauses, one of its text, and any epoch."""
    hashes = labelled_hash("clauses", authority, clauses) + labelled_hash("policy", authority, text)
    return hashes if epoch is None else hashes + epoch.to_bytes(4, "little")


def _is_same_policy(first: bytes, second: bytes) -> bool:
    """Tell whether two policy ids have the same clauses or the same text, in whichever epochs.

    Either is enough, since a policy may be reworded, and a release may expand it differently.
    """
    return first[:32] == second[:32] or first[32:64] == second[32:64]


def stays(held: bytes, new: bytes, *, may_replace: bool) -> bool:
    """Tell whether a message is left as it is when it is sealed again."""
    return _is_same_policy(held, new) and not (may_replace and is_later(new, held))


def is_later(new: bytes, held: bytes) -> bool:
    """Tell whether one policy id has a later epoch than another."""
    return int.from_bytes(new[64:], "little") > int.from_bytes(held[64:], "little")


def capsule_id(data: bytes) -> bytes:
    """Return what names a capsule, and serves as its checksum."""
    return labelled_hash("capsule id", data)


def capsule_id_in(body: bytes) -> bytes | None:
    """Return the id of the capsule that a body needs, if it needs one."""
    return body[1:BODY_PREFIX_BYTES] if body.startswith(UNDER_A_POLICY) else None


class PolicyConflict(InputError):
    """A message was sealed again, for other readers."""

    @classmethod
    def between(cls, name: str, old: bytes, new: bytes) -> PolicyConflict:
        """Return the error for a message and the ids of its policies."""
        was = "with no policy" if not old else "under another policy" if new else "under a policy"
        was = "in an earlier epoch" if old and new and _is_same_policy(old, new) else was
        effect = "changes who may open it" if new else "lets the archive's key open it"
        return cls(
            f"{name} is in the archive already, {was}",
            hint=f"--replace (replace=True in `Archive.add`) {effect}; `info` lists the policies",
        )


class StoredCapsule(NamedTuple):
    """A capsule's bytes, with their id."""

    id: bytes
    data: bytes

    @classmethod
    def of(cls, data: bytes) -> StoredCapsule:
        """Return these bytes with their id."""
        return cls(capsule_id(data), data)

    @property
    def parts(self) -> Parts:
        """Its authority, clauses and text. Raises FormatError if it is malformed."""
        from latticework.abe._capsule import parts_of

        return parts_of(self.data)

    @property
    def policy_id(self) -> bytes:
        """The id of its policy."""
        parts = self.parts
        return policy_id(parts.authority, parts.plain_clauses, parts.text, parts.epoch)

    def __repr__(self) -> str:
        return f"<capsule {self.id[:4].hex()}>"
