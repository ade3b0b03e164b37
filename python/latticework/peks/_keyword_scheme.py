"""What schemes for keyword search share. `peks` and `experimental.lwe_peks` both build on it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar, Unpack, overload

from latticework import _native
from latticework._base.arguments import expect, expect_many, keyword_bytes
from latticework._base.compute import DeviceOptions, scheduler
from latticework._base.errors import InputError
from latticework._base.files import StrPath
from latticework._formats.header import Header
from latticework._formats.row_file import map_file
from latticework._formats.stored import Native, SecretHalf, SmallFile, Stored

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Keywords = Iterable[str | bytes]


class KeywordTrapdoor(SmallFile, Generic[Native]):
    """The base of a scheme's `Trapdoor`, which wraps an object of the native module."""

    _is_private = _is_replaceable = True

    def __init__(self, _header: Header, _trapdoor: Native, /) -> None:
        self._header = _header
        self._trapdoor = _trapdoor

    def _payload(self) -> bytes:
        return self._trapdoor.to_bytes()


class CiphertextBatch(Stored):
    """The base of a scheme's `Ciphertexts`.

    It wraps the scheme's rows, which have `count`, `nbytes`, `native` and `slice` as `Rows` does.
    """

    _is_replaceable = True
    __eq__, __hash__ = object.__eq__, object.__hash__  # A batch may be too large to serialise.

    def __init__(self, _header: Header, _rows: Any, /) -> None:
        self._header = _header
        self._rows = _rows

    @abstractmethod
    def _join(self, pieces: Sequence[Any]) -> object:
        """Return new rows that are a copy of these slices of its rows."""

    @staticmethod
    @abstractmethod
    def _find(
        on: _native.Scheduler, trapdoors: list[Any], batches: list[Any]
    ) -> Iterable[Mapping[int, Sequence[int]]]:
        """Return, for each batch's native rows, the rising indices that each trapdoor matches."""

    @classmethod
    def _read(cls, path: StrPath) -> memoryview:
        return map_file(path)

    def __len__(self) -> int:
        return int(self._rows.count)

    def __getitem__(self, index: int | slice | Iterable[int] | Iterable[bool]) -> Self:
        everything = range(len(self))
        if isinstance(index, slice) and (part := everything[index]).step == 1:
            return type(self)(self._header, self._rows.slice(part.start, part.stop))
        if isinstance(index, slice):
            chosen = list(everything[index])
        elif isinstance(index, Iterable):
            import numpy as np

            chosen = np.arange(len(self))[list(index)].ravel().tolist()
        else:
            return self[everything[index] : everything[index] + 1]
        return type(self)(self._header, self._join([self._rows.slice(i, i + 1) for i in chosen]))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            "a batch of ciphertexts is not an array of numbers",
            hint="`concatenate` joins batches, `match` gives an array of matches, and "
            "`hazmat.peks_polynomials` gives the polynomials of a batch of `peks`",
        )

    @property
    def nbytes(self) -> int:
        """The size of the ciphertexts in memory."""
        return int(self._rows.nbytes)

    def to(self, device: str, *, threads: int | None = None) -> Self:
        """Return the same batch, also held in the form that `device` scans.

        Calls that use that device then skip the upload or conversion. A GPU takes as much as its
        budget allows, and frees it when the batch is deleted.
        """
        batch = self[:]
        batch._rows.native.make_resident(scheduler(device, threads))
        return batch

    def __repr__(self) -> str:
        return f"<{len(self):,} Ciphertexts {self._header}>"


_Secret = TypeVar("_Secret", bound=SecretHalf[Any, Any])
_Trapdoor = TypeVar("_Trapdoor", bound=KeywordTrapdoor[Any])
_Batch = TypeVar("_Batch", bound=CiphertextBatch)


