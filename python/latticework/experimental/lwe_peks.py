"""Searchable encryption in the standard model (LWE-PEKS), with the calls of `latticework.peks`.

    secret = lwe_peks.keygen()
    ciphertexts = lwe_peks.encrypt(secret.public, ["urgent", "lunch"])
    lwe_peks.match(lwe_peks.trapdoor(secret, "urgent"), ciphertexts)  # array([True, False])

Its parameters are this project's own, and no cryptographer has reviewed them. A keyword takes
344 kB. As in every PEKS, whoever has a trapdoor and the public key can test guesses at its keyword.
"""

from collections.abc import Sequence
from typing import BinaryIO, Self

from latticework import _native
from latticework._base.arguments import expect, keyword_bytes
from latticework._base.compute import scheduler
from latticework._base.errors import FormatError, InputError
from latticework._formats import row_file
from latticework._formats.header import LWE_SET, Buffer, Header, Kind, checksum, unwrap_view
from latticework._formats.stored import Protected, PublicHalf, SecretHalf, reading
from latticework.peks._keyword_scheme import (
    CiphertextBatch,
    Keywords,
    KeywordScheme,
    KeywordTrapdoor,
)

__all__ = [
    "Ciphertexts",
    "PublicKey",
    "SecretKey",
    "Trapdoor",
    "concatenate",
    "encrypt",
    "find",
    "keygen",
    "match",
    "trapdoor",
]

_SLOT_BYTES, _TAG_BYTES = _native.LWE_ENTRY_BYTES


class PublicKey(PublicHalf[_native.LwePublicKey]):
    """Lets anyone encrypt keywords. On first use it expands to 42 MB in memory."""

    _kind = Kind.LWE_PUBLIC_KEY

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        return cls(LWE_SET, _native.LwePublicKey.from_bytes(payload))


class SecretKey(Protected, SecretHalf[PublicKey, _native.LweSecretKey]):
    """Issues trapdoors. It comes from `keygen`, `load` or `from_bytes`, and does not pickle."""

    _kind = Kind.LWE_SECRET_KEY

    def __init__(self, _key: _native.LweSecretKey, /) -> None:
        super().__init__(PublicKey(LWE_SET, _key.public_key()), _key)

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        return cls(_native.LweSecretKey.from_bytes(payload))


class Trapdoor(KeywordTrapdoor[_native.LweTrapdoor]):
    """Lets its holder find one keyword, and with the public key, test guesses at that keyword."""

    _kind = Kind.LWE_TRAPDOOR

    @classmethod
    def _parse(cls, header: Header, payload: bytes) -> Self:
        return cls(header, _native.LweTrapdoor.from_bytes(payload))


class _Rows:
    """Ciphertexts in memory, as two sections: every row's slots, and then every row's tag."""

    def __init__(self, sections: Sequence[memoryview]) -> None:
        self.sections = slots, tags = sections
        self.native = _native.LweCiphertexts(slots, tags)
        self.count = len(tags) // _TAG_BYTES
        self.nbytes = len(slots) + len(tags)

    def slice(self, start: int, stop: int) -> "_Rows":
        sized = zip(self.sections, _native.LWE_ENTRY_BYTES, strict=True)
        return _Rows([section[start * size : stop * size] for section, size in sized])


class Ciphertexts(CiphertextBatch):
    """An immutable batch, from `encrypt`, `load` or `from_bytes`, like a `peks.Ciphertexts`."""

    _kind = Kind.LWE_CIPHERTEXTS
    _rows: _Rows

    def _join(self, pieces: Sequence[_Rows]) -> _Rows:
        return _Rows(row_file.concatenate([piece.sections for piece in pieces], 2))

    @staticmethod
    def _find(
        on: _native.Scheduler,
        trapdoors: list[_native.LweTrapdoor],
        batches: list[_native.LweCiphertexts],
    ) -> list[dict[int, list[int]]]:
        return [dict(enumerate(rows.find(on, trapdoors))) for rows in batches]

    def _parts(self) -> list[Buffer]:
        parts: list[Buffer] = [self._header.pack(self._kind), *self._rows.sections]
        return [*parts, checksum(*parts)]

    def to_bytes(self) -> bytes:
        """Return the contents of its file."""
        return b"".join(self._parts())

    def _write(self, file: BinaryIO) -> None:
        file.writelines(self._parts())

    @classmethod
    def _decode(cls, data: Buffer, name: str) -> Self:
        header, payload = unwrap_view(cls._kind, data, name)
        count, rest = divmod(len(payload), _SLOT_BYTES + _TAG_BYTES)
        with reading(name):
            if rest:
                raise FormatError("it does not hold a whole number of ciphertexts")
            tags_at = count * _SLOT_BYTES
            rows = _Rows(row_file.concatenate([(payload[:tags_at], payload[tags_at:])], 2))
            rows.native.verify()
        return cls(header, rows)


def keygen(params: str = LWE_SET.name) -> SecretKey:
    """Make a key pair. The public half is the result's `public`."""
    if params != LWE_SET.name:
        raise InputError(f"the parameter set must be {LWE_SET.name}, not {params!r}")
    return SecretKey(_native.LweSecretKey.generate())


def encrypt(
    public: PublicKey, keywords: Keywords, *, device: str = "auto", threads: int | None = None
) -> Ciphertexts:
    """Encrypt each keyword with fresh randomness, in order."""
    key, encoded = expect(public, PublicKey, "the key")._key, keyword_bytes(keywords)
    slots, tags = sections = row_file.allocate(
        [len(encoded) * size for size in _native.LWE_ENTRY_BYTES]
    )
    key.encrypt(scheduler(device, threads), encoded, slots, tags)
    return Ciphertexts(public._header, _Rows(sections))


_SCHEME = KeywordScheme(SecretKey, Trapdoor, Ciphertexts)
trapdoor, find, match = _SCHEME.trapdoor, _SCHEME.find, _SCHEME.match
concatenate = _SCHEME.concatenate
