"""Trapdoors for q-ary lattices at the toy size of WZH+, in NumPy. Nothing here is secure.

Klein's sampler in doubles stands in for the paper's Hermite normal forms and 4,096-bit floats.
Short vectors are int64, and their products may wrap: a result that is short is exact all the same.
A width is sigma times sqrt(2 pi).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

N, M, Q = 2, 288, 79466497377483581
BITS = Q.bit_length()
Integers = NDArray[np.int64]
Random = np.random.Generator


def product(a: Integers, b: Integers) -> Integers:
    """Return the product of two matrices or vectors, mod Q."""
    return np.array(a.astype(object) @ b.astype(object) % Q, np.int64)


def _times(a: Integers, b: Integers | int) -> Integers:
    """Multiply residues. The quotient is off by under 40, so the remainder fits 63 bits."""
    return (a * b - (a * (b / Q)).astype(np.int64) * Q) % Q


def solve(matrix: Integers, targets: Integers) -> Integers:
    """Return the x for which matrix x = targets mod Q. One random matrix in Q has no inverse."""
    rows = np.hstack([matrix, targets]) % Q
    for i in range(len(rows)):
        other = i + np.flatnonzero(rows[i:, i])[0]
        rows[[i, other]] = rows[[other, i]]
        pivot = _times(rows[i, i:], pow(int(rows[i, i]), -1, Q))
        rows[i:, i:] = (rows[i:, i:] - _times(rows[i:, i, None], pivot)) % Q
        rows[i, i:] = pivot
    for i in reversed(range(size := len(rows))):
        rows[:i, size:] = (rows[:i, size:] - _times(rows[:i, i, None], rows[i, size:])) % Q
    return rows[:, size:]


def gaussian(random: Random, centres: NDArray[np.float64], width: float) -> Integers:
    """Draw from the discrete Gaussian at each centre, by rejection from a discrete Laplacian."""
    sigma, nearest = width / math.sqrt(2 * math.pi), np.rint(centres).ravel()
    offsets, drawn = centres.ravel() - nearest, nearest.astype(np.int64)
    pending = np.arange(len(drawn))
    while len(pending):
        steps = np.subtract(*random.geometric(-math.expm1(-1 / sigma), (2, len(pending))))
        own = offsets[pending]
        loss = ((steps - own) / sigma) ** 2 / 2 + (abs(own) - abs(steps)) / sigma + 0.5
        is_kept = random.exponential(size=len(pending)) >= loss
        drawn[pending[is_kept]] += steps[is_kept]
        pending = pending[~is_kept]
    return drawn.reshape(centres.shape)


class Trapdoor(NamedTuple):
    """An N by M matrix, and as columns M short independent vectors that it takes to zero."""

    matrix: Integers
    vectors: Integers

    def preimages(self, random: Random, targets: Integers, width: float) -> Integers:
        """Return a Gaussian column for each column of `targets`, which the matrix takes to it.

        The vectors may span only a sublattice, so each walk starts from a uniform solution.
        """
        rest = random.integers(Q, size=(M - N, targets.shape[1]))
        first = solve(self.matrix[:, :N], targets - product(self.matrix[:, N:], rest))
        x = np.vstack([first, rest])
        turn, triangle = np.linalg.qr(self.vectors)
        for _ in range(2):  # Doubles lose the low bits of the first quotient.
            z = np.rint(np.linalg.solve(triangle, turn.T @ x))
            x -= self._combined((z - 2.0**64 * np.floor(z / 2.0**64 + 0.5)).astype(np.int64))
        places, z = turn.T @ x, np.zeros(x.shape)
        for i in reversed(range(M)):
            centres = (places[i] - triangle[i, i + 1 :] @ z[i + 1 :]) / triangle[i, i]
            z[i] = gaussian(random, centres, width / abs(triangle[i, i]))
        return x - self._combined(z.astype(np.int64))

    def _combined(self, weights: Integers) -> Integers:
        combined: Integers = np.einsum("ij,jk", self.vectors, weights)  # Faster than @ on integers.
        return combined


def generate(random: Random) -> Trapdoor:
    """Return [A | G - A R] with the basis of Micciancio and Peikert, for the binary gadget G."""
    free, powers = M - N * BITS, np.arange(BITS)
    uniform, r = random.integers(Q, size=(N, free)), random.integers(-1, 2, size=(free, N * BITS))
    each = np.eye(N, dtype=np.int64)
    matrix = np.hstack([uniform, (np.kron(each, 1 << powers) - product(uniform, r)) % Q])
    block = 2 * np.eye(BITS, dtype=np.int64) - np.eye(BITS, k=-1, dtype=np.int64)
    block[:, -1] = Q >> powers & 1
    bits = (-uniform % Q)[:, None, :] >> powers[:, None] & 1
    # The gadget's own columns go first, which keeps the Gram-Schmidt vectors short.
    lower = np.hstack([np.kron(each, block), bits.reshape(-1, free)])
    return Trapdoor(matrix, np.vstack([r @ lower + np.eye(free, M, N * BITS, np.int64), lower]))
