"""The bytes of a capsule: a head that says who may open it, and a body (docs/formats.md)."""

import struct
from typing import NamedTuple, Self

from latticework import _native
from latticework._base.errors import FormatError
from latticework._formats.header import (
    HEADER_BYTES,
    Buffer,
    Header,
    Kind,
    as_view,
    padded,
    read_header,
    version_of,
)
from latticework._formats.stored import Stored
from latticework.abe._attribute_schema import EPOCHS, MAX_VALUES
from latticework.abe._clauses import MAX_CLAUSES

MAX_BYTES = 256 << 20
_SIZES = struct.Struct("<III")
_AFTER_SIZES = HEADER_BYTES + _SIZES.size
_ALIGNMENT = 64


def head(header: Header, text: str, clauses: bytes, body_bytes: int, epoch_at: int) -> bytes:
    """Return a capsule's head. `epoch_at` is the bit of epoch 0 in a clause, or 0 for none."""
    encoded = text.encode()
    sizes = _SIZES.pack(len(encoded), len(clauses), min(body_bytes, 2**32 - 1))
    sizes += epoch_at.to_bytes(4, "little") if epoch_at else b""
    start = header.pack(Kind.ABE_CAPSULE, 2 if epoch_at else 1) + sizes + encoded + clauses
    return start + bytes(-len(start) % _ALIGNMENT)


def _split_epoch(clauses: memoryview, epoch_at: int, name: str) -> tuple[memoryview, int]:
    """Return the clauses as they would be with no epoch, and the one epoch that they all allow."""
    step, epochs, plain = (epoch_at + EPOCHS + 7) // 8, set(), []
    if 0 < epoch_at <= MAX_VALUES and len(clauses) in range(step, (MAX_CLAUSES + 1) * step, step):
        for at in range(0, len(clauses), step):
            epoch, rest = divmod(int.from_bytes(clauses[at : at + step], "little"), 1 << epoch_at)
            epochs.add(epoch)
            plain.append(rest.to_bytes((epoch_at + 7) // 8, "little"))
    if len(epochs) != 1 or (bit := epochs.pop()).bit_count() != 1 or bit >> EPOCHS:
        raise FormatError(f"{name} is damaged: its clauses do not have one epoch")
    return memoryview(b"".join(plain)), bit.bit_length() - 1


class Parts(NamedTuple):
    """Views of a capsule's bytes. They are not authenticated until the capsule is opened."""

    header: Header
    text: memoryview
    clauses: memoryview
    head: memoryview
    body: memoryview
    plain_clauses: memoryview  # Without the epoch.
    epoch: int | None

    @property
    def authority(self) -> bytes:
        """The key id of the authority that the capsule is for."""
        return self.header.key_id

    @property
    def policy(self) -> str:
        """The policy as the sender wrote it."""
        return str(self.text, errors="replace")

    @property
    def needs(self) -> str:
        """What a key must have, for an error's message."""
        epoch = "" if self.epoch is None else f" in epoch {self.epoch}"
        return f"the policy {self.policy!r:.300}{epoch}"

    @property
    def nbytes(self) -> int:
        """The size of the capsule."""
        return len(self.head) + len(self.body)


def leading(data: memoryview, name: str) -> Parts:
    """Return the parts of the capsule that `data` starts with, or raise FormatError."""
    header = read_header(Kind.ABE_CAPSULE, data, name)
    text_bytes, clause_bytes, body_bytes = _SIZES.unpack(padded(data, HEADER_BYTES, _SIZES.size))
    has_epoch = version_of(data) == 2
    text_at = _AFTER_SIZES + 4 * has_epoch
    clauses_at = text_at + text_bytes
    end = clauses_at + clause_bytes
    body_at = end + -end % _ALIGNMENT
    if body_at + body_bytes > min(len(data), MAX_BYTES):
        raise FormatError(f"{name} is truncated or damaged: its size does not fit its header")
    text, clauses = data[text_at:clauses_at], data[clauses_at:end]
    epoch_at = int.from_bytes(data[_AFTER_SIZES:text_at], "little")
    split = _split_epoch(clauses, epoch_at, name) if has_epoch else (clauses, None)
    return Parts(header, text, clauses, data[:body_at], data[body_at:][:body_bytes], *split)


def parts_of(data: Buffer, name: str = "the capsule") -> Parts:
    """Return the parts of `data`, which must be exactly one capsule, or raise FormatError."""
    view = as_view(data)
    parts = leading(view, name)
    if parts.nbytes != len(view):
        raise FormatError(f"{name} is damaged: its size does not fit its header")
    return parts


class Capsule(Stored):
    """A session key, sealed under a policy. It comes from `encapsulate`, `load` or `from_bytes`."""

    _kind = Kind.ABE_CAPSULE
    _is_replaceable = True
    _most_bytes = MAX_BYTES

    def __init__(self, _data: memoryview, _name: str = "the capsule", /) -> None:
        self._data = _data.toreadonly()
        self._parts = parts_of(self._data, _name)
        self._header = self._parts.header

    @property
    def policy(self) -> str:
        """The policy as its sender wrote it. If that was altered, the capsule will not open."""
        return self._parts.policy

    @property
    def epoch(self) -> int | None:
        """The epoch whose keys open it, or None if its authority has no epochs."""
        return self._parts.epoch

    @property
    def nbytes(self) -> int:
        """The size of the capsule in bytes."""
        return len(self._data)

    def to_bytes(self) -> bytes:
        """Return the contents of its file."""
        return bytes(self._data)

    @classmethod
    def _decode(cls, data: Buffer, name: str) -> Self:
        view = as_view(data)[: MAX_BYTES + 1]  # Anything longer is refused, so it is not copied.
        aligned = _native.new_bytes(len(view))
        aligned[:] = view
        return cls(aligned, name)

    def __repr__(self) -> str:
        return f"<Capsule for {self.policy!r:.200}, authority {self.key_id[:8]}>"