@dataclass(frozen=True)
class KeywordScheme(Generic[_Secret, _Trapdoor, _Batch]):
    """The search operations on one scheme's classes. The scheme exports them as its functions."""

    secret_type: type[_Secret]
    trapdoor_type: type[_Trapdoor]
    batch_type: type[_Batch]

    def _batches(self, given: _Batch | Iterable[_Batch]) -> list[_Batch]:
        many = (
            given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
        )
        batches = [expect(one, self.batch_type, "ciphertexts") for one in many]
        for position, one in enumerate(batches):
            batches[0]._header.require(one._header, f"batch {position}", "batch 0")
        return batches

    def concatenate(self, batches: Iterable[_Batch]) -> _Batch:
        """Return a new batch with a copy of the ciphertexts of one or more batches, in order.

        Raises:
            KeyMismatch: They were made for different keys.
        """
        if not (many := self._batches(batches)):
            raise InputError("there are no batches to join, so the result would have no key")
        return self.batch_type(many[0]._header, many[0]._join([one._rows for one in many]))

    @overload
    def trapdoor(  # type: ignore[overload-overlap]
        self, secret: _Secret, keyword: str | bytes, **options: Unpack[DeviceOptions]
    ) -> _Trapdoor: ...
    @overload
    def trapdoor(
        self, secret: _Secret, keyword: Keywords, **options: Unpack[DeviceOptions]
    ) -> list[_Trapdoor]: ...
    def trapdoor(
        self,
        secret: _Secret,
        keyword: str | bytes | Keywords,
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> _Trapdoor | list[_Trapdoor]:
        """Return the trapdoor for a keyword, or a list of them for many.

        A keyword's trapdoor is always the same. It is computed on the CPU, whatever the device.

        Raises:
            DeviceError: This machine does not compute what the one that made the key did.
        """
        expect(secret, self.secret_type, "the key")
        if isinstance(keyword, str | bytes):
            return self.trapdoor(secret, [keyword], device=device, threads=threads)[0]
        made = secret._key.trapdoors(scheduler(device, threads), keyword_bytes(keyword))
        return [self.trapdoor_type(secret._header, one) for one in made]

    @overload
    def find(
        self,
        trapdoors: _Trapdoor,
        ciphertexts: _Batch | Iterable[_Batch],
        **options: Unpack[DeviceOptions],
    ) -> NDArray[np.int64]: ...
    @overload
    def find(
        self,
        trapdoors: Iterable[_Trapdoor],
        ciphertexts: _Batch | Iterable[_Batch],
        **options: Unpack[DeviceOptions],
    ) -> list[NDArray[np.int64]]: ...
    def find(
        self,
        trapdoors: _Trapdoor | Iterable[_Trapdoor],
        ciphertexts: _Batch | Iterable[_Batch],
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> NDArray[np.int64] | list[NDArray[np.int64]]:
        """Return the rising indices of the ciphertexts that hold a trapdoor's keyword.

        Many trapdoors share one pass over the ciphertexts, and give a list with an array for each.
        A list of batches is searched where it is, with the result that their concatenation gives.

        Raises:
            KeyMismatch: A trapdoor and the ciphertexts were made for different keys.
        """
        import numpy as np

        batches = self._batches(ciphertexts)
        many: Any = [trapdoors] if isinstance(trapdoors, KeywordTrapdoor) else trapdoors
        keys = []
        for one in expect_many(many, "trapdoors"):
            expect(one, self.trapdoor_type, "a trapdoor")
            if batches:
                batches[0]._header.require(one._header, "the trapdoor", "the ciphertexts")
            keys.append(one._trapdoor)
        parts = [[np.empty(0, np.int64)] for _ in keys]
        on, natives = scheduler(device, threads), [one._rows.native for one in batches]
        starts = accumulate(map(len, batches), initial=0)
        for hits, start in zip(self.batch_type._find(on, keys, natives), starts, strict=False):
            for key, rows in hits.items():
                parts[key].append(np.asarray(rows, np.int64) + start)
        found = [np.concatenate(some) for some in parts]
        return found if many is trapdoors else found[0]

    def match(
        self,
        trapdoors: _Trapdoor | Iterable[_Trapdoor],
        ciphertexts: _Batch | Iterable[_Batch],
        *,
        device: str = "auto",
        threads: int | None = None,
    ) -> NDArray[np.bool_]:
        """Return whether each ciphertext holds a trapdoor's keyword.

        The shape is [ciphertexts] for one trapdoor, and [trapdoors, ciphertexts] for a list of
        them, which share one pass. There are no false matches. It takes a list of batches as
        `find` does, and raises the same.
        """
        import numpy as np

        many: Any = [trapdoors] if isinstance(trapdoors, KeywordTrapdoor) else trapdoors
        batches = self._batches(ciphertexts)
        found = self.find(many, batches, device=device, threads=threads)
        matches = np.zeros((len(found), sum(map(len, batches))), np.bool_)
        for row, indices in zip(matches, found, strict=True):
            row[indices] = True
        return matches if many is trapdoors else matches.reshape(-1)
