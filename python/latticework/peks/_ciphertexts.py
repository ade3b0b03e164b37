"""A batch of keywords encrypted with NTRU-PEKS, and the encryptor that makes its rows."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO, Self

from latticework import _native
from latticework._base.arguments import expect, keyword_bytes
from latticework._base.compute import scheduler
from latticework._base.errors import FormatError
from latticework._formats import row_file
from latticework._formats.header import Buffer, Kind
from latticework._formats.row_file import Extent, Rows
from latticework.peks._keyword_scheme import CiphertextBatch, Keywords
from latticework.peks._ntru_keys import PublicKey


class Encryptor:
    """Encrypts batch after batch for one key. In a packed set it keeps recent keywords' hashes."""

    def __init__(self, key: PublicKey) -> None:
        self._parameters = key._header.parameters
        self._native = _native.Encryptor(key._key)

    def rows(
        self,
        keywords: list[bytes],
        sizes: list[int],
        on: _native.Scheduler,
        seed: bytes | None = None,
    ) -> Rows:
        """Encrypt the keywords of some messages. `sizes` says how many belong to each message."""
        extent = Extent.of_messages(self._parameters, sizes)
        slots, targets, rest = sections = row_file.allocate(extent.section_bytes)
        self._native.encrypt(on, keywords, sizes, seed, slots, targets, rest)
        return Rows(self._parameters, sections)


class Ciphertexts(CiphertextBatch):
    """An immutable batch, from `encrypt`, `load` or `from_bytes`.

    It has a length, and pickles. It is indexed like a NumPy array, and that always gives a batch.
    A plain slice shares its memory; a step, an array of indices or a mask copies.
    """

    _kind = Kind.PEKS_CIPHERTEXTS
    _rows: Rows

    @classmethod
    def _encrypt(
        cls, key: PublicKey, keywords: Keywords, on: _native.Scheduler, seed: bytes | None
    ) -> Self:
        encryptor, encoded = Encryptor(expect(key, PublicKey, "the key")), keyword_bytes(keywords)
        return cls(key._header, encryptor.rows(encoded, [1] * len(encoded), on, seed))

    def _join(self, pieces: Sequence[Rows]) -> Rows:
        return Rows.join(self._header.parameters, pieces)

    @staticmethod
    def _find(
        on: _native.Scheduler, trapdoors: list[_native.Trapdoor], batches: list[_native.Ciphertexts]
    ) -> Iterator[dict[int, Sequence[int]]]:
        found = _native.find(on, trapdoors, batches)
        for batch in range(len(batches)):
            yield {key: memoryview(rows).cast("q") for key, rows in found.rows_in(batch).items()}

    def to_bytes(self) -> bytes:
        """Return the contents of its file."""
        return row_file.to_bytes(self._kind, self._header, self._rows)

    def _write(self, file: BinaryIO) -> None:
        row_file.write(file, self._kind, self._header, [self._rows])

    @classmethod
    def _decode(cls, data: Buffer, name: str) -> Self:
        file = row_file.from_bytes(cls._kind, data, name)
        if file.table:
            raise FormatError(f"{name} is malformed: ciphertexts have no table")
        return cls(file.header, file.rows)


def encrypt(
    public: PublicKey, keywords: Keywords, *, device: str = "auto", threads: int | None = None
) -> Ciphertexts:
    """Encrypt each keyword with fresh randomness, in order.

    `keywords` may be any sequence, a NumPy array, a pandas Series or an Arrow array.

    Raises:
        InputError: A keyword is null or not text. The message gives its position.
    """
    return Ciphertexts._encrypt(public, keywords, scheduler(device, threads), None)
