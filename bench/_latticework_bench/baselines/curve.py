"""BLS12-381 through pymcl, with the two savings that it leaves to its caller.

It has no product of pairings and no prepared Miller loop, so each pairing is a whole one.
"""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache, reduce
from itertools import accumulate, repeat
from operator import add, mul
from typing import Any, TypeVar

from pymcl import G1, G2, GT, Fr, g1, g2, pairing
from pymcl import r as _order

__all__ = ["G1", "G2", "GT", "Fr", "pairing"]

_Element = TypeVar("_Element", G1, G2, GT)


@lru_cache(maxsize=16)
def _table(base: Any) -> list[list[Any]]:
    """Row i has the first 256 multiples, or in GT powers, of 256^i times the base."""
    step, zero = (mul, base / base) if isinstance(base, GT) else (add, base - base)
    rows = []
    for _ in range(32):
        *row, base = accumulate(repeat(base, 256), step, initial=zero)
        rows.append(row)
    return rows


def fixed(base: _Element, scalar: Fr) -> _Element:
    """Return a multiple or a power of a base that lasts, from a table made on its first use."""
    terms = map(list.__getitem__, _table(base), scalar.serialize())
    result: _Element = reduce(mul if isinstance(base, GT) else add, terms)
    return result


def total(points: Iterable[Any]) -> Any:
    """Return the sum of points or scalars, at least one."""
    return reduce(add, points)


def product(values: Iterable[GT]) -> GT:
    """Return the product of at least one."""
    return reduce(mul, values)


def times_g1(scalar: Fr) -> G1:
    """Return that multiple of the generator."""
    return fixed(g1, scalar)


def times_g2(scalar: Fr) -> G2:
    """Do the same in the second group."""
    return fixed(g2, scalar)


@cache
def target() -> GT:
    """Return the pairing of the generators."""
    return pairing(g1, g2)


@cache
def hashed(label: str) -> G1:
    """Return an attribute's point. It is kept, as the lattice scheme keeps its blocks."""
    return G1.hash(label.encode())


def scalar_of(use: bytes, data: bytes, key: bytes = b"") -> Fr:
    """Hash to a scalar. With a key it is a pseudorandom function."""
    digest = hashlib.blake2b(data, key=key, person=use).digest()
    return Fr(str(int.from_bytes(digest) % _order))


def identity(name: str) -> Fr:
    """Return an attribute's scalar."""
    return scalar_of(b"attribute", name.encode())


def serialised(value: object) -> bytes:
    """Return the elements and bytes in a key or a ciphertext, without names and policies."""
    if isinstance(value, G1 | G2 | GT | Fr):
        return bytes(value.serialize())
    if isinstance(value, Mapping | list | tuple):
        return b"".join(map(serialised, value.values() if isinstance(value, Mapping) else value))
    return value if isinstance(value, bytes) else b""


def session_key(value: GT) -> bytes:
    """Return 32 bytes for a value."""
    return hashlib.blake2b(value.serialize(), digest_size=32).digest()
