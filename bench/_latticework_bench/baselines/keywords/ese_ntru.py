"""Deterministic encryption of keywords by NTRU (the PEKS paper's section 3.4), in batches.

The paper gives no parameters. These are this project's, and their security was not estimated. The
mask is in the manner of IEEE 1363.1. As with ElGamal, equal keywords give equal ciphertexts.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from _latticework_bench.baselines.keywords.tags import padded, unpadded
from latticework import ring

N, Q = 1024, 12289
_BITS = 256
_Polynomials = NDArray[np.int16]
# A byte below 3^5 is five uniform trits. Of 288 bytes, under 205 are such with probability 2^-118.
_TRITS = (np.arange(243)[:, None] // 3 ** np.arange(5) % 3 - 1).astype(np.int8)
_REJECTED = bytes(range(243, 256))
_convolve = partial(ring.convolve, modulus=Q, device="cpu", threads=1)


class Public(NamedTuple):
    """k = 3 v/f, and its hash."""

    k: _Polynomials
    digest: bytes


class Secret(NamedTuple):
    """f = 1 + 3 f'."""

    f: _Polynomials
    public: Public


def ternary(seeds: Iterable[bytes]) -> _Polynomials:
    """Hash each seed to a polynomial with coefficients uniform in -1..1."""
    kept = (hashlib.shake_128(x).digest(288).translate(None, _REJECTED)[:205] for x in seeds)
    trits = _TRITS.take(np.frombuffer(b"".join(kept), np.uint8), axis=0)
    return trits.reshape(-1, 5 * 205)[:, :N].astype(np.int16)


def _mask(blinded: _Polynomials) -> _Polynomials:
    return ternary(b"mask" + row.tobytes() for row in blinded.astype("<i2", copy=False))


def _centred(values: _Polynomials, modulus: int) -> _Polynomials:
    return _reduced(values + modulus // 2, modulus) - modulus // 2


def _reduced(values: _Polynomials, modulus: int) -> _Polynomials:
    return values - values // modulus * modulus  # NumPy vectorises a division, but not `%`.


def keygen() -> tuple[Secret, Public]:
    """Return a secret key and its public key."""
    while True:
        f, v = 3 * ternary([os.urandom(32), os.urandom(32)])
        f[0] += 1
        if (values := ring.ntt(f, Q, device="cpu")).all():
            inverse = ring.intt([pow(x, -1, Q) for x in values.tolist()], Q, device="cpu")
            k = _convolve(v, inverse).astype("<i2")
            public = Public(k, hashlib.shake_128(k.tobytes()).digest(32))
            return Secret(f, public), public


def encrypt(public: Public, keywords: Sequence[bytes]) -> list[bytes]:
    """Return R + t for each keyword, where R = r k, and t is its bits plus a hash of R, mod 3."""
    messages = list(map(padded, keywords))
    r = ternary(b"coins" + public.digest + message for message in messages)
    blinded = _convolve(r, public.k).astype(np.int16)
    t = _mask(blinded)
    t[:, :_BITS] += np.unpackbits(np.frombuffer(b"".join(messages), np.uint8)).reshape(-1, _BITS)
    return [row.tobytes() for row in _reduced(blinded + _centred(t, 3), Q).astype("<i2")]


def decrypt(secret: Secret, ciphertexts: Sequence[bytes]) -> list[bytes | None]:
    """Return each keyword, or None where encrypting it again gives something else."""
    c = np.frombuffer(b"".join(ciphertexts), "<i2").reshape(-1, N)
    # f c = t + 3 (r v + f' t), whose deviation of 90 is far below Q/2.
    t = _centred(_centred(_convolve(c, secret.f).astype(np.int16), Q), 3)
    bits = _reduced((t - _mask(_reduced(c - t, Q)))[:, :_BITS], 3)
    keywords = [unpadded(row.tobytes()) for row in np.packbits(bits, axis=1)]
    again = zip(keywords, encrypt(secret.public, keywords), ciphertexts, strict=True)
    return [keyword if made == given else None for keyword, made, given in again]
