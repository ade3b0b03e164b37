"""The revocable HIBE WZH+ at its paper's toy size: a reconstruction, with no security.

The paper prints no algorithms. This form has its size of ciphertext and its bound on the noise. A
path is a tuple of labels, and its matrix is its parent's times the inverse of a hashed R(path). The
trees of revocation are those of `rhibe`.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from _latticework_bench.baselines.hierarchy import toy_lattices as lattices
from _latticework_bench.baselines.hierarchy.toy_lattices import BITS, Integers, M, N, Q, Trapdoor
from latticework import _native

Identity = tuple[str, ...]
Path = tuple[tuple[str, str | int], ...]  # A label's kind is "id", "twin" or "time".
Pair = tuple[Integers, Integers]  # One level's keys: under the twin, and under the time.
_random = np.random.default_rng()


class Public(NamedTuple):
    """A, B and u."""

    a: Integers
    b: Integers
    u: Integers


class SecretKey(NamedTuple):
    """Trapdoors for A and B, a seed for its own tree, and keys along its path in its parent's."""

    public: Public
    identity: Identity
    a: Trapdoor
    b: Trapdoor
    seed: int
    nodes: dict[int, Integers]


class Update(NamedTuple):
    """Keys for the nodes that cover the children who stay, and the issuer's own pairs."""

    period: int
    nodes: dict[int, Integers]
    inherited: list[Pair]


class PeriodKey(NamedTuple):
    """A pair for each level, and a key under B."""

    pairs: list[Pair]
    own: Integers


class Ciphertext(NamedTuple):
    """A part for each vector of a period key, in order, and the masked bit."""

    parts: Integers
    masked: int


def _path(identity: Identity, *last: tuple[str, str | int]) -> Path:
    return *(("id", name) for name in identity), *last


def _hashed(*what: object) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(hashlib.blake2b(repr(what).encode()).digest()))


def _r(path: Path) -> Integers:
    return lattices.gaussian(_hashed("R", path), np.zeros((M, M)), math.sqrt(BITS * N))


@lru_cache(maxsize=64)
def _kept_matrix(root: bytes, path: Path) -> Integers:
    if not path:
        return np.frombuffer(root, np.int64).reshape(N, M)
    return lattices.solve(_r(path).T, _kept_matrix(root, path[:-1]).T).T


def matrix_of(root: Integers, path: Path) -> Integers:
    """Return a path's matrix under A or B. It is kept, so only the first use inverts anything."""
    return _kept_matrix(root.tobytes(), path)


def _delegated(root: Integers, parent: Trapdoor, path: Path) -> Trapdoor:
    moved = Trapdoor(matrix_of(root, path), np.einsum("ij,jk", _r(path), parent.vectors))
    zeros = np.zeros((N, M), np.int64)
    return moved._replace(vectors=moved.preimages(_random, zeros, M ** (1.5 * len(path))))


def _extracted(
    root: Integers, parent: Trapdoor, path: Path, targets: Sequence[Integers]
) -> Integers:
    """Return a row for each target. The path's own trapdoor goes to nobody."""
    width = M ** (1.5 * len(path)) * math.sqrt(M) * math.log2(M)
    return _delegated(root, parent, path).preimages(_random, np.transpose(targets), width).T


def _node_vector(parent: SecretKey, node: int) -> Integers:
    return _hashed("node", parent.seed, node).integers(Q, size=N)


def setup() -> SecretKey:
    """Return the root's key."""
    a, b = lattices.generate(_random), lattices.generate(_random)
    public = Public(a.matrix, b.matrix, _random.integers(Q, size=N))
    return SecretKey(public, (), a, b, int(_random.integers(Q)), {})


def derive(parent: SecretKey, name: str, slot: int) -> SecretKey:
    """Return the key of the child at that leaf of the parent's tree."""
    public, identity, nodes = parent.public, (*parent.identity, name), _native.rhibe_path(slot)
    twin = _path(parent.identity, ("twin", name))
    keys = _extracted(public.a, parent.a, twin, [_node_vector(parent, v) for v in nodes])
    a, b = (
        _delegated(public.a, parent.a, _path(identity)),
        _delegated(public.b, parent.b, _path(identity)),
    )
    return SecretKey(
        public, identity, a, b, int(_random.integers(Q)), dict(zip(nodes, keys, strict=True))
    )


def _pairs(key: SecretKey, update: Update) -> list[Pair]:
    for node in key.nodes.keys() & update.nodes.keys():
        return [*update.inherited, (key.nodes[node], update.nodes[node])]
    raise PermissionError(f"{key.identity} is revoked")


def key_update(
    parent: SecretKey, period: int, revoked: Iterable[int], above: Update | None = None
) -> Update:
    """Return the update for all but the revoked leaves. Below the root it needs the one above."""
    public, nodes = parent.public, _native.rhibe_cover(list(revoked))
    targets = [(public.u - _node_vector(parent, v)) % Q for v in nodes]
    keys = _extracted(public.a, parent.a, _path(parent.identity, ("time", period)), targets)
    return Update(
        period, dict(zip(nodes, keys, strict=True)), _pairs(parent, above) if above else []
    )


def period_key(key: SecretKey, update: Update) -> PeriodKey:
    """Return the key for the update's period, or raise PermissionError."""
    pairs, path = _pairs(key, update), _path(key.identity, ("time", update.period))
    return PeriodKey(pairs, _extracted(key.public.b, key.b, path, [key.public.u])[0])


def encrypt(public: Public, identity: Identity, period: int, bit: int) -> Ciphertext:
    """Encrypt one bit."""
    z = _random.integers(Q, size=(len(identity) + 1, N))
    parts = [
        lattices.product(z[level], matrix_of(public.a, _path(identity[:level], last)))
        for level, name in enumerate(identity)
        for last in (("twin", name), ("time", period))
    ]
    parts.append(lattices.product(z[-1], matrix_of(public.b, _path(identity, ("time", period)))))
    noise = lattices.gaussian(_random, np.zeros(len(parts) * M + 1), 2 * math.sqrt(N))
    masked = lattices.product(z.sum(axis=0), public.u) + noise[-1] + bit * (Q // 2)
    return Ciphertext((np.concatenate(parts) + noise[:-1]) % Q, int(masked) % Q)


def decrypt(key: PeriodKey, ciphertext: Ciphertext) -> int:
    """Return the bit."""
    vectors = np.concatenate([*(vector for pair in key.pairs for vector in pair), key.own])
    value = (ciphertext.masked - int(lattices.product(vectors, ciphertext.parts))) % Q
    return int(Q // 4 < value < 3 * Q // 4)
